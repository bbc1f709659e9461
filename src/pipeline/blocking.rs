//! The one protocol of nodes that must see all their input before they yield anything.

use std::sync::Arc;

use super::{Pipeline, Run, Source};
use crate::Result;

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
    type Output;

    fn start(&self, run: &Run) -> Result<Self::State>;

    fn push(&self, state: &mut Self::State, element: T, position: Position) -> Result<()>;

    /// There is at least one state, even if the input was empty.
    fn merge(self: Arc<Self>, states: Vec<Self::State>, run: &Run) -> Result<Source<Self::Output>>;
}

impl<T: Send + 'static> Pipeline<T> {
    pub(crate) fn blocking<B: Blocking<T>>(&self, node: B) -> Pipeline<B::Output> {
        let node = Arc::new(node);
        self.node(move |parent, run| {
            let states = run.for_each_piece(
                parent.open(run)?,
                || node.start(run),
                |state, partition, open| {
                    open().enumerate().try_for_each(|(element, value)| {
                        run.check()?;
                        node.push(state, value?, Position { partition, element })
                    })
                },
            )?;
            node.clone().merge(states, run)
        })
    }
}
