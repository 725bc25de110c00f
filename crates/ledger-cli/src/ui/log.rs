//! The table of `log`.

use anstyle::Style;
use skledger::front_end::in_local_zone;
use skledger::{Actor, Entry, FoundEntry, Result, Timestamp};

use super::entry::{short_id, what_happened, writer};
use super::out::Out;
use super::style::{CYAN, DIM, MAGENTA, PLAIN, YELLOW};
use super::table::Table;
use super::{session, time};

/// On a narrower terminal, sessions would crowd out the skills.
const ROOM_FOR_SESSIONS: usize = 72;

/// Prints entries in blocks, so that all of history needs no more memory than one of them.
pub(crate) struct LogTable {
    shows_host: bool,
    /// If so, ids, times and names are shorter, and the agent stands in for the actor.
    is_narrow: bool,
    /// `None` until the first block has shown which columns there are.
    table: Option<Table>,
    shows_sessions: bool,
}

impl LogTable {
    pub(crate) const BLOCK: usize = 200;

    pub(crate) fn new(out: &Out, shows_host: bool) -> Self {
        Self { shows_host, is_narrow: out.is_narrow(), table: None, shows_sessions: false }
    }

    pub(crate) async fn print_block(&mut self, out: &mut Out, block: &[FoundEntry]) -> Result<()> {
        let mut sessions: Vec<&str> = block.iter().filter_map(|found| found.entry.top_session()).collect();
        sessions.dedup();
        let mut table = match self.table.take() {
            Some(table) => table,
            None => {
                // A later block may have sessions even if the first has none.
                let has_room = out.width().is_none_or(|width| width >= ROOM_FOR_SESSIONS);
                self.shows_sessions = has_room && (!sessions.is_empty() || block.len() == Self::BLOCK);
                Table::with_header(&self.header()).one_line_each()
            }
        };
        let has_several_roots = block.windows(2).any(|pair| pair[0].entry.root != pair[1].entry.root);
        for FoundEntry { entry, history, .. } in block {
            let mut row = Vec::new();
            if self.shows_host {
                row.push((PLAIN, history.source_of(entry)));
            }
            row.extend(self.when_and_who(entry, history.now()));
            if self.shows_sessions {
                let id = entry.top_session().map(|id| session::short_id(id, sessions.iter().copied()));
                row.push((DIM, id.unwrap_or_default().into()));
            }
            let [action, mut skill, change] = what_happened(history, entry).await?;
            let name = entry.skill.rsplit('/').next().unwrap_or_default();
            if self.is_narrow && !matches!(name, "" | ".") {
                skill.1 = if has_several_roots { format!("{}:{name}", entry.root) } else { name.into() };
            }
            row.extend([action, skill, change]);
            table.row(row);
        }
        table.print(out);
        self.table = Some(table);
        Ok(())
    }

    fn header(&self) -> Vec<&'static str> {
        let columns = [
            ("HOST", self.shows_host),
            ("ID", true),
            ("WHEN", true),
            ("WHO", self.is_narrow),
            ("ACTOR", !self.is_narrow),
            ("AGENT", !self.is_narrow && self.shows_sessions),
            ("SESSION", self.shows_sessions),
            ("ACTION", true),
            ("SKILL", true),
            ("CHANGE", true),
        ];
        columns.into_iter().filter(|(_, is_shown)| *is_shown).map(|(title, _)| title).collect()
    }

    fn when_and_who(&self, entry: &Entry, now: Timestamp) -> Vec<(Style, String)> {
        let style = if entry.actor == Actor::Unknown || entry.is_uncertain() { YELLOW } else { PLAIN };
        if self.is_narrow {
            return vec![
                (MAGENTA, short_id(&entry.id).into()),
                (CYAN, time::shown(&entry.ts, shortest_format(entry, now))),
                (style, writer(&entry.actor, entry.agent(), entry.is_uncertain())),
            ];
        }
        let mut cells = vec![
            (MAGENTA, entry.id.to_string()),
            (CYAN, time::shown(&entry.ts, time::MINUTE)),
            (style, writer(&entry.actor, None, entry.is_uncertain())),
        ];
        if self.shows_sessions {
            cells.push((PLAIN, entry.agent().unwrap_or_default().into()));
        }
        cells
    }
}

/// The time for today, the day for this year, and else the whole date.
fn shortest_format(entry: &Entry, now: Timestamp) -> &'static str {
    let today = in_local_zone(now).date();
    match entry.time().map(|time| in_local_zone(time).date()) {
        Some(day) if day == today => "%H:%M",
        Some(day) if day.year() == today.year() => "%b %d",
        _ => time::DAY,
    }
}
