//! A statement that is planned and not yet run.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::datatypes::SchemaRef;

use super::context::Context;
use super::execution::{Execution, Rows};
use super::planned::Planned;
use super::{Batches, doomed_casts, effects};
use crate::catalog::Table;
use crate::data::interchange::export_schema;
use crate::data::{Field, Type};
use crate::pipeline::{CancelHandle, Progress, guarded, with_deep_stack};
use crate::plan::Plan;
use crate::sql::objects::TableDefinition;
use crate::sql::{Command, Control};
use crate::stream::Presentation;
use crate::{Error, Result};

/// A planned statement, from [`Session::sql`](super::Session::sql). Its names and types are
/// checked, and it has changed nothing and given no row.
#[must_use = "a query does nothing until it is run"]
pub struct Query {
    pub(super) context: Context,
    pub(super) planned: Planned,
    /// Whether the caller has been told the schema, which must then hold.
    pub(super) is_schema_promised: AtomicBool,
    pub(super) may_widen: bool,
}

impl Query {
    pub(super) fn new(context: Context) -> Result<Self> {
        let planned = context.plan()?;
        Ok(Self { context, planned, is_schema_promised: AtomicBool::new(false), may_widen: false })
    }

    /// Whether it gives rows, unlike CREATE, or an INSERT with no RETURNING.
    pub fn has_result(&self) -> bool {
        self.planned.has_result()
    }

    /// Whether it changes a table, a definition or a sequence. One that also has a result gives its
    /// first row only after the change is made.
    pub fn changes_data(&self) -> bool {
        !self.planned.written.is_empty()
    }

    /// Whether it is an EXPLAIN, whose result is one column of text with a row for each line.
    pub fn is_explain(&self) -> bool {
        self.planned.is_explain()
    }

    /// Whether it follows a table, and so runs until it is stopped or its input ends.
    ///
    /// [`run`](Self::run) then gives a batch for each micro-batch, even if that is empty. If the query
    /// can take rows back, a first column `_diff` is 1 for a row that is added and −1 for one that is
    /// removed. A checkpoint covers a batch once the next has been asked for.
    pub fn is_continuous(&self) -> bool {
        self.planned.is_continuous && !self.is_explain()
    }

    /// Whether it is continuous, and only a cancel or an error can end it.
    pub fn is_endless(&self) -> bool {
        self.is_continuous() && self.planned.is_endless
    }

    /// Lets the batches of a continuous query have wider types than the first, and more columns, as
    /// the files that it follows drift. Each batch then tells its own schema, and
    /// [`Writer::widen`](crate::Writer::widen) takes it.
    ///
    /// Otherwise such a change is an error, and a column that has had no value yet is text.
    pub fn allow_widening(self) -> Self {
        Self { may_widen: true, ..self }
    }

    /// Has the checkpoint of a continuous query cover no rows until [`Batches::checkpoint`] is
    /// called, for a caller that may yet lose the batches that it has been given.
    pub fn defer_checkpoint(mut self) -> Self {
        self.context.settings.pace.defers_checkpoint = true;
        self
    }

    /// Whether the file at `path` is among those that it reads, or would be if it existed. The changes
    /// of a continuous query must not be written to such a file.
    pub fn reads_file(&self, path: impl AsRef<Path>) -> bool {
        self.context.files.include(&path.as_ref().to_string_lossy())
    }

    /// The columns of the result, which are none if it has no result.
    ///
    /// The types of a CSV file are guessed from samples, and calling this fixes them: a later value
    /// that does not fit is then an error, where otherwise its column is widened. To have the
    /// schema without that risk, ask [`Batches::schema`].
    pub fn schema(&self) -> SchemaRef {
        self.is_schema_promised.store(true, Ordering::Relaxed);
        self.schema_of(&self.promised(self.fields()))
    }

    /// `fields` as a caller is given them. Any value can be given as text.
    pub(super) fn promised(&self, mut fields: Vec<Field>) -> Vec<Field> {
        if self.is_continuous() && !self.may_widen {
            fields.iter_mut().for_each(|field| field.ty = field.ty.null_as(&Type::Varchar));
        }
        fields
    }

    pub(super) fn schema_of(&self, fields: &[Field]) -> SchemaRef {
        self.planned.unsettled.mark(export_schema(fields, self.context.settings.time_zone.name()))
    }

    /// The plan, as EXPLAIN prints it: a line for each node, above the nodes that it reads.
    pub fn explain(&self) -> String {
        with_deep_stack(|| self.planned.explain()).join("\n")
    }

    /// Starts nothing yet: the statement runs as the iterator is pulled. One with no result takes
    /// effect at the first `next`.
    pub fn run(self) -> Batches {
        Batches::new(self, Presentation::Changes)
    }

