//! One run of the final check: its inputs, and the comparison of its outputs with each reference.

use std::cell::{OnceCell, RefCell};

use super::flips::Flips;
use super::perturbations::Perturbations;
use crate::check::Checker;
use crate::graph::Reference;
use crate::measure::{Draw, Precision, Run, Tolerance};
use crate::subject::{Data, Port, Subject};
use crate::trial::Verdict;
use crate::tuning::Error;
use crate::workload::Array;

const PLAIN: &str = "a plain evaluation of the graph";
const INTERPRETED: &str = "the interpreter";
const EXPECTED: &str = "the expected outputs";

pub struct Comparison<'a> {
    /// With its sizes fixed at this run's lengths.
    subject: Subject,
    pub data: Data,
    pub run: Run,
    precision: Precision,
    reference: Option<&'a Reference>,
    /// A network's outputs by its reference, or why it has none.
    plain: Option<Result<Vec<Array>, String>>,
    /// For a workload with ranged sizes, whose buckets no trial has run together.
    checker: Option<RefCell<Checker>>,
    perturbations: OnceCell<Perturbations>,
    flips: OnceCell<Flips>,
}

/// Why outputs do not pass: they are wrong, or the comparison cannot tell.
pub enum Rejection {
    Wrong(String),
    Inconclusive(String),
}

impl<'a> Comparison<'a> {
    pub fn new(
        whole: &Subject,
        reference: Option<&'a Reference>,
        data: Data,
        seed: u64,
    ) -> Result<Comparison<'a>, Error> {
        let subject = whole.at(&data.lengths).map_err(Error::Options)?;
        let (given, _) = subject.ports();
        let (inputs, plain, checker) = match (reference, &subject) {
            (Some(reference), _) => choose_inputs(&subject, reference, &data, seed)
                .map(|(inputs, plain)| (inputs, Some(plain), None))?,
            (None, Subject::Workload(workload)) if whole.is_ranged() => {
                let checker = Checker::brief(workload, seed);
                let drawn = given.iter().zip(&checker.cases()[0].inputs);
                let inputs = Vec::from_iter(
                    drawn.map(|(port, drawn)| data.inputs.get(port.name).unwrap_or(drawn).clone()),
                );
                let checker =
                    if data.inputs.is_empty() { checker } else { checker.with_inputs(inputs.clone(), seed) };
                (inputs, None, Some(checker))
            }
            (None, _) => (given.iter().map(|port| data.inputs[port.name].clone()).collect(), None, None),
        };
        Comparison::of(subject, data, inputs, plain, checker, reference)
    }

    /// `subject` has fixed sizes, and `inputs` are all that it takes.
    pub fn of(
        subject: Subject,
        data: Data,
        inputs: Vec<Array>,
        plain: Option<Result<Vec<Array>, String>>,
        checker: Option<Checker>,
        reference: Option<&'a Reference>,
    ) -> Result<Comparison<'a>, Error> {
        let (checker, (_, outputs)) = (checker.map(RefCell::new), subject.ports());
        let run = Run {
            lengths: data.lengths.clone(),
            inputs,
            output_elements: outputs.iter().map(Port::elements).collect(),
        };
        let (precision, (perturbations, flips)) = (Precision::of(&subject), Default::default());
        let check =
            Comparison { subject, data, run, precision, reference, plain, checker, perturbations, flips };
        if let Some(Ok(plain)) = &check.plain
            && let Err(Rejection::Wrong(cause)) = check.compare(plain, check.expected(), true)
        {
            return Err(Error::Mismatch(format!(
                "{PLAIN} disagrees with {EXPECTED}: {cause}. See that they come from this model and these inputs"
            )));
        }
        Ok(check)
    }

    /// Why it can show nothing, if the model refused its inputs.
    pub fn obstacle(&self) -> Option<String> {
        let cause = self.plain.as_ref()?.as_ref().err()?;
        Some(format!("the model refused the test inputs ({cause}): give inputs of your own"))
    }

    /// Says which references the outputs match. Without `has_nan`, anything may stand where a NaN is wanted.
    pub fn judge(&self, got: &[Array], has_nan: bool) -> Result<Vec<&'static str>, Rejection> {
        let (mut matched, mut doubt) = (Vec::new(), None);
        match self.checker.as_ref().map(|checker| checker.borrow_mut().judge(0, got)) {
            Some(Ok(Verdict::Passed)) => matched.push(INTERPRETED),
            Some(Ok(Verdict::Unchecked)) if self.data.expected.is_empty() => {
                doubt = Some("the reference was too costly to compute, or not finite".into())
            }
            Some(Err(failure)) => {
                return Err(Rejection::Wrong(format!("disagrees with {INTERPRETED}: {}", failure.message)));
            }
            _ => {}
        }
        let references = [
            self.plain.iter().flatten().next().map(|plain| (PLAIN, plain.iter().map(Some).collect())),
            (!self.data.expected.is_empty()).then(|| (EXPECTED, self.expected())),
        ];
        for (name, wanted) in references.into_iter().flatten() {
            match self.compare(got, wanted, has_nan) {
                Ok(()) => matched.push(name),
                Err(Rejection::Wrong(cause)) => {
                    return Err(Rejection::Wrong(format!("disagrees with {name}: {cause}")));
                }
                Err(Rejection::Inconclusive(reason)) => {
                    doubt = Some(format!("in the comparison with {name}, {reason}"))
                }
            }
        }
        doubt.map(Rejection::Inconclusive).map_or(Ok(matched), Err)
    }

    fn expected(&self) -> Vec<Option<&Array>> {
        self.subject.ports().1.iter().map(|port| self.data.expected.get(port.name)).collect()
    }

    fn compare(&self, got: &[Array], wanted: Vec<Option<&Array>>, has_nan: bool) -> Result<(), Rejection> {
        let (mut has_evidence, mut doubt) = (false, None);
        for (output, wanted) in wanted.into_iter().enumerate() {
            let Some(wanted) = wanted else { continue };
            let (port, got) = (self.subject.ports().1[output], &got[output]);
            let tolerance = Tolerance::new(port, wanted, self.precision);
            let is_close = (0..wanted.len()).all(|at| tolerance.allows(got.get(at), wanted.get(at)));
            if !is_close && self.are_flips(output, [got, wanted], &tolerance) {
                has_evidence = true;
                continue;
            }
            let (mut first, mut count) = (None, 0);
            for at in 0..wanted.len() {
                let values @ [got, wanted] = [got.get(at), wanted.get(at)];
                if tolerance.allows(got, wanted) || (wanted.is_nan() && !has_nan) {
                    has_evidence |= !wanted.is_nan();
                } else if !self.is_rounding((output, at), values, &tolerance) {
                    (first, count) = (first.or(Some(at)), count + 1);
                }
            }
            let Some(at) = first else { continue };
            let [got, wanted] = [got, wanted].map(|array| port.dtype.format(array.get(at)));
            let (name, position, all) = (port.name, port.position(at), port.elements());
            let cause = format!(
                "`{name}` at {position:?} is {got} and not {wanted}, and {count} of its {all} elements differ"
            );
            let may_round = port.dtype.is_integer() && count <= self.precision.doubtful_integers(all);
            if !(may_round && self.perturbations().is_empty()) {
                return Err(Rejection::Wrong(cause));
            }
            doubt = Some(format!("{cause}, which rounding may or may not explain"));
        }
        let no_evidence = || "no output was a steady number: give inputs on which there are some".into();
        doubt
            .or((!has_evidence).then(no_evidence))
            .map_or(Ok(()), |reason| Err(Rejection::Inconclusive(reason)))
    }

    /// Whether the model quantises, and flipped roundings explain how two outputs differ.
    fn are_flips(&self, output: usize, both: [&Array; 2], tolerance: &Tolerance) -> bool {
        let (Some(reference), Some(Ok(plain))) = (self.reference.filter(|own| own.rounds()), &self.plain)
        else {
            return false;
        };
        let evaluate = |moved: &dyn Fn(f64) -> f64| {
            reference.evaluate_moved(&self.run.inputs, &self.run.lengths, Some(moved)).ok()
        };
        self.flips.get_or_init(|| Flips::new(evaluate)).explain(output, &plain[output], both, tolerance)
    }

    /// Whether rounding alone could give an element both of these values.
    fn is_rounding(&self, (output, at): (usize, usize), values: [f64; 2], tolerance: &Tolerance) -> bool {
        let Some(Ok(plain)) = &self.plain else { return false };
        self.perturbations().reach((output, at), plain[output].get(at), values, tolerance)
    }

    /// They cost several evaluations, so they are made only once a difference is found.
    fn perturbations(&self) -> &Perturbations {
        let evaluate = |inputs: &[Array]| {
            evaluate(self.reference?, inputs, &self.run.lengths, &self.subject.ports().1).ok()
        };
        self.perturbations.get_or_init(|| Perturbations::new(evaluate, &self.run.inputs, self.precision))
    }
}

