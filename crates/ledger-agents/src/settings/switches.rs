//! Settings under which no hook fires.

use std::path::{Path, PathBuf};

use crate::discovery::Project;
use crate::pattern::Matcher;
use crate::{Agent, Machine, structured};

/// A setting that turns an agent's hooks off.
#[derive(Debug)]
pub struct HooksOff {
    /// The file that has it.
    pub file: PathBuf,
    /// Its key, such as `disableAllHooks`.
    pub key: String,
}

impl Agent {
    /// The setting that turns this agent's hooks off, everywhere or else in `project`.
    #[doc(hidden)]
    pub fn hooks_off(self, machine: &Machine, project: Option<&Project>) -> Option<HooksOff> {
        let mut matcher = Matcher::new(machine);
        let home = self.home(machine)?;
        let mut places: Vec<Option<&Path>> = vec![None];
        places.extend(project.iter().flat_map(|project| project.folders_upwards()).map(Some));
        for switch in self.hooks()?.off_switches {
            for place in &places {
                let mut files = Vec::new();
                for pattern in switch.files {
                    match pattern.strip_prefix("./") {
                        Some(in_project) => files.extend(place.map(|place| place.join(in_project))),
                        None => files.extend(matcher.paths(pattern, Some(&home)).into_iter().map(|found| found.path)),
                    }
                }
                let value_in = |file: &PathBuf| structured::read(file).ok()?.pointer(switch.pointer)?.as_bool();
                let strongest = files.into_iter().rev().find_map(|file| Some((value_in(&file)?, file)));
                if let Some((value, file)) = strongest
                    && value == switch.off
                {
                    return Some(HooksOff { file, key: switch.pointer[1..].replace('/', ".") });
                }
            }
        }
        None
    }
}
