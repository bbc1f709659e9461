//! `fill`, which gives a row with no value one on the line through its neighbours.
//!
//! The binder calls it with IGNORE NULLS and three arguments: a struct of the value and the place,
//! which is NULL unless both are known; the value; and the place, which is the key of the window's
//! order as a DOUBLE.

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};

use super::{WindowKernel, WindowRows};
use crate::Result;
use crate::data::{Element, Physical, Storable};
use crate::functions::{Registry, Signature, build_rows};

pub(super) fn register(functions: &mut Registry<WindowKernel>) {
    functions
        .add("fill", "The value, or for a NULL one that is interpolated along the ORDER BY key.")
        .generic(
            "(T) -> T",
            |operands| {
                let [_, value, _] = operands else { return Ok(None) };
                let parameters = Vec::from_iter(operands.iter().map(|it| it.ty.clone()));
                Ok(Some(Signature::new(parameters, value.ty.clone())))
            },
            |rows| match Physical::of(&rows.args[1]) {
                Physical::F64 => fill(rows, |low: f64, high, share| low + (high - low) * share),
                Physical::I128 => fill(rows, between),
                _ => fill(rows, |low: i64, high, share| {
                    between(low.into(), high.into(), share).clamp(i64::MIN.into(), i64::MAX.into())
                        as i64
                }),
            },
        );
}

/// As in DuckDB, a value between the two is cut toward zero, and one beyond them is rounded.
fn between(low: i128, high: i128, share: f64) -> i128 {
    let step = high.saturating_sub(low) as f64 * share;
    if !(0.0..=1.0).contains(&share) {
        return low.saturating_add(step.round() as i128);
    }
    let below = low.saturating_add(step as i128);
    below + i128::from(below < 0 && step.fract() > 0.0)
}

/// The two known rows that are nearest to `row`: one on each side if there are, and the same one
/// twice if its partition has no other.
fn neighbours(rows: &WindowRows, row: usize) -> [Option<u32>; 2] {
    let known = rows.numbers(&rows.partitions[row]);
    if known.is_empty() || rows.args[1].is_valid(row) {
        return [None; 2];
    }
    let own = rows.first_row + row as u32;
    let next = rows.numbers(&(own..own)).start;
    let first = (next - 1).min(known.end - 2).max(known.start);
    let second = (first + 1).min(known.end - 1);
    [first, second].map(|number| Some(rows.row(number)))
}

fn fill<T>(rows: &WindowRows, between: impl Fn(T, T, f64) -> T) -> Result<ArrayRef>
where
    T: for<'a> Element<'a> + Storable + PartialOrd + Copy,
{
    let count = rows.partitions.len();
    let wanted: UInt32Array = (0..count).flat_map(|row| neighbours(rows, row)).collect();
    let points = (rows.values)(&wanted)?;
    let point = |at: usize| {
        let [values, places] = points.as_struct().columns() else { return None };
        points.is_valid(at).then(|| T::at(values, at).zip(f64::at(places, at)))?
    };
    let interpolated = |row: usize| {
        let place = f64::at(&rows.args[2], row).filter(|place| place.is_finite())?;
        let first = point(2 * row)?;
        let second = point(2 * row + 1)?;
        let ((low, start), (high, end)) =
            if first.0 <= second.0 { (first, second) } else { (second, first) };
        Some(if start == end {
            first.0
        } else {
            between(low, high, (place - start) / (end - start))
        })
    };
    build_rows(count, None, |row| T::at(&rows.args[1], row).or_else(|| interpolated(row)))
}
