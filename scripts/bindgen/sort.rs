//! Sorts a module's functions by name, and drops the names. The instances of a generic function are then side by side,
//! where gzip sees that they are alike, which saves 5% of the download.

use std::collections::HashMap;
use std::convert::Infallible;
use std::error::Error;

use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{CodeSection, FunctionSection, Module};
use wasmparser::{
    CodeSectionReader, CustomSectionReader, FunctionSectionReader, KnownCustom, Name, Parser, Payload,
    TypeRef,
};

type Reencoded<T> = Result<T, reencode::Error>;

struct Sorter {
    /// The old position of each function that has a body, in the new order.
    order: Vec<usize>,
    /// By the old index. Imports keep theirs.
    new_indices: HashMap<u32, u32>,
}

pub fn sorted(binary: &[u8]) -> Result<Vec<u8>, Box<dyn Error>> {
    let (mut imports, mut sizes, mut names) = (0, Vec::new(), HashMap::new());
    for payload in Parser::new(0).parse_all(binary) {
        match payload? {
            Payload::ImportSection(section) => {
                imports =
                    section.into_imports().flatten().filter(|own| matches!(own.ty, TypeRef::Func(_))).count();
            }
            Payload::CodeSectionEntry(body) => sizes.push(body.range().len()),
            Payload::CustomSection(section) => names.extend(function_names(&section)),
            _ => {}
        }
    }
    let mut order = Vec::from_iter(0..sizes.len());
    order.sort_by_key(|&at| (names.get(&(imports + at)), sizes[at]));
    let new_indices = order.iter().map(|old| (imports + old) as u32).zip(imports as u32..).collect();
    let mut module = Module::new();
    Sorter { order, new_indices }.parse_core_module(&mut module, Parser::new(0), binary)?;
    Ok(module.finish())
}

/// By index, and without the hashes that tell instances apart.
fn function_names<'a>(section: &CustomSectionReader<'a>) -> Vec<(usize, &'a str)> {
    let KnownCustom::Name(parts) = section.as_known() else { return Vec::new() };
    let maps =
        parts.flatten().filter_map(|part| if let Name::Function(map) = part { Some(map) } else { None });
    let stem = |name: &'a str| name.rsplit_once("::h").map_or(name, |(stem, _)| stem);
    maps.flatten().flatten().map(|own| (own.index as usize, stem(own.name))).collect()
}

impl Reencode for Sorter {
    type Error = Infallible;

    fn function_index(&mut self, old: u32) -> Reencoded<u32> {
        Ok(self.new_indices.get(&old).copied().unwrap_or(old))
    }

    fn parse_function_section(
        &mut self,
        into: &mut FunctionSection,
        section: FunctionSectionReader,
    ) -> Reencoded<()> {
        let types = section.into_iter().collect::<Result<Vec<_>, _>>()?;
        self.order.iter().for_each(|&old| _ = into.function(types[old]));
        Ok(())
    }

    fn parse_code_section(&mut self, into: &mut CodeSection, section: CodeSectionReader) -> Reencoded<()> {
        let bodies = section.into_iter().collect::<Result<Vec<_>, _>>()?;
        self.order.clone().into_iter().try_for_each(|old| self.parse_function_body(into, bodies[old].clone()))
    }

    fn parse_custom_section(&mut self, _: &mut Module, _: CustomSectionReader) -> Reencoded<()> {
        Ok(())
    }
}
