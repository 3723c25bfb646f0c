//! The client's side: a worker as a measurer.

use std::pin::pin;
use std::time::Duration;

use futures_timer::Delay;
use futures_util::future::{Either, select, select_ok};

use super::protocol::{self, Device, HEARTBEAT, Kernel, MAX_BATCH, Open, Reply, Request, VERSION};
use super::{Dial, Link};
use crate::hardware::{Hardware, Target};
use crate::lower::Unfit;
use crate::program::Program;
use crate::record::{Failure, FailureKind, Verdict, source_hash};
use crate::tuning::{Job, Measurer, Workshop};

/// The seconds before each further attempt to reach a worker that went away. An attempt that is
/// waiting in a queue has no limit.
const PAUSES: [f64; 10] = [0.1, 0.2, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 15.0, 15.0];

/// A worker that misses this many heartbeats is given up.
const MISSED_BEATS: u32 = 8;

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The request is at fault.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Unreachable(String),
}

pub struct Remote {
    dial: Dial,
    open: Open,
    /// Absent once the worker has gone away.
    link: Option<Link>,
    /// The link has yet to answer an `open`.
    is_opening: bool,
    /// What the link was told to open is no longer what is wanted.
    is_stale: bool,
    hardware: Hardware,
    /// Why it is of no more use.
    unavailable: Option<String>,
}

impl Remote {
    /// Opens a workload on all the workers, and waits for one of them, which comes first.
    pub async fn connect(dials: Vec<Dial>, open: Open) -> Result<Vec<Remote>, ConnectError> {
        let mut links: Vec<_> = dials.iter().map(|dial| opening(dial, &open)).collect();
        let attempts = links
            .iter_mut()
            .enumerate()
            .map(|(at, slot)| Box::pin(async move { Ok((at, opened(slot).await?)) }));
        let (first, hardware) = select_ok(attempts).await.map(|(first, _)| first)?;
        let remote = |(dial, link)| Remote {
            dial,
            open: open.clone(),
            link,
            is_opening: true,
            is_stale: false,
            hardware: hardware.clone(),
            unavailable: None,
        };
        let mut remotes: Vec<_> = dials.into_iter().zip(links).map(remote).collect();
        remotes[..=first].rotate_right(1);
        remotes[0].is_opening = false;
        Ok(remotes)
    }

    async fn ask(&mut self, request: Request) -> Result<Reply, Failure> {
        if self.is_stale || self.is_opening {
            self.reopen().await?;
        }
        let link = self.link.as_mut().ok_or_else(|| lost("it is not connected"))?;
        link.outlet.send(protocol::text(&request));
        match prompt_reply(link).await {
            Ok(Reply::Failed { failure }) => Err(failure),
            Ok(Reply::Refused { reason }) => Err(Failure { kind: FailureKind::Illegal, message: reason }),
            Ok(Reply::Unavailable { reason }) => {
                self.unavailable = Some(reason.clone());
                Err(self.disconnect(reason))
            }
            Err(cause) => Err(self.disconnect(cause)),
            Ok(reply) => Ok(reply),
        }
    }

    /// Has the worker open what is wanted now, over a new link if it has none. It may be abandoned at any point.
    async fn catch_up(&mut self) -> Result<(), ConnectError> {
        loop {
            match &mut self.link {
                None => self.link = opening(&self.dial, &self.open),
                Some(_) if self.is_opening => {
                    let hardware = opened(&mut self.link).await?;
                    self.is_opening = false;
                    if hardware != self.hardware {
                        self.link = None;
                        let [found, wanted] = [&hardware, &self.hardware].map(Hardware::fingerprint);
                        return Err(ConnectError::Unavailable(format!(
                            "its hardware ({found}) is not that of this tuning ({wanted})"
                        )));
                    }
                    continue;
                }
                Some(link) if self.is_stale => {
                    link.outlet.send(protocol::text(&Request::Open(self.open.clone())))
                }
                Some(_) => return Ok(()),
            }
            (self.is_opening, self.is_stale) = (true, false);
        }
    }

    fn disconnect(&mut self, cause: impl std::fmt::Display) -> Failure {
        self.link = None;
        lost(cause)
    }
}

impl Measurer for Remote {
    type Kernel = Kernel;

    fn is_isolated(&self) -> bool {
        true
    }

    fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    async fn anticipate(&mut self, programs: &[&Program]) -> Result<(), Failure> {
        let kernels = programs.iter().take(MAX_BATCH).map(|program| kernel(program)).collect();
        match self.ask(Request::Compile { kernels }).await {
            Err(failure) if failure.kind == FailureKind::DeviceLost => Err(failure),
            // Any other fault shows again when its kernel is loaded.
            _ => Ok(()),
        }
    }

