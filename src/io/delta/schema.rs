//! The columns of a Delta table, as its users see them and as its files have them.
//!
//! With column mapping, a file knows each column by a name or a number that never changes, so a
//! column can be renamed or dropped without writing any file again.

use delta_kernel::schema::{DataType, PrimitiveType, StructField, StructType};

use crate::data::{Field, Type};
use crate::{Error, Result};

/// The names of a struct's fields are those of `schema`, whether logical or physical.
pub(super) fn fields_of(schema: &StructType) -> Result<Vec<Field>> {
    let field = |field: &StructField| Ok(Field::new(field.name(), type_of(field.data_type())?));
    schema.fields().map(field).collect()
}

fn type_of(ty: &DataType) -> Result<Type> {
    let primitive = match ty {
        DataType::Primitive(primitive) => primitive,
        DataType::Array(list) => return type_of(list.element_type()).map(Type::list),
        DataType::Struct(fields) => return Ok(Type::Struct(fields_of(fields)?.into())),
        DataType::Map(map) => {
            return Ok(Type::map(type_of(map.key_type())?, type_of(map.value_type())?));
        }
        DataType::Variant(_) => return Err(Error::unsupported("Delta's type variant")),
    };
    Ok(match primitive {
        PrimitiveType::String => Type::Varchar,
        PrimitiveType::Long => Type::BigInt,
        PrimitiveType::Integer => Type::Integer,
        PrimitiveType::Short => Type::SmallInt,
        PrimitiveType::Byte => Type::TinyInt,
        PrimitiveType::Float => Type::Float,
        PrimitiveType::Double => Type::Double,
        PrimitiveType::Boolean => Type::Boolean,
        PrimitiveType::Binary => Type::Blob,
        PrimitiveType::Date => Type::Date,
        PrimitiveType::Timestamp => Type::TimestampTz,
        PrimitiveType::TimestampNtz => Type::Timestamp,
        PrimitiveType::Void => Type::Null,
        PrimitiveType::Decimal(decimal) => Type::decimal(decimal.precision(), decimal.scale()),
        other => return Err(Error::unsupported(format_args!("Delta's type {other}"))),
    })
}

/// A column or a field of a struct, in a table whose files know them by number.
pub(super) struct Numbered {
    pub id: i64,
    pub physical_name: String,
}

/// Those of `schema` at any depth, each before the ones inside it.
pub(super) fn numbered_fields(schema: &StructType) -> Vec<Numbered> {
    let with_inner = |field: &StructField| {
        let numbered = |id| Numbered { id, physical_name: field.name().clone() };
        field.column_mapping_id().map(numbered).into_iter().chain(numbered_in(field.data_type()))
    };
    schema.fields().flat_map(with_inner).collect()
}

fn numbered_in(ty: &DataType) -> Vec<Numbered> {
    match ty {
        DataType::Struct(fields) => numbered_fields(fields),
        DataType::Array(list) => numbered_in(list.element_type()),
        DataType::Map(map) => {
            [map.key_type(), map.value_type()].into_iter().flat_map(numbered_in).collect()
        }
        _ => Vec::new(),
    }
}
