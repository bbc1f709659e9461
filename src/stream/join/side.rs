//! The rows that one side of a standing join keeps.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, btree_map};
use std::ops::Bound;

use arrow::array::Array;
use arrow::buffer::BooleanBuffer;

use crate::Result;
use crate::data::{Batch, Element, Encoded, KeyCodec, RowCodec, set_rows};
use crate::eval::Evaluator;
use crate::exec::Alone;
use crate::stream::entry::Entry;
use crate::stream::operator::{Tables, table_of_numbers};
use crate::stream::time::Frontier;

/// A row can be forgotten once its time in `column` is before `frontier`.
pub(in crate::stream) struct Expiry {
    pub column: usize,
    pub frontier: Frontier,
}

pub(in crate::stream) struct SideSpec {
    /// What a row must meet to have any match.
    pub guard: Option<Evaluator>,
    /// Each with whether NULL matches NULL.
    pub keys: Vec<(Evaluator, bool)>,
    pub key_codec: KeyCodec,
    pub rows: RowCodec,
    pub alone: Alone,
    /// The columns that are given.
    pub output: Vec<usize>,
    pub expiry: Option<Expiry>,
    /// Whether its rows are kept although the other side has ended, for a table that may change.
    pub outlasts_other: bool,
    pub is_a_table: bool,
}

pub(super) struct Held {
    pub count: i64,
    /// How many rows of the other side it matches.
    pub matches: Cell<i64>,
}

/// A kept row that has the key of `row` of a change to the other side.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub row: u32,
    pub entry: &'a Entry,
    pub held: &'a Held,
}

/// Those rows of a change that can have a match: their numbers, their keys, and themselves.
pub(super) struct Keyed {
    pub rows: Vec<u32>,
    pub keys: Encoded,
    values: Batch,
}

pub(in crate::stream) struct JoinSide {
    pub spec: SideSpec,
    held: BTreeMap<Entry, Held>,
    by_time: BTreeSet<(i64, Entry)>,
    /// Once the other side has ended, nothing will ask for these rows.
    is_needed: bool,
    pub bytes: usize,
}

impl JoinSide {
    pub fn new(spec: SideSpec) -> Self {
        Self { spec, held: BTreeMap::new(), by_time: BTreeSet::new(), is_needed: true, bytes: 0 }
    }

    pub(super) fn keyed(&self, all: &Batch) -> Result<Keyed> {
        let passes = self
            .spec
            .guard
            .as_ref()
            .map_or_else(|| Ok(BooleanBuffer::new_set(all.rows)), |guard| guard.test(all))?;
        let guarded = all.filter(&passes)?;
        let rows = set_rows(&passes);
        let mut keys = Vec::new();
        let mut can_match = BooleanBuffer::new_set(guarded.rows);
        for (key, null_matches) in &self.spec.keys {
            if let Some(nulls) =
                keys.push_mut(key.array(&guarded)?).nulls().filter(|_| !null_matches)
            {
                can_match = &can_match & nulls.inner();
            }
        }
        Ok(Keyed {
            rows: can_match.set_indices().map(|place| rows[place]).collect(),
            keys: self
                .spec
                .key_codec
                .encode(&Batch::new(keys, guarded.rows).filter(&can_match)?)?,
            values: guarded.filter(&can_match)?,
        })
    }

    pub(super) fn candidates<'a>(
        &'a self,
        row: u32,
        key: &'a [u8],
    ) -> impl Iterator<Item = Candidate<'a>> {
        let from_key = self.held.range::<[u8], _>((Bound::Included(key), Bound::Unbounded));
        from_key
            .take_while(move |(entry, _)| entry.key() == key)
            .map(move |(entry, held)| Candidate { row, entry, held })
    }

    /// Sets the `matches` of rows that it holds to those that they have had. The other side may
    /// since have forgotten the rows that they matched.
    pub(super) fn recall(&self, keyed: &Keyed, matches: &mut [i64]) -> Result<()> {
        let encoded = self.spec.rows.encode(&keyed.values)?;
        for (place, &row) in keyed.rows.iter().enumerate() {
            if let Some(held) =
                self.held.get(&Entry::new(keyed.keys.get(place), encoded.get(place)))
            {
                matches[row as usize] = held.matches.get();
            }
        }
        Ok(())
    }

    /// `numbers` gives the weight and the matches of a row of the change.
    pub(super) fn store(
        &mut self,
        keyed: &Keyed,
        numbers: impl Fn(usize) -> (i64, i64),
    ) -> Result<()> {
        if !self.is_needed {
            return Ok(());
        }
        let encoded = self.spec.rows.encode(&keyed.values)?;
        let times = self.spec.expiry.as_ref().map(|expiry| &keyed.values.columns[expiry.column]);
        for (place, &row) in keyed.rows.iter().enumerate() {
            let entry = Entry::new(keyed.keys.get(place), encoded.get(place));
            let (count, matches) = numbers(row as usize);
            match self.held.entry(entry.clone()) {
                btree_map::Entry::Occupied(known) if known.get().count + count == 0 => {
                    self.bytes -= known.remove_entry().0.bytes()
                }
                btree_map::Entry::Occupied(mut known) => known.get_mut().count += count,
                btree_map::Entry::Vacant(_) if count < 0 => {}
                btree_map::Entry::Vacant(free) => {
                    free.insert(Held { count, matches: Cell::new(matches) });
                    self.bytes += entry.bytes();
                    self.by_time.extend(
                        times.map(|times| (i64::at(times, place).unwrap_or(i64::MIN), entry)),
                    );
                }
            }
        }
        Ok(())
    }

    /// Frees the rows that nothing will match any more.
    pub(super) fn forget(&mut self, has_other_ended: bool) {
        if has_other_ended && !self.spec.outlasts_other {
            self.held.clear();
            self.by_time.clear();
            self.bytes = 0;
            self.is_needed = false;
        }
        let Some(frontier) = self.spec.expiry.as_ref().map(|expiry| expiry.frontier.now()) else {
            return;
        };
        while self.by_time.first().is_some_and(|(time, _)| *time < frontier)
            && let Some((_, entry)) = self.by_time.pop_first()
        {
            self.bytes -= self.held.remove_entry(&entry).map_or(0, |(entry, _)| entry.bytes());
        }
    }

    pub(super) fn save(&self, tables: &mut Vec<Batch>) -> Result<()> {
        tables.push(self.spec.rows.decode(self.held.keys().map(Entry::row))?);
        tables.push(table_of_numbers(self.held.values().map(|held| held.count)));
        tables.push(table_of_numbers(self.held.values().map(|held| held.matches.get())));
        Ok(())
    }

    pub(super) fn load(&mut self, side: usize, tables: &mut Tables) -> Result<()> {
        let keyed = self.keyed(&tables.take_rows(side)?)?;
        let counts = tables.numbers()?;
        let matches = tables.numbers()?;
        self.store(&keyed, |row| (counts[row], matches[row]))
    }
}
