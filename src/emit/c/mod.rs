//! The C dialect, in the vector extensions that gcc and clang share. Each kernel is a function that
//! does a stretch of tasks: `void entry(void *const *buffers, float *scratch, long first, long last)`.
//! The buffers are in the order of its bindings.

mod files;
mod library;

pub use files::{POOL, cflags, files, template_cflags};

use std::fmt::Write;

use super::Unit;
use super::buffers::{Buffers, Storage, element_type, pointer_name, stem};
use super::walker::{Dialect, print_body, shift};
use crate::lower::{DotProduct, IntegerOp, Kernel, Lowered, Op, Scalar, SsaValue, Type};
use crate::program::{Launch, Program};
use crate::workload::{BinaryOp, DType, ReduceOp, TensorId, UnaryOp};

pub struct Source<'a> {
    lowered: &'a Lowered,
    lanes: i64,
    kernels: String,
    number: usize,
}

impl<'a> Unit<'a> for Source<'a> {
    fn kernel(&mut self, lowered: &'a Lowered, kernel: &Kernel, buffers: &mut Buffers) -> Launch {
        self.lowered = lowered;
        let arrays = &self.lowered.arrays;
        let entry = format!("{}_kernel{}", stem(&arrays[kernel.output.0]), self.number);
        let attribute = if kernel.runs_once { "RUNS_ONCE " } else { "" };
        let mut text = format!(
            "\n{attribute}LINKAGE void {entry}(void *const *buffers, float *scratch, long first, long last) {{\n"
        );
        let (launch, storage) = buffers.tasks(kernel, entry);
        for (id, storage) in kernel.bindings.iter().map(|binding| binding.array).zip(storage) {
            let (name, dtype) = (self.name(id), arrays[id.0].dtype);
            let (element, qualifier) = (element_type(dtype), if id == kernel.output { "" } else { "const " });
            _ = match storage {
                Storage::Binding(at) => writeln!(text, "  {qualifier}{element} *{name} = buffers[{at}];"),
                Storage::Scratch(start) if dtype == DType::F32 => {
                    writeln!(text, "  float *{name} = scratch + {};", start / 4)
                }
                Storage::Scratch(start) => {
                    writeln!(text, "  {element} *{name} = ({element} *)(scratch + {});", start / 4)
                }
            };
        }
        text += if launch.workgroup_bytes == 0 { "  (void)scratch;\n" } else { "" };
        text += "  for (long group = first; group < last; group++) {\n";
        for line in print_body(kernel, self, &|id| stem(&arrays[id.0])).lines() {
            _ = writeln!(text, "  {line}");
        }
        self.kernels += &(text + "  }\n}\n");
        self.number += 1;
        launch
    }

    fn finish(self) -> Program {
        let Source { lanes, kernels, .. } = self;
        let library = library::needed_by(&kernels, lanes);
        let source =
            format!("#define LANES {lanes}\n#ifndef LINKAGE\n#define LINKAGE\n#endif\n\n{library}{kernels}");
        Program { source, ..Program::default() }
    }
}

