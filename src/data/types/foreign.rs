//! The types that Arrow, Parquet and DuckDB have beyond those the engine computes with.
//!
//! Each is held as one of the engine's own types, in a form that loses nothing and keeps the order.
//! So every node can carry, compare, group and sort them without knowing of them. A function that
//! has no form for one is given the [`nearest`](Foreign::nearest) type instead.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::i256;
use serde::{Deserialize, Serialize};

use crate::data::{
    Element, Field, Interval, Type, array_of, sql_identifier, sql_string, struct_array,
};

pub(crate) const NANOS_PER_MICRO: i64 = 1_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Foreign {
    TimestampNs,
    TimestampTzNs,
    TimeNs,
    /// A length of time, with no months or days.
    IntervalNs,
    /// Months, days and nanoseconds: see [`FineInterval`].
    CalendarIntervalNs,
    Uuid,
    /// A decimal that needs more than 38 digits. The scale may be negative.
    WideDecimal {
        precision: u8,
        scale: i8,
    },
    /// In each row, a value of one of these members, of which there is at least one.
    Union(Arc<[Field]>),
    EmptyStruct,
    /// A TIMESTAMP that is rounded to the second, or to the millisecond.
    TimestampS,
    TimestampMs,
    /// One of these labels, held as its position among them.
    Enum(Arc<[String]>),
    /// A list that always has this length.
    Array {
        element: Arc<Type>,
        length: u32,
    },
    /// Text that is compared in another form than it is held in. No node knows of that, so
    /// `optimizer::collate` gives each the form to compare.
    Collated(Collation),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Collation {
    pub ignores_case: bool,
    pub ignores_accents: bool,
}

impl Foreign {
    /// Whether its values are some of those of its [`nearest`](Self::nearest) type, as which it
    /// leaves the engine.
    pub fn is_a_refinement(&self) -> bool {
        use Foreign::{Array, Collated, Enum, TimestampMs, TimestampS};
        matches!(self, TimestampS | TimestampMs | Enum(_) | Array { .. } | Collated(_))
    }

    /// The counterpart in nanoseconds of a type that counts microseconds.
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
            Self::CalendarIntervalNs => {
                Type::Struct([Type::Interval, Type::BigInt].map(|ty| Field::new("", ty)).into())
            }
            Self::Uuid | Self::WideDecimal { .. } => Type::Blob,
            // The position of the member in use, and then all members, the others being NULL.
            Self::Union(members) => {
                let tag = Field::new("", Type::TinyInt);
                Type::Struct([tag].into_iter().chain(members.iter().cloned()).collect())
            }
            // Always TRUE.
            Self::EmptyStruct => Type::Boolean,
            Self::TimestampS | Self::TimestampMs => Type::Timestamp,
            Self::Enum(_) => Type::Integer,
            Self::Array { element, .. } => Type::List(element.clone()),
            Self::Collated(_) => Type::Varchar,
        }
    }

    /// The type to compute with, which may be less exact.
    pub fn nearest(&self) -> Option<Type> {
        match self {
            Self::TimestampNs | Self::TimestampS | Self::TimestampMs => Some(Type::Timestamp),
            Self::TimestampTzNs => Some(Type::TimestampTz),
            Self::TimeNs => Some(Type::Time),
            Self::IntervalNs | Self::CalendarIntervalNs => Some(Type::Interval),
            Self::Uuid | Self::Enum(_) | Self::Collated(_) => Some(Type::Varchar),
            Self::Array { element, .. } => Some(Type::List(element.clone())),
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

    pub fn is_a_refinement(&self) -> bool {
        self.as_foreign().is_some_and(Foreign::is_a_refinement)
    }

    /// This type with the nearest in the place of each refinement, at any depth.
    pub fn unrefined(&self) -> Type {
        let each = |fields: &[Field]| {
            fields.iter().map(|field| Field::new(&field.name, field.ty.unrefined())).collect()
        };
        match self {
            Self::List(element) => Self::list(element.unrefined()),
            Self::Map(key, value) => Self::map(key.unrefined(), value.unrefined()),
            Self::Struct(fields) => Self::Struct(each(fields)),
            Self::Foreign(Foreign::Union(members)) => Self::Foreign(Foreign::Union(each(members))),
            _ if self.is_a_refinement() => self.nearest().unrefined(),
            _ => self.clone(),
        }
    }

    pub fn array(element: Type, length: u32) -> Self {
        Self::Foreign(Foreign::Array { element: element.into(), length })
    }

    pub fn labels(&self) -> Option<&[String]> {
        if let Self::Foreign(Foreign::Enum(labels)) = self { Some(labels) } else { None }
    }

    pub fn union_members(&self) -> Option<&[Field]> {
        if let Self::Foreign(Foreign::Union(members)) = self { Some(members) } else { None }
    }

    pub fn collation(&self) -> Option<Collation> {
        if let Self::Foreign(Foreign::Collated(own)) = self { Some(*own) } else { None }
    }

    /// Whether it has text with a collation, at any depth.
    pub fn holds_a_collation(&self) -> bool {
        match self {
            Self::Foreign(Foreign::Collated(_)) => true,
            Self::List(element) | Self::Foreign(Foreign::Array { element, .. }) => {
                element.holds_a_collation()
            }
            Self::Map(key, value) => key.holds_a_collation() || value.holds_a_collation(),
            Self::Struct(fields) => fields.iter().any(|field| field.ty.holds_a_collation()),
            _ => false,
        }
    }
}

/// The text of each of the `codes` of an enum.
pub(crate) fn labels_of(codes: &dyn Array, labels: &[String]) -> ArrayRef {
    let label = |row| Some(labels.get(i64::at(codes, row)? as usize)?.as_str());
    array_of((0..codes.len()).map(label))
}

/// A value of [`Foreign::CalendarIntervalNs`]. It is held as an INTERVAL, rounded down, and the
/// nanoseconds left over, so that it compares as an INTERVAL does.
#[derive(Clone, Copy)]
pub(crate) struct FineInterval {
    pub months: i32,
    pub days: i32,
    pub nanos: i128,
}

impl FineInterval {
    pub fn at(array: &dyn Array, row: usize) -> Option<Self> {
        let held = array.is_valid(row).then(|| array.as_struct().columns())?;
        let Interval { months, days, micros } = Interval::at(&held[0], row)?;
        let nanos = i128::from(micros) * i128::from(NANOS_PER_MICRO);
        Some(Self { months, days, nanos: nanos + i128::from(i64::at(&held[1], row)?) })
    }

    pub fn array_of(values: impl Iterator<Item = Option<Self>>) -> ArrayRef {
        let micro = i128::from(NANOS_PER_MICRO);
        let hold = |Self { months, days, nanos }| {
            let micros = nanos.div_euclid(micro) as i64;
            (Interval { months, days, micros }, nanos.rem_euclid(micro) as i64)
        };
        let (coarse, rest): (Vec<_>, Vec<_>) = values.map(|value| value.map(hold).unzip()).unzip();
        let coarse = array_of(coarse);
        let rest = array_of(rest);
        let nulls = coarse.nulls().cloned();
        struct_array(vec![coarse, rest], nulls)
    }

    /// Rounded toward zero.
    pub fn coarse(self) -> Interval {
        let Self { months, days, nanos } = self;
        Interval { months, days, micros: (nanos / i128::from(NANOS_PER_MICRO)) as i64 }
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
            Self::CalendarIntervalNs => "CALENDAR_INTERVAL_NS",
            Self::Uuid => "UUID",
            Self::EmptyStruct => "STRUCT()",
            Self::TimestampS => "TIMESTAMP_S",
            Self::TimestampMs => "TIMESTAMP_MS",
            Self::Collated(Collation { ignores_accents: false, .. }) => "VARCHAR COLLATE NOCASE",
            Self::Collated(Collation { ignores_case: false, .. }) => "VARCHAR COLLATE NOACCENT",
            Self::Collated(_) => "VARCHAR COLLATE NOCASE.NOACCENT",
            Self::Array { element, length } => return write!(f, "{element}[{length}]"),
            Self::Enum(labels) => {
                let labels = Vec::from_iter(labels.iter().map(|label| sql_string(label)));
                return write!(f, "ENUM({})", labels.join(", "));
            }
            Self::WideDecimal { precision, scale } => {
                return write!(f, "DECIMAL({precision},{scale})");
            }
            Self::Union(members) => {
                let format =
                    |member: &Field| format!("{} {}", sql_identifier(&member.name), member.ty);
                let members: Vec<String> = members.iter().map(format).collect();
                return write!(f, "UNION({})", members.join(", "));
            }
        })
    }
}
