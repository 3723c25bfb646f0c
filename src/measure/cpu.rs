//! Measures programs on this machine's CPU, in this process, on the same pool of threads that an export has.
//!
//! A sample is one run to warm up, and then the median of several slices of repeated runs.

use std::rc::Rc;

use super::Measurer;
use super::fixture::{Fixture, Outputs};
use crate::device::cpu::{Buffer, Device, Edge, Kernel};
use crate::device::{self, Clock, ColdMemory, DeviceKind, Probe, Reading};
use crate::hardware::Hardware;
use crate::program::Program;
use crate::statistics::median;
use crate::subject::{Arrays, SharedBuffer, Subject};
use crate::trial::{Failure, Verdict};

/// A sample is the median of this many slices, or of as many as fit in this many seconds.
const SLICES: usize = 5;
const SAMPLE_SECONDS: f64 = 0.006;
/// A slice repeats a quick kernel for this many seconds.
const SLICE_SECONDS: f64 = 0.0005;
/// A slower run than this gains little from warm caches and threads that are awake.
const NEEDS_NO_WARM_UP: f64 = 0.05;

pub struct CpuMeasurer {
    device: Device,
    tensors: Vec<SharedBuffer>,
    fixture: Fixture,
    /// Their buffers in each of the fixture's cases. Checking finds reads past the end, and timing
    /// those before the start. A network is too large to have twice, and is checked on those that it is timed on.
    cases: Vec<Vec<Buffer>>,
    timed: Vec<Buffer>,
    cold: Option<ColdMemory<Buffer>>,
}

pub struct CpuKernel {
    kernel: Kernel,
    /// Its temporaries hold the weights that it is timed with.
    is_prepared: bool,
}

impl CpuMeasurer {
    /// `inputs` are the user's own. With `cold_bytes`, kernels are timed as layers of a network with so many of weights.
    pub fn new(
        mut device: Device,
        subject: &Subject,
        seed: u64,
        inputs: &Rc<Arrays>,
        cold_bytes: Option<u64>,
    ) -> Result<CpuMeasurer, String> {
        subject.check_device(device.hardware().target.name()).map_err(|error| error.0)?;
        let (tensors, fixture) = (subject.shared_buffers(), Fixture::new(subject, seed, inputs)?);
        if fixture.is_template() {
            device.compile_as_templates();
        }
        let buffers = |case, edge| {
            let buffer = |(at, tensor): (usize, &SharedBuffer)| match fixture.contents(case, at) {
                Some(contents) => Buffer::holding(&contents, edge),
                None => Buffer::zeroed(tensor.bytes as usize, edge),
            };
            tensors.iter().enumerate().map(buffer).collect::<Result<Vec<_>, _>>()
        };
        let apart = if matches!(subject, Subject::Network(_)) { 0 } else { fixture.cases() };
        let cases = (0..apart).map(|case| buffers(case, Edge::End)).collect::<Result<_, _>>()?;
        let timed = buffers(0, Edge::Start)?;
        let cold =
            cold_bytes.map(|bytes| cold_memory(device::cold_bytes(bytes, device.hardware()))).transpose()?;
        Ok(CpuMeasurer { device, tensors, fixture, cases, timed, cold })
    }

    fn run(&mut self, kernel: &mut Kernel, case: usize) -> Outputs {
        let buffers = self.cases.get_mut(case).unwrap_or(&mut self.timed);
        kernel.poison();
        for (at, buffer) in outputs(&self.tensors, buffers) {
            match self.fixture.contents(case, at) {
                Some(contents) => buffer.bytes().copy_from_slice(&contents),
                None => buffer.poison(),
            }
        }
        let mut bound = kernel.bind(buffers);
        bound.prepare();
        bound.run(1, None);
        outputs(&self.tensors, buffers).map(|(at, buffer)| (at, buffer.bytes().to_vec())).collect()
    }

    fn restore_timed(&mut self) {
        for (at, buffer) in outputs(&self.tensors, &mut self.timed) {
            self.fixture.contents(0, at).inspect(|contents| buffer.bytes().copy_from_slice(contents));
        }
    }
}

impl Measurer for CpuMeasurer {
    type Kernel = CpuKernel;

    fn hardware(&self) -> &Hardware {
        self.device.hardware()
    }

    async fn precompile(&mut self, programs: &[&Program]) -> Result<(), Failure> {
        self.device.compile(programs);
        Ok(())
    }

    async fn load(&mut self, program: &Program, hopeless: Option<f64>) -> Result<CpuKernel, Failure> {
        let mut kernel = self.device.load(program)?;
        self.restore_timed();
        let grids = kernel.grids();
        let (probe, bound) = (
            Probe::new(Clock::default(), DeviceKind::Cpu, hopeless, grids.len()),
            kernel.bind(&mut self.timed),
        );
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
        if let Some(example) = self.fixture.reference_program() {
            let outputs = self.run(&mut self.device.load(&example)?, 0);
            self.fixture.set_expected(outputs);
        }
        let mut verdict = Verdict::Unchecked;
        for case in 0..self.fixture.cases() {
            let outputs = self.run(kernel, case);
            if self.fixture.verify(case, &outputs)? == Verdict::Passed {
                verdict = Verdict::Passed;
            }
        }
        Ok(verdict)
    }

    async fn time(&mut self, CpuKernel { kernel, is_prepared }: &mut CpuKernel) -> Result<f64, Failure> {
        self.restore_timed();
        let mut bound = kernel.bind(&mut self.timed);
        if !std::mem::replace(is_prepared, true) {
            bound.prepare();
        }
        let mut seconds = bound.run(1, self.cold.as_mut());
        if seconds > NEEDS_NO_WARM_UP {
            return Ok(seconds);
        }
        let (mut slices, mut spent) = (Vec::new(), 0.0);
        while slices.len() < SLICES && spent < SAMPLE_SECONDS {
            let repeats = (SLICE_SECONDS / seconds.max(1e-8)).ceil();
            seconds = bound.run(repeats as u32, self.cold.as_mut()).max(1e-9) / repeats;
            slices.push(seconds);
            spent += seconds * repeats;
        }
        Ok(median(&slices))
    }
}

fn cold_memory(bytes: u64) -> Result<ColdMemory<Buffer>, String> {
    let mut buffer = Buffer::zeroed(bytes as usize, Edge::Start)?;
    // An ordinary number, both as an f32 and as an f16.
    buffer.bytes().fill(0x3c);
    Ok(ColdMemory::new(buffer, bytes))
}

fn outputs<'a>(
    tensors: &[SharedBuffer],
    buffers: &'a mut [Buffer],
) -> impl Iterator<Item = (usize, &'a mut Buffer)> {
    buffers.iter_mut().enumerate().filter(|&(at, _)| tensors[at].is_output)
}
