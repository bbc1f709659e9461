//! A column as codes into a dictionary, so that work on a value is done once for all its rows.
//!
//! Only a node that has asked for it is given such a column (`exec/coding.rs`). No code is NULL:
//! a NULL is an entry like any other.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::UInt32Type;

use super::Batch;
use crate::Result;

pub(crate) type Coded = DictionaryArray<UInt32Type>;

pub(crate) fn coded(codes: UInt32Array, entries: ArrayRef) -> Result<ArrayRef> {
    Ok(Arc::new(Coded::try_new(codes, entries)?))
}

pub(crate) fn as_coded(array: &dyn Array) -> Option<&Coded> {
    array.as_dictionary_opt()
}

/// The value of each row, whether `array` is coded or not.
fn decoded(array: &ArrayRef) -> Result<ArrayRef> {
    match as_coded(array) {
        Some(coded) => Ok(take(coded.values(), coded.keys(), None)?),
        None => Ok(array.clone()),
    }
}

impl Batch {
    pub fn decoded(&self) -> Result<Self> {
        Ok(Self::new(self.columns.iter().map(decoded).collect::<Result<_>>()?, self.rows))
    }
}
