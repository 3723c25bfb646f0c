//! A user's own kernel, whose tuning is described in `//!` comments. docs/templates.md has the format.

mod buffers;
mod constants;
mod constraints;
mod directives;
mod element;
mod entry;
mod fill;
mod fixture;
mod launches;
mod native;
mod openmp;
mod reference;
mod scan;
#[cfg(not(target_arch = "wasm32"))]
pub mod t1;
mod texture;
mod uniform;
mod wgsl;

pub use fill::Files;
pub use fixture::TemplateFixture;
pub use openmp::OpenMp;
pub use scan::Language;

use crate::program::Program;
use crate::record::{WorkloadId, hash, hash_of_bytes};
use crate::space::{Domain, Grid, Point, Points, Rng};
use crate::workload::error::{Error, Mistake, without_byte_order_mark};
use constants::Constants;
use constraints::Constraints;
use directives::Directives;
use launches::Launches;
use reference::Reference;

/// The name and text of each WGSL file in `examples/templates/`.
pub const EXAMPLES: [(&str, &str); 3] = [
    ("q4_matvec", include_str!("../../examples/templates/q4_matvec.wgsl")),
    ("histogram", include_str!("../../examples/templates/histogram.wgsl")),
    ("dot_product", include_str!("../../examples/templates/dot_product.wgsl")),
];
const MAX_BYTES: usize = 1 << 20;

pub struct Template {
    pub language: Language,
    pub id: WorkloadId,
    /// In declaration order, after overrides.
    pub sizes: Vec<(String, i64)>,
    /// The kernel divides its work by the size of its grid, so a smaller grid does no less of it.
    pub reads_grid: bool,
    source: String,
    constants: Constants,
    constraints: Constraints,
    launches: Launches,
    reference: Reference,
}

/// Whether a text is meant as a template, be it sound or not.
pub fn is_one(text: &str) -> bool {
    directives::lines(without_byte_order_mark(text)).next().is_some()
}

/// The names of the files that [`read`] will want.
pub fn files(text: &str) -> Vec<&str> {
    let text = without_byte_order_mark(text);
    let quoted = |line: directives::Line| text[line.rest].split('"').skip(1).step_by(2);
    directives::lines(text).flat_map(quoted).collect()
}

/// Each of `sizes` replaces the definition of the size that it names.
pub fn read(text: &str, sizes: &[(String, i64)], files: &Files) -> Result<Grid<Template>, Error> {
    if text.len() > MAX_BYTES {
        let message = format!("the template is {} bytes long; the limit is {MAX_BYTES}", text.len());
        return Err(Error { message, span: None });
    }
    assemble(without_byte_order_mark(text), sizes, files).map_err(|mistake| mistake.locate(text))
}

fn assemble(text: &str, overrides: &[(String, i64)], files: &Files) -> Result<Grid<Template>, Mistake> {
    let (language, tokens) = scan::tokens(text);
    let directives = Directives::read(text, overrides)?;
    let mut constants = Constants::find(language, &tokens, &directives)?;
    let constraints = Constraints::new(&directives, &mut constants)?;
    let launches = Launches::read(language, &tokens, &directives, files)?;
    let (buffers, variables) = (&launches.buffers, constants.variables(&constants.default));
    launches.add_to(&mut Program::default(), &variables)?;
    buffers.check(&variables)?;
    let reference = Reference::read(&directives, buffers, files)?;
    let (decisions, default) = (constants.decisions.clone(), constants.default.clone());

    let data = ["buffer", "reference", "expect", "tolerance"].map(|word| directives.places(word));
    let data = Vec::from_iter(data.iter().flatten().map(|place| directives.at(place)));
    let file_hashes = Vec::from_iter(files.values().map(|file| hash_of_bytes(file)));
    let id = WorkloadId {
        cold_weights: false,
        hash: hash(format_args!("{:?}{data:?}{file_hashes:?}", directives.sizes)),
        signature: format!("{}({})", launches.names().join(", "), buffers.names().join(", ")),
        sizes: directives.sizes.iter().map(|(name, size)| (name.clone(), (*size).into())).collect(),
    };
    let template = Template {
        language,
        id,
        sizes: directives.sizes.clone(),
        reads_grid: tokens.iter().any(|token| ["num_workgroups", "gridDim"].contains(&token.text)),
        source: text.into(),
        constants,
        constraints,
        launches,
        reference,
    };
    Ok(Grid::new(decisions, default, template))
}

impl Template {
    /// The user's own text, with a point's values in it.
    pub fn source(&self, point: &Point) -> String {
        self.constants.write(&self.source, point)
    }

    /// The name and bytes of each buffer that all configurations share, and whether they write it.
    pub fn shared_buffers(&self) -> impl Iterator<Item = (&str, u64, bool)> {
        let shared = self.launches.buffers.shared().iter();
        shared.map(|buffer| (&*buffer.name, buffer.bytes(&[]).unwrap_or(0), buffer.is_written))
    }

    /// Those of its `reference` workload.
    pub fn operations(&self) -> Option<f64> {
        self.reference.workload.as_ref().map(|workload| workload.distinct_operations())
    }

    pub fn program(&self, point: &Point) -> Result<Program, String> {
        self.make(point).map_err(|Mistake { message, .. }| message)
    }

    fn make(&self, point: &Point) -> Result<Program, Mistake> {
        let variables = self.constants.variables(point);
        let (source, buffers) = (self.source(point), self.launches.buffers.at(&variables)?);
        let mut program = Program { source, buffers, ..Program::default() };
        self.launches.add_to(&mut program, &variables)?;
        Ok(program)
    }
}

impl Domain for Template {
    fn admits(&self, point: &Point) -> bool {
        self.constraints.admit(&self.constants, point)
    }

    fn draw(&self, rng: &mut Rng) -> Point {
        self.constraints.draw(&self.constants, rng).unwrap_or_else(|| self.constants.default.clone())
    }

    fn points(&self) -> Points<'_> {
        Box::new(self.constraints.in_order(&self.constants))
    }
}

#[cfg(test)]
mod tests;
