//! Takes in a whole input: the first half of a sort, a window, a cache or a join's build. The rows
//! are held in memory, in their order. If memory runs short, all of them go to the disk instead.

use std::sync::Arc;

use super::places::{Placed, RowCounter};
use crate::Result;
use crate::data::{Batch, Type, concat_arrays};
use crate::pipeline::{Blocking, Pipeline, Position, Reservation, Run, Source};

pub(super) struct Gathered {
    pub batches: Vec<Batch>,
    /// Covers the batches. Whatever is built from them should keep it, and grow it.
    pub memory: Reservation,
}

impl Gathered {
    /// All rows in one batch, with its columns made in parallel.
    pub fn concat(self, types: &[Type], run: &Run) -> Result<(Batch, Reservation)> {
        let rows = Batch::total_rows(&self.batches)?;
        let mut pieces: Vec<Vec<_>> = types.iter().map(|_| Vec::new()).collect();
        for batch in self.batches {
            pieces.iter_mut().zip(batch.columns).for_each(|(pieces, piece)| pieces.push(piece));
        }
        let concat = |(pieces, ty): (Vec<_>, _)| concat_arrays(&pieces, ty);
        let columns = run.sized_for(rows).map_in_parallel(pieces.into_iter().zip(types), concat)?;
        Ok((Batch::new(columns, rows), self.memory))
    }
}

/// What a node does with its whole input.
pub(super) trait Gathering: Send + Sync + 'static {
    /// The name of the node in an error about memory.
    const NAME: &'static str;

    /// About how many bytes the node will build for each row, besides the row itself.
    const BYTES_PER_ROW: usize;

    /// What one worker has on the disk.
    type Spilled: Send;

    fn in_memory(self: Arc<Self>, all: Gathered, run: &Run) -> Result<Source<Batch>>;

    fn start_spilling(&self, run: &Run) -> Self::Spilled;

    fn spill(&self, spilled: &mut Self::Spilled, batches: Vec<Placed>) -> Result<()>;

    fn on_disk(self: Arc<Self>, all: Vec<Self::Spilled>, run: &Run) -> Result<Source<Batch>>;
}

pub(super) fn gather(input: &Pipeline<Batch>, node: impl Gathering) -> Pipeline<Batch> {
    input.blocking(Gather(Arc::new(node)))
}

struct Gather<N>(Arc<N>);

struct Worker<N: Gathering> {
    held: Vec<Placed>,
    rows: usize,
    memory: Reservation,
    counter: RowCounter,
    spilled: Option<N::Spilled>,
    run: Run,
}

impl<N: Gathering> Worker<N> {
    fn spill(&mut self, node: &N) -> Result<()> {
        let spilled = self.spilled.get_or_insert_with(|| node.start_spilling(&self.run));
        node.spill(spilled, std::mem::take(&mut self.held))?;
        self.rows = 0;
        self.memory.resize(0)
    }
}

impl<N: Gathering> Blocking<Batch> for Gather<N> {
    type State = Worker<N>;
    type Output = Batch;

    fn start(&self, run: &Run) -> Result<Worker<N>> {
        let memory = run.reserve(N::NAME);
        let counter = RowCounter::default();
        Ok(Worker { held: Vec::new(), rows: 0, memory, counter, spilled: None, run: run.clone() })
    }

    fn push(&self, worker: &mut Worker<N>, batch: Batch, position: Position) -> Result<()> {
        let rows = batch.rows;
        let first_place = worker.counter.places(rows, position).start;
        let held = worker.held.push_mut(Placed { first_place, batch: batch.compact() });
        worker.memory.grow(held.batch.bytes())?;
        worker.rows += rows;
        if worker.run.should_spill(worker.memory.bytes(), worker.rows * N::BYTES_PER_ROW) {
            worker.spill(&self.0)?;
        }
        Ok(())
    }

    fn merge(self: Arc<Self>, workers: Vec<Worker<N>>, run: &Run) -> Result<Source<Batch>> {
        if workers.iter().any(|worker| worker.spilled.is_some()) {
            let spill_the_rest =
                |mut worker: Worker<N>| worker.spill(&self.0).map(|()| worker.spilled);
            let spilled = run.map_in_parallel(workers, spill_the_rest)?;
            return self.0.clone().on_disk(spilled.into_iter().flatten().collect(), run);
        }
        let mut batches = Vec::new();
        let mut memory = run.reserve(N::NAME);
        for worker in workers {
            batches.extend(worker.held);
            memory.absorb(worker.memory);
        }
        batches.sort_by_key(|placed| placed.first_place);
        let batches = batches.into_iter().map(|placed| placed.batch).collect();
        self.0.clone().in_memory(Gathered { batches, memory }, run)
    }
}
