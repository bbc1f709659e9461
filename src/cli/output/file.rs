//! The file of `.output`. An old file is replaced only once the first result is whole, so a query
//! that fails, or that reads the file itself, loses nothing.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use sipql::text::Escaping;
use tempfile::NamedTempFile;

use super::Mode;
use crate::cli::failure::Failure;

pub struct OutputFile {
    path: PathBuf,
    /// `None` until the first result is written, unless the path is that of a device or a pipe.
    file: Option<File>,
}

impl OutputFile {
    /// Fails at once if `path` cannot be written.
    pub fn new(path: &Path) -> io::Result<Self> {
        // It is written later, perhaps after a `.cd`.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let file = match fs::metadata(path) {
            Ok(metadata) if !metadata.is_file() => Some(File::options().write(true).open(path)?),
            _ => {
                // Only a trial: the draft is deleted as it is dropped.
                draft_of(&target)?;
                None
            }
        };
        Ok(Self { path: target, file })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The mode that its extension names.
    pub fn mode(&self) -> Option<Mode> {
        Mode::named(self.path.extension()?.to_str()?)
    }

    /// Appends the result that `print` writes.
    pub fn add(
        &mut self,
        print: impl FnOnce(&mut dyn Write) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        if let Some(file) = &mut self.file {
            return if file.is_terminal() { print(&mut Escaping(file)) } else { print(file) };
        }
        let mut draft = draft_of(&self.path)?;
        print(draft.as_file_mut())?;
        _ = self.file.insert(draft.persist(&self.path).map_err(io::Error::from)?).unlock();
        Ok(())
    }
}

/// A new file beside `path`, with the permissions that writing to `path` would leave.
fn draft_of(path: &Path) -> io::Result<NamedTempFile> {
    let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
    let create = |path: &Path| File::create_new(path);
    let draft =
        tempfile::Builder::new().prefix(".sipql-").suffix(".tmp").make_in(folder, create)?;
    // The next COPY to that folder removes one that no process holds.
    _ = draft.as_file().try_lock();
    if let Ok(old) = fs::metadata(path) {
        // A read-only file must not be replaced, though renaming over it would work.
        File::options().append(true).open(path)?;
        draft.as_file().set_permissions(old.permissions())?;
    }
    Ok(draft)
}
