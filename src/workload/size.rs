//! Sizes as a user gives them: a number, or a range of lengths of which each run names one.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, de};

/// As JSON, `17` or `[1, 512]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(untagged)]
pub enum Size {
    Fixed(i64),
    /// The least and the greatest length.
    Ranged(i64, i64),
}

/// Sizes by name, in the order of their declaration.
pub type Sizes = [(String, Size)];

impl Size {
    /// Fixed, if the two are equal.
    pub fn between(min: i64, max: i64) -> Size {
        if min == max { Size::Fixed(min) } else { Size::Ranged(min, max) }
    }

    pub fn ends(self) -> [i64; 2] {
        match self {
            Size::Fixed(value) => [value; 2],
            Size::Ranged(min, max) => [min, max],
        }
    }

    pub fn is_ranged(self) -> bool {
        self.ends()[0] != self.ends()[1]
    }

    /// Whether it counts the rows that earlier runs appended to state. No other range starts at zero.
    pub fn is_past(self) -> bool {
        matches!(self, Size::Ranged(0, _))
    }

    pub fn contains(self, length: i64) -> bool {
        (self.ends()[0]..=self.ends()[1]).contains(&length)
    }

    /// Says why a range has no use.
    pub fn check(self, name: &str) -> Result<(), String> {
        match self {
            Size::Ranged(min, max) if min < 1 || min > max => {
                Err(format!("`{name}` cannot be {self}: a range starts at 1 or more, and ends no lower"))
            }
            _ if self.ends().iter().any(|&end| i32::try_from(end).is_err()) => {
                Err(format!("the size `{name}` = {self} is too large: it must fit a 32-bit integer"))
            }
            _ => Ok(()),
        }
    }
}

/// The ranged ones. A run gives their lengths in this order.
pub fn ranged(sizes: &Sizes) -> impl Iterator<Item = &(String, Size)> + Clone {
    sizes.iter().filter(|(_, size)| size.is_ranged())
}

/// The most rows that state can hold, if there is a past. That is the first ranged size.
pub fn context(sizes: &Sizes) -> Option<i64> {
    ranged(sizes).next().filter(|(_, size)| size.is_past()).map(|(_, past)| past.ends()[1] + 1)
}

/// The same sizes, with the ranged ones replaced in turn.
pub fn narrowed(sizes: &Sizes, narrower: &[impl Into<Size> + Copy]) -> Vec<(String, Size)> {
    let mut narrower = narrower.iter().map(|&size| size.into());
    let mut narrow = |size: Size| if size.is_ranged() { narrower.next().unwrap_or(size) } else { size };
    sizes.iter().map(|(name, size)| (name.clone(), narrow(*size))).collect()
}

impl From<i64> for Size {
    fn from(value: i64) -> Size {
        Size::Fixed(value)
    }
}

/// Unlike the derived one, its error has the value.
impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Size, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let size = match value.as_array().map(Vec::as_slice) {
            Some([min, max]) => min.as_i64().zip(max.as_i64()).map(|(min, max)| Size::Ranged(min, max)),
            _ => value.as_i64().map(Size::Fixed),
        };
        size.ok_or_else(|| {
            de::Error::custom(format!("{value} is not a whole number, or a range such as [1, 512]"))
        })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Size::Fixed(value) => write!(out, "{value}"),
            Size::Ranged(min, max) => write!(out, "{min}..={max}"),
        }
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Size, String> {
        let number = |part: &str| {
            part.trim().parse().map_err(|_| {
                format!("`{text}` is not a whole number of a usable size, or a range such as 1..=512")
            })
        };
        match text.split_once("..=") {
            Some((min, max)) => Ok(Size::between(number(min)?, number(max)?)),
            None => number(text).map(Size::Fixed),
        }
    }
}
