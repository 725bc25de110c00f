//! The home folder and the variables by which agents decide where their files are.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// One user's surroundings. A variable that is empty counts as not set.
#[derive(Clone)]
pub struct Machine {
    variables: Arc<BTreeMap<OsString, OsString>>,
    /// Without one, only the folders that variables name are known.
    home: Option<PathBuf>,
}

impl Machine {
    /// The home and the variables of this process.
    pub fn current() -> Self {
        Self { variables: Arc::new(std::env::vars_os().collect()), home: std::env::home_dir() }
    }

    /// Just these variables. `HOME` among them gives the home.
    pub fn with_variables(variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) -> Self {
        let variables: BTreeMap<OsString, OsString> =
            variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let mut machine = Self { variables: Arc::new(variables), home: None };
        machine.home = machine.path("HOME");
        machine
    }

    /// The value of a variable, if it is set and is text.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.raw_variable(name)?.to_str()
    }

    /// The value of a variable that names a file or a folder, if it is set.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.raw_variable(name).map(PathBuf::from)
    }

    /// Every variable whose name and value are text.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().filter_map(|(name, value)| Some((name.to_str()?, value.to_str()?)))
    }

    fn raw_variable(&self, name: &str) -> Option<&OsString> {
        self.variables.get(OsStr::new(name)).filter(|value| !value.is_empty())
    }

    /// The user's home, as it was given.
    pub fn home(&self) -> Option<&Path> {
        self.home.as_deref()
    }

    /// The same machine, with every link in the path of its home followed. Roots are kept by such paths.
    #[doc(hidden)]
    pub fn with_real_home(&self) -> Self {
        let real = self.home.as_ref().and_then(|home| home.canonicalize().ok());
        Self { home: real.or(self.home.clone()), variables: self.variables.clone() }
    }

    /// Expands `~`, `$NAME` and `${NAME}`. `None` if the text is empty or a variable is not set.
    pub(crate) fn expand(&self, text: &str) -> Option<PathBuf> {
        let look_up = |name: &str| self.variable(name).map(Some).ok_or("not set");
        let expanded = shellexpand::env_with_context(text.trim(), look_up).ok()?;
        if expanded.is_empty() {
            return None;
        }
        let path = Path::new(&*expanded);
        match path.strip_prefix("~") {
            Ok(rest) => Some(self.home()?.join(rest)),
            Err(_) => Some(path.into()),
        }
    }
}

/// The variables are left out, because they hold credentials.
impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Machine").field("home", &self.home).finish_non_exhaustive()
    }
}
