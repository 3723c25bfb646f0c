//! `stormdrop run`.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::files::{OutputDirectory, read_text, unusable};
use super::{Error, open_device, say};
use crate::device::{Accelerator, Kernel, cpu, cuda};
use crate::emit::{MANIFEST_FILE, Manifest, WEIGHTS_FILE, source_file};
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

/// The arrays that were read, and the file of an export that carries its weights.
type Given<'a> = (Vec<Array>, Option<&'a Path>);

pub async fn run(Arguments { export, inputs, out }: Arguments) -> Result<(), Error> {
    let manifest = Manifest::read(&read_text(&export.join(MANIFEST_FILE))?)
        .map_err(|error| unusable("cannot run", &export, error))?;
    let source = export.join(source_file(&manifest.device.target));
    let program =
        manifest.program(&read_text(&source)?).map_err(|error| unusable("cannot run", &export, error))?;
    let weights = manifest.carries_weights.then(|| weights_file(&export, &program)).transpose()?;
    let (weights, names) = (weights.as_deref(), output_files(&program)?);
    let inputs = read_inputs(&program, &inputs, weights.is_some())?;
    let out = OutputDirectory::create(out)?;

    let failed = |cause| Error::Other(format!("cannot run {}: {cause}", source.display()));
    let outputs = match &manifest.device.target {
        Target::WebGpu(_) => on_gpu(open_device().await?, &program, (inputs, weights), &source).await?,
        Target::Cpu(cpu) => cpu::run_export(&manifest, cpu, &program, &inputs, weights).map_err(failed)?,
        Target::Recording => return Err(unusable("cannot run", &export, "it has no kernel")),
        Target::Cuda(_) => {
            on_gpu(cuda::Device::open().map_err(failed)?, &program, (inputs, weights), &source).await?
        }
    };
    for ((name, tensor), array) in names.into_iter().zip(outputs) {
        out.write(&name, npy::encode(&array, &tensor.shape))?;
        say(format_args!("Wrote {}", out.path().join(name).display()));
    }
    Ok(())
}

fn weights_file(export: &Path, program: &Program) -> Result<PathBuf, Error> {
    let (path, weights) =
        (export.join(WEIGHTS_FILE), program.buffers.iter().filter(|tensor| tensor.role == Role::Weight));
    let found = fs::metadata(&path).map_err(|error| unusable("cannot read", &path, error))?.len();
    match weights.map(Buffer::exact_bytes).sum::<u64>() {
        needed if needed == found => Ok(path),
        needed => Err(unusable(
            "cannot use",
            &path,
            format_args!("it has {found} bytes, and the weights take {needed}"),
        )),
    }
}

/// A model's names may hold anything, so what no file's name may have becomes an underscore.
fn output_files(program: &Program) -> Result<IndexMap<String, &Buffer>, Error> {
    let mut files = IndexMap::new();
    for tensor in program.buffers.iter().filter(|tensor| tensor.role == Role::Output) {
        let name =
            tensor.name.replace(|letter: char| letter.is_control() || r#"/\:*?"<>|"#.contains(letter), "_");
        if let Some(other) = files.insert(format!("{name}.npy"), tensor) {
            return Err(Error::BadInput(format!(
                "`{}` and `{}` would both be {name}.npy",
                other.name, tensor.name
            )));
        }
    }
    Ok(files)
}

/// One array for each input, and each weight that the export does not carry, in declaration order.
fn read_inputs(
    program: &Program,
    given: &[(String, PathBuf)],
    carries_weights: bool,
) -> Result<Vec<Array>, Error> {
    let is_wanted =
        |tensor: &&Buffer| tensor.role == Role::Input || (tensor.role == Role::Weight && !carries_weights);
    let wanted: Vec<_> = program.buffers.iter().filter(is_wanted).collect();
    let names: Vec<_> = wanted.iter().map(|tensor| tensor.name.as_str()).collect();
    if let Some((name, _)) = given.iter().find(|(name, _)| !names.contains(&name.as_str())) {
        let names = if names.is_empty() { "none".into() } else { names.join(", ") };
        return Err(Error::BadInput(format!("the export has no input `{name}`; it takes {names}")));
    }
    let read = |tensor: &Buffer| {
        let Buffer { name, shape, .. } = tensor;
        match given.iter().filter(|(other, _)| other == name).collect::<Vec<_>>()[..] {
            [(_, path)] => fs::read(path)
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
    given: Given<'_>,
    shader: &Path,
) -> Result<Vec<Array>, Error> {
    for tensor in &program.buffers {
        device.check_fit(&tensor.name, tensor.bytes).map_err(Error::BadInput)?;
    }
    execute(&device, program, given).await.map_err(|failure| match failure.kind {
        FailureKind::CompileError => unusable("cannot compile", shader, failure),
        _ => Error::Other(format!("cannot run {}: {failure}", shader.display())),
    })
}

async fn execute(
    device: &impl Accelerator,
    program: &Program,
    (inputs, weights): Given<'_>,
) -> Result<Vec<Array>, Failure> {
    let unreadable =
        |error| Failure { kind: FailureKind::Illegal, message: format!("{WEIGHTS_FILE}: {error}") };
    let mut weights = weights.map(File::open).transpose().map_err(unreadable)?;
    let (mut inputs, mut buffers) = (inputs.into_iter(), Vec::new());
    for tensor in &program.buffers {
        buffers.push(match (tensor.role, &mut weights) {
            (Role::Weight, Some(file)) => {
                let mut bytes = vec![0; tensor.exact_bytes() as usize];
                file.read_exact(&mut bytes).map_err(unreadable)?;
                device.upload(&bytes).await?
            }
            (Role::Input | Role::Weight, _) => {
                device.upload(&inputs.next().expect("it was read").to_bytes()).await?
            }
            (Role::Output | Role::Temporary, _) => device.allocate(tensor.bytes).await?,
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

fn parse_input(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, path) = text.split_once('=').ok_or("expected NAME=FILE.npy, such as A=a.npy")?;
    Ok((name.into(), path.into()))
}
