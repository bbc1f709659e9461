//! Windows: the last few ticks, taken together.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Stream, Tick};
use crate::Result;
use crate::pipeline::Pipeline;
use crate::pipeline::lineage::Blame;

/// Something for each pipeline in a window, the oldest first.
pub(super) struct Window<P> {
    pub parts: VecDeque<P>,
    length: usize,
}

impl<P> Window<P> {
    /// Adds `part`. If the window was full, returns the oldest part, which leaves it.
    pub fn push(&mut self, part: P) -> Option<P> {
        self.parts.push_back(part);
        if self.parts.len() > self.length { self.parts.pop_front() } else { None }
    }
}

impl<T: Send + 'static> Stream<T> {
    /// A stream with a pipeline at each `slide`. `advance` is given each of this one's pipelines,
    /// and whether a slide ends with it.
    pub(super) fn sliding<P: Send + 'static, U: Send + 'static>(
        &self,
        length: Duration,
        slide: Duration,
        blame: Blame,
        mut advance: impl FnMut(&mut Window<P>, Pipeline<T>, bool) -> Result<Option<Pipeline<U>>>
        + Send
        + 'static,
    ) -> Stream<U> {
        let step = self.timeline.interval.as_nanos() * u128::from(self.period);
        let steps_in = |time: Duration| {
            let steps = time.as_nanos().checked_div(step)?;
            let is_multiple = steps > 0 && steps * step == time.as_nanos();
            if is_multiple { u32::try_from(steps).ok() } else { None }
        };
        let (Some(parts), Some(steps)) = (steps_in(length), steps_in(slide)) else {
            let step = Duration::from_nanos_u128(step);
            let error = blame.refuse(format!(
                "the length {length:?} and the slide {slide:?} must be multiples of the stream's \
                 {step:?}"
            ));
            return self.above(self.period, move |_, _| Err(error.clone()));
        };
        let mut window = Window { parts: VecDeque::new(), length: parts as usize };
        let period = self.period.saturating_mul(steps.into());
        self.above(period, move |Tick { number, .. }, own| {
            own.map_or(Ok(None), |own| advance(&mut window, own, number % period == 0))
        })
    }

    /// At each `slide`, the elements of the last `length` of time, in their order. Both must be
    /// multiples of the time between this stream's pipelines, or the first tick is an error.
    ///
    /// The first windows are shorter. Each tick's elements are computed once, and kept for as long
    /// as they are in the window.
    #[track_caller]
    pub fn window(&self, length: Duration, slide: Duration) -> Self
    where
        T: Clone + Sync,
    {
        let site = Blame::here("window");
        self.sliding(length, slide, site.clone(), move |window, own, is_due| {
            window.push(own.cache().sited_as(&site));
            Ok(is_due.then(|| {
                let parents: Vec<_> = window.parts.iter().map(Pipeline::as_parent).collect();
                let all = Pipeline::in_turn(window.parts.iter().cloned().collect());
                all.described("window", &parents).sited_as(&site)
            }))
        })
    }
}
