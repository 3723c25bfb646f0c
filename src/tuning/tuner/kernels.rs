//! The kernels that are kept loaded, because compiling one again can take a second.

use crate::search::TrialId;

/// Room for a batch, its incumbent, the reference and the default.
const CAPACITY: usize = 12;

/// The least recently used comes first.
pub struct Kernels<K>(Vec<(TrialId, K)>);

impl<K> Kernels<K> {
    pub fn new() -> Kernels<K> {
        Kernels(Vec::new())
    }

    pub fn get(&mut self, trial: TrialId) -> Option<&mut K> {
        let at = self.0.iter().position(|(loaded, _)| *loaded == trial)?;
        self.0[at..].rotate_left(1);
        self.0.last_mut().map(|(_, kernel)| kernel)
    }

    /// Makes room by dropping the least recently used kernel other than `pinned`.
    pub fn insert(&mut self, trial: TrialId, kernel: K, pinned: Option<TrialId>) {
        if self.0.len() == CAPACITY {
            self.0.remove(usize::from(Some(self.0[0].0) == pinned));
        }
        self.0.push((trial, kernel));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
