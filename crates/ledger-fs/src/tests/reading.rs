//! Text, patterns and archives, as people give them.

use ledger_core::RelPath;

use crate::patterns::LocalOnly;
use crate::{Archive, ArchiveError, ArchiveLimits, decode_text};

#[test]
fn text_is_decoded_by_its_mark_and_is_otherwise_refused_with_a_cause() {
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect::<Vec<_>>();
    let refusal = |bytes: &[u8]| decode_text(bytes, "f").unwrap_err().to_string();
    for text in ["a = 1\n", "привет\n", "代理\n"] {
        let marked = format!("\u{feff}{text}");
        assert_eq!(decode_text(text.as_bytes(), "f").unwrap(), text);
        assert_eq!(decode_text(marked.as_bytes(), "f").unwrap(), text);
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(decode_text(&utf16(&marked, order), "f").unwrap(), text);
            assert!(refusal(&utf16(text, order)).contains("UTF-16 without a byte-order mark"));
        }
    }
    assert_eq!(refusal(b"\xff\xfea\0b"), "f is cut-off or invalid UTF-16");
    assert_eq!(refusal(b"\xef\xbb\xbfone\ncaf\xe9\n"), "line 2 of f is not UTF-8; save the file as UTF-8");
}

fn stays_local(patterns: &[&str], path: &str) -> bool {
    LocalOnly::new(patterns.iter().map(ToString::to_string).collect()).contains(&RelPath::new(path).unwrap())
}

#[test]
fn local_only_has_the_rules_of_gitignore_and_ignores_case() {
    let patterns = [".env.*", "!.env.example", "*.{PEM,key}", "private/", "/top", "a/**/z", r"with\ space", "É*"];
    for secret in ["s/.ENV.local", "s/x.pem", "s/Private/notes", "top", "a/b/c/z", "with space", "été"] {
        assert!(stays_local(&patterns, secret), "{secret}");
    }
    for other in ["s/SKILL.md", "s/.env.example", "s/private", "s/top", "s/x.pem.md"] {
        assert!(!stays_local(&patterns, other), "{other}");
    }
}

#[test]
fn every_file_stays_local_if_the_patterns_do_not_compile() {
    // This range is valid as it is written, and backwards in lower case.
    assert!(stays_local(&[".env", "[Z-a]"], "s/SKILL.md"));
}

#[test]
fn only_the_given_limits_make_an_archive_over_the_limit() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("folder");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("over the limit"), "12345").unwrap();
    let mut builder = tar::Builder::new(Vec::new());
    builder.append_dir_all(".", &folder).unwrap();
    let tar = scratch.path().join("folder.tar");
    std::fs::write(&tar, builder.into_inner().unwrap()).unwrap();

    for path in [&folder, &tar] {
        Archive::try_open(path, ArchiveLimits::new(1, 5)).unwrap();
        for limits in [ArchiveLimits::new(0, 5), ArchiveLimits::new(1, 4)] {
            assert!(matches!(Archive::try_open(path, limits), Err(ArchiveError::OverLimit(_))));
        }
    }
    let no_archive = Archive::try_open(&folder.join("over the limit"), ArchiveLimits::new(1, 5));
    assert!(matches!(no_archive, Err(ArchiveError::Other(_))));
}
