//! From ONNX files to tasks, with no device.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use stormdrop::graph::{self, Imported, onnx};
use stormdrop::space::Rng;
use stormdrop::workload::{Array, DType};

use crate::common::model;
use crate::common::model::{Graph, assert_close, classifier, evaluate, import, port, random_inputs};

#[track_caller]
fn assert_refused(file: Vec<u8>, causes: &[&str]) {
    let message = import(file).err().expect("it is refused");
    assert!(causes.iter().all(|cause| message.contains(cause)), "{message}");
}

fn layers(Imported { network, .. }: &Imported) -> Vec<&str> {
    network.plan.layers.iter().map(|layer| network.plan.tasks[layer.task].operators.as_str()).collect()
}

#[test]
fn layers_are_fused_equal_ones_share_a_task_and_a_concatenation_is_no_layer() {
    let imported = classifier().imported();
    assert_eq!(
        layers(&imported),
        ["Conv+Relu", "Conv", "Conv", "Conv+Add+HardSwish", "Conv", "MaxPool+Flatten", "Gemm", "Softmax"]
    );
    assert_eq!(imported.network.plan.tasks.len(), 7);
    let pooled = &imported.network.plan.tensors[imported.network.plan.layers[5].operands[0].tensor];
    assert_eq!(pooled.shape, [1, 10, 9, 12], "channels are last");
}

#[test]
fn a_depthwise_layer_joins_the_pointwise_one_after_it_only_where_it_would_leave_the_cache() {
    let block = |side, taps: i64, groups: i64| {
        Graph::default()
            .input("x", &[1, 32, side, side])
            .weight("w", &[32, 32 / groups, 3, 3])
            .weight("v", &[8, 32, taps, taps])
            .node("a = Conv x w", &[("group", &[groups])])
            .node("b = Relu a", &[])
            .node("y = Conv b v", &[])
            .output("y")
            .imported()
    };
    assert_eq!(layers(&block(100, 1, 32)), ["Conv+Relu"]);
    for apart in [block(20, 1, 32), block(100, 3, 32), block(100, 1, 1)] {
        assert_eq!(layers(&apart), ["Conv+Relu", "Conv"]);
    }
}

#[test]
fn merged_axes_stay_last_where_their_first_step_is_the_shortest() {
    let imported = Graph::default()
        .input("x", &[6, 50, 16])
        .integers("shape", &[50, 96])
        .weight("w", &[96, 8])
        .node("a = Transpose x", &[("perm", &[1, 0, 2])])
        .node("b = Reshape a shape", &[])
        .node("y = MatMul b w", &[])
        .node("z = Relu b", &[])
        .output("y")
        .output("z")
        .imported();
    assert_eq!(imported.network.plan.tensors.last().unwrap().shape, [50, 96]);
}

/// Tensors of five by four, whose channels are kept beside their names.
fn random_graph(rng: &mut Rng) -> Graph {
    let (mut graph, mut made) = (Graph::default().input("t0", &[2, 4, 5, 4]), vec![("t0".to_string(), 4)]);
    for step in 1..rng.random_range(4..12) {
        let (x, channels) = made[made.len().saturating_sub(3)..].choose(rng).unwrap().clone();
        let (other, others) = made.choose(rng).unwrap().clone();
        let (y, w, shape) = (format!("t{step}"), format!("w{step}"), format!("shape{step}"));
        let mut width = channels;
        graph = match rng.random_range(0..10) {
            0 | 1 => {
                width = 2 * rng.random_range(1..4);
                let graph = graph.weight(&w, &[width, channels, 3, 1]);
                graph.node(&format!("{y} = Conv {x} {w}"), &[("pads", &[1, 0, 1, 0])])
            }
            2..=4 if channels + others < 24 => {
                width += others;
                graph.node(&format!("{y} = Concat {other} {x}"), &[("axis", &[1])])
            }
            5 if channels == others => graph.node(&format!("{y} = Add {x} {other}"), &[]),
            6 => graph
                .weight(&w, &[channels])
                .node(&format!("{y} = BatchNormalization {x} {w} {w} {w} {w}"), &[]),
            7 => graph.node(&format!("{y} = Softmax {x}"), &[("axis", &[rng.random_range(1..4)])]),
            8 => graph
                .integers(&w, &[2, 2, -1, 5, 4])
                .integers(&shape, &[2, -1, 5, 4])
                .node(&format!("{y}a = Reshape {x} {w}"), &[])
                .node(&format!("{y}b = Transpose {y}a"), &[("perm", &[0, 2, 1, 3, 4])])
                .node(&format!("{y} = Reshape {y}b {shape}"), &[]),
            _ => graph
                .node(&format!("{y}a = GlobalAveragePool {x}"), &[])
                .node(&format!("{y}b = Sigmoid {y}a"), &[])
                .node(&format!("{y} = Mul {x} {y}b"), &[]),
        };
        made.push((y, width));
    }
    graph.output(&made[made.len() - 1].0)
}

