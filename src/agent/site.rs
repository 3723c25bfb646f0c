//! Opening a subject's measurers, wherever a shell finds a device.

use futures_util::future::LocalBoxFuture;

use super::protocol::Open;
use super::{Anywhere, ConnectError, Dial, Remote};
use crate::device::webgpu::Device;
use crate::template::Files;
use crate::tuning::{self, GpuMeasurer, Host, Replay, Subject};

/// A way to a device, which is not taken for a recording. `E` is the shell's error.
pub enum Site<'a, E> {
    Here(LocalBoxFuture<'a, Result<Device, E>>),
    Workers {
        /// The kind of device, and a way to each worker that has one.
        dials: LocalBoxFuture<'a, Result<(String, Vec<Dial>), E>>,
        threads: Option<u32>,
    },
}

impl<E: From<tuning::Error> + From<ConnectError>> Site<'_, E> {
    /// `subject` was read from `text` and `files`. This waits for the first worker, unless the host tires of it.
    pub async fn open(
        self,
        subject: &Subject,
        text: &str,
        files: &Files,
        seed: u64,
        host: &impl Host,
    ) -> Result<Vec<Anywhere>, E> {
        match (subject.opening(text), self) {
            ((Subject::Recording(recording), _), _) => {
                Ok(vec![Anywhere::Replay(Replay::new(recording, seed))])
            }
            ((subject, _), Site::Here(device)) => {
                let measurer = GpuMeasurer::new(device.await?, subject, seed).map_err(tuning::Error::from)?;
                Ok(vec![Anywhere::Here(measurer.into())])
            }
            ((subject, text), Site::Workers { dials, threads }) => {
                let connecting = async {
                    let (device, dials) = dials.await?;
                    subject.check_device(&device).map_err(tuning::Error::from)?;
                    let open = Open::new(&device, threads, text, subject, seed).with_files(files);
                    let remotes = Remote::connect(dials, open).await?;
                    Ok(remotes.into_iter().map(|remote| Anywhere::Remote(remote.into())).collect())
                };
                tuning::unless_stopped(connecting, host).await?
            }
        }
    }
}
