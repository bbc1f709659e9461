//! The value of an expression over a batch.

use arrow::array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::compute::take;

use super::row_sizes::bytes_in;
use super::{Element, Storable, Type, array_of, room};
use crate::Result;

/// One value for each row of a batch, or a single value that stands for all of them.
#[derive(Clone, Debug)]
pub(crate) struct Vector {
    pub array: ArrayRef,
    /// If set, `array` has one element.
    pub is_constant: bool,
}

impl Vector {
    pub fn varying(array: ArrayRef) -> Self {
        Self { array, is_constant: false }
    }

    pub fn constant(array: ArrayRef) -> Self {
        Self { array, is_constant: true }
    }

    pub fn of<T: Storable>(value: T) -> Self {
        Self::constant(array_of([Some(value)]))
    }

    pub fn null(ty: &Type) -> Self {
        Self::constant(new_null_array(&ty.storage(), 1))
    }

    /// Where `row` is in `array`.
    #[inline(always)]
    pub fn index(&self, row: usize) -> usize {
        if self.is_constant { 0 } else { row }
    }

    /// The value at `row`, or `None` if it is NULL.
    pub fn get<'a, T: Element<'a>>(&'a self, row: usize) -> Option<T> {
        T::at(&self.array, self.index(row))
    }

    /// Which of `rows` rows are NULL, if any is.
    pub fn nulls(&self, rows: usize) -> Option<NullBuffer> {
        let nulls = self.array.nulls().filter(|nulls| nulls.null_count() > 0)?;
        Some(if self.is_constant { NullBuffer::new_null(rows) } else { nulls.clone() })
    }

    /// An array with a value for each of `rows` rows.
    pub fn expand(&self, rows: usize) -> Result<ArrayRef> {
        if !self.is_constant || rows == 1 {
            return Ok(self.array.clone());
        }
        if self.array.data_type().is_nested() {
            room::check(bytes_in(&self.array, 0..1).saturating_mul(rows))?;
        }
        Ok(take(&self.array, &UInt32Array::from(vec![0; rows]), None)?)
    }
}
