//! The files that some paths stand for, and the `key=value` folders on the way to each.

use std::ffi::OsStr;
use std::path::Path;

use crate::functions::percent;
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
pub(in crate::io) fn list(paths: &[String]) -> Result<Vec<String>> {
    listing(paths, false)
}

/// As [`list`], where files may yet come.
pub(in crate::io) fn list_now(paths: &[String]) -> Result<Vec<String>> {
    listing(paths, true)
}

/// Whether a file at `target` is or would be among those of `paths`.
pub(crate) fn would_read(paths: &[String], target: &str) -> bool {
    let resolved =
        |path: &str| Path::new(path).canonicalize().or_else(|_| std::path::absolute(path)).ok();
    let matches = |path: &String| match is_several(path) {
        true => glob::Pattern::new(&pattern_for(resolved(path)?.to_str()?))
            .ok()?
            .matches_path_with(
                &resolved(target)?,
                glob::MatchOptions { require_literal_separator: true, ..Default::default() },
            )
            .then_some(()),
        false => (resolved(path)? == resolved(target)?).then_some(()),
    };
    paths.iter().find_map(matches).is_some()
}

fn listing(paths: &[String], may_be_empty: bool) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for path in paths {
        if !is_several(path) {
            files.push(path.clone());
            continue;
        }
        let is_folder = Path::new(path).is_dir();
        let (pattern, depth) = (pattern_for(path), names_in(Path::new(path)).count());
        let options =
            glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
        check_folders(&pattern, options)?;
        let before = files.len();
        for found in
            glob::glob_with(&pattern, options).map_err(|error| Error::file(path, error.msg))?
        {
            let found = found
                .map_err(|error| unreadable(&error.path().to_string_lossy(), error.error()))?;
            let is_aside = is_folder && is_bookkeeping(names_in(&found).skip(depth));
            if !found.is_dir() && !is_aside {
                files.push(found.into_os_string().into_string().map_err(|name| {
                    Error::file(&name.to_string_lossy(), "the path is not UTF-8")
                })?);
            }
        }
        if files.len() == before && !may_be_empty {
            return Err(Error::file(
                path,
                if is_folder { "the folder has no files" } else { "no file matches" },
            ));
        }
    }
    Ok(files)
}

/// Matching passes over a folder that it cannot enter or a link that leads nowhere, and so would
/// leave out their files in silence.
fn check_folders(pattern: &str, options: glob::MatchOptions) -> Result<()> {
    let is_wild = |folder: &&str| {
        folder.rsplit('/').next().is_some_and(|name| name != "**" && name.contains(['*', '?', '[']))
    };
    for folders in pattern.match_indices('/').map(|(end, _)| &pattern[..end]).filter(is_wild) {
        for found in glob::glob_with(folders, options)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|found| !found.is_file())
        {
            let is_there = found.is_dir() || !found.exists() && found.is_symlink();
            if let (true, Err(cause)) = (is_there, found.join(".").metadata()) {
                return Err(unreadable(&found.to_string_lossy(), &cause));
            }
        }
    }
    Ok(())
}

/// A folder that exists beats a pattern too, and a folder or a last `**` is all the files below.
fn pattern_for(path: &str) -> String {
    let folder = Path::new(path).ancestors().find(|folder| folder.is_dir());
    let (folder, rest) = path.split_at(folder.map_or(0, |folder| folder.as_os_str().len()));
    let folder = glob::Pattern::escape(folder);
    match rest {
        "" => format!("{}/**/*", folder.trim_end_matches('/')),
        _ if rest.ends_with("**") => format!("{folder}{rest}/*"),
        _ => format!("{folder}{rest}"),
    }
}

/// Without a first `.`, which a match of the path may lack.
fn names_in(path: &Path) -> impl Iterator<Item = &OsStr> {
    path.iter().filter(|name| *name != ".")
}

/// Writers keep markers and unfinished work beside their data: `_SUCCESS`, `_temporary/…`.
fn is_bookkeeping<'a>(names: impl Iterator<Item = &'a OsStr>) -> bool {
    names.map(OsStr::as_encoded_bytes).any(|name| name.starts_with(b"_") && !name.contains(&b'='))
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
    percent::decode(text).unwrap_or_else(|| text.to_owned())
}
