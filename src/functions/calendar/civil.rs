//! Between counts of days or microseconds and what a calendar or a clock shows.

use crate::data::{MICROS_PER_DAY, MICROS_PER_SECOND};

pub(crate) const MICROS_PER_MILLISECOND: i64 = 1_000;
pub(crate) const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub(crate) const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;

pub(crate) const INFINITE_DATE: i64 = i32::MAX as i64;
pub(crate) const INFINITE_TIMESTAMP: i64 = i64::MAX;

pub(crate) const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// From Monday on.
pub(crate) const WEEKDAY_NAMES: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// The calendar repeats every 400 years.
const DAYS_PER_CYCLE: i64 = 146_097;

/// Days from 0000-03-01 to 1970-01-01. A year counted from March has its leap day last.
const DAYS_BEFORE_EPOCH: i64 = 719_468;

/// Further from year 0 than any date.
const YEAR_LIMIT: u64 = 6_000_000;

#[inline]
pub(crate) fn is_finite_date(date: i64) -> bool {
    -INFINITE_DATE < date && date < INFINITE_DATE
}

#[inline]
pub(crate) fn is_finite_timestamp(timestamp: i64) -> bool {
    -INFINITE_TIMESTAMP < timestamp && timestamp < INFINITE_TIMESTAMP
}

/// `micros` as a timestamp, if it is in range.
#[inline]
pub(crate) fn finite_timestamp(micros: i128) -> Option<i64> {
    i64::try_from(micros).ok().filter(|&timestamp| is_finite_timestamp(timestamp))
}

/// A date as it is written. Months and days count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Civil {
    pub year: i64,
    pub month: u32,
    pub day: u32,
}

impl Civil {
    #[inline]
    pub fn of(date: i64) -> Self {
        let days = date + DAYS_BEFORE_EPOCH;
        let cycle = days.div_euclid(DAYS_PER_CYCLE);
        let day_of_cycle = days.rem_euclid(DAYS_PER_CYCLE) as u32;
        // Leaving out the leap days, by the rules of 4, 100 and 400 years, makes every year 365.
        let without_leap_days =
            day_of_cycle - day_of_cycle / 1_460 + day_of_cycle / 36_524 - day_of_cycle / 146_096;
        let year_of_cycle = without_leap_days / 365;
        let days_since_march = day_of_cycle - days_before_year(year_of_cycle);
        let months_since_march = (5 * days_since_march + 2) / 153;
        let is_next_year = months_since_march >= 10;
        Self {
            year: cycle * 400 + i64::from(year_of_cycle + u32::from(is_next_year)),
            month: if is_next_year { months_since_march - 9 } else { months_since_march + 3 },
            day: days_since_march - days_before_month(months_since_march) + 1,
        }
    }

    /// Whole months since January of year 0.
    pub fn months(self) -> i64 {
        self.year * 12 + i64::from(self.month) - 1
    }

    /// The day of the year, from 1.
    pub fn ordinal(self) -> i64 {
        count_days(self.year, self.month, self.day) - count_days(self.year, 1, 1) + 1
    }

    pub fn days_in_month(self) -> u32 {
        days_in_month(self.year, self.month)
    }
}

/// The date with these fields, if there is one.
#[inline]
pub(crate) fn days_from_civil(year: i64, month: u32, day: u32) -> Option<i64> {
    let exists = (1..=12).contains(&month) && (1..=days_in_month(year, month)).contains(&day);
    (exists && year.unsigned_abs() < YEAR_LIMIT)
        .then(|| count_days(year, month, day))
        .filter(|&date| is_finite_date(date))
}

#[inline]
fn count_days(year: i64, month: u32, day: u32) -> i64 {
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let in_cycle = days_before_year(year.rem_euclid(400) as u32) + days_before_month(month) + day;
    year.div_euclid(400) * DAYS_PER_CYCLE + i64::from(in_cycle) - 1 - DAYS_BEFORE_EPOCH
}

