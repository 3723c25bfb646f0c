//! Reductions of tuples. Beside its accumulators, a tile keeps the greatest key so far, and for a softmax the sum of the weights.
//! Whenever that key grows, what has been accumulated is weighted anew against it.

use super::builder::NestBuilder;
use crate::lower::bind::{Bindings, guarded, lookup};
use crate::lower::nest::Block;
use crate::schedule::{Key, Weighting};
use crate::workload::{Expr, Index, Read, ReduceOp, TensorId, Var};

/// A register tile that a reduction updates.
#[derive(Clone)]
pub struct Accumulator {
    pub tile: TensorId,
    pub op: ReduceOp,
    pub block: Block,
}

/// The members of a tuple other than the result.
pub struct Keyed {
    pub key: Key,
    pub greatest: Accumulator,
    pub total: Option<Accumulator>,
    /// The tile's variables that the key does not depend on.
    unused: Vec<Var>,
}

impl Accumulator {
    pub fn read(&self) -> Expr {
        Expr::Read(Read::new(self.tile, self.block.indices()))
    }
}

impl Keyed {
    /// A block with only the points that have keys of their own. Its variables keep their numbers.
    pub fn narrowed(&self, block: &Block) -> Block {
        narrowed(block, &self.unused)
    }
}

fn narrowed(block: &Block, unused: &[Var]) -> Block {
    let vars =
        block.vars.iter().map(|&var| if unused.contains(&var) { Var { extent: 1, ..var } } else { var });
    Block { vars: vars.collect(), vector: block.vector.filter(|var| !unused.contains(var)), ..block.clone() }
}

impl NestBuilder<'_> {
    /// `tile` is the result's block without its lanes along the reduction.
    pub fn begin_keyed(
        &mut self,
        key: Key,
        result: &Accumulator,
        tile: &Block,
        bindings: &Bindings,
    ) -> Keyed {
        let indices = Vec::from_iter(key.value.variables().filter_map(|var| lookup(bindings, var)));
        let is_unused = |&var: &Var| !indices.iter().any(|index| index.uses(|used| used == var));
        let unused = Vec::from_iter(tile.vars.iter().copied().filter(is_unused));
        let block = narrowed(&result.block, &unused);
        let greatest = self.accumulator(result.tile, key.arithmetic.dtype(), ReduceOp::Max, &block);
        let total = (key.weighting != Weighting::Greatest)
            .then(|| self.accumulator(result.tile, key.arithmetic.dtype(), ReduceOp::Sum, &block));
        Keyed { key, greatest, total, unused }
    }

    /// Takes in the keys at the points of `block` that pass the guards, and gives the term as it is then weighted.
    /// `weights` is the value of [`Key::total`].
    pub fn weigh(
        &mut self,
        keyed: &Keyed,
        result: &Accumulator,
        [key, term]: [Expr; 2],
        weights: Option<Expr>,
        guards: &[Index],
        block: &Block,
    ) -> Expr {
        let Keyed { key: Key { arithmetic, weighting, .. }, greatest, total, .. } = keyed;
        let (key, before) = (guarded(guards.into(), key, self.identity(greatest)), self.copy(greatest));
        self.accumulate(greatest, key.clone(), keyed.narrowed(block));
        self.reweigh(keyed, result, [before.read(), greatest.read()]);
        if let Some(total) = total {
            let keys = [key.clone(), greatest.read()];
            let weight = match weights {
                Some(weights) => {
                    let weights = guarded(guards.into(), weights, self.identity(total));
                    weighting.moved(weights, self.identity(total), keys, *arithmetic)
                }
                None => Weighting::exponential(key.clone(), greatest.read()),
            };
            self.accumulate(total, weight, keyed.narrowed(block));
        }
        weighting.moved(term, self.identity(result), [key, greatest.read()], *arithmetic)
    }

    /// Moves the accumulators from one greatest key to another.
    pub fn reweigh(&mut self, Keyed { key, total, .. }: &Keyed, result: &Accumulator, keys: [Expr; 2]) {
        for own in total.iter().chain([result]) {
            self.define(
                own.tile,
                &own.block,
                key.weighting.moved(own.read(), self.identity(own), keys.clone(), key.arithmetic),
            );
        }
    }

    pub fn copy(&mut self, original: &Accumulator) -> Accumulator {
        Accumulator {
            tile: self.register_tile(original.tile, &original.block, original.read()),
            ..original.clone()
        }
    }
}
