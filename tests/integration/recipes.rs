//! The space holds the kernels that are known to be fast, on GPUs and on software adapters.

use serde_json::{Value, json};
use stormdrop::emit;
use stormdrop::graph::Assembly;
use stormdrop::hardware::{Cpu, Gpu, Hardware, Isa, Target};
use stormdrop::kernel_space::KernelSpace;
use stormdrop::lower::{Instruction, Kernel, Lowered, Memory, Op};
use stormdrop::measure::Measurer;
use stormdrop::space::Space;
use stormdrop::workload::{self, DType, EXAMPLES, Workload};

use crate::common::decoder::Decoder;
use crate::common::device;

fn example(name: &str, sizes: &[(&str, i64)]) -> Workload {
    let (_, text) = EXAMPLES.iter().find(|(known, _)| *known == name).unwrap();
    let sizes: Vec<_> = sizes.iter().map(|&(name, size)| (name.to_string(), size.into())).collect();
    workload::parse(text, &sizes).unwrap()
}

/// A GPU with only the limits that every one has.
fn gpu() -> Hardware {
    let (name, driver) = ("a GPU".to_string(), "a driver".to_string());
    let target = Target::WebGpu(Gpu { f16: true, subgroup_size: Some(32), ..Gpu::default() });
    Hardware { name, driver, software: false, emulated: false, target }
}

/// Lowers a schedule for [`gpu`], having checked it on this device if that has its features.
fn lowered(workload: &Workload, decisions: Value) -> Lowered {
    let parameters = serde_json::from_value(decisions).unwrap();
    let mut measurer = device::measurer(workload, 1);
    let here = KernelSpace::new(workload, measurer.hardware()).unwrap();
    if let Some(point) = here.point(&parameters) {
        device::assert_passes(&mut measurer, &here, &point, "");
    } else {
        assert_eq!(measurer.hardware().subgroup_size(), None, "{parameters:?} is not in the space");
    }
    let space = KernelSpace::new(workload, &gpu()).unwrap();
    space.lower(&space.point(&parameters).unwrap()).unwrap()
}

fn only_kernel(lowered: &Lowered) -> &Kernel {
    assert_eq!(lowered.run.len(), 1);
    &lowered.run[0]
}

fn walk<'a>(body: &'a [Instruction], all: &mut Vec<&'a Instruction>) {
    for instruction in body {
        all.push(instruction);
        if let Instruction::Loop { body, .. } = instruction {
            walk(body, all);
        }
    }
}

fn flattened(body: &[Instruction]) -> Vec<&Instruction> {
    let mut all = Vec::new();
    walk(body, &mut all);
    all
}

fn first_loop(kernel: &Kernel) -> &[Instruction] {
    let mut bodies = kernel.body.iter().filter_map(|instruction| match instruction {
        Instruction::Loop { body, .. } => Some(body),
        _ => None,
    });
    bodies.next().unwrap()
}

fn count(kernel: &Kernel, body: &[Instruction], wanted: impl Fn(Op) -> bool) -> usize {
    let is_wanted = |instruction: &&Instruction| matches!(instruction, Instruction::Let(id) if wanted(kernel.values[id.0].op));
    flattened(body).into_iter().filter(is_wanted).count()
}

fn is_load(op: Op) -> bool {
    matches!(op, Op::Load { .. })
}

fn is_guard(op: Op) -> bool {
    matches!(op, Op::Select | Op::AtLeast)
}

fn barriers(kernel: &Kernel) -> usize {
    flattened(&kernel.body)
        .into_iter()
        .filter(|instruction| matches!(instruction, Instruction::Barrier))
        .count()
}

fn staged_types(lowered: &Lowered) -> Vec<DType> {
    let arrays = only_kernel(lowered).bindings.iter().map(|binding| &lowered.arrays[binding.array.0]);
    arrays.filter(|array| array.memory == Memory::Workgroup).map(|array| array.dtype).collect()
}

fn staged_matmul(registers: i64, side: i64, depth: i64) -> Value {
    json!({
        "registers.C.i": registers, "registers.C.j": registers, "invocations.C.i": side, "invocations.C.j": side,
        "strided.C": true, "unroll.C.k": 4, "depth.C": depth,
        "stage.A": "workgroup", "stage.B": "workgroup", "vec4.A": true, "vec4.B": true,
    })
}

