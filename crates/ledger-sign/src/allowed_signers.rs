//! The `allowed_signers` file of ssh-keygen(1). Each line is `PRINCIPALS [OPTIONS] KEY-TYPE KEY [COMMENT]`.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use ledger_core::{Error, Result, Timestamp};

use crate::keys::PublicKey;

/// The keys that may sign, and who holds each.
#[derive(Clone, Debug)]
pub struct AllowedSigners(Vec<Signer>);

#[derive(Clone, Debug)]
struct Signer {
    principals: String,
    key: PublicKey,
    /// Patterns. Without any, the key signs in every namespace.
    namespaces: Option<String>,
    valid_after: Option<Timestamp>,
    valid_before: Option<Timestamp>,
}

impl AllowedSigners {
    /// A line that cannot be understood is an error, since its options may have been meant to limit a key.
    pub fn parse(text: &str) -> Result<Self> {
        let mut signers = Vec::new();
        for (index, line) in text.replace("\r\n", "\n").split(['\r', '\n']).map(str::trim).enumerate() {
            if !line.is_empty() && !line.starts_with('#') {
                let signer = Signer::parse(line);
                signers.push(signer.map_err(|problem| Error::Invalid(format!("line {}: {problem}", index + 1)))?);
            }
        }
        Ok(Self(signers))
    }

    /// Who holds `key`, if it may sign in `namespace` at the time `now`.
    pub fn holder_of(&self, key: &PublicKey, namespace: &str, now: Timestamp) -> Option<&str> {
        let signer = self.0.iter().find(|signer| signer.key == *key && signer.may_sign(namespace, now))?;
        Some(&signer.principals)
    }
}

impl Signer {
    fn parse(line: &str) -> Result<Self, &'static str> {
        let fields = split_outside_quotes(line, char::is_whitespace);
        let key_at = |index: usize| PublicKey::parse(&fields.get(index..index + 2)?.join(" "));
        let (options, key) = match (key_at(1), key_at(2)) {
            (Some(key), _) => ("", key),
            (None, Some(key)) => (fields[1], key),
            _ if key_at(0).is_some() => return Err("the key needs a name in front of it, such as an e-mail address"),
            _ => return Err("it is not a name followed by a public key"),
        };
        let principals = fields[0].trim_matches('"').into();
        let mut signer = Self { principals, key, namespaces: None, valid_after: None, valid_before: None };
        for option in split_outside_quotes(options, |c| c == ',') {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let value = value.trim_matches('"');
            match name.to_lowercase().as_str() {
                "namespaces" => signer.namespaces = Some(value.into()),
                "valid-after" => signer.valid_after = Some(parse_time(value)?),
                "valid-before" => signer.valid_before = Some(parse_time(value)?),
                "cert-authority" => return Err("certificate authorities are not supported; list the keys themselves"),
                _ => return Err("it has an unknown option, or a space in its list of names"),
            }
        }
        Ok(signer)
    }

    fn may_sign(&self, namespace: &str, now: Timestamp) -> bool {
        self.namespaces.as_ref().is_none_or(|patterns| matches_list(patterns, namespace))
            && self.valid_after.is_none_or(|start| start <= now)
            && self.valid_before.is_none_or(|end| now <= end)
    }
}

fn split_outside_quotes(text: &str, is_separator: impl Fn(char) -> bool) -> Vec<&str> {
    let mut is_quoted = false;
    let ends_a_field = |c: char| {
        if c == '"' {
            is_quoted = !is_quoted;
        }
        !is_quoted && is_separator(c)
    };
    text.split(ends_a_field).filter(|field| !field.is_empty()).collect()
}

/// `YYYYMMDD[HHMM[SS]]` in local time, or with a `Z` in UTC.
fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    const PROBLEM: &str = "a time is written as YYYYMMDD or YYYYMMDDHHMM[SS], with a Z for UTC";
    let (digits, zone) = match text.strip_suffix(['Z', 'z']) {
        Some(digits) => (digits, TimeZone::UTC),
        None => (text, TimeZone::system()),
    };
    if ![8, 12, 14].contains(&digits.len()) {
        return Err(PROBLEM);
    }
    let time = DateTime::strptime("%Y%m%d%H%M%S", format!("{digits:0<14}")).and_then(|time| zone.to_timestamp(time));
    Ok(Timestamp::from_micros(time.map_err(|_| PROBLEM)?.as_microsecond()))
}

/// Patterns are separated by commas. One that starts with `!` excludes what it matches.
fn matches_list(patterns: &str, text: &str) -> bool {
    let mut is_listed = false;
    for pattern in patterns.split(',') {
        match pattern.strip_prefix('!') {
            Some(excluded) if matches(excluded, text) => return false,
            Some(_) => {}
            None => is_listed |= matches(pattern, text),
        }
    }
    is_listed
}

/// `*` stands for any bytes, and `?` for one.
fn matches(pattern: &str, text: &str) -> bool {
    let text = text.as_bytes();
    // The lengths of those starts of `text` that the pattern so far matches, in rising order.
    let mut lengths = vec![0];
    for symbol in pattern.bytes() {
        let Some(&shortest) = lengths.first() else { return false };
        if symbol == b'*' {
            lengths = (shortest..=text.len()).collect();
        } else {
            let fits = |length: &usize| text.get(*length).is_some_and(|&byte| symbol == b'?' || symbol == byte);
            lengths = lengths.into_iter().filter(fits).map(|length| length + 1).collect();
        }
    }
    lengths.contains(&text.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SigningKey;

    fn holder(line: &str) -> Result<Option<String>> {
        let key = SigningKey::from_seed(&[1; 32]).public();
        let signers = AllowedSigners::parse(&line.replace("KEY", &key.to_string()))?;
        Ok(signers.holder_of(&key, "skledger-release", "2026-06-01T12:00:00Z".parse().unwrap()).map(String::from))
    }

    #[test]
    fn options_limit_where_and_when_a_key_signs() {
        let allowed = [
            "# ours\r\n\r\n  ops\tKEY a \"comment\r\n",
            "\"ops\" namespaces=\"git,skledger-*\" KEY",
            "ops NAMESPACES=\"skledger-releas?\",valid-after=\"20260101\",valid-before=\"202606011201Z\" KEY",
            "# ours\rops KEY\r",
            "old valid-before=\"20250101\" KEY\nops KEY",
        ];
        for line in allowed {
            assert_eq!(holder(line).unwrap().as_deref(), Some("ops"), "{line}");
        }
        let others = SigningKey::from_seed(&[2; 32]).public();
        let not_allowed = [
            &format!("ops {others}"),
            "#ops KEY",
            "ops namespaces=\"git,skledger\" KEY",
            "ops namespaces=\"*,!skledger-release\" KEY",
            "ops valid-before=\"20260601115959Z\" KEY",
            "ops valid-after=\"20270101\" KEY",
        ];
        for line in not_allowed {
            assert_eq!(holder(line).unwrap(), None, "{line}");
        }
    }

    #[test]
    fn a_line_that_cannot_be_understood_is_named() {
        let cases = [
            ("KEY me@laptop", "needs a name"),
            ("ops ssh-ed25519 AAAA", "not a name followed"),
            ("ops", "not a name followed"),
            ("ops cert-authority KEY", "not supported"),
            ("ops valid-until=\"2020\" KEY", "unknown option"),
            ("ops valid-before=\"2020-01-01\" KEY", "YYYYMMDD"),
        ];
        for (line, cause) in cases {
            let message = holder(&format!("\n{line}")).unwrap_err().to_string();
            assert!(message.starts_with("line 2: ") && message.contains(cause), "{message}");
        }
    }
}
