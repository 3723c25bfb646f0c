//! The loop IR as text: between passes, and for a class to read.

use std::borrow::Cow;
use std::fmt::{Display, Error, Formatter};

use super::level::Level;
use super::nest::{Assign, Memory, Nests, Statement};
use crate::workload::{Expr, Index, Names, Read, ReduceOp, TensorId, Var};

type Result<T = ()> = std::result::Result<T, Error>;

impl Display for Nests {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let prepare = self.prepare.iter().map(|nest| ("once", nest));
        for (kind, nest) in prepare.chain(self.run.iter().map(|nest| ("kernel", nest))) {
            writeln!(out, "{kind} {}{:?}", self.array(nest.output), self.arrays[nest.output.0].shape())?;
            let depth = self.heading(out, "workgroups", &nest.workgroups, 1)?;
            let depth = self.heading(out, "invocations", &nest.invocations, depth)?;
            self.statements(out, &nest.body, depth)?;
        }
        Ok(())
    }
}

impl Nests {
    /// Gives the depth of what comes under it. With no variable there is no heading.
    fn heading(&self, out: &mut Formatter, word: &str, vars: &[Var], depth: usize) -> Result<usize> {
        if vars.is_empty() {
            return Ok(depth);
        }
        line(out, depth, format_args!("{word} {}", self.bounds(vars))).map(|()| depth + 1)
    }

    fn statements(&self, out: &mut Formatter, statements: &[Statement], depth: usize) -> Result {
        statements.iter().try_for_each(|statement| match statement {
            Statement::Loop { var, trips, guards, body } => {
                let (var, trips) = (self.variable(*var), self.index(trips));
                line(out, depth, format_args!("for {var} < {trips}{}", self.guards(guards)))?;
                self.statements(out, body, depth + 1)
            }
            Statement::Assign(assign) => self.assign(out, assign, depth),
            Statement::Shuffle { tile, lanes, .. } => {
                line(out, depth, format_args!("shuffle {} across {lanes}", self.array(*tile)))
            }
            Statement::Spread { from, to, .. } => {
                line(out, depth, format_args!("{} = spread {}", self.array(*to), self.array(*from)))
            }
            Statement::Fold { from, to, .. } => {
                line(out, depth, format_args!("{} = fold {}", self.array(*to), self.array(*from)))
            }
            Statement::Prefetch { array, address, .. } => {
                line(out, depth, format_args!("prefetch {} at {}", self.array(*array), self.index(address)))
            }
            Statement::Barrier => line(out, depth, "barrier"),
        })
    }

    fn assign(&self, out: &mut Formatter, assign: &Assign, depth: usize) -> Result {
        let Assign { target, indices, block, update, value, guards } = assign;
        let vector = block.vector.map(|var| format!(" ({} in vectors)", self.variable(var)));
        let depth =
            self.heading(out, &format!("unrolled{}", vector.unwrap_or_default()), &block.vars, depth)?;
        let arithmetic = self.arrays[target.0].dtype.arithmetic();
        let target = Expr::Read(Read::new(*target, indices.clone()));
        let update = match update {
            None => "=",
            Some(ReduceOp::Sum) => "+=",
            Some(ReduceOp::Max) => "max=",
            Some(ReduceOp::Min) => "min=",
        };
        let [target, value] = [&target, value].map(|side| self.value(side, arithmetic));
        line(out, depth, format_args!("{target} {update} {value}{}", self.guards(guards)))
    }

    fn array(&self, id: TensorId) -> String {
        let array = &self.arrays[id.0];
        match array.memory {
            Memory::Buffer(_) => array.name.to_string(),
            Memory::Workgroup => format!("{}_staged{}", array.name, id.0),
            Memory::Registers => format!("{}_tile{}", array.name, id.0),
        }
    }

    fn guards(&self, guards: &[Index]) -> String {
        guards.iter().map(|guard| format!(" if {} >= 0", self.index(guard))).collect()
    }
}

impl Names for Nests {
    fn variable(&self, var: Var) -> Cow<'_, str> {
        let letter = match Level::of(var) {
            Level::Workgroup => 'w',
            Level::Invocation => 'i',
            Level::Serial | Level::Step => 'k',
            Level::Unrolled => 'u',
            Level::Local => return "invocation".into(),
            Level::Lane => return "lane".into(),
        };
        format!("{letter}{}", Level::number(var)).into()
    }

    fn element(&self, id: TensorId, indices: &[Index]) -> (Cow<'_, str>, Vec<Index>) {
        (self.array(id).into(), indices.into())
    }
}

fn line(out: &mut Formatter, depth: usize, text: impl Display) -> Result {
    writeln!(out, "{}{text}", "  ".repeat(depth))
}
