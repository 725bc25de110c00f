//! What a skill command does to a tree.

use bytes::Bytes;

use super::*;
use crate::plan::edit::{EditedRoot, edited};
use crate::{Result, SkillEdit};

fn apply(disk: &RootOnDisk, edit: SkillEdit, present: Option<&'static str>) -> Result<EditedRoot> {
    edited(disk, &path("tea"), &edit, present.map(Bytes::from).as_ref(), day("2026-12-01"))
}

fn patch(text: &'static str, old: &'static str, all: bool) -> Result<EditedRoot> {
    let edit = SkillEdit::Patch { file: path("notes"), old: old.into(), new: "X".into(), all };
    apply(&on_disk(&tree(&[("tea/notes", text)])), edit, Some(text))
}

fn refusal(outcome: Result<EditedRoot>) -> String {
    outcome.err().unwrap().to_string()
}

#[test]
fn a_patch_replaces_one_match_or_with_all_every_match() {
    assert_eq!(patch("a b c", "b", false).unwrap().content.unwrap(), "a X c");
    assert_eq!(patch("b a b", "b", true).unwrap().content.unwrap(), "X a X");
}

#[test]
fn matches_that_overlap_make_a_patch_ambiguous() {
    assert_eq!(
        refusal(patch("aaa", "aa", false)),
        "the old text has 2 matches in tea/notes; give more of it, or replace all"
    );
}

#[test]
fn a_new_script_is_executable_and_an_existing_file_keeps_its_mode() {
    let write = || SkillEdit::WriteFile(path("bin/run"), "#!/bin/sh".into());
    let created = apply(&on_disk(&Tree::new()), write(), None).unwrap().tree;
    assert_eq!(created.get(&path("tea/bin/run")), Some(&file_with_mode("#!/bin/sh", 0o755)));
    let replaced = apply(&on_disk(&tree(&[("tea/bin/run", "old")])), write(), None).unwrap().tree;
    assert_eq!(replaced, tree(&[("tea/bin/run", "#!/bin/sh")]));
}

#[test]
fn a_name_that_is_not_the_folders_is_refused_unless_the_skill_had_it() {
    let text = "---\nname: coffee\ndescription: d\n---\n";
    let disk = on_disk(&tree(&[("tea/SKILL.md", text)]));
    assert_eq!(
        refusal(apply(&disk, SkillEdit::Edit(text.into()), None)),
        r#"invalid SKILL.md: its name, "coffee", is not that of its folder, tea"#
    );
    assert!(apply(&disk, SkillEdit::Edit(text.into()), Some(text)).is_ok());
}

#[test]
fn an_archived_copy_takes_the_first_free_name() {
    let taken = [(".archive/tea/SKILL.md", "first"), (".archive/tea-20261201000000/SKILL.md", "second")];
    let disk = on_disk(&tree(&[taken[0], taken[1], ("tea/SKILL.md", "third")]));
    let expected = tree(&[taken[0], taken[1], (".archive/tea-2-20261201000000/SKILL.md", "third")]);
    assert_eq!(apply(&disk, SkillEdit::Archive, None).unwrap().tree, expected);
}

#[test]
fn a_deletion_leaves_the_folder_of_an_ignored_file() {
    let disk = on_disk_with_ignored(&tree(&[("tea/SKILL.md", "text")]), "tea/.git");
    let after = apply(&disk, SkillEdit::Delete { absorbed_into: None, archive: false }, None).unwrap().tree;
    assert_eq!(after, with_node(Tree::new(), "tea", Node::NEW_FOLDER));
}
