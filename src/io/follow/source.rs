//! A followed table as the planner sees it: it has a feed, and cannot be scanned.

use std::sync::Arc;

use datafusion_common::stats::Precision;
use parking_lot::Mutex;

use super::feed::{FollowFeed, Followed};
use super::reading::Reading;
use super::survey;
use crate::data::{Batch, Field};
use crate::io::{Certainty, FileSource, GuessedTypes, Settled, Survey, UsedColumns};
use crate::pipeline::{Pipeline, Run};
use crate::plan::{
    Feed, FeedRequest, GrowingSource, Rejects, ScanRequest, TableSource, Unsettled, UnsettledList,
};
use crate::storage::Pipe;
use crate::{Error, Result};

/// The table with one revision of its columns. All revisions share how far it has been read.
pub(super) struct FollowSource {
    followed: Arc<Mutex<Followed>>,
    reading: Arc<Reading>,
    pipe: Option<Arc<Pipe>>,
    fields: Vec<Field>,
    unsettled: UnsettledList,
    has_rows: bool,
    revision: usize,
}

impl FollowSource {
    pub fn of(followed: Arc<Mutex<Followed>>) -> Self {
        let now = followed.lock();
        let columns = &now.intake.columns;
        Self {
            followed: followed.clone(),
            reading: now.intake.reading.clone(),
            pipe: now.pipe.clone(),
            fields: columns.fields.clone(),
            unsettled: columns.unsettled.clone(),
            has_rows: columns.has_rows,
            revision: columns.revision,
        }
    }
}

/// A header alone is enough for a query that reads no column. Any other waits for a row, so that it
/// can say what its types are.
impl GuessedTypes for FollowSource {
    fn certainty(&self, used: &UsedColumns) -> Certainty {
        let is_enough = self.has_rows || *used == UsedColumns::of([]);
        if is_enough { Certainty::Sure } else { Certainty::Doubtful }
    }

    fn surveyed_columns(&self, _: &UsedColumns) -> Vec<usize> {
        Vec::new()
    }

    fn survey(&self, _: &UsedColumns, _: &Run) -> Result<Survey> {
        Err(Error::unsupported("a continuous query on a cluster"))
    }

    fn settled_by(&self, _: &UsedColumns, _: &[Survey]) -> Result<Settled> {
        Err(Error::unsupported("a continuous query on a cluster"))
    }

    fn settle(&self, _: &UsedColumns, run: &Run) -> Result<Settled> {
        let mut columns = survey::wait(&self.reading, self.pipe.as_deref(), true, run)?;
        columns.has_rows = true;
        self.followed.lock().intake.columns = columns;
        Ok(Settled { source: Arc::new(Self::of(self.followed.clone())), has_changed: true })
    }
}

impl FileSource for FollowSource {
    fn as_guessed(&self) -> Option<&dyn GuessedTypes> {
        Some(self)
    }

    fn drifted(&self) -> Option<Arc<dyn FileSource>> {
        // The query is running, so it waits for nothing.
        let now = Self { has_rows: true, ..Self::of(self.followed.clone()) };
        (now.revision != self.revision).then(|| Arc::new(now) as _)
    }

    fn notes(&self, used: &UsedColumns) -> Vec<String> {
        let unsettled = self.unsettled.iter().enumerate().filter(|(at, _)| used.contains(*at));
        let of_columns = unsettled.filter_map(|(_, unsettled)| Some(unsettled.as_ref()?.advice()));
        let notes = self.reading.notes().into_iter().chain(of_columns);
        notes.map(|note| format!("{}: {note}", self.reading.paths[0])).collect()
    }
}

impl GrowingSource for FollowSource {
    fn retracts(&self) -> bool {
        self.reading.is_a_change_log()
    }

    fn can_end(&self) -> bool {
        self.pipe.is_some()
    }

    fn rejects(&self) -> Option<Rejects> {
        self.reading.rejects.clone()
    }

    fn feed(&self, request: FeedRequest) -> Box<dyn Feed> {
        Box::new(FollowFeed::new(self.followed.clone(), &self.fields, self.revision, request))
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
        self.unsettled[column].clone()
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
