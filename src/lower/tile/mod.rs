//! Builds a loop nest for each root stage, with the stages fused into it.
//!
//! Placement follows demand. When a statement reads a stage that has no buffer, or a tensor that is
//! staged, the region read is computed in the outermost loop that determines it. So an epilogue's
//! reduction lands beside its register tile, a row's maximum outside the loop along the row, and a
//! staged tile inside the reduction loop.
//!
//! This is a recursion over the producers, and all of it is in this file. `reduce`, `shared` and `scratch` each make one
//! kind of tile, and are given the function that evaluates its elements.

mod builder;
mod combine;
mod keyed;
mod reduce;
mod scatter;
mod scratch;
mod shared;
mod span;

use std::sync::Arc;

use super::bind::{Bindings, bound, reads_mut};
use super::level::Level;
use super::mapping::AxisMapping;
use super::nest::{Assign, Block, KernelArray, Memory, Nest, Nests, Statement, working_type};
use super::region::{Region, are_near};
use super::view::View;
use crate::hardware::Result;
use crate::schedule::{
    Capabilities, Computation, Pipeline, Schedule, Stage, StageSchedule, Staging, plain_tiling,
};
use crate::workload::{DType, Expr, Index, LENGTHS, Read, Rewrite, Role, TensorId, Var};
use builder::{Binder, Context, LoopScope, MAX_TILES, NestBuilder};

pub fn tile(pipeline: &Pipeline, schedule: &Schedule, capabilities: &Capabilities) -> Result<Nests> {
    let buffer = |(stage, scheduled): (&Arc<Stage>, &StageSchedule)| KernelArray {
        name: stage.name.clone(),
        dtype: if stage.role == Role::Temporary {
            working_type(stage.dtype, capabilities)
        } else {
            stage.dtype
        },
        memory: Memory::Buffer(stage.role),
        view: View { ranged: pipeline.ranged_extents(stage), ..View::row_major(&stage.shape) },
        layout: None,
        width: if scheduled.vector_loads { capabilities.lanes } else { 1 },
    };
    let mut arrays: Vec<_> = pipeline.stages.iter().zip(schedule).map(buffer).collect();
    let stages = (0..pipeline.stages.len()).map(TensorId);
    let mut interface = Vec::from_iter(stages.filter(|&id| pipeline.stage(id).is_in_interface()));
    if pipeline.lengths > 0 {
        let (memory, view) = (Memory::Buffer(Role::Lengths), View::row_major(&[pipeline.lengths as i64]));
        interface.push(TensorId(arrays.len()));
        arrays.push(KernelArray {
            name: LENGTHS.into(),
            dtype: DType::I32,
            memory,
            view,
            width: 1,
            layout: None,
        });
    }
    let mut run = Vec::new();
    for &id in &pipeline.order {
        let Some(tiling) = &schedule[id.0].tiling else { continue };
        let (stage, bounds) = (pipeline.stage(id), &pipeline.bounds);
        let scatter = stage.scatter().zip(schedule[id.0].reduction.as_ref());
        let mut mapping = match scatter {
            Some((reduction, tiling)) => {
                let all = AxisMapping::new(
                    &plain_tiling(&stage.axes, bounds, false, capabilities),
                    bounds,
                    capabilities,
                );
                let indices = bound(&stage.axes, &all.bindings);
                run.push(all.copy(id, indices, reduction.op.identity(stage.dtype.arithmetic())));
                scatter::mapping(stage, reduction, tiling, bounds, capabilities)
            }
            None => AxisMapping::new(tiling, bounds, capabilities),
        };
        let mut builder = NestBuilder {
            pipeline,
            schedule,
            capabilities,
            last_array: arrays.len() + MAX_TILES,
            arrays: &mut arrays,
            invocations: mapping.invocations.clone(),
            subgroups: tiling.subgroups,
            prefetches: tiling.prefetch,
            scopes: (0..=mapping.loops.len()).map(|_| LoopScope::default()).collect(),
            context: Context { floor: 0, nesting: 0, staging: true, sharing: true, filling: None },
            members: Vec::new(),
        };
        builder.store(id, &mapping)?;
        while let Some(open) = mapping.loops.pop() {
            builder.close_loop(open, Vec::new());
        }
        let body = builder.scopes.pop().map(|scope| scope.finish(false)).unwrap_or_default();
        run.push(Nest { prefetches: tiling.prefetch, ..mapping.nest(id, body) });
    }
    Ok(Nests { arrays, interface, prepare: Vec::new(), run })
}

