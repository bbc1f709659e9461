//! A folder that gains whole files: for PARTITION_BY, and for formats that cannot be appended to.

use std::io;
use std::time::{Duration, Instant};

use super::{Committed, History, Sink, not_ours};
use crate::Result;
use crate::data::Batch;
use crate::io::copy::Export;
use crate::pipeline::{Pipeline, Reservation, Run};
use crate::storage::disk::staged_folder::Existing;
use crate::storage::{Growing, within};

/// Rows are gathered for so long, or up to so many bytes, so that the files are not tiny.
const GATHERING: Duration = Duration::from_secs(5);
const MOST_GATHERED_BYTES: usize = 64 << 20;

pub(super) struct FolderSink {
    export: Export,
    folder: Box<dyn Growing>,
    /// It is in the name of each file, so that no two jobs ever write the same one.
    job: String,
    batches: u64,
    gathered: Vec<Batch>,
    gathered_bytes: usize,
    gathering_since: Instant,
    memory: Reservation,
    run: Run,
}

impl FolderSink {
    pub fn new(export: Export, history: Option<History>, run: &Run) -> Result<Self> {
        let path = &export.path;
        let failed = |error| export.explain(error);
        let committed = history.as_ref().and_then(|history| history.committed.clone());
        let is_crowded = export.existing != Existing::Merge
            && export.storage.has_published_files(path).map_err(failed)?;
        if is_crowded && committed.is_none() {
            if history.is_some() {
                return Err(not_ours(path));
            }
            // It is refused or emptied as it is for any COPY.
            let staged = export.new_folder().map_err(failed)?;
            staged.publish(&[], run).map_err(failed)?;
        }
        let (job, batches) = match committed {
            Some(Committed::Folder { job, batches }) => (job, batches),
            _ => (format!("{:08x}", fastrand::u32(..)), 0),
        };
        let mut sink = Self {
            folder: export.storage.growing_folder(path).map_err(failed)?,
            export,
            job,
            batches,
            gathered: Vec::new(),
            gathered_bytes: 0,
            gathering_since: Instant::now(),
            memory: run.reserve("COPY"),
            run: run.clone(),
        };
        sink.publish()?;
        sink.folder.discard_drafts(&sink.job).map_err(|error| sink.export.explain(error))?;
        Ok(sink)
    }

    /// Names sort in the order of the rows.
    fn last_batch(&self) -> String {
        format!("part-{:08}-{}", self.batches, self.job)
    }

    fn write_batch(&mut self, rows: Vec<Batch>) -> io::Result<()> {
        self.batches += 1;
        let mut path = self.folder.start_batch(&self.last_batch())?;
        if self.export.partitioning.is_none() {
            path = within(&path, &format!("data_0.{}", self.export.extension));
        }
        let export = Export { path, existing: Existing::Refuse, ..self.export.clone() };
        let rows = Pipeline::from_iterator(move || rows.clone());
        let memory_limit = export.environment.memory_limit;
        export.write(rows, &self.run, memory_limit).map_err(io::Error::other)?;
        self.folder.sync_batch(&self.last_batch())
    }
}

impl Sink for FolderSink {
    fn append(&mut self, rows: Batch, _: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        if self.gathered.is_empty() {
            self.gathering_since = Instant::now();
        }
        if rows.rows > 0 {
            self.gathered_bytes += self.gathered.push_mut(rows.compact()).bytes();
        }
        self.memory.resize(self.gathered_bytes)
    }

    fn is_gathering(&self) -> bool {
        let most_bytes = MOST_GATHERED_BYTES.min(self.export.environment.memory_limit / 8);
        self.holds_rows()
            && self.gathered_bytes < most_bytes
            && self.gathering_since.elapsed() < GATHERING
    }

    fn holds_rows(&self) -> bool {
        !self.gathered.is_empty()
    }

    fn prepare(&mut self) -> Result<Option<Committed>> {
        if self.holds_rows() {
            let rows = std::mem::take(&mut self.gathered);
            self.write_batch(rows).map_err(|error| self.export.explain(error))?;
            self.gathered_bytes = 0;
            self.memory.resize(0)?;
        }
        Ok(Some(Committed::Folder { job: self.job.clone(), batches: self.batches }))
    }

    fn publish(&mut self) -> Result<()> {
        self.folder.publish(&self.last_batch()).map_err(|error| self.export.explain(error))
    }

    /// A batch that is left over is dropped by the next run, which alone knows whether it counts.
    fn roll_back(&mut self) -> Result<()> {
        Ok(())
    }

    fn release_if_shipped(&mut self) -> Result<bool> {
        Ok(false)
    }

    fn retype(&mut self, export: Export) -> Result<()> {
        self.export = export;
        Ok(())
    }
}
