//! Compiles a batch of sources on every core at once, ahead of their use.

use std::cell::RefCell;
use std::sync::Mutex;
use std::thread;

use crate::program::Program;

pub struct Batch<T>(RefCell<Vec<(String, T)>>);

impl<T> Default for Batch<T> {
    fn default() -> Self {
        Batch(RefCell::default())
    }
}

impl<T: Send> Batch<T> {
    /// The longest goes first, so that the cores finish together.
    pub fn compile(programs: &[&Program], compile: impl Fn(&Program) -> T + Sync) -> Batch<T> {
        let mut waiting = programs.to_vec();
        waiting.sort_by_cached_key(|program| program.source.len());
        let waiting = Mutex::new(waiting);
        let next = || waiting.lock().ok()?.pop();
        let work = || {
            Vec::from_iter(std::iter::from_fn(next).map(|program| (program.source.clone(), compile(program))))
        };
        let cores = thread::available_parallelism().map_or(1, usize::from).min(programs.len());
        Batch(RefCell::new(thread::scope(|scope| {
            let threads: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
            threads.into_iter().flat_map(|thread| thread.join().expect("compiling does not panic")).collect()
        })))
    }

    pub fn take(&self, program: &Program) -> Option<T> {
        let mut compiled = self.0.borrow_mut();
        let at = compiled.iter().position(|(source, _)| *source == program.source)?;
        Some(compiled.swap_remove(at).1)
    }
}
