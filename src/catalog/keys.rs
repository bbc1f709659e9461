//! The index of a PRIMARY KEY or a UNIQUE constraint.

use arrow::array::{Array, ArrayRef};

use crate::data::{Batch, GroupTable, NO_GROUP, Type};
use crate::error::quoted;
use crate::functions::Environment;
use crate::functions::calendar::Tz;
use crate::functions::cast::format;
use crate::pipeline::{Reservation, cancel};
use crate::sql::TableDefinition;
use crate::{Error, Result};

pub(super) struct UniqueKey {
    columns: Vec<usize>,
    names: Vec<String>,
    types: Vec<Type>,
    values: GroupTable,
}

impl UniqueKey {
    pub fn new(definition: &TableDefinition, columns: &[usize]) -> Self {
        let fields = || columns.iter().map(|&column| &definition.fields[column]);
        let types = Vec::from_iter(fields().map(|field| field.ty.clone()));
        Self {
            columns: columns.to_vec(),
            names: fields().map(|field| field.name.clone()).collect(),
            values: GroupTable::new(&types),
            types,
        }
    }

    pub fn bytes(&self) -> usize {
        self.values.bytes()
    }

    /// The keys of `batch`, but for those with a NULL in them, which equal no other.
    fn keys_of(&self, batch: &Batch) -> Result<Batch> {
        let keys = batch.project(&self.columns);
        let is_whole = |row| keys.columns.iter().all(|column| column.is_valid(row));
        keys.filter(&(0..keys.rows).map(is_whole).collect())
    }

    /// An index of the keys in `batches`, for which it adds to `memory`. Fails if one repeats
    /// another in the table called `table`.
    pub fn check(
        &self,
        table: &str,
        batches: &[Batch],
        memory: &mut Reservation,
    ) -> Result<GroupTable> {
        let before = memory.bytes();
        let mut new = GroupTable::new(&self.types);
        for batch in batches {
            cancel::poll();
            let keys = self.keys_of(batch)?;
            let earlier = new.len();
            let among_new = new.insert(&keys.columns, keys.rows)?;
            let among_known = self.values.find(&keys.columns, keys.rows)?;
            let mut is_seen = vec![false; new.len() - earlier];
            let is_a_repeat = |&row: &usize| match (among_new[row] as usize).checked_sub(earlier) {
                Some(own) if among_known[row] == NO_GROUP => {
                    std::mem::replace(&mut is_seen[own], true)
                }
                _ => true,
            };
            if let Some(row) = (0..keys.rows).find(is_a_repeat) {
                return Err(self.repeated(table, &keys, row));
            }
            memory.resize(before + new.bytes())?;
        }
        // A hash table doubles as it fills.
        let capacity_for = |keys: usize| keys.next_power_of_two();
        let must_grow =
            capacity_for(self.values.len() + new.len()) > capacity_for(self.values.len());
        memory.grow(if must_grow { self.bytes() } else { 0 })?;
        Ok(new)
    }

    /// `new` is what [`check`](Self::check) gave for `batches`.
    pub fn add(&mut self, new: GroupTable, batches: &[Batch]) -> Result<()> {
        if self.values.len() == 0 {
            self.values = new;
            return Ok(());
        }
        drop(new);
        for batch in batches {
            let keys = self.keys_of(batch)?;
            self.values.insert(&keys.columns, keys.rows)?;
        }
        Ok(())
    }

    fn repeated(&self, table: &str, keys: &Batch, row: usize) -> Error {
        let environment = Environment::starting_now(Tz::UTC);
        let value = |(column, ty): (&ArrayRef, &Type)| {
            let mut text = String::new();
            format(column, ty, row, &environment, &mut text);
            if ty.is_numeric() { text } else { quoted(&text) }
        };
        let values = Vec::from_iter(keys.columns.iter().zip(&self.types).map(value)).join(", ");
        let names = self.names.join(", ");
        Error::value(format!("two rows of `{table}` would have the key ({names}) = ({values})"))
    }
}
