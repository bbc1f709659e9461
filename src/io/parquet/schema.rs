//! Chooses the Arrow types that the decoder is to give: those nearest to the engine's own, and in
//! which no value is lost.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, TimeUnit};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::errors::Result;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor, Type, TypePtr};

use crate::data::interchange::{
    EXTENSION_KEY, JSON_EXTENSION, PACKED_INTERVAL_MARK, TYPE_KEY, UUID_EXTENSION,
};

/// The schema to decode by, if `declared` has types that the decoder mistreats. It drops the months
/// of an INTERVAL, which so becomes plain bytes, and it checks only a STRING for valid UTF-8.
pub(super) fn redeclared(declared: &SchemaDescriptor) -> Result<Option<SchemaDescriptor>> {
    if !declared.columns().iter().any(|leaf| stand_in(leaf.converted_type()).is_some()) {
        return Ok(None);
    }
    Ok(Some(SchemaDescriptor::new(redeclare(&declared.root_schema_ptr())?)))
}

fn stand_in(declared: ConvertedType) -> Option<ConvertedType> {
    match declared {
        ConvertedType::INTERVAL => Some(ConvertedType::NONE),
        ConvertedType::ENUM | ConvertedType::JSON => Some(ConvertedType::UTF8),
        _ => None,
    }
}

fn redeclare(node: &TypePtr) -> Result<TypePtr> {
    Ok(Arc::new(match (&**node, stand_in(node.get_basic_info().converted_type())) {
        (Type::GroupType { basic_info, fields }, _) => Type::GroupType {
            basic_info: basic_info.clone(),
            fields: fields.iter().map(redeclare).collect::<Result<_>>()?,
        },
        (Type::PrimitiveType { basic_info, physical_type, type_length, .. }, Some(stand_in)) => {
            Type::primitive_type_builder(basic_info.name(), *physical_type)
                .with_repetition(basic_info.repetition())
                .with_length(*type_length)
                .with_converted_type(stand_in)
                .build()?
        }
        _ => return Ok(node.clone()),
    }))
}

/// The Arrow schema of a file, and the leaves of the Parquet schema under each of its fields.
pub(super) fn arrow_schema(
    file: &FileMetaData,
    declared: &SchemaDescriptor,
) -> Result<(Schema, Vec<Range<usize>>)> {
    let notes = file.key_value_metadata();
    let is_from_arrow = notes.into_iter().flatten().any(|note| note.key == ARROW_SCHEMA_META_KEY);
    let mut walk = Walk { declared, next_leaf: 0, is_from_arrow };
    let suggested = parquet_to_arrow_schema(file.schema_descr(), notes)?;
    let with_leaves = |field| {
        let first = walk.next_leaf;
        (walk.field(field), first..walk.next_leaf)
    };
    let (fields, leaves): (Vec<_>, _) = suggested.fields().iter().map(with_leaves).unzip();
    Ok((Schema::new(fields), leaves))
}

/// Goes depth first through Arrow fields, which meets the Parquet leaves in their order.
struct Walk<'a> {
    declared: &'a SchemaDescriptor,
    next_leaf: usize,
    is_from_arrow: bool,
}

impl Walk<'_> {
    fn field(&mut self, field: &FieldRef) -> FieldRef {
        let data_type = match field.data_type() {
            DataType::Struct(members) => {
                DataType::Struct(members.iter().map(|member| self.field(member)).collect())
            }
            DataType::Map(entries, is_sorted) => DataType::Map(self.field(entries), *is_sorted),
            DataType::List(item)
            | DataType::LargeList(item)
            | DataType::ListView(item)
            | DataType::LargeListView(item)
            | DataType::FixedSizeList(item, _) => DataType::List(self.field(item)),
            flat => {
                let leaf = self.declared.column(self.next_leaf);
                self.next_leaf += 1;
                let field = Field::clone(field).with_data_type(self.flat_type(flat, &leaf));
                return labelled(field, &leaf).into();
            }
        };
        Field::clone(field).with_data_type(data_type).into()
    }

    fn flat_type(&self, suggested: &DataType, leaf: &ColumnDescriptor) -> DataType {
        match suggested {
            DataType::Dictionary(_, values) => self.flat_type(values, leaf),
            DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
            DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
            // Spark and Hive write years such as 9999, where a count of nanoseconds wraps around.
            _ if leaf.physical_type() == PhysicalType::INT96 && !self.is_from_arrow => {
                DataType::Timestamp(TimeUnit::Microsecond, None)
            }
            other => other.clone(),
        }
    }
}

/// Adds what the Parquet type says and the Arrow type does not.
fn labelled(field: Field, leaf: &ColumnDescriptor) -> Field {
    let label = match (leaf.logical_type_ref(), leaf.converted_type()) {
        (Some(LogicalType::Uuid), _) => (EXTENSION_KEY, UUID_EXTENSION),
        (_, ConvertedType::JSON) => (EXTENSION_KEY, JSON_EXTENSION),
        (_, ConvertedType::INTERVAL) => (TYPE_KEY, PACKED_INTERVAL_MARK),
        _ => return field,
    };
    field.with_metadata([label])
}
