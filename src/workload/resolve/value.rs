//! Float values, and the forms that they share with integer ones.

use super::scope::Resolver;
use crate::workload::error::{Result, did_you_mean, fail};
use crate::workload::ops::function_name;
use crate::workload::syntax::{Ast, AstKind, Identifier, InfixOp, Reduction, Subscript, VarBinding};
use crate::workload::{Arithmetic, BinaryOp, Condition, DType, Expr, Read, UnaryOp, Var, limits};

const UNARY_FUNCTIONS: [UnaryOp; 15] = {
    use UnaryOp::*;
    [Exp, Log, Sqrt, Rsqrt, Tanh, Erf, Sigmoid, Sin, Cos, Abs, Floor, Round, Log1p, Expm1, IsNan]
};
const BINARY_FUNCTIONS: [BinaryOp; 4] = [BinaryOp::Fmod, BinaryOp::Pow, BinaryOp::Min, BinaryOp::Max];

fn function<T: Copy + std::fmt::Debug>(known: &[T], name: &Identifier) -> Option<T> {
    known.iter().copied().find(|op| function_name(op) == name.text)
}

impl Resolver<'_> {
    /// The body of a tensor of this type.
    pub(super) fn body(&mut self, node: &Ast, dtype: DType) -> Result<Expr> {
        let (from, expr) = self.before_conversion(node, dtype)?;
        Ok(expr.stored(from, dtype))
    }

    pub(super) fn conversion(&mut self, node: &Ast, dtype: DType) -> Result<Expr> {
        let (from, expr) = self.before_conversion(node, dtype)?;
        Ok(if dtype == DType::F32 { expr } else { Expr::Convert(from, dtype, expr.into()) })
    }

    /// A value that is about to be converted to a type. An integer expression that becomes an integer is computed exactly.
    fn before_conversion(&mut self, node: &Ast, dtype: DType) -> Result<(Arithmetic, Expr)> {
        if dtype.is_integer() && self.is_integer(node, true) {
            self.integer(node).map(|integer| (integer.arithmetic, integer.expr))
        } else {
            Ok((Arithmetic::Float, self.value(node)?))
        }
    }

    pub(super) fn value(&mut self, node: &Ast) -> Result<Expr> {
        match &node.kind {
            AstKind::Number(literal) => match literal.single {
                number if number.is_finite() => Ok(Expr::Const(number)),
                _ => fail(&node.place, format!("`{}` is too large for an f32", self.source(node))),
            },
            AstKind::Name(name) => {
                self.float_named(name).map_or_else(|| self.converted(node), |number| Ok(Expr::Const(number)))
            }
            AstKind::Size(_) | AstKind::Rank(..) => self.converted(node),
            AstKind::Read(read) => self.read(read),
            AstKind::Call(name, arguments) => self.call(name, arguments),
            AstKind::Negate(operand) => Ok(match self.value(operand)? {
                Expr::Const(number) => Expr::Const(-number),
                other => Expr::Unary(UnaryOp::Neg, Box::new(other)),
            }),
            AstKind::Infix(InfixOp::Binary(op), _) if op.needs_integers() => self.converted(node),
            AstKind::Infix(InfixOp::Binary(op), operands) => self.binary(*op, &operands[0], &operands[1]),
            AstKind::Infix(..) | AstKind::Not(_) => Ok(Expr::truth(self.condition(node)?)),
            AstKind::If(parts) => {
                let (condition, chosen, otherwise) = self.conditional(parts, Self::value)?;
                Ok(Expr::If(condition.into(), chosen.into(), otherwise.into()))
            }
            AstKind::Reduce(reduction) => {
                let (vars, (filter, term)) =
                    self.over(&reduction.bindings, |this| this.filtered(reduction, Self::value))?;
                Ok(Expr::reduction(reduction.op, Arithmetic::Float, vars, filter, term))
            }
        }
    }

    /// These names are not reserved: a size or a variable may have them.
    pub(super) fn float_named(&self, name: &str) -> Option<f32> {
        let known = [("inf", f32::INFINITY), ("nan", f32::NAN)].into_iter().find(|(own, _)| *own == name);
        known.filter(|_| self.integer_named(name).is_none()).map(|(_, number)| number)
    }

    fn converted(&mut self, node: &Ast) -> Result<Expr> {
        Ok(match self.integer(node)?.computed_as(Arithmetic::Float) {
            Expr::Int(index) if index.terms().is_empty() => Expr::Const(index.offset() as f32),
            other => other,
        })
    }

    fn binary(&mut self, op: BinaryOp, a: &Ast, b: &Ast) -> Result<Expr> {
        Ok(Expr::Binary(op, Box::new(self.value(a)?), Box::new(self.value(b)?)))
    }

    fn read(&mut self, read: &Subscript) -> Result<Expr> {
        let (tensor, indices) = self.access(read)?;
        let fallback = read.fallback.as_ref().map(|fallback| self.value(fallback)).transpose()?;
        Ok(Expr::Read(Read { tensor, indices, fallback: fallback.map(Box::new) }))
    }

    fn call(&mut self, name: &Identifier, arguments: &[Ast]) -> Result<Expr> {
        match (DType::named(&name.text), function(&UNARY_FUNCTIONS, name), arguments) {
            (Some(dtype), _, [operand]) => self.conversion(operand, dtype),
            (_, Some(op), [operand]) => Ok(Expr::Unary(op, self.value(operand)?.into())),
            _ => {
                let (op, [a, b]) = self.binary_call(name, arguments)?;
                self.binary(op, a, b)
            }
        }
    }

    /// The operation and the arguments of a call to a function of two. Any other call is an error.
    pub(super) fn binary_call<'n>(
        &self,
        name: &Identifier,
        arguments: &'n [Ast],
    ) -> Result<(BinaryOp, [&'n Ast; 2])> {
        let takes_one = DType::named(&name.text).is_some() || function(&UNARY_FUNCTIONS, name).is_some();
        let message = match (function(&BINARY_FUNCTIONS, name), arguments) {
            (Some(op), [a, b]) => return Ok((op, [a, b])),
            (Some(_), _) => format!("{name} takes 2 arguments, not {}", arguments.len()),
            _ if takes_one => format!("{name} takes 1 argument, not {}", arguments.len()),
            _ => format!("unknown function {name}{}", self.function_hint(&name.text)),
        };
        fail(&name.place, message)
    }

    fn function_hint(&self, name: &str) -> String {
        if self.tensor_named(name).is_some() {
            format!("; a tensor is read with square brackets, `{name}[...]`")
        } else if name == "sum" {
            "; a reduction is written `sum[k < K](...)`".into()
        } else {
            let (unary, binary) = (UNARY_FUNCTIONS.map(function_name), BINARY_FUNCTIONS.map(function_name));
            did_you_mean(name, unary.iter().chain(&binary).map(String::as_str))
        }
    }

    pub(super) fn conditional<T>(
        &mut self,
        [condition, chosen, otherwise]: &[Ast; 3],
        side: fn(&mut Self, &Ast) -> Result<T>,
    ) -> Result<(Condition, T, T)> {
        let condition = self.condition(condition)?;
        let level = self.guards.len();
        self.guards.push((condition, true));
        let chosen = side(self, chosen)?;
        self.guards[level].1 = false;
        let otherwise = side(self, otherwise)?;
        let (condition, _) = self.guards.remove(level);
        Ok((condition, chosen, otherwise))
    }

    /// A reduction's filter, and its term where that holds.
    pub(super) fn filtered<T>(
        &mut self,
        reduction: &Reduction,
        term: fn(&mut Self, &Ast) -> Result<T>,
    ) -> Result<(Option<Condition>, T)> {
        let filter = reduction.filter.as_ref().map(|filter| self.condition(filter)).transpose()?;
        self.guards.extend(filter.clone().map(|filter| (filter, true)));
        Ok((filter, term(self, &reduction.term)?))
    }

    /// Resolves `body` with a reduction's variables in scope.
    pub(super) fn over<T>(
        &mut self,
        bindings: &[VarBinding],
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(Vec<Var>, T)> {
        let (outer_variables, outer_guards, outer_terms) =
            (self.variables.len(), self.guards.len(), self.enclosing_terms);
        let vars = self.bind(bindings)?;
        for (var, binding) in vars.iter().zip(bindings) {
            self.enclosing_terms *= var.extent;
            if self.enclosing_terms > limits::ELEMENTS {
                let message = format!("this reduction is too large: the limit is {} terms", limits::ELEMENTS);
                return fail(&binding.bound.place, message);
            }
        }
        let body = body(self)?;
        self.variables.truncate(outer_variables);
        self.guards.truncate(outer_guards);
        self.enclosing_terms = outer_terms;
        Ok((vars, body))
    }
}
