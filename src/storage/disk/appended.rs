//! A file that only grows, and that can be cut back to where it was last synced.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::target::{folder_of, sync_folder};
use crate::storage::stored::mark_before;

/// How much of a file is safely on the disk.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Synced {
    pub length: u64,
    /// The checksum of its last bytes.
    pub mark: u32,
}

pub(crate) struct Appended(File);

impl Appended {
    /// Starts the file at `path` anew.
    pub fn create(path: &str) -> io::Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(true).open(path)?;
        sync_folder(folder_of(Path::new(path)));
        Ok(Self(file))
    }

    /// Drops whatever was written after the file was `synced`.
    pub fn resume(path: &str, synced: Synced) -> io::Result<Self> {
        let Synced { length, mark } = synced;
        let mut file = File::options().read(true).write(true).open(path)?;
        if mark_before(&file, length)? != Some(mark) {
            return Err(io::Error::other(format!(
                "it no longer starts with the {length} bytes that its checkpoint covers"
            )));
        }
        file.set_len(length)?;
        file.seek(SeekFrom::End(0))?;
        Ok(Self(file))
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
