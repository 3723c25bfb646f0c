//! The verdict of the check before an export, on outputs that are wrong on purpose.

use std::cell::RefCell;

use pollster::block_on;
use stormdrop::graph::Imported;
use stormdrop::hardware::{Gpu, Target};
use stormdrop::measure::{Run, Simulation};
use stormdrop::record::Record;
use stormdrop::subject::{Data, Port, Subject};
use stormdrop::trial::Verdict;
use stormdrop::tuning::{Event, ExportCandidate, FinalCheck, Host, Options, Tuned, tune_any};
use stormdrop::workload::{Array, DType};

use crate::common::model::{Graph, values};
use crate::native::own_data::INT64;

#[derive(Default)]
struct Warnings(Vec<String>);

impl Host for Warnings {
    fn append(&mut self, _: &Record) -> Result<(), String> {
        Ok(())
    }

    fn report(&mut self, event: Event) {
        if let Event::Warning { message } = event {
            self.0.push(message);
        }
    }

    fn should_stop(&self) -> bool {
        false
    }
}

struct Model {
    imported: Imported,
    data: Data,
    tuned: Tuned,
}

impl Model {
    /// `x` has the values of that input, if there are any.
    fn new(graph: Graph, x: &[f64]) -> Model {
        let (imported, options) = (graph.imported(), Options { trials: Some(0), ..Options::default() });
        let subject = Subject::Network(imported.network.clone());
        let tuned =
            block_on(tune_any(&subject, &mut [Simulation::new(0)], &options, &[], &mut Warnings::default()));
        let given = Vec::from_iter((!x.is_empty()).then(|| ("x".to_string(), x)));
        let data = Data::read(
            &subject,
            &given,
            &[],
            (|_: &_| None, |x: &&[f64], port: Port| Ok(Array::from_values(port.dtype, x.iter().copied()))),
        );
        Model { data: data.unwrap(), tuned: tuned.unwrap(), imported }
    }

    /// The program gives the right outputs, but for what `spoil` does to the first, given the inputs.
    fn verify(
        &self,
        spoil: impl Fn(&Tuned, &[Array], &mut Vec<f64>),
    ) -> Result<(Tuned, Vec<String>), String> {
        let (subject, reference) =
            (Subject::Network(self.imported.network.clone()), &self.imported.reference);
        let check = FinalCheck::new(&subject, Some(reference), &self.data, 0).unwrap().unwrap();
        let run = async |tuned: &Tuned, runs: &[Run]| {
            let inputs = &runs[0].inputs;
            let mut outputs = reference.evaluate(inputs, &[])?;
            let mut first = values(&outputs[0]);
            spoil(tuned, inputs, &mut first);
            outputs[0] = Array::from_values(outputs[0].dtype(), first.into_iter());
            Ok(vec![outputs])
        };
        let mut host = Warnings::default();
        let tuned =
            block_on(check.verify(self.tuned.clone(), run, &mut host)).map_err(|error| error.to_string())?;
        Ok((tuned, host.0))
    }

    /// With one element replaced.
    fn verdict(&self, at: usize, value: f64) -> Result<Verdict, String> {
        self.verify(|_, _, output| output[at] = value).map(|(tuned, _)| tuned.best.verdict)
    }
}

fn unary(operator: &str, x: &[f64]) -> Model {
    let graph = Graph::default().input("x", &[x.len() as i64]);
    Model::new(graph.node(&format!("y = {operator} x"), &[]).output("y"), x)
}

