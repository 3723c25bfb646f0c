//! Operators that work on each element by itself.

use super::call::Call;
use crate::graph::model::Constant;
use crate::graph::{Result, onnx};
use crate::workload::{DType, TensorId};

/// Those that have no attribute. A truth is 1 or 0.
pub fn formula(operator: &str) -> Option<&'static str> {
    Some(match operator {
        "Abs" => "abs(A)",
        "Add" => "A + B",
        "And" | "Mul" => "A * B",
        "Ceil" => "-floor(-A)",
        "Cos" => "cos(A)",
        "Erf" => "erf(A)",
        "Exp" => "exp(A)",
        "Floor" => "floor(A)",
        "HardSwish" => "A * min(max(A * (1.0 / 6.0) + 0.5, 0.0), 1.0)",
        "Log" => "log(A)",
        "Mish" => "A * tanh(max(A, 0.0) + log(1.0 + exp(-abs(A))))",
        "Neg" => "-A",
        "Not" => "1.0 - A",
        "Or" => "max(A, B)",
        "Pow" => "pow(A, B)",
        "PRelu" => "max(A, 0.0) + B * min(A, 0.0)",
        "Reciprocal" => "1.0 / A",
        "Relu" => "max(A, 0.0)",
        "Sigmoid" => "sigmoid(A)",
        "Sign" => "(A > 0.0) - (A < 0.0)",
        "Sin" => "sin(A)",
        "Softplus" => "max(A, 0.0) + log(1.0 + exp(-abs(A)))",
        "Softsign" => "A / (1.0 + abs(A))",
        "Sqrt" => "sqrt(A)",
        "Sub" => "A - B",
        "Tanh" => "tanh(A)",
        "Where" => "if A != 0.0 then B else C",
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
        "Elu" => format!("max(A, 0.0) + {} * (exp(min(A, 0.0)) - 1.0)", alpha(1.0)),
        "HardSigmoid" => format!("min(max({} * A + {}, 0.0), 1.0)", alpha(0.2), call.float("beta", 0.5)),
        "LeakyRelu" => format!("max(A, 0.0) + {} * min(A, 0.0)", alpha(0.01)),
        "Selu" => {
            let gamma = call.float("gamma", 1.050_701);
            format!("{gamma} * (max(A, 0.0) + {} * (exp(min(A, 0.0)) - 1.0))", alpha(1.673_263_2))
        }
        "Swish" => format!("A * sigmoid({} * A)", alpha(1.0)),
        _ if call.text("approximate", "none") == "tanh" => {
            "0.5 * A * (1.0 + tanh(0.7978845608 * (A + 0.044715 * A * A * A)))".into()
        }
        _ => "0.5 * A * (1.0 + erf(A * 0.7071067812))".into(),
    };
    apply(call, &formula)
}

pub fn divide(call: &mut Call) -> Result<TensorId> {
    // A GPU's quotient may fall just short of a whole one, and would then truncate to the one before.
    let are_integers = call.net[call.input(0)?].dtype == DType::I32;
    apply(call, if are_integers { "(A + (A >= 0.0) - 0.5) / B" } else { "A / B" })
}

/// It has the divisor's sign, or with `fmod` the dividend's.
pub fn remainder(call: &mut Call) -> Result<TensorId> {
    // As in `divide`, a half keeps a quotient of integers clear of whole numbers.
    let half = if call.net[call.input(0)?].dtype == DType::I32 { "0.5" } else { "0.0" };
    let formula = if call.flag("fmod") {
        format!("A - ((A > 0.0) - (A < 0.0)) * abs(B) * floor((abs(A) + {half}) / abs(B))")
    } else {
        format!("A - B * floor((A + {half} * ((B > 0.0) - (B < 0.0))) / B)")
    };
    apply(call, &formula)
}

pub fn compare(call: &mut Call) -> Result<TensorId> {
    let relation = match call.node.operator.as_str() {
        "Equal" => "==",
        "Greater" => ">",
        "GreaterOrEqual" => ">=",
        "Less" => "<",
        _ => "<=",
    };
    // Compared as values, integers can be computed where they are needed.
    call.pointwise(Some(DType::I32), &[call.input(0)?, call.input(1)?], &format!("A + 0.0 {relation} B"))
}

pub fn variadic(call: &mut Call) -> Result<TensorId> {
    let formula = match call.node.operator.as_str() {
        "Max" => "max(A, B)",
        "Min" => "min(A, B)",
        _ => "A + B",
    };
    let count = call.inputs.len();
    let first = call.input(0)?;
    let all = (1..count)
        .try_fold(first, |sofar, next| call.pointwise(None, &[sofar, call.input(next)?], formula))?;
    if call.node.operator == "Mean" { call.pointwise(None, &[all], &format!("A / {count}")) } else { Ok(all) }
}

pub fn clip(call: &mut Call) -> Result<TensorId> {
    let mut clipped = call.input(0)?;
    for (position, name, function) in [(1, "min", "max"), (2, "max", "min")] {
        if let Some(bound) = call.optional(position) {
            clipped = call.pointwise(None, &[clipped, bound], &format!("{function}(A, B)"))?;
        } else if call.floats(name).is_some() {
            clipped =
                call.pointwise(None, &[clipped], &format!("{function}(A, {})", call.float(name, 0.0)))?;
        }
    }
    Ok(clipped)
}

/// Floats of every width are computed as f32.
pub fn cast(call: &mut Call) -> Result<TensorId> {
    let (input, element) = (call.input(0)?, call.integer("to", 0) as i32);
    let wanted = call.optional(1).map_or_else(|| onnx::dtype(element), |like| Ok(call.net[like].dtype))?;
    match (call.net[input].dtype == DType::I32, wanted == DType::I32) {
        _ if element == onnx::BOOL => call.pointwise(Some(DType::I32), &[input], "A != 0.0"),
        (false, true) => call.pointwise(Some(DType::I32), &[input], "A"),
        (true, false) => call.pointwise(Some(DType::F32), &[input], "A"),
        _ => Ok(input),
    }
}

pub fn dropout(call: &mut Call) -> Result<Vec<TensorId>> {
    if call.known(2, "training_mode")?.is_some_and(|mode| mode != [0.0]) {
        return Err("training mode is not supported".into());
    }
    let (input, shape) = call.operand(0)?;
    let one = call.constant(Constant::integers(&[], &[1]));
    let mask = (call.node.outputs.len() > 1).then(|| call.view(&shape, one, &[])).transpose()?;
    Ok([input].into_iter().chain(mask).collect())
}
