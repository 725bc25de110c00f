//! Finds entries, and the roots as they were.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future};

use super::Ledger;
use super::subject::SkillFilter;
use crate::backend::{Line, Lookup, Position};
use crate::loss::{DAMAGE, DamageRecord};
use crate::plan::chain::Break;
use crate::plan::clock::count_until;
use crate::{Actor, Entry, Error, Event, Result, Skill, State, Timestamp, Tree, action};

/// An error for an ambiguous id lists at most this many of those that match.
pub(super) const MAX_CANDIDATES: usize = 20;

/// Trees by the name of their root.
pub type Roots = BTreeMap<String, Tree>;

/// A moment in history.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Point {
    /// Just after the entry whose id starts like this.
    Entry(String),
    /// After the last entry recorded by then. Where stamps are out of order it is a guess, with a warning.
    Time(Timestamp),
}

/// Which entries to list. Every condition that is set must hold.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Filter {
    /// A skill, by any name that [`Skill::resolve`] takes or that history has for it. It is followed
    /// through its moves, and another skill that had the name before it is left out.
    pub skill: Option<String>,
    /// The name of a root.
    pub root: Option<String>,
    /// Who.
    pub actor: Option<Actor>,
    /// What.
    pub action: Option<String>,
    /// `evidence.session_id`.
    pub session: Option<String>,
    /// A whole batch id.
    pub batch: Option<String>,
    /// Recorded at or after this time.
    pub since: Option<Timestamp>,
    /// Older than the entry with this id, for the next page of a listing.
    pub before: Option<String>,
    /// Text in an added or removed line, a changed path or the message. Lower case matches any case.
    pub grep: Option<String>,
}

impl Filter {
    fn admits(&self, entry: &Entry) -> bool {
        let is = |wanted: &Option<String>, value: &str| wanted.as_deref().is_none_or(|wanted| wanted == value);
        is(&self.root, &entry.root)
            && is(&self.action, &entry.action)
            && is(&self.batch, &entry.batch)
            && self.session.as_deref().is_none_or(|session| entry.session() == Some(session))
            && self.actor.as_ref().is_none_or(|actor| *actor == entry.actor)
            && self.since.is_none_or(|since| entry.time().is_some_and(|time| time >= since))
    }
}

impl Ledger {
    /// The live and deleted skills of the roots that are tracked now.
    pub async fn skills(&self) -> Result<Vec<Skill>> {
        Ok(self.tracked_skills(&self.state().await?))
    }

    /// A skill that went to a root which is no longer tracked counts as deleted.
    pub(super) fn tracked_skills(&self, state: &State) -> Vec<Skill> {
        let roots = self.tree.roots();
        let mut skills = state.skills();
        for ((root, path), entry) in state.deleted.iter() {
            let destination = entry.left_for().and_then(|name| name.split_once(':'));
            if destination.is_some_and(|(other, _)| !roots.iter().any(|own| own == other)) {
                skills.push(Skill { deleted: true, ..Skill::live(root, path.clone()) });
            }
        }
        skills.retain(|skill| roots.contains(&skill.root));
        skills.sort();
        skills
    }

