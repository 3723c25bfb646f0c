//! Which decisions a stage has, and their values. The rules read index expressions, never names.

use std::collections::BTreeSet;

use super::decisions::{Kind, Knob, LoopKnobs, Mergeable, ReductionKnobs, StageKnobs, TileKnobs};
use super::{
    Decisions, Formula, Graph, Layout, Leaf, LoopAxis, Reduction, Stage, Staging, ceil_div, cpu, gpu,
};
use crate::hardware::{Hardware, VECTOR};
use crate::space::{Axis, Value};
use crate::workload::{Expr, Index, Read, Role, TensorId, Var};

pub(super) const MAX_UNROLL: i64 = 32;
const MAX_DEPTH: i64 = 16;
const MAX_SPLIT: i64 = 256;
/// A part shorter than this is not worth its trip through memory.
const MIN_PART: i64 = 32;
/// With more elements than this, a stage fills any device without being split.
const MAX_SPLIT_ELEMENTS: i64 = 1 << 18;

impl Decisions {
    pub fn new(graph: &Graph, hardware: &Hardware) -> Decisions {
        let decisions = Decisions {
            axes: Vec::new(),
            kinds: Vec::new(),
            stages: graph.stages.iter().map(|_| StageKnobs::default()).collect(),
            order: graph.order.clone(),
            target: hardware.target.clone(),
            software: hardware.software,
        };
        let mut uses: Vec<_> = graph.stages.iter().map(|_| Uses::default()).collect();
        for consumer in graph.order.iter().map(|&id| graph.stage(id)) {
            consumer.for_each_leaf(&mut |leaf| match leaf {
                Leaf::Read(read) => uses[read.tensor.0].reads.push((consumer, read)),
                Leaf::Index(_) => leaf.for_each_tensor(&mut |table| uses[table.0].gathered = true),
            });
        }
        for id in graph.compared_with_themselves() {
            let uses = &mut uses[id.0];
            uses.must_agree = uses.readers() > 1
                || uses.reads.iter().any(|(_, read)| read.indices != uses.reads[0].1.indices);
        }
        let operands = vec![BTreeSet::new(); graph.stages.len()];
        let mut rules = Rules { decisions, variable_names: &graph.variable_names, hardware, operands };
        for &id in &graph.order {
            rules.decisions.stages[id.0] = rules.stage(id, graph.stage(id), &uses[id.0]);
        }
        rules.decisions
    }
}

/// How other stages use one.
#[derive(Default)]
struct Uses<'a> {
    reads: Vec<(&'a Stage, &'a Read)>,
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

    fn readers(&self) -> usize {
        self.reads.chunk_by(|a, b| a.0.name == b.0.name).count()
    }

    /// Whether one constant could stand around the tensor for every `??`.
    fn agree_on_padding(&self) -> bool {
        let mut fallbacks = self.reads.iter().filter_map(|(_, read)| read.fallback.as_deref());
        fallbacks
            .next()
            .is_none_or(|first| matches!(first, Expr::Const(_)) && fallbacks.all(|other| other == first))
    }
}

struct Rules<'a> {
    decisions: Decisions,
    variable_names: &'a [String],
    hardware: &'a Hardware,
    /// For each stage, the sets of its dimensions that the tensors behind it depend on.
    operands: Vec<BTreeSet<Vec<usize>>>,
}

