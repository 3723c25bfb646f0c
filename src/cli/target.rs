//! What to tune and where: the arguments that the commands which measure kernels share.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::console::say;
use super::export::{OWNER, STATE};
use super::output::{create_directory, unwritable};
use super::resume::short_hash;
use super::workers::{self, DeviceChoice};
use super::{files, model, restriction};
use crate::error::Error;
use crate::graph::{Imported, zoo};
use crate::hardware::Restriction;
use crate::measure::AnyMeasurer;
use crate::subject::{Kind, Subject, built_in, built_in_names};
use crate::template::{self, Files, t1};
use crate::tuning::{self, Host, Options, Sizes};
use crate::workload;

/// A size's name, and its value.
type Size = (String, workload::Size);

#[derive(clap::Args)]
#[group(id = "subject")]
#[command(after_help = format!("Built-in targets: {}", built_in_names()))]
pub struct Arguments {
    /// A built-in name, a .drop file, an .onnx model, a template (.wgsl, .c, .cu), Kernel Tuner's T1 (.json)
    /// or a recording (.csv, .json, .gz)
    pub target: PathBuf,
    #[command(flatten)]
    pub options: TargetOptions,
}

#[derive(clap::Args, Default)]
pub struct TargetOptions {
    /// webgpu, cpu, cuda or an agent's address; repeat it for several agents of the same hardware
    /// [default: webgpu, or what a template's language needs]
    #[arg(long = "device", value_name = "DEVICE")]
    pub devices: Vec<String>,
    /// In place of webgpu, as the Python package has another default
    #[arg(long, hide = true, value_parser = ["cpu"])]
    pub default_device: Option<String>,
    #[command(flatten)]
    pub workers: workers::Arguments,
    #[command(flatten)]
    pub restriction: restriction::Arguments,
    /// Override one of the target's sizes, or set a model's dynamic dimension; N may be a range, such as 1..=512
    #[arg(long = "size", value_name = "NAME=N", value_parser = parse_size)]
    pub sizes: Vec<Size>,
    /// Tune a language model that has past_key_values, and keep its cache of up to N tokens in the export
    #[arg(long, value_name = "N")]
    pub context: Option<i64>,
    /// Whether a model's missing weights are an error. They make no difference to a command that only measures.
    #[arg(skip)]
    pub needs_weights: bool,
}

pub struct LoadedSubject<'a> {
    pub subject: Subject,
    /// Only a network has this.
    pub imported: Option<Imported>,
    /// The files that it was read from.
    pub inputs: Vec<PathBuf>,
    pub restriction: Option<Restriction>,
    /// The file that has the text.
    path: PathBuf,
    workers: &'a workers::Arguments,
    text: String,
    files: Files,
    devices: Vec<DeviceChoice>,
}

impl TargetOptions {
    pub fn load(&self, path: &Path) -> Result<LoadedSubject<'_>, Error> {
        let mut devices =
            self.devices.iter().map(|device| DeviceChoice::read(device)).collect::<Result<Vec<_>, _>>()?;
        let mut inputs = vec![path.into()];
        let imported = model::load(path, (&self.sizes, self.context), self.needs_weights, &mut inputs)?;
        let (subject, text, files) = match &imported {
            Some(imported) => (Subject::Network(imported.network.clone()), String::new(), Files::new()),
            None => read_subject(path, &self.sizes, &mut inputs)?,
        };
        if devices.is_empty() {
            devices.push(DeviceChoice::read(
                subject.device().or(self.default_device.as_deref()).unwrap_or("webgpu"),
            )?);
        }
        let source = inputs[inputs.len() - 1].clone();
        inputs.extend(files.keys().map(|name| path.with_file_name(name)));
        let (workers, restriction) = (&self.workers, self.restriction.read()?);
        Ok(LoadedSubject {
            subject,
            imported,
            inputs,
            restriction,
            path: source,
            workers,
            text,
            files,
            devices,
        })
    }
}

impl Arguments {
    pub fn load(&self) -> Result<LoadedSubject<'_>, Error> {
        self.options.load(&self.target)
    }
}

/// Where results go unless the user says. The first target of a name gets the plain name, and others add a hash.
pub fn default_out(target: &Path, suffix: &str) -> Result<PathBuf, Error> {
    let (name, owner) = (target.file_prefix().unwrap_or_default().to_string_lossy(), identity(target));
    let [plain, hashed] = [format!("{name}{suffix}"), format!("{name}-{owner}{suffix}")]
        .map(|name| Path::new("stormdrop-out").join(name));
    if hashed.exists() {
        return Ok(hashed);
    }
    let (state, mark) = (plain.join(STATE), plain.join(STATE).join(OWNER));
    if !mark.exists() {
        create_directory(&state)?;
        let mut file = tempfile::NamedTempFile::new_in(&state).map_err(|error| unwritable(&mark, error))?;
        file.write_all(owner.as_bytes()).map_err(|error| unwritable(&mark, error))?;
        // Of two that start at once, one wins.
        _ = file.persist_noclobber(&mark);
    }
    if fs::read_to_string(&mark).is_ok_and(|first| first == owner) {
        return Ok(plain);
    }
    say(format_args!("{} is another target's, so this one gets {}", plain.display(), hashed.display()));
    Ok(hashed)
}

/// A hash that stays the same however the path is spelt, and wherever the working directory is moved to.
fn identity(target: &Path) -> String {
    let name = target.to_string_lossy();
    if built_in(&name).is_some() || zoo::names().any(|known| known == name) {
        return short_hash(&format!("built-in {name}"));
    }
    // The file itself may be a link into a download cache, which changes with each revision.
    let [directory, here] = [Ok(target.with_file_name(".")), env::current_dir()]
        .map(|path| path.and_then(fs::canonicalize).unwrap_or_default());
    let directory = directory.strip_prefix(here).unwrap_or(&directory);
    let path = directory.join(target.file_name().unwrap_or_default());
    short_hash(&path.to_string_lossy())
}

