//! The operands of a dot product. Each is a word of narrow integers, which is loaded whole if memory has it so.

use super::evaluate::{BlockPoint, Lanes};
use super::state::Unroller;
use super::values::INT;
use crate::lower::code::{Op, Type, ValueId};
use crate::lower::level::{Level, is_lane};
use crate::lower::nest::Scalar;
use crate::lower::proof::is_non_negative;
use crate::workload::{Expr, Index, Read, Var};

impl Unroller<'_> {
    /// The values of a factor at each step of `along`, which is at its first.
    pub fn word(&mut self, factor: &Expr, along: Var, at: &BlockPoint) -> ValueId {
        if let Expr::Read(read) = factor
            && self.arrays[read.tensor.0].holds_words(&read.indices, along, at.vector, self.capabilities)
            && let Some(word) = self.load_word(read, along, at)
        {
            return word;
        }
        let field = |step| {
            let mut values = at.values.to_vec();
            values[Level::number(along)] = step;
            self.expr(factor, Scalar::Int, &BlockPoint { values: &values, ..*at })
        };
        let fields = Vec::from_iter((0..along.extent).map(field));
        self.values.word(&fields)
    }

    /// `None` if only a part of a word, or of a vector of them, may be in range.
    fn load_word(&mut self, read: &Read, along: Var, at: &BlockPoint) -> Option<ValueId> {
        let (array, view) = (read.tensor, &self.arrays[read.tensor.0].view);
        let is_open = |guard: &Index| !is_non_negative(guard, &self.loops);
        let guards = Vec::from_iter(view.guards(&read.indices).into_iter().filter(is_open));
        let has_vectors = self.lane.is_some();
        let is_partial =
            |guard: &Index| guard.uses(|var| var == along || has_vectors && Some(var) == at.vector);
        if guards.iter().any(is_partial) && (has_vectors || read.fallback.is_some()) {
            return None;
        }
        let fallback = read.fallback.as_deref().map(|fallback| {
            let field = self.expr(fallback, Scalar::Int, at);
            self.values.word(&vec![field; along.extent as usize])
        });
        Some(self.in_lanes(at, &read.indices, |this, lanes| {
            let (address, inside) = (
                view.address(&at.fix_all(&read.indices, lanes)),
                this.all_non_negative(&at.fix_all(&guards, lanes)),
            );
            let word = if has_vectors {
                let first = this.index(&address.substitute(&|var| is_lane(var).then(Index::default)));
                let zero = this.values.int(0);
                let index = this.values.select(inside, first, zero);
                let ty = Type { lanes: if matches!(lanes, Lanes::All) { at.lanes } else { 1 }, ..INT };
                this.values.at_depth(
                    this.depth(),
                    Op::LoadWords { array, run: along.extent, epoch: this.epoch },
                    &[index],
                    ty,
                )
            } else {
                this.aligned_word(array, &address.div_mod(along.extent).0, !guards.is_empty())
            };
            fallback.map_or(word, |fallback| this.values.select(inside, word, fallback))
        }))
    }
}
