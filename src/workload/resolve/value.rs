//! Values and conditions.

use super::Resolver;
use crate::workload::error::{Result, did_you_mean, fail};
use crate::workload::lexer::Token;
use crate::workload::syntax::{Access, Binding, Form, Node, Operator, Relation};
use crate::workload::{BinaryOp, Comparison, Condition, Expr, Index, Read, ReduceOp, UnaryOp, limits};

#[derive(Clone, Copy)]
enum Function {
    Unary(UnaryOp),
    Binary(BinaryOp),
}

const FUNCTIONS: [(&str, Function); 14] = [
    ("exp", Function::Unary(UnaryOp::Exp)),
    ("log", Function::Unary(UnaryOp::Log)),
    ("sqrt", Function::Unary(UnaryOp::Sqrt)),
    ("rsqrt", Function::Unary(UnaryOp::Rsqrt)),
    ("tanh", Function::Unary(UnaryOp::Tanh)),
    ("erf", Function::Unary(UnaryOp::Erf)),
    ("sigmoid", Function::Unary(UnaryOp::Sigmoid)),
    ("sin", Function::Unary(UnaryOp::Sin)),
    ("cos", Function::Unary(UnaryOp::Cos)),
    ("abs", Function::Unary(UnaryOp::Abs)),
    ("floor", Function::Unary(UnaryOp::Floor)),
    ("pow", Function::Binary(BinaryOp::Pow)),
    ("min", Function::Binary(BinaryOp::Min)),
    ("max", Function::Binary(BinaryOp::Max)),
];

