//! The [`Foreign`] types, from Arrow's arrays to those that hold them and back.

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, Decimal256Array,
    FixedSizeBinaryArray, IntervalMonthDayNanoArray, StructArray, UInt64Array, UnionArray,
    new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{is_null, nullif, take};
use arrow::datatypes::{self, *};

use super::export::{export_array, export_field};
use super::import::{counts, import_array, micros, misfit};
use super::{UUID_BYTES, convert, mismatch, shared};
use crate::data::{
    Field, FineInterval, Foreign, MICROS_PER_DAY, NANOS_PER_MICRO, Type, array_of, pack_wide,
    struct_array, unpack_wide,
};
use crate::{Error, Result};

/// An infinite timestamp is the greatest count of its unit, as in DuckDB. Here that of nanoseconds
/// is held as the greatest count of microseconds.
const INFINITE_NANOS: i128 = i64::MAX as i128 * NANOS_PER_MICRO as i128;

/// `array` must not be a dictionary or run-end encoded.
pub(super) fn import(array: &ArrayRef, foreign: &Foreign, ty: &Type) -> Result<ArrayRef> {
    Ok(match (foreign, array.data_type()) {
        (Foreign::TimeNs, _) => shared(convert::<Int64Type, Decimal128Type>(
            &counts(array),
            |nanos| (0..=MICROS_PER_DAY * NANOS_PER_MICRO).contains(&nanos).then(|| nanos.into()),
            |nanos| misfit(array, nanos, ty, "it is outside the day"),
        )?),
        (_, DataType::Duration(unit)) if *unit != TimeUnit::Nanosecond => {
            let nanos = |micros| i128::from(micros) * i128::from(NANOS_PER_MICRO);
            shared(micros(array, *unit, ty)?.unary::<_, Decimal128Type>(nanos))
        }
        (Foreign::TimestampNs | Foreign::TimestampTzNs, _) => {
            let nanos = |count: i64| match count.unsigned_abs() == i64::MAX.unsigned_abs() {
                true => i128::from(count.signum()) * INFINITE_NANOS,
                false => count.into(),
            };
            shared(counts(array).unary::<_, Decimal128Type>(nanos))
        }
        _ if foreign.counts_nanos() => shared(counts(array).unary::<_, Decimal128Type>(i128::from)),
        (Foreign::CalendarIntervalNs, _) => {
            let fine = |IntervalMonthDayNano { months, days, nanoseconds }| FineInterval {
                months,
                days,
                nanos: nanoseconds.into(),
            };
            let spans = array.as_primitive::<IntervalMonthDayNanoType>();
            FineInterval::array_of(spans.iter().map(|span| span.map(fine)))
        }
        (Foreign::Uuid, _) => array_of(array.as_fixed_size_binary()),
        (_, DataType::Decimal32(..)) => wide::<Decimal32Type>(array, i256::from),
        (_, DataType::Decimal64(..)) => wide::<Decimal64Type>(array, i256::from),
        (_, DataType::Decimal128(..)) => wide::<Decimal128Type>(array, i256::from_i128),
        (_, DataType::Decimal256(..)) => wide::<Decimal256Type>(array, |digits| digits),
        (Foreign::Union(members), DataType::Union(variants, _)) => {
            import_union(array.as_union(), variants, members)?
        }
        (Foreign::EmptyStruct, _) => {
            shared(BooleanArray::new(BooleanBuffer::new_set(array.len()), array.nulls().cloned()))
        }
        _ => return Err(mismatch(array, ty)),
    })
}

fn wide<T: ArrowPrimitiveType>(array: &dyn Array, widen: fn(T::Native) -> i256) -> ArrayRef {
    array_of(array.as_primitive::<T>().iter().map(|digits| digits.map(widen).map(pack_wide)))
}

/// A row is NULL if the member in use is.
fn import_union(
    unions: &UnionArray,
    variants: &UnionFields,
    members: &[Field],
) -> Result<ArrayRef> {
    let rows = unions.len();
    let mut arrays = Vec::new();
    let mut tags = vec![0_i64; rows];
    let mut is_valid = vec![false; rows];
    for (tag, ((id, _), member)) in (0..).zip(variants.iter().zip(members)) {
        let place = |row| (unions.type_id(row) == id).then(|| unions.value_offset(row) as u64);
        let places: UInt64Array = (0..rows).map(place).collect();
        let values = match places.null_count() == rows {
            true => new_null_array(&member.ty.storage(), rows),
            false => take(&import_array(unions.child(id), &member.ty)?, &places, None)?,
        };
        for row in (0..rows).filter(|&row| values.is_valid(row)) {
            tags[row] = tag;
            is_valid[row] = true;
        }
        arrays.push(values);
    }
    arrays.insert(0, array_of(tags.into_iter().map(Some)));
    Ok(struct_array(arrays, Some(NullBuffer::from(is_valid))))
}

