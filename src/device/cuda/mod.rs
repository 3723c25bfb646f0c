//! The CUDA device. The driver and NVRTC are loaded at run time, so a build needs neither.
//!
//! The driver's calls are unsafe only in that their handles must be live, which the owners here see to.

mod compiler;
mod headers;
mod kernel;
mod libraries;
pub mod nvrtc;
mod properties;

use std::rc::Rc;

use cudarc::driver::{DriverError, result, sys};

use super::batch::Batch;
use super::{Accelerator, Clock, DeviceKind};
use crate::hardware::{Hardware, Target};
use crate::program::Program;
use crate::trial::{Failure, FailureKind};
use compiler::{Compiler, driver_version};
use kernel::Kernel;
use properties::Properties;

pub struct Device {
    hardware: Hardware,
    pci_address: String,
    compiler: Compiler,
    device_kind: DeviceKind,
    batch: Batch<Result<Vec<u8>, String>>,
}

pub struct Memory {
    address: sys::CUdeviceptr,
    bytes: usize,
}

impl Device {
    /// The first GPU that `CUDA_VISIBLE_DEVICES` leaves.
    pub fn open() -> Result<Device, String> {
        // SAFETY: it only looks for the library, without which cudarc panics.
        if !unsafe { sys::is_culib_present() } {
            return Err(
                "NVIDIA's driver (libcuda) was not found: CUDA needs an NVIDIA GPU and its driver".into()
            );
        }
        let properties =
            Properties::read().map_err(|error| format!("CUDA gave no device: {}", explain(error)))?;
        let Properties { name, pci_address, architecture, driver, gpu, device_kind } = properties;
        let compiler = Compiler::choose(architecture, driver)?;
        let hardware = Hardware {
            name: format!("{name}, sm_{architecture}"),
            driver: format!("CUDA {}, {}", driver_version(driver), compiler.describe()),
            software: false,
            emulated: false,
            target: Target::Cuda(gpu),
        };
        Ok(Device { hardware, pci_address, compiler, device_kind, batch: Batch::default() })
    }
}

impl Accelerator for Device {
    type Buffer = Rc<Memory>;
    type Kernel = Kernel;

    fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    fn clock(&self) -> Clock {
        Clock::STAMPED
    }

    fn device_kind(&self) -> DeviceKind {
        self.device_kind
    }

    fn gpu_id(&self) -> Option<String> {
        Some(self.pci_address.clone())
    }

    async fn reopen(&self) -> Result<Device, String> {
        Err("CUDA recovers only in a new process".into())
    }

    async fn allocate(&self, bytes: u64) -> Result<Rc<Memory>, Failure> {
        Memory::zeroed(bytes as usize).map_err(failure)
    }

    async fn write(&self, memory: &Rc<Memory>, contents: &[u8]) -> Result<(), Failure> {
        memory.write(contents).map_err(failure)
    }

    async fn read(&self, memory: &Rc<Memory>) -> Result<Vec<u8>, Failure> {
        memory.read().map_err(failure)
    }

    fn precompile(&mut self, programs: &[&Program]) {
        let compiler = &self.compiler;
        self.batch = Batch::compile(programs, |program| compiler.compile(&program.source));
    }

    async fn compile(&self, program: &Program, tensors: &[Rc<Memory>]) -> Result<Kernel, Failure> {
        let image = self.batch.take(program).unwrap_or_else(|| self.compiler.compile(&program.source));
        let image = image.map_err(|message| Failure { kind: FailureKind::CompileError, message })?;
        Kernel::new(&image, program, tensors).map_err(failure)
    }
}

impl Memory {
    fn zeroed(bytes: usize) -> Result<Rc<Memory>, DriverError> {
        let bytes = bytes.next_multiple_of(4);
        // SAFETY: it is freed once, when it is dropped.
        let memory = Memory { address: unsafe { result::malloc_sync(bytes) }?, bytes };
        memory.fill(0).map(|()| Rc::new(memory))
    }

    fn write(&self, contents: &[u8]) -> Result<(), DriverError> {
        assert!(contents.len() <= self.bytes);
        // SAFETY: it is at least as long.
        unsafe { result::memcpy_htod_sync(self.address, contents) }
    }

    fn read(&self) -> Result<Vec<u8>, DriverError> {
        let mut contents = vec![0; self.bytes];
        // SAFETY: it is as long.
        unsafe { result::memcpy_dtoh_sync(&mut contents, self.address) }.map(|()| contents)
    }

    fn fill(&self, word: u32) -> Result<(), DriverError> {
        // SAFETY: it is that long.
        unsafe { sys::cuMemsetD32_v2(self.address, word, self.bytes / 4) }.result()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: every launch has been waited for.
        _ = unsafe { result::free_sync(self.address) };
    }
}

/// Any error but these spoils the context for good.
fn failure(error: DriverError) -> Failure {
    use sys::CUresult::*;
    let is_refusal = matches!(
        error.0,
        CUDA_ERROR_OUT_OF_MEMORY
            | CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
            | CUDA_ERROR_INVALID_VALUE
            | CUDA_ERROR_NOT_FOUND
            | CUDA_ERROR_INVALID_IMAGE
            | CUDA_ERROR_INVALID_PTX
            | CUDA_ERROR_NO_BINARY_FOR_GPU
    );
    Failure::new(if is_refusal { FailureKind::Illegal } else { FailureKind::DeviceLost }, explain(error))
}

fn explain(error: DriverError) -> String {
    error.error_string().map_or_else(|_| format!("{:?}", error.0), |text| text.to_string_lossy().into())
}