    async fn load(&mut self, program: &Program, hopeless: Option<f64>) -> Result<Kernel, Failure> {
        self.ask(Request::Load { kernel: kernel(program), hopeless }).await?;
        Ok(kernel(program))
    }

    async fn check(&mut self, kernel: &mut Kernel) -> Result<Verdict, Failure> {
        match self.ask(Request::Check { kernel: kernel.clone() }).await? {
            Reply::Checked { verdict } => Ok(verdict),
            other => Err(self.disconnect(unexpected(&other))),
        }
    }

    async fn time(&mut self, kernel: &mut Kernel) -> Result<f64, Failure> {
        match self.ask(Request::Time { kernel: kernel.clone() }).await? {
            Reply::Timed { seconds } if seconds.is_normal() && seconds > 0.0 => Ok(seconds),
            other => Err(self.disconnect(unexpected(&other))),
        }
    }

    async fn reopen(&mut self) -> Result<(), Failure> {
        if let Some(reason) = &self.unavailable {
            return Err(lost(reason));
        }
        let mut pauses = PAUSES.into_iter();
        loop {
            match (self.catch_up().await, pauses.next()) {
                (Ok(()), _) => return Ok(()),
                (Err(ConnectError::Unreachable(_)), Some(pause)) => {
                    Delay::new(Duration::from_secs_f64(pause)).await
                }
                (Err(error), _) => return Err(lost(self.unavailable.insert(error.to_string()))),
            }
        }
    }
}

impl Workshop for Remote {
    fn turn_to(&mut self, Job { subject, text, cold_bytes, seed, inputs }: &Job) -> Result<(), Unfit> {
        let open = Open::new(&self.open.device, self.open.threads, text, subject, *seed).with_inputs(inputs);
        (self.open, self.is_stale) = (Open { cold_bytes: *cold_bytes, ..open }, true);
        Ok(())
    }
}

pub async fn devices(dial: &Dial, threads: Option<u32>) -> Result<Vec<Device>, ConnectError> {
    let mut link = dial();
    link.outlet.send(protocol::text(&Request::Devices { protocol: VERSION, threads }));
    match answer(&mut link).await? {
        Reply::Devices { devices } => Ok(devices),
        other => Err(ConnectError::Unavailable(unexpected(&other))),
    }
}

pub(super) async fn next_reply(link: &mut Link) -> Result<Reply, String> {
    match serde_json::from_str(&link.receive().await?) {
        Ok(Reply::Ended { reason }) => Err(reason),
        reply => reply.map_err(|error| format!("its reply is not Stormdrop's: {error}")),
    }
}

/// The reply of a worker that has started, and so has no excuse for silence.
async fn prompt_reply(link: &mut Link) -> Result<Reply, String> {
    let patience = HEARTBEAT * MISSED_BEATS;
    loop {
        match select(pin!(next_reply(link)), Delay::new(patience)).await {
            Either::Left((Ok(Reply::Working), _)) => {}
            Either::Left((reply, _)) => return reply,
            Either::Right(_) => return Err(format!("it said nothing for {} s", patience.as_secs())),
        }
    }
}

fn opening(dial: &Dial, open: &Open) -> Option<Link> {
    let mut link = dial();
    link.outlet.send(protocol::text(&Request::Open(open.clone())));
    Some(link)
}

/// Waits for the reply to `open`, and drops the link if it is a failure.
async fn opened(slot: &mut Option<Link>) -> Result<Hardware, ConnectError> {
    let error = match answer(slot.as_mut().expect("it was just dialled")).await {
        Ok(Reply::Opened { hardware }) if hardware.target != Target::Recording => return Ok(hardware),
        Ok(other) => ConnectError::Unavailable(unexpected(&other)),
        Err(error) => error,
    };
    *slot = None;
    Err(error)
}

/// The reply to a link's first request.
async fn answer(link: &mut Link) -> Result<Reply, ConnectError> {
    loop {
        match next_reply(link).await.map_err(ConnectError::Unreachable)? {
            Reply::Hello { .. } | Reply::Working => {}
            Reply::Refused { reason } => return Err(ConnectError::Refused(reason)),
            Reply::Unavailable { reason } => return Err(ConnectError::Unavailable(reason)),
            reply => return Ok(reply),
        }
    }
}

fn kernel(program: &Program) -> Kernel {
    Kernel { schedule: program.schedule.clone(), source_hash: source_hash(program) }
}

fn unexpected(reply: &Reply) -> String {
    format!("it gave an unexpected reply: {}", protocol::text(reply))
}

fn lost(cause: impl std::fmt::Display) -> Failure {
    Failure { kind: FailureKind::DeviceLost, message: format!("a worker was lost: {cause}") }
}
