//! SQLite blob stores with one flaw each.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::executor::block_on;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future};
use ledger_core::backend::{Access, BlobInfo, BlobStore, BlobStoreExt, ByteStream, Guard, byte_stream};
use ledger_core::conformance::{Violation, check_blob_store, on_a_thread};
use ledger_core::{Digest, Error, Result};
use rusqlite::{Connection, params};

use super::connect;
use super::sqlite::Sqlite;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    ChecksNoDigest,
    ChecksOnlySmallContent,
    StoresBeforeItChecks,
    DeletesBeforeItChecks,
    StoresWrongContentUnderItsOwnDigest,
    TakesAnErrorForTheEnd,
    StoresContentAsText,
    CutsContentAt(usize),
    TakesEmptyForAbsent,
    ListingStopsAt(usize),
    ListsSizesInCharacters,
    MissingStopsAt(usize),
    DeleteStopsAt(usize),
    DeletingNothingDeletesAll,
    GuardsNothing,
    GuardsOnlyCollectors,
    CollectorsShareTheirGuard,
    CapturesExcludeEachOther,
    GuardFailsInsteadOfWaiting,
}

struct FlawedBlobs {
    flaw: Flaw,
    sound: Sqlite,
    sql: Mutex<Connection>,
    /// A lock that the flawed guards of all handles share.
    lock: Arc<tokio::sync::RwLock<()>>,
}

impl FlawedBlobs {
    fn open(path: &Path, flaw: Flaw, lock: Arc<tokio::sync::RwLock<()>>) -> Self {
        Self { flaw, sound: Sqlite::open(path).unwrap(), sql: connect(path), lock }
    }

    fn store_unchecked(&self, digest: &Digest, content: &[u8]) {
        let insert = "INSERT OR REPLACE INTO blobs VALUES (?1, 0, ?2)";
        self.sql.lock().unwrap().execute(insert, params![digest.to_string(), content]).unwrap();
    }

    /// The blob's length as SQLite gives it for text: in characters, and up to the first NUL.
    fn length_as_text(&self, digest: &Digest) -> u64 {
        let query = "SELECT length(CAST(content AS TEXT)) FROM blobs WHERE digest = ?1";
        let length: u32 = self.sql.lock().unwrap().query_row(query, [digest.to_string()], |row| row.get(0)).unwrap();
        length.into()
    }
}

#[async_trait]
impl BlobStore for FlawedBlobs {
    async fn put(&self, digest: &Digest, mut content: ByteStream) -> Result<()> {
        if self.flaw == Flaw::TakesAnErrorForTheEnd {
            content = content.take_while(|piece| future::ready(piece.is_ok())).boxed();
        }
        let content = Bytes::from(content.try_collect::<Vec<_>>().await?.concat());
        let is_unchecked =
            self.flaw == Flaw::ChecksNoDigest || (self.flaw == Flaw::ChecksOnlySmallContent && content.len() > 1 << 20);
        if is_unchecked {
            self.store_unchecked(digest, &content);
            return Ok(());
        }
        match self.flaw {
            Flaw::StoresBeforeItChecks => self.store_unchecked(digest, &content),
            Flaw::DeletesBeforeItChecks => self.sound.delete(&[*digest]).await?,
            Flaw::StoresWrongContentUnderItsOwnDigest => self.store_unchecked(&Digest::of(&content), &content),
            _ => {}
        }
        self.sound.put(digest, byte_stream(content)).await
    }

    async fn flush(&self) -> Result<()> {
        self.sound.flush().await
    }

    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>> {
        if self.sound.get(digest).await?.is_none() {
            return Ok(None);
        }
        let content = self.sound.get_bytes(digest, "a test blob").await;
        Ok(match (self.flaw, content) {
            (Flaw::StoresContentAsText, Ok(content)) => {
                Some(byte_stream(String::from_utf8_lossy(&content).into_owned()))
            }
            (Flaw::CutsContentAt(most), Ok(content)) => Some(byte_stream(content.slice(..content.len().min(most)))),
            (Flaw::TakesEmptyForAbsent, Ok(content)) if content.is_empty() => None,
            _ => self.sound.get(digest).await?,
        })
    }

    async fn missing(&self, digests: &[Digest]) -> Result<Vec<Digest>> {
        let mut missing = self.sound.missing(digests).await?;
        if let Flaw::MissingStopsAt(most) = self.flaw {
            missing.truncate(most);
        }
        Ok(missing)
    }

