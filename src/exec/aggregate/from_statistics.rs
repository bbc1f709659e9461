//! Answers `count`, `min` and `max` of a whole table from its statistics, where those are exact.

use arrow::array::ArrayRef;
use datafusion_common::stats::Precision;

use crate::data::{Batch, array_of};
use crate::plan::{Computed, Expr, Plan, Scan};

/// The one row of `aggregates` over `input`, if the table need not be read for any of them.
pub(super) fn answer(input: &Plan, aggregates: &[Computed]) -> Option<Batch> {
    let (_, scan, definitions) = input.as_mapped_scan()?;
    if !scan.conditions.is_empty() || !scan.source.numbers_rows() {
        return None;
    }
    let results = aggregates.iter().map(|(_, call)| {
        let mut call = call.clone();
        call.substitute(&definitions);
        result_of(&call, scan)
    });
    Some(Batch::new(results.collect::<Option<_>>()?, 1))
}

fn exactly<T: Clone + std::fmt::Debug + Eq + PartialOrd>(known: Precision<T>) -> Option<T> {
    if let Precision::Exact(value) = known { Some(value) } else { None }
}

fn result_of(call: &Expr, scan: &Scan) -> Option<ArrayRef> {
    let rows = exactly(scan.source.row_count())?;
    let statistics = |operand: &Expr| {
        let (_, position) =
            scan.columns.iter().find(|(own, _)| Some(own) == operand.as_column())?;
        Some(scan.source.column_statistics(*position))
    };
    let count = |rows: usize| array_of([Some(rows as i64)]);
    let result = match (call.plain_aggregate()?, &call.args[..]) {
        ("count", []) => count(rows),
        ("count", [operand]) => count(rows.checked_sub(exactly(statistics(operand)?.null_count)?)?),
        ("min", [operand]) => exactly(statistics(operand)?.min_value)?.to_array().ok()?,
        ("max", [operand]) => exactly(statistics(operand)?.max_value)?.to_array().ok()?,
        _ => return None,
    };
    (*result.data_type() == call.ty.storage()).then_some(result)
}
