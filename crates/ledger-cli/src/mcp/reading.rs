//! The tools that change nothing. A type's comments are its schema's descriptions.

use futures::TryStreamExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skledger::front_end::{BinaryFiles, LocalFiles, count, first_few, is_implied_folder, patch_lines};
use skledger::{
    Actor, DiffRequest, Entry, Error, ErrorKind, FileDiff, FileRequest, History, LogRequest, Node, Result,
    SessionsRequest, Skledger,
};

use super::bounds::{MOST_ITEMS, TextPage, clipped, first_texts, next_offset, page_size};
use super::{Arguments, usage, with_home_expanded};
use crate::ui::entry::ACTORS;

const STAYS_LOCAL: &str = "its content stays on this machine, and is not shown";

/// One change to one skill.
#[derive(Serialize, JsonSchema)]
pub(super) struct Change {
    /// Null if it is not recorded yet.
    id: Option<String>,
    time: String,
    /// `user`, `agent`, `curator`, `unknown` or `skledger`.
    actor: String,
    agent: Option<String>,
    session: Option<String>,
    /// Whether it may be someone else's.
    uncertain: bool,
    action: String,
    root: String,
    skill: String,
    moved_to: Option<String>,
    message: Option<String>,
    /// The first paths that it changes.
    paths: Vec<String>,
}

