//! What an invalid `SKILL.md` is told.

use crate::Manifest;

fn refusal(text: &str) -> String {
    Manifest::parse(text.as_bytes()).unwrap_err().to_string()
}

#[test]
fn a_byte_order_mark_and_crlf_are_read() {
    let manifest =
        Manifest::parse("\u{feff}---\r\nname: tea\r\ndescription: 3\r\n---\r\nOne.\r\nTwo.".as_bytes()).unwrap();
    assert_eq!([manifest.name, manifest.description, manifest.body], ["tea", "3", "One.\nTwo."]);
}

#[test]
fn a_no_break_space_after_a_key_is_refused_for_what_it_breaks() {
    assert_eq!(
        refusal("---\ndescription: d\nname\u{a0}: tea\n---\n"),
        "invalid SKILL.md: its front matter needs a `name` of 1 to 64 characters"
    );
    assert_eq!(
        refusal("---\ndescription: d\nname:\u{a0}tea\n---\n"),
        "invalid SKILL.md: its front matter is not YAML: simple key expected ':' at line 3, column 1"
    );
}

#[test]
fn lines_that_end_in_a_bare_cr_are_named_as_the_cause() {
    assert!(refusal("---\rname: tea\r---\r").ends_with("two `---` lines (its lines end in a bare CR)"));
}
