//! The schedules of one workload on one device, as a space to search.

use std::cell::OnceCell;
use std::ops::Range;

use super::descent::Guessed;
use super::nest::Nests;
use super::tally::Tally;
use super::{Lowered, Unfit, build, descent, plan, unroll};
use crate::hardware::Hardware;
use crate::schedule::Forms;
use crate::space::{Axis, Description, Parameters, Point, Points, Rng, Space, every_point};
use crate::workload::{Window, Workload};

/// Stages lowered in all while a form's starts are refined, which bounds the wait for a large workload.
const REFINING_EFFORT: usize = 12_000;
/// The most starts that are landmarks, and how many times slower than the default one may be guessed.
const LANDMARKS: usize = 5;
const WORST_LANDMARK: f32 = 4.0;
/// The same for the refined starts of each rewritten form.
const REWRITES: usize = 2;
const WORST_REWRITE: f32 = 1.25;

pub struct KernelSpace {
    forms: Forms,
    hardware: Hardware,
    /// Of the written form: another rounds differently, so it is only ever chosen by a tuning that has checked it.
    default: Point,
    /// Where the other starts led, after their guesses.
    runners_up: Vec<Guessed>,
    effort: usize,
    rewrites: OnceCell<Vec<Vec<Guessed>>>,
    pub operations: f64,
}

impl KernelSpace {
    pub fn new(workload: &Workload, hardware: &Hardware) -> Result<KernelSpace, Unfit> {
        KernelSpace::with_effort(workload, hardware, 1.0, false)
    }

    /// With Winograd's forms too, in which one huge input spoils the other outputs of its tile.
    pub fn with_winograd(workload: &Workload, hardware: &Hardware) -> Result<KernelSpace, Unfit> {
        KernelSpace::with_effort(workload, hardware, 1.0, true)
    }

    /// Quick to make, with a poor default: for lowering points of any form that were chosen elsewhere.
    pub fn unrefined(workload: &Workload, hardware: &Hardware) -> Result<KernelSpace, Unfit> {
        KernelSpace::with_effort(workload, hardware, 0.0, true)
    }

    /// Spends this share of the usual effort on refining starts.
    pub fn with_effort(
        workload: &Workload,
        hardware: &Hardware,
        share: f64,
        winograd: bool,
    ) -> Result<KernelSpace, Unfit> {
        let (forms, effort) =
            (Forms::new(workload, hardware, winograd), (share * REFINING_EFFORT as f64) as usize);
        let mut runners_up = descent::refined_starts(&forms.all[0], hardware, effort)?;
        let (default, operations) =
            (forms.join(&forms.all[0], runners_up.remove(0).1), workload.operations());
        Ok(KernelSpace {
            forms,
            hardware: hardware.clone(),
            default,
            runners_up,
            effort,
            rewrites: OnceCell::new(),
            operations,
        })
    }

    pub fn lower(&self, point: &Point) -> Result<Lowered, Unfit> {
        Ok(unroll::unroll(self.plan(point, &mut |_, _| {})?.0, &self.hardware))
    }

    /// For a valid point whose inputs, weights and outputs, in order, may lie within larger buffers.
    pub fn lower_within(&self, point: &Point, windows: &[Option<Window>]) -> Result<Lowered, Unfit> {
        let (form, own) = self.forms.split(point);
        let nests =
            build(&form.graph, form.decisions.schedule(&own), &self.hardware, windows, &mut |_, _| {})?;
        Ok(unroll::unroll(nests, &self.hardware))
    }

    /// The likeliest point of their form, with whichever of another space's decisions it has, each as near as can be.
    pub fn nearest(&self, parameters: &Parameters) -> Point {
        let (form, start) = match self.forms.named_by(parameters).filter(|form| form.number > 0) {
            Some(form) => {
                let best = self.refined_rewrites()[form.number - 1].first();
                (form, best.map_or(Point(vec![0; form.axes.len()]), |(_, own)| own.clone()))
            }
            None => self.forms.split(&self.default),
        };
        self.forms.join(form, form.decisions.nearest(start, parameters))
    }

    /// Those of the workload as it is written.
    pub fn written_axes(&self) -> &[Axis] {
        self.forms.all[0].decisions.axes()
    }

