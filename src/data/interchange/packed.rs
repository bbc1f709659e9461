//! Parquet's two types of 12 bytes, for which Arrow has no exact form. Both are little-endian.

use arrow::array::{Array, ArrayRef, AsArray};

use super::{MICROS_PER_MILLI, mismatch};
use crate::data::{Foreign, Interval, MICROS_PER_DAY, NANOS_PER_MICRO, Type, array_of};
use crate::{Error, Result};

/// 1970-01-01.
const JULIAN_DAY_OF_EPOCH: i64 = 2_440_588;

/// An INTERVAL, or else an INT96 timestamp, as `ty`.
pub(super) fn import(array: &dyn Array, ty: &Type) -> Result<ArrayRef> {
    let values = || array.as_fixed_size_binary().iter();
    let moments = || values().map(|bytes| bytes.map(int96));
    match ty {
        Type::Interval => Ok(array_of(values().map(|bytes| bytes.map(interval)))),
        Type::Timestamp if moments().flatten().any(|moment| moment.extra_nanos != 0) => {
            Err(Error::value("a timestamp has a fraction of a microsecond, so it is no TIMESTAMP"))
        }
        Type::Timestamp => Ok(array_of(moments().map(|moment| Some(moment?.micros)))),
        Type::Foreign(Foreign::TimestampNs) => Ok(array_of(moments().map(|moment| {
            let Moment { micros, extra_nanos } = moment?;
            Some(i128::from(micros) * i128::from(NANOS_PER_MICRO) + i128::from(extra_nanos))
        }))),
        _ => Err(mismatch(array, ty)),
    }
}

/// Months, days and milliseconds.
fn interval(bytes: &[u8]) -> Interval {
    let words = bytes.as_chunks().0;
    let months = i32::from_le_bytes(words[0]);
    let days = i32::from_le_bytes(words[1]);
    Interval { months, days, micros: i64::from(u32::from_le_bytes(words[2])) * MICROS_PER_MILLI }
}

/// A time since 1970.
struct Moment {
    micros: i64,
    extra_nanos: i64,
}

/// An INT96 is the nanoseconds since midnight in 8 bytes, and then the Julian day in 4.
fn int96(bytes: &[u8]) -> Moment {
    let nanos = i64::from_le_bytes(bytes.as_chunks().0[0]);
    let days = i64::from(i32::from_le_bytes(bytes.as_chunks().0[2])) - JULIAN_DAY_OF_EPOCH;
    // Spark's sum wraps around in the last years of its range, and so does the way back.
    let micros = days.wrapping_mul(MICROS_PER_DAY).wrapping_add(nanos / NANOS_PER_MICRO);
    Moment { micros, extra_nanos: nanos % NANOS_PER_MICRO }
}