impl Rules<'_> {
    fn stage(&mut self, id: TensorId, stage: &Stage, uses: &Uses) -> StageKnobs {
        let (operands, given) = (self.trace_operands(id, stage), stage.is_given());
        let producers = stage.reads().iter().map(|read| read.tensor).collect();
        let read_once = uses.are_elementwise() && uses.readers() == 1;
        // A stage with periods has passed them on to its epilogue, which has no other use for them.
        if stage.is_inline
            || read_once && stage.role == Role::Temporary && !uses.gathered && !stage.periods.is_empty()
        {
            return StageKnobs { producers, read_once: true, ..StageKnobs::default() };
        }
        let always_root = stage.role != Role::Temporary || uses.gathered || uses.must_agree;
        let layouts = layouts(stage, uses, self.hardware);
        let layout_names = layouts.iter().map(|layout| Value::Choice(layout.name().to_string())).collect();
        let reused =
            !uses.are_elementwise() && stage.elements() > 1 && !matches!(stage.formula, Formula::Derived(_));
        let (is_gpu, has_subgroups) =
            (self.hardware.gpu().is_some(), self.hardware.subgroup_size().is_some());
        let stagings = [
            (Staging::None, true),
            (Staging::Workgroup, is_gpu && reused),
            (Staging::Quad, has_subgroups && reused),
            (Staging::Box, !is_gpu && reused),
            (Staging::Panels, !is_gpu && reused && given),
        ];
        let stagings: Vec<_> =
            stagings.into_iter().filter(|(_, offered)| *offered).map(|(staging, _)| staging).collect();
        let staging_names =
            stagings.iter().map(|staging| Value::Choice(format!("{staging:?}").to_lowercase())).collect();
        let has_vectors =
            is_gpu && !uses.reads.is_empty() && !stage.dtype.is_integer() && stage.elements() >= VECTOR;
        let mut knobs = StageKnobs {
            producers,
            given,
            weight: stage.role == Role::Weight,
            always_root,
            read_once,
            root: self.flag("root", stage, Kind::Structure, !always_root),
            staging: self.axis(format!("stage.{}", stage.name), Kind::Option, staging_names),
            stagings,
            layout: self.axis(format!("layout.{}", stage.name), Kind::Option, layout_names),
            layouts,
            vector_loads: self.flag("vec4", stage, Kind::Option, has_vectors),
            // Our own temporaries are rounded up to whole vectors; a caller's buffers are not.
            whole_vectors: stage.role == Role::Temporary || stage.elements() % VECTOR == 0,
            ..StageKnobs::default()
        };
        if !given {
            knobs.tiles = self.tiles(stage, &operands);
            if !is_gpu {
                knobs.loops[0] = self.loops("", stage, &knobs.tiles.separate);
                if knobs.tiles.merge.is_some() {
                    knobs.loops[1] = self.loops("-merged", stage, &knobs.tiles.merged);
                }
            }
            knobs.strided = self.flag("strided", stage, Kind::Option, is_gpu);
            let sharers = powers_of_two(self.decisions.max_invocations()).collect();
            knobs.sharers = self.numbers(format!("sharers.{}", stage.name), Kind::Option, sharers);
            knobs.subgroups = self.flag("subgroups", stage, Kind::Option, has_subgroups);
            knobs.reduction = stage.reduction().map(|reduction| self.reduction(stage, reduction));
        }
        knobs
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
    fn tiles(&mut self, stage: &Stage, operands: &BTreeSet<Vec<usize>>) -> Mergeable<TileKnobs> {
        let long: Vec<_> = (0..stage.axes.len()).filter(|&axis| stage.shape[axis] > 1).collect();
        let alike = |a: &usize, b: &usize| {
            stage.periods.is_empty() && operands.iter().all(|axes| axes.contains(a) == axes.contains(b))
        };
        let separate: Vec<_> = long.iter().map(|&axis| self.tile(stage, vec![stage.axes[axis]])).collect();
        let mut merged = Vec::new();
        for run in long.chunk_by(alike) {
            let vars: Vec<_> = run.iter().map(|&axis| stage.axes[axis]).collect();
            let unmerged = separate.iter().find(|tile| tile.axis.0 == vars).cloned();
            merged.push(unmerged.unwrap_or_else(|| self.tile(stage, vars)));
        }
        let merge = self.flag("merge", stage, Kind::Structure, merged.len() < separate.len());
        Mergeable { merge, separate, merged }
    }

    fn tile(&mut self, stage: &Stage, vars: Vec<Var>) -> TileKnobs {
        let (period, axis) = (stage.period(vars[0]), LoopAxis(vars));
        let (name, extent) = (self.axis_name(stage, &axis), ceil_div(axis.extent(), period));
        let kind = Kind::Level(self.decisions.axes.len());
        let (registers, serial) =
            self.hardware.cpu().map_or_else(|| gpu::levels(extent), |cpu| cpu::levels(extent, cpu));
        let invocations = tile_sizes(extent, self.decisions.max_invocations()).collect();
        TileKnobs {
            axis,
            period,
            registers: if period > 1 {
                None
            } else {
                self.numbers(format!("registers.{name}"), kind, registers)
            },
            invocations: self.numbers(format!("invocations.{name}"), kind, invocations),
            serial: self.numbers(format!("serial.{name}"), kind, serial),
        }
    }

    /// Which axis a CPU's vectors run along, if any does, and which loop of a task is innermost.
    fn loops(&mut self, variant: &str, stage: &Stage, tiles: &[TileKnobs]) -> LoopKnobs {
        let innermosts: Vec<_> = (0..tiles.len()).rev().collect();
        let holds_vectors =
            |&at: &usize| tiles[at].period == 1 && tiles[at].axis.extent() >= self.hardware.lanes();
        let vectors: Vec<_> =
            innermosts.iter().copied().filter(holds_vectors).map(Some).chain([None]).collect();
        let mut choice = |what: &str, choices: &mut dyn Iterator<Item = Option<usize>>| {
            let name = |at: Option<usize>| at.map_or("none".into(), |at| self.variables(&tiles[at].axis));
            let names = choices.map(|at| Value::Choice(name(at))).collect();
            self.axis(format!("{what}{variant}.{}", stage.name), Kind::Option, names)
        };
        let vector = choice("vector", &mut vectors.iter().copied());
        let innermost = choice("innermost", &mut innermosts.iter().copied().map(Some));
        LoopKnobs { vector, vectors, innermost, innermosts }
    }

    fn reduction(&mut self, stage: &Stage, reduction: &Reduction) -> ReductionKnobs {
        let mut long: Vec<_> = reduction.over.iter().copied().filter(|var| var.extent > 1).collect();
        let all = LoopAxis(long.clone());
        let kind = Kind::Level(self.decisions.axes.len());
        let main = (0..long.len()).max_by_key(|&at| long[at].extent).map(|at| long.remove(at));

        let mut separate = vec![self.main_unroll(stage, LoopAxis(main.into_iter().collect()), kind)];
        for var in long {
            let axis = LoopAxis(vec![var]);
            let name = format!("unroll.{}", self.axis_name(stage, &axis));
            separate
                .push((axis, self.numbers(name, Kind::Option, divisors(var.extent, MAX_UNROLL).collect())));
        }
        let mergeable = separate.len() > 1
            && all.0.iter().try_fold(1i32, |n, var| n.checked_mul(var.extent as i32)).is_some();
        let merged = if mergeable { vec![self.main_unroll(stage, all, kind)] } else { Vec::new() };
        let merge = self.flag("merge-reduction", stage, Kind::Structure, mergeable);

        let length = reduction.over.iter().fold(1i64, |length, var| length.saturating_mul(var.extent));
        let parts = if stage.elements() <= MAX_SPLIT_ELEMENTS { length / MIN_PART } else { 1 };
        let splits = powers_of_two(parts.min(MAX_SPLIT).min(main.map_or(1, |var| var.extent))).collect();
        ReductionKnobs {
            unrolls: Mergeable { merge, separate, merged },
            depth: self.numbers(
                format!("depth.{}", stage.name),
                kind,
                powers_of_two(if self.hardware.gpu().is_some() { MAX_DEPTH.min(length) } else { 1 })
                    .collect(),
            ),
            split: self.numbers(format!("split.{}", stage.name), Kind::Split, splits),
        }
    }

    fn main_unroll(&mut self, stage: &Stage, axis: LoopAxis, kind: Kind) -> (LoopAxis, Knob) {
        let extent = axis.extent();
        let sizes = match self.hardware.cpu() {
            Some(cpu) => cpu::unrolls(extent, cpu),
            None => tile_sizes(extent, MAX_UNROLL.min(extent)).collect(),
        };
        let knob = self.numbers(format!("unroll.{}", self.axis_name(stage, &axis)), kind, sizes);
        (axis, knob)
    }

    fn axis_name(&self, stage: &Stage, axis: &LoopAxis) -> String {
        format!("{}.{}", stage.name, self.variables(axis))
    }

    fn variables(&self, axis: &LoopAxis) -> String {
        axis.0.iter().map(|var| self.variable_names[var.id as usize].as_str()).collect::<Vec<_>>().join("*")
    }

    fn flag(&mut self, what: &str, stage: &Stage, kind: Kind, offered: bool) -> Knob {
        let values = if offered { vec![Value::Flag(false), Value::Flag(true)] } else { Vec::new() };
        self.axis(format!("{what}.{}", stage.name), kind, values)
    }

    fn numbers(&mut self, name: String, kind: Kind, values: BTreeSet<i64>) -> Knob {
        self.axis(name, kind, values.into_iter().map(Value::Number).collect())
    }

    fn axis(&mut self, mut name: String, kind: Kind, values: Vec<Value>) -> Knob {
        // Nested reductions may reuse a variable's name.
        while self.decisions.axes.iter().rev().take(64).any(|axis| axis.name == name) {
            name.push('\'');
        }
        (values.len() > 1).then(|| {
            self.decisions.axes.push(Axis { name, values });
            self.decisions.kinds.push(kind);
            self.decisions.axes.len() - 1
        })
    }
}

