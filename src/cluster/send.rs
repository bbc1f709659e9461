//! Distributes the batches of a task as blocks, each for one task of the next stage.

use std::collections::VecDeque;
use std::ops::Range;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;

use super::blocks::{Content, Label};
use super::program::{Route, Setup};
use crate::Result;
use crate::data::{Batch, KeyCodec, RowsByGroup, array_of, hash_rows};
use crate::eval::Evaluator;
use crate::functions::Environment;
use crate::plan::{Layout, SortKey};

/// Rows wait until each receiver can have a block of about the first size, within the bounds.
const BLOCK_BYTES: usize = 1 << 20;
const LEAST_WAITING_BYTES: usize = 4 << 20;
const MOST_WAITING_BYTES: usize = 64 << 20;

/// About how much of a large result the driver fetches at a time.
pub(super) const PAGE_BYTES: u64 = if cfg!(debug_assertions) { 1 << 16 } else { 32 << 20 };

/// Each task samples from so many to twice as many sort keys, and keeps only their beginnings.
const SAMPLED_KEYS: usize = 32;
const SAMPLED_KEY_BYTES: usize = 256;

/// Sort keys as bytes that order as they do.
pub(super) struct SortKeys {
    values: Vec<Evaluator>,
    codec: KeyCodec,
}

impl SortKeys {
    pub fn new(keys: &[SortKey], layout: &Layout, environment: &Environment) -> Result<Self> {
        Ok(Self {
            values: Evaluator::each(keys.iter().map(|key| &key.expr), layout, environment)?,
            codec: KeyCodec::new(keys.iter().map(|key| (&key.expr.ty, key.order)))?,
        })
    }

    fn each<T>(&self, rows: &Batch, read: impl FnMut(&[u8]) -> T) -> Result<Vec<T>> {
        let keys = Batch::new(Evaluator::arrays(&self.values, rows)?, rows.rows);
        Ok(self.codec.encode(&keys)?.iter().map(read).collect())
    }

    /// Evenly spaced keys, each beside the number of rows that it stands for.
    pub fn sample(&self, batches: impl Iterator<Item = Result<Batch>>) -> Result<Batch> {
        let mut sampled = Vec::<Vec<u8>>::new();
        let mut spacing = 1_i64;
        let mut row = 0;
        for batch in batches {
            self.each(&batch?, |key| {
                if row % spacing == 0 {
                    sampled.push(key[..key.len().min(SAMPLED_KEY_BYTES)].to_vec());
                }
                if sampled.len() == 2 * SAMPLED_KEYS {
                    sampled = sampled.drain(..).step_by(2).collect();
                    spacing *= 2;
                }
                row += 1;
            })?;
        }
        let keys = array_of(sampled.iter().map(|key| Some(key.as_slice())));
        Ok(Batch::new(vec![keys, array_of(sampled.iter().map(|_| Some(spacing)))], sampled.len()))
    }
}

/// The keys that cut the sampled rows into so many even `ranges`.
fn bounds(samples: &[Batch], ranges: usize) -> Vec<Vec<u8>> {
    let mut sampled = Vec::new();
    for Batch { columns, .. } in samples {
        let weights =
            columns[1].as_primitive::<Int64Type>().values().iter().map(|&rows| rows as u128);
        sampled.extend(columns[0].as_binary_view().iter().flatten().zip(weights));
    }
    sampled.sort_unstable();
    let all = sampled.iter().map(|(_, rows)| rows).sum::<u128>();
    let mut before = 0;
    let mut bounds = Vec::new();
    for (key, rows) in sampled {
        if before * ranges as u128 >= all * (bounds.len() as u128 + 1) {
            bounds.push(key.to_vec());
        }
        before += rows;
    }
    bounds
}

/// Chooses the receiver of each row.
enum Router {
    Hash(Vec<Evaluator>, usize),
    Range(SortKeys, Vec<Vec<u8>>),
    /// The place in the whole result of the next byte, and of the first of the next task.
    Page(Range<u64>),
    Fixed(usize),
}

