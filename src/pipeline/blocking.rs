//! The one protocol of nodes that must see all their input before they yield anything.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Partition, Pipeline, Run, Source, catching_panics};
use crate::{Error, Result};

/// Where an element stood in the input of a node. Sorting by it restores the input's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub partition: usize,
    pub element: usize,
}

/// Each worker pushes elements into a state of its own, with no lock. When the input has ended,
/// the states are merged into the source of the next stage. A state that grows holds a
/// [`Reservation`](super::Reservation).
pub(crate) trait Blocking<T>: Send + Sync + 'static {
    type State: Send;
    type Output: Send + 'static;

    fn start(&self, run: &Run) -> Result<Self::State>;

    fn push(&self, state: &mut Self::State, element: T, position: Position) -> Result<()>;

    /// There is at least one state, even if the input was empty.
    fn merge(self: Arc<Self>, states: Vec<Self::State>, run: &Run) -> Result<Source<Self::Output>>;
}

impl<T: Send + 'static> Pipeline<T> {
    pub(crate) fn blocking<B: Blocking<T>>(&self, node: B) -> Pipeline<B::Output> {
        let node = Arc::new(node);
        self.above(move |parent, run| {
            // A failure stops the later partitions. Earlier ones go on, as their error would win.
            let first_failed = AtomicUsize::new(usize::MAX);
            let drain = |state: &mut B::State, partition, open: Partition<T>| {
                let push = |(element, value): (usize, Result<T>)| {
                    run.check()?;
                    if first_failed.load(Ordering::Relaxed) < partition {
                        return Err(Error::cancelled());
                    }
                    node.push(state, value?, Position { partition, element })
                };
                catching_panics(|| open().enumerate().try_for_each(push)).inspect_err(|_| {
                    first_failed.fetch_min(partition, Ordering::Relaxed);
                })
            };
            let states = run.for_each_piece(parent.open(run)?, || node.start(run), drain)?;
            node.clone().merge(states, run)
        })
    }
}
