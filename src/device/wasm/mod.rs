//! The processor under the page or under Node, through the JavaScript engine's own compiler of wasm.

mod kernel;
mod runner;

use std::rc::Rc;

pub use kernel::Kernel;
pub use runner::Runners;

use super::{Accelerator, Clock, DeviceKind, Kernel as _, user_agent};
use crate::emit;
use crate::hardware::{Cpu, Engine, Hardware, Isa, Target};
use crate::program::Program;
use crate::trial::Failure;
use runner::{Runner, RunnerFacts, RunnerRequest, number};

/// No engine tells the sizes of the caches. Few processors have less than this for a thread.
const CACHE_BYTES: [u32; 3] = [32 << 10, 512 << 10, 2 << 20];

pub struct Device {
    runners: Runners,
    runner: Rc<Runner>,
    hardware: Hardware,
    clock: Clock,
    /// Why it has fewer threads than it should.
    pub shortfall: Option<String>,
}

/// A part of the runner's memory.
pub struct Buffer {
    runner: Rc<Runner>,
    address: u32,
    bytes: u32,
}

impl Device {
    pub async fn open(runners: &Runners, threads: Option<u32>) -> Result<Device, String> {
        let runner = Runner::start(runners);
        let facts = runner.ask(RunnerRequest::Open { threads }).await.map_err(|failure| failure.message)?;
        let RunnerFacts { processor, is_x86, engine, relaxed_simd, threads, tick, shortfall } =
            serde_wasm_bindgen::from_value(facts).expect("they have that type");
        let cpu = Cpu {
            isa: if is_x86 { Isa::Sse2 } else { Isa::Neon },
            vector_bits: 128,
            fma_latency: 4,
            threads,
            cache_bytes: CACHE_BYTES,
            cache_line_bytes: 64,
            byte_dot: false,
        };
        let hardware = Hardware {
            name: format!("{processor}, wasm with {}SIMD", if relaxed_simd { "relaxed " } else { "" }),
            driver: user_agent::product(engine),
            software: false,
            emulated: false,
            target: Target::Wasm(Engine { cpu, relaxed_simd }),
        };
        let (runners, clock) = (runners.clone(), Clock::with_tick(tick));
        let device = Device { runners, runner: runner.into(), hardware, clock, shortfall };
        // An engine that optimises nothing is refused here, and not in every trial.
        let idle = device.compile(&emit::idle_wasm(), &[]).await.map_err(|failure| failure.message)?;
        idle.ready_for_timing(None).await.map_err(|failure| failure.message)?;
        Ok(device)
    }
}

impl Accelerator for Device {
    type Buffer = Rc<Buffer>;
    type Kernel = Kernel;

    const IS_ISOLATED: bool = true;

    fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    fn clock(&self) -> Clock {
        self.clock
    }

    fn device_kind(&self) -> DeviceKind {
        DeviceKind::Cpu
    }

    fn gpu_id(&self) -> Option<String> {
        None
    }

    fn max_buffer_bytes(&self) -> u64 {
        Engine::MAX_BUFFER_BYTES
    }

    async fn reopen(&self) -> Result<Device, String> {
        Device::open(&self.runners, self.hardware.cpu().map(|cpu| cpu.threads)).await
    }

    async fn allocate(&self, bytes: u64) -> Result<Rc<Buffer>, Failure> {
        let bytes = bytes.next_multiple_of(4) as u32;
        let address = number(self.runner.ask(RunnerRequest::Allocate { bytes }).await?) as u32;
        Ok(Buffer { runner: self.runner.clone(), address, bytes }.into())
    }

    async fn write(&self, buffer: &Rc<Buffer>, contents: &[u8]) -> Result<(), Failure> {
        let request = RunnerRequest::Write { address: buffer.address, contents: contents.into() };
        self.runner.ask(request).await.map(drop)
    }

    async fn read(&self, buffer: &Rc<Buffer>) -> Result<Vec<u8>, Failure> {
        let bytes =
            self.runner.ask(RunnerRequest::Read { address: buffer.address, bytes: buffer.bytes }).await?;
        Ok(js_sys::Uint8Array::from(bytes).to_vec())
    }

    async fn compile(&self, program: &Program, tensors: &[Rc<Buffer>]) -> Result<Kernel, Failure> {
        let mut buffers = tensors.to_vec();
        for temporary in &program.buffers[tensors.len()..] {
            buffers.push(self.allocate(temporary.bytes).await?);
        }
        Kernel::new(self.runner.clone(), program, buffers).await
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        _ = self.runner.send(RunnerRequest::Free { address: self.address }, runner::LONGEST_SECONDS);
    }
}
