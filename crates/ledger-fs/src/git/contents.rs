//! Compares files with git's blobs.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use ledger_core::{Digest, Hasher, Node};

use super::program::{Blob, Git};

/// One `git cat-file`, which answers for any number of blobs.
pub(super) struct Contents {
    process: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Contents {
    pub(super) fn of(git: &Git) -> Option<Self> {
        let mut command = git.command(&["cat-file", "--batch"]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()?;
        let requests = process.stdin.take()?;
        let answers = BufReader::new(process.stdout.take()?);
        Some(Self { process, requests, answers })
    }

    /// Whether `node` is what git writes for `blob`. To git, a folder is the same as nothing. `None` if git fails.
    pub(super) fn is_checkout_of(&mut self, node: Option<&Node>, blob: Option<&Blob>) -> Option<bool> {
        Some(match (node.filter(|node| !node.is_dir()), blob) {
            (None, None) => true,
            (Some(Node::Link { target }), Some(blob)) if blob.is_link => self.digests(blob)?[0] == Digest::of(target),
            (Some(Node::File { sha256, .. }), Some(blob)) => self.digests(blob)?.contains(sha256),
            _ => false,
        })
    }

    /// The digest of the blob, and the one that it has when git writes it with CRLF. Filters such as that of Git LFS
    /// are programs, and are not run.
    fn digests(&mut self, blob: &Blob) -> Option<[Digest; 2]> {
        self.requests.write_all(format!("{}\n", blob.id).as_bytes()).ok()?;
        let mut heading = String::new();
        self.answers.read_line(&mut heading).ok()?;
        let size: u64 = heading.trim_end().rsplit_once(" blob ")?.1.parse().ok()?;

        let mut as_it_is = Hasher::default();
        let mut with_crlf = Hasher::default();
        let mut content = (&mut self.answers).take(size);
        while let piece @ [_, ..] = content.fill_buf().ok()? {
            as_it_is.update(piece);
            for (index, line) in piece.split(|&byte| byte == b'\n').enumerate() {
                if index > 0 {
                    with_crlf.update(b"\r\n");
                }
                with_crlf.update(line);
            }
            let length = piece.len();
            content.consume(length);
        }
        // A newline follows each blob.
        self.answers.read_exact(&mut [0]).ok()?;
        Some([as_it_is.finish(), with_crlf.finish()])
    }
}

impl Drop for Contents {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
