//! What the folders around a set's files say: the values of `key=value` ones, and whether the files
//! are those of a table format that keeps a log.

use std::path::Path;

use foldhash::HashSet;

use crate::functions::percent;
use crate::io::format::format_extension;
use crate::storage::anchored::as_written;
use crate::storage::disk::database_folder::CATALOG;
use crate::storage::{FileKind, Storage};
use crate::{Error, Result};

/// What Hive and Spark call the folder of a NULL.
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// A `key=value` folder.
pub(in crate::io) struct Partition {
    pub key: String,
    pub value: Option<String>,
}

/// Those in `path`, from the outermost on.
pub(in crate::io) fn partitions_of(path: &str) -> Vec<Partition> {
    let folders = Path::new(as_written(path)).parent().into_iter().flatten();
    let pairs = folders.filter_map(|folder| folder.to_str()?.split_once('='));
    let partition = |(key, value): (&str, &str)| Partition {
        key: percent_decoded(key),
        value: (value != NULL_FOLDER).then(|| percent_decoded(value)),
    };
    pairs.filter(|(key, _)| !key.is_empty()).map(partition).collect()
}

/// Text that is not percent-encoded UTF-8 stays as it is.
fn percent_decoded(text: &str) -> String {
    percent::decode(text).unwrap_or_else(|| text.to_owned())
}

/// The Parquet files of such a table include rows that were deleted, or replaced by newer ones.
pub(super) fn refuse_table_formats(storage: &Storage, files: &[String]) -> Result<()> {
    let mut seen = HashSet::default();
    for file in files.iter().filter(|file| format_extension(file) == "parquet") {
        let is_of_the_log = Path::new(file).iter().any(|name| name == "_delta_log");
        let folders = Path::new(file).ancestors().skip(1).take_while(|folder| seen.insert(*folder));
        for folder in folders.filter(|_| !is_of_the_log) {
            let place = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
            if storage.has(&folder.join(CATALOG).to_string_lossy(), FileKind::File) {
                let cause = "this is a sipql database, whose files have old rows too";
                let hint = "open it with ATTACH or --database".to_owned();
                return Err(Error::file(&place.to_string_lossy(), cause).with_hint(hint));
            }
            let Some(format) = table_format(storage, folder) else { continue };
            let cause = format!(
                "this is {format} table, which cannot be read yet: its files have deleted rows too"
            );
            let hint = "export it as plain Parquet, or name its current files in a list";
            return Err(Error::file(&place.to_string_lossy(), cause).with_hint(hint.to_owned()));
        }
    }
    Ok(())
}

fn table_format(storage: &Storage, folder: &Path) -> Option<&'static str> {
    let within = |name: &str| folder.join(name).to_string_lossy().into_owned();
    let has = |name: &str| storage.has(&within(name), FileKind::Folder);
    let has_iceberg_metadata = || {
        let metadata = within("metadata");
        let names = storage.store_of(&metadata).names_in(&metadata).unwrap_or_default();
        names.iter().any(|name| name.contains(".metadata.json"))
    };
    match () {
        () if has("_delta_log") => Some("a Delta"),
        () if has(".hoodie") => Some("a Hudi"),
        () if has("metadata") && has_iceberg_metadata() => Some("an Iceberg"),
        () => None,
    }
}
