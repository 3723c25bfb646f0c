//! The CUDA dialect: a `__global__` function for each kernel, which takes its buffers in the order
//! of its bindings. It includes no header, so NVRTC needs none.

mod files;

pub use files::files;

use std::collections::BTreeSet;
use std::fmt::Write;

use super::Unit;
use super::buffers::{Buffers, element_type, pointer_name, stem};
use super::walker::{Dialect, print_body, shift};
use crate::lower::{Binding, IntegerOp, Kernel, Lowered, Memory, Op, Scalar, SsaValue, Type};
use crate::program::{Launch, Program};
use crate::workload::{BinaryOp, DType, ReduceOp, TensorId, UnaryOp};

const LIBRARY: &str = include_str!("library.cu");
const DOT: &str = include_str!("dot.cu");
const EXTREME: &str = include_str!("extreme.cu");
const NIBBLE: &str = include_str!("nibble.cu");

pub struct Source<'a> {
    lowered: &'a Lowered,

    /// Definitions that apply a function to each lane.
    lifted: BTreeSet<String>,
    kernels: String,
    /// The number of the kernel being printed, and what it binds.
    number: usize,
    bindings: &'a [Binding],
}

impl<'a> Unit<'a> for Source<'a> {
    fn kernel(&mut self, lowered: &'a Lowered, kernel: &'a Kernel, buffers: &mut Buffers) -> Launch {
        (self.lowered, self.bindings) = (lowered, &kernel.bindings);
        let arrays = &lowered.arrays;
        let (mut parameters, mut shared, mut bindings) = (Vec::new(), String::new(), Vec::new());
        for &Binding { array: id, width } in &kernel.bindings {
            let (array, name) = (&arrays[id.0], self.name(id));
            let element = match (array.dtype, width) {
                (dtype, 1) => element_type(dtype),
                (DType::F16, _) => "half4",
                (DType::I8 | DType::U8 | DType::Bool, _) => "unsigned",
                (_, lanes) => type_name(Type { scalar: array.scalar(), lanes }),
            };
            if array.memory == Memory::Workgroup {
                _ = writeln!(shared, "  __shared__ {element} {name}[{}];", array.elements() / width);
            } else {
                let qualifier = if id == kernel.output { "" } else { "const " };
                parameters.push(format!("{qualifier}{element} *__restrict__ {name}"));
                bindings.push(buffers.position(id));
            }
        }
        let (entry, invocations) =
            (format!("{}_kernel{}", stem(&arrays[kernel.output.0]), self.number), kernel.invocations as u32);
        let body = print_body(kernel, self, &|id| stem(&arrays[id.0]));
        _ = write!(
            self.kernels,
            "\nextern \"C\" __global__ __launch_bounds__({invocations}) void {entry}({}) {{\n{shared}{body}}}\n",
            parameters.join(", ")
        );
        self.number += 1;
        let (workgroups, workgroup_bytes) = ([kernel.workgroups as u32, 1, 1], kernel.workgroup_bytes as u32);
        Launch { entry, workgroups, invocations, workgroup_bytes, bindings, ..Launch::default() }
    }

    fn finish(self) -> Program {
        let helpers = [("dot_bytes(", DOT), ("update_extreme(", EXTREME), ("store_nibble(", NIBBLE)]
            .map(|(call, text)| if self.kernels.contains(call) { text } else { "" })
            .concat();
        let source = format!("{LIBRARY}{helpers}{}{}", String::from_iter(self.lifted), self.kernels);
        Program { source, ..Program::default() }
    }
}

impl Source<'_> {
    pub fn new(lowered: &Lowered) -> Source<'_> {
        Source { lowered, lifted: BTreeSet::new(), kernels: String::new(), number: 0, bindings: &[] }
    }

    fn name(&self, id: TensorId) -> String {
        pointer_name(&self.lowered.arrays, id)
    }

    fn load(&self, id: TensorId, index: &str, clamped: bool) -> String {
        let width =
            self.bindings.iter().find(|binding| binding.array == id).map_or(1, |binding| binding.width);
        let (array, name) = (&self.lowered.arrays[id.0], self.name(id));
        let last = (array.view.elements() - 1)
            / if array.dtype.is_narrow() { array.dtype.per_word() } else { width };
        let index = if clamped { &format!("min((unsigned)({index}), {last}u)") } else { index };
        let element = format!("{name}[{index}]");
        match array.dtype {
            DType::F16 => format!("from_half({element})"),
            dtype if dtype.is_narrow() => format!("((const int *){name})[{index}]"),
            _ => element,
        }
    }

    fn function(&mut self, name: &str, ty: Type, operands: &[String]) -> String {
        if ty.lanes == 1 {
            return format!("{name}({})", operands.join(", "));
        }
        let lifted = format!("{}_each", name.trim_start_matches('_'));
        self.lifted.insert(match operands.len() {
            1 => format!("EACH1(float4, {lifted}, float4, {name})\n"),
            _ => format!("EACH2({lifted}, {name})\n"),
        });
        format!("{lifted}({})", operands.join(", "))
    }
}

