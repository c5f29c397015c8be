{#- A hidden layer's outputs. -#}
{% from "product.wgsl" import helpers, product %}
{% include "pixels.wgsl" %}
{% include "activation.wgsl" %}
{% set t, layer = tilings[0], map.layers[index] %}
{{ helpers(memory) }}
{{ product(0, t, layer.input, {"buffer": "arena", "at": weights + layer.weight, "pitch": layer.width},
    "launch.count", layer.input.pitch) }}

fn load0(row: u32, quad: u32) -> vec4f { return arena[my_arena + {{ weights + layer.bias }} + quad]; }

fn finish0(row: u32, quad: u32, sum: vec4f, bias: vec4f) {
    work[my_work + {{ layer.output }} + row * {{ layer.width }} + quad] = output_of(sum + bias, {{ index }}u, row, quad);
}

fn forward() { product0(group); }
