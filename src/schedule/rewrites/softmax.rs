//! Fuses a softmax into the sum that it weights, as in attention, so that its keys are never stored. The sum is divided last,
//! and visits only the terms that a mask of indices lets through.
//!
//! The first variant keeps whole rows of keys, and passes over them three times. The online one takes each key once, and
//! rescales its sums whenever the greatest key grows.

use crate::schedule::editor::PipelineEditor;
use crate::schedule::pipeline::{Computation, Key, Pipeline, Reduction, Stage, Weighting};
use crate::schedule::rounding::round_products;
use crate::workload::{
    Arithmetic, BinaryOp, Comparison, Condition, DType, Expr, Index, Limit, Read, ReduceOp, Selection,
    UnaryOp, Var,
};

pub const VARIANTS: [&str; 2] = ["", "-online"];
/// No real key comes near a mask this low.
const MAX_MASK: f32 = -1e9;

/// `sum[var](softmax(key) * value)`
struct WeightedMean {
    var: Var,
    key: Expr,
    value: Expr,
    weighting: Weighting,
}

pub fn apply(editor: &mut PipelineEditor, stage: &Stage, variant: usize) -> Option<Stage> {
    let (pipeline, is_online) = (editor.original, variant == 1);
    let replaced = |body| Stage { computation: Computation::Map(body), ..stage.clone() };
    let Computation::Map(body) = &stage.computation else {
        return Some(replaced(
            WeightedMean::of_probabilities(pipeline, stage)?.fused(editor, stage, is_online),
        ));
    };
    let (found, (sum, indices, mean)) =
        body.values().find_map(|part| Some((part, WeightedMean::divided_last(pipeline, part)?)))?;
    let (fused, mut body) = (mean.fused(editor, sum, is_online).at(&sum.axes, &indices), body.clone());
    body.rewrite_bottom_up(&mut |part| {
        if part == found {
            *part = fused.clone();
        }
    });
    Some(replaced(body))
}

impl WeightedMean {
    /// A sum of products, one of whose factors `weight` recognises.
    fn of(stage: &Stage, weight: impl Fn(&Expr, Var) -> Option<(Expr, bool)>) -> Option<WeightedMean> {
        let sum =
            stage.plain_reduction().filter(|own| own.op == ReduceOp::Sum && stage.dtype == DType::F32)?;
        let (var, Expr::Binary(BinaryOp::Mul, a, b)) = (sum.sole_variable()?, &sum.term) else { return None };
        [(a, b), (b, a)].into_iter().find_map(|(factor, value)| {
            let (key, or_zero) = weight(factor, var)?;
            Some(WeightedMean {
                var,
                key,
                value: (**value).clone(),
                weighting: Weighting::Softmax { or_zero },
            })
        })
    }

    fn of_probabilities(pipeline: &Pipeline, stage: &Stage) -> Option<WeightedMean> {
        WeightedMean::of(stage, |factor, var| {
            let (probability, or_zero) = match inlined(pipeline, factor) {
                Expr::If(test, zero, kept)
                    if *zero == Expr::Const(0.0) && tests_for_nan(pipeline, &test, &kept) =>
                {
                    (inlined(pipeline, &kept), true)
                }
                other => (other, false),
            };
            let Expr::Binary(BinaryOp::Mul, power, reciprocal) = probability else { return None };
            let key = key_of_power(pipeline, &power, var)?;
            (key_of_reciprocal(pipeline, &reciprocal, var)? == key).then_some((key, or_zero))
        })
    }

