//! A bar for each recent day, with the entries of each actor stacked in it.

use std::time::Duration;

use futures::TryStreamExt;
use jiff::civil::Date;
use maud::{Markup, html};
use skledger::front_end::in_local_zone;
use skledger::{LogRequest, Result, action};

use super::page::ACTORS;
use super::visit::Visit;

const DAYS: usize = 30;
/// The chart reads no more than this, so that the page stays quick.
const MOST_ENTRIES: usize = 5000;
const HEIGHT: usize = 100;
const COLUMN_WIDTH: usize = 10;

struct Day {
    date: Date,
    /// In the order of [`ACTORS`].
    entries_by_actor: [usize; ACTORS.len()],
}

impl Day {
    fn total(&self) -> usize {
        self.entries_by_actor.iter().sum()
    }
}

/// Empty if nothing has happened lately.
pub(super) async fn draw(visit: &Visit) -> Result<Markup> {
    let mut days = recent_days(in_local_zone(visit.history.now()).date());
    let entries_read = count_entries(visit, &mut days).await?;
    let most = days.iter().map(Day::total).max().unwrap_or(0);
    if most == 0 {
        return Ok(html! {});
    }
    let title = if entries_read < MOST_ENTRIES {
        format!("Last {DAYS} days")
    } else {
        format!("Newest {MOST_ENTRIES} entries")
    };
    Ok(html! {
        figure.card.chart {
            figcaption.head {
                strong { (title) }
                @for (index, actor) in ACTORS.into_iter().enumerate() {
                    @let total: usize = days.iter().map(|day| day.entries_by_actor[index]).sum();
                    a.dim href=(visit.link("/", &[("actor", actor)])) { span.dot.(actor) {} " " (actor) " " (total) }
                }
            }
            svg viewBox=(format!("0 0 {} {HEIGHT}", DAYS * COLUMN_WIDTH)) preserveAspectRatio="none" role="img"
                aria-label=(format!("Entries a day, by actor; at most {most}")) {
                @for (column, day) in days.iter().enumerate() { (bar(column, day, most)) }
            }
            div.split.dim.axis {
                span { (days[0].date.strftime("%-d %b")) }
                span { "at most " (most) " a day" }
                span { "today" }
            }
        }
    })
}

/// Oldest first.
fn recent_days(today: Date) -> Vec<Day> {
    let dates = std::iter::successors(Some(today), |date| date.yesterday().ok()).take(DAYS);
    let mut days: Vec<_> = dates.map(|date| Day { date, entries_by_actor: Default::default() }).collect();
    days.reverse();
    days
}

/// Adds the newest entries to their days, and returns how many it read.
async fn count_entries(visit: &Visit, days: &mut [Day]) -> Result<usize> {
    let start = visit.history.now().minus(Duration::from_secs(24 * 3600 * DAYS as u64));
    let mut request = LogRequest::default();
    request.limit = Some(MOST_ENTRIES);
    let mut entries = visit.skledger.log(request);
    let mut read = 0;
    while let Some(found) = entries.try_next().await? {
        let entry = found.entry;
        // Imported rows keep their old times, so newer entries may still come after one.
        if !entry.imported && entry.time() < Some(start) {
            break;
        }
        read += 1;
        let date = entry.time().map(|time| in_local_zone(time).date());
        if entry.action != action::BASELINE
            && let Some(day) = days.iter_mut().find(|day| Some(day.date) == date)
        {
            // Another writer's label counts as the last actor, which is `unknown`.
            let actor = ACTORS.iter().position(|actor| *actor == entry.actor.as_str()).unwrap_or(ACTORS.len() - 1);
            day.entries_by_actor[actor] += 1;
        }
    }
    Ok(read)
}

/// A day with `most` entries fills the height.
fn bar(column: usize, day: &Day, most: usize) -> Markup {
    let scaled = |entries: usize| (entries * HEIGHT) as f64 / most as f64;
    let mut pieces = Vec::new();
    let mut stacked = 0;
    for (actor, entries) in ACTORS.into_iter().zip(day.entries_by_actor) {
        if entries == 0 {
            continue;
        }
        stacked += entries;
        let top = HEIGHT as f64 - scaled(stacked);
        pieces.push(html! {
            rect.(actor) x=(column * COLUMN_WIDTH + 1) width=(COLUMN_WIDTH - 2) y=(top) height=(scaled(entries)) {
                title { (day.date) ": " (entries) " by " (actor) }
            }
        });
    }
    html! { @for piece in pieces { (piece) } }
}
