//! A run's records, as text and in a file.

use std::fs;

use super::*;
use crate::record::{FileError, Log, LogFile, Record, WorkloadId};
use crate::workload::parse;

fn records() -> (Vec<Record>, Vec<String>) {
    let mut spy = Spy::default();
    spy.tune(&grid(), &mut Device::new(bowl).noisy(0.1, 0), &trials(1)).unwrap();
    let lines = spy.log.iter().map(Record::to_line).collect();
    (spy.log, lines)
}

#[test]
fn a_log_cut_at_any_byte_opens_and_takes_more() {
    let (records, lines) = records();
    let (text, folder) = (lines.concat(), tempfile::tempdir().unwrap());
    for cut in 0..=text.len() {
        let whole = usize::from(cut + 1 >= lines[0].len()) + usize::from(cut + 1 >= text.len());
        assert_eq!(Log::read(&text.as_bytes()[..cut]).unwrap().records, records[..whole]);
        // Syncing is slow, so files get only the cuts near a line's end or inside a character.
        if cut < 2 || cut.abs_diff(lines[0].len()) < 3 || !text.is_char_boundary(cut) {
            let path = folder.path().join(cut.to_string());
            fs::write(&path, &text.as_bytes()[..cut]).unwrap();
            LogFile::open(&path).unwrap().0.append(&records[1]).unwrap();
            assert_eq!(LogFile::read(&path).unwrap(), [&records[..whole], &records[1..]].concat());
        }
    }
}

#[test]
fn a_byte_order_mark_crlf_and_blank_lines_are_ordinary() {
    let (records, lines) = records();
    let text = format!("\u{feff}{}\n \t\n{}\n", lines[0], lines[1]).replace('\n', "\r\n");
    assert_eq!(Log::read(text.as_bytes()), Ok(Log { records, intact_bytes: text.len() }));
}

#[test]
fn a_bad_file_is_refused_by_line_and_cause_and_left_alone() {
    let (_, lines) = records();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log");
    for (text, cause) in [
        (format!("{}{{\"version\":2}}", lines[0]), "line 2: the log has format version 2"),
        (lines[0].replace("\"version\":1", "\"version\":9"), "line 1: the log has format version 9"),
        (format!("{}\n{}\n{}", lines[0], &lines[1][..20], lines[1]), "line 3: this is not a record"),
        (lines[1].replace("\"drift\":1.0", "\"drift\":0"), "line 1: a timed record needs"),
        ("size N = 4".into(), "line 1: this is not a record"),
        ("{\"name\": \"cut".into(), "line 1: this is not a record"),
        ("{\"version\":1}".into(), "missing field `workload`"),
    ] {
        fs::write(&path, &text).unwrap();
        let message = LogFile::open(&path).err().unwrap().to_string();
        assert!(message.contains(cause), "{message}");
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[test]
fn two_tunings_cannot_share_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let _first = LogFile::open(&folder.path().join("log")).unwrap();
    assert!(matches!(LogFile::open(&folder.path().join("log")), Err(FileError::InUse)));
}

#[test]
fn a_workload_is_known_by_its_meaning_and_sizes() {
    let id = |text: &str, n: i64| WorkloadId::of(&parse(text, &[("N".into(), n.into())]).unwrap());
    let text = "size N = 4\ninput X[N]\noutput Y[i < N] = X[i] * 2";
    assert_eq!(id(text, 8).signature, "X[8] -> Y[8]");
    assert_eq!(
        id(text, 8),
        id("# Twice.\r\nsize N=5\r\n\r\ninput\tX[ N ]\r\noutput Y[j<N]=(X[j]*2.0)\r\n", 8)
    );
    assert_ne!(id(text, 8).hash, id(text, 9).hash);
    assert_ne!(id(text, 8).hash, id(&text.replace('2', "3"), 8).hash);
}

/// Stored logs resume by this hash. It is of the parsed workload's debug text, so a change to those
/// types must keep the old hash, or migrate it.
#[test]
fn a_workloads_hash_stays_as_released() {
    let text = "input X[4, 6]: f16, ids[4]: i32\nweight W[6]\n\
                h[i < 4] = sum[k < 6]((X[ids[i] % 5, k / 2] ?? i) * -W[min(k, 3)])\n\
                output Y[i < 4] = if !(i < 2 && h[i] > 0.5 || i == 3) then exp(h[i]) else 1";
    assert_eq!(
        crate::record::WorkloadId::of(&crate::workload::parse(text, &[]).unwrap()).hash,
        "666b5373ecbeb404"
    );
}
