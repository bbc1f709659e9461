//! A folder that COPY writes. Its files are staged on the disk, wherever they are to go.

use std::io;
use std::path::PathBuf;

use super::disk::overwrite::IsData;
use super::disk::staged_folder::{Existing, StagedFolder};
#[cfg(feature = "urls")]
use super::remote::FolderUpload;
use super::stores::Storage;
use crate::pipeline::Run;

pub(crate) struct NewFolder<'a> {
    pub staged: StagedFolder,
    #[cfg(feature = "urls")]
    upload: Option<FolderUpload<'a>>,
    #[cfg(not(feature = "urls"))]
    upload: Option<&'a Storage>,
}

impl<'a> NewFolder<'a> {
    #[cfg_attr(not(feature = "urls"), allow(unused_variables))]
    pub fn create(
        storage: &'a Storage,
        path: &str,
        existing: Existing,
        is_data: IsData,
    ) -> io::Result<Self> {
        #[cfg(feature = "urls")]
        if super::is_url(path) {
            let upload = FolderUpload::new(storage.network(), path, existing, is_data)?;
            return Ok(Self { staged: upload.stage()?, upload: Some(upload) });
        }
        Ok(Self { staged: StagedFolder::create(path, existing, is_data)?, upload: None })
    }

    /// Puts `files`, which are all that it holds, in their place, unless `run` is cancelled.
    pub fn publish(self, files: &[PathBuf], run: &Run) -> io::Result<()> {
        match self.upload {
            #[cfg(feature = "urls")]
            Some(upload) => upload.send(self.staged.path(), files, run),
            _ => self.staged.publish(files, run),
        }
    }
}
