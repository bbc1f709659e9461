//! What all nodes share during one action: the workers, the memory and the order to stop.

use std::num::NonZero;
use std::sync::{Arc, LazyLock};

use super::lineage::{Blame, Node};
use super::{CancelHandle, MemoryPool, Meter, Metrics, Progress, Reservation, Settings, Spilling};
use crate::Result;

pub(crate) const MOST_THREADS: usize = 1024;

pub(crate) fn available_threads() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    *CORES
}

/// One execution of a pipeline.
#[derive(Clone)]
pub(crate) struct Run {
    pub threads: usize,
    pub cancel: CancelHandle,
    pub progress: Progress,
    memory: Arc<MemoryPool>,
    /// The meter of the node that was given this run, if that node is measured.
    pub(super) meter: Option<Arc<Meter>>,
    /// Names that node in the errors of its closures.
    pub blame: Blame,
    pub(super) metrics: Option<Metrics>,
    /// How many workers a node with no parallelism of its own gets. `None` means `threads`.
    default_threads: Option<usize>,
}

impl Run {
    pub fn new(threads: usize, memory: Arc<MemoryPool>) -> Self {
        Self {
            threads: threads.clamp(1, MOST_THREADS),
            cancel: CancelHandle::default(),
            progress: Progress::default(),
            memory,
            meter: None,
            blame: Blame::default(),
            metrics: None,
            default_threads: None,
        }
    }

    /// This run with the parallelism and the name of `node`.
    pub(super) fn at(&self, node: &Arc<Node>) -> Self {
        let default = self.default_threads.unwrap_or(self.threads);
        Self {
            threads: node.parallelism.map_or(default, |workers| workers.clamp(1, MOST_THREADS)),
            default_threads: Some(default),
            blame: Blame(Some(node.clone())),
            ..self.clone()
        }
    }

    pub(super) fn under(&self, settings: &Settings) -> Self {
        let default_threads = settings.parallelism.map(|workers| workers.clamp(1, MOST_THREADS));
        Self { default_threads, metrics: settings.metrics.clone(), ..self.clone() }
    }

    pub(super) fn charged_to(&self, meter: &Arc<Meter>) -> Self {
        Self { meter: Some(meter.clone()), ..self.clone() }
    }

    /// A part of this run that can be stopped alone, as the input of a satisfied LIMIT is.
    pub fn child(&self) -> Self {
        Self { cancel: self.cancel.child(), ..self.clone() }
    }

    /// This run, with one worker only if `elements` are too few to be worth starting a thread.
    pub fn sized_for(&self, elements: usize) -> Self {
        const WORTH_A_THREAD: usize = 1 << 15;
        Self { threads: if elements < WORTH_A_THREAD { 1 } else { self.threads }, ..self.clone() }
    }

    /// This run, with more workers than cores, for work that mostly waits for a network.
    pub fn for_waiting(&self) -> Self {
        const WAITING_THREADS: usize = 32;
        Self { threads: self.threads.max(WAITING_THREADS), ..self.clone() }
    }

    /// Fails once the run is cancelled. Any loop that may take long calls this.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.cancel.check()
    }

    pub fn memory_limit(&self) -> usize {
        self.memory.limit()
    }

    pub fn spilling(&self) -> &Spilling {
        self.memory.how_to_spill()
    }

    /// Whether a worker should spill, given the bytes that it holds (`held`) and those that it will
    /// need on top of them (`foreseen`), such as for an index.
    pub fn should_spill(&self, held: usize, foreseen: usize) -> bool {
        self.memory.should_spill(held, foreseen)
    }

    /// An empty claim on the run's memory, on behalf of the node called `node`.
    pub fn reserve(&self, node: &'static str) -> Reservation {
        Reservation::new(self.memory.clone(), node, self.meter.clone())
    }
}
