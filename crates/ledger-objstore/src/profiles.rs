//! `~/.aws/credentials` and `~/.aws/config`, which the S3 client does not read itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use configparser::ini::{Ini, IniDefault};
use encoding_rs::{Encoding, UTF_8};
use ledger_core::{Error, Result};

const MOST_BYTES: u64 = 16 << 20;

/// Values by their names in lower case. None is empty.
pub(crate) type Settings = BTreeMap<String, String>;

#[derive(Default)]
pub(crate) struct Profile {
    pub(crate) settings: Settings,
    /// The name of the `services` section that it refers to, if neither file has that.
    pub(crate) missing_services: Option<String>,
}

/// What to do about a file that is not valid INI.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IfMalformed {
    Refuse,
    PassOver,
}

/// The profile called `name`, or `None` if neither file has it. The credentials file wins.
pub(crate) fn read(
    name: &str,
    variables: &BTreeMap<String, String>,
    if_malformed: IfMalformed,
) -> Result<Option<Profile>> {
    let mut all_sections = Vec::new();
    for (variable, file_name) in [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")] {
        let path = match (variables.get(variable), variables.get("HOME")) {
            // A file of variables is read by no shell, and the AWS tools expand this themselves.
            (Some(path), Some(home)) if path.starts_with("~/") => Path::new(home).join(path["~/".len()..].trim()),
            (Some(path), _) => PathBuf::from(path.trim()),
            (None, Some(home)) => Path::new(home).join(".aws").join(file_name),
            (None, None) => continue,
        };
        match parser().read(read_text(&path)?) {
            Ok(sections) => all_sections.extend(sections),
            Err(problem) if if_malformed == IfMalformed::PassOver => {
                tracing::warn!(?path, problem, "passed over a malformed file, and any region in it");
            }
            // The parser's errors give a line's number, and never its text.
            Err(problem) => return Err(unreadable(&path, &problem)),
        }
    }
    let mut found: Option<Settings> = None;
    for (title, section) in &all_sections {
        if section_name(title, "profile") == name {
            add_settings(found.get_or_insert_default(), section);
        }
    }
    let Some(mut settings) = found else { return Ok(None) };
    // A profile may keep its endpoints in a section such as `[services local]`, which then wins.
    let Some(services) = settings.remove("services") else {
        return Ok(Some(Profile { settings, missing_services: None }));
    };
    let mut has_its_services = false;
    for (title, section) in &all_sections {
        if title.trim_start().starts_with("services ") && section_name(title, "services") == services {
            add_settings(&mut settings, section);
            has_its_services = true;
        }
    }
    let missing_services = if has_its_services { None } else { Some(services) };
    Ok(Some(Profile { settings, missing_services }))
}

/// Reads INI as the AWS tools write it.
fn parser() -> Ini {
    let mut dialect = IniDefault::default();
    // Keys above the first section belong to no profile, and so not to the one called `default`.
    dialect.default_section = String::new();
    // The names of profiles have case.
    dialect.case_sensitive = true;
    dialect.delimiters = vec!['=', ':'];
    // A secret may hold `;` and `#`.
    dialect.enable_inline_comments = false;
    // Indented lines become further lines of the value above them.
    dialect.multiline = true;
    Ini::new_from_defaults(dialect)
}

/// A section is `[work]` in the credentials file. In the config its `kind` comes first, as in `[profile work]`.
fn section_name<'a>(title: &'a str, kind: &str) -> &'a str {
    // The parser ends a title at the last `]` of its line, which may be in a comment.
    let title = title.split_once(']').map_or(title, |(title, _)| title);
    without_quotes(title.strip_prefix(&format!("{kind} ")).unwrap_or(title).trim())
}

fn add_settings<'a>(profile: &mut Settings, settings: impl IntoIterator<Item = (&'a String, &'a Option<String>)>) {
    for (key, value) in settings {
        add_setting(profile, key, value.as_deref().unwrap_or_default());
    }
}

