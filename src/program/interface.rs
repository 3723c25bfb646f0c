//! How a template's entry point takes its buffers.

/// The type of a texel's channels, as the name of a texture's format ends.
pub const TEXEL_TYPES: [&str; 10] =
    ["8unorm", "8snorm", "8uint", "8sint", "16uint", "16sint", "16float", "32uint", "32sint", "32float"];

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Interface {
    /// In order, in group 0, as a generated entry point does.
    #[default]
    Generated,
    /// Each but a sampler's has the next of the launch's buffers.
    Slots(Vec<Slot>),
    /// In CUDA, where the shape of a block belongs to the launch.
    Arguments {
        block: [u32; 3],
        by_value: Vec<bool>,
        /// Of dynamic shared memory.
        shared_bytes: u32,
        /// The variables in constant memory, each with the buffer that fills it.
        constants: Vec<(String, usize)>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot {
    pub group: u32,
    pub binding: u32,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Uniform,
    Read,
    ReadWrite,
    Sampled(Texture),
    Storage { texture: Texture, reads: bool, writes: bool },
    Sampler(Sampler),
}

/// Its buffer holds its rows, with nothing between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Texture {
    pub width: u32,
    pub height: u32,
    /// One, two or four.
    pub channels: u32,
    /// A position in [`TEXEL_TYPES`].
    pub texel_type: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampler {
    pub is_linear: bool,
    pub wrapping: Wrapping,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wrapping {
    ClampToEdge,
    Repeat,
    MirrorRepeat,
}

impl Texture {
    /// As WGSL spells it.
    pub fn format(self) -> String {
        format!("{}{}", &"rgba"[..self.channels as usize], TEXEL_TYPES[self.texel_type])
    }
}
