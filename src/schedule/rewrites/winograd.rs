//! Winograd's minimal filtering. It is opt-in, because one huge input spoils the other outputs of its tile.
//!
//! Where a sum slides a short window of weights along an axis, a period of its outputs is a product of two polynomials.
//! Evaluating both at a few points, multiplying, and interpolating takes fewer multiplications: a quarter, with 3 × 3
//! taps and 6 points. That pays where the sum also runs deep and the data serves many filters, since only the
//! multiplying is done for each pair of those. The sum `S` becomes four stages:
//!
//! - `S.filter`, the weight at the points, which is computed once, straight into its panels;
//! - `S.data`, each tile of the data at the points;
//! - `S.products`, a matrix product of those two for each point;
//! - `S`, the outputs, interpolated from the products.

use super::window::{axis_and_tap, uses};
use crate::schedule::editor::PipelineEditor;
use crate::schedule::pipeline::{Computation, Pipeline, Reduction, Stage};
use crate::schedule::sizes::ceil_div;
use crate::workload::{BinaryOp, Condition, Expr, Index, Read, ReduceOp, Role, UnaryOp, Var};

/// Each is named after its count of points, which includes infinity.
pub const VARIANTS: [&str; 2] = ["4", "6"];
/// The finite points of each variant: zero, then pairs of opposites, whose formulas share their sums. These six round
/// about a quarter as badly as whole numbers would.
const POINTS: [&[f64]; 2] = [&[0.0, 1.0, -1.0], &[0.0, 0.75, -0.75, 1.5, -1.5]];
/// With less depth or fewer filters the transforms cost more than is saved. A shallower sum also has a tighter tolerance
/// than they can meet.
const MIN_REUSE: i64 = 16;
/// The transform along more windows would not fit any registers.
const MAX_WINDOWS: usize = 2;

/// A sum of data times weights.
struct Convolution<'a> {
    data: &'a Read,
    filter: &'a Read,
    windows: Vec<SlidingWindow>,
    /// The other variables of the sum.
    depth: Vec<Var>,
    /// The stage's other axes: those that the data depends on, and the rest.
    batch: Vec<Var>,
    filters: Vec<Var>,
}

/// One dimension of the data is read at `axis + tap`, give or take a constant.
#[derive(Clone, Copy)]
struct SlidingWindow {
    axis: Var,
    tap: Var,
    /// The outputs that one transform gives.
    period: i64,
}

pub fn apply(editor: &mut PipelineEditor, stage: &Stage, variant: usize) -> Option<Stage> {
    let mut transform = Transform { editor, points: POINTS[variant] };
    let convolution = Convolution::find(transform.editor.original, stage, transform.span())?;
    Some(transform.replace(stage, &convolution))
}

impl<'a> Convolution<'a> {
    fn find(pipeline: &Pipeline, stage: &'a Stage, span: i64) -> Option<Convolution<'a>> {
        let Reduction { op: ReduceOp::Sum, over, term, .. } =
            stage.reduction().filter(|_| pipeline.lengths == 0)?
        else {
            return None;
        };
        let Expr::Binary(BinaryOp::Mul, a, b) = term else { return None };
        let (Expr::Read(a), Expr::Read(b)) = (&**a, &**b) else { return None };
        let (data, filter) = if pipeline.stage(b.tensor).role == Role::Weight { (a, b) } else { (b, a) };
        let (weight, all_reads) =
            (pipeline.stage(filter.tensor), pipeline.order.iter().flat_map(|&id| pipeline.stage(id).reads()));
        let suits = weight.role == Role::Weight
            && !weight.dtype.is_integer()
            && all_reads.filter(|read| read.tensor == filter.tensor).count() == 1
            && filter.fallback.is_none()
            && data.fallback.as_deref().is_none_or(|fallback| matches!(fallback, Expr::Const(_)))
            && !data.indices.iter().chain(&filter.indices).any(Index::has_gather);

        let window = |(index, &extent): (&Index, &i64)| {
            let (axis, tap) = axis_and_tap(stage, data, index)?;
            let period = span - tap.extent + 1;
            // An output that saw little but padding would be lost in its neighbours' rounding.
            let is_centred =
                index.range().min >= -tap.extent / 2 && index.range().max < extent + tap.extent / 2;
            let slides = index.terms().iter().all(|(_, step)| *step == 1) && uses(filter, axis) == 0;
            let pays = tap.extent > 2 && (2..=axis.extent).contains(&period);
            (is_centred && slides && pays).then_some(SlidingWindow { axis, tap, period })
        };
        let mut windows =
            Vec::from_iter(data.indices.iter().zip(&pipeline.stage(data.tensor).shape).filter_map(window));
        windows.drain(..windows.len().saturating_sub(MAX_WINDOWS));

        let is_other = |var: &Var| windows.iter().all(|window| ![window.axis, window.tap].contains(var));
        let depth = Vec::from_iter(over.iter().copied().filter(is_other));
        let (batch, filters): (Vec<_>, Vec<_>) =
            stage.axes.iter().copied().filter(is_other).partition(|&axis| uses(data, axis) > 0);
        let reuse = |vars: &[Var]| vars.iter().fold(1i64, |count, var| count.saturating_mul(var.extent));
        let distinct = Vec::from_iter(filters.iter().copied().filter(|&axis| uses(filter, axis) > 0));
        let pays = !windows.is_empty() && reuse(&depth).min(reuse(&distinct)) >= MIN_REUSE;
        (suits && pays).then_some(Convolution { data, filter, windows, depth, batch, filters })
    }
}

struct Transform<'a, 'p> {
    editor: &'a mut PipelineEditor<'p>,
    points: &'a [f64],
}

impl Transform<'_, '_> {
    /// The data that one transform takes along a window, and the products that it makes.
    fn span(&self) -> i64 {
        self.points.len() as i64 + 1
    }

