//! A result for each key.
//!
//! In two phases, each worker accumulates into a table of its own. The tables are then cut into
//! shards by key, and each shard is combined. In one phase the elements themselves go to the
//! shards, a round at a time, and each key has only one accumulator. Either way memory grows with
//! the keys.

use std::collections::hash_map::Entry;
use std::convert::Infallible;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Builder, GROUP, Operation, phases, to_vec};
use crate::Result;
use crate::pipeline::lineage::Blame;
use crate::pipeline::shuffle::transposed;
use crate::pipeline::{
    Blocking, Partitioner, Pipeline, Position, Reservation, Run, Source, source_of,
};

/// More shards than workers, so that the workers finish at about the same time.
const SHARDS_PER_WORKER: usize = 4;

/// How many elements are partitioned to the shards at once, and how many such chunks make a round.
const CHUNK: usize = 4096;
const CHUNKS_PER_ROUND: usize = 16;

impl<K: Hash + Eq + Send + 'static, V: Send + 'static> Pipeline<(K, V)> {
    /// Each key with the result of `operation` over its values. The keys come in no fixed order.
    ///
    /// There are two phases, unless the operation cannot combine or this follows a
    /// [`rebalance`](Self::rebalance). One phase is the quicker when most keys are rare.
    /// [`explain`](Self::explain) shows which it is.
    #[track_caller]
    pub fn aggregate_by_key<A: Send + 'static, R: Send + 'static>(
        &self,
        operation: Operation<V, A, R>,
    ) -> Pipeline<(K, R)> {
        let (results, kind) = self.by_key("aggregate_by_key", operation, self.is_rebalanced());
        results.described(kind, &[self.as_parent()])
    }

    /// Each key with its values, in their order. The keys come in no fixed order.
    #[track_caller]
    pub fn group_by_key(&self) -> Pipeline<(K, Vec<V>)>
    where
        V: Clone,
    {
        let (groups, kind) = self.by_key("group_by_key", to_vec(), true);
        groups.described(kind, &[self.as_parent()])
    }

    /// The result for each key, not yet described as a node, and what `explain` is to say of it.
    pub(super) fn by_key<A: Send + 'static, R: Send + 'static>(
        &self,
        kind: &str,
        operation: Operation<V, A, R>,
        wants_one_phase: bool,
    ) -> (Pipeline<(K, R)>, String) {
        let Operation { steps, finish, .. } = operation;
        let (accumulators, has_two_phases) = self.accumulated_by_key(steps, wants_one_phase);
        let finished = move |(key, all)| Ok::<_, Infallible>(Some((key, finish(all))));
        (accumulators.calling(finished), phases(kind, has_two_phases))
    }

    /// The accumulator of each key, and whether that takes two phases.
    pub(in crate::pipeline) fn accumulated_by_key<A: Send + 'static>(
        &self,
        steps: Builder<V, A>,
        wants_one_phase: bool,
    ) -> (Pipeline<(K, A)>, bool) {
        let has_two_phases = steps.combine.is_some() && !wants_one_phase;
        let accumulators = if has_two_phases {
            self.in_groups(GROUP).blocking(TwoPhases(steps))
        } else {
            self.above(move |parent, run| one_phase(parent, &steps, run))
        };
        (accumulators, has_two_phases)
    }
}

struct Table<K, A> {
    accumulators: HashMap<K, A>,
    blame: Blame,
    memory: Reservation,
}

impl<K: Hash + Eq, A> Table<K, A> {
    fn new(run: &Run) -> Self {
        Self {
            accumulators: HashMap::default(),
            blame: run.blame.clone(),
            memory: run.reserve("aggregate"),
        }
    }

    fn accumulate<V>(&mut self, steps: &Builder<V, A>, pairs: Vec<(K, V)>) -> Result<()> {
        let create = &*steps.create;
        let accumulate = &*steps.accumulate;
        self.blame.call(|| {
            for (key, value) in pairs {
                accumulate(self.accumulators.entry(key).or_insert_with(create), &value);
            }
        })?;
        self.memory.resize(self.accumulators.capacity() * size_of::<(K, A)>())
    }
}

fn distribute<K: Hash, V>(
    pairs: impl IntoIterator<Item = (K, V)>,
    shards: usize,
) -> Vec<Vec<(K, V)>> {
    let mut partitioned: Vec<Vec<_>> = (0..shards).map(|_| Vec::new()).collect();
    pairs
        .into_iter()
        .for_each(|(key, value)| partitioned[shards.partition(&key)].push((key, value)));
    partitioned
}

struct TwoPhases<V, A>(Builder<V, A>);

impl<K, V, A> Blocking<Vec<(K, V)>> for TwoPhases<V, A>
where
    K: Hash + Eq + Send + 'static,
    V: 'static,
    A: Send + 'static,
{
    type State = Table<K, A>;
    type Output = (K, A);

    fn start(&self, run: &Run) -> Result<Self::State> {
        Ok(Table::new(run))
    }

    fn push(&self, table: &mut Self::State, pairs: Vec<(K, V)>, _: Position) -> Result<()> {
        table.accumulate(&self.0, pairs)
    }

    fn merge(self: Arc<Self>, tables: Vec<Self::State>, run: &Run) -> Result<Source<(K, A)>> {
        let keys = tables.iter().map(|table| table.accumulators.len()).sum();
        let shards = run.threads * SHARDS_PER_WORKER;
        let blame = run.blame.clone();
        let cut = |table: Table<K, A>| Ok((distribute(table.accumulators, shards), table.memory));
        let (by_worker, memory): (Vec<_>, Vec<_>) =
            run.sized_for(keys).map_in_parallel(tables, cut)?.into_iter().unzip();
        Ok(source_of(transposed(by_worker), move |parts| {
            let _held = &memory;
            let mut combined = HashMap::<K, A>::default();
            combined.reserve(parts.iter().map(Vec::len).max().unwrap_or(0));
            for (key, part) in parts.into_iter().flatten() {
                match (combined.entry(key), &self.0.combine) {
                    (Entry::Occupied(all), Some(combine)) => {
                        blame.call(|| combine(all.into_mut(), &part))?
                    }
                    (entry, _) => _ = entry.or_insert(part),
                }
            }
            Ok(combined.into_iter().map(Ok))
        }))
    }
}

fn one_phase<K, V, A>(
    input: &Pipeline<(K, V)>,
    steps: &Builder<V, A>,
    run: &Run,
) -> Result<Source<(K, A)>>
where
    K: Hash + Eq + Send + 'static,
    V: Send + 'static,
    A: Send + 'static,
{
    let shards = run.threads * SHARDS_PER_WORKER;
    let mut tables: Vec<Table<K, A>> = (0..shards).map(|_| Table::new(run)).collect();
    let mut chunks = input
        .in_groups(CHUNK)
        .step(move |pairs| Ok(Some(distribute(pairs, shards))))
        .into_iter_in(run);
    loop {
        let mut round = Vec::new();
        let mut elements = 0;
        while elements < CHUNK * CHUNKS_PER_ROUND
            && let Some(partitioned) = chunks.next()
        {
            elements += round.push_mut(partitioned?).iter().map(Vec::len).sum::<usize>();
        }
        if round.is_empty() {
            return Ok(source_of(tables, |table| Ok(table.accumulators.into_iter().map(Ok))));
        }
        let by_shard = tables.iter_mut().zip(transposed(round));
        run.sized_for(elements).map_in_parallel(by_shard, |(table, chunks)| {
            chunks.into_iter().try_for_each(|pairs| table.accumulate(steps, pairs))
        })?;
    }
}
