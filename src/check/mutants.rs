//! Mutation testing of the test inputs. A mutant is the workload with a deliberate mistake in a `max`, a `min` or a ranking,
//! of a kind that random inputs seldom show. The checker keeps those further inputs that detect one.

use crate::workload::{Condition, Expr, Index, ReduceOp, Workload};

/// Reductions are mutated one at a time up to this many, and beyond that several at once.
const MOST_GROUPS: usize = 8;

#[derive(Clone, Copy)]
enum Mutation {
    SkipsFirst,
    SkipsLast,
    StartsFromZero,
}

/// The workload with each mutation in each of its extremes and rankings.
pub fn mutants(workload: &Workload) -> Vec<Workload> {
    let mut copies = Vec::new();
    for group in 0..MOST_GROUPS {
        for mutation in [Mutation::SkipsFirst, Mutation::SkipsLast, Mutation::StartsFromZero] {
            let (mut copy, mut seen) = (workload.clone(), 0);
            for definition in copy.tensors.iter_mut().filter_map(|tensor| tensor.definition.as_mut()) {
                definition.body.rewrite_bottom_up(&mut |value| {
                    if matches!(value, Expr::Reduce(ReduceOp::Max | ReduceOp::Min, ..) | Expr::Rank(_)) {
                        if seen % MOST_GROUPS == group {
                            mutate(value, mutation);
                        }
                        seen += 1;
                    }
                });
            }
            if seen <= group {
                return copies;
            }
            copies.push(copy);
        }
    }
    copies
}

fn mutate(reduction: &mut Expr, mutation: Mutation) {
    let (op, vars, term) = match reduction {
        Expr::Reduce(op, vars, term) => (*op, vars.clone(), &mut **term),
        Expr::Rank(ranking) => (ranking.op, vec![ranking.var], &mut ranking.key),
        _ => return,
    };
    let from_first = vars.iter().fold(Index::default(), |total, var| total + *var);
    let (distance, other_end) = match mutation {
        Mutation::SkipsFirst => {
            (from_first, Vec::from_iter(vars.iter().map(|var| Index::from(var.extent - 1))))
        }
        Mutation::SkipsLast => {
            (Index::from(from_first.range().max) - from_first, vec![Index::default(); vars.len()])
        }
        Mutation::StartsFromZero => {
            *term = Expr::Binary(op.combiner(), Expr::Int(0.into()).into(), term.clone().into());
            return;
        }
    };
    // To take another term twice is to skip this one, whatever their type.
    let is_kept = Condition::NonNegative(distance - 1);
    *term = Expr::If(is_kept.into(), term.clone().into(), term.at(&vars, &other_end).into());
}
