//! What the methods of `Skledger` take.

use std::fmt::Debug;
use std::path::PathBuf;
use std::time::Duration;

use skledger::{
    Actor, AddRootRequest, ApproveRequest, BisectRequest, BucketGcRequest, ChangeRequest, Check, CheckRequest,
    DecideRequest, DiffRequest, Digest, FileRequest, FixRequest, FleetRequest, FollowRequest, InitRequest, Input,
    LearnRequest, LockRequest, LogRequest, LossRequest, PackOptions, PolicyRequest, PublishRequest, PullRequest,
    RecordRequest, RecoverRequest, RedactRequest, ReleaseKey, RemoteAddress, RestoreRequest, Role, RolloutRequest,
    SessionsRequest, SkillChange, SkillRequest, SnapshotExportRequest, SnapshotFormat, SnapshotImportRequest,
    SnapshotRequest, SnapshotRestoreRequest, Source, TrustAction, UndoOptions, UndoRequest, ValidateRequest,
    VerifyRequest, WatchRequest, Who,
};

use super::{any, output};

fn add_root_request_holds() {
    implement!(AddRootRequest => Clone + Debug + Send + Sync);
    let _: Option<String> = any::<AddRootRequest>().name;
    let _: bool = any::<AddRootRequest>().upload;
    let _: Option<PathBuf> = any::<AddRootRequest>().project;
    let _: Who = any::<AddRootRequest>().who;
    fn new_takes(folder: impl Into<PathBuf>) {
        let _: AddRootRequest = AddRootRequest::new(folder);
    }
}

fn approve_request_holds() {
    implement!(ApproveRequest => Clone + Debug + Send + Sync);
    let _: bool = any::<ApproveRequest>().verified_only;
    let _: Option<Source> = any::<ApproveRequest>().source;
    let _: bool = any::<ApproveRequest>().require_check;
    let _: Option<String> = any::<ApproveRequest>().root;
    let _: Option<String> = any::<ApproveRequest>().path;
    let _: Option<Digest> = any::<ApproveRequest>().expected_digest;
    let _: Who = any::<ApproveRequest>().who;
    let _: ApproveRequest = ApproveRequest::new(any::<&str>());
    implement!(ChangeRequest => From<ApproveRequest>);
}

fn bisect_request_holds() {
    implement!(BisectRequest => Clone + Debug + Send + Sync);
    let _: Option<String> = any::<BisectRequest>().good;
    let _: BisectRequest = BisectRequest::new(any::<&str>(), any::<Check>());
}

fn bucket_gc_request_holds() {
    implement!(BucketGcRequest => Clone + Debug + Default + Send + Sync);
    let _: bool = any::<BucketGcRequest>().trim;
}

fn change_request_holds() {
    implement!(ChangeRequest => Clone + Debug + From<ApproveRequest> + From<DecideRequest> + From<PullRequest> + From<RestoreRequest> + From<SnapshotRestoreRequest> + From<UndoRequest> + Send + Sync);
    let _ = ChangeRequest::Undo(any::<UndoRequest>());
    let _ = ChangeRequest::Restore(any::<RestoreRequest>());
    let _ = ChangeRequest::RestoreSnapshot(any::<SnapshotRestoreRequest>());
    let _ = ChangeRequest::Pull(any::<PullRequest>());
    let _ = ChangeRequest::Approve(any::<ApproveRequest>());
    let _ = ChangeRequest::Decide(any::<DecideRequest>());
}

fn check_request_holds() {
    implement!(CheckRequest => Clone + Debug + Send + Sync);
    let _: Option<String> = any::<CheckRequest>().skill;
    let _: Who = any::<CheckRequest>().who;
    let _: CheckRequest = CheckRequest::new(any::<Check>());
}

fn decide_request_holds() {
    implement!(DecideRequest => Clone + Debug + Send + Sync);
    let _: Who = any::<DecideRequest>().who;
    let _: DecideRequest = DecideRequest::new(any::<TrustAction>(), any::<&str>());
    implement!(ChangeRequest => From<DecideRequest>);
}

