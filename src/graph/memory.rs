//! A network's buffers. One that no later layer reads serves another tensor.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Plan, PlanTensor};
use crate::emit::Part;
use crate::program::{Buffer, Launch};
use crate::workload::{DType, LENGTHS, Role, context, ranged};

/// The bytes of a GPU's vector.
const VECTOR_BYTES: u64 = 16;

pub struct Memory<'a> {
    plan: &'a Plan,
    pub buffers: Vec<Buffer>,
    /// For each tensor, the last layer that uses it, and its buffer while it has one.
    lives: Vec<(usize, Option<usize>)>,
    /// By their bytes.
    free: BTreeSet<(u64, usize)>,
    /// The copies of weights, by the buffers that they are made from and by their layout.
    copies: BTreeMap<(Vec<usize>, Arc<str>), usize>,
}

impl<'a> Memory<'a> {
    pub fn new(plan: &'a Plan) -> Memory<'a> {
        let ports = plan.tensors.iter().filter(|tensor| tensor.role != Role::Temporary);
        let mut buffers = Vec::from_iter(
            ports.map(|PlanTensor { name, role, dtype, shape, .. }| Buffer::new(name, *role, *dtype, shape)),
        );
        // The ranges would allow more rows, but an export refuses a run that passes the context.
        for state in buffers.iter_mut().filter(|buffer| buffer.role == Role::State) {
            let rows = context(&plan.sizes).unwrap_or(state.shape[0]);
            *state =
                Buffer::new(&state.name, state.role, state.dtype, &[&[rows], &state.shape[1..]].concat());
        }
        let mut lives: Vec<_> =
            (0..plan.tensors.len()).map(|at| (0, (at < buffers.len()).then_some(at))).collect();
        for (at, layer) in plan.layers.iter().enumerate() {
            layer.operands.iter().for_each(|operand| lives[operand.tensor].0 = at);
        }
        let lengths = ranged(&plan.sizes).count() as i64;
        buffers.extend((lengths > 0).then(|| Buffer::new(LENGTHS, Role::Lengths, DType::I32, &[lengths])));
        Memory { plan, buffers, lives, free: BTreeSet::new(), copies: BTreeMap::new() }
    }

    /// A layer's launches on the network's buffers: those that prepare what no earlier layer has, and those of a run.
    /// Layers are served in order, for one bucket after another.
    pub fn serve(
        &mut self,
        layer: usize,
        Part { program: own, layouts }: &Part,
    ) -> (Vec<Launch>, Vec<Launch>) {
        let (operands, mut served, mut passing) = (&self.plan.layers[layer].operands, Vec::new(), Vec::new());
        let mut unprepared = Vec::new();
        for (at, buffer) in own.buffers.iter().enumerate() {
            let prepares = own.prepare.iter().find(|launch| launch.bindings.contains(&at));
            served.push(
                match (operands.get(at).map(|operand| operand.tensor), prepares.zip(layouts[at].clone())) {
                    (Some(tensor), _) => {
                        let (last, held) = self.lives[tensor];
                        let held = held.unwrap_or_else(|| self.take(self.plan.tensors[tensor].bytes()));
                        self.lives[tensor].1 = Some(held);
                        passing.extend(
                            (last == layer && self.buffers[held].role == Role::Temporary)
                                .then_some((held, Some(tensor))),
                        );
                        held
                    }
                    _ if buffer.role == Role::Lengths => self
                        .buffers
                        .iter()
                        .position(|own| own.role == Role::Lengths)
                        .expect("its tasks' sizes are its own"),
                    (None, Some((launch, layout))) => {
                        let sources =
                            launch.bindings.iter().filter(|&&own| own != at).map(|&own| served[own]);
                        *self.copies.entry((sources.collect(), layout)).or_insert_with(|| {
                            unprepared.push(launch);
                            self.buffers.push(buffer.clone());
                            self.buffers.len() - 1
                        })
                    }
                    (None, None) => {
                        passing.push((self.take(buffer.bytes), None));
                        passing[passing.len() - 1].0
                    }
                },
            );
        }
        for (held, tensor) in passing {
            self.free.insert((self.buffers[held].bytes, held));
            tensor.inspect(|&tensor| self.lives[tensor].1 = None);
        }
        let bound = |launch: &Launch| Launch {
            bindings: launch.bindings.iter().map(|&own| served[own]).collect(),
            ..launch.clone()
        };
        (unprepared.into_iter().map(bound).collect(), own.launches.iter().map(bound).collect())
    }

    /// The smallest free buffer that is large enough, or else the largest, which grows.
    fn take(&mut self, bytes: u64) -> usize {
        let found = self.free.range((bytes, 0)..).next().or(self.free.last()).copied();
        let (held, at) =
            found.inspect(|found| _ = self.free.remove(found)).unwrap_or((0, self.buffers.len()));
        let bytes = bytes.max(held).next_multiple_of(VECTOR_BYTES);
        let (name, shape) = (format!("activations {at}"), vec![bytes as i64 / 4]);
        let buffer = Buffer { name, role: Role::Temporary, dtype: DType::F32, shape, bytes, contents: None };
        self.buffers.splice(at..self.buffers.len().min(at + 1), [buffer]);
        at
    }
}
