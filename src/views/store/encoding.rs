//! The bytes of a block: a batch in Arrow's stream format.
//!
//! The engine holds every integer and date in 64 bits. Writing them is much of a view's first
//! build, so a column is stored in the fewest that its values need.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Int8Type, Int16Type, Int32Type, Int64Type, Schema};

use crate::Result;
use crate::data::{Batch, decode_batch, encode_batch};

/// Appends `rows` to `bytes`.
pub(super) fn encode(rows: Batch, bytes: &mut Vec<u8>) -> Result<()> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows.rows));
    let columns = Vec::from_iter(rows.compact().columns.into_iter().map(narrowed));
    let fields = columns.iter().map(|column| Field::new("", column.data_type().clone(), true));
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    Ok(encode_batch(&RecordBatch::try_new_with_options(schema, columns, &options)?, bytes)?)
}

pub(super) fn decode(bytes: Vec<u8>) -> Result<Batch> {
    let (_, columns, rows) = decode_batch(bytes)?.into_parts();
    Ok(Batch::new(columns.into_iter().map(widened).collect(), rows))
}

fn narrowed(column: ArrayRef) -> ArrayRef {
    let Some(integers) = column.as_primitive_opt::<Int64Type>() else { return column };
    // The bits of a negative number are flipped, so that its sign counts for none of them.
    let used_bits = integers.values().iter().fold(0, |all, value| all | (value ^ (value >> 63)));
    match used_bits {
        ..=0x7f => Arc::new(integers.unary::<_, Int8Type>(|value| value as i8)),
        0x80..=0x7fff => Arc::new(integers.unary::<_, Int16Type>(|value| value as i16)),
        0x8000..=0x7fff_ffff => Arc::new(integers.unary::<_, Int32Type>(|value| value as i32)),
        _ => column,
    }
}

fn widened(column: ArrayRef) -> ArrayRef {
    let integers: Int64Array = match column.data_type() {
        DataType::Int8 => column.as_primitive::<Int8Type>().unary(i64::from),
        DataType::Int16 => column.as_primitive::<Int16Type>().unary(i64::from),
        DataType::Int32 => column.as_primitive::<Int32Type>().unary(i64::from),
        _ => return column,
    };
    Arc::new(integers)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::array_of;

    #[test]
    fn integers_come_back_on_both_sides_of_each_width() {
        for bits in [7, 15, 31, 62] {
            for edge in [(1 << bits) - 1, 1 << bits, -(1 << bits), -(1_i64 << bits) - 1] {
                let column = array_of([Some(edge), None, Some(0)]);
                let mut bytes = Vec::new();
                encode(Batch::new(vec![column.clone()], 3), &mut bytes).unwrap();
                assert_eq!(decode(bytes).unwrap().columns, [column]);
            }
        }
    }
}
