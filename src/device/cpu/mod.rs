//! The CPU device: C is compiled to shared libraries, which run in this process on a pool of threads.

mod compiler;
mod export;
mod host;
mod kernel;
mod memory;

pub use export::run_export;
pub use host::allowed_cores;
pub use kernel::Kernel;
pub use memory::{Buffer, ColdMemory, Edge};

use std::rc::Rc;

use libloading::Library;

use super::batch::Batch;
use crate::emit::{cflags, template_cflags};
use crate::hardware::{Hardware, Target};
use crate::program::Program;
use crate::record::{Failure, FailureKind};
use compiler::Compiler;
use kernel::Pool;

/// A generated kernel calls no library, and linking without them is quicker.
const FREESTANDING: &[&str] = if cfg!(target_os = "linux") { &["-nostdlib"] } else { &[] };

pub struct Device {
    hardware: Hardware,
    compiler: Compiler,
    flags: Vec<String>,
    /// The flags that follow the source.
    libraries: &'static [&'static str],
    pool: Rc<Pool>,
    batch: Batch<Result<Library, String>>,
}

impl Device {
    /// With a thread on every core that this process may use, unless `threads` says fewer.
    pub fn open(threads: Option<u32>) -> Result<Device, String> {
        if cfg!(not(unix)) {
            return Err("CPU kernels need POSIX threads: on Windows, run the agent under WSL".into());
        }
        let (name, cpu) = host::describe(threads)?;
        let (compiler, flags) = (Compiler::find()?, cflags(&cpu));
        let pool = Rc::new(Pool::new(&compiler, &flags, cpu.threads)?);
        let (driver, emulated) = (compiler.version.clone(), super::emulator().is_some());
        let hardware = Hardware { name, driver, software: false, emulated, target: Target::Cpu(cpu) };
        Ok(Device { hardware, compiler, flags, libraries: FREESTANDING, pool, batch: Batch::default() })
    }

    pub fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    pub fn compile_as_templates(&mut self) {
        self.flags = template_cflags(self.hardware.cpu().expect("it is one"));
        self.libraries = &["-lm"];
    }

    /// Compiles on every core at once, for [`Device::load`] to pick up.
    pub fn compile(&mut self, programs: &[&Program]) {
        let Device { compiler, flags, libraries, .. } = &*self;
        self.batch = Batch::compile(programs, |source| compiler.build(source, flags, libraries));
    }

    pub fn load(&self, program: &Program) -> Result<Kernel, Failure> {
        let library = self
            .batch
            .take(program)
            .unwrap_or_else(|| self.compiler.build(&program.source, &self.flags, self.libraries));
        let library = library.map_err(|message| Failure { kind: FailureKind::CompileError, message })?;
        Kernel::new(library, program, self.pool.clone())
            .map_err(|message| Failure { kind: FailureKind::Illegal, message })
    }
}
