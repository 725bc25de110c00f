//! Decides which blobs a copy gets: all that its entries name, except what is to stay on this machine.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use futures::TryStreamExt;

use super::Push;
use crate::backend::{BlobStoreExt, Lookup};
use crate::ledger::gitignore::Exclusions;
use crate::loss::DAMAGE;
use crate::{Digest, Entry, Item, Ledger, Ref, Result, State, Tree, printable};

/// Blobs to have in the copy, each with a path that it holds.
pub(super) type Wanted = BTreeMap<Digest, String>;

impl Ledger {
    /// The contents that were secrets when they were recorded. It reads the whole log.
    #[doc(hidden)]
    pub async fn contents_marked_local(&self, state: &State) -> Result<BTreeSet<Digest>> {
        let marked = |entry: &Entry| -> Vec<Digest> {
            if entry.is_of_a_local_root() {
                return Vec::new();
            }
            entry.items().filter(|item| item.local).filter_map(Item::digest).collect()
        };
        let mut contents: BTreeSet<_> = state.deletions().flat_map(marked).collect();
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await? {
            contents.extend(marked(&entry));
        }
        Ok(contents)
    }
}

impl Push<'_> {
    /// Reads what decides, beyond an entry's own marks, which of its files stay here.
    pub(super) async fn learn_what_stays_local(&mut self) -> Result<()> {
        if self.has_lost_entries {
            self.once_local = self.from.contents_marked_local(self.state).await?;
        }
        for (root, _) in Vec::from_iter(self.state.trees()) {
            self.exclusions.insert(root.into(), self.from.present_exclusions(self.state, root).await);
        }
        Ok(())
    }

    pub(super) async fn wanted_by_lines(&mut self, lines: &[Bytes]) -> Result<Wanted> {
        let mut wanted = Wanted::new();
        for line in lines {
            let entry = Entry::parse(line)?;
            // Another writer's history may have come with gaps.
            if entry.imported {
                let named: Vec<_> = entry.items().filter_map(Item::digest).collect();
                self.expected_gaps.extend(self.from.blobs.missing(&named).await?);
            }
            // The contents in `before` were sent with an earlier entry of ours, unless that one is lost.
            let wants_all = entry.imported || self.has_lost_entries;
            let earlier = entry.before.iter().filter(|item| item.filled || wants_all);
            // The skill may have gone or moved since, and the entry be older than the setting.
            let rules = self.from.exclusions_among(&entry.after).await;
            self.want_of_entry(&mut wanted, &entry, earlier.chain(&entry.after), &rules);
            for deletion in entry.carried().unwrap_or_default().deleted {
                let rules = self.from.exclusions_among(&deletion.before).await;
                self.want_of_entry(&mut wanted, &deletion, deletion.items(), &rules);
            }
            if self.has_lost_entries {
                // The baseline that listed the root's files again may be among the lost entries.
                for root in Vec::from_iter(entry.roots_made_fit_for_upload()) {
                    self.want_of_tree(&mut wanted, root, self.state.tree(root)).await;
                }
            }
            for (name, value) in &entry.refs {
                if let Some(value) = value {
                    self.want_blobs_of_ref(&mut wanted, name, value).await;
                }
            }
        }
        Ok(wanted)
    }

    pub(super) async fn wanted_by_state(&mut self, state: &State) -> Result<Wanted> {
        let mut wanted = Wanted::new();
        // `state` may be a checkpoint from when a root was local. Its trees bear no marks that would say so.
        for (root, tree) in Vec::from_iter(state.trees().filter(|(root, _)| !state.is_local_root(root))) {
            self.want_of_tree(&mut wanted, root, tree).await;
        }
        for deletion in Vec::from_iter(state.deletions()) {
            let rules = self.from.exclusions_among(&deletion.before).await;
            self.want_of_entry(&mut wanted, deletion, deletion.items(), &rules);
        }
        for (name, value) in Vec::from_iter(state.refs("")) {
            self.want_blobs_of_ref(&mut wanted, name, value).await;
        }
        Ok(wanted)
    }

    async fn want_of_tree(&mut self, wanted: &mut Wanted, root: &str, tree: &Tree) {
        let rules = self.from.exclusions_in(tree).await;
        self.want_of_root(wanted, root, &tree.to_items(), &rules);
    }

    async fn want_blobs_of_ref(&mut self, wanted: &mut Wanted, name: &str, value: &Ref) {
        let as_data = |digest: &Digest| (*digest, "data of a ref".into());
        match name.strip_prefix(DAMAGE).and_then(|key| key.parse().ok()) {
            Some(line) => self.want_blobs_of_damaged_line(wanted, line, value).await,
            None => wanted.extend(value.blobs.iter().map(as_data)),
        }
        wanted.extend(value.trees.iter().map(as_data));
        for list in &value.trees {
            if self.state.local_root_of_list(name, value, list).is_none() {
                let list = self.from.blobs.get_bytes(list, "").await.unwrap_or_default();
                let items = serde_json::from_slice::<Vec<Item>>(&list).unwrap_or_default();
                let rules = self.from.exclusions_among(&items).await;
                // A list marks only the files of a root that was local then.
                self.want(wanted, None, items.iter().filter(|item| !item.local), &rules);
            }
        }
    }

    /// The ref keeps every blob that the line names, secrets too. Only those go whose items are whole enough to tell.
    async fn want_blobs_of_damaged_line(&mut self, wanted: &mut Wanted, line: Digest, value: &Ref) {
        if !value.blobs.contains(&line) {
            return;
        }
        wanted.insert(line, "a damaged line".into());
        let bytes = self.from.blobs.get_bytes(&line, "").await.unwrap_or_default();
        let item_at =
            |start: usize| serde_json::Deserializer::from_slice(&bytes[start..]).into_iter::<Item>().next()?.ok();
        let mut items: Vec<_> = memchr::memmem::find_iter(&bytes, r#"{"path""#).filter_map(item_at).collect();
        items.retain(|item| !item.local && item.digest().is_some_and(|digest| value.blobs.contains(&digest)));
        let rules = self.from.exclusions_among(&items).await;
        self.want(wanted, None, &items, &rules);
    }

    fn want_of_entry<'i>(
        &mut self,
        wanted: &mut Wanted,
        entry: &Entry,
        items: impl IntoIterator<Item = &'i Item>,
        rules: &Exclusions,
    ) {
        if !entry.is_of_a_local_root() {
            self.want_of_root(wanted, &entry.root, items, rules);
        }
    }

    /// Nothing of a local root is wanted. Its files are no secrets, so they are not named as kept local either.
    fn want_of_root<'i>(
        &mut self,
        wanted: &mut Wanted,
        root: &str,
        items: impl IntoIterator<Item = &'i Item>,
        rules: &Exclusions,
    ) {
        if !self.state.is_local_root(root) {
            self.want(wanted, Some(root), items, rules);
        }
    }

    /// Adds the contents of `items` to `wanted`, but for those of secrets, and those that `rules` or the present rules of
    /// `root` exclude. Without a `root`, they may be of any.
    fn want<'i>(
        &mut self,
        wanted: &mut Wanted,
        root: Option<&str>,
        items: impl IntoIterator<Item = &'i Item>,
        rules: &Exclusions,
    ) {
        let of_root = self.exclusions.iter().filter(|(name, _)| root.is_none_or(|root| root == *name));
        let all_rules: Vec<_> = of_root.map(|(_, rules)| rules).chain([rules]).collect();
        for item in items {
            let Some(digest) = item.digest() else { continue };
            let path = printable(&item.path).into_owned();
            let is_gitignored = all_rules.iter().any(|rules| rules.excludes_item(item));
            if is_gitignored && (item.local || self.from.keeps_gitignored_local()) {
                self.pushed.gitignored.insert(path);
            } else if self.from.stays_local(item) || self.once_local.contains(&digest) {
                self.pushed.kept_local.insert(path);
            } else {
                if is_gitignored && all_rules.iter().all(|rules| rules.unreadable.is_empty()) {
                    self.sent_though_gitignored.insert(path.clone());
                }
                wanted.insert(digest, path);
            }
        }
    }
}
