//! Finds the files that match a pattern.
//!
//! It goes a folder at a time, so that it enters none that may not be read, and so that a folder
//! which it cannot enter, or a link that leads nowhere, is an error and not a silent gap.

use std::ffi::OsStr;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::reach::Disk;
use crate::pipeline::{Run, cancel};
use crate::storage::anchored;
use crate::storage::url::{is_url, url_would_read};
use crate::storage::wildcards::{Part, is_bookkeeping, is_wild};
use crate::{Error, Result};

/// The files that the folder or the pattern at `path` stands for, in the order of their names.
pub(super) fn files_of(disk: &Disk, path: &str, run: &Run) -> Result<Vec<String>> {
    if *disk == Disk::Closed {
        disk.place(path).map_err(|cause| disk.explain(path, &cause))?;
    }
    let (folder, pattern) = folder_and_pattern(disk, path);
    let mut found = files_matching(disk, folder, &pattern, run)?;
    if folder == Path::new(path) {
        let is_kept_by_a_writer =
            |within: &Path| within.iter().any(|name| is_bookkeeping(&name.to_string_lossy()));
        found.retain(|file| !file.strip_prefix(folder).is_ok_and(is_kept_by_a_writer));
    }
    let as_text = |file: PathBuf| {
        let text = file.into_os_string().into_string();
        text.map_err(|name| Error::file(&name.to_string_lossy(), "the path is not UTF-8"))
    };
    found.into_iter().map(|file| Ok(anchored::like(path, as_text(file)?))).collect()
}

/// Whether a file at `target` is or would be among those of `paths`.
pub(crate) fn would_read(paths: &[String], target: &str) -> bool {
    let resolved =
        |path: &str| Path::new(path).canonicalize().or_else(|_| std::path::absolute(path)).ok();
    let matches = |path: &String| {
        if is_url(path) || is_url(target) {
            return Some(url_would_read(path, target));
        }
        let whole = resolved(path)?;
        let target = resolved(target)?;
        let is_several = Path::new(path).metadata().map_or(is_wild(path), |found| found.is_dir());
        if !is_several {
            return Some(whole == target);
        }
        let (folder, pattern) = folder_and_pattern(&Disk::Whole, whole.to_str()?);
        let options = MatchOptions { require_literal_separator: true, ..Default::default() };
        let within = target.strip_prefix(folder).ok()?;
        Some(Pattern::new(&pattern).ok()?.matches_path_with(within, options))
    };
    paths.iter().any(|path| matches(path) == Some(true))
}

/// A folder that exists beats a pattern too, and a folder or a last `**` is all the files below.
fn folder_and_pattern<'a>(disk: &Disk, path: &'a str) -> (&'a Path, String) {
    let is_folder = |folder: &&Path| {
        cancel::poll();
        disk.metadata(folder).is_ok_and(|found| found.is_dir())
    };
    let folder = Path::new(path).ancestors().find(is_folder).unwrap_or(Path::new(""));
    let rest = Path::new(path).strip_prefix(folder).unwrap_or(Path::new(path)).to_string_lossy();
    let pattern = match &*rest {
        "" => "**/*".to_owned(),
        rest if rest.ends_with("**") => format!("{rest}/*"),
        rest => rest.to_owned(),
    };
    (folder, pattern)
}

/// The files below `folder` that match, in the order of their names.
fn files_matching(disk: &Disk, folder: &Path, pattern: &str, run: &Run) -> Result<Vec<PathBuf>> {
    let part = |name| {
        let invalid = |cause| Error::file(&folder.join(pattern).to_string_lossy(), cause);
        Part::new(name).map_err(|error| invalid(error.msg))
    };
    let names = Path::new(pattern).iter().filter_map(|name| name.to_str());
    let mut parts = names.map(part).collect::<Result<Vec<_>>>()?;
    // Each such step would multiply the paths that lead to one file.
    let mut after_a_wildcard = parts.iter().skip_while(|part| matches!(part, Part::Name(_)));
    if after_a_wildcard.any(|part| matches!(part, Part::Name(name) if name == "..")) {
        return Err(Error::file(
            &folder.join(pattern).to_string_lossy(),
            "`..` cannot follow a wildcard",
        ));
    }
    parts.dedup_by(|a, b| matches!((a, b), (Part::Descent, Part::Descent)));
    let mut search = Search { disk, run, found: Vec::new() };
    search.visit(folder, &parts)?;
    search.found.sort();
    search.found.dedup();
    Ok(search.found)
}

struct Search<'a> {
    disk: &'a Disk,
    run: &'a Run,
    found: Vec<PathBuf>,
}

impl Search<'_> {
    /// `at` is the start, or is named in a folder that may be read.
    fn visit(&mut self, at: &Path, parts: &[Part]) -> Result<()> {
        self.run.check()?;
        let disk = self.disk;
        let unreadable = |cause| disk.explain(&at.to_string_lossy(), &cause);
        let is_folder = disk.place(at).and_then(|place| place.metadata()).map(|own| own.is_dir());
        let Some((part, rest)) = parts.split_first() else {
            // Opening it will tell what is wrong with it.
            self.found.extend((!is_folder.unwrap_or(false)).then(|| at.to_owned()));
            return Ok(());
        };
        match is_folder {
            Ok(false) => return Ok(()),
            _ => disk.metadata(at).map(drop).map_err(unreadable)?,
        }
        let names = || {
            let is_other = |name: &OsStr| !part.matches(&name.to_string_lossy());
            let names = disk.entries_in(at)?.filter(|name| !name.as_deref().is_ok_and(is_other));
            names.collect::<Result<Vec<_>, _>>()
        };
        match part {
            Part::Name(name) => {
                let next = at.join(name);
                match disk.place(&next).and_then(|place| place.symlink_metadata()) {
                    Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => Ok(()),
                    _ => self.visit(&next, rest),
                }
            }
            Part::Wild(_) => {
                let mut names = names().map_err(unreadable)?.into_iter();
                names.try_for_each(|name| self.visit(&at.join(name), rest))
            }
            Part::Descent => {
                let is_there = |path: &PathBuf| {
                    !disk.place(path).and_then(|place| place.try_exists()).is_ok_and(|is| !is)
                };
                let names = names().map_err(unreadable)?.into_iter();
                let mut below = names.map(|name| at.join(name)).filter(is_there);
                below.try_for_each(|next| self.visit(&next, parts))?;
                self.visit(at, rest)
            }
        }
    }
}
