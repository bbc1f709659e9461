//! Where elements come from: a stage is an iterator of partitions, and a partition opens into an
//! iterator of elements.

use std::iter;
use std::sync::{Arc, mpsc};

use super::Pipeline;
use crate::Result;

/// The elements of one partition. They never leave the worker that opened it.
pub(crate) type Elements<T> = Box<dyn Iterator<Item = Result<T>>>;

/// A small piece of input, claimed but not yet read.
pub(crate) type Partition<T> = Box<dyn FnOnce() -> Elements<T> + Send>;

/// The partitions of a stage, in order. Workers call `next` one at a time, so it should only cut
/// the piece, and leave the work to the partition.
pub(crate) type Source<T> = Box<dyn Iterator<Item = Partition<T>> + Send>;

/// A partition of what `open` yields, or of its error.
pub(crate) fn partition<T: 'static, I>(
    open: impl FnOnce() -> Result<I> + Send + 'static,
) -> Partition<T>
where
    I: IntoIterator<Item = Result<T>, IntoIter: 'static>,
{
    Box::new(|| match open() {
        Ok(elements) => Box::new(elements.into_iter()),
        Err(error) => Box::new(iter::once(Err(error))),
    })
}

/// A source with a partition for each of `pieces`, which `open` reads on a worker.
pub(crate) fn source_of<P: Send + 'static, T: 'static, I>(
    pieces: impl IntoIterator<Item = P, IntoIter: Send + 'static>,
    open: impl Fn(P) -> Result<I> + Send + Sync + 'static,
) -> Source<T>
where
    I: IntoIterator<Item = Result<T>, IntoIter: 'static>,
{
    let open = Arc::new(open);
    Box::new(pieces.into_iter().map(move |piece| {
        let open = open.clone();
        partition(move || open(piece))
    }))
}

/// The partitions of `first`, then those of `rest`, which is made only when every one of the first
/// has ended: an outer join knows only then which rows of its table were never matched.
pub(crate) fn followed_by<T: 'static>(
    first: Source<T>,
    rest: impl FnOnce() -> Source<T> + Send + 'static,
) -> Source<T> {
    // Nothing is ever sent. Each open partition holds a sender, and `recv` returns when none does.
    let (running, all_ended) = mpsc::channel::<()>();
    let watched = first.map(move |partition| -> Partition<T> {
        let running = running.clone();
        Box::new(move || {
            Box::new(partition().inspect(move |_| {
                let _held = &running;
            }))
        })
    });
    let rest = iter::once_with(move || {
        let _ = all_ended.recv();
        rest()
    });
    // `chain` drops its first half once that is exhausted, and the original sender with it.
    Box::new(watched.chain(rest.flatten()))
}

impl<T: Send + 'static> Pipeline<T> {
    /// A pipeline of `count` partitions. A worker calls `open` with the number of each that it
    /// claims, and pulls the iterator that it returns.
    pub fn from_partitions<I>(
        count: usize,
        open: impl Fn(usize) -> I + Send + Sync + 'static,
    ) -> Self
    where
        I: IntoIterator<Item = T, IntoIter: 'static>,
    {
        let open = Arc::new(open);
        Self::new(move |run| {
            let (open, run) = (open.clone(), run.clone());
            Ok(source_of(0..count, move |number| {
                let run = run.clone();
                Ok(open(number).into_iter().map(move |element| run.check().map(|()| element)))
            }))
        })
    }

    /// A pipeline of clones of `items`.
    pub fn from_vec(items: Vec<T>) -> Self
    where
        T: Clone + Sync,
    {
        /// Enough partitions to keep many workers evenly busy, and few enough to cost nothing.
        const PARTITIONS: usize = 256;
        let items = Arc::new(items);
        let size = items.len().div_ceil(PARTITIONS).max(1);
        Self::from_partitions(items.len().div_ceil(size), move |number| {
            let (items, start) = (items.clone(), number * size);
            (start..items.len().min(start + size)).map(move |index| items[index].clone())
        })
    }

    /// The elements of each of `inputs` in turn.
    pub(crate) fn union(inputs: Vec<Self>) -> Self {
        Self::new(move |run| {
            let sources = inputs.iter().map(|input| input.open(run)).collect::<Result<Vec<_>>>()?;
            Ok(Box::new(sources.into_iter().flatten()))
        })
    }
}
