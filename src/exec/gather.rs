//! Holds a whole input in memory, in its order: the first half of a sort, a cache or a join's build.

use std::sync::Arc;

use crate::Result;
use crate::data::{Batch, Type};
use crate::pipeline::{Blocking, Pipeline, Position, Reservation, Run, Source};

pub(super) struct Gathered {
    pub batches: Vec<Batch>,
    /// Covers the batches. Whatever is built from them should keep it, and grow it.
    pub memory: Reservation,
}

impl Gathered {
    /// All rows in one batch, with its columns made in parallel.
    pub fn concat(self, types: &[Type], run: &Run) -> Result<(Batch, Reservation)> {
        let rows = Batch::concat(&self.batches, &[])?.rows;
        let mut pieces: Vec<Vec<_>> = types.iter().map(|_| Vec::new()).collect();
        for batch in self.batches {
            pieces.iter_mut().zip(batch.columns).for_each(|(pieces, piece)| pieces.push(piece));
        }
        let concat = |(pieces, ty): (Vec<_>, _)| crate::data::concat_arrays(&pieces, ty);
        let columns = run.sized_for(rows).map_in_parallel(pieces.into_iter().zip(types), concat)?;
        Ok((Batch::new(columns, rows), self.memory))
    }
}

struct Gather<F> {
    node: &'static str,
    then: F,
}

/// A pipeline of what `then` makes of all of `input`. Its memory is counted under `node`.
pub(super) fn gather(
    input: &Pipeline<Batch>,
    node: &'static str,
    then: impl Fn(Gathered, &Run) -> Result<Source<Batch>> + Send + Sync + 'static,
) -> Pipeline<Batch> {
    input.blocking(Gather { node, then })
}

impl<F> Blocking<Batch> for Gather<F>
where
    F: Fn(Gathered, &Run) -> Result<Source<Batch>> + Send + Sync + 'static,
{
    type State = (Vec<(Position, Batch)>, Reservation);
    type Output = Batch;

    fn start(&self, run: &Run) -> Result<Self::State> {
        Ok((Vec::new(), run.reserve(self.node)))
    }

    fn push(
        &self,
        (batches, memory): &mut Self::State,
        batch: Batch,
        position: Position,
    ) -> Result<()> {
        let batch = batch.compact();
        memory.grow(batch.bytes())?;
        batches.push((position, batch));
        Ok(())
    }

    fn merge(self: Arc<Self>, states: Vec<Self::State>, run: &Run) -> Result<Source<Batch>> {
        let (mut batches, mut memory) = (Vec::new(), run.reserve(self.node));
        for (more, reserved) in states {
            batches.extend(more);
            memory.absorb(reserved);
        }
        batches.sort_by_key(|(position, _)| *position);
        (self.then)(
            Gathered { batches: batches.into_iter().map(|(_, batch)| batch).collect(), memory },
            run,
        )
    }
}
