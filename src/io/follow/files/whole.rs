//! Files that can only be read from their start to their end, such as Parquet, Arrow's file form
//! and a JSON array. They are read as a batch query reads them.

use std::sync::Arc;

use arrow::array::new_null_array;

use crate::Result;
use crate::data::{Batch, Field, Type, same_name};
use crate::io::follow::decoder::take_from;
use crate::io::follow::intake::Intake;
use crate::io::follow::reading::Reading;
use crate::io::follow::trace;
use crate::io::growing::{FileColumn, as_in_table};
use crate::io::{FileSource, NestedField, Reader, read};
use crate::pipeline::{Iter, Run};
use crate::plan::ScanRequest;
use crate::storage::Input;

const BATCH_ROWS: usize = 8192;

pub(in crate::io::follow) struct WholeFile {
    path: String,
    source: Arc<dyn FileSource>,
    /// `None` until the table has room for its columns.
    batches: Option<Iter<Batch>>,
    ready: Option<Batch>,
    /// How many of its rows have been given, in this run or an earlier one, and how many scanned.
    pub given: usize,
    scanned: usize,
}

impl WholeFile {
    pub fn open(path: &str, reading: &Reading, run: &Run) -> Result<Self> {
        let input = Input::open_among(&reading.storage, path, 2)?;
        let source = read(input, reading.reader, &reading.options, reading.context(run))?;
        let source = source.with_true_types(run)?;
        Ok(Self { path: path.to_owned(), source, batches: None, ready: None, given: 0, scanned: 0 })
    }

    pub fn columns(&self) -> Vec<FileColumn> {
        let column = |(position, Field { name, ty }): (usize, &Field)| {
            let ty = if self.source.is_untyped(position) { Type::Null } else { ty.clone() };
            let unsettled = self.source.unsettled(position);
            FileColumn { unsettled, ..FileColumn::new(Field::new(name, ty)) }
        };
        self.source.fields().iter().enumerate().map(column).collect()
    }

    fn names(&self) -> Vec<NestedField> {
        let mut names = Vec::new();
        for (position, Field { name, .. }) in self.source.fields().iter().enumerate() {
            let inferred = self.source.as_inferred();
            let is_always_there = inferred.is_none_or(|it| it.has_column(position) == Some(true));
            names.push(NestedField { parent: String::new(), name: name.clone(), is_always_there });
            let nested = self.source.nested_fields(position).into_iter();
            names.extend(
                nested.map(|it| NestedField { parent: format!(".{name}{}", it.parent), ..it }),
            );
        }
        names
    }

    fn position(&self, wanted: &Field) -> Option<usize> {
        self.source.fields().iter().position(|own| same_name(&own.name, &wanted.name))
    }

    /// Up to `most` rows. `None` at its end, or if the table has drifted.
    pub fn take(
        &mut self,
        most: usize,
        format: Reader,
        intake: &mut Intake,
        run: &Run,
    ) -> Result<Option<Batch>> {
        if self.batches.is_none() {
            intake.admit(&self.path, format, self.columns(), self.names())?;
            if intake.has_drifted() {
                return Ok(None);
            }
            self.batches = Some(self.scan(&intake.wanted_of(&self.path), run));
        }
        while self.ready.is_none() {
            let next = self.batches.as_mut().and_then(Iterator::next);
            let Some(batch) = next.transpose()? else { return Ok(None) };
            let batch = self.as_in_table(batch, intake)?;
            let skipped = self.given.saturating_sub(self.scanned).min(batch.rows);
            self.scanned += batch.rows;
            self.ready = (skipped < batch.rows).then(|| batch.slice(skipped, batch.rows - skipped));
        }
        Ok(take_from(&mut self.ready, most).inspect(|batch| self.given += batch.rows))
    }

    fn scan(&self, wanted: &[Field], run: &Run) -> Iter<Batch> {
        let columns = Vec::from_iter(wanted.iter().filter_map(|field| self.position(field)));
        let request = ScanRequest::of(columns, BATCH_ROWS);
        self.source.clone().scan(request).into_iter_in(run)
    }

    fn as_in_table(&self, batch: Batch, intake: &mut Intake) -> Result<Batch> {
        let mut scanned = batch.columns.iter();
        let column = |wanted: &Field| {
            let own = self.position(wanted).and_then(|position| Some((position, scanned.next()?)));
            let Some((position, values)) = own else {
                return Ok(new_null_array(&wanted.ty.storage(), batch.rows));
            };
            let ty = &self.source.fields()[position].ty;
            as_in_table(values, ty, wanted, &self.path, &intake.reading.environment)
        };
        let arrays = intake.wanted_of(&self.path).iter().map(column).collect::<Result<_>>()?;
        let mut rows = intake.completed(Batch::new(arrays, batch.rows), &self.path)?;
        if intake.is_traced() {
            rows.columns.extend(trace::numbered(self.scanned..self.scanned + batch.rows));
        }
        Ok(rows)
    }
}
