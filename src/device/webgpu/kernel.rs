//! A compiled program with its buffers.

use std::rc::Rc;

use super::pipelines::{Pipelines, bound, groups};
use super::textures::{self, Textures};
use super::{Buffer, Queue};
use crate::device::{self, ColdMemory, Reading};
use crate::program::{self, Access, Launch, Program, Slot};
use crate::trial::{Failure, FailureKind};
use crate::workload::Role;

pub struct Kernel {
    queue: Rc<Queue>,
    /// The caller's tensors, then the temporaries.
    buffers: Vec<Buffer>,
    textures: Textures,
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
        pipelines: Pipelines,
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
        let textures = queue.catch(FailureKind::Illegal, || Textures::new(device, program)).await?;
        let step = |launch: &Launch| {
            let pipeline = pipelines[launch.entry.as_str()].clone();
            let bind_groups = bind_groups(device, &pipeline, launch, &whole(&buffers), &textures);
            Step { launch: launch.clone(), pipeline, bind_groups }
        };
        let bind =
            || [&program.prepare, &program.launches].map(|launches| launches.iter().map(step).collect());
        let [prepare, launches] = queue.catch(FailureKind::CompileError, bind).await?;
        let roles = program.buffers.iter().map(|buffer| buffer.role).collect();
        Ok(Kernel { queue, buffers, textures, roles, weights: program.fixed_buffers(), prepare, launches })
    }

    async fn copy_textures(&self, is_filling: bool) -> Result<(), Failure> {
        if self.textures.is_empty() {
            return Ok(());
        }
        self.queue.copy(|encoder| self.textures.copy(encoder, &self.buffers, is_filling)).await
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
                step.bind_groups =
                    bind_groups(&self.queue.device, &step.pipeline, &step.launch, &resources, &self.textures);
            }
        };
        self.queue.catch(FailureKind::Illegal, rebind).await
    }

    async fn prepare(&self) -> Result<(), Failure> {
        let written = self.buffers.iter().zip(&self.roles);
        let written = written.filter(|(_, role)| matches!(role, Role::Output | Role::Temporary));
        self.queue.poison(written.map(|(buffer, _)| buffer)).await?;
        self.copy_textures(true).await?;
        // Waited for even when empty, so that the next reading does not include the poisoning.
        self.repeat(&self.prepare, 1).await.map(drop)
    }

    async fn run(&self, repeats: u32) -> Result<Reading, Failure> {
        let reading = self.repeat(&self.launches, repeats).await?;
        self.copy_textures(false).await.map(|()| reading)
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
                        step.bind_groups = bind_groups(
                            &self.queue.device,
                            &step.pipeline,
                            &step.launch,
                            &resources,
                            &self.textures,
                        );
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

fn whole(buffers: &[Buffer]) -> Vec<wgpu::BufferBinding<'_>> {
    buffers.iter().map(|buffer| buffer.raw().as_entire_buffer_binding()).collect()
}

fn bind_groups(
    device: &wgpu::Device,
    pipeline: &wgpu::ComputePipeline,
    launch: &Launch,
    buffers: &[wgpu::BufferBinding],
    textures: &Textures,
) -> Vec<wgpu::BindGroup> {
    let slots = bound(launch);
    let sampler = |(slot, _): &(Slot, _)| {
        if let Access::Sampler(own) = slot.access { Some(textures::sampler(device, own)) } else { None }
    };
    let samplers = Vec::from_iter(slots.iter().map(sampler));
    let resource = |at: usize| match slots[at].1 {
        Some(buffer) => textures.view(buffer).map_or_else(
            || wgpu::BindingResource::Buffer(buffers[buffer].clone()),
            wgpu::BindingResource::TextureView,
        ),
        None => wgpu::BindingResource::Sampler(samplers[at].as_ref().expect("only a sampler has no buffer")),
    };
    let group = |group| {
        let own = (0..slots.len()).filter(|&at| slots[at].0.group == group);
        let entries = Vec::from_iter(
            own.map(|at| wgpu::BindGroupEntry { binding: slots[at].0.binding, resource: resource(at) }),
        );
        let layout = &pipeline.get_bind_group_layout(group);
        device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
    };
    groups(slots.iter().map(|(slot, _)| slot)).map(group).collect()
}
