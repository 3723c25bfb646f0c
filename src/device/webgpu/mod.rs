//! The WebGPU device, for the browser and for native drivers.

mod adapter;
mod buffer;
#[cfg_attr(target_arch = "wasm32", path = "browser.rs")]
#[cfg_attr(not(target_arch = "wasm32"), path = "native.rs")]
mod host;
mod kernel;
mod queue;

use std::rc::Rc;

pub use adapter::Ceiling;
pub use buffer::Buffer;
pub use kernel::Kernel;

use super::probe::part_of;
use super::{Clock, Probe};
use crate::hardware::Hardware;
use crate::program::{self, Launch, Program};
use crate::record::{Failure, FailureKind};
use crate::workload::{Array, DType, Role};
use queue::Queue;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{}", host::NO_ADAPTER)]
    NoAdapter,
    #[error("the WebGPU adapter gave no working device: {0}")]
    NoDevice(String),
}

/// An open device. It is destroyed when it and all of its kernels have been dropped.
pub struct Device {
    queue: Rc<Queue>,
    hardware: Hardware,
    clock: Clock,
    ceiling: Option<Ceiling>,
}

impl Device {
    /// Opens the high-performance adapter with all that it offers, or with no more than `ceiling`.
    pub async fn open(ceiling: Option<Ceiling>) -> Result<Device, OpenError> {
        let (queue, hardware) = adapter::request(ceiling).await?;
        let mut device = Device { queue: Rc::new(queue), hardware, clock: Clock::default(), ceiling };
        device.clock = device.calibrate().await.map_err(|failure| OpenError::NoDevice(failure.message))?;
        Ok(device)
    }

    /// Opens a replacement for a lost device.
    pub async fn reopen(&self) -> Result<Device, OpenError> {
        self.destroy();
        Device::open(self.ceiling).await
    }

    pub fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// Loses the device, as a driver's reset would.
    pub fn destroy(&self) {
        self.queue.device.destroy();
    }

    /// Says why a tensor of this many bytes cannot be bound, if it cannot.
    pub fn check_fit(&self, name: &str, bytes: u64) -> Result<(), String> {
        let limit = self.hardware.limits.buffer_bytes();
        if bytes.next_multiple_of(4) <= limit {
            return Ok(());
        }
        let [size, limit] = [bytes, limit].map(|bytes| format!("{bytes} bytes ({} MiB)", bytes >> 20));
        Err(format!("tensor `{name}` is too big for this device: it takes {size}, and the limit is {limit}"))
    }

    /// A buffer of zeros.
    pub async fn allocate(&self, bytes: u64) -> Result<Buffer, Failure> {
        self.queue.catch(FailureKind::Illegal, || Buffer::storage(&self.queue.device, bytes)).await
    }

    pub async fn upload(&self, contents: &[u8]) -> Result<Buffer, Failure> {
        let buffer = self.allocate(contents.len() as u64).await?;
        self.queue.write(&buffer, contents).await?;
        Ok(buffer)
    }

    pub async fn download(&self, buffer: &Buffer, dtype: DType, elements: usize) -> Result<Array, Failure> {
        let mut contents = self.queue.read(buffer).await?;
        // An odd number of f16s is padded to a whole word.
        contents.truncate(elements * dtype.bytes() as usize);
        Ok(Array::from_bytes(dtype, &contents))
    }

    /// Compiles a program, and binds it to the buffers of its inputs, weights and outputs.
    pub async fn compile(&self, program: &Program, tensors: &[Buffer]) -> Result<Kernel, Failure> {
        if let Some(message) = self.missing_feature(program) {
            return Err(Failure { kind: FailureKind::Illegal, message });
        }
        Kernel::new(self.queue.clone(), program, tensors).await
    }

    /// Warms a kernel up, and refuses it if one run would plainly take longer than `hopeless`
    /// seconds or come near the system's watchdog.
    pub async fn probe(&self, kernel: &Kernel, hopeless: Option<f64>) -> Result<(), Failure> {
        let probe = Probe::new(self.clock, self.hardware.software, hopeless, kernel.grids().count());
        for (launch, grid) in kernel.grids().enumerate() {
            probe.launch(grid, async |part| kernel.run_part(launch, part).await).await?;
        }
        Ok(())
    }

    fn missing_feature(&self, program: &Program) -> Option<String> {
        if program.needs_f16 && !self.hardware.f16 {
            return Some("the kernel needs f16, which this device lacks".into());
        }
        let size = program.needs_subgroup_size.filter(|&size| Some(size) > self.hardware.subgroup_size)?;
        Some(format!("the kernel needs subgroups of at least {size} invocations, which this device lacks"))
    }

    async fn calibrate(&self) -> Result<Clock, Failure> {
        const GRID: [u32; 3] = [4096, 4096, 1];
        let (name, role, dtype) = ("sink".into(), Role::Temporary, DType::F32);
        let spin = Program {
            source: include_str!("spin.wgsl").into(),
            buffers: vec![program::Buffer { name, role, dtype, shape: vec![1], bytes: 4 }],
            prepare: Vec::new(),
            launches: vec![Launch {
                entry: "spin".into(),
                workgroups: GRID,
                invocations: 64,
                workgroup_bytes: 0,
                bindings: vec![0],
            }],
            needs_f16: false,
            needs_subgroup_size: None,
        };
        let kernel = self.compile(&spin, &[]).await?;
        Clock::calibrate(async |work| kernel.run_part(0, part_of(GRID, work)).await).await
    }
}
