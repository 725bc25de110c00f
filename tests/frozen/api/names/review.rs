//! `ledger-review`.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use ledger_core::{Digest, Entry, Ledger, Origin, RelPath, Result, State, Tree, Undo};
use ledger_review::{
    Approval, Candidate, Check, CheckRecord, CommandModel, Embedder, Endpoint, Finding, Learned, Learner, Level, Model,
    Place, Run, Source, Standing, Status, Transcript, Trust, Validation, Verdict, manifest_template, require_check,
    scan_text, validate_manifest,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{any, output};

implement!(
    Approval, Candidate, Check, CheckRecord, Finding, Run, Standing, Transcript, Validation
    => Clone + Debug + Send + Sync + 'static
);
implement!(Level, Place, Source, Status, Verdict => Copy + Debug + Display + Eq + Serialize + Send + Sync + 'static);
implement!(Approval, Learned, Level, Source, Validation => Debug + Default);
implement!(Candidate, CheckRecord, Finding, Learned, Standing, Validation => Serialize);
implement!(CheckRecord, Level, Source, Status => DeserializeOwned);
implement!(Finding => Ord);
implement!(Transcript => Eq);
implement!(Learned, Learner<'static>, Trust<'static>, Arc<dyn Embedder>, Arc<dyn Model> => Send + Sync);
implement!(CommandModel, Endpoint => Model + 'static);
implement!(Endpoint => Embedder);

fn trusting(trust: &Trust<'_>, ledger: &Ledger, standing: &Standing) {
    let _: Result<Trust<'_>> = output(Trust::load(ledger));
    let _: Result<Trust<'_>> = output(Trust::record_and_load(ledger));
    let _: &[Standing] = trust.all();
    let _: Result<&Standing> = trust.find(any::<&str>());
    let _: Result<Vec<Entry>> = output(trust.changes(standing));
    let _: Result<Vec<Finding>> = output(trust.scan(standing));
    let _: Vec<CheckRecord> = trust.checks(standing);
    let _: Vec<CheckRecord> = trust.all_checks();
    let _: Result<Undo> = output(trust.approve(standing, any::<&Approval>()));
    let _: Result<Undo> = output(trust.quarantine(standing));
    let _: Result<Undo> = output(trust.block(standing));
    let _: Result<Undo> = trust.unblock(standing);
    let _: Result<Undo> = trust.discard(standing);
}

fn standings(standing: Standing, approval: Approval) {
    let _ = [Level::Trusted, Level::Verified, Level::Quarantined, Level::Blocked];
    let _ = [Source::Local, Source::Bundled, Source::Hub, Source::File];
    let _ = [Place::Live, Place::Held, Place::Draft];
    let _: String = standing.name();
    let _: bool = standing.is_approved();
    let _: bool = standing.is_new_draft();
    let _: bool = standing.is_link();
    let _: &Tree = standing.files();
    let _: String = standing.root;
    let _: String = standing.skill;
    let _: Place = standing.place;
    let _: Level = standing.level;
    let _: Source = standing.source;
    let _: Digest = standing.digest;
    let _: Option<Digest> = standing.approved;
    let _: String = standing.reason;
    let _: bool = approval.verified_only;
    let _: Option<Source> = approval.source;
    let _: bool = approval.require_check;
    let _: Option<String> = approval.root;
    let _: Option<RelPath> = approval.path;
}

fn scanning(finding: Finding, text: &str) {
    let _: Vec<Finding> = scan_text(text, text);
    let _: String = finding.file;
    let _: usize = finding.line;
    let _: &'static str = finding.rule;
    let _: String = finding.excerpt;
}

fn checking(check: Check, trust: &Trust<'_>, standing: &Standing, run: Run) {
    let _: Check = Check::new(any::<Vec<String>>());
    let _: Result<Run> = check.run();
    let _: Result<(Run, Entry)> = output(check.run_on(trust, standing, any::<&Path>(), any::<&Origin>()));
    let _: Vec<String> = check.command;
    let _: Option<PathBuf> = check.root;
    let _: Option<PathBuf> = check.contract;
    let _: Option<String> = check.output;
    let _: Vec<String> = check.inputs;
    let _: Vec<String> = check.results;
    let _: f64 = check.timeout_seconds;
    let _: u64 = check.max_output_bytes;
    let _: u64 = check.max_result_bytes;
    let _: Option<u64> = check.max_memory_bytes;
    let _: Option<u64> = check.max_cpu_seconds;
    let _: Option<u64> = check.max_cores;
    let _: Option<u64> = check.max_threads;
    let _: Arc<AtomicBool> = check.stop;
    let _: PathBuf = run.path;
    let _: Status = run.status;
    let _: Value = run.manifest;
    let _ = [Status::LaunchFailed, Status::Failed, Status::OutputLimit, Status::Timeout, Status::ResourceLimit];
    let _ = [Status::InputsChanged, Status::ResultInvalid, Status::ResultMissing, Status::Completed];
}

fn evidence(record: CheckRecord, validation: Validation, path: &Path) {
    let _: Result<()> = require_check(any::<&State>(), any::<&str>(), any::<&Digest>());
    let _: Value = manifest_template();
    let _: Result<Validation> = validate_manifest(path, Some(path), any::<bool>());
    let _: u64 = validation.version;
    let _: Vec<&'static str> = validation.limits;
    let _: String = record.root;
    let _: String = record.skill;
    let _: Digest = record.digest;
    let _: String = record.claim;
    let _: Vec<String> = record.command;
    let _: String = record.ts;
    let _: Status = record.status;
    let _: bool = record.passed;
    let _: Digest = record.manifest;
    let _: Digest = record.stdout;
    let _: Digest = record.stderr;
    let _: BTreeMap<String, Digest> = record.results;
    let _: bool = record.stale;
}

fn models(model: &dyn Model, embedder: &dyn Embedder, text: &str, timeout: Duration) {
    let _: Result<String> = model.complete(text, text);
    let _: Result<Vec<Vec<f64>>> = embedder.embed(any::<&[String]>());
    let _: CommandModel = CommandModel::new(text, timeout);
    let _: Endpoint = Endpoint::new(text, text, timeout).with_key(text);
}

fn learning(model: &dyn Model, transcript: Transcript, learned: Learned, candidate: Candidate) {
    let learner: Learner<'_> = Learner::new(model);
    let _: Result<Learned> = output(learner.learn(any::<&Ledger>(), &transcript, any::<&Origin>()));
    let _: Option<&dyn Embedder> = learner.embedder;
    let _: usize = learner.max_turns;
    let _: usize = learner.max_input_bytes;
    let _: bool = learner.merge;
    let _: bool = learner.again;
    let _: Result<Transcript> = Transcript::parse(any::<&[u8]>(), any::<&str>());
    let _: String = transcript.session;
    let _: Vec<String> = transcript.messages;
    let _: usize = transcript.skipped_lines;
    let _: String = learned.session;
    let _: bool = learned.already_processed;
    let _: usize = learned.messages;
    let _: Vec<Candidate> = learned.candidates;
    let _: Vec<Entry> = learned.entries;
    let _: Option<String> = candidate.name;
    let _: Verdict = candidate.verdict;
    let _: Option<String> = candidate.draft;
    let _: String = candidate.reason;
    let _ = [Verdict::Added, Verdict::Merged, Verdict::Discarded, Verdict::Rejected, Verdict::Invalid];
}
