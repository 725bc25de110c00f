//! `log` and `show`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use ledger_core::{Actor, Digest, Entry, Error as CoreError, Filter, Ledger, Skill};
use ledger_fs::Store;
use serde::Serialize;

use crate::error::Result;
use crate::handle::Skledger;
use crate::history::History;
use crate::open::Offloaded;
use crate::roots;
use crate::when::parse_time;
use crate::wording::first_few;
use crate::worker::Items;

/// Which entries to list. The default lists all of this host's.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LogRequest {
    /// Only this skill, under every name that it has had.
    pub skill: Option<String>,
    /// Only the root with this name or path.
    pub root: Option<String>,
    /// Only changes to this file or folder: a path on disk, or one relative to a root or a skill.
    pub path: Option<PathBuf>,
    /// Only this actor.
    pub actor: Option<Actor>,
    /// Only this agent, such as `claude`.
    pub agent: Option<String>,
    /// Only this action, such as `edit` or `delete`.
    pub action: Option<String>,
    /// Only this agent session, with its child sessions. The id may be shortened.
    pub session: Option<String>,
    /// Take no session whose id only starts with `session`, so that `turn-1` never means `turn-17`.
    pub whole_session_id: bool,
    /// Only this scan or command.
    pub batch: Option<String>,
    /// Only from this time on: `2026-12-01`, `yesterday`, `3d`.
    pub since: Option<String>,
    /// Only up to this time.
    pub until: Option<String>,
    /// Only entries older than the one with this id, to go on after a page of them.
    pub before: Option<String>,
    /// Only changes that add or remove a line with this text, or have it in a path or a message.
    pub grep: Option<String>,
    /// Have `grep` match any case. Text in lower case does so anyway.
    pub ignore_case: bool,
    /// Another host's history from the remote, or `all`.
    pub host: Option<String>,
    /// At most this many.
    pub limit: Option<usize>,
}

/// An entry, and the history that can give its diff. Its JSON is the entry's.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct FoundEntry {
    /// The entry.
    pub entry: Entry,
    /// Where it was found.
    #[serde(skip)]
    pub history: History,
}

/// # Reading history
impl Skledger {
    /// Entries, newest first. They are read as they are asked for, so a long history needs no more memory.
    pub fn log(&self, request: LogRequest) -> BoxStream<'static, Result<FoundEntry>> {
        self.stream("log", |this, items| log(this, request, items))
    }

    /// The entry whose id starts with `id`. With a `host`, or `all`, that history on the remote is looked in too.
    pub async fn show(&self, id: &str, host: Option<&str>) -> Result<FoundEntry> {
        let id = id.to_owned();
        let host = host.map(String::from);
        self.run("show", |this| show(this, id, host)).await
    }
}

impl LogRequest {
    /// The histories to read, and what an entry has to pass.
    pub(super) async fn resolve(self, this: &Skledger) -> Result<(Store, Vec<History>, Filter)> {
        let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
        let own = this.own_history(&store, ledger);
        let mut filter = Filter::default();
        if let (Some(name), None, None) = (&self.skill, &self.root, &self.host) {
            note_namesakes(this, own.ledger(), name).await?;
        }
        filter.skill = self.skill;
        // A root that was removed, or is another host's, is known to history alone.
        filter.root = self.root.map(|given| roots::name_of(&store, &given).unwrap_or(given));
        if let Some(given) = &self.path {
            let meant = roots::path_meant(&store, given)?;
            let is_in_the_named_root = |(root, _): &(String, _)| filter.root.as_ref().is_none_or(|named| named == root);
            filter.linked_file = roots::locate_linked_file(&store, given).filter(is_in_the_named_root);
            filter.root = filter.root.or(meant.root);
            filter.path = Some(meant.path);
        }
        filter.actor = self.actor;
        filter.action = self.action;
        filter.agent = self.agent;
        filter.batch = self.batch;
        filter.since = self.since.map(|text| parse_time(&text, own.now())).transpose()?;
        filter.until = self.until.map(|text| parse_time(&text, own.now())).transpose()?;
        filter.before = self.before;
        filter.grep = self.grep;
        filter.ignore_case = self.ignore_case;

        let histories = match &self.host {
            Some(host) => this.histories(&store, host).await?,
            None => vec![own],
        };
        filter.session = match self.session {
            Some(start) if !self.whole_session_id => Some(complete_session_id(&histories, start).await?),
            whole => whole,
        };
        Ok((store, histories, filter))
    }
}

