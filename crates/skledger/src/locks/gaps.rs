//! The gaps in locks and blocks.

use std::path::PathBuf;

use ledger_core::backend::Scope;
use ledger_core::{Entry, Ledger, Node, State, Timestamp, Tree};
use ledger_fs::Store;
use ledger_fs::sys::path_in;
use ledger_review::locks::{Condition, Deviation, LockTable, Rule, files_left_by_moves, lock_against_writing, survey};

use super::memory::EnforcementMemory;
use crate::coverage::examine::Findings;
use crate::coverage::{Gap, GapCode};
use crate::error::Result;
use crate::handle::Skledger;
use crate::saved::Saved;
use crate::shell::last_word;
use crate::wording::first_few;

impl Skledger {
    /// Adds all that there is to say of locks and blocks. `pending` are the changes that are not recorded yet.
    pub(crate) async fn examine_locks(
        &self,
        store: &Store,
        ledger: &Ledger,
        pending: &[Entry],
        findings: &mut Findings,
    ) -> Result<()> {
        let state = ledger.state().await?;
        let deviations = survey(ledger, &state, pending).await?;
        findings.gaps.extend(self.gaps_of_unusable_locks(store, &state));
        findings.gaps.extend(self.gaps_of_deviations(
            store,
            &deviations,
            &EnforcementMemory::load(store),
            ledger.now(),
        ));
        findings.gaps.extend(gaps_of_unseen_files(store, ledger, &state).await);
        findings.gaps.extend(gaps_of_stranded_files(store, &state));
        let mut redacted = LockTable::of(&state).files_with_content(ledger, &state.redacted()).await;
        // A skill that has changed since has a gap already.
        redacted.retain(|(root, file)| {
            !deviations.iter().any(|other| {
                other.root == *root && file.is_within(&other.path) && other.condition == Condition::Changed
            })
        });
        for (root, file) in redacted {
            findings.gaps.push(Gap {
                code: GapCode::LockUnenforceable,
                path: store.config().root(&root).map(|root| path_in(&root.path, &file)).unwrap_or_default(),
                problem: format!(
                    "{root}:{file} is locked, and could not be put back: its approved content was redacted"
                ),
                fix: format!("change that file, then approve it: {}", self.command_prefix.command("lock SKILL")),
            });
        }
        let mut spared = Vec::new();
        for deviation in &deviations {
            spared.extend(deviation.spared.iter().map(|path| format!("{}:{path}", deviation.root)));
        }
        if !spared.is_empty() {
            findings.notes.push(format!("Changed in a locked skill, and spared as its data: {}.", first_few(spared)));
        }
        Ok(())
    }

    /// The gaps that an enforcement does not tell of. It is quick, however many locks there are.
    pub(crate) async fn gaps_beside_enforcement(&self, store: &Store, ledger: &Ledger) -> Result<Vec<Gap>> {
        let state = ledger.state().await?;
        if LockTable::of(&state).has_any() {
            return Ok(self.gaps_of_unusable_locks(store, &state));
        }
        let blocked = survey(ledger, &state, &[]).await?;
        Ok(self.gaps_of_deviations(store, &blocked, &EnforcementMemory::default(), ledger.now()))
    }

    /// The locks that nothing even looks at.
    pub(super) fn gaps_of_unusable_locks(&self, store: &Store, state: &State) -> Vec<Gap> {
        let gap = |problem: String, fix: String| Gap {
            code: GapCode::LockUnenforceable,
            path: store.config_file(),
            problem,
            fix,
        };
        let roots = LockTable::of(state).roots();
        if !roots.is_empty() && !store.config().is_on("enabled") {
            let problem = "no lock is enforced while recording is turned off".into();
            return vec![gap(problem, self.command_prefix.command("config set enabled true"))];
        }
        let untracked = roots.into_iter().filter(|name| store.config().roots().iter().all(|root| root.name != *name));
        let gap_of_root = |root: &str| {
            let targets = if LockTable::of(state).has_lock(root) { format!("--root {root}") } else { "SKILL".into() };
            let add = self.command_prefix.command(&format!("root add DIR --name {root}"));
            let fix =
                format!("{add}, or lift them with: {}", self.command_prefix.command(&format!("unlock {targets}")));
            gap(format!("the root {root} is no longer tracked, so its locks are not enforced"), fix)
        };
        untracked.map(gap_of_root).collect()
    }

    pub(super) fn gaps_of_deviations(
        &self,
        store: &Store,
        deviations: &[Deviation],
        memory: &EnforcementMemory,
        now: Timestamp,
    ) -> Vec<Gap> {
        let gap_of = |deviation: &Deviation| {
            let (code, problem, fix) = self.what_is_wrong_with(deviation, memory, now)?;
            let root = store.config().root(&deviation.root);
            let path = root.map_or(PathBuf::new(), |root| path_in(&root.path, &deviation.path));
            Some(Gap { code, path, problem, fix })
        };
        deviations.iter().filter_map(gap_of).collect()
    }

