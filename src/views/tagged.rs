//! Runs a stage over several pieces at once, so that a join builds its table only once for all of
//! them. Each row is tagged with the number of the piece that it comes from.

use std::sync::Arc;

use arrow::array::Int64Array;
use datafusion_common::stats::Precision;

use crate::data::{Batch, Field, Type};
use crate::io::scans_in_turn;
use crate::pipeline::Pipeline;
use crate::plan::{Column, Plan, ScanRequest, TablePiece, TableSource};
use crate::{Error, Result};

/// Some pieces of a table. It has one more column than that, for the tag.
struct Tagged {
    fields: Vec<Field>,
    pieces: Vec<(usize, TablePiece)>,
}

pub(super) fn new_tag() -> Column {
    Column::new("piece", Type::BigInt)
}

/// Has the scan at the end of `path` read only these `pieces`, and each node above it pass the
/// `tag` on.
pub(super) fn confine(
    plan: &mut Plan,
    path: &[usize],
    pieces: Vec<(usize, TablePiece)>,
    tag: &Column,
) -> Result<()> {
    if let Plan::Map { columns, .. } | Plan::Aggregate { keys: columns, .. } = plan {
        columns.push(tag.passed());
    }
    match (plan, path) {
        (plan, [input, rest @ ..]) => confine(plan.inputs_mut()[*input], rest, pieces, tag),
        (Plan::Scan(scan), []) => {
            let mut fields = scan.source.fields().to_vec();
            scan.columns.push((tag.clone(), fields.len()));
            fields.push(tag.field());
            scan.source = Arc::new(Tagged { fields, pieces });
            Ok(())
        }
        _ => Err(Error::internal("a stage is kept by the pieces of no table")),
    }
}

impl TableSource for Tagged {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> Precision<usize> {
        let rows: f64 = self.pieces.iter().map(|(_, piece)| piece.estimated_rows).sum();
        Precision::Inexact(rows as usize)
    }

    fn scan(self: Arc<Self>, mut request: ScanRequest) -> Pipeline<Batch> {
        // The tag comes last in each list that has it.
        request.columns.pop_if(|column| *column + 1 == self.fields.len());
        let is_tagged = request.output.pop_if(|place| *place == request.columns.len()).is_some();
        request.may_be_coded.retain(|&column| column + 1 < self.fields.len());
        let scan = |(number, piece): &(usize, TablePiece)| {
            let tag = *number as i64;
            let batches = (piece.scan)(request.clone()).map(move |mut batch: Batch| {
                if is_tagged {
                    batch.columns.push(Arc::new(Int64Array::from_value(tag, batch.rows)));
                }
                batch
            });
            (piece.estimated_rows, batches)
        };
        scans_in_turn(self.pieces.iter().map(scan).collect())
    }
}
