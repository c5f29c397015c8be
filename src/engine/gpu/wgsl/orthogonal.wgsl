{#- A third of a Newton-Schulz iteration, for every hidden layer's matrix X. With its shorter side
    facing out, `gram` is A = X·Xᵀ, `square` is B = b·A + c·A·A, and `apply` is X = a·X + B·X. -#}
{% from "product.wgsl" import helpers, product, in_turn %}
{{ helpers(memory) }}

{% for layer in map.layers[:-1] %}
{% set id, t = loop.index0, tilings[loop.index0] %}
{% set x = {"buffer": "arena", "at": (map.iterates + layer.weight) ~ " + launch.turn * " ~ map.slot, "pitch": layer.width} %}
{% set a = {"buffer": "work", "at": layer.gram, "pitch": layer.side} %}
{% set b = {"buffer": "work", "at": layer.gram + 4 * layer.side * layer.side, "pitch": layer.side} %}
{% set factors = {"gram": [x, x], "square": [a, a], "apply": [x, b] if layer.inputs >= layer.outputs else [b, x]}[entry] %}
{{ product(id, t, factors[0], factors[1], t.all_rows, t.all_terms) }}

fn load{{ id }}(row: u32, quad: u32) -> vec4f {
    let cell = row * {{ t.all_columns }} + quad;
    {% if entry == "gram" %}
    return vec4f();
    {% elif entry == "square" %}
    return work[my_work + {{ a.at }} + cell];
    {% else %}
    return arena[my_arena + {{ map.iterates + layer.weight }} + cell + launch.turn * {{ map.slot }}];
    {% endif %}
}

fn finish{{ id }}(row: u32, quad: u32, sum: vec4f, loaded: vec4f) {
    let cell = row * {{ t.all_columns }} + quad;
    {% if entry == "gram" %}
    work[my_work + {{ a.at }} + cell] = sum;
    {% elif entry == "square" %}
    work[my_work + {{ b.at }} + cell] = {{ coefficients[1] }} * loaded + {{ coefficients[2] }} * sum;
    {% else %}
    let at = my_arena + {{ map.iterates + layer.weight }} + cell;
    arena[at + (1 - launch.turn) * {{ map.slot }}] = {{ coefficients[0] }} * loaded + sum;
    {% endif %}
}
{% endfor %}

fn {{ entry }}() {
    {{ in_turn(tilings) }}
}
