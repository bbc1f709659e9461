//! Streaming nodes. Each wraps the iterator of every partition in one more adapter.

use std::cell::Cell;
use std::iter;
use std::rc::Rc;
use std::sync::Arc;

use super::{Elements, Iter, Partition, Pipeline, Run, Source, source_of};
use crate::Result;

/// Applies `adapt` to the elements of each partition, on the worker that opens it.
fn adapt_source<T: 'static, U: 'static>(
    source: Source<T>,
    adapt: impl Fn(Elements<T>) -> Elements<U> + Send + Sync + 'static,
) -> Source<U> {
    let adapt = Arc::new(adapt);
    Box::new(source.map(move |partition| -> Partition<U> {
        let adapt = adapt.clone();
        Box::new(move || adapt(partition()))
    }))
}

/// Replaces each element by its expansion, which is pulled only as far as it is needed.
fn flatten<T: 'static, U: 'static, I>(
    mut input: Elements<T>,
    run: Run,
    expand: impl Fn(T) -> Result<I> + 'static,
) -> Elements<U>
where
    I: IntoIterator<Item = Result<U>, IntoIter: 'static>,
{
    let mut expansion: Option<I::IntoIter> = None;
    Box::new(iter::from_fn(move || {
        loop {
            if let Some(element) = expansion.as_mut().and_then(Iterator::next) {
                return Some(run.check().and(element));
            }
            // Dropped first, so that its buffers are free for the next element to reuse.
            expansion = None;
            match input.next()?.and_then(&expand) {
                Ok(next) => expansion = Some(next.into_iter()),
                Err(error) => return Some(Err(error)),
            }
        }
    }))
}

impl<T: Send + 'static> Pipeline<T> {
    fn streaming<U: 'static>(
        &self,
        adapt: impl Fn(Elements<T>, &Run) -> Elements<U> + Clone + Send + Sync + 'static,
    ) -> Pipeline<U> {
        self.node(move |parent, run| {
            let (adapt, in_run) = (adapt.clone(), run.clone());
            Ok(adapt_source(parent.open(run)?, move |elements| adapt(elements, &in_run)))
        })
    }

    /// Replaces each element by `f` of it.
    pub fn map<U: Send + 'static>(
        &self,
        f: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> Pipeline<U> {
        self.try_filter_map(move |element| Ok(Some(f(element))))
    }

    /// Keeps the elements for which `keep` is true.
    pub fn filter(&self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.try_filter_map(move |element| Ok(keep(&element).then_some(element)))
    }

    /// Replaces each element by the none, one or many that `expand` gives for it.
    pub fn flat_map<U: Send + 'static, I>(
        &self,
        expand: impl Fn(T) -> I + Send + Sync + 'static,
    ) -> Pipeline<U>
    where
        I: IntoIterator<Item = U, IntoIter: 'static>,
    {
        self.try_flat_map(move |element| Ok(expand(element).into_iter().map(Ok)))
    }

    /// Calls `f` once for each partition, with an iterator over its elements. Use it for set-up
    /// that is too dear to do for each element.
    pub fn map_partitions<U: Send + 'static, I>(
        &self,
        f: impl Fn(Box<dyn Iterator<Item = T>>) -> I + Send + Sync + 'static,
    ) -> Pipeline<U>
    where
        I: IntoIterator<Item = U, IntoIter: 'static>,
    {
        let f = Arc::new(f);
        self.streaming(move |elements, run| {
            // `f` sees an error as the end of its input. What it makes of that is replaced.
            let failure = Rc::new(Cell::new(None));
            let (report, run) = (failure.clone(), run.clone());
            let input =
                elements.map_while(move |element| element.map_err(|e| report.set(Some(e))).ok());
            let mut output = f(Box::new(input.fuse())).into_iter();
            Box::new(iter::from_fn(move || {
                let element = output.next();
                failure.take().map(Err).or_else(|| element.map(|e| run.check().map(|()| e)))
            }))
        })
    }

    /// The node behind `map` and `filter`.
    pub(crate) fn try_filter_map<U: Send + 'static>(
        &self,
        f: impl Fn(T) -> Result<Option<U>> + Send + Sync + 'static,
    ) -> Pipeline<U> {
        let f = Arc::new(f);
        self.streaming(move |elements, _| {
            let f = f.clone();
            Box::new(elements.filter_map(move |element| element.and_then(&*f).transpose()))
        })
    }

    /// The node behind `flat_map` and the probe side of a join.
    pub(crate) fn try_flat_map<U: Send + 'static, I>(
        &self,
        expand: impl Fn(T) -> Result<I> + Send + Sync + 'static,
    ) -> Pipeline<U>
    where
        I: IntoIterator<Item = Result<U>, IntoIter: 'static>,
    {
        let expand = Arc::new(expand);
        self.streaming(move |elements, run| {
            let expand = expand.clone();
            flatten(elements, run.clone(), move |element| expand(element))
        })
    }

    /// Passes all elements, in order, through one iterator. The input stops when that is dropped.
    /// Each output becomes a partition, so the elements should be as large as batches.
    pub(crate) fn in_sequence<U: Send + 'static, I>(
        &self,
        adapt: impl Fn(Iter<T>) -> I + Send + Sync + 'static,
    ) -> Pipeline<U>
    where
        I: Iterator<Item = Result<U>> + Send + 'static,
    {
        self.node(move |parent, run| {
            let input_run = run.child();
            let source = parent.open(&input_run)?;
            let input = Iter::new(input_run, 1, |_| Ok(source));
            Ok(source_of(adapt(input), |element| Ok([element])))
        })
    }
}
