//! Templates in C, and who may run them.

use serde_json::json;

use crate::common::sandbox::{Sandbox, text};
use crate::native::rig::{Agent, assert_all_timed};

const WAVE: &str = "//! size N = 1000
//! tune CHUNK = 10, 64, 125, 500
//! buffer settings = i32(N), f64(0.5)
//! buffer offset = f32(1 / 4)
//! buffer y = f32[N]
//! dispatch N / CHUNK
#include <math.h>
enum { CHUNK = 125 };
struct settings { int count; double gain; };
void wave(struct settings settings, float offset, float y[], int task) {
  if (settings.count != 1000 || settings.gain != 0.5 || offset != 0.25f) __builtin_trap();
  for (int at = task * CHUNK; at < (task + 1) * CHUNK; at++) y[at] += settings.gain * cbrtf(y[at]) + offset;
}
";

#[test]
fn the_example_in_c_matches_its_workload_at_any_size() {
    let sandbox = Sandbox::new();
    sandbox.write("matmul.c", include_str!("../../../examples/templates/blocked_matmul.c"));
    let result = sandbox.json("tune matmul.c --size M=13 --size N=41 --size K=70 --trials 6 --out export");
    assert_all_timed(&result, 6);
    assert_eq!(result["best"]["verdict"], "passed");
    let source = text(&sandbox.read("export/kernel.c"));
    assert!(
        source.contains(&format!("#define K 70\n#define ROWS {}\n", result["best"]["parameters"]["ROWS"]))
    );
    assert!(!source.contains("stormdrop"));
}

#[test]
fn values_reach_a_function_and_a_dropped_tail_is_caught() {
    let sandbox = Sandbox::new();
    sandbox.write("wave.c", WAVE);
    let result = sandbox.json("tune wave.c --strategy grid");
    assert_eq!((&result["trials"], &result["failures"]), (&4.into(), &json!({"wrong-result": 1})));
    assert_ne!(result["best"]["parameters"]["CHUNK"], 64);
}

#[test]
fn a_function_for_kernel_tuner_gets_its_names_defined_and_a_wrong_configuration_is_caught() {
    let source = "//! tune lanes = 4, 1, 16
        //! tune doubled = false, true
        //! require doubled || lanes != 4
        //! buffer y = f32[1000]
        //! buffer n = i32(1000)
        #ifndef lanes
        #define lanes 32
        #endif
        extern \"C\" {
        static float twice(float x) { return doubled ? 2 * x : x + x; }
        }
        extern \"C\" float grow(float *y, int n) {
          for (int at = 0; at < n / lanes * lanes; at++) y[at] = twice(y[at]) / 3 + 1;
          return 0;
        }";
    let sandbox = Sandbox::new();
    sandbox.write("grow.c", source);
    let result = sandbox.json("tune grow.c --strategy grid --out export --log log.jsonl");
    assert_eq!((&result["trials"], &result["failures"]), (&5.into(), &json!({"wrong-result": 2})));
    assert_eq!(json!(sandbox.finished()[0].parameters), json!({"lanes": 4, "doubled": true}));
    assert!(text(&sandbox.read("export/kernel.c")).contains("extern \"C\" float grow"));
    sandbox.write("grow.c", source.replace("return 0", "return zero"));
    sandbox.refuse("tune grow.c", &["grow.c:14:"]);
}

#[test]
fn a_compilers_message_has_the_users_file_and_line() {
    let sandbox = Sandbox::new();
    sandbox.write("wave.c", WAVE.replace("+ offset;", "+ ofset;"));
    sandbox.refuse("tune wave.c", &["wave.c:12:", "ofset"]);
    sandbox.refuse("tune wave.c --device cuda", &["needs the device `cpu`"]);
}

#[test]
fn an_agent_runs_c_only_if_it_was_started_to() {
    let sandbox = Sandbox::new();
    sandbox.write("wave.c", WAVE.replace("y = f32[N]", "y = f32[N](\"y.bin\")").replace(" 64,", ""));
    sandbox.write("y.bin", 1.5f32.to_le_bytes().repeat(1000));
    let [closed, open] = ["--port 0", "--port 0 --allow-source"].map(|flags| Agent::start(&sandbox, flags));
    sandbox.refuse(&format!("tune wave.c --device {}", closed.address), &["--allow-source"]);
    assert_all_timed(&sandbox.json(&format!("tune wave.c --trials 3 --device {}", open.address)), 3);
}

/// It is right if its team is as large as it asked. It traps on another kernel's settings, or on misplaced threads.
#[cfg(target_os = "linux")]
const TEAM: &str = r#"//! size CORES = 1
//! tune THREADS = 1..=3
//! tune WAY = 0..=8
//! buffer y = i32[2](0)
//! dispatch 2
//! expect y = i32(1, 1)
#define _GNU_SOURCE
#include <omp.h>
#include <sched.h>
#define CORES 1
#define THREADS 2
#define WAY 0
void count(int *y, int task) {
  static int has_run;
  int threads = 0;
  if (!has_run++ && omp_get_max_threads() != CORES) __builtin_trap();
  if (WAY % 2) omp_set_num_threads(THREADS);
#pragma omp parallel num_threads(WAY % 2 ? omp_get_max_threads() : THREADS) reduction(+ : threads)
  {
    threads++;
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    int thread = omp_get_thread_num();
    if (thread < CORES && CPU_COUNT(&cores) != (thread == 0 ? CORES : 1)) __builtin_trap();
  }
  y[task] = threads == THREADS;
}
"#;

#[test]
#[cfg(target_os = "linux")]
fn openmp_runs_each_kernel_on_the_threads_that_it_asks_for() {
    let sandbox = Sandbox::new().with("OMP_NUM_THREADS", 5);
    sandbox.write("team.c", TEAM);
    let cores = std::thread::available_parallelism().unwrap().get().min(2);
    // More kernels than a worker keeps loaded.
    let result = sandbox.json(&format!("tune team.c --strategy grid --threads {cores} --size CORES={cores}"));
    assert_eq!((&result["trials"], &result["failures"]), (&27.into(), &json!({})));
    assert_eq!(result["best"]["verdict"], "passed");
    assert_all_timed(&sandbox.json("tune team.c --threads 1 --trials 3 --out export"), 3);
    assert!(text(&sandbox.read("export/manifest.json")).contains(r#""-fopenmp""#));
    if cores > 1 {
        sandbox.with("OMP_THREAD_LIMIT", 1).refuse("tune team.c", &["OMP_THREAD_LIMIT", "--threads 1"]);
    }
}

#[test]
fn a_compiler_without_openmp_is_refused_only_where_it_is_needed() {
    let sandbox = Sandbox::new().with("CC", "sh serial.sh");
    sandbox.write("serial.sh", r#"case " $* " in *" -fopenmp "*) exit 1 ;; esac; exec cc "$@""#);
    let with = |pragma| WAVE.replace("  for (", &format!("#pragma omp {pragma}\n  for ("));
    sandbox.write("wave.c", with("parallel for"));
    sandbox.refuse("tune wave.c", &["uses OpenMP", "install libomp"]);
    sandbox.write("wave.c", with("simd"));
    assert_all_timed(&sandbox.json("tune wave.c --trials 1"), 1);
}