impl Source<'_> {
    pub fn new(lowered: &Lowered) -> Source<'_> {
        Source { lowered, lanes: lowered.hardware.lanes(), kernels: String::new(), number: 0 }
    }

    fn name(&self, id: TensorId) -> String {
        pointer_name(&self.lowered.arrays, id)
    }

    fn address(&self, id: TensorId, index: &str) -> String {
        let is_halved = self.lowered.arrays[id.0].dtype.bits() == 4;
        format!("&{}[{}]", self.name(id), if is_halved { format!("({index}) >> 1") } else { index.into() })
    }

    fn load(&self, id: TensorId, index: &str, mask: Option<&String>, ty: Type) -> String {
        let (dtype, element) = (self.lowered.arrays[id.0].dtype, format!("{}[{index}]", self.name(id)));
        let vector = vector_type(ty.scalar);
        let nibbles = |function: &str, rest: &str| {
            let loaded = format!("{function}({}, {index}{rest})", self.name(id));
            if dtype == DType::I4 { format!("(({loaded} ^ 8) - 8)") } else { loaded }
        };
        match (dtype, ty.lanes, mask) {
            (DType::I4 | DType::U4, 1, _) => nibbles("load_nibble", ""),
            (DType::I4 | DType::U4, _, None) => nibbles("load_nibbles", ""),
            (DType::I4 | DType::U4, _, Some(mask)) => nibbles("load_masked_nibbles", &format!(", {mask}")),
            (DType::F16, 1, _) => format!("from_half({element})"),
            (_, 1, _) => element,
            (DType::F32 | DType::I32 | DType::U32, _, None) => format!("*(const loose_{vector} *)&{element}"),
            (DType::F32, _, Some(mask)) => format!("load_masked(&{element}, {mask})"),
            (DType::I32 | DType::U32, _, Some(mask)) => {
                format!("({vector})load_masked((const float *)&{element}, {mask})")
            }
            (DType::F16, _, None) => format!("load_halves(&{element})"),
            (DType::F16, _, Some(mask)) => format!("from_halves(load_masked_halves(&{element}, {mask}))"),
            (DType::I16, _, None) => format!("load_shorts(&{element})"),
            (DType::I16, _, Some(mask)) => {
                format!("(load_masked_halves((const void *)&{element}, {mask}) ^ 0x8000) - 0x8000")
            }
            (DType::I8, _, None) => format!("load_signed_bytes(&{element})"),
            (DType::I8, _, Some(mask)) => format!("(load_masked_bytes(&{element}, {mask}) ^ 0x80) - 0x80"),
            (DType::U8 | DType::Bool, _, None) => format!("load_bytes(&{element})"),
            (DType::U8 | DType::Bool, _, Some(mask)) => format!("load_masked_bytes(&{element}, {mask})"),
        }
    }
}

