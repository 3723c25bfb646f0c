//! The space holds the kernels that are known to be fast on CPUs.

use std::process::Command;

use rand::SeedableRng;
use serde_json::{Value, json};
use stormdrop::emit::cflags;
use stormdrop::hardware::{Cpu, Hardware, Isa, Target};
use stormdrop::kernel_space::KernelSpace;
use stormdrop::schedule::Forms;
use stormdrop::space::{Rng, Space};
use stormdrop::subject::Problem;
use stormdrop::workload::{self, EXAMPLES};

use crate::common::sandbox::Sandbox;
use crate::native::rig::output_of;

const AVX512: Cpu = Cpu {
    byte_dot: true,
    isa: Isa::Avx512,
    vector_bits: 512,
    fma_latency: 4,
    threads: 2,
    cache_bytes: [48 << 10, 2 << 20, 32 << 20],
    cache_line_bytes: 64,
};
const CONVOLUTION: &str = "size C = 32, F = 32, R = 3, S = 1, P = 1\ninput X[28, 28, C]\nweight K[R, R, C, F]
    output Y[y < 28, x < 28, f < F] = sum[r < R, s < R, c < C]((X[S * y + r - P, S * x + s - P, c] ?? 0) * K[r, s, c, f])";

fn space(text: &str, sizes: &[(&str, i64)]) -> KernelSpace {
    let sizes = Vec::from_iter(sizes.iter().map(|&(name, size)| (name.to_string(), size.into())));
    KernelSpace::with_winograd(&workload::parse(text, &sizes).unwrap(), &hardware(AVX512)).unwrap()
}

/// Of a schedule whose other decisions have their first values.
fn source(text: &str, decisions: Value) -> String {
    let space = space(text, &[]);
    let source =
        space.program(&space.point(&serde_json::from_value(decisions).unwrap()).unwrap()).unwrap().source;
    source[source.rfind("LINKAGE void").unwrap()..].into()
}

fn hardware(cpu: Cpu) -> Hardware {
    Hardware {
        name: "a CPU".into(),
        driver: "cc".into(),
        software: false,
        emulated: false,
        target: Target::Cpu(cpu),
    }
}

/// Few machines can run it, but any x86 compiler can be asked whether it is sound.
#[cfg(target_arch = "x86_64")]
#[test]
fn avx512_source_compiles() {
    let (cpu, sandbox) = (AVX512, Sandbox::new());
    for (name, workload) in EXAMPLES {
        let space = KernelSpace::new(&workload::parse(workload, &[]).unwrap(), &hardware(cpu)).unwrap();
        sandbox.write("kernel.c", space.program(&space.default_point()).unwrap().source);
        let assembly = output_of(
            Command::new("cc").args(cflags(&cpu)).args(["-S", "-o", "-"]).arg(sandbox.path("kernel.c")),
        );
        assert!(assembly.contains("%zmm"), "{name}");
    }
}

#[test]
fn the_default_matmul_hides_the_latency_of_each_processor() {
    let avx2 = Cpu {
        byte_dot: false,
        isa: Isa::Avx2,
        vector_bits: 256,
        fma_latency: 4,
        threads: 8,
        cache_bytes: [32 << 10, 512 << 10, 2 << 20],
        cache_line_bytes: 64,
    };
    let (_, matmul) = EXAMPLES.iter().find(|(name, _)| *name == "matmul").unwrap();
    for cpu in [avx2, Cpu::A64FX] {
        let space = KernelSpace::new(&workload::parse(matmul, &[]).unwrap(), &hardware(cpu)).unwrap();
        let lowered = space.lower(&space.default_point()).unwrap();
        let kernel = lowered.run.last().unwrap();
        let accumulators = kernel.variables.chunk_by(|a, b| a == b).map(<[_]>::len).max().unwrap() as i64;
        assert!(
            (2 * i64::from(cpu.fma_latency)..cpu.vector_registers()).contains(&accumulators),
            "{accumulators}: {:?}",
            space.parameters(&space.default_point())
        );
        assert!(kernel.workgroups >= cpu.threads.into());
    }
}

#[test]
fn winograd_is_offered_only_where_it_suits() {
    let forms = |text: &str, sizes: &[(&str, i64)]| {
        let space = space(text, sizes);
        assert!(!space.sketch(&space.default_point()).contains("winograd"));
        space.decisions().iter().find(|axis| axis.name == "form").map_or(json!([]), |axis| json!(axis.values))
    };
    assert_eq!(forms(CONVOLUTION, &[]), json!(["written", "winograd4", "winograd6"]));
    assert_eq!(forms(CONVOLUTION, &[("R", 5), ("P", 2)]), json!(["written", "winograd6"]));
    for size in [("C", 15), ("F", 15), ("R", 2), ("R", 7), ("S", 2), ("P", 2)] {
        assert_eq!(forms(CONVOLUTION, &[size]), json!([]), "{size:?}");
    }
    for (written, other) in [("weight", "input"), ("K[r, s, c, f]", "K[r, s, 0, 0]")] {
        assert_eq!(forms(&CONVOLUTION.replace(written, other), &[]), json!([]), "{other}");
    }
}

