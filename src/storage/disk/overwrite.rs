//! Whether OVERWRITE may remove a folder: only if a COPY could have written all that it holds.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::growing_folder::{WORKPLACE, refuse_if_in_use};
use super::target::is_temporary_name;
use crate::Error;

/// Tells by its name whether a file holds a table.
pub(crate) type IsData = fn(&str) -> bool;

pub(super) fn check_replaceable(folder: &Path, is_data: IsData) -> io::Result<()> {
    refuse_if_in_use(folder)?;
    let Some(stranger) = first_stranger(folder, false, is_data)? else { return Ok(()) };
    let cause = "it is no data file of a partition, and OVERWRITE would remove it";
    let hint = "move it away or name another folder; with PARTITION_BY, OVERWRITE_OR_IGNORE \
                replaces only files of the same names";
    let error = Error::file(&stranger.to_string_lossy(), cause).with_hint(hint.to_owned());
    Err(io::Error::other(error))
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
        // A cluster writes its parts with no folders around them.
        let is_a_part = is_a_partition || is_numbered_part(&name);
        let is_a_marker = name == "_SUCCESS" || name.starts_with('.') && name.ends_with(".crc");
        let stranger = match name.split_once('=') {
            _ if name == WORKPLACE || is_temporary_name(&entry.file_name()) => None,
            Some((key, _)) if kind.is_dir() && !key.is_empty() => {
                first_stranger(&entry.path(), true, is_data)?
            }
            _ if kind.is_file() && (is_a_marker || is_a_part && is_data(&name)) => None,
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
