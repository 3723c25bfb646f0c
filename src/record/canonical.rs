//! The text whose hash names a workload in logs. Users' logs are found by it, so what it says of a workload
//! must never change. A new form or field adds text only where it is used.

use std::fmt::{Display, Formatter, Result};

use crate::space::{Parameters, Value};
use crate::workload::{
    Arithmetic, Atom, Condition, Definition, Expr, Gather, Index, Length, Read, Tensor, Var, Workload, ranged,
};

pub struct Canonical<'a, T: ?Sized>(pub &'a T);

pub trait Spelled {
    fn spell(&self, out: &mut Formatter) -> Result;
}

impl<T: Spelled + ?Sized> Display for Canonical<'_, T> {
    fn fmt(&self, out: &mut Formatter) -> Result {
        self.0.spell(out)
    }
}

/// As `write!`, with each argument in its canonical text. The names of an enum's bare variants are part of that text.
macro_rules! spell {
    ($out:expr, $format:literal $(, $part:expr)*) => { write!($out, $format $(, Canonical($part))*) };
}

impl<T: Spelled> Spelled for [T] {
    fn spell(&self, out: &mut Formatter) -> Result {
        write!(out, "[{}]", Vec::from_iter(self.iter().map(|item| Canonical(item).to_string())).join(", "))
    }
}

impl<T: Spelled> Spelled for Option<&T> {
    fn spell(&self, out: &mut Formatter) -> Result {
        match *self {
            Some(item) => spell!(out, "Some({})", item),
            None => spell!(out, "None"),
        }
    }
}

impl Spelled for Workload {
    fn spell(&self, out: &mut Formatter) -> Result {
        spell!(out, "{}", &self.tensors[..])?;
        if self.ranged_text.is_none() {
            return Ok(());
        }
        let mut extents = self.tensors.iter().flat_map(|tensor| &tensor.extents);
        extents.try_for_each(|extent| spell!(out, " {}", extent))?;
        self.bounds.0.iter().try_for_each(|(id, bound)| spell!(out, " {id} < {}", bound))?;
        ranged(&self.sizes).try_for_each(|(_, size)| write!(out, " {size}"))
    }
}

impl Spelled for Tensor {
    fn spell(&self, out: &mut Formatter) -> Result {
        let Tensor { name, shape, dtype, range, role, definition, .. } = self;
        if let Some(range) = range {
            write!(out, "{}..={} ", range.min, range.max)?;
        }
        write!(
            out,
            "Tensor {{ name: \"{name}\", shape: {shape:?}, dtype: {dtype:?}, role: {role:?}, definition: "
        )?;
        let Some(Definition { axes, body }) = definition else { return spell!(out, "None }}") };
        // The conversion of a float that is stored in an integer tensor is implied, and is not written.
        let body = match body {
            Expr::Convert(Arithmetic::Float, to, float) if to == dtype && to.is_integer() => float,
            _ => body,
        };
        spell!(out, "Some(Definition {{ axes: {}, body: {} }}) }}", &axes[..], body)
    }
}

impl Spelled for Var {
    fn spell(&self, out: &mut Formatter) -> Result {
        write!(out, "Var {{ id: {}, extent: {} }}", self.id, self.extent)
    }
}

impl Spelled for Expr {
    fn spell(&self, out: &mut Formatter) -> Result {
        match self {
            Expr::Const(number) => write!(out, "Const({number:?})"),
            Expr::Int(index) => match index.as_constant() {
                Some(number) => Expr::Const(number as f32).spell(out),
                None => spell!(out, "Int({})", index),
            },
            Expr::Read(Read { tensor, indices, fallback }) => {
                let (id, fallback) = (tensor.0, &fallback.as_deref());
                spell!(
                    out,
                    "Read(Read {{ tensor: TensorId({id}), indices: {}, fallback: {} }})",
                    &indices[..],
                    fallback
                )
            }
            Expr::Unary(op, operand) => spell!(out, "Unary({op:?}, {})", &**operand),
            Expr::Binary(op, a, b) => spell!(out, "Binary({op:?}, {}, {})", &**a, &**b),
            Expr::If(condition, a, b) => spell!(out, "If({}, {}, {})", &**condition, &**a, &**b),
            Expr::Reduce(op, vars, term) => spell!(out, "Reduce({op:?}, {}, {})", &vars[..], &**term),
            Expr::Rank(ranking) => {
                let op = ranking.op;
                spell!(out, "Rank({op:?}, {}, {}, {})", &ranking.var, &ranking.key, &ranking.rank)
            }
            Expr::Convert(from, to, operand) => spell!(out, "Convert({from:?}, {to:?}, {})", &**operand),
        }
    }
}

impl Spelled for Condition {
    fn spell(&self, out: &mut Formatter) -> Result {
        match self {
            Condition::NonNegative(index) => spell!(out, "NonNegative({})", index),
            Condition::Compare(op, _, a, b) => spell!(out, "Compare({op:?}, {}, {})", a, b),
            Condition::And(a, b) => spell!(out, "And({}, {})", &**a, &**b),
            Condition::Or(a, b) => spell!(out, "Or({}, {})", &**a, &**b),
            Condition::Not(operand) => spell!(out, "Not({})", &**operand),
        }
    }
}

impl Spelled for Index {
    fn spell(&self, out: &mut Formatter) -> Result {
        let constant = self.offset();
        spell!(out, "Index {{ terms: {}, constant: {constant} }}", self.terms())
    }
}

impl Spelled for (Atom, i64) {
    fn spell(&self, out: &mut Formatter) -> Result {
        let (atom, factor) = self;
        match atom {
            Atom::Var(var) => spell!(out, "(Var({}), {factor})", var),
            Atom::Length(Length { number, min, max }) => {
                write!(out, "(Length({number}, {min}, {max}), {factor})")
            }
            Atom::Op(op, operands) => spell!(out, "(Op({op:?}, {}), {factor})", &operands[..]),
            Atom::Gather(gather) => {
                let Gather { tensor, indices, fallback, .. } = &**gather;
                let (id, fallback) = (tensor.0, &fallback.as_ref());
                spell!(
                    out,
                    "(Gather(Gather {{ tensor: TensorId({id}), indices: {}, fallback: {} }}), {factor})",
                    &indices[..],
                    fallback
                )
            }
        }
    }
}

impl Spelled for Parameters {
    fn spell(&self, out: &mut Formatter) -> Result {
        let entry = |(name, value): (&String, &Value)| match value {
            Value::Flag(flag) => format!("{name:?}: Flag({flag})"),
            Value::Number(number) => format!("{name:?}: Number({number})"),
            Value::Real(number) => format!("{name:?}: Real({number:?})"),
            Value::Choice(choice) => format!("{name:?}: Choice({choice:?})"),
        };
        write!(out, "{{{}}}", Vec::from_iter(self.iter().map(entry)).join(", "))
    }
}
