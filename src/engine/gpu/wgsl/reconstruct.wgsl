{#- An autoencoder's last layer: its loss against the pixels, and when training its deltas. -#}
{% from "product.wgsl" import helpers, product %}
{% include "pixels.wgsl" %}
{% set t, layer = tilings[0], map.layers[index] %}
{{ helpers([memory, threads] | max) }}
{{ product(0, t, layer.input, {"buffer": "arena", "at": weights + layer.weight, "pitch": layer.width},
    "launch.count", layer.input.pitch) }}

struct Loaded { bias: vec4f, word: u32 }

var<private> my_losses: vec4f;

fn load0(row: u32, quad: u32) -> Loaded {
    return Loaded(arena[my_arena + {{ weights + layer.bias }} + quad], pixel_word(image_at(row), quad));
}

fn finish0(row: u32, quad: u32, sum: vec4f, loaded: Loaded) {
    let logits = sum + loaded.bias;
    let wanted = bytes_of(loaded.word) / 255.0;
    let present = columns_of(quad) < vec4u({{ layer.outputs }});
    let negative = logits < vec4f();
    let odds = exp(-abs(logits));
    let losses = select(logits, vec4f(), negative) - wanted * logits + log(1.0 + odds);
    my_losses += select(vec4f(), losses, present);
    {% if training %}
    let deltas = (select(vec4f(1), odds, negative) / (1.0 + odds) - wanted) / f32(launch.batch);
    work[my_work + {{ layer.delta }} + row * {{ layer.width }} + quad] = select(vec4f(), deltas, present);
    {% endif %}
}

fn reconstruct() {
    my_losses = vec4f();
    product0(group);
    workgroupBarrier();
    staged[unit] = my_losses;
    for (var half = 128u; half > 0; half /= 2) {
        workgroupBarrier();
        if unit < half && unit + half < {{ threads }} {
            staged[unit] += staged[unit + half];
        }
    }
    if unit == 0 {
        let loss = sum_of(staged[0]);
        work[tally_at(launch.position / {{ t.rows }} * {{ t.tiles_across }} + group)] += vec4f(loss, 0.0, loss, 0.0);
    }
}
