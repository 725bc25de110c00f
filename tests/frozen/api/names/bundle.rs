//! `ledger-bundle`.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use ledger_bundle::{
    Bundle, BundleCache, BundleKind, LoadOptions, Loaded, Location, McpServer, Release, Releases, SkillSpec, Snapshot,
    SnapshotInfo, Spec,
};
use ledger_core::backend::BlobStore;
use ledger_core::{Digest, Entry, Ledger, Origin, RelPath, Result, Roots, State, Tree, Undo};
use ledger_fs::ArchiveLimits;
use ledger_objstore::object_store::ObjectStore;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{any, item, output};

implement!(Bundle, BundleCache, LoadOptions, Loaded, Releases => Send + Sync + 'static);
implement!(
    BundleKind, Location, McpServer, Release, SkillSpec, Snapshot, SnapshotInfo, Spec
    => Clone + Debug + Send + Sync + 'static
);
implement!(Loaded => Debug);
implement!(BundleKind, LoadOptions, Snapshot, SnapshotInfo, Spec => Clone + Default);
implement!(McpServer, Release, SkillSpec, Snapshot, Spec => PartialEq);
implement!(BundleKind, Location => Eq);
implement!(BundleKind => Copy);
implement!(Location, Release => Display);
implement!(BundleKind, McpServer, Release, SkillSpec, SnapshotInfo, Spec => Serialize);
implement!(BundleKind, Release, SnapshotInfo => DeserializeOwned);

fn snapshot_methods(snapshot: &Snapshot, ledger: &Ledger, blobs: &dyn BlobStore, name: &str, origin: &Origin) {
    let attachments = any::<BTreeMap<String, Bytes>>();
    let path = any::<&Path>();
    let limits = any::<ArchiveLimits>();
    let _: Result<Vec<Entry>> = output(Snapshot::create(ledger, name, any::<Value>(), attachments, origin));
    let _: Result<Snapshot> = output(Snapshot::load(ledger, name));
    let _: Result<Entry> = output(Snapshot::delete(ledger, name, origin));
    let _: Result<(String, Entry)> = output(Snapshot::import(ledger, path, Some(name), limits, origin));
    let _: Result<Entry> = output(snapshot.save(ledger, name, name, blobs, origin));
    let _: Result<()> = output(snapshot.unpack(blobs, path));
    let _: Result<()> = output(snapshot.export(name, blobs, any::<&mut Vec<u8>>()));
    let _: Result<Vec<RelPath>> = output(snapshot.export_mirage(blobs, any::<File>()));
    let _: Result<Snapshot> = Snapshot::from_mirage(any::<Value>());
    let _: Result<Value> = snapshot.to_mirage();
    let _: Vec<String> = snapshot.other_differences(snapshot);
    let _: Vec<String> = any::<&mut Snapshot>().redact_session_secrets();
}

fn snapshot_fields(snapshot: Snapshot, info: SnapshotInfo, state: &State) {
    let _: Roots = snapshot.roots;
    let _: Value = snapshot.metadata;
    let _: BTreeMap<String, Digest> = snapshot.attachments;
    let _: Vec<SnapshotInfo> = SnapshotInfo::all(state);
    let _: Result<SnapshotInfo> = SnapshotInfo::of(state, any::<&str>());
    let _: String = info.name;
    let _: String = info.created;
    let _: String = info.source;
    let _: Vec<String> = info.roots;
    let _: usize = info.files;
    let _: Option<u64> = info.seq;
}

fn bundles(bundle: &Bundle) {
    let _: Result<Bundle> = Bundle::open(any::<&Path>());
    let _: &Spec = bundle.spec();
    let _: &Tree = bundle.tree();
    let _: Result<Vec<(String, Digest)>> = bundle.skill_digests();
    let _: Result<(Bundle, Vec<RelPath>)> = any::<Bundle>().without_files(|path| path.is_root());
    let _: Result<Digest> = output(bundle.pack(any::<&mut Vec<u8>>()));
}

fn specs(spec: Spec, skill: SkillSpec, server: McpServer) {
    let _ = [BundleKind::Skill, BundleKind::Skills, BundleKind::Agent];
    let _: Result<Spec> = spec.expanded(any::<&BTreeMap<String, String>>());
    let _: &SkillSpec = item(spec.all_skills());
    let _: BundleKind = spec.kind;
    let _: Option<String> = spec.name;
    let _: Option<String> = spec.instructions;
    let _: Value = spec.config;
    let _: Vec<SkillSpec> = spec.skills;
    let _: Vec<McpServer> = spec.mcp_servers;
    let _: Vec<String> = spec.local_tools;
    let _: Vec<Spec> = spec.sub_agents;
    let _: Vec<String> = spec.warnings;
    let _: String = skill.path;
    let _: String = skill.name;
    let _: String = skill.description;
    let _: bool = skill.user_invocable;
    let _: String = server.name;
    let _: Value = server.settings;
}

fn releasing(releases: &Releases, release: Release, ledger: &Ledger, name: &str, origin: &Origin) {
    let _: Releases = Releases::new(any::<Ledger>());
    let _: Result<Vec<Release>> = output(releases.list());
    let _: Result<Release> = output(releases.get(name));
    let _: Result<(Release, bool)> = output(releases.publish(name, any::<&Bundle>(), origin));
    let _: Result<Release> = output(releases.before(&release));
    let _: Result<Release> = output(releases.revert(&release, origin));
    let _: Result<Undo> = output(releases.pull(&release, ledger, name));
    let _: Result<Vec<RelPath>> = output(release.local_edits(ledger, name));
    let _: Vec<String> = release.installed_in(any::<&State>());
    let _: String = release.name;
    let _: u64 = release.version;
    let _: Digest = release.sha256;
    let _: BundleKind = release.kind;
    let _: String = release.published;
    let _: Option<u64> = release.previous;
    let _: bool = release.current;
}

fn caches(cache: &BundleCache, id: &str, location: &Location, loaded: Loaded) {
    let options: LoadOptions = LoadOptions::expand(any::<BTreeMap<String, String>>());
    let _ = [Location::Digest(any::<Digest>()), Location::Key(any::<String>())];
    let _: BundleCache = BundleCache::new(any::<&Path>(), any::<Arc<dyn ObjectStore>>());
    let _: BundleCache =
        BundleCache::on_blobs(any::<&Path>(), any::<Arc<dyn BlobStore>>()).with_max_bytes(any::<u64>());
    let _: Result<Arc<Loaded>> = output(cache.load(id, location));
    let _: Result<Arc<Loaded>> = output(cache.load_with(id, location, &options));
    let _: Result<Arc<Loaded>> = output(cache.replace(id, location, any::<Bytes>()));
    let _: Result<Arc<Loaded>> = output(cache.replace_with(id, location, any::<Bytes>(), &options));
    let _: Result<()> = output(cache.evict(id));
    let _: Spec = loaded.spec;
    let _: PathBuf = loaded.folder;
}