pub(super) fn export_type(foreign: &Foreign, time_zone: &str) -> DataType {
    match foreign {
        Foreign::TimestampNs => DataType::Timestamp(TimeUnit::Nanosecond, None),
        Foreign::TimestampTzNs => DataType::Timestamp(TimeUnit::Nanosecond, Some(time_zone.into())),
        Foreign::TimeNs => DataType::Time64(TimeUnit::Nanosecond),
        Foreign::IntervalNs => DataType::Duration(TimeUnit::Nanosecond),
        Foreign::CalendarIntervalNs => DataType::Interval(IntervalUnit::MonthDayNano),
        Foreign::Uuid => DataType::FixedSizeBinary(UUID_BYTES),
        Foreign::WideDecimal { precision, scale } => DataType::Decimal256(*precision, *scale),
        Foreign::Union(members) => {
            let variant = |(id, member): (i8, &Field)| {
                (id, datatypes::FieldRef::new(export_field(&member.name, &member.ty, time_zone)))
            };
            let variants = (0..=i8::MAX).zip(members.iter()).map(variant);
            DataType::Union(variants.collect(), UnionMode::Sparse)
        }
        // No refinement comes here.
        _ => DataType::Struct(Fields::empty()),
    }
}

/// `target` is what [`export_type`] gave.
pub(super) fn export(array: &ArrayRef, foreign: &Foreign, target: &DataType) -> Result<ArrayRef> {
    Ok(match (foreign, target) {
        (Foreign::TimeNs, _) => nanos::<Time64NanosecondType>(array, foreign, target)?,
        (Foreign::IntervalNs, _) => nanos::<DurationNanosecondType>(array, foreign, target)?,
        (Foreign::CalendarIntervalNs, _) => {
            let span = |FineInterval { months, days, nanos }| {
                let nanos = nanos.try_into().map_err(|_| out_of_range(nanos, foreign))?;
                Ok(IntervalMonthDayNano::new(months, days, nanos))
            };
            let spans =
                (0..array.len()).map(|row| FineInterval::at(array, row).map(span).transpose());
            shared(spans.collect::<Result<IntervalMonthDayNanoArray>>()?)
        }
        (_, DataType::Timestamp(..)) => nanos::<TimestampNanosecondType>(array, foreign, target)?,
        (Foreign::Uuid, _) => shared(FixedSizeBinaryArray::try_from_sparse_iter_with_size(
            array.as_binary_view().iter(),
            UUID_BYTES,
        )?),
        (Foreign::WideDecimal { .. }, _) => {
            let digits = array.as_binary_view().iter().map(|bytes| bytes.map(unpack_wide));
            shared(digits.collect::<Decimal256Array>().with_data_type(target.clone()))
        }
        (Foreign::Union(members), DataType::Union(variants, _)) => {
            export_union(array.as_struct(), members, variants)?
        }
        _ => shared(StructArray::new_empty_fields(array.len(), array.nulls().cloned())),
    })
}

fn out_of_range(nanos: i128, foreign: &Foreign) -> Error {
    Error::value(format!("{nanos} nanoseconds is out of range for {foreign}"))
        .with_hint(foreign.nearest().map(|nearest| format!("cast it to {nearest}")))
}

fn nanos<T: ArrowPrimitiveType<Native = i64>>(
    array: &dyn Array,
    foreign: &Foreign,
    target: &DataType,
) -> Result<ArrayRef> {
    let refuse = |nanos| out_of_range(nanos, foreign);
    let is_a_timestamp = matches!(target, DataType::Timestamp(..));
    let count = |nanos: i128| match is_a_timestamp && nanos.abs() == INFINITE_NANOS {
        true => Some(nanos.signum() as i64 * i64::MAX),
        false => nanos.try_into().ok(),
    };
    let counts = convert::<Decimal128Type, T>(array, count, refuse)?;
    Ok(shared(counts.with_data_type(target.clone())))
}

/// An Arrow union has no NULL of its own, so a NULL row becomes a NULL of the first member.
fn export_union(held: &StructArray, members: &[Field], variants: &UnionFields) -> Result<ArrayRef> {
    let tags = held.column(0).as_primitive::<Int64Type>();
    let null_rows = is_null(held)?;
    let ids = (0..held.len()).map(|row| if held.is_null(row) { 0 } else { tags.value(row) as i8 });
    let children = held.columns()[1..].iter().zip(members).zip(variants.iter());
    let children = children.map(|((values, member), (_, variant))| {
        export_array(&nullif(values, &null_rows)?, &member.ty, variant.data_type())
    });
    let children = children.collect::<Result<_>>()?;
    Ok(shared(UnionArray::try_new(variants.clone(), ids.collect(), None, children)?))
}
