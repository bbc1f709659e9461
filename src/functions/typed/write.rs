//! The SQL types of a Rust type, and arrays of its values.

use std::any::type_name;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{self, DataType, FieldRef};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_arrow::schema::{SchemaLike, TracingOptions};
use serde_arrow::utils::{Item, Items};

use crate::data::interchange::{import_array, import_type};
use crate::data::{Batch, Field, Type};
use crate::{Error, Result};

/// A Rust type as SQL sees it.
#[derive(Clone)]
pub(crate) struct RowType {
    arrow: FieldRef,
    /// The SQL type of one whole value: a STRUCT for a struct or a tuple.
    pub ty: Type,
}

/// The fields of a tuple are named by their numbers.
fn is_a_tuple(fields: &[Field]) -> bool {
    fields.iter().enumerate().all(|(place, field)| field.name == place.to_string())
}

impl RowType {
    /// The type of `T`, found by watching what `T` asks of a deserializer.
    pub fn of<T: DeserializeOwned>() -> Result<Self> {
        let options =
            TracingOptions::new().map_as_struct(false).enums_without_data_as_strings(true);
        let traced = Vec::<FieldRef>::from_type::<Item<T>>(options.allow_null_fields(true));
        let unknown =
            |cause| Error::types(format!("`{}` has no SQL type: {cause}", type_name::<T>()));
        Self::new(traced.map_err(unknown)?.remove(0))
    }

    /// For a struct or a tuple that is to fill these columns.
    pub fn with_columns(columns: datatypes::Fields) -> Result<Self> {
        Self::new(datatypes::Field::new("item", DataType::Struct(columns), false).into())
    }

    fn new(arrow: FieldRef) -> Result<Self> {
        Ok(Self { ty: import_type(&arrow)?, arrow })
    }

    /// The columns of a struct or a tuple, unless it is optional as a whole.
    fn members(&self) -> Option<(&datatypes::Fields, &Arc<[Field]>)> {
        match (self.arrow.data_type(), &self.ty) {
            (DataType::Struct(arrow), Type::Struct(own)) if !self.arrow.is_nullable() => {
                Some((arrow, own))
            }
            _ => None,
        }
    }

    /// Whether its columns are known by their names.
    pub fn has_names(&self) -> bool {
        self.members().is_some_and(|(_, fields)| !is_a_tuple(fields))
    }

    /// A struct's columns are named as its fields are, and a tuple's `column0`, `column1` and so
    /// on. Any other type has one column, `value`.
    pub fn columns(&self) -> Vec<Field> {
        let numbered =
            |field: &Field| Field::new(format!("column{}", field.name), field.ty.clone());
        match self.members() {
            Some((_, fields)) if is_a_tuple(fields) => fields.iter().map(numbered).collect(),
            Some((_, fields)) => fields.to_vec(),
            None => vec![Field::new("value", self.ty.clone())],
        }
    }

    /// For each column, whether it is an `Option`.
    pub fn optional(&self) -> Vec<bool> {
        match self.members() {
            Some((fields, _)) => fields.iter().map(|field| field.is_nullable()).collect(),
            None => vec![self.arrow.is_nullable()],
        }
    }

    pub fn array<T: Serialize>(&self, values: &[T]) -> Result<ArrayRef> {
        let arrays = serde_arrow::to_arrow(std::slice::from_ref(&self.arrow), Items(values));
        let misfit = |cause| {
            Error::types(format!("a `{}` does not fit its columns: {cause}", type_name::<T>()))
        };
        import_array(&arrays.map_err(misfit)?[0], &self.ty)
    }

    pub fn batch<T: Serialize>(&self, rows: &[T]) -> Result<Batch> {
        let all = self.array(rows)?;
        let columns =
            self.members().map_or(vec![all.clone()], |_| all.as_struct().columns().to_vec());
        Ok(Batch::new(columns, rows.len()))
    }
}
