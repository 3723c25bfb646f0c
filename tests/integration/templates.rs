//! A user's own WGSL, tuned from the command line.

use serde_json::{Value, json};

use crate::common::sandbox::{Sandbox, text};

const SAXPY: &str = "//! size N = 1000
//! tune WG = 32, 64
//! tune EACH = 1, 2, 4, 8
//! require WG * EACH <= 256
//! buffer params = u32(N), f32(2.5)
//! buffer x = f32[N]
//! buffer y = f32[N]
//! dispatch (N + WG * EACH - 1) / (WG * EACH)

override WG: u32 = 64;
const EACH = 4u;
struct Params { n: u32, a: f32 }
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(WG)
fn main(@builtin(global_invocation_id) id: vec3u) {
    for (var i = id.x * EACH; i < min((id.x + 1) * EACH, params.n); i++) { y[i] += params.a * x[i]; }
}
";
const GRID: &str = "tune kernel.wgsl --strategy grid --out export --log log.jsonl";

fn holding(source: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("kernel.wgsl", source);
    sandbox
}

#[track_caller]
fn assert_passes(result: &Value, trials: u32, failures: Value) {
    assert_eq!((&result["trials"], &result["failures"]), (&trials.into(), &failures), "{result}");
    assert_eq!(result["best"]["verdict"], "passed");
}

#[test]
fn the_result_is_the_users_source_with_the_best_values() {
    let source = SAXPY.replace('\n', "\r\n");
    let sandbox = holding(&format!("\u{feff}{source}"));
    let result = sandbox.json(&format!("{GRID} --record trials.csv"));
    assert_passes(&result, 7, json!({}));
    let best = &result["best"]["parameters"];
    let tuned = source
        .replace("u32 = 64;", &format!("u32 = {};", best["WG"]))
        .replace("= 4u;", &format!("= {}u;", best["EACH"]));
    assert_eq!(text(&sandbox.read("export/kernel.wgsl")), tuned);

    assert_eq!(sandbox.json(GRID)["resumed"], 7);
    assert_eq!(sandbox.json("tune trials.csv --strategy grid")["trials"], 7);
    sandbox.refuse("run export --out results", &["template"]);
    sandbox.refuse("tune kernel.wgsl --out .", &["kernel.wgsl", "own inputs"]);
}

#[test]
fn a_configuration_that_is_wrong_never_wins_even_after_resuming() {
    // It is right only where a workgroup's share divides 384.
    let sandbox = holding(
        &SAXPY.replace("(N + WG * EACH - 1)", "N").replace("N = 1000", "N = 384").replace("= 4u", "= 2u"),
    );
    sandbox.succeed(&format!("{GRID} --trials 4"));
    let result = sandbox.json(&format!("{GRID} --workers 1"));
    assert_passes(&result, 7, json!({"wrong-result": 2}));
    assert!(text(&sandbox.read("log.jsonl")).contains("y[256] is"));
}

#[test]
fn the_examples_pass_at_awkward_sizes() {
    let sandbox = Sandbox::new();
    for example in
        ["q4_matvec --size N=37 --size K=352", "histogram --size WORDS=1001", "dot_product --size N=4444"]
    {
        assert_passes(&sandbox.json(&format!("tune {example} --trials 8")), 8, json!({}));
    }
}

#[test]
fn a_struct_is_laid_out_as_wgsl_does_and_given_values_decide() {
    let source = "//! tune WG = 1, 2
        //! buffer p = u32(7), f32(1, 2, 3), i32(-4), f32(5, 6, 7, 8), u32(2 * WG)
        //! buffer out = i32[2](100)
        //! expect out = i32(100 + 7 + 2 * 10 - 4 + 700, 102)
        //! buffer three = u32(0, 0, 0)
        //! entry other
        //! dispatch 1
        const WG = 1;
        struct P { a: u32, v: vec3<f32>, b: i32, m: mat2x2f, @align(16) last: u32 }
        @group(2) @binding(5) var<uniform> p: P;
        @group(0) @binding(3) var<storage, read_write> out: array<atomic<i32>>;
        @group(0) @binding(1) var<storage> three: array<u32>;
        @group(0) @binding(0) var picture: texture_2d<f32>;
        @compute @workgroup_size(1) fn main() { _ = textureDimensions(picture); }
        @compute @workgroup_size(1) fn other() {
            let p = p;
            let picture = i32(p.a) + i32(p.v.y * 10) + p.b + i32(p.m[1].x * 100);
            atomicAdd(&out[0], picture);
            atomicAdd(&out[1], i32(p.last + arrayLength(&three) - 3) / WG);
        }";
    assert_passes(&holding(source).json(GRID), 2, json!({}));
    holding(&source.replace("102", "103")).refuse(GRID, &["out[1] is 102", "gives 103"]);
    holding(&source.replace("entry other", "entry main")).refuse(GRID, &["`picture` has no contents"]);
}