fn diff_request_holds() {
    implement!(DiffRequest => Clone + Debug + Default + Send + Sync);
    let _: Option<String> = any::<DiffRequest>().from;
    let _: Option<String> = any::<DiffRequest>().to;
    let _: Option<String> = any::<DiffRequest>().skill;
    let _: Option<String> = any::<DiffRequest>().root;
    let _: Option<PathBuf> = any::<DiffRequest>().path;
}

fn file_request_holds() {
    implement!(FileRequest => Clone + Debug + Send + Sync);
    let _: Option<PathBuf> = any::<FileRequest>().file;
    let _: FileRequest = FileRequest::new(any::<&str>());
}

fn fix_request_holds() {
    implement!(FixRequest => Clone + Debug + Send + Sync);
    let _: Who = any::<FixRequest>().who;
    fn new_takes(program: impl Into<PathBuf>) {
        let _: FixRequest = FixRequest::new(program);
    }
}

fn fleet_request_holds() {
    implement!(FleetRequest => Clone + Debug + Default + Send + Sync);
    let _: Option<Duration> = any::<FleetRequest>().stale;
    let _: Option<String> = any::<FleetRequest>().skill;
    let _: bool = any::<FleetRequest>().with_retired;
}

fn follow_request_holds() {
    implement!(FollowRequest => Clone + Debug + Send + Sync);
    let _: Option<String> = any::<FollowRequest>().channel;
    let _: Option<String> = any::<FollowRequest>().root;
    let _: bool = any::<FollowRequest>().stop;
    let _: Who = any::<FollowRequest>().who;
    let _: FollowRequest = FollowRequest::new(any::<&str>());
}

fn init_request_holds() {
    implement!(InitRequest => Clone + Debug + Default + Send + Sync);
    let _: Vec<PathBuf> = any::<InitRequest>().folders;
    let _: Option<PathBuf> = any::<InitRequest>().project;
    let _: bool = any::<InitRequest>().instructions;
    let _: Option<String> = any::<InitRequest>().host;
    let _: Option<RemoteAddress> = any::<InitRequest>().remote;
    let _: Option<PathBuf> = any::<InitRequest>().key;
    let _: Who = any::<InitRequest>().who;
}

fn learn_request_holds() {
    implement!(LearnRequest => Clone + Debug + Send + Sync);
    let _: bool = any::<LearnRequest>().again;
    let _: Who = any::<LearnRequest>().who;
    let _: LearnRequest = LearnRequest::new(any::<Input>());
}

fn lock_request_holds() {
    implement!(LockRequest => Clone + Debug + Default + Send + Sync);
    let _: Vec<String> = any::<LockRequest>().skills;
    let _: Vec<String> = any::<LockRequest>().roots;
    let _: Vec<String> = any::<LockRequest>().except;
    let _: Who = any::<LockRequest>().who;
    let _: LockRequest = LockRequest::skill(any::<&str>());
    let _: LockRequest = LockRequest::root(any::<&str>());
}

fn log_request_holds() {
    implement!(LogRequest => Clone + Debug + Default + Send + Sync);
    let _: Option<String> = any::<LogRequest>().skill;
    let _: Option<String> = any::<LogRequest>().root;
    let _: Option<PathBuf> = any::<LogRequest>().path;
    let _: Option<Actor> = any::<LogRequest>().actor;
    let _: Option<String> = any::<LogRequest>().agent;
    let _: Option<String> = any::<LogRequest>().action;
    let _: Option<String> = any::<LogRequest>().session;
    let _: bool = any::<LogRequest>().whole_session_id;
    let _: Option<String> = any::<LogRequest>().batch;
    let _: Option<String> = any::<LogRequest>().since;
    let _: Option<String> = any::<LogRequest>().until;
    let _: Option<String> = any::<LogRequest>().before;
    let _: Option<String> = any::<LogRequest>().grep;
    let _: bool = any::<LogRequest>().ignore_case;
    let _: Option<String> = any::<LogRequest>().host;
    let _: Option<usize> = any::<LogRequest>().limit;
}

fn loss_request_holds() {
    implement!(LossRequest => Clone + Debug + Send + Sync);
    let _: bool = any::<LossRequest>().remote;
    let _: LossRequest = LossRequest::new(any::<&str>());
}

