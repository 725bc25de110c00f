//! The other types of the crate `skledger`.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use futures::stream::BoxStream;
use ledger_agents::SettingsError;
use serde::Serialize;
use serde_json::Value;
use skledger::{
    Actor, Agent, BlameNote, BlamedLine, ChangeReport, CheckDetails, CheckRecord, Comparison, Content, CoreError,
    DeletedSkills, DeletedSnapshot, Digest, Entry, EntryId, Error, ErrorKind, FileDiff, FilePatch, FileVersion,
    Finding, FoundEntry, Gap, GapCode, History, HookEdit, HookStatus, Input, Item, LargeFile, ListedRelease,
    ListedSkill, LoadedRelease, NewEntries, OpenCall, ProposedChange, PulledRelease, RecordReport, RelPath, Release,
    ReleaseKey, RemoteAddress, RemoteStatus, Result, Review, RootLocation, RootSummary, Signer, Skill, SkillChange,
    SkillDetails, SkillFinding, SnapshotDetails, SnapshotFormat, SnapshotInfo, SparedFile, Spec, Standing, StoreSize,
    TakenBack, Timestamp, TrialVerdict, TriedVersion, TrustAction, WatchUnit, Who,
};

use super::{any, output};

fn blame_note_holds() {
    implement!(BlameNote => Copy + Debug + Eq + Send + Serialize + Sync);
    let _ = BlameNote::Unrecorded;
    let _ = BlameNote::Baseline;
    let _ = BlameNote::Trimmed;
    let _ = BlameNote::OrEarlier;
}

fn blamed_line_holds() {
    implement!(BlamedLine => Clone + Debug + Send + Serialize + Sync);
    let _: usize = any::<BlamedLine>().line;
    let _: String = any::<BlamedLine>().text;
    let _: Option<EntryId> = any::<BlamedLine>().id;
    let _: Actor = any::<BlamedLine>().actor;
    let _: Option<String> = any::<BlamedLine>().ts;
    let _: Option<String> = any::<BlamedLine>().agent;
    let _: Option<String> = any::<BlamedLine>().session;
    let _: bool = any::<BlamedLine>().uncertain;
    let _: Option<BlameNote> = any::<BlamedLine>().note;
}

