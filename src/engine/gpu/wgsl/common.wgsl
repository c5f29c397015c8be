{#- What every kernel starts with. `map` is memory.rs's, and addresses count quads of floats. -#}

// As in launch.rs.
struct Launch {
    first_group: u32,
    first_run: u32,
    runs: u32,
    // This step's rows in the table.
    rows: u32,
    row_words: u32,
    // The first image's place in the epoch's order, and in its batch.
    position: u32,
    place: u32,
    count: u32,
    batch: u32,
    // 0, 1 or 2 for training, validation or test.
    part: u32,
    // Which of its two slots Newton-Schulz reads.
    turn: u32,
    drop_below: u32,
    kept: f32,
    scale: f32,
    shift: f32,
}

@group(0) @binding(0) var<uniform> launch: Launch;
@group(0) @binding(1) var<storage, read> table: array<u32>;
@group(0) @binding(2) var<storage, read_write> arena: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> work: array<vec4f>;

var<private> unit: u32;
var<private> group: u32;
var<private> run: u32;
// Where this run's own things start.
var<private> my_arena: u32;
var<private> my_work: u32;
var<private> my_order: u32;
var<private> my_row: u32;

// False for a run that has ended.
fn enter(workgroup: vec3u, invocation: u32) -> bool {
    unit = invocation;
    group = launch.first_group + workgroup.x;
    run = launch.first_run + workgroup.y;
    my_arena = run * {{ map.arena }};
    my_work = run * {{ map.work }};
    my_order = table[2 * run];
    my_row = launch.rows + run * launch.row_words;
    return my_order != 0;
}

// The table, as table.rs writes it.
fn best_merit() -> f32 { return bitcast<f32>(table[2 * run + 1]); }
fn dropout_key() -> u32 { return table[my_row]; }
fn scored_epoch() -> u32 { return table[my_row]; }
fn traced_steps() -> u32 { return table[my_row + 1]; }
fn scalar(index: u32) -> vec4f { return vec4f(bitcast<f32>(table[my_row + 2 + index])); }
// An image's number with its class on top. Parting them at once would wait for a prefetch.
fn image_at(row: u32) -> u32 { return table[my_order + launch.position + row]; }
fn class_at(row: u32) -> u32 { return image_at(row) >> 24; }

// All runs' results lie together after their work, so that one copy fetches them.
fn my_results() -> u32 { return launch.runs * {{ map.work }} + run * {{ map.results }}; }

// Workgroups take a ring of cells in turn, so that no cell's sum has very many terms.
fn tally_at(turn: u32) -> u32 { return my_work + {{ map.tallies }} + launch.part * {{ map.ring }} + turn % {{ map.ring }}; }

fn columns_of(quad: u32) -> vec4u { return 4 * quad + vec4u(0, 1, 2, 3); }
fn sum_of(x: vec4f) -> f32 { return (x.x + x.y) + (x.z + x.w); }

// Unlike `clamp`, this lets NaN through, so that divergence shows in the loss.
fn bounded(x: vec4f, limit: f32) -> vec4f {
    return select(select(x, vec4f(-limit), x < vec4f(-limit)), vec4f(limit), x > vec4f(limit));
}

// Some drivers' tanh overflows to NaN past 44. In f32 it is 1 well before 20.
fn bounded_tanh(x: vec4f) -> vec4f { return tanh(bounded(x, 20.0)); }

@compute @workgroup_size({{ threads }})
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) invocation: u32) {
    if enter(workgroup, invocation) {
        {{ entry }}();
    }
}
