// A language model's inner loop: 4-bit weights times a vector. Each block of 32 weights has a scale.
//! size N = 1024, K = 2048
//! tune SHARERS = 1, 2, 4, 8, 16, 32, 64  // the invocations that share a row
//! tune TEAMS = 1, 2, 4, 8, 16, 32, 64    // such teams in a workgroup
//! tune ROWS = 1, 2, 4, 8                 // the rows of a team, which share its loads of x
//! tune STRIDED = false, true
//! require SHARERS * TEAMS <= 256
//! buffer shape = u32(N, K / 32)
//! buffer weights = u32[N, K / 8]
//! buffer scales = f32[N, K / 32](0.01..0.1)
//! buffer x = f32[K]
//! buffer y = f32[N]
//! dispatch (N + TEAMS * ROWS - 1) / (TEAMS * ROWS)

const SHARERS = 32u;
const TEAMS = 2u;
const ROWS = 1u;
const STRIDED = true;

struct Shape { rows: u32, blocks: u32 }
@group(0) @binding(0) var<uniform> shape: Shape;
@group(0) @binding(1) var<storage, read> weights: array<vec4u>;
@group(0) @binding(2) var<storage, read> scales: array<f32>;
@group(0) @binding(3) var<storage, read> x: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> y: array<f32>;

var<workgroup> parts: array<f32, SHARERS * TEAMS * ROWS>;

fn four(bits: u32) -> vec4f {
    return vec4f((vec4u(bits) >> vec4u(0, 4, 8, 12)) & vec4u(15)) - 8.0;
}

@compute @workgroup_size(SHARERS * TEAMS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let sharer = local % SHARERS;
    let first_row = (group.x * TEAMS + local / SHARERS) * ROWS;
    let steps = (shape.blocks + SHARERS - 1) / SHARERS;
    var sums: array<f32, ROWS>;
    for (var step = 0u; step < steps; step++) {
        let block = select(sharer * steps + step, step * SHARERS + sharer, STRIDED);
        if (block >= shape.blocks) { break; }
        var xs: array<vec4f, 8>;
        for (var i = 0u; i < 8; i++) { xs[i] = x[block * 8 + i]; }
        for (var row = 0u; row < ROWS; row++) {
            let at = min(first_row + row, shape.rows - 1) * shape.blocks + block;
            let words = weights[at];
            var sum = 0.0;
            for (var i = 0u; i < 4; i++) {
                sum += dot(four(words[i]), xs[2 * i]) + dot(four(words[i] >> 16), xs[2 * i + 1]);
            }
            sums[row] += sum * scales[at];
        }
    }
    if (SHARERS > 1) {
        for (var row = 0u; row < ROWS; row++) { parts[local * ROWS + row] = sums[row]; }
        workgroupBarrier();
        for (var other = 1u; sharer == 0 && other < SHARERS; other++) {
            for (var row = 0u; row < ROWS; row++) { sums[row] += parts[(local + other) * ROWS + row]; }
        }
    }
    for (var row = 0u; sharer == 0 && row < ROWS && first_row + row < shape.rows; row++) {
        y[first_row + row] = sums[row];
    }
}
