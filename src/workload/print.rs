//! Expressions as text that parses to the same values.

use std::borrow::Cow;
use std::fmt;

use super::ops::function_name;
use super::syntax::InfixOp;
use super::{Arithmetic, Atom, BinaryOp, Comparison, Condition, Expr, Index, Length, Read, TensorId, Var};

/// How tightly a form binds. An operand that binds less tightly than its place needs gets brackets.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Loose,
    Sum,
    Product,
    Atom,
}

type Printed = (String, Precedence);

/// Supplies the names of variables and tensors, and prints expressions with them.
pub trait Names: Sized {
    fn variable(&self, var: Var) -> Cow<'_, str>;

    /// A tensor's name, and the indices that an element has under it.
    fn element(&self, id: TensorId, indices: &[Index]) -> (Cow<'_, str>, Vec<Index>);

    fn bound(&self, var: Var) -> Index {
        var.extent.into()
    }

    fn bounds(&self, vars: &[Var]) -> String {
        let bound = |&var: &Var| format!("{} < {}", self.variable(var), self.index(&self.bound(var)));
        Vec::from_iter(vars.iter().map(bound)).join(", ")
    }

    fn index(&self, number: &Index) -> String {
        index(self, number, false).0
    }

    fn value(&self, expr: &Expr, arithmetic: Arithmetic) -> String {
        value(self, expr, arithmetic).0
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        struct Numbers;
        impl Names for Numbers {
            fn variable(&self, var: Var) -> Cow<'_, str> {
                format!("v{}", var.id).into()
            }

            fn element(&self, id: TensorId, indices: &[Index]) -> (Cow<'_, str>, Vec<Index>) {
                (format!("t{}", id.0).into(), indices.into())
            }
        }
        out.write_str(&Numbers.index(self))
    }
}

fn at_least(needed: Precedence, (text, precedence): Printed) -> String {
    if precedence < needed { format!("({text})") } else { text }
}

fn value(names: &impl Names, expr: &Expr, arithmetic: Arithmetic) -> Printed {
    let operand = |needed, expr| at_least(needed, value(names, expr, arithmetic));
    let whole = |expr| names.value(expr, arithmetic);
    let call = |op: &dyn fmt::Debug, rest: String| (function_name(op) + &rest, Precedence::Atom);
    match expr {
        Expr::Const(number) => {
            let precedence = if number.is_sign_negative() { Precedence::Product } else { Precedence::Atom };
            (format!("{number:?}").to_lowercase(), precedence)
        }
        Expr::Int(number) => index(names, number, arithmetic == Arithmetic::Float),
        Expr::Read(Read { tensor, indices, fallback }) => {
            read(names, *tensor, indices, fallback.as_ref().map(|other| value(names, other, arithmetic)))
        }
        Expr::Unary(super::UnaryOp::Neg, inner) => {
            (format!("-{}", operand(Precedence::Atom, inner)), Precedence::Product)
        }
        Expr::Unary(op, inner) => call(op, format!("({})", whole(inner))),
        Expr::Binary(op, a, b) => {
            let Some((symbol, _)) = InfixOp::Binary(*op).notation() else {
                return call(op, format!("({}, {})", whole(a), whole(b)));
            };
            let (own, left, right) = match op {
                BinaryOp::Add | BinaryOp::Sub => (Precedence::Sum, Precedence::Sum, Precedence::Product),
                BinaryOp::Mul | BinaryOp::Div => (Precedence::Product, Precedence::Product, Precedence::Atom),
                _ => (Precedence::Loose, Precedence::Atom, Precedence::Atom),
            };
            (format!("{} {symbol} {}", operand(left, a), operand(right, b)), own)
        }
        Expr::If(test, a, b) => {
            let (a, b) = (operand(Precedence::Sum, a), operand(Precedence::Sum, b));
            (format!("if {} then {a} else {b}", condition(names, test)), Precedence::Loose)
        }
        Expr::Reduce(op, vars, term) => {
            let long: Vec<_> = vars.iter().copied().filter(|var| var.extent > 1).collect();
            if long.is_empty() {
                value(names, term, arithmetic)
            } else {
                call(op, format!("[{}]({})", names.bounds(&long), whole(term)))
            }
        }
        Expr::Rank(ranking) => {
            let (var, key) = (names.bounds(&[ranking.var]), marked(names, &ranking.key, ranking.arithmetic));
            let rank = names.index(&ranking.rank);
            (format!("arg{}[{var}]({key}, {rank})", function_name(ranking.op)), Precedence::Atom)
        }
        Expr::Convert(Arithmetic::Float, to, inner) if to.is_integer() => {
            (format!("{to}({})", marked(names, inner, Arithmetic::Float)), Precedence::Atom)
        }
        Expr::Convert(from, to, inner) => (format!("{to}({})", names.value(inner, *from)), Precedence::Atom),
    }
}

