//! Auto traits are part of the API, and a change deep inside a function can lose one. These only have to compile.

use std::collections::BTreeSet;
use std::panic::{RefUnwindSafe, UnwindSafe};

use super::bench::Bench;
use crate::backend::Position;
use crate::conformance::{check_blob_store, check_entry_log, check_first_trim, check_work_tree, on_a_thread};
use crate::memory::{MemoryLog, MemoryTree};
use crate::{Amendment, Filter, Ledger, Mark, Origin, Point, Record, Redaction, Secret, SkillEdit, State, Undo};

fn is_send(_: impl Send) {}

fn has_every_auto_trait<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}

#[test]
fn values_and_in_memory_backends_can_cross_threads_and_panics() {
    has_every_auto_trait::<(Amendment, MemoryLog, MemoryTree, State, Undo)>();
}

#[test]
fn every_operation_can_run_on_a_thread_pool() {
    let bench = Bench::new();
    let ledger: &Ledger = &bench.ledger;
    let origin = &Origin::default();
    is_send(ledger.record(&Record::default()));
    is_send(ledger.status());
    is_send(ledger.append(Vec::new(), Vec::new()));
    is_send(ledger.edit_skill("", &SkillEdit::Archive, origin));
    is_send(ledger.history(Filter::default()));
    is_send(ledger.roots_at(&Point::Time(ledger.now())));
    is_send(ledger.plan(&Undo::latest_deletions()));
    is_send(ledger.undo(&Undo::latest_deletions()));
    is_send(ledger.recover());
    is_send(ledger.gc());
    is_send(ledger.verify());
    is_send(ledger.repair(origin));
    is_send(ledger.accept_loss("", origin));
    is_send(ledger.plan_redaction(&Secret::Blob(String::new())));
    is_send(ledger.redact(&Redaction::default(), origin));
    is_send(ledger.push(ledger, &mut Mark::default(), &BTreeSet::new(), &mut |_| Ok(())));
    is_send(ledger.pull_log(ledger, Position::default()));
    is_send(ledger.recover_from(ledger));
    is_send(ledger.plan_offload(&*bench.blobs, 0));
    is_send(ledger.offload(Vec::new(), 0));
    is_send(ledger.fetch_offloaded(&*bench.blobs));
    is_send(check_blob_store(&|| bench.blobs.clone(), &on_a_thread));
    is_send(check_entry_log(&|| bench.log.clone(), &on_a_thread));
    is_send(check_first_trim(&*bench.log));
    is_send(check_work_tree(&|| bench.tree.clone(), &on_a_thread));
}
