//! Moving dates and timestamps by intervals, and combining intervals.

use super::{
    Civil, Tz, days_from_civil, days_in_month, finite_timestamp, from_local, is_finite_timestamp,
    shifted, split_timestamp,
};
use crate::data::{DAYS_PER_MONTH, Interval, MICROS_PER_DAY, MICROS_PER_SECOND};

/// The given day of a month that is counted as in [`Civil::months`], or its last if it is shorter.
pub(crate) fn day_in_month(months: i64, day: u32) -> Option<i64> {
    let year = months.div_euclid(12);
    let month = months.rem_euclid(12) as u32 + 1;
    days_from_civil(year, month, day.min(days_in_month(year, month)))
}

/// Adds the months, then the days, then the time. An infinity stays as it is.
#[inline]
pub(crate) fn add_interval(timestamp: i64, interval: Interval) -> Option<i64> {
    if !is_finite_timestamp(timestamp) {
        return Some(timestamp);
    }
    let mut days = i64::from(interval.days);
    if interval.months != 0 {
        let (date, _) = split_timestamp(timestamp);
        let civil = Civil::of(date);
        let moved = day_in_month(civil.months() + i64::from(interval.months), civil.day)?;
        days += moved - date;
    }
    let shift = i128::from(days) * i128::from(MICROS_PER_DAY) + i128::from(interval.micros);
    finite_timestamp(i128::from(timestamp) + shift)
}

/// As [`add_interval`], but months and days pass on the calendar of `zone`: a day later is the
/// same time of day, even across a change to summer time. Going back, the time is applied first.
pub(crate) fn add_interval_in(instant: i64, interval: Interval, zone: Tz) -> Option<i64> {
    let time = Interval::of_micros(interval.micros);
    let dates = Interval { micros: 0, ..interval };
    if interval.months < 0 || interval.days < 0 || interval.micros < 0 {
        add_dates_in(add_interval(instant, time)?, dates, zone)
    } else {
        add_interval(add_dates_in(instant, dates, zone)?, time)
    }
}

fn add_dates_in(instant: i64, dates: Interval, zone: Tz) -> Option<i64> {
    if zone == Tz::UTC || dates == Interval::default() {
        return add_interval(instant, dates);
    }
    let offset = zone.utc_offset(instant);
    let local = add_interval(shifted(instant, offset)?, dates)?;
    // If the local time occurs twice, the one with the same offset as `instant` is meant.
    let same_offset = shifted(local, -offset).filter(|&moved| zone.utc_offset(moved) == offset);
    same_offset.or_else(|| from_local(local, zone))
}

impl Interval {
    pub const fn of_months(months: i32) -> Self {
        Self { months, days: 0, micros: 0 }
    }

    pub const fn of_days(days: i32) -> Self {
        Self { months: 0, days, micros: 0 }
    }

    pub const fn of_micros(micros: i64) -> Self {
        Self { months: 0, days: 0, micros }
    }

    /// `micros` as days of 24 hours and the rest.
    pub fn of_days_and_micros(micros: i64) -> Self {
        Self { months: 0, days: (micros / MICROS_PER_DAY) as i32, micros: micros % MICROS_PER_DAY }
    }

    pub fn checked_add(self, other: Self) -> Option<Self> {
        Some(Self {
            months: self.months.checked_add(other.months)?,
            days: self.days.checked_add(other.days)?,
            micros: self.micros.checked_add(other.micros)?,
        })
    }

    pub fn checked_mul(self, factor: i64) -> Option<Self> {
        let times = |count: i32| i64::from(count).checked_mul(factor)?.try_into().ok();
        Some(Self {
            months: times(self.months)?,
            days: times(self.days)?,
            micros: self.micros.checked_mul(factor)?,
        })
    }

    pub fn checked_neg(self) -> Option<Self> {
        self.checked_mul(-1)
    }

    /// Applies `scale` to each field. A fraction passes on to the next smaller one.
    pub fn scaled(self, scale: impl Fn(f64) -> f64) -> Option<Self> {
        const SECONDS_PER_DAY: f64 = (MICROS_PER_DAY / MICROS_PER_SECOND) as f64;
        // Rounding what is passed on makes a third of a month ten days, and not a little less.
        let rounded = |value: f64| (value * 1e6).round_ties_even() / 1e6;
        let months = scale(self.months.into());
        let days = scale(self.days.into());
        let more_days = rounded(months.fract() * DAYS_PER_MONTH as f64);
        let seconds = rounded((days.fract() + more_days.fract()) * SECONDS_PER_DAY);
        let days = days.trunc() + more_days.trunc() + (seconds / SECONDS_PER_DAY).trunc();
        let micros = scale(self.micros as f64) + seconds % SECONDS_PER_DAY * 1e6;
        Some(Self {
            months: nearest_integer(months.trunc())?.try_into().ok()?,
            days: nearest_integer(days)?.try_into().ok()?,
            micros: nearest_integer(micros)?,
        })
    }
}

/// The integer nearest to `value`, and the even one of two, if it fits.
pub(crate) fn nearest_integer(value: f64) -> Option<i64> {
    (value.abs() < i64::MAX as f64).then(|| value.round_ties_even() as i64)
}