#[test]
fn a_graph_gives_what_its_nodes_give_one_at_a_time() {
    for seed in 0..300 {
        let graph = random_graph(&mut Rng::seed_from_u64(seed));
        let whole = graph.imported();
        let inputs = random_inputs(&whole, seed);
        let mut known = vec![("t0".to_string(), vec![2, 4, 5, 4], inputs[0].clone())];
        for node in &graph.0.nodes {
            let mut alone = graph.clone();
            (alone.0.nodes, alone.0.outputs) = (vec![node.clone()], vec![port(&node.outputs[0], None)]);
            alone.0.inputs = known.iter().map(|(name, shape, _)| port(name, Some(shape))).collect();
            let (alone, arrays) = (alone.imported(), Vec::from_iter(known.iter().map(|own| own.2.clone())));
            let output = alone.network.plan.tensors.iter().find(|own| own.name == node.outputs[0]).unwrap();
            let values = evaluate(&alone, &arrays).remove(0).into_iter();
            let array = Array::from_values(output.dtype, values);
            known.push((output.name.clone(), output.shape.clone(), array));
        }
        let expected = model::values(&known[known.len() - 1].2);
        assert_close(&evaluate(&whole, &inputs)[0], &expected, &format!("seed {seed}"));
        assert_close(
            &model::values(&whole.reference.evaluate(&inputs, &[]).unwrap()[0]),
            &expected,
            "the reference",
        );
    }
}

#[test]
fn a_remainder_has_the_sign_of_the_divisor_or_with_fmod_of_the_dividend() {
    for (fmod, expected) in [(0, [1.0, 2.0, -2.0, -1.0, 0.0, 0.0]), (1, [1.0, -1.0, 1.0, -1.0, 0.0, 0.0])] {
        let imported = Graph::default()
            .input("x", &[6])
            .integers("a", &[7, -7, 7, -7, 6, -6])
            .integers("b", &[3, 3, -3, -3, -3, 3])
            .node("rest = Mod a b", &[("fmod", &[fmod])])
            .node("scale = Cast rest", &[("to", &[1])])
            .node("y = Mul x scale", &[])
            .output("y")
            .imported();
        let ones = Array::from_values(DType::F32, [1.0; 6].into_iter());
        assert_eq!(evaluate(&imported, &[ones])[0], expected);
    }
}

#[test]
fn external_weights_give_the_same_results_and_absent_ones_are_owned_up_to() {
    let (mut graph, inline) = (classifier(), classifier().imported());
    let data = bytes::Bytes::from(graph.externalise("./weights.data"));
    let with = |data: bytes::Bytes| {
        let model =
            onnx::read(graph.file().into(), &mut |name| Ok((name == "weights.data").then(|| data.clone())));
        graph::import(model?, &[])
    };
    let (external, inputs) = (with(data.clone()).unwrap(), random_inputs(&inline, 0));
    assert_eq!((evaluate(&external, &inputs), external.random_weights), (evaluate(&inline, &inputs), 0));
    assert!(with(data.slice(..100)).err().unwrap().contains("cut short"));
    assert_eq!(graph.imported().random_weights, 10);
}

#[test]
fn random_weights_keep_the_variance_through_a_deep_network() {
    let mut graph = Graph::default().input("x0", &[1, 32, 3, 3]);
    for at in 0..40 {
        graph = graph
            .weight(&format!("w{at}"), &[32, 32, 1, 1])
            .node(&format!("y{at} = Conv x{at} w{at}"), &[])
            .node(&format!("z{at} = Relu y{at}"), &[])
            .node(&format!("x{} = Add z{at} x{at}", at + 1), &[]);
    }
    graph.externalise("absent");
    let imported = graph.output("y39").imported();
    let [one, other] = [1, 2].map(|seed| evaluate(&imported, &random_inputs(&imported, seed)).remove(0));
    let size = |values: Vec<f64>| (values.iter().map(|value| value * value).sum::<f64>() / 288.0).sqrt();
    let difference = size(one.iter().zip(other).map(|(a, b)| a - b).collect());
    let size = size(one);
    assert!((0.2..10.0).contains(&size) && difference > 0.02 * size, "{size}, {difference}");
}

