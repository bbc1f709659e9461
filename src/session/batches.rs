//! The result of a statement, which starts to run when it is first pulled.

use std::collections::VecDeque;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::backend::Backend;
use super::changes::Changes;
use super::discretion::Discretion;
use super::execution::Rows;
use super::{Query, hints};
use crate::data::interchange::export_batch;
use crate::data::{Batch, Field};
use crate::io::OpenFiles;
use crate::pipeline::{CancelHandle, Iter};
use crate::stream::Presentation;
use crate::{Error, Result, Statement};

/// The rows of a running statement, in batches. Dropping it stops the work.
///
/// An error is its last item. No batch is empty, unless the query [is continuous](Query::is_continuous).
#[must_use = "a statement runs only as its batches are pulled"]
pub struct Batches {
    stage: Stage,
    cancel: CancelHandle,
}

enum Stage {
    Unstarted(Box<Query>, Presentation),
    Started(Box<Output>),
    Following(Box<Changes>),
    /// The error, and whether `next` has given it.
    Failed(Error, bool),
}

/// Rows whose types are sure.
struct Output {
    held: VecDeque<Batch>,
    rest: Option<Iter<Batch>>,
    fields: Vec<Field>,
    schema: SchemaRef,
    statement: Statement,
    files: Vec<OpenFiles>,
    backend: Backend,
    /// Its change has been made, so it is too late for a cancel to say otherwise.
    is_committed: bool,
    discretion: Discretion,
    changed_rows: Option<usize>,
}

impl Batches {
    pub(super) fn new(query: Query, presentation: Presentation) -> Self {
        Self {
            cancel: query.context.run.cancel.clone(),
            stage: Stage::Unstarted(Box::new(query), presentation),
        }
    }

    /// The columns of every batch. This runs the statement as far as it takes to be sure of them.
    pub fn schema(&mut self) -> Result<SchemaRef> {
        self.columns().map(|(_, schema)| schema.clone())
    }

    /// As [`schema`](Self::schema), in SQL's types.
    pub(super) fn fields(&mut self) -> Result<Vec<Field>> {
        self.columns().map(|(fields, _)| fields.to_vec())
    }

    fn columns(&mut self) -> Result<(&[Field], &SchemaRef)> {
        match self.started() {
            Stage::Started(output) => Ok((&output.fields, &output.schema)),
            Stage::Following(changes) => Ok((&changes.fields, &changes.schema)),
            other => Err(other.error()),
        }
    }

    /// A handle with which another thread can stop the statement.
    pub fn cancel_handle(&self) -> CancelHandle {
        self.cancel.clone()
    }

    /// What the readers did that one may not expect, such as skipping a title or a total: a line
    /// each, with the option that changes it. Ask after the last batch, or after an error.
    /// A continuous query also tells of its late rows, and can be asked after any.
    pub fn notes(&self) -> Vec<String> {
        let output = match &self.stage {
            Stage::Started(output) => output,
            Stage::Following(changes) => return changes.notes(),
            Stage::Failed(error, _) => return error.notes().to_vec(),
            Stage::Unstarted(..) => return Vec::new(),
        };
        let notes = output.backend.remote_notes().unwrap_or_else(|| hints::notes_of(&output.files));
        output.discretion.notes(notes)
    }

    /// Notes that all batches so far have been delivered, under [`Query::defer_checkpoint`].
    pub fn checkpoint(&mut self) -> Result<()> {
        match &mut self.stage {
            Stage::Following(changes) => changes.checkpoint(),
            Stage::Failed(error, _) => Err(error.clone()),
            Stage::Unstarted(..) | Stage::Started(_) => Ok(()),
        }
    }

    /// How many rows of a table the statement has added, updated or deleted. `None` before its
    /// first `next`, and for all but INSERT, UPDATE, DELETE, TRUNCATE, MERGE and CREATE TABLE AS.
    ///
    /// ```
    /// let session = sipql::Session::new();
    /// session.execute("CREATE TABLE t AS FROM range(5)")?;
    /// let mut batches = session.sql("DELETE FROM t WHERE range < 2")?.run();
    /// assert!(batches.next().is_none());
    /// assert_eq!(batches.changed_rows(), Some(2));
    /// # Ok::<(), sipql::Error>(())
    /// ```
    pub fn changed_rows(&self) -> Option<usize> {
        if let Stage::Started(output) = &self.stage { output.changed_rows } else { None }
    }

    /// How many rows are missing from the middle of the last batch, under [`Query::watch`].
    pub fn rows_left_out(&self) -> usize {
        if let Stage::Following(changes) = &self.stage { changes.rows_left_out } else { 0 }
    }

    fn started(&mut self) -> &mut Stage {
        self.stage =
            match std::mem::replace(&mut self.stage, Stage::Failed(Error::cancelled(), false)) {
                Stage::Unstarted(query, presentation) => {
                    start(*query, presentation).unwrap_or_else(|error| Stage::Failed(error, false))
                }
                other => other,
            };
        &mut self.stage
    }

    fn pull(&mut self) -> Result<Option<RecordBatch>> {
        let cancel = self.cancel.clone();
        let output = match self.started() {
            Stage::Started(output) => output,
            Stage::Following(changes) => return changes.next(),
            other => return Err(other.error()),
        };
        let next = output.held.pop_front().map(Ok).or_else(|| output.rest.as_mut()?.next());
        let export = |batch: Result<Batch>| {
            if !output.is_committed {
                cancel.check()?;
            }
            export_batch(&batch?, &output.fields, &output.schema)
        };
        next.map(export).transpose().map_err(|error| {
            output
                .statement
                .annotate(output.discretion.error(hints::explained(error, &output.files)))
        })
    }
}

impl Stage {
    /// Why it has no rows to give.
    fn error(&self) -> Error {
        match self {
            Self::Failed(error, _) => error.clone(),
            _ => Error::internal("the statement did not start"),
        }
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        if matches!(self.stage, Stage::Failed(_, true)) {
            return None;
        }
        self.pull().inspect_err(|error| self.stage = Stage::Failed(error.clone(), true)).transpose()
    }
}

fn start(query: Query, presentation: Presentation) -> Result<Stage> {
    let statement = query.context.statement.clone();
    let (query, Rows { held, rest, follower, changed_rows, .. }) = query.execute(presentation)?;
    if let Some(follower) = follower {
        return Ok(Stage::Following(Changes::start(query, follower, presentation)?.into()));
    }
    let fields = query.fields();
    let schema = query.schema_of(&fields);
    let files = query.context.files.list().clone();
    let backend = query.context.backend.clone();
    let is_committed = query.changes_data();
    let discretion = query.context.discretion.borrow().clone();
    let output = Output {
        held: held.into(),
        rest,
        fields,
        schema,
        statement,
        files,
        backend,
        is_committed,
        discretion,
        changed_rows,
    };
    Ok(Stage::Started(output.into()))
}
