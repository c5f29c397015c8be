{#- The end of an epoch. The device decides what to keep, so the next one can begin unasked. -#}
{% include "pieces.wgsl" %}

// By the bits, since a driver may assume that no float is NaN.
fn not_finite(x: vec4f) -> vec4<bool> {
    return (bitcast<vec4u>(x) & vec4u(0x7f800000)) == vec4u(0x7f800000);
}

fn inspect() {
    let tensor = tensor_of(group);
    var faults = vec4f();
    for (var quad = first_quad(tensor); quad < tensor.end; quad += stride(tensor)) {
        faults += vec4f(not_finite(arena[my_arena + {{ map.scored }} + quad]));
    }
    leave_partial(0u, faults);
}

// One workgroup leaves the three parts' losses, the count of numbers that are not finite,
// their right answers, and the epoch.
fn tally() {
    {#- Written out, since Windows' older shader compiler refuses a loop that has barriers and indexes a vector. #}
    {% for part in range(3) %}
    {% set at = map.tallies + part * map.ring %}
    let sums{{ part }} = summed_work({{ at }}u, {{ at + map.ring }}u);
    for (var cell = {{ at }} + unit; cell < {{ at + map.ring }}; cell += {{ threads }}) {
        work[my_work + cell] = vec4f();
    }
    {% endfor %}
    let losses = vec4f(sums0.x, sums1.x, sums2.x, 0.0);
    let faults = sum_of(total(0u, 0u, {{ map.pieces }}u) + vec4f(not_finite(losses)));
    if unit == 0 {
        work[my_results()] = vec4f(losses.xyz, faults);
        work[my_results() + 1] = vec4f(sums0.y, sums1.y, sums2.y, f32(scored_epoch()));
    }
}

fn settle() {
    if work[my_results()].w > 0.0 {
        return;
    }
    let is_best = {{ "work[my_results() + 1].y" if task == "classify" else "-work[my_results()].y" }} > best_merit();
    let tensor = tensor_of(group);
    for (var quad = first_quad(tensor); quad < tensor.end; quad += stride(tensor)) {
        let at = my_arena + quad;
        for (var slot = 0u; slot < {{ map.kept }}; slot += {{ map.slot }}) {
            arena[at + {{ map.kept }} + slot] = arena[at + slot];
        }
        if is_best {
            arena[at + {{ map.best }}] = arena[at + {{ map.scored }}];
        }
    }
}