fn pack_options_holds() {
    implement!(PackOptions => Clone + Debug + Default + Send + Sync);
    let _: Vec<String> = any::<PackOptions>().exclude;
    let _: bool = any::<PackOptions>().strict;
}

fn policy_request_holds() {
    implement!(PolicyRequest => Clone + Debug + Send + Sync);
    let _: Option<String> = any::<PolicyRequest>().url;
    let _: Option<bool> = any::<PolicyRequest>().put_if_absent;
    let _: PolicyRequest = PolicyRequest::new(any::<Role>());
    let _: PolicyRequest = PolicyRequest::for_this_host();
}

fn publish_request_holds() {
    implement!(PublishRequest => Clone + Debug + Send + Sync);
    let _: bool = any::<PublishRequest>().require_check;
    let _: PackOptions = any::<PublishRequest>().packing;
    let _: Option<String> = any::<PublishRequest>().channel;
    let _: Option<ReleaseKey> = any::<PublishRequest>().key;
    let _: Who = any::<PublishRequest>().who;
    fn new_takes(source: impl Into<PathBuf>, name: &str) {
        let _: PublishRequest = PublishRequest::new(source, name);
    }
}

fn pull_request_holds() {
    implement!(PullRequest => Clone + Debug + Send + Sync);
    let _: Option<String> = any::<PullRequest>().root;
    let _: Option<String> = any::<PullRequest>().channel;
    let _: bool = any::<PullRequest>().force;
    let _: Who = any::<PullRequest>().who;
    let _: PullRequest = PullRequest::new(any::<&str>());
    implement!(ChangeRequest => From<PullRequest>);
}

fn record_request_holds() {
    implement!(RecordRequest => Clone + Debug + Default + Send + Sync);
    let _: Vec<PathBuf> = any::<RecordRequest>().paths;
    let _: Who = any::<RecordRequest>().who;
    let _: RecordRequest = RecordRequest::by(any::<Who>());
}

fn recover_request_holds() {
    implement!(RecoverRequest => Clone + Debug + Send + Sync);
    let _: Option<String> = any::<RecoverRequest>().host;
    let _: bool = any::<RecoverRequest>().force;
    fn new_takes(address: RemoteAddress, into: impl Into<PathBuf>) {
        let _: RecoverRequest = RecoverRequest::new(address, into);
    }
}

fn redact_request_holds() {
    implement!(RedactRequest => Clone + Debug + Send + Sync);
    let _ = RedactRequest::Blob(any::<String>());
    let _ = RedactRequest::Path(any::<PathBuf>());
    let _ = RedactRequest::Containing(any::<Input>());
}

fn restore_request_holds() {
    implement!(RestoreRequest => Clone + Debug + Send + Sync);
    let _: Option<String> = any::<RestoreRequest>().at;
    let _: UndoOptions = any::<RestoreRequest>().options;
    let _: RestoreRequest = RestoreRequest::paths(any::<Vec<PathBuf>>());
    let _: RestoreRequest = RestoreRequest::skill(any::<&str>());
    let _: RestoreRequest = RestoreRequest::all();
    implement!(ChangeRequest => From<RestoreRequest>);
}

fn rollout_request_holds() {
    implement!(RolloutRequest => Clone + Debug + Send + Sync);
    let _: Option<String> = any::<RolloutRequest>().channel;
    let _: Option<ReleaseKey> = any::<RolloutRequest>().key;
    let _: Who = any::<RolloutRequest>().who;
    let _: RolloutRequest = RolloutRequest::new(any::<&str>());
}

fn sessions_request_holds() {
    implement!(SessionsRequest => Clone + Debug + Default + Send + Sync);
    let _: Option<String> = any::<SessionsRequest>().agent;
    let _: Option<usize> = any::<SessionsRequest>().limit;
}

fn skill_request_holds() {
    implement!(SkillRequest => Clone + Debug + Send + Sync);
    let _: Option<String> = any::<SkillRequest>().root;
    let _: bool = any::<SkillRequest>().strict;
    let _: Who = any::<SkillRequest>().who;
    let _: SkillRequest = SkillRequest::new(any::<&str>(), any::<SkillChange>());
}

