//! What 0.2.0 added to `ledger-core`.

use std::collections::BTreeSet;
use std::fmt::{Debug, Display};
use std::sync::Arc;

use bytes::Bytes;
use ledger_core::backend::{BlobStore, EntryLog, Guard, RootRules, Rows, Skipped, WorkTree};
use ledger_core::conformance::{Spawn, Violation, check_first_trim, check_work_tree};
use ledger_core::memory::{MemoryBlobs, MemoryLog, MemoryTree};
use ledger_core::{
    Actor, Amendment, Conflict, Decision, Digest, Entry, EntryId, Error, Event, FaultKind, Filter, GcPlan, Ledger,
    Loss, MassDeletion, NoMatch, Omission, OmissionReason, Origin, Plan, Pushed, Recorded, Redaction, RelPath, Result,
    Secret, Session, Skill, State, Step, Timestamp, Token, Transaction, Tree, Undo,
};
use serde::Serialize;

use super::{any, output};

fn amendment_holds() {
    let _: Amendment = Amendment::with_blob(any::<Amendment>(), any::<Bytes>());
    let _: Amendment = Amendment::with_contents(any::<Amendment>(), any::<Arc<dyn BlobStore>>());
    let _: Amendment = Amendment::requiring(any::<Amendment>(), any::<RelPath>(), any::<Tree>());
}

fn conflict_holds() {
    let _ = Conflict::Redacted;
    let _ = Conflict::Unsure;
    let _ = Conflict::OtherSkill;
    let _ = Conflict::NameReused;
    let _ = Conflict::Held;
    let _ = Conflict::Database;
}

fn decision_holds() {
    let _ = Decision::Destroy;
}

fn entry_holds() {
    let _: bool = Entry::is_uncertain(any::<&Entry>());
    let _: bool = Entry::is_by_git(any::<&Entry>());
    let _: Option<&str> = Entry::agent(any::<&Entry>());
    let _: Option<&str> = Entry::parent_session(any::<&Entry>());
    let _: Option<&str> = Entry::top_session(any::<&Entry>());
    let _: Option<&str> = Entry::left_for(any::<&Entry>());
    let _: Option<&str> = Entry::came_from(any::<&Entry>());
    let _: bool = Entry::is_unsure(any::<&Entry>());
}

fn error_holds() {
    let _ = Error::Locked { problem: any::<String>(), next_step: any::<String>() };
}

fn event_holds() {
    let _ = Event::Token(any::<Token>());
}

fn fault_kind_holds() {
    let _ = FaultKind::BadHead;
    let _ = FaultKind::DamagedPack;
}

fn filter_holds() {
    let _: Option<RelPath> = any::<Filter>().path;
    let _: Option<String> = any::<Filter>().agent;
    let _: Option<Timestamp> = any::<Filter>().until;
    let _: bool = any::<Filter>().ignore_case;
}

fn gc_plan_holds() {
    let _: Vec<Loss> = any::<GcPlan>().unaccepted;
}

fn ledger_holds() {
    implement!(Ledger => Debug);
    let _: Result<Entry> = output(Ledger::accept_loss(any::<&Ledger>(), any::<&str>(), any::<&Origin>()));
    let _: Result<Vec<Session>> = output(Ledger::sessions(any::<&Ledger>(), any::<Option<&str>>()));
    let _: Result<String> = output(Ledger::session_id(any::<&Ledger>(), any::<&str>()));
}

fn loss_holds() {
    implement!(Loss => Clone + Debug + Eq + Send + Serialize + Sync);
    let _: String = any::<Loss>().name;
    let _: String = any::<Loss>().place;
    let _: String = any::<Loss>().problem;
}

fn mass_deletion_holds() {
    let _: Vec<EntryId> = any::<MassDeletion>().entries;
}

fn no_match_holds() {
    implement!(NoMatch => Copy + Debug + Eq + Send + Sync);
    let _ = NoMatch::NoDeletions;
    let _ = NoMatch::NoneOnlyDeletes;
    let _ = NoMatch::NoChanges;
    let _ = NoMatch::OnlyFilled;
    let _ = NoMatch::NoSession;
}

fn omission_holds() {
    implement!(Omission => Clone + Debug + Eq + Ord + Send + Sync);
    let _: OmissionReason = any::<Omission>().reason;
    let _: String = any::<Omission>().root;
    let _: RelPath = any::<Omission>().path;
    let _: bool = Omission::is_failure(any::<&Omission>());
}

fn omission_reason_holds() {
    implement!(OmissionReason => Clone + Debug + Display + Eq + Ord + Send + Sync);
    let _ = OmissionReason::RootUnreadable(any::<String>());
    let _ = OmissionReason::RootUntracked;
    let _ = OmissionReason::Unreadable;
    let _ = OmissionReason::Differs;
    let _ = OmissionReason::NotRecorded;
    let _ = OmissionReason::ContentMissing;
    let _ = OmissionReason::ExistsAgain;
    let _ = OmissionReason::Held;
    let _ = OmissionReason::SkillDeleted;
    let _ = OmissionReason::NameReused;
    let _ = OmissionReason::Displaced;
    let _ = OmissionReason::StaysDeleted;
    let _ = OmissionReason::PlaceHeld;
    let _ = OmissionReason::Stray;
    let _ = OmissionReason::Superseded;
    let _ = OmissionReason::PlaceTaken;
    let _ = OmissionReason::LocalEdit;
    let _ = OmissionReason::RootVanished;
    let _ = OmissionReason::RootReadOnly;
    let _ = OmissionReason::ByGit;
    let _ = OmissionReason::Uncertain;
}

