//! Exact integer expressions, and the proof that a read is in range.

use super::Resolver;
use crate::workload::error::{Result, fail};
use crate::workload::syntax::{Access, Form, Node, Operator};
use crate::workload::{DType, Gather, Index, IndexOp, Range, TensorId};

impl Resolver<'_> {
    /// Whether [`Self::integer`] takes this form, which decides if a comparison is exact.
    pub(super) fn is_integer(&self, node: &Node) -> bool {
        match &node.form {
            Form::Number(digits) => digits.bytes().all(|digit| digit.is_ascii_digit()),
            Form::Name(_) => true,
            Form::Read(access) => {
                self.tensor_named(access.tensor.text).is_some_and(|id| self.holds_integers(id))
                    && access.fallback.iter().all(|fallback| self.is_integer(fallback))
            }
            Form::Call(function, arguments) => {
                matches!(function.text, "min" | "max") && arguments.iter().all(|node| self.is_integer(node))
            }
            Form::Negate(operand) => self.is_integer(operand),
            Form::Infix(Operator::Or | Operator::And | Operator::Compare(_), _) => false,
            Form::Infix(_, operands) => operands.iter().all(|node| self.is_integer(node)),
            Form::Not(_) | Form::If(_) | Form::Reduce(..) => false,
        }
    }

    pub(super) fn integer(&mut self, node: &Node) -> Result<Index> {
        let index = match &node.form {
            Form::Number(digits) if self.is_integer(node) => digits.parse().unwrap_or(i64::MAX).into(),
            Form::Name(name) => self.scalar(name, node)?,
            Form::Read(access) => self.gather(access)?,
            Form::Negate(operand) => -self.integer(operand)?,
            Form::Call(function, arguments) => match (function.text, &arguments[..]) {
                ("min", [a, b]) => Index::binary(IndexOp::Min, self.integer(a)?, self.integer(b)?),
                ("max", [a, b]) => Index::binary(IndexOp::Max, self.integer(a)?, self.integer(b)?),
                _ => return self.not_an_integer(node),
            },
            Form::Infix(operator, operands) => match (operator, &**operands) {
                (Operator::Add, [a, b]) => self.integer(a)? + self.integer(b)?,
                (Operator::Sub, [a, b]) => self.integer(a)? - self.integer(b)?,
                (Operator::Mul, [a, b]) => Index::binary(IndexOp::Mul, self.integer(a)?, self.integer(b)?),
                (Operator::Div, [a, b]) => self.divide(IndexOp::Div, a, b)?,
                (Operator::Mod, [a, b]) => self.divide(IndexOp::Mod, a, b)?,
                _ => return self.not_an_integer(node),
            },
            _ => return self.not_an_integer(node),
        };
        self.fitting(index, node)
    }

    fn not_an_integer(&self, node: &Node) -> Result<Index> {
        let message = format!(
            "expected an integer, found `{}`: sizes, indices and the operands of `%` are made of whole \
             numbers, `+ - * / %`, `min(a, b)` and `max(a, b)`",
            self.source(node)
        );
        fail(&node.place, message)
    }

    /// Refuses an index that a kernel could not add up in an i32, in whatever order.
    pub(super) fn fitting(&self, index: Index, node: &Node) -> Result<Index> {
        let fits = |number: i64| number.unsigned_abs() <= i32::MAX as u64;
        let (mut lowest, mut highest) = (index.offset().min(0), index.offset().max(0));
        for (atom, factor) in index.terms().iter().filter(|(atom, _)| !atom.has_gather()) {
            let Range { min, max } = IndexOp::Mul.range(atom.range(), Range { min: *factor, max: *factor });
            lowest = lowest.saturating_add(min.min(0));
            highest = highest.saturating_add(max.max(0));
        }
        if fits(lowest) && fits(highest) && index.terms().iter().all(|(_, factor)| fits(*factor)) {
            return Ok(index);
        }
        fail(&node.place, format!("`{}` is too large: it must fit a 32-bit integer", self.source(node)))
    }

    fn divide(&mut self, op: IndexOp, dividend: &Node, divisor: &Node) -> Result<Index> {
        let (a, b) = (self.integer(dividend)?, self.integer(divisor)?);
        match b.as_constant() {
            Some(0) => fail(&divisor.place, format!("division by zero: `{}` is 0", self.source(divisor))),
            Some(..0) if op == IndexOp::Div => Ok(Index::binary(op, -a, -b)),
            Some(..0) => Ok(-Index::binary(op, -a, -b)),
            _ => match self.range_here(&b, divisor, |range| range.min > 0)? {
                Some(Range { min: min @ ..=0, max }) => {
                    let source = self.source(divisor);
                    let message =
                        format!("a divisor must be positive, but `{source}` runs from {min} to {max}");
                    fail(&divisor.place, message)
                }
                _ => Ok(Index::binary(op, a, b)),
            },
        }
    }

    fn gather(&mut self, access: &Access) -> Result<Index> {
        let name = &access.tensor;
        if !self.holds_integers(self.tensor(name)?) {
            return fail(&name.place, format!("expected an integer, but {name} is not an `i32` tensor"));
        }
        let (tensor, indices) = self.access(access)?;
        let fallback = access.fallback.as_ref().map(|fallback| self.integer(fallback)).transpose()?;
        Ok(Gather { tensor, indices, fallback }.into())
    }

    fn holds_integers(&self, id: TensorId) -> bool {
        self.workload.tensor(id).dtype == DType::I32
    }

    /// The tensor and the indices of a read, which are in range unless it has a fallback.
    pub(super) fn access(&mut self, access: &Access) -> Result<(TensorId, Vec<Index>)> {
        let id = self.tensor(&access.tensor)?;
        self.deepest_chain_read = self.deepest_chain_read.max(self.chain_depths[id.0]);
        let shape = self.workload.tensor(id).shape.clone();
        if shape.len() != access.indices.len() {
            return rank_mismatch(access, shape.len());
        }
        let mut indices = Vec::new();
        for (dimension, (node, extent)) in access.indices.iter().zip(shape).enumerate() {
            let mut index = self.integer(node)?;
            if access.fallback.is_none() {
                match self.range_here(&index, node, |range| range.is_within(extent))? {
                    Some(range) if range.is_within(extent) => {}
                    Some(range) => return self.out_of_range(access, dimension, extent, &index, range),
                    // The read is never reached, but compilers refuse a constant index out of range.
                    None => index = Index::default(),
                }
            }
            indices.push(index);
        }
        Ok((id, indices))
    }

    /// The range of an index, narrowed by the enclosing guards unless it `suffices` without them.
    /// `None` if this place is never reached.
    fn range_here(
        &mut self,
        index: &Index,
        node: &Node,
        suffices: impl Fn(Range) -> bool,
    ) -> Result<Option<Range>> {
        if suffices(index.range()) {
            return Ok(Some(index.range()));
        }
        match self.prover.range(index, &self.guards) {
            Some(range) if !suffices(range) && self.prover.is_exhausted() => {
                let source = self.source(node);
                fail(
                    &node.place,
                    format!("bounding `{source}` is past the limit on proofs; simplify it or its guards"),
                )
            }
            range => Ok(range),
        }
    }

    fn out_of_range<T>(
        &self,
        access: &Access,
        dimension: usize,
        extent: i64,
        index: &Index,
        range: Range,
    ) -> Result<T> {
        let node = &access.indices[dimension];
        let reach = match range {
            Range { min, max } if min == max => format!("is {min}"),
            Range { min, max } => format!("runs from {min} to {max}"),
        };
        let advice = if index.has_gather() {
            "an i32 tensor can hold any value, so add a fallback with `??`, guard the read with an `if`, \
             or clamp the index with `min` and `max`"
        } else {
            "add a fallback with `??`, or put the read on the side of an `if` that guards it"
        };
        let message = format!(
            "this read of {} can go out of range: dimension {} runs from 0 to {}, but the index `{}` {reach}; {advice}",
            access.tensor,
            dimension + 1,
            extent - 1,
            self.source(node),
        );
        fail(&node.place, message)
    }
}

fn rank_mismatch<T>(access: &Access, rank: usize) -> Result<T> {
    let count = |n: usize, one: &str, many: &str| format!("{n} {}", if n == 1 { one } else { many });
    let (has, given) =
        (count(rank, "dimension", "dimensions"), count(access.indices.len(), "index", "indices"));
    fail(&access.tensor.place, format!("{} has {has}, but is read with {given}", access.tensor))
}
