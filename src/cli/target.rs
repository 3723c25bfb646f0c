//! What to tune and where: the arguments that `tune` and `compare` share.

use std::fs;
use std::path::{Path, PathBuf};

use super::model::Absent;
use super::workers::{self, Place};
use super::{Error, files, model, open_device};
use crate::agent::{Anywhere, Site};
use crate::graph::Imported;
use crate::template::{self, Files};
use crate::tuning::{self, Host, Kind, Options, Subject, built_in, built_in_names};

#[derive(clap::Args)]
#[group(id = "subject")]
#[command(after_help = format!("Built-in targets: {}", built_in_names()))]
pub struct Arguments {
    /// A built-in name, a .drop file, an .onnx model, a template (.wgsl, .c, .cu) or a recording (.csv, .json, .gz)
    pub target: PathBuf,
    #[command(flatten)]
    setting: Setting,
}

#[derive(clap::Args)]
pub struct Setting {
    /// webgpu, cpu, cuda or an agent's address; repeat it for several agents of the same hardware
    /// [default: webgpu, or what a template's language needs]
    #[arg(long = "device", value_name = "DEVICE")]
    pub devices: Vec<String>,
    #[command(flatten)]
    workers: workers::Arguments,
    /// Override one of the target's sizes, or fix a model's dynamic dimension
    #[arg(long = "size", value_name = "NAME=N", value_parser = parse_size)]
    pub sizes: Vec<(String, i64)>,
}

pub struct Target<'a> {
    pub subject: Subject,
    /// Of a network.
    pub imported: Option<Imported>,
    path: &'a Path,
    workers: &'a workers::Arguments,
    text: String,
    files: Files,
    places: Vec<Place>,
}

impl Setting {
    /// For commands that only measure, to which a model's weights make no difference.
    pub fn load<'a>(&'a self, path: &'a Path) -> Result<Target<'a>, Error> {
        self.load_with(path, Absent::Randomise)
    }

    fn load_with<'a>(&'a self, path: &'a Path, absent: Absent) -> Result<Target<'a>, Error> {
        let mut places =
            self.devices.iter().map(|device| Place::read(device)).collect::<Result<Vec<_>, _>>()?;
        let imported = model::load(path, &self.sizes, absent)?;
        let (subject, text, files) = match &imported {
            Some(Imported { network, .. }) => {
                (Subject::Network(network.clone()), String::new(), Files::new())
            }
            None => read_subject(path, &self.sizes)?,
        };
        places.extend(places.is_empty().then(|| Place::Here(subject.device().unwrap_or("webgpu"))));
        Ok(Target { subject, imported, path, workers: &self.workers, text, files, places })
    }
}

impl Arguments {
    pub fn load(&self) -> Result<Target<'_>, Error> {
        self.setting.load(&self.target)
    }

    pub fn load_with(&self, absent: Absent) -> Result<Target<'_>, Error> {
        self.setting.load_with(&self.target, absent)
    }

    /// Where results go unless the user says.
    pub fn usual_out(&self, suffix: &str) -> PathBuf {
        let name = self.target.file_prefix().unwrap_or_default().to_string_lossy();
        Path::new("stormdrop-out").join(format!("{name}{suffix}"))
    }
}

impl Target<'_> {
    pub async fn open(&self, seed: u64, host: &impl Host) -> Result<Vec<Anywhere>, Error> {
        self.open_with(&Options { seed, ..Options::default() }, host).await
    }

    pub async fn open_with(&self, options: &Options, host: &impl Host) -> Result<Vec<Anywhere>, Error> {
        let site = if self.places == [Place::Here("webgpu")] && !self.workers.are_given() {
            Site::Here(Box::pin(open_device()))
        } else {
            Site::Workers { dials: Box::pin(self.workers.dials(&self.places)), threads: self.workers.threads }
        };
        site.open(&self.subject, &self.text, &self.files, options, host).await
    }

    pub fn is_on_agent(&self) -> bool {
        matches!(self.places[0], Place::Agent(_))
    }

    /// With the user's name for a template in place of the compiler's.
    pub fn explain(&self, error: tuning::Error) -> Error {
        let name = self.path.display();
        match (matches!(error, tuning::Error::DefaultFails(_)), Error::from(error)) {
            (true, Error::BadInput(message)) => {
                let message = message
                    .replace("kernel.c:", &format!("{name}:"))
                    .replace("kernel.cu(", &format!("{name}("));
                Error::BadInput(format!("{name}: {message}"))
            }
            (_, error) => error,
        }
    }
}

/// With its text, and the files that that names.
fn read_subject(path: &Path, sizes: &[(String, i64)]) -> Result<(Subject, String, Files), Error> {
    let (kind, text) = read(path)?;
    let read_beside = |name: &str| {
        let path = path.with_file_name(name);
        Ok((name.into(), fs::read(&path).map_err(|error| files::unusable("cannot read", &path, error))?))
    };
    let named = if kind == Kind::Template { template::files(&text) } else { Vec::new() };
    let files = named.into_iter().map(read_beside).collect::<Result<_, Error>>()?;
    let subject = Subject::read(kind, &text, sizes, &files).map_err(|error| {
        Error::BadInput(error.render(&path.to_string_lossy(), &text).trim_start_matches("error: ").into())
    })?;
    Ok((subject, text, files))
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
            return Err(Error::BadInput(format!(
                "`{target}` is neither a file nor a built-in workload ({names})"
            )));
        }
        _ => None,
    };
    let text = files::read_text(target)?;
    Ok((kind.unwrap_or_else(|| Kind::of(&text)), text))
}

fn parse_size(text: &str) -> Result<(String, i64), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=N, such as M=256")?;
    let value =
        value.trim().parse().map_err(|_| format!("`{value}` is not a whole number of a usable size"))?;
    Ok((name.trim().into(), value))
}
