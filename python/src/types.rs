//! SQL types by their names, to and from the fields of Arrow.

use arrow::array::AsArray;
use arrow::datatypes::{Field, Schema};
use sipql::Value;
use sipql::text::type_name;

use crate::error::Result;

/// The name of a column, and that of its SQL type.
pub type NamedType = (String, String);

/// A field for a SQL type such as `DECIMAL(9, 2)`.
pub fn field_of(name: &str, sql_type: &str) -> Result<Field> {
    // An array has no field of its own, but the items of a list do.
    let list = Value::list([Value::null().cast(sql_type)?])?.to_arrow()?;
    let (item, ..) = list.as_list::<i32>().clone().into_parts();
    Ok(item.as_ref().clone().with_name(name))
}

pub fn named_types(schema: &Schema) -> Result<Vec<NamedType>> {
    schema.fields().iter().map(|field| Ok((field.name().clone(), type_name(field)?))).collect()
}
