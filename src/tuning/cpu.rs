//! Measures programs on this machine's CPU, in this process.

use super::Measurer;
use crate::check::{Case, Checker};
use crate::device::cpu::{Buffer, Device, Edge, Kernel};
use crate::device::{Clock, Probe, Reading, Runner};
use crate::hardware::Hardware;
use crate::program::Program;
use crate::record::{Failure, Verdict};
use crate::search::statistics::median;
use crate::workload::{Array, Role, Tensor, Workload};

/// A sample is the median of this many slices, or of as many as fit in this many seconds.
const SLICES: usize = 5;
const SAMPLE_SECONDS: f64 = 0.006;
/// A slice repeats a quick kernel for this many seconds.
const SLICE_SECONDS: f64 = 0.0005;
/// A slower run than this gains little from warm caches and threads that are awake.
const NEEDS_NO_WARM_UP: f64 = 0.05;

pub struct CpuMeasurer {
    device: Device,
    /// The inputs, weights and outputs, in declaration order.
    tensors: Vec<Tensor>,
    checker: Checker,
    /// Their buffers in each of the checker's cases. Checking finds reads past the end, and timing
    /// those before the start.
    cases: Vec<Vec<Buffer>>,
    timed: Vec<Buffer>,
}

pub struct CpuKernel {
    kernel: Kernel,
    /// Its temporaries hold the weights that it is timed with.
    is_prepared: bool,
}

impl CpuMeasurer {
    pub fn new(device: Device, workload: &Workload, seed: u64) -> Result<CpuMeasurer, String> {
        let tensors: Vec<_> =
            workload.tensors.iter().filter(|tensor| tensor.role != Role::Temporary).cloned().collect();
        let checker = Checker::new(workload, seed);
        let cases = checker
            .cases()
            .iter()
            .map(|case| buffers(&tensors, case, Edge::End))
            .collect::<Result<_, _>>()?;
        let timed = buffers(&tensors, &checker.cases()[0], Edge::Start)?;
        Ok(CpuMeasurer { device, tensors, checker, cases, timed })
    }
}

impl Measurer for CpuMeasurer {
    type Kernel = CpuKernel;

    fn hardware(&self) -> &Hardware {
        self.device.hardware()
    }

    async fn anticipate(&mut self, programs: &[&Program]) -> Result<(), Failure> {
        self.device.compile(programs);
        Ok(())
    }

    async fn load(&mut self, program: &Program, hopeless: Option<f64>) -> Result<CpuKernel, Failure> {
        let mut kernel = self.device.load(program)?;
        let grids = kernel.grids();
        let (probe, bound) =
            (Probe::new(Clock::default(), Runner::Cpu, hopeless, grids.len()), kernel.bind(&mut self.timed));
        for (launch, tasks) in grids.into_iter().enumerate() {
            let run = async |[part, ..]: [u32; 3]| {
                Ok(Reading { wall: bound.run_part(launch, part), stamped: None })
            };
            probe.launch([tasks, 1, 1], run).await?;
        }
        Ok(CpuKernel { kernel, is_prepared: false })
    }

    async fn check(&mut self, CpuKernel { kernel, is_prepared }: &mut CpuKernel) -> Result<Verdict, Failure> {
        *is_prepared = false;
        let mut verdict = Verdict::Unchecked;
        for (case, buffers) in self.cases.iter_mut().enumerate() {
            kernel.poison();
            outputs(&self.tensors, buffers).for_each(|(_, buffer)| buffer.poison());
            let bound = kernel.bind(buffers);
            bound.prepare();
            bound.run(1);
            let outputs = outputs(&self.tensors, buffers)
                .map(|(tensor, buffer)| Array::from_bytes(tensor.dtype, buffer.bytes()));
            if self.checker.judge(case, &outputs.collect::<Vec<_>>())? == Verdict::Passed {
                verdict = Verdict::Passed;
            }
        }
        Ok(verdict)
    }

    async fn time(&mut self, CpuKernel { kernel, is_prepared }: &mut CpuKernel) -> Result<f64, Failure> {
        let bound = kernel.bind(&mut self.timed);
        if !std::mem::replace(is_prepared, true) {
            bound.prepare();
        }
        let mut seconds = bound.run(1);
        if seconds > NEEDS_NO_WARM_UP {
            return Ok(seconds);
        }
        let (mut slices, mut spent) = (Vec::new(), 0.0);
        while slices.len() < SLICES && spent < SAMPLE_SECONDS {
            let repeats = (SLICE_SECONDS / seconds.max(1e-8)).ceil();
            seconds = bound.run(repeats as u32).max(1e-9) / repeats;
            slices.push(seconds);
            spent += seconds * repeats;
        }
        Ok(median(&slices))
    }

    async fn reopen(&mut self) -> Result<(), Failure> {
        Ok(())
    }
}

fn buffers(tensors: &[Tensor], case: &Case, edge: Edge) -> Result<Vec<Buffer>, String> {
    let mut inputs = case.inputs.iter();
    let buffer = |tensor: &Tensor| match (tensor.role != Role::Output).then(|| inputs.next()).flatten() {
        Some(input) => Buffer::holding(&input.to_bytes(), edge),
        None => Buffer::zeroed(tensor.bytes() as usize, edge),
    };
    tensors.iter().map(buffer).collect()
}

fn outputs<'a>(
    tensors: &'a [Tensor],
    buffers: &'a mut [Buffer],
) -> impl Iterator<Item = (&'a Tensor, &'a mut Buffer)> {
    tensors.iter().zip(buffers).filter(|(tensor, _)| tensor.role == Role::Output)
}
