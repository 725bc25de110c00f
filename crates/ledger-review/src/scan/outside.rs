//! Runs another program as a scanner: once for all the versions of skills that it has not seen, on copies of them.

use std::collections::BTreeMap;
use std::fmt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use ledger_core::{Digest, Error, Node, RelPath, Result, printable};
use ledger_fs::sys::bounded::Bounds;
use ledger_fs::sys::{self, input, path_in};
use serde::{Deserialize, Serialize};

use super::sarif::{self, Reported};
use super::{Finding, with_tokens_masked};
use crate::learn::model::quote_start_of;
use crate::trust::Trust;
use crate::trust::inspect::MOST_SCANNED_BYTES;
use crate::trust::standing::Standing;

const MOST_OUTPUT_BYTES: u64 = 64 << 20;
const LONGEST_RULE: usize = 60;
/// The start of the name of a folder with the copies for one run.
const COPIES: &str = "copies-";
/// How long what was found in a version is kept.
const LONGEST_KEPT: Duration = Duration::from_secs(30 * 86_400);

/// A shell command that scans the skills below its working folder, and writes SARIF on stdout.
#[doc(hidden)]
pub struct OutsideScanner {
    /// It is run by `sh -c`.
    pub command: String,
    /// For one run.
    pub timeout: Duration,
    /// For the copies, and for what was found in each version of a skill.
    pub folder: PathBuf,
}

/// The command is left out, since it may hold a key.
impl fmt::Debug for OutsideScanner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OutsideScanner").field("folder", &self.folder).finish_non_exhaustive()
    }
}

/// A finding as it is cached, with its path in the skill.
#[derive(Clone, Serialize, Deserialize)]
struct Found {
    path: String,
    line: usize,
    rule: String,
    message: String,
}

fn failure(why: impl Into<String>) -> Error {
    Error::backend("use scan.command", why.into())
}

impl OutsideScanner {
    /// What it finds in each of `skills`, in their order.
    pub async fn scan(&self, trust: &Trust<'_>, skills: &[Standing]) -> Result<Vec<Vec<Finding>>> {
        let mut found = BTreeMap::new();
        let mut unseen = BTreeMap::new();
        for skill in skills.iter().filter(|skill| !skill.is_link()) {
            let key = self.key_of(skill);
            match self.cached(&key) {
                Some(cached) => drop(found.insert(key, cached)),
                None => drop(unseen.insert(key, skill)),
            }
        }
        if !unseen.is_empty() {
            found.extend(self.scan_unseen(trust, &unseen).await?);
        }
        let of_skill = |skill: &Standing| {
            found.get(&self.key_of(skill)).into_iter().flatten().map(|found| found.in_skill(skill)).collect()
        };
        Ok(skills.iter().map(of_skill).collect())
    }

    /// It names both the copy and the file with the findings.
    fn key_of(&self, skill: &Standing) -> String {
        let name = skill.folder_name().unwrap_or_else(|_| RelPath::root());
        Digest::of(format!("{} {name}\0{}", skill.digest, self.command)).to_string()
    }

    fn cached(&self, key: &str) -> Option<Vec<Found>> {
        serde_json::from_slice(&input::read_file(&self.folder.join(key), MOST_OUTPUT_BYTES).ok()?).ok()
    }

