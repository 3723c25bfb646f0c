//! Which decisions a stage has, and their values. The rules read index expressions and the target's capabilities, and
//! never an operator's name.

use std::collections::BTreeSet;

use super::capabilities::Capabilities;
use super::decisions::DecisionKind::{self, Level, Other, Split, Structure};
use super::decisions::{
    Choice, DecisionId, Decisions, LoopDecisions, Mergeable, ReductionDecisions, StageDecisions,
    TileDecisions,
};
use super::dot;
use super::heuristics;
use super::pipeline::{Computation, Pipeline, Reduction, Stage, Weighting};
use super::sizes::{MAX_UNROLL, ceil_div, divisors, powers_of_two, tile_sizes};
use super::tiling::{Layout, LoopAxis, Staging};
use crate::space::{Decision, Value};
use crate::workload::{BinaryOp, DType, Expr, Index, Read, Role, Selection, TensorId, Var};

const MAX_DEPTH: i64 = 16;
const MAX_DEQUANTISING_STAGES: usize = 2;
const MAX_SPLIT: i64 = 256;
/// A part shorter than this is not worth its trip through memory.
const MIN_PART: i64 = 32;
/// With more elements than this, a stage fills any device without being split.
const MAX_SPLIT_ELEMENTS: i64 = 1 << 18;
/// A larger stage that only local ones read, such as attention's scores, is never stored whole.
const MAX_STORED_ELEMENTS: i64 = 1 << 22;

pub fn decisions(pipeline: &Pipeline, capabilities: &Capabilities) -> Decisions {
    let decisions = Decisions {
        all: Vec::new(),
        kinds: Vec::new(),
        stages: pipeline.stages.iter().map(|_| StageDecisions::default()).collect(),
        order: pipeline.order.clone(),
        capabilities: *capabilities,
    };
    let mut uses: Vec<_> = pipeline.stages.iter().map(|_| Uses::default()).collect();
    for consumer in pipeline.order.iter().map(|&id| pipeline.stage(id)) {
        consumer.reads().for_each(|read| uses[read.tensor.0].reads.push((consumer, read)));
        let gathers = consumer.bodies().flat_map(Expr::accesses).filter(|access| access.is_gather);
        gathers.for_each(|gather| uses[gather.tensor.0].gathered = true);
    }
    for id in pipeline.compared_with_themselves() {
        let uses = &mut uses[id.0];
        uses.must_agree =
            uses.readers() > 1 || uses.reads.iter().any(|(_, read)| read.indices != uses.reads[0].1.indices);
    }
    let operands = vec![BTreeSet::new(); pipeline.stages.len()];
    let mut rules = Rules { decisions, pipeline, capabilities, operands };
    for &id in &pipeline.order {
        rules.decisions.stages[id.0] = rules.stage(id, pipeline.stage(id), &uses[id.0]);
    }
    rules.decisions
}

/// How other stages use one.
#[derive(Default)]
struct Uses<'a> {
    reads: Vec<(&'a Stage, &'a Read)>,
    /// An index is read from it.
    gathered: bool,
    /// Different reads must see the same bits.
    must_agree: bool,
}

impl Uses<'_> {
    /// Whether each read is of a whole tensor, in order, by an elementwise stage.
    fn are_elementwise(&self) -> bool {
        self.reads.iter().all(|(consumer, read)| {
            let axes = consumer.axes.iter().map(|&var| Index::from(var));
            consumer.reduction().is_none() && axes.eq(read.indices.iter().cloned())
        })
    }

    /// Whether a sum runs along its last dimension.
    fn are_reduced_along_rows(&self) -> bool {
        self.reads.iter().any(|(consumer, read)| {
            let sum = consumer.reduction().zip(read.indices.last());
            sum.is_some_and(|(sum, last)| last.uses(|var| sum.over.contains(&var)))
        })
    }

    fn are_summed_once(&self, stage: &Stage) -> bool {
        let terms = |consumer: &Stage| {
            Some(
                consumer
                    .reduction()?
                    .over
                    .iter()
                    .fold(consumer.elements(), |terms, var| terms.saturating_mul(var.extent)),
            )
        };
        matches!(self.reads[..], [(consumer, _)] if terms(consumer) == Some(stage.elements()))
    }

    /// Whether each reader is local, and so needs the same part of it as of itself.
    fn are_local(&self, stage: &Stage) -> bool {
        self.reads.iter().all(|(consumer, _)| consumer.is_local && consumer.elements() == stage.elements())
    }

    fn readers(&self) -> usize {
        self.reads.chunk_by(|a, b| a.0.name == b.0.name).count()
    }

    /// Whether one constant could stand around the tensor for every `??`.
    fn agree_on_padding(&self) -> bool {
        let is_constant = |value: &Expr| {
            matches!(value, Expr::Const(_)) || matches!(value, Expr::Int(index) if index.terms().is_empty())
        };
        let mut fallbacks = self.reads.iter().filter_map(|(_, read)| read.fallback.as_deref());
        fallbacks.next().is_none_or(|first| is_constant(first) && fallbacks.all(|other| other == first))
    }
}

