//! Format 1 of the catalog. Every later release must open what this one writes.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, ErrorCode, OpenFlags};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::catalog::table::StoredColumn;
use crate::data::Type;
use crate::sql::objects::{Namespace, SequenceDefinition, Stored, TableDefinition};
use crate::storage::disk::database_folder::DatabaseFolder;

/// SQLite keeps these two in its header. The first spells `sipq`.
const APPLICATION_ID: i32 = 0x7369_7071;
const VERSION: i32 = 1;

/// A reader waits only while another process recovers the log, or closes it.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// Names that are keys are in lower case. A `checksum` is the CRC-32 of the JSON and the content.
const TABLES: &str = "
    -- One row. A commit that retires a file ends an epoch.
    CREATE TABLE head (commit_number INTEGER NOT NULL, epoch INTEGER NOT NULL);
    INSERT INTO head VALUES (0, 0);

    CREATE TABLE schemas (key TEXT PRIMARY KEY, name TEXT NOT NULL);
    INSERT INTO schemas VALUES ('main', 'main');

    CREATE TABLE objects (
        schema TEXT, name TEXT, namespace TEXT, definition TEXT NOT NULL, checksum INTEGER NOT NULL,
        PRIMARY KEY (schema, name, namespace));

    -- The rows of the tables. Piece 0 of a segment is its base. The content of an inline piece is
    -- an Arrow stream, and that of a file the checksum of each block, in little-endian.
    CREATE TABLE pieces (
        schema TEXT, name TEXT, segment INTEGER, piece INTEGER,
        description TEXT NOT NULL, content BLOB NOT NULL, checksum INTEGER NOT NULL,
        PRIMARY KEY (schema, name, segment, piece));

    -- The files that no table has any more, with the last epoch in which one did.
    CREATE TABLE retired (file INTEGER PRIMARY KEY, epoch INTEGER NOT NULL);
";

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Head {
    pub commit_number: i64,
    pub epoch: i64,
}

impl Head {
    /// Of nothing loaded yet.
    pub const NONE: Self = Self { commit_number: -1, epoch: 0 };

    pub fn read(connection: &Connection) -> Result<Self, Fault> {
        let mut select = connection.prepare_cached("SELECT commit_number, epoch FROM head")?;
        Ok(select
            .query_one([], |row| Ok(Self { commit_number: row.get(0)?, epoch: row.get(1)? }))?)
    }

    pub fn next(self, ends_epoch: bool) -> Self {
        Self { commit_number: self.commit_number + 1, epoch: self.epoch + i64::from(ends_epoch) }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Retired {
    pub file: i64,
    pub epoch: i64,
}

/// The `definition` of a row of `objects`.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedObject {
    /// As it was written.
    pub name: Arc<str>,
    pub kind: SavedKind,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum SavedKind {
    Table(Arc<TableDefinition>),
    View(Stored),
    Macro(Stored),
    Sequence {
        definition: SequenceDefinition,
        taken: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        set_to: Option<i64>,
    },
    Type(Type),
}

/// The `description` of a row of `pieces`.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedPiece {
    pub columns: Arc<[StoredColumn]>,
    pub rows: usize,
    pub bytes: usize,
    pub file: Option<SavedFile>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedFile {
    pub number: i64,
    pub length: u64,
}

pub(super) fn word_for(namespace: Namespace) -> &'static str {
    match namespace {
        Namespace::Relation => "relation",
        Namespace::Macro => "macro",
        Namespace::Sequence => "sequence",
        Namespace::Type => "type",
    }
}

pub(super) fn checksum_of(json: &str, content: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(json.as_bytes());
    hasher.update(content);
    hasher.finalize()
}

/// What can go wrong with a database, before it is put in words.
pub(super) enum Fault {
    Sqlite(rusqlite::Error),
    Io(io::Error),
    Foreign,
    Later(i32),
    Damaged(String),
    Other(Error),
}

impl From<rusqlite::Error> for Fault {
    fn from(cause: rusqlite::Error) -> Self {
        use ErrorCode::{DatabaseCorrupt, NotADatabase, Unknown};
        match cause.sqlite_error_code() {
            // Our statements are right, so SQLite can object only to a table or a value.
            Some(DatabaseCorrupt | NotADatabase | Unknown) | None => {
                Self::Damaged(cause.to_string())
            }
            Some(_) => Self::Sqlite(cause),
        }
    }
}

impl From<io::Error> for Fault {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

impl Fault {
    pub fn explained(self, folder: &DatabaseFolder) -> Error {
        let error = |cause: &dyn std::fmt::Display| Error::file(&folder.path, cause);
        match self {
            Self::Sqlite(cause) => error(&cause),
            Self::Io(cause) => error(&cause),
            Self::Foreign => error(&"this is no sipql database, or its catalog is damaged"),
            Self::Later(version) => error(&format_args!(
                "the database has format {version}, and this sipql reads {VERSION}"
            ))
            .with_hint("open it with a later release of sipql".to_owned()),
            Self::Damaged(cause) => error(&format_args!("the database is damaged: {cause}"))
                .with_hint("it has not been changed; restore it from a backup".to_owned()),
            Self::Other(error) => error,
        }
    }
}

/// Writes an empty catalog at `path`.
pub(super) fn create(path: &Path) -> io::Result<()> {
    let marks =
        format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION};");
    // The caller syncs it once. Readers and the writer never wait for each other under WAL.
    let script = format!(
        "PRAGMA synchronous = OFF; BEGIN; {marks} {TABLES} COMMIT; PRAGMA journal_mode = WAL;"
    );
    let path = std::path::absolute(path)?;
    Connection::open(path).and_then(|it| it.execute_batch(&script)).map_err(io::Error::other)
}

pub(super) fn connect(folder: &DatabaseFolder, is_sealed: bool) -> Result<Connection, Fault> {
    let path = folder.catalog();
    let connection = if is_sealed {
        let escaped = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags)?
    } else {
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?
    };
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // A commit returns only once it would survive a power cut, on macOS too.
    connection.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA trusted_schema = OFF",
    )?;
    Ok(connection)
}

/// Fails unless the catalog is ours, of a format that is known, and whole.
pub(super) fn check(connection: &Connection) -> Result<(), Fault> {
    let number = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    match (number("application_id")?, number("user_version")?) {
        (APPLICATION_ID, VERSION) => {}
        (APPLICATION_ID, later) if later > VERSION => return Err(Fault::Later(later)),
        _ => return Err(Fault::Foreign),
    }
    let verdict: String =
        connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    if verdict == "ok" { Ok(()) } else { Err(Fault::Damaged(verdict)) }
}
