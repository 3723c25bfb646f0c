//! Integer values, and whether each operation on them is signed.

use super::scope::Resolver;
use crate::workload::error::{Result, fail};
use crate::workload::syntax::{Ast, AstKind, InfixOp, Reduction, Subscript, VarBinding};
use crate::workload::{
    Arithmetic, BinaryOp, DType, Expr, Index, Range, Ranking, Read, ReduceOp, UnaryOp, product,
};

pub(super) struct Integer {
    pub expr: Expr,
    pub arithmetic: Arithmetic,
    /// Bounds on the value, which always fit the arithmetic.
    range: Range,
}

impl Integer {
    fn of_type(expr: Expr, dtype: DType) -> Integer {
        Integer { expr, arithmetic: dtype.arithmetic(), range: dtype.range() }
    }

    /// A result that may not fit its arithmetic wraps round, and so may be anything.
    fn new(expr: Expr, arithmetic: Arithmetic, range: Range) -> Integer {
        let dtype = arithmetic.dtype();
        Integer { expr, arithmetic, range: if range.fits(dtype) { range } else { dtype.range() } }
    }

    /// The expression, converted if it is used in another arithmetic than its own.
    pub fn computed_as(self, arithmetic: Arithmetic) -> Expr {
        match self.expr {
            Expr::Int(_) => self.expr,
            _ if self.arithmetic == arithmetic => self.expr,
            _ => Expr::Convert(self.arithmetic, self.arithmetic.dtype(), self.expr.into()),
        }
    }
}

/// The functions whose result is an integer if their arguments are.
const CLOSED: [&str; 5] = ["min", "max", "abs", "pow", "fmod"];