struct Rules<'a> {
    decisions: Decisions,
    pipeline: &'a Pipeline,
    capabilities: &'a Capabilities,
    /// For each stage, the sets of its dimensions that the tensors behind it depend on.
    operands: Vec<BTreeSet<Vec<usize>>>,
}

impl Rules<'_> {
    fn stage(&mut self, id: TensorId, stage: &Stage, uses: &Uses) -> StageDecisions {
        let (operands, given) = (self.trace_operands(id, stage), stage.is_given());
        let producers = stage.reads().map(|read| read.tensor).collect();
        let read_once = uses.are_elementwise() && uses.readers() == 1;
        // A stage with periods has passed them on to its epilogue, which has no other use for them.
        if stage.is_inline
            || read_once && stage.role == Role::Temporary && !uses.gathered && !stage.periods.is_empty()
        {
            return StageDecisions { producers, read_once: true, ..StageDecisions::default() };
        }
        let is_scatter = stage.scatter().is_some();
        let always_root = stage.role != Role::Temporary || uses.gathered || uses.must_agree || is_scatter;
        let is_local = stage.is_local && !always_root;
        let can_be_root = !is_local && (stage.elements() <= MAX_STORED_ELEMENTS || !uses.are_local(stage));

        let reused = !uses.are_elementwise()
            && stage.elements() > 1
            && !matches!(stage.computation, Computation::Derived(_));
        let &Capabilities { has_shared_memory, has_unaligned_vectors, lanes, .. } = self.capabilities;
        let has_subgroups = self.capabilities.subgroup_size.is_some();
        let stagings = [
            (Staging::None, has_shared_memory || !is_local),
            (Staging::Workgroup, has_shared_memory && reused),
            (Staging::Quad, has_subgroups && reused),
            (Staging::Box, !has_shared_memory && (reused || is_local)),
            (Staging::Panels, !has_shared_memory && reused && given),
        ];
        let stagings = stagings.into_iter().filter(|(_, offered)| *offered).map(|(staging, _)| staging);
        let extents = self.pipeline.ranged_extents(stage);
        // A copy would take the time of the longest lengths in every run.
        let layouts =
            if extents.is_empty() { layouts(stage, uses, self.capabilities) } else { vec![Layout::RowMajor] };
        let fixed_elements = if extents.is_empty() {
            stage.elements()
        } else {
            extents.iter().filter_map(Index::as_constant).product()
        };
        let has_vectors =
            !uses.reads.is_empty() && !stage.dtype.is_narrow() && !uses.gathered && stage.elements() >= lanes;
        let mut ids = StageDecisions {
            producers,
            given,
            weight: stage.role == Role::Weight,
            narrow: stage.dtype.is_narrow(),
            always_root,
            read_once,
            is_local,
            is_summed_once: uses.are_summed_once(stage),
            word: self.narrowest_weight(stage, MAX_DEQUANTISING_STAGES).map_or(1, DType::per_word),
            is_reduced_along_rows: uses.are_reduced_along_rows(),
            root: self.flag("root", stage, Structure, !always_root && can_be_root),
            staging: self.choice("stage", stage, stagings.collect(), |own| format!("{own:?}").to_lowercase()),
            layout: self.choice("layout", stage, layouts, |layout| layout.name().into()),
            vector_loads: self.flag("vec4", stage, Other, has_vectors && !has_unaligned_vectors),
            // Our own temporaries are rounded up to whole vectors; a caller's buffers are not.
            whole_vectors: stage.role == Role::Temporary || fixed_elements % lanes == 0,
            ..StageDecisions::default()
        };
        if let Some(scatter) = stage.scatter() {
            ids.reduction = Some(self.scatter(stage, scatter));
        } else if !given {
            ids.tiles = self.tiles(stage, &operands);
            if self.capabilities.has_vector_registers {
                ids.loops[0] = self.loops("", stage, &ids.tiles.separate);
                if ids.tiles.merge.is_some() {
                    ids.loops[1] = self.loops("-merged", stage, &ids.tiles.merged);
                }
            }
            ids.strided = self.flag("strided", stage, Other, self.capabilities.has_invocations());
            let sharers = powers_of_two(self.capabilities.max_invocations).collect();
            ids.sharers = self.numbers(format!("sharers.{}", stage.name), Other, sharers);
            ids.subgroups = self.flag("subgroups", stage, Other, has_subgroups);
            ids.prefetch = self.flag("prefetch", stage, Other, has_shared_memory);
            ids.reduction = stage.reduction().map(|reduction| self.reduction(stage, reduction));
        }
        ids
    }

    /// The sets of a stage's axes that the tensors behind it depend on.
    fn trace_operands(&mut self, id: TensorId, stage: &Stage) -> BTreeSet<Vec<usize>> {
        let mut operands = BTreeSet::from([(0..stage.shape.len()).collect()]);
        for read in stage.reads() {
            for dimensions in &self.operands[read.tensor.0] {
                let used = |axis: &usize| {
                    dimensions.iter().any(|&d| read.indices[d].uses(|var| var == stage.axes[*axis]))
                };
                operands.insert((0..stage.axes.len()).filter(used).collect());
            }
        }
        self.operands[id.0] = operands.clone();
        operands
    }

    /// Adjacent axes can merge at no loss of reuse if every operand depends on both or on neither.
    fn tiles(&mut self, stage: &Stage, operands: &BTreeSet<Vec<usize>>) -> Mergeable<TileDecisions> {
        let long: Vec<_> = (0..stage.axes.len()).filter(|&axis| stage.shape[axis] > 1).collect();
        let alike = |a: &usize, b: &usize| {
            stage.periods.is_empty()
                && !self.pipeline.bounds.is_ranged(stage.axes[*b])
                && operands.iter().all(|axes| axes.contains(a) == axes.contains(b))
        };
        let runs = Vec::from_iter(long.chunk_by(alike));
        let tile = |&axis: &usize| TileDecisions {
            reuse: operands.iter().filter(|axes| !axes.contains(&axis)).count(),
            ..self.tile(stage, vec![stage.axes[axis]])
        };
        let separate: Vec<_> = long.iter().map(tile).collect();
        let mut merged = Vec::new();
        for run in runs {
            let vars: Vec<_> = run.iter().map(|&axis| stage.axes[axis]).collect();
            let unmerged = separate.iter().find(|tile| tile.axis.0 == vars).cloned();
            merged.push(unmerged.unwrap_or_else(|| self.tile(stage, vars)));
        }
        let merge = self.flag("merge", stage, Structure, merged.len() < separate.len());
        Mergeable { merge, separate, merged }
    }

    fn tile(&mut self, stage: &Stage, vars: Vec<Var>) -> TileDecisions {
        let (period, axis) = (stage.period(vars[0]), LoopAxis(vars));
        let (name, extent) = (self.axis_name(stage, &axis), ceil_div(axis.extent(), period));
        let kind = Level(self.decisions.all.len());
        let (registers, serial) = (heuristics::of(self.capabilities).levels)(extent, self.capabilities);
        // A register tile is always one period.
        let registers = if period > 1 { BTreeSet::new() } else { registers };
        let invocations = tile_sizes(extent, self.capabilities.max_invocations).collect();
        TileDecisions {
            axis,
            period,
            reuse: 0,
            registers: self.numbers(format!("registers.{name}"), kind, registers),
            invocations: self.numbers(format!("invocations.{name}"), kind, invocations),
            serial: self.numbers(format!("serial.{name}"), kind, serial),
        }
    }

    /// Which axis the vector registers run along, if any does, and which loop of a task is innermost.
    fn loops(&mut self, variant: &str, stage: &Stage, tiles: &[TileDecisions]) -> LoopDecisions {
        let names = Vec::from_iter(tiles.iter().map(|tile| self.variables(&tile.axis)));
        let can_overrun = self.pipeline.stays_in_scratch(stage);
        let holds_vectors = |&at: &usize| {
            let lengths = tiles[at].axis.length(&self.pipeline.bounds).range();
            tiles[at].period == 1
                && if can_overrun { lengths.max } else { lengths.min } >= self.capabilities.lanes
        };
        let (axes, name) = ((0..tiles.len()).rev(), |at: usize| names[at].clone());
        let vectors = axes.clone().filter(holds_vectors).map(Some).chain([None]).collect();
        LoopDecisions {
            vector: self
                .choice(&format!("vector{variant}"), stage, vectors, |at| at.map_or("none".into(), name)),
            innermost: self.choice(&format!("innermost{variant}"), stage, axes.collect(), name),
        }
    }

    fn reduction(&mut self, stage: &Stage, reduction: &Reduction) -> ReductionDecisions {
        let mut long: Vec<_> = reduction.over.iter().copied().filter(|var| var.extent > 1).collect();
        let all = LoopAxis(long.clone());
        let kind = Level(self.decisions.all.len());
        let main = (0..long.len()).max_by_key(|&at| long[at].extent).map(|at| long.remove(at));

        let mut separate = vec![self.main_unroll(stage, LoopAxis(main.into_iter().collect()), kind)];
        for var in long {
            let axis = LoopAxis(vec![var]);
            let name = format!("unroll.{}", self.axis_name(stage, &axis));
            let most = if self.pipeline.bounds.is_ranged(var) { 1 } else { MAX_UNROLL };
            separate.push((axis, self.numbers(name, Other, divisors(var.extent, most).collect())));
        }
        let mergeable = separate.len() > 1
            && !all.0[1..].iter().any(|&var| self.pipeline.bounds.is_ranged(var))
            && all.0.iter().try_fold(1i32, |n, var| n.checked_mul(var.extent as i32)).is_some();
        let merged = if mergeable { vec![self.main_unroll(stage, all, kind)] } else { Vec::new() };
        let merge = self.flag("merge-reduction", stage, Structure, mergeable);

        let length = reduction.over.iter().fold(1i64, |length, var| length.saturating_mul(var.extent));
        let depths =
            powers_of_two(if self.capabilities.has_shared_memory { MAX_DEPTH.min(length) } else { 1 });
        let types = dot::operand_types(self.pipeline, stage, self.capabilities.dot);
        let dot = Choice { id: self.flag("dot", stage, Other, types.is_some()), values: vec![None, types] };
        ReductionDecisions {
            dot,
            unrolls: Mergeable { merge, separate, merged },
            depth: self.numbers(format!("depth.{}", stage.name), kind, depths.collect()),
            split: self.split(stage, reduction, main),
            is_product: matches!(
                Selection::of(reduction.op, stage.dtype.arithmetic(), &reduction.term).value,
                Expr::Binary(BinaryOp::Mul, ..)
            ),
        }
    }

    /// Its loops are fixed, since a tile that is computed twice would be added twice.
    fn scatter(&mut self, stage: &Stage, reduction: &Reduction) -> ReductionDecisions {
        let main = reduction.over.iter().copied().max_by_key(|var| var.extent);
        let unrolls = Mergeable {
            separate: vec![(LoopAxis(main.into_iter().collect()), None)],
            ..Mergeable::default()
        };
        ReductionDecisions {
            unrolls,
            split: self.split(stage, reduction, main),
            ..ReductionDecisions::default()
        }
    }

    /// The members of a ranking's tuples differ in type, so `ranking` makes its parts a stage.
    fn split(&mut self, stage: &Stage, reduction: &Reduction, main: Option<Var>) -> DecisionId {
        let length = reduction.over.iter().fold(1i64, |length, var| length.saturating_mul(var.extent));
        let is_ranking = reduction.key.as_ref().is_some_and(|key| key.weighting == Weighting::Greatest);
        let parts = if stage.elements() <= MAX_SPLIT_ELEMENTS && !is_ranking { length / MIN_PART } else { 1 };
        let splits = powers_of_two(parts.min(MAX_SPLIT).min(main.map_or(1, |var| var.extent))).collect();
        self.numbers(format!("split.{}", stage.name), Split, splits)
    }

    /// Of those that a stage reads, itself or through this many elementwise stages.
    fn narrowest_weight(&self, stage: &Stage, depth: usize) -> Option<DType> {
        let behind =
            stage.reads().map(|read| self.pipeline.stage(read.tensor)).filter_map(|producer| match producer
                .computation
            {
                Computation::Map(_) => self.narrowest_weight(producer, depth.checked_sub(1)?),
                _ => Some(producer.dtype).filter(|dtype| dtype.is_narrow() && producer.role == Role::Weight),
            });
        behind.min_by_key(|dtype| dtype.bits())
    }

    fn main_unroll(&mut self, stage: &Stage, axis: LoopAxis, kind: DecisionKind) -> (LoopAxis, DecisionId) {
        let sizes = (heuristics::of(self.capabilities).unrolls)(axis.extent(), self.capabilities);
        let id = self.numbers(format!("unroll.{}", self.axis_name(stage, &axis)), kind, sizes);
        (axis, id)
    }

    fn axis_name(&self, stage: &Stage, axis: &LoopAxis) -> String {
        format!("{}.{}", stage.name, self.variables(axis))
    }

    fn variables(&self, axis: &LoopAxis) -> String {
        axis.0
            .iter()
            .map(|var| self.pipeline.variable_names[var.id as usize].as_str())
            .collect::<Vec<_>>()
            .join("*")
    }

    fn flag(&mut self, what: &str, stage: &Stage, kind: DecisionKind, offered: bool) -> DecisionId {
        let values = if offered { vec![Value::Flag(false), Value::Flag(true)] } else { Vec::new() };
        self.offer(format!("{what}.{}", stage.name), kind, values)
    }

    fn choice<T: Copy>(
        &mut self,
        what: &str,
        stage: &Stage,
        values: Vec<T>,
        name: impl Fn(T) -> String,
    ) -> Choice<T> {
        let names = values.iter().map(|&value| Value::Choice(name(value))).collect();
        Choice { id: self.offer(format!("{what}.{}", stage.name), Other, names), values }
    }

    fn numbers(&mut self, name: String, kind: DecisionKind, values: BTreeSet<i64>) -> DecisionId {
        self.offer(name, kind, values.into_iter().map(Value::Number).collect())
    }

    /// Adds a decision, unless it would have only one value.
    fn offer(&mut self, mut name: String, kind: DecisionKind, values: Vec<Value>) -> DecisionId {
        // Nested reductions may reuse a variable's name.
        while self.decisions.all.iter().rev().take(64).any(|decision| decision.name == name) {
            name.push('\'');
        }
        (values.len() > 1).then(|| {
            self.decisions.all.push(Decision { name, values });
            self.decisions.kinds.push(kind);
            self.decisions.all.len() - 1
        })
    }
}

