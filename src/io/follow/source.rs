//! A followed table as the planner sees it: it has a feed, and cannot be scanned.

use std::sync::Arc;

use datafusion_common::stats::Precision;

use super::detect::{Detected, WHOLE};
use super::feed::FollowFeed;
use super::reading::Reading;
use super::sample::Sampled;
use crate::data::{Batch, Field};
use crate::io::debezium::ChangeLog;
use crate::io::{Certainty, FileSource, GuessedTypes, Settled, Survey, UsedColumns};
use crate::pipeline::{Pipeline, Run};
use crate::plan::{Feed, GrowingSource, SavedFeed, ScanRequest, TableSource, Unsettled};
use crate::storage::Pipe;
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct FollowSource {
    pub reading: Reading,
    pub kind: &'static str,
    pub change_log: Option<Arc<ChangeLog>>,
    /// Those of the format, and perhaps the file's name.
    pub fields: Vec<Field>,
    pub pipe: Option<Arc<Pipe>>,
    pub number: usize,
    pub saved: Option<Arc<SavedFeed>>,
}

/// A header alone is enough for a query that reads no column. Any other waits for a row.
impl GuessedTypes for FollowSource {
    fn certainty(&self, used: &UsedColumns) -> Certainty {
        let is_enough = self.reading.format.is_typed() || *used == UsedColumns::of([]);
        if is_enough { Certainty::Sure } else { Certainty::Doubtful }
    }

    fn survey(&self, _: &UsedColumns, _: &Run) -> Result<Survey> {
        Err(Error::unsupported("a continuous query on a cluster"))
    }

    fn settled_by(&self, _: &UsedColumns, _: &[Survey]) -> Result<Settled> {
        Err(Error::unsupported("a continuous query on a cluster"))
    }

    fn settle(&self, _: &UsedColumns, run: &Run) -> Result<Settled> {
        let Reading { paths, reader, options, once, is_checkpointed, .. } = &self.reading;
        let reader = *reader;
        let once = *once;
        let is_checkpointed = *is_checkpointed;
        let input =
            Sampled { paths, pipe: self.pipe.as_deref(), reader, options, once, is_checkpointed };
        let Detected { kind, format, change_log } = input.wait(true, self.reading.context(run))?;
        let fields = [format.fields(), &self.fields[self.reading.format.fields().len()..]].concat();
        let reading = Reading { format, is_whole: kind == WHOLE, ..self.reading.clone() };
        let has_changed = reading.format.is_typed();
        let source = Arc::new(Self { reading, kind, change_log, fields, ..self.clone() });
        Ok(Settled { source, has_changed })
    }
}

impl FileSource for FollowSource {
    fn as_guessed(&self) -> Option<&dyn GuessedTypes> {
        Some(self)
    }

    fn notes(&self, _: &UsedColumns) -> Vec<String> {
        let restarts = self.reading.restarts.note(|count| {
            format!("a file was truncated or replaced, and is read from its start ({count} so far)")
        });
        let losses = self.reading.losses.note(|count| {
            format!(
                "{count} of the files that the last run read are gone or replaced; any rows that \
                 were added to them since are missed"
            )
        });
        let notes = self.reading.format.notes().into_iter().chain(restarts).chain(losses);
        notes.map(|note| format!("{}: {note}", self.reading.paths[0])).collect()
    }
}

impl GrowingSource for FollowSource {
    fn retracts(&self) -> bool {
        self.change_log.is_some()
    }

    fn feed(&self, columns: &[usize]) -> Box<dyn Feed> {
        Box::new(FollowFeed::new(self, columns))
    }
}

impl TableSource for FollowSource {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Inexact(Pipe::ESTIMATED_ROWS as usize)
    }

    fn unsettled(&self, column: usize) -> Option<Arc<Unsettled>> {
        self.reading.format.unsettled(column)
    }

    fn growing(&self) -> Option<&dyn GrowingSource> {
        Some(self)
    }

    fn scan(self: Arc<Self>, _: ScanRequest) -> Pipeline<Batch> {
        Pipeline::new(|_| {
            Err(Error::unsupported(
                "a followed table in a form that must read it all while planning",
            ))
        })
    }
}
