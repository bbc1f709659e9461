//! The local file system as a [`Store`].
//!
//! `reach` says which of its files a statement may read, and `pattern` finds those that a wildcard
//! matches. `positioned` reads at an offset.
//!
//! What is written takes its place only once it is whole: a file as a `target`, and a folder as a
//! `staged_folder` inside a `workspace`, if it may `overwrite` the old one. What is spilled goes to
//! a `scratch` file. A continuous query has a file that is `appended` to or a `growing_folder`, and
//! a `durable` file for its checkpoint. A `database_folder` has `immutable` files, and a
//! `view_folder` for each materialised view.

pub(crate) mod appended;
pub(crate) mod database_folder;
pub(crate) mod durable;
pub(super) mod growing_folder;
pub(crate) mod immutable;
pub(super) mod overwrite;
mod pattern;
mod positioned;
mod reach;
pub(crate) mod scratch;
pub(crate) mod staged_folder;
mod target;
pub(crate) mod view_folder;
mod workspace;

use std::io::{self, IsTerminal, Seek};
use std::path::Path;

pub(crate) use self::pattern::would_read;
use self::positioned::Reopened;
#[cfg(feature = "archives")]
pub(super) use self::positioned::write_at;
pub(super) use self::reach::Disk;
#[cfg(feature = "urls")]
pub(super) use self::reach::denied;
use self::target::Target;
#[cfg(feature = "urls")]
pub(super) use self::target::copy_with_start;
pub(crate) use self::target::is_written_in_place;
use super::store::{FileKind, Object, Opened, Stat, Store, Upload};
use super::version::Version;
use crate::pipeline::Run;
use crate::plan::STDIN;
use crate::{Error, Result};

impl Store for Disk {
    fn list(&self, pattern: &str, run: &Run) -> Result<Vec<String>> {
        pattern::files_of(self, pattern, run)
    }

    fn names_in(&self, folder: &str) -> io::Result<Vec<String>> {
        let names = self.entries_in(Path::new(folder))?;
        names.filter_map(|name| name.map(|name| name.into_string().ok()).transpose()).collect()
    }

    fn stat(&self, path: &str) -> io::Result<Stat> {
        let metadata = self.metadata(path)?;
        let kind = match metadata.file_type() {
            kind if kind.is_dir() => FileKind::Folder,
            kind if kind.is_file() && path != STDIN => FileKind::File,
            _ => FileKind::Stream,
        };
        Ok(Stat { kind, version: Version::of(&metadata) })
    }

    fn object(&self, path: &str) -> io::Result<Box<dyn Object>> {
        Ok(Box::new(self.open_file(path)?))
    }

    fn open(&self, path: &str, is_one_of_many: bool) -> Result<Opened> {
        let unreadable = |cause| self.unreadable(path, &cause);
        let mut file = self.open_file(path).map_err(unreadable)?;
        let metadata = file.metadata().map_err(unreadable)?;
        if metadata.is_dir() {
            return Err(Error::file(path, "this is a folder, not a file"));
        }
        if file.is_terminal() {
            return Err(Error::file(path, "this is a terminal, not a file or a pipe").with_hint(
                "pipe the data in, as in: cat data.csv | sipql -c 'FROM stdin'".to_owned(),
            ));
        }
        // The system's own files claim to be empty whatever they hold, and standard input may be a
        // file that someone has read a part of.
        let has_a_length = metadata.is_file() && metadata.len() > 0;
        if !has_a_length || !file.stream_position().is_ok_and(|position| position == 0) {
            return Ok(Opened::Stream(Box::new(file)));
        }
        if !is_one_of_many {
            return Ok(Opened::Object(Box::new(file)));
        }
        let place = self.locate(path).and_then(std::path::absolute).map_err(unreadable)?;
        Ok(Opened::Object(Box::new(Reopened::new(place, Version::of(&metadata).identity))))
    }

    fn put(&self, path: &str) -> io::Result<Box<dyn Upload>> {
        Ok(Box::new(Target::open(path)?))
    }

    fn unreadable(&self, path: &str, cause: &io::Error) -> Error {
        self.explain(path, cause)
    }
}
