//! A function that is being written, as text and as bytes at once. Each statement is one instruction, whose operands are
//! locals or constants, and whose result is a new local.

use std::cell::RefCell;
use std::fmt::{Display, Write};

use wasm_encoder::{BlockType, InstructionSink, ValType};

pub const PARAMETERS: [&str; 4] = ["bindings", "scratch", "first", "last"];

/// An instruction, under the name of wasm-encoder's method for it.
pub struct Opcode<'a> {
    pub name: &'a str,
    pub immediates: &'a dyn Display,
    pub encode: &'a dyn Fn(&mut InstructionSink),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Local(u32),
    /// A local that holds one vector from the function's start. Engines build a constant anew wherever it is written.
    VectorConstant(u32),
    Constant(i32),
}

#[derive(Default)]
struct Listing {
    text: String,
    bytes: Vec<u8>,
}

pub struct Function {
    pub has_relaxed_simd: bool,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    constants: Vec<([i32; 4], u32)>,
    body: Listing,
    depth: usize,
    locals: Vec<(String, ValType)>,
    /// The results that nothing has asked to keep.
    temporaries: Vec<u32>,
    free: Vec<u32>,
}

impl Function {
    pub fn new(has_relaxed_simd: bool) -> Function {
        let locals = PARAMETERS.map(|name| (name.into(), ValType::I32)).into();
        Function { has_relaxed_simd, state: State { locals, ..State::default() }.into() }
    }

    /// The local or the parameter of this name, which is declared if it is new.
    pub fn named(&self, name: &str, ty: ValType) -> Place {
        let state = &mut *self.state.borrow_mut();
        let known = state.locals.iter().position(|(own, _)| own == name);
        Place::Local(known.map_or_else(|| state.declare(name.into(), ty), |local| local as u32))
    }

    pub fn vector(&self, lanes: [i32; 4]) -> Place {
        let state = &mut *self.state.borrow_mut();
        let known = state.constants.iter().find(|(own, _)| *own == lanes).map(|&(_, local)| local);
        Place::VectorConstant(known.unwrap_or_else(|| {
            let local = state.declare(format!("constant{}", state.constants.len()), ValType::V128);
            state.constants.push((lanes, local));
            local
        }))
    }

    pub fn type_of(&self, place: Place) -> ValType {
        match place {
            Place::Local(local) | Place::VectorConstant(local) => {
                self.state.borrow().locals[local as usize].1
            }
            Place::Constant(_) => ValType::I32,
        }
    }

    /// A local that lasts until [`Function::end_temporaries`].
    pub fn temporary(&self, ty: ValType) -> Place {
        let state = &mut *self.state.borrow_mut();
        let local = match state.free.iter().rposition(|&local| state.locals[local as usize].1 == ty) {
            Some(at) => state.free.remove(at),
            None => state.declare(format!("t{}", state.locals.len()), ty),
        };
        state.temporaries.push(local);
        Place::Local(local)
    }

    /// The same value in a place that lasts until it is [released](Function::release).
    pub fn keep(&self, place: Place) -> Place {
        let Place::Local(local) = place else { return place };
        if self.state.borrow().temporaries.contains(&local) {
            self.state.borrow_mut().temporaries.retain(|&own| own != local);
            return place;
        }
        let copy = self.temporary(self.type_of(place));
        self.write(Some(copy), None, &[place]);
        self.keep(copy)
    }

    /// Few locals make a module smaller, and quicker to compile.
    pub fn release(&self, place: Place) {
        if let Place::Local(local) = place {
            self.state.borrow_mut().free.push(local);
        }
    }

    pub fn end_temporaries(&self) {
        let State { free, temporaries, .. } = &mut *self.state.borrow_mut();
        free.append(temporaries);
    }

    /// One statement. Without an opcode it copies its operand.
    pub fn write(&self, result: Option<Place>, opcode: Option<&Opcode>, operands: &[Place]) {
        let state = &mut *self.state.borrow_mut();
        state.new_line();
        if let Some(Place::Local(local)) = result {
            _ = write!(state.body.text, " (local.set ${}", state.locals[local as usize].0);
        }
        if let Some(Opcode { name, immediates, .. }) = opcode {
            let dots = if name.contains("atomic") { 3 } else { usize::from(*name != "br_if") };
            _ = write!(state.body.text, " ({}{immediates}", name.replacen('_', ".", dots));
        }
        operands.iter().for_each(|&operand| state.push(operand));
        if let Some(opcode) = opcode {
            (opcode.encode)(&mut state.sink(")"));
        }
        if let Some(Place::Local(local)) = result {
            state.sink(")").local_set(local);
        }
    }