#[test]
fn textures_are_filled_sampled_and_checked() {
    // A row of 37 texels cannot be copied together with the next, and one of 64 can.
    for width in [37, 64] {
        let (height, texel) = (5, |at: i32| (at * at * 7 % 251) as u8);
        let picture = Vec::from_iter((0..height * width * 4).map(texel));
        let blurred = |at: i32| {
            let (y, x) = (at / 4 / width, at / 4 % width);
            let term = |tap: i32| {
                let (dy, dx) = (tap / 3 - 1, tap % 3 - 1);
                let near = (y + dy).rem_euclid(height) * width + (x + dx).rem_euclid(width);
                f64::from(texel(near * 4 + at % 4)) / f64::from(4 << (dy.abs() + dx.abs()))
            };
            (0..9).map(term).sum::<f64>().round() as u8
        };
        let source = include_str!("../../examples/templates/blur_image.wgsl")
            .replace(
                "picture = u8[H, W, 4]",
                "picture = u8[H, W, 4](\"in.bin\")\n//! expect blurred = u8(\"out.bin\")",
            )
            .replace("8, 16, 32, 64", "8, 16\n//! sampler blending = linear, repeat")
            .replace("1, 2, 4, 8", "1, 2")
            .replace("vec2f(0, 1)", "vec2f(0, f32(WIDE * HIGH != 32))");
        let (sandbox, tune) = (holding(&source), format!("{GRID} --size H={height} --size W={width}"));
        sandbox.write("in.bin", picture);
        sandbox.write("out.bin", Vec::from_iter((0..height * width * 4).map(blurred)));
        assert_passes(&sandbox.json(&tune), 4, json!({"wrong-result": 1}));
        for (from, to, cause) in [
            ("linear, repeat", "nearest, repeat", "its `expect` line"),
            ("linear, repeat", "linear", "its `expect` line"),
            ("halfway = f16", "halfway = f32", "suit rgba16float"),
            ("halfway = f16[H, W, 4]", "halfway = f16[H, W, 3]", "1, 2 or 4 channels"),
            ("picture: texture_2d", "picture: texture_3d", "`picture` is a texture_3d"),
        ] {
            sandbox.write("kernel.wgsl", source.replace(from, to));
            sandbox.refuse(&format!("{tune} --fresh"), &[cause]);
        }
    }
}

#[test]
fn a_texture_of_floats_is_read_and_written_in_place() {
    let source = "//! tune WG = 1, 2
        //! buffer grid = f32[2, 2](1, 2, 3, 4)
        //! buffer gains = f32[1, 2](10, 100)
        //! buffer counts = u16[1, 1, 2](5, 60000)
        //! expect grid = f32(60010, 60200, 60030, 60400)
        //! dispatch 2 / WG, 2
        @group(0) @binding(0) var grid: texture_storage_2d<r32float, read_write>;
        @group(0) @binding(1) var gains: texture_2d<f32>;
        @group(0) @binding(2) var nearest: sampler;
        @group(0) @binding(3) var counts: texture_2d<u32>;
        @compute @workgroup_size(WG) fn main(@builtin(global_invocation_id) id: vec3u) {
            let gain = textureSampleLevel(gains, nearest, vec2f(0.1 + 0.5 * f32(id.x), 0.5), 0).x;
            textureStore(grid, id.xy, textureLoad(grid, id.xy) * gain + f32(textureLoad(counts, vec2u(), 0).y));
        }";
    assert_passes(&holding(source).json(GRID), 2, json!({}));
}

#[test]
fn a_workload_or_arrays_can_be_the_reference() {
    let checked = format!("//! reference \"y.drop\"\n{}", SAXPY.replace("+=", "="));
    let sandbox = holding(&checked);
    sandbox.write("y.drop", "size N = 1\ninput x[N]\noutput y[i < N] = 2.5 * x[i]");
    assert_passes(&sandbox.json(&format!("{GRID} --trials 2")), 2, json!({}));
    sandbox.write("y.drop", "size N = 1\ninput x[N]\noutput y[i < N] = 2.4 * x[i]");
    sandbox.refuse(GRID, &["values in its source", "y[0] is"]);

    let given = SAXPY
        .replace("x = f32[N]", "x = f32(\"x.npy\")")
        .replace("y = f32[N]", "y = f32[N](1)\n//! expect y = f32(3.5, -4)");
    let sandbox = holding(&given);
    sandbox.save("x.npy", "<f8", "False", "(2,)", &[1f64, -2.0].map(f64::to_le_bytes).concat());
    assert_passes(&sandbox.json(&format!("{GRID} --trials 2 --size N=2")), 2, json!({}));
}

#[test]
fn a_kernel_that_changes_nothing_is_unchecked() {
    let result = holding(&SAXPY.replace("u32(N)", "u32(0)")).json(&format!("{GRID} --trials 2"));
    assert_eq!(result["best"]["verdict"], "unchecked");
}

#[test]
fn the_compilers_message_is_at_the_users_line() {
    holding(&SAXPY.replace("* x[i]", "* z[i]")).refuse(GRID, &["kernel.wgsl", "line 19", "`z`"]);
    holding(&SAXPY.replace("params.a *", "params.n *")).refuse(GRID, &["line 19"]);
}
