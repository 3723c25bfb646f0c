//! A device that runs nothing, for studies of the search at sizes that a real one would take days over.
//!
//! A kernel's time is the analytical estimate, times an error that the search must learn: each decision, and each pair
//! of neighbouring ones, has a fixed effect of its own. Its clock counts what a real CPU would have spent.

use std::cell::Cell;
use std::rc::Rc;

use rand::{RngExt, SeedableRng};

use super::{Job, Measurer};
use crate::graph::Assembly;
use crate::hardware::{Cpu, Hardware, Isa, Target, Unsupported};
use crate::kernel_space::KernelSpace;
use crate::program::Program;
use crate::record::hash_of_bytes;
use crate::space::{Point, Rng, Space};
use crate::subject::Subject;
use crate::trial::{Failure, Verdict};

/// The widths of the even distributions of one effect, and of a sample's noise, as logarithms.
const EFFECT: f64 = 0.15;
const NOISE: f64 = 0.06;
/// What a CPU's worker takes to compile a kernel, and at least to sample one.
const COMPILING_SECONDS: f64 = 0.08;
const SAMPLING_SECONDS: f64 = 0.004;

pub struct Simulation {
    hardware: Hardware,
    simulated: Option<Simulated>,
    rng: Rng,
    /// In simulated seconds.
    pub clock: Rc<Cell<f64>>,
}

enum Simulated {
    Kernel(Box<KernelSpace>),
    Network(Assembly),
}

impl Simulation {
    pub fn new(seed: u64) -> Simulation {
        let cache_bytes = [32 << 10, 512 << 10, 4 << 20];
        let cpu = Cpu {
            isa: Isa::Avx2,
            vector_bits: 256,
            fma_latency: 4,
            threads: 8,
            cache_bytes,
            cache_line_bytes: 64,
            byte_dot: false,
        };
        let (name, driver) = ("A simulated CPU".into(), "a formula with random errors".into());
        let hardware = Hardware { name, driver, software: false, emulated: true, target: Target::Cpu(cpu) };
        Simulation { hardware, simulated: None, rng: Rng::seed_from_u64(!seed), clock: Rc::default() }
    }
}

fn true_seconds(space: &KernelSpace, point: &Point) -> f64 {
    let decisions: Vec<_> =
        space.parameters(point).iter().map(|(name, value)| format!("{name}={value}")).collect();
    let causes = decisions.iter().cloned().chain(decisions.windows(2).map(<[_]>::concat));
    let effect =
        |cause: String| EFFECT * (Rng::seed_from_u64(hash_of_bytes(cause.as_bytes())).random::<f64>() - 0.5);
    let estimate = space.describe(point).expect("only valid points are measured").estimate;
    1e-9 * libm::exp(f64::from(estimate) + causes.map(effect).sum::<f64>())
}

impl Measurer for Simulation {
    /// Its true time.
    type Kernel = f64;

    fn is_isolated(&self) -> bool {
        true
    }

    fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    async fn load(&mut self, Program { schedule, .. }: &Program, _: Option<f64>) -> Result<f64, Failure> {
        self.clock.update(|clock| clock + COMPILING_SECONDS);
        Ok(match self.simulated.as_ref().expect("it was turned to a job") {
            Simulated::Kernel(space) => {
                true_seconds(space, &space.point(schedule).expect("it is of this space"))
            }
            Simulated::Network(assembly) => {
                let points = assembly.points(schedule).expect("it is this network's");
                let tasks = assembly.network.plan.layers.iter().map(|layer| layer.task);
                tasks.map(|task| true_seconds(&assembly.spaces[task], &points[task])).sum()
            }
        })
    }

    async fn check(&mut self, seconds: &mut f64) -> Result<Verdict, Failure> {
        self.clock.update(|clock| clock + *seconds);
        Ok(Verdict::Unchecked)
    }

    async fn time(&mut self, seconds: &mut f64) -> Result<f64, Failure> {
        self.clock.update(|clock| clock + SAMPLING_SECONDS + 2.0 * *seconds);
        Ok(*seconds * libm::exp(NOISE * (self.rng.random::<f64>() - 0.5)))
    }

    fn switch_to(&mut self, job: &Job) -> Result<(), Unsupported> {
        self.simulated = Some(match &job.subject {
            Subject::Workload(workload) => {
                Simulated::Kernel(KernelSpace::unrefined(workload, &self.hardware)?.into())
            }
            Subject::Network(network) => {
                Simulated::Network(Assembly::unrefined(network.clone(), &self.hardware)?)
            }
            _ => return Err(Unsupported("only generated kernels are simulated".into())),
        });
        Ok(())
    }
}
