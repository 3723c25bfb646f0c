//! Expands `argmax` and `argmin` into reductions. The first rank takes one pass, as a reduction of tuples.
//!
//! For the first `K` of `N`, the candidates are dealt into about `√(N K)` groups. The first `K` are all in the `K` groups whose
//! leaders are first, so one pass leaves two problems of that size. A small one counts the candidates ahead of each.
//! A few ranks of short rows take one pass each instead.

use super::editor::PipelineEditor;
use super::pipeline::{Computation, Key, Pipeline, Reduction, Stage, Weighting};
use super::sizes::ceil_div;
use crate::workload::{
    Arithmetic, BinaryOp, Comparison, Condition, DType, Expr, Gather, Index, Ranking, ReduceOp, Selection,
    UnaryOp, Var,
};

/// Anything but counting takes several more kernels, which cost as much as comparing this many pairs.
const MIN_SAVED_PAIRS: i64 = 60_000;
/// Ranks are found one after another if there are no more than this, and their passes visit no more candidates of a row than that.
const MAX_PASSES: i64 = 8;
const MAX_VISITS: i64 = 4096;
/// The candidates that are worth a task or a workgroup of their own, unless there are more rows than this.
const PART: i64 = 1 << 15;
const MAX_SPLIT_ROWS: i64 = 64;

/// At each value of `var` there is one. The greater key is ahead, and then the lesser position.
#[derive(Clone)]
struct Candidates {
    var: Var,
    key: Expr,
    position: Expr,
}

struct Ranker<'a, 'p> {
    editor: &'a mut PipelineEditor<'p>,
    name: &'a str,
    /// The axes along which the keys differ.
    rows: Vec<Var>,
    arithmetic: Arithmetic,
    /// How many ranks are wanted.
    count: i64,
}

pub fn expand(pipeline: Pipeline) -> Pipeline {
    PipelineEditor::edit(&pipeline, |editor, id| {
        let stage = pipeline.stage(id);
        let Computation::Map(Expr::Rank(ranking)) = &stage.computation else { return stage.clone() };
        let Ranking { var, arithmetic, ref rank, .. } = **ranking;
        let all = Candidates { var, key: greatest_first(ranking), position: Expr::Int(var.into()) };
        let rows =
            stage.axes.iter().copied().filter(|&axis| all.key.variables().any(|var| var == axis)).collect();
        let count = rank.range().max.clamp(0, var.extent - 1) + 1;
        let mut ranker = Ranker { editor, name: &stage.name, rows, arithmetic, count };
        let computation = if count == 1 {
            ranker.leader_of_parts(&all)
        } else if count <= MAX_PASSES && count * var.extent <= MAX_VISITS && ranker.is_many(var.extent.pow(2))
        {
            Computation::Map(ranker.by_passes(&all, rank))
        } else {
            let (place, first) = ranker.first(&all);
            Computation::Map(first.at(&[place], std::slice::from_ref(rank)))
        };
        Stage { computation, ..stage.clone() }
    })
}

/// A key that has no NaN, and of which the greatest ranks first.
fn greatest_first(Ranking { op, arithmetic, key, .. }: &Ranking) -> Expr {
    let key = match (op, arithmetic) {
        (ReduceOp::Max, _) => key.clone(),
        (_, Arithmetic::Float) => Expr::Unary(UnaryOp::Neg, key.clone().into()),
        _ => Expr::Binary(
            BinaryOp::Xor,
            key.clone().into(),
            Expr::Int(arithmetic.dtype().wrap(-1).into()).into(),
        ),
    };
    if *arithmetic != Arithmetic::Float {
        return key;
    }
    let infinity = Expr::Const(f32::INFINITY);
    let is_number = Condition::Compare(Comparison::Less, *arithmetic, key.clone(), infinity.clone());
    Expr::If(is_number.into(), key.into(), infinity.into())
}