    /// Takes the root of an i32 again and again. It uses no local, since Firefox would keep whatever one carries round a loop.
    pub fn drop_square_roots(&self, operand: Place, count: usize) {
        let state = &mut *self.state.borrow_mut();
        state.new_line();
        state.push(operand);
        state.sink(" f64.convert_i32_u").f64_convert_i32_u();
        (0..count).for_each(|_| _ = state.sink(" f64.sqrt").f64_sqrt());
        state.sink(" drop").drop();
    }

    pub fn comment(&self, text: &str) {
        let state = &mut *self.state.borrow_mut();
        state.new_line();
        _ = write!(state.body.text, " ;; {text}");
    }

    pub fn begin_if(&self, condition: Place) {
        let state = &mut *self.state.borrow_mut();
        state.new_line();
        state.sink(" (if");
        state.push(condition);
        state.sink(" (then").if_(BlockType::Empty);
        state.depth += 1;
    }

    pub fn end_if(&self) {
        self.end("))");
    }

    pub fn begin_loop(&self) {
        let state = &mut *self.state.borrow_mut();
        state.new_line();
        state.sink(" (loop").loop_(BlockType::Empty);
        state.depth += 1;
    }

    /// It goes round again if the condition holds.
    pub fn end_loop(&self, condition: Place) {
        let branch = Opcode { name: "br_if", immediates: &" 0", encode: &|sink| _ = sink.br_if(0) };
        self.write(None, Some(&branch), &[condition]);
        self.end(")");
    }

    fn end(&self, brackets: &str) {
        let state = &mut *self.state.borrow_mut();
        state.depth -= 1;
        state.sink(brackets).end();
    }

    pub fn finish(self, name: &str) -> (String, wasm_encoder::Function) {
        let State { constants, body, locals, .. } = self.state.into_inner();
        let own = &locals[PARAMETERS.len()..];
        let mut encoded = wasm_encoder::Function::new_with_locals_types(own.iter().map(|(_, ty)| *ty));
        let mut text = format!("\n  (func (export \"{name}\")");
        PARAMETERS.iter().for_each(|name| _ = write!(text, " (param ${name} i32)"));
        for (at, (name, ty)) in own.iter().enumerate() {
            let ty = match ty {
                ValType::V128 => "v128",
                ValType::F32 => "f32",
                _ => "i32",
            };
            _ = write!(text, "{} (local ${name} {ty})", if at % 6 == 0 { "\n   " } else { "" });
        }
        for (lanes @ [a, b, c, d], local) in constants {
            let name = &locals[local as usize].0;
            _ = write!(text, "\n    (local.set ${name} (v128.const i32x4 {a:#x} {b:#x} {c:#x} {d:#x}))");
            encoded.instructions().v128_const(bytemuck::cast(lanes)).local_set(local);
        }
        encoded.raw(body.bytes).instructions().end();
        (text + &body.text + ")\n", encoded)
    }
}

impl State {
    fn declare(&mut self, name: String, ty: ValType) -> u32 {
        self.locals.push((name, ty));
        self.locals.len() as u32 - 1
    }

    fn new_line(&mut self) {
        self.body.text += "\n   ";
        (0..self.depth).for_each(|_| self.body.text += "  ");
    }

    /// Writes some text, and gives the place for its bytes.
    fn sink(&mut self, text: &str) -> InstructionSink<'_> {
        self.body.text += text;
        InstructionSink::new(&mut self.body.bytes)
    }

    fn push(&mut self, operand: Place) {
        match operand {
            Place::Local(local) | Place::VectorConstant(local) => {
                self.body.text.extend([" (local.get $", &self.locals[local as usize].0]);
                self.sink(")").local_get(local);
            }
            Place::Constant(number) => _ = self.sink(&format!(" (i32.const {number})")).i32_const(number),
        }
    }
}
