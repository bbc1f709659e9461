//! Reads rows by their numbers, from a table that can: the rows after an OFFSET, and the winners of
//! a top-k. That is first run on its keys alone, so the other columns are read only where they have
//! a winner.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::UInt32Array;

use super::{Compiler, Stream, limited, wanting};
use crate::Result;
use crate::data::{Batch, Element, Type};
use crate::pipeline::{Pipeline, Run, source_of};
use crate::plan::{
    Column, ColumnSet, Expr, Layout, Plan, RowChoice, Scan, ScanRequest, SortKey, TableSource, Top,
};

/// More winners than this are in every page.
const MOST_WINNERS: usize = 10_000;

/// To save a single column does not pay for a second scan, unless the sort holds this many rows.
const MANY_HELD_ROWS: usize = 1_000;

impl Compiler {
    /// The rows of `plan`, if it is a limit or a top-k whose rows are worth fetching by number.
    pub(super) fn fetched(&mut self, plan: &Plan, wanted: &ColumnSet) -> Result<Option<Stream>> {
        match plan {
            Plan::Limit { input, offset, count } => match &**input {
                Plan::Scan(scan) if scan.conditions.is_empty() && scan.source.numbers_rows() => {
                    let (mut request, layout) = self.scan_request(scan, wanted)?;
                    let end = count.map_or(usize::MAX, |count| offset.saturating_add(count));
                    let given = *offset..end;
                    request.rows = RowChoice::Only(vec![given]);
                    let batches = self.scanning(scan, request);
                    Ok(Some(self.metered(input, Stream { batches, layout })))
                }
                sort => self.top_rows(sort, *offset, *count, wanted),
            },
            sort => self.top_rows(sort, 0, None, wanted),
        }
    }

    /// `None` unless `sort` is a top-k of a scan, or of maps of one.
    fn top_rows(
        &mut self,
        sort: &Plan,
        offset: usize,
        count: Option<usize>,
        wanted: &ColumnSet,
    ) -> Result<Option<Stream>> {
        let Plan::Sort { input, keys, limit: Some(top) } = sort else { return Ok(None) };
        let mapped = input.as_mapped_scan().filter(|(_, scan, _)| scan.source.numbers_rows());
        let Some((scan_node, scan, definitions)) = mapped else { return Ok(None) };
        let of_the_scan = |mut expr: Expr| {
            expr.substitute(&definitions);
            expr
        };
        let key_of_the_scan =
            |key: &SortKey| SortKey { expr: of_the_scan(key.expr.clone()), ..*key };
        let keys = Vec::from_iter(keys.iter().map(key_of_the_scan));
        let mut columns = input.columns();
        columns.retain(|column| wanted.contains(&column.id));
        let exprs = Vec::from_iter(columns.iter().map(|column| of_the_scan(column.expr())));

        let of_keys = wanting(&ColumnSet::default(), keys.iter().map(|key| &key.expr));
        let early = wanting(&of_keys, &scan.conditions);
        let fetched = wanting(&ColumnSet::default(), &exprs);
        let least_saved = if top.count < MANY_HELD_ROWS { 2 } else { 1 };
        let is_worth_it = fetched.difference(&early).count() >= least_saved
            && top.count.saturating_sub(offset) <= MOST_WINNERS
            && (top.count as f64) < scan.source.estimated_rows() / 2.0;
        if !is_worth_it {
            return Ok(None);
        }

        let numbers = self.winners(scan_node, scan, &early, &of_keys, &keys, top)?;
        let numbers = limited(&numbers, offset, count);
        let (read, positions): (Vec<Column>, Vec<usize>) =
            scan.columns.iter().filter(|(column, _)| fetched.contains(&column.id)).cloned().unzip();
        let layout = Layout::new(read);
        let fetch = Fetch {
            source: scan.source.clone(),
            positions,
            types: layout.types(),
            batch_rows: self.batch_rows,
        };
        let batches = numbers.above(move |numbers, run| {
            let rows = fetch.rows(numbers, run)?;
            Ok(source_of(rows.split(fetch.batch_rows), |batch| Ok([Ok(batch)])))
        });
        let batches = self.computing(&Stream { batches, layout }, &exprs)?;
        Ok(Some(Stream { batches, layout: Layout::new(columns) }))
    }

    /// The numbers of the `top` rows of `scan`, in their order. Only its `early` columns are read.
    fn winners(
        &mut self,
        scan_node: &Plan,
        scan: &Scan,
        early: &ColumnSet,
        read_by_keys: &ColumnSet,
        keys: &[SortKey],
        top: &Top,
    ) -> Result<Pipeline<Batch>> {
        let mut narrow = scan.clone();
        narrow.columns.retain(|(column, _)| early.contains(&column.id));
        let (mut request, mut layout) = self.scan_request(&narrow, read_by_keys)?;
        request.rows = RowChoice::Numbered;
        let number = Column::new("row", Type::BigInt);
        layout.columns.push(number.clone());
        let scanned =
            Stream { batches: self.scanning(scan, request), layout: Layout::new(layout.columns) };
        let scanned = self.metered(scan_node, scanned);
        Ok(self.sorted(scanned, keys, Some(top), &ColumnSet::from_iter([number.id]))?.batches)
    }
}

struct Fetch {
    source: Arc<dyn TableSource>,
    positions: Vec<usize>,
    types: Vec<Type>,
    batch_rows: usize,
}

impl Fetch {
    /// The rows with these `numbers`, in that order.
    fn rows(&self, numbers: &Pipeline<Batch>, run: &Run) -> Result<Batch> {
        let numbers = all_of(numbers, &[Type::BigInt], run)?;
        let numbers = i64::reader(&numbers.columns[0]);
        let mut ascending = numbers.to_vec();
        ascending.sort_unstable();
        let as_range =
            |run: &[i64]| -> Range<usize> { run[0] as usize..run[0] as usize + run.len() };
        let runs = ascending.chunk_by(|a, b| a + 1 == *b).map(as_range).collect();
        let request = ScanRequest {
            rows: RowChoice::Only(runs),
            ..ScanRequest::of(self.positions.clone(), self.batch_rows)
        };
        let rows = all_of(&self.source.clone().scan(request), &self.types, run)?;
        let place = |number| ascending.partition_point(|other| other < number) as u32;
        rows.take(&UInt32Array::from_iter_values(numbers.iter().map(place)))
    }
}

fn all_of(batches: &Pipeline<Batch>, types: &[Type], run: &Run) -> Result<Batch> {
    let mut memory = run.reserve("sort");
    let mut all = Vec::new();
    for batch in batches.map(Batch::compact).into_iter_in(run) {
        memory.grow(all.push_mut(batch?).bytes())?;
    }
    Batch::concat(&all, types)
}
