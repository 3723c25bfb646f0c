//! A network as tasks, and the layers that run them. It has no weights, so it can go to a worker.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Result;
use super::constant::elements;
use crate::workload::{
    self, Arithmetic, Bucket, DType, Expr, Extent, Index, Length, MAX_BUCKETS, Role, Size, Sizes, Window,
    Within, Workload, limits, ranged,
};

/// A network's hash comes from the `Debug` text of `tasks` and `layers`, and workers are sent the whole as JSON. So the
/// names of those types, and of every field, are part of stored formats.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The sizes of the dynamic dimensions.
    pub sizes: Vec<(String, Size)>,
    /// If some of them are ranged. Each task is tuned for each bucket.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub buckets: Vec<Bucket>,
    /// Its one task is a user's workload with ranged sizes, whose text is read with `sizes`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_workload: bool,
    pub tasks: Vec<Task>,
    /// The inputs, the weights, the outputs, the state, and then the tensors between layers.
    pub tensors: Vec<PlanTensor>,
    /// In the order in which they run.
    pub layers: Vec<Layer>,
}

/// A workload to tune. Equal layers share one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// A label for people, as in `Conv+Relu`.
    pub operators: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanTensor {
    pub name: String,
    pub role: Role,
    pub dtype: DType,
    /// The most that its extents can be, in the order of its memory.
    pub shape: Vec<i64>,
    /// What they are in a run, if some are ranged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extents: Vec<Extent>,
    /// The mean and the standard deviation of values that can stand in for its own.
    pub moments: (f32, f32),
    /// For an input whose elements are all indices, the least extent `n` that they index. They may run from `-n` to `n - 1`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub indexes: Option<i64>,
}

/// One run of a task, on particular tensors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    pub name: String,
    pub task: usize,
    /// One for each of the task's inputs and weights, and then one for its output.
    pub operands: Vec<Operand>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operand {
    pub tensor: usize,
    /// Present where it is a part of a concatenation.
    pub window: Option<Window>,
}

/// A plan whose every layer stays within its tensors.
pub struct Network {
    pub plan: Plan,
    /// The parsed text of each task, for one bucket after another.
    pub workloads: Vec<Rc<Workload>>,
}

impl Plan {
    pub fn new(sizes: &Sizes, tasks: Vec<Task>, tensors: Vec<PlanTensor>, layers: Vec<Layer>) -> Plan {
        let buckets = workload::buckets(sizes).into_iter().filter(|bucket| !bucket.is_empty()).collect();
        Plan { sizes: sizes.into(), buckets, is_workload: false, tasks, tensors, layers }
    }
}

impl PlanTensor {
    pub fn bytes(&self) -> u64 {
        self.dtype.bytes_of(elements(&self.shape))
    }
}

impl Network {
    /// Checks the plan in full, since it may come from another machine.
    pub fn new(plan: Plan) -> Result<Network> {
        let mut workloads = Vec::new();
        for bucket in
            plan.buckets.iter().chain(plan.buckets.is_empty().then_some(&Vec::new())).take(MAX_BUCKETS)
        {
            for Task { operators, text } in &plan.tasks {
                let whole = workload::parse(text, if plan.is_workload { &plan.sizes } else { &[] });
                let own = whole.and_then(|whole| whole.narrowed(bucket));
                workloads.push(Rc::new(own.map_err(|error| format!("{operators}: {}", error.message))?));
            }
        }
        let network = Network { workloads, plan };
        let Plan { tensors, layers, .. } = &network.plan;
        let is_sound = |tensor: &PlanTensor| {
            tensor.shape.iter().all(|&extent| extent > 0) && elements(&tensor.shape) <= limits::ELEMENTS
        };
        if !tensors.iter().all(is_sound) || !tensors.is_sorted_by_key(|tensor| tensor.role == Role::Temporary)
        {
            return Err("the network's tensors are too large, or out of order".into());
        }
        if BTreeSet::from_iter(layers.iter().map(|layer| layer.task))
            .into_iter()
            .ne(0..network.plan.tasks.len())
        {
            return Err("the network's layers do not match its tasks".into());
        }
        match layers.iter().find(|layer| !network.fits(layer)) {
            Some(layer) => Err(format!("the layer `{}` does not fit its tensors", layer.name)),
            None => Ok(network),
        }
    }

