//! Loop IR to a program, and a program to an export.

mod export;

pub use export::{ImportError, MANIFEST_FILE, SCRIPT_FILE, SHADER_FILE, export, import};

use crate::lower::Lowered;
use crate::program::Program;

pub fn wgsl(_: &Lowered) -> Program {
    todo!()
}
