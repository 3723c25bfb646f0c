//! What an expression costs, and which accesses it makes.

use super::state::{ACCESS_CODE, AccessGroup, Counter, Dependence};
use crate::lower::level::{Level, is_lane, is_unrolled, lane_stride};
use crate::lower::proof::is_non_negative;
use crate::workload::{Atom, BinaryOp, Condition, DType, Expr, Index, Read, TensorId, UnaryOp};

impl Counter<'_> {
    pub fn expr(&mut self, expr: &Expr) -> Dependence {
        let (varies, special) = match expr {
            Expr::Const(_) => return Dependence::default(),
            Expr::Int(index) if index.terms().is_empty() => return Dependence::default(),
            Expr::Convert(_, to, operand) => (self.expr(operand), f64::from(*to == DType::F16)),
            Expr::Read(read) => return self.read(read),
            Expr::Int(index) => (self.index(index), 0.0),
            Expr::Unary(op, operand) => (self.expr(operand), special_steps(*op)),
            Expr::Binary(op, a, b) => {
                let (a, b) = (self.expr(a), self.expr(b));
                let special = match op {
                    BinaryOp::Div | BinaryOp::Mod => 0.5,
                    BinaryOp::Pow | BinaryOp::Fmod => 3.0,
                    _ => 0.0,
                };
                (a.with(b), special)
            }
            Expr::If(condition, a, b) => {
                if let Some(unrolled) = self.settled_by_unrolling(condition) {
                    return unrolled.with(self.expr(a)).with(self.expr(b));
                }
                let varies = self.condition(condition).with(self.expr(a)).with(self.expr(b));
                self.counts.selects += self.operations(varies, 2.0);
                return varies;
            }
            Expr::Reduce(..) | Expr::Rank(_) => unreachable!("a nest's expressions hold no reduction"),
        };
        let runs = self.operations(varies, 1.0 + special * 2.0 * ACCESS_CODE);
        self.counts.arithmetic += runs;
        self.counts.special += runs * special;
        varies
    }

    /// What a condition depends on, if every copy of it is a constant.
    fn settled_by_unrolling(&self, condition: &Condition) -> Option<Dependence> {
        let Condition::NonNegative(index) = condition else { return None };
        let is_open = |var| Level::of(var) != Level::Unrolled || Some(var) == self.vector;
        (!index.uses(is_open) && !index.has_gather()).then(|| Dependence::of_index(index))
    }

    fn condition(&mut self, condition: &Condition) -> Dependence {
        let varies = match condition {
            Condition::NonNegative(index) => self.index(index),
            Condition::Compare(_, _, a, b) => self.expr(a).with(self.expr(b)),
            Condition::And(a, b) | Condition::Or(a, b) => self.condition(a).with(self.condition(b)),
            Condition::Not(operand) => self.condition(operand),
        };
        self.counts.integer += self.operations(varies, 1.0);
        varies
    }

    /// Counts the parts that are not linear. The linear part costs about one addition an access.
    fn index(&mut self, index: &Index) -> Dependence {
        let mut all = Dependence::default();
        for (atom, _) in index.terms() {
            let varies = match atom {
                Atom::Var(var) => Dependence::of(self.vector.filter(|_| is_lane(*var)).unwrap_or(*var)),
                Atom::Length(_) => Dependence::default(),
                Atom::Op(_, operands) => {
                    let varies = self.index(&operands[0]).with(self.index(&operands[1]));
                    self.counts.integer += 3.0 * self.operations(varies, 3.0);
                    varies
                }
                Atom::Gather(gather) => self.group(gather.tensor, &gather.indices, gather.fallback.is_some()),
            };
            all = all.with(varies);
        }
        all
    }

    fn read(&mut self, read: &Read) -> Dependence {
        let Some(&depth) = self.depths.get(&read.tensor) else {
            let guarded =
                read.fallback.is_some() && !self.arrays[read.tensor.0].view.guards(&read.indices).is_empty();
            return self.group(read.tensor, &read.indices, guarded);
        };
        let varies = read
            .indices
            .iter()
            .fold(Dependence { unrolled: 0, depth }, |all, index| all.with(self.index(index)));
        if self.capabilities.has_vector_registers {
            self.register_read(read, varies);
        }
        if depth < self.depth() {
            self.hoisted += self.copies(varies).min(self.arrays[read.tensor.0].elements() as f64);
        }
        varies
    }

    /// Adds an access to the group that it belongs to.
    pub fn group(&mut self, array: TensorId, coordinates: &[Index], guarded: bool) -> Dependence {
        let by_lane = self.by_lane(coordinates);
        let view = &self.arrays[array.0].view;
        let address = view.address(&by_lane);
        let varies = self.index(&address);
        let (unrolled, base) = address.partition(|atom, _| is_unrolled(atom));
        let mut offsets = vec![base.offset()];
        for (atom, step) in unrolled.terms() {
            offsets = (0..=atom.range().max)
                .flat_map(|at| offsets.iter().map(move |offset| offset + at * step))
                .collect();
        }
        let base = base.clone() - base.offset();
        match self.groups.iter_mut().find(|group| group.array == array && group.base == base) {
            Some(group) => group.offsets.extend(offsets),
            None => {
                let mut guards = if self.core.is_some() { view.guards(&by_lane) } else { Vec::new() };
                guards.retain(|guard| !is_non_negative(guard, &self.proven));
                let may_overrun = !guards.is_empty();
                if base.uses(is_lane) {
                    guards.iter().for_each(|guard| self.masks(guard));
                }
                let run = self.transposed_run(array, coordinates, &base);
                let own = &self.arrays[array.0];
                let word = match self.dot {
                    Some(along) if own.holds_words(coordinates, along, self.vector, self.capabilities) => {
                        along.extent
                    }
                    None if own.dtype.is_narrow()
                        && lane_stride(&base).is_some_and(|(stride, _)| stride == own.dtype.per_word()) =>
                    {
                        own.dtype.per_word()
                    }
                    _ => 1,
                };
                self.groups.push(AccessGroup { array, base, offsets, guarded, may_overrun, run, word });
            }
        }
        varies
    }
}

/// Roughly how many exponentials an operation is worth.
fn special_steps(op: UnaryOp) -> f64 {
    match op {
        UnaryOp::Neg | UnaryOp::Abs | UnaryOp::Floor | UnaryOp::Round | UnaryOp::IsNan => 0.0,
        UnaryOp::Sqrt | UnaryOp::Rsqrt => 0.5,
        UnaryOp::Exp | UnaryOp::Log | UnaryOp::Sin | UnaryOp::Cos => 1.0,
        UnaryOp::Tanh | UnaryOp::Erf | UnaryOp::Sigmoid | UnaryOp::Log1p | UnaryOp::Expm1 => 2.0,
    }
}
