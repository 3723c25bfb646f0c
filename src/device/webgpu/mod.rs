//! The WebGPU device, for the browser and for native drivers.

mod adapter;
mod buffer;
#[cfg_attr(target_arch = "wasm32", path = "browser.rs")]
#[cfg_attr(not(target_arch = "wasm32"), path = "native.rs")]
mod host;
mod kernel;
mod pipelines;
mod queue;
mod textures;

use std::rc::Rc;

pub use buffer::Buffer;
pub use kernel::Kernel;

#[cfg(not(target_arch = "wasm32"))]
use super::batch::Batch;
use super::probe::part_of;
use super::{Accelerator, Clock, DeviceKind, Kernel as _};
use crate::hardware::{Hardware, Restriction};
use crate::program::{self, Launch, Program};
use crate::trial::{Failure, FailureKind};
use crate::workload::{DType, Role};
use queue::Queue;

/// An open device. It is destroyed when it and all of its kernels have been dropped.
pub struct Device {
    queue: Rc<Queue>,
    hardware: Hardware,
    clock: Clock,
    restriction: Option<Restriction>,
    #[cfg(not(target_arch = "wasm32"))]
    batch: Batch<Result<pipelines::Pipelines, Failure>>,
}

/// A build without WebGPU has this function too.
pub async fn open(restriction: Option<Restriction>) -> Result<Device, String> {
    Device::open(restriction).await
}

impl Device {
    /// Opens the high-performance adapter with all that it offers, or with no more than `restriction` allows.
    pub async fn open(restriction: Option<Restriction>) -> Result<Device, String> {
        let (queue, hardware) = adapter::request(restriction).await?;
        let mut device = Device {
            queue: Rc::new(queue),
            hardware,
            clock: Clock::default(),
            restriction,
            #[cfg(not(target_arch = "wasm32"))]
            batch: Batch::default(),
        };
        device.clock = device.calibrate().await.map_err(adapter::no_device)?;
        device.clock.is_precise = cfg!(not(target_arch = "wasm32")) && !device.hardware.software;
        Ok(device)
    }

    /// Loses the device, as a driver's reset would.
    pub fn destroy(&self) {
        self.queue.device.destroy();
    }

    fn missing_feature(&self, program: &Program) -> Option<String> {
        if program.needs_f16 && !self.gpu().f16 {
            return Some("the kernel needs f16, which this device lacks".into());
        }
        let size = program.needs_subgroup_size.filter(|&size| Some(size) > self.gpu().subgroup_size)?;
        Some(format!("the kernel needs subgroups of at least {size} invocations, which this device lacks"))
    }

    async fn pipelines(&self, program: &Program) -> Result<pipelines::Pipelines, Failure> {
        #[cfg(not(target_arch = "wasm32"))]
        if let Some(compiled) = self.batch.take(program) {
            return compiled;
        }
        pipelines::compile(&self.queue.device, program).await
    }

    async fn calibrate(&self) -> Result<Clock, Failure> {
        const GRID: [u32; 3] = [4096, 4096, 1];
        let (name, role, dtype) = ("sink".into(), Role::Temporary, DType::F32);
        let spin = Program {
            source: include_str!("spin.wgsl").into(),
            buffers: vec![program::Buffer { name, role, dtype, shape: vec![1], bytes: 4, contents: None }],
            launches: vec![Launch {
                entry: "spin".into(),
                workgroups: GRID,
                invocations: 64,
                bindings: vec![0],
                ..Launch::default()
            }],
            ..Program::default()
        };
        let kernel = self.compile(&spin, &[]).await?;
        Clock::calibrate(async |work| kernel.run_part(0, part_of(GRID, work)).await).await
    }
}

impl Accelerator for Device {
    type Buffer = Buffer;
    type Kernel = Kernel;

    fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    fn clock(&self) -> Clock {
        self.clock
    }

    fn device_kind(&self) -> DeviceKind {
        if self.hardware.software { DeviceKind::Cpu } else { DeviceKind::WatchedGpu }
    }

    fn gpu_id(&self) -> Option<String> {
        let address = self.queue.device.adapter_info().device_pci_bus_id;
        (!self.hardware.software)
            .then(|| if address.is_empty() { self.hardware.name.clone() } else { address })
    }

    async fn reopen(&self) -> Result<Device, String> {
        self.destroy();
        Device::open(self.restriction).await
    }

    async fn allocate(&self, bytes: u64) -> Result<Buffer, Failure> {
        self.queue.catch(FailureKind::Illegal, || Buffer::storage(&self.queue.device, bytes)).await
    }

    async fn write(&self, buffer: &Buffer, contents: &[u8]) -> Result<(), Failure> {
        self.queue.write(buffer, contents).await
    }

    async fn read(&self, buffer: &Buffer) -> Result<Vec<u8>, Failure> {
        self.queue.read(buffer).await
    }

    #[cfg(not(target_arch = "wasm32"))]
    fn precompile(&mut self, programs: &[&Program]) {
        let device = &self.queue.device;
        self.batch =
            Batch::compile(programs, |program| pollster::block_on(pipelines::compile(device, program)));
    }

    async fn compile(&self, program: &Program, tensors: &[Buffer]) -> Result<Kernel, Failure> {
        if let Some(message) = self.missing_feature(program) {
            return Err(Failure::illegal(message));
        }
        match self.pipelines(program).await {
            Ok(pipelines) => Kernel::new(self.queue.clone(), program, pipelines, tensors).await,
            Err(failure) => Err(self.queue.unless_lost(failure).await),
        }
    }
}
