//! The `entry`, `dispatch`, `block` and `shared` lines: what one run calls, and with which buffers.

use super::buffers::{Buffer, Buffers, Kind};
use super::directives::{Directives, fail_template};
use super::element::Element;
use super::entry::{Entry, Parameter, Passing, Resource, Use};
use super::fill::Files;
use super::scan::{self, Language, Token};
use super::{OpenMp, native, texture, wgsl};
use crate::program::{Access, Interface, Launch, Program, Sampler, Slot};
use crate::workload::error::{Place, Result, did_you_mean, fail};
use crate::workload::{Division, Formula};

pub struct Launches {
    language: Language,
    steps: Vec<Step>,
    pub buffers: Buffers,
    samplers: Vec<(String, Sampler)>,
    /// CUDA's variables in constant memory, each with the position of its buffer.
    constants: Vec<(String, usize)>,
}

struct Step {
    entry: Entry,
    grid: Extents,
    block: Extents,
    /// The bytes of dynamic shared memory.
    shared: Extents,
}

/// Up to three.
#[derive(Default)]
struct Extents(Place, Vec<Formula>);

impl Launches {
    pub fn read(
        language: Language,
        tokens: &[Token],
        directives: &Directives,
        files: &Files,
    ) -> Result<Launches> {
        let (mut samplers, constants) = (Vec::new(), native::constant_memory(tokens));
        let (entries, uses): (Vec<_>, _) = if language == Language::Wgsl {
            let module = wgsl::Module::new(tokens);
            let names = choose(directives, module.entry_points())?;
            samplers = module.samplers();
            (names.into_iter().map(|name| module.entry(name)).collect::<Result<_>>()?, module.uses())
        } else {
            let functions = native::functions(language, tokens);
            let names = choose(directives, functions.iter().map(|function| function.name.text).collect())?;
            let chosen = || {
                names.iter().filter_map(|name| functions.iter().find(|function| function.name.text == *name))
            };
            let mut uses: Vec<_> = chosen().flat_map(native::Function::uses).collect();
            uses.extend(constants.iter().map(|name| (name.text.into(), Use::default())));
            // A buffer is written if any step writes it.
            uses.sort_by_key(|(name, usage)| (name.clone(), !usage.is_written));
            uses.dedup_by(|a, b| a.0 == b.0);
            (chosen().map(native::Function::entry).collect(), uses)
        };
        let grids = extents(directives, "dispatch", entries.len(), language != Language::C)?;
        let blocks = extents(directives, "block", entries.len(), language == Language::Cuda)?;
        let is_dynamic = tokens.windows(2).any(|two| two[0].text == "extern" && two[1].text == "__shared__");
        let shared = extents(directives, "shared", entries.len(), is_dynamic && entries.len() == 1)?;
        for word in ["block", "shared"].into_iter().filter(|_| language != Language::Cuda) {
            if let Some(line) = directives.lines(word).next() {
                return fail(&line.word, format!("only a CUDA kernel takes a `{word}` line"));
            }
        }
        let step = |(((entry, grid), block), shared)| Step { entry, grid, block, shared };
        let steps = entries.into_iter().zip(grids).zip(blocks).zip(shared).map(step).collect();

        let buffers = Buffers::read(directives, &uses, files)?;
        // WebGPU cannot blend the texels of 32-bit floats.
        let is_unblended = |buffer: &Buffer| buffer.is_texture && buffer.parts[0].element == Element::F32;
        let mut sampled =
            uses.iter().filter(|(_, usage)| !usage.is_written).filter_map(|(name, _)| buffers.position(name));
        let samplers =
            texture::samplers(directives, samplers, !sampled.any(|at| is_unblended(&buffers.0[at])))?;
        let filled = |name: &Token| match buffers.position(name.text) {
            None if tokens.iter().filter(|token| token.text == name.text).count() == 1 => None,
            None => Some(no_contents(name.text, &name.place, "f32[1024]")),
            Some(at) => Some(Ok((name.text.into(), at))),
        };
        let constants = constants.into_iter().filter_map(filled).collect::<Result<_>>()?;
        Ok(Launches { language, steps, buffers, samplers, constants })
    }

    pub fn names(&self) -> Vec<&str> {
        self.steps.iter().map(|step| step.entry.name.as_str()).collect()
    }

    pub fn add_to(&self, program: &mut Program, variables: &[f64]) -> Result<()> {
        for (number, Step { entry, grid, block, shared }) in self.steps.iter().enumerate() {
            let position = |parameter| self.position(parameter);
            let positions = entry.parameters.iter().map(position).collect::<Result<Vec<_>>>()?;
            let (workgroups, bindings) =
                (grid.at(variables, 1)?, positions.iter().flatten().copied().collect());
            let mut launch = Launch { entry: entry.name.clone(), workgroups, bindings, ..Launch::default() };
            let passings = entry.parameters.iter().map(|parameter| &parameter.passing);
            match self.language {
                Language::Wgsl => {
                    let slots = entry.parameters.iter().map(|parameter| self.slot(parameter, variables));
                    launch.interface = Interface::Slots(slots.collect::<Result<_>>()?);
                }
                Language::Cuda => {
                    let by_value = passings.map(|passing| matches!(passing, Passing::Value(_))).collect();
                    let (block, [shared_bytes, ..]) = (block.at(variables, 1)?, shared.at(variables, 0)?);
                    let constants = self.constants.clone();
                    launch.interface = Interface::Arguments { block, by_value, shared_bytes, constants };
                }
                Language::C if grid.1.len() > 1 || (workgroups[0] > 1 && !positions.contains(&None)) => {
                    let message = format!(
                        "in C this is one number of calls, which a parameter `int {}` tells apart",
                        native::TASK
                    );
                    return fail(&grid.0, message);
                }
                Language::C => {
                    launch.entry = format!("stormdrop_step_{number}");
                    program.source += &native::adaptor(&launch.entry, entry, &positions);
                }
            }
            program.launches.push(launch);
        }
        match self.language {
            Language::Cuda => self.unmangle(&mut program.source),
            // A log knows a kernel by its source, and a time without these flags does not hold with them.
            Language::C => {
                program.source = scan::without_linkage(&program.source);
                let flags = OpenMp::of(&program.source).flags();
                program.source.extend(flags.iter().map(|flag| format!("// {flag}\n")));
            }
            Language::Wgsl => {}
        }
        Ok(())
    }

