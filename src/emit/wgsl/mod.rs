//! The WGSL dialect: one module, with an entry point for each kernel.

mod functions;

use std::collections::BTreeSet;
use std::fmt::Write;

use indexmap::IndexSet;

use super::Unit;
use super::buffers::{Buffers, identifier, stem};
use super::walker::{Dialect, print_body, shift};
use crate::hardware::Gpu;
use crate::lower::{Binding, IntegerOp, Kernel, Lowered, Memory, Op, Scalar, SsaValue, Type};
use crate::program::{KERNEL_MARK, Launch, Program};
use crate::workload::{BinaryOp, DType, ReduceOp, TensorId, UnaryOp};
use functions::{Helper, function};

/// This is always zero, which a compiler cannot know, so it hides a value from constant folding.
const HIDDEN_ZERO: &str = "grid.z";
/// Stands for a kernel's number in its names. No name has this character.
const NUMBER: &str = "#";

pub struct Module<'a> {
    lowered: &'a Lowered,
    gpu: &'a Gpu,
    helpers: BTreeSet<String>,
    /// Each has [`NUMBER`] for its position, so that one which comes again is known.
    kernels: IndexSet<String>,
    /// Of the kernel being printed.
    bindings: &'a [Binding],
    uses_f16: bool,
    /// The least that its shuffles need.
    subgroup_size: Option<u32>,
}

impl<'a> Unit<'a> for Module<'a> {
    fn kernel(&mut self, lowered: &'a Lowered, kernel: &'a Kernel, buffers: &mut Buffers) -> Launch {
        (self.lowered, self.bindings) = (lowered, &kernel.bindings);
        let mut text = format!("\n{KERNEL_MARK}");
        let mut bindings = Vec::new();
        for &Binding { array: id, width } in &kernel.bindings {
            let (name, ty) = (self.name(id), self.array_type(id, width, kernel));
            if lowered.arrays[id.0].memory == Memory::Workgroup {
                _ = writeln!(text, "var<workgroup> {name}: {ty};");
                continue;
            }
            let access = if id == kernel.output { "read_write" } else { "read" };
            _ = writeln!(text, "@group(0) @binding({}) var<storage, {access}> {name}: {ty};", bindings.len());
            bindings.push(buffers.position(id));
        }

        let entry = format!("{}_kernel{NUMBER}", stem(&lowered.arrays[kernel.output.0]));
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
        let entry = entry.replace(NUMBER, &self.kernels.insert_full(text + "}\n").0.to_string());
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
            [(self.uses_f16, "enable f16;\n"), (self.subgroup_size.is_some(), "enable subgroups;\n")];
        let directives = directives.into_iter().filter(|(used, _)| *used).map(|(_, line)| line.to_string());
        let kernels = self.kernels.iter().enumerate().map(|(at, text)| text.replace(NUMBER, &at.to_string()));
        let source: String = directives.chain(self.helpers).chain(kernels).collect();
        Program {
            source: source.trim_start().to_string(),
            needs_f16: self.uses_f16,
            needs_subgroup_size: self.subgroup_size,
            ..Program::default()
        }
    }
}

