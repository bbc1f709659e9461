//! The files that some paths stand for.

use super::store::{FileKind, Stat};
use super::stores::Storage;
use super::version::Version;
use super::wildcards::is_wild;
use crate::pipeline::Run;
use crate::{Error, Result};

/// Whether `path` may stand for several files. A file that exists beats a pattern.
pub(crate) fn is_several(storage: &Storage, path: &str) -> bool {
    match storage.stat(path) {
        Ok(found) if found.kind == FileKind::File => storage.is_archive_of_several(path),
        Ok(found) => found.kind == FileKind::Folder && !path.is_empty(),
        Err(_) => is_wild(path),
    }
}

/// In the order given, and each pattern or folder in the order of its names.
pub(crate) fn list(storage: &Storage, paths: &[String], run: &Run) -> Result<Vec<String>> {
    listing(storage, paths, false, run)
}

/// As [`list`], where files may yet come. Nothing that was seen before counts.
pub(crate) fn list_now(storage: &Storage, paths: &[String], run: &Run) -> Result<Vec<String>> {
    storage.look_again(paths);
    listing(storage, paths, true, run)
}

/// As [`list_now`], less a plain path that leads nowhere.
pub(crate) fn existing_files(
    storage: &Storage,
    paths: &[String],
    run: &Run,
) -> Result<Vec<String>> {
    let existing = |path: String| match storage.stat(&path) {
        Ok(_) => Some(Ok(path)),
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => None,
        Err(cause) => Some(Err(storage.unreadable(&path, &cause))),
    };
    list_now(storage, paths, run)?.into_iter().filter_map(existing).collect()
}

/// A file as it was at one moment.
pub(crate) struct Listed {
    pub path: String,
    pub version: Version,
    /// Whether any change after that moment is sure to give another version.
    pub is_trustworthy: bool,
}

/// As [`list_now`], less what is no plain file.
pub(crate) fn list_versions(storage: &Storage, paths: &[String], run: &Run) -> Result<Vec<Listed>> {
    let listed = |path: String| {
        let Stat { kind, version } = storage.stat(&path).ok()?;
        let is_trustworthy = version.is_trustworthy();
        (kind == FileKind::File).then_some(Listed { path, version, is_trustworthy })
    };
    Ok(list_now(storage, paths, run)?.into_iter().filter_map(listed).collect())
}

fn listing(
    storage: &Storage,
    paths: &[String],
    may_be_empty: bool,
    run: &Run,
) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for path in paths {
        if !is_several(storage, path) {
            files.push(path.clone());
            continue;
        }
        let found = storage.store_of(path).list(path, run)?;
        if found.is_empty() && !may_be_empty {
            let is_folder = storage.has(path, FileKind::Folder);
            let cause = if is_folder { "the folder has no files" } else { "no file matches" };
            return Err(Error::file(path, cause));
        }
        files.extend(found);
    }
    Ok(files)
}
