//! A table in memory. A query reads the rows that it had when the query was planned.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::datatypes::Schema;
use datafusion_common::stats::Precision;
use parking_lot::Mutex;

use crate::data::interchange::{import_array, import_fields};
use crate::data::{Batch, Field, GroupTable, NO_GROUP, Type, concat_arrays};
use crate::error::quoted;
use crate::functions::Environment;
use crate::functions::calendar::Tz;
use crate::functions::cast::{OnFailure, cast, format};
use crate::functions::coercion::with_nulls_typed;
use crate::pipeline::{MemoryPool, Pipeline, Reservation};
use crate::plan::{ColumnRules, Portable, ScanRequest, TableSource, Unsettled, UnsettledNames};
use crate::sql::TableDefinition;
use crate::{Error, Result};

/// Batches smaller than this are merged as rows are added, so many small INSERTs scan quickly.
const SMALL_BATCH: usize = 4096;

/// The sample is the first rows of a few batches.
const SAMPLED_BATCHES: usize = 8;
const SAMPLED_ROWS: usize = 256;

#[derive(Clone)]
pub(crate) struct MemoryTable {
    pub definition: Arc<TableDefinition>,
    batches: Vec<Batch>,
    rows: usize,
    /// The values of each unique key. Only the table's latest version uses them.
    keys: Arc<Mutex<Vec<GroupTable>>>,
    /// It goes back when the last version does.
    memory: Arc<Mutex<Option<Reservation>>>,
}

impl MemoryTable {
    pub fn new(definition: TableDefinition) -> Self {
        let keys = definition
            .unique_keys
            .iter()
            .map(|key| GroupTable::new(&key_types(&definition, key)))
            .collect();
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
    pub fn append(
        &mut self,
        name: &str,
        batches: Vec<Batch>,
        pool: &Arc<MemoryPool>,
    ) -> Result<()> {
        self.check_rules(name, &batches)?;
        let types: Vec<Type> =
            self.definition.fields.iter().map(|field| field.ty.clone()).collect();
        let mut memory = self.memory.lock();
        let memory = memory.get_or_insert_with(|| pool.reserve("table"));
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
    pub fn cast_to(&self, name: &str, fields: &[Field], pool: &Arc<MemoryPool>) -> Result<Self> {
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
        table.append(name, batches, pool)?;
        Ok(table)
    }

    fn check_rules(&self, name: &str, batches: &[Batch]) -> Result<()> {
        let definition = &*self.definition;
        let mut known = self.keys.lock();
        let has_null =
            |&&column: &&usize| batches.iter().any(|batch| batch.columns[column].null_count() > 0);
        if let Some(&column) = definition.not_null.iter().find(has_null) {
            return Err(Error::value(format!(
                "the column `{}` of `{name}` cannot be NULL",
                definition.fields[column].name
            )));
        }
        let mut added = Vec::new();
        for (key, known) in definition.unique_keys.iter().zip(known.iter()) {
            let types = key_types(definition, key);
            let values = Batch::concat(
                &batches.iter().map(|batch| batch.project(key)).collect::<Vec<_>>(),
                &types,
            )?;
            // A key with a NULL in it equals no other.
            let is_whole = (0..values.rows)
                .map(|row| values.columns.iter().all(|column| column.is_valid(row)));
            let values = values.filter(&is_whole.collect())?;
            let mut distinct = GroupTable::new(&types);
            let among_new = distinct.insert(&values.columns, values.rows)?;
            let among_known = known.find(&values.columns, values.rows)?;
            let mut is_seen = vec![false; distinct.len()];
            let is_repeat = |&row: &usize| {
                among_known[row] != NO_GROUP
                    || std::mem::replace(&mut is_seen[among_new[row] as usize], true)
            };
            if let Some(row) = (0..values.rows).find(is_repeat) {
                let columns: Vec<&str> =
                    key.iter().map(|&column| &*definition.fields[column].name).collect();
                return Err(Error::value(format!(
                    "two rows of `{name}` would have the key ({}) = ({})",
                    columns.join(", "),
                    format_row(&values, &types, row)
                )));
            }
            added.push(values);
        }
        known
            .iter_mut()
            .zip(added)
            .try_for_each(|(known, values)| known.insert(&values.columns, values.rows).map(drop))
    }
}

fn format_row(batch: &Batch, types: &[Type], row: usize) -> String {
    let environment = Environment::starting_now(Tz::UTC);
    let value = |(column, ty): (&ArrayRef, &Type)| {
        let mut text = String::new();
        format(column, ty, row, &environment, &mut text);
        if ty.is_numeric() { text } else { quoted(&text) }
    };
    batch.columns.iter().zip(types).map(value).collect::<Vec<_>>().join(", ")
}

fn key_types(definition: &TableDefinition, key: &[usize]) -> Vec<Type> {
    key.iter().map(|&column| definition.fields[column].ty.clone()).collect()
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
