//! Keeps the rows of each open session, and gives them when no row can extend it any more.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Frontier;
use crate::Result;
use crate::data::{Batch, Change, Element, RowCodec};
use crate::pipeline::Run;
use crate::stream::entry::Entry;
use crate::stream::operator::{Message, Operator, Tables, column_of_numbers};
use crate::stream::top_k::Keys;

pub(in crate::stream) struct SessionSpec {
    pub time: usize,
    pub partition_by: Keys,
    pub gap: i64,
    pub rows: RowCodec,
}

/// A partition's key, and the start of a session.
type Name = (Arc<[u8]>, i64);

struct Session {
    end: i64,
    /// Each with its time and its place in the input.
    rows: Vec<((i64, u64), Entry)>,
}

/// Gives each row with the start and the end of its session.
pub(in crate::stream) struct Sessions {
    spec: SessionSpec,
    watermark: Frontier,
    open: BTreeMap<Name, Session>,
    by_end: BTreeSet<(i64, Name)>,
    rows_seen: u64,
    bytes: usize,
}

impl Sessions {
    pub fn new(spec: SessionSpec, watermark: Frontier) -> Self {
        Self {
            spec,
            watermark,
            open: BTreeMap::new(),
            by_end: BTreeSet::new(),
            rows_seen: 0,
            bytes: 0,
        }
    }

    /// A row is a session of its own, and swallows those that it touches.
    fn add(&mut self, key: Arc<[u8]>, time: i64, row: Entry) {
        self.rows_seen += 1;
        self.bytes += row.bytes();
        let mut start = time;
        let mut merged =
            Session { end: time + self.spec.gap, rows: vec![((time, self.rows_seen), row)] };
        let near = (key.clone(), i64::MIN)..=(key.clone(), time + self.spec.gap);
        while let Some((name, _)) =
            self.open.range(near.clone()).next_back().filter(|(_, other)| other.end >= time)
            && let Some((name, mut other)) = self.open.remove_entry(&name.clone())
        {
            start = start.min(name.1);
            merged.end = merged.end.max(other.end);
            self.by_end.remove(&(other.end, name));
            if other.rows.len() > merged.rows.len() {
                std::mem::swap(&mut other.rows, &mut merged.rows);
            }
            merged.rows.append(&mut other.rows);
        }
        self.by_end.insert((merged.end, (key.clone(), start)));
        self.open.insert((key, start), merged);
    }

    fn keep(&mut self, rows: &Batch) -> Result<()> {
        let keys = self.spec.partition_by.of(rows)?;
        let encoded = self.spec.rows.encode(rows)?;
        for (row, &time) in i64::reader(&rows.columns[self.spec.time]).iter().enumerate() {
            self.add(keys.get(row).into(), time, Entry::new(&[], encoded.get(row)));
        }
        Ok(())
    }
}

impl Operator for Sessions {
    fn step(&mut self, inputs: &[Message], _: &Run) -> Result<Change> {
        self.keep(&inputs[0].change.added)?;
        // A row at the very end of a session would still join it.
        let watermark = self.watermark.now();
        let mut over = Vec::new();
        while self.by_end.first().is_some_and(|(end, _)| *end < watermark)
            && let Some((end, name)) = self.by_end.pop_first()
        {
            let mut rows = self.open.remove(&name).map_or(Vec::new(), |session| session.rows);
            rows.sort_unstable_by_key(|(place, _)| *place);
            over.extend(rows.into_iter().map(|(_, row)| (row, [name.1, end])));
        }
        self.bytes -= over.iter().map(|(row, _)| row.bytes()).sum::<usize>();
        let mut rows = self.spec.rows.decode(over.iter().map(|(row, _)| row.row()))?;
        rows.columns.extend(
            [0, 1].map(|edge| column_of_numbers(over.iter().map(|(_, edges)| edges[edge]))),
        );
        Ok(Change::adding(rows))
    }

    fn save(&self, tables: &mut Vec<Batch>) -> Result<()> {
        let mut rows = Vec::from_iter(self.open.values().flat_map(|session| &session.rows));
        rows.sort_unstable_by_key(|(place, _)| *place);
        self.spec.rows.decode(rows.iter().map(|(_, row)| row.row())).map(|rows| tables.push(rows))
    }

    fn load(&mut self, tables: &mut Tables, _: &Run) -> Result<()> {
        self.keep(&tables.take_rows(0)?)
    }

    fn bytes(&self) -> usize {
        self.bytes + self.open.len() * 2 * size_of::<(Name, Session)>()
    }
}
