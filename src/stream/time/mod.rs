//! Event time: which rows are late, and when a window is over.
//!
//! A `watermark` drops the late rows and moves a clock. The operators after it read that through a
//! `frontier`, and give a window's rows once, when it has passed: `panes` for an aggregate over
//! hopping windows, `hold` for their rows, and `sessions`.
//!
//! With no lateness there is no watermark, and a row may change any window. `open_sessions` then
//! keeps the sessions up to date, and `open_partitions` a window function over each window.

mod frontier;
mod hold;
mod open_partitions;
mod open_sessions;
mod panes;
mod sessions;
mod watermark;

use std::borrow::Cow;

pub(super) use frontier::{Frontier, Shifted, upper_bounds};
pub(super) use hold::Hold;
pub(super) use open_partitions::OpenPartitions;
pub(super) use open_sessions::OpenSessions;
pub(super) use panes::{PaneAggregate, PaneSpec};
pub(super) use sessions::{SessionSpec, Sessions};
pub(super) use watermark::{Watermark, WatermarkSpec};

use crate::Result;
use crate::data::Batch;

/// `rows` cut into a batch for each of their `times`, the earliest first.
fn by_time(rows: &Batch, times: &[i64]) -> Result<Vec<(i64, Batch)>> {
    let mut rows = rows.clone();
    let mut times = Cow::Borrowed(times);
    if !times.is_sorted() {
        let mut order = Vec::from_iter(0..rows.rows as u32);
        order.sort_by_key(|&row| times[row as usize]);
        times = order.iter().map(|&row| times[row as usize]).collect();
        rows = rows.take(&order.into())?;
    }
    let runs = times.chunk_by(|a, b| a == b).scan(0, |start, run| {
        *start += run.len();
        Some((run[0], rows.slice(*start - run.len(), run.len())))
    });
    Ok(runs.collect())
}
