//! What one enforcement leaves for the next: how far the log has been checked, what failed, and which writers insist.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use ledger_core::{Actor, Digest, Entry, Filter, Ledger, Result, State, Timestamp};
use ledger_review::locks::{Deviation, may_matter};
use serde::{Deserialize, Serialize};

use crate::saved::Saved;

/// After this many take-backs of one skill, its writer counts as insisting.
pub(super) const MANY_TAKE_BACKS: u32 = 5;
/// The pause before the next take-back then. It doubles each time.
const FIRST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// The count starts anew once a skill has needed no take-back for this long, after any pause.
const QUIET_TIME: Duration = Duration::from_secs(15 * 60);
const PAUSE_AFTER_A_FAILURE: Duration = Duration::from_secs(60);
/// To read more new entries would take longer than to compare every locked skill.
const MOST_ENTRIES_READ: u64 = 200;

/// Times are in microseconds since 1970.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct EnforcementMemory {
    /// The `seq` and the digest of the last line that has been checked.
    checked: Option<(u64, Digest)>,
    /// When to check again even if the log has not moved, since something was left as it is.
    again_at: Option<i64>,
    /// Whether a change was left until its tool call ends, which need not move the log.
    awaits_a_call: bool,
    /// By `root:path`.
    contests: BTreeMap<String, Contest>,
    /// By `root:path`, why its change could not be taken back.
    pub(super) failures: BTreeMap<String, String>,
}

impl Saved for EnforcementMemory {
    const NAME: &str = "enforced";
}

/// The recent take-backs of one skill.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Contest {
    /// An approval ends the contest.
    approved: Option<Digest>,
    take_backs: u32,
    /// Those whose change was of no tool call. Only they can be part of a loop.
    unclaimed: u32,
    last: i64,
}

impl Contest {
    fn end_of_pause(&self) -> i64 {
        let Some(doublings) = self.unclaimed.checked_sub(MANY_TAKE_BACKS) else { return self.last };
        after(self.last, FIRST_PAUSE.saturating_mul(2u32.saturating_pow(doublings)).min(LONGEST_PAUSE))
    }

    /// A clock that has been set back must not make a pause last.
    fn is_going_on(&self, now: Timestamp) -> bool {
        (self.last..after(self.end_of_pause(), QUIET_TIME)).contains(&now.as_micros())
    }
}

pub(super) fn after(time: i64, span: Duration) -> i64 {
    time.saturating_add(span.as_micros() as i64)
}

/// An agent pays for each try with a tool call, and must not win by trying six times.
fn is_of_a_tool_call(deviation: &Deviation) -> bool {
    deviation.entries.first().is_some_and(|entry| entry.actor == Actor::Agent && entry.session().is_some())
}

impl EnforcementMemory {
    /// Whether the store at `store` had any lock at the last look. It needs neither the config nor the log.
    pub(crate) fn tells_of_locks(store: &Path) -> bool {
        Self::path_in(store).exists()
    }

    /// Whether there is surely nothing to do. This is all that most hooks need.
    pub(super) fn is_up_to_date(&self, state: &State, now: Timestamp) -> bool {
        self.checked == head_of(state) && !self.is_time_to_check_again(now)
    }

    fn is_time_to_check_again(&self, now: Timestamp) -> bool {
        self.awaits_a_call || self.time_until_next_check(now).is_some_and(|time| time.is_zero())
    }

    pub(crate) fn time_until_next_check(&self, now: Timestamp) -> Option<Duration> {
        let micros = self.again_at?.saturating_sub(now.as_micros());
        let time = Duration::from_micros(micros.try_into().unwrap_or(0));
        // More than any pause means that the clock has been set back.
        Some(if time > LONGEST_PAUSE { Duration::ZERO } else { time })
    }

    /// Whether anything under a lock or a block may have changed since the last check.
    pub(super) async fn needs_a_survey(&self, ledger: &Ledger, state: &State) -> Result<bool> {
        let Some((seq, line)) = self.checked.filter(|_| !self.is_time_to_check_again(ledger.now())) else {
            return Ok(true);
        };
        let Some(new @ 1..=MOST_ENTRIES_READ) = state.seq().checked_sub(seq) else {
            return Ok(self.checked != head_of(state));
        };
        let entries: Vec<Entry> = ledger.history(Filter::default()).await?.take(new as usize).try_collect().await?;
        let follow_on = entries.last().is_some_and(|oldest| oldest.prev == Some(line.to_string()));
        Ok(!follow_on || may_matter(state, &entries))
    }

    /// For a new lock. The file also tells a hook that cannot read the store that there are locks.
    pub(crate) fn ask_for_a_check(&mut self, now: Timestamp) {
        self.again_at = Some(now.as_micros());
    }

    pub(super) fn set_checked(&mut self, state: &State) {
        self.checked = head_of(state);
    }

    /// `left` are the changes that a survey has found and that were not taken back. `ends_of_waits` are for those among them
    /// that await the end of a tool call.
    pub(super) fn plan_next_check(&mut self, left: &[&Deviation], ends_of_waits: &[i64], now: Timestamp) {
        self.contests.retain(|_, contest| contest.is_going_on(now));
        let retry = after(now.as_micros(), PAUSE_AFTER_A_FAILURE);
        let times = left.iter().map(|deviation| self.paused_until(deviation, now).unwrap_or(retry));
        self.again_at = times.chain(ends_of_waits.iter().copied()).min();
        self.awaits_a_call = !ends_of_waits.is_empty();
    }

    fn contest_over(&self, deviation: &Deviation, now: Timestamp) -> Option<&Contest> {
        let contest = self.contests.get(&deviation.name());
        contest.filter(|contest| contest.approved == deviation.approved && contest.is_going_on(now))
    }

    /// `None` if `deviation` may be taken back at once.
    pub(super) fn paused_until(&self, deviation: &Deviation, now: Timestamp) -> Option<i64> {
        let end = self.contest_over(deviation, now)?.end_of_pause();
        if now.as_micros() < end && !is_of_a_tool_call(deviation) { Some(end) } else { None }
    }

    pub(super) fn count_take_back(&mut self, deviation: &Deviation, now: Timestamp) -> Insistence {
        let before = self.contest_over(deviation, now).cloned().unwrap_or_default();
        let is_unclaimed = !is_of_a_tool_call(deviation);
        let contest = Contest {
            approved: deviation.approved,
            take_backs: before.take_backs.saturating_add(1),
            unclaimed: before.unclaimed.saturating_add(is_unclaimed.into()),
            last: now.as_micros(),
        };
        let insistence = match (is_unclaimed, contest.unclaimed.cmp(&MANY_TAKE_BACKS)) {
            (true, Ordering::Equal) => Insistence::PausesBegin,
            (true, Ordering::Greater) => Insistence::PausesGoOn,
            _ if contest.take_backs == MANY_TAKE_BACKS => Insistence::AgentInsists,
            _ => Insistence::NoSign,
        };
        self.contests.insert(deviation.name(), contest);
        insistence
    }
}

/// What one take-back shows of its writer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Insistence {
    NoSign,
    /// It has been taken back many times, and will be again at once.
    AgentInsists,
    /// It has been taken back many times, and the next one waits.
    PausesBegin,
    /// The user has been told so already.
    PausesGoOn,
}

fn head_of(state: &State) -> Option<(u64, Digest)> {
    Some((state.seq(), state.last_line()?))
}
