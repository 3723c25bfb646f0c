//! A model computes its shapes with ordinary operators on small tensors. Where those depend on ranged sizes, this works
//! out each element in terms of the lengths.

use super::tensor_graph::TensorGraph;
use crate::workload::{
    Arithmetic, Atom, BinaryOp, Comparison, Condition, Definition, Expr, Index, TensorId, UnaryOp, gcd,
};

/// A larger tensor is no shape.
const MAX_ELEMENTS: i64 = 64;
/// A float is followed only while it is a fraction with so small a denominator, as a scale of 1.5 is.
const MAX_DENOMINATOR: i64 = 1 << 12;

#[derive(Clone)]
pub struct Fraction {
    pub numerator: Index,
    /// Positive.
    pub denominator: i64,
}

impl Fraction {
    fn new(numerator: Index, denominator: i64) -> Option<Fraction> {
        let common = gcd(gcd(numerator.common_factor(), numerator.offset()), denominator);
        let (numerator, denominator) =
            ((numerator * denominator.signum()).div_mod(common.max(1)).0, denominator.abs() / common.max(1));
        (1..=MAX_DENOMINATOR).contains(&denominator).then_some(Fraction { numerator, denominator })
    }

    pub fn of_float(number: f64) -> Option<Fraction> {
        let scaled = number * MAX_DENOMINATOR as f64;
        Fraction::new(
            Some(scaled)
                .filter(|scaled| scaled.fract() == 0.0 && scaled.abs() < 1e15)
                .map(|scaled| scaled as i64)?
                .into(),
            MAX_DENOMINATOR,
        )
    }

    pub fn whole(&self) -> Option<Index> {
        (self.denominator == 1).then(|| self.numerator.clone())
    }

    fn floor(&self) -> Index {
        self.numerator.div_mod(self.denominator).0
    }
}

impl From<Index> for Fraction {
    fn from(numerator: Index) -> Fraction {
        Fraction { numerator, denominator: 1 }
    }
}

/// The elements of a computed tensor, if they follow from constants and lengths.
pub fn elements(graph: &TensorGraph, id: TensorId) -> Option<Vec<Fraction>> {
    let (tensor, Definition { axes, body }) = (&graph[id], graph[id].definition()?);
    if tensor.elements() > MAX_ELEMENTS || tensor.is_ranged() {
        return None;
    }
    let element = |mut at: i64| {
        let mut indices = vec![Index::default(); axes.len()];
        for (index, axis) in indices.iter_mut().zip(axes).rev() {
            (*index, at) = ((at % axis.extent).into(), at / axis.extent);
        }
        value(graph, &body.at(axes, &indices), tensor.dtype.arithmetic())
    };
    (0..tensor.elements()).map(element).collect()
}

fn value(graph: &TensorGraph, expr: &Expr, arithmetic: Arithmetic) -> Option<Fraction> {
    let of = |expr| value(graph, expr, arithmetic);
    match expr {
        Expr::Const(number) => Fraction::of_float((*number).into()),
        Expr::Int(number) => index(graph, number).map(Fraction::from),
        Expr::Read(read) => element(graph, read.tensor, &read.indices),
        Expr::Unary(UnaryOp::Neg, operand) => {
            of(operand).and_then(|own| Fraction::new(-own.numerator, own.denominator))
        }
        Expr::Unary(UnaryOp::Floor, operand) => Some(of(operand)?.floor().into()),
        Expr::Unary(UnaryOp::Abs, operand) => of(operand).filter(|own| own.numerator.range().min >= 0),
        Expr::Binary(op, a, b) => binary(*op, of(a)?, of(b)?, arithmetic),
        Expr::If(condition, a, b) => of(if holds(graph, condition)? { a } else { b }),
        Expr::Convert(from, to, operand) => {
            let own = value(graph, operand, *from).filter(|_| *to == to.widened())?;
            let whole = own.whole().or_else(|| (own.numerator.range().min >= 0).then(|| own.floor()));
            if to.is_integer() { whole.map(Fraction::from) } else { Some(own) }
        }
        Expr::Unary(..) | Expr::Reduce(..) | Expr::Rank(_) => None,
    }
}

fn binary(op: BinaryOp, a: Fraction, b: Fraction, arithmetic: Arithmetic) -> Option<Fraction> {
    let denominator = a.denominator * b.denominator;
    let (left, right) = (a.numerator.clone() * b.denominator, b.numerator.clone() * a.denominator);
    let quotient =
        || (right.range().min > 0).then(|| Index::binary(BinaryOp::Div, left.clone(), right.clone()));
    match op {
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Min | BinaryOp::Max => {
            Fraction::new(Index::binary(op, left, right), denominator)
        }
        BinaryOp::Mul => Fraction::new(Index::binary(op, a.numerator, b.numerator), denominator),
        BinaryOp::Div if arithmetic != Arithmetic::Float => quotient().map(Fraction::from),
        BinaryOp::Div => match right.as_constant() {
            Some(divisor) => Fraction::new(left, divisor),
            None => left.exact_quotient(&right).map(Fraction::from),
        },
        BinaryOp::Mod | BinaryOp::Fmod if left.range().min >= 0 => {
            Fraction::new(left.clone() - quotient()?.expanded_product(&right), denominator)
        }
        _ => None,
    }
}

/// `None` unless it is the same at every length.
fn holds(graph: &TensorGraph, condition: &Condition) -> Option<bool> {
    let is_non_negative = |gap: Index| {
        Some(gap.range()).filter(|range| range.min >= 0 || range.max < 0).map(|range| range.min >= 0)
    };
    match condition {
        Condition::NonNegative(number) => is_non_negative(index(graph, number)?),
        Condition::Compare(op, arithmetic, a, b) => {
            let gap = binary(
                BinaryOp::Sub,
                value(graph, b, *arithmetic)?,
                value(graph, a, *arithmetic)?,
                *arithmetic,
            )?
            .numerator;
            let range = gap.range();
            match op {
                Comparison::Less => is_non_negative(gap - 1),
                Comparison::LessOrEqual => is_non_negative(gap),
                _ => {
                    (range.min > 0 || range.max < 0 || range.min == range.max).then(|| op.holds(0, range.min))
                }
            }
        }
        Condition::And(a, b) => Some(holds(graph, a)? && holds(graph, b)?),
        Condition::Or(a, b) => Some(holds(graph, a)? || holds(graph, b)?),
        Condition::Not(operand) => holds(graph, operand).map(|holds| !holds),
    }
}

fn index(graph: &TensorGraph, number: &Index) -> Option<Index> {
    number.terms().iter().try_fold(number.offset().into(), |total: Index, (atom, factor)| {
        let term = match atom {
            Atom::Op(op, operands) => {
                Index::binary(*op, index(graph, &operands[0])?, index(graph, &operands[1])?)
            }
            Atom::Gather(gather) => element(graph, gather.tensor, &gather.indices)?.whole()?,
            Atom::Var(_) | Atom::Length(_) => atom.clone().into(),
        };
        Some(total + term * *factor)
    })
}

fn element(graph: &TensorGraph, id: TensorId, indices: &[Index]) -> Option<Fraction> {
    let place = |outer: i64, (own, &extent): (&Index, &i64)| {
        Some(outer * extent + index(graph, own)?.as_constant().filter(|at| (0..extent).contains(at))?)
    };
    graph[id].known(indices.iter().zip(&graph[id].shape).try_fold(0, place)? as usize)
}
