//! The schedules of one workload on one device, as a space to search.

use rustc_hash::FxHashMap;

use super::{Lowered, Unfit, features, plan, plan_within, unroll};
use crate::hardware::Hardware;
use crate::schedule::{Decisions, Graph};
use crate::space::{Axis, Description, Parameters, Point, Rng, Space};
use crate::workload::{Window, Workload};

/// Stages lowered in all while the default is refined, which bounds the wait for a large workload.
const REFINING_EFFORT: usize = 12_000;
/// The starts that are refined.
const REFINED_STARTS: usize = 4;
/// The most starts that are landmarks, and how many times slower than the default one may be guessed.
const LANDMARKS: usize = 5;
const WORST_LANDMARK: f32 = 4.0;

pub struct KernelSpace {
    graph: Graph,
    decisions: Decisions,
    hardware: Hardware,
    default: Point,
    pub operations: f64,
}

impl KernelSpace {
    pub fn new(workload: &Workload, hardware: &Hardware) -> Result<KernelSpace, Unfit> {
        KernelSpace::with_effort(workload, hardware, 1.0)
    }

    /// Quick to make, with a poor default: for lowering points that were chosen elsewhere.
    pub fn unrefined(workload: &Workload, hardware: &Hardware) -> Result<KernelSpace, Unfit> {
        KernelSpace::with_effort(workload, hardware, 0.0)
    }

    /// Spends this share of the usual effort on the default.
    pub fn with_effort(workload: &Workload, hardware: &Hardware, share: f64) -> Result<KernelSpace, Unfit> {
        let graph = Graph::new(workload);
        let decisions = Decisions::new(&graph, &workload.variable_names, hardware);
        let mut space = KernelSpace {
            graph,
            decisions,
            hardware: hardware.clone(),
            default: Point(Vec::new()),
            operations: workload.operations(),
        };
        space.default = space.choose_default((share * REFINING_EFFORT as f64) as usize)?;
        Ok(space)
    }

    pub fn lower(&self, point: &Point) -> Result<Lowered, Unfit> {
        let (nests, _) = plan(&self.graph, self.decisions.schedule(point), &self.hardware, &mut |_, _| {})?;
        Ok(unroll::unroll(nests, &self.hardware))
    }

    /// For a valid point whose inputs, weights and outputs, in order, may lie within larger buffers.
    pub fn lower_within(&self, point: &Point, windows: &[Option<Window>]) -> Result<Lowered, Unfit> {
        let nests = plan_within(&self.graph, self.decisions.schedule(point), &self.hardware, windows)?;
        Ok(unroll::unroll(nests, &self.hardware))
    }

    /// The default, with whichever of another space's decisions it has, each as near as can be.
    pub fn nearest(&self, parameters: &Parameters) -> Point {
        self.decisions.nearest(self.default.clone(), parameters)
    }

    /// The loop IR after each pass before unrolling, whose result reads best as source, and what
    /// each kernel is counted to do.
    pub fn explain(&self, point: &Point) -> Result<String, Unfit> {
        let mut text = String::new();
        let (_, tallies) =
            plan(&self.graph, self.decisions.schedule(point), &self.hardware, &mut |pass, nests| {
                text += &format!("# after {pass}\n{nests}");
            })?;
        Ok(tallies.iter().fold(text, |text, tally| format!("{text}# {tally:?}\n")))
    }

    /// The loop IR before unrolling.
    pub fn loops(&self, point: &Point) -> Result<String, Unfit> {
        Ok(plan(&self.graph, self.decisions.schedule(point), &self.hardware, &mut |_, _| {})?.0.to_string())
    }

    fn try_describe(&self, point: &Point) -> Result<Description, Unfit> {
        let (_, tallies) = plan(&self.graph, self.decisions.schedule(point), &self.hardware, &mut |_, _| {})?;
        Ok(features::describe(&tallies, &self.hardware))
    }

    /// The valid ones, by their guesses. There is at least one.
    fn starts(&self) -> Result<Vec<(f32, Point)>, Unfit> {
        let (mut starts, mut refusal) = (Vec::new(), Unfit(String::new()));
        for start in self.decisions.starts() {
            match self.try_describe(&start) {
                Ok(description) => starts.push((description.guess, start)),
                Err(unfit) => refusal = unfit,
            }
        }
        starts.sort_by(|a, b| a.0.total_cmp(&b.0));
        starts.dedup_by_key(|(guess, _)| *guess);
        if starts.is_empty() { Err(refusal) } else { Ok(starts) }
    }

    /// Descends on the guessed time from the most promising starts.
    fn choose_default(&self, effort: usize) -> Result<Point, Unfit> {
        let effort = effort / REFINED_STARTS / self.graph.order.len();
        let refined = self.starts()?.into_iter().take(REFINED_STARTS).map(|start| self.refine(start, effort));
        let (_, best) = refined.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a start");
        Ok(self.decisions.canonical(&best))
    }

    fn refine(&self, (mut guess, mut point): (f32, Point), effort: usize) -> (f32, Point) {
        // A change that gains less than this is as likely to be the formula's error.
        const MARGIN: f32 = 0.01;
        let mut known = FxHashMap::default();
        loop {
            let before = guess;
            for axis in 0..self.axes().len() {
                for moved in self.decisions.line(&point, axis) {
                    if known.len() >= effort {
                        return (guess, point);
                    }
                    let describe = |point: &Point| {
                        self.describe(point).map_or(f32::MAX, |description| description.guess)
                    };
                    let moved_guess =
                        *known.entry(self.decisions.canonical(&moved)).or_insert_with_key(describe);
                    if moved_guess < guess - MARGIN {
                        (guess, point) = (moved_guess, moved);
                    }
                }
            }
            if guess == before {
                return (guess, point);
            }
        }
    }
}

impl Space for KernelSpace {
    fn axes(&self) -> &[Axis] {
        self.decisions.axes()
    }

    fn default_point(&self) -> Point {
        self.default.clone()
    }

    /// GPUs differ far more than one formula can tell, so there the starts are tried as they are.
    fn landmarks(&self) -> Vec<Point> {
        let (Some(_), Ok(default), Ok(starts)) =
            (self.hardware.gpu(), self.try_describe(&self.default), self.starts())
        else {
            return Vec::new();
        };
        let near = starts.iter().take_while(|(guess, _)| *guess < default.guess + libm::logf(WORST_LANDMARK));
        near.take(LANDMARKS).map(|(_, start)| self.decisions.canonical(start)).collect()
    }

    fn describe(&self, point: &Point) -> Option<Description> {
        self.try_describe(point).ok()
    }

    fn sample(&self, rng: &mut Rng) -> Point {
        self.decisions.sample(rng)
    }

    fn canonical(&self, point: Point) -> Point {
        self.decisions.canonical(&point)
    }

    fn mutate(&self, point: &Point, rng: &mut Rng) -> Point {
        self.decisions.mutate(point, rng)
    }

    fn neighbours(&self, point: &Point) -> Vec<Point> {
        self.decisions.neighbours(point)
    }

    fn sketch(&self, point: &Point) -> String {
        self.decisions.sketch(point)
    }

    fn parameters(&self, point: &Point) -> Parameters {
        self.decisions.parameters(point)
    }

    fn point(&self, parameters: &Parameters) -> Option<Point> {
        self.decisions.point(parameters)
    }
}
