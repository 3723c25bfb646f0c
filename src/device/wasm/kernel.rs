//! A compiled module with its buffers.

use std::cell::Cell;
use std::rc::Rc;

use super::Buffer;
use super::runner::{LONGEST_SECONDS, Runner, RunnerRequest, answer, number};
use crate::device::{self, ColdMemory, Reading};
use crate::program::{Launch, POISON, Program};
use crate::trial::Failure;
use crate::workload::Role;

/// A kernel has hung after this many seconds, and this many times what makes it hopeless.
const PATIENCE: (f64, f64) = (5.0, 4.0);

pub struct Kernel {
    runner: Rc<Runner>,
    module: u32,
    /// The caller's tensors, then the temporaries.
    buffers: Vec<Rc<Buffer>>,
    roles: Vec<Role>,
    /// The position and the bytes of each buffer that is the same on every run.
    weights: Vec<(usize, u64)>,
    prepare: Vec<Launch>,
    launches: Vec<Launch>,
    /// The seconds that a request to run it may take.
    patience: Cell<f64>,
}

impl Kernel {
    pub(super) async fn new(
        runner: Rc<Runner>,
        program: &Program,
        buffers: Vec<Rc<Buffer>>,
    ) -> Result<Kernel, Failure> {
        let module =
            number(runner.ask(RunnerRequest::Compile { binary: program.binary[..].into() }).await?) as u32;
        Ok(Kernel {
            runner,
            module,
            buffers,
            roles: program.buffers.iter().map(|buffer| buffer.role).collect(),
            weights: program.fixed_buffers(),
            prepare: program.prepare.clone(),
            launches: program.launches.clone(),
            patience: LONGEST_SECONDS.into(),
        })
    }

    /// `moves` has an address for each of the weights in each repeat, or nothing.
    fn repeat(
        &self,
        launches: &[Launch],
        repeats: u32,
        moves: Vec<u32>,
    ) -> impl Future<Output = Result<Reading, Failure>> + use<> {
        let moved = self.weights.iter().take(moves.len()).map(|&(at, _)| at as u32).collect();
        let addresses = self.buffers.iter().map(|buffer| buffer.address).collect();
        let request = RunnerRequest::Run { module: self.module, launches, addresses, repeats, moved, moves };
        let promise = self.runner.send(request, self.patience.get());
        async { Ok(Reading { wall: number(answer(promise).await?), stamped: None }) }
    }
}

impl device::Kernel for Kernel {
    type Buffer = Rc<Buffer>;

    async fn bind(&mut self, tensors: &[Rc<Buffer>]) -> Result<(), Failure> {
        self.buffers[..tensors.len()].clone_from_slice(tensors);
        Ok(())
    }

    async fn prepare(&self) -> Result<(), Failure> {
        for (buffer, role) in self.buffers.iter().zip(&self.roles) {
            if matches!(role, Role::Output | Role::Temporary) {
                let request =
                    RunnerRequest::Fill { address: buffer.address, bytes: buffer.bytes, word: POISON };
                _ = self.runner.send(request, LONGEST_SECONDS);
            }
        }
        self.repeat(&self.prepare, 1, Vec::new()).await.map(drop)
    }

    async fn ready_for_timing(&self, hopeless: Option<f64>) -> Result<(), Failure> {
        self.patience.set(hopeless.map_or(LONGEST_SECONDS, |seconds| PATIENCE.0 + PATIENCE.1 * seconds));
        self.runner
            .ask(RunnerRequest::Optimise { module: self.module, launches: &self.launches })
            .await
            .map(drop)
    }

    async fn run(&self, repeats: u32) -> Result<Reading, Failure> {
        self.repeat(&self.launches, repeats, Vec::new()).await
    }

    async fn run_cold(&self, repeats: u32, cold: &mut ColdMemory<Rc<Buffer>>) -> Result<Reading, Failure> {
        let address = |&(at, bytes): &(usize, u64)| {
            cold.next(bytes).map_or(self.buffers[at].address, |offset| cold.buffer.address + offset as u32)
        };
        let moves = (0..repeats).flat_map(|_| &self.weights).map(address).collect();
        self.repeat(&self.launches, repeats, moves).await
    }

    fn grids(&self) -> Vec<[u32; 3]> {
        self.launches.iter().map(|launch| launch.workgroups).collect()
    }

    async fn run_part(&self, launch: usize, workgroups: [u32; 3]) -> Result<Reading, Failure> {
        self.repeat(&[Launch { workgroups, ..self.launches[launch].clone() }], 1, Vec::new()).await
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        _ = self.runner.send(RunnerRequest::Unload { module: self.module }, LONGEST_SECONDS);
    }
}
