//! Scalar functions, a family to a module. Operators are functions too, named by their symbols.
//!
//! The families are `numbers`, `text`, `temporal`, `lists`, `structs`, `maps`, `enums`, `unions`,
//! `uuids`, `json`, `bins`, and `general` for values of any type. They share the checks in
//! `operands` and the 1-based indexing in `position`. `custom` runs a function of the embedding
//! program.

mod bins;
mod custom;
mod enums;
mod general;
mod json;
mod lists;
mod maps;
mod numbers;
mod operands;
mod position;
mod structs;
mod temporal;
#[cfg(test)]
mod testing;
mod text;
mod unions;
mod uuids;

use std::sync::LazyLock;

use arrow::buffer::NullBuffer;

pub(crate) use self::custom::{CustomBody, CustomScalar};
use super::{Kernel, Registry};

pub(crate) type Scalars = Registry<Kernel>;

/// A family that extends another's function comes after it.
pub(crate) static SCALARS: LazyLock<Scalars> = LazyLock::new(|| {
    Registry::of(&[
        numbers::register,
        text::register,
        lists::register,
        structs::register,
        maps::register,
        structs::extend_contains,
        enums::register,
        unions::register,
        uuids::register,
        json::register,
        general::register,
        temporal::register,
        bins::register,
    ])
});

#[inline(always)]
fn is_valid(nulls: &Option<NullBuffer>, row: usize) -> bool {
    nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
}
