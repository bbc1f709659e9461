//! What all the files of a followed table are read with.

use std::path::PathBuf;
use std::sync::Arc;

use encoding_rs::Encoding;

use crate::functions::Environment;
use crate::io::growing::{Count, GrowingFormat};
use crate::io::{ReadContext, Reader};
use crate::pipeline::Run;
use crate::plan::Setting;
use crate::storage::Storage;

/// What a feed needs to read a file.
#[derive(Clone)]
pub(super) struct Reading {
    pub paths: Arc<[String]>,
    pub reader: Option<Reader>,
    pub options: Arc<[Setting]>,
    pub format: Arc<dyn GrowingFormat>,
    pub is_whole: bool,
    pub columns: Vec<usize>,
    pub once: bool,
    pub is_checkpointed: bool,
    pub environment: Environment,
    pub encoding: Option<&'static Encoding>,
    pub storage: Storage,
    pub temp_dir: PathBuf,
    pub restarts: Arc<Count>,
    /// The files of a checkpoint that are nowhere to be found.
    pub losses: Arc<Count>,
}

impl Reading {
    pub fn context<'a>(&'a self, run: &'a Run) -> ReadContext<'a> {
        let Self { environment, storage, temp_dir, .. } = self;
        ReadContext { environment: *environment, storage, temp_dir, run, encoding: self.encoding }
    }

    /// Whether the end of what is there now is the end of the input.
    pub fn takes_the_end(&self) -> bool {
        self.once && !self.is_checkpointed
    }
}
