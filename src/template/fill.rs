//! One part of a buffer, such as `f32[N]`, `u32(N, 4)` or `u32[N](0..16)`, and its bytes.

use std::collections::BTreeMap;

use rand::RngExt;

use super::directives::{Directives, place_of};
use super::element::Element;
use crate::npy;
use crate::space::Rng;
use crate::workload::error::{Place, Result, fail};
use crate::workload::{Division, Formula};

/// The contents of the files that a template names, by those names.
pub type Files = BTreeMap<String, Vec<u8>>;

const MAX_BYTES: f64 = (4u64 << 30) as f64 - 8.0;

pub struct Part {
    pub place: Place,
    pub element: Element,
    /// The extents, whose product is the number of elements.
    shape: Vec<Formula>,
    pub fill: Fill,
}

/// Where a part's values come from.
pub enum Fill {
    Random,
    /// Uniform in a range, which excludes its upper end.
    Range(f64, f64),
    /// Repeated as often as it takes.
    Listed(Vec<Formula>),
    File(Vec<u8>),
}

impl Part {
    pub fn read(directives: &Directives, place: Place, files: &Files) -> Result<Part> {
        let (text, within) = (directives.at(&place), |slice| place_of(directives.text, slice));
        let (name, rest) = text.split_at(text.find(['[', '(']).unwrap_or(text.len()));
        let Some(element) = Element::named(name.trim()) else {
            let expected = "expected a type and its values, as in `f32[N]` or `u32(N)`";
            return fail(&place, format!("{expected}; the types are {}", Element::NAMES));
        };
        let (shape, rest) = match rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((shape, rest)) => {
                (Some(directives.formulas(&within(shape), Division::Floors)?), rest.trim())
            }
            None => (None, rest),
        };
        let division = if element.is_integer() { Division::Floors } else { Division::IsExact };
        let values = rest.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).map(str::trim);
        let fill = match values {
            None if rest.is_empty() && shape.is_some() => Fill::Random,
            None => {
                return fail(&place, "expected a length as in `f32[N]`, values as in `f32(1, 2)`, or both");
            }
            Some(values) if values.starts_with('"') => {
                Fill::File(file(directives, &within(values), element, files)?)
            }
            Some(values) => match directives.range(&within(values), division)? {
                Some((low, high, is_closed)) => {
                    let step = f64::from(element.is_integer());
                    let high = if is_closed { high + step } else { high };
                    if !(element.holds(low) && element.holds(high - step)) {
                        return fail(&within(values), format!("this range does not fit {}", element.name()));
                    }
                    Fill::Range(low, high)
                }
                None => Fill::Listed(directives.formulas(&within(values), division)?),
            },
        };
        let own_length = match &fill {
            Fill::Listed(values) => values.len(),
            Fill::File(bytes) => bytes.len() / element.bytes(),
            Fill::Random | Fill::Range(..) => 1,
        };
        let shape = shape.unwrap_or(vec![Formula::Constant(own_length as f64)]);
        Ok(Part { place, element, shape, fill })
    }

    pub fn has_tuned_length(&self) -> bool {
        self.shape.iter().any(|extent| extent.last_variable().is_some())
    }

    pub fn has_tuned_values(&self) -> bool {
        matches!(&self.fill, Fill::Listed(values) if values.iter().any(|value| value.last_variable().is_some()))
    }

    pub fn shape(&self, variables: &[f64]) -> Result<Vec<u32>> {
        self.length(variables)?;
        Ok(self
            .shape
            .iter()
            .filter_map(|extent| extent.value(variables))
            .map(|extent| extent as u32)
            .collect())
    }

    pub fn length(&self, variables: &[f64]) -> Result<usize> {
        let extent = |extent: &Formula| {
            extent.value(variables).filter(|extent| *extent >= 1.0 && extent.fract() == 0.0)
        };
        let Some(length) = self.shape.iter().map(extent).product::<Option<f64>>() else {
            return fail(&self.place, "a length must be a whole number from one up");
        };
        match &self.fill {
            _ if length * self.element.bytes() as f64 > MAX_BYTES => {
                fail(&self.place, format!("{length} elements are too many: a buffer is under 4 GiB"))
            }
            Fill::File(bytes) if bytes.len() != length as usize * self.element.bytes() => {
                let found = bytes.len() as f64 / self.element.bytes() as f64;
                fail(&self.place, format!("this has {length} elements, and its file has {found}"))
            }
            Fill::Listed(values) if values.len() > length as usize => {
                fail(&self.place, format!("this lists {} values for {length} elements", values.len()))
            }
            _ => Ok(length as usize),
        }
    }

    /// Checked to fit the type. Other kinds of fill have none.
    pub fn listed(&self, variables: &[f64]) -> Result<Vec<f64>> {
        let Fill::Listed(values) = &self.fill else { return Ok(Vec::new()) };
        let value = |formula: &Formula| match formula.value(variables) {
            Some(value) if self.element.holds(value) => Ok(value),
            Some(value) => fail(&self.place, format!("{value} does not fit {}", self.element.name())),
            None => fail(&self.place, "this divides by zero, or is too large"),
        };
        values.iter().map(value).collect()
    }

    pub fn bytes(&self, variables: &[f64], rng: &mut Rng) -> Result<Vec<u8>> {
        let (element, length, listed) = (self.element, self.length(variables)?, self.listed(variables)?);
        let mut bytes = Vec::with_capacity(length * element.bytes());
        for at in 0..length {
            let encoded = match self.fill {
                Fill::File(ref contents) => return Ok(contents.clone()),
                Fill::Listed(_) => element.encoded(listed[at % listed.len()]),
                Fill::Range(low, high) if element.is_integer() => {
                    element.encoded(low + rng.random_range(0..(high - low) as u64) as f64)
                }
                Fill::Range(low, high) => element.encoded(low + (high - low) * rng.random::<f64>()),
                Fill::Random if element.is_integer() => rng.random::<u64>().to_le_bytes(),
                // Of mean zero and never near it, so that any term that a sum drops is missed.
                Fill::Random => {
                    let draw = rng.random_range(-1.75..1.75);
                    element.encoded(draw + 0.25f64.copysign(draw))
                }
            };
            bytes.extend(&encoded[..element.bytes()]);
        }
        Ok(bytes)
    }
}

/// The contents of the file whose name is quoted at a place.
pub fn quoted<'a>(directives: &Directives, place: &Place, files: &'a Files) -> Result<&'a [u8]> {
    let Some(name) = directives.at(place).strip_prefix('"').and_then(|name| name.strip_suffix('"')) else {
        return fail(place, "expected a file's name in double quotes");
    };
    let Some(contents) = files.get(name) else {
        return fail(place, format!("the file `{name}` was not given"));
    };
    Ok(contents)
}

/// NumPy's format is converted, and any other file is the elements' own bytes.
fn file(directives: &Directives, place: &Place, element: Element, files: &Files) -> Result<Vec<u8>> {
    let contents = quoted(directives, place, files)?;
    if !directives.at(place).to_lowercase().ends_with(".npy\"") {
        return Ok(contents.to_vec());
    }
    let values = npy::values(contents).or_else(|cause| fail(place, cause.to_string()))?.values;
    let encoded = |value| element.encoded(value).into_iter().take(element.bytes());
    match values.iter().find(|&&value| !element.holds(value)) {
        Some(value) => fail(place, format!("the file holds {value}, which does not fit {}", element.name())),
        None => Ok(values.into_iter().flat_map(encoded).collect()),
    }
}
