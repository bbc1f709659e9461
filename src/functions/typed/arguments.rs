//! The arguments of a function that is written in Rust.

use serde::de::DeserializeOwned;
use serde::de::value::UnitDeserializer;

use super::{RowType, read_rows};
use crate::data::{Batch, Field, Type};
use crate::functions::Environment;
use crate::{Error, Result};

/// The fields of a struct or a tuple, none for `()`, and else the one value.
pub(crate) struct Arguments {
    pub fields: Vec<Field>,
    /// For each field, whether it is an `Option`.
    optional: Vec<bool>,
}

impl Arguments {
    pub fn of<T: DeserializeOwned>() -> Result<Self> {
        let row = RowType::of::<T>()?;
        let fields = if row.ty == Type::Null { Vec::new() } else { row.columns() };
        Ok(Self { fields, optional: row.optional() })
    }

    pub fn types(&self) -> Vec<Type> {
        self.fields.iter().map(|field| field.ty.clone()).collect()
    }

    /// Calls `take` with the number and the value of each row. A row is skipped if it has NULL for
    /// an argument that is not an `Option`.
    pub fn each_row<T: DeserializeOwned>(
        &self,
        rows: &Batch,
        environment: &Environment,
        mut take: impl FnMut(usize, T) -> Result<()>,
    ) -> Result<()> {
        if self.fields.is_empty() {
            let nothing = || T::deserialize(UnitDeserializer::<serde::de::value::Error>::new());
            return (0..rows.rows)
                .try_for_each(|row| take(row, nothing().map_err(Error::internal)?));
        }
        let required =
            || rows.columns.iter().zip(&self.optional).filter(|(_, optional)| !**optional);
        let is_complete = |row: &usize| required().all(|(column, _)| column.is_valid(*row));
        let numbers: Vec<u32> = (0..rows.rows).filter(is_complete).map(|row| row as u32).collect();
        let complete = rows.take(&numbers.clone().into())?;
        let mut values = numbers.iter().zip(read_rows(&complete, &self.fields, environment));
        values.try_for_each(|(&row, value)| take(row as usize, value?))
    }
}
