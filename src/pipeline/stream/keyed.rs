//! Joins and aggregates of keyed streams.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::Stream;
use crate::Result;
use crate::pipeline::aggregate::Operation;
use crate::pipeline::lineage::Blame;
use crate::pipeline::{Partitioner, Pipeline};

impl<K, V> Stream<(K, V)>
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    /// [`Pipeline::join`] at each tick, by way of [`transform_with`](Self::transform_with).
    ///
    /// **Only rows of the same tick meet.** Nothing is remembered from one tick to the next. To
    /// match rows that arrive at different times, join two [`window`](Self::window)s: then the rows
    /// of the same window meet, and do so again in each window that has them both.
    #[track_caller]
    pub fn join<W: Clone + Send + Sync + 'static>(
        &self,
        other: &Stream<(K, W)>,
    ) -> Stream<(K, (V, W))> {
        let site = Blame::here("join");
        self.transform_with(other, move |own, other, _| own.join(&other).sited_as(&site))
    }

    /// As [`join`](Self::join), with a number of partitions or a [`Partitioner`]: see
    /// [`Pipeline::join_with`]. Only rows of the same tick or window meet.
    #[track_caller]
    pub fn join_with<W: Clone + Send + Sync + 'static>(
        &self,
        other: &Stream<(K, W)>,
        partitioner: impl Partitioner<K>,
    ) -> Stream<(K, (V, W))> {
        let partitioner = Arc::new(partitioner);
        let site = Blame::here("join");
        self.transform_with(other, move |own, other, _| {
            own.join_with(&other, partitioner.clone()).sited_as(&site)
        })
    }

    /// Each key of each [`window`](Self::window), with its values there in their order.
    #[track_caller]
    pub fn group_by_key_and_window(
        &self,
        length: Duration,
        slide: Duration,
    ) -> Stream<(K, Vec<V>)> {
        self.window(length, slide).each((), |window, _| window.group_by_key())
    }

    /// Each key of each [`window`](Self::window), with the result of `operation` over its values.
    ///
    /// What is done at each slide depends on the steps that the operation has:
    ///
    /// - With `combine` and `deduct`, the ticks that enter are combined and those that leave are
    ///   deducted, so the cost does not grow with the length.
    /// - With only `combine`, the accumulators of the window's ticks are combined afresh.
    /// - With neither, the window's elements are accumulated afresh.
    #[track_caller]
    pub fn aggregate_by_key_and_window<A, R>(
        &self,
        operation: Operation<V, A, R>,
        length: Duration,
        slide: Duration,
    ) -> Stream<(K, R)>
    where
        A: Send + 'static,
        R: Clone + Send + Sync + 'static,
    {
        if operation.steps.combine.is_none() {
            let aggregate = |window: Pipeline<_>, operation: Arc<Operation<V, A, R>>| {
                window.aggregate_by_key(Operation::clone(&operation))
            };
            return self.window(length, slide).each(operation, aggregate);
        }
        let blame = Blame::here("aggregate_by_key_and_window");
        let mut totals = Totals::new(operation, blame.clone());
        self.sliding(length, slide, blame, move |window, own, is_due| {
            let entering = totals.parts_of(&own)?;
            if totals.operation.steps.deduct.is_some() {
                // Deducted first, so that a total never holds more than a window.
                if let Some(leaving) = window.push(entering) {
                    totals.deduct(&leaving)?;
                }
                if let Some(entering) = window.parts.back() {
                    totals.combine(entering)?;
                }
            } else {
                window.push(entering);
                totals.by_key.clear();
                if is_due {
                    window.parts.iter().try_for_each(|parts| totals.combine(parts))?;
                }
            }
            is_due.then(|| totals.export()).transpose()
        })
    }

    /// At each tick, every key so far with the result of `operation` over all its values so far.
    /// It keeps an accumulator for each key, and no element.
    #[track_caller]
    pub fn running_aggregate_by_key<A, R>(&self, operation: Operation<V, A, R>) -> Stream<(K, R)>
    where
        A: Send + 'static,
        R: Clone + Send + Sync + 'static,
    {
        let mut totals = Totals::new(operation, Blame::here("running_aggregate_by_key"));
        self.above(self.period, move |_, own| {
            own.map(|own| totals.add(&own).and_then(|()| totals.export())).transpose()
        })
    }
}

/// An accumulator for each key, which lasts from tick to tick.
struct Totals<K, V, A, R> {
    operation: Operation<V, A, R>,
    by_key: HashMap<K, Total<A>>,
    blame: Blame,
}

struct Total<A> {
    accumulator: A,
    /// How many parts are combined in the accumulator, so that a key can leave with its last.
    parts: usize,
}

impl<A> Total<A> {
    fn new(accumulator: A) -> Self {
        Self { accumulator, parts: 0 }
    }
}

impl<K, V, A, R> Totals<K, V, A, R>
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    V: Send + 'static,
    A: Send + 'static,
    R: Clone + Send + Sync + 'static,
{
    fn new(operation: Operation<V, A, R>, blame: Blame) -> Self {
        Self { operation, by_key: HashMap::default(), blame }
    }

    /// The accumulator of each key of one tick.
    fn parts_of(&self, tick: &Pipeline<(K, V)>) -> Result<Vec<(K, A)>> {
        let (parts, _) =
            tick.accumulated_by_key(self.operation.steps.clone(), tick.is_rebalanced());
        parts.described("aggregate_by_key", &[tick.as_parent()]).sited_as(&self.blame).collect()
    }

    fn add(&mut self, tick: &Pipeline<(K, V)>) -> Result<()> {
        if self.operation.steps.combine.is_some() {
            return self.combine(&self.parts_of(tick)?);
        }
        let steps = &self.operation.steps;
        tick.iter().try_for_each(|pair| {
            let (key, value) = pair?;
            self.blame.call(|| {
                let total = self.by_key.entry(key).or_insert_with(|| Total::new((steps.create)()));
                (steps.accumulate)(&mut total.accumulator, &value);
            })
        })
    }

    fn combine(&mut self, parts: &[(K, A)]) -> Result<()> {
        let steps = &self.operation.steps;
        self.blame.call(|| {
            for (key, part) in parts {
                let total =
                    self.by_key.entry(key.clone()).or_insert_with(|| Total::new((steps.create)()));
                if let Some(combine) = &steps.combine {
                    combine(&mut total.accumulator, part);
                }
                total.parts += 1;
            }
        })
    }

    fn deduct(&mut self, parts: &[(K, A)]) -> Result<()> {
        self.blame.call(|| {
            for (key, part) in parts {
                match self.by_key.get_mut(key) {
                    Some(total) if total.parts > 1 => {
                        if let Some(deduct) = &self.operation.steps.deduct {
                            deduct(&mut total.accumulator, part);
                        }
                        total.parts -= 1;
                    }
                    _ => _ = self.by_key.remove(key),
                }
            }
        })
    }

    fn export(&self) -> Result<Pipeline<(K, R)>> {
        let result = |(key, total): (&K, &Total<A>)| {
            (key.clone(), (self.operation.export)(&total.accumulator))
        };
        let results = self.blame.call(|| self.by_key.iter().map(result).collect())?;
        Ok(Pipeline::from_vec(results).sited_as(&self.blame))
    }
}
