//! State: a tensor that outlives a run. Each run appends rows to it, along its first dimension.

use super::{Condition, Definition, Expr, Index, Read, Rewrite, Role, TensorId, Var, Workload};

/// A workload stays a function of its inputs, so it has a state as two tensors. Its plan gives both one buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct State {
    /// The output that a run appends.
    pub rows: TensorId,
    /// The input that has every row, with those last.
    pub whole: TensorId,
}

/// Moves a workload's tensors and variables behind so many others.
struct Shift {
    tensors: usize,
    variables: u32,
}

impl Rewrite for Shift {
    fn declared(&self, var: Var) -> Var {
        Var { id: var.id + self.variables, ..var }
    }

    fn tensor(&self, id: TensorId) -> TensorId {
        TensorId(id.0 + self.tensors)
    }
}

/// What the last of some runs computes, as a workload with no state. It takes each run's inputs and weights in turn.
/// The runs are one workload at fixed sizes, and the first has no past.
pub fn in_sequence(runs: &[Workload]) -> Workload {
    let (mut all, mut earlier) = (Workload::default(), None);
    for run in runs {
        let mut shift = Shift { tensors: all.tensors.len(), variables: all.variable_names.len() as u32 };
        all.variable_names.extend_from_slice(&run.variable_names);
        for tensor in all.tensors.iter_mut().filter(|tensor| tensor.role == Role::Output) {
            tensor.role = Role::Temporary;
        }
        for mut tensor in run.tensors.iter().cloned() {
            tensor.definition = tensor.definition.map(|Definition { axes, body }| Definition {
                axes: axes.iter().map(|&axis| shift.declared(axis)).collect(),
                body: shift.expr(&body),
            });
            all.tensors.push(tensor);
        }
        for state in &run.states {
            let past = earlier.map(|first: usize| TensorId(first + state.whole.0));
            define_whole(&mut all, [state.rows, state.whole].map(|id| shift.tensor(id)), past);
        }
        earlier = Some(shift.tensors);
    }
    all
}

fn define_whole(all: &mut Workload, [rows, whole]: [TensorId; 2], past: Option<TensorId>) {
    let numbered = all.tensor(whole).shape.iter().zip(all.variable_names.len() as u32..);
    let axes = Vec::from_iter(numbered.map(|(&extent, id)| Var { id, extent }));
    all.variable_names.extend(axes.iter().map(|axis| format!("i{}", axis.id)));
    let indices = Vec::from_iter(axes.iter().map(|&axis| Index::from(axis)));
    let row = indices[0].clone() - past.map_or(0, |past| all.tensor(past).shape[0]);
    let mut body = Expr::Read(Read::new(rows, [std::slice::from_ref(&row), &indices[1..]].concat()));
    if let Some(past) = past {
        body = Expr::If(
            Condition::NonNegative(row).into(),
            body.into(),
            Expr::Read(Read::new(past, indices)).into(),
        );
    }
    all.tensors[whole.0].definition = Some(Definition { axes, body });
    for id in [rows, whole] {
        all.tensors[id.0].role = Role::Temporary;
    }
}
