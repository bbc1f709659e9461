//! What the folders around a set's files say: the values of `key=value` ones, and whether the files
//! are those of a table format that keeps a log.

use std::path::Path;

use foldhash::HashSet;

use crate::data::Type;
use crate::functions::percent;
use crate::io::format::format_extension;
use crate::pipeline::Run;
use crate::storage::anchored::as_written;
use crate::storage::disk::database_folder::CATALOG;
use crate::storage::{FileKind, Storage, is_url, is_web_url, within, without_query};
use crate::{Error, Result};

/// What Hive and Spark call the folder of a NULL.
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// A `key=value` folder.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::io) struct Partition {
    pub key: String,
    pub value: Option<String>,
}

impl Partition {
    /// DuckDB writes NULL as the word, which among words is one of them.
    pub(super) fn value_as(&self, ty: &Type) -> Option<&str> {
        self.value.as_deref().filter(|value| *value != "NULL" || *ty == Type::Varchar)
    }
}

/// Those in `path`, from the outermost on.
pub(in crate::io) fn partitions_of(path: &str) -> Vec<Partition> {
    let folders = Path::new(without_query(as_written(path))).parent().into_iter().flatten();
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
pub(super) fn refuse_table_formats(storage: &Storage, files: &[String], run: &Run) -> Result<()> {
    let mut seen = HashSet::default();
    let mut folders = Vec::new();
    for file in files.iter().filter(|file| format_extension(file) == "parquet") {
        if Path::new(file).iter().any(|name| name == "_delta_log") || is_web_url(file) {
            continue;
        }
        let around = Path::new(file).ancestors().skip(1).take_while(|folder| seen.insert(*folder));
        // Each look into a bucket is a request, and no table starts at a partition.
        let is_worth_a_look = |folder: &&str| {
            !is_url(file)
                || is_url(folder) && !folder.rsplit('/').next().unwrap_or("").contains('=')
        };
        folders.extend(around.filter_map(Path::to_str).filter(is_worth_a_look));
    }
    let run =
        if folders.iter().copied().any(is_url) { run.for_waiting() } else { run.sized_for(0) };
    let looks = folders.iter().flat_map(|folder| TABLE_FORMATS.iter().map(move |it| (*folder, it)));
    let look = |(folder, format): (&str, &TableFormat)| {
        if !(format.is_at)(storage, folder) {
            return Ok(());
        }
        let place = if folder.is_empty() { "." } else { folder };
        Err(Error::file(place, format.refusal).with_hint(format.hint.replace('…', place)))
    };
    run.map_in_parallel(looks, look).map(drop)
}

struct TableFormat {
    is_at: fn(&Storage, &str) -> bool,
    refusal: &'static str,
    /// The folder takes the place of any `…`.
    hint: &'static str,
}

const EXPORT_IT: &str = "export it as plain Parquet, or name its current files in a list";

const TABLE_FORMATS: [TableFormat; 4] = [
    TableFormat {
        is_at: |storage, folder| storage.has(&within(folder, CATALOG), FileKind::File),
        refusal: "this is a sipql database, whose files have old rows too",
        hint: "open it with ATTACH or --database",
    },
    TableFormat {
        is_at: has_delta_log,
        refusal: "this is a Delta table, whose files have deleted rows too",
        hint: if cfg!(feature = "delta") { "read it with delta_scan('…')" } else { EXPORT_IT },
    },
    TableFormat {
        is_at: |storage, folder| storage.has(&within(folder, ".hoodie/"), FileKind::Folder),
        refusal: "this is a Hudi table, which cannot be read yet: its files have deleted rows too",
        hint: EXPORT_IT,
    },
    TableFormat {
        is_at: has_iceberg_metadata,
        refusal: "this is an Iceberg table, which cannot be read yet: its files have deleted rows too",
        hint: EXPORT_IT,
    },
];

pub(in crate::io) fn has_delta_log(storage: &Storage, folder: &str) -> bool {
    storage.has(&within(folder, "_delta_log/"), FileKind::Folder)
}

fn has_iceberg_metadata(storage: &Storage, folder: &str) -> bool {
    let metadata = within(folder, "metadata");
    let names = storage.store_of(&metadata).names_in(&metadata).unwrap_or_default();
    names.iter().any(|name| name.contains(".metadata.json"))
}