    fn fits(&self, Layer { task, operands, .. }: &Layer) -> bool {
        let longest = self.workloads.len() - self.plan.tasks.len() + task;
        let declared = self.workloads[longest].tensors.iter().filter(|tensor| tensor.role != Role::Temporary);
        let fits = |(own, operand): (&workload::Tensor, &Operand)| {
            self.plan.tensors.get(operand.tensor).is_some_and(|whole| {
                let spanned = operand.window.map_or(Some(own.elements()), |window| window.span(&own.shape));
                let is_ours = whole.role == Role::Temporary;
                if whole.role == Role::State {
                    let before = self.appended_at(own, whole).map_or(0, |start| start.range().max);
                    let is_plain = own.role != Role::Weight && operand.window.is_none();
                    return is_plain
                        && (whole.dtype, elements(&whole.shape)) == (own.dtype, before + own.elements());
                }
                (whole.dtype, Some(elements(&whole.shape))) == (own.dtype, spanned)
                    && (whole.role == own.role && operand.window.is_none()
                        || is_ours && own.role != Role::Weight
                        || matches!(
                            (whole.role, own.role, operand.window),
                            (Role::Output | Role::Weight, Role::Input, None)
                        ))
            })
        };
        declared.clone().count() == operands.len() && declared.zip(operands).all(fits)
    }

    /// Where a task's output begins in its buffer, if that is state.
    fn appended_at(&self, own: &workload::Tensor, whole: &PlanTensor) -> Option<Index> {
        let past = self
            .plan
            .sizes
            .iter()
            .find(|(name, _)| whole.extents.first().is_some_and(|rows| rows.begins_with(name)));
        let past = past.filter(|_| (own.role, whole.role) == (Role::Output, Role::State))?;
        Some(Length::of(past.1, 0) * elements(whole.shape.get(1..)?))
    }

    /// Where each of a layer's operands lies in its buffer.
    pub fn places(&self, Layer { task, operands, .. }: &Layer) -> Vec<Option<Within>> {
        let declared = self.workloads[*task].tensors.iter().filter(|tensor| tensor.role != Role::Temporary);
        let place = |(own, operand): (_, &Operand)| {
            let appended = self.appended_at(own, &self.plan.tensors[operand.tensor]);
            operand.window.map(Within::Concatenation).or(appended.map(Within::State))
        };
        declared.zip(operands).map(place).collect()
    }

    /// The rows that a run appends to each state, if there is any.
    pub fn appended_rows(&self) -> Option<Extent> {
        let (state, sizes) =
            (self.plan.tensors.iter().find(|tensor| tensor.role == Role::State)?, &self.plan.sizes);
        let past = Length::of(ranged(sizes).next()?.1, 0);
        Some(Extent::of(&(state.extents.first()?.index(sizes)? - past), sizes))
    }

