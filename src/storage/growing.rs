//! A folder that one job adds whole files to, a batch of them at a time.
//!
//! A batch is written under a hidden name, and published once a checkpoint says that it counts.
//! That can be done again after a crash, so each file appears exactly once.

use std::io;

use super::disk::growing_folder::GrowingFolder;
use super::stores::Storage;

/// Readers pass over names that start with a dot.
pub(super) const WORKPLACE: &str = ".sipql";

pub(crate) trait Growing: Send {
    /// The path of an empty folder for the files of the batch with this `name`.
    fn start_batch(&mut self, name: &str) -> io::Result<String>;

    /// Makes the files of a batch last.
    fn sync_batch(&self, name: &str) -> io::Result<()>;

    /// Moves what is left of a batch into place.
    fn publish(&mut self, name: &str) -> io::Result<()>;

    /// Removes the batches that were never published. The names of its own end with that of `job`.
    fn discard_drafts(&self, job: &str) -> io::Result<()>;
}

/// What the `file` of a `batch` is called once it is published: `data_0.csv` becomes `BATCH-0.csv`.
pub(super) fn published_name(file: &str, batch: &str) -> String {
    file.replacen("data_", &format!("{batch}-"), 1)
}

impl Storage {
    /// Whether the folder at `path` has anything in it that is not the workplace.
    pub fn has_published_files(&self, path: &str) -> io::Result<bool> {
        match self.store_of(path).names_in(path) {
            Ok(names) => Ok(names.iter().any(|name| name != WORKPLACE)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(cause) if cause.kind() == io::ErrorKind::NotADirectory => {
                Err(io::Error::other("it is a file, and this COPY writes a folder of them"))
            }
            Err(cause) => Err(cause),
        }
    }

    /// Makes it if need be.
    pub fn growing_folder(&self, path: &str) -> io::Result<Box<dyn Growing>> {
        #[cfg(feature = "urls")]
        if super::is_url(path) {
            return Ok(Box::new(super::remote::GrowingPrefix::new(self.clone(), path)));
        }
        Ok(Box::new(GrowingFolder::acquire(path.into())?))
    }
}
