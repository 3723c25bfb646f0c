//! What to tune: a built-in workload or a file.

use std::path::Path;

use super::{Error, files};
use crate::workload::{self, EXAMPLES, Workload};

/// The workload, and its text.
pub fn load(target: &Path, sizes: &[(String, i64)]) -> Result<(Workload, String), Error> {
    let text = text(target)?;
    let workload = workload::parse(&text, sizes).map_err(|error| {
        let rendered = error.render(&target.to_string_lossy(), &text);
        Error::BadInput(rendered.trim_start_matches("error: ").into())
    })?;
    Ok((workload, text))
}

pub fn built_in_names() -> String {
    EXAMPLES.map(|(name, _)| name).join(", ")
}

fn text(target: &Path) -> Result<String, Error> {
    if let Some((_, text)) = EXAMPLES.iter().find(|(name, _)| target.as_os_str() == *name) {
        return Ok((*text).into());
    }
    let extension = target.extension().map(|extension| extension.to_string_lossy().to_lowercase());
    let kind = match extension.as_deref() {
        Some("onnx") => "ONNX models",
        Some("wgsl" | "c" | "cu") => "kernel templates",
        Some("csv" | "json" | "gz") => "recordings",
        None if !target.exists() => {
            let (target, names) = (target.display(), built_in_names());
            return Err(Error::BadInput(format!(
                "`{target}` is neither a file nor a built-in workload ({names})"
            )));
        }
        _ => return files::read_text(target),
    };
    let cause = format!("this version does not tune {kind}, only .drop files and built-in workloads");
    Err(files::unusable("cannot tune", target, cause))
}
