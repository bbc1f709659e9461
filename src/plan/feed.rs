//! Tables that go on changing while a query reads them.

use arrow::array::RecordBatch;

use crate::Result;
use crate::data::Change;
use crate::pipeline::Run;

pub(crate) trait GrowingSource {
    /// Whether its rows can be taken back.
    fn retracts(&self) -> bool;

    /// A feed of these columns. It reads nothing until it is asked.
    fn feed(&self, columns: &[usize]) -> Box<dyn Feed>;
}

pub(crate) trait Feed: Send {
    /// What has come since the last call, from up to `most` records. It does not wait.
    fn next(&mut self, most: usize, run: &Run) -> Result<Change>;

    fn flow(&self) -> Flow;

    /// How many records it has consumed.
    fn records(&self) -> usize;

    /// How many files it has found. A checkpoint must know of one before it is renamed.
    fn files(&self) -> usize;

    /// What lets another process go on from the end of the last change.
    fn save(&self) -> Result<SavedFeed>;

    fn bytes(&self) -> usize;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    Open,
    /// This run gets no more, but a later one may.
    Paused,
    Ended,
}

#[derive(Clone)]
pub(crate) struct SavedFeed {
    pub facts: serde_json::Value,
    pub tables: Vec<RecordBatch>,
}