type Evaluated = (Vec<Array>, Result<Vec<Array>, String>);

/// The user's inputs, completed by the first kind of random draw that gives no NaN, or else the fewest.
fn choose_inputs(
    subject: &Subject,
    reference: &Reference,
    data: &Data,
    seed: u64,
) -> Result<Evaluated, Error> {
    let (ports, outputs) = subject.ports();
    let is_whole = ports.len() == data.inputs.len();
    let nan_count = |(_, plain): &Evaluated| {
        let nans = |array: &Array| (0..array.len()).filter(|&at| array.get(at).is_nan()).count();
        plain.as_ref().map_or(usize::MAX, |outputs| outputs.iter().map(nans).sum())
    };
    let mut best: Option<Evaluated> = None;
    for draw in Draw::ALL {
        let input = |(at, port): (usize, &Port)| {
            data.inputs.get(port.name).cloned().unwrap_or_else(|| draw.array(*port, seed, at))
        };
        let inputs = Vec::from_iter(ports.iter().enumerate().map(input));
        let plain = evaluate(reference, &inputs, &data.lengths, &outputs);
        best = best.into_iter().chain([(inputs, plain)]).min_by_key(nan_count);
        if is_whole || best.as_ref().map(nan_count) == Some(0) {
            break;
        }
    }
    match best.expect("there is a draw") {
        (_, Err(cause)) if !data.inputs.is_empty() => {
            Err(Error::Options(format!("the model cannot be evaluated on the given inputs: {cause}")))
        }
        evaluated => Ok(evaluated),
    }
}

/// A program's shapes are fixed, so inputs that give an output another size are not valid ones.
fn evaluate(
    reference: &Reference,
    inputs: &[Array],
    lengths: &[i64],
    outputs: &[Port],
) -> Result<Vec<Array>, String> {
    let plain = reference.evaluate(inputs, lengths)?;
    match outputs.iter().zip(&plain).find(|(port, array)| port.elements() != array.len()) {
        Some((Port { name, shape, .. }, _)) => {
            Err(format!("they give `{name}` another shape than {shape:?}"))
        }
        None => Ok(plain),
    }
}
