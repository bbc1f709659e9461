//! `now()` in a continuous query. It moves between micro-batches, and rows come and go with it.
//!
//! A `filter` or a `map` that reads it keeps its rows, and looks at them again when it has moved.
//! The `trend` of a condition tells which rows are settled for good, and need not be kept.

mod filter;
mod map;
mod trend;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

pub(super) use self::filter::ClockFilter;
pub(super) use self::map::ClockMap;
pub(super) use self::trend::Trend;
use crate::Result;
use crate::eval::Evaluator;
use crate::functions::Environment;
use crate::plan::{Expr, Layout};

/// The time of the current micro-batch, which all its nodes share.
#[derive(Clone)]
pub(super) struct Now(Arc<AtomicI64>);

impl Now {
    pub fn at(micros: i64) -> Self {
        Self(Arc::new(micros.into()))
    }

    pub fn get(&self) -> i64 {
        self.0.load(Ordering::Relaxed)
    }

    /// It stands still while the system's clock is behind it.
    pub fn advance(&self) {
        self.0.fetch_max(chrono::Utc::now().timestamp_micros(), Ordering::Relaxed);
    }
}

/// Some expressions, compiled for one time after another.
pub(super) struct Timed {
    exprs: Vec<Expr>,
    layout: Layout,
    /// It has the time that they are compiled for.
    environment: Environment,
    evaluators: Vec<Evaluator>,
    now: Now,
}

impl Timed {
    pub fn new(
        exprs: Vec<Expr>,
        layout: Layout,
        environment: Environment,
        now: Now,
    ) -> Result<Self> {
        let evaluators = Evaluator::each(&exprs, &layout, &environment)?;
        Ok(Self { exprs, layout, environment, evaluators, now })
    }

    /// Gives the evaluators that it had.
    fn compile_for(&mut self, time: i64) -> Result<Vec<Evaluator>> {
        self.environment.now = time;
        let evaluators = Evaluator::each(&self.exprs, &self.layout, &self.environment)?;
        Ok(std::mem::replace(&mut self.evaluators, evaluators))
    }

    /// If the time has moved on, gives the evaluators for the time before.
    fn catch_up(&mut self) -> Result<Option<Vec<Evaluator>>> {
        let now = self.now.get();
        (now > self.environment.now).then(|| self.compile_for(now)).transpose()
    }
}
