//! Brings together the pairs whose keys belong to the same partition.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::quality::FixedState;

use super::lineage::Blame;
use super::{Blocking, HANDOVER, Pipeline, Position, Reservation, Run, Source, source_of};
use crate::Result;

/// The number is limited because each worker has a list for every partition.
const MOST_PARTITIONS: usize = 1 << 20;

/// Says which partition each key goes to, for [`join_with`](Pipeline::join_with) and its kin.
///
/// A number is a partitioner too: it spreads the keys over that many partitions by their hashes.
pub trait Partitioner<K>: Send + Sync + 'static {
    /// How many partitions there are: from 1 to 1,048,576.
    fn partitions(&self) -> usize;

    /// The partition of `key`, counted from 0. Equal keys must get the same.
    fn partition(&self, key: &K) -> usize;
}

impl<K: Hash> Partitioner<K> for usize {
    fn partitions(&self) -> usize {
        *self
    }

    fn partition(&self, key: &K) -> usize {
        ((u128::from(FixedState::default().hash_one(key)) * *self as u128) >> u64::BITS) as usize
    }
}

impl<K, P: Partitioner<K> + ?Sized> Partitioner<K> for Arc<P> {
    fn partitions(&self) -> usize {
        P::partitions(self)
    }

    fn partition(&self, key: &K) -> usize {
        P::partition(self, key)
    }
}

struct Shuffle<P>(P);

/// For each partition, its pairs with their places in the input.
struct Partitioned<T> {
    partitions: Vec<Vec<(Position, T)>>,
    blame: Blame,
    memory: Reservation,
}

impl<K: Send + 'static, V: Send + 'static, P: Partitioner<K>> Blocking<Vec<(K, V)>> for Shuffle<P> {
    type State = Partitioned<(K, V)>;
    type Output = (K, V);

    fn start(&self, run: &Run) -> Result<Self::State> {
        let count = self.0.partitions();
        let blame = run.blame.clone();
        if !(1..=MOST_PARTITIONS).contains(&count) {
            let message =
                format!("there must be from 1 to {MOST_PARTITIONS} partitions, not {count}");
            return Err(blame.refuse(message));
        }
        let partitions = (0..count).map(|_| Vec::new()).collect();
        Ok(Partitioned { partitions, blame, memory: run.reserve("shuffle") })
    }

    fn push(
        &self,
        partitioned: &mut Self::State,
        pairs: Vec<(K, V)>,
        place: Position,
    ) -> Result<()> {
        let Partitioned { partitions, blame, memory } = partitioned;
        let count = self.0.partitions();
        memory.grow(pairs.len() * size_of::<(Position, K, V)>())?;
        for (key, value) in pairs {
            let number = blame.call(|| self.0.partition(&key))?;
            let Some(partition) = partitions.get_mut(number) else {
                let message =
                    format!("the partitioner gave partition {number}, but has only {count}");
                return Err(blame.refuse(message));
            };
            partition.push((place, (key, value)));
        }
        Ok(())
    }

    fn merge(self: Arc<Self>, states: Vec<Self::State>, _: &Run) -> Result<Source<(K, V)>> {
        let (by_worker, memory): (Vec<_>, Vec<_>) = states
            .into_iter()
            .map(|partitioned| (partitioned.partitions, partitioned.memory))
            .unzip();
        Ok(source_of(transposed(by_worker), move |parts| {
            let _held = &memory;
            let mut pairs: Vec<_> = parts.into_iter().flatten().collect();
            pairs.sort_by_key(|(place, _)| *place);
            Ok(pairs.into_iter().map(|(_, pair)| Ok(pair)))
        }))
    }
}

/// The first of each of `lists`, then the second of each, and so on.
pub(super) fn transposed<T>(lists: Vec<Vec<T>>) -> Vec<Vec<T>> {
    let length = lists.first().map_or(0, Vec::len);
    let mut across: Vec<Vec<T>> = (0..length).map(|_| Vec::new()).collect();
    for list in lists {
        across.iter_mut().zip(list).for_each(|(same_place, item)| same_place.push(item));
    }
    across
}

impl<K: Send + 'static, V: Send + 'static> Pipeline<(K, V)> {
    /// The partitions of `partitioner`, each with its pairs in the order of the input.
    pub(super) fn shuffled(&self, partitioner: impl Partitioner<K>) -> Self {
        self.in_groups(HANDOVER).blocking(Shuffle(partitioner))
    }
}
