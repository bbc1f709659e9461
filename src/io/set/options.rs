//! The options that say how several files are put together.

use std::sync::Arc;

use super::folders::Partition;
use crate::data::Field;
use crate::plan::{Setting, SettingValue};
use crate::{Error, Result};

/// DuckDB's options for how it reads. Here the content tells the compression, and every file has a
/// say in the types.
const WITHOUT_EFFECT: &[&str] = &[
    "buffer_size",
    "column_statistics",
    "compression",
    "files_to_sniff",
    "maximum_sample_files",
    "parallel",
];

/// The options that any reader takes.
#[derive(Clone, Default)]
pub(in crate::io) struct Options {
    /// The name of a column for the path of each row's file.
    pub filename: Option<String>,
    pub union_by_name: Option<bool>,
    pub hive_partitioning: Option<bool>,
    /// Those of some keys of `key=value` folders.
    pub hive_types: Vec<Field>,
    pub keeps_folders_as_text: bool,
    /// Whether a path or a pattern may lead to no file.
    pub allows_empty: bool,
    /// Set if only some partitions have been listed: every `key=value` folder that has been seen.
    pub(super) seen_folders: Option<Arc<[Partition]>>,
    /// Whether its one file was opened for the columns alone, before any query needed it.
    pub(super) has_only_a_sample: bool,
}

impl Options {
    /// These options, and the rest, which are the format's.
    pub fn split(given: &[Setting]) -> Result<(Self, Vec<Setting>)> {
        let mut own = Self::default();
        let mut rest = Vec::new();
        for option in given {
            match option.name.as_str() {
                "filename" => match option.boolean() {
                    Ok(is_wanted) => own.filename = is_wanted.then(|| "filename".to_owned()),
                    Err(_) => own.filename = Some(option.text()?.to_owned()),
                },
                "union_by_name" => own.union_by_name = Some(option.boolean()?),
                "hive_partitioning" => own.hive_partitioning = Some(option.boolean()?),
                "hive_types" if let SettingValue::Types(fields) = &option.value => {
                    own.hive_types.clone_from(fields)
                }
                "hive_types_autocast" => own.keeps_folders_as_text = !option.boolean()?,
                "allow_empty" => own.allows_empty = option.boolean()?,
                "file_row_number" if !option.boolean()? => {}
                "file_row_number" | "schema" => {
                    let what = format!("the option `{}`", option.name);
                    return Err(Error::unsupported(what).at(option.span));
                }
                name if WITHOUT_EFFECT.contains(&name) => {}
                _ => rest.push(option.clone()),
            }
        }
        Ok((own, rest))
    }
}
