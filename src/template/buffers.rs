//! The `buffer` and `scratch` lines.

use rand::SeedableRng;

use super::directives::Directives;
use super::element::Element;
use super::entry::Use;
use super::fill::{Files, Fill, Part};
use super::texture::TextureType;
use super::uniform::TypeLayout;
use crate::program;
use crate::space::Rng;
use crate::workload::error::{Place, Result, fail};
use crate::workload::{DType, Role};

/// A buffer of no more listed values than this is made with each program, so they may be tuned ones.
const MAX_ARGUMENT_BYTES: usize = 4096;

/// In the order in which a program has them, with the shared ones first.
pub struct Buffers(pub Vec<Buffer>);

pub struct Buffer {
    pub name: String,
    pub place: Place,
    pub kind: Kind,
    pub parts: Vec<Part>,
    /// The layout of the struct that it holds, where the source shows one with as many values.
    pub layout: Option<TypeLayout>,
    /// The kernel may write to it.
    pub is_written: bool,
    /// It is a texture whose integers are floats, rounded.
    pub is_normalised: bool,
    pub is_texture: bool,
    is_one_value: bool,
    /// The source's other names for the same memory.
    aliases: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// The same for every configuration.
    Shared,
    /// A few values that the kernel only reads.
    Argument,
    /// The kernel's own, which is neither filled nor checked.
    Scratch,
}

impl Buffers {
    /// `uses` has the names that the source declares.
    pub fn read(directives: &Directives, uses: &[(String, Use)], files: &Files) -> Result<Buffers> {
        let (mut buffers, mut usages): (Vec<Buffer>, Vec<&Use>) = Default::default();
        let lines = [("buffer", Kind::Shared), ("scratch", Kind::Scratch)]
            .map(|(word, kind)| directives.places(word).into_iter().map(move |line| (kind, line)));
        for (kind, line) in lines.into_iter().flatten() {
            let (place, parts) = directives.definition(&line)?;
            let name = directives.at(&place);
            if buffers.iter().any(|buffer| buffer.is_called(name)) {
                return fail(&place, format!("`{name}` is already defined"));
            }
            let Some((_, usage)) = uses.iter().find(|(known, _)| known == name) else {
                let known: Vec<_> = uses.iter().map(|(name, _)| name.as_str()).collect();
                let message = format!("the kernel has no buffer `{name}`; it has [{}]", known.join(", "));
                return fail(&place, message);
            };
            if let Some(same) = buffers.iter_mut().find(|buffer| buffer.is_called(directives.at(&parts))) {
                if same.is_texture != usage.texture.is_some() {
                    return fail(&parts, "a texture can be the same only as another texture");
                }
                same.aliases.push(name.into());
                same.add_use(usage);
                continue;
            }
            let parts = directives.items(&parts).into_iter().map(|part| Part::read(directives, part, files));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            if parts.is_empty() {
                return fail(&line, "expected a type and its values, as in `f32[N]`");
            }
            let mut buffer = Buffer {
                name: name.into(),
                place,
                kind,
                parts,
                layout: None,
                is_written: false,
                is_normalised: false,
                is_texture: usage.texture.is_some(),
                is_one_value: usage.is_one_value,
                aliases: Vec::new(),
            };
            buffer.add_use(usage);
            buffers.push(buffer);
            usages.push(usage);
        }
        for (buffer, usage) in
            buffers.iter_mut().zip(usages).filter(|(buffer, _)| buffer.kind != Kind::Scratch)
        {
            buffer.classify(usage)?;
        }
        buffers.sort_by_cached_key(|buffer| buffer.kind);
        Ok(Buffers(buffers))
    }

