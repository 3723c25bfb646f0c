//! A loaded module with its buffers, timed between two events.

use std::ffi::{CString, c_void};
use std::rc::Rc;
use std::time::Instant;

use cudarc::driver::{DriverError, result, sys};

use super::{Memory, failure};
use crate::device::{self, ColdMemory, Reading};
use crate::program::{Buffer, Interface, Launch, POISON, Program};
use crate::trial::Failure;
use crate::workload::Role;

/// The default stream, which an export uses too.
const STREAM: sys::CUstream = std::ptr::null_mut();

pub struct Kernel {
    module: sys::CUmodule,
    events: Vec<sys::CUevent>,
    /// The caller's tensors, then the temporaries.
    buffers: Vec<Rc<Memory>>,
    /// The same as the program declares them, with the contents of any that a template takes by value.
    declared: Vec<Buffer>,
    /// The position and the bytes of each buffer that is the same on every run.
    weights: Vec<(usize, u64)>,
    prepare: Vec<Step>,
    launches: Vec<Step>,
}

type Step = (sys::CUfunction, Launch);

impl Kernel {
    pub(super) fn new(
        image: &[u8],
        program: &Program,
        tensors: &[Rc<Memory>],
    ) -> Result<Kernel, DriverError> {
        // SAFETY: NVRTC made the image.
        let module = unsafe { result::module::load_data(image.as_ptr().cast()) }?;
        let mut kernel = Kernel {
            module,
            events: Vec::new(),
            buffers: tensors.to_vec(),
            declared: program.buffers.clone(),
            weights: program.fixed_buffers(),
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
        let step = |launch: &Launch| {
            let name = CString::new(launch.entry.as_str()).unwrap_or_default();
            // SAFETY: the module is loaded.
            let function = unsafe { result::module::get_function(module, name) }?;
            if let Interface::Arguments { shared_bytes: bytes @ 1.., .. } = launch.interface {
                let most = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
                // SAFETY: the function is the module's. Without this it could have only 48 KiB.
                unsafe { sys::cuFuncSetAttribute(function, most, bytes as i32) }.result()?;
            }
            Ok((function, launch.clone()))
        };
        kernel.prepare = program.prepare.iter().map(step).collect::<Result<_, DriverError>>()?;
        kernel.launches = program.launches.iter().map(step).collect::<Result<_, _>>()?;
        Ok(kernel)
    }

    fn addresses(&self) -> Vec<sys::CUdeviceptr> {
        self.buffers.iter().map(|memory| memory.address).collect()
    }

    /// Launches one at a time, as an export does.
    pub(super) fn repeat(
        &self,
        repeats: u32,
        mut cold: Option<&mut ColdMemory<Rc<Memory>>>,
    ) -> Result<Reading, DriverError> {
        let mut addresses = self.addresses();
        self.between_events(|| {
            for _ in 0..repeats {
                for &(at, bytes) in &self.weights {
                    if let Some(cold) = &mut cold
                        && let Some(offset) = cold.next(bytes)
                    {
                        addresses[at] = cold.buffer.address + offset;
                    }
                }
                self.launches.iter().try_for_each(|step| self.launch(step, step.1.workgroups, &addresses))?;
            }
            Ok(())
        })
    }

    fn launch(
        &self,
        (function, launch): &Step,
        grid: [u32; 3],
        addresses: &[sys::CUdeviceptr],
    ) -> Result<(), DriverError> {
        let (block, shared_bytes) = match launch.interface {
            Interface::Arguments { block, shared_bytes, .. } => (block, shared_bytes),
            _ => ([launch.invocations, 1, 1], 0),
        };
        let arguments = &mut self.arguments(launch, addresses);
        // SAFETY: the function is this kernel's, and takes one argument for each binding.
        unsafe {
            result::launch_kernel(*function, grid.into(), block.into(), shared_bytes, STREAM, arguments)
        }
    }

    fn arguments(&self, launch: &Launch, addresses: &[sys::CUdeviceptr]) -> Vec<*mut c_void> {
        let is_by_value =
            |at: usize| matches!(&launch.interface, Interface::Arguments { by_value, .. } if by_value[at]);
        let argument = |(at, &binding): (usize, &usize)| match &self.declared[binding].contents {
            Some(value) if is_by_value(at) => value.as_ptr().cast_mut().cast(),
            _ => (&raw const addresses[binding]).cast_mut().cast(),
        };
        launch.bindings.iter().enumerate().map(argument).collect()
    }

    fn fill_constant_memory(&self) -> Result<(), Failure> {
        let Some((_, Launch { interface: Interface::Arguments { constants, .. }, .. })) =
            self.launches.first()
        else {
            return Ok(());
        };
        for (name, at) in constants {
            let (symbol, mut address, mut bytes) = (CString::new(name.as_str()).unwrap_or_default(), 0, 0);
            // SAFETY: the module is loaded.
            match unsafe { sys::cuModuleGetGlobal_v2(&mut address, &mut bytes, self.module, symbol.as_ptr()) }
            {
                // An `#if` has left it out.
                sys::CUresult::CUDA_ERROR_NOT_FOUND => continue,
                found => found.result().map_err(failure)?,
            }
            let contents = self.buffers[*at].read().map_err(failure)?;
            if contents.len() > bytes.next_multiple_of(4) {
                let given = contents.len();
                return Err(Failure::illegal(format!(
                    "`{name}` has {bytes} bytes, and its `buffer` line has {given}"
                )));
            }
            // SAFETY: the variable is at least as long.
            unsafe { result::memcpy_htod_sync(address, &contents[..bytes.min(contents.len())]) }
                .map_err(failure)?;
        }
        Ok(())
    }

    fn between_events(
        &self,
        enqueue: impl FnOnce() -> Result<(), DriverError>,
    ) -> Result<Reading, DriverError> {
        let start = Instant::now();
        // SAFETY: the events are this kernel's.
        let milliseconds = unsafe {
            result::event::record(self.events[0], STREAM)?;
            enqueue()?;
            result::event::record(self.events[1], STREAM)?;
            result::event::synchronize(self.events[1])?;
            result::event::elapsed(self.events[0], self.events[1])?
        };
        Ok(Reading { wall: start.elapsed().as_secs_f64(), stamped: Some(f64::from(milliseconds) / 1e3) })
    }
}

impl device::Kernel for Kernel {
    type Buffer = Rc<Memory>;

