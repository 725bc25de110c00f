//! Honest hosts and a collector, interleaved by a seed over a faulty store, while one host truncates, rewrites and
//! scribbles. It has the keys to the whole bucket, and no other host's signing key.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;
use futures::executor::block_on;
use futures::future::LocalBoxFuture;
use futures::{FutureExt, TryStreamExt};
use ledger_core::backend::{EntryLog, Position};
use ledger_core::memory::{ManualClock, MemoryBlobs, MemoryLog, MemoryTree};
use ledger_core::{Digest, Ledger, Origin, Record, Result};
use ledger_objstore::{Bookmark, Bucket, HostStatus, SignedSync, SyncState, Synced};
use ledger_sign::SigningKey;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};

use crate::faulty::Faulty;

const STEPS: usize = 900;
const HOSTILE: &str = "mallory";

struct Host {
    name: &'static str,
    tree: Arc<MemoryTree>,
    ledger: Ledger,
    key: SigningKey,
    /// As saved on its disk.
    state: Mutex<SyncState>,
}

impl Host {
    fn new(name: &'static str, key: u8, clock: &Arc<ManualClock>) -> Self {
        let tree = Arc::new(MemoryTree::new(&["r"]));
        let blobs = Arc::new(MemoryBlobs::new(clock.clone()));
        let ledger = Ledger::new(blobs, Arc::<MemoryLog>::default(), tree.clone(), clock.clone()).with_host(name);
        Self { name, tree, ledger, key: SigningKey::from_seed(&[key; 32]), state: Mutex::default() }
    }

    fn edit(&self, content: u32) {
        self.tree.write("r", "a/SKILL.md", content.to_string()).unwrap();
        block_on(self.ledger.record(&Record::default())).unwrap();
    }

    fn lines(&self) -> Vec<Bytes> {
        block_on(self.ledger.log().oldest_first(Position::default()).map_ok(|line| line.bytes).try_collect()).unwrap()
    }

    async fn sync(&self, bucket: Bucket, repair: bool) -> Result<Synced> {
        let mut state = self.state.lock().unwrap().clone();
        let saved = &self.state;
        let save = |state: &SyncState| {
            saved.lock().unwrap().clone_from(state);
            Ok(())
        };
        let signed = SignedSync { key: &self.key, status: &HostStatus::default(), repair };
        let synced = bucket.sync_as(&self.ledger, self.name, &mut state, &save, Some(signed)).await?;
        assert!(!synced.pushed.diverged, "{} was driven out of its stream", self.name);
        Ok(synced)
    }
}

/// Two readers with memories of their own. One verifies, and the other looks as `fleet` does.
struct Readers {
    auditor: Bucket,
    onlooker: Bucket,
    bookmarks: BTreeMap<String, Bookmark>,
}

impl Readers {
    /// The streams that the auditor finds a fault in. A blob that a collector has trashed is not this test's matter.
    fn flagged_by_auditor(&self) -> BTreeSet<String> {
        let local = self.auditor.ledger(self.auditor.host_log("none"));
        let faults = block_on(self.auditor.verify(&local, &SyncState::default())).unwrap().faults;
        faults
            .iter()
            .filter(|fault| fault.blob.is_none())
            .map(|fault| fault.place.split(':').next().unwrap().into())
            .collect()
    }

    fn flagged_by_onlooker(&mut self) -> BTreeSet<String> {
        let reader = block_on(self.onlooker.reader()).unwrap();
        let mut flagged = BTreeSet::from_iter(reader.shared.problem().map(|_| "shared".into()));
        for sighting in block_on(reader.census()).unwrap().iter().filter(|sighting| sighting.needs_reading) {
            let (_, bookmark) =
                block_on(reader.news(&sighting.host, Some(sighting), self.bookmarks.get(&sighting.host))).unwrap();
            if bookmark.problem.is_some() {
                flagged.insert(sighting.host.clone());
            }
            self.bookmarks.insert(sighting.host.clone(), bookmark);
        }
        flagged
    }

