//! What can be tuned.

use crate::emit;
use crate::lower::KernelSpace;
use crate::program::Program;
use crate::record::{Failure, FailureKind, source_hash, unlowered_hash};
use crate::space::{Point, Space};

/// A space whose points are programs.
pub trait Problem: Space {
    fn program(&self, point: &Point) -> Result<Program, Failure>;
}

impl Problem for KernelSpace {
    fn program(&self, point: &Point) -> Result<Program, Failure> {
        let lowered = self
            .lower(point)
            .map_err(|unfit| Failure { kind: FailureKind::Illegal, message: unfit.to_string() })?;
        Ok(Program { schedule: self.parameters(point), ..emit::program(&lowered) })
    }
}

/// A point's program, and the hash under which the log knows it.
pub fn hashed_program(problem: &impl Problem, point: &Point) -> (String, Result<Program, Failure>) {
    let program = problem.program(point);
    (program.as_ref().map_or_else(|_| unlowered_hash(&problem.parameters(point)), source_hash), program)
}
