//! The folders that agents do not load from. A skill in one counts as deleted, and is called *archived*.

use crate::RelPath;

/// Where curators and `skill archive` put a skill to keep it.
pub(crate) const ARCHIVE: &str = ".archive";
/// Where agents, desktops, file servers and sync tools put what was deleted or replaced. Case is ignored.
const TRASH_FOLDERS: [&str; 11] = [
    ".trash",
    ".trashes",
    ".trashed",
    ".deleted",
    ".archived",
    ".backup",
    ".backups",
    ".restore-backups",
    ".stversions",
    ".dropbox.cache",
    ".recycle",
];

fn is_trash_folder(name: &[u8]) -> bool {
    // A desktop's trash on another disk is `.Trash-` and the user's id.
    let is_of_a_user = name.get(..".trash-".len()).is_some_and(|start| start.eq_ignore_ascii_case(b".trash-"));
    is_of_a_user || TRASH_FOLDERS.iter().any(|folder| name.eq_ignore_ascii_case(folder.as_bytes()))
}

fn folders_above(skill: &RelPath) -> impl Iterator<Item = &[u8]> {
    skill.as_bytes().rsplit(|&byte| byte == b'/').skip(1)
}

/// Whether the skill at this path lies in an archive or in the trash.
pub fn is_archived(skill: &RelPath) -> bool {
    folders_above(skill).any(|folder| folder == ARCHIVE.as_bytes() || is_trash_folder(folder))
}

/// An archive is meant to be kept. The trash is meant to be emptied, which loses nothing new.
pub(crate) fn is_in_the_trash(skill: &RelPath) -> bool {
    folders_above(skill).any(is_trash_folder)
}

/// An archived skill's name without the `-YYYYMMDD[-]HHMMSS` that avoids a clash.
pub(crate) fn name_before_archiving(path: &RelPath) -> &[u8] {
    let name = path.name();
    without_stamp(name, b"-00000000-000000").or_else(|| without_stamp(name, b"-00000000000000")).unwrap_or(name)
}

/// `name` without an ending of the form `pattern`, in which `0` stands for any digit.
fn without_stamp<'a>(name: &'a [u8], pattern: &[u8]) -> Option<&'a [u8]> {
    let (stem, stamp) = name.split_at(name.len().checked_sub(pattern.len())?);
    let fits =
        stamp.iter().zip(pattern).all(|(byte, wanted)| byte == wanted || (*wanted == b'0' && byte.is_ascii_digit()));
    if fits && !stem.is_empty() { Some(stem) } else { None }
}
