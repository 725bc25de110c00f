//! `Ledger`, with its requests and results.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::BoxStream;
use ledger_core::backend::{BlobInfo, BlobStore, Cache, EntryLog, Environment, OtherWriter, Position, WorkTree};
use ledger_core::{
    Actor, Amendment, Change, Conflict, Content, Decision, Digest, Edited, Entry, EntryId, Error, Fault, FaultKind,
    FileDiff, Filter, GcPlan, Ledger, Mark, Observer, Origin, Plan, Point, Pushed, Record, Recorded, Redaction, Ref,
    RelPath, Report, Result, Retention, Roots, Secret, Skill, SkillEdit, State, Step, Timestamp, Transaction, Tree,
    Undo, Undone,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{any, item, output};

implement!(Ledger => Clone + Send + Sync + 'static);
implement!(Transaction<'static> => Send + Sync);
implement!(
    Amendment, Conflict, Decision, Fault, FaultKind, Filter, GcPlan, Mark, Plan, Point, Pushed, Record, Redaction,
    Report, Retention, Secret, SkillEdit, Step, Undo
    => Clone + Debug + Send + Sync + 'static
);
implement!(Edited, Recorded, Undone => Debug + Send + Sync + 'static);
implement!(Amendment, Filter, GcPlan, Mark, Plan, Pushed, Record, Recorded, Redaction, Report, Retention => Default);
implement!(Conflict, Decision, Fault, FaultKind, Mark, Point, Retention, Secret, Step => Eq);
implement!(Conflict, Decision, FaultKind => Copy);
implement!(Conflict, Fault => Display);
implement!(Fault, FaultKind, Mark, Pushed, Report => Serialize);
implement!(Mark => DeserializeOwned);

fn building(other: &Ledger) {
    let blobs = any::<Arc<dyn BlobStore>>();
    let log = any::<Arc<dyn EntryLog>>();
    let tree = any::<Arc<dyn WorkTree>>();
    let _: Ledger = Ledger::new(blobs, log, tree, any::<Arc<dyn Environment>>())
        .with_host(any::<&str>())
        .with_cache(any::<Arc<dyn Cache>>())
        .with_observer(any::<Observer>())
        .with_other_writer(any::<Arc<dyn OtherWriter>>())
        .with_local_only(|path| path.is_root())
        .with_retention(any::<Retention>())
        .with_trim_limit(any::<u64>())
        .with_recording(any::<bool>())
        .with_secrets_of(other)
        .with_fallback(any::<Arc<dyn BlobStore>>(), any::<bool>());
    let _: bool = other.is_local_only(any::<&RelPath>());
    let _: &Retention = other.retention();
    let _: &Arc<dyn BlobStore> = other.blobs();
    let _: &Arc<dyn EntryLog> = other.log();
    let _: &Arc<dyn WorkTree> = other.work_tree();
    let _: Timestamp = other.now();
}

fn recording(ledger: &Ledger, recorded: Recorded) {
    let request: Record = Record::new(any::<Origin>()).path(any::<&str>(), any::<RelPath>());
    let _: Result<Recorded> = output(ledger.record(&request));
    let _: Result<Recorded> = output(ledger.status());
    let _: Result<Roots> = output(ledger.current_roots());
    let _: Result<State> = output(ledger.state());
    let _: Result<Vec<Entry>> = output(ledger.append(any::<Vec<Entry>>(), any::<Vec<Bytes>>()));
    let _: Result<()> = output(ledger.recover());
    let _: Vec<Entry> = recorded.entries;
    let _: Vec<(String, Error)> = recorded.failures;
    let _: usize = recorded.imported;
    let _: BTreeMap<String, usize> = recorded.import_problems;
}

fn transactions(ledger: &Ledger, mut transaction: Transaction<'_>) {
    let _: Result<Transaction<'_>> = output(ledger.transaction());
    let _: &State = transaction.state();
    let _: Result<Vec<Entry>> = output(transaction.record());
    let _: Result<Entry> = output(transaction.commit(any::<Entry>()));
}

fn reading(ledger: &Ledger, point: &Point, filter: Filter) {
    let _ = [Point::Entry(any::<String>()), Point::Time(any::<Timestamp>())];
    let _: Result<Vec<Skill>> = output(ledger.skills());
    let _: Result<BoxStream<'_, Result<Entry>>> = output(ledger.history(any::<Filter>()));
    let _: Result<Entry> = output(ledger.entry(any::<&str>()));
    let _: Result<Roots> = output(ledger.roots_at(point));
    let _: Result<Roots> = output(ledger.roots_at_or_first(point));
    let _: Result<u64> = output(ledger.seq_at(point));
    let _: BoxStream<'_, Result<FileDiff>> = ledger.diffs(any::<&Entry>());
    let _: Result<Content> = output(ledger.file_content(any::<Digest>()));
    let _: Option<String> = filter.skill;
    let _: Option<String> = filter.root;
    let _: Option<Actor> = filter.actor;
    let _: Option<String> = filter.action;
    let _: Option<String> = filter.session;
    let _: Option<String> = filter.batch;
    let _: Option<Timestamp> = filter.since;
    let _: Option<String> = filter.before;
    let _: Option<String> = filter.grep;
}

fn editing(ledger: &Ledger, edited: Edited) {
    let _ = SkillEdit::Create(any::<Bytes>());
    let _ = SkillEdit::Edit(any::<Bytes>());
    let _ = SkillEdit::Patch { file: any::<RelPath>(), old: any::<Bytes>(), new: any::<Bytes>(), all: any::<bool>() };
    let _ = SkillEdit::WriteFile(any::<RelPath>(), any::<Bytes>());
    let _ = SkillEdit::RemoveFile(any::<RelPath>());
    let _ = SkillEdit::Delete { absorbed_into: any::<Option<String>>(), archive: any::<bool>() };
    let _ = [SkillEdit::Archive, SkillEdit::Purge];
    let _: Result<Edited> = output(ledger.edit_skill(any::<&str>(), any::<&SkillEdit>(), any::<&Origin>()));
    let _: Skill = edited.skill;
    let _: Vec<Entry> = edited.entries;
    let _: Option<Error> = edited.unrecorded;
}

fn undoing(ledger: &Ledger, text: &str, flag: bool, undone: Undone) {
    let _: Undo = Undo::entries([text]);
    let _: Undo = Undo::entries(any::<&Vec<EntryId>>());
    let _: Undo = Undo::session(text);
    let _: Undo = Undo::batch(text);
    let _: Undo = Undo::deleted_skill(text);
    let _: Undo = Undo::rewind(any::<Roots>(), Some(text));
    let undo: Undo = Undo::latest_deletions()
        .by(any::<Origin>())
        .force(flag)
        .exact(flag)
        .only_deletions(flag)
        .skip_missing(flag)
        .path(any::<RelPath>())
        .expecting(any::<Digest>());
    let amendment: Amendment = Amendment::new(text, text)
        .files(any::<Tree>(), any::<Tree>())
        .about(text)
        .summary(text)
        .summary(any::<String>())
        .set_ref(any::<&State>(), text, any::<Option<Ref>>());
    let _: Undo = Undo::amend(amendment);
    let _: Result<Plan> = output(ledger.plan(&undo));
    let _: Result<Undone> = output(ledger.undo(&undo));
    let _: Plan = undone.plan;
    let _: Vec<Entry> = undone.entries;
}

fn plans(plan: Plan, step: Step) {
    let _: &Step = item(plan.conflicts());
    let _: bool = plan.is_empty();
    let _: Digest = plan.fingerprint();
    let _: Vec<Entry> = plan.targets;
    let _: Vec<Step> = plan.steps;
    let _: BTreeMap<String, Option<Ref>> = plan.refs;
    let _: String = step.root;
    let _: Change = step.change;
    let _: Decision = step.decision;
    let _ = [Decision::Restore, Decision::Write, Decision::Remove, Decision::Merge, Decision::Fill, Decision::Force];
    let _ = [Decision::KeepFolder, Decision::SkipMissing, Decision::Conflict(any::<Conflict>())];
    let _ = [Conflict::ChangedSince, Conflict::DeletedSince, Conflict::AddedSince];
    let _ = [Conflict::SkillGone, Conflict::InTheWay, Conflict::Unrecorded];
}

fn collecting(ledger: &Ledger, plan: GcPlan, retention: Retention) {
    let _: Result<GcPlan> = output(ledger.plan_gc());
    let _: Result<GcPlan> = output(ledger.gc());
    let _: Result<GcPlan> = output(ledger.trim());
    let _: Result<u64> = output(ledger.trimmed_through());
    let _: u64 = plan.bytes_freed();
    let _: bool = plan.is_empty();
    let _: usize = plan.compacted_rows;
    let _: usize = plan.dropped_entries;
    let _: Vec<Entry> = plan.last_dropped;
    let _: u64 = plan.log_bytes;
    let _: Vec<BlobInfo> = plan.blobs;
    let _: Vec<Fault> = plan.blocked_by;
    let _: u64 = retention.max_log_bytes;
    let _: Option<Duration> = retention.keep;
    let _: Duration = retention.gc_grace;
    let _: bool = retention.automatic;
}

fn redacting(ledger: &Ledger, redaction: Redaction) {
    let _ = Secret::Blob(any::<String>());
    let _ = Secret::Path { root: any::<Option<String>>(), path: any::<RelPath>() };
    let _: Result<Redaction> = output(ledger.plan_redaction(any::<&Secret>()));
    let _: Result<Vec<Entry>> = output(ledger.redact(&redaction, any::<&Origin>()));
    let _: BTreeMap<Digest, BTreeSet<String>> = redaction.blobs;
    let _: Vec<(String, RelPath)> = redaction.still_in_roots;
}

fn verifying(ledger: &Ledger, report: Report, fault: Fault) {
    let _: Result<Report> = output(ledger.verify());
    let _: Result<Report> = output(ledger.repair(any::<&Origin>()));
    let _: usize = report.entries;
    let _: usize = report.blobs;
    let _: Vec<Fault> = report.faults;
    let _: Vec<String> = report.notes;
    let _: Vec<String> = report.repaired;
    let _: Fault = Fault::new(any::<FaultKind>(), any::<&str>(), any::<String>());
    let _: FaultKind = fault.kind;
    let _: String = fault.place;
    let _: String = fault.problem;
    let _: Option<Digest> = fault.blob;
    let _ = [FaultKind::MalformedLine, FaultKind::BrokenChain, FaultKind::DamagedCheckpoint];
    let _ = [FaultKind::MissingBlob, FaultKind::CorruptBlob, FaultKind::UnfinishedRedaction];
}

fn copying(ledger: &Ledger, blobs: &dyn BlobStore, mark: &mut Mark, pushed: Pushed, seq: u64) {
    let withheld = any::<&BTreeSet<Digest>>();
    let _: Result<Pushed> = output(ledger.push(ledger, mark, withheld, &mut |_mark: &Mark| Ok(())));
    let _: Result<BTreeSet<Digest>> = output(ledger.needed_blobs());
    let _: Result<Vec<BlobInfo>> = output(ledger.plan_offload(blobs, seq));
    let _: Result<Vec<BlobInfo>> = output(ledger.offload(any::<Vec<BlobInfo>>(), seq));
    let _: Result<usize> = output(ledger.fetch_offloaded(blobs));
    let _: Result<Position> = output(ledger.pull_log(ledger, any::<Position>()));
    let _: Result<Vec<(String, RelPath)>> = output(ledger.recover_from(ledger));
    let _: Mark = Mark::fork(any::<&str>());
    let _: Position = mark.head();
    let _: u64 = mark.seq;
    let _: usize = pushed.entries;
    let _: usize = pushed.blobs;
    let _: BTreeSet<String> = pushed.kept_local;
    let _: BTreeSet<String> = pushed.lost;
    let _: bool = pushed.diverged;
}
