//! A [`BlobStore`] and an [`EntryLog`] in one SQLite database, which any number of processes may use at once.
//!
//! Every call blocks its thread until SQLite answers, and a blob has to fit in memory.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use rusqlite::{Connection, OptionalExtension, Params, TransactionBehavior, params};
use skledger::backend::{
    Access, Appended, BlobInfo, BlobStore, ByteStream, EntryLog, Guard, Line, LineStream, Lookup, Position, byte_stream,
};
use skledger::{CoreError as Error, Digest, Entry, Timestamp};

type Result<T, E = Error> = std::result::Result<T, E>;

/// How long to wait for another process.
const PATIENCE: Duration = Duration::from_secs(60);

/// Rows fetched at a time. A stream holds no lock between two pages, so its reader may write meanwhile.
const PAGE_ROWS: u32 = 200;

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;  -- A commit survives a power loss.
    PRAGMA secure_delete = ON;  -- Redacted content is overwritten.
    PRAGMA foreign_keys = ON;

    CREATE TABLE IF NOT EXISTS blobs (digest TEXT PRIMARY KEY, stored INTEGER NOT NULL, content BLOB NOT NULL);

    -- A line is a BLOB, since it need not be text. `id` is NULL for a line that is no entry.
    CREATE TABLE IF NOT EXISTS lines (position INTEGER PRIMARY KEY, id BLOB, bytes BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS lines_by_id ON lines (id);
    CREATE TABLE IF NOT EXISTS line_keys (
        key TEXT,
        position INTEGER REFERENCES lines ON DELETE CASCADE,
        PRIMARY KEY (key, position)
    ) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS line_keys_by_position ON line_keys (position);

    -- The head is a counter of its own. Worked out from `lines`, it would fall back when the last line is removed.
    CREATE TABLE IF NOT EXISTS head (only_row INTEGER PRIMARY KEY, next_position INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS checkpoint (only_row INTEGER PRIMARY KEY, bytes BLOB NOT NULL);
";

/// One connection to the database.
#[derive(Debug)]
pub(crate) struct Sqlite {
    path: PathBuf,
    connection: Mutex<Connection>,
}

impl Sqlite {
    /// Opens the database at `path`, and creates it if there is none. Two lock files are kept beside it.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        // SQLite fails instead of waiting when two processes turn on WAL at once.
        let _setting_up = lock_file(&path.with_added_extension("setup-lock"), File::try_lock)?;
        let failed = |cause| Error::backend(format!("open {}", path.display()), cause);
        let connection = Connection::open(path).map_err(failed)?;
        connection.busy_timeout(PATIENCE).map_err(failed)?;
        connection.execute_batch(SCHEMA).map_err(failed)?;
        Ok(Self { path: path.into(), connection: Mutex::new(connection) })
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        // A panic rolls its transaction back, so the connection is still good.
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        query(&self.connection()).map_err(|cause| Error::backend(format!("read {}", self.path.display()), cause))
    }

    /// Runs `change` in one transaction. It takes the write lock at its start, so that what `change`
    /// reads is still true when it commits.
    fn write<T>(&self, change: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let failed = |cause| Error::backend(format!("write {}", self.path.display()), cause);
        let mut connection = self.connection();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
        let outcome = change(&transaction).map_err(failed)?;
        transaction.commit().map_err(failed)?;
        Ok(outcome)
    }

    /// Like [`write`](Self::write), but it changes nothing unless each of `lines` is still where it was read.
    fn write_if_unmoved(
        &self,
        lines: &[&Line],
        change: impl FnOnce(&Connection) -> rusqlite::Result<()>,
    ) -> Result<()> {
        let is_written = self.write(|db| {
            let mut same_line = db.prepare_cached("SELECT 1 FROM lines WHERE position = ?1 AND bytes = ?2")?;
            for line in lines {
                if !same_line.exists(params![to_sql(line.position), &line.bytes[..]])? {
                    return Ok(false);
                }
            }
            change(db)?;
            Ok(true)
        })?;
        if is_written { Ok(()) } else { Err(Error::Changed("the log".into())) }
    }

    /// Streams rows a page at a time. `next_page` is given the last row so far, and an empty page ends the stream.
    fn pages<'a, Row: Clone + Send + 'a>(
        &'a self,
        next_page: impl Fn(&Connection, Option<&Row>) -> rusqlite::Result<Vec<Row>> + Send + 'a,
    ) -> BoxStream<'a, Result<Row>> {
        let pages = stream::try_unfold(None, move |last_row: Option<Row>| {
            let page = self.read(|db| next_page(db, last_row.as_ref()));
            async move {
                let page = page?;
                let Some(last_row) = page.last().cloned() else { return Ok::<_, Error>(None) };
                Ok(Some((stream::iter(page).map(Ok), Some(last_row))))
            }
        });
        pages.try_flatten().boxed()
    }
}

