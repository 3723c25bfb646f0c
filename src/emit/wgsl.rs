//! The WGSL dialect: one module, with an entry point for each kernel.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::Unit;
use super::buffers::{Buffers, stem};
use super::walker::{Dialect, print_body};
use crate::hardware::Gpu;
use crate::lower::{Binding, IntegerOp, Kernel, Lowered, Memory, Op, Scalar, Type, Value};
use crate::program::{KERNEL_MARK, Launch, Program};
use crate::workload::{BinaryOp, DType, TensorId, UnaryOp};

pub struct Module<'a> {
    lowered: &'a Lowered,
    gpu: &'a Gpu,

    helpers: BTreeSet<String>,
    kernels: String,
    /// The number of the kernel being printed, and what it binds and writes.
    number: usize,
    bindings: &'a [Binding],
    uses_f16: bool,
    shuffle_reach: Option<u32>,
}

impl<'a> Unit<'a> for Module<'a> {
    fn kernel(&mut self, lowered: &'a Lowered, kernel: &'a Kernel, buffers: &mut Buffers) -> Launch {
        (self.lowered, self.bindings) = (lowered, &kernel.bindings);
        let mut text = format!("\n{KERNEL_MARK}");
        let mut bindings = Vec::new();
        for &Binding { array: id, width } in &kernel.bindings {
            let (name, ty) = (self.name(id), self.array_type(id, width, id == kernel.output));
            if lowered.arrays[id.0].memory == Memory::Workgroup {
                _ = writeln!(text, "var<workgroup> {name}: {ty};");
                continue;
            }
            let access = if id == kernel.output { "read_write" } else { "read" };
            _ = writeln!(text, "@group(0) @binding({}) var<storage, {access}> {name}: {ty};", bindings.len());
            bindings.push(buffers.position(id));
        }

        let entry = format!("{}_kernel{}", stem(&lowered.arrays[kernel.output.0]), self.number);
        let count = kernel.workgroups as u32;
        let rows = count.div_ceil(self.gpu.limits.max_compute_workgroups_per_dimension);
        let columns = count.div_ceil(rows);
        _ = writeln!(text, "\n@compute @workgroup_size({})", kernel.invocations);
        _ = writeln!(
            text,
            "fn {entry}(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) index: u32) {{"
        );
        let number = if rows > 1 { format!("grid.y * {columns}u + grid.x") } else { "grid.x".to_string() };
        _ = writeln!(text, "  let group = i32({number});\n  let local = i32(index);");
        if rows * columns > count {
            _ = writeln!(text, "  if (group >= {count}) {{ return; }}");
        }
        text += &print_body(kernel, self, &|id| stem(&lowered.arrays[id.0]));
        self.kernels += &(text + "}\n");
        self.number += 1;
        let (invocations, workgroup_bytes) = (kernel.invocations as u32, kernel.workgroup_bytes as u32);
        Launch {
            entry,
            workgroups: [columns, rows, 1],
            invocations,
            workgroup_bytes,
            bindings,
            ..Launch::default()
        }
    }

    fn finish(self) -> Program {
        let directives =
            [(self.uses_f16, "enable f16;\n"), (self.shuffle_reach.is_some(), "enable subgroups;\n")];
        let directives = directives.into_iter().filter(|(used, _)| *used).map(|(_, line)| line.to_string());
        let source: String = directives.chain(self.helpers).chain([self.kernels]).collect();
        Program {
            source: source.trim_start().to_string(),
            needs_f16: self.uses_f16,
            needs_subgroup_size: self.shuffle_reach,
            ..Program::default()
        }
    }
}