    /// Adds the stages before it, and gives the stage that interpolates.
    fn replace(&mut self, stage: &Stage, convolution: &Convolution) -> Stage {
        let Convolution { windows, depth, batch, filters, .. } = convolution;
        let span = self.span();
        let points = self.variables(windows, "point", |_| span);
        let tiles = self.variables(windows, "tile", |window| ceil_div(window.axis.extent, window.period));
        let filter = self.evaluate_filter(&stage.name, convolution, &points);
        let data = self.evaluate_data(&stage.name, convolution, &points, &tiles);

        let term = multiply(data, filter);
        let sum = Computation::Reduce(Reduction::new(ReduceOp::Sum, depth.clone(), term));
        let mut axes = [&points[..], batch, &tiles, filters].concat();
        let mut value =
            self.editor.add(Stage::temporary(&format!("{}.products", stage.name), axes.clone(), sum));
        for (at, SlidingWindow { axis, period, .. }) in windows.iter().enumerate() {
            if at > 0 {
                value = self.editor.add_inline(&format!("{}.rows", stage.name), &axes, value);
            }
            let (tile, phase) = Index::from(*axis).div_mod(*period);
            let product = |point: i64| value.at(&[points[at], tiles[at]], &[point.into(), tile.clone()]);
            let opposites = |point| (point + 1) / 2;
            let output = |power| combine(&self.powers(power, *period), opposites, product);
            value = choose(&phase, (0..*period).map(output));
            axes.retain(|&own| own != points[at]);
            axes.iter_mut().filter(|own| **own == tiles[at]).for_each(|own| *own = *axis);
        }
        let periods = windows.iter().map(|window| (window.axis, window.period)).collect();
        Stage { computation: Computation::Map(value), periods, ..stage.clone() }
    }

    /// Gives the filter's value at the points.
    fn evaluate_filter(&mut self, name: &str, convolution: &Convolution, points: &[Var]) -> Expr {
        let mut value = Expr::Read(convolution.filter.clone());
        for (SlidingWindow { tap, .. }, &point) in convolution.windows.iter().zip(points) {
            let term = |power: i64| {
                let scaled = |(at, factor): (usize, f64)| Expr::Const((factor / self.divisor(at)) as f32);
                let factors = self.powers(power, tap.extent).into_iter().enumerate().map(scaled);
                multiply(choose(&point.into(), factors), value.at(&[*tap], &[power.into()]))
            };
            value = sum((0..tap.extent).map(term));
        }
        let used = Vec::from_iter(value.variables());
        let others = [&convolution.batch[..], &convolution.depth, &convolution.filters].concat();
        let axes =
            points.iter().copied().chain(others.into_iter().filter(|var| used.contains(var))).collect();
        let stage = Stage::temporary(&format!("{name}.filter"), axes, Computation::Derived(value));
        self.editor.add(Stage { role: Role::Weight, ..stage })
    }

