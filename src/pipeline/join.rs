//! Joins of keyed pipelines.
//!
//! An inner or left join with the default partitioning drains the other input into a table, and
//! streams this one past it. Every other join shuffles both inputs, and groups each partition.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

use super::aggregate::OneOf2;
use super::{HANDOVER, Partitioner, Pipeline};

/// Enough for many workers. The number is fixed so that the order of the result is fixed too.
const DEFAULT_PARTITIONS: usize = 64;

/// A value of each side with one key, or of one side only if the other has none.
struct Match<K, V, W> {
    key: K,
    left: Option<V>,
    right: Option<W>,
}

/// What a full join gives for a key: never `None` twice.
type Either<V, W> = (Option<V>, Option<W>);

/// The values of each side with one key.
type Groups<V, W> = (Vec<V>, Vec<W>);

fn in_partitions<K>(kind: &str, partitioner: &impl Partitioner<K>) -> String {
    format!("{kind}: {} partitions", partitioner.partitions())
}

impl<K, V> Pipeline<(K, V)>
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    V: Clone + Send + 'static,
{
    /// Pairs each value with every value of `other` that has the same key, in the order of this
    /// pipeline and then of `other`. Only `other` is held in memory, so make it the smaller.
    ///
    /// ```
    /// use sipql::pipeline::Pipeline;
    ///
    /// let orders = Pipeline::from_vec(vec![(1, "tea"), (2, "jam"), (1, "oats")]);
    /// let names = Pipeline::from_vec(vec![(1, "Ada")]);
    /// assert_eq!(orders.join(&names).collect()?, [(1, ("tea", "Ada")), (1, ("oats", "Ada"))]);
    /// assert_eq!(orders.left_join_with(&names, 4).count()?, 3);
    /// # Ok::<(), sipql::Error>(())
    /// ```
    #[track_caller]
    pub fn join<W: Clone + Send + Sync + 'static>(
        &self,
        other: &Pipeline<(K, W)>,
    ) -> Pipeline<(K, (V, W))> {
        self.joined("join: holds the second", other, self.looked_up(other), |left, right| {
            left.zip(right)
        })
    }

    /// As [`join`](Self::join), in the partitions of `partitioner`, which may be just their number.
    ///
    /// Both inputs are held in memory. The result has those partitions, in their order. In each,
    /// the keys come as they first appear in this pipeline and then in `other`.
    #[track_caller]
    pub fn join_with<W: Clone + Send + Sync + 'static>(
        &self,
        other: &Pipeline<(K, W)>,
        partitioner: impl Partitioner<K>,
    ) -> Pipeline<(K, (V, W))> {
        let kind = in_partitions("join", &partitioner);
        self.joined(kind, other, self.all_pairs(other, partitioner), |left, right| left.zip(right))
    }

    /// As [`join`](Self::join), but a value with no match is kept too, with `None`.
    #[track_caller]
    pub fn left_join<W: Clone + Send + Sync + 'static>(
        &self,
        other: &Pipeline<(K, W)>,
    ) -> Pipeline<(K, (V, Option<W>))> {
        self.joined("left_join: holds the second", other, self.looked_up(other), |left, right| {
            Some((left?, right))
        })
    }

    /// As [`left_join`](Self::left_join), in the partitions of `partitioner`.
    #[track_caller]
    pub fn left_join_with<W: Clone + Send + Sync + 'static>(
        &self,
        other: &Pipeline<(K, W)>,
        partitioner: impl Partitioner<K>,
    ) -> Pipeline<(K, (V, Option<W>))> {
        let kind = in_partitions("left_join", &partitioner);
        self.joined(kind, other, self.all_pairs(other, partitioner), |left, right| {
            Some((left?, right))
        })
    }

    /// As [`join`](Self::join), but keeps the values of `other` that have no match. Both inputs are
    /// held in memory, in 64 partitions.
    #[track_caller]
    pub fn right_join<W: Clone + Send + Sync + 'static>(
        &self,
        other: &Pipeline<(K, W)>,
    ) -> Pipeline<(K, (Option<V>, W))> {
        self.right_join_with(other, DEFAULT_PARTITIONS)
    }

    /// As [`right_join`](Self::right_join), in the partitions of `partitioner`.
    #[track_caller]
    pub fn right_join_with<W: Clone + Send + Sync + 'static>(
        &self,
        other: &Pipeline<(K, W)>,
        partitioner: impl Partitioner<K>,
    ) -> Pipeline<(K, (Option<V>, W))> {
        let kind = in_partitions("right_join", &partitioner);
        self.joined(kind, other, self.all_pairs(other, partitioner), |left, right| {
            Some((left, right?))
        })
    }

    /// As [`right_join`](Self::right_join), but keeps the values of both sides that have no match.
    #[track_caller]
    pub fn full_join<W: Clone + Send + Sync + 'static>(
        &self,
        other: &Pipeline<(K, W)>,
    ) -> Pipeline<(K, Either<V, W>)> {
        self.full_join_with(other, DEFAULT_PARTITIONS)
    }

    /// As [`full_join`](Self::full_join), in the partitions of `partitioner`.
    #[track_caller]
    pub fn full_join_with<W: Clone + Send + Sync + 'static>(
        &self,
        other: &Pipeline<(K, W)>,
        partitioner: impl Partitioner<K>,
    ) -> Pipeline<(K, Either<V, W>)> {
        let kind = in_partitions("full_join", &partitioner);
        self.joined(kind, other, self.all_pairs(other, partitioner), |left, right| {
            Some((left, right))
        })
    }

    /// Each key of either pipeline, with all its values in this one and all in `other`, in their
    /// order. Both inputs are held in memory, in 64 partitions.
    #[track_caller]
    pub fn cogroup<W: Clone + Send + Sync + 'static>(
        &self,
        other: &Pipeline<(K, W)>,
    ) -> Pipeline<(K, Groups<V, W>)> {
        self.cogroup_with(other, DEFAULT_PARTITIONS)
    }

    /// As [`cogroup`](Self::cogroup), in the partitions of `partitioner`.
    #[track_caller]
    pub fn cogroup_with<W: Clone + Send + Sync + 'static>(
        &self,
        other: &Pipeline<(K, W)>,
        partitioner: impl Partitioner<K>,
    ) -> Pipeline<(K, Groups<V, W>)> {
        let kind = in_partitions("cogroup", &partitioner);
        self.grouped(other, partitioner).described(kind, &[self.as_parent(), other.as_parent()])
    }

    /// The node of a join. `select` makes the output of each of `matches`, or drops it.
    #[track_caller]
    fn joined<W: Send + 'static, P: Send + 'static>(
        &self,
        kind: impl Into<String>,
        other: &Pipeline<(K, W)>,
        matches: Pipeline<Match<K, V, W>>,
        select: fn(Option<V>, Option<W>) -> Option<P>,
    ) -> Pipeline<(K, P)> {
        let pairs = matches.step(move |Match { key, left, right }| {
            Ok(select(left, right).map(|pair| (key, pair)))
        });
        pairs.described(kind, &[self.as_parent(), other.as_parent()])
    }

    /// The matches of each of this pipeline's values, from a hash table of `other`.
    fn looked_up<W: Clone + Send + Sync + 'static>(
        &self,
        other: &Pipeline<(K, W)>,
    ) -> Pipeline<Match<K, V, W>> {
        let other = other.clone();
        self.above(move |probe, run| {
            let mut table = HashMap::<K, Vec<W>>::default();
            let mut memory = run.reserve("join");
            for pairs in other.in_groups(HANDOVER).into_iter_in(run) {
                let pairs = pairs?;
                memory.grow(size_of_val(pairs.as_slice()))?;
                pairs
                    .into_iter()
                    .for_each(|(key, value)| table.entry(key).or_default().push(value));
            }
            let table: HashMap<K, Arc<[W]>> =
                table.into_iter().map(|(key, all)| (key, all.into())).collect();
            let matches = probe.expand(move |(key, left)| {
                let _held = &memory;
                let found = table.get(&key).cloned();
                let count = found.as_ref().map_or(1, |found| found.len());
                let matches = std::iter::repeat_n((key, left), count).enumerate();
                Ok(matches.map(move |(place, (key, left))| {
                    let right = found.as_ref().map(|found| found[place].clone());
                    Ok(Match { key, left: Some(left), right })
                }))
            });
            matches.open(run)
        })
    }

    /// The matches of the values of both sides, from a shuffle of both.
    fn all_pairs<W: Clone + Send + 'static>(
        &self,
        other: &Pipeline<(K, W)>,
        partitioner: impl Partitioner<K>,
    ) -> Pipeline<Match<K, V, W>> {
        self.grouped(other, partitioner).expand(|(key, (left, right))| {
            // A side with no values counts as one, which is `None`.
            let width = right.len().max(1);
            let height = left.len().max(1);
            Ok((0..height * width).map(move |place| {
                Ok(Match {
                    key: key.clone(),
                    left: left.get(place / width).cloned(),
                    right: right.get(place % width).cloned(),
                })
            }))
        })
    }

    fn grouped<W: Send + 'static>(
        &self,
        other: &Pipeline<(K, W)>,
        partitioner: impl Partitioner<K>,
    ) -> Pipeline<(K, Groups<V, W>)> {
        self.keyed_beside(other).shuffled(partitioner).each_partition(|pairs| {
            let mut places = HashMap::default();
            let mut groups = Vec::new();
            for (key, value) in pairs {
                let place = *places.entry(key).or_insert_with_key(|key: &K| {
                    groups.push((key.clone(), Groups::default()));
                    groups.len() - 1
                });
                let (_, (left, right)) = &mut groups[place];
                match value {
                    OneOf2::First(value) => left.push(value),
                    OneOf2::Second(value) => right.push(value),
                }
            }
            groups
        })
    }
}
