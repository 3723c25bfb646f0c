//! What an editor shows of a workload.

use serde::{Serialize, Serializer};
use tsify::Tsify;

use crate::workload::{DType, Role, Workload};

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
        Summary {
            sizes: workload.sizes.clone(),
            tensors: tensors.collect(),
            operations: workload.operations(),
        }
    }
}

fn as_object<S: Serializer>(pairs: &[(String, i64)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(name, value)| (name, value)))
}