#[inline]
fn days_before_year(year_of_cycle: u32) -> u32 {
    365 * year_of_cycle + year_of_cycle / 4 - year_of_cycle / 100
}

/// From March on, the lengths of months repeat every five months, or 153 days.
#[inline]
fn days_before_month(months_since_march: u32) -> u32 {
    (153 * months_since_march + 2) / 5
}

#[inline]
pub(crate) fn days_in_month(year: i64, month: u32) -> u32 {
    match month {
        2 if year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// Monday is 1 and Sunday is 7.
#[inline]
pub(crate) fn iso_weekday(date: i64) -> i64 {
    (date + 3).rem_euclid(7) + 1
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct IsoWeek {
    pub year: i64,
    /// From 1 to 53.
    pub week: i64,
}

/// The ISO week of `date`. A week belongs to the year of its Thursday.
pub(crate) fn iso_week(date: i64) -> IsoWeek {
    let thursday = Civil::of(date + 4 - iso_weekday(date));
    IsoWeek { year: thursday.year, week: (thursday.ordinal() + 6) / 7 }
}

/// The Monday that starts week 1 of an ISO year, which is the week of January 4.
pub(crate) fn iso_year_start(year: i64) -> Option<i64> {
    days_from_civil(year, 1, 4).map(|date| date + 1 - iso_weekday(date))
}

/// The time with these fields, if there is one. The end of the day, 24:00, counts.
pub(crate) fn time_from_clock(hour: i64, minute: i64, micros: i64) -> Option<i64> {
    let exists = (0..=24).contains(&hour)
        && (0..60).contains(&minute)
        && (0..MICROS_PER_MINUTE).contains(&micros);
    exists
        .then(|| hour * MICROS_PER_HOUR + minute * MICROS_PER_MINUTE + micros)
        .filter(|&time| time <= MICROS_PER_DAY)
}

/// The date and the time of a finite timestamp.
#[inline]
pub(crate) fn split_timestamp(timestamp: i64) -> (i64, i64) {
    (timestamp.div_euclid(MICROS_PER_DAY), timestamp.rem_euclid(MICROS_PER_DAY))
}

/// The date of a timestamp. An infinity stays infinite.
#[inline]
pub(crate) fn date_of(timestamp: i64) -> i64 {
    if is_finite_timestamp(timestamp) {
        timestamp.div_euclid(MICROS_PER_DAY)
    } else {
        timestamp.signum() * INFINITE_DATE
    }
}

/// The time of day of a finite timestamp.
#[inline]
pub(crate) fn time_of(timestamp: i64) -> i64 {
    timestamp.rem_euclid(MICROS_PER_DAY)
}

#[inline]
pub(crate) fn timestamp_at(date: i64, time: i64) -> Option<i64> {
    if !is_finite_date(date) {
        return Some(date.signum() * INFINITE_TIMESTAMP);
    }
    finite_timestamp(i128::from(date) * i128::from(MICROS_PER_DAY) + i128::from(time))
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, NaiveDate};

    use super::*;

    #[test]
    fn fields_agree_with_chrono() {
        for date in (-800_000..800_000).step_by(37).chain(-1_500..1_500) {
            let known = NaiveDate::from_epoch_days(date).unwrap();
            let date = i64::from(date);
            let civil = Civil::of(date);
            let year = known.year().into();
            let month = known.month();
            let day = known.day();
            assert_eq!(civil, Civil { year, month, day });
            assert_eq!(days_from_civil(year, month, day), Some(date));
            assert_eq!(civil.ordinal(), i64::from(known.ordinal()));
            let week = known.iso_week();
            assert_eq!(
                iso_week(date),
                IsoWeek { year: week.year().into(), week: week.week().into() }
            );
        }
    }

    #[test]
    fn impossible_dates_are_refused() {
        for (year, month, day) in [(1900, 2, 29), (2024, 13, 1), (2024, 4, 0), (i64::MIN, 1, 1)] {
            assert_eq!(days_from_civil(year, month, day), None);
        }
    }
}