#[test]
fn a_dynamic_dimension_must_be_fixed_by_its_name() {
    let graph = Graph::default().input("x", &[-1, 3]).node("y = Relu x", &[]).output("y");
    assert_refused(graph.file(), &["not fixed", "--size batch="]);
    let sized = |name: &str, size| {
        graph::import(
            onnx::read(graph.file().into(), &mut |_| Ok(None)).unwrap(),
            &[(name.into(), i64::into(size))],
        )
    };
    assert_eq!(sized("batch", 5).unwrap().network.plan.tensors[1].shape, [5, 3]);
    assert!(sized("bach", 5).err().unwrap().contains("the model has batch"));
    assert!(sized("batch", 0).err().unwrap().contains("at least 1"));
    assert!(sized("batch", i32::MAX.into()).err().unwrap().contains("elements"));
}

#[test]
fn a_bad_graph_is_refused_with_its_cause() {
    for (lines, causes) in [
        (&["a = Add x y", "b = Relu a", "y = Relu b"][..], &["cycle"][..]),
        (&["y = Add x w"], &["Add `y`", "[2, 3]", "[4, 5]", "inconsistent"]),
        (&["y = MatMul x w"], &["MatMul `y`", "inconsistent"]),
        (&["y = Conv x w"], &["Conv `y`", "inconsistent"]),
        (&["y = Relu nothing"], &["`nothing`", "nothing defines"]),
        (&["y = Relu x", "y = Relu w"], &["`y`", "twice"]),
        (
            &["a = LSTM x", "b = GRU a", "c = LSTM b", "y = Relu c"],
            &["unsupported operators: GRU, LSTM", "extract_model"],
        ),
        (&["y = If x"], &["If `y`", "must be a constant"]),
        (&["y = Reshape w x"], &["Reshape `y`", "must be a constant"]),
    ] {
        let graph = Graph::default().input("x", &[2, 3]).weight("w", &[4, 5]).output("y");
        assert_refused(lines.iter().fold(graph, |graph, line| graph.node(line, &[])).file(), causes);
    }
}

#[test]
fn an_output_whose_declared_shape_is_wrong_has_its_true_one_with_a_warning() {
    let mut misdeclared = classifier();
    misdeclared.0.outputs = vec![port("scores", Some(&[1, 8]))];
    let [warning] = &misdeclared.imported().warnings[..] else { panic!("there is one warning") };
    assert!(["`scores`", "[1, 8]", "[1, 7]"].iter().all(|part| warning.contains(part)), "{warning}");
    assert_eq!(classifier().imported().warnings, [""; 0]);
}

