//! The forms of a workload: its pipeline as it is written, and as rewrites change its stages. A form has decisions of its
//! own, which are named after it, as in `winograd6.root.conv.data`. Those of all forms make one list.

use std::ops::Range;

use rand::RngExt;

use super::capabilities::Capabilities;
use super::decisions::Decisions;
use super::pipeline::Pipeline;
use super::{lift, rewrites, rules};
use crate::space::{Decision, Parameters, Point, Rng, Value, below};
use crate::workload::Workload;

/// The last decision, if a workload can be rewritten, chooses the form.
const FORM: &str = "form";
const WRITTEN: &str = "written";

pub struct Forms {
    /// The written one is first.
    pub all: Vec<Form>,
    pub decisions: Vec<Decision>,
    /// How many of the first forms may be the default.
    pub eligible: usize,
    /// Some rewrite matches. Parameters then name their form, so that they are the same whether or not it is allowed.
    is_rewritable: bool,
}

pub struct Form {
    pub pipeline: Pipeline,
    pub decisions: Decisions,
    /// Where its decisions are among those of all forms.
    pub span: Range<usize>,
    pub number: usize,
}

impl Forms {
    /// `opt_in` allows the rewrites that the user has to ask for.
    pub fn new(workload: &Workload, capabilities: &Capabilities, opt_in: bool) -> Forms {
        let (written, mut names) = (lift::pipeline(workload), vec![Value::Choice(WRITTEN.into())]);
        let matches = rewrites::matches(&written);
        let defaults = rewrites::default_forms(&written, &matches);
        let mut forms = Forms {
            all: Vec::new(),
            decisions: Vec::new(),
            eligible: 1 + defaults.len(),
            is_rewritable: !matches.is_empty(),
        };
        forms.push(written.clone(), "", capabilities);
        for (name, pipeline) in defaults.into_iter().chain(rewrites::forms(&written, &matches, opt_in)) {
            forms.push(pipeline, &format!("{name}."), capabilities);
            names.push(Value::Choice(name));
        }
        forms.decisions.extend(forms.is_rewritable.then(|| Decision { name: FORM.into(), values: names }));
        forms
    }

    fn push(&mut self, pipeline: Pipeline, prefix: &str, capabilities: &Capabilities) {
        let (mut decisions, first) = (rules::decisions(&pipeline, capabilities), self.decisions.len());
        decisions.all.iter_mut().for_each(|decision| decision.name.insert_str(0, prefix));
        self.decisions.extend_from_slice(&decisions.all);
        let (span, number) = (first..self.decisions.len(), self.all.len());
        self.all.push(Form { pipeline, decisions, span, number });
    }

    /// Whether they name a form that a space does not have by default.
    pub fn needs_opt_in(parameters: &Parameters) -> bool {
        parameters.get(FORM).is_some_and(|name| rewrites::is_opt_in(&name.to_string()))
    }

    /// A point's form, and the part of the point that belongs to that form's decisions.
    pub fn split(&self, Point(positions): &Point) -> (&Form, Point) {
        let form = &self.all[if self.all.len() > 1 { positions[positions.len() - 1].into() } else { 0 }];
        (form, Point(positions[form.span.clone()].to_vec()))
    }

    pub fn join(&self, form: &Form, Point(own): Point) -> Point {
        let mut positions = vec![0; self.decisions.len()];
        if self.all.len() > 1 {
            positions[self.decisions.len() - 1] = form.number as u16;
        }
        positions[form.span.clone()].copy_from_slice(&own);
        Point(positions)
    }

    /// A random point of the forms with these numbers. Half are of the first, whose random points are far likelier to be good.
    pub fn sample(&self, among: &[usize], rng: &mut Rng) -> Point {
        let is_first = among.len() == 1 || rng.random_bool(0.5);
        let form = &self.all[among[if is_first { 0 } else { 1 + below(rng, among.len() - 1) }]];
        self.join(form, form.decisions.sample(rng))
    }

    pub fn sketch(&self, point: &Point) -> String {
        let (form, own) = self.split(point);
        match (self.name(form).filter(|_| form.number > 0), form.decisions.sketch(&own)) {
            (Some(name), sketch) => format!("{name}: {}", sketch.replace(&format!("{name}."), "")),
            (None, sketch) => sketch,
        }
    }

    pub fn parameters(&self, point: &Point) -> Parameters {
        let (form, own) = self.split(point);
        let mut parameters = form.decisions.parameters(&own);
        parameters.extend(self.name(form).map(|name| (FORM.into(), name.clone())));
        parameters
    }

    pub fn point(&self, parameters: &Parameters) -> Option<Point> {
        let (form, mut own) = (self.named_by(parameters).unwrap_or(&self.all[0]), parameters.clone());
        own.remove(FORM).is_none_or(|name| self.name(form) == Some(&name)).then_some(())?;
        Some(self.join(form, form.decisions.point(&own)?))
    }

    /// The form that the parameters name, or else the first whose decisions they set.
    pub fn named_by(&self, parameters: &Parameters) -> Option<&Form> {
        self.all.iter().find(|form| match parameters.get(FORM) {
            Some(name) => self.name(form) == Some(name),
            None => form.decisions.all.iter().any(|decision| parameters.contains_key(&decision.name)),
        })
    }

    fn name(&self, form: &Form) -> Option<&Value> {
        self.is_rewritable.then(|| &self.decisions[self.decisions.len() - 1].values[form.number])
    }
}
