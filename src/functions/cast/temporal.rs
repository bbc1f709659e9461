//! Casts among dates and timestamps. A TIMESTAMPTZ is read on the clocks of the session's zone.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int64Type;

use super::Cast;
use crate::Result;
use crate::data::{MICROS_PER_DAY, Type};
use crate::functions::calendar::{
    date_of, from_local, is_finite_timestamp, time_of, timestamp_at, to_local,
};

/// The midnight of every date up to this far from 1970 is a timestamp.
const TIMESTAMP_DAYS: i64 = i64::MAX / MICROS_PER_DAY;

pub(super) fn convert(cast: Cast) -> Result<ArrayRef> {
    let values = cast.array.as_primitive::<Int64Type>();
    let zone = cast.environment.time_zone;
    let is_ordinary = |date| (-TIMESTAMP_DAYS..=TIMESTAMP_DAYS).contains(date);
    match (cast.from, cast.to) {
        (Type::Date, Type::Timestamp) if values.values().iter().all(is_ordinary) => {
            Ok(Arc::new(values.unary::<_, Int64Type>(|date| date * MICROS_PER_DAY)))
        }
        (Type::Date, Type::Timestamp) => cast.each(|date| timestamp_at(date, 0)),
        (Type::Date, _) => cast.each(|date| from_local(timestamp_at(date, 0)?, zone)),
        (Type::Timestamp, Type::Date) => Ok(Arc::new(values.unary::<_, Int64Type>(date_of))),
        (Type::Timestamp, Type::Time) => {
            cast.each(|local| is_finite_timestamp(local).then(|| time_of(local)))
        }
        (Type::Timestamp, _) => cast.each(|local| from_local(local, zone)),
        (_, Type::Date) => cast.each(|instant| to_local(instant, zone).map(date_of)),
        _ => cast.each(|instant| to_local(instant, zone)),
    }
}
