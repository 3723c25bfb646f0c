//! A model's weights in the browser, and the run of its final check.

use super::error::{ApiError, ModelNeeds};
use crate::device::Accelerator;
use crate::device::wasm::{self, Runners};
use crate::device::webgpu::Device;
use crate::graph::{Imported, MissingFiles, Weight};
use crate::hardware::{Engine, Restriction, Target};
use crate::measure::{self, Run};
use crate::program::{Buffer, Checksum, Program, Weights};
use crate::tuning::Tuned;
use crate::workload::Array;

pub fn refuse_missing(missing: &MissingFiles, imported: &Imported) -> Result<(), ApiError> {
    let Some(statement) = missing.statement() else { return Ok(()) };
    Err(ApiError::Model {
        message: format!(
            "the model cannot be exported: {statement}. Give the weights in `files`, or set `randomWeights` to tune it for its speed alone"
        ),
        needs: ModelNeeds {
            dimensions: imported.network.plan.sizes.iter().map(|(name, _)| name.clone()).collect(),
            shapes: Vec::new(),
            missing_files: missing.0.clone(),
            is_decoder: imported.network.appended_rows().is_some(),
        },
    })
}

/// Filled a weight at a time, so that the module's memory never holds them twice.
pub fn weights_file(imported: &Imported) -> (js_sys::Uint8Array, Weights) {
    let (file, mut end) = (js_sys::Uint8Array::new_with_length(imported.network.weight_bytes() as u32), 0);
    let mut checksum = Checksum::EMPTY;
    for bytes in imported.weights.iter().map(Weight::bytes) {
        file.subarray(end, end + bytes.len() as u32).copy_from(&bytes);
        (end, checksum) = (end + bytes.len() as u32, checksum.with(&bytes));
    }
    (file, Weights { checksum, are_random: imported.random_weights > 0 })
}

/// Runs the program on this machine's device of its kind. Without a model, the weights are among each run's inputs.
pub async fn run(
    Tuned { program, hardware, .. }: &Tuned,
    imported: Option<&Imported>,
    runs: &[Run],
    restriction: Option<Restriction>,
    runners: &Runners,
) -> Result<Vec<Vec<Array>>, String> {
    match hardware.target {
        Target::WebGpu(_) => run_on(Device::open(restriction).await?, program, imported, runs).await,
        Target::Wasm(Engine { cpu, .. }) => {
            run_on(wasm::Device::open(runners, Some(cpu.threads)).await?, program, imported, runs).await
        }
        _ => Err(format!(
            "a browser cannot run a {} program. Tune with the command line on the agent's machine",
            hardware.target.name()
        )),
    }
}

async fn run_on(
    device: impl Accelerator,
    program: &Program,
    imported: Option<&Imported>,
    runs: &[Run],
) -> Result<Vec<Vec<Array>>, String> {
    let mut weights = imported.iter().flat_map(|imported| &imported.weights);
    let carried = |_: &Buffer| weights.next().map(|weight| Ok(weight.bytes()));
    measure::execute(&device, program, runs, carried).await.map_err(|failure| failure.message)
}
