//! Delta Lake: a folder of Parquet files, with a log that says which of them are the table.
//!
//! `delta_kernel` replays the `log`, and reads it through our storage by way of an `engine`. The
//! `table` then rules files out by their partitions and `statistics`, and scans each other
//! `data_file` with our own Parquet reader. The `schema` says what its columns are called there.

mod data_file;
mod engine;
mod log;
mod schema;
mod statistics;
mod table;

use std::sync::Arc;

use self::table::DeltaTable;
use super::format::{FileFormat, Open, ReadFunction};
use super::set::has_delta_log;
use super::{FileSource, ReadContext, Reader, parquet};
use crate::plan::Setting;
use crate::storage::{Input, Storage, is_several, within};
use crate::{Error, Result};

pub(super) static FORMAT: FileFormat = FileFormat {
    functions: &[ReadFunction {
        form: "delta_scan(path, version => n)",
        aliases: &["read_delta"],
        doc: "A Delta Lake table, at its latest version or at a given one.",
        implied: None,
    }],
    ..FileFormat::text("delta", "a Delta table", Open::AllFiles(open))
};

/// Whether a call of `reader` with these `paths` is for a Delta table.
pub(super) fn is_meant_by(storage: &Storage, paths: &[String], reader: Option<Reader>) -> bool {
    match (reader, paths) {
        (Some(format), _) if *format == FORMAT => true,
        (Some(format), _) if *format != parquet::FORMAT => false,
        (_, [path]) => storage.stat(path).is_ok() && is_a_table(storage, path),
        _ => false,
    }
}

/// It may be a folder, or an archive of one.
fn is_a_table(storage: &Storage, path: &str) -> bool {
    is_several(storage, path) && has_delta_log(storage, path)
}

/// A pattern for the files of which each new version adds one.
pub(super) fn commits_of(table: &str) -> String {
    within(table, "_delta_log/*.json")
}

fn open(
    paths: &[String],
    options: &[Setting],
    context: ReadContext,
    _: &dyn Fn(&str) -> Result<Input>,
) -> Result<Arc<dyn FileSource>> {
    let [path] = paths else { return Err(Error::value("`delta_scan` reads one table")) };
    let mut version = None;
    for option in options {
        match option.name.as_str() {
            "version" => version = Some(option.count(0..=usize::MAX)? as u64),
            _ => return Err(option.unknown("delta_scan", &["version"])),
        }
    }
    context.storage.stat(path).map_err(|cause| context.storage.unreadable(path, &cause))?;
    if !is_a_table(context.storage, path) {
        return Err(Error::file(path, "this is no Delta table, since it has no _delta_log folder"));
    }
    Ok(Arc::new(DeltaTable::open(path, version, context)?))
}
