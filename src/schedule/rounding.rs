//! Where a kernel may round otherwise than the workload says, and where it may not.

use std::sync::Arc;

use super::{Formula, Graph};
use crate::workload::{Arithmetic, BinaryOp, DType, Expr, Read, ReduceOp, UnaryOp};

pub fn settle(mut graph: Graph) -> Graph {
    let mut reads = vec![Vec::new(); graph.stages.len()];
    for &reader in &graph.order {
        graph.stage(reader).reads().iter().for_each(|read| reads[read.tensor.0].push(reader));
    }
    for id in graph.order.clone() {
        let mut stage = graph.stage(id).clone();
        match &mut stage.formula {
            Formula::Map(body) => {
                invert(&graph, body);
                if stage.dtype == DType::F32 && reads[id.0].iter().any(|&reader| reader != reads[id.0][0]) {
                    round_products(body);
                }
            }
            Formula::Reduce(reduction) => invert(&graph, &mut reduction.term),
            Formula::Given | Formula::Derived(_) => continue,
        }
        graph.stages[id.0] = Arc::new(stage);
    }
    graph
}

/// A product that several stages read must not fuse into an addition in one of them. Less its own maximum, a scaled
/// mask of -1e30 would leave 1e22 and not zero.
fn round_products(value: &mut Expr) {
    match value {
        Expr::Binary(BinaryOp::Mul, ..) => {
            *value = Expr::Convert(Arithmetic::Float, DType::F32, value.clone().into())
        }
        Expr::Unary(UnaryOp::Neg, operand) => round_products(operand),
        Expr::If(_, a, b) => [a, b].into_iter().for_each(|side| round_products(side)),
        _ => {}
    }
}

/// A reciprocal can be hoisted out of a loop, but it rounds twice: 41 times the reciprocal of 41 is less than one. So it takes
/// the place of a division only by a sum of exponentials, whose last bits already depend on the device and the schedule.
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