#[test]
fn a_wrong_program_gives_way_to_the_default_and_a_wrong_default_fails() {
    let mut model = unary("Neg", &[1.0, 2.0]);
    assert_eq!(model.tuned.best.verdict, Verdict::Unchecked, "nothing has been compared yet");
    let Tuned { best, program, .. } = model.tuned.clone();
    model.tuned.default = Some(ExportCandidate { best, program: program.clone() }.into());
    model.tuned.program.source += "// tuned";

    let (tuned, warnings) = model.verify(|tuned, _, y| y[1] += f64::from(tuned.program != program)).unwrap();
    assert_eq!((&tuned.program, tuned.best.verdict), (&program, Verdict::Passed));
    assert!(warnings[0].contains("`y` at [1] is -1.0 and not -2.0"), "{warnings:?}");
    assert!(model.verdict(0, 5.0).unwrap_err().contains("nothing was exported"));
}

#[test]
fn neither_a_mask_nor_an_outlier_hides_an_error() {
    for huge in [vec![3e38; 90], vec![1e6], (0..90).map(|at| 1e4 + f64::from(at) / 90.0).collect()] {
        let model = unary("Neg", &Vec::from_iter((1..=10).map(f64::from).chain(huge)));
        assert_eq!(model.verdict(0, -1.001), Ok(Verdict::Passed));
        assert!(model.verdict(0, -1.1).is_err());
    }
}

#[test]
fn infinities_and_nans_must_match_in_place_but_nan_is_no_evidence() {
    let mut model = unary("Log", &[0.0, -1.0, 1.0]);
    assert_eq!(model.verdict(2, 0.0), Ok(Verdict::Passed));
    for (at, value) in [(0, -3e38), (0, f64::INFINITY), (0, f64::NAN), (1, 0.0), (2, f64::NAN)] {
        assert!(model.verdict(at, value).is_err(), "{value} at {at}");
    }
    model.tuned.hardware.target = Target::WebGpu(Gpu::default());
    assert_eq!(model.verdict(1, 0.0), Ok(Verdict::Passed));
    assert_eq!(unary("Log", &[-1.0]).verdict(0, f64::NAN), Ok(Verdict::Unchecked));
}

#[test]
fn only_a_near_tie_excuses_an_argmax() {
    let graph = Graph::default().input("x", &[3, 3]).node("y = ArgMax x", &[("axis", &[1])]).output("y");
    let near = f64::from(1f32.next_up());
    let model = Model::new(graph.typed("y", INT64), &[0.0, 1.0, near, 0.0, 1.0, 1.0, 0.0, 1.0, 1.01]);
    assert_eq!(model.verdict(0, 1.0), Ok(Verdict::Passed));
    for (row, position) in [(0, 0.0), (1, 2.0), (2, 1.0)] {
        assert!(model.verdict(row, position).is_err(), "{position} in row {row}");
    }
}

#[test]
fn without_a_float_to_move_a_rare_wrong_integer_is_a_doubt_and_without_any_float_a_failure() {
    let ids = Graph::default().input("x", &[100]);
    let lookup = ids.clone().weight("table", &[9, 4]).node("rows = Gather table x", &[]);
    let lookup = lookup.node("y = ArgMax rows", &[("axis", &[1])]).output("y");
    let [lookup, negation] = [lookup, ids.node("y = Neg x", &[]).output("y")]
        .map(|graph| Model::new(graph.typed("x", INT64).typed("y", INT64), &[]));
    assert_eq!(lookup.verdict(7, 9.0), Ok(Verdict::Unchecked));
    assert!(lookup.verify(|_, _, y| y[..2].fill(9.0)).is_err());
    assert!(negation.verdict(7, 9.0).is_err());

    let halves = Graph::default().input("x", &[4]).node("half = Cast x", &[("to", &[10])]);
    let halves = halves.node("y = ArgMax half", &[]).output("y").typed("x", INT64).typed("y", INT64);
    assert_eq!(Model::new(halves, &[]).verdict(0, 3.0), Ok(Verdict::Unchecked));
}