    /// Gives the transform of each tile of the data at the points. In its stage, a tile's points are a period.
    fn evaluate_data(
        &mut self,
        name: &str,
        convolution: &Convolution,
        points: &[Var],
        tiles: &[Var],
    ) -> Expr {
        let (Convolution { data, windows, depth, batch, .. }, span) = (convolution, self.span());
        let count = |window: &SlidingWindow| ceil_div(window.axis.extent, window.period);
        let reaches = self.variables(windows, "reach", |window| (count(window) - 1) * window.period + span);
        let places = self.variables(windows, "place", |window| count(window) * span);

        // A last, partial tile reads past the end, and all that it reads is mixed into every output.
        let fallback = Some(data.fallback.clone().unwrap_or(Expr::Const(0.0).into()));
        let mut value = Expr::Read(Read { fallback, ..(*data).clone() });
        for (window, &reach) in windows.iter().zip(&reaches) {
            value = value.at(&[window.axis, window.tap], &[reach.into(), 0.into()]);
        }
        let used = Vec::from_iter(value.variables());
        let mut axes = [&batch[..], &reaches, depth].concat();
        axes.retain(|var| used.contains(var));
        for (at, window) in windows.iter().enumerate() {
            if at > 0 {
                value = self.editor.add_inline(&format!("{name}.columns"), &axes, value);
            }
            let (tile, point) = Index::from(places[at]).div_mod(span);
            let element = |step: i64| value.at(&[reaches[at]], &[tile.clone() * window.period + step]);
            let parity = |step| step % 2;
            let at_point = |at| combine(&with_roots(self.others(at)), parity, element);
            value = choose(&point, (0..span as usize).map(at_point));
            axes.iter_mut().filter(|own| **own == reaches[at]).for_each(|own| *own = places[at]);
        }
        let periods = places.iter().map(|&place| (place, span)).collect();
        let stage = Stage::temporary(&format!("{name}.data"), axes, Computation::Map(value));
        let whole = self.editor.add(Stage { periods, ..stage });
        let place = |(&tile, &point): (&Var, &Var)| Index::from(tile) * span + point;
        whole.at(&places, &Vec::from_iter(tiles.iter().zip(points).map(place)))
    }

    /// This power of each point, for a polynomial with this many coefficients. At infinity only the highest counts.
    fn powers(&self, power: i64, coefficients: i64) -> Vec<f64> {
        let finite = self.points.iter().map(|point| (0..power).map(|_| point).product());
        finite.chain([f64::from(power == coefficients - 1)]).collect()
    }

    /// The denominator of a point's Lagrange polynomial, which is one at infinity.
    fn divisor(&self, position: usize) -> f64 {
        self.points.get(position).map_or(1.0, |own| self.others(position).map(|other| own - other).product())
    }

    /// A new variable for each window.
    fn variables(
        &mut self,
        windows: &[SlidingWindow],
        kind: &str,
        extent: impl Fn(&SlidingWindow) -> i64,
    ) -> Vec<Var> {
        windows.iter().map(|window| self.editor.variable(window.axis, kind, extent(window))).collect()
    }

    /// The finite points, except the one at this position.
    fn others(&self, position: usize) -> impl Iterator<Item = f64> {
        self.points.iter().enumerate().filter(move |(at, _)| *at != position).map(|(_, point)| *point)
    }
}

/// The coefficients of the polynomial that has these roots, lowest first.
fn with_roots(roots: impl Iterator<Item = f64>) -> Vec<f64> {
    roots.fold(vec![1.0], |product, root| {
        let (raised, kept) = ([0.0].iter().chain(&product), product.iter().chain(&[0.0]));
        raised.zip(kept).map(|(raised, kept)| raised - root * kept).collect()
    })
}

/// The sum of each factor times the term at its position. The terms of a group are summed first and scaled as one, so that
/// the formulas of two opposite points come to share those sums.
fn combine(factors: &[f64], group_of: fn(i64) -> i64, term: impl Fn(i64) -> Expr) -> Expr {
    let mut terms = Vec::from_iter((0..).zip(factors.iter().copied()).filter(|(_, factor)| *factor != 0.0));
    terms.sort_by_cached_key(|&(at, _)| group_of(at));
    let groups = terms.chunk_by(|a, b| group_of(a.0) == group_of(b.0)).map(|group| {
        let (_, scale) = group[group.len() - 1];
        (scale, weighted_sum(group.iter().map(|&(at, factor)| (factor / scale, term(at))).collect()))
    });
    weighted_sum(groups.collect())
}

/// Starting from a term that needs no factor, every step is one instruction.
fn weighted_sum(mut terms: Vec<(f64, Expr)>) -> Expr {
    terms.sort_by_cached_key(|(factor, _)| *factor != 1.0);
    let scaled = |(factor, term): (f64, Expr)| match factor {
        1.0 => term,
        -1.0 => Expr::Unary(UnaryOp::Neg, term.into()),
        _ => multiply(Expr::Const(factor as f32), term),
    };
    sum(terms.into_iter().map(scaled))
}

fn multiply(a: Expr, b: Expr) -> Expr {
    Expr::Binary(BinaryOp::Mul, a.into(), b.into())
}

fn sum(terms: impl Iterator<Item = Expr>) -> Expr {
    terms.reduce(|a, b| Expr::Binary(BinaryOp::Add, a.into(), b.into())).expect("there is a term")
}

/// The case at a position.
fn choose(position: &Index, cases: impl Iterator<Item = Expr>) -> Expr {
    let either = |earlier: Expr, (at, case): (i64, Expr)| {
        Expr::If(Condition::NonNegative(position.clone() - at).into(), case.into(), earlier.into())
    };
    let mut cases = (0..).zip(cases);
    let (_, first) = cases.next().expect("there is a case");
    cases.fold(first, either)
}
