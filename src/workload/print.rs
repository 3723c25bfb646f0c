//! Expressions as text that parses to the same values.

use std::borrow::Cow;

use super::{Atom, BinaryOp, Comparison, Condition, Expr, Index, IndexOp, Read, TensorId, Var};

/// How tightly a form binds. An operand that binds less tightly than its place needs gets brackets.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Loose,
    Sum,
    Product,
    Atom,
}

type Text = (String, Binding);

pub trait Names {
    fn variable(&self, var: Var) -> Cow<'_, str>;

    /// A tensor's name, and the indices that an element has under it.
    fn element(&self, id: TensorId, indices: &[Index]) -> (Cow<'_, str>, Vec<Index>);

    fn bounds(&self, vars: &[Var]) -> String {
        Vec::from_iter(vars.iter().map(|&var| format!("{} < {}", self.variable(var), var.extent))).join(", ")
    }

    fn value(&self, expr: &Expr) -> String {
        value(self, expr).0
    }
}

fn at_least(needed: Binding, (text, binding): Text) -> String {
    if binding < needed { format!("({text})") } else { text }
}

fn value(names: &(impl Names + ?Sized), expr: &Expr) -> Text {
    let operand = |needed, expr| at_least(needed, value(names, expr));
    let call =
        |op: &dyn std::fmt::Debug, rest: String| (format!("{op:?}").to_lowercase() + &rest, Binding::Atom);
    match expr {
        Expr::Const(number) => {
            (format!("{number:?}"), if number.is_sign_negative() { Binding::Product } else { Binding::Atom })
        }
        Expr::Int(number) => index(names, number, true),
        Expr::Read(Read { tensor, indices, fallback }) => {
            read(names, *tensor, indices, fallback.as_deref().map(|fallback| value(names, fallback)))
        }
        Expr::Unary(super::UnaryOp::Neg, inner) => {
            (format!("-{}", operand(Binding::Atom, inner)), Binding::Product)
        }
        Expr::Unary(op, inner) => call(op, format!("({})", names.value(inner))),
        Expr::Binary(op, a, b) => {
            let (symbol, own, right) = match op {
                BinaryOp::Add => ('+', Binding::Sum, Binding::Product),
                BinaryOp::Sub => ('-', Binding::Sum, Binding::Product),
                BinaryOp::Mul => ('*', Binding::Product, Binding::Atom),
                BinaryOp::Div => ('/', Binding::Product, Binding::Atom),
                _ => return call(op, format!("({}, {})", names.value(a), names.value(b))),
            };
            (format!("{} {symbol} {}", operand(own, a), operand(right, b)), own)
        }
        Expr::If(test, a, b) => {
            let (a, b) = (operand(Binding::Sum, a), operand(Binding::Sum, b));
            (format!("if {} then {a} else {b}", condition(names, test)), Binding::Loose)
        }
        Expr::Reduce(op, vars, term) => {
            let long: Vec<_> = vars.iter().copied().filter(|var| var.extent > 1).collect();
            if long.is_empty() {
                value(names, term)
            } else {
                call(op, format!("[{}]({})", names.bounds(&long), names.value(term)))
            }
        }
    }
}

fn read(names: &(impl Names + ?Sized), tensor: TensorId, indices: &[Index], fallback: Option<Text>) -> Text {
    let (name, indices) = names.element(tensor, indices);
    let element = format!(
        "{name}[{}]",
        Vec::from_iter(indices.iter().map(|each| index(names, each, false).0)).join(", ")
    );
    match fallback {
        Some(fallback) => (format!("{element} ?? {}", at_least(Binding::Atom, fallback)), Binding::Loose),
        None => (element, Binding::Atom),
    }
}

fn condition(names: &(impl Names + ?Sized), test: &Condition) -> String {
    match test {
        Condition::NonNegative(number) => format!("{} >= 0", index(names, number, false).0),
        Condition::Compare(op, a, b) => {
            let symbol = match op {
                Comparison::Less => "<",
                Comparison::LessOrEqual => "<=",
                Comparison::Equal => "==",
                Comparison::NotEqual => "!=",
            };
            // Without a fraction on either side, it could be taken for a comparison of integers.
            let [a, b] = [a, b].map(|side| at_least(Binding::Sum, value(names, side)));
            format!("{a}{} {symbol} {b}", if a.contains('.') || b.contains('.') { "" } else { " + 0.0" })
        }
        Condition::And(a, b) => format!("({}) && ({})", condition(names, a), condition(names, b)),
        Condition::Or(a, b) => format!("({}) || ({})", condition(names, a), condition(names, b)),
        Condition::Not(operand) => format!("!({})", condition(names, operand)),
    }
}

/// In a value, `/` does not floor, and so is given only whole multiples.
fn index(names: &(impl Names + ?Sized), number: &Index, is_value: bool) -> Text {
    let atom = |atom: &Atom| match atom {
        Atom::Var(var) => (names.variable(*var).into(), Binding::Atom),
        Atom::Gather(gather) => read(
            names,
            gather.tensor,
            &gather.indices,
            gather.fallback.as_ref().map(|other| index(names, other, is_value)),
        ),
        Atom::Op(op, operands) => {
            let side = |at: usize, is_value| at_least(Binding::Atom, index(names, &operands[at], is_value));
            let (a, b, remainder) =
                (side(0, is_value), side(1, is_value), || format!("{} % {}", side(0, false), side(1, false)));
            match op {
                IndexOp::Min | IndexOp::Max => {
                    (format!("{}({a}, {b})", format!("{op:?}").to_lowercase()), Binding::Atom)
                }
                IndexOp::Mul => (format!("{a} * {b}"), Binding::Product),
                IndexOp::Mod => (remainder(), Binding::Product),
                IndexOp::Div if is_value => (format!("({a} - {}) / {b}", remainder()), Binding::Product),
                IndexOp::Div => (format!("{a} / {b}"), Binding::Product),
            }
        }
    };
    let term = |(term, factor): &(Atom, i64)| match factor.abs() {
        1 => (*factor, at_least(Binding::Product, atom(term))),
        size => (*factor, format!("{size} * {}", at_least(Binding::Atom, atom(term)))),
    };
    let offset = (number.offset() != 0).then(|| (number.offset(), number.offset().abs().to_string()));
    let terms: Vec<_> = number.terms().iter().map(term).chain(offset).collect();
    let signed: String =
        terms.iter().map(|(sign, term)| format!(" {} {term}", if *sign < 0 { '-' } else { '+' })).collect();
    match (number.terms(), number.offset()) {
        ([], offset @ 0..) => (offset.to_string(), Binding::Atom),
        ([(only, 1)], 0) if !only.has_gather() => atom(only),
        _ => (signed.strip_prefix(" + ").map_or(format!("0{signed}"), String::from), Binding::Sum),
    }
}
