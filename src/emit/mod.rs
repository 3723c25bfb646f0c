//! Prints the loop IR as a program in the language of its device, and packages a program as an export.

mod buffers;
mod c;
mod cuda;
mod export;
mod interface;
mod manifest;
mod script;
mod walker;
mod wasm;
mod wgsl;

pub use c::{POOL, cflags, template_cflags};
pub use export::{DEFAULT_PREFIX, Export, FALLBACK_FILE, MANIFEST_FILE, WEIGHTS_FILE, source_file};
pub use manifest::{FIXED_FORMAT, FORMAT, ImportError, Manifest};
pub use wasm::idle as idle_wasm;

use std::sync::Arc;

use crate::hardware::Target;
use crate::lower::{Kernel, Lowered};
use crate::program::{Launch, Program};
use buffers::Buffers;

/// A translation unit, which gathers kernels into one source.
trait Unit<'a> {
    fn kernel(&mut self, lowered: &'a Lowered, kernel: &'a Kernel, buffers: &mut Buffers) -> Launch;

    /// A program with only the source, and what that needs of a device.
    fn finish(self) -> Program;
}

/// The buffers and launches of one of the programs that share a source.
pub struct Part {
    pub program: Program,
    /// For each buffer that is a copy, what says which element lies where.
    pub layouts: Vec<Option<Arc<str>>>,
}

/// The program in the language of the device that it was lowered for.
pub fn program(lowered: &Lowered) -> Program {
    let (source, mut parts) = programs(std::slice::from_ref(lowered));
    let Program { buffers, prepare, launches, .. } = parts.remove(0).program;
    Program { buffers, prepare, launches, ..source }
}

/// One program with the source of them all, and the part of each.
pub fn programs(all: &[Lowered]) -> (Program, Vec<Part>) {
    match &all[0].hardware.target {
        Target::WebGpu(gpu) => gather(wgsl::Module::new(&all[0], gpu), all),
        Target::Cuda(_) => gather(cuda::Source::new(&all[0]), all),
        Target::Cpu(_) => gather(c::Source::new(&all[0]), all),
        Target::Wasm(engine) => gather(wasm::Module::new(engine.relaxed_simd), all),
        Target::Recording => unreachable!("nothing is generated for a recording"),
    }
}

fn gather<'a>(mut unit: impl Unit<'a>, all: &'a [Lowered]) -> (Program, Vec<Part>) {
    let part = |lowered: &'a Lowered| {
        let mut buffers = Buffers::new(lowered);
        let [prepare, launches] = [&lowered.prepare, &lowered.run]
            .map(|kernels| kernels.iter().map(|kernel| unit.kernel(lowered, kernel, &mut buffers)).collect());
        let program = Program { buffers: buffers.describe(), prepare, launches, ..Program::default() };
        Part { program, layouts: buffers.layouts() }
    };
    let parts = all.iter().map(part).collect();
    (unit.finish(), parts)
}