#[async_trait]
impl BlobStore for Sqlite {
    async fn put(&self, digest: &Digest, content: ByteStream) -> Result<()> {
        let pieces: Vec<Bytes> = content.try_collect().await?;
        let content = pieces.concat();
        if Digest::of(&content) != *digest {
            return Err(Error::WrongDigest(*digest));
        }
        // Replacing the row mends a damaged blob, and starts the collector's grace period anew.
        let now = Timestamp::from(SystemTime::now());
        let row = params![digest.to_string(), now.as_micros(), content];
        self.write(|db| db.execute("INSERT OR REPLACE INTO blobs VALUES (?1, ?2, ?3)", row))?;
        Ok(())
    }

    /// Each put is a committed transaction, so there is nothing left to do.
    async fn flush(&self) -> Result<()> {
        Ok(())
    }

    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>> {
        let query = "SELECT content FROM blobs WHERE digest = ?1";
        let content: Option<Vec<u8>> =
            self.read(|db| db.query_row(query, [digest.to_string()], |row| row.get(0)).optional())?;
        Ok(content.map(byte_stream))
    }

    async fn missing(&self, digests: &[Digest]) -> Result<Vec<Digest>> {
        self.read(|db| {
            let mut blob = db.prepare_cached("SELECT 1 FROM blobs WHERE digest = ?1")?;
            let mut missing = Vec::new();
            for digest in digests {
                if !blob.exists([digest.to_string()])? {
                    missing.push(*digest);
                }
            }
            Ok(missing)
        })
    }

    fn list(&self) -> BoxStream<'_, Result<BlobInfo>> {
        self.pages(|db, last: Option<&BlobInfo>| {
            let after = last.map(|blob| blob.digest.to_string()).unwrap_or_default();
            let query = "SELECT digest, length(content), stored FROM blobs WHERE digest > ?1 ORDER BY digest LIMIT ?2";
            db.prepare_cached(query)?.query_map(params![after, PAGE_ROWS], blob_info)?.collect()
        })
    }

    async fn delete(&self, digests: &[Digest]) -> Result<()> {
        self.write(|db| {
            for digest in digests {
                db.prepare_cached("DELETE FROM blobs WHERE digest = ?1")?.execute([digest.to_string()])?;
            }
            Ok(())
        })?;
        // The write-ahead log may still hold a copy of a redacted blob.
        self.read(|db| db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)"))
    }

    /// Only this database's own log names its blobs, so a ledger may collect them.
    fn is_shared(&self) -> bool {
        false
    }

    /// A guard is a lock on a file, which the kernel releases if the process dies. A row would stay.
    async fn guard(&self, access: Access) -> Result<Guard> {
        let try_lock = match access {
            Access::Capture => File::try_lock_shared,
            Access::Collect => File::try_lock,
        };
        lock_file(&self.path.with_added_extension("blobs-lock"), try_lock)
    }
}

#[async_trait]
impl EntryLog for Sqlite {
    async fn head(&self) -> Result<Position> {
        self.read(read_head)
    }

    /// The head is compared inside the transaction. Compared before it, two writers could both win.
    async fn append(&self, expected: Position, lines: &[Bytes]) -> Result<Appended> {
        self.write(|db| {
            let mut head = read_head(db)?;
            if head != expected {
                return Ok(Appended::LostRace);
            }
            for line in lines {
                insert_line(db, head, line)?;
                head.0 += 1;
            }
            db.prepare_cached("INSERT OR REPLACE INTO head VALUES (1, ?1)")?.execute([to_sql(head)])?;
            Ok(Appended::Done(head))
        })
    }

