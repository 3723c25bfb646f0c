//! What WebGPU, CUDA and wasm have in common: buffers of their own, and grids that are timed where they run.

use super::{Clock, ColdMemory, DeviceKind, Probe, Reading};
use crate::hardware::{Gpu, Hardware};
use crate::program::Program;
use crate::trial::Failure;
use crate::workload::{Array, DType};

#[expect(async_fn_in_trait, reason = "a device stays on one thread")]
pub trait Accelerator: Sized {
    /// A clone is the same memory.
    type Buffer: Clone;
    type Kernel: Kernel<Buffer = Self::Buffer>;

    /// No kernel can end the tuning, and a lost device is not the fault of the kernel that finds it so.
    const IS_ISOLATED: bool = false;

    fn hardware(&self) -> &Hardware;

    fn clock(&self) -> Clock;

    fn device_kind(&self) -> DeviceKind;

    /// What tells it from the machine's other GPUs: its PCI address, or else its name. A software adapter has none.
    fn gpu_id(&self) -> Option<String>;

    /// A replacement for this device, once it is lost.
    async fn reopen(&self) -> Result<Self, String>;

    /// A buffer of zeros.
    async fn allocate(&self, bytes: u64) -> Result<Self::Buffer, Failure>;

    /// From the buffer's start.
    async fn write(&self, buffer: &Self::Buffer, contents: &[u8]) -> Result<(), Failure>;

    /// Whole words.
    async fn read(&self, buffer: &Self::Buffer) -> Result<Vec<u8>, Failure>;

    /// These will be compiled next.
    fn precompile(&mut self, _: &[&Program]) {}

    /// Compiles a program, and binds it to the buffers of its inputs, weights and outputs.
    async fn compile(&self, program: &Program, tensors: &[Self::Buffer]) -> Result<Self::Kernel, Failure>;

    fn gpu(&self) -> &Gpu {
        self.hardware().gpu().expect("only a GPU is asked")
    }

    fn max_buffer_bytes(&self) -> u64 {
        self.gpu().limits.buffer_bytes()
    }

    /// Says why a tensor of this many bytes cannot be bound, if it cannot.
    fn check_fit(&self, name: &str, bytes: u64) -> Result<(), String> {
        let limit = self.max_buffer_bytes();
        if bytes.next_multiple_of(4) <= limit {
            return Ok(());
        }
        let [size, limit] = [bytes, limit].map(|bytes| format!("{bytes} bytes ({} MiB)", bytes >> 20));
        Err(format!("tensor `{name}` is too big for this device: it takes {size}, and the limit is {limit}"))
    }

    async fn upload(&self, contents: &[u8]) -> Result<Self::Buffer, Failure> {
        let buffer = self.allocate(contents.len() as u64).await?;
        self.write(&buffer, contents).await.map(|()| buffer)
    }

    async fn download(&self, buffer: &Self::Buffer, dtype: DType, elements: usize) -> Result<Array, Failure> {
        Ok(Array::from_start(dtype, &self.read(buffer).await?, elements))
    }

    /// Warms a kernel up, and refuses it if one run would plainly take longer than `hopeless`
    /// seconds or come near the system's watchdog.
    async fn probe(&self, kernel: &Self::Kernel, hopeless: Option<f64>) -> Result<(), Failure> {
        kernel.ready_for_timing(hopeless).await?;
        let grids = kernel.grids();
        let probe = Probe::new(self.clock(), self.device_kind(), hopeless, grids.len());
        for (launch, grid) in grids.into_iter().enumerate() {
            probe.launch(grid, async |part| kernel.run_part(launch, part).await).await?;
        }
        Ok(())
    }
}

/// A compiled program with its buffers. Dropping it frees its code and its temporaries.
#[expect(async_fn_in_trait, reason = "a device stays on one thread")]
pub trait Kernel {
    type Buffer;

    /// Switches to other buffers for the inputs, weights and outputs. [`Kernel::prepare`] must follow.
    async fn bind(&mut self, tensors: &[Self::Buffer]) -> Result<(), Failure>;

    /// Poisons the outputs and temporaries, so that an element left unwritten shows, and then lays
    /// out the weights.
    async fn prepare(&self) -> Result<(), Failure>;

    /// Waits until its code is as fast as it will be. One run that takes so many seconds is hopeless.
    async fn ready_for_timing(&self, _hopeless: Option<f64>) -> Result<(), Failure> {
        Ok(())
    }

    /// Runs the kernel `repeats` times between two readings of the clock.
    async fn run(&self, repeats: u32) -> Result<Reading, Failure>;

    /// The same, but each run takes the next part of `cold` for its weights, so its outputs mean nothing.
    async fn run_cold(&self, repeats: u32, cold: &mut ColdMemory<Self::Buffer>) -> Result<Reading, Failure>;

    fn grids(&self) -> Vec<[u32; 3]>;

    /// Runs one launch on a smaller grid.
    async fn run_part(&self, launch: usize, grid: [u32; 3]) -> Result<Reading, Failure>;
}
