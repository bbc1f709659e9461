//! The options that say how several files are put together.

use std::sync::Arc;

use super::folders::Partition;
use crate::Result;
use crate::plan::Setting;

/// The options that any reader takes.
#[derive(Clone, Default)]
pub(in crate::io) struct Options {
    /// The name of a column for the path of each row's file.
    pub filename: Option<String>,
    pub union_by_name: Option<bool>,
    pub hive_partitioning: Option<bool>,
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
                _ => rest.push(option.clone()),
            }
        }
        Ok((own, rest))
    }
}
