{#- Every layer's gradient. With a `formula`, each quad is used for its update where it was summed.
    No deltas are still to come, so nothing reads the weights that change. -#}
{% from "product.wgsl" import helpers, product, in_turn %}
{% include "pixels.wgsl" %}
{{ helpers(memory) }}

// The weight and its states, or else the gradient of the slabs so far.
alias Loaded = array<vec4f, {{ loads | length }}>;

{% if formula %}
{% include "formula.wgsl" %}

fn take(at: u32, present: vec4<bool>, grad: vec4f, loaded: Loaded) {
    {% if map.trace %}
    arena[at + {{ map.gradient }}] = grad;
    {% endif %}
    {{ formula }}
}
{% else %}
fn take(at: u32, present: vec4<bool>, grad: vec4f, loaded: Loaded) {
    arena[at + {{ map.gradient }}] = select(grad, grad + loaded[0], launch.place > 0);
}
{% endif %}

{% for layer in map.layers %}
{{ product(loop.index0, tilings[loop.index0], layer.input, {"buffer": "work", "at": layer.delta, "pitch": layer.width},
    layer.input.pitch + 1, "launch.count", ones=true) }}

fn load{{ loop.index0 }}(row: u32, quad: u32) -> Loaded {
    let at = my_arena + {{ layer.weight }} + row * {{ layer.width }} + quad;
    return Loaded({% for slot in loads %}arena[at + {{ slot }}], {% endfor %});
}

fn finish{{ loop.index0 }}(row: u32, quad: u32, sum: vec4f, loaded: Loaded) {
    if row < {{ layer.inputs }} || row == {{ 4 * layer.input.pitch }} {
        let at = my_arena + {{ layer.weight }} + row * {{ layer.width }} + quad;
        take(at, columns_of(quad) < vec4u({{ layer.outputs }}), sum, loaded);
    }
}
{% endfor %}

fn gradient() {
    {{ in_turn(tilings) }}
}