    /// A read of a sum that is weighted by exponentials, times the reciprocal of their total.
    fn divided_last<'a>(
        pipeline: &'a Pipeline,
        expr: &Expr,
    ) -> Option<(&'a Stage, Vec<Index>, WeightedMean)> {
        let Expr::Binary(BinaryOp::Mul, sum, reciprocal) = expr else { return None };
        let Expr::Read(Read { tensor, indices, fallback: None }) = inlined(pipeline, sum) else {
            return None;
        };
        let sum = pipeline.stage(tensor);
        let mean = WeightedMean::of(sum, |factor, var| Some((key_of_power(pipeline, factor, var)?, false)))?;
        (key_of_reciprocal(pipeline, reciprocal, mean.var)? == mean.key.at(&sum.axes, &indices))
            .then_some((sum, indices, mean))
    }

    /// Its value at the axes of the stage `sum`.
    fn fused(self, editor: &mut PipelineEditor, sum: &Stage, is_online: bool) -> Expr {
        let WeightedMean { var, key, value, weighting } = self;
        let axes = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(key.variables()));
        let rows = Vec::from_iter(axes.iter().copied().filter(|&axis| axis != var));
        let Selection { guards, value: key, .. } = unmasked(editor.original, &key, var);
        let mut key = inlined(editor.original, &key);
        round_products(&mut key);

        let name = |part: &str| format!("{}.{part}", sum.name);
        let local = |part, body| Stage {
            is_local: true,
            predicate: guards.clone(),
            ..Stage::temporary(&name(part), axes.clone(), Computation::Map(body))
        };
        let masked = |op: ReduceOp, value| {
            Selection { guards: guards.clone(), tests: Vec::new(), value }
                .or_else(op.identity(Arithmetic::Float))
        };
        let reduced = |part, axes: &[Var], op, term| {
            Stage::temporary(
                &name(part),
                axes.into(),
                Computation::Reduce(Reduction::new(op, vec![var], masked(op, term))),
            )
        };
        let key = editor.add(local("keys", key));
        if is_online {
            let key = Some(Key {
                value: masked(ReduceOp::Max, key),
                arithmetic: Arithmetic::Float,
                weighting,
                total: None,
            });
            let mean = Reduction { key, ..Reduction::new(ReduceOp::Sum, vec![var], value) };
            return editor.define(&name("mean"), DType::F32, &sum.axes, Computation::Reduce(mean));
        }
        // Computed among the products, these would push their accumulators out of registers.
        let of_rows = |part, op, term| Stage { is_local: true, ..reduced(part, &rows, op, term) };
        let greatest = editor.add(of_rows("greatest", ReduceOp::Max, key.clone()));
        let weight = editor.add(local("weights", Weighting::exponential(key, greatest)));
        let total = editor.add(of_rows("total", ReduceOp::Sum, weight.clone()));
        let term = Expr::Binary(BinaryOp::Mul, weight.into(), value.into());
        weighting.normalised(editor.add(reduced("weighted", &sum.axes, ReduceOp::Sum, term)), total)
    }
}

/// Follows reads of elementwise stages of floats, to the first operation.
fn inlined(pipeline: &Pipeline, expr: &Expr) -> Expr {
    match expr {
        Expr::Convert(Arithmetic::Float, DType::F32, operand) => inlined(pipeline, operand),
        Expr::Read(Read { tensor, indices, fallback: None }) => match pipeline.stage(*tensor) {
            Stage { dtype: DType::F32, axes, computation: Computation::Map(body), .. } => {
                inlined(pipeline, &body.at(axes, indices))
            }
            _ => expr.clone(),
        },
        _ => expr.clone(),
    }
}

/// The term of a reduction that runs as `var` does, at `var`.
fn term_of(pipeline: &Pipeline, expr: &Expr, op: ReduceOp, var: Var) -> Option<Expr> {
    let Expr::Read(Read { tensor, indices, fallback: None }) = inlined(pipeline, expr) else { return None };
    let stage = pipeline.stage(tensor);
    let reduction =
        stage.plain_reduction().filter(|own| own.op == op && expr.variables().all(|used| used != var))?;
    let own = reduction.sole_variable().filter(|&own| pipeline.bounds.of(own) == pipeline.bounds.of(var))?;
    Some(reduction.term.at(&[&stage.axes[..], &[own]].concat(), &[indices, vec![var.into()]].concat()))
}

