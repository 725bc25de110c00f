//! A skill, some skills or an agent, checked and ready to pack.

use std::fmt;
use std::io::{BufWriter, Write};
use std::path::Path;

use ledger_core::backend::{BlobStore, BlobStoreExt};
use ledger_core::{Digest, Error, Node, RelPath, Result, Tree, find_tokens};
use ledger_fs::{Archive, ArchiveLimits, Patterns};

use crate::hashing::HashingWriter;
use crate::spec::{InvalidSubAgents, Spec, is_yaml_name};
use crate::tarball::Tarball;

pub(crate) const MOST_BYTES: u64 = 500 << 20;
pub(crate) const LIMITS: ArchiveLimits = ArchiveLimits::new(10_000, MOST_BYTES);

/// The files of a bundle that agents can load.
pub struct Bundle {
    pub(crate) archive: Archive,
    pub(crate) spec: Spec,
}

/// Most of the spec is left out, since an agent's config may hold keys.
impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bundle").field("archive", &self.archive).field("kind", &self.spec.kind).finish_non_exhaustive()
    }
}

impl Bundle {
    /// Reads and checks a folder, an archive or an agent's one YAML file, of at most 10,000 members and 500 MiB.
    /// The error for a bad spec lists every fault.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_excluding(path, &Patterns::default())
    }

    /// Like [`open`](Self::open), as if what is `excluded` were not there.
    #[doc(hidden)]
    pub fn open_excluding(path: &Path, excluded: &Patterns) -> Result<Self> {
        if !(is_yaml_name(path.as_os_str().as_encoded_bytes()) && path.is_file()) {
            return Self::of(Archive::open_excluding(path, LIMITS, excluded)?, InvalidSubAgents::Refuse);
        }
        let bundle = Self::of(Archive::of_plain_file(path, LIMITS)?, InvalidSubAgents::Refuse)?;
        // Without that file, its name would be taken for the instructions.
        if let Some(name) =
            bundle.spec.instructions.as_deref().filter(|text| path.with_file_name(text.trim()).is_file())
        {
            return Err(Error::Invalid(format!(
                "its instructions are in the file {name:?}; give the folder that has both"
            )));
        }
        Ok(bundle)
    }

    pub(crate) fn of(archive: Archive, invalid_sub_agents: InvalidSubAgents) -> Result<Self> {
        if let Some(skipped) = archive.skipped().first() {
            return Err(Error::Invalid(format!("cannot make a bundle: {skipped}")));
        }
        let archive = archive.unwrapped().tidied().confined()?;
        Ok(Self { spec: Spec::read(&archive, invalid_sub_agents)?, archive })
    }

    /// What it holds.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Where it departs from the Agent Skills specification or from what Omnigent loads, as `path: message`.
    pub fn departures(&self) -> &[String] {
        &self.spec.departures.all
    }

    /// Fails if it has any [`departures`](Self::departures), or a skill whose name is not its folder's.
    #[doc(hidden)]
    pub fn check_strictly(&self) -> Result<()> {
        let faults = [self.departures(), &self.spec.departures.misfits].concat();
        if faults.is_empty() {
            Ok(())
        } else {
            Err(Error::Invalid(format!("not strictly valid: {}", faults.join("; "))))
        }
    }

    /// Whether a host that runs skledger 0.1.0 refuses to pull it.
    #[doc(hidden)]
    pub fn is_refused_by_first_release(&self) -> bool {
        self.spec.departures.is_refused_by_first_release
    }

    /// What was ignored or excluded when it was opened. A folder may stand for all that it holds.
    #[doc(hidden)]
    pub fn left_out(&self) -> &[RelPath] {
        self.archive.left_out()
    }

    /// Its files as they were found.
    pub fn tree(&self) -> &Tree {
        self.archive.tree()
    }

    /// The name and the [`Tree::skill_digest`] of each skill in it, as it was found.
    pub fn skill_digests(&self) -> Result<Vec<(String, Digest)>> {
        self.skill_digests_without(&Patterns::default())
    }

    /// Like [`skill_digests`](Self::skill_digests), as if the files that are `excluded` were not there.
    #[doc(hidden)]
    pub fn skill_digests_without(&self, excluded: &Patterns) -> Result<Vec<(String, Digest)>> {
        let mut tree = self.tree().clone();
        for (path, _) in self.tree().files().filter(|(path, _)| excluded.covers(&path.to_lossy(), false)) {
            tree.set(path, None);
        }
        let mut digests = Vec::new();
        for skill in self.spec.all_skills() {
            let folder = if skill.path == "." { RelPath::root() } else { RelPath::new(&skill.path)? };
            digests.push((skill.name.clone(), tree.skill_digest(&folder)));
        }
        Ok(digests)
    }

    /// Each file that seems to hold a credential of a well-known shape, with its kind. It looks at a file's first 16 MiB.
    #[doc(hidden)]
    pub async fn files_with_tokens(&self) -> Result<Vec<(RelPath, &'static str)>> {
        const LARGEST: usize = 16 << 20;
        let mut found = Vec::new();
        for (path, node) in self.tree().iter() {
            let Some(digest) = node.digest() else { continue };
            let mut content = Vec::new();
            let mut keep_the_start = |piece: &[u8]| {
                content.extend_from_slice(&piece[..piece.len().min(LARGEST - content.len())]);
                Ok(())
            };
            self.archive.read_into(&digest, &path.to_string(), &mut keep_the_start).await?;
            found.extend(find_tokens(&content).next().map(|(_, kind)| (path.clone(), kind)));
        }
        Ok(found)
    }

    /// Has the contents of its files.
    #[doc(hidden)]
    pub fn contents(&self) -> &dyn BlobStore {
        &self.archive
    }

    /// Leaves out the files for which `is_unwanted` holds, and names them.
    pub fn without_files(self, is_unwanted: impl Fn(&RelPath) -> bool) -> Result<(Self, Vec<RelPath>)> {
        let unwanted = self.tree().iter().filter(|(path, node)| node.digest().is_some() && is_unwanted(path));
        let unwanted: Vec<_> = unwanted.map(|(path, _)| path.clone()).collect();
        if unwanted.is_empty() {
            return Ok((self, unwanted));
        }
        let archive = self.archive.without(|path, _| unwanted.contains(path));
        Ok((Self { spec: Spec::read(&archive, InvalidSubAgents::Refuse)?, archive }, unwanted))
    }

    /// The files with only "executable" left of their modes, so that no umask changes a bundle.
    pub(crate) fn normalized_tree(&self) -> Tree {
        let normalize = |node: &Node| match node {
            Node::File { sha256, mode } => {
                let is_executable = mode.is_some_and(|mode| mode & 0o100 != 0);
                Node::File { sha256: *sha256, mode: Some(if is_executable { 0o755 } else { 0o644 }) }
            }
            Node::Dir { .. } => Node::Dir { mode: Some(0o755) },
            Node::Link { .. } => node.clone(),
        };
        self.tree().iter().map(|(path, node)| (path.clone(), normalize(node))).collect()
    }

    /// Writes a tar.gz whose bytes depend only on names, contents and executable bits. Returns its digest.
    pub async fn pack(&self, out: impl Write + Send) -> Result<Digest> {
        let tree = self.normalized_tree();
        let mut out = HashingWriter::new(BufWriter::new(out));
        let mut tarball = Tarball::compressed(&mut out);
        // A single category must not be taken for a wrapping folder, and the member `./` says that it is none.
        let at_top: Vec<_> = tree.iter().filter(|(path, _)| path.parent().is_root()).collect();
        if let [(_, Node::Dir { .. })] = at_top[..] {
            tarball.add(b"./", &Node::Dir { mode: None }, "", &self.archive).await?;
        }
        for (path, node) in tree.iter() {
            tarball.add(path.as_bytes(), node, &path.to_string(), &self.archive).await?;
        }
        tarball.finish_compressed()?;
        let (_, digest) = out.finish();
        Ok(digest)
    }
}
