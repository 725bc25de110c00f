//! The versions of a skill that a bisection can try.

use ledger_core::{Entry, RelPath, State, Tree, Versions};

use crate::error::{Error, Result};

/// Each is known by its index. The oldest has 0.
pub(super) struct Candidates {
    versions: Versions,
    /// Oldest first.
    list: Vec<Candidate>,
    has_trimmed_ones: bool,
}

struct Candidate {
    /// How many of the skill's steps, which are newest first, have to be taken back to get it. The next step made it.
    steps_back: usize,
    is_redacted: bool,
}

impl Candidates {
    /// The recorded versions in which the skill existed, from the one that it had at `good_seq` on.
    pub(super) fn of(versions: Versions, good_seq: Option<u64>, state: &State) -> Result<Self> {
        let redacted = state.redacted();
        let mut list = Vec::<Candidate>::new();
        let mut files = versions.present.clone();
        // The version with which the skill came, or came back, by the step that was taken back last.
        let mut on_arrival = None;
        let mut has_trimmed_ones = false;
        for steps_back in 0..=versions.steps.len() {
            let step = versions.steps.get(steps_back);
            let exists = files.manifest_in(&RelPath::root()).is_some();
            let is_recorded = step.is_none_or(|step| step.entry.seq.is_some());
            if exists && is_recorded {
                // A skill that was deleted and restored, or moved to another root, has no new version by that.
                if on_arrival.take().is_some_and(|later: Tree| later == files) {
                    list.pop();
                }
                let mut digests = files.iter().filter_map(|(_, node)| node.digest());
                let is_redacted = !redacted.is_empty() && digests.any(|digest| redacted.contains(&digest));
                list.push(Candidate { steps_back, is_redacted });
                has_trimmed_ones = step.is_none() && good_seq.is_none();
            }
            let Some(step) = step else { break };
            if is_recorded && step.entry.seq <= good_seq {
                break;
            }
            let brings_the_manifest = step
                .changes
                .iter()
                .any(|change| change.before.is_none() && Some(&change.path) == files.manifest_in(&RelPath::root()));
            if exists && is_recorded && brings_the_manifest {
                on_arrival = Some(files.clone());
            }
            step.take_back(&mut files);
        }
        if good_seq.is_some() && files.manifest_in(&RelPath::root()).is_none() {
            return Err(Error::invalid(format!("{} did not exist at the point that --good names", versions.folder)));
        }
        list.reverse();
        Ok(Self { versions, list, has_trimmed_ones })
    }

    pub(super) fn len(&self) -> usize {
        self.list.len()
    }

    /// Whether the skill is older than the oldest entry that the log has of it.
    pub(super) fn has_trimmed_ones(&self) -> bool {
        self.has_trimmed_ones
    }

    pub(super) fn redacted(&self) -> Vec<usize> {
        (0..self.len()).filter(|&index| self.list[index].is_redacted).collect()
    }

    /// `None` if the entry that made the version has been trimmed.
    pub(super) fn entry_of(&self, index: usize) -> Option<&Entry> {
        self.versions.steps.get(self.list[index].steps_back).map(|step| &step.entry)
    }

    pub(super) fn name_of(&self, index: usize) -> String {
        match self.entry_of(index) {
            Some(entry) => format!("version {}", entry.id),
            None => "the oldest version that is left".into(),
        }
    }

    pub(super) fn files_of(&self, index: usize) -> Tree {
        let mut files = self.versions.present.clone();
        for step in &self.versions.steps[..self.list[index].steps_back] {
            step.take_back(&mut files);
        }
        files
    }

    /// The last segment of the skill's present path. It is empty for a root that is itself a skill.
    pub(super) fn skill_name(&self) -> &[u8] {
        self.versions.folder.name()
    }
}
