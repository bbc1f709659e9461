//! A folder that one process adds whole files to, a batch of them at a time.
//!
//! A batch is written under a hidden name, and published once a checkpoint says that it counts.
//! That can be done again after a crash, so each file appears exactly once.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::appended::{in_use, refuse_if_held};
use super::durable::try_lock;
use super::target::{folder_of, sync_folder};

/// Readers pass over names that start with a dot.
pub(super) const WORKPLACE: &str = ".sipql";
const LOCK: &str = "lock";

pub(crate) struct GrowingFolder {
    path: PathBuf,
    _lock: File,
}

/// Whether the folder at `path` has anything in it that is not the workplace.
pub(crate) fn has_files(path: &str) -> io::Result<bool> {
    match fs::read_dir(path) {
        Ok(entries) => Ok(entries.flatten().any(|entry| entry.file_name() != WORKPLACE)),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(cause) if cause.kind() == io::ErrorKind::NotADirectory => {
            Err(io::Error::other("it is a file, and this COPY writes a folder of them"))
        }
        Err(cause) => Err(cause),
    }
}

pub(super) fn refuse_if_in_use(folder: &Path) -> io::Result<()> {
    File::open(folder.join(WORKPLACE).join(LOCK))
        .map_or(Ok(()), |lock| refuse_if_held(lock).map(drop))
}

impl GrowingFolder {
    /// Makes it if need be.
    pub fn acquire(path: &str) -> io::Result<Self> {
        let path = PathBuf::from(path);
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

    /// Whether it has been moved or removed since it was acquired.
    pub fn is_gone(&self) -> bool {
        !self.workplace().exists()
    }

    /// Makes an empty folder for the files of the batch with this `name`.
    pub fn start_batch(&self, name: &str) -> io::Result<PathBuf> {
        let folder = self.workplace().join(name);
        fs::create_dir(&folder)?;
        Ok(folder)
    }

    /// Makes the files of a batch last.
    pub fn sync_batch(&self, name: &str) -> io::Result<()> {
        for file in files_below(&self.workplace().join(name))? {
            File::options().write(true).open(&file)?.sync_all()?;
            file.ancestors().skip(1).take_while(|it| *it != self.path).for_each(sync_folder);
        }
        Ok(())
    }

    /// Moves what is left of a batch into place: `day=1/data_0.csv` becomes `day=1/NAME-0.csv`.
    pub fn publish(&self, name: &str) -> io::Result<()> {
        let batch = self.workplace().join(name);
        if !batch.exists() {
            return Ok(());
        }
        for file in files_below(&batch)? {
            let old_name = file.file_name().unwrap_or_default().to_string_lossy();
            let below = folder_of(&file).strip_prefix(&batch).map_err(io::Error::other)?;
            let folder = self.path.join(below);
            fs::create_dir_all(&folder)?;
            fs::rename(&file, folder.join(old_name.replacen("data_", &format!("{name}-"), 1)))?;
            folder.ancestors().take_while(|it| it.starts_with(&self.path)).for_each(sync_folder);
        }
        fs::remove_dir_all(batch)
    }

    /// Removes the batches that were never published.
    pub fn discard_drafts(&self) -> io::Result<()> {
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
