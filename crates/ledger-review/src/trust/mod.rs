//! How far each skill is trusted. A level holds for one root, one path and one digest.

mod decide;

use std::collections::BTreeSet;
use std::fmt;

pub use decide::{Approval, ApprovalError};
use futures::TryStreamExt;
use ledger_core::backend::{BlobStoreExt, Scope, SkipReason};
use ledger_core::{
    Digest, Entry, Error, Filter, Ledger, Node, Ref, RelPath, Result, Roots, Skill, State, Tree, action, printable,
};
use serde::{Deserialize, Serialize};

use crate::{CheckRecord, Finding, scan};

/// `trust/<root>:<path>`, where drafts have the root [`DRAFTS`].
const PREFIX: &str = "trust/";
pub(crate) const DRAFTS: &str = "drafts";

/// Advice to loaders and CI, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Level {
    /// Use it as it is.
    Trusted,
    /// Approved, but a loader may want to sanitise it.
    Verified,
    /// Nobody has approved this version.
    #[default]
    Quarantined,
    /// No version may be used or approved.
    Blocked,
}

/// Where a skill came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Source {
    /// Found in a root.
    #[default]
    Local,
    /// Shipped with an agent.
    Bundled,
    /// From elsewhere, as every draft is.
    Hub,
    /// From a file that someone passed on.
    File,
}

/// Where a skill's files are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Place {
    /// In its root, where agents load it.
    Live,
    /// Moved out of its root, into the store.
    Held,
    /// In the store, and never yet in a root.
    Draft,
}

macro_rules! shown_as_in_json {
    ($($name:ty),*) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(serde_json::json!(self).as_str().unwrap_or_default())
            }
        }
    )*};
}
shown_as_in_json!(Level, Source, Place, crate::Status, crate::Verdict);

/// The value of a ref. Each tree has the paths that the skill has in its root.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    pub(crate) level: Level,
    pub(crate) source: Source,
    /// The digest that was last approved, and its tree.
    approved: Option<(Digest, Digest)>,
    /// The tree that waits in the store.
    pub(crate) held: Option<Digest>,
    /// For a draft: the root and path of the skill that it would replace, and that skill's tree then.
    pub(crate) replaces: Option<(String, String, Digest)>,
    /// For a draft: the session that it was learned from.
    pub(crate) session: Option<String>,
}

impl Record {
    fn of(state: &State, skill: &Skill) -> Option<Self> {
        state.get_ref(&key(skill)).map(Self::read)
    }

    /// One that cannot be read approves nothing.
    fn read(kept: &Ref) -> Self {
        Self::deserialize(&kept.value).unwrap_or_default()
    }

    pub(crate) fn to_ref(&self) -> Ref {
        let trees = [self.approved.map(|(_, tree)| tree), self.held, self.replaces.as_ref().map(|(.., tree)| *tree)];
        let mut value = serde_json::json!(self);
        value.as_object_mut().into_iter().for_each(|value| value.retain(|_, field| !field.is_null()));
        Ref::new(value).keeping_trees(trees.into_iter().flatten())
    }
}

pub(crate) fn key(skill: &Skill) -> String {
    format!("{PREFIX}{}", skill.full_name())
}

/// One skill or draft, as it is now.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Standing {
    /// Its root, or `drafts`.
    pub root: String,
    /// Its path there.
    pub skill: String,
    /// Where its files are.
    pub place: Place,
    /// The level of this very version.
    pub level: Level,
    /// Where it came from.
    pub source: Source,
    /// Its [`Tree::skill_digest`].
    pub digest: Digest,
    /// The digest that was last approved, or that it had when its root was first recorded.
    pub approved: Option<Digest>,
    /// Why it has that level.
    pub reason: String,
    #[serde(skip)]
    pub(crate) id: Skill,
    /// Where `tree` has it. For a draft, that is where it would go.
    #[serde(skip)]
    pub(crate) folder: RelPath,
    #[serde(skip)]
    pub(crate) tree: Tree,
    #[serde(skip)]
    pub(crate) record: Record,
    #[serde(skip)]
    is_whole: bool,
}

impl Standing {
    /// `root:path`, which always names just this one.
    pub fn name(&self) -> String {
        self.id.full_name()
    }

    /// Whether this very version is trusted or verified.
    pub fn is_approved(&self) -> bool {
        matches!(self.level, Level::Trusted | Level::Verified)
    }

    /// Whether it is a draft that would replace no skill, and so needs a place of its own.
    pub fn is_new_draft(&self) -> bool {
        self.place == Place::Draft && self.record.replaces.is_none()
    }

    /// Whether it is a link, whose target is neither hashed nor scanned with it.
    pub fn is_link(&self) -> bool {
        self.tree.get(&self.folder).is_some_and(Node::is_link)
    }

    /// Its files, at the paths that they have, or would have, in a root.
    pub fn files(&self) -> &Tree {
        &self.tree
    }

