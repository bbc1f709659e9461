//! A file in which one process at a time keeps its state, and which survives a crash whole. Only
//! its owner can read it.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use super::target::{folder_of, sync_folder};
use crate::storage::store::Object;

/// The file at `path`, if there is one.
pub(crate) fn open(path: &Path) -> io::Result<Option<impl Object + use<>>> {
    match File::open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

/// Takes the sole right to `file` for as long as it is open. False if another has it.
pub(super) fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}

fn private_file() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true);
    options
}

pub(super) fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(folder_of(path))?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// The sole right to a file, for as long as this value and its process live.
pub(crate) struct LockedFile {
    path: PathBuf,
    /// It also holds a short note, which can be changed without writing the file again.
    lock: File,
}

impl LockedFile {
    /// Makes its folder if need be. `None` if another holds the `lock`.
    pub fn acquire(path: &Path, lock: &Path) -> io::Result<Option<Self>> {
        create_private_folder(folder_of(path))?;
        let lock = private_file().create(true).open(lock)?;
        Ok(try_lock(&lock)?.then(|| Self { path: path.to_owned(), lock }))
    }

    /// Replaces the file in one step. When it returns, the new one is on the disk.
    pub fn replace(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let draft = self.path.with_extension("new");
        // One that an older version left behind may be open to others.
        _ = fs::remove_file(&draft);
        let mut out = BufWriter::new(private_file().create_new(true).open(&draft)?);
        write(&mut out)?;
        out.into_inner()?.sync_all()?;
        fs::rename(draft, &self.path)?;
        sync_folder(folder_of(&self.path));
        Ok(())
    }

    pub fn note(&self) -> io::Result<Vec<u8>> {
        self.lock.read_range(0, self.lock.metadata()?.len() as usize)
    }

    /// It is written over the old one, so that there is no moment with neither.
    pub fn set_note(&self, note: &[u8]) -> io::Result<()> {
        let mut lock = &self.lock;
        let mut padded = note.to_vec();
        padded.resize(note.len().max(lock.metadata()?.len() as usize), b' ');
        lock.rewind()?;
        lock.write_all(&padded)?;
        lock.sync_data()
    }
}
