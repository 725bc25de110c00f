//! How alike the texts of two `SKILL.md` files are.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

/// The lines that say something: all but blank ones, `---` and the skill's `name:`.
#[derive(Debug, Default)]
pub(crate) struct Wording {
    /// The length of each line, by its hash. Lines of thousands of skills may be held at once.
    lines: BTreeMap<u64, usize>,
    bytes: usize,
    has_name: bool,
}

/// A share of a text, by its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Percent(pub(super) usize);

pub(super) const MOSTLY_THE_SAME: Percent = Percent(60);
pub(super) const PARTLY_THE_SAME: Percent = Percent(30);

impl Wording {
    pub(crate) fn of(text: &[u8]) -> Self {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let mut wording = Self::default();
        for line in text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii) {
            if line.starts_with(b"name:") && !wording.has_name {
                wording.has_name = true;
            } else if !line.is_empty() && line != b"---" {
                let mut hasher = DefaultHasher::new();
                line.hash(&mut hasher);
                wording.lines.insert(hasher.finish(), line.len());
            }
        }
        wording.bytes = wording.lines.values().sum();
        wording
    }

    /// Whether it names its skill, as a real `SKILL.md` does.
    pub(super) fn has_name(&self) -> bool {
        self.has_name
    }

    pub(super) fn line_hashes(&self) -> impl Iterator<Item = u64> {
        self.lines.keys().copied()
    }

    /// How much of the longer text is also in the other.
    pub(super) fn likeness(&self, other: &Self) -> Percent {
        Percent(self.bytes_shared_with(other) * 100 / self.bytes.max(other.bytes).max(1))
    }

    /// How much of this text is still in `later`, however much that has grown.
    pub(super) fn kept_in(&self, later: &Self) -> Percent {
        Percent(self.bytes_shared_with(later) * 100 / self.bytes.max(1))
    }

    /// Whether enough of this text is in `later` for the two to be versions of one skill.
    pub(crate) fn lives_on_in(&self, later: &Self) -> bool {
        self.kept_in(later) >= PARTLY_THE_SAME
    }

    fn bytes_shared_with(&self, other: &Self) -> usize {
        self.lines.iter().filter(|(hash, _)| other.lines.contains_key(hash)).map(|(_, length)| length).sum()
    }
}
