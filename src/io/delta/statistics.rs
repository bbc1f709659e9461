//! What the log says of one column in each file, so that a file can be ruled out unopened.
//!
//! The bounds are never exact: writers cut text and times short, and keep the bounds of a file
//! when rows are deleted from it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, UInt64Array};
use datafusion_common::pruning::PruningStatistics;
use datafusion_common::{Column, ScalarValue};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::log::LoggedFile;
use crate::data::{Element, Field, Type, array_of};
use crate::functions::Environment;
use crate::functions::cast::{OnFailure, cast};

/// Some writers put a decimal through a double, which keeps so many digits.
const EXACT_DIGITS: u8 = 15;

/// Times are cut to the millisecond.
const MICROSECONDS_CUT: i64 = 1000;

type ByColumn<'a> = HashMap<String, &'a RawValue>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written<'a> {
    #[serde(borrow)]
    min_values: ByColumn<'a>,
    #[serde(borrow)]
    max_values: ByColumn<'a>,
    #[serde(borrow)]
    null_count: ByColumn<'a>,
}

pub(super) struct ColumnBounds {
    lower: ArrayRef,
    upper: ArrayRef,
    nulls: UInt64Array,
    rows: UInt64Array,
}

fn text_of(values: &ByColumn, column: &str) -> Option<String> {
    let json = values.get(column)?.get();
    serde_json::from_str(json).ok().unwrap_or_else(|| Some(json.to_owned()))
}

impl ColumnBounds {
    /// `field` has its physical name, and `utc` that zone. `None` for a type that has no bounds.
    pub fn of(field: &Field, files: &[&LoggedFile], utc: &Environment) -> Option<Self> {
        let Field { name, ty } = field;
        match ty {
            Type::Decimal { precision, .. } if *precision > EXACT_DIGITS => return None,
            Type::Blob | Type::Null => return None,
            _ if ty.is_nested() => return None,
            _ => {}
        }
        let mut lower = Vec::new();
        let mut upper = Vec::new();
        let mut nulls = Vec::new();
        for file in files {
            let json = file.statistics.as_deref().unwrap_or_default();
            let written: Written = serde_json::from_str(json).unwrap_or_default();
            lower.push(text_of(&written.min_values, name));
            // Whatever was cut off the greatest text sorts before this.
            let ending = if *ty == Type::Varchar { "\u{10ffff}\u{10ffff}" } else { "" };
            upper.push(text_of(&written.max_values, name).map(|text| text + ending));
            // After a deletion, only a count of none is sure to be of the same rows as the rest.
            let count = text_of(&written.null_count, name).and_then(|text| text.parse().ok());
            nulls.push(count.filter(|count| *count == 0 || !file.deletions.has_vector()));
        }
        let typed = |texts: Vec<Option<String>>| {
            let texts = array_of(texts.iter().map(Option::as_deref));
            cast(&texts, &Type::Varchar, ty, OnFailure::Null, utc).ok()
        };
        Some(Self {
            lower: widened(typed(lower)?, ty, -1),
            upper: widened(typed(upper)?, ty, 1),
            nulls: nulls.into(),
            rows: files.iter().map(|file| file.rows).collect(),
        })
    }
}

/// `bounds`, moved in this `direction` by as much as they may be off.
fn widened(bounds: ArrayRef, ty: &Type, direction: i8) -> ArrayRef {
    match ty {
        Type::Timestamp | Type::TimestampTz => {
            let step = MICROSECONDS_CUT * i64::from(direction);
            let rows = (0..bounds.len()).map(|row| i64::at(&bounds, row)?.checked_add(step));
            array_of(rows)
        }
        // They may have been written in the digits of a FLOAT, before the column became a DOUBLE.
        Type::Double => {
            let moved = |bound: f64| {
                let error = (bound.abs() * f64::from(f32::EPSILON)).max(f32::MIN_POSITIVE.into());
                bound + error * f64::from(direction)
            };
            array_of((0..bounds.len()).map(|row| f64::at(&bounds, row).map(moved)))
        }
        _ => bounds,
    }
}

impl PruningStatistics for ColumnBounds {
    fn min_values(&self, _: &Column) -> Option<ArrayRef> {
        Some(self.lower.clone())
    }

    fn max_values(&self, _: &Column) -> Option<ArrayRef> {
        Some(self.upper.clone())
    }

    fn num_containers(&self) -> usize {
        self.rows.len()
    }

    fn null_counts(&self, _: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.nulls.clone()))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(self.rows.clone()))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
