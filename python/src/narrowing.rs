//! Gives the columns of a whole result the types that data frames compute with, where no value is
//! lost by that. A stream cannot do so, since its later values are not known.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::*;
use sipql::text::type_name;

use crate::error::Result;
use crate::run::Returned;
use crate::temporal::{NANOS_PER_DAY, NANOS_PER_MICRO};

/// A conversion of a column, which gives `None` if a value does not fit.
struct Narrowing {
    to: DataType,
    convert: fn(&ArrayRef) -> Option<ArrayRef>,
}

/// A HUGEINT, as a `sum` of integers is, becomes a BIGINT, and an INTERVAL a duration. Each
/// column gets a name of its own.
pub fn narrowed(Returned { schema, batches }: Returned) -> Result<Returned> {
    let mut fields = schema.fields().to_vec();
    let mut columns = Vec::from_iter(batches.iter().map(|batch| batch.columns().to_vec()));
    for (place, field) in fields.iter_mut().enumerate() {
        let Some(Narrowing { to, convert }) = narrowing_of(field)? else { continue };
        let arrays = batches.iter().map(|batch| convert(batch.column(place)));
        let Some(arrays) = arrays.collect::<Option<Vec<_>>>() else { continue };
        *field = Field::new(field.name(), to, true).into();
        columns.iter_mut().zip(arrays).for_each(|(batch, array)| batch[place] = array);
    }
    let schema = SchemaRef::new(Schema::new(with_unique_names(&fields)));
    let rebuilt = batches.iter().zip(columns).map(|(batch, columns)| {
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        RecordBatch::try_new_with_options(schema.clone(), columns, &options)
    });
    let batches = rebuilt.collect::<Result<_, _>>()?;
    Ok(Returned { schema, batches })
}

/// A second `a` becomes `a_1`, unless another column has that name.
fn with_unique_names(fields: &[FieldRef]) -> Vec<Field> {
    let written = HashSet::<&String>::from_iter(fields.iter().map(|field| field.name()));
    let mut used = HashSet::new();
    let renamed = |field: &FieldRef| {
        let own = field.name();
        let mut name = own.clone();
        let mut suffix = 0;
        while used.contains(&name) || (suffix > 0 && written.contains(&name)) {
            suffix += 1;
            name = format!("{own}_{suffix}");
        }
        used.insert(name.clone());
        field.as_ref().clone().with_name(name)
    };
    fields.iter().map(renamed).collect()
}

fn narrowing_of(field: &Field) -> Result<Option<Narrowing>> {
    Ok(match field.data_type() {
        DataType::Decimal128(..) if type_name(field)? == "HUGEINT" => {
            Some(Narrowing { to: DataType::Int64, convert: to_bigint })
        }
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            Some(Narrowing { to: DataType::Duration(TimeUnit::Microsecond), convert: to_duration })
        }
        _ => None,
    })
}

fn to_bigint(array: &ArrayRef) -> Option<ArrayRef> {
    let numbers = array.as_primitive::<Decimal128Type>();
    Some(Arc::new(numbers.try_unary::<_, Int64Type, _>(i64::try_from).ok()?))
}

fn to_duration(array: &ArrayRef) -> Option<ArrayRef> {
    let micros = |span: IntervalMonthDayNano| {
        let nanos = i128::from(span.days) * NANOS_PER_DAY + i128::from(span.nanoseconds);
        let is_exact = span.months == 0 && nanos % NANOS_PER_MICRO == 0;
        i64::try_from(nanos / NANOS_PER_MICRO).ok().filter(|_| is_exact).ok_or(())
    };
    let spans = array.as_primitive::<IntervalMonthDayNanoType>();
    Some(Arc::new(spans.try_unary::<_, DurationMicrosecondType, _>(micros).ok()?))
}