    async fn scan_unseen(
        &self,
        trust: &Trust<'_>,
        skills: &BTreeMap<String, &Standing>,
    ) -> Result<BTreeMap<String, Vec<Found>>> {
        sys::create_folders(&self.folder)?;
        self.remove_what_is_stale();
        let copies = tempfile::Builder::new().prefix(COPIES).tempdir_in(&self.folder);
        let copies = copies.map_err(|cause| Error::backend("copy skills for scan.command", cause))?;
        let mut whole = Vec::new();
        for (key, skill) in skills {
            if copy(trust, skill, &path_in(&copies.path().join(key), &skill.folder_name()?)).await? {
                whole.push(key);
            }
        }
        let mut found: BTreeMap<String, Vec<Found>> = skills.keys().map(|key| (key.clone(), Vec::new())).collect();
        for Reported { path, line, rule, message } in self.run(copies.path())? {
            // Whichever folder its paths start from, they lead through `KEY/NAME/`.
            let mut segments = path.split('/').skip_while(|segment| !skills.contains_key(*segment));
            let Some(of_its_skill) = segments.next().and_then(|key| found.get_mut(key)) else {
                let path = printable(path.trim_start_matches('/'));
                return Err(failure(format!("it has a result for {path:?}, which is no path from its working folder")));
            };
            let path = segments.skip(1).collect::<Vec<_>>().join("/");
            let rule = with_tokens_masked(&rule).chars().take(LONGEST_RULE).collect();
            of_its_skill.push(Found { path, line, rule, message: with_tokens_masked(&message) });
        }
        for (key, findings) in whole.into_iter().filter_map(|key| found.get_key_value(key)) {
            // Without this file, the skill is only scanned again.
            let _ =
                sys::replace_private_file(&self.folder.join(key), &serde_json::to_vec(findings).unwrap_or_default());
        }
        Ok(found)
    }

    /// That is old findings, and the copies of a run that was stopped.
    fn remove_what_is_stale(&self) {
        for entry in std::fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let age =
                entry.metadata().ok().and_then(|metadata| metadata.modified().ok()?.elapsed().ok()).unwrap_or_default();
            if entry.file_name().as_encoded_bytes().starts_with(COPIES.as_bytes()) {
                if age > self.timeout + Duration::from_secs(3600) {
                    let _ = std::fs::remove_dir_all(entry.path());
                }
            } else if age > LONGEST_KEPT {
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }

    /// Its exit status does not count, since many scanners fail when they find something.
    fn run(&self, folder: &Path) -> Result<Vec<Reported>> {
        let bounds = Bounds { timeout: self.timeout, output_bytes: MOST_OUTPUT_BYTES, ..Bounds::default() };
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let ended =
            bounds.run_line(Command::new("sh").current_dir(folder), &self.command, b"", [&mut stdout, &mut stderr]);
        match ended.map_err(|cause| failure(cause.to_string()))? {
            ended if ended.timed_out => Err(failure(format!("it had not ended after {:?}", self.timeout))),
            ended if ended.too_much_output => Err(failure("it wrote over 64 MiB")),
            ended if ended.code == 0 => sarif::results_in(&stdout).map_err(failure),
            ended => sarif::results_in(&stdout).map_err(|why| {
                let said = if stderr.is_empty() { why } else { quote_start_of(&stderr) };
                failure(format!("it ended with status {}: {said}", ended.code))
            }),
        }
    }
}

impl Found {
    fn in_skill(&self, skill: &Standing) -> Finding {
        let file = if self.path.is_empty() { Ok(skill.folder.clone()) } else { skill.folder.join(&self.path) };
        let file = file.unwrap_or_else(|_| skill.folder.clone()).to_string();
        Finding { outside_rule: Some(self.rule.clone()), ..Finding::new(&file, self.line, "outside", &self.message) }
    }
}

/// It leaves out links and files that are named like secrets, which only the built-in scan reads. Returns whether the
/// store had the content of all the rest.
async fn copy(trust: &Trust<'_>, skill: &Standing, destination: &Path) -> Result<bool> {
    let mut is_whole = true;
    sys::create_folders(destination)?;
    for (inner, node) in skill.tree.subtree(&skill.folder).iter() {
        let path = skill.folder.append(inner);
        let Node::File { mode, .. } = node else { continue };
        let content = match trust.read_file(skill, &path, MOST_SCANNED_BYTES).await {
            Ok(Some(content)) if !trust.ledger.is_local_only(&path) => content,
            Ok(_) => continue,
            Err(Error::MissingBlob { .. } | Error::Redacted { .. }) => {
                is_whole = false;
                continue;
            }
            Err(error) => return Err(error),
        };
        let file = path_in(destination, inner);
        sys::create_folders(&file.with_file_name(""))?;
        let permissions = std::fs::Permissions::from_mode(0o600 | (mode.unwrap_or_default() & 0o100));
        let written = std::fs::write(&file, content).and_then(|()| std::fs::set_permissions(&file, permissions));
        written.map_err(|cause| Error::backend(format!("copy {path} for scan.command"), cause))?;
    }
    Ok(is_whole)
}