    fn accept_losses_in(&self, stream: &str) {
        let losses = block_on(self.auditor.unaccepted_losses()).unwrap();
        for loss in losses.iter().filter(|loss| loss.place.contains(stream)) {
            block_on(self.auditor.accept_loss(loss, "operator", &Origin::default())).unwrap();
        }
    }
}

struct World {
    clock: Arc<ManualClock>,
    store: Faulty,
    honest: [Host; 2],
}

impl World {
    fn faulty_bucket(&self) -> Bucket {
        Bucket::new(Arc::new(self.store.clone()), self.clock.clone())
    }

    fn sound_bucket(&self) -> Bucket {
        Bucket::new(self.store.inner.clone(), self.clock.clone())
    }

    fn task(&self, index: usize, rng: &mut Rng) -> LocalBoxFuture<'_, ()> {
        let Some(host) = self.honest.get(index) else {
            return async { drop(self.faulty_bucket().gc(Duration::from_secs(3600)).await) }.boxed_local();
        };
        if rng.usize(..3) > 0 {
            host.edit(rng.u32(..6));
        }
        host.sync(self.faulty_bucket(), rng.usize(..3) == 0).map(drop).boxed_local()
    }

    fn objects(&self, folder: &str) -> Vec<(Path, Bytes)> {
        let store = &self.store.inner;
        let listed: Vec<_> = block_on(store.list(Some(&folder.into())).try_collect()).unwrap();
        let read = |key: Path| (key.clone(), block_on(async { store.get(&key).await?.bytes().await }).unwrap());
        listed.into_iter().map(|object| read(object.location)).collect()
    }

    fn put(&self, key: impl Into<Path>, content: impl Into<Bytes>) {
        block_on(self.store.inner.put(&key.into(), content.into().into())).unwrap();
    }

    fn delete(&self, key: impl Into<Path>) {
        block_on(self.store.inner.delete(&key.into())).unwrap();
    }

    fn wipe(&self, host: &str) {
        for (key, _) in self.objects(&format!("hosts/{host}")) {
            self.delete(key);
        }
    }

    /// What anyone can do to the stream of `victim` without its key. Returns its name, unless the stream gives no chance.
    fn vandalize(&self, victim: &str, rng: &mut Rng) -> Option<&'static str> {
        let folder = format!("hosts/{victim}/log");
        let all = self.objects(&folder);
        let number_in =
            |key: &Path| key.filename().unwrap().trim_matches(|c: char| !c.is_ascii_digit()).parse::<u64>().ok();
        let checkpoints = all.iter().filter(|(key, content)| key.as_ref().ends_with(".json") && !content.is_empty());
        let first = checkpoints.filter_map(|(key, _)| number_in(key)).max().unwrap_or(0) >> 24;
        let is_read = |(key, content): &&(Path, Bytes)| {
            key.as_ref().ends_with(".jsonl") && !content.is_empty() && number_in(key) >= Some(first)
        };
        let live: Vec<_> = all.iter().filter(is_read).cloned().collect();
        let (key, content) = rng.choice(&live)?.clone();
        let (last_key, last_content) = live.last()?.clone();
        let next = number_in(&last_key)? + 1;
        let head = format!("heads/{victim}.json");
        self.objects("heads").iter().find(|(key, _)| key.as_ref() == head)?;
        let act: (&str, &mut dyn FnMut()) = match rng.usize(..14) {
            0 => ("empty an object", &mut || self.put(key.clone(), "")),
            1 => ("delete an object", &mut || self.delete(key.clone())),
            2 => ("delete the stream", &mut || self.wipe(victim)),
            3 => ("drop the last line", &mut || {
                let end = last_content[..last_content.len() - 1].iter().rposition(|byte| *byte == b'\n');
                self.put(last_key.clone(), last_content.slice(..end.map_or(0, |end| end + 1)));
            }),
            4 => ("change a byte", &mut || {
                let mut changed = content.to_vec();
                changed[rng.usize(..content.len() - 1)] ^= 1;
                self.put(key.clone(), changed);
            }),
            5 => ("forge a chain", &mut || {
                let forger = Host::new("forger", 9, &self.clock);
                (100..100 + rng.u32(1..12)).for_each(|content| forger.edit(content));
                self.wipe(victim);
                block_on(self.sound_bucket().host_log(victim).append(Position::default(), &forger.lines()))
                    .map(drop)
                    .unwrap();
            }),
            6 => ("scribble at the end", &mut || self.put(format!("{folder}/{next:020}.jsonl"), "junk\n")),
            7 => ("repeat an object", &mut || {
                self.put(format!("{folder}/{:020}.jsonl", next + rng.u64(..3)), content.clone())
            }),
            8 => ("scribble far away", &mut || {
                self.put(format!("{folder}/{:020}.jsonl", 5000 + rng.u64(..1 << 30)), content.clone())
            }),
            9 => ("add a stray", &mut || self.put(format!("{folder}/more.jsonl"), content.clone())),
            10 => ("add a checkpoint", &mut || {
                self.put(format!("{folder}/checkpoint-{:020}.json", (next + rng.u64(..2000)) << 24), "{}")
            }),
            12 => ("continue the chain", &mut || {
                let last = last_content.trim_ascii_end().rsplit(|byte| *byte == b'\n').next().unwrap();
                let seq = ledger_core::Entry::parse(last).unwrap().seq.unwrap() + 1;
                self.put(
                    format!("{folder}/{next:020}.jsonl"),
                    format!("{{\"seq\":{seq},\"prev\":\"{}\"}}\n", Digest::of(last)),
                );
            }),
            11 => ("scribble on the head", &mut || self.put(head.clone(), "junk")),
            _ => ("delete the head", &mut || self.delete(head.clone())),
        };
        act.1();
        Some(act.0)
    }

    /// The hostile host signs another history than it has signed so far, and becomes the host of that.
    fn betray(&self, hostile: &mut Host, rng: &mut Rng) -> &'static str {
        let mut lines = hostile.lines();
        let act = rng.choice(["rewind", "rewrite", "change the key", "cut out the middle"]).unwrap();
        let mut new = Host::new(HOSTILE, 0, &self.clock);
        new.key = if act == "change the key" {
            SigningKey::from_seed(&std::array::from_fn(|_| rng.u8(..)))
        } else {
            hostile.key.clone()
        };
        match act {
            "rewind" | "rewrite" => lines.truncate(rng.usize(1..lines.len())),
            "cut out the middle" => drop(lines.remove(lines.len() - 2)),
            _ => {}
        }
        block_on(new.ledger.log().append(Position::default(), &lines)).map(drop).unwrap();
        // The lines may have a gap, also from an earlier act. A host passes that off as one that it has repaired.
        block_on(new.ledger.repair(&Origin::default())).unwrap();
        if act == "rewrite" {
            (0..hostile.lines().len()).for_each(|_| new.edit(rng.u32(..)));
        }
        self.wipe(HOSTILE);
        self.delete(format!("heads/{HOSTILE}.json"));
        block_on(new.sync(self.sound_bucket(), false)).unwrap();
        *hostile = new;
        act
    }
}

