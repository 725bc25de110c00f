//! The conformance suite passes the example's SQLite backend, and names what is wrong with broken ones.

/// One test for each flaw: `name: flaw => the words that the violation must have`.
macro_rules! caught {
    ($($name:ident: $flaw:expr => $words:expr,)*) => {$(
        #[test]
        fn $name() {
            let violation = check($flaw).expect_err("the suite passed a broken backend").to_string();
            assert!(violation.contains($words), "{violation}");
        }
    )*};
}

mod broken_blobs;
mod broken_logs;
mod broken_trees;
#[path = "../../../examples/custom_backend/sqlite.rs"]
pub(crate) mod sqlite;

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use rusqlite::Connection;

/// A second connection to a database of the example's, through which a flaw runs SQL of its own.
fn connect(path: &Path) -> Mutex<Connection> {
    let connection = Connection::open(path).unwrap();
    connection.busy_timeout(Duration::from_secs(60)).unwrap();
    Mutex::new(connection)
}
