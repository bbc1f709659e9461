//! An aggregate over tumbling or hopping windows, which keeps no rows.
//!
//! Each row is accumulated once, into its pane. When a window is over, the panes that enter it are
//! combined into a running total and those that leave are deducted. If some aggregate has no
//! `deduct`, the window's panes are combined afresh.

use std::collections::{BTreeMap, VecDeque, btree_map};

use arrow::buffer::BooleanBuffer;

use super::{Frontier, by_time};
use crate::Result;
use crate::data::{Batch, Change, Element, Type};
use crate::exec::{Grouping, Table};
use crate::functions::calendar::hopping::Hopping;
use crate::pipeline::Run;
use crate::stream::aggregate::{CallName, Widening};
use crate::stream::operator::{Message, Operator, Tables, column_of_numbers, table_of_numbers};

/// A total with fewer empty groups is not built anew.
const FEWEST_FREED: usize = if cfg!(debug_assertions) { 2 } else { 1024 };

pub(in crate::stream) struct PaneSpec {
    pub hopping: Hopping,
    /// Its last call counts the rows. Its batches have the time as a further column.
    pub grouping: Grouping,
    pub names: Vec<CallName>,
    pub watermark: Frontier,
    /// Of what it gives: the keys, the results, and the start and the end of the window.
    pub types: Vec<Type>,
}

pub(in crate::stream) struct PaneAggregate {
    spec: PaneSpec,
    can_deduct: bool,
    /// By their starts, the panes that are in no finished window yet.
    open: BTreeMap<i64, Table>,
    /// The saved panes of the last finished window, and what they add up to.
    within: VecDeque<(i64, Batch)>,
    total: Option<Table>,
    last_end: i64,
    rows_seen: i64,
}

impl PaneAggregate {
    pub fn new(spec: PaneSpec) -> Self {
        let can_deduct = spec.grouping.calls.iter().all(|call| call.aggregation.can_deduct());
        Self {
            spec,
            can_deduct,
            open: BTreeMap::new(),
            within: VecDeque::new(),
            total: None,
            last_end: 0,
            rows_seen: 0,
        }
    }

    fn table(&self, run: &Run) -> Result<Table> {
        Table::new(&self.spec.grouping, 0, run)
    }

    /// A saved pane has its keys, and then states of these `widths` for the calls.
    fn take_pane(&self, tables: &mut Tables, widths: &[i64]) -> Result<Batch> {
        let saved = tables.take()?;
        let Some((of_keys, of_calls)) = tables.retypings.split_first() else { return Ok(saved) };
        let (keys, mut rest) = saved.columns.split_at(of_keys.old.len());
        let mut pane = of_keys.rows(&Batch::new(keys.to_vec(), saved.rows))?;
        for (number, call) in self.spec.grouping.calls.iter().enumerate() {
            let states;
            (states, rest) = rest.split_at(widths[number] as usize);
            match Widening::new(self.spec.names[number], &call.aggregation, of_calls.get(number)) {
                Some(widening) => pane.columns.extend(widening.states(states, saved.rows)?),
                None => pane.columns.extend_from_slice(states),
            }
        }
        Ok(pane)
    }

    /// The rows of a window, from the `results` of its table.
    fn window(&self, results: Batch, end: i64) -> Result<Batch> {
        let counts = i64::reader(&results.columns[results.columns.len() - 1]);
        let mut rows =
            results.filter(&BooleanBuffer::collect_bool(results.rows, |row| counts[row] > 0))?;
        let edge = |time| column_of_numbers(std::iter::repeat_n(time, rows.rows));
        rows.columns.extend([edge(end - self.spec.hopping.size), edge(end)]);
        Ok(rows)
    }

    /// Gives the rows of each window that ends by `time`.
    fn finish_until(&mut self, time: i64, out: &mut Vec<Batch>, run: &Run) -> Result<()> {
        let hopping @ Hopping { slide, size } = self.spec.hopping;
        loop {
            run.check()?;
            let end = match self.open.first_key_value() {
                _ if !self.within.is_empty() => self.last_end + slide,
                Some((&pane, _)) => hopping.first_end(pane),
                None => return Ok(()),
            };
            if end > time {
                return Ok(());
            }
            let results = match (slide == size).then(|| self.open.pop_first()).flatten() {
                Some((_, only)) => only.finish()?,
                None => self.slide_to(end, run)?,
            };
            out.push(self.window(results, end)?);
        }
    }

