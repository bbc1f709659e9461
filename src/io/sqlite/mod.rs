//! The tables and views of a SQLite file, which is only ever read.
//!
//! SQLite's own library reads the `database`, with its locks and its write-ahead log. A column
//! there can hold any value whatever its declared type, so the `source` takes each type from the
//! `evidence` of the values, and `column` builds arrays of it.

mod column;
mod database;
mod evidence;
mod source;

use std::sync::Arc;

use self::database::Database;
use self::source::SqliteSource;
use super::format::{Content, FileFormat, Open, ReadFunction};
use super::{FileSource, ReadContext};
use crate::data::{same_name, sql_string};
use crate::plan::Setting;
use crate::storage::Input;
use crate::{Error, Result};

const MAGIC: &[u8] = b"SQLite format 3\0";

pub(super) static FORMAT: FileFormat = FileFormat {
    functions: &[ReadFunction {
        form: "sqlite_scan(path, table)",
        aliases: &[],
        doc: "A table or a view of a SQLite file.",
        implied: None,
    }],
    // It may be shown only the start of the magic words.
    content: Content::Binary { has_magic: |head| head.starts_with(&MAGIC[..8]) },
    ..FileFormat::text("sqlite", "a SQLite database", Open::EachFile(open))
};

fn open(input: Input, options: &[Setting], context: ReadContext) -> Result<Arc<dyn FileSource>> {
    let mut wanted = None;
    let mut is_all_text = false;
    for option in options {
        match option.name.as_str() {
            "table" => wanted = Some(option.text()?),
            "all_varchar" => is_all_text = option.boolean()?,
            _ => return Err(option.unknown("sqlite_scan", &["all_varchar", "table"])),
        }
    }
    let database = Database::open(input, context)?;
    let tables = database.table_names(context.run)?;
    let table = match (wanted, tables.as_slice()) {
        (Some(wanted), _) if wanted.starts_with("sqlite_") => wanted,
        (Some(wanted), _) => tables.iter().find(|own| same_name(own, wanted)).ok_or_else(|| {
            let error = Error::name(format!("no table named `{wanted}`")).within(&database.path);
            let listing = format!("its tables are {}", tables.join(", "));
            error.with_hint(listing).suggesting(wanted, tables.iter().map(String::as_str))
        })?,
        (None, [only]) => only,
        (None, []) => return Err(Error::file(&database.path, "the database has no table")),
        (None, [first, ..]) => {
            let cause = format!("it has several tables: {}", tables.join(", "));
            let hint = format!(
                "name one, as in sqlite_scan(…, table => {}), or ATTACH it",
                sql_string(first)
            );
            return Err(Error::file(&database.path, cause).with_hint(hint));
        }
    };
    Ok(Arc::new(SqliteSource::open(database, table, is_all_text, context)?))
}

/// The names of the tables and views at `path`. `None` if it is no file of SQLite, unless it
/// `must_be` one.
pub(crate) fn tables_in(
    path: &str,
    must_be: bool,
    context: ReadContext,
) -> Result<Option<Vec<String>>> {
    Input::open(context.storage, path)?.unpack(context.temp_dir, context.run, |input| {
        if !must_be && input.peek(MAGIC.len())? != MAGIC {
            return Ok(None);
        }
        Database::open(input, context)?.table_names(context.run).map(Some)
    })
}
