//! Archives as folders: the [`Store`] of paths such as `export.zip/2024/*.csv`.
//!
//! The archive itself is in any other store. A path that only looks like one of these, because a
//! real folder has such a name, is passed on to that store.

use std::io;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::contents::Contents;
use super::unpacked::Scratch;
use crate::pipeline::Run;
use crate::storage::store::{Opened, Stat, Store};
use crate::storage::url::{within, without_query};
use crate::storage::wildcards::{PathPattern, is_wild, sort_by_names};
use crate::storage::{FileKind, Object, Storage, StoredFile, Terms, Upload};
use crate::{Error, Result};

const EXTENSIONS: &[&str] = &[
    ".zip", ".tar", ".tar.gz", ".tar.zst", ".tar.bz2", ".tar.xz", ".tgz", ".tzst", ".tbz", ".tbz2",
    ".txz",
];

pub(super) fn is_named_as_archive(path: &str) -> bool {
    let ends_with = |extension: &&str| {
        let end = path.len().checked_sub(extension.len()).and_then(|start| path.get(start..));
        end.is_some_and(|end| end.eq_ignore_ascii_case(extension))
    };
    EXTENSIONS.iter().any(ends_with)
}

/// Each way to cut `path` into that of an archive and one inside it, going by names alone.
fn cuts_of(path: &str) -> impl Iterator<Item = (&str, &str)> {
    let slashes = without_query(path).match_indices('/').map(|(at, _)| at);
    let cuts = slashes.map(|at| (&path[..at], path[at..].trim_matches('/')));
    cuts.filter(|(archive, _)| is_named_as_archive(archive))
}

pub(in crate::storage) struct Archives {
    outer: Storage,
    terms: Terms,
    opened: Mutex<OpenArchives>,
}

#[derive(Default)]
struct OpenArchives {
    by_path: HashMap<String, Arc<Contents>>,
    /// Those from before the latest look. Any that is not used by the next one is let go.
    earlier: HashMap<String, Arc<Contents>>,
    scratch: Option<Arc<Scratch>>,
}

impl Archives {
    pub fn new(outer: Storage, terms: Terms) -> Self {
        Self { outer, terms, opened: Mutex::default() }
    }

    pub fn may_hold(path: &str) -> bool {
        is_named_as_archive(path) || cuts_of(path).next().is_some()
    }

    /// One that cannot be read is a file, and its reader will tell what is wrong with it.
    pub fn has_several_files(&self, path: &str) -> bool {
        is_named_as_archive(path)
            && self.cut(path).is_none()
            && self.contents_of(path).is_ok_and(|contents| contents.entries.len() > 1)
    }

    pub fn look_again(&self) {
        let mut opened = self.opened.lock();
        let earlier = std::mem::take(&mut opened.by_path);
        *opened = OpenArchives { earlier, ..OpenArchives::default() };
    }

    /// The archive that `path` leads into, and the rest of it.
    fn cut<'a>(&self, path: &'a str) -> Option<(&'a str, &'a str)> {
        cuts_of(path).find(|(archive, _)| self.outer.has(archive, FileKind::File))
    }

    fn scratch(&self) -> io::Result<Arc<Scratch>> {
        match &mut self.opened.lock().scratch {
            Some(scratch) => Ok(scratch.clone()),
            none => Ok(none.insert(Scratch::create(&self.terms)?).clone()),
        }
    }

    fn known(&self, archive: &str) -> Option<Arc<Contents>> {
        let OpenArchives { by_path, earlier, .. } = &mut *self.opened.lock();
        by_path.extend(earlier.remove_entry(archive));
        by_path.get(archive).cloned()
    }

    fn contents_of(&self, archive: &str) -> io::Result<Arc<Contents>> {
        let version = self.outer.stat(archive)?.version;
        if let Some(known) = self.known(archive).filter(|known| known.version == version) {
            return Ok(known);
        }
        let is_one_of_many = true;
        let opened = self.outer.store_of(archive).open(archive, is_one_of_many);
        let Opened::Object(object) = opened.map_err(io::Error::other)? else {
            return Err(io::Error::other("the archive is empty"));
        };
        let file = Arc::new(StoredFile::of(object)?);
        let contents = Arc::new(Contents::read(file, &|| self.scratch(), &self.terms.cancel)?);
        self.opened.lock().by_path.insert(archive.to_owned(), contents.clone());
        Ok(contents)
    }

    fn member(&self, archive: &str, name: &str) -> io::Result<Box<dyn Object>> {
        Ok(Box::new(self.contents_of(archive)?.open(name, &|| self.scratch())?))
    }

    /// The files of `archive` that a folder or a pattern `inside` it stands for.
    fn list_inside(&self, archive: &str, inside: &str) -> Result<Vec<String>> {
        let contents = self.contents_of(archive).map_err(|it| self.unreadable(archive, &it))?;
        let is_a_folder = contents.below(inside).next().is_some();
        let (folder, pattern) = if is_a_folder { (inside, "") } else { ("", inside) };
        let pattern = PathPattern::new(pattern)
            .map_err(|error| Error::file(&within(archive, inside), error.msg))?;
        let found = contents.below(folder).filter(|name| pattern.matches(name));
        let mut paths = Vec::from_iter(found.map(|name| within(archive, &within(folder, name))));
        sort_by_names(&mut paths);
        Ok(paths)
    }
}

