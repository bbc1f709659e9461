//! Spark's old, hybrid calendar, which is Julian before 1582-10-15.
//!
//! Spark before 3.0 counted days in it, and later versions do on request. Such a count must be
//! rebased: changed to the one that shows the same date and time in the Gregorian calendar, which
//! SQL extends backwards. Otherwise 0001-01-01 would be read as two days earlier.
//!
//! A timestamp is rebased on the clock of the writer's time zone. Before 1900, Java's old classes
//! give that clock the zone's present standard offset, and not the offset that it had then.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::{Decimal128Type, Int64Type};
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::ColumnDescriptor;

use crate::data::{MICROS_PER_DAY, NANOS_PER_MICRO, Type};
use crate::error::quoted;
use crate::functions::calendar::{
    days_from_civil, from_local, shifted, split_timestamp, timestamp_at, zone_named,
};
use crate::{Error, Result};

const VERSION_KEY: &str = "org.apache.spark.version";
const LEGACY_DATETIME_KEY: &str = "org.apache.spark.legacyDateTime";
const LEGACY_INT96_KEY: &str = "org.apache.spark.legacyINT96";
const TIME_ZONE_KEY: &str = "org.apache.spark.timeZone";

/// The versions that first wrote the Gregorian calendar: in INT96, and in the other types.
const GREGORIAN_INT96_SINCE: [u32; 2] = [3, 1];
const GREGORIAN_SINCE: [u32; 2] = [3, 0];

/// 1582-10-15, from which on the calendars agree.
const FIRST_GREGORIAN_DATE: i64 = -141_427;
/// 1900-01-01 in UTC, from which on the offsets of zones agree too.
const FIRST_MODERN_INSTANT: i64 = -25_567 * MICROS_PER_DAY;

/// Days from the Julian 0000-03-01 to 1970-01-01. A year counted from March has its leap day last.
const JULIAN_DAYS_BEFORE_EPOCH: i64 = 719_470;
const DAYS_PER_FOUR_YEARS: i64 = 4 * 365 + 1;

/// The years whose time zone rules a Spark may have written by.
const WRITING_YEARS: std::ops::RangeInclusive<i64> = 2016..=2037;

/// What the footer of a file says of its calendar.
#[derive(Clone)]
pub(super) struct SparkCalendar {
    has_hybrid_int96: bool,
    has_other_hybrid_types: bool,
    /// Spark names it only since version 3.2.
    time_zone: Option<String>,
}

impl SparkCalendar {
    pub fn of(file: &FileMetaData, given_time_zone: Option<&str>) -> Self {
        let entry = |key| file.key_value_metadata()?.iter().find(|entry| entry.key == key);
        let value = |key| entry(key)?.value.as_deref();
        let version = value(VERSION_KEY).and_then(major_and_minor);
        let is_before = |first| version.is_some_and(|version| version < first);
        Self {
            has_hybrid_int96: entry(LEGACY_INT96_KEY).is_some() || is_before(GREGORIAN_INT96_SINCE),
            has_other_hybrid_types: entry(LEGACY_DATETIME_KEY).is_some()
                || is_before(GREGORIAN_SINCE),
            time_zone: given_time_zone.or(value(TIME_ZONE_KEY)).map(str::to_owned),
        }
    }

    /// Whether `leaf` is in the hybrid calendar. A timestamp with no zone never is.
    pub fn is_hybrid(&self, leaf: &ColumnDescriptor) -> bool {
        use ConvertedType::{DATE, TIMESTAMP_MICROS, TIMESTAMP_MILLIS};
        match (leaf.logical_type_ref(), leaf.converted_type()) {
            _ if leaf.physical_type() == PhysicalType::INT96 => self.has_hybrid_int96,
            (Some(LogicalType::Timestamp(timestamp)), _) if !timestamp.is_adjusted_to_u_t_c => {
                false
            }
            (_, DATE | TIMESTAMP_MILLIS | TIMESTAMP_MICROS) => self.has_other_hybrid_types,
            _ => false,
        }
    }

