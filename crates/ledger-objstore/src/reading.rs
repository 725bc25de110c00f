//! One stream, read whole, and what is wrong with it.

use std::sync::Arc;

use ledger_core::backend::{BlobStore, EntryLog};
use ledger_core::memory::MemoryTree;
use ledger_core::{Audit, Digest, Fault, FaultKind, Ledger, Link, Result};
use object_store::path::Path;

use crate::bucket::Bucket;
use crate::failure::is_the_writers_fault;
use crate::head::{Anchor, Head};
use crate::listing::Listing;
use crate::log::{checkpoint_key, object_key};
use crate::view::{Contents, StreamView};

/// Something wrong with a stream, or that leaves in doubt which blobs it needs.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    /// What it is accepted by. Every reader gives it the same.
    pub(crate) name: String,
    pub(crate) fault: Fault,
    pub(crate) weight: Weight,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Weight {
    /// It is a fault, and stops the collector.
    Damage,
    /// It is a fault, and hides no blob.
    Unsigned,
    /// It stops the collector, and is no fault of the stream: its owner's own log has that gap, or a blob is missing.
    Doubt,
}

/// Whose word a stream is held against.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    Head,
    EarlierReading,
    Owner,
}

pub(crate) struct Reading {
    pub(crate) view: Arc<StreamView>,
    /// On the view, and the blobs that it was read with.
    pub(crate) ledger: Ledger,
    pub(crate) audit: Audit,
    /// The digest of the checkpoint.
    pub(crate) checkpoint: Option<Digest>,
    /// Why nothing of it could be read.
    unreadable: Option<String>,
}

impl Bucket {
    /// Of `blobs`, only the lists that refs keep are read.
    pub(crate) async fn read_stream(
        &self,
        folder: Path,
        blobs: Arc<dyn BlobStore>,
        contents: Contents,
    ) -> Result<Reading> {
        let (listing, unlistable) = match Listing::of(&self.client, &folder).await {
            Ok(listing) => (listing, None),
            Err(error) if is_the_writers_fault(&error) => (Listing::default(), Some(error.to_string())),
            Err(error) => return Err(error),
        };
        let reading = self.read_view(StreamView::new(self.client.clone(), folder, listing, contents), blobs).await?;
        Ok(Reading { unreadable: unlistable.or(reading.unreadable), ..reading })
    }

    pub(crate) async fn read_view(&self, view: StreamView, blobs: Arc<dyn BlobStore>) -> Result<Reading> {
        let view = Arc::new(view);
        let ledger = Ledger::new(blobs, view.clone(), Arc::new(MemoryTree::default()), self.env.clone()).with_host("");
        let ledger = self.with_secrets(ledger);
        let (audit, unreadable) = match ledger.audit().await {
            Ok(audit) => (audit, None),
            Err(error) if is_the_writers_fault(&error) => (Audit::default(), Some(error.to_string())),
            Err(error) => return Err(error),
        };
        let checkpoint = view.noted().checkpoint.as_ref().map(Digest::of);
        Ok(Reading { view, ledger, audit, checkpoint, unreadable })
    }
}

impl Reading {
    pub(crate) fn tip(&self) -> Anchor {
        Anchor::at_end_of(self.audit.state())
    }

    pub(crate) fn is_readable(&self) -> bool {
        self.unreadable.is_none()
    }

    /// `identity` has to stay the same while the stream grows.
    pub(crate) fn finding(&self, identity: &str, kind: FaultKind, place: impl ToString, problem: String) -> Finding {
        let name = Digest::of(format!("{} {identity}", self.view.folder)).short();
        Finding { name, fault: Fault::new(kind, &place.to_string(), problem), weight: Weight::Damage }
    }

    /// For entries from `link` on that no head covers.
    pub(crate) fn unsigned_end(&self, link: &Link, problem: String) -> Finding {
        let finding = self.finding(
            &format!("unsigned {:?}", self.tip().hash),
            FaultKind::BadHead,
            self.view.locate(link.position),
            problem,
        );
        Finding { weight: Weight::Unsigned, ..finding }
    }

    /// For the entries that a repair could not find again. Their blobs may be all that is left of them.
    pub(crate) fn loss_before_the_start(&self, head: Option<&Head>) -> Option<Finding> {
        let seq = head?.lost_through?;
        let problem = format!("entries through seq {seq} were lost, and a repair has started the stream after them");
        let finding = self.finding(&format!("lost through {seq}"), FaultKind::BrokenChain, &self.view.folder, problem);
        Some(Finding { weight: Weight::Doubt, ..finding })
    }

    /// What the stream shows by itself.
    pub(crate) fn own_findings(&self) -> Vec<Finding> {
        let folder = &self.view.folder;
        if let Some(problem) = &self.unreadable {
            return vec![self.finding(problem, FaultKind::BrokenChain, folder, problem.clone())];
        }
        let mut findings = Vec::new();
        for (first, last) in self.view.holes() {
            let problem = match last - first {
                0 => "it is missing from the bucket".into(),
                more => format!("it is missing from the bucket, and so are the {more} after it"),
            };
            findings.push(self.finding(
                &format!("missing {first} {last}"),
                FaultKind::BrokenChain,
                object_key(folder, first),
                problem,
            ));
        }
        for (number, problem) in &self.view.noted().junk {
            let identity = format!("junk {number} {:?}", self.view.listing.objects.get(number).map(|stamp| stamp.size));
            findings.push(self.finding(
                &identity,
                FaultKind::MalformedLine,
                object_key(folder, *number),
                problem.clone(),
            ));
        }
        for stray in &self.view.listing.strays {
            findings.push(self.finding(
                stray.as_ref(),
                FaultKind::MalformedLine,
                stray,
                "it is no object of a stream".into(),
            ));
        }
        if let count @ 1.. = self.audit.count_other_entries() {
            let problem = format!("it has entries with numbers that its checkpoint has used already: {count}");
            findings.push(self.finding(&problem.clone(), FaultKind::BrokenChain, folder, problem));
        }
        for (name, fault) in self.audit.faults() {
            findings.push(Finding { name, fault, weight: Weight::Damage });
        }
        findings
    }

