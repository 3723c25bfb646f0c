//! Operators that work on each element by itself.

use super::call::{Call, unsupported};
use crate::graph::constant::{Constant, Element};
use crate::graph::{Result, onnx};
use crate::workload::{DType, TensorId};

/// Those that have no attribute. A truth is 1 or 0, and a formula for integers too has no fraction.
pub fn formula(operator: &str) -> Option<&'static str> {
    Some(match operator {
        "Abs" => "abs(A)",
        "Add" => "A + B",
        "And" | "Mul" => "A * B",
        "BitwiseAnd" => "A & B",
        "BitwiseNot" => "A ^ -1",
        "BitwiseOr" => "A | B",
        "BitwiseXor" => "A ^ B",
        "Ceil" => "-floor(-A)",
        "Cos" => "cos(A)",
        "Erf" => "erf(A)",
        "Exp" => "exp(A)",
        "Floor" => "floor(A)",
        "HardSwish" => "A * min(max(A * (1.0 / 6.0) + 0.5, 0.0), 1.0)",
        "Log" => "log(A)",
        "Mish" => "A * tanh(max(A, 0.0) + log1p(exp(-abs(A))))",
        "Neg" => "-A",
        "Not" => "1 - A",
        "Or" => "max(A, B)",
        "PRelu" => "if A < 0.0 then B * A else A",
        "Reciprocal" => "1.0 / A",
        "Relu" => "max(A, 0)",
        "Round" => "round(A)",
        "Sigmoid" => "sigmoid(A)",
        "Sin" => "sin(A)",
        "Softplus" => "max(A, 0.0) + log1p(exp(-abs(A)))",
        "Softsign" => "A / (1.0 + abs(A))",
        "Sqrt" => "sqrt(A)",
        "Sub" => "A - B",
        "Tanh" => "tanh(A)",
        "Xor" => "abs(A - B)",
        _ => return None,
    })
}

pub fn apply(call: &mut Call, formula: &str) -> Result<TensorId> {
    let count = ('A'..).take_while(|&name| formula.contains(name)).count();
    let operands: Vec<_> = (0..count).map(|position| call.input(position)).collect::<Result<_>>()?;
    call.pointwise(None, &operands, formula)
}

pub fn activation(call: &mut Call) -> Result<TensorId> {
    let alpha = |usual| call.float("alpha", usual);
    let formula = match call.node.operator.as_str() {
        "Elu" => format!("max(A, 0.0) + {} * expm1(min(A, 0.0))", alpha(1.0)),
        "HardSigmoid" => format!("min(max({} * A + {}, 0.0), 1.0)", alpha(0.2), call.float("beta", 0.5)),
        "LeakyRelu" => format!("max(A, 0.0) + {} * min(A, 0.0)", alpha(0.01)),
        "Selu" => {
            let gamma = call.float("gamma", 1.050_701);
            format!("{gamma} * (max(A, 0.0) + {} * expm1(min(A, 0.0)))", alpha(1.673_263_2))
        }
        "Swish" => format!("A * sigmoid({} * A)", alpha(1.0)),
        _ if call.text("approximate", "none") == "tanh" => {
            "0.5 * A * (1.0 + tanh(0.7978845608 * (A + 0.044715 * A * A * A)))".into()
        }
        _ => "0.5 * A * (1.0 + erf(A * 0.7071067812))".into(),
    };
    apply(call, &formula)
}

/// A quotient of integers is truncated.
pub fn divide(call: &mut Call) -> Result<TensorId> {
    apply(call, if call.element(0)?.is_integer() { "(A - fmod(A, B)) / B" } else { "A / B" })
}

/// It has the divisor's sign, or with `fmod` the dividend's.
pub fn remainder(call: &mut Call) -> Result<TensorId> {
    if call.flag("fmod") || call.element(0)?.is_integer() {
        return apply(call, if call.flag("fmod") { "fmod(A, B)" } else { "A % B" });
    }
    let rest = apply(call, "fmod(A, B)")?;
    call.pointwise(None, &[rest, call.input(1)?], "if A != 0.0 && (A < 0.0) != (B < 0.0) then A + B else A")
}

/// It has the base's type, whatever the exponent's.
pub fn power(call: &mut Call) -> Result<TensorId> {
    let dtype = call.element(0)?.dtype().widened();
    match (dtype.is_integer(), call.element(1)?.is_integer()) {
        (true, false) => {
            apply(call, &format!("if floor(B) == B then pow(A, {dtype}(B)) else {dtype}(pow(A, B))"))
        }
        (true, true) => apply(call, &format!("pow(A, {dtype}(B))")),
        (false, _) => apply(call, "pow(A, B)"),
    }
}

