//! SQL's logical types, and the few physical types that hold them.
//!
//! Every integer narrower than 64 bits, every date and every time is an `i64` inside the engine,
//! so a kernel is written once per [`Physical`] type. An array does not know its logical type: the
//! plan does, and `interchange` converts at the border with other Arrow users.
//!
//! `foreign` has the types that are held as others, `interval` the value of an INTERVAL, and
//! `names` the rules for the names of columns and fields.

mod foreign;
mod interval;
mod names;

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{self, DataType, Decimal128Type, IntervalUnit};
use serde::{Deserialize, Serialize};

pub(crate) use self::foreign::*;
pub(crate) use self::interval::*;
pub(crate) use self::names::*;

/// The most columns of a table or a query.
pub(crate) const MAX_COLUMNS: usize = 50_000;

/// The most digits of a DECIMAL or HUGEINT.
pub(crate) const MAX_PRECISION: u8 = 38;

/// Checkpoints and databases keep a type by the names of these variants and their fields.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Type {
    /// The type of a bare `NULL`, which converts to any other.
    Null,
    Boolean,
    TinyInt,
    SmallInt,
    Integer,
    BigInt,
    /// An integer of up to 38 digits.
    HugeInt,
    UTinyInt,
    USmallInt,
    UInteger,
    UBigInt,
    /// Held as the `f64` that equals the `f32`, so whatever makes one must round it.
    Float,
    Double,
    /// Held as the value times ten to the `scale`.
    Decimal {
        precision: u8,
        scale: u8,
    },
    Varchar,
    /// Held as text, which is known to be well formed.
    Json,
    Blob,
    /// Days since 1970-01-01.
    Date,
    /// Microseconds since midnight.
    Time,
    /// Microseconds since 1970-01-01 00:00, on a clock with no zone.
    Timestamp,
    /// Microseconds since 1970-01-01 00:00 UTC.
    TimestampTz,
    Interval,
    List(Arc<Type>),
    /// At least one field. The fields of a row value such as `(1, 'a')` have empty names.
    Struct(Arc<[Field]>),
    /// Keys and values, held as a list of [`Type::entry`]s. No key is NULL or repeated.
    Map(Arc<Type>, Arc<Type>),
    /// A type of Arrow, Parquet or DuckDB, held as one of the above.
    Foreign(Foreign),
}

/// A named and typed column of a table, or field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Field {
    pub name: String,
    pub ty: Type,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty }
    }
}

/// How values are laid out in memory, and the Rust type that kernels see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Physical {
    /// `bool`, in a `BooleanArray`.
    Bool,
    /// `i64`, in an `Int64Array`.
    I64,
    /// `i128`, in a `Decimal128Array` whose own precision and scale mean nothing.
    I128,
    /// `f64`, in a `Float64Array`.
    F64,
    /// `&str`, in a `StringViewArray`.
    Text,
    /// `&[u8]`, in a `BinaryViewArray`.
    Bytes,
    /// [`Interval`](super::Interval), in an `IntervalMonthDayNanoArray` that counts microseconds.
    Interval,
    /// A `ListArray` made by [`list_array`](super::list_array).
    List,
    /// A `StructArray` made by [`struct_array`](super::struct_array).
    Struct,
}

impl Physical {
    /// The layout of one of the engine's own arrays.
    pub fn of(array: &dyn arrow::array::Array) -> Self {
        match array.data_type() {
            DataType::Boolean => Self::Bool,
            DataType::Int64 => Self::I64,
            DataType::Decimal128(..) => Self::I128,
            DataType::Float64 => Self::F64,
            DataType::Utf8View => Self::Text,
            DataType::BinaryView => Self::Bytes,
            DataType::Interval(_) => Self::Interval,
            DataType::List(_) => Self::List,
            DataType::Struct(_) => Self::Struct,
            other => unreachable!("{other} arrays are converted before they enter the engine"),
        }
    }
}

impl Type {
    pub fn list(element: Type) -> Self {
        Self::List(Arc::new(element))
    }

    pub fn map(key: Type, value: Type) -> Self {
        Self::Map(Arc::new(key), Arc::new(value))
    }

    /// One key of a map with its value.
    pub fn entry(key: &Type, value: &Type) -> Self {
        Self::Struct([Field::new("key", key.clone()), Field::new("value", value.clone())].into())
    }

    pub fn decimal(precision: u8, scale: u8) -> Self {
        Self::Decimal { precision, scale }
    }

    pub fn physical(&self) -> Physical {
        match self {
            Self::Boolean => Physical::Bool,
            Self::HugeInt | Self::UBigInt | Self::Decimal { .. } => Physical::I128,
            Self::Float | Self::Double => Physical::F64,
            Self::Varchar | Self::Json => Physical::Text,
            Self::Blob => Physical::Bytes,
            Self::Interval => Physical::Interval,
            Self::List(_) | Self::Map(..) => Physical::List,
            Self::Struct(_) => Physical::Struct,
            Self::Foreign(foreign) => foreign.held_as().physical(),
            Self::Null | Self::TinyInt | Self::SmallInt | Self::Integer | Self::BigInt => {
                Physical::I64
            }
            Self::UTinyInt | Self::USmallInt | Self::UInteger => Physical::I64,
            Self::Date | Self::Time | Self::Timestamp | Self::TimestampTz => Physical::I64,
        }
    }

