//! Finds the only file in a zip.

use std::io::{Read, Seek};
use std::ops::Range;

use zip::{CompressionMethod, ZipArchive};

use super::compression::Compression;
use super::{Codec, is_macos_note};

/// Where the data of the only file in a zip is, and how it is stored. Folders and the notes that
/// macOS adds do not count. `None` for an office document, which is one file itself.
pub(in crate::storage) fn only_zip_entry(
    file: impl Read + Seek,
) -> Result<Option<(Range<u64>, Codec)>, String> {
    let damaged =
        |cause: zip::result::ZipError| format!("the zip data is truncated or damaged ({cause})");
    let mut archive = ZipArchive::new(file).map_err(damaged)?;
    let mut names = Vec::new();
    let mut found = Err("the zip has no file in it".to_owned());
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
            None => {
                Err("the zip is encrypted, or compressed by another method than deflate".to_owned())
            }
        };
    }
    match names.as_slice() {
        _ if names.iter().any(|name| name == "[Content_Types].xml" || name == "mimetype") => {
            match cfg!(feature = "workbooks") {
                true => Ok(None),
                false => Err("this is an office document, and this build reads no workbook".into()),
            }
        }
        [first, second, ..] => Err(format!(
            "the zip has {} files, such as {first} and {second}, but only a zip of one can be read",
            names.len()
        )),
        _ => found.map(Some),
    }
}
