//! `stormdrop run`.

use std::path::{Path, PathBuf};

use super::files::{OutputDirectory, read_text, unusable};
use super::{Error, open_device, say};
use crate::device::{Accelerator, Kernel, cpu, cuda};
use crate::emit::{MANIFEST_FILE, Manifest, source_file};
use crate::hardware::Target;
use crate::npy;
use crate::program::{Buffer, Program};
use crate::record::{Failure, FailureKind};
use crate::workload::{Array, Role};

#[derive(clap::Args)]
pub struct Arguments {
    /// The directory that `stormdrop tune` wrote
    #[arg(value_name = "DIR")]
    export: PathBuf,
    /// The values of an input or a weight
    #[arg(long = "input", value_name = "NAME=FILE.npy", value_parser = parse_input)]
    inputs: Vec<(String, PathBuf)>,
    /// Where to write NAME.npy for each output
    #[arg(long, value_name = "DIR2")]
    out: PathBuf,
}

pub async fn run(Arguments { export, inputs, out }: Arguments) -> Result<(), Error> {
    let manifest = Manifest::read(&read_text(&export.join(MANIFEST_FILE))?)
        .map_err(|error| unusable("cannot run", &export, error))?;
    let source = export.join(source_file(&manifest.device.target));
    let program =
        manifest.program(&read_text(&source)?).map_err(|error| unusable("cannot run", &export, error))?;
    let inputs = read_inputs(&program, &inputs)?;
    let out = OutputDirectory::create(out)?;

    let failed = |cause| Error::Other(format!("cannot run {}: {cause}", source.display()));
    let outputs = match &manifest.device.target {
        Target::WebGpu(_) => on_gpu(open_device().await?, &program, inputs, &source).await?,
        Target::Cpu(cpu) => cpu::run_export(&manifest, cpu, &program, &inputs).map_err(failed)?,
        Target::Recording => return Err(unusable("cannot run", &export, "it has no kernel")),
        Target::Cuda(_) => on_gpu(cuda::Device::open().map_err(failed)?, &program, inputs, &source).await?,
    };
    for (tensor, array) in program.buffers.iter().filter(|tensor| tensor.role == Role::Output).zip(outputs) {
        let name = format!("{}.npy", tensor.name);
        out.write(&name, npy::encode(&array, &tensor.shape))?;
        say(format_args!("Wrote {}", out.path().join(name).display()));
    }
    Ok(())
}

/// One array for each input and weight, in declaration order.
fn read_inputs(program: &Program, given: &[(String, PathBuf)]) -> Result<Vec<Array>, Error> {
    let wanted: Vec<_> = program.buffers.iter().filter(|tensor| is_given(tensor)).collect();
    let names: Vec<_> = wanted.iter().map(|tensor| tensor.name.as_str()).collect();
    if let Some((name, _)) = given.iter().find(|(name, _)| !names.contains(&name.as_str())) {
        let names = if names.is_empty() { "none".into() } else { names.join(", ") };
        return Err(Error::BadInput(format!("the export has no input `{name}`; it takes {names}")));
    }
    let read = |tensor: &Buffer| {
        let Buffer { name, shape, .. } = tensor;
        match given.iter().filter(|(other, _)| other == name).collect::<Vec<_>>()[..] {
            [(_, path)] => std::fs::read(path)
                .map_err(Into::into)
                .and_then(|bytes| npy::tensor(&bytes, tensor.dtype, shape))
                .map_err(|cause| unusable(&format!("cannot read `{name}` from"), path, cause)),
            [] => Err(Error::BadInput(format!(
                "`{name}` of shape {shape:?} is missing: add --input {name}=FILE.npy"
            ))),
            _ => Err(Error::BadInput(format!("`{name}` is given more than once"))),
        }
    };
    wanted.into_iter().map(read).collect()
}

async fn on_gpu(
    device: impl Accelerator,
    program: &Program,
    inputs: Vec<Array>,
    shader: &Path,
) -> Result<Vec<Array>, Error> {
    for tensor in &program.buffers {
        device.check_fit(&tensor.name, tensor.bytes).map_err(Error::BadInput)?;
    }
    execute(&device, program, inputs).await.map_err(|failure| match failure.kind {
        FailureKind::CompileError => unusable("cannot compile", shader, failure),
        _ => Error::Other(format!("cannot run {}: {failure}", shader.display())),
    })
}

async fn execute(
    device: &impl Accelerator,
    program: &Program,
    inputs: Vec<Array>,
) -> Result<Vec<Array>, Failure> {
    let (mut inputs, mut buffers) = (inputs.into_iter(), Vec::new());
    for tensor in &program.buffers {
        buffers.push(match is_given(tensor).then(|| inputs.next()).flatten() {
            Some(input) => device.upload(&input.to_bytes()).await?,
            None => device.allocate(tensor.bytes).await?,
        });
    }
    let kernel = device.compile(program, &buffers).await?;
    kernel.prepare().await?;
    kernel.run(1).await?;

    let mut outputs = Vec::new();
    for (tensor, buffer) in program.buffers.iter().zip(&buffers) {
        if tensor.role == Role::Output {
            outputs.push(device.download(buffer, tensor.dtype, tensor.elements()).await?);
        }
    }
    Ok(outputs)
}

fn is_given(tensor: &Buffer) -> bool {
    matches!(tensor.role, Role::Input | Role::Weight)
}

fn parse_input(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, path) = text.split_once('=').ok_or("expected NAME=FILE.npy, such as A=a.npy")?;
    Ok((name.into(), path.into()))
}
