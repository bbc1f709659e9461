//! Hash join of typed pairs: drains one input into a table, then streams the other past it.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Blocking, Pipeline, Position, Reservation, Run, Source};
use crate::Result;

struct JoinNode<K, V> {
    probe: Pipeline<(K, V)>,
}

impl<K, V, W> Blocking<(K, W)> for JoinNode<K, V>
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    V: Clone + Send + 'static,
    W: Clone + Send + Sync + 'static,
{
    type State = (Vec<(Position, K, W)>, Reservation);
    type Output = (K, (V, W));

    fn start(&self, run: &Run) -> Result<Self::State> {
        Ok((Vec::new(), run.reserve("join")))
    }

    fn push(
        &self,
        (pairs, memory): &mut Self::State,
        (key, value): (K, W),
        at: Position,
    ) -> Result<()> {
        pairs.push((at, key, value));
        memory.resize(pairs.capacity() * size_of::<(Position, K, W)>())
    }

    fn merge(self: Arc<Self>, states: Vec<Self::State>, run: &Run) -> Result<Source<Self::Output>> {
        let (pairs, memory): (Vec<_>, Vec<_>) = states.into_iter().unzip();
        let mut pairs: Vec<_> = pairs.into_iter().flatten().collect();
        pairs.sort_by_key(|(position, ..)| *position);
        let mut table = HashMap::<K, Vec<W>>::default();
        for (_, key, value) in pairs {
            table.entry(key).or_default().push(value);
        }
        let table: HashMap<K, Arc<[W]>> =
            table.into_iter().map(|(k, all)| (k, all.into())).collect();
        let joined = self.probe.flat_map(move |(key, left)| {
            let _held = &memory;
            let matches = table.get(&key).cloned().unwrap_or_default();
            (0..matches.len()).map(move |i| (key.clone(), (left.clone(), matches[i].clone())))
        });
        joined.open(run)
    }
}

impl<K, V> Pipeline<(K, V)>
where
    K: Hash + Eq + Clone + Send + Sync + 'static,
    V: Clone + Send + 'static,
{
    /// Pairs each element with every element of `other` that has the same key, in the order of
    /// this pipeline and then of `other`. Only `other` is held in memory, so make it the smaller.
    ///
    /// ```
    /// use sipql::pipeline::Pipeline;
    ///
    /// let orders = Pipeline::from_vec(vec![(1, "tea"), (2, "jam"), (1, "oats")]);
    /// let names = Pipeline::from_vec(vec![(1, "Ada")]);
    /// assert_eq!(orders.join(&names).collect()?, [(1, ("tea", "Ada")), (1, ("oats", "Ada"))]);
    /// # Ok::<(), sipql::Error>(())
    /// ```
    pub fn join<W: Clone + Send + Sync + 'static>(
        &self,
        other: &Pipeline<(K, W)>,
    ) -> Pipeline<(K, (V, W))> {
        let joined = other.blocking(JoinNode { probe: self.clone() });
        Pipeline { threads: self.threads.or(other.threads), ..joined }
    }
}
