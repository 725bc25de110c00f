//! Lists and finds entries and skills.

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future};

use super::Ledger;
use super::skill_filter::SkillFilter;
use crate::backend::{Line, Lookup, Position};
use crate::{Actor, Entry, Error, RelPath, Result, Timestamp};

/// An error for an ambiguous id lists at most this many of those that match.
pub(super) const MAX_CANDIDATES: usize = 20;

/// Which entries to list. Every condition that is set must hold.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Filter {
    /// A skill, by any name that [`Skill::resolve`](crate::Skill::resolve) takes or that history has for it. It is followed
    /// through its moves, and another skill that had the name before it is left out.
    pub skill: Option<String>,
    /// The name of a root.
    pub root: Option<String>,
    /// A file or a folder that the entry changes, relative to its root or its skill.
    pub path: Option<RelPath>,
    /// The root and the file that `path` is a link to. Entries that change that file count as changing `path`.
    #[doc(hidden)]
    pub linked_file: Option<(String, RelPath)>,
    /// Who.
    pub actor: Option<Actor>,
    /// The name of an agent, such as `claude`.
    pub agent: Option<String>,
    /// What.
    pub action: Option<String>,
    /// A whole session id. The entries of its child sessions count too.
    pub session: Option<String>,
    /// A whole batch id.
    pub batch: Option<String>,
    /// Recorded at or after this time.
    pub since: Option<Timestamp>,
    /// Recorded at or before this time.
    pub until: Option<Timestamp>,
    /// Older than the entry with this id, for the next page of a listing.
    pub before: Option<String>,
    /// Text in an added or removed line, a changed path or the message. Lower case matches any case.
    pub grep: Option<String>,
    /// Whether `grep` matches any case even if it has capitals.
    pub ignore_case: bool,
}

impl Filter {
    fn admits(&self, entry: &Entry) -> bool {
        let allows = |wanted: &Option<String>, value: &str| wanted.as_deref().is_none_or(|wanted| wanted == value);
        let is_at_the_place =
            allows(&self.root, &entry.root) && self.path.as_ref().is_none_or(|path| entry.touches(path));
        let is_at_the_links_target =
            self.linked_file.as_ref().is_some_and(|(root, file)| *root == entry.root && entry.touches(file));
        (is_at_the_place || is_at_the_links_target)
            && allows(&self.action, &entry.action)
            && allows(&self.batch, &entry.batch)
            && self.session.as_deref().is_none_or(|session| entry.is_of_session(session))
            && self.actor.as_ref().is_none_or(|actor| *actor == entry.actor)
            && self.agent.as_deref().is_none_or(|agent| entry.is_by_agent(agent))
            && self.until.is_none_or(|until| entry.time().is_some_and(|time| time <= until))
            && self.since.is_none_or(|since| entry.time().is_some_and(|time| time >= since))
    }

    /// The narrowest lookup that finds every entry which passes, given the filter's skill and where its page ends.
    fn lookup(&self, skill: Option<&SkillFilter>, end: Option<Position>) -> Lookup {
        if let Some(batch) = &self.batch {
            Lookup::Keys(vec![Lookup::batch_key(batch)])
        } else if let Some(session) = &self.session {
            Lookup::Keys(vec![Lookup::session_key(session)])
        } else if let Some(keys) = skill.and_then(SkillFilter::keys) {
            Lookup::Keys(keys)
        } else if let Some(end) = end {
            Lookup::Before(end)
        } else {
            Lookup::All
        }
    }
}

impl Ledger {
    /// The entries that pass `filter`, newest first, read as they are asked for.
    pub async fn history(&self, filter: Filter) -> Result<BoxStream<'_, Result<Entry>>> {
        let skill = match &filter.skill {
            Some(name) => Some(self.skill_filter(name).await?),
            None => None,
        };
        let end = match &filter.before {
            Some(id) => Some(self.find(id).await?.0),
            None => None,
        };
        // Text in lower case matches any case.
        let grep = filter.grep.as_ref().map(|text| if filter.ignore_case { text.to_lowercase() } else { text.clone() });
        let candidates = self.entries_as_claimed(filter.lookup(skill.as_ref(), end));
        let passes = move |(position, entry): &(Position, Entry)| {
            let is_on_the_page = end.is_none_or(|end| *position < end);
            future::ready(
                is_on_the_page && filter.admits(entry) && skill.as_ref().is_none_or(|skill| skill.admits(entry)),
            )
        };
        let entries = candidates.try_filter(passes).map_ok(|(_, entry)| entry);
        let Some(text) = grep else { return Ok(entries.boxed()) };
        let search = move |entry: Entry| {
            let text = text.clone();
            async move { Ok(if self.mentions(&entry, &text).await? { Some(entry) } else { None }) }
        };
        Ok(entries.try_filter_map(search).boxed())
    }

    /// The entries with their positions, newest first. There may be more than `lookup` asks for.
    pub(super) fn entries(&self, lookup: Lookup) -> BoxStream<'_, Result<(Position, Entry)>> {
        let parse = |line: Line| future::ready(Ok(self.parse(&line).map(|entry| (line.position, entry))));
        self.log.newest_first(lookup).try_filter_map(parse).boxed()
    }

    /// The entry with this id, or the only one whose id starts like this.
    pub async fn entry(&self, id: &str) -> Result<Entry> {
        Ok(self.find(id).await?.1)
    }

    /// Like [`entry`](Self::entry), as [`history`](Self::history) lists it: with the name that another writer's row has
    /// given it since.
    #[doc(hidden)]
    pub async fn entry_as_listed(&self, id: &str) -> Result<Entry> {
        let (position, entry) = self.find(id).await?;
        self.with_late_claim(position, entry).await
    }

    /// Like [`entry`](Self::entry), with its position.
    pub(super) async fn find(&self, id: &str) -> Result<(Position, Entry)> {
        let mut found = Vec::new();
        let mut entries = self.entries(Lookup::Id(id.into()));
        while !id.is_empty()
            && let Some((position, entry)) = entries.try_next().await?
        {
            if entry.id.as_str() == id {
                return Ok((position, entry));
            }
            if entry.id.as_str().starts_with(id) && found.len() < MAX_CANDIDATES {
                found.push((position, entry));
            }
        }
        if found.len() > 1 {
            let candidates = found.iter().map(|(_, entry)| entry.id.to_string()).collect();
            return Err(Error::Ambiguous { kind: "entry", name: id.into(), candidates });
        }
        found.pop().ok_or_else(|| Error::NotFound { kind: "entry", name: id.into(), candidates: Vec::new() })
    }
}
