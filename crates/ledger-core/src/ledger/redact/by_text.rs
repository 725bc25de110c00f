//! Finds every stored content that holds a text.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt};
use memchr::memmem::Finder;

use super::Redaction;
use crate::backend::{ByteStream, Lookup, checked};
use crate::ledger::changes::RootsOnDisk;
use crate::ledger::record::CONCURRENCY;
use crate::{Digest, Entry, Error, Event, Ledger, Result};

const MOST_PATHS_NAMED: usize = 5;

impl Ledger {
    /// Those of `digests` that hold `text`. A blob that is nowhere holds nothing; one that cannot be read
    /// is counted in `redaction`. `paths` are for a warning.
    pub(super) async fn blobs_holding(
        &self,
        text: &[u8],
        digests: BTreeSet<Digest>,
        paths: &BTreeMap<Digest, BTreeSet<String>>,
        redaction: &mut Redaction,
    ) -> BTreeSet<Digest> {
        let finder = &TextFinder::new(text);
        let total = digests.len();
        let search = |digest: Digest| async move {
            let found = match self.blobs.get(&digest).await {
                // A sound copy elsewhere may hold what a corrupt one has lost.
                Ok(Some(content)) => finder.is_in(checked(content, digest, "a version to search")).await,
                Ok(None) => Ok(false),
                Err(error) => Err(error),
            };
            (digest, found)
        };
        let mut results = futures::stream::iter(digests).map(search).buffer_unordered(CONCURRENCY).enumerate();
        let mut holding = BTreeSet::new();
        let mut damaged = BTreeSet::new();
        while let Some((index, (digest, found))) = results.next().await {
            self.notify(Event::Progress { task: "searching", done: index + 1, total });
            match found {
                Ok(true) => {
                    holding.insert(digest);
                }
                Ok(false) => {}
                Err(error) => {
                    if redaction.unsearched == 0 {
                        self.notify(Event::Warning(error.to_string()));
                    }
                    redaction.unsearched += 1;
                    if matches!(error, Error::CorruptBlob { .. }) {
                        damaged.insert(digest);
                    }
                }
            }
        }
        self.warn_of_damaged_versions(&damaged, paths);
        holding
    }

    /// Unlike a bucket that is out of reach, these would hold up every later search too.
    fn warn_of_damaged_versions(&self, damaged: &BTreeSet<Digest>, paths: &BTreeMap<Digest, BTreeSet<String>>) {
        let files: BTreeSet<_> = damaged.iter().filter_map(|digest| paths.get(digest)).flatten().collect();
        if files.is_empty() {
            return;
        }
        let named: Vec<_> = files.iter().take(MOST_PATHS_NAMED).map(|path| path.as_str()).collect();
        let more = if files.len() > named.len() { " and more" } else { "" };
        self.notify(Event::Warning(format!(
            "{} damaged version(s) cannot be searched, of {}{more}; if `skledger verify --repair` cannot mend them, \
             `skledger redact --path` erases them with all other versions of that file",
            damaged.len(),
            named.join(", ")
        )));
    }

    /// Adds to `redaction` the files in the roots that hold `text` and were never stored.
    pub(super) async fn find_unstored_files(
        &self,
        text: &[u8],
        disks: &RootsOnDisk,
        searched: &BTreeSet<Digest>,
        redaction: &mut Redaction,
    ) {
        let finder = TextFinder::new(text);
        for (root, disk) in disks {
            for (path, digest) in disk.tree.files() {
                if !searched.contains(&digest)
                    && let Ok(content) = self.tree.read(root, path).await
                    && finder.is_in(content).await.unwrap_or(false)
                {
                    redaction.still_in_roots.push((root.clone(), path.clone()));
                }
            }
        }
    }

    /// Adds to `redaction` the entries that have `text` in a message, a path or the like.
    pub(super) async fn find_in_entries(&self, text: &[u8], redaction: &mut Redaction) -> Result<()> {
        // In a line the text stands as JSON writes it: escaped, but without its own quotes.
        let quoted = serde_json::to_vec(&String::from_utf8_lossy(text)).unwrap_or_default();
        let finder = Finder::new(quoted.get(1..quoted.len().saturating_sub(1)).unwrap_or(text));
        let mut lines = self.log.newest_first(Lookup::All);
        while let Some(line) = lines.try_next().await? {
            if finder.find(&line.bytes).is_some()
                && let Ok(entry) = Entry::parse(&line.bytes)
            {
                redaction.still_in_entries.push(entry.id);
            }
        }
        Ok(())
    }
}

/// Finds a text as it is, and as UTF-16.
struct TextFinder {
    plain: Finder<'static>,
    /// For each byte order, its mark and the text.
    utf16: Vec<([u8; 2], Finder<'static>)>,
}

impl TextFinder {
    fn new(text: &[u8]) -> Self {
        let mut utf16 = Vec::new();
        if let Ok(text) = str::from_utf8(text) {
            for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
                let encoded: Vec<u8> = text.encode_utf16().flat_map(to_bytes).collect();
                utf16.push((to_bytes(0xfeff), Finder::new(&encoded).into_owned()));
            }
        }
        Self { plain: Finder::new(text).into_owned(), utf16 }
    }

    /// Whether `content` has the text, which may lie across two of its pieces.
    async fn is_in(&self, mut content: ByteStream) -> Result<bool> {
        let mut start: Vec<u8> = Vec::new();
        let mut window = Vec::new();
        while let Some(piece) = content.try_next().await? {
            start.extend(piece.iter().take(2 - start.len()));
            window.extend_from_slice(&piece);
            if self.plain.find(&window).is_some() {
                return Ok(true);
            }
            for (mark, finder) in &self.utf16 {
                // With no zero among them, the bytes of UTF-16 may spell a plain word, so they count only after the mark.
                if (finder.needle().contains(&0) || start == mark) && finder.find(&window).is_some() {
                    return Ok(true);
                }
            }
            // No form of the text is more than twice as long as the plain one.
            window.drain(..window.len().saturating_sub(2 * self.plain.needle().len()));
        }
        Ok(false)
    }
}
