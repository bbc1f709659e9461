//! SQL's equality and order, where they differ from Arrow's.
//!
//! −0.0 equals 0.0; NaN equals NaN and is greater than every number; intervals compare by nominal
//! length; inside a list or struct, NULL equals NULL and is greater than every value.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::SortOptions;
use arrow::compute::kernels::cmp;
use arrow::datatypes::{Decimal128Type, Float64Type, IntervalMonthDayNanoType};
use arrow::row::{RowConverter, SortField};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::{
    Element, Interval, Physical, Vector, list_array, list_parts, struct_array, vectorised,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Comparison {
    Eq,
    NotEq,
    Lt,
    LtEq,
    Gt,
    GtEq,
    /// `IS DISTINCT FROM`: NULL is a value like any other.
    Distinct,
    NotDistinct,
}

impl Comparison {
    /// Whether the comparison asks which is greater, and not only whether they are equal.
    pub fn is_ordering(self) -> bool {
        matches!(self, Self::Lt | Self::LtEq | Self::Gt | Self::GtEq)
    }

    /// The comparison that gives the same answer with its operands swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::LtEq => Self::GtEq,
            Self::Gt => Self::Lt,
            Self::GtEq => Self::LtEq,
            symmetric => symmetric,
        }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Eq => Self::NotEq,
            Self::NotEq => Self::Eq,
            Self::Lt => Self::GtEq,
            Self::LtEq => Self::Gt,
            Self::Gt => Self::LtEq,
            Self::GtEq => Self::Lt,
            Self::Distinct => Self::NotDistinct,
            Self::NotDistinct => Self::Distinct,
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Eq => "=",
            Self::NotEq => "!=",
            Self::Lt => "<",
            Self::LtEq => "<=",
            Self::Gt => ">",
            Self::GtEq => ">=",
            Self::Distinct => "IS DISTINCT FROM",
            Self::NotDistinct => "IS NOT DISTINCT FROM",
        }
    }
}

/// The one double that stands for all those equal to `value`.
#[inline(always)]
pub(crate) fn canonical_float(value: f64) -> f64 {
    if value.is_nan() { f64::NAN } else { value + 0.0 }
}

