//! The variables of a nest, and how an address moves with them.

use crate::workload::{Atom, Index, Var};

pub const MAX_SHUFFLED_LANES: usize = 16;

/// What a variable counts. It is kept in the variable's id, beside a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Workgroup,
    Invocation,
    /// The whole number of the invocation, of which those at [`Level::Invocation`] are the digits.
    Local,
    /// A loop, numbered by its depth.
    Serial,
    /// A loop within one staged tile, numbered by its depth.
    Step,
    Unrolled,
    /// The position within a vector, on a target whose indices can be vectors.
    Lane,
}

impl Level {
    pub fn var(self, number: usize, extent: i64) -> Var {
        Var { id: (self as u32) << 24 | number as u32, extent }
    }

    pub fn of(var: Var) -> Level {
        use Level::*;
        [Workgroup, Invocation, Local, Serial, Step, Unrolled, Lane][var.id as usize >> 24]
    }

    pub fn number(var: Var) -> usize {
        var.id as usize & 0xff_ffff
    }

    /// The number of loops inside which the variable has a value.
    pub fn depth(var: Var) -> usize {
        match Level::of(var) {
            Level::Serial | Level::Step => Level::number(var) + 1,
            _ => 0,
        }
    }

    /// A new variable at the end of a list, unless it would only ever be zero.
    pub fn push(self, vars: &mut Vec<Var>, extent: i64) -> Index {
        let var = self.var(vars.len(), extent);
        vars.extend((extent > 1).then_some(var));
        var.into()
    }
}

/// The number of loops inside which all the indices have a value.
pub fn depth(indices: &[Index]) -> usize {
    let mut depth = 0;
    for index in indices {
        index.for_each_var(&mut |var| depth = depth.max(Level::depth(var)));
    }
    depth
}

/// How far an address moves from one lane of a vector to the next, if always alike, and the
/// address of the first lane.
pub fn lane_stride(address: &Index) -> Option<(i64, Index)> {
    let (along, first) = address.partition(|atom, _| matches!(atom, Atom::Var(var) if is_lane(*var)));
    (!first.uses(is_lane)).then(|| (along.terms().first().map_or(0, |(_, stride)| *stride), first))
}

/// A few runs of memory that hold a vector's lanes, as for `X[i / 2]`.
pub struct LaneRuns {
    pub starts: Vec<Index>,
    /// For each lane, the number of its run and its place there.
    pub places: Vec<(usize, i64)>,
}

pub fn lane_runs(address: &Index, lanes: i64) -> Option<LaneRuns> {
    if address.has_gather() || lanes > MAX_SHUFFLED_LANES as i64 {
        return None;
    }
    let addresses =
        Vec::from_iter((0..lanes).map(|lane| address.substitute(&|var| is_lane(var).then(|| lane.into()))));
    let place = |start: &Index, own: &Index| {
        (own.clone() - start).as_constant().filter(|place| (0..lanes).contains(place))
    };
    let mut starts = addresses.clone();
    starts.sort();
    starts.dedup_by(|own, start| place(start, own).is_some());
    let find = |own| starts.iter().enumerate().find_map(|(run, start)| Some((run, place(start, own)?)));
    let places = addresses.iter().map(find).collect::<Option<_>>()?;
    (8 * starts.len() as i64 <= 3 * lanes).then_some(LaneRuns { starts, places })
}

/// Where a vector's lanes are far apart in memory, another unrolled variable that runs along it. A block can then be moved by
/// runs, and transposed in registers.
pub fn along_memory(address: &Index, vector: Var) -> Option<Var> {
    let step = |var: Var| {
        let (own, others) = address.partition(|atom, _| *atom == Atom::Var(var));
        (!others.uses(|used| used == var)).then(|| own.common_factor() * own.range().max.signum())
    };
    let mut found = None;
    address.for_each_var(&mut |var| {
        found = found.or((Level::of(var) == Level::Unrolled && step(var) == Some(1)).then_some(var));
    });
    found.filter(|_| step(vector).is_some_and(|step| step > 2))
}

pub fn is_unrolled(atom: &Atom) -> bool {
    matches!(atom, Atom::Var(var) if Level::of(*var) == Level::Unrolled)
}

pub fn is_lane(var: Var) -> bool {
    Level::of(var) == Level::Lane
}

/// The number of combinations of values that the variables have.
pub fn count(vars: &[Var]) -> i64 {
    vars.iter().fold(1, |count, var| count.saturating_mul(var.extent))
}

/// Each variable's value, when they are the digits of `number`.
pub fn digits_of(vars: &[Var], mut number: i64) -> Vec<i64> {
    let mut digits = vec![0; vars.len()];
    for (digit, var) in digits.iter_mut().zip(vars).rev() {
        (number, *digit) = (number / var.extent, number % var.extent);
    }
    digits
}
