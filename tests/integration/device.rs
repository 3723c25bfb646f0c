//! Hand-written kernels, right and wrong, on the real device.

use pollster::block_on;
use stormdrop::device::webgpu::Device;
use stormdrop::device::{Accelerator, ColdMemory, Kernel};
use stormdrop::hardware::{Gpu, Hardware, Restriction};
use stormdrop::measure::{AcceleratorKernel, AcceleratorMeasurer, Measurer};
use stormdrop::program::{Buffer, Launch, Program};
use stormdrop::record::{Outcome, Record, source_hash};
use stormdrop::trial::{Failure, FailureKind, Verdict};
use stormdrop::tuning::{self, Event, Host, Options, Stop, Tuned};
use stormdrop::workload::{self, DType, Role, Workload};

const DOUBLE: &str = "input X[1000]\noutput Y[i < 1000] = 2 * X[i]";
const DOUBLE_BODY: &str = "Y[i] = 2.0 * X[i];";

fn measurer(workload: &Workload) -> AcceleratorMeasurer {
    AcceleratorMeasurer::new(block_on(Device::open(None)).unwrap(), &workload.into(), 1, &Default::default())
        .unwrap()
}

fn parse(text: &str) -> Workload {
    workload::parse(text, &[]).unwrap()
}

fn launch(entry: &str, invocations: i64, bindings: Vec<usize>) -> Launch {
    let workgroups = [(invocations as u32).div_ceil(64), 1, 1];
    Launch {
        entry: entry.into(),
        workgroups,
        invocations: 64,
        workgroup_bytes: 0,
        bindings,
        ..Launch::default()
    }
}

/// Runs `body` for each `i` below `count`, with every tensor bound as a flat array.
fn program(workload: &Workload, count: i64, body: &str) -> Program {
    let (mut source, mut buffers, mut uses) = (String::new(), Vec::new(), String::new());
    for (binding, tensor) in workload.tensors.iter().enumerate() {
        let workload::Tensor { name, role, dtype, shape, .. } = tensor.clone();
        source += &format!("@group(0) @binding({binding}) var<storage, read_write> {name}: array<f32>;\n");
        uses += &format!("_ = {name}[0];");
        buffers.push(Buffer {
            name,
            role,
            dtype,
            shape,
            bytes: 4 * tensor.elements() as u64,
            contents: None,
        });
    }
    source += &format!(
        "@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let i = i32(id.x);
            {uses}
            if i < {count} {{ {body} }}
        }}\n"
    );
    let launches = vec![launch("main", count, (0..buffers.len()).collect())];
    Program { source, buffers, launches, ..Program::default() }
}

fn trial(measurer: &mut AcceleratorMeasurer, program: &Program) -> Result<Verdict, Failure> {
    block_on(async {
        let mut kernel = measurer.load(program, None).await?;
        let verdict = measurer.check(&mut kernel).await?;
        for _ in 0..2 {
            assert!(measurer.time(&mut kernel).await? > 0.0);
        }
        Ok(verdict)
    })
}

/// Each break replaces a piece of the right body. It must be caught both with no accepted kernel
/// to compare with, and after one has left the right values in the outputs.
fn assert_caught(text: &str, count: i64, body: &str, breaks: &[(&str, &str)]) {
    let workload = parse(text);
    let mut measurer = measurer(&workload);
    for _ in 0..2 {
        for (right, wrong) in breaks {
            assert!(body.contains(right));
            let result = trial(&mut measurer, &program(&workload, count, &body.replace(right, wrong)));
            assert_eq!(result.map_err(|failure| failure.kind), Err(FailureKind::WrongResult), "{wrong}");
        }
        assert_eq!(trial(&mut measurer, &program(&workload, count, body)), Ok(Verdict::Passed));
    }
}

