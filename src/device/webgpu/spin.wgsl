// Keeps the device busy, so that its timestamps can be compared with the wall clock.
@group(0) @binding(0) var<storage, read_write> sink: f32;

@compute @workgroup_size(64)
fn spin(@builtin(local_invocation_index) invocation: u32) {
    var x = sink + f32(invocation);
    for (var i = 0; i < 256; i++) { x = fract(x * x + 0.3); }
    // Never true, but a compiler cannot tell.
    if x == sink + 2.0 { sink = x; }
}
