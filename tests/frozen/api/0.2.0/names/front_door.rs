//! `Skledger`, and what its crate exports from the others.

use std::ffi::OsString;
use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures::stream::BoxStream;
use ledger_core::backend::{BlobStore, EntryLog};
use serde_json::{Map, Value};
use skledger::{
    AddRootReport, AddRootRequest, Agent, ApproveRequest, BisectReport, BisectRequest, BlamedLine, BucketGc,
    BucketGcReport, BucketGcRequest, Builder, ChangePlan, ChangeReport, ChangeRequest, CheckDetails, CheckRecord,
    CheckReport, CheckRequest, Comparison, DecideRequest, DeletedSkills, DeletedSnapshot, DiffRequest, DoctorReport,
    DriftReport, EnforceReport, Entry, Event, EvictReport, ExportReport, FilePatch, FilePlan, FileRequest, FileVersion,
    FixPlan, FixRequest, FleetReport, FleetRequest, FollowReport, FollowRequest, FoundEntry, GcReport,
    HermesExportReport, HermesImportReport, History, HookEvent, HookPlan, HookReply, HookStatus, InitReport,
    InitRequest, LearnReport, LearnRequest, ListedRelease, ListedSkill, LoadedRelease, Lock, LockReport, LockRequest,
    LogRequest, LossPlan, LossRequest, ManifestReport, NewEntries, OffloadPlan, OffloadReport, OpenCall, PackOptions,
    PackReport, PolicyReport, PolicyRequest, PublishReport, PublishRequest, PullRequest, RecordReport, RecordRequest,
    RecoverReport, RecoverRequest, RedactPlan, RedactRequest, Release, RemoteAddress, RemoteReport, RestoreRequest,
    Result, RetireReport, RevertReport, Review, RolloutRequest, RootLocation, RootSummary, ScanReport, Session,
    SessionsRequest, SkillDetails, SkillReport, SkillRequest, Skledger, SnapshotDetails, SnapshotExportRequest,
    SnapshotImportRequest, SnapshotInfo, SnapshotReport, SnapshotRequest, SnapshotRestoreRequest, StatusReport,
    SyncReport, TrustReport, UndoRequest, UnpackBlobsReport, UnpackReport, ValidateRequest, VerifyReport,
    VerifyRequest, WatchReport, WatchRequest, WatchUnit, Who, WithdrawReport,
};

use super::{any, output};

fn builder_holds() {
    implement!(Builder => Debug + Default + Send + Sync);
    fn store_takes(this: Builder, folder: impl AsRef<Path>) {
        let _: Builder = Builder::store(this, folder);
    }
    fn backends_takes(this: Builder, folder: impl AsRef<Path>, blobs: Arc<dyn BlobStore>, log: Arc<dyn EntryLog>) {
        let _: Builder = Builder::backends(this, folder, blobs, log);
    }
    fn variables_takes(this: Builder, variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) {
        let _: Builder = Builder::variables(this, variables);
    }
    let _: Skledger = Builder::build(any::<Builder>());
}

