//! Random ONNX graphs on hard data, against ONNX Runtime: the reference evaluation, the CPU and WebGPU.
//!
//! `python3`, or `PYTHON`, must have the packages of requirements.txt. `STORMDROP_SEEDS=100..200` tries
//! other graphs. A case that fails stays in `target/tmp/differential`, with its model and its arrays.

mod case;
mod decoders;
mod devices;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use case::Case;
use devices::Devices;
use stormdrop::graph::{self, Dimension, Imported, onnx};
use stormdrop::workload::Size;

/// The generator features its operators and idioms in turn. Each comes twice, since a graph may leave nothing to compare on WebGPU.
const USUAL_SEEDS: Range<u64> = 0..250;
/// Of the output elements. With more left out as unstable, the test would be blunt.
const LEAST_COMPARED: f64 = 0.9;

/// What is compared, and the device whose tolerances it has.
const SUBJECTS: [(&str, &str); 3] = [("reference", "cpu"), ("cpu", "cpu"), ("webgpu", "webgpu")];

struct Outcome {
    seed: u64,
    operators: Vec<String>,
    elements: usize,
    /// How many elements were compared, for each subject that gave outputs.
    compared: BTreeMap<&'static str, usize>,
    has_failed: bool,
}

#[test]
#[ignore = "needs ONNX Runtime and an adapter"]
fn random_graphs_match_onnx_runtime() {
    let outcomes = compare("generate.py", seeds(USUAL_SEEDS));
    if outcomes.len() >= USUAL_SEEDS.count() {
        assert!(
            2 * outcomes.iter().filter(|outcome| outcome.compared.contains_key("ranged")).count()
                > outcomes.len()
        );
        assert_eq!(uncovered(&outcomes), [""; 0], "the generator lacks operators that the manual lists");
    }
}

#[test]
#[ignore = "needs ONNX Runtime and an adapter"]
fn quantised_graphs_match_onnx_runtime() {
    compare("quantised.py", seeds(0..42));
}

#[test]
#[ignore = "needs ONNX Runtime and an adapter"]
fn an_optimised_encoders_operators_match_onnx_runtime() {
    compare("fused.py", seeds(0..36));
}

fn compare(generator: &str, seeds: Range<u64>) -> Vec<Outcome> {
    let folder =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("differential").join(generator.trim_end_matches(".py"));
    _ = fs::remove_dir_all(&folder);
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let outcomes: Vec<_> = thread::scope(|scope| {
        let share = |core| {
            let (seeds, folder) = (seeds.start + core as u64..seeds.end, &folder);
            scope.spawn(move || {
                generate(generator, &seeds, cores, folder);
                let mut devices = Devices::open();
                Vec::from_iter(seeds.step_by(cores).map(|seed| check(seed, folder, &mut devices)))
            })
        };
        Vec::from_iter((0..cores).map(share)).into_iter().flat_map(|share| share.join().unwrap()).collect()
    });

    let elements: usize = outcomes.iter().map(|outcome| outcome.elements).sum();
    let compared = SUBJECTS.map(|(subject, _)| {
        let counts = outcomes.iter().filter_map(|outcome| outcome.compared.get(subject));
        let (graphs, compared) = (counts.clone().filter(|&&count| count > 0).count(), counts.sum::<usize>());
        println!(
            "{subject}: compared {graphs} of {} graphs, {compared} of {elements} elements",
            outcomes.len()
        );
        compared
    });
    let ranged = outcomes.iter().filter(|outcome| outcome.compared.contains_key("ranged")).count();
    println!("{ranged} graphs were also compared with a ranged size");
    let failed = outcomes.iter().filter(|outcome| outcome.has_failed).map(|outcome| outcome.seed);
    let failed = BTreeSet::from_iter(failed);
    assert!(failed.is_empty(), "{} seeds failed, and are in {}: {failed:?}", failed.len(), folder.display());
    if outcomes.len() >= USUAL_SEEDS.count() {
        assert!(compared.iter().all(|&count| count as f64 >= LEAST_COMPARED * elements as f64));
    }
    outcomes
}

fn seeds(usual: Range<u64>) -> Range<u64> {
    env::var("STORMDROP_SEEDS").map_or(usual, |range| {
        let (start, end) = range.split_once("..").unwrap();
        start.parse().unwrap()..end.parse().unwrap()
    })
}

fn generate(generator: &str, seeds: &Range<u64>, step: usize, folder: &Path) {
    let status = Command::new(env::var("PYTHON").unwrap_or("python3".into()))
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/differential/generator").join(generator))
        .args([seeds.start.to_string(), seeds.end.to_string(), format!("--step={step}"), "--out".into()])
        .arg(folder)
        .status();
    assert!(status.expect("Python is needed").success(), "the generator failed");
}

