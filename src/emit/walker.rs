//! Prints a kernel's body in any C-like language. A [`Dialect`] spells what differs.

use std::fmt::Write;

use crate::lower::{Instruction, IntegerOp, Kernel, Op, SsaValue, Type, ValueId};
use crate::workload::{BinaryOp, Comparison, ReduceOp, TensorId, UnaryOp};

/// Longer expressions are named, for the reader and for parsers that limit nesting.
const MAX_INLINED_LENGTH: usize = 100;

pub trait Dialect {
    /// The compiler keeps arithmetic in the order that it is given, so each step has a line of its own.
    const KEEPS_ORDER: bool = false;

    /// Whether C's operator, if there is one, works on this value's type.
    fn has_operator(&self, _: &SsaValue) -> bool {
        true
    }
    /// An operation that has no operator. Its operands, of these types, need no brackets.
    fn operation(&mut self, value: &SsaValue, operands: &[String], types: &[Type]) -> String;
    fn constant(&self, name: &str, ty: Type, value: &str) -> String;
    fn variable(&self, name: &str, ty: Type, value: &str) -> String;
    fn store(&mut self, array: TensorId, index: &str, value: &str, ty: Type) -> String;
    /// Combines a value with an element.
    fn update(&mut self, array: TensorId, index: &str, value: &str, ty: Type, op: ReduceOp) -> String;
    fn loop_header(&self, counter: &str, trips: &str) -> String;
    fn barrier(&self) -> &'static str;
    /// Ends the work of a workgroup.
    fn leave(&self) -> &'static str {
        "return;"
    }
    fn prefetch(&self, _: TensorId, _index: &str, _cache: u8) -> String {
        unreachable!("this target has no prefetch")
    }
}

/// `name` gives the start of the names of what comes from an array.
pub fn print_body(kernel: &Kernel, dialect: &mut impl Dialect, name: &dyn Fn(TensorId) -> String) -> String {
    let mut uses = vec![UseCount::default(); kernel.values.len()];
    count_uses(kernel, &kernel.body, 0, &mut uses);
    let texts = vec![None; kernel.values.len()];
    let mut walker = Walker { kernel, dialect, name, uses, texts, names: 0, out: String::new() };
    walker.block(&kernel.body, 0);
    walker.out
}

#[derive(Clone, Copy, Default)]
struct UseCount {
    count: usize,
    deepest: usize,
}

fn count_uses(kernel: &Kernel, block: &[Instruction], depth: usize, uses: &mut [UseCount]) {
    for instruction in block {
        let (used, depth) = match instruction {
            Instruction::Let(id) => (kernel.values[id.0].operands.clone(), depth),
            Instruction::Declare { value, .. } | Instruction::Set { value, .. } => (vec![*value], depth),
            Instruction::Store { index, value, guard, .. } => {
                ([*index, *value].into_iter().chain(*guard).collect(), depth)
            }
            Instruction::Loop { trips, body, .. } => {
                count_uses(kernel, body, depth + 1, uses);
                (vec![*trips], depth + 1)
            }
            Instruction::Prefetch { index, .. } => (vec![*index], depth),
            Instruction::LeaveUnless(condition) => (vec![*condition], depth),
            Instruction::Barrier => continue,
        };
        for id in used {
            uses[id.0] = UseCount { count: uses[id.0].count + 1, deepest: uses[id.0].deepest.max(depth) };
        }
    }
}

#[derive(Clone)]
struct Printed {
    code: String,
    /// It needs brackets to be an operator's operand.
    compound: bool,
}

struct Walker<'a, D> {
    kernel: &'a Kernel,
    dialect: &'a mut D,
    name: &'a dyn Fn(TensorId) -> String,
    uses: Vec<UseCount>,
    /// What stands for each value computed so far: its name, or the expression itself.
    texts: Vec<Option<Printed>>,
    names: usize,
    out: String,
}