    fn slot(&self, parameter: &Parameter, variables: &[f64]) -> Result<Slot> {
        let Passing::Bound { group, binding, ref resource } = parameter.passing else {
            unreachable!("it is WGSL")
        };
        let access = match (resource, self.position(parameter)?) {
            (Resource::Buffer(access), _) => *access,
            (Resource::Texture(ty), Some(at)) => ty.access(&self.buffers.0[at], variables)?,
            _ => {
                let sampler = self.samplers.iter().find(|(name, _)| *name == parameter.name);
                Access::Sampler(sampler.expect("each has its settings").1)
            }
        };
        Ok(Slot { group, binding, access })
    }

    /// The position of a parameter's buffer, or `None` for a sampler or the number of a C function's call.
    fn position(&self, Parameter { name, place, passing }: &Parameter) -> Result<Option<usize>> {
        let (is_value, buffers) = (matches!(passing, Passing::Value(_)), &self.buffers);
        match buffers.position(name) {
            None => match passing {
                Passing::Value(_) if self.language == Language::C && name == native::TASK => Ok(None),
                Passing::Bound { resource: Resource::Sampler, .. } => Ok(None),
                Passing::Bound { resource: Resource::Texture(_), .. } => {
                    no_contents(name, place, "u8[512, 512, 4]")
                }
                _ => no_contents(name, place, if is_value { "i32(1024)" } else { "f32[1024]" }),
            },
            Some(at) if is_value && buffers.0[at].kind != Kind::Argument => fail(
                &buffers.0[at].place,
                format!("`{name}` is passed by value, so list that, as in `i32(1024)`"),
            ),
            found => Ok(found),
        }
    }

    fn unmangle(&self, source: &mut String) {
        let (_, tokens) = scan::tokens(source);
        let mangled = native::functions(self.language, &tokens)
            .into_iter()
            .filter(|function| function.is_mangled() && self.names().contains(&function.name.text));
        for start in mangled.map(|function| function.start()).rev().collect::<Vec<_>>() {
            source.insert_str(start, "extern \"C\" ");
        }
    }
}

fn no_contents<T>(name: &str, place: &Place, example: &str) -> Result<T> {
    fail(place, format!("`{name}` has no contents; add a line such as `//! buffer {name} = {example}`"))
}

/// The entry points that the template names, or else the only one, or else `main`.
fn choose<'a>(directives: &Directives<'a>, known: Vec<&'a str>) -> Result<Vec<&'a str>> {
    let named: Vec<_> = directives.places("entry").iter().flat_map(|line| directives.items(line)).collect();
    if let Some(place) = named.iter().find(|place| !known.contains(&directives.at(place))) {
        let hint =
            did_you_mean(&directives.at(place).chars().take(64).collect::<String>(), known.iter().copied());
        let message = format!("this is none of the source's entry points, [{}]{hint}", known.join(", "));
        return fail(place, message);
    }
    match known[..] {
        _ if !named.is_empty() => Ok(named.iter().map(|place| directives.at(place)).collect()),
        [] => fail_template(
            "the source has no entry point: a `@compute` or `__global__` function, or one in C that is not static",
        ),
        [only] => Ok(vec![only]),
        _ if known.contains(&"main") => Ok(vec!["main"]),
        _ => fail_template(format!(
            "the source has the entry points {}; name one, as in `//! entry {}`",
            known.join(", "),
            known[0]
        )),
    }
}

/// The lines with this word, which belong to the entry points in order.
fn extents(directives: &Directives, word: &str, entries: usize, is_needed: bool) -> Result<Vec<Extents>> {
    let read = |place: Place| match directives.formulas(&place, Division::Floors)? {
        formulas if formulas.len() > 3 => fail(&place, "there are at most three dimensions"),
        formulas => Ok(Extents(place, formulas)),
    };
    match directives.places(word) {
        places if places.len() == entries => places.into_iter().map(read).collect(),
        places if places.is_empty() && !is_needed => Ok((0..entries).map(|_| Extents::default()).collect()),
        places => fail_template(format!(
            "each `entry` needs a `//! {word}` line with its size, but there are {} such lines for {entries}",
            places.len()
        )),
    }
}

impl Extents {
    /// Those that are absent are the least.
    fn at(&self, variables: &[f64], least: u32) -> Result<[u32; 3]> {
        let mut extents = [least; 3];
        for (extent, formula) in extents.iter_mut().zip(&self.1) {
            *extent = match formula.value(variables) {
                Some(value) if (least.into()..=i32::MAX.into()).contains(&value) && value.fract() == 0.0 => {
                    value as u32
                }
                Some(value) => return fail(&self.0, format!("a launch cannot have a size of {value}")),
                None => return fail(&self.0, "a launch's size divides by zero, or is too large"),
            };
        }
        Ok(extents)
    }
}