#[test]
fn a_long_sum_without_its_last_few_elements_is_caught() {
    // Sixteen elements a turn, because lavapipe ends any loop after 65,535 turns.
    let term = |k| format!("if n + {k} < end {{ total += X[i * 262144 + n + {k}]; }}");
    let terms: String = (0..16).map(term).collect();
    let body = format!(
        "let end = 262144; var total = 0.0; for (var n = 0; n < end; n += 16) {{ {terms} }} y[i] = total;"
    );
    let breaks = [("end = 262144", "end = 262143"), ("end = 262144", "end = 262140")];
    assert_caught(include_str!("../../examples/row_sum.drop"), 16, &body, &breaks);
}

#[test]
fn a_missing_border_tap_is_caught() {
    let text = "input X[200, 300]\nweight tap[9]
        output Y[y < 200, x < 300] = sum[s < 9]((X[y, x + s - 4] ?? 0) * tap[s])";
    let body = "var total = 0.0;
        for (var s = 0; s < 9; s++) {
            let x = i % 300 + s - 4;
            if x >= 0 && x < 300 { total += X[i + s - 4] * tap[s]; }
        }
        Y[i] = total;";
    assert_caught(text, 60_000, body, &[("x >= 0", "x > 0"), ("x < 300", "x < 299")]);
}

#[test]
fn a_maximum_that_skips_an_element_or_starts_from_zero_is_caught() {
    let text = "input X[4, 20000]\noutput Y[r < 4] = max[n < 20000](X[r, n])";
    let body = "var top = -3e38;
        for (var n = 0; n < 20000; n++) { top = max(top, X[i * 20000 + n]); }
        Y[i] = top;";
    assert_caught(text, 4, body, &[("n < 20000", "n < 19999"), ("n = 0", "n = 1"), ("-3e38", "0.0")]);
}

#[test]
fn an_unwritten_or_accumulated_output_is_caught() {
    let breaks = [("Y[i] =", "_ ="), (DOUBLE_BODY, "if i != 517 { Y[i] = 2.0 * X[i]; }"), ("] =", "] +=")];
    assert_caught(DOUBLE, 1000, DOUBLE_BODY, &breaks);
}

#[test]
fn weights_are_laid_out_again_for_every_case() {
    let workload = parse("weight W[1000]\noutput Y[r < 10] = max[n < 100](W[100 * r + n])");
    let body = "var top = -3e38;
        for (var n = 0; n < 100; n++) { top = max(top, packed[10 * n + i]); }
        Y[i] = top;";
    let mut program = program(&workload, 10, body);
    program.source += "@group(0) @binding(2) var<storage, read_write> packed: array<f32>;
        @compute @workgroup_size(64) fn pack(@builtin(global_invocation_id) id: vec3u) {
            _ = Y[0];
            if id.x < 1000 { packed[id.x % 100 * 10 + id.x / 100] = W[id.x]; }
        }";
    let (role, dtype) = (Role::Temporary, DType::F32);
    program.buffers.push(Buffer {
        name: "packed".into(),
        role,
        dtype,
        shape: vec![1000],
        bytes: 4000,
        contents: None,
    });
    program.launches[0].bindings.push(2);
    program.prepare.push(launch("pack", 1000, vec![0, 1, 2]));
    let mut measurer = measurer(&workload);
    assert_eq!(trial(&mut measurer, &program), Ok(Verdict::Passed));

    program.prepare.clear();
    assert_eq!(trial(&mut measurer, &program).unwrap_err().kind, FailureKind::WrongResult);
}

#[test]
fn an_error_of_the_device_fails_one_kernel_only() {
    let workload = parse(DOUBLE);
    let (mut measurer, right) = (measurer(&workload), program(&workload, 1000, DOUBLE_BODY));
    let mut assert_fails = |change: fn(&mut Program), kind, cause: &str| {
        let mut broken = right.clone();
        change(&mut broken);
        let failure = trial(&mut measurer, &broken).unwrap_err();
        assert!(failure.kind == kind && failure.message.contains(cause), "{failure:?}");
        assert_eq!(trial(&mut measurer, &right), Ok(Verdict::Passed));
    };
    use FailureKind::{CompileError, Illegal};
    assert_fails(|program| program.source = program.source.replace("2.0", "twice"), CompileError, "twice");
    assert_fails(|program| program.launches[0].entry = "absent".into(), CompileError, "absent");
    assert_fails(|program| program.launches[0].bindings.truncate(1), CompileError, "binding");
    assert_fails(|program| program.launches[0].bindings[1] = 9, Illegal, "buffer");
    assert_fails(|program| program.launches[0].workgroups[2] = u32::MAX, Illegal, "");
    assert_fails(|program| program.needs_subgroup_size = Some(1024), Illegal, "subgroups");
    let add_huge = |program: &mut Program| {
        program.buffers.push(Buffer { role: Role::Temporary, bytes: 1 << 60, ..program.buffers[0].clone() });
    };
    assert_fails(add_huge, Illegal, "size");
}

