//! The flags that make a WebGPU device stand in for a lesser one.

use std::collections::BTreeMap;

use crate::error::Error;
use crate::hardware::{Limits, Restriction};

#[derive(clap::Args, Default)]
#[group(id = "restriction")]
pub struct Arguments {
    /// Use only WebGPU's default limits, or these in place of some, such as maxComputeWorkgroupStorageSize=32768
    #[arg(long, value_name = "default|NAME=N,...", value_delimiter = ',', value_parser = parse_limit)]
    limits: Vec<Option<(String, u64)>>,
    /// Use only these of WebGPU's features: none, shader-f16 or subgroups
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = parse_feature)]
    features: Vec<String>,
}

impl Arguments {
    /// If either flag is given, whatever they leave out is as on a default device.
    pub fn read(&self) -> Result<Option<Restriction>, Error> {
        let limits = BTreeMap::from_iter(self.limits.iter().flatten().cloned());
        let is_given = !(self.limits.is_empty() && self.features.is_empty());
        let restriction = is_given.then(|| Restriction::new(&limits, &self.features)).transpose();
        restriction.map_err(|cause| Error::BadInput(format!("--limits: {cause}")))
    }
}

fn parse_limit(text: &str) -> Result<Option<(String, u64)>, String> {
    if text.trim() == "default" {
        return Ok(None);
    }
    let (name, value) = text.split_once('=').ok_or("expected `default`, or NAME=N")?;
    let known = serde_json::json!(Limits::default());
    if known.get(name.trim()).is_none() {
        let names = Vec::from_iter(known.as_object().into_iter().flatten().map(|(name, _)| name.as_str()));
        return Err(format!("the limits that bear on a kernel are {}", names.join(", ")));
    }
    let value = value.trim().parse().map_err(|_| format!("`{value}` is not a whole number"))?;
    Ok(Some((name.trim().into(), value)))
}

fn parse_feature(text: &str) -> Result<String, String> {
    let is_known = text.trim() == "none" || Restriction::FEATURES.contains(&text.trim());
    is_known
        .then(|| text.trim().into())
        .ok_or(format!("expected none, {}", Restriction::FEATURES.join(" or ")))
}
