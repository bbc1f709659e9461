//! Between an instant (a TIMESTAMPTZ) and the reading of a clock in some zone (a TIMESTAMP).

use super::{Tz, finite_timestamp, is_finite_timestamp, split_timestamp};
use crate::data::{MICROS_PER_DAY, MICROS_PER_SECOND};

/// A zone by its IANA name in any case, or by whole hours east as in `UTC+3`.
pub(crate) fn zone_named(name: &str) -> Option<Tz> {
    Tz::named(name).or_else(|| {
        let name = name.to_ascii_uppercase();
        let hours = name.strip_prefix("UTC").or(name.strip_prefix("GMT"))?;
        Tz::hours_east(hours.parse().ok()?)
    })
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
    shifted(instant, zone.utc_offset(instant))
}

/// The date and time `offset` seconds after a finite `instant`, even past the last timestamp.
pub(super) fn local_date_and_time(instant: i64, offset: i32) -> (i64, i64) {
    let (date, time) = split_timestamp(instant);
    let (days, time) = split_timestamp(time + i64::from(offset) * MICROS_PER_SECOND);
    (date + days, time)
}

/// The offset under which the clocks of `zone` show `local`. A reading that occurs twice is the
/// later one, and one that is skipped keeps the offset from before the jump.
pub(crate) fn local_offset(local: i64, zone: Tz) -> i32 {
    // The offsets a day later and a day earlier are those on either side of any jump near `local`.
    let later = zone.utc_offset(local.saturating_add(MICROS_PER_DAY));
    match shifted(local, -later) {
        Some(instant) if zone.utc_offset(instant) == later => later,
        _ => zone.utc_offset(local.saturating_sub(MICROS_PER_DAY)),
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
