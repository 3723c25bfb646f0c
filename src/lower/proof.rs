//! Proves guards needless. Ranges alone cannot show that `min(i, T - 8) + 7` is under `T`.

use crate::workload::{Atom, BinaryOp, Index, Var};

/// Each step may double the work.
const MAX_STEPS: usize = 6;

/// A loop's variable, and the trips that it makes in a run.
pub type Trips = (Var, Index);

/// Whether an index is surely not negative inside these loops.
pub fn is_non_negative(index: &Index, loops: &[Trips]) -> bool {
    index.range().min >= 0 || index.has_length() && follows(index, loops, MAX_STEPS)
}

/// Replaces a term that is subtracted by something that is no smaller.
fn follows(index: &Index, loops: &[Trips], steps: usize) -> bool {
    let mut subtracted = index.terms().iter().filter(|(_, factor)| steps > 0 && *factor < 0);
    let Some((atom, factor, larger)) = subtracted.find_map(|(atom, factor)| {
        let larger = match atom {
            Atom::Var(var) => vec![
                (loops.iter().rfind(|(own, trips)| own == var && trips.has_length())?.1.clone() - 1)
                    * *factor,
            ],
            Atom::Op(BinaryOp::Min, operands) => {
                operands.iter().rev().map(|operand| operand.clone() * *factor).collect()
            }
            Atom::Op(BinaryOp::Div, operands) => {
                let divisor = operands[1].as_constant().filter(|divisor| factor % divisor == 0)?;
                vec![operands[0].clone() * (factor / divisor)]
            }
            _ => return None,
        };
        Some((atom, factor, larger))
    }) else {
        return false;
    };
    larger.into_iter().any(|term| {
        let mut weaker = index.clone() + term;
        weaker.add_term(atom, -factor);
        let weaker = weaker.recombined();
        weaker.range().min >= 0 || follows(&weaker, loops, steps - 1)
    })
}
