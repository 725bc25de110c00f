use ledger_bundle::Snapshot;
use ledger_core::{Digest, RelPath};
use serde_json::{Map, Value, json};

fn bytes(rng: &mut fastrand::Rng) -> Value {
    json!({"__file": Digest::of([rng.u8(0..5)])})
}

#[test]
fn any_state_with_nested_mounts_and_reserved_names_comes_back_as_it_was() {
    let rng = &mut fastrand::Rng::with_seed(7);
    for _ in 0..100 {
        let mut counts = Vec::new();
        let mount = |prefix| {
            let (kind, start) = if rng.bool() { ("ram", "/") } else { ("disk", "") };
            let names = rng.choose_multiple(
                ["a", "m/a", "m/n/é", ".mirage-meta.json", ".mirage-cache/0"],
                rng.clone().usize(0..6),
            );
            let files: Map<_, _> = names.iter().map(|name| (format!("{start}{name}"), bytes(rng))).collect();
            counts.push(files.len());
            let key = if rng.bool() { "vfs_state" } else { "resource_state" };
            json!({"prefix": prefix, key: {"type": kind, "files": files, "dirs": ["/", "/empty"]}, "unknown": 1})
        };
        let mut mounts = ["/", "/m/", "/m/n/", "/m-n/", "/root/"].map(mount).to_vec();
        mounts.push(json!({"prefix": "/s3/", "vfs_state": {"type": "s3", "config": {"key": "<REDACTED>"}}}));
        let state = json!({"mounts": mounts, "cache": {"entries": [{"data": bytes(rng)}]}, "jobs": [{"stdout": bytes(rng)}], "pins": [1]});

        let snapshot = Snapshot::from_mirage(state.clone()).unwrap();
        let files = |root| snapshot.roots[root].iter().filter(|(_, node)| !node.is_dir()).count();
        assert_eq!(["root", "m", "m-n", "m-n-2", "root-2"].map(files), counts[..]);
        assert!(snapshot.roots["m"].get(&RelPath::new("empty").unwrap()).is_some());
        assert_eq!(snapshot.to_mirage().unwrap(), state);
    }
}

#[test]
fn a_file_outside_its_mount_is_refused_and_a_foreign_class_is_not_passed_on() {
    let files = json!({"../x": bytes(&mut fastrand::Rng::with_seed(0))});
    assert!(
        Snapshot::from_mirage(json!({"mounts": [{"prefix": "/", "resource_state": {"type": "disk", "files": files}}]}))
            .is_err()
    );
    let foreign =
        Snapshot::from_mirage(json!({"mounts": [{"prefix": "/", "vfs_class": "os.system", "vfs_state": {}}]})).unwrap();
    let blobs = ledger_core::memory::MemoryBlobs::new(std::sync::Arc::new(ledger_fs::SystemEnv));
    let error = futures::executor::block_on(foreign.export_mirage(&blobs, Vec::new())).unwrap_err();
    assert!(error.to_string().contains("not Mirage's own"));
}
