// A dot product in two steps: a part for each workgroup, and then the sum of the parts.
//! size N = 1048576
//! tune WG = 16, 32, 64, 128, 256
//! tune EACH = 1, 2, 4, 8, 16, 32, 64, 128, 256
//! tune STRIDED = false, true
//! require N % 4 == 0
//! buffer a = f32[N]
//! buffer b = f32[N]
//! buffer result = f32[1]
//! scratch parts = f32[(N / 4 + WG * EACH - 1) / (WG * EACH)]
//! entry multiply
//! dispatch (N / 4 + WG * EACH - 1) / (WG * EACH)
//! entry finish
//! dispatch 1

const WG = 64u;
const EACH = 4u;
const STRIDED = true;

@group(0) @binding(0) var<storage, read> a: array<vec4f>;
@group(0) @binding(1) var<storage, read> b: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> parts: array<f32>;
@group(0) @binding(3) var<storage, read_write> result: f32;

var<workgroup> tree: array<f32, WG>;

fn total(local: u32, own: f32) -> f32 {
    tree[local] = own;
    for (var half = WG / 2; half > 0; half /= 2) {
        workgroupBarrier();
        if (local < half) { tree[local] += tree[local + half]; }
    }
    return tree[local];
}

@compute @workgroup_size(WG)
fn multiply(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    var sum = 0.0;
    for (var i = 0u; i < EACH; i++) {
        let at = group.x * WG * EACH + select(local * EACH + i, i * WG + local, STRIDED);
        if (at < arrayLength(&a)) { sum += dot(a[at], b[at]); }
    }
    sum = total(local, sum);
    if (local == 0) { parts[group.x] = sum; }
}

@compute @workgroup_size(WG)
fn finish(@builtin(local_invocation_index) local: u32) {
    var sum = 0.0;
    for (var at = local; at < arrayLength(&parts); at += WG) { sum += parts[at]; }
    sum = total(local, sum);
    if (local == 0) { result = sum; }
}