#[test]
fn each_stage_chooses_its_own_rewrite() {
    let chain = |layers: usize| {
        let layer = |n| {
            let sum = format!("sum[s < 3, c < 16]((S{n}[x + s - 1, c] ?? 0) * K{n}[s, c, f])");
            format!("weight K{n}[3, 16, 16]\noutput S{}[x < 8, f < 16] = {sum}\n", n + 1)
        };
        let text = format!("input S0[8, 16]\n{}", String::from_iter((0..layers).map(layer)));
        KernelSpace::unrefined(&workload::parse(&text, &[]).unwrap(), &hardware(AVX512)).unwrap()
    };
    let forms = |space: &KernelSpace| space.decisions().last().unwrap().values.clone();
    let space = chain(2);
    let mixed = ["winograd4(S1)", "winograd4(S2)", "winograd6(S1)", "winograd6(S2)"];
    let both = ["winograd4(S1)+winograd6(S2)", "winograd6(S1)+winograd4(S2)"];
    assert_eq!(
        json!(forms(&space)),
        json!([&["written", "winograd4", "winograd6"][..], &mixed, &both].concat())
    );
    for (form, rewritten) in [(mixed[0], [true, false]), (mixed[3], [false, true]), (both[0], [true, true])] {
        let parameters = serde_json::from_value(json!({ "form": form })).unwrap();
        assert!(Forms::needs_opt_in(&parameters));
        let loops = space.loops(&space.nearest(&parameters)).unwrap();
        assert_eq!(["S1.products", "S2.products"].map(|stage| loops.contains(stage)), rewritten, "{loops}");
    }
    assert_eq!([3, 12].map(|layers| forms(&chain(layers)).len()), [27, 27]);
}

#[test]
fn no_route_leads_to_winograd_in_the_usual_space() {
    let (whole, rng) = (space(CONVOLUTION, &[]), &mut Rng::seed_from_u64(0));
    let usual = KernelSpace::new(&workload::parse(CONVOLUTION, &[]).unwrap(), &hardware(AVX512)).unwrap();
    let rewritten = whole.parameters(&whole.rewrites()[0]);
    assert_eq!(usual.point(&rewritten), None);
    let drawn = Vec::from_iter((0..50).map(|_| usual.mutate(&usual.sample(rng), rng)));
    for point in [drawn, usual.rewrites(), usual.seed_points(), vec![usual.nearest(&rewritten)]].concat() {
        let parameters = usual.parameters(&point);
        assert_eq!(parameters["form"].to_string(), "written");
        assert_eq!(whole.parameters(&whole.point(&parameters).unwrap()), parameters);
    }
}

#[test]
fn a_form_is_named_in_parameters_and_starts_from_its_likeliest_schedule() {
    let space = space(CONVOLUTION, &[]);
    let parameters = |json| serde_json::from_value(json).unwrap();
    let form = |point| json!(space.parameters(&point)["form"]);
    let written = [space.point(&parameters(json!({}))).unwrap(), space.points().nth(5).unwrap()];
    assert_eq!(written.map(form), ["written"; 2]);
    assert_eq!(space.point(&parameters(json!({ "form": "winograd8" }))), None);
    let named = space.nearest(&parameters(json!({ "form": "winograd4" })));
    assert_eq!(space.parameters(&named)["winograd4.vector.Y.products"].to_string(), "f");
}

#[test]
fn a_search_starts_from_winograd_with_its_choices_settled() {
    // Padding would bring choices of its own.
    let unpadded = CONVOLUTION.replace("X[28, 28, C]", "X[30, 30, C]").replace(" ?? 0", "");
    let space = space(&unpadded, &[("C", 64), ("F", 64), ("P", 0)]);
    let estimate = |point| space.describe(point).unwrap().estimate;
    let rewrites = space.rewrites();
    let best = rewrites.iter().min_by(|a, b| estimate(a).total_cmp(&estimate(b))).unwrap();
    assert!(
        space.sketch(best).starts_with("winograd6")
            && estimate(best) < estimate(&space.default_point()) - 0.4
    );
    let program = space.program(best).unwrap();
    let run = &program.source[program.source.find(&program.launches[0].entry).unwrap()..];
    assert!(!run.contains(" ? "), "{run}");
}