/// Adds a setting, and those indented below it, unless they are for another service:
///
/// ```ini
/// s3 =
///   endpoint_url = https://used.example
/// dynamodb =
///   endpoint_url = https://passed-over.example
/// ```
fn add_setting(profile: &mut Settings, key: &str, value: &str) {
    let key = key.to_lowercase();
    let (own_value, indented_lines) = value.split_once('\n').unwrap_or((value, ""));
    let is_a_bare_secret = key == "aws_secret_access_key" && !own_value.starts_with(['"', '\'']);
    let may_hold_anything = is_a_bare_secret || key == "credential_process";
    let own_value = if may_hold_anything { own_value } else { without_comment(own_value) };
    if !own_value.is_empty() {
        // In a command line, quotes have a meaning.
        let own_value = if key == "credential_process" { own_value } else { without_quotes(own_value) };
        if !own_value.is_empty() {
            profile.insert(key, own_value.into());
        }
    } else if !matches!(key.as_str(), "s3" | "s3api") {
        return;
    }
    for (_, settings) in parser().read(indented_lines.into()).unwrap_or_default() {
        add_settings(profile, &settings);
    }
}

/// A comment starts at a `#` or `;` that comes first or follows a space, unless the value's quotes enclose it.
fn without_comment(value: &str) -> &str {
    let mut open_quote = None;
    let mut follows_a_space = true;
    for (index, character) in value.char_indices() {
        match character {
            '"' | '\'' if index == 0 => open_quote = Some(character),
            _ if open_quote == Some(character) => open_quote = None,
            '#' | ';' if follows_a_space && open_quote.is_none() => return value[..index].trim_end(),
            _ => {}
        }
        follows_a_space = character.is_whitespace();
    }
    value
}

/// People paste values together with the quotes of `export NAME="VALUE"`.
fn without_quotes(value: &str) -> &str {
    let between = |quote: char| value.strip_prefix(quote)?.strip_suffix(quote);
    between('"').or(between('\'')).unwrap_or(value)
}

/// A file that is absent or cannot be read has no profiles.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let Ok(metadata) = path.metadata() else { return Ok(String::new()) };
    if metadata.is_dir() || path.canonicalize().is_ok_and(|real| real == Path::new("/dev/null")) {
        return Ok(String::new());
    }
    if !metadata.is_file() || metadata.len() > MOST_BYTES {
        return Err(unreadable(
            path,
            &format!("it is not a regular file within the limit of {} MiB", MOST_BYTES >> 20),
        ));
    }
    let bytes = std::fs::read(path).unwrap_or_default();
    if Encoding::for_bom(&bytes).is_none() && bytes.contains(&0) {
        let problem =
            "it has zero bytes, so it is damaged or is UTF-16 without a byte-order mark; save the file as UTF-8";
        return Err(unreadable(path, problem));
    }
    // A comment in some other encoding does no harm, so malformed bytes are no error.
    let (text, _encoding, _is_malformed) = UTF_8.decode(&bytes);
    // The AWS tools end a line at a lone carriage return too, and the parser does not.
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