fn layouts(stage: &Stage, uses: &Uses, capabilities: &Capabilities) -> Vec<Layout> {
    // A derived weight exists only as a copy in another layout.
    let mut layouts =
        if matches!(stage.computation, Computation::Derived(_)) { vec![] } else { vec![Layout::RowMajor] };
    if stage.is_given() && !uses.gathered {
        let guarded = uses.reads.iter().any(|(_, read)| read.fallback.is_some());
        let matrix = stage.shape.iter().filter(|&&extent| extent > 1).count() > 1;
        let fills_tiles =
            stage.role == Role::Weight && uses.reads.iter().any(|(consumer, _)| consumer.is_local);
        let (lanes, reused) = (capabilities.lanes, matrix && (fills_tiles || !uses.are_elementwise()));
        let ragged = stage.shape.last().is_some_and(|row| row % lanes != 0 && *row > 2 * lanes);
        // The copy of an input is also where its bytes become the words of a dot product.
        let packs = reused
            && stage.role == Role::Input
            && stage.dtype.bits() == 8
            && capabilities.has_unaligned_vectors;
        if (guarded || packs || reused && ragged && !capabilities.has_unaligned_vectors)
            && uses.agree_on_padding()
        {
            layouts.push(Layout::Padded);
        }
        // An input has to be packed in every run, which is offered only where one invocation reads a whole panel.
        if reused && (stage.role == Role::Weight || !capabilities.has_invocations()) {
            layouts.push(Layout::Panels);
            layouts.extend(capabilities.has_invocations().then_some(Layout::Interleaved));
        }
    }
    layouts
}
