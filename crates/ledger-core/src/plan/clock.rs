//! Entries are in the right order, but a clock may have been wrong when some were stamped.

use std::time::Duration;

use crate::Timestamp;

const DAY: Duration = Duration::from_secs(86_400);
/// Another writer's rows are stamped a little before they are recorded.
const SLIGHT_DISORDER: Duration = Duration::from_secs(600);

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct StampsUntil {
    pub(crate) count: usize,
    /// Whether stamps that are out of order make the count a guess.
    pub(crate) is_a_guess: bool,
}

/// How many of `stamps`, which are in the log's order, were made by `time`.
///
/// Where they contradict each other, those furthest from `time` are believed least.
pub(crate) fn count_until(stamps: &[Timestamp], time: Timestamp) -> StampsUntil {
    let weight = |stamp: Timestamp| {
        let days = stamp.as_micros().abs_diff(time.as_micros()) as f64 / DAY.as_micros() as f64;
        1.0 / (1.0 + days)
    };
    // Each possible count is scored by how well the stamps agree with it: one that it includes adds its weight if it
    // is early enough, and else takes it off. The last count with the best score wins.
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
    let last_is_out_of_order =
        taken.split_last().is_some_and(|(last, before)| before.iter().any(|other| goes_back(other, last)));
    let next_is_out_of_order =
        rest.split_first().is_some_and(|(next, after)| after.iter().any(|other| goes_back(next, other)));
    StampsUntil { count, is_a_guess: is_contradicted || last_is_out_of_order || next_is_out_of_order }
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

    // Going back from now, each jump of the clock is added to every earlier time.
    let mut next = now;
    let mut jumped_micros: i64 = 0;
    for time in times.iter_mut().rev().flatten() {
        let gap = next.as_micros().saturating_sub(time.as_micros());
        if gap.unsigned_abs() > longest_gap {
            jumped_micros = jumped_micros.saturating_add(gap);
        }
        next = *time;
        *time = Timestamp::from_micros(time.as_micros().saturating_add(jumped_micros.max(0)));
    }

    // Going forwards, the times that say nothing are dropped.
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