    async fn bind(&mut self, tensors: &[Rc<Memory>]) -> Result<(), Failure> {
        self.buffers[..tensors.len()].clone_from_slice(tensors);
        Ok(())
    }

    async fn prepare(&self) -> Result<(), Failure> {
        let is_written = |buffer: &Buffer| matches!(buffer.role, Role::Output | Role::Temporary);
        let mut written = self.buffers.iter().zip(&self.declared).filter(|(_, buffer)| is_written(buffer));
        written.try_for_each(|(memory, _)| memory.fill(POISON)).map_err(failure)?;
        self.fill_constant_memory()?;
        let addresses = self.addresses();
        let launch =
            || self.prepare.iter().try_for_each(|step| self.launch(step, step.1.workgroups, &addresses));
        self.between_events(launch).map(drop).map_err(failure)
    }

    async fn run(&self, repeats: u32) -> Result<Reading, Failure> {
        self.repeat(repeats, None).map_err(failure)
    }

    async fn run_cold(&self, repeats: u32, cold: &mut ColdMemory<Rc<Memory>>) -> Result<Reading, Failure> {
        self.repeat(repeats, Some(cold)).map_err(failure)
    }

    fn grids(&self) -> Vec<[u32; 3]> {
        self.launches.iter().map(|(_, launch)| launch.workgroups).collect()
    }

    async fn run_part(&self, launch: usize, grid: [u32; 3]) -> Result<Reading, Failure> {
        self.between_events(|| self.launch(&self.launches[launch], grid, &self.addresses())).map_err(failure)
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
