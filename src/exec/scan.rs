//! Tells a source which columns to build and which rows to drop.

use super::{Compiler, Stream, kept};
use crate::Result;
use crate::plan::{ColumnSet, Evaluator, Expr, Layout, Scan, ScanFilter, ScanRequest};

/// Each condition narrows the rows for the next, at a cost for each column already built. Past this
/// many, the rest are checked together.
const MOST_STEPS: usize = 16;

impl Compiler {
    pub(super) fn scan(&self, scan: &Scan, wanted: &ColumnSet) -> Result<Stream> {
        let (used, columns) = scan.columns.iter().cloned().unzip();
        let used = Layout::new(used);
        let filter = |conditions: Vec<Expr>| {
            let (layout, expr) = (Layout::read_by(&conditions), Expr::all(conditions));
            Ok(ScanFilter {
                inputs: used.positions(&layout.columns)?,
                condition: Evaluator::new(&expr, &layout, &self.environment)?.into(),
                expr: expr.into(),
                layout: layout.into(),
            })
        };
        let filters = steps(&scan.conditions).into_iter().map(filter).collect::<Result<_>>()?;
        let (given, output) = kept(&used, wanted);
        let request = ScanRequest { columns, filters, output, batch_rows: self.batch_rows };
        Ok(Stream { batches: scan.source.clone().scan(request), layout: Layout::new(given) })
    }
}

/// Neighbouring conditions on the same columns, such as the two ends of a range, are one step.
fn steps(conditions: &[Expr]) -> Vec<Vec<Expr>> {
    let mut steps: Vec<Vec<Expr>> = Vec::new();
    for condition in conditions {
        let is_full = steps.len() == MOST_STEPS;
        match steps.last_mut() {
            Some(step) if is_full || step[0].column_ids().eq(condition.column_ids()) => {
                step.push(condition.clone())
            }
            _ => steps.push(vec![condition.clone()]),
        }
    }
    steps
}