async fn log(this: Skledger, request: LogRequest, mut items: Items<FoundEntry>) -> Result<()> {
    let limit = request.limit.unwrap_or(usize::MAX);
    let (_, histories, filter) = request.resolve(&this).await?;
    if let [history] = &histories[..] {
        let entries = history.ledger().history(filter).await?.take(limit);
        return items.send_all(entries.map_ok(|entry| FoundEntry { entry, history: history.clone() })).await;
    }
    let merged = merge(&histories, &filter, limit).await?;
    items.send_all(stream::iter(merged).map(Ok)).await
}

/// A whole path wins over a last segment, so a bare name may stand for another skill than the user means.
async fn note_namesakes(this: &Skledger, ledger: &Ledger, name: &str) -> Result<()> {
    let skills = ledger.skills().await?;
    let Ok(chosen) = Skill::resolve(name, &skills) else { return Ok(()) };
    let is_a_namesake = |skill: &&Skill| {
        skill.path.name() == name.as_bytes() && !skill.deleted && skill.followed(&skills) != chosen.followed(&skills)
    };
    let namesakes: Vec<_> = skills.iter().filter(is_a_namesake).map(Skill::full_name).collect();
    if !namesakes.is_empty() {
        this.note(format!("{name} is taken for {}, and not for {}", chosen.full_name(), first_few(namesakes)));
    }
    Ok(())
}

/// An id that no session starts with stays as it is, and matches nothing.
async fn complete_session_id(histories: &[History], given: String) -> Result<String> {
    let mut ids = BTreeSet::new();
    for history in histories {
        match history.ledger().session_id(&given).await {
            Ok(id) if id == given => return Ok(id),
            Ok(id) => ids.extend([id]),
            Err(CoreError::Ambiguous { candidates, .. }) => ids.extend(candidates),
            Err(CoreError::NotFound { .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
    if ids.len() > 1 {
        return Err(CoreError::Ambiguous { kind: "session", name: given, candidates: ids.into_iter().collect() }.into());
    }
    Ok(ids.pop_first().unwrap_or(given))
}

/// Hosts share no order but the clock. Each host's own entries keep theirs.
async fn merge(histories: &[History], filter: &Filter, limit: usize) -> Result<Vec<FoundEntry>> {
    let mut timed = Vec::new();
    for history in histories {
        let mut entries = match history.ledger().history(filter.clone()).await {
            Ok(entries) => entries.take(limit),
            // This host has never had the skill or the root that the filter names.
            Err(CoreError::NotFound { .. }) => continue,
            Err(error) => return Err(error.into()),
        };
        // An entry is sorted by the earliest time so far, so that a clock that jumped reorders nothing.
        let mut earliest = None;
        while let Some(entry) = entries.try_next().await? {
            earliest = [earliest, entry.time()].into_iter().flatten().min();
            timed.push((earliest, FoundEntry { entry, history: history.clone() }));
        }
    }
    timed.sort_by_key(|(time, _)| std::cmp::Reverse(*time));

    // A clone of a machine also has the entries from before it was cloned. Only an entry that is the same in
    // every respect counts as such a copy, or one host could hide another's entry by taking its id.
    let mut seen = BTreeSet::new();
    let mut merged = Vec::new();
    for (_, found) in timed {
        let is_new = seen.insert(Digest::of(serde_json::to_vec(&found.entry).unwrap_or_default()));
        if is_new && merged.len() < limit {
            merged.push(found);
        }
    }
    Ok(merged)
}

async fn show(this: Skledger, id: String, host: Option<String>) -> Result<FoundEntry> {
    let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    if let Some(host) = host {
        for history in this.histories(&store, &host).await?.into_iter().rev() {
            if let Ok(entry) = history.ledger().entry_as_listed(&id).await {
                return Ok(FoundEntry { entry, history });
            }
        }
    }
    Ok(FoundEntry { entry: ledger.entry_as_listed(&id).await?, history: this.own_history(&store, ledger) })
}
