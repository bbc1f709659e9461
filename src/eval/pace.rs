//! Keeps one call of a kernel short, so that a query can be stopped between two.
//!
//! The time for a row of text or of lists has no bound: it may meet a constant of many megabytes.
//! So a kernel is first given one row, and then more for as long as it is quick. Nearly always
//! that is whole batches, from the second on.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use arrow::array::ArrayRef;

use crate::Result;
use crate::data::room::Made;
use crate::data::{Type, Vector, bytes_in, concat_arrays};
use crate::pipeline::cancel;

/// After a call that is as quick as this, the next has [`GROWTH`] times the rows.
const QUICK: Duration = Duration::from_millis(20);
const GROWTH: usize = 8;

/// How many rows one step of an expression takes at once.
pub(super) struct Pace {
    rows: AtomicUsize,
    /// That of its first call that was not quick.
    first_slow_time: OnceLock<Duration>,
}

impl Default for Pace {
    fn default() -> Self {
        Self { rows: AtomicUsize::new(1), first_slow_time: OnceLock::new() }
    }
}

impl Pace {
    /// `apply` to all `rows` of `args`, in one part or in several. It gives values of the type `ty`.
    pub fn run(
        &self,
        args: &[Vector],
        rows: usize,
        ty: &Type,
        apply: impl Fn(&[Vector], usize) -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        if rows <= self.rows.load(Ordering::Relaxed) {
            return apply(args, rows);
        }
        let mut parts = Vec::new();
        let mut made = Made::default();
        let mut done = 0;
        while done < rows {
            cancel::poll();
            let count = self.rows.load(Ordering::Relaxed).min(rows - done);
            let part_of = |arg: &Vector| match arg.is_constant {
                true => arg.clone(),
                false => Vector::varying(arg.array.slice(done, count)),
            };
            let args = Vec::from_iter(args.iter().map(part_of));
            let start = Instant::now();
            let part = parts.push_mut(apply(&args, count)?);
            self.learn(count, start.elapsed());
            // A result may share the bytes of its arguments, so only the excess counts.
            let varying = args.iter().filter(|arg| !arg.is_constant);
            let given: usize = varying.map(|arg| bytes_in(&arg.array, 0..count)).sum();
            made.add(bytes_in(part, 0..count).saturating_sub(given))?;
            done += count;
        }
        concat_arrays(&parts, ty)
    }

    /// Takes note that a call with so many `rows` took this `time`.
    fn learn(&self, rows: usize, time: Duration) {
        // What a kernel does once in each call, such as hashing a constant, must not be most of it.
        // That shows when twice the rows take hardly longer.
        let is_mostly_preparing = || time < *self.first_slow_time.get_or_init(|| time) * 3 / 2;
        let growth = match time {
            _ if time < QUICK => GROWTH,
            _ if is_mostly_preparing() => 2,
            _ => 1,
        };
        self.rows.fetch_max(rows * growth, Ordering::Relaxed);
    }
}
