//! A tensor that lies within a larger buffer, as a part of a concatenation does.

use serde::{Deserialize, Serialize};

use super::Index;

/// The tensor's elements come in contiguous runs of `run`, which are `pitch` apart and begin at `offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Window {
    pub run: i64,
    pub pitch: i64,
    pub offset: i64,
}

/// Where a layer's operand lies, if it has no buffer to itself.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Within {
    Concatenation(Window),
    /// After so many elements, which earlier runs appended.
    State(Index),
}

impl Window {
    /// The elements of the larger buffer. `None` unless a run is some last dimensions of the shape, and fits.
    pub fn span(self, shape: &[i64]) -> Option<i64> {
        let outer = (0..=shape.len()).find(|&outer| shape[outer..].iter().product::<i64>() == self.run)?;
        let fits = self.offset >= 0 && self.offset.checked_add(self.run)? <= self.pitch;
        shape[..outer].iter().product::<i64>().checked_mul(self.pitch).filter(|_| fits)
    }
}
