//! `range()` and `generate_series()` in FROM: integers, made as they are pulled.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use datafusion_common::stats::Precision;
use serde::{Deserialize, Serialize};

use super::{Portable, ScanRequest, TablePiece, TableSource};
use crate::data::{Batch, Field, Fingerprint, Type};
use crate::pipeline::{Pipeline, source_of};
use crate::{Error, Result};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Series {
    fields: [Field; 1],
    start: i64,
    step: i64,
    count: u64,
}

impl Series {
    /// `bounds` are `(stop)`, `(start, stop)` or `(start, stop, step)`. A NULL gives no rows.
    pub fn new(name: &str, bounds: &[Option<i64>], includes_stop: bool) -> Result<Self> {
        let (start, stop, step) = match *bounds {
            [Some(stop)] => (0, stop, 1),
            [Some(start), Some(stop)] => (start, stop, 1),
            [Some(_), Some(_), Some(0)] => {
                return Err(Error::value("the step of a series cannot be 0"));
            }
            [Some(start), Some(stop), Some(step)] => (start, stop, step),
            _ => (1, 0, 1),
        };
        let distance = (i128::from(stop) - i128::from(start)) * i128::from(step.signum())
            + i128::from(includes_stop);
        let count = (distance.max(0) as u128).div_ceil(step.unsigned_abs().into());
        Ok(Self {
            fields: [Field::new(name, Type::BigInt)],
            start,
            step,
            count: count.try_into().unwrap_or(u64::MAX),
        })
    }

    pub fn empty() -> Self {
        Self { fields: [Field::new("", Type::BigInt)], start: 0, step: 1, count: 0 }
    }

    /// The same values in so many runs, one after another.
    pub fn split(&self, runs: u64) -> Vec<Self> {
        let edge = |run: u64| (u128::from(self.count) * u128::from(run) / u128::from(runs)) as u64;
        let run = |run| Self {
            start: self.start.wrapping_add(self.step.wrapping_mul(edge(run) as i64)),
            count: edge(run + 1) - edge(run),
            ..self.clone()
        };
        (0..runs).map(run).collect()
    }

    fn values(&self, first: u64, rows: usize) -> ArrayRef {
        // Every value lies between the bounds, so whatever wraps on the way wraps back.
        let value = |index: u64| self.start.wrapping_add(self.step.wrapping_mul(index as i64));
        Arc::new(Int64Array::from_iter_values((first..first + rows as u64).map(value)))
    }
}

impl TableSource for Series {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Inexact(self.count as f64 as usize)
    }

    fn portable(&self) -> Option<Portable> {
        Some(Portable::Series(self.clone()))
    }

    fn into_pieces(self: Arc<Self>, _: &[usize]) -> Option<Vec<TablePiece>> {
        let fingerprint = Fingerprint::of(&*self).ok()?;
        let rows = self.count as f64;
        Some(vec![TablePiece::immutable(fingerprint, rows, move |it| self.clone().scan(it))])
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let request = Arc::new(request);
        Pipeline::new(move |_| {
            let series = self.clone();
            let request = request.clone();
            Ok(source_of((0..self.count).step_by(request.batch_rows), move |first| {
                let rows = (series.count - first).min(request.batch_rows as u64) as usize;
                Ok(request.assemble_whole(rows, |_| Ok(series.values(first, rows)))?.map(Ok))
            }))
        })
    }
}