impl<D: Dialect> Walker<'_, D> {
    fn line(&mut self, depth: usize, line: &str) {
        _ = writeln!(self.out, "{:indent$}{line}", "", indent = 2 * (depth + 1));
    }

    fn block(&mut self, block: &[Instruction], depth: usize) {
        for instruction in block {
            let line = match instruction {
                Instruction::Let(id) => {
                    self.compute(*id, depth);
                    continue;
                }
                Instruction::Declare { variable, value } => {
                    let text = self.text(*value).code;
                    self.dialect.variable(&self.variable(*variable), self.kernel.values[value.0].ty, &text)
                }
                Instruction::Set { variable, value } => {
                    format!("{} = {};", self.variable(*variable), self.text(*value).code)
                }
                Instruction::Store { array, index, value, guard, update } => {
                    let ty = self.kernel.values[value.0].ty;
                    let (index, value) = (self.text(*index).code, self.text(*value).code);
                    let store = match update {
                        Some(op) => self.dialect.update(*array, &index, &value, ty, *op),
                        None => self.dialect.store(*array, &index, &value, ty),
                    };
                    match guard {
                        Some(guard) => format!("if ({}) {{ {store} }}", self.text(*guard).code),
                        None => store,
                    }
                }
                Instruction::Loop { counter, trips, body } => {
                    let (name, trips) = (format!("loop{depth}"), self.text(*trips).code);
                    self.line(depth, &format!("{} {{", self.dialect.loop_header(&name, &trips)));
                    self.texts[counter.0] = Some(Printed { code: name, compound: false });
                    self.block(body, depth + 1);
                    "}".to_string()
                }
                Instruction::Prefetch { array, index, cache } => {
                    let index = self.text(*index).code;
                    self.dialect.prefetch(*array, &index, *cache)
                }
                Instruction::LeaveUnless(condition) => {
                    format!("if (!({})) {{ {} }}", self.text(*condition).code, self.dialect.leave())
                }
                Instruction::Barrier => self.dialect.barrier().to_string(),
            };
            self.line(depth, &line);
        }
    }

    /// Names a value, unless its one use can hold it without moving it across a barrier, into a
    /// branch that some invocations skip, or into a loop.
    fn compute(&mut self, id: ValueId, depth: usize) {
        let (value, uses) = (&self.kernel.values[id.0], self.uses[id.0]);
        let mut text = self.expression(value);
        let inline = match value.op {
            Op::Load { .. }
            | Op::LoadWords { .. }
            | Op::MaskedLoad(_)
            | Op::Gather(_)
            | Op::ShuffleXor(_)
            | Op::QuadBroadcast(_)
            | Op::Runtime => false,
            Op::MultiplyAdd | Op::Dot(_) | Op::Binary(_) | Op::Clamp(_) if D::KEEPS_ORDER => false,
            Op::Lane(_) => {
                self.kernel.values[value.operands[0].0].op.is_name()
                    || self.uses[value.operands[0].0].count > 1
            }
            _ => uses.count == 1 && uses.deepest == depth && text.code.len() <= MAX_INLINED_LENGTH,
        };
        if !inline {
            let stem = value.op.loaded_array().map_or("t".to_string(), |array| (self.name)(array) + "_");
            let name = format!("{stem}{}", self.names);
            self.names += 1;
            self.line(depth, &self.dialect.constant(&name, value.ty, &text.code));
            text = Printed { code: name, compound: false };
        }
        self.texts[id.0] = Some(text);
    }

    fn variable(&self, variable: usize) -> String {
        format!("{}_acc{variable}", (self.name)(self.kernel.variables[variable]))
    }

    fn text(&mut self, id: ValueId) -> Printed {
        self.texts[id.0].clone().unwrap_or_else(|| self.expression(&self.kernel.values[id.0]))
    }

    fn expression(&mut self, value: &SsaValue) -> Printed {
        let bracketed = |text: Printed| if text.compound { format!("({})", text.code) } else { text.code };
        let operands: Vec<_> = value.operands.iter().map(|&operand| self.text(operand)).collect();
        let (code, compound) =
            match (value.op, operator(value.op).filter(|_| self.dialect.has_operator(value))) {
                (Op::Variable { variable, .. }, _) => (self.variable(variable), false),
                (_, Some(operator)) => match &operands.into_iter().map(bracketed).collect::<Vec<_>>()[..] {
                    [operand] => (format!("{operator}{operand}"), true),
                    both => (both.join(&format!(" {operator} ")), true),
                },
                (op, None) => {
                    let is_shift = matches!(op, Op::Integer(IntegerOp::ShiftLeft | IntegerOp::ShiftRight));
                    let is_postfix = is_shift || matches!(op, Op::Lane(_));
                    let spell = |text: Printed| if is_postfix { bracketed(text) } else { text.code };
                    let types: Vec<_> =
                        value.operands.iter().map(|operand| self.kernel.values[operand.0].ty).collect();
                    let operands = Vec::from_iter(operands.into_iter().map(spell));
                    let code = self.dialect.operation(value, &operands, &types);
                    let compound = code.starts_with('-') || is_shift;
                    (code, compound)
                }
            };
        Printed { code, compound }
    }
}

/// A shift, whose operands have their brackets.
pub fn shift(op: IntegerOp, number: &str, count: &str) -> String {
    format!("{number} {} {count}", if op == IntegerOp::ShiftLeft { "<<" } else { ">>" })
}

fn operator(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::Integer(IntegerOp::Add) | Op::Binary(BinaryOp::Add) => "+",
        Op::Integer(IntegerOp::Sub) | Op::Binary(BinaryOp::Sub) | Op::Unary(UnaryOp::Neg) => "-",
        Op::Integer(IntegerOp::Mul) | Op::Binary(BinaryOp::Mul) => "*",
        Op::Integer(IntegerOp::Div) | Op::Binary(BinaryOp::Div) => "/",
        Op::Integer(IntegerOp::Rem) => "%",
        Op::Integer(IntegerOp::And) | Op::And => "&",
        Op::Integer(IntegerOp::Or) | Op::Or => "|",
        Op::Integer(IntegerOp::Xor) => "^",
        Op::Not => "!",
        Op::AtLeast => ">=",
        Op::Compare(Comparison::Less) => "<",
        Op::Compare(Comparison::LessOrEqual) => "<=",
        Op::Compare(Comparison::Equal) => "==",
        Op::Compare(Comparison::NotEqual) => "!=",
        _ => return None,
    })
}
