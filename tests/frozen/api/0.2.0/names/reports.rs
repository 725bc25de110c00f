//! The reports and plans that the methods of `Skledger` give.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

use futures::stream::BoxStream;
use serde::Serialize;
use serde_json::Value;
use skledger::{
    AddRootReport, BisectReport, BucketGc, BucketGcReport, BundleKind, ChangePlan, ChangeReport, CheckReport, Digest,
    DoctorReport, DriftReport, EnforceReport, Entry, EntryId, Error, EvictReport, ExportReport, Fault, FileDiff,
    FilePlan, FixPlan, FleetReport, FollowReport, Gap, GcReport, HermesExportReport, HermesImportReport, History,
    HookEdit, HookPlan, HostReport, InitReport, LargeFile, LearnReport, Learned, Lock, LockReport, Loss, LossPlan,
    LossReport, ManifestReport, MassDeletion, OffloadPlan, OffloadReport, PackReport, Plan, PolicyReport,
    PublishReport, PulledRelease, RecordReport, RecoverReport, RedactPlan, RedactReport, Release, RemoteReport,
    RemoteStatus, Report, Result, RetireReport, RevertReport, Review, RootSummary, ScanReport, SkillFinding,
    SkillReport, SnapshotInfo, SnapshotReport, SparedFile, Spec, Standing, Status, StatusReport, StoreSize, SyncReport,
    Synced, TakenBack, TriedVersion, TrustReport, UnpackBlobsReport, UnpackReport, VerifyReport, WatchReport, Who,
    WithdrawReport,
};

use super::{any, output};