/// The key in `exp(key - max[var](key))`.
fn key_of_power(pipeline: &Pipeline, expr: &Expr, var: Var) -> Option<Expr> {
    let Expr::Unary(UnaryOp::Exp, exponent) = inlined(pipeline, expr) else { return None };
    let Expr::Binary(BinaryOp::Sub, key, greatest) = inlined(pipeline, &exponent) else { return None };
    term_of(pipeline, &greatest, ReduceOp::Max, var)
        .filter(|term| *term == *key && key.variables().any(|used| used == var))
}

/// The key in `1 / sum[var](exp(key - max[var](key)))`.
fn key_of_reciprocal(pipeline: &Pipeline, expr: &Expr, var: Var) -> Option<Expr> {
    let Expr::Binary(BinaryOp::Div, one, total) = inlined(pipeline, expr) else { return None };
    key_of_power(
        pipeline,
        &term_of(pipeline, &total, ReduceOp::Sum, var).filter(|_| *one == Expr::Const(1.0))?,
        var,
    )
}

/// Whether a condition holds exactly where a value is NaN.
fn tests_for_nan(pipeline: &Pipeline, test: &Condition, value: &Expr) -> bool {
    let mut truth = Expr::truth(test.clone());
    loop {
        truth = match truth {
            Expr::Convert(_, _, operand) => *operand,
            Expr::If(ref test, ..) if truth == Expr::truth((**test).clone()) => match &**test {
                Condition::Compare(Comparison::NotEqual, _, operand, Expr::Const(0.0)) => operand.clone(),
                _ => return false,
            },
            Expr::Read(Read { tensor, indices, fallback: None }) => match pipeline.stage(tensor) {
                Stage { axes, computation: Computation::Map(body), .. } => body.at(axes, &indices),
                _ => return false,
            },
            other => return other == Expr::Unary(UnaryOp::IsNan, value.clone().into()),
        }
    }
}

/// The key apart from its mask, if that only limits `var`. A finite mask gives the terms no weight only if every row has a real key.
fn unmasked(pipeline: &Pipeline, key: &Expr, var: Var) -> Selection {
    let suits = |(selection, mask): &(Selection, f32)| {
        let mut rest = selection.clone();
        let (lower, upper): (Vec<_>, Vec<_>) =
            rest.take_limits(var, &[var]).into_iter().partition(|limit| limit.is_lower);
        let ends =
            |limits: Vec<Limit>, own| Vec::from_iter(limits.into_iter().map(|limit| limit.at).chain([own]));
        let (starts, ends) = (ends(lower, Index::default()), ends(upper, pipeline.bounds.of(var)));
        let is_before = |start: &Index, end: &Index| {
            (end.clone() - pipeline.bounds.greatest(start)).range().min > 0
                || (end.clone() - start).range().min > 0
        };
        let has_real_key = starts.iter().all(|start| ends.iter().all(|end| is_before(start, end)))
            && matches!(Vec::from_iter(inlined(pipeline, &rest.value).reads())[..], [read] if pipeline.stage(read.tensor).reduction().is_some());
        rest.guards.is_empty() && rest.tests.is_empty() && (mask.is_infinite() || has_real_key)
    };
    masked(pipeline, key).filter(suits).map_or_else(|| Selection::whole(key), |(selection, _)| selection)
}

/// Where a value is not a mask, and what the mask is. Adding to a mask leaves one.
fn masked(pipeline: &Pipeline, expr: &Expr) -> Option<(Selection, f32)> {
    match inlined(pipeline, expr) {
        Expr::If(condition, a, b) => {
            [(&a, &b, true), (&b, &a, false)].into_iter().find_map(|(kept, other, holds)| {
                let Expr::Const(mask @ ..=MAX_MASK) = **other else { return None };
                Some((Selection::whole(kept).within(&condition, holds), mask))
            })
        }
        Expr::Binary(BinaryOp::Add, a, b) => [(&b, &a), (&a, &b)].into_iter().find_map(|(own, other)| {
            let (selection, mask) = masked(pipeline, own)?;
            let value = match selection.value {
                Expr::Const(0.0) => (**other).clone(),
                own => Expr::Binary(BinaryOp::Add, other.clone(), own.into()),
            };
            Some((Selection { value, ..selection }, mask))
        }),
        _ => None,
    }
}