    fn list(&self) -> BoxStream<'_, Result<BlobInfo>> {
        let blobs = self.sound.list();
        match self.flaw {
            Flaw::ListingStopsAt(most) => blobs.take(most).boxed(),
            Flaw::ListsSizesInCharacters => {
                blobs.map_ok(|blob| BlobInfo::new(blob.digest, self.length_as_text(&blob.digest), blob.stored)).boxed()
            }
            _ => blobs,
        }
    }

    async fn delete(&self, digests: &[Digest]) -> Result<()> {
        match self.flaw {
            Flaw::DeleteStopsAt(most) => self.sound.delete(&digests[..digests.len().min(most)]).await,
            Flaw::DeletingNothingDeletesAll if digests.is_empty() => {
                self.sql.lock().unwrap().execute_batch("DELETE FROM blobs").unwrap();
                Ok(())
            }
            _ => self.sound.delete(digests).await,
        }
    }

    fn is_shared(&self) -> bool {
        false
    }

    async fn guard(&self, access: Access) -> Result<Guard> {
        let lock = self.lock.clone();
        let busy = |waited| Error::Busy { what: "the blobs".into(), waited };
        match (self.flaw, access) {
            (Flaw::GuardsNothing, _) | (Flaw::GuardsOnlyCollectors, Access::Capture) => Ok(Guard::new(())),
            (Flaw::CollectorsShareTheirGuard, Access::Collect) => Ok(Guard::new(lock.read_owned().await)),
            (Flaw::CollectorsShareTheirGuard, Access::Capture) => Ok(Guard::new(lock.write_owned().await)),
            (Flaw::CapturesExcludeEachOther, _) => {
                lock.try_write_owned().map(Guard::new).map_err(|_| busy(Duration::from_millis(1)))
            }
            (Flaw::GuardFailsInsteadOfWaiting, _) => {
                lock.try_write_owned().map(Guard::new).map_err(|_| busy(Duration::ZERO))
            }
            _ => self.sound.guard(access).await,
        }
    }
}

fn check(flaw: Flaw) -> Result<(), Violation> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("blobs.db");
    let lock = Arc::default();
    block_on(check_blob_store(&|| Arc::new(FlawedBlobs::open(&path, flaw, Arc::clone(&lock))), &on_a_thread))
}

caught! {
    a_put_that_checks_no_digest_is_caught: Flaw::ChecksNoDigest => "fails with `WrongDigest`",
    a_put_that_checks_only_small_content_is_caught: Flaw::ChecksOnlySmallContent => "large content with another digest",
    a_put_that_stores_before_it_checks_is_caught: Flaw::StoresBeforeItChecks => "a failed put stores nothing",
    a_put_that_deletes_before_it_checks_is_caught: Flaw::DeletesBeforeItChecks => "leaves the right blob alone",
    a_put_that_keeps_refused_content_is_caught: Flaw::StoresWrongContentUnderItsOwnDigest => "a failed put stores nothing",
    a_put_that_takes_an_error_for_the_end_is_caught: Flaw::TakesAnErrorForTheEnd => "an error in the content fails",
    content_stored_as_text_is_caught: Flaw::StoresContentAsText => "a blob reads back exactly",
    content_cut_at_16_mib_is_caught: Flaw::CutsContentAt(16 << 20) => "cut short, to 16777216",
    taking_an_empty_blob_for_absent_is_caught: Flaw::TakesEmptyForAbsent => "even before a flush, but there is none",
    a_listing_that_stops_at_1000_is_caught: Flaw::ListingStopsAt(1000) => "every blob, however many, but there are 1000",
    sizes_in_characters_are_caught: Flaw::ListsSizesInCharacters => "its size in bytes",
    a_missing_that_stops_at_1000_is_caught: Flaw::MissingStopsAt(1000) => "`missing` gives every absent blob",
    a_delete_that_stops_at_999_is_caught: Flaw::DeleteStopsAt(999) => "a delete leaves none of its blobs",
    a_delete_that_stops_at_the_first_is_caught: Flaw::DeleteStopsAt(1) => "a deleted blob is gone",
    an_empty_delete_that_deletes_all_is_caught: Flaw::DeletingNothingDeletesAll => "and no others",
    guards_that_exclude_nothing_are_caught: Flaw::GuardsNothing => "both were held at once",
    a_capture_that_takes_no_lock_is_caught: Flaw::GuardsOnlyCollectors => "to capture excludes a guard to collect",
    collectors_that_share_a_guard_are_caught: Flaw::CollectorsShareTheirGuard => "excludes another guard to collect",
    captures_that_exclude_each_other_are_caught: Flaw::CapturesExcludeEachOther => "many may hold a guard to capture",
    a_guard_that_does_not_wait_is_caught: Flaw::GuardFailsInsteadOfWaiting => "failed instead of waiting",
}
