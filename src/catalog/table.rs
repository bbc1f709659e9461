//! A table in memory. A query reads the rows that it had when the query was planned.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::datatypes::Schema;
use datafusion_common::stats::Precision;
use parking_lot::Mutex;

use super::keys::UniqueKey;
use crate::data::interchange::{import_array, import_fields};
use crate::data::{Batch, Field, Type, concat_arrays};
use crate::functions::Environment;
use crate::functions::calendar::Tz;
use crate::functions::cast::{OnFailure, cast};
use crate::functions::coercion::with_nulls_typed;
use crate::pipeline::{MemoryPool, Pipeline, Reservation, Run};
use crate::plan::{ColumnRules, Portable, ScanRequest, TableSource, Unsettled, UnsettledNames};
use crate::sql::TableDefinition;
use crate::{Error, Result};

/// Batches smaller than this are merged as rows are added, so many small INSERTs scan quickly.
const SMALL_BATCH: usize = 4096;

/// The sample is the first rows of a few batches.
const SAMPLED_BATCHES: usize = 8;
const SAMPLED_ROWS: usize = 256;

/// Where a statement that adds rows counts its memory.
#[derive(Clone, Copy)]
pub(crate) struct Budget<'a> {
    /// For what the session's tables keep.
    pub tables: &'a Arc<MemoryPool>,
    /// It has the limit.
    pub run: &'a Run,
}

#[derive(Clone)]
pub(crate) struct MemoryTable {
    pub definition: Arc<TableDefinition>,
    batches: Vec<Batch>,
    rows: usize,
    /// Only the table's latest version uses them.
    keys: Arc<Mutex<Vec<UniqueKey>>>,
    /// It goes back when the last version does.
    memory: Arc<Mutex<Option<Reservation>>>,
}

impl MemoryTable {
    pub fn new(definition: TableDefinition) -> Self {
        let keys =
            definition.unique_keys.iter().map(|key| UniqueKey::new(&definition, key)).collect();
        Self {
            definition: Arc::new(definition),
            batches: Vec::new(),
            rows: 0,
            keys: Arc::new(Mutex::new(keys)),
            memory: Arc::default(),
        }
    }

    pub fn import(schema: &Schema, batches: impl IntoIterator<Item = RecordBatch>) -> Result<Self> {
        let fields = import_fields(schema)?;
        let unsettled = UnsettledNames::read_schema(schema, "the batches", &fields);
        let mut table = Self::new(TableDefinition { fields, unsettled, ..Default::default() });
        for (number, batch) in (1..).zip(batches) {
            if !batch
                .columns()
                .iter()
                .map(Array::data_type)
                .eq(schema.fields().iter().map(|field| field.data_type()))
            {
                return Err(Error::types(format!(
                    "the columns of batch {number} are not those of the schema"
                )));
            }
            let columns = batch
                .columns()
                .iter()
                .zip(&table.definition.fields)
                .map(|(array, field)| import_array(array, &field.ty));
            let batch = Batch::new(columns.collect::<Result<_>>()?, batch.num_rows());
            table.rows += batch.rows;
            table.batches.push(batch);
        }
        Ok(table)
    }

    /// Adds all of `batches`, or none if a row breaks a rule of the table called `name`.
    pub fn append(&mut self, name: &str, batches: Vec<Batch>, budget: Budget) -> Result<()> {
        self.refuse_nulls(name, &batches)?;
        let index_bytes = self.add_keys(name, &batches, budget.run)?;
        let types: Vec<Type> =
            self.definition.fields.iter().map(|field| field.ty.clone()).collect();
        let mut memory = self.memory.lock();
        let memory = memory.get_or_insert_with(|| budget.tables.reserve("table"));
        memory.grow(index_bytes)?;
        for mut batch in batches {
            self.rows += batch.rows;
            // Merging only with a batch that is no larger copies each row a few times at most.
            while let Some(last) =
                self.batches.pop_if(|last| last.rows <= batch.rows && batch.rows < SMALL_BATCH)
            {
                memory.resize(memory.bytes().saturating_sub(last.bytes()))?;
                batch = Batch::concat(&[last, batch], &types)?.compact();
            }
            memory.grow(self.batches.push_mut(batch).bytes())?;
        }
        Ok(())
    }

