//! The names of units and fields, as in `INTERVAL '3 days'` and `date_part('dow', d)`.

use super::{MICROS_PER_HOUR, MICROS_PER_MILLISECOND, MICROS_PER_MINUTE};
use crate::data::{Interval, MICROS_PER_SECOND};
use crate::error::quoted;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Millennium,
    Century,
    Decade,
    Year,
    Quarter,
    Month,
    Week,
    Day,
    Hour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
    Era,
    IsoYear,
    YearWeek,
    DayOfYear,
    DayOfWeek,
    IsoDayOfWeek,
    Epoch,
    Julian,
    Timezone,
    TimezoneHour,
    TimezoneMinute,
}

/// The first name of each is the one that messages use.
const NAMES: &[(Part, &[&str])] = &[
    (Part::Year, &["year", "years", "y", "yr", "yrs"]),
    (Part::Month, &["month", "months", "mon", "mons"]),
    (Part::Day, &["day", "days", "d", "dayofmonth"]),
    (Part::Hour, &["hour", "hours", "h", "hr", "hrs"]),
    (Part::Minute, &["minute", "minutes", "m", "min", "mins"]),
    (Part::Second, &["second", "seconds", "s", "sec", "secs"]),
    (
        Part::Millisecond,
        &["millisecond", "milliseconds", "ms", "msec", "msecs", "msecond", "mseconds"],
    ),
    (
        Part::Microsecond,
        &["microsecond", "microseconds", "us", "usec", "usecs", "usecond", "useconds"],
    ),
    (Part::Week, &["week", "weeks", "w", "weekofyear"]),
    (Part::Quarter, &["quarter", "quarters"]),
    (Part::Decade, &["decade", "decades", "dec", "decs"]),
    (Part::Century, &["century", "centuries", "c", "cent"]),
    (Part::Millennium, &["millennium", "millennia", "millenniums", "millenium", "mil", "mils"]),
    (Part::Era, &["era"]),
    (Part::IsoYear, &["isoyear"]),
    (Part::YearWeek, &["yearweek"]),
    (Part::DayOfYear, &["dayofyear", "doy"]),
    (Part::DayOfWeek, &["dayofweek", "dow", "weekday"]),
    (Part::IsoDayOfWeek, &["isodow"]),
    (Part::Epoch, &["epoch"]),
    (Part::Julian, &["julian", "jd"]),
    (Part::Timezone, &["timezone"]),
    (Part::TimezoneHour, &["timezone_hour"]),
    (Part::TimezoneMinute, &["timezone_minute"]),
];

impl Part {
    pub fn find(name: &str) -> Option<Self> {
        let is_match = |known: &&str| known.eq_ignore_ascii_case(name);
        NAMES.iter().find(|(_, names)| names.iter().any(is_match)).map(|(part, _)| *part)
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::find(name).ok_or_else(|| {
            Error::value(format!("{} is not a part of a date or time", quoted(name)))
                .suggesting(name, NAMES.iter().map(|(_, names)| names[0]))
        })
    }

    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(part, _)| *part == self).map_or("", |(_, names)| names[0])
    }

    /// One of this unit, if the part is a unit of time.
    #[inline]
    pub const fn length(self) -> Option<Interval> {
        Some(match self {
            Self::Millennium => Interval::of_months(12_000),
            Self::Century => Interval::of_months(1_200),
            Self::Decade => Interval::of_months(120),
            Self::Year => Interval::of_months(12),
            Self::Quarter => Interval::of_months(3),
            Self::Month => Interval::of_months(1),
            Self::Week => Interval::of_days(7),
            Self::Day => Interval::of_days(1),
            Self::Hour => Interval::of_micros(MICROS_PER_HOUR),
            Self::Minute => Interval::of_micros(MICROS_PER_MINUTE),
            Self::Second => Interval::of_micros(MICROS_PER_SECOND),
            Self::Millisecond => Interval::of_micros(MICROS_PER_MILLISECOND),
            Self::Microsecond => Interval::of_micros(1),
            _ => return None,
        })
    }
}
