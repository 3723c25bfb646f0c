//! Loop IR to a program, and a program to an export.

use crate::lower::Lowered;
use crate::program::Program;

pub fn wgsl(_: &Lowered) -> Program {
    todo!()
}
