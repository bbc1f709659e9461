//! ORDER BY with LIMIT, and the first few rows of each partition.
//!
//! Each partition keeps its rows in order. If its input is only ever added to, it keeps only the
//! top rows. A change that comes after the last top row costs one comparison or one insertion.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::entry::Entry;
use super::operator::{Message, Operator, Tables, column_of_numbers};
use crate::Result;
use crate::data::{Batch, Change, Encoded, KeyCodec, RowCodec};
use crate::eval::Evaluator;
use crate::pipeline::Run;

/// From the one that lets the most rows in to the one that lets the fewest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ranking {
    Dense,
    Rank,
    RowNumber,
}

/// Some expressions, as bytes that order as their values do.
pub(crate) struct Keys {
    pub values: Vec<Evaluator>,
    pub codec: KeyCodec,
}

impl Keys {
    pub fn of(&self, rows: &Batch) -> Result<Encoded> {
        self.codec.encode(&Batch::new(Evaluator::arrays(&self.values, rows)?, rows.rows))
    }
}

pub(super) struct TopKSpec {
    pub partition_by: Keys,
    pub order_by: Keys,
    pub rows: RowCodec,
    /// The columns that are added, and a codec for the rows with them.
    pub rankings: Vec<Ranking>,
    pub output: RowCodec,
    /// How many top rows are not given.
    pub offset: usize,
    pub last_rank: usize,
    pub retracts: bool,
}

pub(super) struct TopK {
    spec: TopKSpec,
    partitions: HashMap<Box<[u8]>, Partition>,
    /// Rows that tie keep the order in which they came, unless they can be taken back.
    arrivals: u64,
    bytes: usize,
}

#[derive(Default)]
struct Partition {
    /// Each with its arrival, and how many times it is there.
    rows: BTreeMap<Place, usize>,
    /// The last top row, if there is no room for a row after it.
    last: Option<Entry>,
}

#[derive(Clone, PartialEq, Eq)]
struct Place(Entry, u64);

impl Ord for Place {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (self.0.key(), self.1, self.0.row()).cmp(&(other.0.key(), other.1, other.0.row()))
    }
}

impl PartialOrd for Place {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

/// A row, and its rank by each [`Ranking`].
type TopRow = (Entry, [usize; 3]);

impl TopKSpec {
    fn deciding(&self) -> usize {
        *self.rankings.iter().min().unwrap_or(&Ranking::RowNumber) as usize
    }

    fn top_rows(&self, partition: &Partition) -> Vec<TopRow> {
        let each =
            partition.rows.iter().flat_map(|(place, count)| std::iter::repeat_n(&place.0, *count));
        let ranked =
            each.scan((None, [0; 3]), |(previous, [dense, rank, number]), entry: &Entry| {
                *number += 1;
                if previous.replace(entry.key()) != Some(entry.key()) {
                    *dense += 1;
                    *rank = *number;
                }
                Some((entry.clone(), [*dense, *rank, *number]))
            });
        ranked.take_while(|(_, ranks)| ranks[self.deciding()] <= self.last_rank).collect()
    }

    fn batch(&self, top_rows: &[TopRow]) -> Result<Batch> {
        let mut batch = self.rows.decode(top_rows.iter().map(|(entry, _)| entry.row()))?;
        let ranks = |ranking: &Ranking| {
            column_of_numbers(top_rows.iter().map(|(_, ranks)| ranks[*ranking as usize] as i64))
        };
        batch.columns.extend(self.rankings.iter().map(ranks));
        Ok(batch)
    }
}

impl TopK {
    pub fn new(spec: TopKSpec) -> Self {
        Self { spec, partitions: HashMap::default(), arrivals: 0, bytes: 0 }
    }

    /// Notes in `touched` each partition whose top rows may change, and which they were.
    fn apply(
        &mut self,
        rows: &Batch,
        is_added: bool,
        touched: &mut BTreeMap<Box<[u8]>, Vec<TopRow>>,
    ) -> Result<()> {
        let spec = &self.spec;
        let partitions = spec.partition_by.of(rows)?;
        let keys = spec.order_by.of(rows)?;
        let encoded = spec.rows.encode(rows)?;
        for ((name, key), row) in partitions.iter().zip(keys.iter()).zip(encoded.iter()) {
            let partition = match self.partitions.get_mut(name) {
                Some(known) => known,
                None => self.partitions.entry(name.into()).or_default(),
            };
            let is_plain_tie = |last: &Entry| {
                !spec.retracts
                    && spec.deciding() == Ranking::RowNumber as usize
                    && key == last.key()
            };
            let is_behind =
                partition.last.as_ref().is_some_and(|last| key > last.key() || is_plain_tie(last));
            if is_behind && !spec.retracts {
                continue;
            }
            if !is_behind && !touched.contains_key(name) {
                touched.insert(name.into(), spec.top_rows(partition));
            }
            self.arrivals += u64::from(!spec.retracts);
            let place = Place(Entry::new(key, row), self.arrivals);
            if is_added {
                self.bytes += place.0.bytes();
                *partition.rows.entry(place).or_default() += 1;
            } else if let Some(count) = partition.rows.get_mut(&place) {
                self.bytes -= place.0.bytes();
                *count -= 1;
                if *count == 0 {
                    partition.rows.remove(&place);
                }
            }
        }
        Ok(())
    }

    fn change(&mut self, change: &Change) -> Result<Change> {
        let mut touched = BTreeMap::new();
        self.apply(&change.added, true, &mut touched)?;
        self.apply(&change.removed, false, &mut touched)?;
        let spec = &self.spec;
        let mut added = Vec::new();
        let mut removed = Vec::new();
        for (name, old) in touched {
            let Some(partition) = self.partitions.get_mut(&name) else { continue };
            let new = spec.top_rows(partition);
            while !spec.retracts && partition.rows.len() > new.len() {
                self.bytes -= partition.rows.pop_last().map_or(0, |(place, _)| place.0.bytes());
            }
            let is_full = |(_, [dense, _, number]): &&TopRow| {
                spec.last_rank
                    <= if spec.deciding() == Ranking::Dense as usize { *dense } else { *number }
            };
            partition.last = new.last().filter(is_full).map(|(entry, _)| entry.clone());
            if partition.rows.is_empty() {
                self.partitions.remove(&name);
            }
            removed.extend(old.into_iter().skip(spec.offset));
            added.extend(new.into_iter().skip(spec.offset));
        }
        Change { added: spec.batch(&added)?, removed: spec.batch(&removed)? }
            .consolidated(&spec.output)
    }
}

impl Operator for TopK {
    fn step(&mut self, inputs: &[Message], _: &Run) -> Result<Change> {
        self.change(&inputs[0].change)
    }

    fn save(&self, tables: &mut Vec<Batch>) -> Result<()> {
        let rows = self.partitions.values().flat_map(|partition| &partition.rows);
        let each = rows.flat_map(|(place, count)| std::iter::repeat_n(place.0.row(), *count));
        self.spec.rows.decode(each).map(|rows| tables.push(rows))
    }

    fn load(&mut self, tables: &mut Tables, _: &Run) -> Result<()> {
        tables.check_order()?;
        self.change(&Change::adding(tables.take_rows(0)?)).map(drop)
    }

    fn bytes(&self) -> usize {
        self.bytes + self.partitions.capacity() * size_of::<(Box<[u8]>, Partition)>()
    }
}