fn skledger_holds() {
    implement!(Skledger => Clone + Debug + Send + Sync);
    fn plan_takes(this: &Skledger, request: impl Into<ChangeRequest> + Send) {
        let _: Result<ChangePlan> = output(Skledger::plan(this, request));
    }
    fn change_takes(this: &Skledger, request: impl Into<ChangeRequest> + Send) {
        let _: Result<ChangeReport> = output(Skledger::change(this, request));
    }
    let _: Result<ChangeReport> = output(Skledger::undo(any::<&Skledger>(), any::<UndoRequest>()));
    let _: Result<ChangeReport> = output(Skledger::restore(any::<&Skledger>(), any::<RestoreRequest>()));
    let _: Result<ChangeReport> =
        output(Skledger::restore_snapshot(any::<&Skledger>(), any::<SnapshotRestoreRequest>()));
    let _: Result<ChangeReport> = output(Skledger::pull(any::<&Skledger>(), any::<PullRequest>()));
    let _: Result<ChangeReport> = output(Skledger::approve(any::<&Skledger>(), any::<ApproveRequest>()));
    let _: Result<ChangeReport> = output(Skledger::decide(any::<&Skledger>(), any::<DecideRequest>()));
    let _: Result<BisectReport> = output(Skledger::bisect(any::<&Skledger>(), any::<BisectRequest>()));
    let _: Result<Vec<BlamedLine>> = output(Skledger::blame(any::<&Skledger>(), any::<FileRequest>()));
    let _: Result<FilePlan<PackReport>> =
        output(Skledger::plan_pack(any::<&Skledger>(), any::<&Path>(), any::<&Path>(), any::<PackOptions>()));
    let _: Result<PublishReport> = output(Skledger::publish(any::<&Skledger>(), any::<PublishRequest>()));
    let _: Result<Vec<ListedRelease>> = output(Skledger::releases(any::<&Skledger>(), any::<Option<&str>>()));
    let _: Result<LoadedRelease> = output(Skledger::load_release(any::<&Skledger>(), any::<&str>()));
    let _: Result<EvictReport> = output(Skledger::evict_bundle(any::<&Skledger>(), any::<&str>()));
    let _: Result<OpenCall> = output(Skledger::begin_call(any::<&Skledger>(), any::<Who>()));
    let _: Result<FileVersion> = output(Skledger::cat(any::<&Skledger>(), any::<FileRequest>(), any::<Option<&str>>()));
    let _: BoxStream<'static, Result<Bytes>> =
        Skledger::cat_in_pieces(any::<&Skledger>(), any::<FileRequest>(), any::<Option<&str>>());
    let _: Result<CheckReport> = output(Skledger::run_check(any::<&Skledger>(), any::<CheckRequest>()));
    let _: Result<ManifestReport> = output(Skledger::validate_check(any::<&Skledger>(), any::<ValidateRequest>()));
    let _: Result<Vec<CheckRecord>> = output(Skledger::checks(any::<&Skledger>(), any::<Option<&str>>()));
    let _: Result<CheckDetails> = output(Skledger::check_details(any::<&Skledger>(), any::<&str>()));
    let _: Result<Value> = output(Skledger::setting(any::<&Skledger>(), any::<&str>()));
    let _: Result<Map<String, Value>> = output(Skledger::settings(any::<&Skledger>()));
    let _: Result<Map<String, Value>> =
        output(Skledger::set_setting(any::<&Skledger>(), any::<&str>(), any::<&[&str]>()));
    let _: Result<NewEntries> =
        output(Skledger::log_since_cursor(any::<&Skledger>(), any::<LogRequest>(), any::<&Path>()));
    let _: BoxStream<'static, Result<FilePatch>> = Skledger::diff(any::<&Skledger>(), any::<DiffRequest>());
    let _: Result<Comparison> = output(Skledger::compare(any::<&Skledger>(), any::<DiffRequest>()));
    let _: Result<DoctorReport> = output(Skledger::doctor(any::<&Skledger>()));
    let _: Result<FixPlan> = output(Skledger::plan_fixes(any::<&Skledger>(), any::<FixRequest>()));
    let _: Result<FleetReport> = output(Skledger::fleet(any::<&Skledger>(), any::<FleetRequest>()));
    let _: Result<RetireReport> = output(Skledger::retire_host(any::<&Skledger>(), any::<&str>(), any::<Who>()));
    let _: Result<GcReport> = output(Skledger::plan_gc(any::<&Skledger>()));
    let _: Result<GcReport> = output(Skledger::gc(any::<&Skledger>()));
    let _: Result<BucketGc> = output(Skledger::plan_gc_bucket(any::<&Skledger>()));
    let _: Result<BucketGcReport> = output(Skledger::gc_bucket(any::<&Skledger>(), any::<BucketGcRequest>()));
    let _: Result<HermesImportReport> = output(Skledger::import_hermes(any::<&Skledger>(), any::<&Path>()));
    let _: Result<HermesExportReport> =
        output(Skledger::export_hermes(any::<&Skledger>(), any::<&Path>(), any::<Option<&str>>()));
    let _: HookReply = output(Skledger::run_hook(any::<&Skledger>(), any::<HookEvent>()));
    let _: Result<Vec<String>> = output(Skledger::take_hook_warnings(any::<&Skledger>()));
    let _: Result<HookPlan> =
        output(Skledger::plan_hook_install(any::<&Skledger>(), any::<Option<Agent>>(), any::<&Path>()));
    let _: Result<HookPlan> = output(Skledger::plan_hook_uninstall(any::<&Skledger>(), any::<Option<Agent>>()));
    let _: Result<Vec<HookStatus>> = output(Skledger::hook_status(any::<&Skledger>(), any::<Option<Agent>>()));
    let _: Result<InitReport> = output(Skledger::init(any::<&Skledger>(), any::<InitRequest>()));
    let _: Result<SkillDetails> = output(Skledger::inspect(any::<&Skledger>(), any::<&str>(), any::<Option<&str>>()));
    let _: Result<LearnReport> = output(Skledger::learn(any::<&Skledger>(), any::<LearnRequest>()));
    let _: Result<Vec<ListedSkill>> = output(Skledger::list(any::<&Skledger>()));
    let _: Result<DeletedSkills> = output(Skledger::list_deleted(any::<&Skledger>()));
    let _: Result<LockReport> = output(Skledger::lock(any::<&Skledger>(), any::<LockRequest>()));
    let _: Result<Vec<Lock>> = output(Skledger::locks(any::<&Skledger>()));
    let _: Result<LockReport> = output(Skledger::unlock(any::<&Skledger>(), any::<LockRequest>()));
    let _: BoxStream<'static, Result<FoundEntry>> = Skledger::log(any::<&Skledger>(), any::<LogRequest>());
    let _: Result<FoundEntry> = output(Skledger::show(any::<&Skledger>(), any::<&str>(), any::<Option<&str>>()));
    let _: Result<OffloadPlan> = output(Skledger::plan_offload(any::<&Skledger>()));
    let _: Result<OffloadReport> = output(Skledger::offload(any::<&Skledger>()));
    let _: Result<RecordReport> = output(Skledger::record(any::<&Skledger>(), any::<RecordRequest>()));
    let _: Result<RecoverReport> = output(Skledger::recover(any::<&Skledger>(), any::<RecoverRequest>()));
    let _: Result<RedactPlan> = output(Skledger::plan_redact(any::<&Skledger>(), any::<RedactRequest>()));
    let _: Result<RemoteReport> = output(Skledger::set_remote(any::<&Skledger>(), any::<RemoteAddress>()));
    let _: Result<RemoteReport> = output(Skledger::unset_remote(any::<&Skledger>()));
    let _: Result<PolicyReport> = output(Skledger::remote_policy(any::<&Skledger>(), any::<PolicyRequest>()));
    let _: Result<Release> = output(Skledger::promote(any::<&Skledger>(), any::<RolloutRequest>()));
    let _: Result<RevertReport> = output(Skledger::revert(any::<&Skledger>(), any::<RolloutRequest>()));
    let _: Result<WithdrawReport> = output(Skledger::withdraw(any::<&Skledger>(), any::<RolloutRequest>()));
    let _: Result<FollowReport> = output(Skledger::follow(any::<&Skledger>(), any::<FollowRequest>()));
    let _: Result<Vec<RootSummary>> = output(Skledger::roots(any::<&Skledger>()));
    let _: Result<AddRootReport> = output(Skledger::add_root(any::<&Skledger>(), any::<AddRootRequest>()));
    let _: Result<RootLocation> = output(Skledger::remove_root(any::<&Skledger>(), any::<&str>()));
    let _: Result<RootLocation> = output(Skledger::move_root(any::<&Skledger>(), any::<&str>(), any::<&Path>()));
    let _: Result<Vec<Session>> = output(Skledger::sessions(any::<&Skledger>(), any::<SessionsRequest>()));
    let _: Result<SkillReport> = output(Skledger::change_skill(any::<&Skledger>(), any::<SkillRequest>()));
    let _: Result<SnapshotReport> = output(Skledger::create_snapshot(any::<&Skledger>(), any::<SnapshotRequest>()));
    let _: Result<SnapshotReport> =
        output(Skledger::import_snapshot(any::<&Skledger>(), any::<SnapshotImportRequest>()));
    let _: Result<Vec<SnapshotInfo>> = output(Skledger::snapshots(any::<&Skledger>()));
    let _: Result<SnapshotInfo> = output(Skledger::snapshot_info(any::<&Skledger>(), any::<&str>()));
    let _: Result<SnapshotDetails> = output(Skledger::snapshot_details(any::<&Skledger>(), any::<&str>()));
    let _: Result<UnpackReport> = output(Skledger::unpack_snapshot(any::<&Skledger>(), any::<&str>(), any::<&Path>()));
    let _: Result<DeletedSnapshot> = output(Skledger::delete_snapshot(any::<&Skledger>(), any::<&str>(), any::<Who>()));
    let _: Result<FilePlan<ExportReport>> =
        output(Skledger::plan_snapshot_export(any::<&Skledger>(), any::<SnapshotExportRequest>()));
    let _: Result<FilePlan<ExportReport>> =
        output(Skledger::plan_attachment_export(any::<&Skledger>(), any::<&str>(), any::<&str>(), any::<&Path>()));
    let _: Result<StatusReport> = output(Skledger::status(any::<&Skledger>()));
    let _: Result<DriftReport> = output(Skledger::status_against(any::<&Skledger>(), any::<&str>()));
    let _: Result<SyncReport> = output(Skledger::sync(any::<&Skledger>()));
    let _: Result<TrustReport> = output(Skledger::list_trust(any::<&Skledger>()));
    let _: Result<TrustReport> = output(Skledger::verify_trust(any::<&Skledger>(), any::<Option<&str>>()));
    let _: Result<ScanReport> = output(Skledger::scan_for_threats(any::<&Skledger>(), any::<Option<&str>>()));
    let _: Result<Review> = output(Skledger::review(any::<&Skledger>(), any::<&str>()));
    let _: Result<UnpackBlobsReport> = output(Skledger::plan_unpack_blobs(any::<&Skledger>()));
    let _: Result<UnpackBlobsReport> = output(Skledger::unpack_blobs(any::<&Skledger>()));
    let _: Result<VerifyReport> = output(Skledger::verify(any::<&Skledger>(), any::<VerifyRequest>()));
    let _: Result<LossPlan> = output(Skledger::plan_accepting_loss(any::<&Skledger>(), any::<LossRequest>()));
    fn watch_takes(
        this: &Skledger,
        request: WatchRequest,
        on_recorded: impl Fn(Vec<Entry>) + Send + Sync + 'static,
        stop: impl Future<Output = ()> + Send,
    ) {
        let _: Result<WatchReport> = output(Skledger::watch(this, request, on_recorded, stop));
    }
    let _: Result<WatchUnit> = Skledger::watch_unit(any::<&Skledger>(), any::<&Path>());
    let _: Builder = Skledger::builder();
    fn with_observer_takes(this: &Skledger, observer: impl Fn(Event) + Send + Sync + 'static) {
        let _: Skledger = Skledger::with_observer(this, observer);
    }
    let _: Result<&Path> = Skledger::store_path(any::<&Skledger>());
    let _: Result<History> = output(Skledger::history(any::<&Skledger>()));
    let _: Result<EnforceReport> = output(Skledger::enforce(any::<&Skledger>()));
    let _: Result<Skledger> = output(Skledger::open());
}

