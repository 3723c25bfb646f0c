// Blurs a picture across and then down. Each read between two texels lets the sampler blend them.

//! size H = 1024, W = 1024
//! tune WIDE = 8, 16, 32, 64
//! tune HIGH = 1, 2, 4, 8
//! require WIDE * HIGH <= 256
//! buffer picture = u8[H, W, 4]
//! scratch halfway = f16[H, W, 4]
//! scratch halfway_read = halfway
//! buffer blurred = u8[H, W, 4]
//! entry across, down
//! dispatch (W - 1) / WIDE + 1, (H - 1) / HIGH + 1
//! dispatch (W - 1) / WIDE + 1, (H - 1) / HIGH + 1

override WIDE: u32;
override HIGH: u32;

@group(0) @binding(0) var blending: sampler;
@group(1) @binding(0) var picture: texture_2d<f32>;
@group(1) @binding(1) var halfway: texture_storage_2d<rgba16float, write>;
@group(1) @binding(2) var halfway_read: texture_2d<f32>;
@group(1) @binding(3) var blurred: texture_storage_2d<rgba8unorm, write>;

// Weighs three texels as 1, 2, 1.
fn blur(source: texture_2d<f32>, at: vec2u, direction: vec2f) -> vec4f {
    let size = vec2f(textureDimensions(source));
    let centre = vec2f(at) + 0.5;
    let before = textureSampleLevel(source, blending, (centre - direction / 2) / size, 0);
    let after = textureSampleLevel(source, blending, (centre + direction / 2) / size, 0);
    return (before + after) / 2;
}

@compute @workgroup_size(WIDE, HIGH)
fn across(@builtin(global_invocation_id) id: vec3u) {
    if (all(id.xy < textureDimensions(halfway))) { textureStore(halfway, id.xy, blur(picture, id.xy, vec2f(1, 0))); }
}

@compute @workgroup_size(WIDE, HIGH)
fn down(@builtin(global_invocation_id) id: vec3u) {
    if (all(id.xy < textureDimensions(blurred))) { textureStore(blurred, id.xy, blur(halfway_read, id.xy, vec2f(0, 1))); }
}