impl<'a> Module<'a> {
    pub fn new(lowered: &'a Lowered, gpu: &'a Gpu) -> Module<'a> {
        let (helpers, kernels) = (BTreeSet::new(), String::new());
        Module {
            lowered,
            gpu,
            helpers,
            kernels,
            number: 0,
            bindings: &[],
            uses_f16: false,
            shuffle_reach: None,
        }
    }

    /// Each kernel declares its own view of a buffer.
    fn name(&self, id: TensorId) -> String {
        let array = &self.lowered.arrays[id.0];
        let kind = if array.memory == Memory::Workgroup { "staged" } else { "buffer" };
        let position = self.bindings.iter().position(|binding| binding.array == id).unwrap_or_default();
        format!("{}_{kind}{}x{position}", stem(array), self.number)
    }

    fn width(&self, id: TensorId) -> i64 {
        self.bindings.iter().find(|binding| binding.array == id).map_or(1, |binding| binding.width)
    }

    /// Without the f16 feature, halves are packed in words by hand.
    fn is_packed(&self, id: TensorId) -> bool {
        self.lowered.arrays[id.0].dtype == DType::F16 && !self.gpu.f16
    }

    fn stored_type(&mut self, id: TensorId) -> String {
        let dtype = self.lowered.arrays[id.0].dtype;
        self.uses_f16 |= dtype == DType::F16;
        let scalar = format!("{dtype:?}").to_lowercase();
        if self.width(id) > 1 { format!("vec{}<{scalar}>", self.width(id)) } else { scalar }
    }

    fn array_type(&mut self, id: TensorId, width: i64, written: bool) -> String {
        let elements = self.lowered.arrays[id.0].elements();
        match (self.is_packed(id), width) {
            // Two invocations may write the halves of one word.
            (true, 1) => format!("array<{}, {}>", if written { "atomic<u32>" } else { "u32" }, elements / 2),
            (true, _) => format!("array<vec2u, {}>", elements / width),
            (false, _) => format!("array<{}, {}>", self.stored_type(id), elements / width),
        }
    }

    fn load(&mut self, id: TensorId, index: &str, clamped: bool, ty: Type) -> String {
        let (array, name) = (&self.lowered.arrays[id.0], self.name(id));
        let last = (array.view.elements() - 1) / self.width(id);
        let index = if clamped { format!("min(u32({index}), {last}u)") } else { index.to_string() };
        match (self.is_packed(id), ty.lanes) {
            (true, 1) => format!("unpack2x16float({name}[u32({index}) / 2u])[u32({index}) % 2u]"),
            (true, _) => {
                format!("vec4f(unpack2x16float({name}[{index}].x), unpack2x16float({name}[{index}].y))")
            }
            _ if array.dtype == DType::F32 || ty.scalar == Scalar::Int => format!("{name}[{index}]"),
            _ => format!("{}({name}[{index}])", type_name(ty)),
        }
    }

    /// Calls a function of floats that WGSL lacks, or has with a fault. In its body, `T` is the type.
    fn helper(&mut self, name: &str, ty: Type, operands: &[String], body: &str) -> String {
        let (name, ty) = (format!("{name}{}", ty.lanes), type_name(ty));
        let parameters: Vec<_> =
            ["x", "y"].iter().take(operands.len()).map(|name| format!("{name}: {ty}")).collect();
        self.helpers.insert(format!(
            "\nfn {name}({}) -> {ty} {{\n  {}\n}}\n",
            parameters.join(", "),
            body.replace('T', &ty)
        ));
        format!("{name}({})", operands.join(", "))
    }
}

/// Abramowitz and Stegun's formula 7.1.26.
const ERF: &str = "let a = min(abs(x), T(6.0));
  let t = 1.0 / (1.0 + 0.3275911 * a);
  let tail = ((((1.061405429 * t - 1.453152027) * t + 1.421413741) * t - 0.284496736) * t + 0.254829592) * t;
  return sign(x) * (1.0 - tail * exp(-a * a));";
/// The built-in has no value for a base that is not positive.
const POW: &str = "let size = select(pow(abs(x), y), T(0.0), x == T(0.0));
  return select(select(size, -size, (x < T(0.0)) & (fract(y * 0.5) != T(0.0))), T(1.0), y == T(0.0));";
/// Metal's overflows on the way.
const TANH: &str = "return tanh(clamp(x, T(-15.0), T(15.0)));";
const SIGMOID: &str = "return 1.0 / (1.0 + exp(min(-x, T(87.0))));";
/// `quantizeToF16` may flush small values, which a stored f16 keeps.
const ROUND_SCALAR: &str = "return unpack2x16float(pack2x16float(vec2f(x))).x;";
const ROUND_VECTOR: &str =
    "return T(unpack2x16float(pack2x16float(x.xy)), unpack2x16float(pack2x16float(x.zw)));";

