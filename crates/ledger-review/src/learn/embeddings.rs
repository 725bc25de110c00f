//! The embeddings of texts. Each is asked for once, and kept in a file that is named by the digest of its text.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ledger_core::{Digest, Error, Result};
use ledger_fs::sys::{self, input};

use super::model::Embedder;

const MOST_FILE_BYTES: u64 = 1 << 20;

pub(super) struct Embeddings<'a> {
    embedder: &'a dyn Embedder,
    /// What goes wrong there only costs another request.
    cache: Option<&'a Path>,
    vectors: BTreeMap<Digest, Vec<f64>>,
}

impl<'a> Embeddings<'a> {
    pub(super) fn new(embedder: &'a dyn Embedder, cache: Option<&'a Path>) -> Self {
        Self { embedder, cache, vectors: BTreeMap::new() }
    }

    /// The cosine of `text` with each of `others`.
    pub(super) fn cosines(&mut self, text: &str, others: &[&str]) -> Result<Vec<f64>> {
        let texts: BTreeSet<&str> = others.iter().copied().chain([text]).collect();
        self.read_cache(&texts);
        self.ask_for_missing(&texts)?;
        if let Some(cosines) = self.cosines_if_comparable(text, others) {
            return Ok(cosines);
        }
        // The server has another model under the same name by now.
        self.vectors.clear();
        self.ask_for_missing(&texts)?;
        let cosines = self.cosines_if_comparable(text, others);
        cosines.ok_or_else(|| Error::Invalid("the embeddings are missing, or differ in length".into()))
    }

    /// Removes the files that this run had no use for, so that the cache is no larger than the collection.
    pub(super) fn prune_cache(&self) {
        let Some(folder) = self.cache.filter(|_| !self.vectors.is_empty()) else { return };
        for file in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let digest = file.file_name().to_str().and_then(|name| name.parse::<Digest>().ok());
            if digest.is_some_and(|digest| !self.vectors.contains_key(&digest)) {
                let _ = std::fs::remove_file(file.path());
            }
        }
    }

    fn read_cache(&mut self, texts: &BTreeSet<&str>) {
        let Some(folder) = self.cache else { return };
        for digest in texts.iter().map(Digest::of) {
            if !self.vectors.contains_key(&digest)
                && let Ok(bytes) = input::read_file(&folder.join(digest.to_string()), MOST_FILE_BYTES)
                && let Ok(vector) = serde_json::from_slice(&bytes)
            {
                self.vectors.insert(digest, vector);
            }
        }
    }

    fn ask_for_missing(&mut self, texts: &BTreeSet<&str>) -> Result<()> {
        let is_missing = |text: &&&str| !self.vectors.contains_key(&Digest::of(text));
        let missing: Vec<String> = texts.iter().filter(is_missing).map(|text| (*text).into()).collect();
        if missing.is_empty() {
            return Ok(());
        }
        for (text, vector) in missing.iter().zip(self.embedder.embed(&missing)?) {
            let digest = Digest::of(text);
            if let Some(folder) = self.cache {
                let json = serde_json::to_vec(&vector).unwrap_or_default();
                let _ =
                    sys::create_folders(folder).and_then(|()| sys::overwrite(&folder.join(digest.to_string()), &json));
            }
            self.vectors.insert(digest, vector);
        }
        Ok(())
    }

    fn cosines_if_comparable(&self, text: &str, others: &[&str]) -> Option<Vec<f64>> {
        let own = self.vectors.get(&Digest::of(text))?;
        let comparable = |other: &&str| self.vectors.get(&Digest::of(other)).filter(|vector| vector.len() == own.len());
        others.iter().map(|other| Some(cosine(own, comparable(other)?))).collect()
    }
}

fn cosine(a: &[f64], b: &[f64]) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt().max(f64::MIN_POSITIVE)
}
