//! Lazy, parallel pipelines over any Rust type. SQL runs on these same nodes.
//!
//! A [`Pipeline`] is a recipe: building one reads nothing and calls no closure. An action, such as
//! [`collect`](Pipeline::collect) or [`iter`](Pipeline::iter), opens the recipe into partitions,
//! small pieces of the input. Workers claim partitions in order, and each pulls its own chain of
//! ordinary iterators, so an element passes through every streaming node before the next is read.
//! Results come back in the order of the input.
//!
//! A blocking node (an [`aggregate`], or a [`join`](Pipeline::join)) drains its input when it is
//! opened. Stages therefore run one after another in dependency order, each on all workers.
//!
//! A [`stream`] is a pipeline for each tick of a clock. Files and SQL are reached through a
//! [`Session`](crate::Session): see [`query`](crate::Session::query).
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

// The files, for those who work on them:
//
// - Nodes: a `source` starts a pipeline, `transform` and `operator` stream, `blocking` is the
//   protocol of `aggregate`, `shuffle` and `join`, and `cache` keeps elements. `actions` run them.
// - Running: a `run` is what the nodes of one action share, with its `memory`, its `progress`
//   and a way to `cancel`. `workers` run a stage, `ordered` brings its elements to the consumer, and
//   `exchange` to other workers.
// - Describing: `lineage` names the nodes, a `meter` measures one, and `metrics` shows the figures.

mod actions;
pub mod aggregate;
mod blocking;
mod cache;
pub(crate) mod cancel;
mod exchange;
mod join;
mod lineage;
mod memory;
mod meter;
mod metrics;
mod operator;
mod ordered;
mod progress;
mod run;
mod shuffle;
mod source;
pub mod stream;
mod transform;
mod workers;

use std::sync::Arc;

pub(crate) use blocking::{Blocking, Position};
pub use cancel::CancelHandle;
use lineage::Node;
pub(crate) use memory::{
    MemoryPool, Reservation, SpareMemory, Spilling, peak_for, spill_threshold_for,
};
pub(crate) use meter::Meter;
pub use meter::NodeMetrics;
pub use metrics::Metrics;
pub(crate) use metrics::Report;
pub use operator::Operator;
pub use ordered::Iter;
pub(crate) use progress::Pass;
pub use progress::Progress;
pub(crate) use run::{MOST_THREADS, Run, available_threads};
pub use shuffle::Partitioner;
pub(crate) use source::{Elements, Partition, Source, followed_by, partition, source_of};
pub(crate) use workers::{catching_panics, guarded, with_deep_stack, worker_thread};

use crate::Result;

/// Any error of a closure or an [`Operator`]. `?` makes one from any other error, or from text.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The most elements that a worker gathers before it hands them on together.
const HANDOVER: usize = 1024;

type Factory<T> = dyn Fn(&Run) -> Result<Source<T>> + Send + Sync;

/// A lazy sequence of `T`, computed in parallel. See the [module](self) for how it runs.
///
/// A pipeline is immutable and cheap to clone. It can be built on any number of times, and each
/// action runs it afresh, as far back as a [`cache`](Self::cache).
#[must_use = "a pipeline does nothing until an action such as `collect` is called"]
pub struct Pipeline<T> {
    /// Holds the parents, and opens them when it is called.
    factory: Arc<Factory<T>>,
    /// `None` for a step within a node, or a node of SQL, which its plan describes.
    node: Option<Arc<Node>>,
    settings: Settings,
}

/// Settings for an action. A pipeline inherits them from the pipelines that it is built on.
#[derive(Clone, Default)]
struct Settings {
    parallelism: Option<usize>,
    metrics: Option<Metrics>,
}

impl<T> Clone for Pipeline<T> {
    fn clone(&self) -> Self {
        Self {
            factory: self.factory.clone(),
            node: self.node.clone(),
            settings: self.settings.clone(),
        }
    }
}

impl<T: Send + 'static> Pipeline<T> {
    /// A pipeline with no parent.
    pub(crate) fn new(factory: impl Fn(&Run) -> Result<Source<T>> + Send + Sync + 'static) -> Self {
        Self { factory: Arc::new(factory), node: None, settings: Settings::default() }
    }

    /// A pipeline above this one. `factory` is given its parent, still unopened.
    pub(crate) fn above<U: Send + 'static>(
        &self,
        factory: impl Fn(&Self, &Run) -> Result<Source<U>> + Send + Sync + 'static,
    ) -> Pipeline<U> {
        let parent = self.clone();
        Pipeline::new(move |run| factory(&parent, run))
    }

    /// Runs the blocking stages below this node, and gives the partitions of its own stage.
    pub(crate) fn open(&self, run: &Run) -> Result<Source<T>> {
        let Some(node) = &self.node else { return (self.factory)(run) };
        let own = run.at(node);
        let factory = self.factory.clone();
        let meter = run.metrics.as_ref().map(|metrics| metrics.meter(node));
        let open = move |run: &Run| match meter {
            Some(meter) => meter.open(run, &*factory, |_| 1, HANDOVER),
            None => factory(run),
        };
        // A node with another number of workers than its reader runs as a stage of its own.
        if own.threads == run.threads { open(&own) } else { Ok(exchange::exchange(&own, open)) }
    }

    /// Has each node that sets no [`parallelism`](Self::parallelism) of its own run on at most this
    /// many workers, in this pipeline and in those built on it. The default is one for each core.
    pub fn default_parallelism(&self, workers: usize) -> Self {
        let mut pipeline = self.clone();
        pipeline.settings.parallelism = Some(workers);
        pipeline
    }

    /// This pipeline as a part of another's run, in which it keeps its parallelism and metrics.
    pub(crate) fn under_its_own_settings(&self) -> Self {
        self.above(|own, run| own.open(&run.under(&own.settings)))
    }

    /// As [`iter`](Self::iter), under `run`, for elements as large as batches: each is handed over
    /// as soon as it is made.
    pub(crate) fn into_iter_in(self, run: &Run) -> Iter<T> {
        Iter::new(run.child(), 1, move |run| self.open(run))
    }
}
