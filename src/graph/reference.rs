//! A model evaluated on the host, one operator at a time, with no fusion, layout or kernel.

use super::model::{Constant, Model};
use super::{Result, operators};
use crate::workload::Array;

/// What a network's program is compared with.
pub struct Reference {
    pub(super) model: Model,
    pub(super) sizes: Vec<(String, i64)>,
}

impl Reference {
    /// Inputs and outputs are in the model's order. An error says what is wrong with the inputs, such as an index out of range.
    pub fn evaluate(&self, inputs: &[Array]) -> Result<Vec<Array>> {
        let mut model = self.model.clone();
        for (port, array) in std::mem::take(&mut model.inputs).into_iter().zip(inputs) {
            let shape = port.shape(&self.sizes).expect("the model was imported");
            model
                .constants
                .insert(port.name, Constant { shape, dtype: port.dtype, bytes: array.to_bytes().into() });
        }
        let (net, outputs) = operators::apply_all(&model, &self.sizes)?;
        let output = |(id, port): (_, &super::model::Port)| {
            let values = net[id].constant().expect("all is folded").values();
            Array::from_values(port.dtype, values.into_iter())
        };
        Ok(outputs.into_iter().zip(&model.outputs).map(output).collect())
    }
}
