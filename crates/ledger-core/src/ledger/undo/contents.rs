//! Makes sure that an undo has every content that it needs, before it changes anything.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt};

use super::request::Request;
use crate::backend::BlobStoreExt;
use crate::ledger::compare::stored_content;
use crate::ledger::record::CONCURRENCY;
use crate::plan::disk::RootOnDisk;
use crate::plan::merge::MergeTexts;
use crate::plan::reversal::Options;
use crate::tree::{FILE_MODE, FOLDER_MODE, mode_for_content};
use crate::{Decision, Digest, Error, Ledger, Node, Result, State, Step};

impl Ledger {
    /// Reads the contents that the planner has asked for in order to merge them.
    pub(super) async fn fetch_texts(
        &self,
        root: &str,
        disk: &RootOnDisk,
        request: &Request,
        options: &Options,
        texts: &mut MergeTexts,
    ) -> Result<()> {
        for (digest, path) in std::mem::take(&mut texts.to_fetch) {
            let name = path.to_string();
            let content = if let Some(source) = request.contents.source_of(&digest) {
                stored_content(source, &digest, &name).await
            } else if disk.tree.digest_at(&path) == Some(digest) {
                self.content(&digest, &name, Some((root, &path))).await
            } else {
                self.content(&digest, &name, None).await
            };
            match content {
                Ok(content) => texts.add_fetched(digest, content.text().cloned()),
                Err(Error::MissingBlob { .. } | Error::CorruptBlob { .. }) if options.force || options.skip_missing => {
                    texts.add_lost(digest)
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Reads every blob that `steps` would write. It fails if one is lost, unless its step may be skipped.
    /// It also gives a mode to each file and folder for which history has none.
    pub(super) async fn read_blobs_and_guess_modes(
        &self,
        state: &State,
        steps: &mut [Step],
        request: &Request,
        texts: &MergeTexts,
        options: &Options,
    ) -> Result<()> {
        // These contents are stored before any file changes, so the store need not have them yet.
        let overwritten = steps.iter().filter_map(|step| step.change.old_digest());
        let mut stored_later: BTreeSet<_> = overwritten.filter(|digest| !state.is_redacted(digest)).collect();
        stored_later.extend(&texts.unstored);
        stored_later.extend(&request.contents.in_source);

        let mut checks = Vec::new();
        for step in steps.iter_mut().filter(|step| step.decision != Decision::SkipMissing) {
            checks.push(self.read_blob_and_guess_mode(state, step, &stored_later, options));
        }
        futures::stream::iter(checks).buffered(CONCURRENCY).try_collect().await
    }

    async fn read_blob_and_guess_mode(
        &self,
        state: &State,
        step: &mut Step,
        stored_later: &BTreeSet<Digest>,
        options: &Options,
    ) -> Result<()> {
        let (digest, mode) = match &mut step.change.after {
            Some(Node::File { sha256, mode }) => (*sha256, mode),
            Some(Node::Dir { mode }) => {
                mode.get_or_insert(FOLDER_MODE);
                return Ok(());
            }
            Some(Node::Link { .. }) | None => return Ok(()),
        };
        let name = step.change.path.to_string();
        let outcome = if state.is_redacted(&digest) {
            Err(Error::Redacted { digest, path: name })
        } else if stored_later.contains(&digest) {
            Ok(())
        } else {
            // Only the first piece can set the mode: after it, there is one.
            let mut guess_missing_mode = |piece: &[u8]| {
                mode.get_or_insert(mode_for_content(piece));
                Ok(())
            };
            self.blobs.read_into(&digest, &name, &mut guess_missing_mode).await
        };
        mode.get_or_insert(FILE_MODE);

        let may_skip = match &outcome {
            // Nobody asked for a filled file to come back, and somebody asked for a redacted one to be gone.
            Err(Error::Redacted { .. }) => options.skip_missing || step.decision == Decision::Fill,
            Err(Error::MissingBlob { .. } | Error::CorruptBlob { .. }) => options.skip_missing,
            _ => false,
        };
        if may_skip {
            leave_as_it_is(step);
            return Ok(());
        }
        outcome
    }
}

/// Turns `step` into a skip, because a content that it needs is missing.
pub(super) fn leave_as_it_is(step: &mut Step) {
    step.decision = Decision::SkipMissing;
    step.change.after = step.change.before.clone();
}
