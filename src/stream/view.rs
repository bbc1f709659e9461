//! The result as it now stands, for a screen.

use std::collections::BTreeMap;

use super::delivery::{Delivery, Shape};
use super::entry::Entry;
use super::saved::Retyping;
use crate::Result;
use crate::data::{Batch, Change, KeyCodec, RowCodec};

pub(super) struct View {
    at_each_end: usize,
    size: usize,
    rows: Rows,
}

enum Rows {
    /// If rows are only added, those in the middle will never be shown.
    Ends(Batch),
    All {
        counts: BTreeMap<Entry, usize>,
        keys: KeyCodec,
        codec: RowCodec,
        bytes: usize,
    },
}

impl View {
    pub fn new(shape: &Shape, at_each_end: usize) -> Result<Self> {
        let keys = &shape.types[shape.width()..];
        let rows = match shape.retracts {
            false => Rows::Ends(Batch::concat(&[], &shape.types)?),
            true => {
                let keys = KeyCodec::new(keys.iter().zip(shape.orders.iter().copied()))?;
                Rows::All {
                    counts: BTreeMap::new(),
                    keys,
                    codec: RowCodec::new(&shape.types)?,
                    bytes: 0,
                }
            }
        };
        Ok(Self { at_each_end, size: 0, rows })
    }

    fn left_out(&self) -> usize {
        self.size.saturating_sub(self.at_each_end.saturating_mul(2))
    }

    pub fn add(&mut self, change: &Change, shape: &Shape) -> Result<()> {
        self.size = self.size + change.added.rows - change.removed.rows;
        let is_cut = self.left_out() > 0;
        match &mut self.rows {
            Rows::Ends(ends) => {
                let all = shape
                    .sorted(&Batch::concat(&[ends.clone(), change.added.clone()], &shape.types)?)?;
                let each = self.at_each_end;
                *ends = if is_cut {
                    Batch::concat(
                        &[all.slice(0, each), all.slice(all.rows - each, each)],
                        &shape.types,
                    )?
                } else {
                    all
                }
                .compact();
            }
            Rows::All { counts, keys, codec, bytes } => {
                for (rows, weight) in [(&change.added, 1), (&change.removed, -1)] {
                    let keys = keys
                        .encode(&Batch::new(rows.columns[shape.width()..].to_vec(), rows.rows))?;
                    for (key, row) in keys.iter().zip(codec.encode(rows)?.iter()) {
                        let entry = Entry::new(key, row);
                        *bytes = bytes.saturating_add_signed(weight * entry.bytes() as isize);
                        let count =
                            counts.remove(&entry).unwrap_or(0).saturating_add_signed(weight);
                        counts.extend((count > 0).then_some((entry, count)));
                    }
                }
            }
        }
        Ok(())
    }

    pub fn ends(&self, shape: &Shape) -> Result<Delivery> {
        let left_out = self.left_out();
        let rows = match &self.rows {
            Rows::Ends(ends) => shape.shown(ends),
            Rows::All { counts, codec, .. } => {
                let all = || {
                    counts
                        .iter()
                        .flat_map(|(entry, count)| std::iter::repeat_n(entry.row(), *count))
                };
                let first = self.at_each_end.min(self.size);
                let last = Vec::from_iter(all().rev().take(self.size - first - left_out));
                shape.shown(&codec.decode(all().take(first).chain(last.into_iter().rev()))?)
            }
        };
        Ok(Delivery { rows, left_out })
    }

    /// The same view, in another `shape`.
    pub fn retyped(&self, retyping: &Retyping, shape: &Shape) -> Result<Self> {
        let rows = match &self.rows {
            Rows::Ends(ends) => ends.clone(),
            Rows::All { counts, codec, .. } => {
                let each = |(entry, count): (&'_ Entry, &usize)| vec![entry.clone(); *count];
                let entries = Vec::from_iter(counts.iter().flat_map(each));
                codec.decode(entries.iter().map(Entry::row))?
            }
        };
        let mut view = Self::new(shape, self.at_each_end)?;
        view.add(&Change::adding(retyping.rows(&rows)?), shape)?;
        Ok(Self { size: self.size, ..view })
    }

    pub fn bytes(&self) -> usize {
        match &self.rows {
            Rows::Ends(ends) => ends.bytes(),
            Rows::All { bytes, .. } => *bytes,
        }
    }
}