impl Ranker<'_, '_> {
    /// A new variable for the rank, and the number of the candidate that has it.
    fn first(&mut self, all: &Candidates) -> (Var, Expr) {
        let (size, most_rounds) = (all.var.extent, ((4 * all.var.extent / self.count).isqrt() + 1) / 2);
        let groups = ceil_div(size, most_rounds.max(1));
        let saved = size.pow(2) - groups.pow(2) - (most_rounds * self.count).pow(2);
        if !self.is_many(saved) {
            return self.by_counting(all);
        }
        let rounds = self.editor.bound(all.var).ceil_div(groups);
        let [group, round] = [("group", groups.into()), ("round", rounds.clone())]
            .map(|(suffix, bound): (_, Index)| self.editor.variable(all.var, suffix, bound));
        let members = self.at(all, round, Index::from(round) * groups + group);
        let greatest = Computation::Reduce(Reduction::new(ReduceOp::Max, vec![round], members.key.clone()));
        let key = self.define("keys", self.arithmetic.dtype(), &[group], greatest);
        let position = self.define("leaders", DType::I32, &[group], self.leader(&members));
        let (place, best_group) = self.first(&Candidates { var: group, key, position });

        let var = self.editor.variable(all.var, "finalist", rounds * self.count);
        let (round, rank) = Index::from(var).div_mod(self.count);
        let number = Expr::Binary(
            BinaryOp::Add,
            Expr::Int(round * groups).into(),
            best_group.at(&[place], &[rank]).into(),
        );
        let number = self.define("finalists", DType::I32, &[var], Computation::Map(number));
        let Candidates { key, position, .. } = self.at(all, var, as_index(&number));
        let key = self.define("keys", self.arithmetic.dtype(), &[var], Computation::Map(key));
        let position = self.define("positions", DType::I32, &[var], Computation::Map(position));
        let (place, best) = self.first(&Candidates { var, key, position });
        let number = Selection {
            guards: vec![as_index(&best)],
            ..Selection::whole(&number.at(&[var], &[as_index(&best)]))
        };
        let number = Computation::Map(number.or_else(ReduceOp::Max.identity(Arithmetic::Signed)));
        (place, self.define("first", DType::I32, &[place], number))
    }

    /// A rank that no candidate has, as may be past the length of a run, gets the least i32.
    fn by_counting(&mut self, all: &Candidates) -> (Var, Expr) {
        let (other, place) = (
            self.editor.variable(all.var, "other", self.editor.bound(all.var)),
            self.editor.variable(all.var, "rank", self.count),
        );
        let is_ahead = self.is_ahead(&self.at(all, other, other.into()), all);
        let ahead = Computation::Reduce(Reduction::new(ReduceOp::Sum, vec![other], Expr::truth(is_ahead)));
        let gap = as_index(&self.define("ahead", DType::I32, &[all.var], ahead)) - place;
        let number =
            Selection { guards: vec![gap.clone(), -gap], ..Selection::whole(&Expr::Int(all.var.into())) };
        let number = Reduction::new(
            ReduceOp::Max,
            vec![all.var],
            number.or_else(ReduceOp::Max.identity(Arithmetic::Signed)),
        );
        (place, self.define("first", DType::I32, &[place], Computation::Reduce(number)))
    }

    /// The position that has a rank. Each pass finds the first of the candidates behind the last pass's.
    fn by_passes(&mut self, all: &Candidates, rank: &Index) -> Expr {
        let mut position = self.define("leader", DType::I32, &[], self.leader(all));
        let mut chosen = position.clone();
        for place in 1..self.count {
            let key = Computation::Map(self.at(all, all.var, as_index(&position)).key);
            let key = self.define("key", self.arithmetic.dtype(), &[], key);
            let is_left = self.is_ahead(&Candidates { var: all.var, key, position }, all);
            let left = self.selected(all, all.var, |own| Selection {
                tests: vec![is_left.clone()],
                ..Selection::whole(own)
            });
            position = self.define("leader", DType::I32, &[], self.leader(&left));
            let is_reached = Condition::NonNegative(rank.clone() - place);
            chosen = Expr::If(is_reached.into(), position.clone().into(), chosen.into());
        }
        chosen
    }

