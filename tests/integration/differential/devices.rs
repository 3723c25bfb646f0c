//! Runs a network's program in this process, under default or random schedules.

use std::rc::Rc;

use pollster::block_on;
use rand::SeedableRng;
use stormdrop::device::cpu::{self, Edge};
use stormdrop::device::{Accelerator, webgpu};
use stormdrop::emit::{DEFAULT_PREFIX, Export, MANIFEST_FILE, Manifest};
use stormdrop::graph::{Assembly, Imported};
use stormdrop::hardware::Hardware;
use stormdrop::kernel_space::KernelSpace;
use stormdrop::measure::{Run, execute};
use stormdrop::program::{Buffer, Checksum, Program, Weights};
use stormdrop::schedule::Forms;
use stormdrop::space::{Point, Rng, Space};
use stormdrop::workload::{Array, Role};

pub struct Devices {
    cpu: cpu::Device,
    webgpu: webgpu::Device,
}

/// Half of the seeds do. Plain parity could give an operator the same kind every time that it is featured.
pub fn has_defaults(seed: u64) -> bool {
    seed.count_ones().is_multiple_of(2)
}

impl Devices {
    /// The test has a thread on each core, so a kernel has one.
    pub fn open() -> Devices {
        Devices {
            cpu: cpu::Device::open(Some(1)).unwrap(),
            webgpu: block_on(webgpu::Device::open(None)).unwrap(),
        }
    }

    pub fn on_cpu(&self, imported: &Imported, run: &Run, seed: u64) -> Result<Vec<Array>, String> {
        let program = program(imported, self.cpu.hardware(), seed)?.at(&run.lengths).unwrap();
        let mut kernel = self.cpu.load(&program).map_err(|failure| failure.to_string())?;
        let buffer = |(tensor, contents): (&Buffer, Option<Vec<u8>>)| match contents {
            Some(bytes) => cpu::Buffer::holding(&bytes, Edge::Start),
            None => cpu::Buffer::zeroed(tensor.bytes as usize, Edge::Start).map(|mut output| {
                output.poison();
                output
            }),
        };
        let mut buffers: Vec<_> = tensors(&program, imported, run).map(buffer).collect::<Result<_, _>>()?;
        kernel.poison();
        let mut bound = kernel.bind(&mut buffers);
        bound.prepare();
        bound.run(1, None);
        let outputs =
            program.buffers.iter().zip(&mut buffers).filter(|(tensor, _)| tensor.role == Role::Output);
        let array = |((tensor, buffer), &elements): ((&Buffer, &mut cpu::Buffer), &usize)| {
            Array::from_bytes(
                tensor.dtype,
                &buffer.bytes()[..tensor.dtype.bytes_of(elements as i64) as usize],
            )
        };
        Ok(outputs.zip(&run.output_elements).map(array).collect())
    }

    pub fn on_webgpu(&mut self, imported: &Imported, run: &Run, seed: u64) -> Result<Vec<Array>, String> {
        self.in_turn_on_webgpu(imported, std::slice::from_ref(run), seed).map(|outputs| outputs.concat())
    }

    /// Through the functions of an export.
    pub fn in_turn_on_cpu(
        &self,
        imported: &Imported,
        runs: &[Run],
        seed: u64,
    ) -> Result<Vec<Vec<Array>>, String> {
        let (hardware, network, file) =
            (self.cpu.hardware(), &imported.network, tempfile::NamedTempFile::new().unwrap());
        let bytes = Vec::from_iter(imported.weights.iter().map(|weight| weight.bytes()));
        std::fs::write(&file, bytes.concat()).unwrap();
        let checksum = bytes.iter().fold(Checksum::EMPTY, |sum, weight| sum.with(weight));
        let export = Export {
            program: &program(imported, hardware, seed)?,
            hardware,
            sizes: &network.plan.sizes,
            seconds: None,
            prefix: DEFAULT_PREFIX,
            weights: Some(Weights { checksum, are_random: false }),
            indexes: &[],
            extents: &[],
            appends: Some(&network.appended_rows().unwrap()),
            fallback: None,
        };
        let files = export.files();
        let manifest = Manifest::read(&files[MANIFEST_FILE]).unwrap();
        let runs = runs.iter().map(|run| (&run.lengths[..], &run.inputs[..], &run.output_elements[..]));
        let program = manifest.program("kernel.c", &files["kernel.c"]).unwrap();
        cpu::run_export(&manifest, hardware.cpu().unwrap(), &program, runs, Some(file.path()))
    }

    pub fn in_turn_on_webgpu(
        &mut self,
        imported: &Imported,
        runs: &[Run],
        seed: u64,
    ) -> Result<Vec<Vec<Array>>, String> {
        // Every other pair of seeds has the schedules of a hardware GPU.
        let hardware = Hardware { software: seed % 4 < 2, ..self.webgpu.hardware().clone() };
        let program = program(imported, &hardware, seed)?;
        let mut weights = imported.weights.iter();
        block_on(execute(&self.webgpu, &program, runs, |_| weights.next().map(|weight| Ok(weight.bytes()))))
            .map_err(|failure| {
                // It may be lost, which should not fail the later cases.
                self.webgpu = block_on(self.webgpu.reopen()).unwrap();
                failure.to_string()
            })
    }
}

fn program(imported: &Imported, hardware: &Hardware, seed: u64) -> Result<Program, String> {
    let (network, mut rng) = (imported.network.clone(), Rng::seed_from_u64(seed));
    let assembly = if has_defaults(seed) { Assembly::new } else { Assembly::unrefined }(network, hardware);
    let assembly = assembly.map_err(|unfit| unfit.to_string())?;
    let point = |space: &Rc<KernelSpace>| {
        if has_defaults(seed) { space.default_point() } else { random_point(space, &mut rng) }
    };
    assembly.program(&Vec::from_iter(assembly.spaces.iter().map(point))).map_err(|unfit| unfit.to_string())
}

/// Where nearly all of a space is invalid, the default's relatives have to do.
fn random_point(space: &KernelSpace, rng: &mut Rng) -> Point {
    let mut drawn = (0..400).map(|draw| {
        let parent = if draw < 200 { space.sample(rng) } else { space.default_point() };
        space.mutate(&parent, rng)
    });
    // Winograd's forms are no default, just because they fail on such data.
    drawn
        .find(|point| !Forms::needs_opt_in(&space.parameters(point)) && space.describe(point).is_some())
        .expect("some relative of the default is valid")
}

/// The inputs and the weights with their contents, and the outputs with none.
fn tensors<'a>(
    program: &'a Program,
    imported: &'a Imported,
    run: &'a Run,
) -> impl Iterator<Item = (&'a Buffer, Option<Vec<u8>>)> {
    let mut contents = run
        .inputs
        .iter()
        .map(Array::to_bytes)
        .chain(imported.weights.iter().map(|weight| weight.bytes().into()));
    program.buffers.iter().filter(|tensor| tensor.role != Role::Temporary).map(move |tensor| {
        match tensor.role {
            Role::Lengths => (tensor, Some(Array::of_lengths(&run.lengths).to_bytes())),
            _ => (tensor, contents.next()),
        }
    })
}
