//! Finds the containers that a scan's filters may pass, from their statistics alone. A container is
//! a file, a row group or a page.
//!
//! Every doubt keeps the container: an unknown bound, or a condition of a form not known here. The
//! filters still run on the rows that are kept.

use std::collections::HashSet;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt64Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::nullif;
use arrow::datatypes::Float64Type;
use datafusion_common::pruning::PruningStatistics;
use datafusion_common::{Column, ScalarValue};

use crate::data::{Comparison, Type, Vector, compare};
use crate::functions::Environment;
use crate::functions::cast::{OnFailure, cast};
use crate::plan::{Expr, ExprKind, ScanFilter, ScanRequest};

/// A longer IN list costs more to try than it is likely to save.
const LONGEST_LIST: usize = 1_000;

/// The part of a source that is kept.
pub(crate) trait Selection: Sized {
    /// Those containers, which have so many `rows` each, that are `kept`.
    fn of(kept: &BooleanBuffer, rows: &UInt64Array) -> Self;

    fn and(&self, other: &Self) -> Self;

    fn or(&self, other: &Self) -> Self;
}

/// A bit for each container, where all columns have the same ones.
impl Selection for BooleanBuffer {
    fn of(kept: &BooleanBuffer, _: &UInt64Array) -> Self {
        kept.clone()
    }

    fn and(&self, other: &Self) -> Self {
        self & other
    }

    fn or(&self, other: &Self) -> Self {
        self | other
    }
}

/// The name by which the statistics of the source's `column` are asked for.
pub(crate) fn statistics_name(column: usize) -> String {
    column.to_string()
}

/// What may pass all filters, or `None` if the statistics have nothing to say. `statistics_of`
/// gives the containers of a column of the source.
pub(crate) fn candidates<S: Selection, P: PruningStatistics>(
    request: &ScanRequest,
    environment: &Environment,
    statistics_of: impl Fn(usize) -> Option<P>,
) -> Option<S> {
    let of_filter = |filter: &ScanFilter| {
        let bounds_of = |value: &Expr| {
            let input = filter.layout.position(value.as_column()?.id).ok()?;
            let column = request.columns[filter.inputs[input]];
            Some(Bounds::read(&statistics_of(column)?, column, &value.ty))
        };
        Pruner { bounds_of: &bounds_of, environment }.may_be(true, &*filter.implied()?)
    };
    in_all(request.filters.iter().map(of_filter))
}

fn in_all<S: Selection>(parts: impl Iterator<Item = Option<S>>) -> Option<S> {
    parts.flatten().reduce(|a, b| a.and(&b))
}

fn in_any<S: Selection>(mut parts: impl Iterator<Item = Option<S>>) -> Option<S> {
    let first = parts.next()??;
    parts.try_fold(first, |all, part| Some(all.or(&part?)))
}

struct Pruner<'a> {
    bounds_of: &'a dyn Fn(&Expr) -> Option<Bounds>,
    environment: &'a Environment,
}

impl Pruner<'_> {
    /// Where `condition` may be `wanted`. NULL is neither TRUE nor FALSE.
    fn may_be<S: Selection>(&self, wanted: bool, condition: &Expr) -> Option<S> {
        let parts = || condition.args.iter().map(|part| self.may_be(wanted, part));
        let as_wanted = |op: Comparison| if wanted { op } else { op.negated() };
        match (&condition.kind, &condition.args[..]) {
            (ExprKind::And, _) if wanted => in_all(parts()),
            (ExprKind::Or, _) if !wanted => in_all(parts()),
            (ExprKind::And | ExprKind::Or, _) => in_any(parts()),
            (ExprKind::Not, [inner]) => self.may_be(!wanted, inner),
            (ExprKind::IsNull, [value]) => {
                let bounds = self.bounds(value)?;
                let kept = if wanted { bounds.may_have_null() } else { bounds.may_have_value() };
                Some(S::of(&kept, &bounds.rows))
            }
            (ExprKind::Column(_), _) => {
                self.may_compare(condition, Comparison::Eq, &Vector::of(wanted))
            }
            (ExprKind::Compare(op), [left, right]) => match left.as_literal() {
                Some(constant) => self.may_compare(right, as_wanted(op.mirrored()), constant),
                None => self.may_compare(left, as_wanted(*op), right.as_literal()?),
            },
            (ExprKind::InList, [value, list @ ..]) if wanted && list.len() <= LONGEST_LIST => {
                let bounds = self.bounds(value)?;
                let mut kept = BooleanBuffer::new_unset(bounds.rows.len());
                for item in list {
                    kept = &kept | &bounds.may_compare(Comparison::Eq, item.as_literal()?)?;
                }
                Some(S::of(&kept, &bounds.rows))
            }
            _ => None,
        }
    }

    fn may_compare<S: Selection>(
        &self,
        value: &Expr,
        op: Comparison,
        constant: &Vector,
    ) -> Option<S> {
        let bounds = self.bounds(value)?;
        Some(S::of(&bounds.may_compare(op, constant)?, &bounds.rows))
    }

    /// The bounds of a column, or of a cast of one.
    fn bounds(&self, value: &Expr) -> Option<Bounds> {
        match (&value.kind, &value.args[..]) {
            (ExprKind::Cast(OnFailure::Error), [inner]) if keeps_order(&inner.ty, &value.ty) => {
                let bounds = self.bounds(inner)?;
                let convert = |bounds| {
                    cast(bounds, &inner.ty, &value.ty, OnFailure::Null, self.environment).ok()
                };
                let lower = convert(&bounds.lower)?;
                let upper = convert(&bounds.upper)?;
                Some(Bounds { lower, upper, ..bounds })
            }
            _ => (self.bounds_of)(value),
        }
    }
}

