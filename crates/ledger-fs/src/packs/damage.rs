//! Keeps what a damaged pack may still give back.

use std::collections::BTreeSet;

use ledger_core::{Digest, Event, Result};

use super::member::Member;
use super::{Changes, Pack, Packs};
use crate::sys::{Handle, SysResult, content, if_present, shown};

const SET_ASIDE_FOLDER: &str = "set-aside";
const SET_ASIDE_PREFIX: &str = "pack-";

impl Packs {
    /// Those of the `going` blobs on which an unreadable member builds that stays.
    pub(crate) fn needed_for_mending(&self, going: &BTreeSet<Digest>) -> Result<BTreeSet<Digest>> {
        let mut needed = BTreeSet::new();
        if going.is_empty() {
            return Ok(needed);
        }
        for (name, table) in self.tables()? {
            let Some(pack) = self.open(&name)? else { continue };
            for group in table.groups() {
                let count_going = group.iter().filter(|member| going.contains(&member.sha256)).count();
                if count_going > 0 && count_going < group.len() {
                    needed.extend(bases_of_unreadable_members(&pack, &group, going)?);
                }
            }
        }
        Ok(needed)
    }

    /// Copies the bytes of `pack` of which nothing is known to `set-aside/`, where a person may yet make something of them.
    pub(super) fn set_aside_unknown_bytes(&self, name: &str, pack: &Pack) -> SysResult<()> {
        for bytes in &pack.table()?.unknown {
            let copy = |file: &Handle| {
                content::pieces(pack.file(), bytes.start, bytes.end - bytes.start)
                    .try_for_each(|piece| file.write(&piece?))
            };
            let folder = Handle::ensure_folder(&self.store.join(SET_ASIDE_FOLDER), 0o700)?;
            folder.fill_atomically(format!("{SET_ASIDE_PREFIX}{name}-{}", bytes.start).as_bytes(), None, copy)?;
            self.patience.tell(Event::Recovered(format!(
                "copied damaged bytes of packs/{name}.pack to {}",
                shown(folder.path())
            )));
        }
        Ok(())
    }

    /// Whether a pack has bytes of which nothing is known, or such bytes have been set aside.
    pub(crate) fn has_unknown_bytes(&self) -> SysResult<bool> {
        Ok(self.tables()?.values().any(|table| !table.unknown.is_empty()) || !self.files_set_aside()?.is_empty())
    }

    /// Erases all such bytes. It fails if some pack cannot be read, since that could hold anything.
    pub(crate) async fn erase_unknown_bytes(&self) -> Result<()> {
        if !self.names()?.is_empty() {
            let _lock = self.lock().await?;
            for name in self.names()? {
                if self.table(&name)?.is_some_and(|table| !table.unknown.is_empty()) {
                    self.rewrite(
                        &BTreeSet::from([name]),
                        &Changes { drops_unknown_bytes: true, ..Changes::default() },
                    )?;
                }
            }
        }
        let names = self.files_set_aside()?;
        if !names.is_empty() {
            let folder = Handle::folder(&self.store.join(SET_ASIDE_FOLDER))?;
            names.iter().try_for_each(|name| folder.remove_file(name))?;
            folder.sync()?;
        }
        Ok(())
    }

    /// With those that a crash has left under their temporary name.
    fn files_set_aside(&self) -> SysResult<Vec<Vec<u8>>> {
        let Some(folder) = if_present(Handle::folder(&self.store.join(SET_ASIDE_FOLDER)))? else {
            return Ok(Vec::new());
        };
        let mut names = folder.list()?;
        names.retain(|name| name.strip_prefix(b".").unwrap_or(name).starts_with(SET_ASIDE_PREFIX.as_bytes()));
        Ok(names)
    }
}

/// The members of `group` that an unreadable one needs, unless that one is `going` too.
fn bases_of_unreadable_members(pack: &Pack, group: &[Member], going: &BTreeSet<Digest>) -> SysResult<Vec<Digest>> {
    let mut readable_offsets = BTreeSet::new();
    for member in group {
        let has_base = member.base.is_none_or(|base| readable_offsets.contains(&base));
        if has_base && pack.has_intact_frame(member)? {
            readable_offsets.insert(member.offset);
        }
    }
    let mut needed_offsets = BTreeSet::new();
    for member in group.iter().rev() {
        let stays = needed_offsets.contains(&member.offset) || !going.contains(&member.sha256);
        let Some(base) = member.base else { continue };
        // What builds on a readable base is encoded again when that goes. On an unreadable one it cannot be.
        if stays && !readable_offsets.contains(&base) {
            needed_offsets.insert(base);
        }
    }
    Ok(group.iter().filter(|member| needed_offsets.contains(&member.offset)).map(|member| member.sha256).collect())
}