impl Resolver<'_> {
    /// Whether [`Self::integer`] takes this form. Unless it `may_round`, it has no quotient or power that a float would
    /// take to be a fraction.
    pub(super) fn is_integer(&self, node: &Ast, may_round: bool) -> bool {
        let all = |nodes: &[Ast]| nodes.iter().all(|node| self.is_integer(node, may_round));
        match &node.kind {
            AstKind::Number(literal) => literal.integer.is_some(),
            AstKind::Size(_) | AstKind::Rank(..) => true,
            AstKind::Name(name) => self.float_named(name).is_none(),
            AstKind::Read(read) => {
                self.tensor_named(&read.tensor.text)
                    .is_some_and(|id| self.workload.tensor(id).dtype.is_integer())
                    && read.fallback.iter().all(|fallback| self.is_integer(fallback, may_round))
            }
            AstKind::Call(function, arguments) => match DType::named(&function.text) {
                Some(dtype) => dtype.is_integer() && arguments.len() == 1,
                None => {
                    CLOSED.contains(&&*function.text)
                        && (may_round || function.text != "pow")
                        && all(arguments)
                }
            },
            AstKind::Negate(operand) => self.is_integer(operand, may_round),
            AstKind::Reduce(reduction) => self.is_integer(&reduction.term, may_round),
            AstKind::Infix(InfixOp::Binary(op), operands) => {
                op.needs_integers() || (may_round || *op != BinaryOp::Div) && all(&**operands)
            }
            AstKind::Infix(..) | AstKind::Not(_) => true,
            AstKind::If(parts) => all(&parts[1..]),
        }
    }

    pub(super) fn integer(&mut self, node: &Ast) -> Result<Integer> {
        if !self.is_integer(node, true) {
            let message = format!(
                "expected an integer, found `{}`: `% & | ^ << >>` take integers, which `i32(x)` makes of floats; \
                 for floats there are `fmod(x, y)` and `pow(x, y)`",
                self.source(node)
            );
            return fail(&node.place, message);
        }
        match &node.kind {
            AstKind::Number(literal) => self.literal(literal.integer.unwrap_or_default(), node),
            AstKind::Name(_) | AstKind::Size(_) => Ok(of_index(self.index(node)?)),
            AstKind::Read(read) => self.integer_read(read, node),
            AstKind::Negate(operand) => match self.integer(operand)? {
                Integer { expr: Expr::Int(index), .. } if index.terms().is_empty() => {
                    self.literal(-index.offset(), node)
                }
                operand => Ok(unary(UnaryOp::Neg, operand)),
            },
            AstKind::Call(function, arguments) => {
                match (DType::named(&function.text), &*function.text, &arguments[..]) {
                    (Some(dtype), _, [operand]) => {
                        Ok(Integer::of_type(self.conversion(operand, dtype)?, dtype))
                    }
                    (_, "abs", [operand]) => Ok(unary(UnaryOp::Abs, self.integer(operand)?)),
                    _ => {
                        let (op, [a, b]) = self.binary_call(function, arguments)?;
                        self.integer_binary(op, a, b, node)
                    }
                }
            }
            AstKind::Infix(InfixOp::Binary(op), operands) => {
                // As an index, a remainder is simplified along with its reader's.
                match (*op == BinaryOp::Mod).then(|| self.index(node)) {
                    Some(Ok(index)) if index.range().min >= 0 || !index.has_gather() => Ok(of_index(index)),
                    _ => self.integer_binary(*op, &operands[0], &operands[1], node),
                }
            }
            AstKind::Infix(..) | AstKind::Not(_) => {
                Ok(Integer::of_type(Expr::truth(self.condition(node)?), DType::Bool))
            }
            AstKind::If(parts) => {
                let (condition, a, b) = self.conditional(parts, Self::integer)?;
                let (arithmetic, range) = (self.common(&a, &b, node)?, a.range.with(b.range));
                let [a, b] = [a, b].map(|side| side.computed_as(arithmetic).into());
                Ok(Integer::new(Expr::If(condition.into(), a, b), arithmetic, range))
            }
            AstKind::Reduce(reduction) => self.integer_reduction(reduction),
            AstKind::Rank(op, binding, arguments) => self.ranking(*op, binding, arguments),
        }
    }

    fn integer_reduction(
        &mut self,
        reduction @ Reduction { op, bindings, .. }: &Reduction,
    ) -> Result<Integer> {
        let (vars, (filter, Integer { expr, arithmetic, mut range })) =
            self.over(bindings, |this| this.filtered(reduction, Self::integer))?;
        if let (Some(_), Expr::Int(identity)) = (&filter, op.identity(arithmetic)) {
            range = range.with(identity.range());
        }
        let bounds = Vec::from_iter(vars.iter().map(|&var| self.workload.bounds.of(var)));
        let terms = if *op == ReduceOp::Sum { product(&bounds).range() } else { Range::of(1) };
        let range = BinaryOp::Mul.range(range, Range { min: terms.min.max(1), ..terms });
        Ok(Integer::new(Expr::reduction(*op, arithmetic, vars, filter, expr), arithmetic, range))
    }

    fn ranking(&mut self, op: ReduceOp, binding: &VarBinding, [key, place]: &[Ast; 2]) -> Result<Integer> {
        let (vars, (arithmetic, key)) =
            self.over(std::slice::from_ref(binding), |this| match this.is_integer(key, false) {
                true => this.integer(key).map(|key| (key.arithmetic, key.expr)),
                false => Ok((Arithmetic::Float, this.value(key)?)),
            })?;
        let (var, rank) = (vars[0], self.index(place)?);
        if rank.has_gather() || !self.is_below(&rank, &self.workload.bounds.of(var), place)? {
            let (rank, count) = (self.source(place), self.source(&binding.bound));
            let message = format!(
                "the rank `{rank}` must be from 0 to one less than `{count}`, and cannot be read from a tensor"
            );
            return fail(&place.place, message);
        }
        let expr = Expr::Rank(Ranking { op, var, arithmetic, key, rank }.into());
        Ok(Integer::new(expr, Arithmetic::Signed, Range { min: 0, max: var.extent - 1 }))
    }

    fn literal(&self, number: i64, node: &Ast) -> Result<Integer> {
        if !Range::of(number).fits(DType::I32) && !Range::of(number).fits(DType::U32) {
            return self.too_large(node);
        }
        Ok(of_index(number.into()))
    }

    fn integer_read(&mut self, read: &Subscript, node: &Ast) -> Result<Integer> {
        let (tensor, indices) = self.access(read)?;
        let with = |fallback| Expr::Read(Read { tensor, indices: indices.clone(), fallback });
        let bare = Integer::of_type(with(None), self.workload.tensor(tensor).dtype);
        let Some(fallback) = &read.fallback else { return Ok(bare) };
        let fallback = self.integer(fallback)?;
        let (arithmetic, range) = (self.common(&bare, &fallback, node)?, bare.range.with(fallback.range));
        Ok(Integer::new(with(Some(fallback.computed_as(arithmetic).into())), arithmetic, range))
    }

    fn integer_binary(&mut self, op: BinaryOp, a: &Ast, b: &Ast, whole: &Ast) -> Result<Integer> {
        use BinaryOp::*;
        let (left, right) = (self.integer(a)?, self.integer(b)?);
        let range = range(op, left.range, right.range);
        let arithmetic = match op {
            Div | Mod | Fmod if right.range == Range::of(0) => {
                return fail(&b.place, format!("division by zero: `{}` is 0", self.source(b)));
            }
            Div | Mod | Fmod | Min | Max | Pow => self.common(&left, &right, whole)?,
            ShiftLeft | ShiftRight => left.arithmetic,
            // The bits of the rest are the same either way. A difference of small numbers may be negative.
            _ if left.arithmetic == Arithmetic::Signed && right.arithmetic == Arithmetic::Signed => {
                Arithmetic::Signed
            }
            _ if range.min >= 0 || left.range.needs_unsigned() || right.range.needs_unsigned() => {
                Arithmetic::Unsigned
            }
            _ => Arithmetic::Signed,
        };
        let [a, b] = [left, right].map(|operand| operand.computed_as(arithmetic).into());
        Ok(Integer::new(Expr::Binary(op, a, b), arithmetic, range))
    }

    /// The arithmetic that holds both.
    pub(super) fn common(&self, a: &Integer, b: &Integer, whole: &Ast) -> Result<Arithmetic> {
        let range = a.range.with(b.range);
        if range.min >= 0 && [a, b].iter().any(|operand| operand.arithmetic == Arithmetic::Unsigned) {
            Ok(Arithmetic::Unsigned)
        } else if range.fits(DType::I32) {
            Ok(Arithmetic::Signed)
        } else {
            let message = format!(
                "`{}` mixes a u32 with an integer that may be negative: convert one with `i32(x)` or `u32(x)`",
                self.source(whole)
            );
            fail(&whole.place, message)
        }
    }
}

