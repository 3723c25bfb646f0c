//! Schedule to loop IR.

use crate::hardware::Hardware;
use crate::space::{Axis, Description, Parameters, Point, Rng, Space};
use crate::workload::Workload;

/// The schedules of one workload on one device.
pub struct KernelSpace;

/// A scheduled workload in the loop IR.
pub struct Lowered;

/// No schedule of the workload fits the device.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unfit(pub String);

impl KernelSpace {
    pub fn new(_: &Workload, _: &Hardware) -> Result<KernelSpace, Unfit> {
        todo!()
    }

    pub fn lower(&self, _: &Point) -> Result<Lowered, Unfit> {
        todo!()
    }
}

impl Space for KernelSpace {
    fn axes(&self) -> &[Axis] {
        todo!()
    }
    fn default_point(&self) -> Point {
        todo!()
    }
    fn describe(&self, _: &Point) -> Option<Description> {
        todo!()
    }
    fn sample(&self, _: &mut Rng) -> Point {
        todo!()
    }
    fn mutate(&self, _: &Point, _: &mut Rng) -> Point {
        todo!()
    }
    fn neighbours(&self, _: &Point) -> Vec<Point> {
        todo!()
    }
    fn sketch(&self, _: &Point) -> String {
        todo!()
    }
    fn parameters(&self, _: &Point) -> Parameters {
        todo!()
    }
    fn point(&self, _: &Parameters) -> Option<Point> {
        todo!()
    }
}
