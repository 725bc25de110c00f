//! Entries are in the right order, but a clock may have been wrong when some were stamped.

use std::time::Duration;

use crate::Timestamp;

const DAY: Duration = Duration::from_secs(86_400);
/// Another writer's rows are stamped a little before they are recorded.
const SLIGHT_DISORDER: Duration = Duration::from_secs(600);

/// How many of `stamps`, which are in the log's order, were made by `time`, and whether stamps that are
/// out of order make that a guess.
///
/// Where they contradict each other, those furthest from `time` are believed least.
pub(crate) fn count_until(stamps: &[Timestamp], time: Timestamp) -> (usize, bool) {
    let weight = |stamp: Timestamp| {
        let days = stamp.as_micros().abs_diff(time.as_micros()) as f64 / DAY.as_micros() as f64;
        1.0 / (1.0 + days)
    };
    // Taking in one more stamp gains its weight if it is early enough, and else loses it.
    let mut count = 0;
    let mut best = 0.0;
    let mut agreement = 0.0;
    for (index, &stamp) in stamps.iter().enumerate() {
        agreement += if stamp <= time { weight(stamp) } else { -weight(stamp) };
        if agreement >= best {
            best = agreement;
            count = index + 1;
        }
    }
    let (taken, rest) = stamps.split_at(count);
    let is_contradicted = taken.iter().any(|stamp| *stamp > time) || rest.iter().any(|stamp| *stamp <= time);
    let goes_back = |earlier: &Timestamp, later: &Timestamp| *later < earlier.minus(SLIGHT_DISORDER);
    let last_is_odd =
        taken.split_last().is_some_and(|(last, before)| before.iter().any(|other| goes_back(other, last)));
    let next_is_odd = rest.split_first().is_some_and(|(next, after)| after.iter().any(|other| goes_back(next, other)));
    (count, is_contradicted || last_is_odd || next_is_odd)
}

/// The times of some lines, oldest first, as far as they can tell how old each line is at `now`.
///
/// A step of the clock that is longer than `longest_gap` does not count as time that has passed. A stamp
/// from the future, or from long before the line above it, says nothing. For lines of January and March
/// 2026 and a clock that has jumped to 2036, the second line counts as made just now, and the first as two
/// months old.
pub(crate) fn believable(
    stamps: &[Option<Timestamp>],
    now: Timestamp,
    longest_gap: Duration,
) -> Vec<Option<Timestamp>> {
    let longest_gap = u64::try_from(longest_gap.as_micros()).unwrap_or(u64::MAX);
    let mut times = stamps.to_vec();
    let mut next = now;
    let mut uncounted: i64 = 0;
    for time in times.iter_mut().rev().flatten() {
        let gap = next.as_micros().saturating_sub(time.as_micros());
        if gap.unsigned_abs() > longest_gap {
            uncounted = uncounted.saturating_add(gap);
        }
        next = *time;
        *time = Timestamp::from_micros(time.as_micros().saturating_add(uncounted.max(0)));
    }
    let mut latest: Option<Timestamp> = None;
    for (time, stamp) in times.iter_mut().zip(stamps) {
        let Some(stamp) = *stamp else { continue };
        if stamp.minus(DAY) > now || latest.is_some_and(|latest| stamp < latest.minus(DAY)) {
            *time = None;
        } else {
            latest = latest.max(Some(stamp));
        }
    }
    times
}