/// Prints a failure at once, and removes a case that passes. So if a kernel crashes the process, its
/// case is among the first that are left and were not reported.
fn check(seed: u64, folder: &Path, devices: &mut Devices) -> Outcome {
    let folder = folder.join(seed.to_string());
    let (case, mut compared, mut faults) = (Case::read(&folder), BTreeMap::new(), Vec::new());
    match attempt(|| import(&folder)) {
        Err(cause) => faults.push(format!("import: {cause}")),
        Ok(imported) => {
            for (subject, device) in SUBJECTS {
                let found = attempt(|| {
                    let run = case.run_of(&imported.network, Vec::new());
                    match subject {
                        "reference" => imported.reference.evaluate(&run.inputs, &[]),
                        "cpu" => devices.on_cpu(&imported, &run, seed),
                        _ => devices.on_webgpu(&imported, &run, seed),
                    }
                });
                let fault = found.and_then(|found| {
                    compared.insert(subject, case.stable_elements(device));
                    case.compare(&found, device)
                });
                faults.extend(fault.err().map(|fault| format!("{subject}: {fault}")));
            }
        }
    }
    let ranged = attempt(|| {
        let Some((imported, length)) = import_ranged(&folder, seed) else { return Ok(()) };
        let (run, device) =
            (case.run_of(&imported.network, vec![length]), if seed % 4 == 3 { "webgpu" } else { "cpu" });
        let found = if device == "cpu" {
            devices.on_cpu(&imported, &run, seed)
        } else {
            devices.on_webgpu(&imported, &run, seed)
        };
        compared.insert("ranged", case.stable_elements(device));
        case.compare(&found?, device)
    });
    faults.extend(ranged.err().map(|fault| format!("ranged: {fault}")));
    if faults.is_empty() {
        fs::remove_dir_all(&folder).unwrap();
    } else {
        let schedules = if devices::has_defaults(seed) { "default" } else { "random" };
        println!("seed {seed}, {schedules} schedules, {case}\n{}\n", faults.join("\n"));
    }
    Outcome {
        seed,
        elements: case.elements(),
        operators: case.operators,
        compared,
        has_failed: !faults.is_empty(),
    }
}

fn import(folder: &Path) -> Result<Imported, String> {
    let file = fs::read(folder.join("model.onnx")).unwrap();
    let imported = graph::import(onnx::read(file.into(), &mut |_| Ok(None))?, &[])?;
    // The outputs are declared with ONNX Runtime's shapes, and another shape is only a warning.
    if imported.warnings.is_empty() { Ok(imported) } else { Err(imported.warnings.join("; ")) }
}

/// The same graph with one of its inputs' extents made a range, and that extent. `None` if the graph relies on each of them.
fn import_ranged(folder: &Path, seed: u64) -> Option<(Imported, i64)> {
    let model = onnx::read(fs::read(folder.join("model.onnx")).unwrap().into(), &mut |_| Ok(None)).ok()?;
    let mut extents = Vec::from_iter(model.inputs.first()?.shape(&[])?.iter().map(|extent| extent.offset()));
    let first = seed as usize % extents.len().max(1);
    extents.rotate_left(first);
    extents.into_iter().filter(|&length| length > 1).find_map(|length| {
        let mut model = model.clone();
        for dimension in model.inputs.iter_mut().flat_map(|input| input.dimensions.iter_mut().flatten()) {
            if matches!(dimension, Dimension::Fixed(extent) if *extent == length) {
                *dimension = Dimension::Named("n".into());
            }
        }
        Some((
            graph::import(model, &[("n".into(), Size::Ranged(length - length / 3, length + 3))]).ok()?,
            length,
        ))
    })
}

/// A panic is one case's failure.
fn attempt<T>(action: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(action)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(format!("it panicked: {}", message.unwrap_or_default()))
    })
}

/// The operators in the manual's table that no graph has which was compared on every subject.
fn uncovered(outcomes: &[Outcome]) -> Vec<&'static str> {
    let (_, table) = include_str!("../../../docs/networks.md").split_once("| Kind | Operators |").unwrap();
    let rows = table.lines().skip(2).map_while(|row| row.split('|').nth(2));
    let listed =
        Vec::from_iter(rows.flat_map(|row| row.split(',')).filter_map(|name| name.split_whitespace().next()));
    assert!(listed.len() > 90, "the table was misread: {listed:?}");
    let compared = outcomes.iter().filter(|outcome| outcome.compared.values().all(|&count| count > 0));
    let covered = BTreeSet::from_iter(compared.flat_map(|outcome| &outcome.operators).map(String::as_str));
    listed.into_iter().filter(|name| !covered.contains(name)).collect()
}
