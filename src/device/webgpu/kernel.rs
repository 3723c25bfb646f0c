//! A compiled program with its buffers.

use std::rc::Rc;

use super::{Buffer, Queue, host};
use crate::device::{self, Reading};
use crate::program::{Launch, Program};
use crate::record::{Failure, FailureKind};
use crate::workload::Role;

pub struct Kernel {
    queue: Rc<Queue>,
    /// The caller's tensors, then the temporaries.
    buffers: Vec<Buffer>,
    roles: Vec<Role>,
    prepare: Vec<Step>,
    launches: Vec<Step>,
}

struct Step {
    launch: Launch,
    pipeline: wgpu::ComputePipeline,
    bind_group: wgpu::BindGroup,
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
            let message = "the program lacks a buffer that it needs".into();
            return Err(Failure { kind: FailureKind::Illegal, message });
        }
        let device = &queue.device;
        let allocate = || {
            let temporaries = program.buffers[tensors.len()..].iter();
            tensors
                .iter()
                .cloned()
                .chain(temporaries.map(|buffer| Buffer::storage(device, buffer.bytes)))
                .collect()
        };
        let buffers: Vec<Buffer> = queue.catch(FailureKind::Illegal, allocate).await?;
        let module = parse(&queue, &program.source).await?;
        let compile = || {
            [&program.prepare, &program.launches].map(|launches| {
                launches.iter().map(|launch| Step::new(device, &module, launch, &buffers)).collect()
            })
        };
        let [prepare, launches] = queue.catch(FailureKind::CompileError, compile).await?;
        let roles = program.buffers.iter().map(|buffer| buffer.role).collect();
        Ok(Kernel { queue, buffers, roles, prepare, launches })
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
            for step in self.prepare.iter_mut().chain(&mut self.launches) {
                step.bind_group = bind_group(&self.queue.device, &step.pipeline, &step.launch, &self.buffers);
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

    fn grids(&self) -> Vec<[u32; 3]> {
        self.launches.iter().map(|step| step.launch.workgroups).collect()
    }

    async fn run_part(&self, launch: usize, grid: [u32; 3]) -> Result<Reading, Failure> {
        self.queue.pass(|pass| self.launches[launch].dispatch(pass, grid)).await
    }
}

impl Step {
    fn new(device: &wgpu::Device, module: &wgpu::ShaderModule, launch: &Launch, buffers: &[Buffer]) -> Step {
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module,
            entry_point: Some(&launch.entry),
            compilation_options: Default::default(),
            cache: None,
        });
        Step { launch: launch.clone(), bind_group: bind_group(device, &pipeline, launch, buffers), pipeline }
    }

    fn dispatch(&self, pass: &mut wgpu::ComputePass, [x, y, z]: [u32; 3]) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bind_group, &[]);
        pass.dispatch_workgroups(x, y, z);
    }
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

fn bind_group(
    device: &wgpu::Device,
    pipeline: &wgpu::ComputePipeline,
    launch: &Launch,
    buffers: &[Buffer],
) -> wgpu::BindGroup {
    let entries: Vec<_> = (0..)
        .zip(&launch.bindings)
        .map(|(binding, &buffer)| wgpu::BindGroupEntry {
            binding,
            resource: buffers[buffer].raw().as_entire_binding(),
        })
        .collect();
    let layout = &pipeline.get_bind_group_layout(0);
    device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
}
