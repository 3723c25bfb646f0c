//! Works out the arithmetic on literals, and on choices between literals, that spelling out a mask leaves.

use crate::workload::{Arithmetic, BinaryOp, Comparison, Condition, DType, Expr, Index, Range, UnaryOp};

pub fn simplify(mut expr: Expr) -> Expr {
    expr.rewrite_bottom_up(&mut |value| {
        if let Some(simpler) = simpler(value) {
            *value = simpler;
        }
    });
    expr
}

/// Of a value whose parts are simplified.
fn simpler(expr: &Expr) -> Option<Expr> {
    match expr {
        Expr::If(condition, a, b) => Some(choice(simple_condition(condition), (**a).clone(), (**b).clone())),
        Expr::Convert(from, to, operand) => each_outcome(operand, &|value| converted(*from, *to, value)),
        Expr::Unary(UnaryOp::Neg, operand) => {
            each_outcome(operand, &|value| combined(BinaryOp::Mul, value, &Expr::Int((-1).into())))
        }
        Expr::Binary(op, a, b) => each_outcome(a, &|a| each_outcome(b, &|b| combined(*op, a, b))),
        _ => None,
    }
}

/// Applies a function to whichever value is chosen, if it takes them all.
fn each_outcome(expr: &Expr, apply: &dyn Fn(&Expr) -> Option<Expr>) -> Option<Expr> {
    match expr {
        Expr::If(condition, a, b) if literal(a).and(literal(b)).is_some() => {
            Some(choice((**condition).clone(), apply(a)?, apply(b)?))
        }
        _ => apply(expr),
    }
}

fn literal(expr: &Expr) -> Option<f64> {
    match expr {
        Expr::Const(number) => Some((*number).into()),
        Expr::Int(index) => index.as_constant().map(|number| number as f64),
        _ => None,
    }
}

fn converted(from: Arithmetic, to: DType, value: &Expr) -> Option<Expr> {
    match (value, literal(value)) {
        (_, Some(number)) if to == DType::F16 => Some(Expr::Const(half::f16::from_f64(number).into())),
        (Expr::Int(index), _)
            if to.is_integer()
                && to != DType::U32
                && from != Arithmetic::Unsigned
                && index.range().fits(to) =>
        {
            Some(value.clone())
        }
        (_, Some(number))
            if from == Arithmetic::Float && to == DType::I32 && Range::of(number as i64).fits(to) =>
        {
            Some(Expr::Int((number as i64).into()))
        }
        _ => None,
    }
}

/// Only by the operations that give the same in every arithmetic.
fn combined(op: BinaryOp, a: &Expr, b: &Expr) -> Option<Expr> {
    use BinaryOp::*;
    match (op, a, b) {
        (Add | Sub | Mul | Min | Max, Expr::Int(a), Expr::Int(b)) => {
            Some(Index::binary(op, a.clone(), b.clone()))
                .filter(|result| result.range().fits(DType::I32))
                .map(Expr::Int)
        }
        (Add | Sub | Mul | Min | Max, ..) => Some(Expr::Const(op.of_floats(literal(a)?, literal(b)?) as f32)),
        _ => None,
    }
}

fn choice(condition: Condition, a: Expr, b: Expr) -> Expr {
    match (truth(&condition), condition, a) {
        (Some(holds), _, a) => {
            if holds {
                a
            } else {
                b
            }
        }
        (_, _, a) if a == b => a,
        (_, Condition::Not(inner), a) => choice(*inner, b, a),
        (_, outer, Expr::If(inner, a, otherwise)) if *otherwise == b => {
            Expr::If(Condition::And(outer.into(), inner).into(), a, otherwise)
        }
        (_, condition, a) => Expr::If(condition.into(), a.into(), b.into()),
    }
}

fn truth(condition: &Condition) -> Option<bool> {
    let Condition::NonNegative(index) = condition else { return None };
    let Range { min, max } = index.range();
    (min >= 0 || max < 0).then_some(min >= 0)
}

fn settled(holds: bool) -> Condition {
    Condition::NonNegative((i64::from(holds) - 1).into())
}

fn negated(condition: Condition) -> Condition {
    match condition {
        Condition::NonNegative(index) if !index.has_gather() => Condition::NonNegative(-index - 1),
        Condition::Not(inner) => *inner,
        other => Condition::Not(other.into()),
    }
}

fn simple_condition(condition: &Condition) -> Condition {
    match condition {
        Condition::Not(inner) => negated(simple_condition(inner)),
        Condition::And(a, b) | Condition::Or(a, b) => {
            let (a, b, is_and) =
                (simple_condition(a), simple_condition(b), matches!(condition, Condition::And(..)));
            match (truth(&a), truth(&b)) {
                (Some(holds), _) => {
                    if holds == is_and {
                        b
                    } else {
                        a
                    }
                }
                (_, Some(holds)) => {
                    if holds == is_and {
                        a
                    } else {
                        b
                    }
                }
                _ if is_and => Condition::And(a.into(), b.into()),
                _ => Condition::Or(a.into(), b.into()),
            }
        }
        Condition::Compare(op, _, a, b) => comparison(*op, a, b).unwrap_or_else(|| condition.clone()),
        Condition::NonNegative(_) => condition.clone(),
    }
}

fn comparison(op: Comparison, a: &Expr, b: &Expr) -> Option<Condition> {
    if let (Expr::Int(a), Expr::Int(b), Comparison::Less | Comparison::LessOrEqual) = (a, b, op)
        && !a.has_gather()
        && !b.has_gather()
    {
        return Some(Condition::NonNegative(b.clone() - a - i64::from(op == Comparison::Less)));
    }
    let outcome = |a: &Expr, b: &Expr| Some(Expr::Int(i64::from(op.holds(literal(a)?, literal(b)?)).into()));
    match each_outcome(a, &|a| each_outcome(b, &|b| outcome(a, b)))? {
        Expr::If(condition, a, b) if literal(&b).is_some() => {
            Some(if literal(&a)? == 1.0 { *condition } else { negated(*condition) })
        }
        outcome => literal(&outcome).map(|holds| settled(holds == 1.0)),
    }
}
