//! A compiled program with its buffers.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::{Buffer, Queue, host};
use crate::device::{self, ColdMemory, Reading};
use crate::program::{self, Access, Interface, KERNEL_MARK, Launch, Program, Slot};
use crate::trial::{Failure, FailureKind};
use crate::workload::Role;

pub struct Kernel {
    queue: Rc<Queue>,
    /// The caller's tensors, then the temporaries.
    buffers: Vec<Buffer>,
    roles: Vec<Role>,
    /// The position and the bytes of each buffer that is the same on every run.
    weights: Vec<(usize, u64)>,
    prepare: Vec<Step>,
    launches: Vec<Step>,
}

#[derive(Clone)]
struct Step {
    launch: Launch,
    pipeline: wgpu::ComputePipeline,
    bind_groups: Vec<wgpu::BindGroup>,
}

impl Kernel {
    pub(super) async fn new(
        queue: Rc<Queue>,
        program: &Program,
        tensors: &[Buffer],
    ) -> Result<Kernel, Failure> {
        let mut bindings =
            program.prepare.iter().chain(&program.launches).flat_map(|launch| &launch.bindings);
        if tensors.len() > program.buffers.len() || bindings.any(|&buffer| buffer >= program.buffers.len()) {
            return Err(Failure::illegal("the program lacks a buffer that it needs"));
        }
        let device = &queue.device;
        let temporary = |declared: &program::Buffer| Buffer::storage(device, declared.bytes);
        let temporaries = program.buffers[tensors.len()..].iter().map(temporary);
        let allocate = || tensors.iter().cloned().chain(temporaries).collect();
        let buffers: Vec<Buffer> = queue.catch(FailureKind::Illegal, allocate).await?;
        for (buffer, declared) in buffers.iter().zip(&program.buffers) {
            if let Some(contents) = &declared.contents {
                queue.write(buffer, contents).await?;
            }
        }
        let pipelines = pipelines(&queue, program).await?;
        let step = |launch: &Launch| {
            let pipeline = pipelines[launch.entry.as_str()].clone();
            let bind_groups = bind_groups(device, &pipeline, launch, &whole(&buffers));
            Step { launch: launch.clone(), pipeline, bind_groups }
        };
        let bind =
            || [&program.prepare, &program.launches].map(|launches| launches.iter().map(step).collect());
        let [prepare, launches] = queue.catch(FailureKind::CompileError, bind).await?;
        let roles = program.buffers.iter().map(|buffer| buffer.role).collect();
        Ok(Kernel { queue, buffers, roles, weights: program.fixed_buffers(), prepare, launches })
    }

    async fn repeat(&self, steps: &[Step], repeats: u32) -> Result<Reading, Failure> {
        let steps = (0..repeats).flat_map(|_| steps);
        self.queue.pass(|pass| steps.for_each(|step| step.dispatch(pass, step.launch.workgroups))).await
    }
}

impl device::Kernel for Kernel {
    type Buffer = Buffer;

    async fn bind(&mut self, tensors: &[Buffer]) -> Result<(), Failure> {
        self.buffers[..tensors.len()].clone_from_slice(tensors);
        let rebind = || {
            let resources = whole(&self.buffers);
            for step in self.prepare.iter_mut().chain(&mut self.launches) {
                step.bind_groups = bind_groups(&self.queue.device, &step.pipeline, &step.launch, &resources);
            }
        };
        self.queue.catch(FailureKind::Illegal, rebind).await
    }

    async fn prepare(&self) -> Result<(), Failure> {
        let written = self.buffers.iter().zip(&self.roles);
        let written = written.filter(|(_, role)| matches!(role, Role::Output | Role::Temporary));
        self.queue.poison(written.map(|(buffer, _)| buffer)).await?;
        // Waited for even when empty, so that the next reading does not include the poisoning.
        self.repeat(&self.prepare, 1).await.map(drop)
    }

    async fn run(&self, repeats: u32) -> Result<Reading, Failure> {
        self.repeat(&self.launches, repeats).await
    }

    async fn run_cold(&self, repeats: u32, cold: &mut ColdMemory<Buffer>) -> Result<Reading, Failure> {
        let (memory, mut resources, mut steps) = (cold.buffer.clone(), whole(&self.buffers), Vec::new());
        let bind = || {
            for _ in 0..repeats {
                for &(at, bytes) in &self.weights {
                    if let Some(offset) = cold.next(bytes) {
                        let size = wgpu::BufferSize::new(bytes);
                        resources[at] = wgpu::BufferBinding { buffer: memory.raw(), offset, size };
                    }
                }
                for mut step in self.launches.iter().cloned() {
                    if self.weights.iter().any(|(at, _)| step.launch.bindings.contains(at)) {
                        step.bind_groups =
                            bind_groups(&self.queue.device, &step.pipeline, &step.launch, &resources);
                    }
                    steps.push(step);
                }
            }
        };
        self.queue.catch(FailureKind::Illegal, bind).await?;
        self.repeat(&steps, 1).await
    }

