//! Tells the observer when a credential of a well-known shape first comes into history.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::Ledger;
use crate::action::Meaning;
use crate::secrets::{Token, find_tokens, line_of};
use crate::{Content, Digest, Entry, Event};

impl Ledger {
    /// Searches the contents that `entries`, which have just been appended, bring in.
    pub(super) async fn report_tokens(&self, entries: &[Entry]) {
        if self.observer.is_none() {
            return;
        }
        for entry in entries {
            let is_in_history_already =
                matches!(entry.meaning(), Meaning::Undo | Meaning::Repair) || entry.came_from().is_some();
            if !is_in_history_already {
                self.report_tokens_of(entry).await;
            }
        }
    }

    async fn report_tokens_of(&self, entry: &Entry) {
        let earlier: BTreeMap<&[u8], Digest> =
            entry.before.iter().filter_map(|item| Some((&item.path[..], item.digest()?))).collect();
        let known: BTreeSet<_> = earlier.values().collect();
        for item in &entry.after {
            let Some(blob) = item.digest().filter(|digest| !known.contains(digest)) else { continue };
            let content = self.bytes_to_search(&blob).await;
            let mut tokens: Vec<_> = find_tokens(&content).collect();
            if !tokens.is_empty()
                && let Some(old) = earlier.get(&item.path[..])
            {
                let old = self.bytes_to_search(old).await;
                let old_tokens: BTreeSet<_> = find_tokens(&old).map(|(range, _)| &old[range]).collect();
                tokens.retain(|(range, _)| !old_tokens.contains(&content[range.clone()]));
            }
            let first = tokens.into_iter().min_by_key(|(range, _)| range.start);
            if let (Some((range, kind)), Ok((path, _))) = (first, item.checked()) {
                let line = line_of(&content, range.start);
                let token = Token { root: entry.root.clone(), path, line, kind, blob, entry: entry.id.clone() };
                self.notify(Event::Token(token));
            }
        }
    }

    /// Empty if the blob is too large, or cannot be had.
    async fn bytes_to_search(&self, digest: &Digest) -> Bytes {
        match self.content(digest, "", None).await {
            Ok(Content::Text(bytes) | Content::Binary(bytes)) => bytes,
            _ => Bytes::new(),
        }
    }
}
