//! `stormdrop devices`.

use serde_json::json;

use super::console::print;
use super::workers::{self, DeviceChoice};
use crate::error::Error;
use crate::hardware::{Engine, Hardware, Target};
use crate::measure::remote::protocol::Device;

#[derive(clap::Args)]
pub struct Arguments {
    /// An agent's address, to list its devices instead of this machine's
    agent: Option<String>,
    #[command(flatten)]
    workers: workers::Arguments,
    /// Print them as JSON, with all their parameters
    #[arg(long)]
    json: bool,
}

pub async fn list(Arguments { agent, workers, json }: Arguments) -> Result<(), Error> {
    let device = agent.map_or(Ok(DeviceChoice::Here("cpu")), |address| {
        address.parse().map(DeviceChoice::Agent).map_err(Error::BadInput)
    })?;
    let (_, connectors) = workers.connectors(&[device]).await?;
    let devices = crate::measure::remote::devices(&connectors[0], workers.threads).await?;
    if json {
        return print(json!(devices));
    }
    devices.iter().try_for_each(|Device { id, hardware, unavailable }| match hardware {
        Some(own) => {
            print(format_args!("{id:8}{}\n{:8}{}; {}", own.label(), "", own.driver, parameters(own)))
        }
        None => print(format_args!("{id:8}unavailable: {}", unavailable.as_deref().unwrap_or_default())),
    })
}

fn parameters(hardware: &Hardware) -> String {
    match &hardware.target {
        Target::Recording => String::new(),
        Target::Cpu(cpu) | Target::Wasm(Engine { cpu, .. }) => {
            let caches =
                cpu.cache_bytes.iter().filter(|&&bytes| bytes > 0).map(|bytes| (bytes >> 10).to_string());
            let (threads, bits, caches) =
                (cpu.threads, cpu.vector_bits, caches.collect::<Vec<_>>().join(", "));
            format!("{threads} threads, {bits}-bit vectors, caches of {caches} KiB a thread")
        }
        Target::WebGpu(gpu) | Target::Cuda(gpu) => {
            let (invocations, kib) =
                (gpu.limits.invocations(), gpu.limits.max_compute_workgroup_storage_size >> 10);
            let subgroups =
                gpu.subgroup_size.map(|size| format!(", subgroups of {size}")).unwrap_or_default();
            let f16 = if gpu.f16 { ", f16" } else { "" };
            format!("workgroups of {invocations} with {kib} KiB{subgroups}{f16}")
        }
    }
}