    fn new(state: &State, id: Skill, place: Place, folder: RelPath, tree: Tree) -> Self {
        let (saved, digest) = (Record::of(state, &id), tree.skill_digest(&folder));
        let approved = saved.as_ref().and_then(|record| Some(record.approved?.0)).or(state.first_seen(&id));
        let (level, reason) = match &saved {
            Some(Record { level: Level::Blocked, .. }) => (Level::Blocked, "blocked".into()),
            Some(Record { replaces: Some((root, path, _)), .. }) => {
                (Level::Quarantined, format!("would replace {root}:{path}"))
            }
            _ if place == Place::Draft => (Level::Quarantined, "learned from a transcript".into()),
            Some(Record { level: Level::Quarantined, .. }) => (Level::Quarantined, "put in quarantine".into()),
            _ if approved.is_none() => (Level::Quarantined, "new".into()),
            _ if approved != Some(digest) => (Level::Quarantined, "changed since it was approved".into()),
            Some(record) => (record.level, "approved".into()),
            None => (Level::Trusted, "present when tracking began".into()),
        };
        let (record, root, skill) = (saved.unwrap_or_default(), id.root.clone(), id.path.to_string());
        Self {
            root,
            skill,
            place,
            level,
            source: record.source,
            digest,
            approved,
            reason,
            id,
            folder,
            tree,
            record,
            is_whole: true,
        }
    }
}

/// Every skill and draft at one moment.
pub struct Trust<'a> {
    pub(crate) ledger: &'a Ledger,
    pub(crate) state: State,
    /// The roots as they were found.
    roots: Roots,
    all: Vec<Standing>,
}

impl<'a> Trust<'a> {
    /// Hashes every root afresh. Nothing is written.
    pub async fn load(ledger: &'a Ledger) -> Result<Self> {
        Self::of(ledger, ledger.state().await?).await
    }

    /// Like [`load`](Self::load), but records what has changed first, as a check needs it.
    pub async fn record_and_load(ledger: &'a Ledger) -> Result<Self> {
        ledger.transaction().await?.record().await?;
        Self::load(ledger).await
    }

    pub(crate) async fn of(ledger: &'a Ledger, state: State) -> Result<Self> {
        let (mut trust, roots) =
            (Self { ledger, state, roots: Roots::new(), all: Vec::new() }, ledger.work_tree().roots());
        for root in &roots {
            let scan = ledger.work_tree().scan(root, &Scope::Fresh(vec![RelPath::root()])).await?;
            let problems: Vec<_> =
                scan.skipped.iter().filter(|skipped| skipped.reason != SkipReason::Ignored).collect();
            for path in scan.tree.skills().into_iter().filter(|path| path.segments().next() != Some(b".archive")) {
                let unread = problems.iter().find(|skipped| skipped.path.is_within(&path));
                let (id, tree) = (Skill::live(root, path.clone()), scan.tree.within(&path).collect());
                let mut standing = Standing::new(&trust.state, id, Place::Live, path, tree);
                if let Some(unread) = unread.filter(|_| standing.level != Level::Blocked) {
                    (standing.level, standing.reason, standing.is_whole) =
                        (Level::Quarantined, unread.to_string(), false);
                }
                trust.all.push(standing);
            }
            trust.roots.insert(root.clone(), scan.tree);
        }
        let live: BTreeSet<String> = trust.all.iter().map(Standing::name).collect();
        for (name, kept) in trust.state.refs(PREFIX) {
            let (root, path) = name.split_once(':').unwrap_or_default();
            let is_tracked = root == DRAFTS || roots.iter().any(|own| own == root);
            if !is_tracked || live.contains(name) {
                continue;
            }
            let Some(held) = Record::read(kept).held else { continue };
            let tree = trust.tree(&held).await?;
            let first = tree.iter().next().map(|(first, _)| first.clone());
            let folder = first
                .filter(|first| tree.iter().all(|(path, _)| path.is_within(first)) && first.name() != b"SKILL.md")
                .unwrap_or_else(RelPath::root);
            let (path, place) =
                if root == DRAFTS { (RelPath::new(path)?, Place::Draft) } else { (folder.clone(), Place::Held) };
            trust.all.push(Standing::new(&trust.state, Skill::live(root, path), place, folder, tree));
        }
        Ok(trust)
    }

    async fn tree(&self, list: &Digest) -> Result<Tree> {
        Tree::from_blob(&self.ledger.blobs().get_bytes(list, "a skill's list of files").await?)
    }

    /// Live skills by root and path, then those in the store.
    pub fn all(&self) -> &[Standing] {
        &self.all
    }

    /// The one that `name` stands for. A draft answers to its bare name only if no skill does.
    pub fn find(&self, name: &str) -> Result<&Standing> {
        let among = |with_drafts: bool| {
            let all = self.all.iter().filter(|standing| with_drafts || standing.place != Place::Draft);
            Skill::resolve(name, &all.map(|standing| standing.id.clone()).collect::<Vec<_>>())
        };
        let id = among(false)
            .or_else(|error| if matches!(error, Error::NotFound { .. }) { among(true) } else { Err(error) })?;
        self.all.iter().find(|standing| standing.id == id).ok_or_else(|| Error::Changed(name.into()))
    }

