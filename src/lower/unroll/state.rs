//! The state of the kernel that is being unrolled.

use rustc_hash::FxHashMap;

use super::values::Values;
use crate::lower::code::{Binding, Instruction, ValueId};
use crate::lower::level::Level;
use crate::lower::nest::KernelArray;
use crate::lower::proof::Trips;
use crate::schedule::Capabilities;
use crate::workload::{Atom, Read, TensorId, Var};

pub struct Unroller<'a> {
    pub arrays: &'a [KernelArray],
    pub capabilities: &'a Capabilities,
    /// The variable that runs across a vector, where indices can be vectors and loads need no alignment. Conditions on it
    /// become masks. Elsewhere each lane's index is computed alone.
    pub lane: Option<Var>,
    pub values: Values,
    /// The kernel's body, then that of each open loop.
    pub scopes: Vec<Vec<Instruction>>,
    /// Which values have a [`Instruction::Let`].
    pub emitted: Vec<bool>,
    pub vars: FxHashMap<Var, ValueId>,
    pub loops: Vec<Trips>,
    /// The values of atoms since the last loop began or ended. Nested gathers would otherwise take exponential time.
    pub atoms: FxHashMap<Atom, ValueId>,
    /// What each register tile holds now, a vector or a scalar at a time.
    pub tiles: FxHashMap<TensorId, Vec<ValueId>>,
    /// The first of the variables that carry a tile round a loop.
    pub carriers: FxHashMap<TensorId, usize>,
    pub variables: Vec<TensorId>,
    pub bindings: Vec<Binding>,
    /// Counts loop edges and barriers: wherever variables or workgroup memory may change.
    pub epoch: usize,
    /// The last barrier's epoch and depth. No load of workgroup memory moves above it.
    pub barrier: (usize, usize),
    /// The same for the loads of the read at hand, if too many of them would be hoisted.
    pub floor: (usize, usize),
    /// The statement's elements so far, by the read and the values of the variables that it uses.
    pub elements: FxHashMap<(*const Read, i64), ValueId>,
}

impl<'a> Unroller<'a> {
    pub fn new(arrays: &'a [KernelArray], capabilities: &'a Capabilities) -> Unroller<'a> {
        let has_lane = capabilities.has_integer_vectors && capabilities.has_unaligned_vectors;
        Unroller {
            arrays,
            capabilities,
            lane: has_lane.then(|| Level::Lane.var(0, capabilities.lanes)),
            values: Values::new(capabilities.has_integer_vectors),
            scopes: vec![Vec::new()],
            emitted: Vec::new(),
            vars: FxHashMap::default(),
            loops: Vec::new(),
            atoms: FxHashMap::default(),
            tiles: FxHashMap::default(),
            carriers: FxHashMap::default(),
            variables: Vec::new(),
            bindings: Vec::new(),
            epoch: 0,
            barrier: (0, 0),
            floor: (0, 0),
            elements: FxHashMap::default(),
        }
    }

    pub fn depth(&self) -> usize {
        self.scopes.len() - 1
    }

    pub fn push(&mut self, instruction: Instruction) {
        let depth = self.depth();
        self.scopes[depth].push(instruction);
    }

    /// Makes sure that a value is computed by now.
    pub fn emit(&mut self, value: ValueId) -> ValueId {
        self.emitted.resize(self.values.all.len(), false);
        // Chains of values are too long for recursion.
        let mut pending = vec![value];
        while let Some(&id) = pending.last() {
            let value = self.values.get(id);
            if let Some(&operand) = value.operands.iter().find(|operand| !self.emitted[operand.0]) {
                pending.push(operand);
                continue;
            }
            pending.pop();
            if !std::mem::replace(&mut self.emitted[id.0], true) && !value.op.is_name() {
                self.scopes[self.values.depth(id)].push(Instruction::Let(id));
                if let Some(array) = value.op.loaded_array() {
                    self.bind(array, self.arrays[array.0].width);
                }
            }
        }
        value
    }

    /// Notes that the kernel uses an array.
    pub fn bind(&mut self, array: TensorId, width: i64) {
        if !self.bindings.iter().any(|binding| binding.array == array) {
            self.bindings.push(Binding { array, width });
        }
    }
}
