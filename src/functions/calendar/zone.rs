//! Between an instant (a TIMESTAMPTZ) and the reading of a clock in some zone (a TIMESTAMP).

use chrono::{DateTime, Offset, TimeZone};
use chrono_tz::Tz;

use super::{
    Civil, days_from_civil, days_in_month, finite_timestamp, is_finite_timestamp, iso_weekday,
    split_timestamp,
};
use crate::data::{MICROS_PER_DAY, MICROS_PER_SECOND};

/// 1800-01-01, before any zone first changed its offset.
const FIRST_LISTED_DATE: i64 = -62_091;

/// 2099-12-31, after which the zone tables list no changes.
const LAST_LISTED_DATE: i64 = 47_481;

/// A zone by its IANA name in any case, or by whole hours east as in `UTC+3`.
pub(crate) fn zone_named(name: &str) -> Option<Tz> {
    Tz::from_str_insensitive(name).ok().or_else(|| {
        let name = name.to_ascii_uppercase();
        let hours: i8 = name.strip_prefix("UTC").or(name.strip_prefix("GMT"))?.parse().ok()?;
        // The `Etc` zones count westwards.
        format!("Etc/GMT{:+}", hours.checked_neg()?).parse().ok()
    })
}

/// How many seconds the clocks of `zone` are ahead of UTC at `instant`.
pub(crate) fn utc_offset(instant: i64, zone: Tz) -> i32 {
    if zone == Tz::UTC {
        return 0;
    }
    let (date, time) = split_timestamp(instant);
    let listed = if date > LAST_LISTED_DATE { listed_twin(date) } else { date };
    let micros = listed.max(FIRST_LISTED_DATE) * MICROS_PER_DAY + time;
    let utc = DateTime::from_timestamp_micros(micros).unwrap_or_default().naive_utc();
    zone.offset_from_utc_datetime(&utc).fix().local_minus_utc()
}

/// The same day and weekday in one of the last listed years, where summer time falls alike.
fn listed_twin(date: i64) -> i64 {
    let Civil { year, month, day } = Civil::of(date);
    let is_as_long = |other: &i64| days_in_month(*other, 2) == days_in_month(year, 2);
    let twins = (2072..2100).filter(is_as_long).filter_map(|y| days_from_civil(y, month, day));
    twins.rev().find(|&twin| iso_weekday(twin) == iso_weekday(date)).unwrap_or(LAST_LISTED_DATE)
}

/// `timestamp` moved by `seconds`. An infinity stays as it is.
#[inline]
pub(crate) fn shifted(timestamp: i64, seconds: i32) -> Option<i64> {
    if !is_finite_timestamp(timestamp) {
        return Some(timestamp);
    }
    finite_timestamp(i128::from(timestamp) + i128::from(i64::from(seconds) * MICROS_PER_SECOND))
}

/// What the clocks of `zone` show at `instant`.
#[inline]
pub(crate) fn to_local(instant: i64, zone: Tz) -> Option<i64> {
    shifted(instant, utc_offset(instant, zone))
}

/// The date and time `offset` seconds after a finite `instant`, even where that is no timestamp.
pub(super) fn local_date_and_time(instant: i64, offset: i32) -> (i64, i64) {
    let (date, time) = split_timestamp(instant);
    let (days, time) = split_timestamp(time + i64::from(offset) * MICROS_PER_SECOND);
    (date + days, time)
}

/// The offset under which the clocks of `zone` show `local`. A reading that occurs twice is the
/// later one, and one that is skipped keeps the offset from before the jump.
pub(crate) fn local_offset(local: i64, zone: Tz) -> i32 {
    let next = utc_offset(local.saturating_add(MICROS_PER_DAY), zone);
    match shifted(local, -next) {
        Some(instant) if utc_offset(instant, zone) == next => next,
        _ => utc_offset(local.saturating_sub(MICROS_PER_DAY), zone),
    }
}

/// When the clocks of `zone` show `local`.
#[inline]
pub(crate) fn from_local(local: i64, zone: Tz) -> Option<i64> {
    shifted(local, -local_offset(local, zone))
}

/// The instant of a clock reading: under its own UTC offset if it has one, or else in `zone`.
pub(crate) fn instant_of((local, offset): (i64, Option<i32>), zone: Tz) -> Option<i64> {
    shifted(local, -offset.unwrap_or_else(|| local_offset(local, zone)))
}
