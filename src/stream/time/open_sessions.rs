//! Sessions that are never over. A row may lengthen one, join two or, if it is taken back, split
//! one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use super::SessionSpec;
use crate::Result;
use crate::data::{Batch, Change, Element, RowCodec};
use crate::pipeline::Run;
use crate::stream::entry::Entry;
use crate::stream::operator::{Message, Operator, Tables, column_of_numbers};

/// A partition's key, and a time.
type Moment = (Arc<[u8]>, i64);

/// Gives each row with the start and the end of its session. Each row has a time.
pub(in crate::stream) struct OpenSessions {
    spec: SessionSpec,
    output: RowCodec,
    rows: BTreeMap<Moment, Vec<Entry>>,
    bytes: usize,
}

impl OpenSessions {
    pub fn new(spec: SessionSpec, output: RowCodec) -> Self {
        Self { spec, output, rows: BTreeMap::new(), bytes: 0 }
    }

    fn placed(&self, rows: &Batch) -> Result<Vec<(Moment, Entry)>> {
        let keys = self.spec.partition_by.of(rows)?;
        let encoded = self.spec.rows.encode(rows)?;
        let times = i64::reader(&rows.columns[self.spec.time]).iter().enumerate();
        let placed = |(row, &time): (usize, &i64)| {
            ((keys.get(row).into(), time), Entry::new(&[], encoded.get(row)))
        };
        Ok(times.map(placed).collect())
    }

    fn add(&mut self, rows: Vec<(Moment, Entry)>) {
        for (moment, row) in rows {
            self.bytes += row.bytes() + moment.0.len();
            self.rows.entry(moment).or_default().push(row);
        }
    }

    fn remove(&mut self, rows: Vec<(Moment, Entry)>) {
        for (moment, row) in rows {
            let Some(held) = self.rows.get_mut(&moment) else { continue };
            let Some(place) = held.iter().rposition(|own| *own == row) else { continue };
            self.bytes -= held.remove(place).bytes() + moment.0.len();
            if held.is_empty() {
                self.rows.remove(&moment);
            }
        }
    }

    /// The last of `moments`, which lead away from `seed`, that is in its session.
    fn edge<'a>(&self, seed: &'a Moment, moments: impl Iterator<Item = &'a Moment>) -> &'a Moment {
        let mut edge = seed;
        for next in moments {
            if next.0 != edge.0 || next.1.abs_diff(edge.1) > self.spec.gap as u64 {
                break;
            }
            edge = next;
        }
        edge
    }

    /// The rows of each session that has one within the gap of a `touched` moment.
    fn sessions_near(&self, touched: &BTreeSet<Moment>) -> Result<Batch> {
        let gap = self.spec.gap;
        let mut found = Vec::new();
        let mut done: Option<&Moment> = None;
        for (key, time) in touched {
            let earliest = (key.clone(), time.saturating_sub(gap));
            loop {
                let start =
                    done.filter(|done| **done >= earliest).map_or(Included(&earliest), Excluded);
                let next = self.rows.range::<Moment, _>((start, Unbounded)).next();
                let is_near = |seed: &&Moment| seed.0 == *key && seed.1 <= time.saturating_add(gap);
                let Some(seed) = next.map(|(seed, _)| seed).filter(is_near) else { break };
                let first = self.edge(seed, self.rows.range(..seed).rev().map(|(it, _)| it));
                let last = self.edge(seed, self.rows.range(seed..).map(|(it, _)| it));
                let rows = self.rows.range(first..=last).flat_map(|(_, rows)| rows);
                found.extend(rows.map(|row| (row, [first.1, last.1 + gap])));
                done = Some(last);
            }
        }
        let mut rows = self.spec.rows.decode(found.iter().map(|(row, _)| row.row()))?;
        let edge = |edge: usize| column_of_numbers(found.iter().map(|(_, edges)| edges[edge]));
        rows.columns.extend([edge(0), edge(1)]);
        Ok(rows)
    }
}

impl Operator for OpenSessions {
    fn step(&mut self, inputs: &[Message], _: &Run) -> Result<Change> {
        let added = self.placed(&inputs[0].change.added)?;
        let removed = self.placed(&inputs[0].change.removed)?;
        let touched = added.iter().chain(&removed).map(|(moment, _)| moment.clone()).collect();
        let before = self.sessions_near(&touched)?;
        self.add(added);
        self.remove(removed);
        Change { added: self.sessions_near(&touched)?, removed: before }.consolidated(&self.output)
    }

    fn save(&self, tables: &mut Vec<Batch>) -> Result<()> {
        let rows = self.rows.values().flatten().map(Entry::row);
        self.spec.rows.decode(rows).map(|rows| tables.push(rows))
    }

    fn load(&mut self, tables: &mut Tables, _: &Run) -> Result<()> {
        let rows = self.placed(&tables.take_rows(0)?)?;
        self.add(rows);
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}
