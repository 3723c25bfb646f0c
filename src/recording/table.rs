//! A recording's rows, packed so that they take a few times the bytes of their text at most.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::{Outcome, Timing};
use crate::space::{Decision, Point, Value};
use crate::trial::FailureKind;

const MAX_PARAMETERS: usize = 256;
const MAX_VALUES: usize = u16::MAX as usize;

/// Takes a file's rows one by one, each as its parameters and its outcome.
pub type Visit<'a> = &'a mut dyn FnMut(BTreeMap<&str, Value>, Outcome) -> Result<(), String>;

/// What a file holds, whatever its format.
pub struct Table {
    pub device: Option<String>,
    pub decisions: Vec<Decision>,
    /// That of the file's first row with a time.
    pub default: Point,
    pub configurations: Configurations,
}

/// They are numbered in the order of their points, so that neither the order of rows nor that of columns changes a search.
#[derive(Clone, Debug)]
pub struct Configurations {
    rows: Rows,
    /// Each one's rows, in the file's order.
    groups: Lists<u32>,
}

#[derive(Clone, Debug, Default)]
struct Rows {
    decisions: usize,
    /// Each point's coordinates that are not zero, by decision. Such lists are ordered as their points are.
    points: Lists<Coordinate>,
    /// Empty if the mean is the only one.
    samples: Lists<f64>,
    means: Vec<f64>,
    failures: Vec<Option<FailureKind>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Coordinate {
    decision: Reverse<u16>,
    position: u16,
}

/// Many short lists in one allocation. A recording's limit keeps their total within a `u32`.
#[derive(Clone, Debug, Default)]
struct Lists<T> {
    items: Vec<T>,
    ends: Vec<u32>,
}

/// The values that one parameter has had so far.
#[derive(Default)]
struct Seen {
    values: Vec<Value>,
    /// This many at the start are in order and distinct.
    sorted: usize,
    rows: usize,
}

impl Table {
    /// `scan` goes through the file. It is called twice, first for the decisions, so that no row is kept in any other form.
    pub fn read(device: Option<String>, scan: impl Fn(Visit) -> Result<(), String>) -> Result<Table, String> {
        let decisions = decisions(&scan)?;
        let mut by_name = Vec::from_iter(decisions.iter().enumerate());
        by_name.sort_by_key(|(_, decision)| &decision.name);
        let mut rows = Rows { decisions: decisions.len(), ..Rows::default() };
        let mut point = Point(vec![0; decisions.len()]);
        scan(&mut |parameters, outcome| {
            // An absent value is its decision's first.
            point.0.fill(0);
            let mut remaining = by_name.iter();
            for (name, value) in parameters {
                let (at, decision) =
                    remaining.find(|(_, decision)| decision.name == name).expect("it was seen before");
                point.0[*at] = decision.values.partition_point(|known| known.order(&value).is_lt()) as u16;
            }
            rows.push(&point, outcome);
            Ok(())
        })?;
        let first = rows.failures.iter().position(Option::is_none).ok_or("no configuration has a time")?;
        Ok(Table { device, default: rows.point(first), decisions, configurations: Configurations::of(rows) })
    }
}

fn decisions(scan: &impl Fn(Visit) -> Result<(), String>) -> Result<Vec<Decision>, String> {
    let (mut parameters, mut rows) = (BTreeMap::<String, Seen>::new(), 0);
    scan(&mut |row, _| {
        rows += 1;
        for (name, value) in row {
            match parameters.get_mut(name) {
                Some(seen) => seen.add(name, value)?,
                None => parameters.entry(name.into()).or_default().add(name, value)?,
            }
            if parameters.len() > MAX_PARAMETERS {
                return Err(format!("the recording has more parameters than the limit of {MAX_PARAMETERS}"));
            }
        }
        Ok(())
    })?;
    if parameters.is_empty() {
        let missing = if rows == 0 { "configuration" } else { "parameter" };
        return Err(format!("the recording has no {missing}"));
    }
    let decision = |(name, mut seen): (String, Seen)| {
        seen.values.extend((seen.rows < rows).then_some(Value::ABSENT));
        seen.sort(&name)?;
        seen.values.shrink_to_fit();
        Ok(Decision { name, values: seen.values })
    };
    let mut decisions = parameters.into_iter().map(decision).collect::<Result<Vec<_>, String>>()?;
    decisions.sort_by_cached_key(|decision| decision.name.to_lowercase());
    Ok(decisions)
}

impl Seen {
    fn add(&mut self, name: &str, value: Value) -> Result<(), String> {
        self.rows += 1;
        let found = self.values[..self.sorted].binary_search_by(|known| known.order(&value));
        if !found.is_ok_and(|at| self.values[at] == value) {
            self.values.push(value);
        }
        if self.values.len() > 2 * self.sorted { self.sort(name) } else { Ok(()) }
    }