impl Router {
    /// `None` if one has them all.
    fn receivers(&mut self, rows: &Batch, bytes: u64) -> Result<Option<Vec<u32>>> {
        Ok(Some(match self {
            Self::Hash(keys, tasks) => {
                // Mixed again, or the keys of one task would crowd a few of its own shards and
                // slots.
                let task = |hash: u64| {
                    (((hash.wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) * *tasks as u64) >> 32)
                        as u32
                };
                hash_rows(&Evaluator::arrays(keys, rows)?, rows.rows)?
                    .into_iter()
                    .map(task)
                    .collect()
            }
            Self::Range(keys, bounds) => {
                keys.each(rows, |key| bounds.partition_point(|bound| **bound <= *key) as u32)?
            }
            Self::Page(rest) => {
                let first = rest.start;
                let count = rows.rows as u64;
                rest.start += bytes;
                let page =
                    |row: u64| ((first + bytes * row / count).min(rest.end) / PAGE_BYTES) as u32;
                (0..count).map(page).collect()
            }
            Self::Fixed(_) => return Ok(None),
        }))
    }
}

pub(super) struct Sender {
    router: Router,
    /// That of the next block.
    label: Label,
    waiting: Vec<Batch>,
    waiting_bytes: usize,
    most_waiting_bytes: usize,
    /// How much more may be sent. `None` once that has run out.
    allowance: Option<usize>,
    /// Each with the number of its receiver.
    pub ready: VecDeque<(usize, Vec<u8>)>,
}

impl Sender {
    /// `layout` has the columns that the route's keys read, and `samples` what it cuts ranges from.
    pub fn new(
        route: &Route,
        label: Label,
        layout: &Layout,
        samples: &[Batch],
        setup: &Setup,
    ) -> Result<Self> {
        let environment = &setup.environment();
        let (router, receivers) = match route {
            Route::ByKey { keys, tasks } => {
                (Router::Hash(Evaluator::each(keys, layout, environment)?, *tasks), *tasks)
            }
            Route::ByRange { keys, tasks, .. } => {
                let keys = SortKeys::new(keys, layout, environment)?;
                (Router::Range(keys, bounds(samples, *tasks)), *tasks)
            }
            Route::ByPage(edges) => (Router::Page(edges[label.task]..edges[label.task + 1]), 1),
            Route::Onward(first) => (Router::Fixed(first + label.task), 1),
            Route::ToOne | Route::ToDriver(_) | Route::ToFiles { .. } => (Router::Fixed(0), 1),
        };
        let wanted_bytes = (receivers * BLOCK_BYTES).clamp(LEAST_WAITING_BYTES, MOST_WAITING_BYTES);
        Ok(Self {
            router,
            label,
            waiting: Vec::new(),
            waiting_bytes: 0,
            most_waiting_bytes: wanted_bytes.min(setup.spill_threshold / 2),
            allowance: Some(if let Route::ToDriver(bytes) = route { *bytes } else { usize::MAX }),
            ready: VecDeque::new(),
        })
    }

    /// Tells whether there is any point in more.
    pub fn push(&mut self, batch: Batch) -> Result<bool> {
        self.waiting_bytes += self.waiting.push_mut(batch.compact()).bytes();
        if self.waiting_bytes >= self.most_waiting_bytes {
            self.flush()?;
        }
        Ok(self.allowance.is_some())
    }

    pub fn flush(&mut self) -> Result<()> {
        let bytes = std::mem::take(&mut self.waiting_bytes) as u64;
        let rows = Batch::concat_like(&std::mem::take(&mut self.waiting))?;
        if rows.rows == 0 {
            return Ok(());
        }
        let Some(receivers) = self.router.receivers(&rows, bytes)? else {
            return self.send(self.usual_receiver(), Content::Rows(rows.rows), rows.into_bytes()?);
        };
        let count = receivers.iter().max().map_or(0, |&last| last as usize + 1);
        let by_receiver = RowsByGroup::new(&receivers, count);
        for receiver in (0..count).filter(|&receiver| !by_receiver.range(receiver).is_empty()) {
            let own = by_receiver.rows[by_receiver.range(receiver)].to_vec();
            self.send(receiver, Content::Rows(own.len()), rows.take(&own.into())?.into_bytes()?)?;
        }
        Ok(())
    }

    /// One that is sure to exist.
    pub fn usual_receiver(&self) -> usize {
        if let Router::Fixed(receiver) = self.router { receiver } else { 0 }
    }

    pub fn send(&mut self, receiver: usize, content: Content, body: Vec<u8>) -> Result<()> {
        let counted = if matches!(content, Content::Rows(_)) { body.len() } else { 0 };
        self.allowance = self.allowance.and_then(|bytes| bytes.checked_sub(counted));
        let (content, body) = match self.allowance {
            Some(_) => (content, body),
            None => (Content::TooMuch, Vec::new()),
        };
        self.ready.push_back((receiver, Label { content, ..self.label }.put_on(body)?));
        self.label.number += 1;
        Ok(())
    }
}
