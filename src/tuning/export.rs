//! A tuning's result as files.

use std::collections::BTreeMap;

use serde_json::json;

use super::{Fallback, Tuned, WINNERS_FILE, Winners};
use crate::emit::{self, Export, MANIFEST_FILE};
use crate::hardware::{Hardware, Target};
use crate::program::{Program, Weights};
use crate::space::Space;
use crate::subject::Subject;
use crate::template;

/// What the export of a workload or a network is made from.
pub(super) struct Generated<'a> {
    pub subject: &'a Subject,
    pub hardware: &'a Hardware,
    pub program: &'a Program,
    pub seconds: f64,
    pub fallback: Option<&'a Fallback>,
    pub prefix: &'a str,
    pub weights: Option<Weights>,
}

impl Generated<'_> {
    pub fn files(&self) -> BTreeMap<String, String> {
        let Generated { subject, hardware, program, seconds, fallback, prefix, weights } = *self;
        let (sizes, subject) = (&subject.sizes(), subject.as_exported().expect("it has a program"));
        let appends = if let Subject::Network(network) = &subject { network.appended_rows() } else { None };
        // Only a network has inputs that are indices, and its inputs are its first tensors.
        let inputs = subject.ports().0.into_iter().enumerate();
        let export = Export {
            program,
            hardware,
            sizes,
            seconds: Some(seconds),
            prefix,
            weights,
            indexes: &Vec::from_iter(inputs.filter_map(|(at, port)| Some((at, port.indexes?)))),
            extents: &Vec::from_iter(subject.extents().into_iter().map(|(_, extents)| extents)),
            appends: appends.as_ref(),
            fallback: fallback.map(|own| (&own.program, own.seconds)),
        };
        let winners = serde_json::to_string_pretty(&Winners::of(self)).expect("its keys are strings");
        export.files().into_iter().chain([(WINNERS_FILE.into(), winners + "\n")]).collect()
    }
}

impl Tuned {
    /// Its fallback, unless the program that it ended with runs on every device itself.
    pub fn needed_fallback(&self, subject: &Subject) -> Option<&Fallback> {
        let least = subject.fallback_hardware(&self.hardware)?;
        self.fallback.as_deref().filter(|_| !self.program.fits(&least.target))
    }

    /// The files of its export, by name. `prefix` is that of a generated kernel's functions,
    /// and `weights` are a network's.
    pub fn export(
        &self,
        subject: &Subject,
        prefix: &str,
        weights: Option<Weights>,
    ) -> BTreeMap<String, String> {
        let (Tuned { program, hardware, best, .. }, sizes) = (self, &subject.sizes());
        let mut files = BTreeMap::new();
        match subject {
            Subject::Workload(_) | Subject::Network(_) => {
                let (fallback, seconds) = (self.needed_fallback(subject), best.seconds);
                return Generated { subject, hardware, program, seconds, fallback, prefix, weights }.files();
            }
            Subject::Template(template) => {
                let point = template.point(&best.parameters).expect("the winner is of this space");
                files.insert(emit::source_file(&hardware.target).into(), template.domain.source(&point));
            }
            Subject::Recording(_) => {}
        }
        let grids: Vec<_> = program.launches.iter().map(|launch| launch.workgroups).collect();
        let mut manifest = json!({
            "format": emit::FIXED_FORMAT,
            "kind": subject.kind(),
            "target": hardware.target.name(),
            "device": hardware,
            "sizes": BTreeMap::from_iter(sizes.iter().cloned()),
            "schedule": best.parameters,
            "time": best.seconds,
        });
        if hardware.target != Target::Recording {
            manifest["dispatches"] = json!(grids);
        }
        if let Some(cpu) = hardware.cpu() {
            manifest["cflags"] =
                json!([emit::template_cflags(cpu), template::OpenMp::of(&program.source).flags()].concat());
        }
        files.insert(MANIFEST_FILE.into(), format!("{manifest:#}\n"));
        files
    }
}
