//! Tables that go on changing while a query reads them.

use std::sync::Arc;

use arrow::array::RecordBatch;
use parking_lot::Mutex;

use crate::Result;
use crate::data::{Change, Type};
use crate::pipeline::Run;

/// The types of two columns that a feed can give after those of its table: the line of each row,
/// and its text. They are there only if the table has [`Rejects`].
pub(crate) const TRACE_TYPES: [Type; 2] = [Type::BigInt, Type::Varchar];

pub(crate) trait GrowingSource {
    /// Whether its rows can be taken back.
    fn retracts(&self) -> bool;

    /// Whether it comes to an end by itself, as a pipe does.
    fn can_end(&self) -> bool;

    fn rejects(&self) -> Option<Rejects>;

    /// It reads nothing until it is asked, and then goes on where any earlier feed left off.
    fn feed(&self, request: FeedRequest) -> Box<dyn Feed>;
}

pub(crate) struct FeedRequest {
    /// In order.
    pub columns: Vec<usize>,
    /// Whether the rows of each change must all come from one file.
    pub is_by_file: bool,
}

pub(crate) trait Feed: Send {
    /// Whether `saved` is of the table that it follows.
    fn goes_on_from(&self, saved: &SavedFeed) -> bool;

    /// Finds out what has come. [`next`](Self::next) gives nothing that came later.
    fn look(&mut self, run: &Run) -> Result<()>;

    /// Whether that may have shown records which it has not given yet.
    fn has_backlog(&self) -> bool;

    /// The change from up to `most` records. It does not wait.
    fn next(&mut self, most: usize, run: &Run) -> Result<Change>;

    /// Where the last change came from.
    fn origin(&self) -> Origin;

    fn flow(&self) -> Flow;

    /// How many records it has consumed.
    fn records(&self) -> usize;

    /// How often it has learnt something else that a checkpoint must have, such as a file's new
    /// name.
    fn events(&self) -> usize;

    /// What lets another process go on from the end of the last change.
    fn save(&self) -> Result<SavedFeed>;

    fn bytes(&self) -> usize;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    Open,
    /// The table has gained or widened a column, and gives no more until the query is planned
    /// again.
    Drifted,
    /// This run gets no more, but a later one may.
    Paused,
    Ended,
}

#[derive(Clone, Default)]
pub(crate) struct Origin {
    /// A number that the file keeps when it is renamed, and from run to run.
    pub file: u64,
    pub path: Arc<str>,
    /// Whether there were any records. If not, `file` is the last that had some.
    pub has_records: bool,
    /// Whether other files have rows that are waiting to be read.
    pub has_backlog: bool,
    pub rejects: Option<Rejects>,
}

/// A record that a query has left out.
pub(crate) struct Reject {
    pub file: String,
    pub line: Option<i64>,
    pub reason: String,
    pub record: Option<String>,
}

/// The records that are on their way to the file at `path`.
#[derive(Clone)]
pub(crate) struct Rejects {
    pub path: Arc<str>,
    waiting: Arc<Mutex<Vec<Reject>>>,
}

impl Rejects {
    pub fn new(path: &str) -> Self {
        Self { path: path.into(), waiting: Arc::default() }
    }

    pub fn add(&self, reject: Reject) {
        self.waiting.lock().push(reject);
    }

    pub fn take(&self) -> Vec<Reject> {
        std::mem::take(&mut self.waiting.lock())
    }
}

#[derive(Clone)]
pub(crate) struct SavedFeed {
    pub facts: serde_json::Value,
    pub tables: Vec<RecordBatch>,
}
