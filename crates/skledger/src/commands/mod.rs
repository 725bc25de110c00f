//! A file for each command that does not change the roots through a plan. Each has the command's
//! request, its report, and its methods on `Skledger`.

mod bundle;
mod calls;
mod check;
mod config;
mod diff;
mod doctor;
mod gc;
mod hermes;
mod hook_run;
mod hook_settings;
mod init;
mod inspect;
mod learn;
mod list;
mod log;
mod offload;
mod record;
mod recover;
mod redact;
mod remote;
mod root;
mod sessions;
mod skill;
mod snapshot;
mod snapshot_export;
mod status;
mod sync;
mod trust;
mod verify;
mod watch;

pub use bundle::{EvictReport, ListedRelease, LoadedRelease, PackReport, PublishReport, PublishRequest, RevertReport};
pub use calls::OpenCall;
pub use check::{CheckDetails, CheckReport, CheckRequest, ManifestReport, ValidateRequest};
pub use diff::{Comparison, DiffRequest, FilePatch};
pub use doctor::{DoctorReport, FixPlan, FixRequest};
pub use gc::{BucketGcReport, BucketGcRequest, GcReport};
pub use hermes::{HermesExportReport, HermesImportReport};
pub use hook_settings::{HookEdit, HookPlan, HookStatus};
pub use init::{InitReport, InitRequest};
pub use inspect::SkillDetails;
pub use learn::{LearnReport, LearnRequest};
pub use list::{DeletedSkills, ListedSkill};
pub use log::{FoundEntry, LogRequest};
pub use offload::{OffloadPlan, OffloadReport};
pub use record::{RecordReport, RecordRequest};
pub use recover::{RecoverReport, RecoverRequest};
pub use redact::{REDACTION_LIMITS, RedactPlan, RedactReport, RedactRequest};
pub use remote::RemoteReport;
pub use root::{AddRootReport, AddRootRequest, RootLocation};
pub use sessions::SessionsRequest;
pub use skill::{SkillChange, SkillReport, SkillRequest};
pub use snapshot::{
    DeletedSnapshot, SnapshotDetails, SnapshotImportRequest, SnapshotReport, SnapshotRequest, UnpackReport,
};
pub use snapshot_export::{ExportReport, SnapshotExportRequest, SnapshotFormat};
pub use status::{DriftReport, RemoteStatus, StatusReport};
pub use sync::{FleetReport, SyncReport};
pub use trust::{ScanReport, SkillFinding, TrustReport};
pub use verify::{LossPlan, LossReport, LossRequest, VerifyReport, VerifyRequest};
pub(crate) use watch::WATCHER_LOCK;
pub use watch::{WatchReport, WatchRequest, WatchUnit};