    /// The Arrow type of the arrays that hold this type inside the engine.
    pub fn storage(&self) -> DataType {
        match self {
            Self::List(element) => DataType::List(list_item(element.storage())),
            Self::Map(key, value) => Self::list(Self::entry(key, value)).storage(),
            Self::Struct(fields) => {
                DataType::Struct(struct_members(fields.iter().map(|field| field.ty.storage())))
            }
            Self::Foreign(foreign) => foreign.held_as().storage(),
            flat => match flat.physical() {
                Physical::Bool => DataType::Boolean,
                Physical::I128 => <Decimal128Type as arrow::array::ArrowPrimitiveType>::DATA_TYPE,
                Physical::F64 => DataType::Float64,
                Physical::Text => DataType::Utf8View,
                Physical::Bytes => DataType::BinaryView,
                Physical::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
                _ => DataType::Int64,
            },
        }
    }

    /// The least and greatest value of an integer type.
    pub fn integer_range(&self) -> Option<(i128, i128)> {
        let largest = 10_i128.pow(MAX_PRECISION.into()) - 1;
        Some(match self {
            Self::TinyInt => (i8::MIN.into(), i8::MAX.into()),
            Self::SmallInt => (i16::MIN.into(), i16::MAX.into()),
            Self::Integer => (i32::MIN.into(), i32::MAX.into()),
            Self::BigInt => (i64::MIN.into(), i64::MAX.into()),
            Self::HugeInt => (-largest, largest),
            Self::UTinyInt => (0, u8::MAX.into()),
            Self::USmallInt => (0, u16::MAX.into()),
            Self::UInteger => (0, u32::MAX.into()),
            Self::UBigInt => (0, u64::MAX.into()),
            _ => return None,
        })
    }

    /// The least and greatest stored value of an integer or decimal type.
    pub fn exact_range(&self) -> Option<(i128, i128)> {
        let Self::Decimal { precision, .. } = self else { return self.integer_range() };
        let largest = 10_i128.pow((*precision).into()) - 1;
        Some((-largest, largest))
    }

    /// The precision and scale of a decimal, or of the decimal that holds any such integer.
    pub fn as_decimal(&self) -> Option<(u8, u8)> {
        match self {
            Self::Decimal { precision, scale } => Some((*precision, *scale)),
            other => other.integer_range().map(|(_, max)| (max.ilog10() as u8 + 1, 0)),
        }
    }

    pub fn is_integer(&self) -> bool {
        self.integer_range().is_some()
    }

    /// Whether equal values are always identical. Doubles are not: 0.0 equals −0.0.
    pub fn has_one_spelling(&self) -> bool {
        !matches!(
            self.physical(),
            Physical::F64 | Physical::Interval | Physical::List | Physical::Struct
        )
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    pub fn is_numeric(&self) -> bool {
        self.is_float() || self.as_decimal().is_some()
    }

    /// Whether values of this type are made of other values.
    pub fn is_nested(&self) -> bool {
        let is_an_array = matches!(self, Self::Foreign(Foreign::Array { .. }));
        is_an_array || matches!(self, Self::List(_) | Self::Struct(_) | Self::Map(..))
    }

    /// This type with `stand_in` in the place of the type of NULL, at any depth.
    pub fn null_as(&self, stand_in: &Type) -> Self {
        match self {
            Self::Null => stand_in.clone(),
            Self::List(element) => Self::list(element.null_as(stand_in)),
            Self::Map(key, value) => Self::map(key.null_as(stand_in), value.null_as(stand_in)),
            Self::Struct(fields) => {
                let field = |Field { name, ty }: &Field| Field::new(name, ty.null_as(stand_in));
                Self::Struct(fields.iter().map(field).collect())
            }
            other => other.clone(),
        }
    }

    /// The element type of a list.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Self::List(element) => Some(element),
            _ => None,
        }
    }
}

pub(super) fn list_item(storage: DataType) -> datatypes::FieldRef {
    Arc::new(datatypes::Field::new_list_field(storage, true))
}

/// Stored structs carry no names, so renaming a field never touches the data.
pub(super) fn struct_members(storages: impl Iterator<Item = DataType>) -> datatypes::Fields {
    storages.map(|storage| datatypes::Field::new("", storage, true)).collect()
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "\"NULL\"",
            Self::Boolean => "BOOLEAN",
            Self::TinyInt => "TINYINT",
            Self::SmallInt => "SMALLINT",
            Self::Integer => "INTEGER",
            Self::BigInt => "BIGINT",
            Self::HugeInt => "HUGEINT",
            Self::UTinyInt => "UTINYINT",
            Self::USmallInt => "USMALLINT",
            Self::UInteger => "UINTEGER",
            Self::UBigInt => "UBIGINT",
            Self::Float => "FLOAT",
            Self::Double => "DOUBLE",
            Self::Varchar => "VARCHAR",
            Self::Json => "JSON",
            Self::Blob => "BLOB",
            Self::Date => "DATE",
            Self::Time => "TIME",
            Self::Timestamp => "TIMESTAMP",
            Self::TimestampTz => "TIMESTAMP WITH TIME ZONE",
            Self::Interval => "INTERVAL",
            Self::Decimal { precision, scale } => return write!(f, "DECIMAL({precision},{scale})"),
            Self::Foreign(foreign) => return foreign.fmt(f),
            Self::List(element) => return write!(f, "{element}[]"),
            Self::Map(key, value) => return write!(f, "MAP({key}, {value})"),
            Self::Struct(fields) => {
                let format = |field: &Field| match field.name.as_str() {
                    "" => field.ty.to_string(),
                    name => format!("{} {}", sql_identifier(name), field.ty),
                };
                let fields: Vec<String> = fields.iter().map(format).collect();
                return write!(f, "STRUCT({})", fields.join(", "));
            }
        })
    }
}
