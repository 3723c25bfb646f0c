//! One type for all the measurers that the command line and the page open, so that the tuner is compiled once.

use super::remote::{Remote, protocol};
use super::{AcceleratorKernel, AcceleratorMeasurer, Job, Measurer, NoisyReplay, RecordedSamples, Replay};
#[cfg(target_arch = "wasm32")]
use crate::device::wasm;
use crate::hardware::{Hardware, Unsupported};
use crate::program::Program;
use crate::trial::{Failure, Verdict};

pub enum AnyMeasurer {
    Here(Box<AcceleratorMeasurer>),
    #[cfg(target_arch = "wasm32")]
    Wasm(Box<AcceleratorMeasurer<wasm::Device>>),
    Remote(Box<Remote>),
    Replay(Replay),
    NoisyReplay(NoisyReplay),
}

pub enum Kernel {
    Here(AcceleratorKernel),
    #[cfg(target_arch = "wasm32")]
    Wasm(AcceleratorKernel<wasm::Device>),
    Remote(protocol::Kernel),
    Replay(RecordedSamples),
    NoisyReplay(<NoisyReplay as Measurer>::Kernel),
}

/// The same call on whichever measurer it is, and perhaps on its kernel.
macro_rules! each {
    ($self:ident, $measurer:ident $(, $kernel:ident)? => $call:expr) => {
        match ($self, $($kernel)?) {
            (AnyMeasurer::Here($measurer), $(Kernel::Here($kernel))?) => $call,
            #[cfg(target_arch = "wasm32")]
            (AnyMeasurer::Wasm($measurer), $(Kernel::Wasm($kernel))?) => $call,
            (AnyMeasurer::Remote($measurer), $(Kernel::Remote($kernel))?) => $call,
            (AnyMeasurer::Replay($measurer), $(Kernel::Replay($kernel))?) => $call,
            (AnyMeasurer::NoisyReplay($measurer), $(Kernel::NoisyReplay($kernel))?) => $call,
            #[allow(unreachable_patterns, reason = "only a call with a kernel has other cases")]
            _ => unreachable!("a kernel stays with its measurer"),
        }
    };
}

impl Measurer for AnyMeasurer {
    type Kernel = Kernel;

    fn hardware(&self) -> &Hardware {
        each!(self, measurer => measurer.hardware())
    }

    fn is_isolated(&self) -> bool {
        each!(self, measurer => measurer.is_isolated())
    }

    async fn precompile(&mut self, programs: &[&Program]) -> Result<(), Failure> {
        match self {
            AnyMeasurer::Remote(measurer) => measurer.precompile(programs).await,
            // A compiler that ends this process must do so during the trial that is to blame.
            _ => Ok(()),
        }
    }

    async fn load(&mut self, program: &Program, hopeless: Option<f64>) -> Result<Kernel, Failure> {
        match self {
            AnyMeasurer::Here(measurer) => measurer.load(program, hopeless).await.map(Kernel::Here),
            #[cfg(target_arch = "wasm32")]
            AnyMeasurer::Wasm(measurer) => measurer.load(program, hopeless).await.map(Kernel::Wasm),
            AnyMeasurer::Remote(measurer) => measurer.load(program, hopeless).await.map(Kernel::Remote),
            AnyMeasurer::Replay(measurer) => measurer.load(program, hopeless).await.map(Kernel::Replay),
            AnyMeasurer::NoisyReplay(measurer) => {
                measurer.load(program, hopeless).await.map(Kernel::NoisyReplay)
            }
        }
    }

    async fn check(&mut self, kernel: &mut Kernel) -> Result<Verdict, Failure> {
        each!(self, measurer, kernel => measurer.check(kernel).await)
    }

    async fn time(&mut self, kernel: &mut Kernel) -> Result<f64, Failure> {
        each!(self, measurer, kernel => measurer.time(kernel).await)
    }

    async fn reopen(&mut self) -> Result<(), Failure> {
        each!(self, measurer => measurer.reopen().await)
    }

    fn switch_to(&mut self, job: &Job) -> Result<(), Unsupported> {
        each!(self, measurer => measurer.switch_to(job))
    }
}
