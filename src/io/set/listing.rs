//! The files that some paths stand for, and the `key=value` folders on the way to each.

use std::path::Path;

use crate::io::unreadable;
use crate::{Error, Result};

/// What Hive and DuckDB call the folder of a NULL.
const NULL_FOLDERS: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];

/// Whether `path` may stand for several files. A file that exists beats a pattern.
pub(crate) fn is_several(path: &str) -> bool {
    match Path::new(path).metadata() {
        Ok(metadata) => metadata.is_dir(),
        Err(_) => path.contains(['*', '?', '[']),
    }
}

/// In the order given, and each pattern or folder in the order of its names.
pub(super) fn list(paths: &[String]) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for path in paths {
        if !is_several(path) {
            files.push(path.clone());
            continue;
        }
        let is_folder = Path::new(path).is_dir();
        let pattern = if is_folder {
            format!("{}/**/*", glob::Pattern::escape(path.trim_end_matches('/')))
        } else {
            path.clone()
        };
        let options =
            glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
        let before = files.len();
        for found in
            glob::glob_with(&pattern, options).map_err(|error| Error::file(path, error.msg))?
        {
            let found = found
                .map_err(|error| unreadable(&error.path().to_string_lossy(), error.error()))?;
            // Writers leave markers such as `_SUCCESS` beside their data.
            let is_marker = is_folder
                && found.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"_"));
            if !found.is_dir() && !is_marker {
                files.push(found.into_os_string().into_string().map_err(|name| {
                    Error::file(&name.to_string_lossy(), "the path is not UTF-8")
                })?);
            }
        }
        if files.len() == before {
            return Err(Error::file(
                path,
                if is_folder { "the folder has no files" } else { "no file matches" },
            ));
        }
    }
    Ok(files)
}

/// The keys and values of the `key=value` folders in `path`.
pub(super) fn partition_values(path: &str) -> Vec<(String, Option<String>)> {
    let folders = Path::new(path)
        .parent()
        .into_iter()
        .flatten()
        .filter_map(|folder| folder.to_str()?.split_once('='));
    let entry = |(key, value): (&str, &str)| {
        (percent_decoded(key), (!NULL_FOLDERS.contains(&value)).then(|| percent_decoded(value)))
    };
    folders.filter(|(key, _)| !key.is_empty()).map(entry).collect()
}

/// Text that is not percent-encoded UTF-8 stays as it is.
fn percent_decoded(text: &str) -> String {
    let (mut pieces, mut bytes) = (text.split('%'), Vec::new());
    bytes.extend(pieces.next().unwrap_or_default().bytes());
    for piece in pieces {
        let digits =
            piece.get(..2).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let Some(byte) = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) else {
            return text.to_owned();
        };
        bytes.extend([byte].into_iter().chain(piece.bytes().skip(2)));
    }
    String::from_utf8(bytes).unwrap_or_else(|_| text.to_owned())
}
