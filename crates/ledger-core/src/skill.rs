//! Skills, and how people name them.

mod archive;
mod layout;

pub use archive::is_archived;
pub(crate) use archive::{ARCHIVE, is_in_the_trash, name_before_archiving};
pub use layout::is_manifest_name;
pub(crate) use layout::{MANIFEST, is_inner_skill, is_manifest_of};

use crate::{Error, RelPath, Result, Tree, printable};

/// A skill that is, or was, in a root.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Skill {
    /// The name of its root.
    pub root: String,
    /// Its path there.
    pub path: RelPath,
    /// Whether it was deleted or archived.
    pub deleted: bool,
    /// Where it lies in `.archive/` or in a trash folder, if it does.
    pub archived_at: Option<RelPath>,
    /// The path of the outermost skill that it lies in. Its changes are in the entries of that one.
    pub inside: Option<RelPath>,
    /// For a link to another tracked skill: the root and path of that one, for which it is just another name.
    pub leads_to: Option<(String, RelPath)>,
}

impl Skill {
    /// The skill at `path` of `root`.
    pub fn live(root: &str, path: RelPath) -> Self {
        Self { root: root.into(), path, deleted: false, archived_at: None, inside: None, leads_to: None }
    }

    /// The skills in `roots`, archived ones too, each under the path that it has there.
    pub fn all_in(roots: &crate::Roots) -> impl Iterator<Item = Self> {
        roots.iter().flat_map(|(root, tree)| tree.skills().into_iter().map(|path| Self::live(root, path)))
    }

    /// The skills in `tree`, with the archived ones and those inside others.
    pub(crate) fn nameable_in(root: &str, tree: &Tree) -> Vec<Self> {
        let mut skills: Vec<_> = tree.skills().into_iter().map(|path| Self::live(root, path)).collect();
        for (path, outer) in tree.inner_skills() {
            skills.push(Self { inside: Some(outer), ..Self::live(root, path) });
        }
        skills
    }

    /// `root:path`, which always names just this skill.
    pub fn full_name(&self) -> String {
        format!("{}:{}", self.root, self.path)
    }

    /// Whether this is the skill at `path` of `root`.
    #[doc(hidden)]
    pub fn is_at(&self, root: &str, path: &RelPath) -> bool {
        self.root == root && self.path == *path
    }

    /// The skill that this one is another name for, or else itself.
    #[doc(hidden)]
    pub fn followed<'a>(&'a self, among: &'a [Self]) -> &'a Self {
        let Some((root, path)) = &self.leads_to else { return self };
        among.iter().find(|other| other.is_at(root, path)).unwrap_or(self)
    }

    /// Picks the skill that `name` stands for: its path, `root:path`, or its exact last segment if
    /// no other skill has that. Never a prefix. A skill inside another has a name only where no outer one has it.
    /// A name that fits a skill and links to it stands for the skill.
    pub fn resolve(name: &str, among: &[Self]) -> Result<Self> {
        let name = if name.len() > 1 { name.trim_end_matches('/') } else { name };
        for rule in NameRule::STRONGEST_FIRST {
            let mut matching: Vec<&Self> = among.iter().filter(|skill| rule.matches(name, skill)).collect();
            if matching.iter().any(|skill| skill.inside.is_none()) {
                matching.retain(|skill| skill.inside.is_none());
            }
            if let [first, _, ..] = matching[..] {
                // The skill itself need not be among these, as when only its links are deleted.
                let real_place =
                    |skill: &Self| skill.leads_to.clone().unwrap_or((skill.root.clone(), skill.path.clone()));
                if matching.iter().all(|skill| real_place(skill) == real_place(first)) {
                    return Ok(first.followed(among).clone());
                }
            }
            match matching[..] {
                [] => {}
                [only] => return Ok(only.clone()),
                _ => {
                    let candidates = matching.into_iter().map(Self::full_name).collect();
                    return Err(Error::Ambiguous { kind: "skill", name: name.into(), candidates });
                }
            }
        }
        Err(Error::NotFound { kind: "skill", name: name.into(), candidates: similar_names(name, among) })
    }
}

/// A way in which a name that a person typed can stand for a skill. Each allows `root:` in front.
#[derive(Clone, Copy)]
enum NameRule {
    Path,
    LastSegmentOutsideArchive,
    PathOfArchivedCopy,
    LastSegment,
}

impl NameRule {
    const STRONGEST_FIRST: [Self; 4] =
        [Self::Path, Self::LastSegmentOutsideArchive, Self::PathOfArchivedCopy, Self::LastSegment];

    fn matches(self, name: &str, skill: &Skill) -> bool {
        let without_root = name.strip_prefix(&skill.root).and_then(|rest| rest.strip_prefix(':')).unwrap_or(name);
        let is_path =
            |path: &RelPath| is_shown_as(path.as_bytes(), without_root) || (path.is_root() && without_root == ".");
        match self {
            Self::Path => is_path(&skill.path),
            Self::LastSegmentOutsideArchive => Self::LastSegment.matches(name, skill) && !is_archived(&skill.path),
            Self::PathOfArchivedCopy => skill.archived_at.as_ref().is_some_and(is_path),
            // A root that is itself a skill goes by the root's name.
            Self::LastSegment => {
                is_shown_as(skill.path.name(), without_root) || (skill.path.is_root() && skill.root == name)
            }
        }
    }
}

/// Whether `text` is how a terminal or an entry shows `bytes`.
fn is_shown_as(bytes: &[u8], text: &str) -> bool {
    printable(bytes) == text || String::from_utf8_lossy(bytes) == text
}

/// The full names of the skills that someone who typed `name` may have meant.
fn similar_names(name: &str, skills: &[Skill]) -> Vec<String> {
    let typed = last_segment(name).to_lowercase();
    let is_similar = |skill: &&Skill| {
        let own = String::from_utf8_lossy(skill.path.name()).to_lowercase();
        !own.is_empty() && (own.contains(&typed) || typed.contains(&own))
    };
    skills.iter().filter(is_similar).map(Skill::full_name).collect()
}

pub(crate) fn last_segment(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}