fn check_details_holds() {
    implement!(CheckDetails => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<CheckDetails>().manifest;
    let _: String = any::<CheckDetails>().stdout;
    let _: String = any::<CheckDetails>().stderr;
    let _: BTreeMap<String, Digest> = any::<CheckDetails>().results;
}

fn comparison_holds() {
    implement!(Comparison => Clone + Debug + Send + Serialize + Sync);
    let _: Vec<Entry> = any::<Comparison>().changes;
    let _: Vec<Entry> = any::<Comparison>().causes;
    let _: bool = any::<Comparison>().has_earlier_causes;
    let _: Vec<String> = any::<Comparison>().other_differences;
    let _: History = any::<Comparison>().history;
}

fn deleted_skills_holds() {
    implement!(DeletedSkills => Clone + Debug + Send + Serialize + Sync);
    let _: Vec<ListedSkill> = any::<DeletedSkills>().skills;
    let _: Vec<Entry> = any::<DeletedSkills>().pending;
}

fn deleted_snapshot_holds() {
    implement!(DeletedSnapshot => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<DeletedSnapshot>().name;
    let _: Vec<Entry> = any::<DeletedSnapshot>().entries;
}

fn error_holds() {
    implement!(Error => Clone + Debug + Display + From<CoreError> + From<SettingsError> + Send + Serialize + Sync + std::error::Error);
    let _: ErrorKind = Error::kind(any::<&Error>());
    let _: Option<&str> = Error::hint(any::<&Error>());
    let _: &[String] = Error::candidates(any::<&Error>());
    let _: Option<&ChangeReport> = Error::report(any::<&Error>());
}

fn error_kind_holds() {
    implement!(ErrorKind => Copy + Debug + Eq + Hash + Send + Sync);
    let _ = ErrorKind::NoStore;
    let _ = ErrorKind::NoRemote;
    let _ = ErrorKind::NotFound;
    let _ = ErrorKind::Ambiguous;
    let _ = ErrorKind::Conflict;
    let _ = ErrorKind::StalePlan;
    let _ = ErrorKind::Changed;
    let _ = ErrorKind::Incomplete;
    let _ = ErrorKind::NeedsConsent;
    let _ = ErrorKind::Cancelled;
    let _ = ErrorKind::Locked;
    let _ = ErrorKind::Offline;
    let _ = ErrorKind::Denied;
    let _ = ErrorKind::DiskFull;
    let _ = ErrorKind::Storage;
    let _ = ErrorKind::Damaged;
    let _ = ErrorKind::Redacted;
    let _ = ErrorKind::Disabled;
    let _ = ErrorKind::NewerFormat;
    let _ = ErrorKind::Blocked;
    let _ = ErrorKind::Unapproved;
    let _ = ErrorKind::CheckNeeded;
    let _ = ErrorKind::Untrusted;
    let _ = ErrorKind::Usage;
    let _ = ErrorKind::Invalid;
    let _: &'static str = ErrorKind::code(any::<ErrorKind>());
}

fn file_patch_holds() {
    implement!(FilePatch => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<FilePatch>().root;
    let _: String = any::<FilePatch>().skill;
    let _: String = any::<FilePatch>().path;
    let _: Option<Item> = any::<FilePatch>().before;
    let _: Option<Item> = any::<FilePatch>().after;
    let _: String = any::<FilePatch>().patch;
}

fn file_version_holds() {
    implement!(FileVersion => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<FileVersion>().root;
    let _: RelPath = any::<FileVersion>().path;
    let _: Digest = any::<FileVersion>().sha256;
    let _: Bytes = any::<FileVersion>().bytes;
}

fn found_entry_holds() {
    implement!(FoundEntry => Clone + Debug + Send + Serialize + Sync);
    let _: Entry = any::<FoundEntry>().entry;
    let _: History = any::<FoundEntry>().history;
}

fn gap_holds() {
    implement!(Gap => Clone + Debug + Eq + Send + Serialize + Sync);
    let _: GapCode = any::<Gap>().code;
    let _: PathBuf = any::<Gap>().path;
    let _: String = any::<Gap>().problem;
    let _: String = any::<Gap>().fix;
}

fn gap_code_holds() {
    implement!(GapCode => Copy + Debug + Eq + Send + Serialize + Sync);
    let _ = GapCode::RecordingOff;
    let _ = GapCode::UntrackedFolder;
    let _ = GapCode::UntrackedLink;
    let _ = GapCode::NotSearched;
    let _ = GapCode::RootBypassed;
    let _ = GapCode::RootUnreadable;
    let _ = GapCode::RootLost;
    let _ = GapCode::AdoptionUnfinished;
    let _ = GapCode::SkippedFile;
    let _ = GapCode::HookMissing;
    let _ = GapCode::HookDisabled;
    let _ = GapCode::HookOutdated;
    let _ = GapCode::HookProgramGone;
    let _ = GapCode::HookUnreadable;
    let _ = GapCode::NoWatcher;
    let _ = GapCode::SyncFailing;
    let _ = GapCode::StreamDamaged;
    let _ = GapCode::RedactionWaiting;
    let _ = GapCode::NotifyFailing;
    let _ = GapCode::LearnFailing;
    let _ = GapCode::LockNotEnforced;
    let _ = GapCode::LockChangedByGit;
    let _ = GapCode::LockContested;
    let _ = GapCode::LockUnenforceable;
    let _ = GapCode::BlockedSkillLive;
}

fn history_holds() {
    implement!(History => Clone + Debug + Send + Sync);
    let _: &str = History::host(any::<&History>());
    let _: bool = History::is_own(any::<&History>());
    let _: &[String] = History::roots(any::<&History>());
    let _: Timestamp = History::now(any::<&History>());
    let _: BoxStream<'static, Result<FileDiff>> = History::diffs(any::<&History>(), any::<Entry>());
    let _: Result<Content> = output(History::file(any::<&History>(), any::<Digest>()));
}

fn hook_edit_holds() {
    implement!(HookEdit => Clone + Debug + Send + Serialize + Sync);
    let _: Agent = any::<HookEdit>().agent;
    let _: PathBuf = any::<HookEdit>().file;
    let _: bool = any::<HookEdit>().changed;
}

fn hook_status_holds() {
    implement!(HookStatus => Clone + Debug + Send + Serialize + Sync);
    let _: Agent = any::<HookStatus>().agent;
    let _: PathBuf = any::<HookStatus>().file;
    let _: Option<bool> = any::<HookStatus>().installed;
    let _: bool = any::<HookStatus>().has_plugin;
    let _: Option<String> = any::<HookStatus>().problem;
    let _: Option<String> = any::<HookStatus>().last_fired;
}

fn input_holds() {
    implement!(Input => Clone + Debug + From<&'static Path> + From<&'static str> + Send + Sync);
    let _ = Input::Bytes(any::<Vec<u8>>());
    let _ = Input::File(any::<PathBuf>());
    let _ = Input::Stdin;
}

fn large_file_holds() {
    implement!(LargeFile => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<LargeFile>().root;
    let _: String = any::<LargeFile>().path;
    let _: usize = any::<LargeFile>().versions;
    let _: u64 = any::<LargeFile>().bytes_here;
    let _: u64 = any::<LargeFile>().bytes_in_bucket;
    let _: String = any::<LargeFile>().ignore;
}

fn listed_release_holds() {
    implement!(ListedRelease => Clone + Debug + Send + Serialize + Sync);
    let _: Release = any::<ListedRelease>().release;
    let _: Vec<String> = any::<ListedRelease>().installed_in;
}

fn listed_skill_holds() {
    implement!(ListedSkill => Clone + Debug + Send + Serialize + Sync);
    let _: Skill = any::<ListedSkill>().skill;
    let _: Option<Entry> = any::<ListedSkill>().deletion;
    let _: Vec<String> = any::<ListedSkill>().links;
    let _: bool = any::<ListedSkill>().locked;
}

fn loaded_release_holds() {
    implement!(LoadedRelease => Clone + Debug + Send + Serialize + Sync);
    let _: Release = any::<LoadedRelease>().release;
    let _: PathBuf = any::<LoadedRelease>().folder;
    let _: Spec = any::<LoadedRelease>().spec;
}

fn new_entries_holds() {
    implement!(NewEntries => Debug + Send + Sync);
    let _: Vec<FoundEntry> = any::<NewEntries>().entries;
    let _: Vec<String> = any::<NewEntries>().warnings;
    let _: Result<()> = output(NewEntries::confirm(any::<NewEntries>()));
}

fn open_call_holds() {
    implement!(OpenCall => Debug + Send + Sync);
    let _: Vec<String> = any::<OpenCall>().warnings;
    let _: Result<RecordReport> = output(OpenCall::end(any::<OpenCall>()));
}

fn pulled_release_holds() {
    implement!(PulledRelease => Clone + Debug + Send + Serialize + Sync);
    let _: Release = any::<PulledRelease>().release;
    let _: Option<Signer> = any::<PulledRelease>().signer;
    let _: Vec<Finding> = any::<PulledRelease>().findings;
}

fn release_key_holds() {
    implement!(ReleaseKey => Clone + Debug + Send + Sync);
    let _: Result<ReleaseKey> = ReleaseKey::read(any::<&Path>());
    let _: bool = ReleaseKey::has_passphrase(any::<&ReleaseKey>());
    let _: Result<ReleaseKey> = ReleaseKey::unlock(any::<&ReleaseKey>(), any::<&str>());
}

fn remote_address_holds() {
    implement!(RemoteAddress => Clone + Debug + Send + Sync);
    let _: Option<String> = any::<RemoteAddress>().endpoint;
    let _: Option<String> = any::<RemoteAddress>().profile;
    let _: bool = any::<RemoteAddress>().allow_http;
    let _: bool = any::<RemoteAddress>().instance_role;
    let _: RemoteAddress = RemoteAddress::new(any::<&str>());
}

fn remote_status_holds() {
    implement!(RemoteStatus => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<RemoteStatus>().url;
    let _: u64 = any::<RemoteStatus>().unsynced;
    let _: Option<String> = any::<RemoteStatus>().last_sync;
}

fn result_holds() {
    let _: std::result::Result<u8, skledger::Error> = any::<skledger::Result<u8>>();
}

fn review_holds() {
    implement!(Review => Clone + Debug + Send + Serialize + Sync);
    let _: Standing = any::<Review>().standing;
    let _: Vec<Entry> = any::<Review>().changes;
    let _: Vec<Finding> = any::<Review>().findings;
    let _: usize = any::<Review>().new_findings;
    let _: Option<String> = any::<Review>().scanner_failure;
    let _: Vec<CheckRecord> = any::<Review>().checks;
}

fn root_location_holds() {
    implement!(RootLocation => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<RootLocation>().name;
    let _: PathBuf = any::<RootLocation>().path;
}

fn root_summary_holds() {
    implement!(RootSummary => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<RootSummary>().name;
    let _: PathBuf = any::<RootSummary>().path;
    let _: bool = any::<RootSummary>().exists;
    let _: usize = any::<RootSummary>().skills;
    let _: bool = any::<RootSummary>().adopted;
    let _: bool = any::<RootSummary>().local;
    let _: Vec<String> = any::<RootSummary>().files;
    let _: Option<PathBuf> = any::<RootSummary>().project;
    let _: bool = any::<RootSummary>().read_only;
    let _: bool = any::<RootSummary>().awaited;
    let _: bool = any::<RootSummary>().vanished;
    let _: Option<String> = any::<RootSummary>().owner;
}

fn skill_change_holds() {
    implement!(SkillChange => Clone + Debug + Send + Sync);
    let _ = SkillChange::Create(any::<Input>());
    let _ = SkillChange::Edit(any::<Input>());
    let _ =
        SkillChange::Patch { file: any::<PathBuf>(), old: any::<String>(), new: any::<String>(), all: any::<bool>() };
    let _ = SkillChange::WriteFile(any::<PathBuf>(), any::<Input>());
    let _ = SkillChange::RemoveFile(any::<PathBuf>());
    let _ = SkillChange::Delete { absorbed_into: any::<Option<String>>(), archive: any::<bool>() };
    let _ = SkillChange::Archive;
    let _ = SkillChange::Purge;
}

fn skill_details_holds() {
    implement!(SkillDetails => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<SkillDetails>().root;
    let _: String = any::<SkillDetails>().skill;
    let _: Option<Standing> = any::<SkillDetails>().standing;
    let _: bool = any::<SkillDetails>().can_be_restored;
    let _: String = any::<SkillDetails>().version;
    let _: Vec<Item> = any::<SkillDetails>().files;
    let _: Vec<Finding> = any::<SkillDetails>().findings;
    let _: Vec<CheckRecord> = any::<SkillDetails>().checks;
    let _: Vec<Entry> = any::<SkillDetails>().entries;
    let _: bool = any::<SkillDetails>().has_earlier_entries;
}

fn skill_finding_holds() {
    implement!(SkillFinding => Clone + Debug + Send + Serialize + Sync);
    let _: Finding = any::<SkillFinding>().finding;
    let _: String = any::<SkillFinding>().root;
    let _: String = any::<SkillFinding>().skill;
    let _: Option<String> = any::<SkillFinding>().erase;
}

fn snapshot_details_holds() {
    implement!(SnapshotDetails => Clone + Debug + Send + Serialize + Sync);
    let _: SnapshotInfo = any::<SnapshotDetails>().info;
    let _: Value = any::<SnapshotDetails>().metadata;
    let _: BTreeMap<String, Digest> = any::<SnapshotDetails>().attachments;
}

fn snapshot_format_holds() {
    implement!(SnapshotFormat => Copy + Debug + Default + Eq + Send + Sync);
    let _ = SnapshotFormat::Skledger;
    let _ = SnapshotFormat::Mirage;
}

fn spared_file_holds() {
    implement!(SparedFile => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<SparedFile>().root;
    let _: String = any::<SparedFile>().path;
}

fn store_size_holds() {
    implement!(StoreSize => Clone + Debug + Default + Send + Serialize + Sync);
    let _: u64 = any::<StoreSize>().total;
    let _: u64 = any::<StoreSize>().log;
    let _: u64 = any::<StoreSize>().plain;
    let _: u64 = any::<StoreSize>().packed;
}

fn taken_back_holds() {
    implement!(TakenBack => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<TakenBack>().root;
    let _: String = any::<TakenBack>().skill;
    let _: ProposedChange = any::<TakenBack>().change;
    let _: Option<String> = any::<TakenBack>().draft;
    let _: Vec<EntryId> = any::<TakenBack>().entries;
    let _: Option<String> = any::<TakenBack>().left_at;
    let _: Vec<String> = any::<TakenBack>().left_files;
    let _: String = TakenBack::name(any::<&TakenBack>());
}

fn trial_verdict_holds() {
    implement!(TrialVerdict => Copy + Debug + Display + Eq + Send + Serialize + Sync);
    let _ = TrialVerdict::Good;
    let _ = TrialVerdict::Bad;
    let _ = TrialVerdict::Skipped;
}

fn tried_version_holds() {
    implement!(TriedVersion => Clone + Debug + Send + Serialize + Sync);
    let _: Option<EntryId> = any::<TriedVersion>().id;
    let _: TrialVerdict = any::<TriedVersion>().verdict;
    let _: String = any::<TriedVersion>().reason;
}

fn trust_action_holds() {
    implement!(TrustAction => Copy + Debug + Eq + Send + Sync);
    let _ = TrustAction::Quarantine;
    let _ = TrustAction::Block;
    let _ = TrustAction::Unblock;
    let _ = TrustAction::Discard;
}

fn watch_unit_holds() {
    implement!(WatchUnit => Clone + Debug + Send + Serialize + Sync);
    let _: String = any::<WatchUnit>().unit;
}

fn who_holds() {
    implement!(Who => Clone + Debug + Default + Send + Sync);
    let _: Option<Actor> = any::<Who>().actor;
    let _: Option<String> = any::<Who>().message;
    let _: Option<String> = any::<Who>().session;
    let _: Option<String> = any::<Who>().tool;
    let _: Who = Who::agent(any::<&str>());
    let _: Who = Who::user();
}
