//! Two-phase aggregation of typed elements.
//!
//! In the first phase each worker accumulates into tables of its own, one for each shard of the
//! keys. In the second, each shard is a partition: its tables are combined and finished.

use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::{Blocking, Pipeline, Position, Reservation, Run, Source, source_of};
use crate::Result;

/// More shards than workers, so that the second phase ends evenly.
const SHARDS_PER_WORKER: usize = 4;

/// A way to reduce many `T`s to one result, in parts that can be computed apart.
///
/// Elements reach accumulators in no fixed order or grouping, so the result should not depend on
/// either.
///
/// ```
/// use sipql::pipeline::{Aggregate, Pipeline};
///
/// struct Mean;
///
/// impl Aggregate<u32> for Mean {
///     type Accumulator = (u64, u64);
///     type Output = f64;
///
///     fn create(&self) -> (u64, u64) {
///         (0, 0)
///     }
///     fn accumulate(&self, (sum, count): &mut (u64, u64), value: u32) {
///         (*sum, *count) = (*sum + u64::from(value), *count + 1);
///     }
///     fn combine(&self, (sum, count): &mut (u64, u64), part: (u64, u64)) {
///         (*sum, *count) = (*sum + part.0, *count + part.1);
///     }
///     fn finish(&self, (sum, count): (u64, u64)) -> f64 {
///         sum as f64 / count as f64
///     }
/// }
///
/// let mut means = Pipeline::from_vec(vec![1, 2, 3, 6]).aggregate(|n| n % 2, Mean).collect()?;
/// means.sort_by_key(|(key, _)| *key);
/// assert_eq!(means, [(0, 4.0), (1, 2.0)]);
/// # Ok::<(), sipql::Error>(())
/// ```
pub trait Aggregate<T>: Send + Sync + 'static {
    /// A partial result.
    type Accumulator: Send + 'static;
    /// The final result.
    type Output: Send + 'static;

    /// An accumulator that has seen nothing.
    fn create(&self) -> Self::Accumulator;

    /// Adds one element.
    fn accumulate(&self, accumulator: &mut Self::Accumulator, element: T);

    /// Adds all that another accumulator has seen.
    fn combine(&self, accumulator: &mut Self::Accumulator, part: Self::Accumulator);

    /// Turns the accumulator that has seen everything into the result.
    fn finish(&self, accumulator: Self::Accumulator) -> Self::Output;
}

struct AggregateNode<F, A> {
    key: F,
    operation: A,
}

struct Tables<K, S> {
    shards: Vec<HashMap<K, S>>,
    memory: Reservation,
}

impl<T, K, F, A> Blocking<T> for AggregateNode<F, A>
where
    K: Hash + Eq + Send + 'static,
    F: Fn(&T) -> K + Send + Sync + 'static,
    A: Aggregate<T>,
{
    type State = Tables<K, A::Accumulator>;
    type Output = (K, A::Output);

    fn start(&self, run: &Run) -> Result<Self::State> {
        let shards = (0..run.threads * SHARDS_PER_WORKER).map(|_| HashMap::default()).collect();
        Ok(Tables { shards, memory: run.reserve("aggregate") })
    }

    fn push(
        &self,
        Tables { shards, memory }: &mut Self::State,
        element: T,
        _: Position,
    ) -> Result<()> {
        let key = (self.key)(&element);
        let shard = FixedState::default().hash_one(&key) as usize % shards.len();
        let table = &mut shards[shard];
        let capacity = table.capacity();
        let accumulator = table.entry(key).or_insert_with(|| self.operation.create());
        self.operation.accumulate(accumulator, element);
        memory.grow((table.capacity() - capacity) * size_of::<(K, A::Accumulator)>())
    }

    fn merge(self: Arc<Self>, states: Vec<Self::State>, run: &Run) -> Result<Source<Self::Output>> {
        let mut by_shard: Vec<Vec<_>> =
            (0..run.threads * SHARDS_PER_WORKER).map(|_| Vec::new()).collect();
        let mut memory = Vec::new();
        for state in states {
            by_shard.iter_mut().zip(state.shards).for_each(|(tables, table)| tables.push(table));
            memory.push(state.memory);
        }
        Ok(source_of(by_shard, move |mut tables| {
            let _held = &memory;
            let mut combined = tables.pop().unwrap_or_default();
            for (key, part) in tables.into_iter().flatten() {
                match combined.entry(key) {
                    Entry::Occupied(mut entry) => self.operation.combine(entry.get_mut(), part),
                    Entry::Vacant(entry) => drop(entry.insert(part)),
                }
            }
            let node = self.clone();
            Ok(combined.into_iter().map(move |(key, all)| Ok((key, node.operation.finish(all)))))
        }))
    }
}

impl<T: Send + 'static> Pipeline<T> {
    /// Groups the elements by `key` and reduces each group with `operation`. The groups come in no
    /// particular order.
    pub fn aggregate<K, A>(
        &self,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
        operation: A,
    ) -> Pipeline<(K, A::Output)>
    where
        K: Hash + Eq + Send + 'static,
        A: Aggregate<T>,
    {
        self.blocking(AggregateNode { key, operation })
    }
}
