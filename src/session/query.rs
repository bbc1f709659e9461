//! A statement that is planned and not yet run.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::datatypes::SchemaRef;

use super::context::Context;
use super::execution::{Execution, Rows};
use super::planned::Planned;
use super::{Batches, doomed_casts};
use crate::Result;
use crate::catalog::{Budget, Entry, MemoryTable};
use crate::data::interchange::export_schema;
use crate::data::{Batch, Field, Type, Vector};
use crate::pipeline::{CancelHandle, Progress, guarded, with_deep_stack};
use crate::plan::{Column, Expr, Plan};
use crate::sql::{Command, TableDefinition};
use crate::stream::Presentation;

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

    /// Whether it gives rows, unlike CREATE or INSERT.
    pub fn has_result(&self) -> bool {
        self.planned.has_result()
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
    /// on an empty table with the right columns. It fails if a literal or a parameter cannot be
    /// cast.
    pub fn check(self) -> Result<()> {
        if let Some(query) = self.planned.command().query() {
            guarded(|| doomed_casts::check(&query.plan, &self.context.environment))
                .map_err(|error| self.context.explained(error))?;
        }
        let reads_rows = |node: &Plan| matches!(node, Plan::Scan(_) | Plan::Recursive(_));
        match self.planned.command() {
            // Its value may be a path that later statements read.
            Command::SetVariable(value)
                if !with_deep_stack(|| value.plan.nodes().any(reads_rows)) =>
            {
                return self.run().try_for_each(|batch| batch.map(drop));
            }
            Command::Copy { path, .. } => {
                let definition =
                    TableDefinition { fields: self.planned.fields(), ..Default::default() };
                self.context.state.add_dry_run_file(path, MemoryTable::new(definition));
            }
            _ => {}
        }
        self.apply(Vec::new())
    }

    /// Runs it until its types are sure. Gives it back with the plan that held.
    pub(super) fn execute(self, presentation: Presentation) -> Result<(Self, Rows)> {
        let Self { context, planned, is_schema_promised, may_widen } = self;
        let is_fixed = planned.has_result() && is_schema_promised.load(Ordering::Relaxed);
        let may_change_types = planned.is_explain() || !is_fixed;
        let (planned, rows) = context.drive(Some(planned), |planned| {
            let execution =
                Execution { context: &context, planned, presentation, may_change_types };
            let outcome = guarded(|| execution.start())?;
            context.run.check().map(|()| outcome)
        })?;
        Ok((Self { context, planned, is_schema_promised, may_widen }, rows))
    }

    pub(super) fn fields(&self) -> Vec<Field> {
        match self.planned.command() {
            Command::Query(_) => self.planned.fields(),
            Command::Explain(_) | Command::Analyze(_) => vec![Field::new("plan", Type::Varchar)],
            _ => Vec::new(),
        }
    }

    /// Makes the statement's change to the session, given the `rows` of its query if it has one.
    pub(super) fn apply(self, rows: Vec<Batch>) -> Result<()> {
        let Context { state, statement, run, .. } = &self.context;
        let budget = Budget { tables: &state.table_memory, run };
        let catalog = &state.catalog;
        let outcome = match self.planned.command() {
            Command::Query(_)
            | Command::Explain(_)
            | Command::Analyze(_)
            | Command::Copy { .. } => Ok(()),
            Command::CreateTable { creation, definition, .. } => {
                let mut table = MemoryTable::new(definition.clone());
                table.append(creation.name.table(), rows, budget).and_then(|()| {
                    catalog.commit(|names| names.create(creation, Entry::Table(table.into())))
                })
            }
            Command::CreateView { creation, view } => {
                catalog.commit(|names| names.create(creation, Entry::View(view.clone())))
            }
            Command::Insert { table, rows: query } => {
                catalog.commit(|names| names.insert(table, &query.fields(), rows, budget))
            }
            Command::Drop { names: dropped, is_view } => {
                catalog.commit(|names| names.drop_all(dropped, *is_view))
            }
            Command::CreateMacro { creation, definition } => {
                catalog.commit(|names| names.create_macro(creation, definition))
            }
            Command::DropMacro(name) => {
                catalog.commit(|names| names.macros.remove(&name.to_ascii_lowercase()));
                Ok(())
            }
            Command::SetVariable(query) => {
                let Column { name, ty, .. } = &query.columns[0];
                let value = rows.first().map_or_else(
                    || Vector::null(ty),
                    |row| Vector::constant(row.columns[0].clone()),
                );
                let value = Expr::constant(value, ty.clone());
                catalog.commit(|names| names.variables.insert(name.to_ascii_lowercase(), value));
                Ok(())
            }
            Command::Set(option) => state.settings.lock().set(option),
        };
        outcome.map_err(|error| statement.annotate(error.at(statement.span())))
    }
}
