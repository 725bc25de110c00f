//! Raises an alarm for each gap that was not there at the last look.

use std::collections::BTreeMap;
use std::time::Duration;

use ledger_core::{Ledger, Recorded};
use ledger_fs::Store;
use serde::{Deserialize, Serialize};

use super::NoticeLevel;
use super::notice::{Kind, Notice, Subject, quoted_sentence};
use crate::coverage::examine::Effort;
use crate::coverage::{Gap, GapCode};
use crate::error::Result;
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::saved::Saved;

/// With more roots in projects than this, a look takes too long for the end of every turn.
const FEW_PROJECT_ROOTS: usize = 20;
const PAUSE_WITH_MANY_PROJECTS: Duration = Duration::from_secs(60);
const MOST_KNOWN: usize = 1000;

/// Who looks. Each sees other gaps, since some are of a project, and some go by the variables of the process.
pub(crate) type Viewpoint<'a> = &'a str;

/// What the user has been told of, or has had before their eyes.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct KnownGaps {
    /// For the key of each gap, the viewpoint that saw it last. Only that one can tell that it has closed.
    seen_from: BTreeMap<String, String>,
    /// When the last look was, in microseconds since 1970. It is kept only where looks are spaced out.
    looked_at: Option<i64>,
}

impl Saved for KnownGaps {
    const NAME: &str = "gaps";
}

impl KnownGaps {
    pub(super) fn has(&self, key: &str) -> bool {
        self.seen_from.contains_key(key)
    }

    /// Returns those of `gaps` that are new.
    fn take_in<'g>(&mut self, gaps: &'g [Gap], viewpoint: Viewpoint) -> Vec<&'g Gap> {
        let present: BTreeMap<String, &Gap> = gaps.iter().map(|gap| (key_of(gap), gap)).collect();
        let can_tell =
            |seen_from: &str| seen_from == viewpoint || (seen_from == BY_A_PERSON && viewpoint != OF_AN_ENFORCEMENT);
        self.seen_from.retain(|key, seen_from| present.contains_key(key) || !can_tell(seen_from));
        let mut new = Vec::new();
        for (key, gap) in present {
            if self.has(&key) || self.seen_from.len() < MOST_KNOWN {
                let earlier = self.seen_from.insert(key, viewpoint.into());
                if earlier.is_none() {
                    new.push(gap);
                }
            }
        }
        new
    }
}

/// The viewpoint of the command that turns notices on. It never looks again, so any other can tell for it.
const BY_A_PERSON: Viewpoint = "";
/// It sees only the gaps in locks and blocks.
pub(crate) const OF_AN_ENFORCEMENT: Viewpoint = "locks";

fn key_of(gap: &Gap) -> String {
    format!("{:?} {}", gap.code, gap.path.display())
}

impl Skledger {
    /// The gaps that a store has when its notices are turned on are no news. `status` lists them.
    pub(crate) async fn take_present_gaps_as_known(&self) {
        let attempt = async {
            let quiet = self.with_observer(drop);
            let store = quiet.store()?;
            let ledger = quiet.ledger(&store, Offloaded::Ignore)?;
            let pending = ledger.status().await?;
            let gaps = quiet.examine(&store, &ledger.state().await?, &pending, Effort::Quick)?.gaps;
            Ok(KnownGaps::edit(&store, |known| drop(known.take_in(&gaps, BY_A_PERSON)))?)
        };
        self.warn_if_not_told(attempt.await);
    }

    /// `scan` has just been recorded.
    pub(crate) async fn look_for_new_gaps(
        &self,
        store: &Store,
        ledger: &Ledger,
        scan: &Recorded,
        viewpoint: Viewpoint<'_>,
    ) {
        let attempt = async {
            if NoticeLevel::of(store) == NoticeLevel::Off || !self.is_time_to_look(store)? {
                return Ok(());
            }
            let mut gaps = self.examine(store, &ledger.state().await?, scan, Effort::Quick)?.gaps;
            gaps.extend(self.gaps_beside_enforcement(store, ledger).await?);
            self.raise_new_gaps(store, &gaps, viewpoint)
        };
        self.warn_if_not_told(attempt.await);
    }

    fn is_time_to_look(&self, store: &Store) -> Result<bool> {
        if store.config().roots().iter().filter(|root| root.terms.project.is_some()).count() <= FEW_PROJECT_ROOTS {
            return Ok(true);
        }
        let now = self.clock()?.now();
        let just_now = now.minus(PAUSE_WITH_MANY_PROJECTS).as_micros()..=now.as_micros();
        Ok(KnownGaps::edit(store, |known| {
            let is_time = known.looked_at.is_none_or(|time| !just_now.contains(&time));
            if is_time {
                known.looked_at = Some(now.as_micros());
            }
            is_time
        })?)
    }

    /// `gaps` are all that `viewpoint` sees.
    pub(crate) fn raise_new_gaps(&self, store: &Store, gaps: &[Gap], viewpoint: Viewpoint) -> Result<()> {
        if NoticeLevel::of(store) == NoticeLevel::Off || (gaps.is_empty() && !KnownGaps::path(store).exists()) {
            return Ok(());
        }
        for gap in KnownGaps::edit(store, |known| known.take_in(gaps, viewpoint))? {
            self.raise(store, self.notice_of(gap));
        }
        Ok(())
    }

    /// A gap's own fix may have whole paths in it, so the notice names the command that prints it.
    fn notice_of(&self, gap: &Gap) -> Notice {
        let enforce = self.command_prefix.command("trust enforce");
        let (purpose, undo) = match gap.code {
            GapCode::BlockedSkillLive if gap.fix == enforce => ("To move it out", enforce),
            _ => ("For the fix", self.command_prefix.command("doctor")),
        };
        Notice {
            kind: if gap.code == GapCode::BlockedSkillLive { Kind::BlockedSkill } else { Kind::Gap },
            subject: Subject::Gap(key_of(gap)),
            summary: format!("there is a new gap in the protection of your skills: {}", quoted_sentence(&gap.problem)),
            entries: Vec::new(),
            purpose: purpose.into(),
            undo,
        }
    }
}
