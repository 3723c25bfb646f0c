//! The CUDA target on the CPU: `driver.cpp` stands in for NVIDIA's libraries, so everything above
//! them is the real code.

mod opening;
mod templates;

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use crate::common::properties::{self, Subject};
use crate::common::sandbox::Sandbox;
use crate::common::{classifying, hard_values};
use crate::native::exports;
use crate::native::rig::{self, WORKER, output_of};

pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/native/cuda");

/// The folder that has the libraries.
pub static LIBRARIES: LazyLock<String> = LazyLock::new(|| {
    let folder = format!("{}/cuda-shim", env!("CARGO_TARGET_TMPDIR"));
    _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    output_of(Command::new("g++").args(["-O1", "-shared", "-fPIC", "-o"]).args([
        format!("{folder}/libcuda.so"),
        format!("{SOURCES}/driver.cpp"),
        format!("-DFOLDER=\"{folder}\""),
        format!("-DSHIM=\"{SOURCES}/shim.h\""),
    ]));
    std::os::unix::fs::symlink("libcuda.so", Path::new(&folder).join("libnvrtc.so.13")).unwrap();
    folder
});

fn assert_right(subject: &Subject) {
    rig::assert_right("cuda", &format!("LD_LIBRARY_PATH='{}' {WORKER}", *LIBRARIES), subject);
}

#[test]
#[ignore = "needs g++ on Linux"]
fn random_workloads() {
    properties::random_workloads(&assert_right, 12);
    properties::every_function(&assert_right);
}

#[test]
#[ignore = "needs g++ on Linux"]
fn examples_at_awkward_sizes() {
    properties::examples_at_awkward_sizes(&assert_right, 12);
}

#[test]
#[ignore = "needs g++ on Linux"]
fn an_export_runs_from_the_command_line_and_from_a_program() {
    let sandbox = Sandbox::new().with("LD_LIBRARY_PATH", &*LIBRARIES);
    exports::tune_two(&sandbox, "cuda");
    exports::assert_run_is_right(&sandbox);
    let (shim, driver) = (format!("{SOURCES}/shim.h"), format!("{}/libcuda.so", *LIBRARIES));
    let sources = [
        "-include",
        &shim,
        "-x",
        "c++",
        "first/kernel.cu",
        "second/kernel.cu",
        "main.c",
        "-x",
        "none",
        &driver,
    ];
    exports::assert_program_is_right(&sandbox, Command::new("g++").arg("-DMISALIGNMENT=0").args(sources));
}

#[test]
#[ignore = "needs g++ on Linux"]
fn a_template_takes_values_and_blocks_of_two_dimensions() {
    let sandbox = Sandbox::new().with("LD_LIBRARY_PATH", &*LIBRARIES);
    let source = include_str!("../../../../examples/templates/transpose.cu");
    sandbox.write("flip.drop", "size H = 1, W = 1\ninput in[H, W]\noutput out[x < W, y < H] = in[y, x]");
    sandbox.write("flip.cu", format!("//! reference \"flip.drop\"\n{source}"));
    let result = sandbox.json("tune flip.cu --size H=37 --size W=70 --trials 5 --out export");
    rig::assert_all_timed(&result, 5);
    assert_eq!(
        (&result["hardware"]["target"], &result["best"]["verdict"]),
        (&"cuda".into(), &"passed".into())
    );
}

#[test]
#[ignore = "needs g++ on Linux"]
fn awkward_workloads() {
    properties::awkward_workloads(&assert_right);
}

#[test]
#[ignore = "needs g++ on Linux"]
fn ranged_sizes() {
    properties::ranged_workloads(&assert_right, 8);
}

#[test]
#[ignore = "needs g++ on Linux"]
fn awkward_types_and_values() {
    properties::integers(&assert_right, properties::ALL);
    hard_values::assert_right(&Sandbox::new().with("LD_LIBRARY_PATH", &*LIBRARIES), "cuda");
}

#[test]
#[ignore = "needs g++ on Linux"]
fn selections() {
    properties::selections(&assert_right, properties::ALL);
    properties::split_softmaxes(&assert_right);
}

#[test]
#[ignore = "needs g++ on Linux"]
fn a_network_runs_from_the_command_line_and_loads_in_a_program() {
    let sandbox = Sandbox::new().with("LD_LIBRARY_PATH", &*LIBRARIES);
    classifying::assert_tunes(&sandbox, "cuda");
    let program = r#"#include "export/kernel.cu"
        int main() { return !kernel_load("export/weights.bin") || kernel_load("model.onnx") || kernel_load("absent") || kernel_load("other.bin"); }"#;
    sandbox.write("other.bin", Vec::from_iter(sandbox.read("export/weights.bin").into_iter().rev()));
    let (shim, driver) = (format!("{SOURCES}/shim.h"), format!("{}/libcuda.so", *LIBRARIES));
    sandbox.write("main.cpp", program);
    output_of(
        Command::new("g++").args(["-include", &shim, "main.cpp", &driver]).current_dir(sandbox.path("")),
    );
    output_of(Command::new(sandbox.path("a.out")).current_dir(sandbox.path("")));
}

#[test]
#[ignore = "needs g++ on Linux"]
fn an_index_that_is_read_past_the_end_of_a_narrow_temporary_stays_in_range() {
    let sandbox = Sandbox::new().with("LD_LIBRARY_PATH", &*LIBRARIES);
    let workload = "input A[5]: u4, B[16, 4096]\nN[i < 5]: u4 = A[i] + 1\noutput Y[i < 5] = B[N[i], 2]";
    sandbox.write("gather.drop", workload);
    sandbox.write("tail.json", r#"{"registers.Y.i": 1, "invocations.Y.i": 8}"#);
    let result = sandbox.json("tune gather.drop --device cuda --schedule tail.json --out export");
    assert_eq!(result["best"]["verdict"], "passed");
    assert!(String::from_utf8_lossy(&sandbox.read("export/kernel.cu")).contains(", 0), 15)"));
}
