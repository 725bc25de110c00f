//! `redact`.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use ledger_bundle::Releases;
use ledger_core::{Digest, Entry, Error as CoreError, Ledger, Origin, Redaction, RelPath, Secret, State};
use ledger_fs::Store;
use ledger_review::locks::{LockTable, refusal_inside_a_tool_call};
use serde::Serialize;

use crate::bucket::has_remote;
use crate::copies;
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::input::Input;
use crate::open::Offloaded;
use crate::roots::{locate, locate_linked_file};
use crate::who::Who;
use crate::wording::{count, first_few};

const LONGEST_TEXT: u64 = 1 << 20;
/// Nobody can see what a blob of another host holds, so a slip of the finger must not name one.
const SHORTEST_DIGEST_IN_BUCKET: usize = 8;

/// What whoever redacts with a remote set should be told.
#[doc(hidden)]
pub const REDACTION_LIMITS: &str =
    "A redaction cannot reach other hosts' disks, exported bundles, or old versions kept by bucket versioning.";

/// What to erase from history for good.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum RedactRequest {
    /// The blob whose SHA-256 starts like this. One that only the bucket has is erased there at once.
    Blob(String),
    /// Every recorded version of a file or folder, wherever its skill was. It is a path in a root,
    /// `root:path`, or a path on disk.
    Path(PathBuf),
    /// Every stored version that holds this text, less its final newline.
    Containing(Input),
}

/// What a redaction erased, or would erase.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RedactReport {
    /// What was appended.
    pub entries: Vec<Entry>,
    /// The contents.
    pub blobs: Vec<Digest>,
    /// Whether a remote is set, from which the next sync erases them too.
    /// That does not reach other hosts' disks, exported bundles, or old versions that the bucket keeps.
    #[serde(skip)]
    pub has_remote: bool,
    /// Whether they have been erased from the bucket already, as a blob is that only the bucket had.
    #[serde(skip)]
    pub is_erased_from_remote: bool,
    /// Where the content stays or may stay, and what else goes with it.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// Set if not all of history could be searched. What was found is erased all the same.
    #[serde(skip)]
    pub failure: Option<Error>,
}

/// What a redaction would erase. None of it has been done. Its JSON is that of `--dry-run`.
#[derive(Serialize)]
#[serde(transparent)]
#[must_use]
pub struct RedactPlan {
    /// With no entries yet.
    pub report: RedactReport,
    #[serde(skip)]
    redaction: Redaction,
    #[serde(skip)]
    secret: Secret,
    /// Whether the blob is in the bucket, and no part of this host's history.
    #[serde(skip)]
    is_only_in_bucket: bool,
    /// The last entry when the search began.
    #[serde(skip)]
    searched_through: u64,
    #[serde(skip)]
    skledger: Skledger,
}

/// The secret is left out.
impl fmt::Debug for RedactPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedactPlan").field("report", &self.report).finish_non_exhaustive()
    }
}

impl RedactPlan {
    /// Each content, with the paths at which history has it.
    pub fn contents(&self) -> impl Iterator<Item = (Digest, Vec<&str>)> {
        self.redaction.blobs.iter().map(|(digest, paths)| (*digest, paths.iter().map(String::as_str).collect()))
    }

    /// Erases the contents, and every copy that the store keeps of them. This cannot be undone.
    /// Entries stay, and files in the roots are not touched. It fails with [`StalePlan`](ErrorKind::StalePlan)
    /// if more such content has been recorded since the plan was made.
    pub async fn carry_out(self, who: Who) -> Result<RedactReport> {
        let Self { mut report, redaction, secret, is_only_in_bucket, searched_through, skledger } = self;
        let work = |this: Skledger| async move {
            let (store, ledger) = this.open_ledger(Offloaded::Read).await?;
            if ledger.state().await?.seq() != searched_through {
                refuse_if_there_is_more(&ledger, &secret, &redaction).await?;
            }
            if !redaction.blobs.is_empty() {
                let redacted = ledger.redact(&redaction, &this.origin_of_change(&who)?).await;
                report.warnings.extend(copies::remove_all(&store));
                report.entries = match redacted {
                    Ok(entries) => entries,
                    Err(cause) => return Err(explain_failure(cause, &ledger, &redaction).await),
                };
            }
            if is_only_in_bucket {
                erase_from_bucket(&this, &store, &mut report).await?;
            }
            Ok(report)
        };
        skledger.run_with_warnings("redact", work, |report| &mut report.warnings).await
    }
}

