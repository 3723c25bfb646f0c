//! The CPU device: C is compiled to shared libraries, which run in this process on a pool of threads.

mod compiler;
mod export;
mod host;
mod kernel;
mod memory;
mod openmp;
mod topology;

pub use export::run_export;
pub use kernel::Kernel;
pub use memory::{Buffer, Edge};
pub use topology::allowed_cores;

use std::cell::OnceCell;
use std::rc::Rc;

use libloading::Library;

use super::batch::Batch;
use crate::emit::{cflags, template_cflags};
use crate::hardware::{Hardware, Target};
use crate::program::Program;
use crate::template::OpenMp;
use crate::trial::{Failure, FailureKind};
use compiler::Compiler;
use kernel::{Pool, Threads};
use openmp::Runtime;

/// A generated kernel calls no library, and linking without them is quicker. On ARM, atomics would call libgcc.
const FREESTANDING: &[&str] = match (cfg!(target_os = "linux"), cfg!(target_arch = "aarch64")) {
    (true, true) => &["-nostdlib", "-mno-outline-atomics"],
    (true, false) => &["-nostdlib"],
    (false, _) => &[],
};

pub struct Device {
    hardware: Hardware,
    compiler: Compiler,
    flags: Vec<String>,
    runs_templates: bool,
    pool: Rc<Pool>,
    /// Loaded for the first template that needs it.
    openmp: OnceCell<Result<Runtime, String>>,
    batch: Batch<Result<Library, String>>,
}

impl Device {
    /// Without `threads`, it has one for each core that this process may use, but for efficiency cores on macOS.
    pub fn open(threads: Option<u32>) -> Result<Device, String> {
        if cfg!(not(unix)) {
            return Err("CPU kernels need POSIX threads: on Windows, run the agent under WSL".into());
        }
        let (name, cpu) = host::describe(threads)?;
        let (compiler, flags) = (Compiler::find()?, cflags(&cpu));
        let pool = Rc::new(Pool::new(&compiler, &flags, cpu.threads)?);
        let (driver, emulated) = (compiler.version.clone(), super::emulator().is_some());
        let hardware = Hardware { name, driver, software: false, emulated, target: Target::Cpu(cpu) };
        let (openmp, batch) = Default::default();
        Ok(Device { hardware, compiler, flags, runs_templates: false, pool, openmp, batch })
    }

    pub fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    pub fn compile_as_templates(&mut self) {
        self.flags = template_cflags(self.hardware.cpu().expect("it is one"));
        self.runs_templates = true;
    }

    /// Compiles on every core at once, for [`Device::load`] to pick up.
    pub fn compile(&mut self, programs: &[&Program]) {
        let build = self.builder();
        self.batch = Batch::compile(programs, move |program| build(&program.source));
    }

    pub fn load(&self, program: &Program) -> Result<Kernel, Failure> {
        let uncompiled = |message| Failure { kind: FailureKind::CompileError, message };
        let threads = self.threads(&program.source).map_err(uncompiled)?;
        let library = self.batch.take(program).unwrap_or_else(|| self.builder()(&program.source));
        Kernel::new(library.map_err(uncompiled)?, program, threads).map_err(Failure::illegal)
    }

    fn builder(&self) -> impl Fn(&str) -> Result<Library, String> + Sync {
        let Device { compiler, flags, runs_templates, .. } = self;
        move |source| {
            if !runs_templates {
                return compiler.build(source, flags, FREESTANDING);
            }
            compiler.build(source, &[flags.clone(), OpenMp::of(source).flags()].concat(), &["-lm"])
        }
    }

    fn threads(&self, source: &str) -> Result<Threads, String> {
        let (pool, count) =
            (Threads::Pool(self.pool.clone()), self.hardware.cpu().expect("it is one").threads);
        let runtime = || self.openmp.get_or_init(|| Runtime::load(&self.compiler, count)).clone();
        match self.runs_templates.then(|| OpenMp::of(source)) {
            None | Some(OpenMp::Unneeded) => Ok(pool),
            Some(OpenMp::Serial) => runtime().map(|_| pool),
            Some(OpenMp::Parallel) => runtime().map(Threads::OpenMp),
        }
    }
}