#[test]
fn opposite_points_share_their_sums() {
    let along_one_axis = "input X[34, 16]\nweight K[3, 16, 16]
        output Y[x < 32, f < 16] = sum[s < 3, c < 16](X[x + s, c] * K[s, c, f])";
    let space = space(along_one_axis, &[]);
    let decisions =
        json!({ "form": "winograd6", "winograd6.root.Y.data": true, "winograd6.root.Y.products": true });
    let source =
        space.program(&space.point(&serde_json::from_value(decisions).unwrap()).unwrap()).unwrap().source;
    let interpolation = &source[source.rfind("LINKAGE void").unwrap()..];
    let additions =
        interpolation.lines().filter(|line| line.trim().starts_with("floats t") && line.contains(" + "));
    // Each of the four outputs on its own would take fourteen in all.
    assert_eq!(additions.count(), 10, "{interpolation}");
}

#[test]
fn a_transposition_moves_whole_vectors_or_runs() {
    let transpose = "input X[64, 64]\noutput Y[i < 64, j < 64] = X[j, i]";
    let counts = |decisions| {
        let source = source(transpose, decisions);
        ["&X_", "&Y_", "PICK"].map(|word| source.matches(word).count())
    };
    assert_eq!(counts(json!({ "vector.Y": "j", "registers.Y.i": 16 })), [16, 16, 64]);
    assert_eq!(counts(json!({ "vector.Y": "i", "registers.Y.j": 4 })), [4, 16, 8]);
}

#[test]
fn each_pass_over_a_panel_prefetches_its_share_of_the_next() {
    let dense =
        "input X[32, 256]\nweight W[256, 512]\noutput Y[t < 32, f < 512] = sum[d < 256](X[t, d] * W[d, f])";
    let decisions = json!({ "layout.W": "panels", "registers.Y.t": 8, "registers.Y.f": 2, "serial.Y.t": 32 });
    let space = space(dense, &[]);
    let loops = space.loops(&space.point(&serde_json::from_value(decisions).unwrap()).unwrap()).unwrap();
    // Four passes of 256 steps cover the 8,192 elements of the panel after this task's.
    assert!(loops.contains("prefetch W.panels at 2048 * k0 + 8 * k1 + 8192 * ((w0 + 1) % 16)"), "{loops}");
}

#[test]
fn loads_leave_a_loop_only_if_registers_can_hold_them() {
    let dense = "input X[64, 16], W[16, 64]\noutput Y[t < 64, f < 64] = sum[d < 16](X[t, d] * W[d, f])";
    let hoisted = |rows: i64| {
        let source = source(dense, json!({ "registers.Y.t": rows, "serial.Y.f": 64, "unroll.Y.d": 16 }));
        source[..source.find("for (long loop0").unwrap()].matches("= X_").count()
    };
    assert_eq!([hoisted(1), hoisted(8)], [16, 0]);
}

const ROWS: &str = "size R = 300, N = 640\ninput X[R, N]
    mean[r < R] = sum[n < N](X[r, n]) / N
    e[r < R, n < N] = tanh(X[r, n] - mean[r])
    norm[r < R] = sum[n < N](e[r, n] * e[r, n])
    output Y[r < R, n < N] = e[r, n] * rsqrt(norm[r])";

#[test]
fn by_default_a_task_keeps_its_row_and_computes_each_element_once() {
    let space = space(ROWS, &[]);
    let default = space.default_point();
    assert_eq!(space.sketch(&default), "fused");
    assert_eq!(space.parameters(&default)["stage.e"].to_string(), "box");
}

#[test]
fn a_pass_that_finds_its_row_in_the_cache_prefetches_the_output_and_the_next_row() {
    let prefetches = |rows| {
        let space = space(ROWS, &[("R", rows)]);
        let decisions = json!({ "stage.e": "box", "registers.e.n": 2, "serial.Y.n": 640 });
        let loops = space.loops(&space.point(&serde_json::from_value(decisions).unwrap()).unwrap()).unwrap();
        Vec::from_iter(
            loops.lines().filter_map(|line| Some(line.trim().strip_prefix("prefetch ")?.to_string())),
        )
    };
    let (this, next) = ("Y at 640 * w0 + 32 * k0", "X at 640 * w0 + 32 * k0");
    assert_eq!(
        prefetches(300),
        [this.into(), format!("{this} + 16"), format!("{next} + 640"), format!("{next} + 656")]
    );
    assert!(prefetches(8).is_empty());
}
