//! Micro-batch streams: a [`Pipeline`] for each tick of a clock.
//!
//! A [`Ticker`] makes the sources. As with pipelines, nothing happens until the
//! [`ticks`](Stream::ticks) of a stream are pulled. Unlike a pipeline, a stream runs only once,
//! since that uses up its sources.
//!
//! ```
//! use std::time::Duration;
//! use sipql::pipeline::aggregate::count;
//! use sipql::pipeline::stream::{Ticker, VirtualClock};
//!
//! let second = Duration::from_secs(1);
//! let ticker = Ticker::on_clock(second, VirtualClock::default());
//! let clicks = ticker.from_iterator([vec!["home"], vec!["home", "home"], vec![]]);
//! let pages = clicks.map(|page| (page, ()));
//! let lately = pages.aggregate_by_key_and_window(count(), 2 * second, second);
//! let expected = [(second, 1), (2 * second, 3), (3 * second, 2)];
//! assert_eq!(lately.collect()?, expected.map(|(time, clicks)| (time, vec![("home", clicks)])));
//! # Ok::<(), sipql::Error>(())
//! ```

// The `ticker` makes sources and ticks by a `clock`. `window` takes the last few ticks together,
// and `keyed` has the joins and aggregates.

mod clock;
mod keyed;
mod ticker;
mod window;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub use self::clock::{Clock, VirtualClock};
pub use self::ticker::Ticker;
use self::ticker::Timeline;
use super::Pipeline;
use super::lineage::Blame;
use crate::{Error, Result};

/// A sequence of pipelines, one for each tick, or for each slide of a window.
/// See the [module](self).
///
/// A stream can be built on more than once. Its branches share each tick, so pull them in step.
#[must_use = "a stream does nothing until its ticks are pulled"]
pub struct Stream<T> {
    timeline: Arc<Timeline>,
    /// The stream has a pipeline at each tick whose number is a multiple of this.
    period: u64,
    state: Arc<Mutex<State<T>>>,
}

#[derive(Clone, Copy)]
struct Tick {
    /// Counted from 1.
    number: u64,
    time: Duration,
}

/// What a stream has at one tick.
struct Step<T> {
    pipeline: Option<Pipeline<T>>,
    /// Whether all its sources had ended before this tick.
    has_ended: bool,
}

type Advance<T> = Box<dyn FnMut(Tick) -> Result<Step<T>> + Send>;

struct State<T> {
    advance: Advance<T>,
    /// Kept for the branches that have not asked for it yet.
    last: Option<LastTick<T>>,
}

struct LastTick<T> {
    number: u64,
    outcome: Result<Step<T>>,
}

impl<T> Clone for Stream<T> {
    fn clone(&self) -> Self {
        Self { timeline: self.timeline.clone(), period: self.period, state: self.state.clone() }
    }
}