#[test]
fn drawn_indices_are_varied_a_mask_is_padded_and_a_root_gets_positive_floats() {
    let graph =
        Graph::default().input("ids", &[32]).input("mask", &[32]).input("x", &[32]).weight("table", &[50]);
    let graph = graph.node("y = Gather table ids", &[]).node("z = Neg mask", &[]).node("root = Sqrt x", &[]);
    let graph = graph.output("y").output("z").output("root");
    let graph = ["ids", "mask", "z"].into_iter().fold(graph, |graph, name| graph.typed(name, INT64));
    let seen = RefCell::new(Vec::new());
    Model::new(graph, &[]).verify(|_, inputs, _| *seen.borrow_mut() = inputs.to_vec()).unwrap();
    assert_eq!(seen.borrow()[0].dtype(), DType::I32);
    let [mut ids, mask, x] = [0, 1, 2].map(|at| values(&seen.borrow()[at]));
    ids.dedup();
    assert!(ids.len() > 20 && ids.iter().all(|id| (-50.0..50.0).contains(id)), "{ids:?}");
    assert!(mask[0] == 1.0 && mask[31] == 0.0 && mask.is_sorted_by(|a, b| a >= b), "{mask:?}");
    assert!(x.iter().all(|&x| x > 0.0), "{x:?}");
}

#[test]
fn drawn_bytes_cover_their_range() {
    const UINT8: i32 = 2;
    let graph = Graph::default().input("x", &[4096]).node("y = Identity x", &[]).output("y");
    let seen = RefCell::new(Vec::new());
    let model = Model::new(graph.typed("x", UINT8).typed("y", UINT8), &[]);
    model.verify(|_, inputs, _| *seen.borrow_mut() = values(&inputs[0])).unwrap();
    assert!([0.0, 255.0].iter().all(|end| seen.borrow().contains(end)));
}

/// Three layers that each round their input to 8 bits. The last one's weights have this zero point.
fn quantised_layers(zero: u8) -> Graph {
    let mut graph = Graph::default().input("x0", &[24, 64]);
    for (layer, zero) in [128, 128, zero].into_iter().enumerate() {
        let weights = Vec::from_iter((0..64 * 64u32).map(|at| (at.wrapping_mul(2_654_435_761) >> 13) as u8));
        let next = layer + 1;
        graph = graph
            .bytes(&format!("w{layer}"), &[64, 64], &weights)
            .bytes(&format!("zero{layer}"), &[], &[zero])
            .floats(&format!("scale{layer}"), &[], &[1.0 / 600.0])
            .floats(&format!("step{layer}"), &[], &[0.031])
            .bytes(&format!("middle{layer}"), &[], &[128])
            .node(&format!("q{layer} = QuantizeLinear x{layer} step{layer} middle{layer}"), &[])
            .node(&format!("a{layer} = DequantizeLinear q{layer} step{layer} middle{layer}"), &[])
            .node(&format!("b{layer} = DequantizeLinear w{layer} scale{layer} zero{layer}"), &[])
            .node(&format!("x{next} = MatMul a{layer} b{layer}"), &[]);
    }
    graph.output("x3")
}

#[test]
fn flipped_roundings_pass_and_a_zero_point_that_is_off_by_one_fails() {
    let model = Model::new(quantised_layers(128), &[]);
    let flipped = model.verify(|_, inputs, y| {
        let nudged = values(&inputs[0]).into_iter().map(|x| x * (1.0 + 4e-5));
        let inputs = [Array::from_values(DType::F32, nudged)];
        let other = values(&model.imported.reference.evaluate(&inputs, &[]).unwrap()[0]);
        assert!(y.iter().zip(&other).any(|(a, b)| (a - b).abs() > 5e-3), "no rounding has flipped");
        *y = other;
    });
    assert_eq!(flipped.unwrap().0.best.verdict, Verdict::Passed);

    let wrong = quantised_layers(129).imported().reference;
    let verdict = model.verify(|_, inputs, y| *y = values(&wrong.evaluate(inputs, &[]).unwrap()[0]));
    assert!(verdict.unwrap_err().contains("nothing was exported"));
}
