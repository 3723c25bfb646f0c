//! Conditions, which compare either indices or values.

use super::scope::Resolver;
use crate::workload::error::Result;
use crate::workload::syntax::{Ast, AstKind, InfixOp, Relation};
use crate::workload::{Arithmetic, Comparison, Condition, Index};

impl Resolver<'_> {
    pub(super) fn condition(&mut self, node: &Ast) -> Result<Condition> {
        match &node.kind {
            AstKind::Not(operand) => Ok(Condition::Not(Box::new(self.condition(operand)?))),
            AstKind::Infix(operator @ (InfixOp::And | InfixOp::Or), operands) => {
                let join = if *operator == InfixOp::And { Condition::And } else { Condition::Or };
                Ok(join(Box::new(self.condition(&operands[0])?), Box::new(self.condition(&operands[1])?)))
            }
            AstKind::Infix(InfixOp::Compare(relation), operands) => {
                self.comparison(*relation, &operands[0], &operands[1], node)
            }
            _ => {
                let zero = Ast { kind: AstKind::Number(0.into()), place: node.place.clone(), depth: 1 };
                self.comparison(Relation::NotEqual, node, &zero, node)
            }
        }
    }

    fn comparison(&mut self, relation: Relation, a: &Ast, b: &Ast, whole: &Ast) -> Result<Condition> {
        // Indices are compared in a form that proofs can use.
        let are_indices = self.is_index(a) && self.is_index(b);
        if are_indices {
            let gap = self.gap(a, b, whole);
            if gap.is_ok() || !(reads(a) || reads(b)) {
                return gap.map(|gap| index_comparison(relation, gap));
            }
        }
        let is_exact = are_indices || self.is_integer(a, false) && self.is_integer(b, false);
        let (arithmetic, a, b) = if is_exact {
            let (a, b) = (self.integer(a)?, self.integer(b)?);
            let arithmetic = self.common(&a, &b, whole)?;
            (arithmetic, a.computed_as(arithmetic), b.computed_as(arithmetic))
        } else {
            (Arithmetic::Float, self.value(a)?, self.value(b)?)
        };
        let (comparison, a, b) = match relation {
            Relation::Less => (Comparison::Less, a, b),
            Relation::LessOrEqual => (Comparison::LessOrEqual, a, b),
            Relation::Greater => (Comparison::Less, b, a),
            Relation::GreaterOrEqual => (Comparison::LessOrEqual, b, a),
            Relation::Equal => (Comparison::Equal, a, b),
            Relation::NotEqual => (Comparison::NotEqual, a, b),
        };
        Ok(Condition::Compare(comparison, arithmetic, a, b))
    }

    fn is_index(&self, node: &Ast) -> bool {
        has_form_of_index(node) && self.is_integer(node, true)
    }

    fn gap(&mut self, a: &Ast, b: &Ast, whole: &Ast) -> Result<Index> {
        let gap = self.index(b)? - self.index(a)?;
        for test in [gap.clone(), gap.clone() - 1] {
            let (a, b, _) = test.sides();
            self.fitting_unsigned(&[&a, &b], whole)?;
        }
        self.fitting(gap, whole)
    }
}

fn has_form_of_index(node: &Ast) -> bool {
    match &node.kind {
        AstKind::Number(_) | AstKind::Name(_) | AstKind::Size(_) => true,
        AstKind::Read(read) => read.fallback.as_deref().is_none_or(has_form_of_index),
        AstKind::Call(function, arguments) => {
            matches!(&*function.text, "min" | "max") && arguments.iter().all(has_form_of_index)
        }
        AstKind::Negate(operand) => has_form_of_index(operand),
        AstKind::Infix(InfixOp::Binary(_), operands) => operands.iter().all(has_form_of_index),
        AstKind::Infix(..) | AstKind::Not(_) | AstKind::If(_) | AstKind::Reduce(_) | AstKind::Rank(..) => {
            false
        }
    }
}

/// Whether an index reads a tensor. One that does not is known to overflow, if it does, and is refused.
fn reads(node: &Ast) -> bool {
    matches!(node.kind, AstKind::Read(_)) || node.kind.children().into_iter().any(reads)
}

/// `a relation b`, where `gap` is `b - a`.
fn index_comparison(relation: Relation, gap: Index) -> Condition {
    let part = |relation| Box::new(index_comparison(relation, gap.clone()));
    match relation {
        Relation::Less => Condition::NonNegative(gap - 1),
        Relation::LessOrEqual => Condition::NonNegative(gap),
        Relation::Greater => Condition::NonNegative(-gap - 1),
        Relation::GreaterOrEqual => Condition::NonNegative(-gap),
        Relation::Equal => Condition::And(part(Relation::LessOrEqual), part(Relation::GreaterOrEqual)),
        Relation::NotEqual => Condition::Or(part(Relation::Less), part(Relation::Greater)),
    }
}
