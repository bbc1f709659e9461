//! The folder that PARTITION_BY writes. It is filled under a hidden name, and takes its place only
//! when every file is complete.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::target::{
    existing_folder_of, folder_of, inherit_access, resolve, sync_folder, temporary_names,
};
use crate::Error;
use crate::pipeline::Run;

/// What to do about a folder that already holds something.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Existing {
    Refuse,
    /// Removes all that it held.
    Replace,
    /// Replaces the files of the same names, and keeps the others.
    Merge,
}

/// Dropping it removes all that was written.
pub(super) struct StagedFolder {
    staging: TempDir,
    place: PathBuf,
    existing: Existing,
}

impl StagedFolder {
    pub fn create(path: &str, existing: Existing) -> io::Result<Self> {
        let refuse = |cause: &str, hint: &str| {
            Err(io::Error::other(Error::file(path, cause).with_hint(hint.to_owned())))
        };
        // Without its last slash, a link is the link and not what it leads to.
        let place = resolve(Path::new(path).components().as_path())?;
        if !place.try_exists()? {
            let staging = temporary_names().tempdir_in(existing_folder_of(&place)?)?;
            return Ok(Self { staging, place, existing: Existing::Refuse });
        }
        if !place.is_dir() {
            return refuse("this is not a folder", "PARTITION_BY writes a folder of files");
        }
        let place = place.canonicalize()?;
        let is_empty = fs::read_dir(&place)?.next().is_none();
        let is_in_use = std::env::current_dir().is_ok_and(|current| current.starts_with(&place));
        let existing = match existing {
            // A folder that is the working one, or that a disk is mounted on, cannot be swapped.
            _ if is_empty && (is_in_use || is_mount_point(&place)) => Existing::Merge,
            Existing::Refuse if !is_empty => {
                return refuse(
                    "the folder is not empty",
                    "OVERWRITE replaces all that it holds, and OVERWRITE_OR_IGNORE only files of the same names",
                );
            }
            Existing::Replace if is_in_use => {
                return refuse(
                    "OVERWRITE would remove the working folder",
                    "name a folder of its own, or use OVERWRITE_OR_IGNORE",
                );
            }
            other => other,
        };
        if existing == Existing::Merge {
            return Ok(Self { staging: temporary_names().tempdir_in(&place)?, place, existing });
        }
        let staging = temporary_names().tempdir_in(folder_of(&place))?;
        if cfg!(unix) {
            inherit_access(&File::open(staging.path())?, &place.metadata()?)?;
        }
        Ok(Self { staging, place, existing })
    }

    /// Where the files are written for now.
    pub fn path(&self) -> &Path {
        self.staging.path()
    }

    /// Puts `files`, which are all that it holds, in their place, unless `run` is cancelled.
    pub fn publish(self, files: &[PathBuf], run: &Run) -> io::Result<()> {
        self.sync(files)?;
        run.check().map_err(io::Error::other)?;
        match self.existing {
            // This fails if the folder has gained a file since it was found empty.
            Existing::Refuse => fs::rename(self.path(), &self.place)?,
            Existing::Replace => self.swap()?,
            Existing::Merge => self.merge(files)?,
        }
        sync_folder(folder_of(self.path()));
        Ok(())
    }

    fn sync(&self, files: &[PathBuf]) -> io::Result<()> {
        // Each sync waits for the disk, so past a few files one for the whole disk is quicker.
        #[cfg(target_os = "linux")]
        if files.len() > 64 {
            return Ok(rustix::fs::syncfs(File::open(self.path())?)?);
        }
        for file in files {
            File::options().append(true).open(self.path().join(file))?.sync_all()?;
            file.ancestors().skip(1).for_each(|folder| sync_folder(&self.path().join(folder)));
        }
        Ok(())
    }

    /// The old content ends up under a temporary name, and is removed with it.
    fn swap(&self) -> io::Result<()> {
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            if renameat_with(CWD, self.path(), CWD, &self.place, RenameFlags::EXCHANGE).is_ok() {
                return Ok(());
            }
        }
        let mut bin = temporary_names().tempdir_in(folder_of(&self.place))?;
        let old = bin.path().join("old");
        fs::rename(&self.place, &old)?;
        fs::rename(self.path(), &self.place).inspect_err(|_| {
            bin.disable_cleanup(fs::rename(&old, &self.place).is_err());
        })
    }

    /// All folders are made first, since that is what may fail.
    fn merge(&self, files: &[PathBuf]) -> io::Result<()> {
        files.iter().try_for_each(|file| fs::create_dir_all(folder_of(&self.place.join(file))))?;
        files.iter().try_for_each(|file| fs::rename(self.path().join(file), self.place.join(file)))
    }
}

#[cfg(unix)]
fn is_mount_point(folder: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let device = |path: &Path| path.metadata().ok().map(|found| found.dev());
    device(folder) != device(folder_of(folder))
}

#[cfg(not(unix))]
fn is_mount_point(_: &Path) -> bool {
    false
}
