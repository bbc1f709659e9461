//! A folder to which many processes each write one file. It appears only when all have succeeded.

use std::io;
use std::path::PathBuf;

use super::Export;
use crate::pipeline::Run;
use crate::storage::disk::staged_folder::Existing;
use crate::storage::{NewFolder, is_url};
use crate::{Error, Result};

/// Dropping it removes all that was written.
pub(crate) struct PartsFolder<'a> {
    export: &'a Export,
    folder: NewFolder<'a>,
    names: Vec<PathBuf>,
}

impl Export {
    /// Fails if it cannot be written as a [`PartsFolder`]. It touches no file.
    pub fn check_for_parts(&self) -> Result<()> {
        match self.partitioning {
            Some(_) => Err(Error::unsupported("PARTITION_BY on a cluster")),
            None if is_url(&self.path) => Err(Error::unsupported("COPY to a URL on a cluster")),
            None if !self.can_start_over() => {
                Err(Error::unsupported("COPY to a pipe on a cluster"))
            }
            // Which old parts were left would depend on the number of tasks.
            None if self.existing == Existing::Merge => {
                Err(Error::unsupported("OVERWRITE_OR_IGNORE on a cluster"))
            }
            None => Ok(()),
        }
    }

    pub fn in_parts(&self, count: usize) -> Result<PartsFolder<'_>> {
        let folder = self.new_folder().map_err(|error| self.explain(error))?;
        // Of one width, so that the order of the names is that of the rows.
        let digits = count.to_string().len().max(5);
        let name = |number| format!("part-{number:0digits$}.{}", self.extension).into();
        Ok(PartsFolder { export: self, folder, names: (0..count).map(name).collect() })
    }
}

impl PartsFolder<'_> {
    /// Where each file is to be written. One that is written twice is replaced whole.
    pub fn paths(&self) -> Result<Vec<String>> {
        let paths = self.names.iter().map(|name| self.folder.staged.absolute_path_of(name));
        paths.collect::<io::Result<_>>().map_err(|error| self.export.explain(error))
    }

    pub fn publish(self, run: &Run) -> Result<()> {
        let Self { export, folder, names } = self;
        let published = folder.staged.remove_drafts().and_then(|()| folder.publish(&names, run));
        published.map_err(|error| export.explain(error))
    }
}
