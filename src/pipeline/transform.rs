//! Streaming nodes. Each wraps the iterator of every partition in one more adapter.

use std::cell::Cell;
use std::convert::Infallible;
use std::iter;
use std::rc::Rc;
use std::sync::Arc;

use super::{Cause, Elements, Iter, Partition, Pipeline, Run, Source, source_of};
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
pub(super) fn flatten<T: 'static, U: 'static, I>(
    mut input: Elements<T>,
    run: Run,
    mut expand: impl FnMut(T) -> Result<I> + 'static,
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
            match input.next()?.and_then(&mut expand) {
                Ok(next) => expansion = Some(next.into_iter()),
                Err(error) => return Some(Err(error)),
            }
        }
    }))
}

impl<T: Send + 'static> Pipeline<T> {
    pub(super) fn streaming<U: Send + 'static>(
        &self,
        adapt: impl Fn(Elements<T>, &Run) -> Elements<U> + Clone + Send + Sync + 'static,
    ) -> Pipeline<U> {
        self.above(move |parent, run| {
            let adapt = adapt.clone();
            let in_run = run.clone();
            Ok(adapt_source(parent.open(run)?, move |elements| adapt(elements, &in_run)))
        })
    }

    /// Replaces each element by `f` of it.
    #[track_caller]
    pub fn map<U: Send + 'static>(
        &self,
        f: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> Pipeline<U> {
        self.try_map(move |element| Ok::<_, Infallible>(f(element)))
    }

    /// As [`map`](Self::map), but an error of `f` ends the run. The error names this node.
    ///
    /// ```
    /// let texts = sipql::pipeline::Pipeline::from_vec(vec!["1", "two"]);
    /// let error = texts.try_map(str::parse::<u8>).name("parse").collect().unwrap_err();
    /// assert_eq!(error.message(), "map `parse`: invalid digit found in string");
    /// ```
    #[track_caller]
    pub fn try_map<U: Send + 'static, E: Into<Cause>>(
        &self,
        f: impl Fn(T) -> Result<U, E> + Send + Sync + 'static,
    ) -> Pipeline<U> {
        self.calling(move |element| f(element).map(Some)).streamed_from("map", self)
    }

    /// Keeps the elements for which `keep` is true.
    #[track_caller]
    pub fn filter(&self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.try_filter(move |element| Ok::<_, Infallible>(keep(element)))
    }

    /// As [`filter`](Self::filter), but an error of `keep` ends the run.
    #[track_caller]
    pub fn try_filter<E: Into<Cause>>(
        &self,
        keep: impl Fn(&T) -> Result<bool, E> + Send + Sync + 'static,
    ) -> Self {
        let kept = self.calling(move |element| keep(&element).map(|is| is.then_some(element)));
        kept.streamed_from("filter", self)
    }

    /// Replaces each element by the none, one or many that `expand` gives for it. They are pulled
    /// only as far as they are needed.
    #[track_caller]
    pub fn flat_map<U: Send + 'static, I>(
        &self,
        expand: impl Fn(T) -> I + Send + Sync + 'static,
    ) -> Pipeline<U>
    where
        I: IntoIterator<Item = U, IntoIter: 'static>,
    {
        self.try_flat_map(move |element| Ok::<_, Infallible>(expand(element)))
    }

    /// As [`flat_map`](Self::flat_map), but an error of `expand` ends the run.
    #[track_caller]
    pub fn try_flat_map<U: Send + 'static, I, E: Into<Cause>>(
        &self,
        expand: impl Fn(T) -> Result<I, E> + Send + Sync + 'static,
    ) -> Pipeline<U>
    where
        I: IntoIterator<Item = U, IntoIter: 'static>,
    {
        self.calling_for_many(expand).streamed_from("flat_map", self)
    }

    /// Pairs each element with its key, for the aggregates and joins of keyed pipelines.
    #[track_caller]
    pub fn key_by<K: Send + 'static>(
        &self,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
    ) -> Pipeline<(K, T)> {
        let pairs =
            self.calling(move |element| Ok::<_, Infallible>(Some((key(&element), element))));
        pairs.streamed_from("key_by", self)
    }

    /// Calls `f` once for each partition, with an iterator over its elements. For set-up that is
    /// too costly even for each partition, write an [`Operator`](super::Operator).
    #[track_caller]
    pub fn map_partitions<U: Send + 'static, I>(
        &self,
        f: impl Fn(Box<dyn Iterator<Item = T>>) -> I + Send + Sync + 'static,
    ) -> Pipeline<U>
    where
        I: IntoIterator<Item = U, IntoIter: 'static>,
    {
        self.each_partition(f).streamed_from("map_partitions", self)
    }

    pub(super) fn each_partition<U: Send + 'static, I>(
        &self,
        f: impl Fn(Box<dyn Iterator<Item = T>>) -> I + Send + Sync + 'static,
    ) -> Pipeline<U>
    where
        I: IntoIterator<Item = U, IntoIter: 'static>,
    {
        let f = Arc::new(f);
        self.streaming(move |elements, run| {
            // `f` sees an error as the end of its input. The error then replaces its next output.
            let failure = Rc::new(Cell::new(None));
            let report = failure.clone();
            let run = run.clone();
            let input =
                elements.map_while(move |element| element.map_err(|e| report.set(Some(e))).ok());
            let mut output = run.blame.call(|| f(Box::new(input.fuse())).into_iter());
            Box::new(iter::from_fn(move || {
                let next = output.as_mut().map_err(|panic| panic.clone());
                let next = next.and_then(|output| run.blame.call(|| output.next())).transpose();
                match failure.take() {
                    Some(error) => Some(Err(error)),
                    None => next.map(|element| run.check().and(element)),
                }
            }))
        })
    }

    /// As [`step`](Self::step), for a user's closure.
    pub(super) fn calling<U: Send + 'static, E: Into<Cause>>(
        &self,
        f: impl Fn(T) -> Result<Option<U>, E> + Send + Sync + 'static,
    ) -> Pipeline<U> {
        let f = Arc::new(f);
        self.streaming(move |elements, run| {
            let f = f.clone();
            let blame = run.blame.clone();
            Box::new(elements.filter_map(move |element| {
                element.and_then(|element| blame.try_call(|| f(element))).transpose()
            }))
        })
    }

    /// As [`expand`](Self::expand), for a user's closure.
    pub(super) fn calling_for_many<U: Send + 'static, I, E: Into<Cause>>(
        &self,
        expand: impl Fn(T) -> Result<I, E> + Send + Sync + 'static,
    ) -> Pipeline<U>
    where
        I: IntoIterator<Item = U, IntoIter: 'static>,
    {
        let expand = Arc::new(expand);
        self.streaming(move |elements, run| {
            let expand = expand.clone();
            // An `Rc`, since it is cloned for each element and an atomic count would be contended.
            let blame = Rc::new(run.blame.clone());
            flatten(elements, run.clone(), move |element| {
                let mut expansion = blame.try_call(|| expand(element).map(I::into_iter))?;
                let blame = blame.clone();
                Ok(iter::from_fn(move || blame.call(|| expansion.next()).transpose()))
            })
        })
    }

    /// The elements of each partition in groups of up to `most`, which a node can go through in a
    /// tight loop.
    pub(crate) fn in_groups(&self, most: usize) -> Pipeline<Vec<T>> {
        self.streaming(move |mut elements, _| {
            let mut has_ended = false;
            Box::new(iter::from_fn(move || {
                if has_ended {
                    return None;
                }
                let mut group = Vec::with_capacity(most);
                let outcome = elements.as_mut().pull_into(&mut group, most);
                has_ended = group.len() < most;
                match outcome {
                    Ok(()) if group.is_empty() => None,
                    Ok(()) => Some(Ok(group)),
                    Err(error) => Some(Err(error)),
                }
            }))
        })
    }

    /// Replaces each element by one or none.
    pub(crate) fn step<U: Send + 'static>(
        &self,
        f: impl Fn(T) -> Result<Option<U>> + Send + Sync + 'static,
    ) -> Pipeline<U> {
        let f = Arc::new(f);
        self.streaming(move |elements, _| {
            let f = f.clone();
            Box::new(elements.filter_map(move |element| element.and_then(&*f).transpose()))
        })
    }

    /// Replaces each element by any number, as the probe side of a join does.
    pub(crate) fn expand<U: Send + 'static, I>(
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
        self.above(move |parent, run| {
            let input_run = run.child();
            let source = parent.open(&input_run)?;
            let input = Iter::new(input_run, 1, |_| Ok(source));
            Ok(source_of(adapt(input), |element| Ok([element])))
        })
    }
}