    /// The gap's code, its problem and its fix.
    fn what_is_wrong_with(
        &self,
        deviation: &Deviation,
        memory: &EnforcementMemory,
        now: Timestamp,
    ) -> Option<(GapCode, String, String)> {
        let name = deviation.name();
        let command = |arguments: &str| self.command_prefix.command(arguments);
        let about_it = |verb: &str| command(&format!("{verb} {}", last_word(&name)));
        let enforce = command("trust enforce");
        let fact = match deviation.rule {
            Rule::Locked if deviation.is_gone() => format!("{name} is locked, and is gone"),
            Rule::Locked => format!("{name} is locked, and is not as approved"),
            Rule::NewInLockedRoot => format!("{name} is new in a locked root, and is not approved"),
            Rule::Blocked => format!("{name} is blocked, and is back where agents load it"),
        };
        let accept = match deviation.rule {
            Rule::Blocked => about_it("trust unblock"),
            _ if deviation.is_gone() => about_it("unlock"),
            _ if deviation.is_a_skill() => about_it("trust approve"),
            _ => about_it("lock"),
        };
        let wrong = match (&deviation.condition, memory.failures.get(&name)) {
            (Condition::OnlyDataChanged, _) => return None,
            (Condition::ChangedByGit, _) if deviation.rule == Rule::Blocked => {
                (GapCode::BlockedSkillLive, format!("{fact}: git brought it"), about_it("trust block"))
            }
            (Condition::ChangedByGit, _) => {
                let fix = format!("go back with git, or accept it: {accept}");
                (GapCode::LockChangedByGit, format!("{fact}: git did that, so it is left as it is"), fix)
            }
            (Condition::OnlyRedactedLeft(file), _) => {
                let problem = format!("{fact}: {file} holds a content that was redacted, and so has no other copy");
                (GapCode::LockUnenforceable, problem, format!("move that file away or change it, then: {enforce}"))
            }
            (Condition::Unreadable(why), _) | (Condition::Changed, Some(why)) => {
                let fix = format!("mend that, then: {enforce}; or accept it as it is: {accept}");
                (GapCode::LockUnenforceable, format!("{fact}, and cannot be put back: {why}"), fix)
            }
            (Condition::Changed, None) if memory.paused_until(deviation, now).is_some() => {
                let problem = format!("{fact}: something keeps putting that change back, so it is left for a while");
                (GapCode::LockContested, problem, format!("stop that writer, then: {enforce}"))
            }
            (Condition::Changed, None) if deviation.rule == Rule::Blocked => (GapCode::BlockedSkillLive, fact, enforce),
            (Condition::Changed, None) => (GapCode::LockNotEnforced, fact, enforce),
        };
        Some(wrong)
    }
}

/// Such a file lies in no skill, so no survey finds it.
fn gaps_of_stranded_files(store: &Store, state: &State) -> Vec<Gap> {
    let mut gaps = Vec::new();
    for (name, file) in files_left_by_moves(state) {
        let Ok(root) = store.config().root(&name) else { continue };
        let path = path_in(&root.path, &file);
        let tree = state.tree(&name);
        let is_redacted = tree.get(&file).and_then(Node::digest).is_some_and(|content| state.is_redacted(&content));
        let belongs_to_a_later_skill = !is_redacted && file.ancestors().any(|folder| tree.could_be_skill(&folder));
        // Whatever else it holds by now, it may be data that its own skill lacks.
        if !belongs_to_a_later_skill && path.symlink_metadata().is_ok() {
            gaps.push(Gap {
                code: GapCode::LockUnenforceable,
                path,
                problem: format!(
                    "{name}:{file} stayed behind when a move was taken back, because of a redacted content"
                ),
                fix: "move it away, or back into its skill if it is data; keep a database with its side files".into(),
            });
        }
    }
    gaps
}

/// A lock sees no change to a file that is ignored, too large or unreadable by now.
pub(super) async fn gaps_of_unseen_files(store: &Store, ledger: &Ledger, state: &State) -> Vec<Gap> {
    let table = LockTable::of(state);
    let mut gaps = Vec::new();
    for root in store.config().roots().iter().filter(|root| table.roots().contains(root.name.as_str())) {
        // A root that cannot be read is a gap of its own.
        let Ok(scan) = ledger.work_tree().scan(&root.name, &Scope::Quick).await else { continue };
        for skipped in scan.skipped {
            let recorded: Tree = state.tree(&root.name).within(&skipped.path).collect();
            for (file, _) in recorded.without_clutter().files() {
                if let Some(locked) = lock_against_writing(ledger, state, &root.name, file).await {
                    gaps.push(Gap {
                        code: GapCode::LockUnenforceable,
                        path: path_in(&root.path, &skipped.path),
                        problem: format!("{locked} is locked, but {skipped}, so no change to that is seen"),
                        fix: "mend that, or change the setting `ignore` or `max_file_bytes`".into(),
                    });
                    break;
                }
            }
        }
    }
    gaps
}
