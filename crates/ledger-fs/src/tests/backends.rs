//! The local backends keep the traits' promises.

use std::sync::Arc;

use futures::TryStreamExt;
use futures::executor::block_on;
use ledger_core::backend::{EntryLog, Line, Lookup};
use ledger_core::conformance::{check_blob_store, check_entry_log, on_a_thread};

use super::faults::{Fault, quickly, under};
use crate::{FsBlobs, FsCache, FsLog, Patience};

#[test]
fn blobs_on_disk_conform() {
    let store = tempfile::tempdir().unwrap();
    block_on(check_blob_store(&|| Arc::new(FsBlobs::new(store.path(), Patience::default())), &on_a_thread)).unwrap();
}

#[test]
fn a_log_on_disk_conforms() {
    let store = tempfile::tempdir().unwrap();
    block_on(check_entry_log(&|| Arc::new(FsLog::new(store.path(), Patience::default())), &on_a_thread)).unwrap();
}

#[test]
fn an_indexed_log_finds_what_a_full_read_finds_whatever_happens_to_the_index() {
    let (store, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(6));
    let log = FsLog::new(store.path(), Patience::default()).with_cache(FsCache::new(store.path()));
    let read = |lookup| block_on(log.newest_first(lookup).try_collect::<Vec<_>>()).unwrap();
    let mut skipped = 0;
    for round in 0..400 {
        let line = |rng: &mut fastrand::Rng| match rng.u8(0..20) {
            0 => "not an entry".into(),
            _ => format!(r#"{{"id":"{:04}x{round}","skill":"s{}"}}"#, rng.u8(0..9), rng.u8(0..9)).into(),
        };
        let all = read(Lookup::All);
        let indexes: Vec<_> = std::fs::read_dir(store.path().join("cache")).into_iter().flatten().flatten().collect();
        match (rng.u8(0..20), rng.choice(&all), rng.choice(&indexes)) {
            (0, Some(_), _) => block_on(log.trim(&all[all.len() * 9 / 10], "{}".into())).unwrap(),
            (1, Some(old), _) => block_on(log.rewrite(&[(old.clone(), Some(line(&mut rng)))])).unwrap(),
            (2..6, _, Some(index)) => {
                let mut bytes = std::fs::read(index.path()).unwrap();
                let at = rng.usize(..bytes.len());
                bytes[at] ^= 1;
                std::fs::write(index.path(), &bytes[..if rng.bool() { at + 1 } else { bytes.len() }]).unwrap();
            }
            _ => {
                let lines: Vec<_> = (0..rng.u8(1..6)).map(|_| line(&mut rng)).collect();
                let _ = block_on(async { log.append(log.head().await?, &lines).await }).unwrap();
            }
        }
        let (all, number) = (read(Lookup::All), rng.u8(0..9));
        let lookups = [
            (Lookup::Id(format!("{number:04}x")), format!("{number:04}x")),
            (Lookup::Keys(vec![format!("skill:s{number}")]), format!("s{number}")),
        ];
        for (lookup, text) in lookups {
            let matters =
                |line: &&Line| [&text, "not an"].iter().any(|text| format!("{:?}", line.bytes).contains(text));
            let found = read(lookup);
            assert!(found.iter().filter(matters).eq(all.iter().filter(matters)), "round {round}");
            skipped += all.len() - found.len();
        }
    }
    assert!(skipped > 10_000, "{skipped}");
}

#[test]
fn a_lookup_in_a_long_log_opens_few_segments_and_misses_no_line_that_was_edited() {
    let store = tempfile::tempdir().unwrap();
    let log = FsLog::new(store.path(), Patience::default()).with_cache(FsCache::new(store.path()));
    // Each of these fills a segment.
    for number in 0..64 {
        let line = format!(r#"{{"id":"{number:04}","evidence":{{"text":"{}"}}}}"#, "x".repeat(2100));
        let _ = quickly(|| block_on(async { log.append(log.head().await?, &[line.into()]).await })).unwrap();
    }
    let find = |id: &str| {
        let lines = || block_on(log.newest_first(Lookup::Id(id.into())).try_collect::<Vec<_>>()).unwrap();
        let (found, trial) = under(usize::MAX, Fault::Fail, None, lines);
        (found.len(), trial.calls)
    };
    assert_eq!(find("0010").0, 1);
    let (found, calls) = find("0010");
    assert!(found == 1 && calls < 2 * 64, "{calls}");

    let segment = store.path().join("log/00000020.jsonl");
    std::fs::write(&segment, "{\"id\":\"0010\"}\n").unwrap();
    assert_eq!([find("0010").0, find("0010").0], [2, 2]);
    std::fs::write(&segment, "not an entry\n").unwrap();
    assert_eq!([find("none").0, find("none").0], [1, 1]);
}