    fn sort(&mut self, name: &str) -> Result<(), String> {
        self.values.sort_by(Value::order);
        self.values.dedup();
        self.sorted = self.values.len();
        if self.sorted > MAX_VALUES {
            return Err(format!("`{name}` has more values than the limit of {MAX_VALUES}"));
        }
        Ok(())
    }
}

impl Configurations {
    fn of(rows: Rows) -> Configurations {
        let point = |&row: &u32| rows.points.get(row as usize);
        let mut items = Vec::from_iter(0..rows.means.len() as u32);
        items.sort_by_key(point);
        let is_last = |&at: &usize| items.get(at + 1).map(point) != Some(point(&items[at]));
        let ends = (0..items.len()).filter(is_last).map(|at| at as u32 + 1).collect();
        Configurations { groups: Lists { items, ends }, rows }
    }

    pub fn numbers(&self) -> Range<usize> {
        0..self.groups.ends.len()
    }

    pub fn point(&self, number: usize) -> Point {
        self.rows.point(self.groups.get(number)[0] as usize)
    }

    pub fn find(&self, point: &Point) -> Option<usize> {
        let wanted = Vec::from_iter(coordinates(point));
        let last_row = |end: u32| self.groups.items[end as usize - 1] as usize;
        let found =
            self.groups.ends.binary_search_by(|&end| self.rows.points.get(last_row(end)).cmp(&wanted));
        found.ok().filter(|_| point.0.len() == self.rows.decisions)
    }

    /// One that was measured several times has all their samples, and fails only if all did.
    pub fn outcome(&self, number: usize) -> Outcome {
        let Rows { samples, means, failures, .. } = &self.rows;
        let rows = self.groups.get(number);
        let timed = rows.iter().map(|&row| row as usize).filter(|&row| failures[row].is_none());
        let samples_of = |row: usize| match samples.get(row) {
            [] => &means[row..=row],
            samples => samples,
        };
        match timed.clone().count() {
            0 => Err(failures[rows[0] as usize].expect("none has a time")),
            count => Ok(Timing {
                mean: timed.clone().map(|row| means[row]).sum::<f64>() / count as f64,
                samples: timed.flat_map(samples_of).copied().collect(),
            }),
        }
    }
}

impl Rows {
    fn push(&mut self, point: &Point, outcome: Outcome) {
        self.points.push(coordinates(point));
        self.failures.push(outcome.as_ref().err().copied());
        let Timing { mean, samples } = outcome.unwrap_or(Timing { mean: f64::NAN, samples: Vec::new() });
        self.samples.push(if samples == [mean] { Vec::new() } else { samples });
        self.means.push(mean);
    }

    fn point(&self, row: usize) -> Point {
        let mut point = vec![0; self.decisions];
        self.points.get(row).iter().for_each(|own| point[usize::from(own.decision.0)] = own.position);
        Point(point)
    }
}

fn coordinates(Point(point): &Point) -> impl Iterator<Item = Coordinate> {
    let coordinate =
        |(decision, &position): (u16, &u16)| Coordinate { decision: Reverse(decision), position };
    (0..).zip(point).map(coordinate).filter(|coordinate| coordinate.position > 0)
}

impl<T> Lists<T> {
    fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.items.extend(list);
        self.ends.push(self.items.len() as u32);
    }

    fn get(&self, at: usize) -> &[T] {
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.items[start as usize..self.ends[at] as usize]
    }
}
