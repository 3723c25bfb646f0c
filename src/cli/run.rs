//! `stormdrop run`.

use std::fs::File;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::console::say;
use super::files::{read_text, unusable};
use super::output::{Content, OutputFile};
use super::{arrays, restriction, weights, workers};
use crate::device::{Accelerator, cpu, cuda};
use crate::emit::{FALLBACK_FILE, MANIFEST_FILE, Manifest, WEIGHTS_FILE, source_file};
use crate::error::Error;
use crate::hardware::Target;
use crate::measure::Run;
use crate::program::{Buffer, Program};
use crate::subject::{Port, lengths_of, read_arrays};
use crate::trial::FailureKind;
use crate::workload::{Array, Extent, Role, Size, narrowed, ranged};

#[derive(clap::Args)]
pub struct Arguments {
    /// The directory that `stormdrop tune` wrote
    #[arg(value_name = "DIR")]
    export: PathBuf,
    /// The values of an input or a weight
    #[arg(long = "input", value_name = arrays::SYNTAX, value_parser = arrays::parse)]
    inputs: Vec<(String, PathBuf)>,
    /// The length of a ranged size that the inputs' shapes do not settle
    #[arg(long = "size", value_name = "NAME=N", value_parser = super::target::parse_size)]
    sizes: Vec<(String, Size)>,
    /// Where to write NAME.npy for each output
    #[arg(long, value_name = "DIR2")]
    out: PathBuf,
    #[command(flatten)]
    restriction: restriction::Arguments,
}

pub async fn run(Arguments { export, inputs, sizes, out, restriction }: Arguments) -> Result<(), Error> {
    let _unchanging = super::export::lock_for_reading(&export);
    let refusal = |error| unusable("cannot run", &export, error);
    let manifest = Manifest::read(&read_text(&export.join(MANIFEST_FILE))?).map_err(refusal)?;
    let read = |manifest: &Manifest, file| {
        let source = export.join(file);
        Ok::<_, Error>((manifest.program(file, &read_text(&source)?).map_err(refusal)?, source))
    };
    let ((program, source), restriction) =
        (read(&manifest, source_file(&manifest.device.target))?, restriction.read()?);
    let weights = manifest.carries_weights.then(|| weights::verified(&export, &manifest)).transpose()?;
    let lengths = lengths(&manifest, &inputs, &sizes).map_err(Error::BadInput)?;
    let tensors = tensors_at(&manifest, &lengths)
        .ok_or_else(|| unusable("cannot run", &export, "a tensor's extent names no size"))?;
    let (names, inputs) = (output_files(&tensors)?, read_inputs(&manifest, &tensors, &inputs)?);
    let run =
        Run { lengths, inputs, output_elements: names.values().map(|tensor| tensor.elements()).collect() };
    let files = names.keys().map(|name| OutputFile::claim(&out.join(name), Content::Array));
    let files = files.collect::<Result<Vec<_>, _>>()?;
    if manifest.random_weights {
        say("warning: the export's weights are random, so its outputs mean nothing");
    }
    let runs = if manifest.context.is_some() { from_empty_state(run, &program) } else { vec![run] };
    let data = (&runs[..], weights.as_deref());
    let mut outputs = match (&manifest.device.target, restriction) {
        (Target::WebGpu(_), _) => {
            let device = workers::open_webgpu(restriction).await?;
            let fallback = manifest.fallback.as_ref().filter(|_| !program.fits(&device.hardware().target));
            let fallback = fallback.map(|fallback| read(fallback, FALLBACK_FILE)).transpose()?;
            if fallback.is_some() {
                say(
                    "The device lacks a feature or a limit that the tuned kernel needs, so its fallback runs.",
                );
            }
            let (program, source) =
                fallback.as_ref().map_or((&program, &source), |(program, source)| (program, source));
            on_gpu(device, program, data, source).await?
        }
        (_, Some(_)) => {
            return Err(unusable("cannot run", &export, "--limits and --features are only for WebGPU"));
        }
        (_, None) => execute(&manifest, &program, data, &source).await?,
    };
    for ((file, tensor), array) in files.iter().zip(names.values()).zip(outputs.pop().unwrap_or_default()) {
        file.write(arrays::encode(&array, &tensor.shape))?;
        say(format_args!("Wrote {}", file.path().display()));
    }
    Ok(())
}

/// A run with no past. A decoder's tokens go in pieces, if there are more than its last bucket takes.
fn from_empty_state(Run { lengths, inputs, output_elements }: Run, program: &Program) -> Vec<Run> {
    let piece =
        program.buckets.last().and_then(|bucket| bucket.lengths.last()).map_or(0, |size| size.ends()[1]);
    match (&lengths[..], &inputs[..]) {
        (&[count], [Array::I32(tokens)]) if count > piece => {
            let run = |(tokens, past): (&[i32], i64)| Run {
                lengths: vec![past, tokens.len() as i64],
                inputs: vec![Array::I32(tokens.into())],
                output_elements: output_elements.clone(),
            };
            tokens.chunks(piece as usize).zip((0..).step_by(piece as usize)).map(run).collect()
        }
        _ => vec![Run { lengths: [&[0], &lengths[..]].concat(), inputs, output_elements }],
    }
}