impl Skledger {
    /// Finds content to erase, such as a leaked token, in the store and in the bucket's older history.
    pub async fn plan_redact(&self, request: RedactRequest) -> Result<RedactPlan> {
        self.run_with_warnings("plan_redact", |this| plan(this, request), |plan| &mut plan.report.warnings).await
    }
}

/// Without its approved content, a lock cannot put a file back. So no agent may erase that.
async fn locked_files_that_go(this: &Skledger, ledger: &Ledger, redaction: &Redaction) -> Result<Option<String>> {
    let blobs = redaction.blobs.keys().copied().collect();
    let files = LockTable::of(&ledger.state().await?).files_with_content(ledger, &blobs).await;
    if files.is_empty() {
        return Ok(None);
    }
    let names = first_few(files.iter().map(|(root, path)| format!("{root}:{path}")).collect());
    if this.is_inside_a_tool_call(&Origin::default()) {
        return Err(refusal_inside_a_tool_call(&format!("a lock holds that content in {names}")).into());
    }
    Ok(Some(format!(
        "a lock holds that content in {names}; change each file and lock it again, or it cannot be put back"
    )))
}

async fn plan(this: Skledger, request: RedactRequest) -> Result<RedactPlan> {
    let (store, ledger) = this.open_ledger(Offloaded::Read).await?;
    let secret = match request {
        RedactRequest::Blob(digest) => Secret::Blob(digest),
        RedactRequest::Path(path) => {
            // What is erased cannot come back, so a link that is tracked stands only for itself.
            if let Some((root, file)) = locate_linked_file(&store, &path) {
                this.note(format!(
                    "that is a link, and what it leads to is left alone; to erase that, name {root}:{file}"
                ));
            }
            secret_at(&store, &path)?
        }
        RedactRequest::Containing(text) => Secret::Containing(read_secret(&this, &text)?),
    };
    let searched_through = ledger.state().await?.seq();
    let mut warnings = Vec::new();
    let mut is_only_in_bucket = false;
    let redaction = match (search_everywhere(&this, &store, &ledger, &secret).await, &secret) {
        (Err(error), Secret::Blob(start)) if error.kind() == ErrorKind::NotFound && has_remote(&store) => {
            is_only_in_bucket = true;
            find_in_bucket(&this, &store, start, &mut warnings).await?.ok_or(error)?
        }
        (found, _) => found?,
    };
    warnings.extend(what_stays(&ledger, &secret, &redaction).await?);
    warnings.extend(locked_files_that_go(&this, &ledger, &redaction).await?);
    warnings.extend(last_versions_that_go(&ledger.state().await?, &redaction));
    let mut failure = None;
    if redaction.unsearched > 0 {
        failure = Some(this.partial_failure(
            ErrorKind::Incomplete,
            "not all of history could be searched, so more of it may hold this".into(),
            "run the command again once the cause that the warning names is mended",
        ));
    }
    let blobs = redaction.blobs.keys().copied().collect();
    let report = RedactReport {
        entries: Vec::new(),
        blobs,
        has_remote: has_remote(&store),
        is_erased_from_remote: false,
        warnings,
        failure,
    };
    Ok(RedactPlan { report, redaction, secret, is_only_in_bucket, searched_through, skledger: this })
}

