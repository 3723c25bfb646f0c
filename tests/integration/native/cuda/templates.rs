//! CUDA kernels as people write them for Kernel Tuner.

use serde_json::{Value, json};

use super::LIBRARIES;
use crate::common::sandbox::{Sandbox, text};

const SMOOTH: &str = include_str!("../../../../examples/templates/smooth.cu");

fn on_the_shim() -> Sandbox {
    Sandbox::new().with("LD_LIBRARY_PATH", &*LIBRARIES)
}

/// With a mistake that shows only where a thread has four elements.
fn flawed(source: &str) -> String {
    source.replace("tap < 9;", "tap < 9 - (each == 4);")
}

#[test]
#[ignore = "needs g++ on Linux"]
fn constant_and_dynamic_shared_memory_reach_a_kernel_and_a_wrong_configuration_is_caught() {
    let sandbox = on_the_shim();
    let reference =
        "size N = 1\ninput rough[N + 8], taps[9]\noutput smooth[i < N] = sum[k < 9](taps[k] * rough[i + k])";
    sandbox.write("smooth.drop", reference);
    let source =
        format!("//! reference \"smooth.drop\"\n{}", SMOOTH.replace(", 64, 256", "").replace("9, 1, 3", "3"));
    sandbox.write("smooth.cu", flawed(&source));
    let result = sandbox.json("tune smooth.cu --size N=700 --strategy grid --out export");
    assert_eq!((&result["trials"], &result["failures"]), (&json!(3), &json!({"wrong-result": 1})));
    assert_eq!(result["best"]["verdict"], "passed");
    let exported = text(&sandbox.read("export/kernel.cu"));
    assert!(exported.starts_with("#define block_size_x 128\n#define each "), "{exported}");

    sandbox.write("smooth.cu", SMOOTH.replace("f32[9]", "f32[10]"));
    sandbox.refuse("tune smooth.cu --size N=700", &["`taps` has 36 bytes", "has 40"]);
    sandbox.write("smooth.cu", SMOOTH.replace("//! buffer taps", "// "));
    sandbox.refuse("tune smooth.cu", &["`taps` has no contents"]);
    sandbox.write("smooth.cu", SMOOTH.replace("//! shared", "// "));
    sandbox.refuse("tune smooth.cu", &["`//! shared` line"]);
}

fn description() -> Value {
    let parameter =
        |name, values, default| json!({"Name": name, "Type": "int", "Values": values, "Default": default});
    let vector = |name, size, fill| json!({"Name": name, "Type": "float", "MemoryType": "Vector", "Size": size, "FillType": fill, "FillValue": 0.0});
    let mut taps = vector("taps", "max(width)", "Random");
    taps["MemType"] = "Constant".into();
    json!({
        "ConfigurationSpace": {
            "TuningParameters": [
                parameter("block_size_x", "[32] + list(range(64, 96 + 1, 32))", 64),
                parameter("each", "[2**i for i in range(3)]", 1),
                parameter("width", "[9]", 9),
            ],
            "Conditions": [{"Expression": "64 <= block_size_x * each <= 128 and not block_size_x / 64 > 1"}],
        },
        "KernelSpecification": {
            "Language": "CUDA",
            "CompilerOptions": ["-std=c++11", "-Dunrolled=3"],
            "KernelName": "filter",
            "KernelFile": "smooth.cu",
            "LocalSize": {"X": "block_size_x", "Y": "1"},
            "GlobalSize": {"X": "1"},
            "ProblemSize": [700],
            "GridDivX": ["block_size_x", "each"],
            "SharedMemory": 2048,
            "Arguments": [
                vector("out", "ProblemSize[0]", "Constant"),
                vector("in", "ProblemSize[0] + max(width) - 1", "Random"),
                {"Name": "n", "Type": "int32", "MemoryType": "Scalar", "FillValue": 700},
                taps,
            ],
        },
    })
}

#[test]
#[ignore = "needs g++ on Linux"]
fn a_t1_description_gives_the_space_and_the_buffers() {
    let sandbox = on_the_shim();
    // Half of the configurations take the taps from an argument, which must hold the same.
    let source = flawed(SMOOTH).replace("//!", "//").replace("count) {", "count, const float *given) {");
    sandbox.write("smooth.cu", source.replace("taps[tap]", "(each == 2 ? given : taps)[tap]"));
    sandbox.write("t1.json", format!("\u{feff}{:#}", description()).replace('\n', "\r\n"));
    let result = sandbox.json("tune t1.json --strategy grid --out export --log log.jsonl");
    assert_eq!((&result["trials"], &result["failures"]), (&json!(4), &json!({"wrong-result": 1})));
    assert_eq!(result["best"]["verdict"], "passed");
    assert_eq!(
        json!(sandbox.finished()[0].parameters),
        json!({"block_size_x": 64, "each": 1, "width": 9, "unrolled": 3})
    );
    assert_eq!(sandbox.json("tune export/kernel.cu --trials 1")["best"]["verdict"], "passed");

    for (pointer, value, cause) in [
        ("/KernelSpecification/Language", "OpenCL", "only CUDA and C"),
        ("/KernelSpecification/KernelFile", "gone.cu", "gone.cu"),
        ("/KernelSpecification/KernelName", "other", "no function `other`"),
        ("/KernelSpecification/Arguments/1/Size", "each * 100", "the `Size` of `in`"),
        ("/ConfigurationSpace/Conditions/0/Expression", "open('x')", "`open` is not supported"),
        ("/ConfigurationSpace/TuningParameters/2/Name", "a\n#include <x>", "`width` is not understood"),
    ] {
        let mut description = description();
        *description.pointer_mut(pointer).unwrap() = value.into();
        sandbox.write("t1.json", description.to_string());
        sandbox.refuse("tune t1.json", &[cause]);
    }
}
