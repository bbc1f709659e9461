//! A relative path of a stored view, made whole with the folder that the view was created in.
//!
//! A mark that changes nothing of where it leads shows where that folder ends. So `filename` and
//! `key=value` folders come from the path as it was written, and not from what is above it.

use std::path::{Path, PathBuf};

use super::url::is_url;

const MARK: &str = "/././";

pub(crate) fn anchored(folder: &str, path: &str) -> String {
    match Path::new(path).is_absolute() || is_url(path) {
        true => path.to_owned(),
        false => format!("{folder}{MARK}{path}"),
    }
}

pub(crate) fn as_written(path: &str) -> &str {
    path.split_once(MARK).map_or(path, |(_, written)| written)
}

/// All that is before the path as it was written.
pub(crate) fn anchor_of(path: &str) -> Option<&str> {
    path.find(MARK).map(|start| &path[..start + MARK.len()])
}

/// A `file` that `pattern` has matched, with the mark if that has one.
pub(super) fn like(pattern: &str, file: String) -> String {
    let Some((folder, written)) = pattern.split_once(MARK) else { return file };
    let mut parts = Path::new(&file).components();
    let folder = PathBuf::from_iter(parts.by_ref().take(Path::new(folder).components().count()));
    let start = if written.starts_with("./") { "./" } else { "" };
    format!("{}{MARK}{start}{}", folder.display(), parts.as_path().display())
}