pub fn sign(call: &mut Call) -> Result<TensorId> {
    apply(
        call,
        match call.element(0)?.dtype().widened() {
            DType::F32 => "if A > 0 then 1 else if A < 0 then -1 else A",
            DType::U32 => "min(A, 1)",
            _ => "max(min(A, 1), -1)",
        },
    )
}

pub fn shift(call: &mut Call) -> Result<TensorId> {
    apply(call, if call.text("direction", "") == "LEFT" { "A << B" } else { "A >> B" })
}

pub fn select(call: &mut Call) -> Result<TensorId> {
    let operands = [call.input(0)?, call.input(1)?, call.input(2)?];
    call.pointwise(Some(call.element(1)?), &operands, "if A != 0.0 then B else C")
}

pub fn compare(call: &mut Call) -> Result<TensorId> {
    let relation = match call.node.operator.as_str() {
        "Equal" => "==",
        "Greater" => ">",
        "GreaterOrEqual" => ">=",
        "Less" => "<",
        _ => "<=",
    };
    // Compared as values and not as indices, integers can be computed where they are needed.
    let formula = format!("{}(A) {relation} B", call.element(0)?.dtype().widened());
    call.pointwise(Some(Element::Bool), &[call.input(0)?, call.input(1)?], &formula)
}

pub fn classify(call: &mut Call) -> Result<TensorId> {
    let formula = match ["detect_negative", "detect_positive"].map(|name| call.integer(name, 1) != 0) {
        _ if call.node.operator == "IsNaN" => "isnan(A) != 0",
        [true, true] => "abs(A) == inf",
        [true, false] => "A == -inf",
        [false, true] => "A == inf",
        [false, false] => "0",
    };
    call.pointwise(Some(Element::Bool), &[call.input(0)?], formula)
}

pub fn variadic(call: &mut Call) -> Result<TensorId> {
    let (count, first) = (call.inputs.len(), call.input(0)?);
    let all = (1..count).try_fold(first, |sofar, next| match call.node.operator.as_str() {
        "Max" => extreme(call, "max", [sofar, call.input(next)?]),
        "Min" => extreme(call, "min", [sofar, call.input(next)?]),
        _ => call.pointwise(None, &[sofar, call.input(next)?], "A + B"),
    })?;
    if call.node.operator == "Mean" { call.pointwise(None, &[all], &format!("A / {count}")) } else { Ok(all) }
}

pub fn clip(call: &mut Call) -> Result<TensorId> {
    let mut clipped = call.input(0)?;
    for (position, name, function) in [(1, "min", "max"), (2, "max", "min")] {
        if let Some(bound) = call.optional(position) {
            clipped = extreme(call, function, [clipped, bound])?;
        } else if call.floats(name).is_some() {
            clipped =
                call.pointwise(None, &[clipped], &format!("{function}(A, {})", call.float(name, 0.0)))?;
        }
    }
    Ok(clipped)
}

/// A bound of 64 bits that no i32 reaches, as exporters write for "none", does what the last i32 does.
fn extreme(call: &mut Call, function: &str, mut operands: [TensorId; 2]) -> Result<TensorId> {
    let is_computed = operands.iter().any(|&id| call.net[id].constant().is_none());
    for id in operands.iter_mut().filter(|_| is_computed) {
        let Some(bound) = call.net[*id].constant().filter(|bound| bound.element == Element::Int64) else {
            continue;
        };
        let reached = |value: i64| {
            if function == "min" { value.min(i32::MAX.into()) } else { value.max(i32::MIN.into()) }
        };
        let bound = Constant::integers(&bound.shape, Element::Int64, bound.all_integers().map(reached));
        *id = call.constant(bound);
    }
    call.pointwise(None, &operands, &format!("{function}(A, B)"))
}

pub fn cast(call: &mut Call) -> Result<TensorId> {
    let named = || onnx::element(call.integer("to", 0) as i32);
    let (input, wanted) =
        (call.input(0)?, call.optional(1).map_or_else(named, |like| Ok(call.net[like].element))?);
    let formula = match wanted {
        _ if wanted == call.net[input].element => return Ok(input),
        Element::Bool => "bool(A)".into(),
        Element::Float | Element::Int32 | Element::Int64 => "A".into(),
        _ => format!("{}(A)", wanted.dtype()),
    };
    call.pointwise(Some(wanted), &[input], &formula)
}

pub fn dropout(call: &mut Call) -> Result<Vec<TensorId>> {
    if call.known(2, "training_mode")?.is_some_and(|mode| mode != [0.0]) {
        return Err(unsupported("training mode"));
    }
    let (input, shape) = call.operand(0)?;
    let one = call.constant(Constant::integers(&[], Element::Bool, [1]));
    let mask = (call.node.outputs.len() > 1).then(|| call.view(&shape, one, &[])).transpose()?;
    Ok([input].into_iter().chain(mask).collect())
}
