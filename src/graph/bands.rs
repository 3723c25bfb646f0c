//! Turns a constant mask, such as a causal one, back into a comparison of its indices. Kernels can then skip what it rules out,
//! and it takes no memory.

use super::constant::Constant;
use super::tensor::TensorSource;
use super::tensor_graph::TensorGraph;
use crate::workload::{Definition, Expr, Index, Selection};

/// A smaller matrix has nothing worth skipping.
const MIN_SIDE: i64 = 16;

pub fn compute_bands(graph: &mut TensorGraph) {
    for id in graph.ids() {
        let Some((diagonals, values)) = graph[id].constant().and_then(band) else { continue };
        let (axes, is_integer) = (graph.new_axes(id), graph[id].dtype.is_integer());
        let diagonal = Index::from(axes[axes.len() - 1]) - axes[axes.len() - 2];
        let mut guards = vec![diagonal.clone() - diagonals[0], -diagonal + diagonals[1]];
        guards.retain(|guard| guard.range().min < 0);
        let [value, outside] = values
            .map(|own| if is_integer { Expr::Int((own as i64).into()) } else { Expr::Const(own as f32) });
        let body = Selection { guards, tests: Vec::new(), value }.or_else(outside);
        (graph[id].source, graph[id].order) = (TensorSource::Computed(Definition { axes, body }), Vec::new());
    }
}

/// If a matrix has one value on a run of diagonals and another elsewhere, the first and the last of those, and the two values.
fn band(constant: &Constant) -> Option<([i64; 2], [f64; 2])> {
    let [.., rows, columns] = constant.shape[..] else { return None };
    if rows.min(columns) < MIN_SIDE || constant.len() as i64 != rows * columns {
        return None;
    }
    let at = |row: i64, column: i64| constant.float((row * columns + column) as usize);
    let on = |diagonal: i64| at((-diagonal).max(0), diagonal.max(0));
    let mut diagonals = 1 - rows..columns;
    let (inside, outside) = (on(0), diagonals.clone().map(on).find(|&value| value != on(0))?);
    let ends =
        [diagonals.clone().find(|&own| on(own) == inside)?, diagonals.rfind(|&own| on(own) == inside)?];
    let expected =
        |row: i64, column: i64| if (ends[0]..=ends[1]).contains(&(column - row)) { inside } else { outside };
    let is_band = (!constant.element.is_integer() || inside.abs().max(outside.abs()) <= i32::MAX.into())
        && (0..rows).all(|row| (0..columns).all(|column| at(row, column) == expected(row, column)));
    is_band.then_some((ends, [inside, outside]))
}
