//! Loop IR to a program, and a program to an export.

mod buffers;
mod c;
mod cuda;
mod export;
mod interface;
mod walker;
mod wgsl;

pub use c::{POOL, cflags, template_cflags};
pub use export::{DEFAULT_PREFIX, Export, FORMAT, ImportError, MANIFEST_FILE, Manifest, source_file};

use crate::hardware::Target;
use crate::lower::Lowered;
use crate::program::Program;

/// In the language of the device that it was lowered for.
pub fn program(lowered: &Lowered) -> Program {
    match &lowered.hardware.target {
        Target::WebGpu(gpu) => wgsl::wgsl(lowered, gpu),
        Target::Cuda(_) => cuda::cuda(lowered),
        Target::Cpu(_) => c::c(lowered),
        Target::Recording => unreachable!("nothing is generated for a recording"),
    }
}
