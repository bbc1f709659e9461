//! Moving dates and timestamps by intervals, and combining intervals.

use super::split_timestamp;
use super::{Civil, days_from_civil, days_in_month, finite_timestamp, is_finite_timestamp};
use crate::data::{Interval, MICROS_PER_DAY};

/// The given day of a month that is counted as in [`Civil::months`], or its last if it is shorter.
pub(crate) fn day_in_month(months: i64, day: u32) -> Option<i64> {
    let (year, month) = (months.div_euclid(12), months.rem_euclid(12) as u32 + 1);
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
        days += day_in_month(civil.months() + i64::from(interval.months), civil.day)? - date;
    }
    let shift = i128::from(days) * i128::from(MICROS_PER_DAY) + i128::from(interval.micros);
    finite_timestamp(i128::from(timestamp) + shift)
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
}
