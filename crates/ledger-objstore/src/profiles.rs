//! `~/.aws/credentials` and `~/.aws/config`, which the S3 client does not read itself.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// The keys of one profile, or `None` if neither file has it. The credentials file wins.
pub(crate) fn read(profile: &str, variables: &BTreeMap<String, String>) -> Option<BTreeMap<String, String>> {
    let file = |variable: &str, name: &str| {
        let path = variables
            .get(variable)
            .map(PathBuf::from)
            .or_else(|| Some(PathBuf::from(variables.get("HOME")?).join(".aws").join(name)))?;
        let bytes = std::fs::read(path).ok()?;
        // Keys are ASCII, so UTF-16 reads right once its zeros and its mark are gone.
        section(&String::from_utf8_lossy(&bytes).replace(['\0', char::REPLACEMENT_CHARACTER], ""), profile)
    };
    let found = [file("AWS_CONFIG_FILE", "config"), file("AWS_SHARED_CREDENTIALS_FILE", "credentials")];
    found.into_iter().flatten().reduce(|mut all, more| {
        all.extend(more);
        all
    })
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
