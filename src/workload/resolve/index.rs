//! Indices, which are the integer expressions that algebra can reason about, and the proof that a read is in range.

use super::scope::Resolver;
use crate::workload::error::{Result, fail};
use crate::workload::lexer::Literal;
use crate::workload::syntax::{Ast, AstKind, InfixOp, Subscript, VarBinding};
use crate::workload::{
    Atom, BinaryOp, Condition, DType, Extent, Gather, Index, Range, TensorId, Var, limits,
};

impl Resolver<'_> {
    /// Brings variables into scope.
    pub(super) fn bind(&mut self, bindings: &[VarBinding]) -> Result<Vec<Var>> {
        if let Some(extra) = bindings.get(limits::RANK) {
            let message = format!("one pair of brackets has a limit of {} variables", limits::RANK);
            return fail(&extra.name.place, message);
        }
        let outer = self.variables.len();
        for VarBinding { name, bound } in bindings {
            if self.integer_named(&name.text).is_some() {
                let kind = if self.size_named(&name.text).is_some() { "size" } else { "variable" };
                return fail(&name.place, format!("{name} is already defined, as a {kind}"));
            }
            let bound = self.extent(bound, &format!("the range of {name}"))?;
            let var = self.workload.bounds.declare(self.workload.variable_names.len() as u32, &bound);
            self.guards.extend(bound.has_length().then(|| (Condition::NonNegative(bound - var - 1), true)));
            self.variables.push(var);
            self.workload.variable_names.push(name.text.clone());
        }
        Ok(self.variables[outer..].to_vec())
    }

    pub(super) fn extent(&mut self, node: &Ast, what: &str) -> Result<Index> {
        let extent = self.size_value(node)?;
        let least =
            Some(extent.range()).filter(|range| range.min > 0).or_else(|| self.prover.range(&extent, &[]));
        let problem = match least.map_or(0, |range| range.min) {
            1.. => return Ok(extent),
            least if extent.has_length() => format!("a size that can be {least}"),
            0 => "a size of zero".into(),
            negative => format!("a negative size, {negative}"),
        };
        fail(&node.place, format!("{what} has {problem}: `{}` must be at least 1", self.source(node)))
    }

    /// An index that depends on sizes alone.
    pub(super) fn size_value(&mut self, node: &Ast) -> Result<Index> {
        let value = self.index(node)?;
        if !value.is_size() {
            let source = self.source(node);
            return fail(&node.place, format!("sizes and bounds must be constant, but `{source}` varies"));
        }
        Ok(value)
    }

    pub(super) fn index(&mut self, node: &Ast) -> Result<Index> {
        let index = match &node.kind {
            AstKind::Number(Literal { integer: Some(number), .. }) => (*number).into(),
            AstKind::Name(name) => self.scalar(name, node)?,
            AstKind::Size(size) => size.clone(),
            AstKind::Read(read) => self.gather(read)?,
            AstKind::Negate(operand) => -self.index(operand)?,
            AstKind::Call(function, arguments) => match (&*function.text, &arguments[..]) {
                ("min", [a, b]) => Index::binary(BinaryOp::Min, self.index(a)?, self.index(b)?),
                ("max", [a, b]) => Index::binary(BinaryOp::Max, self.index(a)?, self.index(b)?),
                _ => return self.not_an_index(node),
            },
            AstKind::Infix(InfixOp::Binary(op), operands) => {
                let [a, b] = &**operands;
                match op {
                    BinaryOp::Div | BinaryOp::Mod => self.divide(*op, a, b)?,
                    BinaryOp::ShiftLeft | BinaryOp::ShiftRight => self.shift(*op, a, b)?,
                    _ => Index::binary(*op, self.index(a)?, self.index(b)?),
                }
            }
            _ => return self.not_an_index(node),
        };
        self.fitting_unsigned(&[&index], node)?;
        self.fitting(index, node)
    }

    fn not_an_index(&self, node: &Ast) -> Result<Index> {
        let message = format!(
            "expected an integer, found `{}`: sizes and indices are made of whole numbers, reads of integer \
             tensors, `+ - * / % & | ^ << >>`, `min(a, b)` and `max(a, b)`",
            self.source(node)
        );
        fail(&node.place, message)
    }

    /// Refuses indices that meet in one operation, if one is a u32 and they might not all stay u32s.
    pub(super) fn fitting_unsigned(&self, indices: &[&Index], node: &Ast) -> Result<()> {
        let atoms = || indices.iter().flat_map(|index| index.terms()).map(|(atom, _)| atom);
        let is_unsigned = |atom: &Atom| {
            let mut found = false;
            atom.for_each_gather(&mut |gather| found |= gather.dtype == DType::U32);
            found && !atom.range().fits(DType::I32)
        };
        if atoms().any(is_unsigned) && !indices.iter().all(|index| index.range().fits(DType::U32)) {
            let message =
                format!("`{}` may leave the range of a u32: store it in a tensor first", self.source(node));
            return fail(&node.place, message);
        }
        atoms().try_for_each(|atom| match atom {
            Atom::Op(_, operands) => self.fitting_unsigned(&operands.each_ref(), node),
            Atom::Var(_) | Atom::Gather(_) | Atom::Length(_) => Ok(()),
        })
    }

    fn shift(&mut self, op: BinaryOp, number: &Ast, bits: &Ast) -> Result<Index> {
        let (a, b) = (self.index(number)?, self.index(bits)?);
        if !b.range().is_within(32) {
            let (Range { min, max }, source) = (b.range(), self.source(bits));
            let message = format!("an index shifts by 0 to 31, but `{source}` runs from {min} to {max}");
            return fail(&bits.place, message);
        }
        Ok(Index::binary(op, a, b))
    }

    /// Refuses an index that a kernel could not add up in an i32, in whatever order.
    pub(super) fn fitting(&self, index: Index, node: &Ast) -> Result<Index> {
        let fits = |number: i64| number.unsigned_abs() <= i32::MAX as u64;
        let (mut lowest, mut highest) = (index.offset().min(0), index.offset().max(0));
        for (atom, factor) in index.terms().iter().filter(|(atom, _)| !atom.has_gather()) {
            let Range { min, max } = BinaryOp::Mul.range(atom.range(), Range::of(*factor));
            lowest = lowest.saturating_add(min.min(0));
            highest = highest.saturating_add(max.max(0));
        }
        if fits(lowest) && fits(highest) && index.terms().iter().all(|(_, factor)| fits(*factor)) {
            return Ok(index);
        }
        self.too_large(node)
    }

    pub(super) fn too_large<T>(&self, node: &Ast) -> Result<T> {
        fail(&node.place, format!("`{}` is too large: it must fit a 32-bit integer", self.source(node)))
    }

    fn divide(&mut self, op: BinaryOp, dividend: &Ast, divisor: &Ast) -> Result<Index> {
        let (a, b) = (self.index(dividend)?, self.index(divisor)?);
        match b.as_constant() {
            Some(0) => fail(&divisor.place, format!("division by zero: `{}` is 0", self.source(divisor))),
            Some(..0) if op == BinaryOp::Div => Ok(Index::binary(op, -a, -b)),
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

    fn gather(&mut self, read: &Subscript) -> Result<Index> {
        let name = &read.tensor;
        let dtype = self.workload.tensor(self.tensor(name)?).dtype;
        if !dtype.is_integer() {
            return fail(&name.place, format!("expected an integer, but {name} is an `{dtype}` tensor"));
        }
        let (tensor, indices) = self.access(read)?;
        let fallback = read.fallback.as_ref().map(|fallback| self.index(fallback)).transpose()?;
        Ok(Gather { tensor, dtype, indices, fallback }.into())
    }

    /// The tensor and the indices of a read, which are in range unless it has a fallback.
    pub(super) fn access(&mut self, read: &Subscript) -> Result<(TensorId, Vec<Index>)> {
        let id = self.tensor(&read.tensor)?;
        self.deepest_chain_read = self.deepest_chain_read.max(self.chain_depths[id.0]);
        let shape = self.workload.tensor(id).extents.clone();
        if shape.len() != read.indices.len() {
            return rank_mismatch(read, shape.len());
        }
        let mut indices = Vec::new();
        for (dimension, (node, extent)) in read.indices.iter().zip(shape).enumerate() {
            let mut index = self.index(node)?;
            if read.fallback.is_none() && !self.workload.bounds.keeps_within(&index, &extent) {
                let (most, room) = (extent.range().max, extent.clone() - index.clone());
                let is_below = !extent.has_length()
                    || self.range_here(&room, node, |room| room.min > 0)?.is_none_or(|room| room.min > 0);
                match self.range_here(&index, node, |range| range.is_within(most))? {
                    Some(range) if range.is_within(most) && is_below => {}
                    Some(range) => return self.out_of_range(read, dimension, &extent, &index, range),
                    // The read is never reached, but compilers refuse a constant index out of range.
                    None => index = Index::default(),
                }
            }
            indices.push(index);
        }
        Ok((id, indices))
    }

    /// Whether an index is proven to be in `0..extent` here.
    pub(super) fn is_below(&mut self, index: &Index, extent: &Index, node: &Ast) -> Result<bool> {
        let mut is_natural = |index: &Index| {
            Ok(self.range_here(index, node, |range| range.min >= 0)?.is_none_or(|range| range.min >= 0))
        };
        Ok(is_natural(index)? && is_natural(&(extent.clone() - index - 1))?)
    }

    /// The range of an index, narrowed by the enclosing guards unless it `suffices` without them.
    /// `None` if this place is never reached.
    fn range_here(
        &mut self,
        index: &Index,
        node: &Ast,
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
        read: &Subscript,
        dimension: usize,
        extent: &Index,
        index: &Index,
        range: Range,
    ) -> Result<T> {
        let node = &read.indices[dimension];
        let reach = match range {
            _ if extent.has_length() && range.min >= 0 => "passes that at some length".into(),
            Range { min, max } if min == max => format!("is {min}"),
            Range { min, max } => format!("runs from {min} to {max}"),
        };
        let advice = if index.has_gather() {
            "a tensor can hold any value of its type, so add a fallback with `??`, guard the read with an `if`, \
             or clamp the index with `min` and `max`"
        } else {
            "add a fallback with `??`, or put the read on the side of an `if` that guards it"
        };
        let message = format!(
            "this read of {} can go out of range: dimension {} runs from 0 to {}, but the index `{}` {reach}; {advice}",
            read.tensor,
            dimension + 1,
            Extent::of(&(extent.clone() - 1), &self.workload.sizes),
            self.source(node),
        );
        fail(&node.place, message)
    }
}

fn rank_mismatch<T>(read: &Subscript, rank: usize) -> Result<T> {
    let count = |n: usize, one: &str, many: &str| format!("{n} {}", if n == 1 { one } else { many });
    let (has, given) =
        (count(rank, "dimension", "dimensions"), count(read.indices.len(), "index", "indices"));
    fail(&read.tensor.place, format!("{} has {has}, but is read with {given}", read.tensor))
}