impl NestBuilder<'_> {
    /// Computes a root stage's tile, or a scatter's terms, into its buffer.
    fn store(&mut self, id: TensorId, mapping: &AxisMapping) -> Result<()> {
        let stage = self.pipeline.stage(id);
        let mut read = Read::new(id, bound(&stage.axes, &mapping.bindings));
        let store = match stage.scatter() {
            Some(scatter) => {
                let term = self.value(&scatter.term, &mapping.bindings, &mapping.block)?;
                let guards = [mapping.guards.clone(), self.arrays[id.0].view.guards(&read.indices)].concat();
                Statement::Assign(Assign {
                    update: Some(scatter.op),
                    guards,
                    ..Assign::new(id, read.indices, &mapping.block, term)
                })
            }
            None => {
                let indices = read.indices.clone();
                self.read_from_registers(&mut [&mut read], &mapping.block)?;
                for (member, tensor) in (1i64..).zip(std::mem::take(&mut self.members)) {
                    let indices = [&indices[..1], &[member.into()], &indices[2..]].concat();
                    self.push(mapping.store(id, indices, Expr::Read(Read { tensor, ..read.clone() })));
                }
                mapping.store(id, indices, Expr::Read(read))
            }
        };
        self.push(store);
        Ok(())
    }

    /// A stage's expression as a statement over `block` can use it. Whatever tiles it reads are
    /// computed first.
    fn value(&mut self, expr: &Expr, bindings: &[(Var, Index)], block: &Block) -> Result<Expr> {
        let mut value = Binder { builder: self, bindings }.expr(expr);
        let mut reads = Vec::new();
        reads_mut(&mut value, &mut reads);
        reads.retain(|read| self.staging(read) != Staging::None || !self.schedule[read.tensor.0].root);
        while !reads.is_empty() {
            let mut group = vec![reads.remove(0)];
            let first = group[0].clone();
            group.extend(reads.extract_if(.., |read| {
                read.tensor == first.tensor
                    && read.fallback == first.fallback
                    && are_near(&read.indices, &first.indices)
            }));
            match self.staging(&first) {
                Staging::None => self.read_from_registers(&mut group, block)?,
                Staging::Workgroup => self.read_from_workgroup(&mut group, Self::value)?,
                Staging::Quad => self.read_from_quad(&mut group, Self::compute)?,
                Staging::Box => self.read_from_box(&mut group, block, Self::value)?,
                Staging::Panels => {
                    group.into_iter().try_for_each(|read| self.read_from_panels(read, block, Self::value))?
                }
            }
        }
        Ok(value)
    }

    fn read_from_registers(&mut self, reads: &mut [&mut Read], reader: &Block) -> Result<()> {
        let is_inner = |var| Level::of(var) == Level::Unrolled;
        let cover = |view: &View, reads: &[&[Index]]| Region::cover(view, reads, is_inner, reader);
        self.read_from_tile(reads, Memory::Registers, cover, NestBuilder::compute)
    }

    /// Computes elements of a stage into registers.
    fn compute(&mut self, elements: &Read, block: &Block) -> Result<TensorId> {
        let stage = self.pipeline.stage(elements.tensor);
        let bindings: Bindings = stage.axes.iter().copied().zip(elements.indices.iter().cloned()).collect();
        let body = match &stage.computation {
            Computation::Map(body) => body,
            Computation::Reduce(reduction) => {
                return self.reduce(elements.tensor, reduction, &bindings, block, Self::value);
            }
            Computation::Given | Computation::Derived(_) => unreachable!("what is given is in a buffer"),
        };
        let value = self.value(body, &bindings, block)?;
        let value = match stage.dtype {
            dtype if dtype == dtype.widened() => value,
            narrow => Expr::Convert(narrow.arithmetic(), narrow, value.into()),
        };
        Ok(self.register_tile(elements.tensor, block, value))
    }
}