#[test]
fn a_shader_may_enable_subgroups_as_browsers_require() {
    let workload = parse(DOUBLE);
    let mut measurer = measurer(&workload);
    let mut program = program(&workload, 1000, "Y[i] = subgroupMax(2.0) * X[i];");
    program.source.insert_str(0, "enable subgroups;\n");
    program.needs_subgroup_size = Some(4);
    let expected = measurer.hardware().subgroup_size().map(|_| Verdict::Passed).ok_or(FailureKind::Illegal);
    assert_eq!(trial(&mut measurer, &program).map_err(|failure| failure.kind), expected);
}

#[test]
fn a_hopeless_kernel_is_refused_without_running_it_whole() {
    let workload = parse(DOUBLE);
    let body = "var x = X[i % 1000]; for (var n = 0; n < 30000; n++) { x = sin(x); } Y[i % 1000] = x;";
    let mut hours = program(&workload, 1000, body);
    hours.launches[0].workgroups = [16, 60_000, 1000];
    let failure = block_on(measurer(&workload).load(&hours, Some(0.5))).err().unwrap();
    assert_eq!(failure.kind, FailureKind::Timeout);
}

#[test]
fn a_restriction_hides_what_the_adapter_offers_beyond_it() {
    let device = block_on(Device::open(Some(Restriction::default()))).unwrap();
    let Gpu { f16, subgroup_size, limits, .. } = *device.gpu();
    assert_eq!((f16, subgroup_size, limits), (false, None, Default::default()));

    let workload = parse("input huge[2000000000]\noutput Y[] = huge[0]");
    let message = AcceleratorMeasurer::new(device, &(&workload).into(), 1, &Default::default())
        .err()
        .unwrap()
        .to_string();
    assert!(["`huge`", "8000000000", "134217728"].iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn a_cold_run_takes_the_next_part_of_the_memory_for_its_weights() {
    let program = program(&parse("weight W[64]\noutput Y[i < 64] = W[i]"), 64, "Y[i] = W[i];");
    let floats =
        |values: &[f32]| Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes().repeat(64)));
    block_on(async {
        let device = Device::open(None).await.unwrap();
        let buffers = [device.upload(&floats(&[9.0])).await.unwrap(), device.allocate(256).await.unwrap()];
        let kernel = device.compile(&program, &buffers).await.unwrap();
        let mut cold = ColdMemory::new(device.upload(&floats(&[1.0, 2.0, 3.0])).await.unwrap(), 768);
        for (repeats, last) in [(1, 1.0), (2, 3.0), (2, 2.0)] {
            kernel.run_cold(repeats, &mut cold).await.unwrap();
            assert_eq!(device.read(&buffers[1]).await.unwrap(), floats(&[last]));
        }
        kernel.run(1).await.unwrap();
        assert_eq!(device.read(&buffers[1]).await.unwrap(), floats(&[9.0]));
    });
}

