//! A loaded module with its buffers, timed between two events on the default stream.

use std::ffi::CString;
use std::rc::Rc;
use std::time::Instant;

use cudarc::driver::{DriverError, result, sys};

use super::{Memory, failure};
use crate::check::POISON;
use crate::device::{self, Reading};
use crate::program::{Interface, Launch, Program};
use crate::record::Failure;
use crate::workload::Role;

pub struct Kernel {
    module: sys::CUmodule,
    events: Vec<sys::CUevent>,
    /// The caller's tensors, then the temporaries.
    buffers: Vec<Rc<Memory>>,
    roles: Vec<Role>,
    /// Of each buffer that a template may take by value.
    contents: Vec<Option<Vec<u8>>>,
    prepare: Vec<Step>,
    launches: Vec<Step>,
}

type Step = (sys::CUfunction, Launch);

impl Kernel {
    pub(super) fn new(
        cubin: &[u8],
        program: &Program,
        tensors: &[Rc<Memory>],
    ) -> Result<Kernel, DriverError> {
        // SAFETY: NVRTC made the image.
        let module = unsafe { result::module::load_data(cubin.as_ptr().cast()) }?;
        let roles = program.buffers.iter().map(|buffer| buffer.role).collect();
        let mut kernel = Kernel {
            module,
            events: Vec::new(),
            buffers: tensors.to_vec(),
            roles,
            contents: program.buffers.iter().map(|buffer| buffer.contents.clone()).collect(),
            prepare: Vec::new(),
            launches: Vec::new(),
        };
        for _ in 0..2 {
            kernel.events.push(result::event::create(sys::CUevent_flags::CU_EVENT_DEFAULT)?);
        }
        for temporary in program.buffers.iter().skip(tensors.len()) {
            let memory = Memory::zeroed(temporary.bytes as usize)?;
            temporary.contents.iter().try_for_each(|contents| memory.write(contents))?;
            kernel.buffers.push(memory);
        }
        for (steps, launches) in
            [(&mut kernel.prepare, &program.prepare), (&mut kernel.launches, &program.launches)]
        {
            for launch in launches {
                let name = CString::new(launch.entry.as_str()).unwrap_or_default();
                // SAFETY: the module is loaded.
                steps.push((unsafe { result::module::get_function(module, name) }?, launch.clone()));
            }
        }
        Ok(kernel)
    }

    fn time<'a>(&self, steps: impl Iterator<Item = (&'a Step, [u32; 3])>) -> Result<Reading, DriverError> {
        let (stream, start) = (result::stream::null(), Instant::now());
        let mut addresses: Vec<_> = self.buffers.iter().map(|memory| memory.address).collect();
        let addresses = addresses.as_mut_ptr();
        // SAFETY: the handles are this kernel's, and each function takes one argument for each binding.
        let milliseconds = unsafe {
            result::event::record(self.events[0], stream)?;
            for ((function, launch), grid) in steps {
                let (block, by_value) = match &launch.interface {
                    Interface::Arguments { block, by_value } => (*block, &by_value[..]),
                    _ => ([launch.invocations, 1, 1], &[][..]),
                };
                let argument = |(at, &binding): (usize, &usize)| match &self.contents[binding] {
                    Some(value) if by_value[at] => value.as_ptr().cast_mut().cast(),
                    _ => addresses.add(binding).cast(),
                };
                let mut arguments: Vec<_> = launch.bindings.iter().enumerate().map(argument).collect();
                result::launch_kernel(*function, grid.into(), block.into(), 0, stream, &mut arguments)?;
            }
            result::event::record(self.events[1], stream)?;
            result::event::synchronize(self.events[1])?;
            result::event::elapsed(self.events[0], self.events[1])?
        };
        Ok(Reading { wall: start.elapsed().as_secs_f64(), stamped: Some(f64::from(milliseconds) / 1e3) })
    }

    fn repeat(&self, steps: &[Step], repeats: u32) -> Result<Reading, Failure> {
        self.time((0..repeats).flat_map(|_| steps).map(|step| (step, step.1.workgroups))).map_err(failure)
    }
}

impl device::Kernel for Kernel {
    type Buffer = Rc<Memory>;

    async fn bind(&mut self, tensors: &[Rc<Memory>]) -> Result<(), Failure> {
        self.buffers[..tensors.len()].clone_from_slice(tensors);
        Ok(())
    }

    async fn prepare(&self) -> Result<(), Failure> {
        let mut written = self
            .buffers
            .iter()
            .zip(&self.roles)
            .filter(|(_, role)| matches!(role, Role::Output | Role::Temporary));
        written.try_for_each(|(memory, _)| memory.fill(POISON)).map_err(failure)?;
        self.repeat(&self.prepare, 1).map(drop)
    }

    async fn run(&self, repeats: u32) -> Result<Reading, Failure> {
        self.repeat(&self.launches, repeats)
    }

    fn grids(&self) -> Vec<[u32; 3]> {
        self.launches.iter().map(|(_, launch)| launch.workgroups).collect()
    }

    async fn run_part(&self, launch: usize, grid: [u32; 3]) -> Result<Reading, Failure> {
        self.time([(&self.launches[launch], grid)].into_iter()).map_err(failure)
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // SAFETY: nothing is in flight.
        unsafe {
            self.events.iter().for_each(|&event| _ = result::event::destroy(event));
            _ = result::module::unload(self.module);
        }
    }
}
