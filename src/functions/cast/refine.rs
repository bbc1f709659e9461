//! Casts to and from the types that are [refinements](Foreign::is_a_refinement) of another: enums,
//! arrays, coarse timestamps and text with a collation. Each goes by way of that other type.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::compute::nullif;
use foldhash::HashMap;

use super::{Cast, OnFailure, can_cast};
use crate::data::{Foreign, MICROS_PER_SECOND, Type, labels_of};
use crate::functions::calendar::INFINITE_TIMESTAMP;
use crate::{Error, Result};

pub(super) fn is_allowed(from: &Type, to: &Type) -> bool {
    if from.is_a_refinement() {
        return can_cast(&from.nearest(), to);
    }
    match to.labels() {
        Some(_) => matches!(from, Type::Varchar | Type::Json),
        None => can_cast(from, &to.nearest()),
    }
}

pub(super) fn from_refinement(cast: Cast) -> Result<ArrayRef> {
    let texts = cast.from.labels().map(|labels| labels_of(cast.array, labels));
    cast.inner(texts.as_ref().unwrap_or(cast.array), &cast.from.nearest(), cast.to)
}

pub(super) fn to_refinement(cast: Cast, target: &Foreign) -> Result<ArrayRef> {
    let nearest = cast.to.nearest();
    let array = cast.inner(cast.array, cast.from, &nearest)?;
    let cast = Cast { array: &array, from: &nearest, ..cast };
    match target {
        Foreign::TimestampS => cast.each(|micros| rounded(micros, MICROS_PER_SECOND)),
        Foreign::TimestampMs => cast.each(|micros| rounded(micros, MICROS_PER_SECOND / 1000)),
        Foreign::Enum(labels) => {
            let codes: HashMap<&str, i64> = labels.iter().map(String::as_str).zip(0..).collect();
            cast.each(|label: &str| codes.get(label).copied())
        }
        Foreign::Array { length, .. } => of_length(cast, *length as usize),
        _ => Ok(array.clone()),
    }
}

/// To the nearest multiple of `unit`, and a half away from 1970.
fn rounded(micros: i64, unit: i64) -> Option<i64> {
    if micros.unsigned_abs() >= INFINITE_TIMESTAMP.unsigned_abs() {
        return Some(micros);
    }
    Some(micros.checked_add(micros.signum() * unit / 2)? / unit * unit)
}

fn of_length(cast: Cast, length: usize) -> Result<ArrayRef> {
    let lists = cast.array.as_list::<i32>();
    let lengths = || lists.offsets().lengths().enumerate();
    let is_a_misfit = |&(row, own): &(usize, usize)| own != length && lists.is_valid(row);
    match lengths().find(is_a_misfit) {
        None => Ok(cast.array.clone()),
        Some((_, own)) if cast.on_failure == OnFailure::Error => {
            Err(Error::value(format!("cannot convert a list of length {own} to {}", cast.to)))
        }
        Some(_) => {
            let misfits = BooleanArray::from_iter(lengths().map(|list| is_a_misfit(&list)));
            Ok(nullif(lists, &misfits)?)
        }
    }
}
