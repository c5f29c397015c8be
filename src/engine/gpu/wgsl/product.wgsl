{#- The one matrix product, for a tiling.rs `Tiling`. Its terms pass through workgroup memory a chunk
    at a time, and the next chunk is fetched into registers while this one is multiplied. -#}

{% macro helpers(quads) %}
var<workgroup> staged: array<vec4f, {{ quads }}>;

// sum + left · right
fn add_inner(sum: vec4f, left: vec4f, right: mat4x4f) -> vec4f {
    let half = fma(left.yyyy, right[1], fma(left.xxxx, right[0], sum));
    return fma(left.wwww, right[3], fma(left.zzzz, right[2], half));
}

// Four rows of sums, each plus its own element of `left` times `right`.
fn add_outer(sums: mat4x4f, left: vec4f, right: vec4f) -> mat4x4f {
    return mat4x4f(
        fma(left.xxxx, right, sums[0]), fma(left.yyyy, right, sums[1]),
        fma(left.zzzz, right, sums[2]), fma(left.wwww, right, sums[3]),
    );
}
{% endmacro %}

{#- The address of a quad of the layer's inputs, or of any matrix, is its line's plus the quad. -#}
{% macro line(matrix, row) -%}
{% if matrix.buffer == "pixels" %}image_at({{ row }})
{%- else %}my_{{ matrix.buffer }} + {{ matrix.at }} + ({{ row }}) * {{ matrix.pitch }}{% endif %}
{%- endmacro %}

{% macro fetch(matrix, line, quad) -%}
{% if matrix.buffer == "pixels" %}pixel_word({{ line }}, {{ quad }})
{%- else %}{{ matrix.buffer }}[{{ line }} + {{ quad }}]{% endif %}
{%- endmacro %}

{#- Defines `product{id}(tile)`, which gives each quad of that tile to `finish{id}(row, quad, sum, loaded)`,
    with what `load{id}(row, quad)` has read for it.
    A matrix is a `buffer`, where it is `at`, and its `pitch`. `rows` and `terms` may be fewer than the
    tiling's. With `ones`, the left factor's last row is that of a bias. -#}
{% macro product(id, t, left, right, rows, terms, ones=false) %}
{% set outer = t.form == "transposed_left" %}
{#- lavapipe ends an invocation's loops, in silence, after 65,535 iterations in all. #}
{% set unrolled = not brief or t.passes * t.turns > 16384 %}
{% set depth = 1 if outer else 4 %}
{% set left_cells = t.rows * t.chunk %}
{% set right_cells = depth * t.chunk * t.columns if t.stages_right else 0 %}
{% set left_loads = range((left_cells + threads - 1) // threads) %}
{% set right_loads = range((right_cells + threads - 1) // threads) %}

// Past its edges a factor repeats them. The left one is zeroed there, and spare sums are dropped.
fn right{{ id }}(k: u32, column: u32) -> vec4f {
    let quad = min(column, {{ t.all_columns - 1 }}u);
    {% if t.form == "transposed_right" %}
    return {{ fetch(right, line(right, "4 * quad + k % 4"), "min(k / 4, " ~ terms ~ " - 1u)") }};
    {% else %}
    return {{ fetch(right, line(right, "min(k, " ~ depth ~ " * " ~ terms ~ " - 1u)"), "quad") }};
    {% endif %}
}

fn product{{ id }}(tile: u32) {
    let rows: u32 = {{ rows }};
    let terms: u32 = {{ terms }};
    let top = tile / {{ t.tiles_across }} * {{ t.rows }};
    let side = tile % {{ t.tiles_across }} * {{ t.columns }};
    let column = unit % {{ t.across }};
    let block = unit / {{ t.across }} % {{ t.down }};
    let slice = unit / {{ t.across * t.down }};

    // What this invocation stages. Neighbours fetch neighbouring addresses.
    {% for i in left_loads %}
    let left_cell{{ i }} = min(unit + {{ i * threads }}, {{ left_cells - 1 }}u);
    {% if outer %}
    let left_row{{ i }} = top + left_cell{{ i }} % {{ t.rows }};
    let left_term{{ i }} = left_cell{{ i }} / {{ t.rows }};
    let left_quad{{ i }} = min(left_row{{ i }}, rows - {{ 2 if ones else 1 }});
    var line{{ i }} = {{ line(left, "min(left_term" ~ i ~ ", terms - 1)") }};
    var left{{ i }} = {{ fetch(left, "line" ~ i, "left_quad" ~ i) }};
    {% if t.passes > 1 %}
    line{{ i }} = {{ line(left, "min(left_term" ~ i ~ " + " ~ t.chunk ~ ", terms - 1)") }};
    {% endif %}
    {% else %}
    let left_row{{ i }} = left_cell{{ i }} / {{ t.chunk }};
    let left_term{{ i }} = left_cell{{ i }} % {{ t.chunk }};
    let line{{ i }} = {{ line(left, "min(top + left_row" ~ i ~ ", rows - 1)") }};
    var left{{ i }} = {{ fetch(left, "line" ~ i, "min(left_term" ~ i ~ ", terms - 1)") }};
    {% endif %}
    {% endfor %}
    {% for i in right_loads %}
    let right_cell{{ i }} = min(unit + {{ i * threads }}, {{ right_cells - 1 }}u);
    {% if t.form == "transposed_right" %}
    let right_k{{ i }} = right_cell{{ i }} % {{ t.chunk }} * 4 + right_cell{{ i }} / {{ t.chunk }} % 4;
    let right_quad{{ i }} = right_cell{{ i }} / {{ 4 * t.chunk }};
    {% else %}
    let right_k{{ i }} = right_cell{{ i }} / {{ t.columns }};
    let right_quad{{ i }} = right_cell{{ i }} % {{ t.columns }};
    {% endif %}
    var right_{{ i }} = right{{ id }}(right_k{{ i }}, side + right_quad{{ i }});
    {% endfor %}

    {% for row in range(t.height) %}{% for quad in range(t.quads) %}
    var sum{{ row }}_{{ quad }} = {{ "mat4x4f()" if outer else "vec4f()" }};
    {% endfor %}{% endfor %}
    {% if t.passes > 1 %}
    for (var start = 0u; start < terms; start += {{ t.chunk }}) {
    {% else %}
    {
        let start = 0u;
    {% endif %}
        {% for i in left_loads %}
        if unit + {{ i * threads }} < {{ left_cells }} {
            var value = {{ "standardised" if left.buffer == "pixels" }}(left{{ i }});
            {% if ones %}
            value = select(value, vec4f(1, 0, 0, 0), left_row{{ i }} == rows - 1);
            {% endif %}
            value = select(vec4f(), value, start + left_term{{ i }} < terms);
            {% if outer %}
            staged[left_cell{{ i }}] = value;
            {% else %}
            staged[left_row{{ i }} * {{ t.left_pitch }} + left_term{{ i }}] = value;
            {% endif %}
        }
        {% endfor %}
        {% for i in right_loads %}
        if unit + {{ i * threads }} < {{ right_cells }} {
            staged[{{ t.right_at }} + right_k{{ i }} * {{ t.columns }} + right_quad{{ i }}] = right_{{ i }};
        }
        {% endfor %}
        workgroupBarrier();

        {% if t.passes > 1 %}
        let next = start + {{ t.chunk }};
        if next < terms {
            {% for i in left_loads %}
            {% if outer %}
            left{{ i }} = {{ fetch(left, "line" ~ i, "left_quad" ~ i) }};
            line{{ i }} = {{ line(left, "min(next + left_term" ~ i ~ " + " ~ t.chunk ~ ", terms - 1)") }};
            {% else %}
            left{{ i }} = {{ fetch(left, "line" ~ i, "min(next + left_term" ~ i ~ ", terms - 1)") }};
            {% endif %}
            {% endfor %}
            {% for i in right_loads %}
            right_{{ i }} = right{{ id }}({{ depth }} * next + right_k{{ i }}, side + right_quad{{ i }});
            {% endfor %}
        }
        {% endif %}

        if unit < {{ t.across * t.down * t.slices }} {
            {% for turn in range(t.turns if unrolled else 1) %}
            {% if unrolled %}
            {
                let term = slice + {{ turn * t.slices }};
            {% else %}
            for (var turn = 0u; turn < {{ t.turns }}; turn++) {
                let term = slice + turn * {{ t.slices }};
            {% endif %}
                {% for quad in range(t.quads) %}
                let b{{ quad }} = {{ "transpose" if t.form == "transposed_right" }}({{ "" if outer else "mat4x4f" }}(
                    {% for k in range(depth) %}
                    {% if t.stages_right %}
                    staged[({{ depth }} * term + {{ k }}) * {{ t.columns }} + column + {{ t.right_at + quad * t.across }}]
                    {% else %}
                    right{{ id }}({{ depth }} * (start + term) + {{ k }}, side + column + {{ quad * t.across }})
                    {% endif %}{{ "," if not outer }}
                    {% endfor %}
                ));
                {% endfor %}
                {% for row in range(t.height) %}
                {% if outer %}
                let a{{ row }} = staged[term * {{ t.rows }} + block + {{ row * t.down }}];
                {% else %}
                let a{{ row }} = staged[(block + {{ row * t.down }}) * {{ t.left_pitch }} + term];
                {% endif %}
                {% for quad in range(t.quads) %}
                sum{{ row }}_{{ quad }} = add_{{ "outer" if outer else "inner" }}(sum{{ row }}_{{ quad }}, a{{ row }}, b{{ quad }});
                {% endfor %}
                {% endfor %}
            }
            {% endfor %}
        }
        workgroupBarrier();
    }

    // From here on a row is one of floats, whatever the form.
    {% set tall = 4 if outer else 1 %}
    if unit < {{ t.across * t.down * t.slices }} {
        {#- A load cannot pass a store, so each batch of results makes all its loads first. #}
        {% set batch = tall if outer else t.height %}
        {% for first in range(0, tall * t.height, batch) %}{% for quad in range(t.quads) %}
        {
            let quad = column + {{ quad * t.across }};
            {% for i in range(first, first + batch) %}
            let row{{ i }} = {{ tall }} * (block + {{ i // tall * t.down }}) + {{ i % tall }};
            {% if t.slices == 1 %}
            let loaded{{ i }} = load{{ id }}(min({{ tall }} * top + row{{ i }}, {{ tall }} * rows - {{ 4 if ones else 1 }}), min(side + quad, {{ t.all_columns - 1 }}u));
            {% endif %}
            {% endfor %}
            {% for i in range(first, first + batch) %}
            {% set sum = "sum" ~ (i // tall) ~ "_" ~ quad ~ ("[" ~ (i % tall) ~ "]" if outer else "") %}
            {% if t.slices > 1 %}
            staged[(slice * {{ tall * t.rows }} + row{{ i }}) * {{ t.sum_pitch }} + quad] = {{ sum }};
            {% else %}
            if {{ tall }} * top + row{{ i }} < {{ tall }} * rows && side + quad < {{ t.all_columns }} {
                finish{{ id }}({{ tall }} * top + row{{ i }}, side + quad, {{ sum }}, loaded{{ i }});
            }
            {% endif %}
            {% endfor %}
        }
        {% endfor %}{% endfor %}
    }
    {% if t.slices > 1 %}
    workgroupBarrier();
    for (var cell = unit; cell < {{ tall * t.rows * t.columns }}; cell += {{ threads }}) {
        let row = cell / {{ t.columns }};
        let quad = cell % {{ t.columns }};
        var sum = vec4f();
        for (var other = 0u; other < {{ t.slices }}; other++) {
            sum += staged[(other * {{ tall * t.rows }} + row) * {{ t.sum_pitch }} + quad];
        }
        if {{ tall }} * top + row < {{ tall }} * rows && side + quad < {{ t.all_columns }} {
            let loaded = load{{ id }}(min({{ tall }} * top + row, {{ tall }} * rows - {{ 4 if ones else 1 }}), side + quad);
            finish{{ id }}({{ tall }} * top + row, side + quad, sum, loaded);
        }
    }
    {% endif %}
}
{% endmacro %}

{#- The body of a kernel that shares its workgroups out among several products. -#}
{% macro in_turn(tilings) %}
    {% set sofar = namespace(groups=0) %}
    {% for t in tilings %}
    {{ "else" if not loop.first }} if group < {{ sofar.groups + t.groups }} {
        product{{ loop.index0 }}(group - {{ sofar.groups }});
    }
    {% set sofar.groups = sofar.groups + t.groups %}
    {% endfor %}
{% endmacro %}
