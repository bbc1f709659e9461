//! Builds the array of one column from SQLite's values.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewBuilder, Float64Builder, Int64Builder};
use rusqlite::types::ValueRef;

use crate::data::Type;
use crate::functions::Environment;
use crate::functions::cast::{OnFailure, cast};
use crate::{Error, Result};

/// A value of another kind than it is for becomes NULL. The evidence then fails the scan.
pub(super) enum ColumnBuilder {
    Integers(Int64Builder),
    Reals(Float64Builder),
    Bytes(BinaryViewBuilder),
}

impl ColumnBuilder {
    pub fn new(ty: &Type) -> Self {
        match ty {
            Type::BigInt | Type::Boolean => Self::Integers(Int64Builder::new()),
            Type::Double => Self::Reals(Float64Builder::new()),
            _ => Self::Bytes(BinaryViewBuilder::new()),
        }
    }

    #[inline]
    pub fn push(&mut self, value: ValueRef) {
        match (self, value) {
            (Self::Integers(all), ValueRef::Integer(value)) => all.append_value(value),
            (Self::Integers(all), _) => all.append_null(),
            (Self::Reals(all), ValueRef::Real(value)) => all.append_value(value),
            (Self::Reals(all), ValueRef::Integer(value)) => all.append_value(value as f64),
            (Self::Reals(all), _) => all.append_null(),
            (Self::Bytes(all), ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => {
                all.append_value(bytes)
            }
            (Self::Bytes(all), ValueRef::Integer(value)) => {
                all.append_value(itoa::Buffer::new().format(value))
            }
            (Self::Bytes(all), ValueRef::Real(value)) => {
                all.append_value(ryu::Buffer::new().format(value))
            }
            (Self::Bytes(all), ValueRef::Null) => all.append_null(),
        }
    }

    /// `ty` is the type that it was made for.
    pub fn finish(self, ty: &Type, environment: &Environment) -> Result<ArrayRef> {
        let (array, held_as): (ArrayRef, _) = match self {
            Self::Integers(mut all) => (Arc::new(all.finish()), Type::BigInt),
            Self::Reals(mut all) => (Arc::new(all.finish()), Type::Double),
            Self::Bytes(mut all) if *ty == Type::Blob => (Arc::new(all.finish()), Type::Blob),
            Self::Bytes(mut all) => {
                let text = all.finish().to_string_view();
                (Arc::new(text.map_err(|_| Error::value("its text is not UTF-8"))?), Type::Varchar)
            }
        };
        cast(&array, &held_as, ty, OnFailure::Error, environment)
    }
}