    /// The `values` of a hybrid leaf, in the Gregorian calendar.
    pub fn rebase(&self, values: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
        if !are_ancient(values, ty).has_true() {
            return Ok(values.clone());
        }
        let out_of_range = || Error::value("a value in Spark's old calendar is out of range");
        if *ty == Type::Date {
            let rebase = |date| gregorian_date(date).ok_or_else(out_of_range);
            return Ok(Arc::new(
                values.as_primitive::<Int64Type>().try_unary::<_, Int64Type, _>(rebase)?,
            ));
        }
        let rebase_instant = self.instant_rebaser().map_err(|cause| unknown_offset(&cause))?;
        let rebase = |micros| rebase_instant(micros).ok_or_else(out_of_range);
        if let Some(micros) = values.as_primitive_opt::<Int64Type>() {
            return Ok(Arc::new(micros.try_unary::<_, Int64Type, _>(rebase)?));
        }
        let rebase_nanos = |nanos: i128| {
            let micro = i128::from(NANOS_PER_MICRO);
            let micros = rebase(nanos.div_euclid(micro) as i64)?;
            Ok::<_, Error>(i128::from(micros) * micro + nanos.rem_euclid(micro))
        };
        let nanos = values.as_primitive::<Decimal128Type>();
        Ok(Arc::new(nanos.try_unary::<_, Decimal128Type, _>(rebase_nanos)?))
    }

    /// The function that rebases microseconds, or why the writer's offset from UTC is not known.
    fn instant_rebaser(&self) -> Result<impl Fn(i64) -> Option<i64>, String> {
        let name = self.time_zone.as_deref().ok_or("the file does not name the zone")?;
        let zone =
            zone_named(name).ok_or_else(|| format!("the zone {} is unknown", quoted(name)))?;
        // Summer time is ahead of standard time, in January or in July.
        let standard_offset_in = |year| {
            let offset =
                |month| Some(zone.utc_offset(timestamp_at(days_from_civil(year, month, 1)?, 0)?));
            offset(1).min(offset(7))
        };
        let standard_offset = standard_offset_in(*WRITING_YEARS.start())
            .filter(|&first| {
                WRITING_YEARS.into_iter().all(|year| standard_offset_in(year) == Some(first))
            })
            .ok_or_else(|| format!("the standard offset of {name} has changed in recent years"))?;
        Ok(move |instant| {
            if instant >= FIRST_MODERN_INSTANT {
                return Some(instant);
            }
            let (date, time) = split_timestamp(shifted(instant, standard_offset)?);
            from_local(timestamp_at(gregorian_date(date)?, time)?, zone)
        })
    }
}

/// Which of the `values` of a hybrid leaf are so early that rebasing may change them.
pub(super) fn are_ancient(values: &ArrayRef, ty: &Type) -> BooleanArray {
    let first_modern = if *ty == Type::Date { FIRST_GREGORIAN_DATE } else { FIRST_MODERN_INSTANT };
    match values.as_primitive_opt::<Int64Type>() {
        Some(counts) => BooleanArray::from_unary(counts, |count| count < first_modern),
        None => BooleanArray::from_unary(values.as_primitive::<Decimal128Type>(), |nanos| {
            nanos < i128::from(first_modern) * i128::from(NANOS_PER_MICRO)
        }),
    }
}

fn major_and_minor(version: &str) -> Option<[u32; 2]> {
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??])
}

/// The date with the year, month and day that `hybrid` has. As in Spark, a February 29 that only
/// the Julian calendar has becomes March 1.
fn gregorian_date(hybrid: i64) -> Option<i64> {
    if hybrid >= FIRST_GREGORIAN_DATE {
        return Some(hybrid);
    }
    let days = hybrid + JULIAN_DAYS_BEFORE_EPOCH;
    let day_of_cycle = days.rem_euclid(DAYS_PER_FOUR_YEARS);
    let year_of_cycle = (day_of_cycle / 365).min(3);
    let year = 4 * days.div_euclid(DAYS_PER_FOUR_YEARS) + year_of_cycle;
    let days_since_march = day_of_cycle - 365 * year_of_cycle;
    Some(days_from_civil(year, 3, 1)? + days_since_march)
}

fn unknown_offset(cause: &str) -> Error {
    let message = format!(
        "a timestamp before 1900 is in Spark's old Julian and Gregorian calendar, where it depends \
         on the writer's time zone, but {cause}"
    );
    let hint = "name the zone that Spark ran in, or one with the offset that it had, as in: \
                read_parquet(…, spark_time_zone => 'UTC')";
    Error::value(message).with_hint(hint.to_owned())
}