    /// A workload with ranged sizes is tuned as a network of one layer, since each bucket is a task. `None` for any other.
    pub fn of_ranged(workload: &Workload) -> Option<Result<Network>> {
        let task = Task { operators: "Workload".into(), text: workload.ranged_text.clone()? };
        let (mut tensors, mut operands) = (Vec::new(), Vec::new());
        for (id, workload::Tensor { name, shape, extents, dtype, role, .. }) in
            workload.tensors.iter().enumerate()
        {
            operands.extend(
                (*role != Role::Temporary).then_some(Operand { tensor: tensors.len(), window: None }),
            );
            // The whole of a state follows its new rows, and both are the plan's next tensor.
            if *role == Role::Temporary || workload.states.iter().any(|state| state.rows.0 == id) {
                continue;
            }
            let role =
                if workload.states.iter().any(|state| state.whole.0 == id) { Role::State } else { *role };
            if role != Role::State && extents.iter().any(Index::has_past) {
                return Some(Err(format!(
                    "the shape of `{name}` depends on the past, which only that of state can"
                )));
            }
            let (name, shape, extents) =
                (name.clone(), shape.clone(), Extent::of_shape(extents, &workload.sizes));
            tensors.push(PlanTensor {
                name,
                role,
                dtype: *dtype,
                shape,
                extents,
                moments: (0.0, 1.0),
                indexes: None,
            });
        }
        if workload.states.is_empty() && workload::context(&workload.sizes).is_some() {
            return Some(Err("the workload has a `past`, but no `state` whose rows that would count".into()));
        }
        let layer = Layer { name: workload.outputs().last()?.1.name.clone(), task: 0, operands };
        let plan = Plan::new(&workload.sizes, vec![task], tensors, vec![layer]);
        Some(Network::new(Plan { is_workload: true, ..plan }))
    }

    /// The same with its ranged sizes replaced in turn: by those of one bucket, or by lengths.
    pub fn narrowed(&self, narrower: &[impl Into<Size> + Copy]) -> Result<Network> {
        let (mut plan, mut bucket) =
            (self.plan.clone(), Vec::from_iter(narrower.iter().map(|&size| size.into())));
        // The texts of its tasks still have a size that its own bucket fixed.
        bucket.extend(plan.buckets.first().into_iter().flatten().skip(narrower.len()));
        (plan.sizes, plan.buckets) = (workload::narrowed(&plan.sizes, narrower), vec![bucket]);
        for tensor in plan.tensors.iter_mut().filter(|tensor| !tensor.extents.is_empty()) {
            tensor.shape =
                Extent::shape(&tensor.extents, &plan.sizes).ok_or("a tensor's extent names no size")?;
        }
        Network::new(plan)
    }

    /// How the layers that use one of the plan's tensors declare it.
    pub fn declarations_of(&self, tensor: usize) -> impl Iterator<Item = &workload::Tensor> {
        self.plan.layers.iter().flat_map(move |layer| {
            let ports = self.workloads[layer.task].tensors.iter().filter(|own| own.role != Role::Temporary);
            ports
                .zip(&layer.operands)
                .filter(move |(_, operand)| operand.tensor == tensor)
                .map(|(own, _)| own)
        })
    }

    /// Whether it rounds floats to narrow integers.
    pub fn quantises(&self) -> bool {
        let definitions = self
            .workloads
            .iter()
            .flat_map(|workload| &workload.tensors)
            .filter_map(|tensor| tensor.definition.as_ref());
        let mut values = definitions.flat_map(|definition| definition.body.values());
        values.any(|value| matches!(value, Expr::Convert(Arithmetic::Float, to, _) if to.is_narrow() && *to != DType::Bool))
    }

    pub fn is_ranged(&self) -> bool {
        ranged(&self.plan.sizes).count() > 0
    }

    /// The task of the workload at this position.
    pub fn task(&self, at: usize) -> &Task {
        &self.plan.tasks[at % self.plan.tasks.len()]
    }

    /// The layers that run the workload at this position.
    pub fn layers_of(&self, at: usize) -> impl Iterator<Item = &Layer> {
        self.plan.layers.iter().filter(move |layer| layer.task == at % self.plan.tasks.len())
    }

    pub fn weight_bytes(&self) -> u64 {
        self.plan.tensors.iter().filter(|tensor| tensor.role == Role::Weight).map(PlanTensor::bytes).sum()
    }

    /// At the longest lengths.
    pub fn operations(&self) -> f64 {
        let longest = &self.workloads[self.workloads.len() - self.plan.tasks.len()..];
        self.plan.layers.iter().map(|layer| longest[layer.task].operations()).sum()
    }
}
