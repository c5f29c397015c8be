{#- Hidden layer `index`'s deltas, from those of the hidden layer after it. -#}
{% from "product.wgsl" import helpers, product %}
{% include "activation.wgsl" %}
{% set layer, after = map.layers[index], map.layers[index + 1] %}
{{ helpers(memory) }}
{{ product(0, tilings[0], {"buffer": "work", "at": after.delta, "pitch": after.width},
    {"buffer": "arena", "at": after.weight, "pitch": after.width}, "launch.count", after.width) }}

fn load0(row: u32, quad: u32) -> vec4f { return work[my_work + row * {{ layer.width }} + quad + {{ layer.output }}]; }

fn finish0(row: u32, quad: u32, sum: vec4f, output: vec4f) {
    let at = my_work + row * {{ layer.width }} + quad;
    work[at + {{ layer.delta }}] = delta_of(sum, output, {{ index }}u, row, quad);
}

fn backward() { product0(group); }
