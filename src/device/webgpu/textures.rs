//! A template's textures and samplers. Each texture is a copy of a buffer, which is what gets filled and checked.

use std::collections::BTreeMap;

use wgpu::TextureFormat::{self, *};
use wgpu::TextureUsages;

use super::Buffer;
use super::pipelines::bound;
use crate::program::{Access, Program, Sampler, TEXEL_TYPES, Texture, Wrapping};

/// For one, two and four channels.
const FORMATS: [[TextureFormat; 3]; TEXEL_TYPES.len()] = [
    [R8Unorm, Rg8Unorm, Rgba8Unorm],
    [R8Snorm, Rg8Snorm, Rgba8Snorm],
    [R8Uint, Rg8Uint, Rgba8Uint],
    [R8Sint, Rg8Sint, Rgba8Sint],
    [R16Uint, Rg16Uint, Rgba16Uint],
    [R16Sint, Rg16Sint, Rgba16Sint],
    [R16Float, Rg16Float, Rgba16Float],
    [R32Uint, Rg32Uint, Rgba32Uint],
    [R32Sint, Rg32Sint, Rgba32Sint],
    [R32Float, Rg32Float, Rgba32Float],
];

/// By the positions of their buffers.
pub struct Textures(BTreeMap<usize, (wgpu::Texture, wgpu::TextureView)>);

pub fn format(texture: Texture) -> TextureFormat {
    FORMATS[texture.texel_type][texture.channels as usize / 2]
}

pub fn sampler(device: &wgpu::Device, Sampler { is_linear, wrapping }: Sampler) -> wgpu::Sampler {
    let filter = if is_linear { wgpu::FilterMode::Linear } else { wgpu::FilterMode::Nearest };
    let mode = match wrapping {
        Wrapping::ClampToEdge => wgpu::AddressMode::ClampToEdge,
        Wrapping::Repeat => wgpu::AddressMode::Repeat,
        Wrapping::MirrorRepeat => wgpu::AddressMode::MirrorRepeat,
    };
    device.create_sampler(&wgpu::SamplerDescriptor {
        address_mode_u: mode,
        address_mode_v: mode,
        mag_filter: filter,
        min_filter: filter,
        ..Default::default()
    })
}

impl Textures {
    pub fn new(device: &wgpu::Device, program: &Program) -> Textures {
        let mut wanted = BTreeMap::new();
        for (slot, buffer) in program.launches.iter().flat_map(bound) {
            let (texture, usage) = match slot.access {
                Access::Sampled(texture) => (texture, TextureUsages::TEXTURE_BINDING),
                Access::Storage { texture, .. } => (texture, TextureUsages::STORAGE_BINDING),
                _ => continue,
            };
            wanted.entry(buffer).or_insert((texture, TextureUsages::COPY_SRC | TextureUsages::COPY_DST)).1 |=
                usage;
        }
        let create = |(buffer, (own, usage)): (Option<usize>, (Texture, _))| {
            let texture = device.create_texture(&wgpu::TextureDescriptor {
                label: None,
                size: wgpu::Extent3d { width: own.width, height: own.height, depth_or_array_layers: 1 },
                mip_level_count: 1,
                sample_count: 1,
                dimension: wgpu::TextureDimension::D2,
                format: format(own),
                usage,
                view_formats: &[],
                texture_binding_view_dimension: None,
            });
            Some((buffer?, (texture.clone(), texture.create_view(&Default::default()))))
        };
        Textures(wanted.into_iter().filter_map(create).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn view(&self, buffer: usize) -> Option<&wgpu::TextureView> {
        self.0.get(&buffer).map(|(_, view)| view)
    }

    /// Fills each from its buffer, or else copies back those that a kernel can write.
    pub fn copy(&self, encoder: &mut wgpu::CommandEncoder, buffers: &[Buffer], is_filling: bool) {
        for (&at, (texture, _)) in &self.0 {
            let (width, height) = (texture.width(), texture.height());
            let row = width * texture.format().block_copy_size(None).expect("it is a colour");
            // Rows can be copied together only if they are aligned.
            let rows = if row.is_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT) { height } else { 1 };
            let size = wgpu::Extent3d { width, height: rows, depth_or_array_layers: 1 };
            for y in (0..height).step_by(rows as usize) {
                let (offset, bytes_per_row) = (u64::from(y) * u64::from(row), (rows > 1).then_some(row));
                let layout = wgpu::TexelCopyBufferLayout { offset, bytes_per_row, rows_per_image: None };
                let buffer = wgpu::TexelCopyBufferInfo { buffer: buffers[at].raw(), layout };
                let texels = wgpu::TexelCopyTextureInfo {
                    origin: wgpu::Origin3d { x: 0, y, z: 0 },
                    ..texture.as_image_copy()
                };
                if is_filling {
                    encoder.copy_buffer_to_texture(buffer, texels, size);
                } else if texture.usage().contains(TextureUsages::STORAGE_BINDING) {
                    encoder.copy_texture_to_buffer(texels, buffer, size);
                }
            }
        }
    }
}

impl Drop for Textures {
    fn drop(&mut self) {
        self.0.values().for_each(|(texture, _)| texture.destroy());
    }
}
