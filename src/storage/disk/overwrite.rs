//! Whether OVERWRITE may remove a folder: only if a COPY could have written all that it holds.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::growing_folder::refuse_if_in_use;
use super::target::is_temporary_name;
use crate::Error;
use crate::storage::growing::WORKPLACE;

/// Tells by its name whether a file holds a table.
pub(crate) type IsData = fn(&str) -> bool;

pub(super) fn check_replaceable(folder: &Path, is_data: IsData) -> io::Result<()> {
    refuse_if_in_use(folder)?;
    let Some(stranger) = first_stranger(folder, false, is_data)? else { return Ok(()) };
    Err(in_the_way(&stranger.to_string_lossy()))
}

/// The error for a file that OVERWRITE must not remove.
pub(in crate::storage) fn in_the_way(stranger: &str) -> io::Error {
    let cause = "it is no data file of a partition, and OVERWRITE would remove it";
    let hint = "move it away or name another folder; with PARTITION_BY, OVERWRITE_OR_IGNORE \
                replaces only files of the same names";
    io::Error::other(Error::file(stranger, cause).with_hint(hint.to_owned()))
}

pub(in crate::storage) fn is_a_partition_name(name: &str) -> bool {
    name.split_once('=').is_some_and(|(key, _)| !key.is_empty())
}

/// Whether a COPY or a cluster could have written a file of this `name`.
pub(in crate::storage) fn is_output(name: &str, is_in_a_partition: bool, is_data: IsData) -> bool {
    // A cluster writes its parts with no folders around them.
    let is_a_part = is_in_a_partition || is_numbered_part(name);
    let is_a_marker = name == "_SUCCESS" || name.starts_with('.') && name.ends_with(".crc");
    is_a_marker || is_a_part && is_data(name)
}

fn first_stranger(
    folder: &Path,
    is_a_partition: bool,
    is_data: IsData,
) -> io::Result<Option<PathBuf>> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let stranger = match name.as_str() {
            name if name == WORKPLACE || is_temporary_name(&entry.file_name()) => None,
            name if kind.is_dir() && is_a_partition_name(name) => {
                first_stranger(&entry.path(), true, is_data)?
            }
            name if kind.is_file() && is_output(name, is_a_partition, is_data) => None,
            _ => Some(entry.path()),
        };
        if stranger.is_some() {
            return Ok(stranger);
        }
    }
    Ok(None)
}

fn is_numbered_part(name: &str) -> bool {
    name.strip_prefix("part-").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}
