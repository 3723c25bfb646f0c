//! Prints what the compiler makes of fixed inputs. A refactoring must leave the output as it is.
//!
//! `cargo run --example snapshot` covers seeded schedules on each kind of device, and whole networks.
//! With ONNX files as arguments, it prints their tasks instead.

use std::{env, fs};

use rand::SeedableRng;
use stormdrop::emit;
use stormdrop::graph::{self, Assembly, Model, onnx, zoo};
use stormdrop::hardware::{Cpu, Gpu, Hardware, Isa, Target};
use stormdrop::kernel_space::KernelSpace;
use stormdrop::record::hash_of_bytes;
use stormdrop::space::{Point, Rng, Space};
use stormdrop::workload::{self, EXAMPLES};

/// The valid schedules of each example on each device.
const SCHEDULES: usize = 17;

fn main() {
    let files = Vec::from_iter(env::args().skip(1));
    for file in &files {
        println!("== {file}");
        match onnx::read(fs::read(file).expect("it is a file").into(), &mut |_| Ok(None)) {
            Ok(model) => print_tasks(model),
            Err(message) => println!("{message}"),
        }
    }
    if !files.is_empty() {
        return;
    }
    let typed =
        include_str!("../tests/common/typed_workloads.txt").split("\n\n").map(|text| ("typed", text, 3));
    let workloads =
        Vec::from_iter(EXAMPLES.into_iter().map(|(name, text)| (name, text, SCHEDULES)).chain(typed));
    for hardware in devices() {
        for &(name, text, count) in &workloads {
            println!("== {name} on {}", hardware.name);
            let workload = workload::parse(text, &[]).expect("it is an example");
            match KernelSpace::with_effort(&workload, &hardware, 0.1, true) {
                Ok(space) => print_schedules(&space, count),
                Err(unfit) => println!("{unfit}"),
            }
        }
        let network = graph::import(zoo::build("squeezenet1_1").expect("it is built in"), &[])
            .expect("it is sound")
            .network;
        let assembly = Assembly::unrefined(network, &hardware).expect("it fits");
        let program = assembly
            .program(&Vec::from_iter(assembly.spaces.iter().map(|space| space.default_point())))
            .expect("it fits");
        println!(
            "== squeezenet1_1 on {}: {:016x}",
            hardware.name,
            hash(&serde_json::json!(program).to_string())
        );
    }
}

fn devices() -> Vec<Hardware> {
    let cpu = |isa, vector_bits| {
        let cache_bytes = [32 << 10, 1 << 20, 8 << 20];
        Target::Cpu(Cpu {
            isa,
            vector_bits,
            fma_latency: 4,
            threads: 4,
            cache_bytes,
            cache_line_bytes: 64,
            byte_dot: false,
        })
    };
    let gpu = |f16, subgroup_size| Gpu { f16, subgroup_size, ..Gpu::default() };
    let targets = [
        ("plain WebGPU", Target::WebGpu(gpu(false, None))),
        ("full WebGPU", Target::WebGpu(gpu(true, Some(32)))),
        ("software WebGPU", Target::WebGpu(gpu(false, Some(4)))),
        ("CUDA", Target::Cuda(gpu(true, Some(32)))),
        ("SSE2", cpu(Isa::Sse2, 128)),
        ("AVX2", cpu(Isa::Avx2, 256)),
        ("AVX-512", cpu(Isa::Avx512, 512)),
        ("NEON", cpu(Isa::Neon, 128)),
        ("A64FX", Target::Cpu(Cpu::A64FX)),
    ];
    let device = |(name, target): (&str, Target)| Hardware {
        name: name.into(),
        driver: String::new(),
        software: name.starts_with("software"),
        emulated: false,
        target,
    };
    targets.into_iter().map(device).collect()
}

fn print_schedules(space: &KernelSpace, count: usize) {
    println!(
        "{:016x} {:?} {:?}",
        hash(&format!("{:?}", space.decisions())),
        space.seed_points(),
        space.rewrites()
    );
    let (mut rng, mut point, mut printed) = (Rng::seed_from_u64(1), space.default_point(), 0);
    for attempt in 0..100 * count {
        if print_schedule(space, &point) {
            printed += 1;
        }
        if printed == count {
            break;
        }
        point = if attempt % 3 == 0 { space.mutate(&point, &mut rng) } else { space.sample(&mut rng) };
    }
}

fn print_schedule(space: &KernelSpace, point: &Point) -> bool {
    let Some(description) = space.describe(point) else { return false };
    let program = emit::program(&space.lower(point).expect("it is valid"));
    println!(
        "source {:016x} cost {} {:016x} neighbours {:016x} {:?}",
        hash(&serde_json::json!(program).to_string()),
        description.estimate,
        hash(&format!("{:?}", description.features)),
        hash(&format!("{:?}", space.neighbours(point))),
        Vec::from_iter(space.parameters(point).iter().map(|(name, value)| format!("{name}={value}")))
            .join(" "),
    );
    true
}

fn print_tasks(model: Model) {
    let sizes =
        Vec::from_iter(model.dynamic_dimensions().into_iter().map(|name| (name.to_string(), 3.into())));
    match graph::import(model, &sizes) {
        Ok(imported) => println!("{:#}", serde_json::json!(imported.network.plan)),
        Err(message) => println!("{message}"),
    }
}

fn hash(text: &str) -> u64 {
    hash_of_bytes(text.as_bytes())
}
