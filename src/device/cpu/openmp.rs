//! OpenMP's library, and the team of threads that a template's parallel regions run on.

use std::ffi::c_int;

use super::compiler::{Compiler, function};
use crate::template::OpenMp;

#[derive(Clone, Copy)]
pub struct Runtime {
    threads: c_int,
    start: unsafe extern "C" fn(c_int) -> c_int,
    stop: unsafe extern "C" fn(),
}

/// Its threads go idle with it.
pub struct Team {
    size: c_int,
    stop: unsafe extern "C" fn(),
}

impl Runtime {
    pub fn load(compiler: &Compiler, threads: u32) -> Result<Runtime, String> {
        let flags = OpenMp::Parallel.flags();
        let library = compiler.build(include_str!("openmp.c"), &flags, &["-D_GNU_SOURCE"]).map_err(|cause| {
            format!(
                "the template uses OpenMP, which {} lacks: install libomp (`libomp-dev` on Debian), or set CC to gcc; {cause}",
                compiler.version
            )
        })?;
        // OpenMP's own library would otherwise be unloaded with the last kernel, under its threads.
        let library = Box::leak(Box::new(library));
        // SAFETY: the types are those of openmp.c.
        let runtime = unsafe {
            function::<unsafe extern "C" fn()>(library, "team_note_settings")?();
            let (start, stop) = (function(library, "team_start")?, function(library, "team_stop")?);
            Runtime { threads: threads as c_int, start, stop }
        };
        match runtime.team().size {
            size if size == runtime.threads => Ok(runtime),
            size => Err(format!(
                "OpenMP starts {size} of the device's {threads} threads: unset OMP_THREAD_LIMIT and OMP_MAX_ACTIVE_LEVELS, or pass --threads {size}"
            )),
        }
    }

    /// For the parallel regions of the calling thread.
    pub fn team(self) -> Team {
        // SAFETY: its library is never unloaded.
        Team { size: unsafe { (self.start)(self.threads) }, stop: self.stop }
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        // SAFETY: likewise, and nothing runs.
        unsafe { (self.stop)() }
    }
}