    /// The results of the hopping window with this `end`.
    fn slide_to(&mut self, end: i64, run: &Run) -> Result<Batch> {
        let start = end - self.spec.hopping.size;
        let pane_groups: usize = self.within.iter().map(|(_, pane)| pane.rows).sum();
        let mut total = self.total.take().filter(|total| {
            self.can_deduct && total.groups.len() <= 2 * pane_groups + FEWEST_FREED
        });
        while let Some((_, leaving)) = self.within.pop_front_if(|(pane, _)| *pane < start) {
            total.iter_mut().try_for_each(|total| total.deduct(&leaving))?;
        }
        let combined = if total.is_some() { self.within.len() } else { 0 };
        // Where the slide is longer than the size, a pane may be in no window.
        for (pane, table) in
            self.open.extract_if(..end, |_, _| true).filter(|(pane, _)| *pane >= start)
        {
            self.within.push_back((pane, table.save()?.0));
        }
        let mut total = total.map_or_else(|| self.table(run), Ok)?;
        self.within.iter().skip(combined).try_for_each(|(_, entering)| total.combine(entering))?;
        self.last_end = end;
        self.total.insert(total).export()
    }
}

impl Operator for PaneAggregate {
    fn step(&mut self, inputs: &[Message], run: &Run) -> Result<Change> {
        let mut rows = inputs[0].change.added.clone();
        let length = self.spec.hopping.pane();
        let mut pane = 0..0;
        let times = rows.columns.remove(rows.columns.len() - 1);
        let panes = Vec::from_iter(i64::reader(&times).iter().map(|time| {
            if !pane.contains(time) {
                pane.start = time - time.rem_euclid(length);
                pane.end = pane.start + length;
            }
            pane.start
        }));
        let first = self.rows_seen;
        self.rows_seen += rows.rows as i64;
        rows.columns.extend(
            self.spec.grouping.reads_order.then(|| column_of_numbers(first..self.rows_seen)),
        );

        let watermark = self.spec.watermark.now();
        let mut out = Vec::new();
        for (pane, rows) in by_time(&rows, &panes)? {
            // Earlier windows go first, so a long backlog never has all its panes open at once.
            self.finish_until(watermark.min(pane), &mut out, run)?;
            let table = match self.open.entry(pane) {
                btree_map::Entry::Occupied(open) => open.into_mut(),
                btree_map::Entry::Vacant(new) => {
                    new.insert(Table::new(&self.spec.grouping, 0, run)?)
                }
            };
            table.accumulate(&self.spec.grouping, &rows)?;
        }
        self.finish_until(watermark, &mut out, run)?;
        Batch::concat(&out, &self.spec.types).map(Change::adding)
    }

    fn save(&self, tables: &mut Vec<Batch>) -> Result<()> {
        let calls = self.spec.grouping.calls.iter();
        let widths = calls.map(|call| Ok(call.aggregation.empty_groups(0).save()?.len() as i64));
        tables.push(table_of_numbers(widths.collect::<Result<Vec<_>>>()?));
        tables.extend([self.last_end, self.rows_seen].map(|number| table_of_numbers([number])));
        tables.push(table_of_numbers(self.within.iter().map(|(pane, _)| *pane)));
        tables.extend(self.within.iter().map(|(_, saved)| saved.clone()));
        tables.push(table_of_numbers(self.open.keys().copied()));
        self.open.values().try_for_each(|table| table.snapshot().map(|saved| tables.push(saved)))
    }

    fn load(&mut self, tables: &mut Tables, run: &Run) -> Result<()> {
        let widths = if tables.is_format_1 { Vec::new() } else { tables.numbers()? };
        self.last_end = tables.number()?;
        self.rows_seen = tables.number()?;
        for pane in tables.numbers()? {
            self.within.push_back((pane, self.take_pane(tables, &widths)?));
        }
        for pane in tables.numbers()? {
            let mut table = self.table(run)?;
            table.combine(&self.take_pane(tables, &widths)?)?;
            self.open.insert(pane, table);
        }
        Ok(())
    }

    /// The tables count their own.
    fn bytes(&self) -> usize {
        self.within.iter().map(|(_, saved)| saved.bytes()).sum()
    }
}
