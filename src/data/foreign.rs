//! The types that Arrow and Parquet have beyond those the engine computes with.
//!
//! Each is held as one of the engine's own types, in a form that loses nothing and keeps the order.
//! So every node can carry, compare, group and sort them without knowing of them. A function that
//! has no form for one is given the [`nearest`](Foreign::nearest) type instead.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::i256;

use super::{Field, Type, sql_identifier};

pub(crate) const NANOS_PER_MICRO: i64 = 1_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Foreign {
    TimestampNs,
    TimestampTzNs,
    TimeNs,
    /// A length of time, with no months or days.
    IntervalNs,
    Uuid,
    /// A decimal that needs more than 38 digits. The scale may be negative.
    WideDecimal {
        precision: u8,
        scale: i8,
    },
    /// In each row, a value of one of these members, of which there is at least one.
    Union(Arc<[Field]>),
    EmptyStruct,
}

impl Foreign {
    /// The type like `micros` that counts nanoseconds.
    pub fn in_nanos(micros: &Type) -> Option<Self> {
        match micros {
            Type::Timestamp => Some(Self::TimestampNs),
            Type::TimestampTz => Some(Self::TimestampTzNs),
            Type::Time => Some(Self::TimeNs),
            Type::Interval => Some(Self::IntervalNs),
            _ => None,
        }
    }

    pub fn counts_nanos(&self) -> bool {
        matches!(self, Self::TimestampNs | Self::TimestampTzNs | Self::TimeNs | Self::IntervalNs)
    }

    /// The type whose arrays hold the values.
    pub fn held_as(&self) -> Type {
        match self {
            // Wider than Arrow's 64 bits, so that any value in microseconds can be compared.
            Self::TimestampNs | Self::TimestampTzNs | Self::TimeNs | Self::IntervalNs => {
                Type::HugeInt
            }
            Self::Uuid | Self::WideDecimal { .. } => Type::Blob,
            // The position of the member in use, and then all members, the others being NULL.
            Self::Union(members) => {
                let tag = Field::new("", Type::TinyInt);
                Type::Struct([tag].into_iter().chain(members.iter().cloned()).collect())
            }
            // Always TRUE.
            Self::EmptyStruct => Type::Boolean,
        }
    }

    /// The type to compute with, which may be less exact.
    pub fn nearest(&self) -> Option<Type> {
        match self {
            Self::TimestampNs => Some(Type::Timestamp),
            Self::TimestampTzNs => Some(Type::TimestampTz),
            Self::TimeNs => Some(Type::Time),
            Self::IntervalNs => Some(Type::Interval),
            Self::Uuid => Some(Type::Varchar),
            Self::WideDecimal { .. } => Some(Type::Double),
            Self::Union(_) | Self::EmptyStruct => None,
        }
    }
}

impl Type {
    pub fn as_foreign(&self) -> Option<&Foreign> {
        if let Self::Foreign(foreign) = self { Some(foreign) } else { None }
    }

    /// The type itself, unless it is a foreign one with a [`nearest`](Foreign::nearest).
    pub fn nearest(&self) -> Type {
        self.as_foreign().and_then(Foreign::nearest).unwrap_or_else(|| self.clone())
    }
}

/// The digits of a wide decimal, as bytes that order as the number does.
pub(crate) fn pack_wide(digits: i256) -> Vec<u8> {
    (digits ^ i256::MIN).to_be_bytes().into()
}

/// The reverse of [`pack_wide`].
pub(crate) fn unpack_wide(bytes: &[u8]) -> i256 {
    bytes.try_into().map_or(i256::ZERO, |bytes| i256::from_be_bytes(bytes) ^ i256::MIN)
}

impl fmt::Display for Foreign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TimestampNs => "TIMESTAMP_NS",
            Self::TimestampTzNs => "TIMESTAMPTZ_NS",
            Self::TimeNs => "TIME_NS",
            Self::IntervalNs => "INTERVAL_NS",
            Self::Uuid => "UUID",
            Self::EmptyStruct => "STRUCT()",
            Self::WideDecimal { precision, scale } => {
                return write!(f, "DECIMAL({precision},{scale})");
            }
            Self::Union(members) => {
                let spell =
                    |member: &Field| format!("{} {}", sql_identifier(&member.name), member.ty);
                return write!(
                    f,
                    "UNION({})",
                    Vec::from_iter(members.iter().map(spell)).join(", ")
                );
            }
        })
    }
}
