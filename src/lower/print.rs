//! The loop IR as text, for reading between passes.

use std::fmt::{Display, Formatter, Result};

use super::nest::{Assign, Level, Memory, Nests, Statement};
use crate::workload::{Atom, Condition, Expr, Index, TensorId, Var};

impl Display for Nests {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let kernels = self
            .prepare
            .iter()
            .map(|nest| ("once", nest))
            .chain(self.run.iter().map(|nest| ("kernel", nest)));
        for (kind, nest) in kernels {
            let (name, shape) = (self.array(nest.output), self.arrays[nest.output.0].shape());
            writeln!(
                out,
                "{kind} {name}{shape:?} over {}",
                ranges(&[&nest.workgroups[..], &nest.invocations].concat())
            )?;
            self.statements(out, &nest.body, 2)?;
        }
        Ok(())
    }
}

impl Nests {
    fn statements(&self, out: &mut Formatter, statements: &[Statement], indent: usize) -> Result {
        for statement in statements {
            write!(out, "{:indent$}", "")?;
            match statement {
                Statement::Loop { var, guards, body } => {
                    writeln!(out, "for {}{}", ranges(&[*var]), self.guards(guards))?;
                    self.statements(out, body, indent + 2)?;
                }
                Statement::Assign(Assign { target, indices, block, update, value, guards }) => {
                    let update = update.map(|op| format!("{op:?}").to_lowercase()).unwrap_or_default();
                    let unrolled = if block.vars.is_empty() {
                        String::new()
                    } else {
                        format!(" for {}", ranges(&block.vars))
                    };
                    let vector = block
                        .vector
                        .map(|var| format!(" in vectors along {}", name(var)))
                        .unwrap_or_default();
                    let (target, value) = (self.element(*target, indices), self.expr(value));
                    writeln!(out, "{target} {update}= {value}{unrolled}{vector}{}", self.guards(guards))?;
                }
                Statement::Shuffle { tile, lanes, .. } => {
                    writeln!(out, "shuffle {} across {lanes}", self.array(*tile))?
                }
                Statement::Spread { from, to, .. } => {
                    writeln!(out, "{} = spread {}", self.array(*to), self.array(*from))?
                }
                Statement::Fold { from, to, .. } => {
                    writeln!(out, "{} = fold {}", self.array(*to), self.array(*from))?
                }
                Statement::Barrier => writeln!(out, "barrier")?,
            }
        }
        Ok(())
    }

    fn array(&self, id: TensorId) -> String {
        let array = &self.arrays[id.0];
        match array.memory {
            Memory::Buffer(_) => array.name.to_string(),
            Memory::Workgroup => format!("{}.staged{}", array.name, id.0),
            Memory::Registers => format!("{}.tile{}", array.name, id.0),
        }
    }

    fn element(&self, id: TensorId, indices: &[Index]) -> String {
        let indices: Vec<_> = indices.iter().map(|index| self.index(index)).collect();
        format!("{}[{}]", self.array(id), indices.join(", "))
    }

    fn guards(&self, guards: &[Index]) -> String {
        guards.iter().map(|guard| format!(" if {} >= 0", self.index(guard))).collect()
    }

    fn index(&self, index: &Index) -> String {
        let term = |(atom, coefficient): &(Atom, i64)| {
            let atom = match atom {
                Atom::Var(var) => name(*var),
                Atom::Op(op, operands) => call(op, &[self.index(&operands[0]), self.index(&operands[1])]),
                Atom::Gather(gather) => self.element(gather.tensor, &gather.indices),
            };
            if *coefficient == 1 { atom } else { format!("{coefficient} {atom}") }
        };
        let constant = (index.offset() != 0 || index.terms().is_empty()).then(|| index.offset().to_string());
        index.terms().iter().map(term).chain(constant).collect::<Vec<_>>().join(" + ")
    }

    fn expr(&self, expr: &Expr) -> String {
        match expr {
            Expr::Const(value) => format!("{value:?}"),
            Expr::Int(index) => self.index(index),
            Expr::Read(read) => {
                let fallback = read.fallback.as_ref().map(|fallback| format!(" ?? {}", self.expr(fallback)));
                self.element(read.tensor, &read.indices) + &fallback.unwrap_or_default()
            }
            Expr::Unary(op, operand) => call(op, &[self.expr(operand)]),
            Expr::Binary(op, a, b) => call(op, &[self.expr(a), self.expr(b)]),
            Expr::If(condition, a, b) => {
                format!("if({}, {}, {})", self.condition(condition), self.expr(a), self.expr(b))
            }
            Expr::Reduce(op, _, term) => call(op, &[self.expr(term)]),
        }
    }

    fn condition(&self, condition: &Condition) -> String {
        match condition {
            Condition::NonNegative(index) => format!("{} >= 0", self.index(index)),
            Condition::Compare(op, a, b) => call(op, &[self.expr(a), self.expr(b)]),
            Condition::And(a, b) => format!("and({}, {})", self.condition(a), self.condition(b)),
            Condition::Or(a, b) => format!("or({}, {})", self.condition(a), self.condition(b)),
            Condition::Not(operand) => format!("not({})", self.condition(operand)),
        }
    }
}

fn call(op: &impl std::fmt::Debug, operands: &[String]) -> String {
    format!("{}({})", format!("{op:?}").to_lowercase(), operands.join(", "))
}

fn name(var: Var) -> String {
    let level = match Level::of(var) {
        Level::Workgroup => "group",
        Level::Invocation => "invocation",
        Level::Local => return "local".to_string(),
        Level::Lane => return "lane".to_string(),
        Level::Serial | Level::Step => "loop",
        Level::Unrolled => "u",
    };
    format!("{level}{}", Level::number(var))
}

fn ranges(vars: &[Var]) -> String {
    vars.iter().map(|&var| format!("{} < {}", name(var), var.extent)).collect::<Vec<_>>().join(", ")
}
