//! The schedules of one workload on one device, as a space to search. It joins `schedule`, `lower` and `cost`.

use std::cell::OnceCell;
use std::ops::Range;

use crate::cost::{self, Constraints, Estimated};
use crate::hardware::{Hardware, Result};
use crate::lower::{self, Lowered, Nests};
use crate::schedule::{Capabilities, Form, Forms, MachineModel};
use crate::space::{Decision, Description, Parameters, Point, Points, Rng, Space, every_point};
use crate::statistics::sort_by_float;
use crate::workload::{Within, Workload};

/// The stages lowered in all while a form's starting points are refined, which bounds the wait for a large workload.
const REFINING_EFFORT: usize = 12_000;
/// The most seed points, and how many times slower than the default one may be estimated to be.
const SEED_POINTS: usize = 5;
const MAX_SEED_SLOWDOWN: f32 = 4.0;
/// The same for the refined points of each other form.
const REWRITES: usize = 2;
const MAX_REWRITE_SLOWDOWN: f32 = 1.25;
/// A form that may be the default is left out of a search if its best starting point is this many times slower than another's.
const HOPELESS_SLOWDOWN: f32 = 8.0;

pub struct KernelSpace {
    forms: Forms,
    hardware: Hardware,
    capabilities: Capabilities,
    default: Point,
    /// The numbers of the forms that are searched, with the default's first.
    searched: Vec<usize>,
    /// For each form, where its starting points lead.
    refined: Vec<OnceCell<Vec<Estimated>>>,
    effort: usize,
    constraints: Constraints,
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
        KernelSpace::constrained(workload, hardware, share, winograd, Constraints::default(), None)
    }

    /// Only the points with at most so many launches, unless no starting point has so few.
    pub fn with_few_launches(
        workload: &Workload,
        hardware: &Hardware,
        share: f64,
        most: usize,
    ) -> Result<KernelSpace> {
        let constraints = Constraints { max_launches: Some(most), ..Constraints::default() };
        KernelSpace::constrained(workload, hardware, share, false, constraints, None)
            .or_else(|_| KernelSpace::with_effort(workload, hardware, share, false))
    }

    /// Keeps only the points that lay out the weights as the default does.
    pub fn with_fixed_layouts(mut self) -> KernelSpace {
        self.constraints.layouts = self.nests(&self.default).ok().map(|nests| nests.weight_layouts());
        self
    }

    /// The space of the same workload in another bucket. It has this one's layouts, unless no starting point there can.
    pub fn neighbour(&self, workload: &Workload, share: f64) -> Result<KernelSpace> {
        let constraints = Constraints { layouts: self.constraints.layouts.clone(), max_launches: None };
        let hint = Some(self.parameters(&self.default));
        KernelSpace::constrained(workload, &self.hardware, share, false, constraints, hint).or_else(|_| {
            KernelSpace::with_effort(workload, &self.hardware, share, false)
                .map(KernelSpace::with_fixed_layouts)
        })
    }

    fn constrained(
        workload: &Workload,
        hardware: &Hardware,
        share: f64,
        winograd: bool,
        constraints: Constraints,
        hint: Option<Parameters>,
    ) -> Result<KernelSpace> {
        let (capabilities, effort) =
            (Capabilities::for_workload(hardware, workload), (share * REFINING_EFFORT as f64) as usize);
        let forms = Forms::new(workload, &capabilities, winograd);
        let mut space = KernelSpace {
            refined: vec![OnceCell::new(); forms.all.len()],
            forms,
            hardware: hardware.clone(),
            capabilities,
            default: Point(Vec::new()),
            searched: Vec::new(),
            effort,
            constraints,
            operations: workload.operations(),
        };
        space.choose_default(hint)?;
        Ok(space)
    }

    /// `hint` is one more starting point.
    fn choose_default(&mut self, hint: Option<Parameters>) -> Result<()> {
        let ranked = |form: &Form| {
            let mut starts = form.decisions.starting_points();
            starts.extend(hint.as_ref().map(|hint| form.decisions.nearest(starts[0].clone(), hint)));
            cost::ranked(starts, &self.describer(form))
        };
        let ranked = Vec::from_iter(self.forms.all[..self.forms.eligible].iter().map(ranked));
        let Some(least) = ranked.iter().flatten().map(|starts| starts[0].0).reduce(f32::min) else {
            return Err(ranked.into_iter().find_map(Result::err).expect("there is a form"));
        };
        let mut searched = Vec::new();
        for (form, starts) in self.forms.all.iter().zip(ranked) {
            if let Some(starts) =
                starts.ok().filter(|starts| starts[0].0 < least + libm::logf(HOPELESS_SLOWDOWN))
            {
                let refined = || cost::refined_points(form, starts, &self.describer(form), self.effort);
                searched.push((self.refined[form.number].get_or_init(refined)[0].clone(), form));
            }
        }
        sort_by_float(&mut searched, |((estimate, _), _)| *estimate);
        let ((_, best), form) = searched[0].clone();
        let others = self.forms.eligible..self.forms.all.len();
        (self.default, self.searched) = (
            self.forms.join(form, best),
            searched.iter().map(|(_, form)| form.number).chain(others).collect(),
        );
        Ok(())
    }

    fn describer(&self, form: &Form) -> impl Fn(&Point) -> Result<Description> {
        |point| cost::describe(form, point, &self.capabilities, &self.constraints)
    }

    pub fn lower(&self, point: &Point) -> Result<Lowered> {
        Ok(lower::unroll(self.nests(point)?, &self.hardware, &self.capabilities))
    }

    /// For a valid point whose inputs, weights and outputs, in order, may lie within larger buffers.
    pub fn lower_within(&self, point: &Point, places: &[Option<Within>]) -> Result<Lowered> {
        let (form, own) = self.forms.split(point);
        let schedule = form.decisions.schedule(&own);
        let nests = lower::build(&form.pipeline, schedule, &self.capabilities, places, &mut |_, _| {})?;
        Ok(lower::unroll(nests, &self.hardware, &self.capabilities))
    }

    /// The point nearest to the parameters of another space. The decisions that they lack are those of their form's best point.
    pub fn nearest(&self, parameters: &Parameters) -> Point {
        let form = self.forms.named_by(parameters).unwrap_or(self.default_form());
        let start =
            self.refined(form).first().map_or(Point(vec![0; form.span.len()]), |(_, own)| own.clone());
        self.forms.join(form, form.decisions.nearest(start, parameters))
    }

    pub fn default_form(&self) -> &Form {
        &self.forms.all[self.searched[0]]
    }

    /// A form that cannot be the default has about twice the stages of one that can.
    fn refined(&self, form: &Form) -> &[Estimated] {
        self.refined[form.number].get_or_init(|| {
            let starts =
                cost::ranked(form.decisions.starting_points(), &self.describer(form)).unwrap_or_default();
            cost::refined_points(form, starts, &self.describer(form), 2 * self.effort)
        })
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

    /// The valid points of a form that are estimated to be at most this many times slower than the default.
    fn near_default(&self, form: &Form, points: &[Estimated], times: f32) -> impl Iterator<Item = Point> {
        let limit = self.describe(&self.default).expect("the default is valid").estimate + libm::logf(times);
        let near = points
            .iter()
            .filter(move |(estimate, own)| *estimate < limit && self.describer(form)(own).is_ok());
        near.map(|(_, own)| self.forms.join(form, form.decisions.canonical(own)))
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
        let form = self.default_form();
        let starts = match self.capabilities.machine_model {
            MachineModel::Cores(_) => &self.refined(form)[1..],
            MachineModel::Warps(_) | MachineModel::SoftwareWarps => {
                &cost::ranked(form.decisions.starting_points(), &self.describer(form)).unwrap_or_default()
            }
        };
        self.near_default(form, starts, MAX_SEED_SLOWDOWN).take(SEED_POINTS).collect()
    }

    fn rewrites(&self) -> Vec<Point> {
        let best = |form: &Form| {
            let times =
                if form.number < self.forms.eligible { MAX_SEED_SLOWDOWN } else { MAX_REWRITE_SLOWDOWN };
            Vec::from_iter(self.near_default(form, self.refined(form), times).take(REWRITES))
        };
        self.searched[1..].iter().flat_map(|&number| best(&self.forms.all[number])).collect()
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
        self.describer(form)(&own).ok()
    }

    fn sample(&self, rng: &mut Rng) -> Point {
        self.forms.sample(&self.searched, rng)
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
