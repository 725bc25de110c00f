//! The traits of `ledger-core` as a caller sees them, its in-memory backends and its conformance suite.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use ledger_core::backend::{
    Access, Appended, Backup, BlobInfo, BlobStore, BlobStoreExt, ByteStream, Cache, EntryLog, Environment, Guard, Line,
    LineStream, Lookup, OtherWriter, Position, Rows, Scan, Scope, SkipReason, Skipped, WorkTree, byte_stream,
};
use ledger_core::conformance::{Spawn, Violation, check_blob_store, check_entry_log, on_a_thread};
use ledger_core::memory::{ManualClock, MemoryBlobs, MemoryLog, MemoryTree};
use ledger_core::{Change, Digest, Entry, Error, RelPath, Result, Timestamp, Tree};
use serde_json::Value;

use super::{any, output};

implement!(
    Access, Appended, BlobInfo, Line, Lookup, Position, Scope, SkipReason, Skipped
    => Clone + Debug + Eq + Send + Sync + 'static
);
implement!(Access, Appended, Position => Copy);
implement!(Position => Default + Ord + Hash);
implement!(Backup, Lookup, Rows, Scan => Debug + Default + Send + Sync + 'static);
implement!(Scan => Clone);
implement!(Skipped => Display);
implement!(
    Guard, Arc<dyn BlobStore>, Arc<dyn Cache>, Arc<dyn EntryLog>, Arc<dyn Environment>, Arc<dyn OtherWriter>,
    Arc<dyn WorkTree>
    => Send + Sync + 'static
);
implement!(Violation => std::error::Error + From<Error> + Send + Sync + 'static);
implement!(ManualClock => Environment + Debug + Default);
implement!(MemoryBlobs => BlobStore + BlobStoreExt);
implement!(MemoryLog => EntryLog + Default);
implement!(MemoryTree => WorkTree + Default);

fn blob_stores(blobs: &dyn BlobStore, digest: &Digest, digests: &[Digest], name: &str) {
    let _: BoxStream<'static, Result<Bytes>> = byte_stream(any::<Vec<u8>>());
    let _: ByteStream = byte_stream("text");
    let _: Result<()> = output(blobs.put(digest, any::<ByteStream>()));
    let _: Result<()> = output(blobs.flush());
    let _: Result<Option<ByteStream>> = output(blobs.get(digest));
    let _: Result<Vec<Digest>> = output(blobs.missing(digests));
    let _: BoxStream<'_, Result<BlobInfo>> = blobs.list();
    let _: Result<()> = output(blobs.delete(digests));
    let _: bool = blobs.is_shared();
    let _: Result<Guard> = output(blobs.guard(any::<Access>()));
    let _: Result<Digest> = output(blobs.put_bytes(any::<Bytes>()));
    let _: Result<()> = output(blobs.read_into(digest, name, &mut |_piece: &[u8]| Ok(())));
    let _: Result<Bytes> = output(blobs.get_bytes(digest, name));
}

fn blob_values(info: BlobInfo, access: Access) {
    let _: BlobInfo = BlobInfo::new(any::<Digest>(), any::<u64>(), any::<Timestamp>());
    let _: Digest = info.digest;
    let _: u64 = info.size;
    let _: Timestamp = info.stored;
    let _: Guard = Guard::new(any::<String>());
    match access {
        Access::Capture | Access::Collect => {}
    }
}

fn entry_logs(log: &dyn EntryLog, position: Position) {
    let _: Result<Position> = output(log.head());
    let _: Result<Appended> = output(log.append(position, any::<&[Bytes]>()));
    let _: BoxStream<'_, Result<Line>> = log.oldest_first(position);
    let _: LineStream<'_> = log.newest_first(any::<Lookup>());
    let _: Result<u64> = output(log.size());
    let _: Result<Option<Bytes>> = output(log.checkpoint());
    let _: Result<()> = output(log.trim(any::<&Line>(), any::<Bytes>()));
    let _: Result<()> = output(log.rewrite(any::<&[(Line, Option<Bytes>)]>()));
    let _: Result<()> = output(log.seed(any::<Bytes>()));
    let _: String = log.locate(position);
    let _: Result<Option<String>> = output(log.torn_tail());
}

fn log_values(appended: Appended) {
    let _ = Line { position: Position(any::<u64>()), bytes: any::<Bytes>() };
    let _ = [Lookup::All, Lookup::Id(any::<String>()), Lookup::Keys(any::<Vec<String>>())];
    let _ = Lookup::Before(any::<Position>());
    let _: Vec<String> = Lookup::keys_of(any::<&Entry>());
    match appended {
        Appended::Done(Position(_)) | Appended::LostRace => {}
    }
}

fn work_trees(tree: &dyn WorkTree, root: &str, changes: &[Change]) {
    let _: Vec<String> = tree.roots();
    let _: Result<Guard> = output(tree.lock());
    let _: Result<Scan> = output(tree.scan(root, any::<&Scope>()));
    let _: Result<ByteStream> = output(tree.read(root, any::<&RelPath>()));
    let _: Result<()> = output(tree.apply(root, changes, any::<&dyn BlobStore>()));
    let _: Result<()> = output(tree.discard_staged(root, changes));
    let _: Result<Option<Bytes>> = output(tree.journal());
    let _: Result<()> = output(tree.set_journal(any::<Option<Bytes>>()));
}

fn scan_values(scan: Scan, scope: Scope) {
    let _: Scan = Scan::new(any::<Tree>(), any::<Vec<Skipped>>());
    let _: Tree = scan.tree;
    let _: Vec<Skipped> = scan.skipped;
    let _ = Skipped { path: any::<RelPath>(), reason: SkipReason::Ignored };
    let _ = SkipReason::Problem(any::<String>());
    let _: Vec<RelPath> = match scope {
        Scope::Quick => Vec::new(),
        Scope::Fresh(paths) => paths,
    };
}

fn other_writers(other: &dyn OtherWriter, root: &str, rows: Rows, backup: Backup) {
    let _: Result<Rows> = output(other.rows(root, any::<Option<&Value>>()));
    let _: Result<Option<ByteStream>> = output(other.blob(root, any::<&Digest>()));
    let _: Result<Backup> = output(other.backup(root, any::<&[String]>(), any::<Timestamp>()));
    let _: Vec<(Entry, Value)> = rows.entries;
    let _: BTreeMap<String, usize> = rows.problems;
    let _: Tree = backup.tree;
    let _: BTreeMap<Digest, Bytes> = backup.contents;
}

fn environments_and_caches(environment: &dyn Environment, cache: &dyn Cache, key: &str) {
    let _: Timestamp = environment.now();
    let _: u64 = environment.random();
    let _: Option<Vec<u8>> = cache.get(key);
    let _: () = cache.put(key, any::<&[u8]>());
}

fn memory(clock: &ManualClock, tree: &MemoryTree, text: &str) {
    let _: ManualClock = ManualClock::new(any::<Timestamp>());
    let _: () = clock.advance(any::<Duration>());
    let _: MemoryBlobs = MemoryBlobs::new(any::<Arc<dyn Environment>>());
    let _: MemoryTree = MemoryTree::new(any::<&[&str]>());
    let _: Result<()> = tree.write(text, text, any::<Vec<u8>>());
    let _: Result<()> = tree.remove(text, text);
    let _: Option<Bytes> = tree.content(text, text);
}

fn conformance() {
    let _: Spawn<'_> = any::<&(dyn Fn(BoxFuture<'static, ()>) + Sync)>();
    let _: Result<(), Violation> = output(check_blob_store(&|| any::<Arc<dyn BlobStore>>(), &on_a_thread));
    let _: Result<(), Violation> = output(check_entry_log(&|| any::<Arc<dyn EntryLog>>(), &on_a_thread));
}