    fn is_ahead(&self, a: &Candidates, b: &Candidates) -> Condition {
        let compare = |op| Box::new(Condition::Compare(op, self.arithmetic, b.key.clone(), a.key.clone()));
        let is_earlier =
            Condition::Compare(Comparison::Less, Arithmetic::Signed, a.position.clone(), b.position.clone());
        Condition::Or(
            compare(Comparison::Less),
            Condition::And(compare(Comparison::Equal), is_earlier.into()).into(),
        )
    }

    /// Whether it is worth more kernels to save comparing this many pairs in each row.
    fn is_many(&self, pairs: i64) -> bool {
        self.rows.iter().fold(pairs, |pairs, row| pairs.saturating_mul(row.extent)) >= MIN_SAVED_PAIRS
    }

    /// Few long rows would leave most of a device idle, so each part of a row finds its own leader first.
    fn leader_of_parts(&mut self, all: &Candidates) -> Computation {
        let rows = self.rows.iter().fold(1, |count, row| row.extent.saturating_mul(count));
        if all.var.extent < 2 * PART || rows > MAX_SPLIT_ROWS {
            return self.leader(all);
        }
        let part = self.editor.variable(all.var, "part", self.editor.bound(all.var).ceil_div(PART));
        let step = self.editor.variable(all.var, "step", PART);
        let leader = self.leader(&self.at(all, step, Index::from(part) * PART + step));
        let leader = self.define("leaders", DType::I32, &[part], leader);
        self.leader(&self.at(all, part, as_index(&leader)))
    }

    /// The position of the first candidate.
    fn leader(&self, Candidates { var, key, position }: &Candidates) -> Computation {
        let key = Some(Key {
            value: key.clone(),
            arithmetic: self.arithmetic,
            weighting: Weighting::Greatest,
            total: None,
        });
        Computation::Reduce(Reduction { key, ..Reduction::new(ReduceOp::Min, vec![*var], position.clone()) })
    }

    /// The candidates with these numbers.
    fn at(&self, all: &Candidates, var: Var, number: Index) -> Candidates {
        let length = self.editor.bound(all.var);
        let mut guards = vec![number.clone(), length.clone() - &number - 1];
        guards.retain(|guard| {
            guard.range().min < 0 && !self.editor.edited.bounds.keeps_within(&number, &length)
        });
        self.selected(all, var, |own| Selection {
            guards: guards.clone(),
            ..Selection::whole(&own.at(&[all.var], std::slice::from_ref(&number)))
        })
    }

    /// Where no candidate is selected, its stand-in is behind them all.
    fn selected(&self, all: &Candidates, var: Var, select: impl Fn(&Expr) -> Selection) -> Candidates {
        let key = select(&all.key).or_else(ReduceOp::Max.identity(self.arithmetic));
        let position = select(&all.position).or_else(ReduceOp::Min.identity(Arithmetic::Signed));
        Candidates { var, key, position }
    }

    fn define(&mut self, what: &str, dtype: DType, axes: &[Var], computation: Computation) -> Expr {
        let name = format!(
            "{}.{what}{}",
            self.name,
            self.editor.edited.stages.len() - self.editor.original.stages.len() + 1
        );
        self.editor.define(&name, dtype, &[&self.rows[..], axes].concat(), computation)
    }
}

/// A read of an i32 stage, as an index.
pub fn as_index(read: &Expr) -> Index {
    let Expr::Read(read) = read else { unreachable!("a stage is read") };
    Gather { tensor: read.tensor, dtype: DType::I32, indices: read.indices.clone(), fallback: None }.into()
}