impl Dialect for Source<'_> {
    fn operation(&mut self, value: &SsaValue, operands: &[String], types: &[Type]) -> String {
        let (ty, call) = (value.ty, |function: &str| format!("{function}({})", operands.join(", ")));
        match value.op {
            Op::Float(bits) if !f32::from_bits(bits).is_finite() => format!("__uint_as_float({bits:#x}u)"),
            Op::Int(number) if ty.scalar == Scalar::Unsigned => format!("{number}u"),
            Op::Float(bits) => format!("{:?}f", f32::from_bits(bits)),
            Op::Int(number) if number as i32 == i32::MIN => "(-2147483647 - 1)".to_string(),
            Op::Int(number) => (number as i32).to_string(),
            Op::Bool(holds) => holds.to_string(),
            Op::WorkgroupNumber => "int(blockIdx.x)".to_string(),
            Op::InvocationNumber => "int(threadIdx.x)".to_string(),
            Op::Runtime => operands[0].clone(),
            Op::Convert => match (types[0].scalar, ty.scalar) {
                (Scalar::Float, Scalar::Int) => call("__float2int_rz"),
                (Scalar::Float, _) => call("__float2uint_rz"),
                _ => call(type_name(ty)),
            },
            Op::Truncate => call("__float2int_rz"),
            Op::Nearest => call("__float2int_rn"),
            Op::Dot(_) => call("dot_bytes"),
            Op::RoundToF32 => self.function("roundtof32f", ty, operands),
            Op::RoundToF16 => self.function("roundtof16f", ty, operands),
            Op::Pack if operands.len() == 1 => format!("splat({})", call(type_name(Type { lanes: 1, ..ty }))),
            Op::Pack if ty.scalar == Scalar::Bool => format!("bool4{{bool({})}}", operands.join("), bool(")),
            Op::Pack => call(&format!("make_{}", type_name(ty))),
            Op::Lane(lane) => format!("{}.{}", operands[0], &"xyzw"[lane..=lane]),
            Op::Select if types[0].lanes == 1 => {
                format!("({} ? {} : {})", operands[0], operands[1], operands[2])
            }
            Op::Select => call("select4"),
            Op::Load { array, clamped, .. } => self.load(array, &operands[0], clamped),
            Op::ShuffleXor(mask) => format!("shuffle_xor({}, {mask})", operands[0]),
            Op::QuadBroadcast(from) => format!("__shfl_sync(0xffffffff, {}, {from}, 4)", operands[0]),
            Op::Integer(op @ (IntegerOp::ShiftLeft | IntegerOp::ShiftRight)) => {
                shift(op, &operands[0], &operands[1])
            }
            Op::Integer(IntegerOp::Min) => call("min"),
            Op::Integer(IntegerOp::Max) => call("max"),
            Op::MultiplyAdd => call(if ty.lanes == 1 { "fmaf" } else { "fmaf4" }),
            Op::Binary(BinaryOp::Min) | Op::Clamp(BinaryOp::Min) => self.function("least", ty, operands),
            Op::Binary(BinaryOp::Max) | Op::Clamp(BinaryOp::Max) => self.function("most", ty, operands),
            Op::Binary(BinaryOp::Fmod) => self.function("fmodf", ty, operands),
            Op::Binary(BinaryOp::Pow) => self.function("power", ty, operands),
            // The quick `exp` is as accurate as WGSL's.
            Op::Unary(UnaryOp::Exp) => self.function("__expf", ty, operands),
            Op::Unary(UnaryOp::IsNan) => self.function("is_nan", ty, operands),
            Op::Unary(UnaryOp::Abs) => self.function("fabsf", ty, operands),
            Op::Unary(UnaryOp::Round) => self.function("rintf", ty, operands),
            Op::Unary(op) => self.function(&format!("{op:?}f").to_lowercase(), ty, operands),
            op => unreachable!("a GPU has no {op:?}, or the walker spells it"),
        }
    }

    fn constant(&self, name: &str, ty: Type, value: &str) -> String {
        self.variable(name, ty, value)
    }

    fn variable(&self, name: &str, ty: Type, value: &str) -> String {
        format!("{} {name} = {value};", type_name(ty))
    }

    fn store(&mut self, id: TensorId, index: &str, value: &str, ty: Type) -> String {
        let element = format!("{}[{index}]", self.name(id));
        match (self.lowered.arrays[id.0].dtype, ty.lanes) {
            (DType::I4 | DType::U4, _) => format!("store_nibble({}, {index}, {value});", self.name(id)),
            (DType::F16, _) => format!("{element} = to_half({value});"),
            (DType::I8 | DType::U8 | DType::Bool, 2..) => format!("{element} = to_bytes({value});"),
            _ => format!("{element} = {value};"),
        }
    }

    fn update(&mut self, id: TensorId, index: &str, value: &str, ty: Type, op: ReduceOp) -> String {
        let operands = format!("&{}[{index}], {}({value})", self.name(id), type_name(ty));
        match (op, ty.scalar) {
            (ReduceOp::Sum, _) => format!("atomicAdd({operands});"),
            (_, Scalar::Float) => format!("update_extreme({operands}, {});", op == ReduceOp::Max),
            _ => format!("atomic{op:?}({operands});"),
        }
    }

    /// Lowering has chosen the unrolling, which the compiler would otherwise multiply.
    fn loop_header(&self, counter: &str, trips: &str) -> String {
        format!("_Pragma(\"unroll 1\") for (int {counter} = 0; {counter} < {trips}; {counter}++)")
    }

    fn barrier(&self) -> &'static str {
        "__syncthreads();"
    }
}

fn type_name(Type { scalar, lanes }: Type) -> &'static str {
    match (scalar, lanes) {
        (Scalar::Float, 1) => "float",
        (Scalar::Float, _) => "float4",
        (Scalar::Bool, 1) => "bool",
        (Scalar::Bool, _) => "bool4",
        (Scalar::Int, 1) => "int",
        (Scalar::Int, _) => "int4",
        (Scalar::Unsigned, 1) => "unsigned",
        (Scalar::Unsigned, _) => "uint4",
    }
}
