//! One run of a statement: its schema, its batches as they are asked for, and its notes as warnings.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use sipql::{Batches, CancelHandle, ErrorKind, Query, Session};

use crate::error::{Failure, Result};
use crate::interpreter::warn;
use crate::runner::Runner;

/// Rows that are held, such as those of a statement that has changed something and cannot run
/// again.
#[derive(Clone)]
pub struct Returned {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

pub struct Run {
    returned: std::vec::IntoIter<RecordBatch>,
    /// Gone once the run has ended or failed.
    runner: Option<Runner<Option<Batches>>>,
    pub schema: SchemaRef,
    pub cancel: CancelHandle,
    pub is_continuous: bool,
    is_cut_short: bool,
    ends_with_checkpoint: bool,
    notes: Vec<String>,
}

impl Run {
    /// The run of a statement that has no result.
    pub fn empty() -> Self {
        Self {
            returned: Vec::new().into_iter(),
            runner: None,
            schema: arrow::datatypes::Schema::empty().into(),
            cancel: CancelHandle::default(),
            is_continuous: false,
            is_cut_short: false,
            ends_with_checkpoint: false,
            notes: Vec::new(),
        }
    }

    pub fn of(Returned { schema, batches }: Returned) -> Self {
        Self { schema, returned: batches.into_iter(), ..Self::empty() }
    }

    /// Runs the query that `plan` makes, until its types are sure. `plan` is given a handle on
    /// `session` that stops with this run.
    pub fn start(
        session: &Session,
        plan: impl FnOnce(&Session) -> Result<Query> + Send + 'static,
    ) -> Result<Self> {
        let runner = Runner::<Option<Batches>>::start()?;
        let cancel = runner.cancel_handle();
        let session = session.cancelled_by(cancel.clone());
        let (is_continuous, schema) = runner.call(move |batches| {
            let query = plan(&session)?;
            Ok((query.is_continuous(), batches.insert(query.run()).schema()?))
        })?;
        Ok(Self { runner: Some(runner), schema, cancel, is_continuous, ..Self::empty() })
    }

    /// Takes the checkpoint that was deferred, once all batches have been given and the last
    /// warning has raised nothing.
    pub fn delivered_at_its_end(self) -> Self {
        Self { ends_with_checkpoint: self.is_continuous, ..self }
    }

    /// All the batches that it has yet to give.
    pub fn rest(&mut self) -> Result<Returned> {
        let batches = self.by_ref().collect::<Result<_>>()?;
        Ok(Returned { schema: self.schema.clone(), batches })
    }

    /// Frees what it holds. If it had not ended, the next item is an error.
    pub fn abandon(&mut self) {
        self.is_cut_short |= self.runner.take().is_some();
    }

    fn pull(&mut self) -> Result<Option<RecordBatch>> {
        if std::mem::take(&mut self.is_cut_short) {
            return Err(Failure::new(ErrorKind::Cancelled, "the query was cancelled"));
        }
        let is_continuous = self.is_continuous;
        while let Some(runner) = self.runner.take() {
            let (batch, notes) = runner.call(move |batches| {
                let batches = batches.as_mut().ok_or_else(|| {
                    Failure::new(ErrorKind::Internal, "internal error: the query did not start")
                })?;
                let batch = batches.next().transpose()?;
                let notes = (is_continuous || batch.is_none()).then(|| batches.notes());
                Ok((batch, notes))
            })?;
            if let Some(notes) = notes {
                let mut new = notes.iter().filter(|note| !self.notes.contains(note));
                new.try_for_each(|note| warn(note))?;
                self.notes = notes;
            }
            if batch.is_none() && self.ends_with_checkpoint {
                runner
                    .call(|batches| Ok(batches.iter_mut().try_for_each(Batches::checkpoint)?))?;
            }
            self.runner = batch.is_some().then_some(runner);
            if let Some(batch) = batch.filter(|batch| batch.num_rows() > 0) {
                return Ok(Some(batch));
            }
        }
        Ok(self.returned.next())
    }
}

/// No batch is empty, and an error is the last item.
impl Iterator for Run {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.pull().transpose()
    }
}