fn of_index(index: Index) -> Integer {
    let range = index.range();
    let arithmetic = if range.needs_unsigned() { Arithmetic::Unsigned } else { Arithmetic::Signed };
    Integer::new(Expr::Int(index), arithmetic, range)
}

fn unary(op: UnaryOp, operand: Integer) -> Integer {
    let negated = range(BinaryOp::Sub, Range::of(0), operand.range);
    let (arithmetic, range) = match op {
        UnaryOp::Neg if operand.range.fits(DType::I32) => (Arithmetic::Signed, negated),
        UnaryOp::Neg => (Arithmetic::Unsigned, negated),
        _ => (operand.arithmetic, Range { min: 0, max: negated.max.max(operand.range.max) }),
    };
    Integer::new(Expr::Unary(op, operand.computed_as(arithmetic).into()), arithmetic, range)
}

/// The range of an operation's result, before it wraps.
fn range(op: BinaryOp, a: Range, b: Range) -> Range {
    let opposite = |range: Range| Range { min: -range.max, max: -range.min };
    let shift = if b.min < 0 { Range { min: 0, max: 32 } } else { b };
    match op {
        BinaryOp::Add => Range { min: a.min + b.min, max: a.max + b.max },
        BinaryOp::Sub => range(BinaryOp::Add, a, opposite(b)),
        BinaryOp::Div if b.min > 0 => BinaryOp::Div.range(a, b),
        BinaryOp::Div if b.min < 0 => a.with(opposite(a)),
        BinaryOp::Div | BinaryOp::Fmod => a.with(Range::of(0)),
        BinaryOp::Mod => b.with(Range::of(0)),
        BinaryOp::Pow => Range { min: if a.min < 0 { i64::MIN } else { 0 }, max: i64::MAX },
        BinaryOp::ShiftLeft | BinaryOp::ShiftRight => op.range(a, shift),
        BinaryOp::Mul | BinaryOp::Min | BinaryOp::Max | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => {
            op.range(a, b)
        }
    }
}