    /// Finds what could go wrong when they are filled.
    pub fn check(&self, variables: &[f64]) -> Result<()> {
        let mut parts = self.0.iter().flat_map(|buffer| &buffer.parts);
        parts.try_for_each(|part| part.length(variables).and(part.listed(variables)).map(drop))
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|buffer| buffer.is_called(name))
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|buffer| buffer.name.as_str()).collect()
    }

    pub fn shared(&self) -> &[Buffer] {
        &self.0[..self.0.partition_point(|buffer| buffer.kind == Kind::Shared)]
    }

    /// As a device sees them: as words, none of which it poisons but the scratch.
    pub fn at(&self, variables: &[f64]) -> Result<Vec<program::Buffer>> {
        let describe = |buffer: &Buffer| {
            let contents =
                (buffer.kind == Kind::Argument).then(|| buffer.contents(variables, 0)).transpose()?;
            let bytes = contents.as_ref().map_or(buffer.bytes(variables)?, |contents| contents.len() as u64);
            let role = if buffer.kind == Kind::Scratch { Role::Temporary } else { Role::Input };
            let (name, shape) = (buffer.name.clone(), vec![bytes.div_ceil(4) as i64]);
            let bytes = bytes.next_multiple_of(4);
            Ok(program::Buffer { name, role, dtype: DType::I32, shape, bytes, contents })
        };
        self.0.iter().map(describe).collect()
    }
}

impl Buffer {
    fn is_called(&self, name: &str) -> bool {
        self.name == name || self.aliases.iter().any(|alias| alias == name)
    }

    fn add_use(&mut self, usage: &Use) {
        self.is_written |= usage.is_written;
        self.is_normalised |= usage.texture.as_ref().is_some_and(TextureType::is_normalised);
    }

    fn classify(&mut self, usage: &Use) -> Result<()> {
        if let Some(part) = self.parts.iter().find(|part| part.has_tuned_length()) {
            let hint = "declare a buffer that only the kernel's own steps use with `//! scratch`";
            return fail(&part.place, format!("a buffer's length cannot depend on a tuned name; {hint}"));
        }
        let is_listed = self.parts.iter().all(|part| matches!(part.fill, Fill::Listed(_)));
        let is_argument = is_listed && !self.is_written && self.bytes(&[])? <= MAX_ARGUMENT_BYTES as u64;
        if let Some(part) = self.parts.iter().find(|part| part.has_tuned_values() && !is_argument) {
            let message = "only a read-only buffer of a few listed values can depend on a tuned name";
            return fail(&part.place, message);
        }
        self.kind = if is_argument { Kind::Argument } else { Kind::Shared };
        if let Some(layout) = usage.layout.as_ref().filter(|_| !self.is_written) {
            self.layout = layout.suited_to(&self.name, &self.parts)?;
        }
        Ok(())
    }

    /// Each part with its offset and its length. As in a C struct, each is aligned to its element.
    pub fn part_ranges(&self, variables: &[f64]) -> Result<Vec<(&Part, u64, usize)>> {
        let mut end = 0u64;
        let mut part_ranges = Vec::new();
        for part in &self.parts {
            let (size, length) = (part.element.bytes() as u64, part.length(variables)?);
            part_ranges.push((part, end.next_multiple_of(size), length));
            end = end.next_multiple_of(size) + size * length as u64;
        }
        Ok(part_ranges)
    }

    pub fn bytes(&self, variables: &[f64]) -> Result<u64> {
        let end =
            |&(part, offset, length): &(&Part, u64, usize)| offset + (part.element.bytes() * length) as u64;
        let packed = self.part_ranges(variables)?.last().map_or(0, end);
        Ok(self.layout.as_ref().map_or(packed, |layout| layout.bytes as u64))
    }

    pub fn contents(&self, variables: &[f64], seed: u64) -> Result<Vec<u8>> {
        let (rng, mut bytes) = (&mut Rng::seed_from_u64(seed), Vec::new());
        for (part, offset, _) in self.part_ranges(variables)? {
            if self.layout.is_none() {
                bytes.resize(offset as usize, 0);
            }
            bytes.extend(part.bytes(variables, rng)?);
        }
        if let Some(layout) = &self.layout {
            bytes = layout.spread(&bytes);
        }
        // A struct may end in padding, which nobody lists.
        let alignment = if self.is_one_value && self.kind == Kind::Argument { 16 } else { 4 };
        bytes.resize(bytes.len().next_multiple_of(alignment), 0);
        Ok(bytes)
    }

    /// The type and number of its elements, if it is one array.
    pub fn array(&self) -> Option<(Element, usize)> {
        let [part] = &self.parts[..] else { return None };
        Some((part.element, part.length(&[]).ok()?))
    }
}
