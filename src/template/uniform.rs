//! Where WGSL puts the values of a struct, so that a user lists them and never the padding.

use super::element::Element;
use super::fill::Part;
use super::scan::{Token, enclosed, items};
use super::wgsl::{Module, attribute};
use crate::workload::error::{Result, fail};

/// No uniform buffer is larger, and no type that is worth listing nests deeper.
const MAX_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 8;

#[derive(Clone)]
pub struct Layout {
    /// Each scalar, with its offset.
    scalars: Vec<(Element, usize)>,
    pub bytes: usize,
    alignment: usize,
}

impl Layout {
    /// `None` for a type that has no fixed size, or that this cannot follow.
    pub fn of(module: &Module, ty: &[Token], depth: usize) -> Option<Layout> {
        let (name, rest) = ty.split_first().filter(|_| depth < MAX_DEPTH)?;
        let arguments = items(rest.get(1..rest.len().saturating_sub(1)).unwrap_or_default());
        let of = |ty| Layout::of(module, ty, depth + 1);
        let digit = |at: usize| name.text.get(at..=at)?.parse::<usize>().ok();
        // As in `vec4f` or `vec4<f32>`.
        let component = || match name.text.chars().last()? {
            'h' => Layout::scalar("f16"),
            kind @ ('f' | 'i' | 'u') => Layout::scalar(&format!("{kind}32")),
            _ => of(arguments.first()?),
        };
        let layout = match (module.declaration(name.text), name.text.get(..3)) {
            (Some(alias), _) if alias.keyword == "alias" => of(alias.body.get(1..alias.body.len() - 1)?)?,
            (Some(structure), _) => Layout::structure(module, enclosed(structure.body), depth)?,
            (_, Some("vec")) => component()?.vector(digit(3)?),
            (_, Some("mat")) => component()?.vector(digit(5)?).repeated(digit(3)?)?,
            (_, Some("arr")) => {
                of(arguments.first()?)?.repeated(module.integer(arguments.get(1)?)? as usize)?
            }
            _ => Layout::scalar(name.text)?,
        };
        (layout.bytes <= MAX_BYTES).then_some(layout)
    }

    fn scalar(name: &str) -> Option<Layout> {
        let element = Element::named(name)?;
        Some(Layout { scalars: vec![(element, 0)], bytes: element.bytes(), alignment: element.bytes() })
    }

    fn vector(self, lanes: usize) -> Layout {
        let scalars = (0..lanes).map(|lane| (self.scalars[0].0, lane * self.bytes)).collect();
        Layout { scalars, bytes: lanes * self.bytes, alignment: lanes.next_power_of_two() * self.bytes }
    }

    fn repeated(self, count: usize) -> Option<Layout> {
        let stride = self.bytes.next_multiple_of(self.alignment);
        let bytes = stride.checked_mul(count).filter(|bytes| (1..=MAX_BYTES).contains(bytes))?;
        Some(Layout { scalars: (0..count).flat_map(|at| self.shifted(at * stride)).collect(), bytes, ..self })
    }

    fn structure(module: &Module, members: &[Token], depth: usize) -> Option<Layout> {
        let mut layout = Layout { scalars: Vec::new(), bytes: 0, alignment: 1 };
        for member in items(members) {
            let colon = member.iter().position(|token| token.text == ":")?;
            let own = Layout::of(module, &member[colon + 1..], depth + 1)?;
            let given = |name, usual| {
                attribute(member, name).map_or(Some(usual), |value| Some(module.integer(value)? as usize))
            };
            let alignment =
                given("align", own.alignment).filter(|alignment| (1..=MAX_BYTES).contains(alignment))?;
            let offset = layout.bytes.next_multiple_of(alignment);
            layout.scalars.extend(own.shifted(offset));
            layout.bytes = offset
                .checked_add(given("size", own.bytes)?.max(own.bytes))
                .filter(|&end| end <= MAX_BYTES)?;
            layout.alignment = layout.alignment.max(alignment);
        }
        layout.bytes = layout.bytes.next_multiple_of(layout.alignment);
        (layout.bytes > 0).then_some(layout)
    }

    fn shifted(&self, by: usize) -> impl Iterator<Item = (Element, usize)> {
        self.scalars.iter().map(move |&(element, offset)| (element, offset + by))
    }

    /// Itself if the parts have a value for each scalar, and `None` if they fill it byte for byte.
    pub fn suited_to(&self, name: &str, parts: &[Part]) -> Result<Option<Layout>> {
        let lengths = parts.iter().map(|part| part.length(&[])).collect::<Result<Vec<_>>>()?;
        let (given, wanted) = (lengths.iter().map(|&length| length as u64).sum::<u64>(), self.scalars.len());
        if given != wanted as u64 {
            let bytes: u64 = parts
                .iter()
                .zip(&lengths)
                .map(|(part, &length)| (part.element.bytes() * length) as u64)
                .sum();
            let message = format!("`{name}` has {wanted} values in the source, and {given} here");
            return if bytes >= self.bytes as u64 { Ok(None) } else { fail(&parts[0].place, message) };
        }
        let each = parts.iter().zip(lengths).flat_map(|(part, length)| std::iter::repeat_n(part, length));
        let is_alike = |a: Element, b: Element| a.bytes() == b.bytes() && a.is_integer() == b.is_integer();
        match each.zip(&self.scalars).find(|(part, (element, _))| !is_alike(part.element, *element)) {
            Some((part, (element, _))) => {
                fail(&part.place, format!("in the source this value of `{name}` is {}", element.name()))
            }
            None => Ok(Some(self.clone())),
        }
    }

    /// Puts packed values in their places.
    pub fn spread(&self, mut packed: &[u8]) -> Vec<u8> {
        let mut bytes = vec![0; self.bytes];
        for &(element, offset) in &self.scalars {
            let value = packed.split_off(..element.bytes()).expect("there is a value for each scalar");
            bytes[offset..][..value.len()].copy_from_slice(value);
        }
        bytes
    }
}