fn unreadable(path: &Path, problem: &str) -> Error {
    Error::Invalid(format!("cannot read {}: {problem}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_from(config: &[u8], credentials: &str, name: &str) -> Result<Option<Settings>> {
        let home = tempfile::tempdir().unwrap();
        let folder = home.path().join(".aws");
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(folder.join("config"), config).unwrap();
        std::fs::write(folder.join("credentials"), credentials).unwrap();
        let variables = [("HOME".into(), home.path().to_str().unwrap().into())].into();
        Ok(read(name, &variables, IfMalformed::Refuse)?.map(|profile| profile.settings))
    }

    fn profile(settings: &[(&str, &str)]) -> Option<Settings> {
        Some(settings.iter().map(|&(key, value)| (key.into(), value.into())).collect())
    }

    #[test]
    fn profiles_are_read_as_people_and_the_aws_tools_write_them() {
        let config = b"region = nowhere\n# caf\xe9\n[profile Work] ; see [other]\nregion = eu-west-1\noutput =\n\
            s3 =\n  endpoint_url = https://s3.example\n\ndynamodb =\n  endpoint_url = https://other.example\n\
            [profile work]\nregion = lower-case\n";
        let credentials = "\u{feff}[Work]\r\nAWS_Access_Key_Id=old\r\n[other]\r\nregion = x\r\n; again\r\n[Work]\r\n  \
            aws_access_key_id = new\r\n  aws_secret_access_key = \"a;b #c\\n=d:\\\r\n  region = us-east-2";
        let expected = [
            ("aws_access_key_id", "new"),
            ("aws_secret_access_key", "\"a;b #c\\n=d:\\"),
            ("endpoint_url", "https://s3.example"),
            ("region", "us-east-2"),
        ];
        assert_eq!(read_from(config, credentials, "Work").unwrap(), profile(&expected));
        assert_eq!(read_from(config, credentials, "work").unwrap(), profile(&[("region", "lower-case")]));
        assert_eq!(read_from(config, credentials, "default").unwrap(), None);
    }

    #[test]
    fn a_variable_may_name_a_file_in_the_home_by_a_tilde() {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join("mine"), "[a]\nregion = r").unwrap();
        let variables = [("HOME", home.path().to_str().unwrap()), ("AWS_CONFIG_FILE", "~/mine")];
        let variables = variables.map(|(name, value)| (name.into(), value.into())).into();
        assert_eq!(read("a", &variables, IfMalformed::Refuse).unwrap().unwrap().settings["region"], "r");
    }

    #[test]
    fn a_line_may_end_in_a_carriage_return_alone() {
        assert_eq!(read_from(b"[default]\r[profile a]\rregion = r\r", "", "a").unwrap(), profile(&[("region", "r")]));
    }

    #[test]
    fn quotes_around_a_value_are_dropped_except_in_a_command() {
        let credentials = r#"[a]
            aws_access_key_id = "id"
            aws_session_token = ""
            credential_process = "get keys" "a"
            region = 'r'"#;
        let expected = [("aws_access_key_id", "id"), ("credential_process", r#""get keys" "a""#), ("region", "r")];
        assert_eq!(read_from(b"", credentials, "a").unwrap(), profile(&expected));
    }

    #[test]
    fn a_comment_may_follow_any_value_but_a_secret_or_a_command() {
        let credentials = "[a]\naws_access_key_id = \"id\"  # old; rotate\naws_secret_access_key = a #b\n\
            credential_process = get #1\nregion = r\t; near\nca_bundle = a#b";
        let expected = [
            ("aws_access_key_id", "id"),
            ("aws_secret_access_key", "a #b"),
            ("ca_bundle", "a#b"),
            ("credential_process", "get #1"),
            ("region", "r"),
        ];
        assert_eq!(read_from(b"", credentials, "a").unwrap(), profile(&expected));
    }

    #[test]
    fn a_comment_is_no_value_and_quotes_hold_no_comment() {
        let credentials = "[a]\nendpoint_url = ours\nregion = # none yet\nca_bundle = \"certs #2\" # new\n\
            dynamodb = # local\n  endpoint_url = theirs";
        let expected = [("ca_bundle", "certs #2"), ("endpoint_url", "ours")];
        assert_eq!(read_from(b"", credentials, "a").unwrap(), profile(&expected));
    }

    #[test]
    fn a_name_may_be_quoted_a_colon_may_part_key_and_value_and_a_services_section_wins() {
        let config = b"[services loc]\ns3 =\n  endpoint_url = http://ours:1\nsqs =\n  endpoint_url = theirs\n\
            [services other]\ns3 =\n  endpoint_url = theirs\n\
            [profile \"my work\"]\nservices = loc\nendpoint_url = general\nregion: r\n\
            aws_secret_access_key = 'a #b' # rotated";
        let expected = [("aws_secret_access_key", "a #b"), ("endpoint_url", "http://ours:1"), ("region", "r")];
        assert_eq!(read_from(config, "", "my work").unwrap(), profile(&expected));
    }

    #[test]
    fn a_file_that_cannot_be_understood_is_refused_without_being_quoted() {
        let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        let refusal = |config: &[u8]| read_from(config, "", "a").unwrap_err().to_string();
        assert_eq!(read_from(&utf16("\u{feff}[a]\r\nregion = r"), "", "a").unwrap(), profile(&[("region", "r")]));
        assert!(refusal(&utf16("[a]\r\nregion = r")).contains("UTF-16 without a byte-order mark"));
        for broken in ["[a]\n= SECRET", "[a]\n[SECRET"] {
            let message = refusal(broken.as_bytes());
            assert!(message.contains("config: line 2") && !message.contains("SECRET"), "{message}");
        }
    }
}