/// Runs on this machine's device of the export's kind.
/// `weights` is the export's file of them, and `source` is for messages.
pub async fn execute(
    manifest: &Manifest,
    program: &Program,
    data @ (runs, weights): (&[Run], Option<&Path>),
    source: &Path,
) -> Result<Vec<Vec<Array>>, Error> {
    let failed = |cause| Error::Other(format!("cannot run {}: {cause}", source.display()));
    match &manifest.device.target {
        Target::WebGpu(_) => on_gpu(workers::open_webgpu(None).await?, program, data, source).await,
        Target::Cpu(cpu) => {
            let runs = runs.iter().map(|run| (&run.lengths[..], &run.inputs[..], &run.output_elements[..]));
            cpu::run_export(manifest, cpu, program, runs, weights).map_err(failed)
        }
        Target::Cuda(_) => on_gpu(cuda::Device::open().map_err(failed)?, program, data, source).await,
        Target::Wasm(_) | Target::Recording => Err(unusable("cannot run", source, "it has no native kernel")),
    }
}

/// A model's names may hold anything, so a character that a file's name may not have becomes an underscore.
fn output_files(tensors: &[Buffer]) -> Result<IndexMap<String, &Buffer>, Error> {
    let mut files = IndexMap::new();
    for tensor in tensors.iter().filter(|tensor| tensor.role == Role::Output) {
        let name =
            tensor.name.replace(|letter: char| letter.is_control() || r#"/\:*?"<>|"#.contains(letter), "_");
        if let Some(other) = files.insert(format!("{name}.npy"), tensor) {
            let (first, second) = (&other.name, &tensor.name);
            return Err(Error::BadInput(format!("`{first}` and `{second}` would both be {name}.npy")));
        }
    }
    Ok(files)
}

/// The length of each ranged size, as the user gives it or as the inputs' shapes have it.
fn lengths(
    manifest: &Manifest,
    inputs: &[(String, PathBuf)],
    given: &[(String, Size)],
) -> Result<Vec<i64>, String> {
    let sizes = manifest.sizes();
    if let Some((name, size)) = given.iter().find(|(name, size)| {
        size.is_ranged() || !sizes.iter().any(|(own, range)| own == name && range.contains(size.ends()[0]))
    }) {
        let known = Vec::from_iter(sizes.iter().map(|(name, size)| format!("{name} = {size}"))).join(", ");
        return Err(format!(
            "`{name}` cannot be {size} in this export, which has {}",
            if known.is_empty() { "no size" } else { &known }
        ));
    }
    let own = Vec::from_iter(
        ranged(&sizes).map(|own| given.iter().rfind(|(name, _)| *name == own.0).unwrap_or(own).1),
    );
    let tensors = manifest.tensors.iter().filter(|tensor| tensor.buffer.role == Role::Input);
    let tensors = tensors.map(|tensor| (&*tensor.buffer.name, &tensor.extents[..]));
    let mut found =
        lengths_of(&narrowed(&sizes, &own), tensors, &Vec::from_iter(inputs), arrays::shape)?.into_iter();
    let length = |((name, _), size): (&(String, Size), Size)| {
        match size {
        Size::Fixed(length) => Ok(length),
        Size::Ranged(..) => found.next().flatten().ok_or_else(|| {
            format!("the inputs' shapes do not settle `{name}`, which is {size}: give every input as a .npy file, or add --size {name}=N")
        }),
    }
    };
    ranged(&sizes).zip(own).map(length).collect()
}

/// The tensors, with their shapes at some lengths.
fn tensors_at(manifest: &Manifest, lengths: &[i64]) -> Option<Vec<Buffer>> {
    let sizes = narrowed(&manifest.sizes(), lengths);
    let shaped = manifest.tensors.iter().map(|tensor| match &tensor.extents[..] {
        [] => Some(tensor.buffer.clone()),
        extents => Some(Buffer { shape: Extent::shape(extents, &sizes)?, ..tensor.buffer.clone() }),
    });
    shaped.collect()
}

/// One array for each input, and each weight that the export does not carry, in declaration order.
fn read_inputs(
    manifest: &Manifest,
    tensors: &[Buffer],
    given: &[(String, PathBuf)],
) -> Result<Vec<Array>, Error> {
    let ports =
        manifest.tensors.iter().zip(tensors).map(|(tensor, Buffer { name, role, dtype, shape, .. })| Port {
            name,
            role: *role,
            dtype: *dtype,
            shape,
            indexes: tensor.indexes,
        });
    let is_wanted =
        |port: &Port| port.role == Role::Input || (port.role == Role::Weight && !manifest.carries_weights);
    let ports = Vec::from_iter(ports.filter(is_wanted));
    let mut arrays = read_arrays("input", &ports, given, arrays::read).map_err(Error::BadInput)?;
    let take = |Port { name, shape, .. }| {
        let missing = || format!("`{name}` of shape {shape:?} is missing: add --input {name}=FILE.npy");
        arrays.remove(name).ok_or_else(|| Error::BadInput(missing()))
    };
    ports.into_iter().map(take).collect()
}

async fn on_gpu(
    device: impl Accelerator,
    program: &Program,
    (runs, weights): (&[Run], Option<&Path>),
    shader: &Path,
) -> Result<Vec<Vec<Array>>, Error> {
    for tensor in &program.buffers {
        device.check_fit(&tensor.name, tensor.bytes).map_err(Error::BadInput)?;
    }
    let open = |path| File::open(path).map_err(|error| unusable("cannot read", path, error));
    let mut file = weights.map(open).transpose()?;
    let carried = |tensor: &Buffer| {
        let weight = weights::read_next(file.as_mut()?, tensor);
        Some(weight.map(Into::into).map_err(|error| format!("{WEIGHTS_FILE}: {error}")))
    };
    crate::measure::execute(&device, program, runs, carried).await.map_err(|failure| match failure.kind {
        FailureKind::CompileError => unusable("cannot compile", shader, failure),
        _ => Error::Other(format!("cannot run {}: {failure}", shader.display())),
    })
}