fn add_root_report_holds() {
    implement!(AddRootReport => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<AddRootReport>().name;
    let _: PathBuf = any::<AddRootReport>().path;
    let _: Vec<Entry> = any::<AddRootReport>().entries;
    let _: bool = any::<AddRootReport>().local;
    let _: Vec<String> = any::<AddRootReport>().files;
    let _: bool = any::<AddRootReport>().is_newly_adopted;
    let _: usize = any::<AddRootReport>().skills;
    let _: Vec<String> = any::<AddRootReport>().warnings;
    let _: Vec<Error> = any::<AddRootReport>().failures;
}

fn bisect_report_holds() {
    implement!(BisectReport => Clone + Debug + Send + Serialize + Sync);
    let _: Option<EntryId> = any::<BisectReport>().first_bad;
    let _: usize = any::<BisectReport>().runs;
    let _: Vec<Entry> = any::<BisectReport>().suspects;
    let _: Vec<TriedVersion> = any::<BisectReport>().tried;
    let _: Vec<TriedVersion> = any::<BisectReport>().skipped;
    let _: String = any::<BisectReport>().output;
    let _: Option<Error> = any::<BisectReport>().failure;
}

fn bucket_gc_report_holds() {
    implement!(BucketGcReport => Clone + Debug + Send + Serialize + Sync);
    let _: BucketGc = any::<BucketGcReport>().blobs;
    let _: Option<usize> = any::<BucketGcReport>().trimmed_entries;
}

fn change_plan_holds() {
    implement!(ChangePlan => Debug + Send + Serialize + Sync);
    let _: ChangeReport = any::<ChangePlan>().report;
    let _: History = any::<ChangePlan>().history;
    let _: Option<&Error> = ChangePlan::failure(any::<&ChangePlan>());
    let _: BoxStream<'static, Result<FileDiff>> = ChangePlan::diffs(any::<&ChangePlan>());
    let _: Result<ChangeReport> = output(ChangePlan::carry_out(any::<ChangePlan>()));
}

fn change_report_holds() {
    implement!(ChangeReport => Clone + Debug + Send + Serialize + Sync);
    let _: Vec<Entry> = any::<ChangeReport>().entries;
    let _: Plan = any::<ChangeReport>().plan;
    let _: Option<String> = any::<ChangeReport>().heading;
    let _: Option<Review> = any::<ChangeReport>().review;
    let _: Option<PulledRelease> = any::<ChangeReport>().pulled;
    let _: Vec<String> = any::<ChangeReport>().warnings;
    let _: bool = ChangeReport::is_complete(any::<&ChangeReport>());
}

fn check_report_holds() {
    implement!(CheckReport => Clone + Debug + Send + Serialize + Sync);
    let _: PathBuf = any::<CheckReport>().manifest;
    let _: Status = any::<CheckReport>().status;
    let _: Option<EntryId> = any::<CheckReport>().entry;
    let _: Value = any::<CheckReport>().exit_status;
}

fn doctor_report_holds() {
    implement!(DoctorReport => Clone + Debug + Send + Serialize + Sync);
    let _: Vec<Gap> = any::<DoctorReport>().gaps;
    let _: bool = any::<DoctorReport>().watcher;
    let _: Vec<String> = any::<DoctorReport>().notes;
    let _: Vec<String> = any::<DoctorReport>().fixed;
    let _: bool = any::<DoctorReport>().can_fix_any;
    let _: Vec<String> = any::<DoctorReport>().warnings;
    let _: Vec<Error> = any::<DoctorReport>().failures;
}

fn drift_report_holds() {
    implement!(DriftReport => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<DriftReport>().against;
    let _: Vec<Entry> = any::<DriftReport>().pending;
}

fn enforce_report_holds() {
    implement!(EnforceReport => Clone + Debug + Default + Send + Serialize + Sync);
    let _: Vec<Entry> = any::<EnforceReport>().entries;
    let _: Vec<TakenBack> = any::<EnforceReport>().taken_back;
    let _: Vec<SparedFile> = any::<EnforceReport>().spared;
    let _: Vec<Gap> = any::<EnforceReport>().gaps;
    let _: Vec<String> = any::<EnforceReport>().warnings;
    let _: Vec<Error> = any::<EnforceReport>().failures;
}

fn evict_report_holds() {
    implement!(EvictReport => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<EvictReport>().name;
}

fn export_report_holds() {
    implement!(ExportReport => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<ExportReport>().name;
    let _: PathBuf = any::<ExportReport>().file;
    let _: Vec<String> = any::<ExportReport>().warnings;
}

fn file_plan_holds() {
    implement!(FilePlan<u8> => Debug + Send + Sync);
    let _: u8 = any::<FilePlan<u8>>().report;
    let _: Option<&Path> = FilePlan::overwrites(any::<&FilePlan<u8>>());
    let _: Result<u8> = output(FilePlan::carry_out(any::<FilePlan<u8>>()));
}

fn fix_plan_holds() {
    implement!(FixPlan => Debug + Send + Serialize + Sync);
    let _: DoctorReport = any::<FixPlan>().report;
    let _: Vec<String> = any::<FixPlan>().fixes;
    let _: Result<DoctorReport> = output(FixPlan::carry_out(any::<FixPlan>()));
}

fn fleet_report_holds() {
    implement!(FleetReport => Clone + Debug + Send + Serialize + Sync);
    let _: Vec<HostReport> = any::<FleetReport>().hosts;
    let _: String = any::<FleetReport>().own_host;
    let _: usize = any::<FleetReport>().retired;
    let _: Vec<String> = any::<FleetReport>().warnings;
    let _: Option<Error> = any::<FleetReport>().failure;
}

fn follow_report_holds() {
    implement!(FollowReport => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<FollowReport>().name;
    let _: bool = any::<FollowReport>().following;
    let _: String = any::<FollowReport>().channel;
    let _: Vec<String> = any::<FollowReport>().warnings;
}

fn gc_report_holds() {
    implement!(GcReport => Clone + Debug + Send + Serialize + Sync);
    let _: bool = any::<GcReport>().dry_run;
    let _: u64 = any::<GcReport>().bytes_freed;
    let _: usize = any::<GcReport>().blobs;
    let _: usize = any::<GcReport>().packed_blobs;
    let _: u64 = any::<GcReport>().packed_from_bytes;
    let _: Option<u64> = any::<GcReport>().packed_to_bytes;
    let _: usize = any::<GcReport>().compacted_rows;
    let _: usize = any::<GcReport>().dropped_entries;
    let _: Option<String> = any::<GcReport>().dropped_through;
    let _: Vec<Fault> = any::<GcReport>().blocked_by;
    let _: Vec<Loss> = any::<GcReport>().unaccepted;
    let _: Vec<Entry> = any::<GcReport>().last_dropped;
    let _: bool = any::<GcReport>().is_empty;
    let _: bool = any::<GcReport>().deletes_from_packs;
    let _: Vec<String> = any::<GcReport>().warnings;
    let _: Option<Error> = any::<GcReport>().failure;
}

fn hermes_export_report_holds() {
    implement!(HermesExportReport => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<HermesExportReport>().root;
    let _: usize = any::<HermesExportReport>().rows;
    let _: usize = any::<HermesExportReport>().missing_blobs;
}

fn hermes_import_report_holds() {
    implement!(HermesImportReport => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<HermesImportReport>().root;
    let _: usize = any::<HermesImportReport>().imported;
    let _: BTreeMap<String, usize> = any::<HermesImportReport>().problems;
    let _: Vec<Entry> = any::<HermesImportReport>().entries;
    let _: Vec<String> = any::<HermesImportReport>().warnings;
    let _: Vec<Error> = any::<HermesImportReport>().failures;
}

fn hook_plan_holds() {
    implement!(HookPlan => Debug + Send + Serialize + Sync);
    let _: Vec<HookEdit> = any::<HookPlan>().edits;
    let _: Vec<Error> = any::<HookPlan>().failures;
    let _: Vec<String> = any::<HookPlan>().warnings;
    fn texts_takes(this: &HookPlan) {
        fn takes<'a>(_: impl Iterator<Item = (&'a HookEdit, &'a str, &'a str)>) {}
        takes(HookPlan::texts(this));
    }
    let _: Result<Vec<HookEdit>> = output(HookPlan::carry_out(any::<HookPlan>()));
}

fn init_report_holds() {
    implement!(InitReport => Clone + Debug + Send + Serialize + Sync);
    let _: PathBuf = any::<InitReport>().store;
    let _: Vec<RootSummary> = any::<InitReport>().roots;
    let _: Vec<Entry> = any::<InitReport>().entries;
    let _: String = any::<InitReport>().host;
    let _: u64 = any::<InitReport>().continued;
    let _: Option<Synced> = any::<InitReport>().synced;
    let _: usize = any::<InitReport>().imported;
    let _: Vec<String> = any::<InitReport>().warnings;
    let _: Vec<Error> = any::<InitReport>().failures;
}

fn learn_report_holds() {
    implement!(LearnReport => Debug + Send + Serialize + Sync);
    let _: Learned = any::<LearnReport>().learned;
    let _: usize = any::<LearnReport>().messages_in_transcript;
}

fn lock_report_holds() {
    implement!(LockReport => Clone + Debug + Send + Serialize + Sync);
    let _: Vec<Entry> = any::<LockReport>().entries;
    let _: Vec<Lock> = any::<LockReport>().locks;
    let _: Vec<String> = any::<LockReport>().approved;
    let _: Vec<String> = any::<LockReport>().accepted_deletions;
    let _: Vec<String> = any::<LockReport>().warnings;
}

fn loss_plan_holds() {
    implement!(LossPlan => Debug + Send + Sync);
    let _: Loss = any::<LossPlan>().loss;
    let _: Result<LossReport> = output(LossPlan::carry_out(any::<LossPlan>()));
}

fn loss_report_holds() {
    implement!(LossReport => Clone + Debug + Send + Serialize + Sync);
    let _: Vec<Entry> = any::<LossReport>().entries;
    let _: Vec<String> = any::<LossReport>().warnings;
}

fn manifest_report_holds() {
    implement!(ManifestReport => Clone + Debug + Send + Serialize + Sync);
    let _: bool = any::<ManifestReport>().valid;
    let _: bool = any::<ManifestReport>().template;
    let _: u64 = any::<ManifestReport>().version;
    let _: Vec<&'static str> = any::<ManifestReport>().limits;
}

fn offload_plan_holds() {
    implement!(OffloadPlan => Debug + Send + Serialize + Sync);
    let _: OffloadReport = any::<OffloadPlan>().report;
    let _: Result<OffloadReport> = output(OffloadPlan::carry_out(any::<OffloadPlan>()));
}

fn offload_report_holds() {
    implement!(OffloadReport => Clone + Debug + Send + Serialize + Sync);
    let _: bool = any::<OffloadReport>().dry_run;
    let _: usize = any::<OffloadReport>().blobs;
    let _: u64 = any::<OffloadReport>().bytes_freed;
}

fn pack_report_holds() {
    implement!(PackReport => Clone + Debug + Send + Serialize + Sync);
    let _: PathBuf = any::<PackReport>().file;
    let _: Digest = any::<PackReport>().sha256;
    let _: BundleKind = any::<PackReport>().kind;
    let _: Option<String> = any::<PackReport>().name;
    let _: Spec = any::<PackReport>().spec;
    let _: Vec<String> = any::<PackReport>().warnings;
}

fn policy_report_holds() {
    implement!(PolicyReport => Clone + Debug + Send + Serialize + Sync);
    let _: Value = any::<PolicyReport>().policy;
    let _: Vec<String> = any::<PolicyReport>().warnings;
}

fn publish_report_holds() {
    implement!(PublishReport => Clone + Debug + Send + Serialize + Sync);
    let _: Release = any::<PublishReport>().release;
    let _: bool = any::<PublishReport>().is_new;
    let _: Spec = any::<PublishReport>().spec;
    let _: Vec<String> = any::<PublishReport>().warnings;
}

fn record_report_holds() {
    implement!(RecordReport => Clone + Debug + Send + Serialize + Sync);
    let _: Vec<Entry> = any::<RecordReport>().entries;
    let _: Vec<String> = any::<RecordReport>().warnings;
    let _: Vec<Error> = any::<RecordReport>().failures;
}

fn recover_report_holds() {
    implement!(RecoverReport => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<RecoverReport>().host;
    let _: Vec<RootSummary> = any::<RecoverReport>().roots;
    let _: u64 = any::<RecoverReport>().entries;
    let _: Vec<String> = any::<RecoverReport>().not_recovered;
    let _: String = any::<RecoverReport>().new_host;
    let _: Vec<String> = any::<RecoverReport>().warnings;
    let _: Option<Error> = any::<RecoverReport>().failure;
}

fn redact_plan_holds() {
    implement!(RedactPlan => Debug + Send + Serialize + Sync);
    let _: RedactReport = any::<RedactPlan>().report;
    fn contents_takes(this: &RedactPlan) {
        fn takes<'a>(_: impl Iterator<Item = (Digest, Vec<&'a str>)>) {}
        takes(RedactPlan::contents(this));
    }
    let _: Result<RedactReport> = output(RedactPlan::carry_out(any::<RedactPlan>(), any::<Who>()));
}

fn redact_report_holds() {
    implement!(RedactReport => Clone + Debug + Send + Serialize + Sync);
    let _: Vec<Entry> = any::<RedactReport>().entries;
    let _: Vec<Digest> = any::<RedactReport>().blobs;
    let _: bool = any::<RedactReport>().has_remote;
    let _: bool = any::<RedactReport>().is_erased_from_remote;
    let _: Vec<String> = any::<RedactReport>().warnings;
    let _: Option<Error> = any::<RedactReport>().failure;
}

fn remote_report_holds() {
    implement!(RemoteReport => Clone + Debug + Send + Serialize + Sync);
    let _: Option<String> = any::<RemoteReport>().url;
    let _: String = any::<RemoteReport>().host;
    let _: Option<String> = any::<RemoteReport>().region;
    let _: Option<String> = any::<RemoteReport>().key;
    let _: bool = any::<RemoteReport>().read_only;
    let _: usize = any::<RemoteReport>().fetched_back;
    let _: Vec<String> = any::<RemoteReport>().warnings;
}

fn retire_report_holds() {
    implement!(RetireReport => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<RetireReport>().host;
    let _: Vec<Entry> = any::<RetireReport>().entries;
}

fn revert_report_holds() {
    implement!(RevertReport => Clone + Debug + Send + Serialize + Sync);
    let _: Release = any::<RevertReport>().current;
    let _: Release = any::<RevertReport>().reverted;
}

fn scan_report_holds() {
    implement!(ScanReport => Clone + Debug + Send + Serialize + Sync);
    let _: Vec<SkillFinding> = any::<ScanReport>().findings;
    let _: Vec<Standing> = any::<ScanReport>().skills;
    let _: Option<Error> = any::<ScanReport>().failure;
    let _: Value = ScanReport::to_sarif(any::<&ScanReport>());
}

fn skill_report_holds() {
    implement!(SkillReport => Clone + Debug + Send + Serialize + Sync);
    let _: Vec<Entry> = any::<SkillReport>().entries;
    let _: bool = any::<SkillReport>().recorded;
    let _: Vec<String> = any::<SkillReport>().warnings;
}

fn snapshot_report_holds() {
    implement!(SnapshotReport => Clone + Debug + Send + Serialize + Sync);
    let _: SnapshotInfo = any::<SnapshotReport>().info;
    let _: Vec<Entry> = any::<SnapshotReport>().entries;
    let _: Vec<String> = any::<SnapshotReport>().warnings;
}

fn status_report_holds() {
    implement!(StatusReport => Clone + Debug + Send + Serialize + Sync);
    let _: PathBuf = any::<StatusReport>().store;
    let _: Vec<RootSummary> = any::<StatusReport>().roots;
    let _: Vec<Entry> = any::<StatusReport>().pending;
    let _: Vec<Lock> = any::<StatusReport>().locks;
    let _: usize = any::<StatusReport>().proposals;
    let _: Option<RemoteStatus> = any::<StatusReport>().remote;
    let _: Option<StoreSize> = any::<StatusReport>().size;
    let _: Vec<LargeFile> = any::<StatusReport>().large_files;
    let _: Vec<Gap> = any::<StatusReport>().gaps;
    let _: bool = any::<StatusReport>().watcher;
    let _: Vec<String> = any::<StatusReport>().notes;
    let _: Vec<MassDeletion> = any::<StatusReport>().alarms;
    let _: Vec<String> = any::<StatusReport>().warnings;
    let _: Vec<Error> = any::<StatusReport>().failures;
}

fn sync_report_holds() {
    implement!(SyncReport => Clone + Debug + Send + Serialize + Sync);
    let _: Synced = any::<SyncReport>().synced;
    let _: String = any::<SyncReport>().host;
    let _: Vec<String> = any::<SyncReport>().warnings;
    let _: Option<Error> = any::<SyncReport>().failure;
}

fn trust_report_holds() {
    implement!(TrustReport => Clone + Debug + Send + Serialize + Sync);
    let _: Vec<Standing> = any::<TrustReport>().skills;
    let _: Option<Error> = any::<TrustReport>().failure;
    fn unapproved_takes(this: &TrustReport) {
        fn takes<'a>(_: impl Iterator<Item = &'a Standing>) {}
        takes(TrustReport::unapproved(this));
    }
}

fn unpack_blobs_report_holds() {
    implement!(UnpackBlobsReport => Clone + Debug + Send + Serialize + Sync);
    let _: bool = any::<UnpackBlobsReport>().dry_run;
    let _: usize = any::<UnpackBlobsReport>().blobs;
    let _: u64 = any::<UnpackBlobsReport>().bytes;
    let _: u64 = any::<UnpackBlobsReport>().format;
    let _: Option<String> = any::<UnpackBlobsReport>().format_needed_for;
    let _: Vec<String> = any::<UnpackBlobsReport>().warnings;
    let _: Option<Error> = any::<UnpackBlobsReport>().failure;
}

fn unpack_report_holds() {
    implement!(UnpackReport => Clone + Debug + Send + Serialize + Sync);
    let _: Vec<Entry> = any::<UnpackReport>().entries;
    let _: Vec<PathBuf> = any::<UnpackReport>().folders;
}

fn verify_report_holds() {
    implement!(VerifyReport => Clone + Debug + Send + Serialize + Sync);
    let _: Report = any::<VerifyReport>().found;
    let _: Vec<String> = any::<VerifyReport>().warnings;
    let _: Option<Error> = any::<VerifyReport>().failure;
}

fn watch_report_holds() {
    implement!(WatchReport => Clone + Debug + Send + Serialize + Sync);
    let _: usize = any::<WatchReport>().recorded;
}

fn withdraw_report_holds() {
    implement!(WithdrawReport => Clone + Debug + Send + Serialize + Sync);
    let _: Release = any::<WithdrawReport>().release;
    let _: Vec<(String, Option<Release>)> = any::<WithdrawReport>().moved;
}
