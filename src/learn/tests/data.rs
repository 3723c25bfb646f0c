use std::collections::BTreeSet;

use super::invented;
use crate::learn::data::{self, KEPT, Series, Split};

/// A 64 × 128 × 32 matmul whose columns end in a vector of 16.
const ANSOR: &str = r#"{"i": [["[\"matmul\", 64]", "llvm -mcpu=core-avx2", [8, 64, 64, 0, 0, 0, 0, 0], "", 2, []], [[], [["SP", 2, 0, 64, [2, 1, 4], 1], ["SP", 2, 4, 128, [1, 2, 16], 1], ["SP", 2, 8, 32, [8], 1], ["RE", 2, [0, 4, 1, 5, 8, 2, 6, 9, 3, 7]], ["FU", 2, [0, 1]], ["AN", 2, 0, 3], ["PR", 2, 0, "auto_unroll_max_step$512"], ["AN", 2, 8, 2]]]], "r": [[0.25, 0.75], 0, 1.5, 1700000000], "v": "v0.6"}"#;

#[test]
fn an_ansor_schedules_features_come_from_its_steps() {
    let failed = ANSOR.replace("0.75], 0,", "0.75], 4,");
    let data = data::read_ansor(&format!("\u{feff}# A note\r\n{ANSOR}\r\n\r\n{failed}")).unwrap();
    let [Series { task, device, features, records, .. }] = &data[..] else { panic!("{data:?}") };
    let count = |name: &str| {
        records[0].features[features.iter().position(|own| own == name).unwrap()].exp_m1().round()
    };
    assert_eq!(["parallel", "vectorised", "tile", "unrolling limit"].map(count), [32.0, 16.0, 128.0, 512.0]);
    assert_eq!((task.operator.as_str(), task.operations), ("matmul", 2.0 * 64.0 * 128.0 * 32.0));
    assert_eq!((device.num_cores, device.vector_unit_bytes), (8, 64));
    assert_eq!([records[0].seconds, records[1].seconds], [Some(0.5), None]);
}

#[test]
fn a_damaged_ansor_log_is_refused_with_its_line() {
    for (damaged, cause) in [
        (ANSOR.replace("\"FU\"", "\"ZZ\""), "step 5"),
        (ANSOR.replace("[\"AN\", 2, 8, 2]", "[\"AN\", 2, 99999999999, 2]"), "step 8"),
        (ANSOR.replace("[8, 64, 64,", "["), "hardware parameters"),
        (ANSOR[..100].into(), "not a line of an Ansor log"),
    ] {
        let error = data::read_ansor(&format!("{ANSOR}\n{damaged}")).unwrap_err();
        assert!(error.starts_with("line 2") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_data_set_reads_back_and_merges_with_itself_unchanged() {
    let data = invented(2, 2, 5);
    assert_eq!(data::merge(data::read(&data::write(&data).repeat(2)).unwrap()), data);
}

#[test]
fn a_data_set_that_cannot_be_used_says_why() {
    let text = data::write(&invented(1, 1, 2));
    for (from, to, cause) in [
        ("\"dataset\":1", "\"dataset\":2", "format version 2"),
        ("\"featureVersion\":1", "\"featureVersion\":7", "features of version 7"),
        ("\"seconds\":", "\"seconds\":-", "record 1 needs a positive time"),
        (",\"idle\"", "", "2 features"),
    ] {
        let error = data::read(&text.replace(from, to)).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn pruning_drops_failures_and_thin_tasks_and_keeps_each_best() {
    let mut data = invented(4, 2, 200);
    data[0].records.truncate(10);
    data[1].records[..30].iter_mut().for_each(|record| record.seconds = None);
    let pruned = data::prune(&data, KEPT);
    let share = data::records(&pruned) as f64 / data::records(&data) as f64;
    assert!((KEPT - 0.02..=KEPT).contains(&share) && pruned.len() == 7, "{share}");
    let best =
        |series: &Series| series.records.iter().flat_map(|record| record.seconds).fold(f64::MAX, f64::min);
    for (kept, whole) in pruned.iter().zip(&data[1..]) {
        assert!(kept.records.iter().all(|record| record.seconds.is_some() && whole.records.contains(record)));
        assert_eq!(best(kept), best(whole));
    }
    assert!(pruned[6].records.len() > pruned[2].records.len(), "more operations get more records");
}

#[test]
fn each_split_holds_out_all_of_what_it_names_and_everything_in_turn() {
    let data = invented(7, 3, 10);
    type Names = fn(&Series) -> Vec<String>;
    let units: [(Split, Names); 3] = [
        (Split::WithinTask, |series| series.records.iter().map(|record| format!("{record:?}")).collect()),
        (Split::ByTask, |series| vec![series.task.id.clone()]),
        (Split::ByTarget, |series| vec![series.device.name.clone()]),
    ];
    for (split, unit) in units {
        let (names, mut tested) =
            (|part: &[Series]| BTreeSet::from_iter(part.iter().flat_map(unit)), BTreeSet::new());
        for fold in 0..5 {
            let (training, test) = split.apply(&data, fold);
            assert!(!training.is_empty() && names(&training).is_disjoint(&names(&test)), "{split:?}");
            assert_eq!(data::records(&training) + data::records(&test), data::records(&data));
            tested.extend(names(&test));
        }
        assert_eq!(tested, names(&data));
    }
}
