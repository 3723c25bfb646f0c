//! Measures programs on a device that has buffers of its own: WebGPU, CUDA or wasm.

use std::rc::Rc;

use super::fixture::{Fixture, Outputs};
use super::{Job, Measurer};
use crate::device::{self, Accelerator, ColdMemory, Kernel, Reading, Repeats, webgpu};
use crate::hardware::{Hardware, Unsupported};
use crate::program::Program;
use crate::subject::{Arrays, SharedBuffer, Subject};
use crate::trial::{Failure, FailureKind, Verdict};

/// The fixture's case on which kernels are timed.
const TIMED_CASE: usize = 0;
/// Checking keeps several copies of each tensor, and wasm has 4 GiB in all.
const MOST_BYTES_IN_WASM: u64 = 512 << 20;

pub struct AcceleratorMeasurer<D: Accelerator = webgpu::Device> {
    device: D,
    tensors: Vec<SharedBuffer>,
    fixture: Fixture,
    /// Their buffers in each of the fixture's cases, which all kernels share. Empty until needed.
    cases: Vec<Vec<D::Buffer>>,
    /// The bytes of the weights of the network that the subject is a layer of, and the memory that stands in for them.
    cold_bytes: Option<u64>,
    cold: Option<ColdMemory<D::Buffer>>,
}

pub struct AcceleratorKernel<D: Accelerator = webgpu::Device> {
    kernel: D::Kernel,
    /// The case that it is bound to, and whose weights it has laid out.
    case: Option<usize>,
    repeats: Repeats,
    /// The time of the checked run, until it is asked for.
    spare_sample: Option<f64>,
}

impl<D: Accelerator> AcceleratorMeasurer<D> {
    /// Refuses a tensor that is too big for the device, before any inputs are generated. `inputs` are the user's own.
    pub fn new(device: D, subject: &Subject, seed: u64, inputs: &Rc<Arrays>) -> Result<Self, Unsupported> {
        let tensors = fitting_tensors(&device, subject)?;
        let fixture = Fixture::new(subject, seed, inputs).map_err(Unsupported)?;
        Ok(AcceleratorMeasurer { device, tensors, fixture, cases: Vec::new(), cold_bytes: None, cold: None })
    }

    /// With `cold_bytes`, kernels are timed as layers of a network with so many of weights.
    pub fn with_cold_bytes(self, cold_bytes: Option<u64>) -> Self {
        AcceleratorMeasurer { cold_bytes, ..self }
    }

    pub fn device(&self) -> &D {
        &self.device
    }

    async fn upload_cases(&self) -> Result<Vec<Vec<D::Buffer>>, Failure> {
        let mut cases: Vec<Vec<D::Buffer>> = Vec::new();
        for case in 0..self.fixture.cases() {
            let mut buffers = Vec::new();
            for (at, tensor) in self.tensors.iter().enumerate() {
                let input = (!tensor.is_output).then(|| self.fixture.contents(case, at)).flatten();
                buffers.push(match (input, cases.first()) {
                    (Some(input), _) => self.device.upload(&input).await?,
                    (None, Some(first)) => first[at].clone(),
                    (None, None) => self.device.allocate(tensor.bytes).await?,
                });
            }
            cases.push(buffers);
        }
        Ok(cases)
    }

    async fn prepare(&self, kernel: &mut AcceleratorKernel<D>, case: usize) -> Result<(), Failure> {
        kernel.case = None;
        kernel.kernel.bind(self.cases.get(case).ok_or_else(|| lost("its kernels are gone"))?).await?;
        for (at, buffer) in self.output_buffers(case) {
            if let Some(contents) = self.fixture.contents(case, at) {
                self.device.write(buffer, &contents).await?;
            }
        }
        kernel.kernel.prepare().await?;
        kernel.case = Some(case);
        Ok(())
    }

    fn output_buffers(&self, case: usize) -> impl Iterator<Item = (usize, &D::Buffer)> {
        self.cases[case].iter().enumerate().filter(|&(at, _)| self.tensors[at].is_output)
    }

    async fn run(
        &self,
        kernel: &mut AcceleratorKernel<D>,
        case: usize,
    ) -> Result<(Reading, Outputs), Failure> {
        self.prepare(kernel, case).await?;
        let (reading, mut outputs) = (kernel.kernel.run(1).await?, Vec::new());
        for (at, buffer) in self.output_buffers(case) {
            outputs.push((at, self.device.read(buffer).await?));
        }
        Ok((reading, outputs))
    }
}

impl<D: Accelerator> Measurer for AcceleratorMeasurer<D> {
    type Kernel = AcceleratorKernel<D>;

    fn is_isolated(&self) -> bool {
        D::IS_ISOLATED
    }

    fn hardware(&self) -> &Hardware {
        self.device.hardware()
    }