impl<'a> Module<'a> {
    pub fn new(lowered: &'a Lowered, gpu: &'a Gpu) -> Module<'a> {
        let (helpers, kernels) = (BTreeSet::new(), IndexSet::new());
        Module { lowered, gpu, helpers, kernels, bindings: &[], uses_f16: false, subgroup_size: None }
    }

    /// Each kernel declares its own view of a buffer.
    fn name(&self, id: TensorId) -> String {
        let array = &self.lowered.arrays[id.0];
        let kind = if array.memory == Memory::Workgroup { "staged" } else { "buffer" };
        let position = self.bindings.iter().position(|binding| binding.array == id).unwrap_or_default();
        format!("{}_{kind}{NUMBER}x{position}", stem(array))
    }

    fn width(&self, id: TensorId) -> i64 {
        self.bindings.iter().find(|binding| binding.array == id).map_or(1, |binding| binding.width)
    }

    /// Narrow integers are packed in words by hand, and so are halves without the f16 feature.
    fn is_packed(&self, id: TensorId) -> bool {
        let dtype = self.lowered.arrays[id.0].dtype;
        dtype.is_narrow() || dtype == DType::F16 && !self.gpu.f16
    }

    fn stored_type(&mut self, id: TensorId) -> String {
        let dtype = self.lowered.arrays[id.0].dtype;
        self.uses_f16 |= dtype == DType::F16;
        if self.width(id) > 1 { format!("vec{}<{dtype}>", self.width(id)) } else { dtype.to_string() }
    }

    fn array_type(&mut self, id: TensorId, width: i64, kernel: &Kernel) -> String {
        let written = id == kernel.output;
        let array = &self.lowered.arrays[id.0];
        let (elements, words) = (array.elements(), array.bytes() as i64 / 4);
        let (element, count) = match (self.is_packed(id), array.dtype, width) {
            (_, DType::I32, _) if written && kernel.updates => ("atomic<i32>".into(), words),
            _ if written && kernel.updates => ("atomic<u32>".into(), words),
            // Several invocations may write the parts of one word.
            (true, _, 1) if written => ("atomic<u32>".into(), words),
            (true, DType::F16, 2..) => ("vec2u".into(), elements / width),
            (true, ..) => ("u32".into(), words),
            (false, ..) => (self.stored_type(id), elements / width),
        };
        if array.view.elements_in_run().as_constant().is_some() {
            format!("array<{element}, {count}>")
        } else {
            format!("array<{element}>")
        }
    }

    fn load(&mut self, id: TensorId, index: &str, clamped: bool, ty: Type) -> String {
        let (array, name) = (&self.lowered.arrays[id.0], self.name(id));
        let last = (array.view.elements() - 1)
            / if array.dtype.is_narrow() { array.dtype.per_word() } else { self.width(id) };
        let index = if clamped { format!("min(u32({index}), {last}u)") } else { index.to_string() };
        match (array.dtype, ty.lanes) {
            (DType::F16, _) if self.gpu.f16 => format!("{}({name}[{index}])", type_name(ty)),
            (DType::F16, 1) => format!("unpack2x16float({name}[u32({index}) / 2u])[u32({index}) % 2u]"),
            (DType::F16, _) => {
                format!("vec4f(unpack2x16float({name}[{index}].x), unpack2x16float({name}[{index}].y))")
            }
            (dtype, _) if dtype.is_narrow() => format!("i32({name}[{index}])"),
            _ => format!("{name}[{index}]"),
        }
    }

    /// Defines a function for a type, and calls it.
    fn call(&mut self, function: Helper, ty: Type, operands: &[String]) -> String {
        let (names, spelled) = (&["x", "y", "z"][..operands.len()], type_name(ty));
        let (name, body) = match function {
            Helper::Generic(name, body) => (name.to_string(), body.replace('T', &spelled)),
            Helper::Scalar(start, definition) => {
                self.helpers.insert(format!("\n{definition}\n"));
                if ty.lanes == 1 {
                    return format!("{start}{})", operands.join(", "));
                }
                let of_lane =
                    |lane| Vec::from_iter(names.iter().map(|name| format!("{name}.{lane}"))).join(", ");
                let lanes = ['x', 'y', 'z', 'w'].map(|lane| format!("{start}{})", of_lane(lane)));
                (
                    format!("{}_", identifier(start.trim_end_matches([',', ' ', '(']))),
                    format!("return {spelled}({});", lanes.join(", ")),
                )
            }
        };
        let name = format!("{name}{}", ty.lanes);
        let parameters = Vec::from_iter(names.iter().map(|name| format!("{name}: {spelled}")));
        self.helpers
            .insert(format!("\nfn {name}({}) -> {spelled} {{\n  {body}\n}}\n", parameters.join(", ")));
        format!("{name}({})", operands.join(", "))
    }
}