#[test]
fn matmul_from_workgroup_tiles_with_vectors_and_named_accumulators() {
    let workload = example("matmul", &[("M", 128), ("N", 128), ("K", 64)]);
    for (registers, side, tile) in [(4, 8, 8), (4, 16, 32), (8, 8, 16), (8, 16, 8)] {
        let lowered = lowered(&workload, staged_matmul(registers, side, tile / 4));
        let kernel = only_kernel(&lowered);
        assert_eq!(kernel.invocations, side * side);
        assert_eq!(kernel.workgroup_bytes, 2 * registers * side * tile * 4);
        assert_eq!(kernel.variables.len() as i64, registers * registers / 4);
        assert!(kernel.bindings.iter().all(|binding| binding.width == 4));
        assert_eq!(barriers(kernel), 2);
        assert_eq!(count(kernel, &kernel.body, |op| op == Op::Select), 0);
    }
}

#[test]
fn f16_stays_f16_in_workgroup_memory_and_accumulates_in_f32() {
    let text = "input A[64, 64]: f16, B[64, 64]: f16\noutput C[i < 64, j < 64]: f16 = sum[k < 64](A[i, k] * B[k, j])";
    let decisions = staged_matmul(4, 8, 4)
        .to_string()
        .replace("unroll.C", "unroll.C.sum")
        .replace("depth.C", "depth.C.sum");
    let lowered = lowered(&workload::parse(text, &[]).unwrap(), serde_json::from_str(&decisions).unwrap());
    assert_eq!(staged_types(&lowered), [DType::F16; 2]);
    let program = emit::program(&lowered);
    assert!(program.needs_f16 && program.source.contains("array<vec4<f16>"));
    assert!(only_kernel(&lowered).variables.iter().all(|tile| lowered.arrays[tile.0].dtype == DType::F32));
}

#[test]
fn a_huge_register_tile_loads_each_element_once_and_has_no_barrier() {
    let decisions = json!({
        "registers.C.i": 32, "registers.C.j": 16, "invocations.C.j": 4, "vec4.B": true,
    });
    let lowered = lowered(&example("matmul", &[("M", 64), ("N", 64), ("K", 16)]), decisions);
    let kernel = only_kernel(&lowered);
    assert_eq!((kernel.variables.len(), barriers(kernel)), (128, 0));
    assert_eq!(count(kernel, first_loop(kernel), is_load), 32 + 16 / 4);
}

#[test]
fn a_quad_shares_an_operand() {
    let decisions = json!({"registers.C.i": 8, "registers.C.j": 4, "invocations.C.j": 4, "stage.A": "quad", "vec4.B": true});
    let lowered = lowered(&example("matmul", &[("M", 16), ("N", 16), ("K", 16)]), decisions);
    let kernel = only_kernel(&lowered);
    assert_eq!((count(kernel, first_loop(kernel), is_load), barriers(kernel)), (2 + 1, 0));
}

#[test]
fn prime_sizes_keep_guards_out_of_the_main_loop() {
    let decisions = json!({"registers.C.i": 4, "registers.C.j": 4, "invocations.C.i": 8, "invocations.C.j": 8, "unroll.C.k": 4});
    let lowered = lowered(&example("matmul", &[("M", 37), ("N", 61), ("K", 67)]), decisions);
    let kernel = only_kernel(&lowered);
    assert_eq!(count(kernel, first_loop(kernel), is_load), 16 + 16);
    assert_eq!(count(kernel, first_loop(kernel), is_guard), 0);
}

#[test]
fn matrix_vector_shares_k_over_a_workgroup() {
    let workload = example("gemv", &[("N", 24), ("K", 1024)]);
    for (subgroups, shuffles, expected_barriers) in [(false, 0, 3), (true, 5, 1)] {
        let mut decisions = json!({"sharers.y": 64, "unroll.y.k": 4, "vec4.W": true, "vec4.x": true});
        if subgroups {
            decisions["subgroups.y"] = true.into();
        }
        let lowered = lowered(&workload, decisions);
        let kernel = only_kernel(&lowered);
        assert_eq!((kernel.workgroups, kernel.invocations, barriers(kernel)), (24, 64, expected_barriers));
        assert_eq!(count(kernel, &kernel.body, |op| matches!(op, Op::ShuffleXor(_))), shuffles);
        assert_eq!(count(kernel, first_loop(kernel), is_load), 2);
    }
}

#[test]
fn a_long_reduction_splits_over_workgroups() {
    let decisions = json!({"split.y": 16, "sharers.y": 64, "unroll.y.n": 4, "vec4.X": true});
    let lowered = lowered(&example("row_sum", &[("R", 3), ("N", 20_011)]), decisions);
    let grids: Vec<_> = lowered.run.iter().map(|kernel| kernel.workgroups).collect();
    assert_eq!(grids, [3 * 16, 1]);
}

