{#- The logits, the loss, and when training the last two layers' deltas. The product is layer `index`'s:
    the last one's, or that of a narrow one before it, whose outputs then stay in workgroup memory. -#}
{% from "product.wgsl" import helpers, product %}
{% include "pixels.wgsl" %}
{% include "activation.wgsl" %}
{% set t, layer, last = tilings[0], map.layers[index], map.layers[-1] %}
{% set joined = index + 1 < map.layers | length %}
{{ helpers(memory) }}
{{ product(0, t, layer.input, {"buffer": "arena", "at": weights + layer.weight, "pitch": layer.width},
    "launch.count", layer.input.pitch) }}

const ROWS = {{ t.rows }}u;
const CLASS_QUADS = {{ last.width }}u;

// Workgroup memory: the product's results, where its first slice was; the logits; each row's outcome.
fn result_at(row: u32, quad: u32) -> u32 { return row * {{ t.sum_pitch }} + quad; }
{% if joined %}
fn logits_at(row: u32, quad: u32) -> u32 { return ROWS * {{ t.sum_pitch }} + row * CLASS_QUADS + quad; }
{% else %}
fn logits_at(row: u32, quad: u32) -> u32 { return result_at(row, quad); }
{% endif %}
const OUTCOMES = ROWS * {{ t.sum_pitch + (last.width if joined else 0) }};

fn load0(row: u32, quad: u32) -> vec4f { return arena[my_arena + {{ weights + layer.bias }} + quad]; }

fn finish0(row: u32, quad: u32, sum: vec4f, bias: vec4f) {
    var result = sum + bias;
    {% if joined %}
    result = output_of(result, {{ index }}u, row, quad);
    {% if training %}
    work[my_work + {{ layer.output }} + row * {{ layer.width }} + quad] = result;
    {% endif %}
    {% endif %}
    staged[result_at(row % ROWS, quad)] = result;
}

// The last layer's weights from a quad of inputs to a quad of classes.
fn last_weights(inputs: u32, classes: u32) -> mat4x4f {
    let at = my_arena + {{ weights + last.weight }} + 4 * inputs * CLASS_QUADS + classes;
    return mat4x4f(arena[at], arena[at + CLASS_QUADS], arena[at + 2 * CLASS_QUADS], arena[at + 3 * CLASS_QUADS]);
}

// Scores a row, and turns its logits into their deltas. Of equal logits the first is the answer.
fn softmax(row: u32, truth: u32) {
    let own = staged[logits_at(row, truth / 4)][truth % 4];
    var highs = vec4f(own);
    var beaten = false;
    for (var quad = 0u; quad < CLASS_QUADS; quad++) {
        let classes = columns_of(quad);
        let logits = select(vec4f(own), staged[logits_at(row, quad)], classes < vec4u({{ last.outputs }}));
        highs = max(highs, logits);
        beaten = beaten || any(select(logits > vec4f(own), logits >= vec4f(own), classes < vec4u(truth)));
    }
    let highest = max(max(highs.x, highs.y), max(highs.z, highs.w));
    var total = 0.0;
    for (var quad = 0u; quad < CLASS_QUADS; quad++) {
        let at = logits_at(row, quad);
        let odds = select(vec4f(), exp(staged[at] - highest), columns_of(quad) < vec4u({{ last.outputs }}));
        staged[at] = odds;
        total += sum_of(odds);
    }
    {% if training %}
    for (var quad = 0u; quad < CLASS_QUADS; quad++) {
        let at = logits_at(row, quad);
        staged[at] = (staged[at] / total - vec4f(columns_of(quad) == vec4u(truth))) / f32(launch.batch);
    }
    {% endif %}
    // The third is for a trace, which clears it before its step.
    let loss = highest - own + log(total);
    staged[OUTCOMES + row] = vec4f(loss, f32(!beaten), loss, 0.0);
}

fn head() {
    let top = group * ROWS;
    let present = min(launch.count - top, ROWS);
    let tally = tally_at(launch.position / ROWS + group);
    let tallied = work[tally];
    product0(group);
    workgroupBarrier();

    {% if joined %}
    for (var cell = unit; cell < present * CLASS_QUADS; cell += {{ threads }}) {
        let row = cell / CLASS_QUADS;
        let classes = cell % CLASS_QUADS;
        var sum = arena[my_arena + {{ weights + last.bias }} + classes];
        for (var quad = 0u; quad < {{ layer.width }}; quad++) {
            sum = add_inner(sum, staged[result_at(row, quad)], last_weights(quad, classes));
        }
        staged[logits_at(row, classes)] = sum;
    }
    workgroupBarrier();
    {% endif %}

    for (var row = unit; row < present; row += {{ threads }}) {
        softmax(row, class_at(top + row));
    }
    workgroupBarrier();

    if unit == {{ threads - 1 }} {
        var sum = vec4f();
        for (var row = 0u; row < present; row++) {
            sum += staged[OUTCOMES + row];
        }
        work[tally] = tallied + sum;
    }

    {% if training %}
    for (var cell = unit; cell < present * CLASS_QUADS; cell += {{ threads }}) {
        work[my_work + {{ last.delta }} + top * CLASS_QUADS + cell] = staged[logits_at(cell / CLASS_QUADS, cell % CLASS_QUADS)];
    }
    {% if map.layers | length > 1 %}
    {% set hidden = map.layers[-2] %}
    for (var cell = unit; cell < present * {{ hidden.width }}; cell += {{ threads }}) {
        let row = cell / {{ hidden.width }};
        let quad = cell % {{ hidden.width }};
        let at = my_work + top * {{ hidden.width }} + cell;
        var sum = vec4f();
        for (var classes = 0u; classes < CLASS_QUADS; classes++) {
            sum = add_inner(sum, staged[logits_at(row, classes)], transpose(last_weights(quad, classes)));
        }
        let output = {{ "staged[result_at(row, quad)]" if joined else "work[at + " ~ hidden.output ~ "]" }};
        work[at + {{ hidden.delta }}] = delta_of(sum, output, {{ map.layers | length - 2 }}u, top + row, quad);
    }
    {% endif %}
    {% endif %}
}
