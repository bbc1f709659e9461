//! A folder that one process at a time keeps its state in, and whose files survive a crash whole.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::target::sync_folder;
use crate::storage::store::Object;

const LOCK: &str = "lock";

/// The file at `path`, if there is one.
pub(crate) fn open(path: &Path) -> io::Result<Option<impl Object + use<>>> {
    match File::open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

/// The sole right to a folder, for as long as this value and its process live.
pub(crate) struct LockedFolder {
    path: PathBuf,
    _lock: File,
}

impl LockedFolder {
    /// Makes the folder if need be. `None` if another holds it.
    pub fn acquire(path: &Path) -> io::Result<Option<Self>> {
        fs::create_dir_all(path)?;
        let lock = File::options().append(true).create(true).open(path.join(LOCK))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { path: path.to_owned(), _lock: lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Replaces the file of this `name` in one step. When it returns, the new one is on the disk.
    pub fn replace(
        &self,
        name: &str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let draft = self.path.join(format!("{name}.new"));
        let mut out = BufWriter::new(File::create(&draft)?);
        write(&mut out)?;
        out.into_inner()?.sync_all()?;
        fs::rename(draft, self.path.join(name))?;
        sync_folder(&self.path);
        Ok(())
    }
}
