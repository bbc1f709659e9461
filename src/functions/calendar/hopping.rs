//! Windows of one size that start at even steps from the epoch.

use serde::{Deserialize, Serialize};

use crate::data::Interval;
use crate::{Error, Result};

/// A thousand years, so that sums of a few spans and a time stay far from overflow.
const LONGEST_SPAN: i128 = 1000 * 366 * 86_400 * 1_000_000;

/// The most windows that one time can be in.
const MOST_OVERLAP: i64 = 100_000;

/// The slide and the size are in microseconds. Tumbling windows slide by their size.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Hopping {
    pub slide: i64,
    pub size: i64,
}

/// The microseconds of `interval`, which must be at least `least`. `what` names it in an error.
pub(crate) fn span(interval: Interval, least: i64, what: &str) -> Result<i64> {
    let micros = interval.nominal_micros();
    let problem = if interval.months != 0 {
        "cannot have months or years, whose length varies"
    } else if micros < least.into() {
        if least > 0 { "must be more than zero" } else { "cannot be negative" }
    } else if micros > LONGEST_SPAN {
        "cannot be more than a thousand years"
    } else {
        return Ok(micros as i64);
    };
    Err(Error::value(format!("{what} {problem}")))
}

/// Whether a time is near enough to the epoch to have windows. The infinities are not.
pub(crate) fn has_windows(time: i64) -> bool {
    i128::from(time).abs() < i128::from(i64::MAX) - 4 * LONGEST_SPAN
}

impl Hopping {
    pub fn new(slide: Interval, size: Interval) -> Result<Self> {
        let size = span(size, 1, "the size of a window")?;
        let slide = span(slide, 1, "the slide of a window")?;
        if size / slide > MOST_OVERLAP {
            return Err(Error::limit("a window can be at most 100,000 times as long as its slide"));
        }
        Ok(Self { slide, size })
    }

    /// The end of the first window that ends after `time`.
    pub fn first_end(self, time: i64) -> i64 {
        ((time - self.size).div_euclid(self.slide) + 1) * self.slide + self.size
    }

    /// The starts of the windows that have `time` in them.
    pub fn starts(self, time: i64) -> impl Iterator<Item = i64> {
        (self.first_end(time) - self.size..=time).step_by(self.slide as usize)
    }

    /// The length of a pane: the longest stretch of time that no window starts or ends within.
    /// That is the greatest common divisor of the slide and the size.
    pub fn pane(self) -> i64 {
        let mut a = self.slide;
        let mut b = self.size;
        while b > 0 {
            (a, b) = (b, a % b);
        }
        a
    }
}
