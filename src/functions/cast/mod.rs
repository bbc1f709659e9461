//! CAST and TRY_CAST: an array of one type becomes an array of another.
//!
//! A cast that changes no stored value returns the array it was given. Whatever lies under a NULL
//! row is never a reason to fail.
//!
//! Flat values are cast by `number`, `temporal` and `foreign`; lists and structs by `nested`; maps
//! by `map`; unions by `union`; and enums, arrays and the like by `refine`. Text is read by `text`
//! and `nested_text`, and written by `format` and `foreign_text`. JSON is read by `from_json` and
//! written by `to_json`. `widen` has the casts that change no value.

mod foreign;
mod foreign_text;
mod format;
mod from_json;
mod map;
mod nested;
mod nested_text;
mod number;
mod refine;
mod temporal;
#[cfg(test)]
mod tests;
mod text;
mod to_json;
mod union;
mod widen;

use arrow::array::{Array, ArrayRef, new_null_array};
use serde::{Deserialize, Serialize};

pub(crate) use self::format::{ValueFormatter, format, format_all, formatter};
pub(crate) use self::map::checked_maps;
pub(crate) use self::text::has_fraction;
pub(crate) use self::to_json::{json_formatter, json_keys, value_or_null};
pub(crate) use self::union::{member_values, union_of};
pub(crate) use self::widen::{rounded_integer, widen, widens};
use super::coercion::is_unnamed;
use super::{Environment, build_rows};
use crate::data::{Element, Storable, Type};
use crate::error::quoted;
use crate::{Error, Result};

/// What becomes of a value that the target type cannot hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum OnFailure {
    /// CAST.
    Error,
    /// TRY_CAST. Inside a list or struct, only the value at fault becomes NULL.
    Null,
}

/// Whether an explicit cast is allowed. It may still fail for some values.
pub(crate) fn can_cast(from: &Type, to: &Type) -> bool {
    let is_number = |ty: &Type| ty.is_numeric() || *ty == Type::Boolean;
    let has_date = |ty: &Type| matches!(ty, Type::Date | Type::Timestamp | Type::TimestampTz);
    match (from, to) {
        _ if from == to => true,
        (_, Type::Null) => false,
        (Type::Null, _) | (_, Type::Varchar | Type::Json) => true,
        (Type::Json, _) if to.union_members().is_some() => true,
        _ if let Some(members) = to.union_members() => union::is_allowed(from, members),
        _ if from.is_a_refinement() || to.is_a_refinement() => refine::is_allowed(from, to),
        (Type::Foreign(_), _) | (_, Type::Foreign(_)) => foreign::is_allowed(from, to),
        (Type::Varchar | Type::Json, _) => true,
        (Type::Timestamp, Type::Time) => true,
        (Type::List(from), Type::List(to)) => can_cast(from, to),
        (Type::Struct(from), Type::Struct(to)) => nested::can_cast_fields(from, to),
        (Type::Map(key, value), Type::Map(to_key, to_value)) => {
            can_cast(key, to_key) && can_cast(value, to_value)
        }
        (Type::Struct(fields), Type::Map(_, value)) => {
            !is_unnamed(fields) && fields.iter().all(|field| can_cast(&field.ty, value))
        }
        _ => is_number(from) && is_number(to) || has_date(from) && has_date(to),
    }
}

/// The values of `array`, which are of type `from`, as values of type `to`.
pub(crate) fn cast(
    array: &ArrayRef,
    from: &Type,
    to: &Type,
    on_failure: OnFailure,
    environment: &Environment,
) -> Result<ArrayRef> {
    Cast { array, from, to, on_failure, environment }.run()
}

/// The arguments of one cast.
#[derive(Clone, Copy)]
struct Cast<'a> {
    array: &'a ArrayRef,
    from: &'a Type,
    to: &'a Type,
    on_failure: OnFailure,
    environment: &'a Environment,
}

impl<'a> Cast<'a> {
    fn run(self) -> Result<ArrayRef> {
        let Self { array, from, to, .. } = self;
        match (from, to) {
            _ if from == to => Ok(array.clone()),
            _ if !can_cast(from, to) => Err(Error::types(format!("cannot cast {from} to {to}"))),
            (Type::Null, _) => Ok(new_null_array(&to.storage(), array.len())),
            (Type::Json, _) if to.union_members().is_some() => from_json::convert(self),
            _ if let Some(members) = to.union_members() => union::convert(self, members),
            _ if from.is_a_refinement() => refine::from_refinement(self),
            (_, Type::Foreign(own)) if own.is_a_refinement() => refine::to_refinement(self, own),
            (Type::Json, Type::Varchar) => Ok(array.clone()),
            (Type::Json, _) => from_json::convert(self),
            (_, Type::Varchar) => self.formatted(formatter(array, from, self.environment)),
            (Type::Varchar, _) => text::from_text(self),
            (_, Type::Json) => self.formatted(json_formatter(array, from, self.environment)),
            (Type::Foreign(_), _) | (_, Type::Foreign(_)) => foreign::convert(self),
            (_, Type::Map(key, value)) => map::convert(self, key, value),
            (Type::List(from), Type::List(to)) => nested::cast_lists(self, from, to),
            (Type::Struct(from), Type::Struct(to)) => nested::cast_structs(self, from, to),
            (Type::Date | Type::Timestamp | Type::TimestampTz, _) => temporal::convert(self),
            _ => number::convert(self),
        }
    }

    /// Casts the elements of a list, or a member of a struct, in the same manner.
    fn inner(self, array: &ArrayRef, from: &Type, to: &Type) -> Result<ArrayRef> {
        cast(array, from, to, self.on_failure, self.environment)
    }

    fn formatted(self, format: ValueFormatter) -> Result<ArrayRef> {
        Ok(format::format_all(self.array, &format))
    }

    /// Converts each value that is not NULL. `convert` gives `None` for one that it cannot.
    #[inline]
    fn each<A: Element<'a>, B: Storable>(
        self,
        mut convert: impl FnMut(A) -> Option<B>,
    ) -> Result<ArrayRef> {
        let reader = A::reader(self.array);
        build_rows(self.array.len(), self.array.nulls(), |row| {
            match convert(A::read(reader, row)) {
                None => self.fail(row).map(|()| None),
                converted => Ok(converted),
            }
        })
    }

    /// The error for the value at `row`, unless a failure is to give NULL.
    #[cold]
    fn fail(self, row: usize) -> Result<()> {
        if self.on_failure == OnFailure::Null {
            return Ok(());
        }
        let mut value = String::new();
        let to = self.to;
        format(self.array, self.from, row, self.environment, &mut value);
        Err(match self.from {
            Type::Varchar => Error::value(format!("cannot convert {} to {to}", quoted(&value)))
                .with_hint(text::hint(to)),
            Type::Json => {
                Error::value(format!("cannot convert the JSON {} to {to}", quoted(&value)))
            }
            from => Error::value(format!("the {from} value {value} is out of range for {to}")),
        })
    }
}
