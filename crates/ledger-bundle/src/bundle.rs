//! A skill, some skills or an agent, checked and ready to pack.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};
use std::path::Path;

use futures::{StreamExt, TryStreamExt};
use ledger_core::backend::ByteStream;
use ledger_core::{Digest, Error, Hasher, Node, RelPath, Result, Tree};
use ledger_fs::{Archive, ArchiveLimits};

use crate::Spec;
use crate::tarball::Tarball;

const MOST_BYTES: u64 = 500 << 20;
pub(crate) const LIMITS: ArchiveLimits = ArchiveLimits::new(10_000, MOST_BYTES);

/// The files of a bundle that keeps every rule.
pub struct Bundle {
    pub(crate) archive: Archive,
    pub(crate) spec: Spec,
}

impl Bundle {
    /// Reads and checks a folder or an archive, of at most 10,000 members and 500 MiB.
    /// The error for a bad spec lists every fault.
    pub fn open(path: &Path) -> Result<Self> {
        Self::of(Archive::open(path, LIMITS)?, false)
    }

    pub(crate) fn of(archive: Archive, drop_invalid_sub_agents: bool) -> Result<Self> {
        if let Some(skipped) = archive.skipped().first() {
            return Err(Error::Invalid(format!("cannot make a bundle: {skipped}")));
        }
        let archive = archive.unwrapped().tidied().confined()?;
        Ok(Self { spec: Spec::read(&archive, drop_invalid_sub_agents)?, archive })
    }

    /// What it holds.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Its files as they were found.
    pub fn tree(&self) -> &Tree {
        self.archive.tree()
    }

    /// The name and the [`Tree::skill_digest`] of each skill in it, as it was found.
    pub fn skill_digests(&self) -> Result<Vec<(String, Digest)>> {
        let folder = |path: &str| if path == "." { Ok(RelPath::root()) } else { RelPath::new(path) };
        self.spec
            .all_skills()
            .map(|skill| Ok((skill.name.clone(), self.tree().skill_digest(&folder(&skill.path)?))))
            .collect()
    }

    /// Leaves out the files for which `is_unwanted` holds, and names them.
    pub fn without_files(self, is_unwanted: impl Fn(&RelPath) -> bool) -> Result<(Self, Vec<RelPath>)> {
        let unwanted = self.tree().iter().filter(|(path, node)| node.digest().is_some() && is_unwanted(path));
        let unwanted: Vec<_> = unwanted.map(|(path, _)| path.clone()).collect();
        if unwanted.is_empty() {
            return Ok((self, unwanted));
        }
        let archive = self.archive.without(|path, _| unwanted.contains(path));
        Ok((Self { spec: Spec::read(&archive, false)?, archive }, unwanted))
    }

    /// Of a mode only "executable" counts, so that no umask changes a bundle.
    pub(crate) fn normal_tree(&self) -> Tree {
        let normal = |node: &Node| match node {
            Node::File { sha256, mode } => {
                Node::File { sha256: *sha256, mode: Some(if mode.unwrap_or(0) & 0o100 == 0 { 0o644 } else { 0o755 }) }
            }
            Node::Dir { .. } => Node::Dir { mode: Some(0o755) },
            link => link.clone(),
        };
        self.tree().iter().map(|(path, node)| (path.clone(), normal(node))).collect()
    }

    /// Writes a tar.gz whose bytes depend only on names, contents and executable bits. Returns its digest.
    pub async fn pack(&self, out: impl Write + Send) -> Result<Digest> {
        let (tree, mut out) = (self.normal_tree(), Hashing(BufWriter::new(out), Hasher::default()));
        let mut tarball = Tarball::compressed(&mut out);
        // A single category must not be taken for a wrapping folder.
        if tree.iter().filter(|(path, _)| path.parent().is_root()).map(|(_, node)| node.is_dir()).eq([true]) {
            tarball.add(b"./", &Node::Dir { mode: None }, "", &self.archive).await?;
        }
        for (path, node) in tree.iter() {
            tarball.add(path.as_bytes(), node, &path.to_string(), &self.archive).await?;
        }
        tarball.finish_compressed()?;
        Ok(out.1.finish())
    }
}

struct Hashing<W>(W, Hasher);

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.write(bytes).inspect(|&length| self.1.update(&bytes[..length]))
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

/// A packed bundle in a temporary file that has no name.
pub(crate) struct Packed {
    file: File,
    pub(crate) digest: Digest,
}

fn spooling(cause: std::io::Error) -> Error {
    Error::backend("keep a bundle in a temporary file", cause)
}

impl Packed {
    pub(crate) async fn of(bundle: &Bundle) -> Result<Self> {
        let file = tempfile::tempfile().map_err(spooling)?;
        Ok(Self { digest: bundle.pack(&file).await?, file })
    }

    /// Checks the content against `expected`, if that is known.
    pub(crate) async fn download(mut content: ByteStream, expected: Option<Digest>, name: &str) -> Result<Self> {
        let (mut out, mut size) = (Hashing(tempfile::tempfile().map_err(spooling)?, Hasher::default()), 0);
        while let Some(piece) = content.try_next().await? {
            size += piece.len() as u64;
            // A plain tar is larger than what it holds.
            if size > MOST_BYTES + (32 << 20) {
                return Err(Error::Invalid(format!(
                    "{name} is refused: it is over the limit of {} MiB",
                    MOST_BYTES >> 20
                )));
            }
            out.write_all(&piece).map_err(spooling)?;
        }
        match (expected, out.1.finish()) {
            (Some(digest), found) if digest != found => Err(Error::CorruptBlob { digest, path: name.into() }),
            (_, digest) => Ok(Self { file: out.0, digest }),
        }
    }

    fn rewound(&self) -> Result<File> {
        self.file.try_clone().and_then(|mut file| file.rewind().map(|()| file)).map_err(spooling)
    }

    pub(crate) fn stream(&self) -> Result<ByteStream> {
        let file = self.rewound()?;
        let pieces = std::iter::from_fn(move || {
            let mut piece = Vec::new();
            let read = (&file).take(256 << 10).read_to_end(&mut piece).map_err(spooling);
            read.map(|length| (length > 0).then(|| piece.into())).transpose()
        });
        Ok(futures::stream::iter(pieces).boxed())
    }

    pub(crate) fn unpack(&self, name: &str, drop_invalid_sub_agents: bool) -> Result<Bundle> {
        Bundle::of(Archive::read(&self.rewound()?, name, LIMITS)?, drop_invalid_sub_agents)
    }
}
