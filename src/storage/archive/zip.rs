//! Finds the only file in a zip.

use std::io::{self, Read, Seek};
use std::ops::Range;

use zip::{CompressionMethod, ZipArchive};

use super::compression::Compression;
use super::{Codec, hint_for_several, is_macos_note};
use crate::{Error, Result};

pub(super) const UNREADABLE: &str =
    "the zip is encrypted, or compressed by another method than deflate";

pub(super) fn damaged(cause: zip::result::ZipError) -> io::Error {
    io::Error::other(format!("the zip data is truncated or damaged ({cause})"))
}

/// Whether a zip that has a file of this `name` is an office document.
pub(super) fn is_of_a_document(name: &str) -> bool {
    name == "[Content_Types].xml" || name == "mimetype"
}

/// Where the data of the only file in a zip is, and how it is stored. Folders and the notes that
/// macOS adds do not count. `None` for an office document, which is one file itself.
pub(in crate::storage) fn only_zip_entry(
    file: impl Read + Seek,
    path: &str,
) -> Result<Option<(Range<u64>, Codec)>> {
    let refused = |cause: &str| Error::file(path, cause);
    let damaged = |cause| Error::file(path, damaged(cause));
    let mut archive = ZipArchive::new(file).map_err(damaged)?;
    let mut names = Vec::new();
    let mut found = Err(refused("the zip has no file in it"));
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(damaged)?;
        let name = entry.name().map_err(damaged)?;
        if entry.is_dir() || is_macos_note(&name) {
            continue;
        }
        names.push(name.into_owned());
        let is_deflated = entry.compression() == CompressionMethod::DEFLATE;
        let is_readable =
            !entry.encrypted() && (is_deflated || entry.compression() == CompressionMethod::STORE);
        found = match entry.data_start().filter(|_| is_readable) {
            Some(start) => Ok((
                start..start.saturating_add(entry.compressed_size()),
                Compression::Zip { is_deflated, checksum: entry.crc32() }.into(),
            )),
            None => Err(refused(UNREADABLE)),
        };
    }
    match names.as_slice() {
        _ if names.iter().any(|name| is_of_a_document(name)) => match cfg!(feature = "workbooks") {
            true => Ok(None),
            false => Err(refused("this is an office document, and this build reads no workbook")),
        },
        [first, second, ..] => {
            let cause = format!("the zip has {} files, such as {first} and {second}", names.len());
            Err(refused(&cause).with_hint(hint_for_several(path)))
        }
        _ => found.map(Some),
    }
}
