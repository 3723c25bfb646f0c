//! The schedules of one workload on one device, as a space to search. It joins `schedule`, `lower` and `cost`.

use std::cell::OnceCell;
use std::ops::Range;

use crate::cost::{self, Estimated};
use crate::hardware::{Hardware, Result};
use crate::lower::{self, Lowered, Nests, WeightLayouts};
use crate::schedule::{Capabilities, Form, Forms, MachineModel};
use crate::space::{Decision, Description, Parameters, Point, Points, Rng, Space, every_point};
use crate::workload::{Window, Workload};

/// The stages lowered in all while a form's starting points are refined, which bounds the wait for a large workload.
const REFINING_EFFORT: usize = 12_000;
/// The most seed points, and how many times slower than the default one may be estimated to be.
const SEED_POINTS: usize = 5;
const MAX_SEED_SLOWDOWN: f32 = 4.0;
/// The same for the refined points of each rewritten form.
const REWRITES: usize = 2;
const MAX_REWRITE_SLOWDOWN: f32 = 1.25;

pub struct KernelSpace {
    forms: Forms,
    hardware: Hardware,
    capabilities: Capabilities,
    /// It is of the written form. Another form rounds differently, so only a tuning that has checked it may choose it.
    default: Point,
    /// Where the other starting points led.
    runners_up: Vec<Estimated>,
    effort: usize,
    rewrites: OnceCell<Vec<Vec<Estimated>>>,
    /// If it shares its weights with other spaces, the layouts that every point must give them.
    layouts: Option<WeightLayouts>,
    pub operations: f64,
}

impl KernelSpace {
    pub fn new(workload: &Workload, hardware: &Hardware) -> Result<KernelSpace> {
        KernelSpace::with_effort(workload, hardware, 1.0, false)
    }

    /// With Winograd's forms too, in which one huge input spoils the other outputs of its tile.
    pub fn with_winograd(workload: &Workload, hardware: &Hardware) -> Result<KernelSpace> {
        KernelSpace::with_effort(workload, hardware, 1.0, true)
    }

    /// Quick to make, with a poor default: for lowering points of any form that were chosen elsewhere.
    pub fn unrefined(workload: &Workload, hardware: &Hardware) -> Result<KernelSpace> {
        KernelSpace::with_effort(workload, hardware, 0.0, true)
    }

    /// Spends this share of the usual effort on refining starting points.
    pub fn with_effort(
        workload: &Workload,
        hardware: &Hardware,
        share: f64,
        winograd: bool,
    ) -> Result<KernelSpace> {
        KernelSpace::like(None, workload, hardware, share, winograd)
    }

    /// Keeps only the points that lay out the weights as the default does.
    pub fn with_fixed_layouts(mut self) -> KernelSpace {
        self.layouts = self.nests(&self.default).ok().map(|nests| nests.weight_layouts());
        let mut runners_up = std::mem::take(&mut self.runners_up);
        runners_up
            .retain(|(_, own)| self.describe(&self.forms.join(&self.forms.all[0], own.clone())).is_some());
        KernelSpace { runners_up, ..self }
    }

    /// The space of the same workload in another bucket. It has this one's layouts, unless no starting point there can.
    pub fn neighbour(&self, workload: &Workload, share: f64) -> Result<KernelSpace> {
        let space = |like| KernelSpace::like(like, workload, &self.hardware, share, false);
        space(Some(self)).or_else(|_| space(None).map(KernelSpace::with_fixed_layouts))
    }

    fn like(
        like: Option<&KernelSpace>,
        workload: &Workload,
        hardware: &Hardware,
        share: f64,
        winograd: bool,
    ) -> Result<KernelSpace> {
        let (capabilities, effort) =
            (Capabilities::for_workload(hardware, workload), (share * REFINING_EFFORT as f64) as usize);
        let forms = Forms::new(workload, &capabilities, winograd);
        let (written, layouts) = (&forms.all[0], like.and_then(|like| like.layouts.clone()));
        let mut starts = written.decisions.starting_points();
        starts.extend(
            like.map(|like| written.decisions.nearest(starts[0].clone(), &like.parameters(&like.default))),
        );
        let mut runners_up = cost::refined_points(
            written,
            starts,
            &|point| cost::describe(written, point, &capabilities, layouts.as_ref()),
            effort,
        )?;
        let default = forms.join(&forms.all[0], runners_up.remove(0).1);
        let (hardware, rewrites, operations) = (hardware.clone(), OnceCell::new(), workload.operations());
        Ok(KernelSpace {
            forms,
            hardware,
            capabilities,
            default,
            runners_up,
            effort,
            rewrites,
            layouts,
            operations,
        })
    }

    pub fn lower(&self, point: &Point) -> Result<Lowered> {
        Ok(lower::unroll(self.nests(point)?, &self.hardware, &self.capabilities))
    }

