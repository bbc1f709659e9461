//! The micro-batches of a continuous query, in the columns that its caller can take.

use std::sync::atomic::Ordering;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::continuous::Running;
use super::{Query, hints};
use crate::data::interchange::export_batch;
use crate::data::{Batch, Field, Type, same_name};
use crate::functions::cast::{widen, widens};
use crate::sql::Command;
use crate::stream::{Delivery, Follower, Presentation};
use crate::{Error, Result};

pub(super) struct Changes {
    running: Running,
    presentation: Presentation,
    /// Those of the last batch.
    pub fields: Vec<Field>,
    pub schema: SchemaRef,
    /// The first micro-batch, which is run at the start so that its columns are known.
    first: Option<Delivery>,
    pub rows_left_out: usize,
}

impl Changes {
    pub fn start(query: Query, follower: Follower, presentation: Presentation) -> Result<Self> {
        let is_promised = query.is_schema_promised.load(Ordering::Relaxed);
        let fields = query.promised(fields_of(&query, presentation));
        let schema = query.schema_of(&fields);
        let running = Running::new(query, follower);
        let mut changes =
            Self { running, presentation, fields, schema, first: None, rows_left_out: 0 };
        if changes.running.query.has_result() && !is_promised {
            changes.first = changes.running.pull().map_err(|error| changes.explained(error))?;
            changes.take_columns_of_plan();
        }
        Ok(changes)
    }

    fn take_columns_of_plan(&mut self) {
        let query = &self.running.query;
        let fields = query.promised(fields_of(query, self.presentation));
        if fields != self.fields {
            self.schema = query.schema_of(&fields);
            self.fields = fields;
        }
    }

    fn explained(&self, error: Error) -> Error {
        self.running.query.context.explained(error)
    }

    pub fn next(&mut self) -> Result<Option<RecordBatch>> {
        self.pull().map_err(|error| self.explained(error))
    }

    pub fn checkpoint(&mut self) -> Result<()> {
        // The first micro-batch may have been run, and not given.
        if self.first.is_some() { Ok(()) } else { self.running.checkpoint() }
    }

    fn pull(&mut self) -> Result<Option<RecordBatch>> {
        let next = self.first.take().map_or_else(|| self.running.pull(), |first| Ok(Some(first)));
        let Some(Delivery { rows, left_out }) = next? else { return Ok(None) };
        self.rows_left_out = left_out;
        if self.running.query.may_widen {
            self.take_columns_of_plan();
        }
        export_batch(&self.as_promised(rows)?, &self.fields, &self.schema).map(Some)
    }

    fn as_promised(&self, rows: Batch) -> Result<Batch> {
        let query = &self.running.query;
        let planned = fields_of(query, self.presentation);
        let is_new = |own: &&Field| !self.fields.iter().any(|it| same_name(&it.name, &own.name));
        if planned.len() != self.fields.len() {
            let name = planned.iter().find(is_new).map_or("", |field| &field.name);
            let cause =
                format!("the result has gained or lost a column `{name}` since its first rows");
            let hint = "run the query again, or name its columns in the place of `*`";
            return Err(Error::types(cause).with_hint(hint.to_owned()));
        }
        let column = |((values, own), promised): ((_, &Field), &Field)| {
            if !has_a_place(&own.ty, &promised.ty) {
                let cause = format!(
                    "column `{}` has become {}, but its first rows were given as {}",
                    own.name, own.ty, promised.ty
                );
                let hint = "run the query again, with the wider type in the reader's `types`";
                return Err(Error::types(cause).with_hint(hint.to_owned()));
            }
            widen(values, &own.ty, &promised.ty, &query.context.environment)
        };
        let columns = rows.columns.iter().zip(&planned).zip(&self.fields).map(column);
        Ok(Batch::new(columns.collect::<Result<_>>()?, rows.rows))
    }

    pub fn notes(&self) -> Vec<String> {
        let context = &self.running.query.context;
        let notes = [hints::notes_of(&context.files.list()), self.running.notes()].concat();
        context.discretion.borrow().notes(notes)
    }
}

fn fields_of(query: &Query, presentation: Presentation) -> Vec<Field> {
    match (query.planned.command(), presentation) {
        (Command::Query(rows), Presentation::Table { .. }) => rows.fields(),
        _ => query.fields(),
    }
}

/// Whether values of `own` type have a place in the `promised` one, once they are text wherever
/// that is.
fn has_a_place(own: &Type, promised: &Type) -> bool {
    match (own, promised) {
        (_, Type::Varchar) => true,
        (Type::List(own), Type::List(promised)) => has_a_place(own, promised),
        (Type::Struct(own), Type::Struct(promised)) => own.iter().all(|field| {
            let other = promised.iter().find(|other| same_name(&other.name, &field.name));
            other.is_some_and(|other| has_a_place(&field.ty, &other.ty))
        }),
        _ => widens(own, promised),
    }
}
