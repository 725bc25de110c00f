//! Checks the members of a tar or a zip, and keeps their contents in one temporary file, the *spool*.

use std::collections::BTreeMap;
use std::io::{self, Read};

use ledger_core::limits::FOLDER_DEPTH;
use ledger_core::{Digest, Error, Hasher, Node, RelPath, Result, Tree, printable};

use super::members::{Member, MemberKind};
use crate::sys::Handle;

const LONGEST_PATH_BYTES: usize = 4096;
const PIECE_BYTES: u64 = 256 << 10;

/// A part of a file.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub(super) offset: u64,
    pub(super) size: u64,
}

/// The members that have been read so far.
pub(super) struct Spool {
    pub(super) tree: Tree,
    pub(super) file: Handle,
    pub(super) extents: BTreeMap<Digest, Extent>,
    /// Whether there was a `./` member.
    pub(super) has_explicit_top: bool,
    file_size: u64,
}

impl Spool {
    pub(super) fn new() -> Result<Self> {
        let file = Handle::temporary()?;
        Ok(Self { tree: Tree::new(), file, extents: BTreeMap::new(), has_explicit_top: false, file_size: 0 })
    }

    pub(super) fn add(&mut self, member: Member) -> io::Result<()> {
        if member.name.is_empty() && matches!(member.kind, MemberKind::Dir) {
            self.has_explicit_top = true;
            return Ok(());
        }
        let path = RelPath::new(&member.name).map_err(io::Error::other)?;
        if member.name.len() > LONGEST_PATH_BYTES || path.segments().count() > FOLDER_DEPTH {
            return Err(bad_member(&member.name, "too long or too deep a path"));
        }
        // Set-id bits are dropped. A mode of 0 comes from a program that keeps no modes.
        let mode = member.mode.map(|mode| mode & 0o777).filter(|&mode| mode != 0);
        let node = match member.kind {
            MemberKind::Other(what) => return Err(bad_member(&member.name, what)),
            MemberKind::Dir => Node::Dir { mode: Some(mode.unwrap_or(0o755)) },
            MemberKind::Link(target) => {
                if target.is_empty() || target.len() > LONGEST_PATH_BYTES || target.contains(&0) {
                    return Err(bad_member(&member.name, "a link with no valid target"));
                }
                Node::Link { target }
            }
            MemberKind::File => {
                let (sha256, extent) = self.append(member.content, member.size)?;
                if extent.size != member.size {
                    return Err(bad_member(&member.name, "truncated"));
                }
                self.extents.insert(sha256, extent);
                Node::File { sha256, mode: Some(mode.unwrap_or(0o644)) }
            }
        };
        self.tree.set(&path, Some(node));
        Ok(())
    }

    fn append(&mut self, content: &mut dyn Read, expected_size: u64) -> io::Result<(Digest, Extent)> {
        let offset = self.file_size;
        let mut hasher = Hasher::default();
        let mut buffer = vec![0; expected_size.clamp(1, PIECE_BYTES) as usize];
        loop {
            let length = content.read(&mut buffer)?;
            if length == 0 {
                return Ok((hasher.finish(), Extent { offset, size: self.file_size - offset }));
            }
            hasher.update(&buffer[..length]);
            self.file.write(&buffer[..length]).map_err(|error| io::Error::other(Error::from(error)))?;
            self.file_size += length as u64;
        }
    }
}

/// `problem` continues "is …".
fn bad_member(name: &[u8], problem: &str) -> io::Error {
    let start_of_name = &name[..name.len().min(200)];
    io::Error::other(format!("{} is {problem}", printable(start_of_name)))
}
