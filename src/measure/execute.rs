//! Runs a program on an accelerator, on data that are the caller's.

use std::borrow::Cow;

use crate::device::{Accelerator, Kernel};
use crate::program::{Buffer, Program};
use crate::trial::Failure;
use crate::workload::{Array, Role};

/// What a caller gives to one run of an export.
#[derive(Clone)]
pub struct Run {
    /// Of the ranged sizes. With state, the first is the rows that the runs before it appended, or zero to begin again.
    pub lengths: Vec<i64>,
    /// With the weights, unless the export carries them. They are in declaration order.
    pub inputs: Vec<Array>,
    /// How many elements each output has at those lengths.
    pub output_elements: Vec<usize>,
}

/// Makes the runs in turn, on one state. `carried` is asked once for each weight, so that only one need be in memory. It
/// gives `None` if the runs have them.
pub async fn execute<'a>(
    device: &impl Accelerator,
    program: &Program,
    runs: &[Run],
    mut carried: impl FnMut(&Buffer) -> Option<Result<Cow<'a, [u8]>, String>>,
) -> Result<Vec<Vec<Array>>, Failure> {
    for tensor in &program.buffers {
        device.check_fit(&tensor.name, tensor.bytes).map_err(Failure::illegal)?;
    }
    let mut kept = Vec::new();
    for tensor in program.buffers.iter().filter(|tensor| tensor.role != Role::Temporary) {
        kept.push(match (tensor.role, (tensor.role == Role::Weight).then(|| carried(tensor)).flatten()) {
            (Role::Output | Role::State, _) => Some(device.allocate(tensor.bytes).await?),
            (_, Some(contents)) => Some(device.upload(&contents.map_err(Failure::illegal)?).await?),
            (_, None) => None,
        });
    }
    let mut outputs = Vec::new();
    for run in runs {
        outputs.push(execute_one(device, program, run, &kept).await?);
    }
    Ok(outputs)
}

/// `kept` has the buffers that the run does not fill.
async fn execute_one<D: Accelerator>(
    device: &D,
    program: &Program,
    run: &Run,
    kept: &[Option<D::Buffer>],
) -> Result<Vec<Array>, Failure> {
    let program = &program.at(&run.lengths).ok_or_else(|| Failure::illegal("no bucket has these lengths"))?;
    let (lengths, mut buffers) = (Array::of_lengths(&run.lengths), Vec::new());
    let mut given = run.inputs.iter().chain([&lengths]);
    for buffer in kept {
        buffers.push(match buffer {
            Some(buffer) => buffer.clone(),
            None => device.upload(&given.next().expect("the run has every input").to_bytes()).await?,
        });
    }
    let kernel = device.compile(program, &buffers).await?;
    kernel.prepare().await?;
    kernel.run(1).await?;

    let mut outputs = Vec::new();
    for (tensor, buffer) in program.buffers.iter().zip(&buffers) {
        if tensor.role == Role::Output {
            outputs.push(device.download(buffer, tensor.dtype, run.output_elements[outputs.len()]).await?);
        }
    }
    Ok(outputs)
}