    fn grids(&self) -> Vec<[u32; 3]> {
        self.launches.iter().map(|step| step.launch.workgroups).collect()
    }

    async fn run_part(&self, launch: usize, grid: [u32; 3]) -> Result<Reading, Failure> {
        self.queue.pass(|pass| self.launches[launch].dispatch(pass, grid)).await
    }
}

impl Step {
    fn dispatch(&self, pass: &mut wgpu::ComputePass, [x, y, z]: [u32; 3]) {
        pass.set_pipeline(&self.pipeline);
        (0..).zip(&self.bind_groups).for_each(|(number, group)| pass.set_bind_group(number, group, &[]));
        pass.dispatch_workgroups(x, y, z);
    }
}

/// One for each entry point, however often it is launched.
async fn pipelines<'a>(
    queue: &Queue,
    program: &'a Program,
) -> Result<BTreeMap<&'a str, wgpu::ComputePipeline>, Failure> {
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
            modules.insert(own, parse(queue, &[shared, own].concat()).await?);
        }
        let create = || {
            queue.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: layout(&queue.device, launch).as_ref(),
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
        pipelines.insert(entry, queue.catch(FailureKind::CompileError, create).await?);
    }
    Ok(pipelines)
}

async fn parse(queue: &Queue, source: &str) -> Result<wgpu::ShaderModule, Failure> {
    let source = wgpu::ShaderSource::Wgsl(host::dialect(source));
    let create = || queue.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
    let (module, failure) = queue.attempt(FailureKind::CompileError, create).await;
    let Some(mut failure) = failure else { return Ok(module) };
    // The error itself need not say what is wrong, or where.
    let messages = module.get_compilation_info().await.messages;
    let cause = messages.iter().find(|message| message.message_type == wgpu::CompilationMessageType::Error);
    if let Some(cause) = cause {
        let line = cause.location.map(|at| format!("line {}: ", at.line_number)).unwrap_or_default();
        failure.message = line + cause.message.trim();
    }
    Err(queue.unless_lost(failure).await)
}

fn slots(launch: &Launch) -> Vec<Slot> {
    let generated = |binding| Slot { group: 0, binding, access: Access::ReadWrite };
    match &launch.interface {
        Interface::Slots(slots) => slots.clone(),
        _ => (0..launch.bindings.len() as u32).map(generated).collect(),
    }
}

/// Every group up to the last that is used. One past any device's limit is enough for it to refuse.
fn groups(slots: &[Slot]) -> Range<u32> {
    0..slots.iter().map(|slot| slot.group.min(64) + 1).max().unwrap_or(0)
}

/// A template may be given a buffer that it does not use, which the automatic layout would refuse.
fn layout(device: &wgpu::Device, launch: &Launch) -> Option<wgpu::PipelineLayout> {
    let Interface::Slots(slots) = &launch.interface else { return None };
    let entry = |&Slot { binding, access, .. }: &Slot| {
        let storage = wgpu::BufferBindingType::Storage { read_only: access == Access::Read };
        let ty = if access == Access::Uniform { wgpu::BufferBindingType::Uniform } else { storage };
        let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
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

fn whole(buffers: &[Buffer]) -> Vec<wgpu::BufferBinding<'_>> {
    buffers.iter().map(|buffer| buffer.raw().as_entire_buffer_binding()).collect()
}

fn bind_groups(
    device: &wgpu::Device,
    pipeline: &wgpu::ComputePipeline,
    launch: &Launch,
    buffers: &[wgpu::BufferBinding],
) -> Vec<wgpu::BindGroup> {
    let slots = slots(launch);
    let entry = |(slot, &buffer): (&Slot, &usize)| wgpu::BindGroupEntry {
        binding: slot.binding,
        resource: wgpu::BindingResource::Buffer(buffers[buffer].clone()),
    };
    let group = |group| {
        let entries: Vec<_> =
            slots.iter().zip(&launch.bindings).filter(|(slot, _)| slot.group == group).map(entry).collect();
        let layout = &pipeline.get_bind_group_layout(group);
        device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
    };
    groups(&slots).map(group).collect()
}