/// An integer that orders as `value` does in SQL.
#[inline(always)]
pub(crate) fn float_rank(value: f64) -> i64 {
    let bits = canonical_float(value).to_bits() as i64;
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// A flat array whose values are equal and ordered, bit for bit, as those of `array` are in SQL.
/// Intervals become `i128`s, and lists and structs become bytes.
pub(crate) fn comparable(array: &ArrayRef) -> Result<ArrayRef> {
    let canonical = canonical(array);
    if !matches!(Physical::of(array), Physical::List | Physical::Struct) {
        return Ok(canonical);
    }
    let nulls_last = SortOptions { descending: false, nulls_first: false };
    let field = SortField::new_with_options(canonical.data_type().clone(), nulls_last);
    let rows = RowConverter::new(vec![field])?.convert_columns(&[canonical])?;
    let encoded = rows.iter().enumerate().map(|(i, row)| array.is_valid(i).then(|| row.data()));
    Ok(Arc::new(encoded.collect::<BinaryViewArray>()))
}

fn canonical(array: &ArrayRef) -> ArrayRef {
    match Physical::of(array) {
        Physical::F64 => {
            Arc::new(array.as_primitive::<Float64Type>().unary::<_, Float64Type>(canonical_float))
        }
        Physical::Interval => {
            let intervals = array.as_primitive::<IntervalMonthDayNanoType>();
            let length = |stored| Interval::from_stored(stored).nominal_micros();
            Arc::new(intervals.unary::<_, Decimal128Type>(length))
        }
        Physical::List => {
            let (offsets, elements) = list_parts(array.as_list());
            list_array(offsets, canonical(&elements), array.nulls().cloned())
        }
        Physical::Struct => {
            let members = array.as_struct().columns().iter().map(canonical).collect();
            struct_array(members, array.nulls().cloned())
        }
        _ => array.clone(),
    }
}

/// Compares two vectors of one type, for each of `rows` rows.
pub(crate) fn compare(
    op: Comparison,
    left: &Vector,
    right: &Vector,
    rows: usize,
) -> Result<BooleanArray> {
    if left.is_constant && right.is_constant {
        return compare(op, &Vector::varying(left.expand(rows)?), right, rows);
    }
    if left.is_constant {
        return compare(op.mirrored(), right, left, rows);
    }
    let left_nulls = left.nulls(rows);
    let right_nulls = right.nulls(rows);
    let nulls = NullBuffer::union(left_nulls.as_ref(), right_nulls.as_ref());
    let (Comparison::Distinct | Comparison::NotDistinct) = op else {
        return Ok(BooleanArray::new(compare_values(op, left, right)?, nulls));
    };
    let mut same = compare_values(Comparison::Eq, left, right)?;
    if let Some(nulls) = nulls {
        same = &same & nulls.inner();
    }
    if let (Some(left), Some(right)) = (left_nulls, right_nulls) {
        let both_null = !&(left.inner() | right.inner());
        same = &same | &both_null;
    }
    Ok(BooleanArray::new(if op == Comparison::Distinct { !&same } else { same }, None))
}

/// The answer for a NULL is arbitrary. `left` must not be a constant.
fn compare_values(op: Comparison, left: &Vector, right: &Vector) -> Result<BooleanBuffer> {
    Ok(match Physical::of(&left.array) {
        Physical::I64 => compare_numbers(op, left, right, |value: i64| value),
        Physical::I128 => compare_numbers(op, left, right, |value: i128| value),
        Physical::F64 => compare_numbers(op, left, right, float_rank),
        _ => {
            let kernel = match op {
                Comparison::Eq | Comparison::NotDistinct => cmp::eq,
                Comparison::NotEq | Comparison::Distinct => cmp::neq,
                Comparison::Lt => cmp::lt,
                Comparison::LtEq => cmp::lt_eq,
                Comparison::Gt => cmp::gt,
                Comparison::GtEq => cmp::gt_eq,
            };
            let a = comparable(&left.array)?;
            let b = comparable(&right.array)?;
            let answer = match right.is_constant {
                true => kernel(&a, &arrow::array::Scalar::new(b))?,
                false => kernel(&a, &b)?,
            };
            answer.into_parts().0
        }
    })
}

fn compare_numbers<'a, T, R>(
    op: Comparison,
    left: &'a Vector,
    right: &'a Vector,
    rank: impl Fn(T) -> R + Copy,
) -> BooleanBuffer
where
    T: Element<'a, Reader = &'a [T]> + 'a,
    R: Ord + Copy,
{
    let a = T::reader(&left.array);
    let b = T::reader(&right.array);
    macro_rules! each_row {
        ($op:tt) => {
            if right.is_constant {
                let b = rank(b[0]);
                pack_bits(a, a, move |a, _| rank(a) $op b)
            } else {
                pack_bits(a, b, |a, b| rank(a) $op rank(b))
            }
        };
    }
    match op {
        Comparison::Eq | Comparison::NotDistinct => each_row!(==),
        Comparison::NotEq | Comparison::Distinct => each_row!(!=),
        Comparison::Lt => each_row!(<),
        Comparison::LtEq => each_row!(<=),
        Comparison::Gt => each_row!(>),
        Comparison::GtEq => each_row!(>=),
    }
}

/// A bitmap whose bit `i` is `test(a[i], b[i])`.
#[inline(always)]
pub(crate) fn pack_bits<T: Copy>(a: &[T], b: &[T], test: impl Fn(T, T) -> bool) -> BooleanBuffer {
    let mut words = vec![0_u64; a.len().div_ceil(64)];
    let (whole_a, rest_a) = a.as_chunks::<64>();
    let (whole_b, rest_b) = b.as_chunks::<64>();
    vectorised(
        #[inline(always)]
        || {
            for (word, (a, b)) in words.iter_mut().zip(whole_a.iter().zip(whole_b)) {
                *word = (0..64).fold(0, |word, bit| word | u64::from(test(a[bit], b[bit])) << bit);
            }
        },
    );
    for (bit, (&a, &b)) in rest_a.iter().zip(rest_b).enumerate() {
        words[whole_a.len()] |= u64::from(test(a, b)) << bit;
    }
    BooleanBuffer::new(words.into(), 0, a.len())
}