/// A value in a form that cannot be taken for one of another arithmetic, nor for an index.
fn marked(names: &impl Names, expr: &Expr, arithmetic: Arithmetic) -> String {
    let text = names.value(expr, arithmetic);
    match expr {
        Expr::Const(_) => text,
        Expr::Convert(_, to, _) if to.arithmetic() == arithmetic => text,
        _ => format!("{}({text})", arithmetic.dtype()),
    }
}

fn read(names: &impl Names, tensor: TensorId, indices: &[Index], fallback: Option<Printed>) -> Printed {
    let (name, indices) = names.element(tensor, indices);
    let indices = Vec::from_iter(indices.iter().map(|each| index(names, each, false).0));
    let element = format!("{name}[{}]", indices.join(", "));
    match fallback {
        Some(fallback) => {
            (format!("{element} ?? {}", at_least(Precedence::Atom, fallback)), Precedence::Loose)
        }
        None => (element, Precedence::Atom),
    }
}

fn condition(names: &impl Names, test: &Condition) -> String {
    match test {
        Condition::NonNegative(number) => format!("{} >= 0", index(names, number, false).0),
        Condition::Compare(op, arithmetic, a, b) => {
            let symbol = match op {
                Comparison::Less => "<",
                Comparison::LessOrEqual => "<=",
                Comparison::Equal => "==",
                Comparison::NotEqual => "!=",
            };
            format!("{} {symbol} {}", marked(names, a, *arithmetic), marked(names, b, *arithmetic))
        }
        Condition::And(a, b) => format!("({}) && ({})", condition(names, a), condition(names, b)),
        Condition::Or(a, b) => format!("({}) || ({})", condition(names, a), condition(names, b)),
        Condition::Not(operand) => format!("!({})", condition(names, operand)),
    }
}

/// Where an index is used as a float value, `/` does not floor, so the remainder is taken off first.
fn index(names: &impl Names, number: &Index, is_value: bool) -> Printed {
    let atom = |atom: &Atom| match atom {
        Atom::Var(var) => (names.variable(*var).into(), Precedence::Atom),
        Atom::Length(length) => (Length::name(length.number), Precedence::Atom),
        Atom::Gather(gather) => {
            let fallback = gather.fallback.as_ref().map(|other| index(names, other, is_value));
            read(names, gather.tensor, &gather.indices, fallback)
        }
        Atom::Op(op, operands) => {
            let side =
                |at: usize, is_value| at_least(Precedence::Atom, index(names, &operands[at], is_value));
            let (a, b, remainder) =
                (side(0, is_value), side(1, is_value), || format!("{} % {}", side(0, false), side(1, false)));
            match op {
                BinaryOp::Min | BinaryOp::Max => {
                    (function_name(op) + &format!("({a}, {b})"), Precedence::Atom)
                }
                BinaryOp::Mul => (format!("{a} * {b}"), Precedence::Product),
                BinaryOp::Mod => (remainder(), Precedence::Product),
                BinaryOp::Div if is_value => (format!("({a} - {}) / {b}", remainder()), Precedence::Product),
                BinaryOp::Div => (format!("{a} / {b}"), Precedence::Product),
                _ => {
                    let (symbol, _) = InfixOp::Binary(*op).notation().expect("a bit operator has a symbol");
                    (format!("({} {symbol} {})", side(0, false), side(1, false)), Precedence::Atom)
                }
            }
        }
    };
    let term = |(term, factor): &(Atom, i64)| match factor.abs() {
        1 => (*factor, at_least(Precedence::Product, atom(term))),
        size => (*factor, format!("{size} * {}", at_least(Precedence::Atom, atom(term)))),
    };
    let offset = (number.offset() != 0).then(|| (number.offset(), number.offset().abs().to_string()));
    let terms: Vec<_> = number.terms().iter().map(term).chain(offset).collect();
    let signed: String =
        terms.iter().map(|(sign, term)| format!(" {} {term}", if *sign < 0 { '-' } else { '+' })).collect();
    match (number.terms(), number.offset()) {
        ([], offset @ 0..) => (offset.to_string(), Precedence::Atom),
        ([], offset) => (offset.to_string(), Precedence::Product),
        ([(only, 1)], 0) if !only.has_gather() => atom(only),
        _ => (signed.strip_prefix(" + ").map_or(format!("0{signed}"), String::from), Precedence::Sum),
    }
}
