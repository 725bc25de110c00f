//! Replaces a file wholly or not at all, and durably.

use super::error::{SysResult, if_present};
use super::handle::Handle;

impl Handle {
    /// Gives `name` in this folder this content. The caller holds a lock, since the temporary name is always the same.
    pub(crate) fn write_atomically(&self, name: &str, content: &[u8]) -> SysResult<()> {
        self.fill_atomically(name.as_bytes(), None, |file| file.write(content))
    }

    /// Like [`Handle::write_atomically`], with whatever `fill` writes. Without a `mode`, the file is private.
    pub(crate) fn fill_atomically(
        &self,
        name: &[u8],
        mode: Option<u32>,
        fill: impl FnOnce(&Self) -> SysResult<()>,
    ) -> SysResult<()> {
        let temporary_name = [b".", name, b".tmp"].concat();
        if_present(self.remove_file(&temporary_name))?;
        let file = self.create_file(&temporary_name)?;
        let fill_and_rename = || {
            fill(&file)?;
            file.take_owner_of(&self.child_path(name))?;
            if let Some(mode) = mode {
                file.set_mode(mode)?;
            }
            file.sync()?;
            self.rename(&temporary_name, self, name)
        };
        if let Err(error) = fill_and_rename() {
            let _ = self.remove_file(&temporary_name);
            return Err(error);
        }
        self.sync()
    }
}
