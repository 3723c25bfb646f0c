//! Opens a subject's measurers, on a device in this process or on workers.

use std::pin::pin;
use std::rc::Rc;

use futures_timer::Delay;
use futures_util::future::{LocalBoxFuture, select};

use super::remote::protocol::Open;
use super::remote::{ConnectError, Connector, Remote};
use super::{AcceleratorMeasurer, AnyMeasurer, Observer, POLL_INTERVAL, Replay};
#[cfg(target_arch = "wasm32")]
use crate::device::wasm;
use crate::device::webgpu::Device;
use crate::hardware::{Restriction, Unsupported};
use crate::subject::{Arrays, Kind, Subject};
use crate::template::Files;

/// Where the device is. A recording needs none, so nothing is opened for one. `E` is the caller's error.
pub enum Location<'a, E> {
    Here(LocalBoxFuture<'a, Result<Device, E>>),
    #[cfg(target_arch = "wasm32")]
    Wasm(LocalBoxFuture<'a, Result<wasm::Device, E>>),
    Workers {
        /// The kind of device, and a connector for each worker that has one.
        connectors: LocalBoxFuture<'a, Result<(String, Vec<Connector>), E>>,
        threads: Option<u32>,
        restriction: Option<Restriction>,
    },
}

impl<E: From<Unsupported> + From<ConnectError>> Location<'_, E> {
    /// `subject` was read from `text` and `files`. This waits for the first worker, unless the observer stops it.
    pub async fn open(
        self,
        subject: &Subject,
        text: &str,
        files: &Files,
        (seed, inputs): (u64, &Rc<Arrays>),
        observer: Observer,
    ) -> Result<Vec<AnyMeasurer>, E> {
        // A network opens with its first task, to which the network's inputs do not belong.
        let inputs = &if subject.kind() == Kind::Network { Rc::default() } else { inputs.clone() };
        match (subject.opening(text), self) {
            ((Subject::Recording(recording), _), _) => {
                Ok(vec![AnyMeasurer::Replay(Replay::new(recording, seed))])
            }
            ((subject, _), Location::Here(device)) => {
                let measurer = AcceleratorMeasurer::new(device.await?, &subject, seed, inputs)?;
                Ok(vec![AnyMeasurer::Here(measurer.into())])
            }
            #[cfg(target_arch = "wasm32")]
            ((subject, _), Location::Wasm(device)) => {
                let measurer = AcceleratorMeasurer::new(device.await?, &subject, seed, inputs)?;
                Ok(vec![AnyMeasurer::Wasm(measurer.into())])
            }
            ((subject, text), Location::Workers { connectors, threads, restriction }) => {
                let connecting = async {
                    let (device, connectors) = connectors.await?;
                    subject.check_device(&device)?;
                    if restriction.is_some() && device != "webgpu" {
                        return Err(Unsupported(format!(
                            "limits and features are WebGPU's, and the device is {device}"
                        ))
                        .into());
                    }
                    let open = Open::new(&device, threads, text, &subject, seed, inputs).with_files(files);
                    let open = Open { restriction, ..open };
                    let remotes = Remote::connect(connectors, open, observer.clone()).await?;
                    Ok(remotes.into_iter().map(|remote| AnyMeasurer::Remote(remote.into())).collect())
                };
                let watching = async {
                    while !(observer.should_stop)() {
                        Delay::new(POLL_INTERVAL).await;
                    }
                    Err(ConnectError::Unavailable("nothing was measured: it was asked to stop".into()).into())
                };
                select(pin!(connecting), pin!(watching)).await.factor_first().0
            }
        }
    }
}