impl Change {
    pub(super) fn of(entry: &Entry) -> Self {
        let is_recorded = entry.seq.is_some() || entry.imported;
        Self {
            id: if is_recorded { Some(clipped(entry.id.as_str())) } else { None },
            time: clipped(&entry.ts),
            actor: clipped(entry.actor.as_str()),
            agent: entry.agent().map(clipped),
            session: entry.session().map(clipped),
            uncertain: entry.is_uncertain(),
            action: clipped(&entry.action),
            root: clipped(&entry.root),
            skill: clipped(&entry.skill),
            moved_to: entry.moved_to.as_deref().map(clipped),
            message: entry.evidence_text("message").map(clipped),
            paths: first_texts(entry.changes().iter().map(|change| change.path.to_string())),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Status {
    /// Where to go on in `pending`.
    #[serde(default)]
    offset: usize,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct StatusOutput {
    /// Each tracked folder, with its number of skills.
    roots: Vec<String>,
    /// The changes that are not recorded yet.
    pending: Vec<Change>,
    /// If there are more of those, give this as `offset` to go on.
    next_offset: Option<usize>,
    /// Recent deletions of many skills at once.
    alarms: Vec<String>,
    /// What leaves a skill unprotected, each with its fix.
    gaps: Vec<String>,
    locks: Vec<String>,
    /// How many changes to what is locked wait for the user's approval.
    proposals: usize,
    /// What else is worth knowing.
    notes: Vec<String>,
}

impl Arguments for Status {
    type Output = StatusOutput;

    async fn run(self, skledger: &Skledger) -> Result<StatusOutput> {
        let report = skledger.status().await?;
        let roots = report
            .roots
            .iter()
            .map(|root| format!("{}: {} in {}", root.name, count(root.skills, "skill"), root.path.display()));
        let alarms = report.alarms.iter().map(|alarm| {
            let names = first_few(alarm.skills.iter().map(|(root, skill)| format!("{root}:{skill}")).collect());
            format!("{} deleted at once at {}: {names}", count(alarm.skills.len(), "skill"), alarm.ts)
        });
        Ok(StatusOutput {
            roots: first_texts(roots),
            pending: report.pending.iter().skip(self.offset).take(MOST_ITEMS).map(Change::of).collect(),
            next_offset: next_offset(self.offset, MOST_ITEMS, report.pending.len()),
            alarms: first_texts(alarms),
            gaps: first_texts(report.gaps.iter().map(|gap| format!("{}; fix: {}", gap.problem, gap.fix))),
            locks: first_texts(report.locks.iter().map(|lock| lock.name())),
            proposals: report.proposals,
            notes: first_texts(report.warnings.iter().chain(&report.notes)),
        })
    }
}

// It has no `grep`, with which a secret could be guessed letter by letter.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Log {
    /// Only this skill, by its name or as `root:path`.
    skill: Option<String>,
    root: Option<String>,
    /// `user`, `agent`, `curator`, `unknown` or `skledger`.
    actor: Option<String>,
    /// Such as `claude`.
    agent: Option<String>,
    /// Such as `edit` or `delete`.
    action: Option<String>,
    session: Option<String>,
    /// A time such as `2026-12-01`, `yesterday` or `3d`.
    since: Option<String>,
    until: Option<String>,
    /// The `next_before` of the page before.
    before: Option<String>,
    /// 20 by default, and at most 50.
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct LogOutput {
    entries: Vec<Change>,
    /// If there are older ones, give this as `before` to go on.
    next_before: Option<String>,
}

impl Arguments for Log {
    type Output = LogOutput;

    async fn run(self, skledger: &Skledger) -> Result<LogOutput> {
        let size = page_size(self.limit)?;
        let mut request = LogRequest::default();
        request.skill = self.skill;
        request.root = self.root;
        if self.actor.as_deref().is_some_and(|actor| !ACTORS.contains(&actor)) {
            return Err(usage(&format!("`actor` must be one of {}", ACTORS.join(", "))));
        }
        request.actor = self.actor.as_deref().map(Actor::from);
        request.agent = self.agent;
        request.action = self.action;
        request.session = self.session;
        request.since = self.since;
        request.until = self.until;
        request.before = self.before;
        request.limit = Some(size + 1);
        let mut entries: Vec<_> = skledger.log(request).map_ok(|found| Change::of(&found.entry)).try_collect().await?;
        let has_more = entries.len() > size;
        entries.truncate(size);
        let next_before = if has_more { entries.last().and_then(|last| last.id.clone()) } else { None };
        Ok(LogOutput { entries, next_before })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Show {
    /// The change's id, or enough of it.
    id: String,
    /// Where to go on in the diff.
    #[serde(default)]
    offset: usize,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ShowOutput {
    entry: Change,
    #[serde(flatten)]
    diff: TextPage,
}

impl Arguments for Show {
    type Output = ShowOutput;

    async fn run(self, skledger: &Skledger) -> Result<ShowOutput> {
        let found = skledger.show(&self.id, None).await?;
        let entry = Change::of(&found.entry);
        Ok(ShowOutput { entry, diff: page_of_diff(skledger, &found.history, vec![found.entry], self.offset).await? })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Diff {
    /// A change's id, which means the state just after it, a snapshot or a time. The default is the last record.
    from: Option<String>,
    /// Likewise. The default is the files as they are now.
    to: Option<String>,
    skill: Option<String>,
    root: Option<String>,
    /// Where to go on in the diff.
    #[serde(default)]
    offset: usize,
}

impl Arguments for Diff {
    type Output = TextPage;

    async fn run(self, skledger: &Skledger) -> Result<TextPage> {
        let mut request = DiffRequest::default();
        request.from = self.from;
        request.to = self.to;
        request.skill = self.skill;
        request.root = self.root;
        let comparison = skledger.compare(request).await?;
        page_of_diff(skledger, &comparison.history, comparison.changes, self.offset).await
    }
}

async fn page_of_diff(skledger: &Skledger, history: &History, entries: Vec<Entry>, offset: usize) -> Result<TextPage> {
    let local_files = LocalFiles::of(skledger).await?;
    let mut text = String::new();
    for entry in entries {
        let root = entry.root.clone();
        text += &format!("# {}\n", clipped(&history.subject_of(&entry)));
        let changes = entry.changes();
        let mut diffs = history.diffs(entry);
        while let Some(diff) = diffs.try_next().await? {
            if is_implied_folder(&diff, &changes) {
                continue;
            }
            if is_local(&local_files, &root, &diff) {
                text += &format!("# {} has changed; {STAYS_LOCAL}\n", diff.path);
            } else {
                for (_, line) in patch_lines(&diff, BinaryFiles::Name) {
                    text += &format!("{}\n", String::from_utf8_lossy(&line));
                }
            }
            if TextPage::is_full(&text, offset) {
                return Ok(TextPage::of(&text, offset));
            }
        }
    }
    Ok(TextPage::of(&text, offset))
}

fn is_local(local_files: &LocalFiles, root: &str, diff: &FileDiff) -> bool {
    let old_path = diff.moved_from.as_ref().unwrap_or(&diff.path);
    [(old_path, &diff.before), (&diff.path, &diff.after)].into_iter().any(|(path, node)| {
        node.as_ref().and_then(Node::digest).is_some_and(|content| local_files.has(root, path, content))
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Sessions {
    /// Only this agent's, such as `claude`.
    agent: Option<String>,
    #[serde(default)]
    offset: usize,
    /// 20 by default, and at most 50.
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct SessionsOutput {
    sessions: Vec<Session>,
    /// If there are older ones, give this as `offset` to go on.
    next_offset: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Session {
    session: String,
    agent: Option<String>,
    actor: String,
    started: String,
    ended: String,
    /// How many changes it has made.
    entries: usize,
    /// How many of those may be someone else's.
    uncertain: usize,
    skills: Vec<String>,
}

impl Arguments for Sessions {
    type Output = SessionsOutput;

    async fn run(self, skledger: &Skledger) -> Result<SessionsOutput> {
        let size = page_size(self.limit)?;
        let mut request = SessionsRequest::default();
        request.agent = self.agent;
        let all = skledger.sessions(request).await?;
        let sessions = all.iter().skip(self.offset).take(size).map(|one| Session {
            session: clipped(&one.session),
            agent: one.agent.as_deref().map(clipped),
            actor: clipped(one.actor.as_str()),
            started: clipped(&one.started),
            ended: clipped(&one.ended),
            entries: one.entries,
            uncertain: one.uncertain,
            skills: first_texts(&one.skills),
        });
        Ok(SessionsOutput { sessions: sessions.collect(), next_offset: next_offset(self.offset, size, all.len()) })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Cat {
    /// By any name that it has had.
    skill: String,
    /// A path in the skill. The default is `SKILL.md`.
    file: Option<String>,
    /// A change's id, which means the state just after it, a snapshot or a time. The default is now.
    at: Option<String>,
    /// Where to go on in the file.
    #[serde(default)]
    offset: usize,
}

impl Arguments for Cat {
    type Output = TextPage;

    async fn run(self, skledger: &Skledger) -> Result<TextPage> {
        let mut request = FileRequest::new(&with_home_expanded(&self.skill));
        request.file = self.file.map(Into::into);
        let file = skledger.cat(request, self.at.as_deref()).await?;
        let refusal = |kind, why: &str| {
            Error::new(kind, format!("{}: {why}", file.path)).with_hint("the user can read it with `skledger cat`")
        };
        if LocalFiles::of(skledger).await?.has(&file.root, &file.path, file.sha256) {
            return Err(refusal(ErrorKind::Denied, STAYS_LOCAL));
        }
        let text = str::from_utf8(&file.bytes).map_err(|_| refusal(ErrorKind::Invalid, "it is not UTF-8 text"))?;
        Ok(TextPage::of(text, self.offset))
    }
}
