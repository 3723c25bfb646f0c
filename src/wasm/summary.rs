//! What an editor shows of what is to be tuned.

use std::rc::Rc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tsify::Tsify;

use crate::graph::{Imported, MissingFiles, Network, PlanTensor, Task, warnings};
use crate::record::WorkloadId;
use crate::space::{Space, Value};
use crate::subject::{Kind, Subject};
use crate::workload::{DType, Role, Size, Tensor, Workload};

#[derive(Serialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    kind: Kind,
    /// Its inputs and outputs, for people to read.
    signature: String,
    /// The kind of device that a template needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    device: Option<&'static str>,
    /// In declaration order, after overrides.
    #[tsify(type = "Record<string, Size>")]
    sizes: IndexMap<String, Size>,
    /// A workload's tensors, or a network's inputs and outputs.
    tensors: Vec<TensorSummary>,
    /// The operations on values in a workload's text as written. A multiply-add is two.
    operations: f64,
    /// The values of each parameter of a template or a recording.
    #[tsify(type = "Record<string, Value[]>")]
    parameters: IndexMap<String, Vec<Value>>,
    /// Of a network, or of a workload with ranged sizes. Each bucket has its own.
    tasks: Vec<TaskSummary>,
    /// How many of a network's weights are absent, and replaced by random ones.
    random_weights: usize,
    /// The files of a model's external data that were not given.
    missing_files: Vec<String>,
    /// What is odd about a model, but does not stop it. `tune` reports the same.
    warnings: Vec<String>,
}

#[derive(Serialize, Deserialize, Tsify)]
pub struct TaskSummary {
    /// The workload hash that its records have in a log.
    hash: String,
    operators: String,
    signature: String,
    layers: Vec<String>,
    /// Of one layer.
    operations: f64,
    /// In the workload language.
    text: String,
    /// Those of its text, if any is ranged. The ranges are its bucket's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[tsify(optional, type = "Record<string, Size>")]
    sizes: Option<IndexMap<String, Size>>,
}

#[derive(Serialize, Tsify)]
struct TensorSummary {
    name: String,
    role: Role,
    dtype: DType,
    /// The most that each extent can be.
    shape: Vec<i64>,
}

impl Summary {
    pub fn of(subject: &Subject) -> Summary {
        let (tensors, operations, decisions): (&[_], _, &[_]) = match subject {
            Subject::Workload(workload) => (&workload.tensors, workload.operations(), &[]),
            Subject::Template(template) => (&[], 0.0, template.decisions()),
            Subject::Recording(recording) => (&[], 0.0, recording.decisions()),
            Subject::Network(network) => (&[], network.operations(), &[]),
        };
        let summary = |Tensor { name, role, dtype, shape, .. }| TensorSummary { name, role, dtype, shape };
        Summary {
            kind: subject.kind(),
            signature: subject.id().signature,
            device: subject.device(),
            sizes: subject.sizes().into_iter().collect(),
            tensors: tensors.iter().cloned().map(summary).collect(),
            operations,
            parameters: decisions.iter().map(|own| (own.name.clone(), own.values.clone())).collect(),
            tasks: subject.network().ok().flatten().map(|network| tasks(&network)).unwrap_or_default(),
            random_weights: 0,
            missing_files: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub fn of_network(imported: &Imported, missing: MissingFiles) -> Summary {
        let network = &imported.network;
        let ports =
            network.plan.tensors.iter().filter(|tensor| matches!(tensor.role, Role::Input | Role::Output));
        let summary =
            |PlanTensor { name, role, dtype, shape, .. }| TensorSummary { name, role, dtype, shape };
        Summary {
            random_weights: imported.random_weights,
            missing_files: missing.0,
            warnings: warnings(imported),
            tensors: ports.cloned().map(summary).collect(),
            ..Summary::of(&Subject::Network(network.clone()))
        }
    }
}

fn tasks(network: &Network) -> Vec<TaskSummary> {
    let task = |(at, workload): (usize, &Rc<Workload>)| {
        let (WorkloadId { hash, signature, .. }, Task { operators, text }) =
            (WorkloadId::of(workload), network.task(at).clone());
        let layers = network.layers_of(at).map(|layer| layer.name.clone()).collect();
        let sizes = network.is_ranged().then(|| workload.sizes.iter().cloned().collect());
        TaskSummary { hash, operators, signature, layers, operations: workload.operations(), text, sizes }
    };
    network.workloads.iter().enumerate().map(task).collect()
}