/// Returns the acts that were done, each of which both readers have reported.
fn simulate(seed: u64) -> Vec<&'static str> {
    let (rng, clock) = (&mut Rng::with_seed(seed), Arc::<ManualClock>::default());
    let honest = [Host::new("a", 1, &clock), Host::new("b", 2, &clock)];
    let world = World { store: Faulty::new(clock.clone(), seed, 150), honest, clock: clock.clone() };
    let mut hostile = Host::new(HOSTILE, 3, &clock);
    let mut readers =
        Readers { auditor: world.sound_bucket(), onlooker: world.sound_bucket(), bookmarks: Default::default() };
    block_on(world.sound_bucket().probe()).unwrap();
    let mut acts = Vec::new();

    let mut tasks: Vec<_> = (0..3).map(|index| world.task(index, rng)).collect();
    for _ in 0..STEPS {
        let index = rng.usize(..tasks.len());
        match rng.u32(..300) {
            0 => tasks[index] = world.task(index, rng),
            1 => clock.advance(Duration::from_secs(13 * 3600)),
            2..=3 => {
                let victim = rng.choice(["a", "b", HOSTILE, "shared"]).unwrap();
                if victim == HOSTILE {
                    (0..3).for_each(|_| hostile.edit(rng.u32(..)));
                    block_on(hostile.sync(world.sound_bucket(), true)).unwrap();
                }
                if victim == HOSTILE || victim == "shared" {
                    readers.accept_losses_in(victim);
                }
                // An act on a stream that is flagged already would prove nothing.
                if (&readers.flagged_by_auditor() | &readers.flagged_by_onlooker()).contains(victim) {
                    continue;
                }
                let act = match victim {
                    "shared" => {
                        world.put(
                            format!("shared/log/{:020}.jsonl", rng.u64(..8)),
                            rng.choice(["junk", "{}\n", "{\"seq\":-1}"]).unwrap(),
                        );
                        Some("scribble on the shared stream")
                    }
                    HOSTILE if rng.usize(..4) > 0 => Some(world.betray(&mut hostile, rng)),
                    _ => world.vandalize(victim, rng),
                };
                if let Some(act) = act {
                    assert!(readers.flagged_by_auditor().contains(victim), "verify missed: {act}, on {victim}");
                    assert!(readers.flagged_by_onlooker().contains(victim), "fleet missed: {act}, on {victim}");
                    acts.push(act);
                }
            }
            _ if (&mut tasks[index]).now_or_never().is_none() => {}
            _ => tasks[index] = world.task(index, rng),
        }
    }
    drop(tasks);

    for host in &world.honest {
        host.edit(77);
        block_on(host.sync(world.sound_bucket(), false)).unwrap();
        assert_eq!(
            host.state.lock().unwrap().mark.line(),
            host.lines().last().map(Digest::of),
            "{} has stopped syncing",
            host.name
        );
        assert_eq!(block_on(host.sync(world.sound_bucket(), true)).unwrap().problem, None);
        let stream = world.sound_bucket().host_log(host.name);
        let in_bucket: Vec<_> =
            block_on(stream.oldest_first(Position::default()).map_ok(|line| line.bytes).try_collect()).unwrap();
        assert_eq!(in_bucket, host.lines());
        assert_eq!(block_on(world.sound_bucket().ledger(stream).verify()).unwrap().faults, []);
    }
    let flagged = &readers.flagged_by_auditor() | &readers.flagged_by_onlooker();
    assert!(world.honest.iter().all(|host| !flagged.contains(host.name)), "{flagged:?} after a repair");
    acts
}

#[test]
fn every_hostile_act_is_reported_and_no_honest_host_stops_syncing() {
    let seeds = std::env::var("SKLEDGER_TEST_SEEDS").map_or(60, |seeds| seeds.parse().unwrap());
    let mut acts = Vec::new();
    let mut failed = Vec::new();
    for seed in 0..seeds {
        match std::panic::catch_unwind(|| simulate(seed)) {
            Ok(done) => acts.extend(done),
            Err(_) => failed.push(seed),
        }
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    let kinds = BTreeSet::from_iter(&acts);
    println!("{} acts of {} kinds in {seeds} runs", acts.len(), kinds.len());
    assert!(acts.len() as u64 > 2 * seeds && kinds.len() >= 16, "{} acts: {kinds:?}", acts.len());
}