    /// The entries that pass `filter`, newest first, read as they are asked for.
    pub async fn history(&self, filter: Filter) -> Result<BoxStream<'_, Result<Entry>>> {
        let subject = match &filter.skill {
            Some(name) => Some(self.subject(name).await?),
            None => None,
        };
        let key = filter.batch.as_deref().map(Lookup::batch_key);
        let key = key.or(filter.session.as_deref().map(Lookup::session_key));
        let keys = key.map(|key| vec![key]).or(subject.as_ref().map(SkillFilter::keys));
        let grep = filter.grep.clone();
        let end = match &filter.before {
            Some(id) => Some(self.find(id).await?.0),
            None => None,
        };
        let lookup = keys.map(Lookup::Keys).or(end.map(Lookup::Before)).unwrap_or_default();
        let older = move |(position, entry)| future::ok(end.is_none_or(|end| position < end).then_some(entry));
        let entries = self.entries(lookup).try_filter_map(older).try_filter(move |entry| {
            future::ready(filter.admits(entry) && subject.as_ref().is_none_or(|s| s.admits(entry)))
        });
        let Some(text) = grep else { return Ok(entries.boxed()) };
        let search = move |entry: Entry| {
            let text = text.clone();
            async move { Ok(self.mentions(&entry, &text).await?.then_some(entry)) }
        };
        Ok(entries.try_filter_map(search).boxed())
    }

    /// Newest first. There may be more than `lookup` asks for.
    pub(super) fn entries(&self, lookup: Lookup) -> BoxStream<'_, Result<(Position, Entry)>> {
        let parse = |line: Line| future::ready(Ok(self.parse(&line).map(|entry| (line.position, entry))));
        self.log.newest_first(lookup).try_filter_map(parse).boxed()
    }

    /// The entry with this id, or the only one whose id starts like this.
    pub async fn entry(&self, id: &str) -> Result<Entry> {
        Ok(self.find(id).await?.1)
    }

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

    /// The roots as recorded at `point`. Those not yet tracked then are left out.
    pub async fn roots_at(&self, point: &Point) -> Result<Roots> {
        self.roots_by(self.seq_at(point).await?, false).await
    }

    /// Like [`roots_at`](Self::roots_at), but a root tracked later appears as it was first seen.
    pub async fn roots_at_or_first(&self, point: &Point) -> Result<Roots> {
        self.roots_by(self.seq_at(point).await?, true).await
    }

    async fn roots_by(&self, seq: u64, later_baselines: bool) -> Result<Roots> {
        let mut batch = String::new();
        let choose = |entry: &Entry, _: &Line| {
            let first_sight = entry.action == action::BASELINE;
            if entry.seq <= Some(seq) {
                batch.clone_from(&entry.batch);
                ControlFlow::Continue(true)
            } else if later_baselines || (first_sight && entry.batch == batch) {
                // A root was never seen with only some of its baseline.
                ControlFlow::Continue(first_sight)
            } else {
                ControlFlow::Break(())
            }
        };
        let replayed = self.replay(choose).await?;
        self.check_state_is_whole(seq, &replayed.breaks).await?;
        Ok(replayed.state.trees.into_inner())
    }

    /// Refuses a point whose state lacks the start of history, and warns of one that lacks some later entries.
    async fn check_state_is_whole(&self, seq: u64, breaks: &[Break]) -> Result<()> {
        let state = self.state().await?;
        let unrepaired = breaks.iter().filter(|broken| state.damage_record(&broken.key).is_none());
        let mut gaps: Vec<u64> = unrepaired.filter_map(|broken| broken.lost_after).collect();
        for (_, kept) in state.refs(DAMAGE) {
            let record = DamageRecord::read(kept);
            if record.whole_from.is_some_and(|whole_from| whole_from > seq) {
                gaps.extend(record.lost_after);
            }
        }
        match gaps.into_iter().filter(|lost_after| *lost_after < seq).min() {
            Some(0) => Err(Error::Damaged("the state at that point is not known: the log has lost its start".into())),
            Some(lost_after) => {
                let message = format!(
                    "the log has lost entries after seq {lost_after}, so the state at that point may lack their changes"
                );
                self.notify(Event::Warning(message));
                Ok(())
            }
            None => Ok(()),
        }
    }

    /// The `seq` of the last entry that `point` includes, or 0.
    pub async fn seq_at(&self, point: &Point) -> Result<u64> {
        let time = match point {
            Point::Time(time) => *time,
            Point::Entry(id) => {
                let entry = self.entry(id).await?;
                let foreign = || format!("{} is history from another writer, which records no whole state", entry.id);
                return entry.seq.filter(|_| entry.is_folded()).ok_or_else(|| Error::Invalid(foreign()));
            }
        };
        // Each run of entries with one stamp, by the `seq` of its last.
        let mut stamps = Vec::new();
        let mut seqs = Vec::new();
        let mut lines = self.log.oldest_first(Position::default());
        while let Some(line) = lines.try_next().await? {
            let Some(entry) = self.parse(&line).filter(Entry::is_folded) else { continue };
            let (Some(seq), Some(stamp)) = (entry.seq, entry.time()) else { continue };
            if stamps.last() == Some(&stamp) {
                seqs.pop();
            } else {
                stamps.push(stamp);
            }
            seqs.push(seq);
        }
        let (count, is_a_guess) = count_until(&stamps, time);
        if is_a_guess {
            let message =
                "some entries' times are out of order, so the point for that time is a guess; an entry's id is exact";
            self.notify(Event::Warning(message.into()));
        }
        if let Some(&seq) = seqs[..count].last() {
            return Ok(seq);
        }
        let Some(checkpoint) = self.log.checkpoint().await? else { return Ok(0) };
        let oldest = State::from_checkpoint(&checkpoint)?;
        if oldest.seq == 0 || oldest.ts.parse().is_ok_and(|kept: Timestamp| kept <= time) {
            return Ok(oldest.seq);
        }
        Err(Error::Invalid(format!("history before {} has been trimmed", oldest.ts)))
    }
}