    /// As [`run`](Self::run), but each batch of a continuous query is its whole result so far, with no
    /// `_diff`. Of a long result it has `at_each_end` rows of the start and as many of the end: see
    /// [`Batches::rows_left_out`].
    pub fn watch(self, at_each_end: usize) -> Batches {
        let presentation = if self.has_result() {
            Presentation::Table { at_each_end }
        } else {
            Presentation::Changes
        };
        Batches::new(self, presentation)
    }

    /// A handle with which another thread can stop the statement.
    pub fn cancel_handle(&self) -> CancelHandle {
        self.context.run.cancel.clone()
    }

    /// A handle that tells another thread how far the statement has run.
    pub fn progress(&self) -> Progress {
        self.context.run.progress.clone()
    }

    /// Changes the session as the statement would if it read no rows, so that the statements after
    /// it can be planned too. Nothing is written: to this session, the file of a COPY is from now
    /// on an empty table with the right columns, and a database that it would change takes no
    /// statement that is run. It fails if a literal or a parameter cannot be cast.
    pub fn check(self) -> Result<()> {
        if let Some(query) = self.planned.command().query() {
            guarded(|| doomed_casts::check(&query.plan, &self.context.environment))
                .map_err(|error| self.context.explained(error))?;
        }
        let reads_rows = |node: &Plan| matches!(node, Plan::Scan(_) | Plan::Recursive(_));
        match self.planned.command() {
            // Its value may be a path that later statements read.
            Command::SetVariable(value)
                if !self.changes_data()
                    && !with_deep_stack(|| value.plan.nodes().any(reads_rows)) =>
            {
                return self.run().try_for_each(|batch| batch.map(drop));
            }
            Command::Copy { path, .. } => {
                let definition = TableDefinition::of(self.planned.fields(), Vec::new());
                self.context.state.add_dry_run_file(path, Table::new(definition.into()));
            }
            _ => {}
        }
        effects::dry_run(&self.context, self.planned.command())
            .map_err(|error| self.context.at_statement(error))
    }

    /// Runs it until its types are sure, and makes its change. Gives it back with the plan that
    /// held.
    pub(super) fn execute(self, presentation: Presentation) -> Result<(Self, Rows)> {
        let state = self.context.state.clone();
        let changes_data = self.changes_data();
        let abort = |_: &Error| {
            if changes_data {
                state.catalog.abort();
            }
        };
        self.execute_and_commit(presentation).inspect_err(abort)
    }

    fn execute_and_commit(self, presentation: Presentation) -> Result<(Self, Rows)> {
        let changes_data = self.changes_data();
        let Self { mut context, mut planned, is_schema_promised, may_widen } = self;
        let state = context.state.clone();
        let catalog = &state.catalog;
        if !matches!(planned.command(), Command::Control(Control::Commit | Control::Rollback)) {
            catalog.refuse_if_aborted().map_err(|error| context.at_statement(error))?;
        }
        let reads_rows = planned.command().query().is_some()
            && !matches!(planned.command(), Command::Explain(_));
        let stores_rejects = reads_rows && context.stores_rejects();
        if stores_rejects && planned.is_continuous {
            return Err(
                context.at_statement(Error::unsupported("`store_rejects` in a continuous query"))
            );
        }
        if stores_rejects {
            context.prepare_reject_tables().map_err(|error| context.at_statement(error))?;
        }
        let writer = changes_data.then(|| effects::claim(catalog, &mut context, &mut planned));
        let writer = writer.transpose().map_err(|error| context.at_statement(error))?;
        if planned.command().query().is_some() {
            catalog.keep_snapshot();
        }

        let is_fixed = planned.has_result() && is_schema_promised.load(Ordering::Relaxed);
        let may_change_types = planned.is_explain() || !is_fixed;
        let (planned, mut rows) = context.drive(Some(planned), |planned| {
            let execution =
                Execution { context: &context, planned, presentation, may_change_types };
            let outcome = guarded(|| execution.start())?;
            context.run.check().map(|()| outcome)
        })?;
        let rejects = if stores_rejects { context.find_rejects() } else { Ok(Vec::new()) };
        let rejects = rejects.map_err(|error| context.explained(error))?;
        effects::apply(&context, planned.command(), &mut rows, writer)
            .and_then(|()| context.store_rejects(rejects))
            .map_err(|error| context.at_statement(error))?;
        Ok((Self { context, planned, is_schema_promised, may_widen }, rows))
    }

    pub(super) fn fields(&self) -> Vec<Field> {
        match self.planned.command() {
            Command::Query(_) | Command::Modify(_) => self.planned.fields(),
            Command::Explain(_) | Command::Analyze(_) => vec![Field::new("plan", Type::Varchar)],
            _ => Vec::new(),
        }
    }
}
