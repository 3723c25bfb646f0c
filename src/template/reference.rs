//! What a template's outputs should be: the default configuration's, given arrays, or a workload's.

use std::borrow::Cow;

use super::buffers::{Buffer, Buffers};
use super::directives::{Directives, fail_template};
use super::element::Element;
use super::fill::{self, Files, Fill, Part};
use crate::workload::error::{Place, Result, fail};
use crate::workload::{self, Division, Role, Tensor, Workload};

pub struct Reference {
    pub workload: Option<Workload>,
    /// For each shared buffer, what an `expect` line gives it.
    pub expected: Vec<Option<Part>>,
    pub tolerance: Option<f64>,
}

impl Reference {
    pub fn read(directives: &Directives, buffers: &Buffers, files: &Files) -> Result<Reference> {
        let shared = buffers.shared();
        if !shared.iter().any(|buffer| buffer.is_written) {
            return fail_template("the kernel writes to no `buffer`, so nothing could be checked");
        }
        let mut expected: Vec<_> = shared.iter().map(|_| None).collect();
        for line in directives.places("expect") {
            let (name, values) = directives.definition(&line)?;
            let Some(at) =
                shared.iter().position(|buffer| buffer.name == directives.at(&name) && buffer.is_written)
            else {
                return fail(&name, "this is no `buffer` that the kernel writes");
            };
            let part = Part::read(directives, values, files)?;
            let is_given = matches!(part.fill, Fill::Listed(_) | Fill::File(_)) && part.listed(&[]).is_ok();
            if !is_given || shared[at].array() != Some((part.element, part.length(&[])?)) {
                let message = "expected listed values or a file, of the buffer's own type and length";
                return fail(&part.place, message);
            }
            expected[at] = Some(part);
        }
        let tolerance = |place: Place| match directives.constant(&place, Division::IsExact)? {
            tolerance if (0.0..1.0).contains(&tolerance) => Ok(tolerance),
            _ => fail(&place, "a tolerance is relative, from 0 up to 1"),
        };
        let workload = |place| read_workload(directives, &place, shared, files);
        let workload = directives.single("reference")?.map(workload).transpose()?;
        let tolerance = directives.single("tolerance")?.map(tolerance).transpose()?;
        Ok(Reference { workload, expected, tolerance })
    }
}

/// It takes the template's sizes, and its tensors are the buffers of the same names.
fn read_workload(
    directives: &Directives,
    place: &Place,
    buffers: &[Buffer],
    files: &Files,
) -> Result<Workload> {
    let text = match workload::EXAMPLES.iter().find(|(name, _)| *name == directives.at(place)) {
        Some((_, text)) => Cow::Borrowed(*text),
        None => String::from_utf8_lossy(fill::quoted(directives, place, files)?),
    };
    let parse = |sizes: &[_]| {
        workload::parse(&text, sizes).or_else(|error| fail(place, format!("in this workload, {error}")))
    };
    let mut sizes =
        Vec::from_iter(directives.sizes.iter().map(|(name, size)| (name.clone(), (*size).into())));
    let own = parse(&[])?.sizes;
    sizes.retain(|(name, _)| own.iter().any(|(known, _)| known == name));
    let workload = parse(&sizes)?;
    for tensor @ Tensor { name, dtype, role, .. } in
        workload.tensors.iter().filter(|tensor| tensor.role != Role::Temporary)
    {
        let (element, length) = (Element::of(*dtype), tensor.elements() as usize);
        let fits = |buffer: &Buffer| {
            let is_random = matches!(buffer.parts[0].fill, Fill::Random);
            let suits_role = if *role == Role::Output { buffer.is_written } else { is_random };
            buffer.name == *name && buffer.array() == Some((element, length)) && suits_role
        };
        if !buffers.iter().any(fits) {
            let written = if *role == Role::Output { ", which the kernel writes" } else { "" };
            return fail(
                place,
                format!("this workload needs `//! buffer {name} = {}[{length}]`{written}", element.name()),
            );
        }
    }
    Ok(workload)
}
