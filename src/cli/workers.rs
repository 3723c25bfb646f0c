//! Where kernels run: the flags that `tune`, `agent` and `devices` share.

use crate::agent::{Launcher, socket};
use crate::device::webgpu::{self, Device};
use crate::error::Error;
use crate::hardware::Restriction;
use crate::measure::Location;
use crate::measure::remote::protocol::MAX_WORKERS;
use crate::measure::remote::{self, Address, Connector};

#[derive(clap::Args, Default)]
#[group(id = "placement")]
pub struct Arguments {
    /// The full command that starts a worker, such as "srun -u stormdrop worker"; repeat it for more hosts
    #[arg(long = "launch", value_name = "COMMAND")]
    launches: Vec<String>,
    /// How many workers each --launch starts [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(MAX_WORKERS)))]
    workers: Option<u16>,
    /// The threads of a CPU kernel [default: one for each core that the worker may use]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub threads: Option<u32>,
}

/// What `--device` names.
#[derive(Clone, PartialEq)]
pub enum DeviceChoice {
    Here(&'static str),
    Agent(Address),
}

impl Arguments {
    pub fn are_given(&self) -> bool {
        !self.launches.is_empty() || self.workers.is_some()
    }

    pub fn launchers(&self) -> Vec<Launcher> {
        let mut launchers: Vec<_> = self.launches.iter().cloned().map(Launcher::Shell).collect();
        launchers.extend(launchers.is_empty().then_some(Launcher::Local));
        (0..self.workers.unwrap_or(1)).flat_map(|_| launchers.clone()).collect()
    }

    /// WebGPU runs in this process, unless workers are asked for.
    pub fn location<'a>(
        &'a self,
        devices: &'a [DeviceChoice],
        restriction: Option<Restriction>,
    ) -> Location<'a, Error> {
        if devices == [DeviceChoice::Here("webgpu")] && !self.are_given() {
            return Location::Here(Box::pin(open_webgpu(restriction)));
        }
        Location::Workers {
            connectors: Box::pin(self.connectors(devices)),
            threads: self.threads,
            restriction,
        }
    }

    /// The kind of device, and a way to each worker that has one.
    pub async fn connectors(&self, devices: &[DeviceChoice]) -> Result<(String, Vec<Connector>), Error> {
        if let [DeviceChoice::Here(device)] = devices {
            return Ok((device.to_string(), self.launchers().iter().map(Launcher::connector).collect()));
        }
        if self.are_given() {
            return Err(Error::BadInput(
                "an agent starts its own workers: give it --launch and --workers".into(),
            ));
        }
        let agent = |device: &DeviceChoice| {
            if let DeviceChoice::Agent(address) = device { Some(address.clone()) } else { None }
        };
        let agents: Option<Vec<_>> = devices.iter().map(agent).collect();
        let agents = agents.ok_or(Error::BadInput("--device is repeated only for agents".into()))?;
        Ok((agents[0].device.clone(), remote::connectors(&agents, socket::connect).await?))
    }
}

impl DeviceChoice {
    /// Clap does not parse this, as its error message would repeat an address and its token.
    pub fn read(text: &str) -> Result<DeviceChoice, Error> {
        match ["webgpu", "cpu", "cuda"].into_iter().find(|device| device.eq_ignore_ascii_case(text)) {
            Some(device) => Ok(DeviceChoice::Here(device)),
            None if text.eq_ignore_ascii_case("wasm") => Err(Error::BadInput(
                "wasm needs a JavaScript engine, so tune for it in the page, or with the JS API under Node"
                    .into(),
            )),
            None if text.contains([':', '?']) => {
                text.parse().map(DeviceChoice::Agent).map_err(Error::BadInput)
            }
            None => Err(Error::BadInput(format!(
                "there is no device `{text}`; use webgpu, cpu, cuda or an agent's address"
            ))),
        }
    }
}

pub async fn open_webgpu(restriction: Option<Restriction>) -> Result<Device, Error> {
    webgpu::open(restriction).await.map_err(Error::Other)
}