#[test]
fn softmax_is_one_kernel_with_a_workgroup_a_row() {
    let decisions = json!({
        "invocations.Y.n": 64, "registers.Y.n": 4, "serial.Y.n": 1000, "unroll.peak.n": 4, "unroll.total.n": 4, "vec4.X": true,
    });
    let lowered = lowered(&example("softmax", &[("R", 10), ("N", 1000)]), decisions);
    assert_eq!((only_kernel(&lowered).workgroups, only_kernel(&lowered).invocations), (10, 64));
}

#[test]
fn a_convolution_is_an_implicit_gemm_with_its_epilogue() {
    let decisions = json!({
        "merge.Y": true, "merge-reduction.conv": true, "stage.X": "workgroup", "stage.K": "workgroup",
        "registers.Y.f": 4, "registers.Y.y*x": 4, "invocations.Y.f": 4, "invocations.Y.y*x": 16,
        "unroll.conv.c*r*s": 4, "depth.conv": 2,
    });
    let lowered = lowered(&example("conv3x3", &[("C", 8), ("F", 16), ("H", 14), ("W", 14)]), decisions);
    assert_eq!(only_kernel(&lowered).workgroup_bytes, (16 + 64) * 8 * 4);
}

#[test]
fn padding_and_weights_are_laid_out_away_from_the_hot_loop() {
    let decisions = json!({
        "layout.X": "padded", "layout.K": "panels", "vec4.X": true, "vec4.K": true,
        "registers.Y.f": 8, "registers.Y.x": 4, "invocations.Y.x": 4, "unroll.conv.r": 3, "unroll.conv.s": 3,
    });
    let lowered = lowered(&example("conv3x3", &[("C", 8), ("F", 16), ("H", 5), ("W", 16)]), decisions);
    let (kernel, hot) = (&lowered.run[1], first_loop(&lowered.run[1]));
    assert_eq!((lowered.prepare.len(), lowered.run.len()), (1, 2));
    assert_eq!((count(kernel, hot, is_load), count(kernel, hot, is_guard)), (8 * 9 / 4 + 3 * 2, 0));
}

#[test]
fn unforeseen_workloads_are_tiled_staged_and_vectorised() {
    let stencil = "input U[34, 68]\noutput V[y < 34, x < 68] = (U[y - 1, x] ?? 0) + (U[y + 1, x] ?? 0) + \
                   (U[y, x - 1] ?? 0) + (U[y, x + 1] ?? 0) - 4 * (U[y, x] ?? 0)";
    let decisions = json!({"stage.U": "workgroup", "vec4.U": true, "registers.V.x": 4, "invocations.V.x": 8, "invocations.V.y": 8});
    let staged = lowered(&workload::parse(stencil, &[]).unwrap(), decisions);
    assert_eq!((only_kernel(&staged).workgroup_bytes, barriers(only_kernel(&staged))), (10 * 36 * 4, 1));
    assert!(only_kernel(&staged).bindings.iter().all(|binding| binding.width == 4));

    let min_plus = "input A[3, 32, 32], B[32, 3, 32]\n\
                    output C[b < 3, i < 32, j < 32] = min[k < 32](A[b, i, k] + B[k, b, j])";
    let staged = lowered(&workload::parse(min_plus, &[]).unwrap(), staged_matmul(4, 8, 2));
    assert_eq!(staged_types(&staged), [DType::F32; 2]);
    assert!(only_kernel(&staged).bindings.iter().all(|binding| binding.width == 4));
}

#[test]
fn a_fused_stencil_computes_each_row_of_its_halo_once() {
    let decisions = json!({"registers.blurred.y": 8, "unroll.blurred.r": 9, "unroll.across.s": 9, "invocations.blurred.x": 4});
    let lowered = lowered(&example("blur", &[("H", 24), ("W", 20)]), decisions);
    let kernel = only_kernel(&lowered);
    assert_eq!(count(kernel, &kernel.body, is_load), (8 + 8) * 9 + 9);
}

#[test]
fn a_staged_element_is_read_both_inside_a_loop_with_barriers_and_after_it() {
    let text = "input X[64], W[37, 64], S[16]\nh[k < 37] = sum[c < 64](X[c] * W[k, c])\n\
                output Y[i < 16] = sum[k < 37](max(h[k], S[i])) + S[i]";
    let lowered =
        lowered(&workload::parse(text, &[]).unwrap(), json!({"invocations.Y.i": 16, "stage.S": "workgroup"}));
    assert!(barriers(only_kernel(&lowered)) > 1);
}

