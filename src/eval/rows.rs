//! The rows of a batch that reach one part of an expression.

use arrow::array::{Array, UInt32Array};
use arrow::compute::take;

use crate::Result;
use crate::data::{Batch, Vector};

/// Some rows of a batch.
#[derive(Clone)]
pub(super) struct Rows<'a> {
    pub batch: &'a Batch,
    pub selection: Option<UInt32Array>,
    /// The value of the innermost `Let`, for just these rows.
    pub shared: Option<Vector>,
    /// The parameters of each lambda around the expression, innermost last.
    pub variables: Vec<Parameters>,
}

/// The values that the parameters of one lambda have.
#[derive(Clone)]
pub(super) struct Parameters {
    pub values: Batch,
    /// The row of `values` for each of the [`Rows`], or `None` if they are the same rows.
    pub selection: Option<UInt32Array>,
}

impl Rows<'_> {
    pub fn len(&self) -> usize {
        self.selection.as_ref().map_or(self.batch.rows, Array::len)
    }

    /// The rows at the ascending `places` among these. No place may repeat.
    pub fn subset(&self, places: &[u32]) -> Result<Self> {
        if places.len() == self.len() { Ok(self.clone()) } else { self.picked(places) }
    }

    /// As [`subset`](Self::subset), but a place may repeat.
    pub fn picked(&self, places: &[u32]) -> Result<Self> {
        let narrowed = |selection: &Option<UInt32Array>| {
            let kept: Vec<u32> = match selection {
                Some(rows) => places.iter().map(|&place| rows.value(place as usize)).collect(),
                None => places.to_vec(),
            };
            Some(UInt32Array::from(kept))
        };
        let shared = match &self.shared {
            Some(shared) if !shared.is_constant => {
                let indices = UInt32Array::from(places.to_vec());
                Some(Vector::varying(take(&shared.array, &indices, None)?))
            }
            other => other.clone(),
        };
        let narrowed_parameters = |Parameters { values, selection }: &Parameters| Parameters {
            values: values.clone(),
            selection: narrowed(selection),
        };
        let variables = self.variables.iter().map(narrowed_parameters).collect();
        Ok(Self { batch: self.batch, selection: narrowed(&self.selection), shared, variables })
    }
}