impl LoadedSubject<'_> {
    pub async fn open(&self, seed: u64, host: &impl Host) -> Result<Vec<AnyMeasurer>, Error> {
        self.open_with(&Options { seed, ..Options::default() }, host).await
    }

    pub async fn open_with(&self, options: &Options, host: &impl Host) -> Result<Vec<AnyMeasurer>, Error> {
        let location = self.workers.location(&self.devices, self.restriction);
        let test_data = (options.seed, &options.inputs);
        location.open(&self.subject, &self.text, &self.files, test_data, host.observer()).await
    }

    /// Adopts the sizes that a schedule was made for, except those that the user `gave`. Returns those that it adopted.
    pub fn take_sizes(&mut self, wanted: &Sizes, gave: &[Size]) -> Result<Vec<Size>, Error> {
        if self.imported.is_some() {
            return Ok(Vec::new());
        }
        let read = |sizes: &[Size]| Subject::read(self.subject.kind(), &self.text, sizes, &self.files);
        let (mut taken, is_given) = (Vec::new(), |name: &String| gave.iter().any(|(given, _)| given == name));
        for (name, _) in &self.subject.sizes() {
            match wanted.get(name).map(Vec::from_iter).as_deref() {
                // A size that is computed from earlier ones stays computed, so that the user's sizes change it too.
                Some(&[&size]) => {
                    let size = (name.clone(), size.into());
                    let follows = read(&taken).is_ok_and(|so_far| so_far.sizes().contains(&size));
                    taken.extend((!follows).then_some(size));
                }
                Some([a, b, ..]) if !is_given(name) => {
                    return Err(Error::BadInput(format!(
                        "the schedules were made for both {name}={a} and {name}={b}: choose with --size {name}=N"
                    )));
                }
                _ => {}
            }
        }
        taken.retain(|(name, _)| !is_given(name));
        if !taken.is_empty() {
            let subject = read(&[&taken, gave].concat());
            self.subject = subject.map_err(|error| located(error, &self.path, &self.text))?;
        }
        Ok(taken)
    }

    pub fn is_on_agent(&self) -> bool {
        matches!(self.devices[0], DeviceChoice::Agent(_))
    }

    /// Puts the user's name for a template in place of the one that the compiler saw.
    pub fn explain(&self, error: tuning::Error) -> Error {
        let name = self.path.display();
        match (matches!(error, tuning::Error::DefaultFails(_)), Error::from(error)) {
            (true, Error::BadInput(message)) => {
                let message = message.replace("kernel.c:", &format!("{name}:"));
                let message = message.replace("kernel.cu(", &format!("{name}("));
                Error::BadInput(format!("{name}: {message}"))
            }
            (_, error) => error,
        }
    }
}

/// Also gives the subject's text, and the files that the text names. A T1 description's kernel is added to `inputs`.
fn read_subject(
    path: &Path,
    sizes: &[Size],
    inputs: &mut Vec<PathBuf>,
) -> Result<(Subject, String, Files), Error> {
    let (mut kind, mut text) = read(path)?;
    if t1::is_one(&text) {
        let refusal = |cause| files::unusable("cannot use the T1 description", path, cause);
        let description = t1::Description::read(&text).map_err(refusal)?;
        // Kernel Tuner looks in the folder above too.
        let name = description.kernel_file();
        let (beside, above) = (path.with_file_name(name), path.with_file_name("..").join(name));
        let kernel = if !beside.exists() && above.exists() { above } else { beside };
        (kind, text) = (Kind::Template, description.template(&files::read_text(&kernel)?).map_err(refusal)?);
        inputs.push(kernel);
    }
    let read_beside = |name: &str| {
        let path = path.with_file_name(name);
        Ok((name.into(), fs::read(&path).map_err(|error| files::unusable("cannot read", &path, error))?))
    };
    let named = if kind == Kind::Template { template::files(&text) } else { Vec::new() };
    let files = named.into_iter().map(read_beside).collect::<Result<_, Error>>()?;
    let subject = Subject::read(kind, &text, sizes, &files).map_err(|error| located(error, path, &text))?;
    Ok((subject, text, files))
}

/// Shows where in the text the error is.
fn located(error: workload::Error, path: &Path, text: &str) -> Error {
    Error::BadInput(error.render(&path.to_string_lossy(), text).trim_start_matches("error: ").into())
}

fn read(target: &Path) -> Result<(Kind, String), Error> {
    if let Some(text) = target.to_str().and_then(built_in) {
        return Ok((Kind::of(text), text.into()));
    }
    let kind = match files::extension(target).as_str() {
        "drop" => Some(Kind::Workload),
        "wgsl" | "c" | "cu" => Some(Kind::Template),
        "csv" | "tsv" | "json" => Some(Kind::Recording),
        "" if !target.exists() => {
            let (target, names) = (target.display(), built_in_names());
            let message = format!("`{target}` is neither a file nor a built-in workload ({names})");
            return Err(Error::BadInput(message));
        }
        _ => None,
    };
    files::refuse_unsupported(target)?;
    let text = files::read_text(target)?;
    Ok((kind.unwrap_or_else(|| Kind::of(&text)), text))
}

pub fn parse_size(text: &str) -> Result<Size, String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=N, such as M=256")?;
    Ok((name.trim().into(), value.parse()?))
}
