//! Lazy, parallel pipelines over any Rust type. SQL runs on these same nodes.
//!
//! A [`Pipeline`] is a recipe: building one reads nothing and calls no closure. An action
//! ([`collect`](Pipeline::collect) or [`iter`](Pipeline::iter)) opens the recipe into partitions,
//! small pieces of the input. Workers claim partitions in order, and each pulls its own chain of
//! ordinary iterators, so an element passes through every stage before the next is read. Results
//! come back in the order of the input.
//!
//! A blocking node ([`aggregate`](Pipeline::aggregate), or the build side of a
//! [`join`](Pipeline::join)) drains its input when it is opened. Stages therefore run one after
//! another in dependency order, each on all workers.
//!
//! ```
//! use sipql::pipeline::Pipeline;
//!
//! let long_words = Pipeline::from_vec(vec!["pull what you need", "and no more"])
//!     .flat_map(|line| line.split(' '))
//!     .filter(|word| word.len() > 3)
//!     .map(str::to_uppercase);
//! assert_eq!(long_words.collect()?, ["PULL", "WHAT", "NEED", "MORE"]);
//! # Ok::<(), sipql::Error>(())
//! ```

mod aggregate;
mod blocking;
mod join;
mod memory;
mod meter;
mod ordered;
mod run;
mod source;
mod transform;
mod workers;

use std::sync::Arc;

pub use aggregate::Aggregate;
pub(crate) use blocking::{Blocking, Position};
pub(crate) use memory::{MemoryPool, Reservation};
pub(crate) use meter::Meter;
pub use ordered::Iter;
pub use run::CancelHandle;
pub(crate) use run::{MOST_THREADS, Run, available_threads};
pub(crate) use source::{Elements, Partition, Source, followed_by, partition, source_of};
pub(crate) use workers::{catching_panics, with_deep_stack};

use crate::Result;

/// The most elements that a worker gathers before it hands them to the consumer.
const HANDOVER: usize = 1024;

type Factory<T> = dyn Fn(&Run) -> Result<Source<T>> + Send + Sync;

/// A lazy sequence of `T`, computed in parallel. See the [module](self) for how it runs.
///
/// A pipeline is immutable and cheap to clone, and each action runs it afresh.
#[must_use = "a pipeline does nothing until `collect` or `iter` is called"]
pub struct Pipeline<T> {
    /// Holds the parents, and opens them when it is called.
    factory: Arc<Factory<T>>,
    threads: Option<usize>,
}

impl<T> Clone for Pipeline<T> {
    fn clone(&self) -> Self {
        Self { factory: self.factory.clone(), threads: self.threads }
    }
}

impl<T: Send + 'static> Pipeline<T> {
    /// A pipeline with no parent.
    pub(crate) fn new(factory: impl Fn(&Run) -> Result<Source<T>> + Send + Sync + 'static) -> Self {
        Self { factory: Arc::new(factory), threads: None }
    }

    /// A node above this one. `factory` is given its parent, still unopened.
    pub(crate) fn node<U>(
        &self,
        factory: impl Fn(&Self, &Run) -> Result<Source<U>> + Send + Sync + 'static,
    ) -> Pipeline<U> {
        let parent = self.clone();
        Pipeline { factory: Arc::new(move |run| factory(&parent, run)), threads: self.threads }
    }

    /// Runs the blocking stages below this node, and gives the partitions of its own stage.
    pub(crate) fn open(&self, run: &Run) -> Result<Source<T>> {
        (self.factory)(run)
    }

    /// Runs this pipeline, and those built on it, with at most `threads` workers. The default is
    /// one for each core.
    pub fn threads(&self, threads: usize) -> Self {
        Self { factory: self.factory.clone(), threads: Some(threads) }
    }

    /// An iterator over the elements. Work starts at its first `next`, stays a bounded distance
    /// ahead of it, and stops when it is dropped. An error, or a panic in a closure, is its last
    /// item.
    ///
    /// Workers hand elements over in groups, so one may wait for later ones of its partition.
    pub fn iter(&self) -> Iter<T> {
        let run = Run::new(self.threads.unwrap_or_else(available_threads), MemoryPool::unlimited());
        let pipeline = self.clone();
        Iter::new(run, HANDOVER, move |run| pipeline.open(run))
    }

    /// As [`iter`](Self::iter), under `run`, for elements as large as batches: each is handed over
    /// as soon as it is made.
    pub(crate) fn into_iter_in(self, run: &Run) -> Iter<T> {
        Iter::new(run.child(), 1, move |run| self.open(run))
    }

    /// Runs the pipeline and gathers all its elements.
    pub fn collect(&self) -> Result<Vec<T>> {
        self.iter().collect()
    }
}
