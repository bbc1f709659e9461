//! A hidden folder for unfinished work. It is removed when it is dropped, or if its process is
//! killed, by the next write beside it: the system then no longer holds the lock inside.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::target::{is_temporary_name, temporary_names};

const LOCK: &str = "lock";

pub(super) struct Workspace {
    /// Comes first, since some systems cannot remove a folder that has an open file.
    _lock: File,
    folder: TempDir,
}

impl Workspace {
    pub fn create_in(parent: &Path) -> io::Result<Self> {
        let folder = temporary_names().tempdir_in(parent)?;
        // It gets its name only once it is held, so that the folder never looks abandoned.
        let unheld = folder.path().join("unheld");
        let lock = File::create_new(&unheld)?;
        if lock.try_lock().is_ok() {
            fs::rename(unheld, folder.path().join(LOCK))?;
        }
        Ok(Self { _lock: lock, folder })
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Says whether it holds the only copy of something, and so must outlive a failure or a kill.
    pub fn set_precious(&mut self, is_precious: bool) {
        let _ = fs::remove_file(self.join(LOCK));
        self.folder.disable_cleanup(is_precious);
    }
}

/// Removes the workspaces and the drafts in `parent` whose processes have ended, as far as this
/// user may.
pub(super) fn remove_abandoned(parent: &Path) {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| is_temporary_name(&entry.file_name())) {
        let path = entry.path();
        let take = |lock: &Path| {
            File::options().write(true).open(lock).ok().filter(|lock| lock.try_lock().is_ok())
        };
        _ = match entry.file_type() {
            Ok(kind) if kind.is_dir() => take(&path.join(LOCK)).map(|_| fs::remove_dir_all(&path)),
            Ok(kind) if kind.is_file() => take(&path).map(|_held| fs::remove_file(&path)),
            _ => None,
        };
    }
}