use skledger::Actor as _;
use skledger::Agent as _;
use skledger::BucketGc as _;
use skledger::BundleKind as _;
use skledger::Candidate as _;
use skledger::Change as _;
use skledger::Check as _;
use skledger::CheckRecord as _;
use skledger::Conflict as _;
use skledger::Content as _;
use skledger::CoreError as _;
use skledger::Decision as _;
use skledger::DiffLine as _;
use skledger::Difference as _;
use skledger::Digest as _;
use skledger::Entry as _;
use skledger::EntryId as _;
use skledger::Event as _;
use skledger::Fault as _;
use skledger::FaultKind as _;
use skledger::FileDiff as _;
use skledger::Finding as _;
use skledger::Hasher as _;
use skledger::HookEvent as _;
use skledger::HookReply as _;
use skledger::HostReport as _;
use skledger::Hunk as _;
use skledger::Item as _;
use skledger::Learned as _;
use skledger::Level as _;
use skledger::Lock as _;
use skledger::Loss as _;
use skledger::MassDeletion as _;
use skledger::McpServer as _;
use skledger::NoMatch as _;
use skledger::Node as _;
use skledger::Omission as _;
use skledger::OmissionReason as _;
use skledger::Place as _;
use skledger::Plan as _;
use skledger::Proposal as _;
use skledger::ProposedChange as _;
use skledger::Pushed as _;
use skledger::Ref as _;
use skledger::RelPath as _;
use skledger::Release as _;
use skledger::Report as _;
use skledger::Role as _;
use skledger::Session as _;
use skledger::Signer as _;
use skledger::Skill as _;
use skledger::SkillSpec as _;
use skledger::SnapshotInfo as _;
use skledger::Source as _;
use skledger::Spec as _;
use skledger::Standing as _;
use skledger::Status as _;
use skledger::Step as _;
use skledger::Synced as _;
use skledger::Timestamp as _;
use skledger::Token as _;
use skledger::Tree as _;
use skledger::Verdict as _;
use skledger::action as _;
use skledger::backend as _;
use skledger::conformance as _;
use skledger::manifest_template as _;
use skledger::parse_duration as _;
use skledger::printable as _;
fn the_types_of_other_crates_are_the_same() {
    let _: ledger_agents::Agent = any::<skledger::Agent>();
    let _: ledger_agents::HookEvent = any::<skledger::HookEvent>();
    let _: ledger_agents::HookReply = any::<skledger::HookReply>();
    let _: ledger_bundle::BundleKind = any::<skledger::BundleKind>();
    let _: ledger_bundle::McpServer = any::<skledger::McpServer>();
    let _: ledger_bundle::Release = any::<skledger::Release>();
    let _: ledger_bundle::Signer = any::<skledger::Signer>();
    let _: ledger_bundle::SkillSpec = any::<skledger::SkillSpec>();
    let _: ledger_bundle::SnapshotInfo = any::<skledger::SnapshotInfo>();
    let _: ledger_bundle::Spec = any::<skledger::Spec>();
    let _: ledger_core::Actor = any::<skledger::Actor>();
    let _: ledger_core::Change = any::<skledger::Change>();
    let _: ledger_core::Conflict = any::<skledger::Conflict>();
    let _: ledger_core::Content = any::<skledger::Content>();
    let _: ledger_core::Decision = any::<skledger::Decision>();
    let _: ledger_core::DiffLine = any::<skledger::DiffLine>();
    let _: ledger_core::Digest = any::<skledger::Digest>();
    let _: ledger_core::Entry = any::<skledger::Entry>();
    let _: ledger_core::EntryId = any::<skledger::EntryId>();
    let _: ledger_core::Error = any::<skledger::CoreError>();
    let _: ledger_core::Event = any::<skledger::Event>();
    let _: ledger_core::Fault = any::<skledger::Fault>();
    let _: ledger_core::FaultKind = any::<skledger::FaultKind>();
    let _: ledger_core::FileDiff = any::<skledger::FileDiff>();
    let _: ledger_core::Hasher = any::<skledger::Hasher>();
    let _: ledger_core::Hunk = any::<skledger::Hunk>();
    let _: ledger_core::Item = any::<skledger::Item>();
    let _: ledger_core::Loss = any::<skledger::Loss>();
    let _: ledger_core::MassDeletion = any::<skledger::MassDeletion>();
    let _: ledger_core::NoMatch = any::<skledger::NoMatch>();
    let _: ledger_core::Node = any::<skledger::Node>();
    let _: ledger_core::Omission = any::<skledger::Omission>();
    let _: ledger_core::OmissionReason = any::<skledger::OmissionReason>();
    let _: ledger_core::Plan = any::<skledger::Plan>();
    let _: ledger_core::Pushed = any::<skledger::Pushed>();
    let _: ledger_core::Ref = any::<skledger::Ref>();
    let _: ledger_core::RelPath = any::<skledger::RelPath>();
    let _: ledger_core::Report = any::<skledger::Report>();
    let _: ledger_core::Session = any::<skledger::Session>();
    let _: ledger_core::Skill = any::<skledger::Skill>();
    let _: ledger_core::Step = any::<skledger::Step>();
    let _: ledger_core::Timestamp = any::<skledger::Timestamp>();
    let _: ledger_core::Token = any::<skledger::Token>();
    let _: ledger_core::Tree = any::<skledger::Tree>();
    let _: ledger_objstore::BucketGc = any::<skledger::BucketGc>();
    let _: ledger_objstore::Difference = any::<skledger::Difference>();
    let _: ledger_objstore::HostReport = any::<skledger::HostReport>();
    let _: ledger_objstore::Role = any::<skledger::Role>();
    let _: ledger_objstore::Synced = any::<skledger::Synced>();
    let _: ledger_review::Candidate = any::<skledger::Candidate>();
    let _: ledger_review::Check = any::<skledger::Check>();
    let _: ledger_review::CheckRecord = any::<skledger::CheckRecord>();
    let _: ledger_review::Finding = any::<skledger::Finding>();
    let _: ledger_review::Learned = any::<skledger::Learned>();
    let _: ledger_review::Level = any::<skledger::Level>();
    let _: ledger_review::Lock = any::<skledger::Lock>();
    let _: ledger_review::Place = any::<skledger::Place>();
    let _: ledger_review::Proposal = any::<skledger::Proposal>();
    let _: ledger_review::ProposedChange = any::<skledger::ProposedChange>();
    let _: ledger_review::Source = any::<skledger::Source>();
    let _: ledger_review::Standing = any::<skledger::Standing>();
    let _: ledger_review::Status = any::<skledger::Status>();
    let _: ledger_review::Verdict = any::<skledger::Verdict>();
}
