//! Turns a division into a multiplication by a reciprocal, where that cannot show.
//!
//! A reciprocal can be hoisted out of a loop, but it rounds twice: 41 times the reciprocal of 41 is less than one. So this
//! is only for a sum of exponentials, as in a softmax, whose last bits already depend on the device and the schedule.

use std::sync::Arc;

use super::{Formula, Graph};
use crate::workload::{BinaryOp, Expr, Read, ReduceOp, UnaryOp};

pub fn invert_rounded_divisors(mut graph: Graph) -> Graph {
    for id in graph.order.clone() {
        let mut stage = graph.stage(id).clone();
        match &mut stage.formula {
            Formula::Map(body) => invert(&graph, body),
            Formula::Reduce(reduction) => invert(&graph, &mut reduction.term),
            Formula::Given | Formula::Derived(_) => continue,
        }
        graph.stages[id.0] = Arc::new(stage);
    }
    graph
}

fn invert(graph: &Graph, expr: &mut Expr) {
    expr.for_each_child_mut(&mut |child| invert(graph, child));
    if let Expr::Binary(op @ BinaryOp::Div, _, divisor) = expr
        && let Some(Formula::Reduce(sum)) = formula(graph, divisor)
        && sum.op == ReduceOp::Sum
        && is_exponential(graph, &sum.term)
    {
        *op = BinaryOp::Mul;
        **divisor = Expr::Binary(BinaryOp::Div, Expr::Const(1.0).into(), divisor.clone());
    }
}

fn is_exponential(graph: &Graph, expr: &Expr) -> bool {
    match formula(graph, expr) {
        Some(Formula::Map(body)) => is_exponential(graph, body),
        _ => matches!(expr, Expr::Unary(UnaryOp::Exp, _)),
    }
}

/// Of the stage that an expression only reads.
fn formula<'a>(graph: &'a Graph, expr: &Expr) -> Option<&'a Formula> {
    if let Expr::Read(Read { tensor, fallback: None, .. }) = expr {
        Some(&graph.stage(*tensor).formula)
    } else {
        None
    }
}