fn snapshot_export_request_holds() {
    implement!(SnapshotExportRequest => Clone + Debug + Send + Sync);
    let _: SnapshotFormat = any::<SnapshotExportRequest>().format;
    let _: bool = any::<SnapshotExportRequest>().redact_env;
    fn new_takes(name: &str, file: impl Into<PathBuf>) {
        let _: SnapshotExportRequest = SnapshotExportRequest::new(name, file);
    }
}

fn snapshot_import_request_holds() {
    implement!(SnapshotImportRequest => Clone + Debug + Send + Sync);
    let _: Option<String> = any::<SnapshotImportRequest>().name;
    let _: Who = any::<SnapshotImportRequest>().who;
    fn new_takes(file: impl Into<PathBuf>) {
        let _: SnapshotImportRequest = SnapshotImportRequest::new(file);
    }
}

fn snapshot_request_holds() {
    implement!(SnapshotRequest => Clone + Debug + Send + Sync);
    let _: Option<Input> = any::<SnapshotRequest>().metadata;
    let _: Vec<(String, Input)> = any::<SnapshotRequest>().attachments;
    let _: Who = any::<SnapshotRequest>().who;
    let _: SnapshotRequest = SnapshotRequest::new(any::<&str>());
}

fn snapshot_restore_request_holds() {
    implement!(SnapshotRestoreRequest => Clone + Debug + Send + Sync);
    let _: Option<String> = any::<SnapshotRestoreRequest>().root;
    let _: UndoOptions = any::<SnapshotRestoreRequest>().options;
    let _: SnapshotRestoreRequest = SnapshotRestoreRequest::new(any::<&str>());
    implement!(ChangeRequest => From<SnapshotRestoreRequest>);
}

fn undo_options_holds() {
    implement!(UndoOptions => Clone + Debug + Default + Send + Sync);
    let _: Vec<PathBuf> = any::<UndoOptions>().paths;
    let _: bool = any::<UndoOptions>().force;
    let _: bool = any::<UndoOptions>().exact;
    let _: bool = any::<UndoOptions>().skip_missing;
    let _: bool = any::<UndoOptions>().with_git;
    let _: Option<Digest> = any::<UndoOptions>().expected_plan;
    let _: Who = any::<UndoOptions>().who;
}

fn undo_request_holds() {
    implement!(UndoRequest => Clone + Debug + Send + Sync);
    let _: bool = any::<UndoRequest>().only_deletions;
    let _: bool = any::<UndoRequest>().only_certain;
    let _: UndoOptions = any::<UndoRequest>().options;
    fn entries_takes(ids: impl IntoIterator<Item = impl ToString>) {
        let _: UndoRequest = UndoRequest::entries(ids);
    }
    let _: UndoRequest = UndoRequest::session(any::<&str>());
    let _: UndoRequest = UndoRequest::session_starting_with(any::<&str>());
    let _: UndoRequest = UndoRequest::last_session(any::<Option<&str>>());
    let _: UndoRequest = UndoRequest::batch(any::<&str>());
    implement!(ChangeRequest => From<UndoRequest>);
}

fn validate_request_holds() {
    implement!(ValidateRequest => Clone + Debug + Send + Sync);
    let _: Option<PathBuf> = any::<ValidateRequest>().root;
    let _: bool = any::<ValidateRequest>().template;
    fn new_takes(manifest: impl Into<PathBuf>) {
        let _: ValidateRequest = ValidateRequest::new(manifest);
    }
}

fn verify_request_holds() {
    implement!(VerifyRequest => Clone + Debug + Default + Send + Sync);
    let _: bool = any::<VerifyRequest>().repair;
    let _: bool = any::<VerifyRequest>().remote;
}

fn watch_request_holds() {
    implement!(WatchRequest => Clone + Debug + Default + Send + Sync);
    let _: Duration = any::<WatchRequest>().debounce;
    let _: Duration = any::<WatchRequest>().interval;
    let _: Who = any::<WatchRequest>().who;
}