#[test]
fn scores_that_an_argmax_compares_are_computed_once() {
    let scores = "input X[16, 64], W[32, 64]\ns[i < 16, k < 32] = sum[c < 64](X[i, c] * W[k, c])\n";
    let may_fuse = |rest: &str| {
        let space =
            KernelSpace::new(&workload::parse(&format!("{scores}{rest}"), &[]).unwrap(), &gpu()).unwrap();
        space.decisions().iter().any(|axis| axis.name == "root.s")
    };
    assert!(!may_fuse(
        "m[i < 16] = max[k < 32](s[i, k])\noutput Y[i < 16] = min[k < 32](if s[i, k] == m[i] then k else 99)"
    ));
    assert!(may_fuse("output Y[i < 16, k < 32] = if s[i, k] > 0.1 * s[i, k] then s[i, k] else 0"));
}

#[test]
fn a_long_reduction_of_a_large_term_has_a_default() {
    let taps: Vec<_> = (0..100).map(|tap| format!("X[i + {tap}] * {tap}.5")).collect();
    let text = format!("input X[16000100]\noutput y[] = sum[i < 16000000]({})", taps.join(" + "));
    let space = KernelSpace::new(&workload::parse(&text, &[]).unwrap(), &gpu()).unwrap();
    assert_eq!(space.lower(&space.default_point()).unwrap().run.len(), 2);
}

#[test]
fn the_default_on_a_gpu_suits_a_gpu() {
    for (name, _) in EXAMPLES {
        let space = KernelSpace::new(&example(name, &[]), &gpu()).unwrap();
        let lowered = space.lower(&space.default_point()).unwrap();
        let threads = |kernel: &&Kernel| kernel.workgroups * kernel.invocations;
        let widest = lowered.run.iter().max_by_key(threads).unwrap();
        assert!((48..=256).contains(&widest.invocations) && threads(&widest) >= 2048, "{name}");
        for kernel in &lowered.run {
            let accumulators: i64 = kernel.variables.iter().map(|tile| lowered.arrays[tile.0].width).sum();
            assert!(accumulators <= 64, "{name}");
        }
    }
}

#[test]
fn the_best_start_of_a_convolution_is_an_implicit_gemm() {
    let space = KernelSpace::unrefined(&example("conv3x3", &[]), &gpu()).unwrap();
    let start = json!(space.parameters(&space.default_point()));
    assert_eq!([&start["invocations.Y.f"], &start["invocations.Y.y*x"]], [8, 8], "{start}");
}

#[test]
fn a_decoder_needs_at_most_eight_dispatches_a_layer_for_a_token() {
    let decoder = Decoder::stored();
    let network = decoder.import().unwrap().network;
    for software in [false, true] {
        let assembly = Assembly::new(network.clone(), &Hardware { software, ..gpu() }).unwrap();
        let defaults = Vec::from_iter(assembly.spaces.iter().map(|space| space.default_point()));
        let dispatches = assembly.program(&defaults).unwrap().buckets[1].launch;
        // The two more are the embedding and the logits.
        assert!(dispatches <= 8 * decoder.layers + 2, "{dispatches}");
    }
}

#[test]
fn a_single_token_and_a_prompt_share_one_copy_of_four_bit_weights() {
    let text = "past P < 512\nsize T = 1..=256\ninput x[T, 576]\nweight W[960, 576]: u4, s[960, 18]\nstate seen[t < T] = x[t, 0]
        output y[t < T, n < 960] = sum[k < 576](x[t, k] * ((W[n, k] - 8) * s[n, k / 32]))";
    let workload = stormdrop::workload::parse(text, &[]).unwrap();
    let network = std::rc::Rc::new(stormdrop::graph::Network::of_ranged(&workload).unwrap().unwrap());
    for (isa, vector_bits) in [(Isa::Avx2, 256), (Isa::Avx512, 512), (Isa::Neon, 128)] {
        let target = Target::Cpu(Cpu { isa, vector_bits, threads: 2, cache_line_bytes: 64, ..Cpu::A64FX });
        let assembly = Assembly::new(network.clone(), &Hardware { target, ..gpu() }).unwrap();
        let program = assembly
            .program(&Vec::from_iter(assembly.spaces.iter().map(|space| space.default_point())))
            .unwrap();
        let read =
            program.fixed_buffers().into_iter().filter(|&(at, _)| program.buffers[at].dtype.is_narrow());
        assert_eq!(read.count(), 1, "{isa:?}");
    }
}
