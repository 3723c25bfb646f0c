//! The check before an export. A network's program runs with its real weights, and is compared with a plain
//! evaluation of its graph. It, or a workload's, is also compared with the outputs that the user expects.
//! With ranged sizes, the export runs at the edges of every bucket and at a prime.

mod comparison;
mod flips;
mod perturbations;
mod sequence;

use indexmap::IndexSet;

use super::{Error, Event, Host, Tuned, fallback};
use crate::graph::Reference;
use crate::hardware::Target;
use crate::measure::Run;
use crate::subject::{Data, Subject};
use crate::trial::Verdict;
use crate::workload::{Array, buckets, context, extreme_lengths, narrowed, ranged, typical_lengths};
use comparison::{Comparison, Rejection};

pub struct FinalCheck<'a> {
    /// The first has the user's data.
    comparisons: Vec<Comparison<'a>>,
    /// The names of the ranged sizes.
    names: Vec<String>,
}

impl<'a> FinalCheck<'a> {
    /// `None` where the trials' own checks are all that there is to do. A network's `reference` is evaluated
    /// here, so that data which it disagrees with are refused before the search.
    pub fn new(
        subject: &Subject,
        reference: Option<&'a Reference>,
        data: &Data,
        seed: u64,
    ) -> Result<Option<FinalCheck<'a>>, Error> {
        if reference.is_none() && data.expected.is_empty() && !subject.is_ranged() {
            return Ok(None);
        }
        let sizes = subject.sizes();
        let names = ranged(&sizes).map(|(name, _)| name.clone()).collect();
        if let Some(context) = context(&sizes) {
            return Ok(Some(FinalCheck {
                comparisons: sequence::comparisons(subject, reference, data, context, seed)?,
                names,
            }));
        }
        let edges =
            buckets(&sizes).into_iter().flat_map(|bucket| extreme_lengths(&narrowed(&sizes, &bucket)));
        let all = IndexSet::<_>::from_iter(
            [data.lengths.clone(), typical_lengths(&sizes)].into_iter().chain(edges),
        );
        let others = all.into_iter().skip(1).map(|lengths| Data { lengths, ..Data::default() });
        let comparisons = [data.clone()]
            .into_iter()
            .chain(others)
            .map(|data| Comparison::new(subject, reference, data, seed));
        Ok(Some(FinalCheck { comparisons: comparisons.collect::<Result<_, _>>()?, names }))
    }

    /// Gives a result its verdict, and the default schedules if only those are right. `run` gives the outputs of
    /// a result's program in each run, on a device of this machine, or says why it cannot.
    pub async fn verify(
        &self,
        mut tuned: Tuned,
        run: impl AsyncFn(&Tuned, &[Run]) -> Result<Vec<Vec<Array>>, String>,
        host: &mut impl Host,
    ) -> Result<Tuned, Error> {
        loop {
            let (verdict, check) = match self.run_and_compare(&tuned, &run).await {
                Ok(check) => (Verdict::Passed, check),
                Err(Rejection::Inconclusive(reason)) => (Verdict::Unchecked, reason),
                Err(Rejection::Wrong(cause)) if tuned.revert_to_default() => {
                    let message = format!("the tuned program {cause}. The default schedule takes its place");
                    host.report(Event::Warning { message });
                    continue;
                }
                Err(Rejection::Wrong(cause)) => {
                    return Err(Error::Mismatch(format!("nothing was exported, as the program {cause}")));
                }
            };
            (tuned.best.verdict, tuned.check) = (verdict, Some(check));
            if let Some(fallback) = tuned.fallback.take() {
                let alone = Tuned { program: fallback.program.clone(), default: None, ..tuned.clone() };
                match self.run_and_compare(&alone, &run).await {
                    Err(Rejection::Wrong(cause)) => host.report(fallback::warning(&format!("it {cause}"))),
                    _ => tuned.fallback = Some(fallback),
                }
            }
            return Ok(tuned);
        }
    }

    /// Runs the program, and says which references its outputs match.
    async fn run_and_compare(
        &self,
        tuned: &Tuned,
        run: &impl AsyncFn(&Tuned, &[Run]) -> Result<Vec<Vec<Array>>, String>,
    ) -> Result<String, Rejection> {
        let (usable, refused): (Vec<_>, Vec<_>) =
            self.comparisons.iter().partition(|own| own.obstacle().is_none());
        let mut doubt = refused.first().and_then(|own| own.obstacle());
        if usable.is_empty() {
            return Err(Rejection::Inconclusive(doubt.unwrap_or_default()));
        }
        let got = run(tuned, &Vec::from_iter(usable.iter().map(|own| own.run.clone()))).await.map_err(|cause| {
            Rejection::Inconclusive(format!(
                "the final check runs only on this machine, so that real weights never leave it, and could not: {cause}"
            ))
        })?;
        let (has_nan, mut matched) =
            (!matches!(tuned.hardware.target, Target::WebGpu(_)), IndexSet::<_>::new());
        for (comparison, got) in usable.iter().zip(got) {
            let lengths = self.names.iter().zip(&comparison.run.lengths);
            let place =
                String::from_iter(lengths.map(|(name, length)| format!(", where {name} is {length}")));
            match comparison.judge(&got, has_nan) {
                Ok(references) => matched.extend(references),
                Err(Rejection::Wrong(cause)) => return Err(Rejection::Wrong(cause + &place)),
                Err(Rejection::Inconclusive(reason)) => doubt = Some(reason + &place),
            }
        }
        let inputs =
            if self.comparisons[0].data.inputs.is_empty() { "test inputs" } else { "the given inputs" };
        let others = if usable.len() > 1 {
            format!(", and at {} other lengths", usable.len() - 1)
        } else {
            String::new()
        };
        let verdict = format!("on {inputs}{others} it matches {}", Vec::from_iter(matched).join(" and "));
        doubt.map(Rejection::Inconclusive).map_or(Ok(verdict), Err)
    }
}
