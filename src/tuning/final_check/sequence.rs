//! The final check of what has state: one sequence of runs, in which every bucket appends and reads what others appended.

use super::comparison::Comparison;
use crate::check::Checker;
use crate::graph::Reference;
use crate::measure::Draw;
use crate::subject::{Data, Subject};
use crate::tuning::Error;
use crate::workload::{Array, Bucket, Role, Workload, buckets, in_sequence, narrowed, ranged};

/// The first run has the user's data.
pub fn comparisons<'a>(
    subject: &Subject,
    reference: Option<&Reference>,
    first: &Data,
    context: i64,
    seed: u64,
) -> Result<Vec<Comparison<'a>>, Error> {
    let exported = subject.as_exported().map_err(Error::Options)?;
    let mut comparisons = Vec::new();
    for runs in runs(&exported, first, context)?.chunk_by(|_, next| next.lengths[0] > 0) {
        comparisons.extend(match (subject, reference) {
            (Subject::Workload(workload), _) => of_workload(workload, &exported, runs, seed)?,
            (_, reference) => of_decoder(reference.expect("a model has one"), &exported, runs, seed)?,
        });
    }
    Ok(comparisons)
}

/// After the first, one at the shortest lengths of each bucket. The state starts again where one would not fit.
fn runs(exported: &Subject, first: &Data, context: i64) -> Result<Vec<Data>, Error> {
    let (sizes, network) = (exported.sizes(), exported.network()?.expect("state is planned as a network"));
    let appends = network.appended_rows().expect("it has state");
    let shortest = |bucket: Bucket| Data {
        lengths: bucket.iter().map(|size| size.ends()[0]).collect(),
        ..Data::default()
    };
    let (mut runs, mut past) = (Vec::new(), 0);
    for mut run in [first.clone()].into_iter().chain(buckets(&sizes).into_iter().rev().map(shortest)) {
        let rows = appends.index(&narrowed(&sizes, &run.lengths)).expect("it names a size").offset();
        if appends.index(&sizes).is_some_and(|own| own.range().max > context) {
            let (name, _) = ranged(&sizes).next().expect("it has a past");
            return Err(Error::Options(format!(
                "a run can append more rows than the bound of `{name}`, which is {context}: raise that"
            )));
        }
        run.lengths[0] = if past + rows <= context { past } else { 0 };
        past = run.lengths[0] + rows;
        runs.push(run);
    }
    Ok(runs)
}

/// The model is evaluated once, on all the tokens together, so this also shows that pieces give the same as the whole.
fn of_decoder<'a>(
    reference: &Reference,
    exported: &Subject,
    runs: &[Data],
    seed: u64,
) -> Result<Vec<Comparison<'a>>, Error> {
    let fixed: Vec<_> =
        runs.iter().map(|run| exported.at(&run.lengths)).collect::<Result<_, _>>().map_err(Error::Options)?;
    let piece = |((run, fixed), at): ((&Data, &Subject), usize)| {
        let port = fixed.ports().0[0];
        run.inputs.get(port.name).cloned().unwrap_or_else(|| Draw::Positive.array(port, seed, at))
    };
    let pieces = Vec::from_iter(runs.iter().zip(&fixed).zip(0..).map(piece));
    let tokens = Array::from_values(
        pieces[0].dtype(),
        pieces.iter().flat_map(|own| (0..own.len()).map(|at| own.get(at))),
    );
    let all = reference.evaluate(std::slice::from_ref(&tokens), &[0, tokens.len() as i64]);
    let logits =
        all.map_err(|cause| Error::Options(format!("the model cannot be evaluated: {cause}")))?.remove(0);
    let words = logits.len() / tokens.len();
    let comparison = |((run, fixed), piece): ((&Data, Subject), Array)| {
        let end = (run.lengths[0] as usize + piece.len()) * words;
        let last = Array::from_values(logits.dtype(), (end - words..end).map(|at| logits.get(at)));
        Comparison::of(fixed, run.clone(), vec![piece], Some(Ok(vec![last])), None, None)
    };
    runs.iter().zip(fixed).zip(pieces).map(comparison).collect()
}

fn of_workload<'a>(
    workload: &Workload,
    exported: &Subject,
    runs: &[Data],
    seed: u64,
) -> Result<Vec<Comparison<'a>>, Error> {
    let (mut so_far, mut given, mut comparisons) = (Vec::new(), Vec::<Array>::new(), Vec::new());
    for (run, number) in runs.iter().zip(0..) {
        so_far.push(workload.narrowed(&run.lengths).map_err(|error| Error::Options(error.message))?);
        let (checker, fixed) = (
            Checker::brief(&in_sequence(&so_far), seed + number),
            exported.at(&run.lengths).map_err(Error::Options)?,
        );
        let drawn = fixed.ports().0.into_iter().zip(&checker.cases()[0].inputs[given.len()..]).enumerate();
        let inputs = Vec::from_iter(drawn.map(|(at, (port, drawn))| {
            let first = given.get(at).filter(|_| port.role == Role::Weight);
            first.or(run.inputs.get(port.name)).unwrap_or(drawn).clone()
        }));
        given.extend_from_slice(&inputs);
        let checker = checker.with_inputs(given.clone(), seed);
        comparisons.push(Comparison::of(fixed, run.clone(), inputs, None, Some(checker), None)?);
    }
    Ok(comparisons)
}