fn layouts(stage: &Stage, uses: &Uses, hardware: &Hardware) -> Vec<Layout> {
    // What is derived exists only as a copy.
    let mut layouts =
        if matches!(stage.formula, Formula::Derived(_)) { vec![] } else { vec![Layout::RowMajor] };
    if stage.is_given() && !uses.gathered && !stage.dtype.is_integer() {
        let guarded = uses.reads.iter().any(|(_, read)| read.fallback.is_some());
        let matrix = stage.shape.iter().filter(|&&extent| extent > 1).count() > 1;
        let ragged = matrix && stage.shape.last().is_some_and(|row| row % VECTOR != 0 && *row > 2 * VECTOR);
        let is_gpu = hardware.gpu().is_some();
        if (guarded || is_gpu && ragged && !uses.are_elementwise()) && uses.agree_on_padding() {
            layouts.push(Layout::Padded);
        }
        if (stage.role == Role::Weight || !is_gpu) && matrix && !uses.are_elementwise() {
            layouts.push(Layout::Panels);
            layouts.extend(is_gpu.then_some(Layout::Interleaved));
        }
    }
    layouts
}

impl Layout {
    pub fn name(self) -> &'static str {
        match self {
            Layout::RowMajor => "row-major",
            Layout::Padded => "padded",
            Layout::Panels => "panels",
            Layout::Interleaved => "interleaved",
        }
    }
}

pub(super) fn powers_of_two(limit: i64) -> impl Iterator<Item = i64> {
    (0..31).map(|exponent| 1 << exponent).take_while(move |&power| power <= limit.max(1))
}

pub(super) fn divisors(extent: i64, limit: i64) -> impl Iterator<Item = i64> {
    (1..=limit.min(extent)).filter(move |size| extent % size == 0)
}

/// Sizes that leave no tail, and powers of two up to the first that covers the extent.
pub(super) fn tile_sizes(extent: i64, limit: i64) -> impl Iterator<Item = i64> {
    powers_of_two(limit.min(2 * extent - 1)).chain(divisors(extent, limit))
}
