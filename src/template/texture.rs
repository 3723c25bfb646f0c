//! A WGSL template's textures, each of which a buffer fills, and its samplers.

use super::buffers::Buffer;
use super::directives::Directives;
use super::element::Element;
use crate::program::{Access, Sampler, TEXEL_TYPES, Texture, Wrapping};
use crate::workload::error::{Result, fail};

/// What the source says of a 2D texture.
#[derive(Clone)]
pub enum TextureType {
    /// With the type that a shader reads from it.
    Sampled(String),
    Storage {
        format: String,
        reads: bool,
        writes: bool,
    },
}

impl TextureType {
    pub fn is_written(&self) -> bool {
        matches!(self, TextureType::Storage { writes: true, .. })
    }

    /// Whether a store rounds a float to an integer's fraction of its range.
    pub fn is_normalised(&self) -> bool {
        matches!(self, TextureType::Storage { format, .. } if format.ends_with("norm"))
    }

    /// The format follows from the buffer's type, and from what the shader takes that for.
    pub fn access(&self, buffer: &Buffer, variables: &[f64]) -> Result<Access> {
        let (part, name) = (&buffer.parts[0], &buffer.name);
        let (height, width, channels) = match (buffer.parts.len(), &part.shape(variables)?[..]) {
            (1, &[height, width]) => (height, width, 1),
            (1, &[height, width, channels @ (1 | 2 | 4)]) => (height, width, channels),
            _ => {
                let message = "its shape is a height, a width and 1, 2 or 4 channels, as in `u8[H, W, 4]`";
                return fail(&part.place, format!("`{name}` is a texture, so {message}"));
            }
        };
        let reads_floats = match self {
            TextureType::Sampled(scalar) => scalar == "f32",
            TextureType::Storage { format, .. } => !format.ends_with("int"),
        };
        let kind = match part.element {
            Element::Integer { is_signed, .. } => {
                [["uint", "sint"], ["unorm", "snorm"]][usize::from(reads_floats)][usize::from(is_signed)]
            }
            _ => "float",
        };
        let texel_type = format!("{}{kind}", 8 * part.element.bytes());
        let texel_type = TEXEL_TYPES.iter().position(|known| *known == texel_type);
        match (self, texel_type.map(|texel_type| Texture { width, height, channels, texel_type })) {
            (TextureType::Sampled(scalar), Some(texture))
                if reads_floats || part.element.name()[..1] == scalar[..1] =>
            {
                Ok(Access::Sampled(texture))
            }
            (&TextureType::Storage { ref format, reads, writes }, Some(texture))
                if texture.format() == *format =>
            {
                Ok(Access::Storage { texture, reads, writes })
            }
            (TextureType::Sampled(texels) | TextureType::Storage { format: texels, .. }, _) => {
                let example = "as `u8[H, W, 4]` does for rgba8unorm, and `f32[H, W]` for r32float";
                fail(&part.place, format!("`{name}` needs a type and channels that suit {texels}, {example}"))
            }
        }
    }
}

/// Each of the source's samplers, as its `sampler` line sets it.
pub fn samplers(
    directives: &Directives,
    names: Vec<&str>,
    is_linear: bool,
) -> Result<Vec<(String, Sampler)>> {
    let usual = Sampler { is_linear, wrapping: Wrapping::ClampToEdge };
    let mut samplers = Vec::from_iter(names.iter().map(|&name| (name.to_string(), usual)));
    for line in directives.places("sampler") {
        let (name, settings) = directives.definition(&line)?;
        let Some((_, sampler)) = samplers.iter_mut().find(|(known, _)| known == directives.at(&name)) else {
            return fail(&name, format!("this is none of the kernel's samplers, [{}]", names.join(", ")));
        };
        for setting in &directives.items(&settings) {
            match directives.at(setting) {
                "linear" => sampler.is_linear = true,
                "nearest" => sampler.is_linear = false,
                "clamp-to-edge" => sampler.wrapping = Wrapping::ClampToEdge,
                "repeat" => sampler.wrapping = Wrapping::Repeat,
                "mirror-repeat" => sampler.wrapping = Wrapping::MirrorRepeat,
                _ => {
                    return fail(setting, "expected linear, nearest, clamp-to-edge, repeat or mirror-repeat");
                }
            }
        }
    }
    Ok(samplers)
}