    /// Whether `fields` are its own, but for types where it has that of NULL.
    pub fn can_become(&self, fields: &[Field]) -> bool {
        let own = &self.definition.fields;
        let can_become = |(own, new): (&Field, &Field)| {
            own.name == new.name && with_nulls_typed(&own.ty, &new.ty) == new.ty
        };
        own.len() == fields.len() && own.iter().zip(fields).all(can_become)
    }

    /// The same rows as a table of `fields`, which it [`can_become`](Self::can_become).
    pub fn cast_to(&self, name: &str, fields: &[Field], budget: Budget) -> Result<Self> {
        let environment = Environment::starting_now(Tz::UTC);
        let cast_batch = |batch: &Batch| {
            let columns = (0..fields.len()).map(|column| {
                let from = &self.definition.fields[column].ty;
                let to = &fields[column].ty;
                cast(&batch.columns[column], from, to, OnFailure::Error, &environment)
            });
            Ok(Batch::new(columns.collect::<Result<_>>()?, batch.rows))
        };
        let batches = self.batches.iter().map(cast_batch).collect::<Result<_>>()?;
        let definition = TableDefinition::clone(&self.definition);
        let mut table = Self::new(TableDefinition { fields: fields.to_vec(), ..definition });
        table.append(name, batches, budget)?;
        Ok(table)
    }

    fn refuse_nulls(&self, name: &str, batches: &[Batch]) -> Result<()> {
        let has_null =
            |&&column: &&usize| batches.iter().any(|batch| batch.columns[column].null_count() > 0);
        let Some(&column) = self.definition.not_null.iter().find(has_null) else { return Ok(()) };
        let column = &self.definition.fields[column].name;
        Err(Error::value(format!("the column `{column}` of `{name}` cannot be NULL")))
    }

    /// Gives how many bytes the indexes have grown by.
    fn add_keys(&self, name: &str, batches: &[Batch], run: &Run) -> Result<usize> {
        let mut keys = self.keys.lock();
        if keys.is_empty() {
            return Ok(0);
        }
        let mut memory = run.reserve("the index of a key");
        memory.grow(batches.iter().map(Batch::bytes).sum())?;
        let check = |key: &UniqueKey| run.cancel.watching(|| key.check(name, batches, &mut memory));
        let checked = keys.iter().map(check).collect::<Result<Vec<_>>>()?;
        let bytes_of = |keys: &[UniqueKey]| keys.iter().map(UniqueKey::bytes).sum::<usize>();
        let before = bytes_of(&keys);
        keys.iter_mut().zip(checked).try_for_each(|(key, new)| key.add(new, batches))?;
        Ok(bytes_of(&keys).saturating_sub(before))
    }
}

impl TableSource for MemoryTable {
    fn fields(&self) -> &[Field] {
        &self.definition.fields
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Exact(self.rows)
    }

    fn sample(&self, column: usize) -> Option<ArrayRef> {
        let sampled =
            self.batches.iter().step_by(self.batches.len().div_ceil(SAMPLED_BATCHES).max(1));
        let pieces: Vec<ArrayRef> = sampled
            .map(|batch| batch.columns[column].slice(0, batch.rows.min(SAMPLED_ROWS)))
            .collect();
        concat_arrays(&pieces, &self.fields()[column].ty).ok()
    }

    fn portable(&self) -> Option<Portable> {
        Some(Portable::Batches(self.batches.clone()))
    }

    fn unsettled(&self, column: usize) -> Option<Arc<Unsettled>> {
        self.definition.unsettled.get(column)?.clone()
    }

    fn rules(&self, column: usize) -> ColumnRules {
        let TableDefinition { defaults, not_null, primary_key, unique_keys, .. } =
            &*self.definition;
        let key = if primary_key.contains(&column) { "PRI" } else { "UNI" };
        ColumnRules {
            is_required: not_null.contains(&column),
            key: unique_keys.iter().any(|key| key.contains(&column)).then_some(key),
            default_sql: defaults.iter().find(|(of, _)| *of == column).map(|(_, sql)| sql.clone()),
        }
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        request.over_batches(self.batches.clone())
    }
}
