//! Files for what does not fit in memory. They leave some of their disk free, so that an input
//! with no end fails its own query and not every other program.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

/// A twentieth of the disk stays free, or on a large one this much.
const MOST_KEPT_FREE: u64 = 1 << 30;

/// A file with no name, which goes when it is dropped or its process is killed.
pub(crate) fn create(folder: &Path) -> io::Result<File> {
    tempfile::tempfile_in(folder)
}

pub(crate) fn append(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    check_room(file, bytes.len() as u64)?;
    file.write_all(bytes)
}

/// Fails unless `file` may grow by so many `bytes`.
pub(crate) fn check_room(file: &File, bytes: u64) -> io::Result<()> {
    Space::around(file).map_or(Ok(()), |space| space.check(bytes))
}

struct Space {
    total: u64,
    free: u64,
}

impl Space {
    #[cfg(unix)]
    fn around(file: &File) -> Option<Self> {
        let disk = rustix::fs::fstatvfs(file).ok()?;
        let total = disk.f_blocks.saturating_mul(disk.f_frsize);
        // Some file systems do not tell their size.
        (total > 0).then(|| Self { total, free: disk.f_bavail.saturating_mul(disk.f_frsize) })
    }

    #[cfg(not(unix))]
    fn around(_: &File) -> Option<Self> {
        None
    }

    fn check(&self, wanted: u64) -> io::Result<()> {
        if self.free >= wanted.saturating_add(MOST_KEPT_FREE.min(self.total / 20)) {
            return Ok(());
        }
        let cause = format!("the disk is nearly full, with {} MB free", self.free / 1_000_000);
        Err(io::Error::new(io::ErrorKind::StorageFull, cause))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_of_the_disk_stays_free() {
        let allows = |total, free, wanted| Space { total, free }.check(wanted).is_ok();
        assert!(allows(2000, 150, 50) && !allows(2000, 150, 51));
        assert!(allows(1 << 40, 2 << 30, 1 << 30) && !allows(1 << 40, 1 << 30, 1));
    }

    #[cfg(unix)]
    #[test]
    fn the_space_is_that_of_the_files_own_disk() {
        let space = Space::around(&create(&std::env::temp_dir()).unwrap()).unwrap();
        assert!(space.free <= space.total && space.check(space.total).is_err());
    }
}
