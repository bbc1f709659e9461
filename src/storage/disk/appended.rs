//! A file that only grows, and that can be cut back to where it was last synced.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::durable::try_lock;
use super::target::{folder_of, sync_folder};
use crate::storage::Version;
use crate::storage::stored::mark_before;

/// How much of a file is safely on the disk.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Synced {
    pub length: u64,
    /// The checksum of its last bytes.
    pub mark: u32,
}

/// Only one process at a time has it.
pub(crate) struct Appended(File);

impl Appended {
    /// Changes nothing in it. `None` if there is no such file, unless it `may_be_created`.
    pub fn open(path: &str, may_be_created: bool) -> io::Result<Option<Self>> {
        let file = match File::options().read(true).write(true).create(may_be_created).open(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && !may_be_created => {
                return Ok(None);
            }
            opened => opened?,
        };
        if !try_lock(&file)? {
            return Err(in_use());
        }
        sync_folder(folder_of(Path::new(path)));
        Ok(Some(Self(file)))
    }

    pub fn length(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    /// Whether it still starts with what was `synced`.
    pub fn has(&self, synced: Synced) -> io::Result<bool> {
        Ok(mark_before(&self.0, synced.length)? == Some(synced.mark))
    }

    /// Whether `path` still leads to it.
    pub fn is_at(&self, path: &str) -> io::Result<bool> {
        let own = Version::of(&self.0.metadata()?).identity;
        Ok(fs::metadata(path).is_ok_and(|found| Version::of(&found).identity == own))
    }

    /// Drops all but its first `length` bytes, and goes on after those.
    pub fn cut_to(&mut self, length: u64) -> io::Result<()> {
        if self.length()? != length {
            self.0.set_len(length)?;
        }
        self.0.seek(SeekFrom::End(0)).map(drop)
    }

    /// Removes it, if it is still at `path`.
    pub fn remove(self, path: &str) -> io::Result<()> {
        if self.is_at(path)? { fs::remove_file(path) } else { Ok(()) }
    }

    pub fn sync(&self) -> io::Result<Synced> {
        let mut file = &self.0;
        file.sync_data()?;
        let length = file.metadata()?.len();
        let mark = mark_before(file, length)?.unwrap_or_default();
        // On some systems, reading moves the position.
        file.seek(SeekFrom::End(0))?;
        Ok(Synced { length, mark })
    }
}

impl Write for Appended {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub(super) fn in_use() -> io::Error {
    io::Error::new(io::ErrorKind::ResourceBusy, "a continuous query is writing it")
}

/// Gives `file` back, unless a continuous query has the sole right to it.
pub(super) fn refuse_if_held(file: File) -> io::Result<File> {
    match file.try_lock_shared() {
        Err(fs::TryLockError::WouldBlock) => Err(in_use()),
        _ => Ok(file),
    }
}
