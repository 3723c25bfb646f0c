use super::invented;
use crate::learn::data::{self, KEPT, Series, Split};
use crate::learn::model::{Kind, Loss, Model, Training};
use crate::learn::replay::replay;

fn train(kind: Kind, loss: Loss, epochs: u32, data: &[Series]) -> Model {
    Training { kind, loss, epochs, seed: 0 }.run(data, &mut |_| true).unwrap()
}

#[test]
fn every_kind_ranks_unseen_tasks_and_reads_back_the_same() {
    let (training, test) = Split::ByTask.apply(&invented(5, 1, 70), 2);
    let regimes = Kind::ALL.map(|kind| (kind, Loss::Rmse)).into_iter().chain([(Kind::Mlp, Loss::Ranking)]);
    for (kind, loss) in regimes {
        let model = train(kind, loss, if kind == Kind::Bilstm { 8 } else { 24 }, &training);
        let scores = model.score(&test);
        assert!(scores.pairwise > 0.8, "{kind:?}, {loss:?}: {scores:?}");
        assert_eq!(Model::read(&model.write()).unwrap().score(&test), scores);
    }
}

#[test]
fn nothing_of_a_held_out_task_or_device_reaches_the_model_or_its_normalisation() {
    let data = invented(5, 3, 20);
    for split in [Split::ByTask, Split::ByTarget] {
        let model =
            |data: &[Series]| train(Kind::Mlp, Loss::Rmse, 1, &data::prune(&split.apply(data, 0).0, KEPT));
        let test = split.apply(&data, 0).1;
        let distorted = |held_out: bool| {
            let mut data = data.clone();
            for series in data.iter_mut().filter(|series| test.contains(series) == held_out) {
                (series.task.operations, series.device.num_cores) = (1e15, 4096);
                for record in &mut series.records {
                    (record.seconds, record.features[0]) = (record.seconds.map(f64::recip), 1e3);
                }
            }
            model(&data)
        };
        assert!(distorted(true) == model(&data) && distorted(false) != model(&data), "{split:?}");
    }
}

#[test]
fn a_model_of_another_version_or_a_corrupt_one_is_refused_with_the_reason() {
    let text = train(Kind::DepthTrees, Loss::Rmse, 2, &invented(1, 1, 40)).write();
    for (damaged, cause) in [
        (text.replace("\"featureVersion\":1", "\"featureVersion\":2"), "features of version 2"),
        (text.replace("\"model\":1", "\"model\":9"), "format version 9"),
        (text.replacen("0.", "1.", 1), "corrupt: its contents do not match its checksum"),
        (text[..text.len() / 2].into(), "corrupt: EOF"),
    ] {
        let error = Model::read(&damaged).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn importance_goes_to_the_features_that_decide_the_time() {
    let (training, test) = Split::WithinTask.apply(&invented(2, 1, 300), 0);
    let importance = train(Kind::LeafTrees, Loss::Rmse, 30, &training).importance(&test);
    assert_eq!([&importance[0].0, &importance[1].0], ["x", "y"]);
}

#[test]
fn a_replay_with_a_model_starts_ahead_and_fine_tuning_overcomes_a_wrong_one() {
    let (mut training, test) = Split::ByTarget.apply(&invented(2, 2, 400), 0);
    let right = train(Kind::DepthTrees, Loss::Rmse, 20, &training);
    assert!(replay(&test, Some(&right), true, 0)[0].seconds < replay(&test, None, true, 0)[0].seconds);

    let records = training.iter_mut().flat_map(|series| &mut series.records);
    records.for_each(|record| record.seconds = record.seconds.map(f64::recip));
    let wrong = train(Kind::DepthTrees, Loss::Rmse, 20, &training);
    let [as_trained, tuned] = [false, true].map(|learns| replay(&test, Some(&wrong), learns, 0)[15].seconds);
    assert!(tuned < 0.7 * as_trained, "{tuned} against {as_trained}");
}
