//! `~/.aws/credentials` and `~/.aws/config`, which the S3 client does not read itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ledger_core::{Error, Result};

const MOST_BYTES: u64 = 16 << 20;

/// The keys of one profile, or `None` if neither file has it. The credentials file wins.
pub(crate) fn read(profile: &str, variables: &BTreeMap<String, String>) -> Result<Option<BTreeMap<String, String>>> {
    let mut found: Option<BTreeMap<String, String>> = None;
    for (variable, name) in [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")] {
        let path = match (variables.get(variable), variables.get("HOME")) {
            (Some(path), _) => PathBuf::from(path),
            (None, Some(home)) => Path::new(home).join(".aws").join(name),
            (None, None) => continue,
        };
        if let Some(keys) = section(&read_text(&path)?, profile) {
            found.get_or_insert_default().extend(keys);
        }
    }
    Ok(found)
}

/// A file that is absent or cannot be read has no profiles.
fn read_text(path: &Path) -> Result<String> {
    let Ok(metadata) = path.metadata() else { return Ok(String::new()) };
    if metadata.is_dir() || path.canonicalize().is_ok_and(|real| real == Path::new("/dev/null")) {
        return Ok(String::new());
    }
    if !metadata.is_file() || metadata.len() > MOST_BYTES {
        let problem = format!("it is not a regular file within the limit of {} MiB", MOST_BYTES >> 20);
        return Err(Error::Invalid(format!("cannot read {}: {problem}", path.display())));
    }
    let bytes = std::fs::read(path).unwrap_or_default();
    // Keys are ASCII, so UTF-16 reads right once its zeros and its mark are gone.
    Ok(String::from_utf8_lossy(&bytes).replace(['\0', char::REPLACEMENT_CHARACTER], ""))
}

fn section(text: &str, profile: &str) -> Option<BTreeMap<String, String>> {
    let (mut keys, mut inside) = (None, false);
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.starts_with(['#', ';']))
    {
        if let Some((title, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            inside = title.trim().strip_prefix("profile ").unwrap_or(title).trim() == profile;
        }
        if inside {
            let pair = line.split_once('=').map(|(key, value)| (key.trim().to_lowercase(), value.trim().to_owned()));
            keys.get_or_insert_with(BTreeMap::new).extend(pair.filter(|(_, value)| !value.is_empty()));
        }
    }
    keys
}
