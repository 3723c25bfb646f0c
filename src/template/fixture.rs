//! A template's test data, and whether its outputs on them are right.

use std::borrow::Cow;
use std::rc::Rc;

use rand::SeedableRng;

use super::Template;
use super::buffers::Buffer;
use super::element::Element;
use super::fill::{Fill, Part};
use crate::check::Checker;
use crate::program::{POISON, Program};
use crate::space::{Grid, Rng, Space};
use crate::trial::{Failure, FailureKind, Verdict};
use crate::workload::error;
use crate::workload::{Array, Role, Tensor};

/// Positions are those of the template's shared buffers.
pub struct TemplateFixture {
    template: Rc<Grid<Template>>,
    contents: Vec<Vec<u8>>,
    checker: Option<Checker>,
    /// Of the written buffers that no workload defines.
    expected: Vec<Option<Expected>>,
}

struct Expected {
    bytes: Vec<u8>,
    /// For each part, the magnitude that smaller elements count as having.
    scales: Vec<f64>,
    origin: &'static str,
    /// It has something to tell apart from what the buffer held before.
    is_informative: bool,
}

impl TemplateFixture {
    pub fn new(template: Rc<Grid<Template>>, seed: u64) -> TemplateFixture {
        let (buffers, reference) = (&template.domain.launches.buffers, &template.domain.reference);
        let sound = |bytes: error::Result<Vec<u8>>| bytes.ok().expect("the template has been checked");
        let filled = |(at, buffer): (u64, &Buffer)| sound(buffer.contents(&[], seed ^ (at << 32)));
        let contents = (0..).zip(buffers.shared()).map(filled).collect();
        let checker = reference.workload.as_ref().map(|workload| Checker::new(workload, seed));
        let mut fixture =
            TemplateFixture { template: template.clone(), contents, checker, expected: Vec::new() };
        let given = |(at, part): (usize, &Option<Part>)| {
            let bytes = sound(part.as_ref()?.bytes(&[], &mut Rng::seed_from_u64(0)));
            Some(fixture.expecting(at, bytes, "its `expect` line"))
        };
        fixture.expected = reference.expected.iter().enumerate().map(given).collect();
        fixture
    }

    pub fn template(&self) -> &Template {
        &self.template.domain
    }

    fn buffers(&self) -> &[Buffer] {
        self.template.domain.launches.buffers.shared()
    }

    fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        let tensors = self.template.domain.reference.workload.iter().flat_map(|workload| &workload.tensors);
        tensors.filter(|tensor| tensor.role != Role::Temporary)
    }

    pub fn cases(&self) -> usize {
        self.checker.as_ref().map_or(1, |checker| checker.cases().len())
    }

    /// What a buffer holds before a run.
    pub fn contents(&self, case: usize, at: usize) -> Cow<'_, [u8]> {
        let (buffer, own) = (&self.buffers()[at], &self.contents[at]);
        let is_named = |tensor: &Tensor| tensor.name == buffer.name;
        let input = self.tensors().filter(|tensor| tensor.role != Role::Output).position(is_named);
        match input.zip(self.checker.as_ref()) {
            Some((input, checker)) => checker.cases()[case].inputs[input].to_bytes().into(),
            None if self.tensors().any(is_named) && matches!(buffer.parts[0].fill, Fill::Random) => {
                POISON.to_le_bytes().into_iter().cycle().take(own.len()).collect()
            }
            None => own.into(),
        }
    }

    /// The default configuration, if it has yet to show what the outputs should be.
    pub fn wanted_example(&self) -> Option<Program> {
        let is_wanted = self.checker.is_none() && self.expected.iter().all(Option::is_none);
        is_wanted.then(|| self.template.domain.program(&self.template.default_point()).ok()).flatten()
    }

    /// `outputs` are the written buffers, each with its position.
    pub fn learn(&mut self, outputs: Vec<(usize, Vec<u8>)>) {
        for (at, bytes) in outputs {
            self.expected[at] = Some(self.expecting(at, bytes, "the default configuration"));
        }
    }

    pub fn judge(&mut self, case: usize, outputs: &[(usize, Vec<u8>)]) -> Result<Verdict, Failure> {
        let mut verdict = Verdict::Unchecked;
        for (at, bytes) in outputs.iter().filter(|_| case == 0) {
            let Some(expected) = &self.expected[*at] else { continue };
            self.compare(*at, bytes, expected)
                .map_err(|message| Failure { kind: FailureKind::WrongResult, message })?;
            if expected.is_informative {
                verdict = Verdict::Passed;
            }
        }
        let array = |tensor: &Tensor| {
            let (_, bytes) = outputs.iter().find(|(at, _)| self.buffers()[*at].name == tensor.name)?;
            Some(Array::from_bytes(tensor.dtype, &bytes[..tensor.bytes() as usize]))
        };
        let arrays: Vec<_> =
            self.tensors().filter(|tensor| tensor.role == Role::Output).filter_map(array).collect();
        self.checker.as_mut().map_or(Ok(verdict), |checker| checker.judge(case, &arrays))
    }

    /// Each part's type, and the bytes of its elements.
    fn parts<'b>(&self, at: usize, bytes: &'b [u8]) -> Vec<(Element, std::slice::ChunksExact<'b, u8>)> {
        let part_ranges = self.buffers()[at].part_ranges(&[]).ok().expect("the template has been checked");
        let part = |(part, offset, length): (&Part, u64, usize)| {
            let size = part.element.bytes();
            (part.element, bytes[offset as usize..][..length * size].chunks_exact(size))
        };
        part_ranges.into_iter().map(part).collect()
    }

    fn expecting(&self, at: usize, bytes: Vec<u8>, origin: &'static str) -> Expected {
        let (mut scales, mut is_informative) = (Vec::new(), false);
        for ((element, after), (_, before)) in
            self.parts(at, &bytes).into_iter().zip(self.parts(at, &self.contents[at]))
        {
            let changed = after
                .zip(before)
                .filter(|(after, before)| after != before)
                .map(|(after, _)| element.read(after).abs());
            let mut magnitudes: Vec<_> = changed.filter(|magnitude| magnitude.is_finite()).collect();
            is_informative |= !magnitudes.is_empty();
            magnitudes.retain(|&magnitude| magnitude > 0.0);
            let middle = (!magnitudes.is_empty()).then_some(magnitudes.len() / 2);
            scales.push(middle.map_or(0.0, |at| *magnitudes.select_nth_unstable_by(at, f64::total_cmp).1));
        }
        Expected { bytes, scales, origin, is_informative }
    }

    fn compare(&self, at: usize, bytes: &[u8], expected: &Expected) -> Result<(), String> {
        if bytes.starts_with(&expected.bytes) {
            return Ok(());
        }
        let mut position = 0;
        let parts = self.parts(at, bytes).into_iter().zip(self.parts(at, &expected.bytes));
        for (((element, got), (_, wanted)), scale) in parts.zip(&expected.scales) {
            let usual = if element == Element::F16 { 1e-2 } else { 2e-4 };
            let tolerance = self.template.domain.reference.tolerance.unwrap_or(usual);
            for (got, wanted) in got.zip(wanted) {
                let is_same = got == wanted;
                let (got, wanted) = (element.read(got), element.read(wanted));
                let is_close =
                    (got - wanted).abs() <= tolerance * (wanted.abs() + scale) && wanted.is_finite();
                let is_allowed = match element.is_integer() {
                    true => self.buffers()[at].is_normalised && (got - wanted).abs() <= 1.0,
                    false => is_close || (got.is_nan() && wanted.is_nan()),
                };
                if !(is_same || is_allowed) {
                    let (name, origin) = (&self.buffers()[at].name, expected.origin);
                    let is_narrow = matches!(element, Element::F16 | Element::F32);
                    let show =
                        |value: f64| if is_narrow { (value as f32).to_string() } else { value.to_string() };
                    let [got, wanted] = [got, wanted].map(show);
                    return Err(format!("{name}[{position}] is {got}, and {origin} gives {wanted}"));
                }
                position += 1;
            }
        }
        Ok(())
    }
}
