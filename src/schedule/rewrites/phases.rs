//! Splits an axis by its remainder, where a reduction takes only the terms at which some `(y - r) % stride` is zero. Each phase
//! then visits only its own terms, so a transposed convolution multiplies no zeros.

use crate::schedule::editor::PipelineEditor;
use crate::schedule::pipeline::{Computation, Reduction, Stage};
use crate::schedule::sizes::ceil_div;
use crate::workload::{Atom, BinaryOp, Index, Selection, Var};

/// The guard that `tap` is congruent to `first`, which depends on `axis` alone.
struct Congruence {
    axis: Var,
    tap: Var,
    stride: i64,
    first: Index,
}

pub fn apply(editor: &mut PipelineEditor, stage: &Stage, _: usize) -> Option<Stage> {
    let (Reduction { op, over, term, .. }, arithmetic) = (stage.plain_reduction()?, stage.dtype.arithmetic());
    let mut selection = Selection::of(*op, arithmetic, term);
    let (mut axes, mut over, mut phases) = (stage.axes.clone(), over.clone(), Vec::new());
    // What the old variables are in terms of the new, and the new axes in terms of the old.
    let (mut inwards, mut outwards) = ((Vec::new(), Vec::new()), (Vec::new(), Vec::new()));
    for guard in std::mem::take(&mut selection.guards).into_iter().filter(|guard| guard.range().min < 0) {
        let found =
            Congruence::of(&guard, &axes, &over).filter(|own| !editor.original.bounds.is_ranged(own.tap));
        let Some(Congruence { axis, tap, stride, first }) = found else {
            selection.guards.push(guard);
            continue;
        };
        let (phase, coarse) = (editor.variable(axis, "phase", stride), editor.bound(axis).ceil_div(stride));
        let (coarse, step) = (
            editor.variable(axis, "coarse", coarse),
            editor.variable(tap, "step", ceil_div(tap.extent, stride)),
        );
        let first = first.substitute(&|_| Some(phase.into())).div_mod(stride).1;
        let steps = (Index::from(tap.extent) - &first).ceil_div(stride);
        selection.guards.extend((tap.extent % stride != 0).then(|| steps - step - 1));
        inwards.extend([
            (axis, Index::from(coarse) * stride + phase),
            (tap, Index::from(step) * stride + first),
        ]);
        outwards.extend([coarse, phase].into_iter().zip(<[_; 2]>::from(Index::from(axis).div_mod(stride))));
        axes.iter_mut().filter(|own| **own == axis).for_each(|own| *own = coarse);
        over.iter_mut().filter(|own| **own == tap).for_each(|own| *own = step);
        phases.push(phase);
    }
    phases.first()?;
    let term = selection.or_else(op.identity(arithmetic)).at(&inwards.0, &inwards.1);
    let computation = Computation::Reduce(Reduction::new(*op, over, term));
    let split =
        editor.define(&format!("{}.phases", stage.name), stage.dtype, &[phases, axes].concat(), computation);
    Some(Stage { computation: Computation::Map(split.at(&outwards.0, &outwards.1)), ..stage.clone() })
}

impl Congruence {
    fn of(guard: &Index, axes: &[Var], over: &[Var]) -> Option<Congruence> {
        let ([(Atom::Op(BinaryOp::Mod, operands), -1)], 0) = (guard.terms(), guard.offset()) else {
            return None;
        };
        let (taps, rest) =
            operands[0].partition(|atom, _| matches!(atom, Atom::Var(var) if over.contains(var)));
        let (&[(Atom::Var(tap), dilation)], &[(Atom::Var(axis), _)]) = (taps.terms(), rest.terms()) else {
            return None;
        };
        let stride =
            operands[1].as_constant().filter(|&stride| axes.contains(&axis) && stride <= axis.extent)?;
        let inverse = (1..stride).find(|inverse| (inverse * dilation).rem_euclid(stride) == 1)?;
        Some(Congruence { axis, tap, stride, first: rest * -inverse })
    }
}
