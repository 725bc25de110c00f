//! Reads the skills of a bundle. Whatever an agent loads is taken, and its departures are noted.

use std::collections::BTreeMap;

use ledger_core::{LooseManifest, RelPath, Result};
use ledger_fs::Archive;

use super::read::{MOST_TEXT_BYTES, children};
use super::{SkillSpec, Spec};

/// The longest name that common file systems take.
const LONGEST_FOLDER_NAME_BYTES: usize = 255;

/// Whether a skill that is alone in a bundle can be installed in a folder of this name, and be found there.
pub(super) fn can_name_a_folder(name: &str) -> bool {
    let is_plain = !name.starts_with('.') && !name.contains(['/', '\\']) && !name.contains(char::is_control);
    is_plain && (1..=LONGEST_FOLDER_NAME_BYTES).contains(&name.len())
}

impl Spec {
    /// Adds the skills in `folders`. A folder without a manifest is passed over, and a broken manifest goes to `errors`.
    pub(super) fn add_skills(&mut self, archive: &Archive, folders: &[RelPath], errors: &mut Vec<String>) {
        let departures_before = self.departures.all.len();
        for folder in folders {
            errors.extend(self.add_skill(archive, folder).err());
        }
        self.departures.all.extend(shared_names(&self.skills));
        self.departures.is_refused_by_first_release |= self.departures.all.len() > departures_before;
    }

    /// Adds the skills of the agent in `folder`: those in `skills/`, and those in a category there.
    pub(super) fn add_skills_of_agent(
        &mut self,
        archive: &Archive,
        folder: &RelPath,
        errors: &mut Vec<String>,
    ) -> Result<()> {
        let tree = archive.tree();
        let (skills, categories): (Vec<_>, Vec<_>) =
            children(tree, &folder.join("skills")?).into_iter().partition(|path| tree.manifest_in(path).is_some());
        self.add_skills(archive, &skills, errors);

        // 0.1.0 did not look into categories. It stored whatever is there, so nothing there may refuse a release.
        let is_shown = |path: &RelPath| !path.name().starts_with(b".");
        let known_names = shared_names(&self.skills);
        for inner in categories.into_iter().filter(is_shown).flat_map(|category| children(tree, &category)) {
            if is_shown(&inner) {
                let error = self.add_skill(archive, &inner).err();
                self.departures.all.extend(error);
            }
        }
        self.departures.all.extend(shared_names(&self.skills).into_iter().filter(|line| !known_names.contains(line)));
        self.skills.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(())
    }

    /// An error is `path: message`.
    fn add_skill(&mut self, archive: &Archive, folder: &RelPath) -> Result<(), String> {
        let Some(path) = archive.tree().manifest_in(folder) else { return Ok(()) };
        let at_path = |message: &dyn ToString| format!("{path}: {}", message.to_string());
        let Some(content) = archive.file(path, MOST_TEXT_BYTES).map_err(|cause| at_path(&cause))? else {
            return Ok(());
        };
        // Some agents read past a byte of another encoding. None reads UTF-16, which is told by its zeros.
        let text = String::from_utf8_lossy(&content);
        let readable = if content.contains(&0) { &content[..] } else { text.as_bytes() };
        let manifest = LooseManifest::read(readable).map_err(|cause| at_path(&cause))?;
        if let Err(cause) = str::from_utf8(&content) {
            let line = content[..cause.valid_up_to()].split(|byte| *byte == b'\n').count();
            self.departures.all.push(at_path(&format!("line {line} is not UTF-8")));
        }
        self.departures.misfits.extend(manifest.misfit_in(folder).map(|misfit| at_path(&misfit)));
        self.departures.all.extend(manifest.departures.iter().map(|departure| at_path(departure)));
        self.skills.push(SkillSpec {
            path: folder.to_lossy().into(),
            name: manifest.name.unwrap_or_else(|| String::from_utf8_lossy(folder.name()).into()),
            description: manifest.description.unwrap_or_default(),
            user_invocable: manifest.fields["user-invocable"] != false,
        });
        Ok(())
    }
}

/// A departure for each skill that has the name of an earlier one.
fn shared_names(skills: &[SkillSpec]) -> Vec<String> {
    let mut first_paths = BTreeMap::new();
    let mut departures = Vec::new();
    for SkillSpec { name, path, .. } in skills {
        let first = *first_paths.entry(name).or_insert(path);
        if first != path {
            departures.push(format!("{path}: its name, {name:?}, is also that of {first}"));
        }
    }
    departures
}
