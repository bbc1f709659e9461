//! Where a database keeps the state of a materialised view.
//!
//! ```text
//! work.sipql/views/5d41…/
//!   index         which rows are where; it is replaced in one step
//!   8c1f….pack    rows; a file is never changed once the index names it
//!   lock          empty; whoever writes here holds a lock on it
//! ```
//!
//! Nothing here is synced. All of it has checksums, and can be made again.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::durable::{create_private_folder, try_lock};

const INDEX: &str = "index";
const DRAFT: &str = "index.new";
const LOCK: &str = "lock";

#[derive(Clone)]
pub(crate) struct ViewFolder(pub(super) PathBuf);

/// The sole right to write to a [`ViewFolder`].
pub(crate) struct LockedViewFolder {
    path: PathBuf,
    _lock: File,
}

fn pack_name(number: u64) -> String {
    format!("{number:016x}.pack")
}

/// Removes what `folder` has, but for the names that it is to `keep`.
fn sweep(folder: &Path, keep: &[String], remove: impl Fn(PathBuf)) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if !keep.iter().any(|name| entry.file_name() == name.as_str()) {
            remove(entry.path());
        }
    }
}

/// Removes the folders in `views` that have none of these `names`, unless they are being written.
pub(super) fn remove_all_but(views: &Path, names: &[String]) {
    sweep(views, names, |path| {
        if let Some(locked) = ViewFolder(path).try_lock() {
            _ = fs::remove_dir_all(&locked.path);
        }
    });
}

impl ViewFolder {
    pub fn index(&self) -> io::Result<Vec<u8>> {
        fs::read(self.0.join(INDEX))
    }

    /// It can be read for as long as it is open, even if a writer removes it.
    pub fn open_pack(&self, number: u64) -> io::Result<File> {
        File::open(self.0.join(pack_name(number)))
    }

    /// `None` if another process is writing here, or this one may not.
    pub fn try_lock(&self) -> Option<LockedViewFolder> {
        create_private_folder(&self.0).ok()?;
        let lock = File::create(self.0.join(LOCK)).ok()?;
        try_lock(&lock).ok()?.then(|| LockedViewFolder { path: self.0.clone(), _lock: lock })
    }
}

impl LockedViewFolder {
    pub fn create_pack(&self, number: u64) -> io::Result<File> {
        File::create_new(self.path.join(pack_name(number)))
    }

    pub fn has_pack(&self, number: u64) -> bool {
        self.path.join(pack_name(number)).exists()
    }

    pub fn remove_pack(&self, number: u64) {
        _ = fs::remove_file(self.path.join(pack_name(number)));
    }

    /// Replaces the index by one that names these `packs`, and removes all others.
    pub fn commit(&self, index: &[u8], packs: impl Iterator<Item = u64>) -> io::Result<()> {
        fs::write(self.path.join(DRAFT), index)?;
        fs::rename(self.path.join(DRAFT), self.path.join(INDEX))?;
        let keep = Vec::from_iter(packs.map(pack_name).chain([INDEX, LOCK].map(String::from)));
        sweep(&self.path, &keep, |path| _ = fs::remove_file(path));
        Ok(())
    }
}
