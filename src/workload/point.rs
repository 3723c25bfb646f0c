//! Evaluates indices at one point of a loop nest, for the interpreter and for the folding of constants.

use super::{Atom, Index, TensorId, Var};

pub enum Location {
    /// A row-major offset.
    At(i64),
    Outside,
}

/// The values of the variables and the tensors. `None` stands for an index whose value is not certain.
pub trait IndexEvaluator<'a> {
    fn variable(&mut self, var: Var) -> &mut i64;

    fn shape(&self, tensor: TensorId) -> &'a [i64];

    /// The element of an integer tensor at a row-major offset.
    fn gather(&mut self, tensor: TensorId, at: i64) -> Option<i64>;

    /// Whether an index is certain to have this value, which was summed in 64 bits.
    fn is_certain(&self, _: &Index, _value: i64, _has_overflowed: bool) -> bool {
        true
    }

    /// Called for each operation or gather that is evaluated.
    fn count_step(&mut self) {}

    #[inline]
    fn index(&mut self, index: &Index) -> Option<i64> {
        let (mut total, mut has_overflowed) = (index.offset(), false);
        for (atom, factor) in index.terms() {
            let value = if let Atom::Var(var) = atom { *self.variable(*var) } else { self.atom(atom)? };
            let (term, in_product) = value.overflowing_mul(*factor);
            let (sum, in_sum) = total.overflowing_add(term);
            (total, has_overflowed) = (sum, has_overflowed | in_product | in_sum);
        }
        self.is_certain(index, total, has_overflowed).then_some(total)
    }

    #[inline(never)] // Keeps the recursion out of `index`, so that that one is inlined.
    fn atom(&mut self, atom: &Atom) -> Option<i64> {
        self.count_step();
        match atom {
            Atom::Var(var) => Some(*self.variable(*var)),
            Atom::Length(_) => unreachable!("only what has fixed sizes is evaluated"),
            Atom::Op(op, operands) => {
                Some(op.of_indices(self.index(&operands[0])?, self.index(&operands[1])?))
            }
            Atom::Gather(gather) => match self.locate(gather.tensor, &gather.indices)? {
                Location::At(at) => self.gather(gather.tensor, at),
                Location::Outside => self.index(gather.fallback.as_ref()?),
            },
        }
    }

    #[inline]
    fn locate(&mut self, tensor: TensorId, indices: &[Index]) -> Option<Location> {
        let mut at = 0;
        for (index, &extent) in indices.iter().zip(self.shape(tensor)) {
            let position = self.index(index)?;
            if !(0..extent).contains(&position) {
                return Some(Location::Outside);
            }
            at = at * extent + position;
        }
        Some(Location::At(at))
    }

    /// Moves to the next point in row-major order. After the last it returns to zero, and gives false.
    #[inline]
    fn advance(&mut self, vars: &[Var]) -> bool {
        vars.iter().rev().any(|&var| {
            let position = self.variable(var);
            *position = if *position + 1 < var.extent { *position + 1 } else { 0 };
            *position != 0
        })
    }
}
