//! Where a continuous COPY writes: a `file` that is appended to, or a `folder` that gains files.
//!
//! Either takes part in a checkpoint in two steps. It makes its rows last and says what it has, and
//! once the checkpoint has that, it may publish them.

mod file;
mod folder;

use serde::{Deserialize, Serialize};

use self::file::FileSink;
use self::folder::FolderSink;
use super::Export;
use super::text::Syntax;
use crate::data::Batch;
use crate::pipeline::Run;
use crate::storage::disk::appended::Synced;
use crate::storage::disk::is_written_in_place;
use crate::storage::{is_url, is_web_url};
use crate::{Error, Result};

/// What a checkpoint covers of an output.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Committed {
    /// With the number of its columns, if its rows must all have as many.
    File { synced: Synced, width: Option<usize> },
    /// So many batches of files, all named after one job.
    Folder { job: String, batches: u64 },
}

/// What a checkpoint knows of an output.
#[derive(Clone)]
pub(crate) struct History {
    pub committed: Option<Committed>,
    /// Whether a run has written more than that. A checkpoint of format 1 cannot tell.
    pub has_more: Option<bool>,
}

pub(crate) trait Sink: Send {
    /// `announce` is called before anything is written that a crash would leave behind.
    fn append(&mut self, rows: Batch, announce: &mut dyn FnMut() -> Result<()>) -> Result<()>;

    /// Whether it would rather gather more rows before the next checkpoint.
    fn is_gathering(&self) -> bool {
        false
    }

    /// Whether it has rows that readers see only after a checkpoint.
    fn holds_rows(&self) -> bool {
        false
    }

    fn prepare(&mut self) -> Result<Option<Committed>>;

    fn publish(&mut self) -> Result<()>;

    /// Drops what no checkpoint covers.
    fn roll_back(&mut self) -> Result<()>;

    /// Lets go of an output that someone has moved away or emptied, so that the next rows start a
    /// new one. Tells whether it did.
    fn release_if_shipped(&mut self) -> Result<bool>;

    /// Goes on with the columns of another plan.
    fn retype(&mut self, export: Export) -> Result<()>;
}

impl Export {
    fn is_appendable(&self) -> bool {
        self.partitioning.is_none() && self.exporter.as_text().is_some()
    }

    /// Fails if it cannot be a continuous query's. It touches no file.
    pub fn check_for_sink(&self) -> Result<()> {
        if is_web_url(&self.path) || is_url(&self.path) && self.is_appendable() {
            let hint = "a bucket's folder can gain files: use FORMAT parquet, or PARTITION_BY";
            return Err(Error::unsupported("appending to a URL").with_hint(hint.to_owned()));
        }
        let syntax = self.exporter.as_text().map(|text| &text.syntax);
        let refused = match syntax {
            Some(Syntax::Json { is_array: true }) if self.is_appendable() => "a JSON array",
            _ if !self.is_appendable() && is_written_in_place(&self.path) => {
                "this format on a pipe"
            }
            _ => return Ok(()),
        };
        let hint = "CSV and JSON Lines (.jsonl) can be read while they grow".to_owned();
        Err(Error::unsupported(format!("{refused} in a continuous COPY")).with_hint(hint))
    }

    /// There is a `history` if there is a checkpoint.
    pub fn sink(self, history: Option<History>, run: &Run) -> Result<Box<dyn Sink>> {
        self.check_for_sink()?;
        Ok(match self.is_appendable() {
            true => Box::new(FileSink::new(self, history)?),
            false => Box::new(FolderSink::new(self, history, run)?),
        })
    }
}

/// The error for an output that holds rows which its checkpoint knows nothing of.
fn not_ours(path: &str) -> Error {
    let hint = "move it away, or go on with the checkpoint that wrote it";
    Error::file(path, "it is already there, and a new checkpoint does not write over an old output")
        .with_hint(hint.to_owned())
}
