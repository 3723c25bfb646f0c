//! Decoders of many shapes give ONNX Runtime's logits, piece after piece, under default and random schedules.

use std::path::Path;

use stormdrop::measure::Run;
use stormdrop::workload::{Array, Role};

use super::{Devices, attempt, generate, seeds};
use crate::common::decoder::Decoder;

#[test]
#[ignore = "needs ONNX Runtime and an adapter"]
fn decoders_match_onnx_runtime() {
    let (folder, seeds) = (Path::new(env!("CARGO_TARGET_TMPDIR")).join("differential/decoders"), seeds(0..6));
    generate("decoders.py", &seeds, 1, &folder);
    let (mut devices, mut faults) = (Devices::open(), Vec::new());
    for seed in seeds {
        let decoder = Decoder::read(&folder.join(seed.to_string()));
        let fault = attempt(|| check(&decoder, &mut devices, seed)).err();
        faults.extend(fault.map(|fault| format!("seed {seed} ({}): {fault:.600}", decoder.label)));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn check(decoder: &Decoder, devices: &mut Devices, seed: u64) -> Result<(), String> {
    let (imported, mut runs, mut past) = (decoder.import()?, Vec::new(), 0);
    let plan = &imported.network.plan;
    // The two more are the embedding and the logits.
    assert!(plan.layers.len() <= 8 * decoder.layers + 2, "it has {} layers", plan.layers.len());
    let copies = plan
        .tensors
        .iter()
        .filter(|own| own.role == Role::Temporary && own.shape.contains(&(2 * decoder.context - 1)));
    assert_eq!(copies.count(), 0, "something as long as the cache is stored");
    for piece in &decoder.runs {
        let (count, inputs) = (piece.tokens.len() as i64, vec![Array::I32(piece.tokens.clone())]);
        runs.push(Run { lengths: vec![past, count], inputs, output_elements: vec![piece.logits.len()] });
        past += count;
    }
    // Again, over what the first time left in the cache.
    runs.push(runs[0].clone());
    let all = [
        ("cpu", devices.in_turn_on_cpu(&imported, &runs, seed)),
        ("webgpu", devices.in_turn_on_webgpu(&imported, &runs, seed)),
    ];
    for (device, outputs) in all {
        for (run, logits) in outputs?.concat().iter().enumerate() {
            let logits = Vec::from_iter((0..logits.len()).map(|at| logits.get(at)));
            decoder
                .compare(run % decoder.runs.len(), &logits)
                .map_err(|fault| format!("{device}: {fault}"))?;
        }
    }
    Ok(())
}