    async fn precompile(&mut self, programs: &[&Program]) -> Result<(), Failure> {
        self.device.precompile(programs);
        Ok(())
    }

    async fn load(
        &mut self,
        program: &Program,
        hopeless: Option<f64>,
    ) -> Result<AcceleratorKernel<D>, Failure> {
        if self.cases.is_empty() {
            self.cases = self.upload_cases().await?;
        }
        if let Some(bytes) = self.cold_bytes.filter(|_| self.cold.is_none()) {
            // Zeros need no upload, and a GPU takes as long over them as over other numbers.
            let bytes = device::cold_bytes(bytes, self.hardware());
            self.cold = Some(ColdMemory::new(self.device.allocate(bytes).await?, bytes));
        }
        let kernel = self.device.compile(program, &self.cases[TIMED_CASE]).await?;
        let mut kernel =
            AcceleratorKernel { kernel, case: None, repeats: Repeats::default(), spare_sample: None };
        if self.fixture.is_template() {
            self.prepare(&mut kernel, TIMED_CASE).await?;
        }
        if self.fixture.allows_probing() {
            self.device.probe(&kernel.kernel, hopeless).await?;
        } else {
            kernel.kernel.run(1).await?;
        }
        Ok(kernel)
    }

    async fn check(&mut self, kernel: &mut AcceleratorKernel<D>) -> Result<Verdict, Failure> {
        if let Some(example) = self.fixture.reference_program() {
            let mut example = self.load(&example, None).await?;
            let (_, outputs) = self.run(&mut example, TIMED_CASE).await?;
            self.fixture.set_expected(outputs);
        }
        let mut verdict = Verdict::Unchecked;
        // The timed case is last, so that its run is warm and recent, and its weights stay laid out.
        for case in (TIMED_CASE..self.fixture.cases()).rev() {
            let (reading, outputs) = self.run(kernel, case).await?;
            if self.fixture.verify(case, &outputs)? == Verdict::Passed {
                verdict = Verdict::Passed;
            }
            if case == TIMED_CASE {
                kernel.repeats = Repeats::default();
                let sample = self.device.clock().accept(reading, &mut kernel.repeats);
                kernel.spare_sample = sample.filter(|_| self.cold.is_none());
            }
        }
        Ok(verdict)
    }

    async fn time(&mut self, kernel: &mut AcceleratorKernel<D>) -> Result<f64, Failure> {
        if let Some(seconds) = kernel.spare_sample.take() {
            return Ok(seconds);
        }
        if kernel.case != Some(TIMED_CASE) || self.fixture.is_template() {
            self.prepare(kernel, TIMED_CASE).await?;
        }
        let AcceleratorKernel { kernel, repeats, .. } = kernel;
        let run = async |count| match &mut self.cold {
            Some(cold) => kernel.run_cold(count, cold).await,
            None => kernel.run(count).await,
        };
        self.device.clock().sample(repeats, run).await
    }

    async fn reopen(&mut self) -> Result<(), Failure> {
        (self.cases, self.cold) = (Vec::new(), None);
        let device = self.device.reopen().await.map_err(lost)?;
        // A browser may fall back to software, whose times cannot be mixed with the earlier ones.
        if device.hardware() != self.hardware() {
            return Err(lost(format!("only {} is left", device.hardware().name)));
        }
        self.device = device;
        Ok(())
    }

    fn switch_to(&mut self, Job { subject, seed, inputs, cold_bytes, .. }: &Job) -> Result<(), Unsupported> {
        self.tensors = fitting_tensors(&self.device, subject)?;
        (self.fixture, self.cases) = (Fixture::new(subject, *seed, inputs).map_err(Unsupported)?, Vec::new());
        self.cold.take_if(|_| self.cold_bytes != *cold_bytes);
        self.cold_bytes = *cold_bytes;
        Ok(())
    }
}

fn fitting_tensors(device: &impl Accelerator, subject: &Subject) -> Result<Vec<SharedBuffer>, Unsupported> {
    subject.check_device(device.hardware().target.name())?;
    let tensors = subject.shared_buffers();
    for tensor in &tensors {
        device.check_fit(&tensor.name, tensor.bytes).map_err(Unsupported)?;
    }
    let total: u64 = tensors.iter().map(|tensor| tensor.bytes).sum();
    // A network's tensors go to the device one at a time.
    if cfg!(target_arch = "wasm32") && total > MOST_BYTES_IN_WASM && !matches!(subject, Subject::Network(_)) {
        return Err(Unsupported(format!(
            "the tensors are too big to check in a browser: they take {total} bytes together, and the limit is \
             {MOST_BYTES_IN_WASM}. Use smaller sizes, or the command line"
        )));
    }
    Ok(tensors)
}

fn lost(consequence: impl std::fmt::Display) -> Failure {
    Failure::new(FailureKind::DeviceLost, format!("the device was lost, and {consequence}"))
}