impl Dialect for Module<'_> {
    fn operation(&mut self, value: &Value, operands: &[String], _: &[Type]) -> String {
        let ty = value.ty;
        let call = |function: &str| format!("{function}({})", operands.join(", "));
        match value.op {
            Op::Float(bits) => float(f32::from_bits(bits)),
            Op::Int(number) if number as i32 == i32::MIN => "i32(-2147483648)".to_string(),
            Op::Int(number) => (number as i32).to_string(),
            Op::Bool(holds) => holds.to_string(),
            Op::WorkgroupNumber => "group".to_string(),
            Op::InvocationNumber => "local".to_string(),
            Op::Runtime => operands[0].clone(),
            Op::ToFloat | Op::Pack => call(&type_name(ty)),
            Op::Lane(lane) => format!("{}.{}", operands[0], &"xyzw"[lane..=lane]),
            Op::Select => format!("select({}, {}, {})", operands[2], operands[1], operands[0]),
            Op::Load { array, clamped, .. } => self.load(array, &operands[0], clamped, ty),
            Op::ShuffleXor(mask) => {
                self.shuffle_reach = self.shuffle_reach.max(Some(2 * mask));
                format!("subgroupShuffleXor({}, {mask}u)", operands[0])
            }
            Op::QuadBroadcast(from) => {
                self.shuffle_reach = self.shuffle_reach.max(Some(4));
                format!("quadBroadcast({}, {from}u)", operands[0])
            }
            Op::Integer(IntegerOp::ShiftRight) => format!("{} >> {}u", operands[0], operands[1]),
            Op::Integer(IntegerOp::Min) | Op::Binary(BinaryOp::Min) => call("min"),
            Op::Integer(IntegerOp::Max) | Op::Binary(BinaryOp::Max) => call("max"),
            Op::MultiplyAdd => call("fma"),
            Op::Binary(BinaryOp::Pow) => self.helper("power", ty, operands, POW),
            Op::Unary(UnaryOp::Erf) => self.helper("erf", ty, operands, ERF),
            Op::Unary(UnaryOp::Tanh) => self.helper("tanh", ty, operands, TANH),
            Op::Unary(UnaryOp::Sigmoid) => self.helper("sigmoid", ty, operands, SIGMOID),
            Op::Unary(UnaryOp::RoundToF16) => {
                self.helper("halve", ty, operands, if ty.lanes > 1 { ROUND_VECTOR } else { ROUND_SCALAR })
            }
            Op::Unary(UnaryOp::Truncate) => call("trunc"),
            Op::Unary(UnaryOp::Rsqrt) => call("inverseSqrt"),
            Op::Unary(builtin) => call(&format!("{builtin:?}").to_lowercase()),
            op => unreachable!("a GPU has no {op:?}, or the walker spells it"),
        }
    }

    fn constant(&self, name: &str, _: Type, value: &str) -> String {
        format!("let {name} = {value};")
    }

    fn variable(&self, name: &str, _: Type, value: &str) -> String {
        format!("var {name} = {value};")
    }

    fn store(&mut self, id: TensorId, index: &str, value: &str, _: Type) -> String {
        let name = self.name(id);
        match (self.is_packed(id), self.width(id)) {
            (true, 1) => format!(
                "{{ let at = u32({index}); let shift = at % 2u * 16u; atomicAnd(&{name}[at / 2u], ~(0xffffu << shift)); \
                 atomicOr(&{name}[at / 2u], pack2x16float(vec2f({value}, 0.0)) << shift); }}"
            ),
            (true, _) => format!(
                "{{ let all = {value}; {name}[{index}] = vec2u(pack2x16float(all.xy), pack2x16float(all.zw)); }}"
            ),
            _ if self.lowered.arrays[id.0].dtype == DType::F32 => format!("{name}[{index}] = {value};"),
            _ => format!("{name}[{index}] = {}({value});", self.stored_type(id)),
        }
    }

    fn loop_header(&self, counter: &str, trips: &str) -> String {
        format!("for (var {counter} = 0; {counter} < {trips}; {counter}++)")
    }

    fn barrier(&self) -> &'static str {
        "workgroupBarrier();"
    }
}

fn type_name(Type { scalar, lanes }: Type) -> String {
    match (scalar, lanes) {
        (Scalar::Float, 1) => "f32".to_string(),
        (Scalar::Int, 1) => "i32".to_string(),
        (Scalar::Bool, 1) => "bool".to_string(),
        (Scalar::Float, _) => format!("vec{lanes}f"),
        (Scalar::Int, _) => format!("vec{lanes}i"),
        (Scalar::Bool, _) => format!("vec{lanes}<bool>"),
    }
}

/// Short, since Safari rejects long literals. The shortest decimal for the largest f32 lies above
/// it, which compilers refuse, so that one has more digits.
fn float(value: f32) -> String {
    if value.abs() == f32::MAX { format!("{:e}f", f64::from(value)) } else { format!("{value:?}f") }
}