fn origin_holds() {
    let _: Origin = Origin::child_of(any::<Origin>(), any::<&str>());
}

fn plan_holds() {
    let _: Vec<Omission> = any::<Plan>().omissions;
    let _: Option<NoMatch> = any::<Plan>().no_match;
    let _: Option<String> = any::<Plan>().session;
    let _: Vec<Entry> = any::<Plan>().unclaimed;
    let _: bool = Plan::takes_back_entries(any::<&Plan>());
    let _: Option<RelPath> = Plan::skill_of(any::<&Plan>(), any::<&Step>());
}

fn pushed_holds() {
    let _: BTreeSet<String> = any::<Pushed>().gitignored;
}

fn recorded_holds() {
    let _: Vec<(String, Skipped)> = any::<Recorded>().skipped;
}

fn redaction_holds() {
    let _: Vec<EntryId> = any::<Redaction>().still_in_entries;
    let _: usize = any::<Redaction>().unsearched;
}

fn secret_holds() {
    let _ = Secret::Containing(any::<Vec<u8>>());
}

fn session_holds() {
    implement!(Session => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<Session>().session;
    let _: Option<String> = any::<Session>().agent;
    let _: Actor = any::<Session>().actor;
    let _: String = any::<Session>().started;
    let _: String = any::<Session>().ended;
    let _: usize = any::<Session>().entries;
    let _: usize = any::<Session>().uncertain;
    let _: Vec<String> = any::<Session>().skills;
    let _: bool = Session::is_of_agent(any::<&Session>(), any::<&str>());
}

fn skill_holds() {
    let _: Option<RelPath> = any::<Skill>().inside;
    let _: Option<(String, RelPath)> = any::<Skill>().leads_to;
}

fn state_holds() {
    let _: Vec<Loss> = State::unaccepted_losses(any::<&State>());
}

fn token_holds() {
    implement!(Token => Clone + Debug + Eq + Send + Sync);
    let _: String = any::<Token>().root;
    let _: RelPath = any::<Token>().path;
    let _: usize = any::<Token>().line;
    let _: &'static str = any::<Token>().kind;
    let _: Digest = any::<Token>().blob;
    let _: EntryId = any::<Token>().entry;
}

fn transaction_holds() {
    implement!(Transaction<'static> => Debug);
}

fn tree_holds() {
    let _: Option<&RelPath> = Tree::manifest_in(any::<&Tree>(), any::<&RelPath>());
}

fn undo_holds() {
    let _: Undo = Undo::last_session(any::<Option<&str>>());
    let _: Undo = Undo::only_certain(any::<Undo>(), any::<bool>());
    let _: Undo = Undo::with_git(any::<Undo>(), any::<bool>());
}

fn action_approve_holds() {
    let _: &str = ledger_core::action::APPROVE;
}

fn action_block_holds() {
    let _: &str = ledger_core::action::BLOCK;
}

fn action_discard_holds() {
    let _: &str = ledger_core::action::DISCARD;
}

fn action_lock_holds() {
    let _: &str = ledger_core::action::LOCK;
}

fn action_pull_holds() {
    let _: &str = ledger_core::action::PULL;
}

fn action_quarantine_holds() {
    let _: &str = ledger_core::action::QUARANTINE;
}

fn action_take_back_holds() {
    let _: &str = ledger_core::action::TAKE_BACK;
}

fn action_unblock_holds() {
    let _: &str = ledger_core::action::UNBLOCK;
}

fn action_unlock_holds() {
    let _: &str = ledger_core::action::UNLOCK;
}

fn backend_guard_holds() {
    implement!(Guard => Debug);
}

fn backend_root_rules_holds() {
    implement!(RootRules => Copy + Debug + Default + Eq + Send + Sync);
    let _: bool = any::<RootRules>().ignores_clutter;
    let _: bool = any::<RootRules>().is_partial;
    let _: bool = any::<RootRules>().is_local;
    let _: bool = any::<RootRules>().is_unadopted;
    let _: bool = any::<RootRules>().is_read_only;
    let _: bool = any::<RootRules>().is_secondary;
}

fn backend_rows_holds() {
    let _: Option<String> = any::<Rows>().warning;
}

fn backend_work_tree_holds() {
    let _: RootRules = WorkTree::rules(any::<&dyn WorkTree>(), any::<&str>());
    let _: Result<Vec<RelPath>> =
        output(WorkTree::mount_points(any::<&dyn WorkTree>(), any::<&str>(), any::<&[RelPath]>()));
    let _: Option<(String, RelPath)> =
        WorkTree::link_target(any::<&dyn WorkTree>(), any::<&str>(), any::<&RelPath>(), any::<&[u8]>());
    let _: bool = output(WorkTree::has_vanished(any::<&dyn WorkTree>(), any::<&str>()));
}

fn conformance_check_first_trim_holds() {
    let _: std::result::Result<(), Violation> = output(check_first_trim(any::<&dyn EntryLog>()));
}

fn conformance_check_work_tree_holds() {
    let _: Result<(), Violation> =
        output(check_work_tree(any::<&(dyn Fn() -> Arc<dyn WorkTree> + Sync)>(), any::<Spawn<'_>>()));
}

fn memory_memory_blobs_holds() {
    implement!(MemoryBlobs => Debug);
}

fn memory_memory_log_holds() {
    implement!(MemoryLog => Debug);
}

fn memory_memory_tree_holds() {
    implement!(MemoryTree => Debug);
}