    /// For a valid point whose inputs, weights and outputs, in order, may lie within larger buffers.
    pub fn lower_within(&self, point: &Point, windows: &[Option<Window>]) -> Result<Lowered> {
        let (form, own) = self.forms.split(point);
        let schedule = form.decisions.schedule(&own);
        let nests = lower::build(&form.pipeline, schedule, &self.capabilities, windows, &mut |_, _| {})?;
        Ok(lower::unroll(nests, &self.hardware, &self.capabilities))
    }

    /// The point nearest to the parameters of another space. The decisions that they lack are those of their form's best point.
    pub fn nearest(&self, parameters: &Parameters) -> Point {
        let (form, start) = match self.forms.named_by(parameters).filter(|form| form.number > 0) {
            Some(form) => {
                let best = self.refined_rewrites()[form.number - 1].first();
                (form, best.map_or(Point(vec![0; form.span.len()]), |(_, own)| own.clone()))
            }
            None => self.forms.split(&self.default),
        };
        self.forms.join(form, form.decisions.nearest(start, parameters))
    }

    /// The decisions of the workload as it is written.
    pub fn written_decisions(&self) -> &[Decision] {
        &self.forms.all[0].decisions.all
    }

    /// For each rewritten form, where its starting points lead. It has about twice the stages of the written one.
    fn refined_rewrites(&self) -> &[Vec<Estimated>] {
        let refine = |form: &Form| {
            let describe = |point: &Point| cost::describe(form, point, &self.capabilities, None);
            cost::refined_points(form, form.decisions.starting_points(), &describe, 2 * self.effort)
                .unwrap_or_default()
        };
        self.rewrites.get_or_init(|| self.forms.all[1..].iter().map(refine).collect())
    }

    /// The loop IR after each pass before unrolling, whose result reads best as source, and what
    /// each kernel is counted to do.
    pub fn explain(&self, point: &Point) -> Result<String> {
        let ((form, own), mut text) = (self.forms.split(point), String::new());
        let mut dump = |pass: &str, nests: &Nests| text += &format!("# after {pass}\n{nests}");
        let (_, kernels) = cost::analyse(form, &own, &self.capabilities, &mut dump)?;
        Ok(kernels.iter().fold(text, |text, counts| format!("{text}# {counts:?}\n")))
    }

    /// The loop IR before unrolling.
    pub fn loops(&self, point: &Point) -> Result<String> {
        Ok(self.nests(point)?.to_string())
    }

    fn nests(&self, point: &Point) -> Result<Nests> {
        let (form, own) = self.forms.split(point);
        Ok(cost::analyse(form, &own, &self.capabilities, &mut |_, _| {})?.0)
    }

    /// The points that are estimated to be at most this many times slower than the default.
    fn near_default(&self, points: Vec<Estimated>, times: f32) -> impl Iterator<Item = Point> {
        let limit = self.describe(&self.default).expect("the default is valid").estimate + libm::logf(times);
        points.into_iter().filter(move |(estimate, _)| *estimate < limit).map(|(_, point)| point)
    }
}

impl Space for KernelSpace {
    fn decisions(&self) -> &[Decision] {
        &self.forms.decisions
    }

    fn default_point(&self) -> Point {
        self.default.clone()
    }

    /// GPUs differ far more than one formula can tell, so there the starting points are tried unrefined.
    fn seed_points(&self) -> Vec<Point> {
        let written = &self.forms.all[0];
        let starts = match self.capabilities.machine_model {
            MachineModel::Cores(_) => self.runners_up.clone(),
            MachineModel::Warps(_) | MachineModel::SoftwareWarps => {
                let describe =
                    |point: &Point| cost::describe(written, point, &self.capabilities, self.layouts.as_ref());
                cost::ranked(written.decisions.starting_points(), &describe).unwrap_or_default()
            }
        };
        let starts = self.near_default(starts, MAX_SEED_SLOWDOWN).take(SEED_POINTS);
        starts.map(|start| self.forms.join(written, written.decisions.canonical(&start))).collect()
    }

    fn rewrites(&self) -> Vec<Point> {
        let best = |(form, refined): (_, &Vec<Estimated>)| {
            self.near_default(refined.clone(), MAX_REWRITE_SLOWDOWN)
                .take(REWRITES)
                .map(move |own| self.forms.join(form, own))
        };
        self.forms.all[1..].iter().zip(self.refined_rewrites()).flat_map(best).collect()
    }

    fn points(&self) -> Points<'_> {
        let forms = self.forms.all.iter();
        Box::new(forms.flat_map(move |form| {
            every_point(&form.decisions.all).map(move |own| self.forms.join(form, own))
        }))
    }

    fn span(&self, point: &Point) -> Range<usize> {
        self.forms.split(point).0.span.clone()
    }

    fn describe(&self, point: &Point) -> Option<Description> {
        let (form, own) = self.forms.split(point);
        cost::describe(form, &own, &self.capabilities, self.layouts.as_ref()).ok()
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