    fn oldest_first(&self, from: Position) -> LineStream<'_> {
        self.pages(move |db, last: Option<&Line>| {
            let first = last.map_or(from, |line| Position(line.position.0 + 1));
            select_lines(db, "position >= ?1 ORDER BY position", [to_sql(first)])
        })
    }

    fn newest_first(&self, lookup: Lookup) -> LineStream<'_> {
        self.pages(move |db, last: Option<&Line>| {
            let end = match (last, &lookup) {
                (Some(line), _) => to_sql(line.position),
                (None, Lookup::Before(position)) => to_sql(*position),
                (None, _) => i64::MAX,
            };
            match &lookup {
                Lookup::Id(prefix) => {
                    // No UTF-8 holds the byte 0xFF, so this sorts after every id with the prefix.
                    let past_prefix = [prefix.as_bytes(), b"\xff"].concat();
                    let condition = "position < ?1 AND id >= ?2 AND id < ?3 ORDER BY position DESC";
                    select_lines(db, condition, params![end, prefix.as_bytes(), past_prefix])
                }
                Lookup::Keys(keys) => {
                    let condition = "position IN (
                        SELECT position FROM line_keys WHERE position < ?1 AND key IN (SELECT value FROM json_each(?2))
                    ) ORDER BY position DESC";
                    select_lines(db, condition, params![end, serde_json::json!(keys).to_string()])
                }
                // A log may answer any lookup with every line, also one that a later release adds.
                _ => select_lines(db, "position < ?1 ORDER BY position DESC", [end]),
            }
        })
    }

    async fn size(&self) -> Result<u64> {
        let query = "SELECT coalesce(sum(length(bytes) + 1), 0) FROM lines";
        let size: i64 = self.read(|db| db.query_row(query, [], |row| row.get(0)))?;
        Ok(size.unsigned_abs())
    }

    async fn checkpoint(&self) -> Result<Option<Bytes>> {
        let bytes: Option<Vec<u8>> =
            self.read(|db| db.query_row("SELECT bytes FROM checkpoint", [], |row| row.get(0)).optional())?;
        Ok(bytes.map(Bytes::from))
    }

    async fn seed(&self, checkpoint: Bytes) -> Result<()> {
        self.write(|db| set_checkpoint(db, &checkpoint))
    }

    async fn trim(&self, last: &Line, checkpoint: Bytes) -> Result<()> {
        self.write_if_unmoved(&[last], |db| {
            set_checkpoint(db, &checkpoint)?;
            db.execute("DELETE FROM lines WHERE position <= ?1", [to_sql(last.position)])?;
            Ok(())
        })
    }

    async fn rewrite(&self, edits: &[(Line, Option<Bytes>)]) -> Result<()> {
        let old_lines: Vec<&Line> = edits.iter().map(|(line, _)| line).collect();
        self.write_if_unmoved(&old_lines, |db| {
            for (line, replacement) in edits {
                db.prepare_cached("DELETE FROM lines WHERE position = ?1")?.execute([to_sql(line.position)])?;
                if let Some(bytes) = replacement {
                    insert_line(db, line.position, bytes)?;
                }
            }
            Ok(())
        })
    }
}

/// SQLite's integers are signed. No log grows past them.
fn to_sql(position: Position) -> i64 {
    i64::try_from(position.0).unwrap_or(i64::MAX)
}

fn read_head(db: &Connection) -> rusqlite::Result<Position> {
    let next_position = db.prepare_cached("SELECT next_position FROM head")?.query_row([], |row| row.get(0));
    let next_position: i64 = next_position.optional()?.unwrap_or(0);
    Ok(Position(next_position.unsigned_abs()))
}

/// Adds a line. If it is an entry, it is filed under its id and its keys.
fn insert_line(db: &Connection, position: Position, bytes: &[u8]) -> rusqlite::Result<()> {
    let entry = Entry::parse(bytes).ok();
    let id = entry.as_ref().map(|entry| entry.id.as_str().as_bytes());
    db.prepare_cached("INSERT INTO lines VALUES (?1, ?2, ?3)")?.execute(params![to_sql(position), id, bytes])?;
    for key in entry.iter().flat_map(Lookup::keys_of) {
        db.prepare_cached("INSERT OR IGNORE INTO line_keys VALUES (?1, ?2)")?
            .execute(params![key, to_sql(position)])?;
    }
    Ok(())
}

/// One page of the lines that meet `condition`, which also gives their order.
fn select_lines(db: &Connection, condition: &str, values: impl Params) -> rusqlite::Result<Vec<Line>> {
    let mut query =
        db.prepare_cached(&format!("SELECT position, bytes FROM lines WHERE {condition} LIMIT {PAGE_ROWS}"))?;
    let lines = query.query_map(values, |row| {
        let position: i64 = row.get(0)?;
        let bytes: Vec<u8> = row.get(1)?;
        Ok(Line { position: Position(position.unsigned_abs()), bytes: bytes.into() })
    })?;
    lines.collect()
}

fn set_checkpoint(db: &Connection, checkpoint: &[u8]) -> rusqlite::Result<()> {
    db.execute("INSERT OR REPLACE INTO checkpoint VALUES (1, ?1)", [checkpoint])?;
    Ok(())
}

fn blob_info(row: &rusqlite::Row) -> rusqlite::Result<BlobInfo> {
    let digest: String = row.get(0)?;
    let digest = digest.parse().map_err(|cause: Error| rusqlite::types::FromSqlError::Other(cause.into()))?;
    let size: i64 = row.get(1)?;
    Ok(BlobInfo::new(digest, size.unsigned_abs(), Timestamp::from_micros(row.get(2)?)))
}

/// Locks the file at `path` until the guard is dropped. Each call opens the file anew, so that two
/// guards of one process exclude each other too.
fn lock_file(path: &Path, try_lock: fn(&File) -> Result<(), TryLockError>) -> Result<Guard> {
    let failed = |cause| Error::backend(format!("lock {}", path.display()), cause);
    let file = File::options().create(true).append(true).open(path).map_err(failed)?;
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        match try_lock(&file) {
            Ok(()) => return Ok(Guard::new(file)),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
            Err(TryLockError::Error(cause)) => return Err(failed(cause)),
        }
    }
    Err(Error::Busy { what: format!("the lock {}", path.display()), waited: PATIENCE })
}
