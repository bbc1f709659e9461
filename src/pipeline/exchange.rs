//! Hands elements from one set of workers to another, in order and in new partitions.

use std::iter;

use super::{HANDOVER, Iter, Pipeline, Run, Source, source_of};
use crate::Result;

/// Has the workers of `run` pull what `open` gives. Each group that they hand over is a partition.
pub(super) fn exchange<T: Send + 'static>(
    run: &Run,
    open: impl FnOnce(&Run) -> Result<Source<T>> + Send + 'static,
) -> Source<T> {
    let mut input = Iter::new(run.child(), HANDOVER, open);
    source_of(iter::from_fn(move || input.next_group()), |group| Ok(group?.into_iter().map(Ok)))
}

impl<T: Send + 'static> Pipeline<T> {
    /// Spreads the elements over all workers in small partitions, and keeps their order. Use it
    /// before costly work on an input of few or uneven partitions.
    ///
    /// A keyed aggregate that follows, at once or after other streaming nodes, has one phase:
    /// see [`aggregate_by_key`](Self::aggregate_by_key).
    #[track_caller]
    pub fn rebalance(&self) -> Self {
        let spread = self.above(|parent, run| {
            let parent = parent.clone();
            Ok(exchange(run, move |run| parent.open(run)))
        });
        spread
            .described("rebalance", &[self.as_parent()])
            .with_node(|node| node.is_rebalanced = true)
    }
}