    /// What differs from the version that was last approved, as entries for [`Ledger::diffs`].
    /// Where that version is no longer in history, everything does.
    pub async fn changes(&self, standing: &Standing) -> Result<Vec<Entry>> {
        let id = standing
            .record
            .replaces
            .as_ref()
            .map_or(standing.id.clone(), |(root, ..)| Skill::live(root, standing.folder.clone()));
        let before = match (Record::of(&self.state, &id).and_then(|record| record.approved), self.state.first_seen(&id))
        {
            (Some((_, list)), _) => self.tree(&list).await?,
            (None, Some(_)) => {
                let mut filter = Filter::default();
                // Trust at first sight holds for a path, whichever skill is there now.
                filter.root = Some(id.root.clone());
                filter.action = Some(action::BASELINE.into());
                let mut baselines = self.ledger.history(filter).await?;
                let mut items = Vec::new();
                while let Some(baseline) = baselines.try_next().await? {
                    if baseline.skill == id.path.to_lossy() {
                        items.extend(baseline.after);
                    }
                }
                Tree::from_items(&items)?.within(&id.path).collect()
            }
            (None, None) => Tree::new(),
        };
        let [before, after] = [before, standing.tree.clone()].map(|tree| [(id.root.clone(), tree)].into());
        Ok(Entry::between(&before, &after))
    }

    /// The content of one of its files, or `None` if that has over `most` bytes.
    pub(crate) async fn read(&self, standing: &Standing, path: &RelPath, most: usize) -> Result<Option<Vec<u8>>> {
        let absent = || Error::Changed(path.to_string());
        let digest = standing.tree.get(path).and_then(Node::digest).ok_or_else(absent)?;
        let mut pieces = match standing.place {
            Place::Live => self.ledger.work_tree().read(&standing.root, path).await?,
            _ => {
                self.ledger.blobs().get(&digest).await?.ok_or(Error::MissingBlob { digest, path: path.to_string() })?
            }
        };
        let mut content = Vec::new();
        while let Some(piece) = pieces.try_next().await? {
            content.extend_from_slice(&piece);
            if content.len() > most {
                return Ok(None);
            }
        }
        if Digest::of(&content) == digest { Ok(Some(content)) } else { Err(absent()) }
    }

    /// What in its files looks like injection, exfiltration, hidden text or a credential.
    pub async fn scan(&self, standing: &Standing) -> Result<Vec<Finding>> {
        const SCANNED_BYTES: usize = 16 << 20;
        let mut findings = Vec::new();
        for (path, node) in standing.tree.iter() {
            let file = path.to_string();
            match node {
                Node::File { sha256, .. } if standing.place != Place::Live && self.state.is_redacted(sha256) => {}
                Node::File { .. } => match self.read(standing, path, SCANNED_BYTES).await? {
                    Some(content) => findings.extend(scan::scan_file(&file, &content)),
                    None => findings.push(Finding::new(&file, 0, "unscanned", "it has over 16 MiB")),
                },
                Node::Link { target } if *path != standing.folder => {
                    let depth = path.segments().count() - standing.folder.segments().count();
                    if target.starts_with(b"/")
                        || target.split(|&byte| byte == b'/').filter(|part| *part == b"..").count() >= depth
                    {
                        findings.push(Finding::new(&file, 0, "link-leaves-skill", &printable(target)));
                    }
                }
                _ => {}
            }
        }
        // Content that is redacted already is in no store to erase it from.
        for finding in &mut findings {
            finding.blob = finding.blob.filter(|blob| !self.state.is_redacted(blob));
        }
        Ok(findings)
    }

    /// The checks that were run on it or on these very files, oldest first.
    pub fn checks(&self, standing: &Standing) -> Vec<CheckRecord> {
        let own = |check: &CheckRecord| {
            check.digest == standing.digest || (&check.root, &check.skill) == (&standing.root, &standing.skill)
        };
        let checks = CheckRecord::all(&self.state).into_iter().filter(own);
        checks.map(|check| CheckRecord { stale: check.digest != standing.digest, ..check }).collect()
    }

    /// Every check, oldest first. One is stale once its skill is no longer as it was checked.
    pub fn all_checks(&self) -> Vec<CheckRecord> {
        let judge = |check: CheckRecord| {
            // A draft's check goes with it into a root.
            let is_its = |standing: &&Standing| {
                check.root == DRAFTS || (&check.root, &check.skill) == (&standing.root, &standing.skill)
            };
            CheckRecord {
                stale: self.all.iter().filter(is_its).all(|standing| standing.digest != check.digest),
                ..check
            }
        };
        CheckRecord::all(&self.state).into_iter().map(judge).collect()
    }
}
