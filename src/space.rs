//! All that a search sees: axes, points, validity, moves and features.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A named generator, so that a seed means the same on every platform and in every release.
pub type Rng = rand::rngs::Xoshiro256PlusPlus;

/// One decision. Numbers are sorted, so that adjacent values are one step apart.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    pub name: String,
    pub values: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(untagged)]
pub enum Value {
    Flag(bool),
    Number(i64),
    Choice(String),
}

/// The position of one value on each axis. Axes that have no effect at a point are at zero, so
/// points that differ are different schedules.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point(pub Vec<u16>);

impl Point {
    pub fn with(&self, axis: usize, position: usize) -> Point {
        let mut moved = self.clone();
        moved.0[axis] = position as u16;
        moved
    }
}

/// A point as named decisions, which outlive the space that they came from.
pub type Parameters = BTreeMap<String, Value>;

// A derived declaration would say `Map`, and plain objects are what JavaScript gets.
#[cfg(target_arch = "wasm32")]
#[wasm_bindgen::prelude::wasm_bindgen(typescript_custom_section)]
const PARAMETERS: &str = "export type Parameters = { [name: string]: Value };";

/// What is known of a point without measuring it.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    /// The same length for every point of a space, and finite.
    pub features: Vec<f32>,
    /// A formula's guess at the logarithm of the time, up to a constant. It is rough, and zero
    /// everywhere in a space that has no formula.
    pub guess: f32,
}

/// Moves only propose points; [`Space::describe`] says whether one is valid. It costs about
/// 0.1 ms, and far more than the moves do.
pub trait Space {
    fn axes(&self) -> &[Axis];

    /// The valid point that is used without tuning.
    fn default_point(&self) -> Point;

    /// `None` where the point is not valid.
    fn describe(&self, point: &Point) -> Option<Description>;

    fn sample(&self, rng: &mut Rng) -> Point;

    /// A random change, which may be to another sketch.
    fn mutate(&self, point: &Point, rng: &mut Rng) -> Point;

    /// The points of the same sketch that are one step away: up and down each axis, and with a
    /// factor moved between two tile levels.
    fn neighbours(&self, point: &Point) -> Vec<Point>;

    /// Names the loop structure, which the other decisions fill in.
    fn sketch(&self, point: &Point) -> String;

    fn parameters(&self, point: &Point) -> Parameters;

    /// `None` where a decision or its value is unknown to this space.
    fn point(&self, parameters: &Parameters) -> Option<Point>;
}
