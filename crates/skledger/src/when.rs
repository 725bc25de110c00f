//! Times and points in history, as people type them.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use ledger_bundle::Snapshot;
use ledger_core::{Error as CoreError, Ledger, Point, Timestamp};

use crate::error::{Error, ErrorKind, Result};

const FORMS: &str = "2026-12-01, \"2026-12-01 14:30\", yesterday or 3d";
/// A text this short that reads as a span, such as `3d`, is not taken for the start of an id.
const LONGEST_PLAIN_SPAN: usize = 4;

/// A date means the start of that day, in the local time zone.
pub(crate) fn parse_time(text: &str, now: Timestamp) -> Result<Timestamp> {
    let time = match &*text.trim().to_lowercase() {
        "now" => Some(now),
        "today" => start_of(in_local_zone(now).date()),
        "yesterday" => in_local_zone(now).date().yesterday().ok().and_then(start_of),
        words => match ledger_fs::parse_duration(words.trim_end_matches(" ago")) {
            Ok(span) => Some(now.minus(span)),
            Err(_) => parse_date_and_time(text),
        },
    };
    time.ok_or_else(|| Error::usage(format!("{text:?} is not a time such as {FORMS}")))
}

fn parse_date_and_time(text: &str) -> Option<Timestamp> {
    if let Ok(with_offset) = text.parse() {
        return Some(with_offset);
    }
    // Eight digits would pass as a date, and are more likely part of an id.
    if !text.contains('-') {
        return None;
    }
    from_local(text.parse().ok()?)
}

fn start_of(day: Date) -> Option<Timestamp> {
    from_local(day.at(0, 0, 0, 0))
}

fn from_local(time: DateTime) -> Option<Timestamp> {
    let instant = TimeZone::system().to_timestamp(time).ok()?;
    Some(Timestamp::from_micros(instant.as_microsecond()))
}

/// `time` on this machine's wall clock.
pub fn in_local_zone(time: Timestamp) -> jiff::ZonedDateTime {
    jiff::Timestamp::from_microsecond(time.as_micros()).unwrap_or_default().to_zoned_datetime(TimeZone::system())
}

/// What a REF stands for: a snapshot's name, an entry's id or a time, tried in that order.
pub(crate) enum Reference {
    Point(Point),
    Snapshot(Snapshot),
}

impl Reference {
    /// In words that can follow "back to". `text` is what it was found by.
    pub(crate) async fn describe(&self, text: &str, ledger: &Ledger) -> Result<String> {
        let minute = |time: Timestamp| in_local_zone(time).strftime("%Y-%m-%d %H:%M").to_string();
        Ok(match self {
            Self::Snapshot(_) => format!("the snapshot {text}"),
            Self::Point(Point::Time(time)) => minute(*time),
            Self::Point(Point::Entry(id)) => match ledger.entry(id).await?.time() {
                Some(time) => format!("{}, just after the entry {id}", minute(time)),
                None => format!("just after the entry {id}"),
            },
            Self::Point(_) => text.into(),
        })
    }

    pub(crate) async fn find(text: &str, ledger: &Ledger) -> Result<Self> {
        let snapshot_names = match Snapshot::load(ledger, text).await {
            Ok(snapshot) => return Ok(Self::Snapshot(snapshot)),
            Err(CoreError::NotFound { candidates, .. }) => candidates,
            Err(error) => return Err(error.into()),
        };
        let time = parse_time(text, ledger.now()).ok();
        if let Some(time) = time
            && text.len() <= LONGEST_PLAIN_SPAN
        {
            return Ok(Self::Point(Point::Time(time)));
        }
        match (ledger.entry(text).await, time) {
            (Ok(entry), _) => Ok(Self::Point(Point::Entry(entry.id.to_string()))),
            (Err(CoreError::NotFound { .. }), Some(time)) => Ok(Self::Point(Point::Time(time))),
            (Err(CoreError::NotFound { .. }), None) => {
                Err(Error::new(ErrorKind::NotFound, format!("{text:?} is no entry, snapshot or time"))
                    .with_candidates(snapshot_names)
                    .with_hint(format!("`skledger log` lists entries; times look like {FORMS}")))
            }
            (Err(error), _) => Err(error.into()),
        }
    }
}
