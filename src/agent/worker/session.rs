//! One workload on one device. Requests name kernels by their schedules, so any may be forgotten.

use crate::agent::protocol::{Kernel, MAX_BATCH, Reply, Request};
use crate::lower::{KernelSpace, Unfit};
use crate::program::Program;
use crate::record::{Failure, FailureKind, source_hash};
use crate::space::Space;
use crate::tuning::{Measurer, Problem};
use crate::workload::Workload;

/// A client keeps using a dozen while a batch passes through.
const KEPT_KERNELS: usize = 24;

pub struct Session<M: Measurer> {
    space: KernelSpace,
    measurer: M,
    /// By source hash, with the least recently used first.
    loaded: Vec<(String, M::Kernel)>,
}

impl<M: Measurer> Session<M> {
    pub fn new(workload: &Workload, measurer: M) -> Result<Session<M>, Unfit> {
        Ok(Session {
            space: KernelSpace::unrefined(workload, measurer.hardware())?,
            measurer,
            loaded: Vec::new(),
        })
    }

    /// `None` once the device is lost, which takes a new process to mend.
    pub async fn answer(&mut self, request: Request) -> Option<Reply> {
        match self.try_answer(request).await {
            Err(failure) if failure.kind == FailureKind::DeviceLost => None,
            reply => Some(reply.unwrap_or_else(|failure| Reply::Failed { failure })),
        }
    }

    async fn try_answer(&mut self, request: Request) -> Result<Reply, Failure> {
        Ok(match request {
            Request::Compile { kernels } if kernels.len() <= MAX_BATCH => {
                let programs: Vec<_> =
                    kernels.iter().filter_map(|kernel| self.program(kernel).ok()).collect();
                self.measurer.anticipate(&programs.iter().collect::<Vec<_>>()).await?;
                Reply::Done
            }
            Request::Compile { .. } => Reply::refused(format!("a batch has at most {MAX_BATCH} kernels")),
            Request::Load { kernel, hopeless } => self.load(&kernel, hopeless).await.map(|_| Reply::Done)?,
            Request::Check { kernel } => {
                let at = self.load(&kernel, None).await?;
                Reply::Checked { verdict: self.measurer.check(&mut self.loaded[at].1).await? }
            }
            Request::Time { kernel } => {
                let at = self.load(&kernel, None).await?;
                Reply::Timed { seconds: self.measurer.time(&mut self.loaded[at].1).await? }
            }
            Request::Devices { .. } | Request::Open(_) => Reply::refused("a workload is open"),
        })
    }

    /// Gives its position among those loaded.
    async fn load(&mut self, kernel: &Kernel, hopeless: Option<f64>) -> Result<usize, Failure> {
        let entry = match self.loaded.iter().position(|(hash, _)| *hash == kernel.source_hash) {
            Some(at) => self.loaded.remove(at),
            None => (kernel.source_hash.clone(), self.measurer.load(&self.program(kernel)?, hopeless).await?),
        };
        if self.loaded.len() == KEPT_KERNELS {
            self.loaded.remove(0);
        }
        self.loaded.push(entry);
        Ok(self.loaded.len() - 1)
    }

    fn program(&self, kernel: &Kernel) -> Result<Program, Failure> {
        let program =
            self.space.point(&kernel.schedule).map(|point| self.space.program(&point)).transpose()?;
        program.filter(|program| source_hash(program) == kernel.source_hash).ok_or_else(|| Failure {
            kind: FailureKind::Illegal,
            message: format!(
                "the worker, of Stormdrop {}, makes other source of this schedule: use the same version at both ends",
                env!("CARGO_PKG_VERSION")
            ),
        })
    }
}