impl Dialect for Module<'_> {
    /// A software adapter divides as its CPU does, which needs no correction.
    fn has_operator(&self, value: &SsaValue) -> bool {
        value.op != Op::Binary(BinaryOp::Div) || self.lowered.hardware.software
    }

    fn operation(&mut self, value: &SsaValue, operands: &[String], types: &[Type]) -> String {
        let ty = value.ty;
        if let Some(function) = function(value.op) {
            return self.call(function, ty, operands);
        }
        let call = |function: &str| format!("{function}({})", operands.join(", "));
        match value.op {
            Op::Float(bits) => float(f32::from_bits(bits)),
            Op::Int(number) if ty.scalar == Scalar::Unsigned => format!("{number}u"),
            Op::Int(number) if number as i32 == i32::MIN => "i32(-2147483648)".to_string(),
            Op::Int(number) => (number as i32).to_string(),
            Op::Bool(holds) => holds.to_string(),
            Op::WorkgroupNumber => "group".to_string(),
            Op::InvocationNumber => "local".to_string(),
            Op::Runtime => operands[0].clone(),
            Op::RoundToF32 => {
                let (floats, words) = (type_name(ty), type_name(Type { scalar: Scalar::Unsigned, ..ty }));
                format!("bitcast<{floats}>(bitcast<{words}>({}) ^ {words}({HIDDEN_ZERO}))", operands[0])
            }
            Op::Nearest => format!("{}({})", type_name(ty), call("round")),
            Op::Convert | Op::Truncate | Op::Pack => call(&type_name(ty)),
            Op::Lane(lane) => format!("{}.{}", operands[0], &"xyzw"[lane..=lane]),
            Op::Select => format!("select({}, {}, {})", operands[2], operands[1], operands[0]),
            Op::Load { array, clamped, .. } => self.load(array, &operands[0], clamped, ty),
            Op::ShuffleXor(mask) => {
                self.subgroup_size = self.subgroup_size.max(Some(2 * mask));
                format!("subgroupShuffleXor({}, {mask}u)", operands[0])
            }
            Op::QuadBroadcast(from) => {
                self.subgroup_size = self.subgroup_size.max(Some(4));
                format!("quadBroadcast({}, {from}u)", operands[0])
            }
            Op::Integer(op @ (IntegerOp::ShiftLeft | IntegerOp::ShiftRight)) => match &operands[1] {
                count if types[1].scalar == Scalar::Unsigned => shift(op, &operands[0], count),
                count if count.parse::<u32>().is_ok() => shift(op, &operands[0], &format!("{count}u")),
                count => shift(op, &operands[0], &format!("u32({count})")),
            },
            Op::Integer(IntegerOp::Min) | Op::Binary(BinaryOp::Min) | Op::Clamp(BinaryOp::Min) => call("min"),
            Op::Integer(IntegerOp::Max) | Op::Binary(BinaryOp::Max) | Op::Clamp(BinaryOp::Max) => call("max"),
            Op::MultiplyAdd => call("fma"),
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
        let dtype = self.lowered.arrays[id.0].dtype;
        match (self.is_packed(id), self.width(id)) {
            (true, 1) if dtype.is_integer() => {
                let (each, bits, mask) = (dtype.per_word(), dtype.bits(), (1 << dtype.bits()) - 1);
                format!(
                    "{{ let at = u32({index}); let shift = at % {each}u * {bits}u; atomicAnd(&{name}[at / {each}u], ~({mask:#x}u << shift)); \
                 atomicOr(&{name}[at / {each}u], u32(({value}) & {mask:#x}) << shift); }}"
                )
            }
            (true, _) if dtype.is_integer() => {
                format!(
                    "{name}[{index}] = dot(vec4u({value} & vec4i(0xff)), vec4u(1u, 0x100u, 0x10000u, 0x1000000u));"
                )
            }
            (true, 1) => format!(
                "{{ let at = u32({index}); let shift = at % 2u * 16u; atomicAnd(&{name}[at / 2u], ~(0xffffu << shift)); \
                 atomicOr(&{name}[at / 2u], pack2x16float(vec2f({value}, 0.0)) << shift); }}"
            ),
            (true, _) => format!(
                "{{ let all = {value}; {name}[{index}] = vec2u(pack2x16float(all.xy), pack2x16float(all.zw)); }}"
            ),
            _ if dtype != DType::F16 => format!("{name}[{index}] = {value};"),
            _ => format!("{name}[{index}] = {}({value});", self.stored_type(id)),
        }
    }

    /// There are no atomic floats, so their bits are exchanged until no other invocation has come between.
    fn update(&mut self, id: TensorId, index: &str, value: &str, ty: Type, op: ReduceOp) -> String {
        let element = format!("&{}[{index}]", self.name(id));
        let (atomic, combined) = match op {
            ReduceOp::Sum => ("atomicAdd", "held + term"),
            ReduceOp::Max => ("atomicMax", "max(held, term)"),
            ReduceOp::Min => ("atomicMin", "min(held, term)"),
        };
        if ty.scalar != Scalar::Float {
            return format!("{atomic}({element}, {value});");
        }
        format!(
            "{{ let element = {element}; let term = {value}; loop {{ let bits = atomicLoad(element); let held = bitcast<f32>(bits); \
             if (atomicCompareExchangeWeak(element, bits, bitcast<u32>({combined})).exchanged) {{ break; }} }} }}"
        )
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
        (Scalar::Unsigned, 1) => "u32".to_string(),
        (Scalar::Bool, 1) => "bool".to_string(),
        (Scalar::Float, _) => format!("vec{lanes}f"),
        (Scalar::Int, _) => format!("vec{lanes}i"),
        (Scalar::Unsigned, _) => format!("vec{lanes}u"),
        (Scalar::Bool, _) => format!("vec{lanes}<bool>"),
    }
}

/// Short, since Safari rejects long literals. The shortest decimal for the largest f32 lies above
/// it, which compilers refuse, so that one has more digits.
fn float(value: f32) -> String {
    if !value.is_finite() {
        // No constant may be this, and a compiler may assume that no value is.
        return format!("bitcast<f32>({:#x}u | {HIDDEN_ZERO})", value.to_bits());
    }
    if value.abs() == f32::MAX { format!("{:e}f", f64::from(value)) } else { format!("{value:?}f") }
}