/// Whether a cast never makes the lesser of two values the greater.
fn keeps_order(from: &Type, to: &Type) -> bool {
    let is_local = |ty: &Type| matches!(ty.nearest(), Type::Date | Type::Timestamp);
    from.is_numeric() && to.is_numeric() || is_local(from) && is_local(to)
}

/// What is known of one value in each container. An entry is NULL where nothing is.
struct Bounds {
    /// They leave out NULL and NaN, and are compared in SQL's order.
    lower: ArrayRef,
    upper: ArrayRef,
    rows: UInt64Array,
    nulls: UInt64Array,
    may_have_nan: BooleanBuffer,
}

impl Bounds {
    fn read(statistics: &impl PruningStatistics, column: usize, ty: &Type) -> Self {
        let column = Column::new_unqualified(statistics_name(column));
        let count = statistics.num_containers();
        let bounds =
            |known: Option<ArrayRef>| known.unwrap_or_else(|| new_null_array(&ty.storage(), count));
        let counts = |known: Option<ArrayRef>| match known {
            Some(counts) => counts.as_primitive().clone(),
            None => UInt64Array::new_null(count),
        };
        let nan = || HashSet::from([ScalarValue::from(f64::NAN)]);
        let may_have_nan = match ty.is_float().then(|| statistics.contained(&column, &nan())) {
            None => BooleanBuffer::new_unset(count),
            Some(None) => BooleanBuffer::new_set(count),
            Some(Some(has_nan)) => has_nan.iter().map(|has| has != Some(false)).collect(),
        };
        Self {
            lower: bounds(statistics.min_values(&column)),
            upper: bounds(statistics.max_values(&column)),
            rows: counts(statistics.row_counts()),
            nulls: counts(statistics.null_counts(&column)),
            may_have_nan,
        }
    }

    fn may_have_null(&self) -> BooleanBuffer {
        self.nulls.iter().map(|nulls| nulls != Some(0)).collect()
    }

    fn may_have_value(&self) -> BooleanBuffer {
        let counts = self.nulls.iter().zip(&self.rows);
        counts.map(|(nulls, rows)| nulls.is_none() || nulls != rows).collect()
    }

    /// The containers where `value op constant` may be true of some value.
    fn may_compare(&self, op: Comparison, constant: &Vector) -> Option<BooleanBuffer> {
        if constant.array.is_null(0) {
            return None;
        }
        let count = self.rows.len();
        let may_hold = |bounds: &ArrayRef, op| {
            let holds =
                compare(op, &Vector::varying(without_nan(bounds)?), constant, count).ok()?;
            Some(holds.iter().map(|holds| holds != Some(false)).collect::<BooleanBuffer>())
        };
        let lower = &self.lower;
        let upper = &self.upper;
        let mut kept = match op {
            Comparison::Lt | Comparison::LtEq => may_hold(lower, op)?,
            Comparison::Gt | Comparison::GtEq => may_hold(upper, op)?,
            Comparison::Eq | Comparison::NotDistinct => {
                &may_hold(lower, Comparison::LtEq)? & &may_hold(upper, Comparison::GtEq)?
            }
            Comparison::NotEq => {
                &may_hold(lower, Comparison::Lt)? | &may_hold(upper, Comparison::Gt)?
            }
            Comparison::Distinct => return None,
        };
        // The bounds leave NaN out, but to SQL it is a value, and the greatest.
        if lower.as_primitive_opt::<Float64Type>().is_some()
            && compare(op, &Vector::of(f64::NAN), constant, 1).ok()?.value(0)
        {
            kept = &kept | &self.may_have_nan;
        }
        Some(&kept & &self.may_have_value())
    }
}

/// Some writers let a NaN into the bounds, which then say nothing.
fn without_nan(bounds: &ArrayRef) -> Option<ArrayRef> {
    match bounds.as_primitive_opt::<Float64Type>() {
        Some(floats) => nullif(floats, &BooleanArray::from_unary(floats, f64::is_nan)).ok(),
        None => Some(bounds.clone()),
    }
}