impl Resolver<'_> {
    pub(super) fn value(&mut self, node: &Node) -> Result<Expr> {
        match &node.form {
            Form::Number(digits) => match digits.parse::<f32>() {
                Ok(number) if number.is_finite() => Ok(Expr::Const(number)),
                _ => fail(&node.place, format!("`{}` is too large for an f32", self.source(node))),
            },
            Form::Name(_) => self.converted(node),
            Form::Read(access) => self.read(access),
            Form::Call(name, arguments) => self.call(name, arguments),
            Form::Negate(operand) => Ok(match self.value(operand)? {
                Expr::Const(number) => Expr::Const(-number),
                other => Expr::Unary(UnaryOp::Neg, Box::new(other)),
            }),
            Form::Infix(operator, operands) => match (operator, &**operands) {
                (Operator::Add, [a, b]) => self.binary(BinaryOp::Add, a, b),
                (Operator::Sub, [a, b]) => self.binary(BinaryOp::Sub, a, b),
                (Operator::Mul, [a, b]) => self.binary(BinaryOp::Mul, a, b),
                (Operator::Div, [a, b]) => self.binary(BinaryOp::Div, a, b),
                (Operator::Mod, _) => self.converted(node),
                (Operator::Or | Operator::And | Operator::Compare(_), _) => self.one_or_zero(node),
            },
            Form::Not(_) => self.one_or_zero(node),
            Form::If(parts) => self.conditional(parts),
            Form::Reduce(op, bindings, body) => self.reduction(*op, bindings, body),
        }
    }

    fn converted(&mut self, node: &Node) -> Result<Expr> {
        let index = self.integer(node)?;
        Ok(index.as_constant().map_or(Expr::Int(index), |number| Expr::Const(number as f32)))
    }

    fn one_or_zero(&mut self, node: &Node) -> Result<Expr> {
        let [one, zero] = [1.0, 0.0].map(|number| Box::new(Expr::Const(number)));
        Ok(Expr::If(Box::new(self.condition(node)?), one, zero))
    }

    fn binary(&mut self, op: BinaryOp, a: &Node, b: &Node) -> Result<Expr> {
        Ok(Expr::Binary(op, Box::new(self.value(a)?), Box::new(self.value(b)?)))
    }

    fn read(&mut self, access: &Access) -> Result<Expr> {
        let (tensor, indices) = self.access(access)?;
        let fallback = access.fallback.as_ref().map(|fallback| self.value(fallback)).transpose()?;
        Ok(Expr::Read(Read { tensor, indices, fallback: fallback.map(Box::new) }))
    }

    fn call(&mut self, name: &Token, arguments: &[Node]) -> Result<Expr> {
        let function = FUNCTIONS.iter().find(|(spelling, _)| *spelling == name.text);
        let message = match (function.map(|(_, function)| *function), arguments) {
            (Some(Function::Unary(op)), [a]) => return Ok(Expr::Unary(op, Box::new(self.value(a)?))),
            (Some(Function::Binary(op)), [a, b]) => return self.binary(op, a, b),
            (Some(Function::Unary(_)), _) => format!("{name} takes 1 argument, not {}", arguments.len()),
            (Some(Function::Binary(_)), _) => format!("{name} takes 2 arguments, not {}", arguments.len()),
            (None, _) => format!("unknown function {name}{}", self.function_hint(name.text)),
        };
        fail(&name.place, message)
    }

    fn function_hint(&self, name: &str) -> String {
        if self.tensor_named(name).is_some() {
            format!("; a tensor is read with square brackets, `{name}[...]`")
        } else if name == "sum" {
            "; a reduction is written `sum[k < K](...)`".into()
        } else {
            did_you_mean(name, FUNCTIONS.iter().map(|(spelling, _)| *spelling))
        }
    }

    fn conditional(&mut self, [condition, chosen, otherwise]: &[Node; 3]) -> Result<Expr> {
        let condition = self.condition(condition)?;
        let level = self.guards.len();
        self.guards.push((condition, true));
        let chosen = self.value(chosen)?;
        self.guards[level].1 = false;
        let otherwise = self.value(otherwise)?;
        let (condition, _) = self.guards.remove(level);
        Ok(Expr::If(Box::new(condition), Box::new(chosen), Box::new(otherwise)))
    }

    fn reduction(&mut self, op: ReduceOp, bindings: &[Binding], body: &Node) -> Result<Expr> {
        let (outer_variables, outer_terms) = (self.variables.len(), self.enclosing_terms);
        let vars = self.bind(bindings)?;
        for (var, binding) in vars.iter().zip(bindings) {
            self.enclosing_terms *= var.extent;
            if self.enclosing_terms > limits::ELEMENTS {
                let message = format!("this reduction is too large: the limit is {} terms", limits::ELEMENTS);
                return fail(&binding.bound.place, message);
            }
        }
        let body = self.value(body)?;
        self.variables.truncate(outer_variables);
        self.enclosing_terms = outer_terms;
        Ok(Expr::Reduce(op, vars, Box::new(body)))
    }

    fn condition(&mut self, node: &Node) -> Result<Condition> {
        match &node.form {
            Form::Not(operand) => Ok(Condition::Not(Box::new(self.condition(operand)?))),
            Form::Infix(operator @ (Operator::And | Operator::Or), operands) => {
                let join = if *operator == Operator::And { Condition::And } else { Condition::Or };
                Ok(join(Box::new(self.condition(&operands[0])?), Box::new(self.condition(&operands[1])?)))
            }
            Form::Infix(Operator::Compare(relation), operands) => {
                self.comparison(*relation, &operands[0], &operands[1], node)
            }
            _ => {
                let zero = Node { form: Form::Number("0"), place: node.place.clone(), depth: 1 };
                self.comparison(Relation::NotEqual, node, &zero, node)
            }
        }
    }

    fn comparison(&mut self, relation: Relation, a: &Node, b: &Node, whole: &Node) -> Result<Condition> {
        if self.is_integer(a) && self.is_integer(b) {
            let gap = self.integer(b)? - self.integer(a)?;
            return Ok(exact_comparison(relation, self.fitting(gap, whole)?));
        }
        let (a, b) = (self.value(a)?, self.value(b)?);
        Ok(match relation {
            Relation::Less => Condition::Compare(Comparison::Less, a, b),
            Relation::LessOrEqual => Condition::Compare(Comparison::LessOrEqual, a, b),
            Relation::Greater => Condition::Compare(Comparison::Less, b, a),
            Relation::GreaterOrEqual => Condition::Compare(Comparison::LessOrEqual, b, a),
            Relation::Equal => Condition::Compare(Comparison::Equal, a, b),
            Relation::NotEqual => Condition::Compare(Comparison::NotEqual, a, b),
        })
    }
}

/// `a relation b`, where `gap` is `b - a`.
fn exact_comparison(relation: Relation, gap: Index) -> Condition {
    let part = |relation| Box::new(exact_comparison(relation, gap.clone()));
    match relation {
        Relation::Less => Condition::NonNegative(gap - 1),
        Relation::LessOrEqual => Condition::NonNegative(gap),
        Relation::Greater => Condition::NonNegative(-gap - 1),
        Relation::GreaterOrEqual => Condition::NonNegative(-gap),
        Relation::Equal => Condition::And(part(Relation::LessOrEqual), part(Relation::GreaterOrEqual)),
        Relation::NotEqual => Condition::Or(part(Relation::Less), part(Relation::Greater)),
    }
}