    /// For each rewritten form, where its starts lead. It has about twice the stages of the written one.
    fn refined_rewrites(&self) -> &[Vec<Guessed>] {
        let refine =
            |form| descent::refined_starts(form, &self.hardware, 2 * self.effort).unwrap_or_default();
        self.rewrites.get_or_init(|| self.forms.all[1..].iter().map(refine).collect())
    }

    /// The loop IR after each pass before unrolling, whose result reads best as source, and what
    /// each kernel is counted to do.
    pub fn explain(&self, point: &Point) -> Result<String, Unfit> {
        let mut text = String::new();
        let (_, tallies) =
            self.plan(point, &mut |pass, nests| text += &format!("# after {pass}\n{nests}"))?;
        Ok(tallies.iter().fold(text, |text, tally| format!("{text}# {tally:?}\n")))
    }

    /// The loop IR before unrolling.
    pub fn loops(&self, point: &Point) -> Result<String, Unfit> {
        Ok(self.plan(point, &mut |_, _| {})?.0.to_string())
    }

    fn plan(&self, point: &Point, dump: &mut impl FnMut(&str, &Nests)) -> Result<(Nests, Vec<Tally>), Unfit> {
        let (form, own) = self.forms.split(point);
        plan(&form.graph, form.decisions.schedule(&own), &self.hardware, dump)
    }

    /// The points that are guessed to be at most this many times slower than the default.
    fn near_default(&self, guessed: Vec<Guessed>, times: f32) -> impl Iterator<Item = Point> {
        let limit = self.describe(&self.default).expect("the default is valid").guess + libm::logf(times);
        guessed.into_iter().filter(move |(guess, _)| *guess < limit).map(|(_, point)| point)
    }
}

impl Space for KernelSpace {
    fn axes(&self) -> &[Axis] {
        &self.forms.axes
    }

    fn default_point(&self) -> Point {
        self.default.clone()
    }

    /// GPUs differ far more than one formula can tell, so there the starts are tried as they are.
    fn landmarks(&self) -> Vec<Point> {
        let written = &self.forms.all[0];
        let starts = match self.hardware.gpu() {
            Some(_) => descent::starts(written, &self.hardware).unwrap_or_default(),
            None => self.runners_up.clone(),
        };
        let starts = self.near_default(starts, WORST_LANDMARK).take(LANDMARKS);
        starts.map(|start| self.forms.join(written, written.decisions.canonical(&start))).collect()
    }

    fn rewrites(&self) -> Vec<Point> {
        let best = |(form, refined): (_, &Vec<Guessed>)| {
            self.near_default(refined.clone(), WORST_REWRITE)
                .take(REWRITES)
                .map(move |own| self.forms.join(form, own))
        };
        self.forms.all[1..].iter().zip(self.refined_rewrites()).flat_map(best).collect()
    }

    fn points(&self) -> Points<'_> {
        let forms = self.forms.all.iter();
        Box::new(forms.flat_map(move |form| {
            every_point(form.decisions.axes()).map(move |own| self.forms.join(form, own))
        }))
    }

    fn span(&self, point: &Point) -> Range<usize> {
        self.forms.split(point).0.axes.clone()
    }

    fn describe(&self, point: &Point) -> Option<Description> {
        let (form, own) = self.forms.split(point);
        descent::describe(form, &own, &self.hardware).ok()
    }

    fn sample(&self, rng: &mut Rng) -> Point {
        self.forms.sample(rng)
    }

    fn canonical(&self, point: Point) -> Point {
        let (form, own) = self.forms.split(&point);
        self.forms.join(form, form.decisions.canonical(&own))
    }

    fn mutate(&self, point: &Point, rng: &mut Rng) -> Point {
        let (form, own) = self.forms.split(point);
        self.forms.join(form, form.decisions.mutate(&own, rng))
    }

    fn neighbours(&self, point: &Point) -> Vec<Point> {
        let (form, own) = self.forms.split(point);
        form.decisions.neighbours(&own).into_iter().map(|own| self.forms.join(form, own)).collect()
    }

    fn sketch(&self, point: &Point) -> String {
        self.forms.sketch(point)
    }

    fn parameters(&self, point: &Point) -> Parameters {
        self.forms.parameters(point)
    }

    fn point(&self, parameters: &Parameters) -> Option<Point> {
        self.forms.point(parameters)
    }
}