/// The blob of a release or of another host whose digest starts with `start`.
async fn find_in_bucket(
    this: &Skledger,
    store: &Store,
    start: &str,
    warnings: &mut Vec<String>,
) -> Result<Option<Redaction>> {
    if start.len() < SHORTEST_DIGEST_IN_BUCKET || !start.chars().all(|c| c.is_ascii_hexdigit()) {
        return Ok(None);
    }
    let bucket = this.bucket(store)?;
    let releases = Releases::new(bucket.shared().await?.ledger()).list().await?;
    let found = bucket.blobs().starting_with(&start.to_lowercase()).await?;
    if found.len() > 1 {
        let candidates = found.iter().map(Digest::to_string).collect();
        return Err(CoreError::Ambiguous { kind: "blob", name: start.into(), candidates }.into());
    }
    let Some(&digest) = found.first() else { return Ok(None) };
    let mut holds = BTreeSet::new();
    for release in releases.iter().filter(|release| release.sha256 == digest) {
        holds.insert(format!("the release {release}"));
        if !release.withdrawn {
            warnings.push(format!("{release} is not withdrawn, so pulls of it will fail; `skledger bundle withdraw {release}` moves hosts off it"));
        }
        warnings.push(format!(
            "a host that has pulled {release} has its files in its own history; `skledger redact --containing FILE` there erases those"
        ));
    }
    if holds.is_empty() {
        for sighting in bucket.reader().await?.census().await? {
            if sighting.head().is_some_and(|head| head.waiting_redactions.contains(&digest)) {
                holds.insert(format!("a blob that the host {} has redacted", sighting.host));
            }
        }
        if holds.is_empty() {
            holds.insert("a blob in the bucket".into());
        }
        warnings.push(
            "this blob is no part of this host's history; every host that has such a file loses its copy in the bucket"
                .into(),
        );
    }
    let mut redaction = Redaction::default();
    redaction.blobs.insert(digest, holds);
    Ok(Some(redaction))
}

/// If this fails, the redaction is recorded all the same, and the next sync tries again.
async fn erase_from_bucket(this: &Skledger, store: &Store, report: &mut RedactReport) -> Result<()> {
    let bucket = this.bucket(store)?;
    let digests = report.blobs.iter().copied().collect();
    if bucket.erase(&digests, &bucket.shared().await?, &store.config().host()).await?.denied.is_empty() {
        report.is_erased_from_remote = true;
    } else {
        let problem = "these credentials may not erase it from the bucket, so it is still there".into();
        report.failure = Some(this.partial_failure(
            ErrorKind::Denied,
            problem,
            "after the next sync, `fleet` shows it to an operator",
        ));
    }
    Ok(())
}

async fn refuse_if_there_is_more(ledger: &Ledger, secret: &Secret, planned: &Redaction) -> Result<()> {
    let now = match ledger.plan_redaction(secret).await {
        Err(CoreError::NotFound { .. }) => return Ok(()),
        other => other?,
    };
    if now.unsearched <= planned.unsearched && now.blobs.keys().all(|digest| planned.blobs.contains_key(digest)) {
        return Ok(());
    }
    let problem = "a version that was recorded after the plan was made may have to go too, so nothing was erased";
    Err(Error::new(ErrorKind::StalePlan, problem).with_hint("run the command again"))
}

fn secret_at(store: &Store, given: &Path) -> Result<Secret> {
    if let Some((root, path)) = given.to_string_lossy().split_once(':')
        && let Ok(root) = store.config().root(root)
    {
        return Ok(Secret::Path { root: Some(root.name.clone()), path: RelPath::new(path.trim_end_matches('/'))? });
    }
    let as_given = RelPath::new(given.components().collect::<PathBuf>().as_os_str().as_encoded_bytes());
    let may_be_on_disk = as_given.is_err() || given.symlink_metadata().is_ok();
    if may_be_on_disk && let Some((root, path)) = locate(store, given) {
        return Ok(Secret::Path { root: Some(root), path });
    }
    Ok(Secret::Path { root: None, path: as_given? })
}

fn read_secret(this: &Skledger, input: &Input) -> Result<Vec<u8>> {
    // Someone may give the secret itself in place of a file, so the name is not repeated.
    let bytes =
        input.read_unnamed(LONGEST_TEXT).map_err(|cause| Error::io("read the file given to --containing", cause))?;
    // What an editor adds to a text is no part of the secret. A secret that is no text is taken as it is.
    let bytes = match ledger_fs::decode_text(&bytes, "the text") {
        Ok(text) => text.into_bytes(),
        Err(cause) => {
            this.warn(format!("{cause}; until then it is searched for byte for byte"));
            bytes
        }
    };
    let secret = bytes.strip_suffix(b"\r\n").or(bytes.strip_suffix(b"\n")).unwrap_or(&bytes);
    if secret.trim_ascii().is_empty() {
        return Err(Error::usage("the text to erase is empty"));
    }
    Ok(secret.into())
}

