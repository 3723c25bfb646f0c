//! What an editor shows of what is to be tuned.

use serde::{Serialize, Serializer};
use tsify::Tsify;

use crate::space::{Space, Value};
use crate::tuning::{Kind, Subject};
use crate::workload::{DType, Role};

#[derive(Serialize, Tsify)]
pub struct Summary {
    kind: Kind,
    /// For people.
    signature: String,
    /// The kind of device that a template needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    device: Option<&'static str>,
    /// In declaration order, after overrides.
    #[serde(serialize_with = "as_object")]
    #[tsify(type = "Record<string, number>")]
    sizes: Vec<(String, i64)>,
    /// Of a workload.
    tensors: Vec<TensorSummary>,
    /// The operations on values in a workload's text as written. A multiply-add is two.
    operations: f64,
    /// The values of each parameter of a template or a recording.
    #[serde(serialize_with = "as_object")]
    #[tsify(type = "Record<string, Value[]>")]
    parameters: Vec<(String, Vec<Value>)>,
}

#[derive(Serialize, Tsify)]
struct TensorSummary {
    name: String,
    role: Role,
    dtype: DType,
    shape: Vec<i64>,
}

impl Summary {
    pub fn of(subject: &Subject) -> Summary {
        let (tensors, operations, axes): (&[_], _, &[_]) = match subject {
            Subject::Workload(workload) => (&workload.tensors, workload.operations(), &[]),
            Subject::Template(template) => (&[], 0.0, template.axes()),
            Subject::Recording(recording) => (&[], 0.0, recording.axes()),
        };
        let tensors = tensors.iter().map(|tensor| TensorSummary {
            name: tensor.name.clone(),
            role: tensor.role,
            dtype: tensor.dtype,
            shape: tensor.shape.clone(),
        });
        Summary {
            kind: subject.kind(),
            signature: subject.id().signature,
            device: subject.device(),
            sizes: subject.sizes().to_vec(),
            tensors: tensors.collect(),
            operations,
            parameters: axes.iter().map(|axis| (axis.name.clone(), axis.values.clone())).collect(),
        }
    }
}

fn as_object<S: Serializer>(pairs: &[(String, impl Serialize)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(name, value)| (name, value)))
}
