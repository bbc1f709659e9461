//! Tells the rows of a table from whatever else a file has among them.
//!
//! The table's `shape` is found first: its width, the kind of value in each column, and the lines
//! above it. Each `record` is then checked against that. The `screen` is a quick filter that spares
//! nearly all of them a closer look. `notes` knows footnotes by their wording, `totals` knows the
//! labels of totals, and the `ledger` checks their sums. A row that fits the table is never
//! dropped, and one in doubt is an error.

mod ledger;
mod notes;
mod record;
mod screen;
mod shape;
mod totals;

pub(super) use ledger::Ledger;
pub(super) use notes::opens_a_note;
pub(super) use record::{
    Kind, Record, closes_a_table, column_kinds, is_of_keys_and_values, is_placeholder, words,
};
pub(super) use screen::Screen;
pub(super) use shape::{Leniency, Shape};
pub(super) use totals::Totals;
