//! Compiles a program's entry points. This submits nothing, so any thread can do it.

use std::collections::BTreeMap;
use std::ops::Range;

use super::queue::attempt;
use super::{host, textures};
use crate::program::{Access, Interface, KERNEL_MARK, Launch, Program, Slot};
use crate::trial::{Failure, FailureKind};

/// One for each entry point, however often it is launched.
pub type Pipelines = BTreeMap<String, wgpu::ComputePipeline>;

pub async fn compile(device: &wgpu::Device, program: &Program) -> Result<Pipelines, Failure> {
    let launches = program.prepare.iter().chain(&program.launches);
    let launches = BTreeMap::from_iter(launches.map(|launch| (launch.entry.as_str(), launch)));
    let is_generated = launches.values().all(|launch| launch.interface == Interface::Generated);
    let (shared, kernels) =
        program.source.split_once(KERNEL_MARK).filter(|_| is_generated).unwrap_or((&program.source, ""));
    let (mut modules, mut pipelines) = (BTreeMap::new(), BTreeMap::new());
    let kernels: Vec<_> = kernels.split(KERNEL_MARK).collect();
    for (entry, launch) in launches {
        let signature = format!("fn {entry}(");
        let own = kernels.iter().copied().find(|kernel| kernel.contains(&signature)).unwrap_or_default();
        if !modules.contains_key(own) {
            modules.insert(own, parse(device, &[shared, own].concat()).await?);
        }
        let create = || {
            device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: layout(device, launch).as_ref(),
                module: &modules[own],
                entry_point: Some(entry),
                compilation_options: wgpu::PipelineCompilationOptions {
                    // Generated kernels write before they read. naga's Metal code would clear each array in one invocation.
                    zero_initialize_workgroup_memory: !is_generated,
                    ..Default::default()
                },
                cache: None,
            })
        };
        let (pipeline, failure) = attempt(device, FailureKind::CompileError, create).await;
        pipelines.insert(entry.into(), failure.map_or(Ok(pipeline), Err)?);
    }
    Ok(pipelines)
}

async fn parse(device: &wgpu::Device, source: &str) -> Result<wgpu::ShaderModule, Failure> {
    let source = wgpu::ShaderSource::Wgsl(host::dialect(source));
    let create = || device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let (module, failure) = attempt(device, FailureKind::CompileError, create).await;
    let Some(mut failure) = failure else { return Ok(module) };
    // The error itself need not say what is wrong, or where.
    let messages = module.get_compilation_info().await.messages;
    let cause = messages.iter().find(|message| message.message_type == wgpu::CompilationMessageType::Error);
    if let Some(cause) = cause {
        let line = cause.location.map(|at| format!("line {}: ", at.line_number)).unwrap_or_default();
        failure.message = line + cause.message.trim();
    }
    Err(failure)
}

/// Each slot with the position of its buffer. A sampler has none.
pub fn bound(launch: &Launch) -> Vec<(Slot, Option<usize>)> {
    let generated = |binding| Slot { group: 0, binding, access: Access::ReadWrite };
    let slots = match &launch.interface {
        Interface::Slots(slots) => slots.clone(),
        _ => (0..launch.bindings.len() as u32).map(generated).collect(),
    };
    let mut buffers = launch.bindings.iter().copied();
    let with_buffer =
        |slot: Slot| (slot, if matches!(slot.access, Access::Sampler(_)) { None } else { buffers.next() });
    slots.into_iter().map(with_buffer).collect()
}

/// Every group up to the last that is used. One past any device's limit is enough for it to refuse.
pub fn groups<'a>(slots: impl IntoIterator<Item = &'a Slot>) -> Range<u32> {
    0..slots.into_iter().map(|slot| slot.group.min(64) + 1).max().unwrap_or(0)
}

/// A template may be given a buffer that it does not use, which the automatic layout would refuse.
fn layout(device: &wgpu::Device, launch: &Launch) -> Option<wgpu::PipelineLayout> {
    let Interface::Slots(slots) = &launch.interface else { return None };
    let entry = |&Slot { binding, access, .. }: &Slot| {
        let ty = binding_type(access);
        wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
    };
    let group = |group| {
        let entries: Vec<_> = slots.iter().filter(|slot| slot.group == group).map(entry).collect();
        device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
    };
    let groups: Vec<_> = groups(slots).map(group).collect();
    let bind_group_layouts = &Vec::from_iter(groups.iter().map(Some));
    let descriptor = wgpu::PipelineLayoutDescriptor { bind_group_layouts, ..Default::default() };
    Some(device.create_pipeline_layout(&descriptor))
}

fn binding_type(access: Access) -> wgpu::BindingType {
    use wgpu::{BindingType, BufferBindingType, SamplerBindingType, StorageTextureAccess};
    let buffer = |ty| BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
    let view_dimension = wgpu::TextureViewDimension::D2;
    match access {
        Access::Uniform => buffer(BufferBindingType::Uniform),
        Access::Read | Access::ReadWrite => {
            buffer(BufferBindingType::Storage { read_only: access == Access::Read })
        }
        Access::Sampled(texture) => {
            let sample_type = textures::format(texture).sample_type(None, None).expect("it is a colour");
            BindingType::Texture { sample_type, view_dimension, multisampled: false }
        }
        Access::Storage { texture, reads, writes } => {
            let access = match (reads, writes) {
                (true, true) => StorageTextureAccess::ReadWrite,
                (true, false) => StorageTextureAccess::ReadOnly,
                (false, _) => StorageTextureAccess::WriteOnly,
            };
            BindingType::StorageTexture { access, format: textures::format(texture), view_dimension }
        }
        Access::Sampler(sampler) if sampler.is_linear => BindingType::Sampler(SamplerBindingType::Filtering),
        Access::Sampler(_) => BindingType::Sampler(SamplerBindingType::NonFiltering),
    }
}