impl Store for Archives {
    fn list(&self, pattern: &str, run: &Run) -> Result<Vec<String>> {
        if let Some((archive, inside)) = self.cut(pattern) {
            return self.list_inside(archive, inside);
        }
        if is_named_as_archive(pattern) && self.outer.has(pattern, FileKind::File) {
            return self.list_inside(pattern, "");
        }
        let store = self.outer.store_of(pattern);
        let mut paths = store.list(pattern, run)?;
        if let Some((archives, inside)) = cuts_of(pattern).find(|(start, _)| is_wild(start)) {
            for archive in store.list(archives, run)? {
                paths.extend(self.list_inside(&archive, inside)?);
            }
        }
        Ok(paths)
    }

    fn names_in(&self, folder: &str) -> io::Result<Vec<String>> {
        let Some((archive, inside)) = self.cut(folder) else {
            return self.outer.store_of(folder).names_in(folder);
        };
        let contents = self.contents_of(archive)?;
        let names = contents.below(inside).filter_map(|path| path.split('/').next());
        let names = foldhash::HashSet::from_iter(names);
        Ok(names.into_iter().map(str::to_owned).collect())
    }

    fn stat(&self, path: &str) -> io::Result<Stat> {
        let Some((archive, inside)) = self.cut(path) else { return self.outer.stat(path) };
        let contents = self.contents_of(archive)?;
        match contents.version_of(inside) {
            Some(version) => Ok(Stat { kind: FileKind::File, version }),
            None if contents.below(inside).next().is_none() => Err(io::ErrorKind::NotFound.into()),
            None => Ok(Stat { kind: FileKind::Folder, version: contents.version }),
        }
    }

    fn object(&self, path: &str) -> io::Result<Box<dyn Object>> {
        match self.cut(path) {
            Some((archive, name)) => self.member(archive, name),
            None => self.outer.store_of(path).object(path),
        }
    }

    fn open(&self, path: &str, is_one_of_many: bool) -> Result<Opened> {
        // A tar of one file has been unpacked to learn that it has no more.
        let only_file = || {
            let is_an_open_tar = self.known(path).is_some_and(|contents| !contents.is_a_zip);
            let contents = is_an_open_tar.then(|| self.contents_of(path).ok())??;
            let (name, _) = contents.entries.first_key_value()?;
            (contents.entries.len() == 1).then(|| self.member(path, name).ok())?
        };
        let Some((archive, name)) = self.cut(path) else {
            let outer = || self.outer.store_of(path).open(path, is_one_of_many);
            return only_file().map(Opened::Object).map_or_else(outer, Ok);
        };
        self.member(archive, name).map(Opened::Object).map_err(|it| self.unreadable(path, &it))
    }

    fn put(&self, path: &str) -> io::Result<Box<dyn Upload>> {
        match self.cut(path) {
            Some(_) => Err(io::Error::other("nothing can be written into an archive")),
            None => self.outer.store_of(path).put(path),
        }
    }

    fn unreadable(&self, path: &str, cause: &io::Error) -> Error {
        let Some((archive, name)) = self.cut(path) else {
            return self.outer.unreadable(path, cause);
        };
        let is_missing = cause.kind() == io::ErrorKind::NotFound;
        let Some(contents) = self.known(archive).filter(|_| is_missing) else {
            return Error::file(path, cause);
        };
        let near = crate::error::closest(name, contents.below(""));
        let hint = match near {
            Some(near) => format!("did you mean '{}'?", within(archive, near)),
            None => format!("glob('{archive}/**') lists its files"),
        };
        Error::file(path, "no such file").with_hint(hint)
    }
}
