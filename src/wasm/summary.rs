//! What an editor shows of a workload.

use serde::{Serialize, Serializer};
use tsify::Tsify;

use crate::workload::{Condition, DType, Expr, Role, Workload};

#[derive(Serialize, Tsify)]
pub struct Summary {
    /// In declaration order, after overrides.
    #[serde(serialize_with = "as_object")]
    #[tsify(type = "Record<string, number>")]
    sizes: Vec<(String, i64)>,
    tensors: Vec<TensorSummary>,
    /// The operations on values in the text as written. A multiply-add is two.
    operations: f64,
}

#[derive(Serialize, Tsify)]
struct TensorSummary {
    name: String,
    role: Role,
    dtype: DType,
    shape: Vec<i64>,
}

impl Summary {
    pub fn of(workload: &Workload) -> Summary {
        let tensors = workload.tensors.iter().map(|tensor| TensorSummary {
            name: tensor.name.clone(),
            role: tensor.role,
            dtype: tensor.dtype,
            shape: tensor.shape.clone(),
        });
        let operations = workload.tensors.iter().filter_map(|tensor| {
            Some(tensor.elements() as f64 * operations(&tensor.definition.as_ref()?.body))
        });
        Summary { sizes: workload.sizes.clone(), tensors: tensors.collect(), operations: operations.sum() }
    }
}

fn operations(expr: &Expr) -> f64 {
    match expr {
        Expr::Const(_) | Expr::Int(_) | Expr::Read(_) => 0.0,
        Expr::Unary(_, operand) => 1.0 + operations(operand),
        Expr::Binary(_, left, right) => 1.0 + operations(left) + operations(right),
        Expr::If(condition, yes, no) => comparisons(condition) + operations(yes).max(operations(no)),
        Expr::Reduce(_, axes, body) => {
            axes.iter().map(|axis| axis.extent as f64).product::<f64>() * (1.0 + operations(body))
        }
    }
}

fn comparisons(condition: &Condition) -> f64 {
    match condition {
        Condition::NonNegative(_) => 0.0,
        Condition::Compare(_, left, right) => 1.0 + operations(left) + operations(right),
        Condition::And(left, right) | Condition::Or(left, right) => comparisons(left) + comparisons(right),
        Condition::Not(inner) => comparisons(inner),
    }
}

fn as_object<S: Serializer>(pairs: &[(String, i64)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(name, value)| (name, value)))
}
