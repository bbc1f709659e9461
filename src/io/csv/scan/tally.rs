//! Counts the rows that the reader pads or leaves out, so that it can say so.

use std::fmt::Display;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy)]
pub(in crate::io::csv) enum Event {
    ShortRow,
    EmptyRow,
    Footnote,
    RepeatedHeader,
    Total,
    BadRow,
}

const EVENTS: [Event; 6] = [
    Event::ShortRow,
    Event::EmptyRow,
    Event::Footnote,
    Event::RepeatedHeader,
    Event::Total,
    Event::BadRow,
];

/// How many rows an event happened to, and the place of the first. Counts compare by their rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Count<P> {
    rows: usize,
    first: P,
}

/// The count of each event. A place `P` is an offset in a chunk, or in a whole input.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(in crate::io::csv) struct Tally<P> {
    counts: [Option<Count<P>>; EVENTS.len()],
}

impl<P> Default for Tally<P> {
    fn default() -> Self {
        Self { counts: [const { None }; EVENTS.len()] }
    }
}

impl<P: Copy + Ord> Tally<P> {
    pub fn count(&mut self, event: Event, place: P, rows: usize) {
        if rows > 0 {
            let count = self.counts[event as usize].get_or_insert(Count { rows: 0, first: place });
            count.rows += rows;
            count.first = place.min(count.first);
        }
    }

    /// The same counts, with `place` of each place.
    pub fn placed<Q>(&self, place: impl Fn(P) -> Q) -> Tally<Q> {
        let placed = |Count { rows, first }| Count { rows, first: place(first) };
        Tally { counts: self.counts.map(|count| count.map(placed)) }
    }

    pub fn has(&self, event: Event) -> bool {
        self.counts[event as usize].is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.counts.iter().all(Option::is_none)
    }
}

/// The tally of each pass over an input. Passes meet the same rows, so their counts do not add up:
/// the one that went furthest has the largest.
#[derive(Default)]
pub(in crate::io::csv) struct Passes {
    tallies: Mutex<Vec<Tally<u64>>>,
}

impl Passes {
    /// Starts with one pass begun, whose number is 0.
    pub fn of_one() -> Self {
        Self { tallies: Mutex::new(vec![Tally::default()]) }
    }

    /// The number of a new pass.
    pub fn begin(&self) -> usize {
        let mut tallies = self.tallies.lock();
        tallies.push(Tally::default());
        tallies.len() - 1
    }

    /// `place` turns an offset in the chunk into a place in the input.
    pub fn add(&self, pass: usize, of_chunk: &Tally<usize>, place: impl Fn(usize) -> u64) {
        for event in EVENTS {
            if let Some(Count { rows, first }) = of_chunk.counts[event as usize] {
                let first = place(first);
                self.tallies.lock()[pass].count(event, first, rows);
            }
        }
    }

    /// `line` says on which line a place is. `rejects_table` has the bad rows, if any table does.
    pub fn notes<L: Display>(
        &self,
        rejects_table: Option<&str>,
        line: impl Fn(u64) -> L,
    ) -> Vec<String> {
        let tallies = self.tallies.lock().clone();
        let note = |event: Event| {
            let count = tallies.iter().filter_map(|tally| tally.counts[event as usize]).max()?;
            Some(event.note(count.rows, line(count.first), rejects_table))
        };
        EVENTS.into_iter().filter_map(note).collect()
    }
}

impl Event {
    fn note(self, rows: usize, first_line: impl Display, rejects_table: Option<&str>) -> String {
        let plural = if rows == 1 { "" } else { "s" };
        let skipped = |kind: &str| format!("skipped {rows} {kind} row{plural}");
        let done = match self {
            Self::ShortRow => format!("padded {rows} short row{plural} with NULL"),
            Self::EmptyRow => skipped("empty"),
            Self::Footnote => skipped("footnote"),
            Self::RepeatedHeader => skipped("repeated header"),
            Self::Total => skipped("total"),
            Self::BadRow => skipped("bad"),
        };
        let in_rejects =
            rejects_table.map(|table| format!("the table `{table}` shows what is wrong"));
        let option = match self {
            Self::ShortRow => "null_padding => false makes that an error",
            Self::EmptyRow => "skip_empty_rows => false keeps such rows",
            Self::Footnote => "skip_footnotes => false keeps such rows",
            Self::RepeatedHeader => "header => false reads every row as data",
            Self::Total => "skip_totals => false keeps such rows",
            Self::BadRow => {
                in_rejects.as_deref().unwrap_or("ignore_errors => false shows what is wrong")
            }
        };
        let which = if rows == 1 { "" } else { ", the first" };
        format!("{done}{which} on line {first_line}; {option}")
    }
}
