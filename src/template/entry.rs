//! What a source declares, in any language: entry points, their parameters, and how buffers are used.

use super::texture::TextureType;
use super::uniform::TypeLayout;
use crate::program::Access;
use crate::workload::error::Place;

pub struct Entry {
    pub name: String,
    pub parameters: Vec<Parameter>,
}

pub struct Parameter {
    pub name: String,
    pub place: Place,
    pub passing: Passing,
}

/// How an entry point receives a buffer.
pub enum Passing {
    /// Through a WGSL binding.
    Bound {
        group: u32,
        binding: u32,
        resource: Resource,
    },
    Address,
    /// By value, with this C type.
    Value(String),
}

pub enum Resource {
    Buffer(Access),
    Texture(TextureType),
    Sampler,
}

/// What the source says of a buffer.
#[derive(Default)]
pub struct Use {
    pub is_written: bool,
    /// A uniform, or a parameter that is passed by value.
    pub is_one_value: bool,
    pub layout: Option<TypeLayout>,
    pub texture: Option<TextureType>,
}