#[test]
fn external_data_may_not_leave_the_folder() {
    for location in ["../weights", "a/../../weights", "/weights", r"..\weights", "C:weights"] {
        let mut graph = classifier();
        graph.externalise(location);
        assert_refused(graph.file(), &[location, "outside the model's folder"]);
    }
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused_and_a_damaged_one_never_panics() {
    let mut graph = classifier();
    graph.externalise("absent");
    let (file, rng) = (graph.file(), &mut Rng::seed_from_u64(0));
    (0..file.len()).for_each(|length| assert_refused(file[..length].into(), &["truncated"]));
    let imports = (0..1500).filter(|_| {
        let mut damaged = file.clone();
        damaged[rng.random_range(0..file.len())] = rng.random_range(0..20);
        import(damaged).is_ok()
    });
    assert!((10..1400).contains(&imports.count()));
}

const INT64: i32 = 7;

fn floats(values: &[f64]) -> Array {
    Array::from_values(DType::F32, values.iter().copied())
}

#[test]
fn masks_fold_to_infinities_and_to_the_lowest_float() {
    let graph = Graph::default().input("x", &[2, 2]).floats("zero", &[], &[0.0]).output("y");
    let graph = graph.floats("low", &[2, 2], &[f32::NEG_INFINITY; 4]).floats("lowest", &[], &[f32::MIN]);
    let graph = graph.floats("hidden", &[2, 2], &[0.0, 1.0, 0.0, 0.0]).integers("one", &[1]);
    for (mask, low) in [
        ("Where hidden low zero", f32::NEG_INFINITY),
        ("Trilu low one", f32::NEG_INFINITY),
        ("Mul hidden lowest", f32::MIN),
    ] {
        let imported =
            graph.clone().node(&format!("mask = {mask}"), &[]).node("y = Add x mask", &[]).imported();
        assert_eq!(
            evaluate(&imported, &[floats(&[1.0, 2.0, 3.0, 4.0])])[0],
            [1.0, low.into(), 3.0, 4.0],
            "{mask}"
        );
    }
}

#[test]
fn integers_fold_in_64_bits_and_are_refused_where_a_kernel_would_need_as_many() {
    let graph = Graph::default().input("x", &[3]).typed("x", INT64).output("y").typed("y", INT64);
    let graph =
        graph.integers("most", &[i64::MAX]).integers("one", &[1]).integers("huge", &[i64::MAX - 20240131]);
    let with = |lines: &[&str]| lines.iter().fold(graph.clone(), |graph, line| graph.node(line, &[]));
    let x = [Array::I32(vec![1, 2, -3])];
    assert_eq!(
        evaluate(&with(&["end = Mul most one", "y = Slice x one end"]).imported(), &x)[0],
        [2.0, -3.0]
    );
    assert_eq!(evaluate(&with(&["y = Clip x one most"]).imported(), &x)[0], [1.0, 2.0, 1.0]);
    let sums = evaluate(&with(&["date = Sub most huge", "y = Add x date"]).imported(), &x);
    assert_eq!(sums[0], [20240132.0, 20240133.0, 20240128.0]);
    assert_refused(with(&["y = Add x most"]).file(), &["`most`", "9223372036854775807", "32 bits"]);
}

#[test]
fn a_stray_index_gives_no_other_row_and_is_refused_where_it_is_known() {
    let graph = Graph::default().floats("table", &[3], &[5.0, 6.0, 7.0]).output("y");
    let given = graph.clone().input("ids", &[1, 4]).typed("ids", INT64).node("flat = Squeeze ids", &[]);
    let imported = given.node("y = Gather table flat", &[]).imported();
    let ids = [Array::I32(vec![2, -3, 3, -4])];
    assert_close(&evaluate(&imported, &ids)[0], &[7.0, 5.0, f64::NAN, f64::NAN], "y");
    assert_eq!(imported.network.plan.tensors[0].indexes, Some(3));
    assert!(imported.reference.evaluate(&ids, &[]).unwrap_err().contains("index 3 is out of range"));
    assert_refused(
        graph.integers("ids", &[0, 3]).node("y = Gather table ids", &[]).file(),
        &["index 3 is out of range"],
    );
}

#[test]
fn a_chain_of_reshapes_and_transpositions_has_a_text_in_proportion() {
    let (mut graph, mut expected) =
        (Graph::default().input("x0", &[60]), Vec::from_iter((0..60).map(f64::from)));
    let input = [floats(&expected)];
    for (at, rows) in (0..200).zip([4, 6, 5, 3].into_iter().cycle()) {
        graph = graph
            .integers(&format!("shape{at}"), &[rows as i64, -1])
            .node(&format!("y{at} = Reshape x{at} shape{at}"), &[])
            .node(&format!("x{} = Transpose y{at}", at + 1), &[]);
        expected = (0..60).map(|to| expected[to % rows * (60 / rows) + to / rows]).collect();
    }
    let imported = graph.output("x200").imported();
    assert!(imported.network.plan.tasks.iter().map(|task| task.text.len()).sum::<usize>() < 200 * 2000);
    assert_eq!(evaluate(&imported, &input)[0], expected);
}

#[test]
fn padding_around_a_view_with_an_extent_of_one_is_not_its_element() {
    let graph = Graph::default().input("x", &[1, 1, 1]).floats("w", &[1, 1, 3], &[1.0, 10.0, 100.0]);
    let graph = graph.node("view = Transpose x", &[]).node("y = Conv view w", &[("pads", &[1, 1])]);
    assert_eq!(evaluate(&graph.output("y").imported(), &[floats(&[2.0])])[0], [20.0]);
}

#[test]
fn the_reference_saturates_a_cast_as_kernels_do() {
    let graph =
        Graph::default().input("x", &[2]).node("y = Cast x", &[("to", &[6])]).output("y").typed("y", 6);
    let found = graph.imported().reference.evaluate(&[floats(&[3e9, f64::NEG_INFINITY])], &[]);
    assert_eq!(found, Ok(vec![Array::I32(vec![i32::MAX, i32::MIN])]));
}
