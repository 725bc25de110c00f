//! The words that scripts find in the JSON, also for failures that no frozen script brings about.

use serde_json::json;
use skledger::{BlameNote, ErrorKind, GapCode};

pub fn run() {
    assert_eq!(ErrorKind::NoStore.code(), "no_store");
    assert_eq!(ErrorKind::NoRemote.code(), "no_remote");
    assert_eq!(ErrorKind::NotFound.code(), "not_found");
    assert_eq!(ErrorKind::Ambiguous.code(), "ambiguous");
    assert_eq!(ErrorKind::Conflict.code(), "conflict");
    assert_eq!(ErrorKind::StalePlan.code(), "stale_plan");
    assert_eq!(ErrorKind::Changed.code(), "changed");
    assert_eq!(ErrorKind::Incomplete.code(), "incomplete");
    assert_eq!(ErrorKind::NeedsConsent.code(), "needs_consent");
    assert_eq!(ErrorKind::Cancelled.code(), "cancelled");
    assert_eq!(ErrorKind::Locked.code(), "locked");
    assert_eq!(ErrorKind::Offline.code(), "offline");
    assert_eq!(ErrorKind::Denied.code(), "denied");
    assert_eq!(ErrorKind::DiskFull.code(), "disk_full");
    assert_eq!(ErrorKind::Storage.code(), "storage");
    assert_eq!(ErrorKind::Damaged.code(), "damaged");
    assert_eq!(ErrorKind::Redacted.code(), "redacted");
    assert_eq!(ErrorKind::Disabled.code(), "disabled");
    assert_eq!(ErrorKind::NewerFormat.code(), "newer_format");
    assert_eq!(ErrorKind::Blocked.code(), "blocked");
    assert_eq!(ErrorKind::Unapproved.code(), "unapproved");
    assert_eq!(ErrorKind::CheckNeeded.code(), "check_needed");
    assert_eq!(ErrorKind::Untrusted.code(), "untrusted");
    assert_eq!(ErrorKind::Usage.code(), "usage");
    assert_eq!(ErrorKind::Invalid.code(), "invalid");

    assert_eq!(json!(GapCode::RecordingOff), "recording_off");
    assert_eq!(json!(GapCode::UntrackedFolder), "untracked_folder");
    assert_eq!(json!(GapCode::UntrackedLink), "untracked_link");
    assert_eq!(json!(GapCode::NotSearched), "not_searched");
    assert_eq!(json!(GapCode::RootBypassed), "root_bypassed");
    assert_eq!(json!(GapCode::RootUnreadable), "root_unreadable");
    assert_eq!(json!(GapCode::RootLost), "root_lost");
    assert_eq!(json!(GapCode::AdoptionUnfinished), "adoption_unfinished");
    assert_eq!(json!(GapCode::SkippedFile), "skipped_file");
    assert_eq!(json!(GapCode::HookMissing), "hook_missing");
    assert_eq!(json!(GapCode::HookDisabled), "hook_disabled");
    assert_eq!(json!(GapCode::HookOutdated), "hook_outdated");
    assert_eq!(json!(GapCode::HookProgramGone), "hook_program_gone");
    assert_eq!(json!(GapCode::HookUnreadable), "hook_unreadable");
    assert_eq!(json!(GapCode::NoWatcher), "no_watcher");
    assert_eq!(json!(GapCode::SyncFailing), "sync_failing");
    assert_eq!(json!(GapCode::StreamDamaged), "stream_damaged");
    assert_eq!(json!(GapCode::RedactionWaiting), "redaction_waiting");
    assert_eq!(json!(GapCode::NotifyFailing), "notify_failing");
    assert_eq!(json!(GapCode::LearnFailing), "learn_failing");
    assert_eq!(json!(GapCode::LockNotEnforced), "lock_not_enforced");
    assert_eq!(json!(GapCode::LockChangedByGit), "lock_changed_by_git");
    assert_eq!(json!(GapCode::LockContested), "lock_contested");
    assert_eq!(json!(GapCode::LockUnenforceable), "lock_unenforceable");
    assert_eq!(json!(GapCode::BlockedSkillLive), "blocked_skill_live");

    assert_eq!(json!(BlameNote::Unrecorded), "unrecorded");
    assert_eq!(json!(BlameNote::Baseline), "baseline");
    assert_eq!(json!(BlameNote::Trimmed), "trimmed");
    assert_eq!(json!(BlameNote::OrEarlier), "or_earlier");
}
