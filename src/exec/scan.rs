//! Scans and filters: says which columns to build and which rows to drop.

use std::sync::Arc;

use super::coding::Coding;
use super::{Compiler, Stream, kept, wanting};
use crate::Result;
use crate::data::Batch;
use crate::eval::{AdaptiveFilter, DynamicFilter, Evaluator};
use crate::pipeline::Pipeline;
use crate::plan::{
    Check, ColumnSet, DynamicFilterName, Expr, ExprKind, Layout, Plan, Scan, ScanFilter,
    ScanRequest,
};

/// Each condition narrows the rows for the next, at a cost for each column already built. Past this
/// many, the rest are checked together.
const MOST_STEPS: usize = 16;

impl Compiler {
    pub(super) fn scan(
        &mut self,
        scan: &Scan,
        wanted: &ColumnSet,
        coding: &Coding,
    ) -> Result<Stream> {
        let (mut request, layout) = self.scan_request(scan, wanted)?;
        let coding = coding.below_filter(&scan.conditions, wanted);
        let coded = scan.columns.iter().filter(|(column, _)| coding.allows(column.id));
        request.may_be_coded = coded.map(|(_, position)| *position).collect();
        Ok(Stream { batches: self.scanning(scan, request), layout })
    }

    pub(super) fn scanning(&self, scan: &Scan, mut request: ScanRequest) -> Pipeline<Batch> {
        request.pass = Some(self.progress.expect(scan.source.estimated_rows()));
        self.scans.watching(scan, scan.source.clone().scan(request))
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
        coding: &Coding,
    ) -> Result<Stream> {
        let coding = coding.below_filter(conditions, wanted);
        let input = self.compile_coded(input, &wanting(wanted, conditions), &coding)?;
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
        let request = ScanRequest { filters, output, ..ScanRequest::of(columns, self.batch_rows) };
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
