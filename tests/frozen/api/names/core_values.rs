//! The plain values of `ledger-core`.

use std::borrow::{Borrow, Cow};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use ledger_core::backend::Skipped;
use ledger_core::{
    Actor, Change, Content, DiffLine, Digest, Entry, EntryId, Error, Event, FileDiff, Hasher, Hunk, Item, Manifest,
    MassDeletion, Node, Observer, Origin, Plan, Ref, RelPath, Result, Roots, Skill, State, Timestamp, Tree,
    find_tokens, limits, printable,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{any, item};

implement!(
    Actor, Change, Content, DiffLine<'static>, Digest, Entry, EntryId, FileDiff, Hasher, Hunk<'static>, Item, Manifest,
    MassDeletion, Node, Origin, Ref, RelPath, Skill, State, Timestamp, Tree
    => Clone + Debug + Send + Sync + Unpin + 'static
);
implement!(Actor, Entry, EntryId, Hasher, Origin, Ref, State, Timestamp, Tree => Default);
implement!(Entry, Item, Ref, State => PartialEq);
implement!(Change, Content, DiffLine<'static>, Manifest, MassDeletion, Node, Tree => Eq);
implement!(Actor, Digest, EntryId, RelPath, Skill, Timestamp => Ord);
implement!(Digest, EntryId, RelPath, Timestamp => Hash);
implement!(DiffLine<'static>, Digest, Timestamp => Copy);
implement!(Actor, Digest, EntryId, RelPath, Timestamp => Display);
implement!(Actor, Digest, Entry, EntryId, Item, Origin, Ref => Serialize + DeserializeOwned);
implement!(Digest, Timestamp => FromStr<Err = Error>);
implement!(Actor, EntryId => for<'a> From<&'a str>);
implement!(Timestamp => From<SystemTime>);
implement!(RelPath => Borrow<[u8]>);
implement!(Tree => FromIterator<(RelPath, Node)> + for<'a> FromIterator<(&'a RelPath, &'a Node)>);
implement!(Error => std::error::Error + Send + Sync + 'static);
implement!(Event => Debug + Send + Sync + 'static);

const LIMITS: [usize; 4] = [limits::LINE_BYTES, limits::FOLDER_DEPTH, limits::PATHS_PER_ROOT, limits::TEXT_BYTES];
const ZERO_DIGEST: Digest = Digest::from_bytes([0; 32]);
const ZERO_BYTES: &[u8; 32] = ZERO_DIGEST.as_bytes();
const EMPTY_TREE: Tree = Tree::new();

const fn micros_of(time: Timestamp) -> i64 {
    time.as_micros()
}

fn digests(digest: Digest, mut hasher: Hasher, bytes: &[u8]) {
    let _: Digest = Digest::of(bytes);
    let _: Digest = Digest::of("text");
    let _: Digest = Digest::of(any::<Vec<u8>>());
    let _: String = digest.short();
    let _: () = hasher.update(bytes);
    let _: Digest = hasher.finish();
}

fn times(time: Timestamp, micros: i64, span: Duration) {
    let _: Timestamp = Timestamp::from_micros(micros);
    let _: Timestamp = time.minus(span);
}

fn paths(path: &RelPath, text: &str, bytes: &[u8]) {
    let _: Result<RelPath> = RelPath::new(text);
    let _: Result<RelPath> = RelPath::new(bytes);
    let _: RelPath = RelPath::root();
    let _: bool = path.is_root();
    let _: &[u8] = path.as_bytes();
    let _: Cow<'_, str> = path.to_lossy();
    let _: &[u8] = path.name();
    let _: &[u8] = item(path.segments());
    let _: RelPath = path.parent();
    let _: RelPath = item(path.ancestors());
    let _: Result<RelPath> = path.join(text);
    let _: Result<RelPath> = path.join(bytes);
    let _: RelPath = path.append(path);
    let _: bool = path.is_within(path);
    let _: Option<RelPath> = path.relative_to(path);
    let _: Cow<'_, str> = printable(text);
    let _: Cow<'_, str> = printable(bytes);
    let _: (Range<usize>, &'static str) = item(find_tokens(bytes));
}

fn nodes(node: Node) {
    let _: Option<Digest> = node.digest();
    let _: Option<u32> = node.mode();
    let _: bool = node.is_dir();
    let _: bool = node.is_link();
    let _: bool = Node::matches(Some(&node), None);
    let _ = Node::File { sha256: any::<Digest>(), mode: any::<Option<u32>>() };
    let _ = Node::Dir { mode: any::<Option<u32>>() };
    let _ = Node::Link { target: any::<Vec<u8>>() };
    let _ = Change { path: any::<RelPath>(), before: any::<Option<Node>>(), after: any::<Option<Node>>() };
    match node {
        Node::File { .. } | Node::Dir { .. } | Node::Link { .. } => {}
    }
}

fn trees(tree: &mut Tree, path: &RelPath) {
    let _: Option<&Node> = tree.get(path);
    let _: () = tree.set(path, any::<Option<Node>>());
    let _: usize = tree.len();
    let _: bool = tree.is_empty();
    let _: (&RelPath, &Node) = item(tree.iter());
    let _: Tree = tree.restrict(any::<&[RelPath]>());
    let _: Tree = tree.subtree(path);
    let _: Tree = tree.placed_in(path);
    let _: Result<Tree> = any::<Tree>().with_folders();
    let _: Tree = any::<Tree>().without_set_id();
    let _: Vec<Change> = tree.diff(any::<&Tree>());
    let _: BTreeSet<RelPath> = tree.skills();
    let _: Digest = tree.skill_digest(path);
    let _: bool = tree.is_skill(path);
    let _: Vec<Item> = tree.to_items();
    let _: Bytes = tree.to_blob();
    let _: Result<Tree> = Tree::from_blob(any::<&[u8]>());
    let _: Result<Tree> = Tree::from_items(any::<&[Item]>());

    // These two iterators outlive the path that they were given.
    let below = tree.below(&RelPath::root());
    let within = tree.within(&RelPath::root());
    let _: (&RelPath, &Node) = item(below);
    let _: (&RelPath, &Node) = item(within);
}

fn items(listed: Item) {
    let _: Item = Item::new(any::<&RelPath>(), any::<Node>());
    let _: Result<(RelPath, &Node)> = listed.checked();
    let _: Vec<u8> = listed.path;
    let _: Option<Node> = listed.node;
    let _: bool = listed.filled;
    let _: bool = listed.local;
    let _: Map<String, Value> = listed.extra;
}

fn origins(actor: Actor, text: &str) {
    let _: &str = actor.as_str();
    let _ = [Actor::User, Actor::Agent, Actor::Curator, Actor::Unknown, Actor::Other(any::<String>())];
    let _: Origin = Origin::new(actor).session(text).with(text, text).with(text, true).with(text, any::<Value>());
}

fn refs(kept: Ref, digest: Digest) {
    let _: Ref = Ref::new(any::<Value>()).keeping([digest]).keeping_trees(vec![digest]);
    let _: Ref = Ref::new("text");
    let _: Value = kept.value;
    let _: Vec<Digest> = kept.blobs;
    let _: Vec<Digest> = kept.trees;
    let _: Map<String, Value> = kept.extra;
}

fn entry_methods(entry: &mut Entry, origin: &Origin, text: &str, roots: &Roots) {
    let _: Entry = Entry::new(text, origin);
    let _: Result<Entry> = Entry::parse(any::<&[u8]>());
    let _: Vec<Entry> = Entry::between(roots, roots);
    let _: Entry =
        Entry::redacting(any::<BTreeMap<Digest, BTreeSet<String>>>().into_iter(), origin, any::<Timestamp>());
    let _: Result<Vec<u8>> = entry.to_line();
    let _: Option<Timestamp> = entry.time();
    let _: Option<&str> = entry.evidence_text(text);
    let _: Option<&str> = entry.session();
    let _: &str = item(entry.skill_names());
    let _: Vec<Change> = entry.changes();
    let _: () = entry.set_changes(any::<&[Change]>());
    let _: &Item = item(entry.items());
    let _: Digest = item(entry.redacted());
    let _: () = entry.compact();
    let _: &str = entry.id.as_str();
}

fn entry_fields(entry: Entry) {
    let _: EntryId = entry.id;
    let _: String = entry.ts;
    let _: Actor = entry.actor;
    let _: String = entry.action;
    let _: String = entry.skill;
    let _: Map<String, Value> = entry.evidence;
    let _: Vec<Item> = entry.before;
    let _: Vec<Item> = entry.after;
    let _: Option<String> = entry.moved_to;
    let _: Option<String> = entry.moved_from;
    let _: String = entry.root;
    let _: String = entry.host;
    let _: String = entry.batch;
    let _: bool = entry.imported;
    let _: BTreeMap<String, Option<Ref>> = entry.refs;
    let _: BTreeMap<String, Option<Ref>> = entry.refs_before;
    let _: Option<u64> = entry.seq;
    let _: Option<String> = entry.prev;
    let _: Map<String, Value> = entry.extra;
}

fn diffs(diff: FileDiff, hunk: Hunk<'_>, line: DiffLine<'_>) {
    let _ = [Content::Text(any::<Bytes>()), Content::Binary(any::<Bytes>()), Content::TooLarge];
    let _ = Content::Unavailable(any::<&'static str>());
    let _: Option<&Bytes> = diff.old.text();
    let _: Vec<Hunk<'_>> = diff.hunks(any::<usize>());
    let _: (usize, usize) = diff.line_counts();
    let _: bool = diff.only_line_endings();
    let _: RelPath = diff.path;
    let _: Option<RelPath> = diff.moved_from;
    let _: Option<Node> = diff.before;
    let _: Option<Node> = diff.after;
    let _: Content = diff.old;
    let _: Content = diff.new;
    let _: Range<usize> = hunk.old;
    let _: Range<usize> = hunk.new;
    let _: Vec<DiffLine<'_>> = hunk.lines;
    let _: &[u8] = match line {
        DiffLine::Same(text) | DiffLine::Removed(text) | DiffLine::Added(text) => text,
    };
}

fn manifests(manifest: Manifest) {
    let _: Result<Manifest> = Manifest::parse(any::<&[u8]>());
    let _: Result<()> = Manifest::check_name(any::<&str>());
    let _: String = manifest.name;
    let _: String = manifest.description;
    let _: Value = manifest.fields;
    let _: String = manifest.body;
}

fn skills(skill: Skill, text: &str) {
    let _: Skill = Skill::live(text, any::<RelPath>());
    let _: Skill = item(Skill::all_in(any::<&BTreeMap<String, Tree>>()));
    let _: Result<Skill> = Skill::resolve(text, any::<&[Skill]>());
    let _: String = skill.full_name();
    let _: String = skill.root;
    let _: RelPath = skill.path;
    let _: bool = skill.deleted;
    let _: Option<RelPath> = skill.archived_at;
}

fn states(state: &State, skill: &Skill, text: &str, deletion: MassDeletion) {
    let _: u64 = state.seq();
    let _: (&str, &Tree) = item(state.trees());
    let _: &Tree = state.tree(text);
    let _: Option<&Ref> = state.get_ref(text);
    let _: (&str, &Ref) = item(state.refs(text));
    let _: Option<Digest> = state.first_seen(skill);
    let _: BTreeSet<Digest> = state.redacted();
    let _: bool = state.is_redacted(any::<&Digest>());
    let _: Option<&Entry> = state.deletion(skill);
    let _: Vec<Skill> = state.skills();
    let _: BTreeMap<String, Digest> = state.skill_versions();
    let _: Vec<MassDeletion> = state.mass_deletions(any::<Timestamp>());
    let _: String = deletion.batch;
    let _: String = deletion.ts;
    let _: Vec<(String, String)> = deletion.skills;
    let _: Vec<String> = deletion.emptied_roots;
}

fn errors(digest: Digest, kind: &'static str) {
    let _: std::result::Result<u8, Error> = any::<Result<u8>>();
    let _: std::result::Result<u8, String> = any::<Result<u8, String>>();
    let _: Error = Error::backend("read", any::<std::io::Error>());
    let _: Error = Error::backend(any::<String>(), "a cause as text");
    let _ = Error::Backend { doing: any::<String>(), cause: any::<Box<dyn std::error::Error + Send + Sync>>() };
    let _ = Error::Outside { path: any::<String>(), why: any::<String>() };
    let _ = Error::MissingBlob { digest, path: any::<String>() };
    let _ = Error::CorruptBlob { digest, path: any::<String>() };
    let _ = Error::Redacted { digest, path: any::<String>() };
    let _ = Error::Disabled;
    let _ = Error::WrongDigest(digest);
    let _ = Error::SafetyCapture(any::<Box<Error>>());
    let _ = Error::Conflict(any::<Box<Plan>>());
    let _ = Error::StalePlan;
    let _ = Error::Changed(any::<String>());
    let _ = Error::Reversed(any::<Box<Error>>());
    let _ = Error::Unfinished(any::<Box<Error>>());
    let _ = Error::NotFound { kind, name: any::<String>(), candidates: any::<Vec<String>>() };
    let _ = Error::Ambiguous { kind, name: any::<String>(), candidates: any::<Vec<String>>() };
    let _ = Error::Busy { what: any::<String>(), waited: any::<Duration>() };
    let _ = Error::NewerFormat { what: any::<String>(), found: any::<u64>(), known: any::<u64>() };
    let _ = Error::Damaged(any::<String>());
    let _ = Error::Invalid(any::<String>());
}

fn events() {
    let _: Observer = any::<Arc<dyn Fn(Event) + Send + Sync>>();
    let _ = Event::Progress { task: any::<&'static str>(), done: any::<usize>(), total: any::<usize>() };
    let _ = Event::Note(any::<String>());
    let _ = Event::Skipped(any::<String>(), any::<Skipped>());
    let _ = Event::MassDeletion(any::<MassDeletion>());
    let _ = Event::Recovered(any::<String>());
    let _ = Event::Warning(any::<String>());
}
