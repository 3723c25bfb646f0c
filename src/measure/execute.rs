//! Runs a program once on an accelerator, on data that are the caller's.

use std::borrow::Cow;

use crate::device::{Accelerator, Kernel};
use crate::program::{Buffer, Program};
use crate::trial::Failure;
use crate::workload::{Array, Role};

/// What a caller gives to one run of an export.
#[derive(Clone)]
pub struct Run {
    /// Of the ranged sizes.
    pub lengths: Vec<i64>,
    /// With the weights, unless the export carries them. They are in declaration order.
    pub inputs: Vec<Array>,
    /// How many elements each output has at those lengths.
    pub output_elements: Vec<usize>,
}

/// `carried` is asked for each weight in turn, so that only one need be in memory. It gives `None` if the run has them.
pub async fn execute<'a>(
    device: &impl Accelerator,
    program: &Program,
    run: &Run,
    mut carried: impl FnMut(&Buffer) -> Option<Result<Cow<'a, [u8]>, String>>,
) -> Result<Vec<Array>, Failure> {
    let program = &program.at(&run.lengths).ok_or_else(|| Failure::illegal("no bucket has these lengths"))?;
    let (lengths, mut buffers) = (Array::of_lengths(&run.lengths), Vec::new());
    let mut given = run.inputs.iter().chain([&lengths]).map(|array| Ok(array.to_bytes().into()));
    for tensor in &program.buffers {
        device.check_fit(&tensor.name, tensor.bytes).map_err(Failure::illegal)?;
    }
    for tensor in program.buffers.iter().filter(|tensor| tensor.role != Role::Temporary) {
        buffers.push(match tensor.role {
            Role::Output => device.allocate(tensor.bytes).await?,
            role => {
                let contents =
                    (role == Role::Weight).then(|| carried(tensor)).flatten().or_else(|| given.next());
                device.upload(&contents.expect("the run has every input").map_err(Failure::illegal)?).await?
            }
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
