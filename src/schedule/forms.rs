//! A workload as it is written and as algebra can rewrite it, with the decisions of them all as one list of axes.

use std::ops::Range;

use rand::RngExt;

use super::{Decisions, Graph, winograd};
use crate::hardware::Hardware;
use crate::space::{Axis, Parameters, Point, Rng, Value, below};
use crate::workload::Workload;

/// The decision that chooses, where a workload can be rewritten. It is the last axis, and where it is left out the form is the written one.
const FORM: &str = "form";
const WRITTEN: &str = "written";
/// Each is named after its count of points, with infinity. The six round about a quarter as badly as whole numbers would.
const WINOGRAD: [(&str, &[f64]); 2] =
    [("winograd4", &[0.0, 1.0, -1.0]), ("winograd6", &[0.0, 0.75, -0.75, 1.5, -1.5])];

pub struct Forms {
    /// The written one is first.
    pub all: Vec<Form>,
    pub axes: Vec<Axis>,
    /// Parameters then name their form, whether or not the others are here, so that they are the same either way.
    is_rewritable: bool,
}

pub struct Form {
    pub graph: Graph,
    pub decisions: Decisions,
    /// Its own among the axes of all.
    pub axes: Range<usize>,
    pub number: usize,
}

impl Forms {
    /// Without `winograd` there is only the written form.
    pub fn new(workload: &Workload, hardware: &Hardware, winograd: bool) -> Forms {
        let written = Graph::new(workload);
        let rewritten = WINOGRAD.map(|(name, points)| Some((name, winograd::rewrite(&written, points)?)));
        let is_rewritable = rewritten.iter().any(Option::is_some);
        let rewritten = rewritten.into_iter().flatten().filter(|_| winograd);
        let (mut all, mut axes, mut names) = (Vec::new(), Vec::new(), Vec::new());
        for (number, (name, graph)) in [(WRITTEN, written)].into_iter().chain(rewritten).enumerate() {
            let (mut decisions, first_axis) = (Decisions::new(&graph, hardware), axes.len());
            if number > 0 {
                decisions.axes.iter_mut().for_each(|axis| axis.name = format!("{name}.{}", axis.name));
            }
            axes.extend_from_slice(decisions.axes());
            names.push(Value::Choice(name.into()));
            all.push(Form { graph, decisions, axes: first_axis..axes.len(), number });
        }
        axes.extend(is_rewritable.then(|| Axis { name: FORM.into(), values: names }));
        Forms { all, axes, is_rewritable }
    }

    /// Whether they name another form than the written one.
    pub fn is_rewrite(parameters: &Parameters) -> bool {
        parameters.get(FORM).is_some_and(|name| name.to_string() != WRITTEN)
    }

    /// A point's form, and the point on that one's own axes.
    pub fn split(&self, Point(positions): &Point) -> (&Form, Point) {
        let form = &self.all[if self.all.len() > 1 { positions[positions.len() - 1].into() } else { 0 }];
        (form, Point(positions[form.axes.clone()].to_vec()))
    }

    pub fn join(&self, form: &Form, Point(own): Point) -> Point {
        let mut positions = vec![0; self.axes.len()];
        if self.all.len() > 1 {
            positions[self.axes.len() - 1] = form.number as u16;
        }
        positions[form.axes.clone()].copy_from_slice(&own);
        Point(positions)
    }

    /// Half are of the written form, whose random points are far likelier to be good.
    pub fn sample(&self, rng: &mut Rng) -> Point {
        let is_written = self.all.len() == 1 || rng.random_bool(0.5);
        let form = &self.all[if is_written { 0 } else { 1 + below(rng, self.all.len() - 1) }];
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
        let (form, mut own) = (self.named_by(parameters)?, parameters.clone());
        own.remove(FORM);
        Some(self.join(form, form.decisions.point(&own)?))
    }

    /// The form that some parameters are of, if it is one of these.
    pub fn named_by(&self, parameters: &Parameters) -> Option<&Form> {
        self.all.iter().find(|form| parameters.get(FORM).is_none_or(|name| self.name(form) == Some(name)))
    }

    fn name(&self, form: &Form) -> Option<&Value> {
        self.is_rewritable.then(|| &self.axes[self.axes.len() - 1].values[form.number])
    }
}
