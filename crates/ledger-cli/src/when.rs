//! Times and points in history, as people type and read them.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use ledger_bundle::Snapshot;
use ledger_core::{Error, Ledger, Point, Timestamp};

use crate::failure::{Failure, Outcome};

const FORMS: &str = "2026-12-01, \"2026-12-01 14:30\", yesterday or 3d";

/// A date means the start of that day, here.
pub(crate) fn time(text: &str, now: Timestamp) -> Outcome<Timestamp> {
    let local =
        |civil: DateTime| Some(Timestamp::from_micros(TimeZone::system().to_timestamp(civil).ok()?.as_microsecond()));
    let today = || zoned(now).date();
    let day = |date: Date| local(date.at(0, 0, 0, 0));
    let found = match &*text.trim().to_lowercase() {
        "now" => Some(now),
        "today" => day(today()),
        "yesterday" => today().yesterday().ok().and_then(day),
        words => {
            let ago = ledger_fs::parse_duration(words.trim_end_matches(" ago")).ok().map(|span| now.minus(span));
            ago.or_else(|| text.parse().ok()).or_else(|| local(text.parse().ok().filter(|_| text.contains('-'))?))
        }
    };
    found.ok_or_else(|| Failure::usage(format!("{text:?} is not a time such as {FORMS}")))
}

/// What a REF on the command line stands for.
pub(crate) enum Reference {
    Point(Point),
    Snapshot(Snapshot),
}

impl Reference {
    pub(crate) async fn find(text: &str, ledger: &Ledger) -> Outcome<Self> {
        match Snapshot::load(ledger, text).await {
            Err(Error::NotFound { candidates, .. }) => point(text, ledger).await.map(Self::Point).map_err(|failure| {
                if failure.candidates.is_empty() { Failure { candidates, ..failure } } else { failure }
            }),
            snapshot => Ok(Self::Snapshot(snapshot?)),
        }
    }
}

/// An entry's id or a time. `3d` could be either, so a short one is a time.
async fn point(text: &str, ledger: &Ledger) -> Outcome<Point> {
    let time = time(text, ledger.now()).map(Point::Time);
    if text.len() <= 4 && time.is_ok() {
        return time;
    }
    match ledger.entry(text).await {
        Err(Error::NotFound { .. }) => time.map_err(|_| {
            Failure::new(format!("{text:?} is no entry, snapshot or time"))
                .hint(format!("`skledger log` lists entries; times look like {FORMS}"))
        }),
        found => Ok(Point::Entry(found?.id.to_string())),
    }
}

fn zoned(time: Timestamp) -> jiff::ZonedDateTime {
    jiff::Timestamp::from_microsecond(time.as_micros()).unwrap_or_default().to_zoned_datetime(TimeZone::system())
}

pub(crate) fn day(time: Timestamp) -> Date {
    zoned(time).date()
}

/// Oldest first.
pub(crate) fn days_up_to(time: Timestamp, count: usize) -> Vec<Date> {
    let mut days: Vec<_> = std::iter::successors(Some(day(time)), |day| day.yesterday().ok()).take(count).collect();
    days.reverse();
    days
}

/// An entry's `ts` in local time. One that cannot be read is shown as it is.
pub(crate) fn shown(ts: &str, format: &str) -> String {
    ts.parse().map_or_else(|_| ts.into(), |time| zoned(time).strftime(format).to_string())
}

pub(crate) const MINUTE: &str = "%Y-%m-%d %H:%M";
pub(crate) const EXACT: &str = "%Y-%m-%d %H:%M:%S %:z";
