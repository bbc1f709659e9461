//! The border between the engine's arrays and everyone else's Arrow.
//!
//! Arrow has many layouts for one kind of value and the engine has one, so arrays are converted on
//! the way in and on the way out. A value crosses intact or not at all: one that the other side
//! cannot hold, such as a time of day past midnight, is an error.
//!
//! Arrays come in by `import` and go out by `export`. `foreign` converts the types that the engine
//! only carries, `packed` Parquet's types of 12 bytes, and `views` text with offsets.

mod export;
mod foreign;
mod import;
mod packed;
#[cfg(test)]
pub(crate) mod tests;
mod views;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray};
use arrow::datatypes::{DataType, FieldRef};
pub(crate) use export::{export_batch, export_schema};
pub(crate) use import::{import_array, import_fields, import_type};
pub(crate) use views::view_at;

use crate::data::Type;
use crate::{Error, Result};

/// The key of field metadata that tells apart SQL types with the same Arrow type.
pub(crate) const TYPE_KEY: &str = "sipql:type";
/// Marks a `Decimal128(38, 0)` as a HUGEINT.
const HUGEINT_MARK: &str = "HUGEINT";
/// Marks a struct as a row value, whose field names were made up for Arrow's sake.
const ROW_MARK: &str = "ROW";
/// Marks an INTERVAL: 12 bytes as Parquet packs one, or Arrow's with no fraction of a microsecond.
pub(crate) const INTERVAL_MARK: &str = "INTERVAL";

/// Arrow's own key for a type that is layered on another, and its names for JSON and UUID.
pub(crate) const EXTENSION_KEY: &str = "ARROW:extension:name";
pub(crate) const JSON_EXTENSION: &str = "arrow.json";
pub(crate) const UUID_EXTENSION: &str = "arrow.uuid";

const MICROS_PER_MILLI: i64 = 1_000;
const UUID_BYTES: i32 = 16;

/// The fields of the arrays that an array of this type is made of, in the order of an IPC batch.
pub(crate) fn children(data_type: &DataType) -> Vec<&FieldRef> {
    match data_type {
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _)
        | DataType::Map(item, _) => vec![item],
        DataType::Struct(members) => members.iter().collect(),
        DataType::Union(variants, _) => variants.iter().map(|(_, variant)| variant).collect(),
        DataType::RunEndEncoded(ends, values) => vec![ends, values],
        _ => Vec::new(),
    }
}

/// Converts every value of `array`, failing with `refuse(value)` at the first that gives `None`.
fn convert<I: ArrowPrimitiveType, O: ArrowPrimitiveType>(
    array: &dyn Array,
    conversion: impl Fn(I::Native) -> Option<O::Native>,
    refuse: impl Fn(I::Native) -> Error,
) -> Result<PrimitiveArray<O>> {
    let array = array.as_primitive::<I>();
    // The first pass has no branch for NULLs; what lies under them matters only after a misfit.
    let mut all_fit = true;
    let converted = array.values().iter().map(|&value| {
        let converted = conversion(value);
        all_fit &= converted.is_some();
        converted.unwrap_or_default()
    });
    let converted =
        PrimitiveArray::new(converted.collect::<Vec<_>>().into(), array.nulls().cloned());
    if !all_fit && let Some(misfit) = array.iter().flatten().find(|&v| conversion(v).is_none()) {
        return Err(refuse(misfit));
    }
    Ok(converted)
}

fn mismatch(array: &dyn Array, ty: &Type) -> Error {
    Error::internal(format!("an Arrow {} array was taken for {ty}", array.data_type()))
}

fn shared(array: impl Array + 'static) -> ArrayRef {
    Arc::new(array)
}
