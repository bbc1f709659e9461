//! A [`Growing`] folder on the disk, which only one process at a time has.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::appended::{in_use, refuse_if_held};
use super::durable::try_lock;
use super::target::{folder_of, sync_folder};
use crate::storage::growing::{Growing, WORKPLACE, published_name};

const LOCK: &str = "lock";

pub(crate) struct GrowingFolder {
    path: PathBuf,
    _lock: File,
}

pub(super) fn refuse_if_in_use(folder: &Path) -> io::Result<()> {
    File::open(folder.join(WORKPLACE).join(LOCK))
        .map_or(Ok(()), |lock| refuse_if_held(lock).map(drop))
}

impl GrowingFolder {
    pub fn acquire(path: PathBuf) -> io::Result<Self> {
        if !path.exists() {
            fs::create_dir(&path)?;
        }
        fs::create_dir_all(path.join(WORKPLACE))?;
        let lock =
            File::options().append(true).create(true).open(path.join(WORKPLACE).join(LOCK))?;
        if try_lock(&lock)? { Ok(Self { path, _lock: lock }) } else { Err(in_use()) }
    }

    fn workplace(&self) -> PathBuf {
        self.path.join(WORKPLACE)
    }
}

impl Growing for GrowingFolder {
    fn start_batch(&mut self, name: &str) -> io::Result<String> {
        // It may have been shipped away since it was acquired.
        if !self.workplace().exists() {
            *self = Self::acquire(self.path.clone())?;
        }
        let folder = self.workplace().join(name);
        fs::create_dir(&folder)?;
        Ok(folder.to_string_lossy().into_owned())
    }

    fn sync_batch(&self, name: &str) -> io::Result<()> {
        for file in files_below(&self.workplace().join(name))? {
            File::options().write(true).open(&file)?.sync_all()?;
            file.ancestors().skip(1).take_while(|it| *it != self.path).for_each(sync_folder);
        }
        Ok(())
    }

    fn publish(&mut self, name: &str) -> io::Result<()> {
        let batch = self.workplace().join(name);
        if !batch.exists() {
            return Ok(());
        }
        for file in files_below(&batch)? {
            let old_name = file.file_name().unwrap_or_default().to_string_lossy();
            let below = folder_of(&file).strip_prefix(&batch).map_err(io::Error::other)?;
            let folder = self.path.join(below);
            fs::create_dir_all(&folder)?;
            fs::rename(&file, folder.join(published_name(&old_name, name)))?;
            folder.ancestors().take_while(|it| it.starts_with(&self.path)).for_each(sync_folder);
        }
        fs::remove_dir_all(batch)
    }

    fn discard_drafts(&self, _: &str) -> io::Result<()> {
        for entry in fs::read_dir(self.workplace())? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                fs::remove_dir_all(entry.path())?;
            }
        }
        Ok(())
    }
}

fn files_below(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        match entry.file_type()?.is_dir() {
            true => files.extend(files_below(&entry.path())?),
            false => files.push(entry.path()),
        }
    }
    Ok(files)
}