impl Dialect for Source<'_> {
    const KEEPS_ORDER: bool = true;

    fn has_operator(&self, value: &SsaValue) -> bool {
        value.op != Op::Not || value.ty.lanes == 1
    }

    fn operation(&mut self, value: &SsaValue, operands: &[String], types: &[Type]) -> String {
        let (ty, is_vector) = (value.ty, value.ty.lanes > 1);
        let call = |function: &str| format!("{function}({})", operands.join(", "));
        let either = |scalar: &str, vector: &str| call(if is_vector { vector } else { scalar });
        // Scalars go through the vector's code too, so that no kernel needs libm.
        let function = |name: &str| match is_vector {
            true => call(&format!("{name}_v")),
            false => {
                format!("{name}_v({})[0]", list(operands.iter().map(|operand| format!("splat({operand})"))))
            }
        };
        match value.op {
            Op::Float(bits) => match f32::from_bits(bits) {
                f32::INFINITY => "__builtin_inff()".to_string(),
                f32::NEG_INFINITY => "-__builtin_inff()".to_string(),
                number if number.is_nan() => "__builtin_nanf(\"\")".to_string(),
                number => format!("{number:?}f"),
            },
            Op::Int(number) if ty.scalar == Scalar::Unsigned => format!("{number}u"),
            Op::Int(number) => number.to_string(),
            Op::Bool(holds) => u8::from(holds).to_string(),
            Op::WorkgroupNumber => "group".to_string(),
            Op::Runtime => operands[0].clone(),
            Op::Not => format!("~({})", operands[0]),
            Op::Convert => match (types[0].scalar, ty.scalar) {
                (Scalar::Float, Scalar::Int) => {
                    format!("({}{})", if is_vector { "" } else { "(long)" }, function("saturate"))
                }
                (Scalar::Float, _) => function("saturate_unsigned"),
                (Scalar::Int, Scalar::Float) => either("(float)", "to_floats"),
                (_, Scalar::Float) => either("(float)", "words_to_floats"),
                (_, Scalar::Int) => format!("({})", either("(long)(int)", "(ints)")),
                _ => format!("({})", either("(unsigned)", "(words)")),
            },
            Op::RoundToF32 => function("roundtof32"),
            Op::RoundToF16 => function("roundtof16"),
            Op::Pack => pack(ty, operands),
            Op::Lane(lane) => format!("{}[{lane}]", operands[0]),
            Op::LaneNumbers => format!("(ints){{{}}}", list(0..ty.lanes)),
            Op::Pick { .. } | Op::Shuffle(_) | Op::Trade { .. } => {
                let places = (0..ty.lanes).map(|lane| value.op.source_of_lane(lane, ty.lanes));
                format!("PICK({}, {})", operands.join(", "), list(places))
            }
            Op::Run(first) => format!("take_run{}({}, {first})", ty.lanes, operands[0]),
            Op::Across(op) => call(&library::across_name(op)),
            Op::Select if types[0].lanes == 1 => {
                let chosen = format!("({} ? {} : {})", operands[0], operands[1], operands[2]);
                if ty.scalar == Scalar::Int && !is_vector { format!("opaque{chosen}") } else { chosen }
            }
            Op::Select if ty.scalar == Scalar::Float => call("select_v"),
            Op::Select => call(&format!("select_{}", vector_type(ty.scalar))),
            Op::Load { array, clamped: false, .. } => self.load(array, &operands[0], None, ty),
            Op::Load { array, .. } => {
                let last = self.lowered.arrays[array.0].view.elements() - 1;
                self.load(array, &format!("clamp_index({}, {last})", operands[0]), None, ty)
            }
            Op::LoadWords { array, run, .. } => {
                match (self.lowered.arrays[array.0].dtype, self.address(array, &operands[0])) {
                    (_, from) if !is_vector => format!("*(const loose_int *){from}"),
                    (dtype, from) if dtype.per_word() == run => format!("*(const loose_ints *){from}"),
                    (DType::I8, from) => format!("load_signed_pairs({from})"),
                    (_, from) => format!("load_pairs({from})"),
                }
            }
            Op::Dot(kind) => {
                let name = match kind {
                    DotProduct::Pairs => "dot_pairs",
                    DotProduct::SignedBytes => "dot_signed_bytes",
                    DotProduct::SmallBytes => "dot_small_bytes",
                    DotProduct::MixedBytes => "dot_mixed_bytes",
                    DotProduct::SevenBits => unreachable!("only wasm has it"),
                };
                // The correction for a factor's sign is a scalar if the other factor is.
                if is_vector {
                    call(name)
                } else {
                    format!("{name}(splat_int({}))[0]", operands.join("), splat_int("))
                }
            }
            Op::FloatOfBits => call("float_of_bits"),
            Op::Truncate if is_vector => call("to_ints"),
            Op::Truncate => format!("((long)to_ints(splat({}))[0])", operands[0]),
            Op::Nearest if is_vector => call("nearest_v"),
            Op::Nearest => format!("((long){})", function("nearest")),
            Op::Gather(array) => {
                format!("({})gather({}, {})", vector_type(ty.scalar), self.name(array), operands[0])
            }
            Op::MaskedLoad(array) => self.load(array, &operands[0], operands.get(1), ty),
            Op::Integer(op @ (IntegerOp::ShiftLeft | IntegerOp::ShiftRight)) => {
                shift(op, &operands[0], &operands[1])
            }
            Op::Integer(IntegerOp::Min) if ty.scalar == Scalar::Unsigned => {
                either("(unsigned)min_int", "min_words")
            }
            Op::Integer(IntegerOp::Max) if ty.scalar == Scalar::Unsigned => {
                either("(unsigned)max_int", "max_words")
            }
            Op::Integer(IntegerOp::Min) => either("min_int", "min_ints"),
            Op::Integer(IntegerOp::Max) => either("max_int", "max_ints"),
            Op::Clamp(op) => {
                let name = format!("{op:?}_{}", if is_vector { 'v' } else { 's' }).to_lowercase();
                format!("{name}({}, {})", operands[1], operands[0])
            }
            Op::Binary(BinaryOp::Min) => either("least_s", "least_v"),
            Op::Binary(BinaryOp::Max) => either("most_s", "most_v"),
            Op::Binary(BinaryOp::Fmod) => either("fmod_s", "fmod_v"),
            Op::Binary(BinaryOp::Pow) => function("pow"),
            Op::MultiplyAdd if is_vector => call("fma_v"),
            Op::MultiplyAdd => format!("(({}) * ({}) + ({}))", operands[0], operands[1], operands[2]),
            Op::Unary(UnaryOp::Abs) => either("__builtin_fabsf", "abs_v"),
            Op::Unary(op) => function(&format!("{op:?}").to_lowercase()),
            op => unreachable!("a CPU has no {op:?}, or the walker spells it"),
        }
    }

    fn constant(&self, name: &str, ty: Type, value: &str) -> String {
        self.variable(name, ty, value)
    }

    fn variable(&self, name: &str, ty: Type, value: &str) -> String {
        let ty = match (ty.scalar, ty.lanes) {
            (Scalar::Float, 1) => "float",
            (Scalar::Float, lanes) if lanes < self.lanes => &format!("run{lanes}"),
            (Scalar::Unsigned, 1) => "unsigned",
            (_, 1) => "long",
            (scalar, _) => vector_type(scalar),
        };
        format!("{ty} {name} = {value};")
    }

    fn store(&mut self, id: TensorId, index: &str, value: &str, ty: Type) -> String {
        let element = format!("{}[{index}]", self.name(id));
        match (self.lowered.arrays[id.0].dtype, ty.lanes == self.lanes) {
            (DType::I4 | DType::U4, is_vector) => {
                format!(
                    "store_nibble{}({}, {index}, {value});",
                    if is_vector { "s" } else { "" },
                    self.name(id)
                )
            }
            (DType::F16, false) => format!("{element} = to_halves(splat({value}))[0];"),
            (_, false) if ty.lanes > 1 => format!("*(run{} *)&{element} = {value};", ty.lanes),
            (_, false) => format!("{element} = {value};"),
            (DType::F32 | DType::I32 | DType::U32, true) => {
                format!("*(loose_{} *)&{element} = {value};", vector_type(ty.scalar))
            }
            (DType::I8 | DType::U8 | DType::Bool, true) => {
                format!("store_bytes(&{element}, {value});")
            }
            (DType::I16, true) => format!("store_shorts(&{element}, {value});"),
            (DType::F16, true) => {
                format!(
                    "*(loose_halves *)&{element} = __builtin_convertvector(to_halves({value}), loose_halves);"
                )
            }
        }
    }

    fn update(&mut self, id: TensorId, index: &str, value: &str, ty: Type, op: ReduceOp) -> String {
        let operands = [self.load(id, index, None, ty), value.into()];
        let [held, value] = &operands;
        let op = match (op, ty.scalar) {
            (ReduceOp::Sum, Scalar::Int) if ty.lanes > 1 => {
                return self.store(id, index, &format!("(ints)((words){held} + (words)({value}))"), ty);
            }
            (ReduceOp::Sum, Scalar::Int) => {
                return self.store(id, index, &format!("(long){held} + ({value})"), ty);
            }
            (ReduceOp::Sum, _) => return self.store(id, index, &format!("{held} + ({value})"), ty),
            (_, Scalar::Float) => Op::Binary(op.combiner()),
            (ReduceOp::Max, _) => Op::Integer(IntegerOp::Max),
            (ReduceOp::Min, _) => Op::Integer(IntegerOp::Min),
        };
        let combined = self.operation(&SsaValue { op, operands: Vec::new(), ty }, &operands, &[ty; 2]);
        self.store(id, index, &combined, ty)
    }

    fn loop_header(&self, counter: &str, trips: &str) -> String {
        format!("for (long {counter} = 0; {counter} < {trips}; {counter}++)")
    }

    fn prefetch(&self, id: TensorId, index: &str, cache: u8) -> String {
        format!("__builtin_prefetch({}, 0, {});", self.address(id, index), 4 - cache)
    }

    fn leave(&self) -> &'static str {
        "continue;"
    }

    fn barrier(&self) -> &'static str {
        unreachable!("a task has one invocation")
    }
}

fn vector_type(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Float => "floats",
        Scalar::Unsigned => "words",
        Scalar::Int | Scalar::Bool => "ints",
    }
}

/// A vector's truth is all ones.
fn pack(ty: Type, lanes: &[String]) -> String {
    let lane = |lane: &String| if ty.scalar == Scalar::Bool { format!("-({lane})") } else { lane.clone() };
    let spelled = list(lanes.iter().map(lane));
    match (ty.scalar, lanes.len()) {
        (Scalar::Float, 1) => format!("splat({spelled})"),
        (Scalar::Unsigned, 1) => format!("((words)splat_int({spelled}))"),
        (_, 1) => format!("splat_int({spelled})"),
        (scalar, _) => format!("(({}){{{spelled}}})", vector_type(scalar)),
    }
}

fn list(items: impl Iterator<Item = impl ToString>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