/// The bucket keeps history that has been trimmed here, so that is searched too.
async fn search_everywhere(this: &Skledger, store: &Store, ledger: &Ledger, secret: &Secret) -> Result<Redaction> {
    let local = ledger.plan_redaction(secret).await;
    if matches!(secret, Secret::Blob(_)) || !is_trimmed(ledger).await {
        return Ok(local?);
    }
    let Some(bucket) = this.bucket_if_set(store) else { return Ok(local?) };
    let older = match bucket.ledger(bucket.host_log(&store.config().host())).plan_redaction(secret).await {
        Err(CoreError::NotFound { .. }) => return Ok(local?),
        other => other,
    };
    let mut redaction = match local {
        Err(CoreError::NotFound { .. }) => Redaction::default(),
        other => other?,
    };
    match older {
        Ok(older) => {
            redaction.unsearched += older.unsearched;
            for (digest, paths) in older.blobs {
                redaction.blobs.entry(digest).or_default().extend(paths);
            }
        }
        Err(cause) => {
            this.warn(format!("the bucket's older history cannot be searched: {cause}"));
            redaction.unsearched += 1;
        }
    }
    Ok(redaction)
}

/// The entry comes before the erasing, which in a pack needs room.
async fn explain_failure(cause: CoreError, ledger: &Ledger, redaction: &Redaction) -> Error {
    let is_recorded =
        ledger.state().await.is_ok_and(|state| redaction.blobs.keys().all(|digest| state.is_redacted(digest)));
    match redaction.blobs.keys().next() {
        // Only a redaction erases what is left of a damaged pack.
        Some(first) if is_recorded => Error::from(cause)
            .prefixed_with("the redaction is recorded, but the content may still be in the store")
            .with_hint(format!("once the cause is mended, `skledger redact {first}` and then `skledger gc` finish it")),
        _ => cause.into(),
    }
}

async fn is_trimmed(ledger: &Ledger) -> bool {
    ledger.trimmed_through().await.is_ok_and(|seq| seq > 0)
}

async fn what_stays(ledger: &Ledger, secret: &Secret, redaction: &Redaction) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for (root, path) in &redaction.still_in_roots {
        warnings.push(format!(
            "this content is still in {root}:{path}; remove it there too, or a later version of the file stores it again"
        ));
    }
    if let Some(newest) = redaction.still_in_entries.first() {
        let entries = count(redaction.still_in_entries.len(), "entry");
        warnings
            .push(format!("the text is also in a message or a path of {entries}, such as {newest}, and stays there"));
    }
    if matches!(secret, Secret::Containing(_)) && !Releases::new(ledger.clone()).list().await?.is_empty() {
        warnings.push("published releases are packed, and were not searched; redact one by its digest".into());
    }
    if matches!(secret, Secret::Path { .. }) && is_trimmed(ledger).await {
        warnings.push(
            "older history is trimmed, so a snapshot may keep a version from when the skill had another name; \
             --containing finds a text wherever it is"
                .into(),
        );
    }
    Ok(warnings)
}

/// A skill that is deleted, blocked or in quarantine has no copy but the one in the store.
fn last_versions_that_go(state: &State, redaction: &Redaction) -> Vec<String> {
    let mut warnings = Vec::new();
    for skill in state.skills().iter().filter(|skill| skill.archived_at.is_none()) {
        let Some(deletion) = state.deletion(skill) else { continue };
        for (path, node) in deletion.before.iter().filter_map(|item| item.checked().ok()) {
            if node.digest().is_some_and(|digest| redaction.blobs.contains_key(&digest)) {
                warnings.push(format!(
                    "{} is in no root, and its last version of {path} goes too; to keep the rest of that file, \
                     restore the skill and edit it first",
                    skill.full_name()
                ));
            }
        }
    }
    warnings
}
