//! CUDA source through NVIDIA's own compiler, which needs no GPU. Versions 12 and 13 are found in pip's folders.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::sync::LazyLock;

use rand::SeedableRng;
use stormdrop::device::cuda::nvrtc::{Code, Nvrtc};
use stormdrop::emit::Export;
use stormdrop::hardware::{Gpu, Hardware, Target};
use stormdrop::kernel_space::KernelSpace;
use stormdrop::space::{Rng, Space};
use stormdrop::subject::Problem;

use crate::common::properties::{self, Subject};
use crate::common::sandbox::Sandbox;
use crate::native::cuda::LIBRARIES;
use crate::native::rig::output_of;

static VERSIONS: LazyLock<[Nvrtc; 2]> =
    LazyLock::new(|| [12, 13].map(|major| Nvrtc::all().find(|nvrtc| nvrtc.major == major).unwrap()));

/// The export of the default schedule and of two random ones. The versions and architectures take turns.
fn assert_compiles(subject: &Subject) {
    let target = Target::Cuda(Gpu { f16: true, subgroup_size: Some(32), ..Gpu::default() });
    let hardware =
        &Hardware { name: "a GPU".into(), driver: String::new(), software: false, emulated: false, target };
    let (space, mut rng) =
        (KernelSpace::new(&subject.workload, hardware).unwrap(), Rng::seed_from_u64(subject.seed));
    let drawn = (0..2000).filter_map(|_| space.program(&space.sample(&mut rng)).ok());
    let programs = space.program(&space.default_point()).into_iter().chain(drawn);
    for (program, turn) in programs.take(3).zip(subject.seed as usize..) {
        let (program, prefix) = (&program, "kernel");
        let export = Export {
            program,
            hardware,
            sizes: &subject.workload.sizes,
            seconds: None,
            prefix,
            weights: None,
            indexes: &[],
            extents: &[],
            appends: None,
            fallback: None,
        };
        let code = Code::Cubin([80, 86, 90][turn % 3]);
        let compiled = VERSIONS[turn % 2].compile(&export.files()["kernel.cu"], code, &[]);
        let compiled =
            compiled.unwrap_or_else(|message| panic!("{message}\n{}\n{:?}", subject.text, program.schedule));
        assert!(compiled.image.starts_with(b"\x7fELF"));
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn workloads_compile() {
    properties::random_workloads(&assert_compiles, 10);
    properties::examples_at_awkward_sizes(&assert_compiles, 12);
    properties::convolutions(&assert_compiles, 1);
    properties::ranged_workloads(&assert_compiles, 8);
    properties::integers(&assert_compiles, properties::ALL);
    properties::selections(&assert_compiles, 6);
    properties::every_function(&assert_compiles);
}

#[test]
#[ignore = "needs NVRTC"]
fn the_example_template_compiles_under_its_own_name() {
    let text = include_str!("../../../examples/templates/transpose.cu");
    let template = stormdrop::template::read(text, &[], &Default::default()).unwrap();
    let source = template.program(&template.default_point()).unwrap().source;
    for nvrtc in &*VERSIONS {
        let [cubin, ptx] =
            [Code::Cubin(86), Code::Ptx(90)].map(|code| nvrtc.compile(&source, code, &[]).unwrap().image);
        assert!(cubin.windows(11).any(|name| name == b"\0transpose\0"));
        let ptx = String::from_utf8(ptx).unwrap();
        assert!(ptx.contains(".target sm_90") && ptx.contains(".entry transpose(") && ptx.ends_with('\0'));
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn a_template_may_include_the_usual_headers_and_keeps_its_line_numbers() {
    let headers = "assert.h cfloat climits cmath cstdint cstdio cuda.h cuda_runtime.h device_launch_parameters.h math.h \
                   stdlib.h string.h cuda_fp16.h cuda_bf16.h mma.h cooperative_groups.h";
    let includes = String::from_iter(headers.split_whitespace().map(|name| format!("#include <{name}>\n")));
    let uses = "sum = std::sqrt(FLT_MAX * M_PI) + __half2float(__float2half(INT_MAX + std::uint64_t(1))) + INFINITY;";
    let example = include_str!("../../../examples/templates/smooth.cu");
    let source = |text: &str| {
        let template = stormdrop::template::read(text, &[], &Default::default()).unwrap();
        template.program(&template.default_point()).unwrap().source
    };
    let compiled =
        VERSIONS[1].compile(&source(&(includes + &example.replace("sum = 0;", uses))), Code::Cubin(86), &[]);
    assert!(compiled.unwrap().image.windows(6).any(|name| name == b"\0taps\0"));
    for nvrtc in &*VERSIONS {
        assert_eq!(nvrtc.compile(&source(example), Code::Cubin(86), &[]).unwrap().log, "");
        let message = nvrtc
            .compile(&source(&format!("\n#include \"mine.h\"\n{example}")), Code::Cubin(86), &[])
            .err()
            .unwrap();
        assert!(message.contains("kernel.cu(2)") && message.contains("Paste a header"), "{message}");
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn a_compile_error_names_its_line() {
    for nvrtc in &*VERSIONS {
        assert!(nvrtc.compile("\nnot CUDA", Code::Cubin(80), &[]).err().unwrap().contains("kernel.cu(2)"));
    }
}

/// The driver is the shim, and so is the NVRTC in conda's folder.
#[test]
#[ignore = "needs NVRTC"]
fn a_gpu_that_is_too_old_for_13_gets_another_version_or_is_told_so() {
    let script = "import nvidia; print(next(iter(nvidia.__path__)), end='')";
    let packages = output_of(Command::new("python3").args(["-c", script]));
    let sandbox = Sandbox::new();
    for folder in ["driver", "conda/lib"] {
        fs::create_dir_all(sandbox.path(folder)).unwrap();
    }
    for link in ["driver/libcuda.so", "conda/lib/libnvrtc.so.12"] {
        symlink(format!("{}/libcuda.so", *LIBRARIES), sandbox.path(link)).unwrap();
    }
    let (path, conda) =
        (format!("{}:{packages}/cu13/lib", sandbox.path("driver").display()), sandbox.path("conda"));
    let sandbox = sandbox.with("LD_LIBRARY_PATH", path).with("SHIM_GPU", 70);
    let cuda = sandbox.json("devices")[1].to_string();
    assert!(cuda.contains("needs a GPU of sm_75 or later, and this one is sm_70"), "{cuda}");
    let cuda = sandbox.with("CONDA_PREFIX", conda.display()).json("devices")[1].to_string();
    assert!(cuda.contains("CUDA 12.0, NVRTC 12.0"), "{cuda}");
}
