// Counts the bytes of an image. Copies of the bins in workgroup memory spread the atomics out.
//! size WORDS = 262144
//! tune WG = 32, 64, 128, 256
//! tune EACH = 1, 2, 4, 8, 16, 32, 64, 128
//! tune COPIES = 0, 1, 2, 4, 8  // with none, every count goes straight to the buffer
//! buffer pixels = u32[WORDS]
//! buffer bins = u32[256](0)
//! dispatch (WORDS + WG * EACH - 1) / (WG * EACH)

const WG = 64u;
const EACH = 4u;
const COPIES = 1u;

@group(0) @binding(0) var<storage, read> pixels: array<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, 256>;

var<workgroup> copies: array<atomic<u32>, 256 * max(COPIES, 1)>;

@compute @workgroup_size(WG)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    let end = min((group.x + 1) * WG * EACH, arrayLength(&pixels));
    for (var at = group.x * WG * EACH + local; at < end; at += WG) {
        for (var shift = 0u; shift < 32; shift += 8) {
            let bin = (pixels[at] >> shift) & 255;
            if (COPIES == 0) {
                atomicAdd(&bins[bin], 1);
            } else {
                atomicAdd(&copies[local % max(COPIES, 1) * 256 + bin], 1);
            }
        }
    }
    if (COPIES == 0) { return; }
    workgroupBarrier();
    for (var bin = local; bin < 256; bin += WG) {
        var count = 0u;
        for (var copy = 0u; copy < COPIES; copy++) { count += atomicLoad(&copies[copy * 256 + bin]); }
        atomicAdd(&bins[bin], count);
    }
}