impl<T: Send + 'static> Stream<T> {
    /// `advance` is called once for each tick, in order.
    fn new(
        timeline: Arc<Timeline>,
        period: u64,
        advance: impl FnMut(Tick) -> Result<Step<T>> + Send + 'static,
    ) -> Self {
        Self {
            timeline,
            period,
            state: Arc::new(Mutex::new(State { advance: Box::new(advance), last: None })),
        }
    }

    fn at(&self, tick: Tick) -> Result<Step<T>> {
        let State { advance, last } = &mut *self.state.lock();
        let next_number = last.as_ref().map_or(1, |last| last.number + 1);
        if tick.number == next_number {
            *last = Some(LastTick { number: tick.number, outcome: advance(tick) });
        }
        let Some(last) = last.as_ref().filter(|last| last.number == tick.number) else {
            let hint = "pull its branches in step, or join them with transform_with".to_owned();
            let error = Error::value("a stream runs only once, and this one is past that tick");
            return Err(error.with_hint(hint));
        };
        match &last.outcome {
            Ok(step) => Ok(Step { pipeline: step.pipeline.clone(), ..*step }),
            Err(error) => Err(error.clone()),
        }
    }

    /// A stream with this `period`. `advance` is given what this one has at each tick.
    fn above<U: Send + 'static>(
        &self,
        period: u64,
        mut advance: impl FnMut(Tick, Option<Pipeline<T>>) -> Result<Option<Pipeline<U>>>
        + Send
        + 'static,
    ) -> Stream<U> {
        let parent = self.clone();
        Stream::new(self.timeline.clone(), period, move |tick| {
            let Step { pipeline, has_ended } = parent.at(tick)?;
            Ok(Step { pipeline: advance(tick, pipeline)?, has_ended })
        })
    }

    /// Waits for each tick in turn, and gives its time and its pipeline, which has not run yet.
    /// An error is the last item.
    ///
    /// It ends with the sources, though not before a window has shown their last elements.
    pub fn ticks(&self) -> impl Iterator<Item = Result<(Duration, Pipeline<T>)>> + Send + use<T> {
        let mut stream = Some(self.clone());
        let mut number = 0;
        std::iter::from_fn(move || {
            while let Some(running) = stream.take() {
                number += 1;
                let time = running.timeline.wait_for(number);
                // A slide that has begun is completed, so that its window shows the last elements.
                let starts_a_slide = (number - 1) % running.period == 0;
                match running.at(Tick { number, time }) {
                    Ok(Step { has_ended: true, .. }) if starts_a_slide => return None,
                    Ok(Step { pipeline, .. }) => {
                        stream = Some(running);
                        if let Some(pipeline) = pipeline {
                            return Some(Ok((time, pipeline)));
                        }
                    }
                    Err(error) => return Some(Err(error)),
                }
            }
            None
        })
    }

    /// Runs the stream to its end, and gives the time and the elements of each tick.
    pub fn collect(&self) -> Result<Vec<(Duration, Vec<T>)>> {
        self.ticks().map(|tick| tick.and_then(|(time, all)| Ok((time, all.collect()?)))).collect()
    }

    /// Replaces the pipeline of each tick by `f` of it and of the tick's time.
    #[track_caller]
    pub fn transform<U: Send + 'static>(
        &self,
        mut f: impl FnMut(Pipeline<T>, Duration) -> Pipeline<U> + Send + 'static,
    ) -> Stream<U> {
        let blame = Blame::here("transform");
        self.above(self.period, move |tick, own| {
            own.map(|own| blame.call(|| f(own, tick.time))).transpose()
        })
    }

    /// As [`transform`](Self::transform), with the pipeline that `other` has at the same tick too.
    /// The two must be of one [`Ticker`] and slide alike, or the first tick is an error.
    #[track_caller]
    pub fn transform_with<U: Send + 'static, V: Send + 'static>(
        &self,
        other: &Stream<U>,
        mut f: impl FnMut(Pipeline<T>, Pipeline<U>, Duration) -> Pipeline<V> + Send + 'static,
    ) -> Stream<V> {
        let first = self.clone();
        let second = other.clone();
        let blame = Blame::here("transform_with");
        Stream::new(self.timeline.clone(), self.period, move |tick| {
            let tick_together = Arc::ptr_eq(&first.timeline, &second.timeline);
            if !tick_together || first.period != second.period {
                let message = "the two streams must be of one ticker, and slide alike";
                return Err(blame.refuse(message.to_owned()));
            }
            let first = first.at(tick)?;
            let second = second.at(tick)?;
            let both = first.pipeline.zip(second.pipeline);
            let pipeline = both.map(|(a, b)| blame.call(|| f(a, b, tick.time))).transpose()?;
            Ok(Step { pipeline, has_ended: first.has_ended && second.has_ended })
        })
    }

    /// A [`transform`](Self::transform) whose one node is known by the caller's call site.
    #[track_caller]
    fn each<U: Send + 'static, F: Send + Sync + 'static>(
        &self,
        f: F,
        node: impl Fn(Pipeline<T>, Arc<F>) -> Pipeline<U> + Send + 'static,
    ) -> Stream<U> {
        let f = Arc::new(f);
        let site = Blame::here("transform");
        self.transform(move |pipeline, _| node(pipeline, f.clone()).sited_as(&site))
    }

    /// [`Pipeline::map`] at each tick.
    #[track_caller]
    pub fn map<U: Send + 'static>(&self, f: impl Fn(T) -> U + Send + Sync + 'static) -> Stream<U> {
        self.each(f, |pipeline, f| pipeline.map(move |element| f(element)))
    }

    /// [`Pipeline::filter`] at each tick.
    #[track_caller]
    pub fn filter(&self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.each(keep, |pipeline, keep| pipeline.filter(move |element| keep(element)))
    }

    /// [`Pipeline::flat_map`] at each tick.
    #[track_caller]
    pub fn flat_map<U: Send + 'static, I>(
        &self,
        expand: impl Fn(T) -> I + Send + Sync + 'static,
    ) -> Stream<U>
    where
        I: IntoIterator<Item = U, IntoIter: 'static>,
    {
        self.each(expand, |pipeline, expand| pipeline.flat_map(move |element| expand(element)))
    }

    /// [`Pipeline::key_by`] at each tick.
    #[track_caller]
    pub fn key_by<K: Send + 'static>(
        &self,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
    ) -> Stream<(K, T)> {
        self.each(key, |pipeline, key| pipeline.key_by(move |element| key(element)))
    }
}