    /// The gaps that the owner's repair has recorded, and the lists of files that cannot be read.
    pub(crate) fn doubts(&self) -> Vec<Finding> {
        let named = self.audit.named_blobs();
        let faults = self.audit.faults();
        let mut doubts = Vec::new();
        for loss in named.losses.into_iter().filter(|loss| faults.iter().all(|(name, _)| *name != loss.name)) {
            let fault = Fault::new(FaultKind::BrokenChain, &loss.place, loss.problem);
            doubts.push(Finding { name: loss.name, fault, weight: Weight::Doubt });
        }
        for fault in named.unreadable {
            if let Some(list) = fault.blob {
                let place = format!("{}: {}", self.view.folder, fault.place);
                let finding = self.finding(&list.to_string(), fault.kind, place, fault.problem);
                doubts.push(Finding { weight: Weight::Doubt, ..finding });
            }
        }
        doubts
    }

    /// No sync writes an empty object, and a trim empties only those before its checkpoint.
    pub(crate) fn first_empty_object_at_the_end(&self) -> Option<Path> {
        let mut at_the_end = self.view.listing.objects.range(self.view.end()..);
        at_the_end.find(|(_, stamp)| stamp.size == 0).map(|(number, _)| object_key(&self.view.folder, *number))
    }

    /// Whether the stream has that entry, or starts just after it.
    pub(crate) fn has(&self, anchor: Anchor) -> bool {
        (anchor.seq, anchor.hash) == self.audit.start()
            || self.audit.links().iter().any(|link| link.seq == anchor.seq && Some(link.hash) == anchor.hash)
    }

    /// What has become of the entry `anchor`, unless the stream has it or was trimmed past it.
    pub(crate) fn check_anchor(&self, anchor: Anchor, source: Source) -> Option<Finding> {
        let Anchor { seq, hash } = anchor;
        if !self.is_readable() || self.has(anchor) || seq < self.audit.start().0 {
            return None;
        }
        let (promise, entry) = match source {
            Source::Head => ("its signed head promises", "the entry that the host has signed"),
            Source::EarlierReading => {
                ("this machine has seen it reach", "the entry that this machine saw there before")
            }
            Source::Owner => ("this host has synced it through", "the entry that this host has synced"),
        };
        let folder = &self.view.folder;
        let (place, problem) = match self.audit.links().iter().find(|link| link.seq == seq) {
            Some(link) => (self.view.locate(link.position), format!("history was rewritten: seq {seq} is not {entry}")),
            None if self.tip().seq < seq => (
                object_key(folder, self.view.end()).to_string(),
                format!("the stream has lost entries: it ends at seq {}, and {promise} seq {seq}", self.tip().seq),
            ),
            None => (folder.to_string(), format!("the stream has lost entries: it lacks seq {seq}, {entry}")),
        };
        Some(self.finding(&format!("lacks {seq} {hash:?}"), FaultKind::BrokenChain, place, problem))
    }

    /// A checkpoint is no link of the chain, so its digest is promised by itself.
    pub(crate) fn check_checkpoint(&self, promised: Option<Digest>) -> Option<Finding> {
        if !self.is_readable() || self.checkpoint == promised {
            return None;
        }
        let folder = &self.view.folder;
        let (place, problem) = match self.view.listing.checkpoint() {
            Some(start) => (checkpoint_key(folder, start), "it is not the checkpoint that the host has written"),
            None => (folder.clone(), "its checkpoint is gone"),
        };
        let identity = format!("checkpoint {:?} {promised:?}", self.checkpoint);
        Some(self.finding(&identity, FaultKind::DamagedCheckpoint, place, problem.into()))
    }

    /// Each line that does not name the one before it, whatever a repair says of that, with a digest of the two.
    pub(crate) fn breaks(&self) -> Vec<(Digest, &Link)> {
        let mut breaks = Vec::new();
        let mut last = self.audit.start().1;
        for link in self.audit.links() {
            if link.prev != last {
                breaks.push((
                    Digest::of(format!("{}{}", last.map(|hash| hash.to_string()).unwrap_or_default(), link.hash)),
                    link,
                ));
            }
            last = Some(link.hash);
        }
        breaks
    }
}

/// The faults among `findings` in one sentence, or `None` if there are none.
pub(crate) fn summary_of(findings: &[Finding]) -> Option<String> {
    let mut faults = findings.iter().filter(|finding| finding.weight != Weight::Doubt);
    let first = &faults.next()?.fault;
    Some(match faults.count() {
        0 => first.to_string(),
        more => format!("{first} (and {more} more)"),
    })
}
