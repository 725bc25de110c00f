//! The model's view of the roots: which skill is where, with which files.

use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::path::Path;

pub(super) const MANIFEST: &str = "SKILL.md";

/// No picture has this file.
pub(super) const CLUTTER: &str = ".DS_Store";

pub(super) type SkillId = usize;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub(super) root: String,
    pub(super) folder: String,
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.root, self.folder)
    }
}

impl Place {
    pub(super) fn name(&self) -> String {
        format!("{self:?}")
    }

    pub(super) fn is_archived(&self) -> bool {
        self.folder.starts_with(".archive/") || self.folder.starts_with(".trash/")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Skill {
    pub(super) place: Place,
    /// Each file's text, by its name.
    pub(super) files: BTreeMap<String, String>,
}

pub(super) type Picture = BTreeMap<SkillId, Skill>;

pub(super) fn manifest(skill: SkillId, name: &str, version: usize) -> String {
    let steps: String = (1..=6).map(|step| format!("Step {step} of skill {skill}.\n")).collect();
    format!("---\nname: {name}\ndescription: Of skill {skill}.\n---\n{steps}Version {version}.\n")
}

pub(super) fn support_file(skill: SkillId, version: usize) -> String {
    format!("Version {version}. Of skill {skill}.\n")
}

/// The skill that a content was written for.
pub(super) fn owner(text: &str) -> SkillId {
    text.split_once("Of skill ").unwrap().1.split_once('.').unwrap().0.parse().unwrap()
}

/// What tells this content from the other versions of its file, whatever its skill is called.
pub(super) fn version(text: &str) -> &str {
    let start = text.find("Version ").unwrap();
    &text[start..=start + text[start..].find('.').unwrap()]
}

/// Puts together a picture from each file's place, name and text. It fails if a file is in another
/// skill's folder, if a folder lacks its `SKILL.md`, or if a skill is in two places.
pub(super) fn of_files(files: Vec<(Place, String, String)>) -> Picture {
    let mut folders = BTreeMap::<Place, BTreeMap<String, String>>::new();
    for (place, name, text) in files {
        folders.entry(place).or_default().insert(name, text);
    }
    let mut picture = Picture::new();
    for (place, files) in folders {
        let skill = owner(files.get(MANIFEST).unwrap_or_else(|| panic!("{place:?} is left without its {MANIFEST}")));
        for (name, text) in &files {
            assert_eq!(owner(text), skill, "wrong skill: {place:?}/{name} belongs to another");
        }
        if let Some(other) = picture.insert(skill, Skill { place: place.clone(), files }) {
            panic!("skill {skill} is both at {place:?} and at {:?}", other.place);
        }
    }
    picture
}

pub(super) fn take(home: &Path, roots: &[&str]) -> Picture {
    let mut files = Vec::new();
    for root in roots {
        let mut folders = vec![home.join(root)];
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() {
                    folders.push(path);
                    continue;
                }
                if path.ends_with(CLUTTER) {
                    continue;
                }
                let folder = folder.strip_prefix(home.join(root)).unwrap().to_str().unwrap().into();
                let name = path.file_name().unwrap().to_str().unwrap().into();
                files.push((Place { root: root.to_string(), folder }, name, fs::read_to_string(&path).unwrap()));
            }
        }
    }
    of_files(files)
}

pub(super) fn occupant(picture: &Picture, place: &Place) -> Option<SkillId> {
    picture.iter().find(|(_, skill)| skill.place == *place).map(|(id, _)| *id)
}
