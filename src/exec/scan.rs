//! Scans and filters: says which columns to build and which rows to drop.

use std::sync::Arc;

use super::{Compiler, Stream, kept, wanting};
use crate::Result;
use crate::eval::{AdaptiveFilter, DynamicFilter, Evaluator};
use crate::plan::{
    Check, ColumnSet, DynamicFilterName, Expr, ExprKind, Layout, Plan, Scan, ScanFilter,
    ScanRequest,
};

/// Each condition narrows the rows for the next, at a cost for each column already built. Past this
/// many, the rest are checked together.
const MOST_STEPS: usize = 16;

impl Compiler {
    pub(super) fn scan(&mut self, scan: &Scan, wanted: &ColumnSet) -> Result<Stream> {
        let (mut request, layout) = self.scan_request(scan, wanted)?;
        request.pass = Some(self.progress.expect(scan.source.estimated_rows()));
        let batches = scan.source.clone().scan(request);
        Ok(Stream { batches: self.scans.watching(scan, batches), layout })
    }

    pub fn scan_request(
        &mut self,
        scan: &Scan,
        wanted: &ColumnSet,
    ) -> Result<(ScanRequest, Layout)> {
        let (used, positions) = scan.columns.iter().cloned().unzip();
        let (request, layout) =
            self.request(&Layout::new(used), positions, &scan.conditions, wanted)?;
        Ok((ScanRequest { limit: scan.limit, ..request }, layout))
    }

    pub(super) fn filter(
        &mut self,
        input: &Plan,
        conditions: &[Expr],
        wanted: &ColumnSet,
    ) -> Result<Stream> {
        let input = self.compile(input, &wanting(wanted, conditions))?;
        let positions = (0..input.layout.columns.len()).collect();
        let (request, layout) = self.request(&input.layout, positions, conditions, wanted)?;
        let batches = input.batches.step(move |batch| {
            request.assemble_whole(batch.rows, |column| Ok(batch.columns[column].clone()))
        });
        Ok(Stream { batches, layout })
    }

    /// The dynamic filter that the node which sets it and the scans which ask it share.
    pub(super) fn dynamic_filter(&mut self, name: &DynamicFilterName) -> Arc<DynamicFilter> {
        self.dynamic_filters.entry(name.id).or_default().clone()
    }

    /// The request for the `used` columns, which are at `columns` in their source, and the layout
    /// of what it gives.
    fn request(
        &mut self,
        used: &Layout,
        columns: Vec<usize>,
        conditions: &[Expr],
        wanted: &ColumnSet,
    ) -> Result<(ScanRequest, Layout)> {
        let filter = |conditions: Vec<Expr>| {
            let layout = Layout::read_by(&conditions);
            let expr = Expr::all(conditions);
            let check: Arc<dyn Check> = match &expr.kind {
                ExprKind::DynamicFilter(asked) => {
                    let shared = self.dynamic_filter(&asked.name);
                    Arc::new(AdaptiveFilter::new(shared, asked.is_mandatory))
                }
                _ => Arc::new(Evaluator::new(&expr, &layout, &self.environment)?),
            };
            let inputs = used.positions(&layout.columns)?;
            Ok(ScanFilter { inputs, check, expr: expr.into(), layout: layout.into() })
        };
        let filters = steps(conditions).into_iter().map(filter).collect::<Result<_>>()?;
        let (given, output) = kept(used, wanted);
        let request = ScanRequest {
            columns,
            filters,
            output,
            limit: None,
            batch_rows: self.batch_rows,
            pass: None,
        };
        Ok((request, Layout::new(given)))
    }
}

/// Neighbouring conditions on the same columns, such as the two ends of a range, are one step. A
/// dynamic filter is a step of its own.
fn steps(conditions: &[Expr]) -> Vec<Vec<Expr>> {
    let (dynamic_filters, conditions): (Vec<&Expr>, Vec<&Expr>) = conditions
        .iter()
        .partition(|condition| matches!(condition.kind, ExprKind::DynamicFilter(_)));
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
    steps.extend(dynamic_filters.into_iter().map(|dynamic_filter| vec![dynamic_filter.clone()]));
    steps
}
