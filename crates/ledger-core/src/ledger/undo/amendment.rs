//! A change of files and refs together, expressed as the undo of its opposite.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use bytes::Bytes;

use super::request::{NewContents, Request, RequiredFiles};
use crate::backend::BlobStore;
use crate::identity::{Place, PlaceChange};
use crate::plan::describe::describe;
use crate::plan::leftovers::database_group;
use crate::plan::reversal::{Obstacle, Options, Reversal};
use crate::{Conflict, Decision, Digest, Entry, Error, Origin, Ref, RelPath, Result, State, Tree};

/// A change for [`Undo::amend`](crate::Undo::amend) to make: wholly or not at all, merged with
/// whatever else has changed, and undoable with its refs. New contents must be in the blob store, or
/// be given to the amendment, which stores them only when it is carried out.
#[derive(Clone, Debug, Default)]
pub struct Amendment {
    action: String,
    root: String,
    skill: String,
    pub(super) from: Tree,
    to: Tree,
    summary: Option<String>,
    refs: BTreeMap<String, RefChange>,
    required: Option<(RelPath, Tree)>,
    given: BTreeMap<Digest, Bytes>,
    source: Option<Source>,
}

#[derive(Clone, Debug)]
struct RefChange {
    /// What the ref must still be.
    old: Option<Ref>,
    new: Option<Ref>,
}

/// The wrapper keeps an amendment unwind safe. Its store is only ever read.
#[derive(Clone)]
struct Source(Arc<AssertUnwindSafe<Arc<dyn BlobStore>>>);

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Source")
    }
}

impl Amendment {
    /// A change in `root` that is recorded as `action`.
    pub fn new(action: &str, root: &str) -> Self {
        Self { action: action.into(), root: root.into(), ..Self::default() }
    }

    /// Makes the difference between these two parts of the root.
    pub fn files(self, from: Tree, to: Tree) -> Self {
        Self { from, to, ..self }
    }

    /// The skill that the entry names if no file changes.
    pub fn about(self, skill: &str) -> Self {
        Self { skill: skill.into(), ..self }
    }

    /// A few words for `evidence.summary`.
    pub fn summary(self, summary: impl Into<String>) -> Self {
        Self { summary: Some(summary.into()), ..self }
    }

    /// Sets or removes a ref. The plan is stale once that ref is no longer as in `state`.
    pub fn set_ref(mut self, state: &State, name: &str, value: Option<Ref>) -> Self {
        self.refs.insert(name.into(), RefChange { old: state.get_ref(name).cloned(), new: value });
        self
    }

    /// Brings a blob for a ref to keep, such as a [`Tree::to_blob`]. It may be called again for more.
    pub fn with_blob(mut self, content: Bytes) -> Self {
        self.given.insert(Digest::of(&content), content);
        self
    }

    /// Takes the contents of the new files from `source`.
    pub fn with_contents(self, source: Arc<dyn BlobStore>) -> Self {
        Self { source: Some(Source(Arc::new(AssertUnwindSafe(source)))), ..self }
    }

    /// The plan is stale unless `skill` has exactly these files. They are recorded first, if they are not yet.
    pub fn requiring(self, skill: RelPath, files: Tree) -> Self {
        Self { required: Some((skill, files)), ..self }
    }

    pub(super) fn request(&self, state: &State, origin: &Origin, options: &Options) -> Result<Request> {
        let mut request = Request::new(&self.action, origin);
        if let Some(summary) = &self.summary {
            request.origin = request.origin.with("summary", summary.as_str());
        }
        request.root_and_skill = (self.root.clone(), self.skill.clone());
        request.decision_for_plain_writes = Decision::Write;
        request.refs = self.changed_refs(state)?;
        if let Some((skill, files)) = &self.required {
            request.required = Some(RequiredFiles { skill: Place::new(&self.root, skill), files: files.clone() });
        }
        let files: Tree = self.to.iter().filter(|(_, node)| !node.is_dir()).collect();
        if !files.is_empty() {
            request.wanted.insert(self.root.clone(), files);
        }
        request.contents = self.contents(state, &request.refs);
        // Taking back the change from `to` to `from` is making the change from `from` to `to`.
        for opposite in describe(&self.root, &self.to, &self.from, &Origin::default()).into_iter().rev() {
            let database_paths: Vec<_> =
                opposite.changes().iter().flat_map(|change| database_group(&change.path)).collect();
            let database_files = database_paths.iter().filter_map(|path| Some((path, self.to.get(path)?))).collect();
            let mut reversal = Reversal::of(&opposite, database_files, &[], options)?;
            if let PlaceChange::Stays(place) = PlaceChange::of(&opposite) {
                reversal.obstacles.push(Obstacle::NeedsSkill(place.path, Conflict::SkillGone));
            }
            request.reversals.push(reversal);
            request.targets.push(Entry { action: String::new(), ..opposite });
        }
        Ok(request)
    }

    fn changed_refs(&self, state: &State) -> Result<BTreeMap<String, Option<Ref>>> {
        let mut changed = BTreeMap::new();
        for (name, RefChange { old, new }) in &self.refs {
            if state.get_ref(name) != old.as_ref() {
                return Err(Error::StalePlan);
            }
            if old != new {
                changed.insert(name.clone(), new.clone());
            }
        }
        Ok(changed)
    }

    fn contents(&self, state: &State, refs: &BTreeMap<String, Option<Ref>>) -> NewContents {
        let mut contents = NewContents { given: self.given.clone(), ..NewContents::default() };
        contents.given.retain(|digest, _| !state.is_redacted(digest));
        if let Some(Source(source)) = &self.source {
            contents.source = Some(source.0.clone());
            let files = self.to.iter().filter_map(|(_, node)| node.digest());
            contents.in_source = files.filter(|digest| !state.is_redacted(digest)).collect();
        }
        let named_by_refs = refs.values().flatten().flat_map(Ref::named_blobs);
        contents.put_earlier = named_by_refs
            .filter(|digest| !self.given.contains_key(digest) && !state.is_redacted(digest))
            .copied()
            .collect();
        contents
    }
}