#[test]
fn a_lost_device_fails_every_step_until_it_is_reopened() {
    let workload = parse(DOUBLE);
    let (mut measurer, program) = (measurer(&workload), program(&workload, 1000, DOUBLE_BODY));
    block_on(async {
        let mut kernel = measurer.load(&program, None).await.unwrap();
        measurer.device().destroy();
        assert_eq!(measurer.time(&mut kernel).await.unwrap_err().kind, FailureKind::DeviceLost);
        assert_eq!(measurer.check(&mut kernel).await.unwrap_err().kind, FailureKind::DeviceLost);
        assert_eq!(measurer.load(&program, None).await.err().unwrap().kind, FailureKind::DeviceLost);
        measurer.reopen().await.unwrap();
    });
    assert_eq!(trial(&mut measurer, &program), Ok(Verdict::Passed));
}

/// The real measurer, but `sabotage` sees the nth distinct program before it is loaded.
struct Saboteur {
    real: AcceleratorMeasurer,
    sabotage: fn(usize, &mut Program, &Device),
    sources: Vec<String>,
}

impl Measurer for Saboteur {
    type Kernel = AcceleratorKernel;

    fn hardware(&self) -> &Hardware {
        self.real.hardware()
    }

    async fn load(&mut self, program: &Program, hopeless: Option<f64>) -> Result<AcceleratorKernel, Failure> {
        if !self.sources.contains(&program.source) {
            self.sources.push(program.source.clone());
        }
        let nth = self.sources.iter().position(|source| *source == program.source).unwrap();
        let mut program = program.clone();
        (self.sabotage)(nth, &mut program, self.real.device());
        self.real.load(&program, hopeless).await
    }

    async fn check(&mut self, kernel: &mut AcceleratorKernel) -> Result<Verdict, Failure> {
        self.real.check(kernel).await
    }

    async fn time(&mut self, kernel: &mut AcceleratorKernel) -> Result<f64, Failure> {
        self.real.time(kernel).await
    }

    async fn reopen(&mut self) -> Result<(), Failure> {
        self.real.reopen().await
    }
}

struct Log(Vec<Record>);

impl Host for Log {
    fn append(&mut self, record: &Record) -> Result<(), String> {
        self.0.push(record.clone());
        Ok(())
    }

    fn report(&mut self, _: Event) {}

    fn should_stop(&self) -> bool {
        false
    }
}

/// The result of twelve trials, and the source hash of each that the log says failed in this way.
fn tune_sabotaged(kind: FailureKind, sabotage: fn(usize, &mut Program, &Device)) -> (Tuned, Vec<String>) {
    let workload =
        parse("input A[24, 32], B[32, 16]\noutput C[i < 24, j < 16] = sum[k < 32](A[i, k] * B[k, j])");
    let measurer = Saboteur { real: measurer(&workload), sabotage, sources: Vec::new() };
    let (options, mut log) = (Options { trials: Some(12), ..Options::default() }, Log(Vec::new()));
    let tuned = block_on(tuning::tune(&workload, &mut [measurer], &options, &[], &mut log)).unwrap();
    assert_eq!((tuned.trials, tuned.stop, &tuned.best.verdict), (12, Stop::Trials, &Verdict::Passed));
    log.0.retain(|record| matches!(&record.outcome, Outcome::Failed { failure } if failure.kind == kind));
    (tuned, log.0.into_iter().map(|record| record.source_hash).collect())
}

#[test]
fn a_faster_wrong_kernel_is_recorded_and_never_wins() {
    let (tuned, wrong) = tune_sabotaged(FailureKind::WrongResult, |nth, program, _| {
        if nth % 2 == 1 {
            program.launches.pop();
        }
    });
    assert_eq!((wrong.len(), tuned.failures[&FailureKind::WrongResult]), (6, 6));
    assert!(!wrong.contains(&source_hash(&tuned.program)));
}

#[test]
fn a_compile_error_costs_one_trial() {
    let (_, failed) = tune_sabotaged(FailureKind::CompileError, |nth, program, _| {
        if nth == 3 {
            program.source += "not WGSL";
        }
    });
    assert_eq!(failed.len(), 1);
}

#[test]
fn a_device_lost_in_mid_run_costs_one_trial() {
    let (_, lost) = tune_sabotaged(FailureKind::DeviceLost, |nth, _, device| {
        if nth == 4 {
            device.destroy();
        }
    });
    assert_eq!(lost.len(), 1);
}
