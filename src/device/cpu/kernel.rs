//! A compiled program, and the pool of threads that runs it, which is the one that exports have.

use std::ffi::{c_int, c_long, c_void};
use std::ptr;
use std::rc::Rc;
use std::time::Instant;

use libloading::Library;

use super::compiler::{Compiler, function};
use super::openmp::{Runtime, Team};
use super::{Buffer, Edge};
use crate::device::ColdMemory;
use crate::emit::POOL;
use crate::program::{Launch, Program};
use crate::workload::Role;

/// More than lowering allows a task.
const SCRATCH_BYTES: usize = 9 << 20;

type Tasks = unsafe extern "C" fn(*const *mut c_void, *mut f32, c_long, c_long);

pub struct Pool {
    handle: *mut c_void,
    run: unsafe extern "C" fn(*mut c_void, Tasks, *const *mut c_void, c_long),
    destroy: unsafe extern "C" fn(*mut c_void),
    _library: Library,
}

impl Pool {
    pub fn new(compiler: &Compiler, flags: &[String], threads: u32) -> Result<Pool, String> {
        let library = compiler.build(POOL, flags, &["-D_GNU_SOURCE", "-DPOOL_IS_ALONE=1"])?;
        // SAFETY: the types are those of pool.c.
        unsafe {
            let create: unsafe extern "C" fn(c_int, usize) -> *mut c_void = function(&library, "pool_start")?;
            let (run, destroy) = (function(&library, "pool_share")?, function(&library, "pool_stop")?);
            let handle = create(threads as c_int, SCRATCH_BYTES);
            if handle.is_null() {
                return Err(format!("cannot start {threads} threads"));
            }
            Ok(Pool { handle, run, destroy, _library: library })
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // SAFETY: it came from `pool_start`, and nothing runs.
        unsafe { (self.destroy)(self.handle) }
    }
}

/// What runs a launch's tasks.
pub enum Threads {
    Pool(Rc<Pool>),
    /// The caller, one after another. A team that one of the pool's threads started would share its one core.
    OpenMp(Runtime),
}

pub struct Kernel {
    threads: Threads,
    prepare: Vec<Step>,
    launches: Vec<Step>,
    /// The position and the bytes of each buffer that is the same on every run.
    weights: Vec<(usize, u64)>,
    arguments: Vec<Buffer>,
    temporaries: Vec<Buffer>,
    _library: Library,
}

struct Step {
    tasks: Tasks,
    count: u32,
    bindings: Vec<usize>,
}

/// A kernel with the buffers that it runs on.
pub struct Bound<'a> {
    kernel: &'a Kernel,
    addresses: Vec<*mut c_void>,
    _team: Option<Team>,
}

impl Kernel {
    pub(super) fn new(library: Library, program: &Program, threads: Threads) -> Result<Kernel, String> {
        let step = |Launch { entry, workgroups: [count, ..], bindings, .. }: &Launch| {
            // SAFETY: the C dialect gives every entry this type.
            let tasks = unsafe { function(&library, entry) }?;
            Ok(Step { tasks, count: *count, bindings: bindings.clone() })
        };
        let [prepare, launches] = [&program.prepare, &program.launches]
            .map(|launches| launches.iter().map(step).collect::<Result<_, String>>());
        let temporaries = program.buffers.iter().filter(|buffer| buffer.role == Role::Temporary);
        let temporaries = temporaries.map(|buffer| Buffer::zeroed(buffer.bytes as usize, Edge::Start));
        let arguments = program.buffers.iter().filter_map(|buffer| buffer.contents.as_ref());
        let arguments = arguments.map(|contents| Buffer::holding(contents, Edge::Start));
        Ok(Kernel {
            arguments: arguments.collect::<Result<_, _>>()?,
            threads,
            prepare: prepare?,
            launches: launches?,
            weights: program.fixed_buffers(),
            temporaries: temporaries.collect::<Result<_, _>>()?,
            _library: library,
        })
    }

    /// The number of tasks in each launch.
    pub fn grids(&self) -> Vec<u32> {
        self.launches.iter().map(|step| step.count).collect()
    }

    pub fn poison(&mut self) {
        self.temporaries.iter_mut().for_each(Buffer::poison);
    }

    /// `tensors` are the program's inputs, weights and outputs, in declaration order.
    pub fn bind<'a>(&'a mut self, tensors: &'a mut [Buffer]) -> Bound<'a> {
        let buffers = tensors.iter_mut().chain(&mut self.arguments).chain(&mut self.temporaries);
        let addresses = buffers.map(Buffer::address).collect();
        let team = if let Threads::OpenMp(runtime) = self.threads { Some(runtime.team()) } else { None };
        Bound { kernel: self, addresses, _team: team }
    }
}

impl Bound<'_> {
    pub fn prepare(&self) {
        self.kernel.prepare.iter().for_each(|step| self.take(step, step.count));
    }

    /// The seconds that this many runs take. With `cold`, their results mean nothing, and they leave this
    /// fit only for more of the same.
    pub fn run(&mut self, repeats: u32, mut cold: Option<&mut ColdMemory<Buffer>>) -> f64 {
        let start = Instant::now();
        for _ in 0..repeats {
            for &(at, bytes) in &self.kernel.weights {
                if let Some(cold) = &mut cold
                    && let Some(offset) = cold.next(bytes)
                {
                    self.addresses[at] = cold.buffer.address().wrapping_byte_add(offset as usize);
                }
            }
            self.kernel.launches.iter().for_each(|step| self.take(step, step.count));
        }
        start.elapsed().as_secs_f64()
    }

    pub fn run_part(&self, launch: usize, tasks: u32) -> f64 {
        let start = Instant::now();
        self.take(&self.kernel.launches[launch], tasks);
        start.elapsed().as_secs_f64()
    }

    fn take(&self, Step { tasks, bindings, .. }: &Step, count: u32) {
        let buffers = Vec::from_iter(bindings.iter().map(|&at| self.addresses[at]));
        // SAFETY: the buffers outlive the call, guard pages catch a stray access, and a template has no scratch.
        unsafe {
            match &self.kernel.threads {
                Threads::Pool(pool) => (pool.run)(pool.handle, *tasks, buffers.as_ptr(), count as c_long),
                Threads::OpenMp(_) => tasks(buffers.as_ptr(), ptr::null_mut(), 0, count as c_long),
            }
        }
    }
}
