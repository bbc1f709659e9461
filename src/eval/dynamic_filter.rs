//! A filter that one node sets while the query runs, for a scan below it.
//!
//! Once a join has its build side, it knows which keys can match; once a top-k has k rows, it knows
//! what a row must beat. A dynamic filter takes that to the scan, which then builds no other column
//! of the rows that would be dropped anyway. The node above still checks every row that it gets, so
//! a dynamic filter may always let a row pass.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use parking_lot::RwLock;

use crate::Result;
use crate::data::{Batch, Comparison, KeyFilter, SortOrder, Vector, compare, true_rows};
use crate::plan::{Check, Expr, Turn};

/// A dynamic filter that passes less than this percentage of the rows runs before other filters.
const SELECTIVE_PERCENT: u32 = 20;

/// A dynamic filter that passes more than this percentage costs more than it saves. It then runs
/// on only one batch in `PROBE_INTERVAL`, to notice if it becomes selective.
const USELESS_PERCENT: u32 = 60;
const PROBE_INTERVAL: usize = 32;

/// What passes a dynamic filter.
pub(crate) enum FilterState {
    Keys(KeyFilter),
    /// The values that sort no later than this one, which is not NULL.
    Bound(Vector, SortOrder),
}

#[derive(Default)]
pub(crate) struct DynamicFilter {
    state: RwLock<Option<FilterState>>,
}

fn no_later(order: SortOrder) -> Comparison {
    if order.descending { Comparison::GtEq } else { Comparison::LtEq }
}

impl FilterState {
    pub fn test(&self, values: &ArrayRef) -> Result<BooleanBuffer> {
        let (bound, order) = match self {
            Self::Keys(keys) => return keys.test(values),
            Self::Bound(bound, order) => (bound, *order),
        };
        let keys = Vector::varying(values.clone());
        let passes = true_rows(&compare(no_later(order), &keys, bound, values.len())?);
        Ok(match values.nulls().filter(|_| order.nulls_first) {
            Some(nulls) => &passes | &!nulls.inner(),
            None => passes,
        })
    }

    /// A plain condition on `column` that all passing rows meet.
    fn implied(&self, column: &Expr) -> Option<Expr> {
        let limit =
            |op, value| column.clone().compare(op, Expr::constant(value, column.ty.clone()));
        let (within, passes_nulls) = match self {
            Self::Keys(KeyFilter { range, passes_nulls, .. }) => {
                let (least, greatest) = range.clone()?.into_inner();
                let lower = limit(Comparison::GtEq, Vector::of(least));
                let upper = limit(Comparison::LtEq, Vector::of(greatest));
                (Expr::all(vec![lower, upper]), *passes_nulls)
            }
            Self::Bound(bound, order) => {
                (limit(no_later(*order), bound.clone()), order.nulls_first)
            }
        };
        Some(if passes_nulls {
            Expr::any(vec![within, column.clone().null_test()])
        } else {
            within
        })
    }
}

impl DynamicFilter {
    pub fn set(&self, state: FilterState) {
        *self.state.write() = Some(state);
    }

    /// Sets a bound, unless the current one is stricter.
    pub fn tighten(&self, bound: Vector, order: SortOrder) -> Result<()> {
        let mut state = self.state.write();
        let passes_current_bound = match &*state {
            Some(current) => current.test(&bound.array)?.value(0),
            None => true,
        };
        if passes_current_bound {
            *state = Some(FilterState::Bound(bound, order));
        }
        Ok(())
    }

    /// The values that pass. Until the dynamic filter is set, all do.
    pub fn test(&self, values: &ArrayRef) -> Result<BooleanBuffer> {
        let all = || Ok(BooleanBuffer::new_set(values.len()));
        self.state.read().as_ref().map_or_else(all, |state| state.test(values))
    }

    /// See [`FilterState::implied`].
    pub fn implied(&self, column: &Expr) -> Option<Expr> {
        self.state.read().as_ref()?.implied(column)
    }
}

/// A dynamic filter in one scan, which runs early, late or rarely by how selective it is there.
pub(crate) struct AdaptiveFilter {
    dynamic_filter: Arc<DynamicFilter>,
    /// See [`DynamicFilterUse::is_mandatory`](crate::plan::DynamicFilterUse::is_mandatory).
    is_mandatory: bool,
    /// A moving average over the recent batches.
    passing_percent: AtomicU32,
    batches: AtomicUsize,
}

impl AdaptiveFilter {
    pub fn new(dynamic_filter: Arc<DynamicFilter>, is_mandatory: bool) -> Self {
        Self { dynamic_filter, is_mandatory, passing_percent: 0.into(), batches: 0.into() }
    }
}

impl Check for AdaptiveFilter {
    fn turn(&self) -> Option<Turn> {
        if self.dynamic_filter.state.read().is_none() {
            return None;
        }
        match self.passing_percent.load(Relaxed) {
            ..SELECTIVE_PERCENT => Some(Turn::First),
            SELECTIVE_PERCENT..=USELESS_PERCENT => Some(Turn::AsWritten),
            _ if self.is_mandatory => Some(Turn::AsWritten),
            _ => {
                let batch = self.batches.fetch_add(1, Relaxed);
                batch.is_multiple_of(PROBE_INTERVAL).then_some(Turn::AsWritten)
            }
        }
    }

    fn test(&self, inputs: &Batch) -> Result<BooleanBuffer> {
        let values = &inputs.columns[0];
        let passes = self.dynamic_filter.test(values)?;
        if let Some(percent) = (100 * passes.count_set_bits()).checked_div(values.len()) {
            let lately = self.passing_percent.load(Relaxed).midpoint(percent as u32);
            self.passing_percent.store(lately, Relaxed);
        }
        Ok(passes)
    }

    fn implied<'a>(&self, condition: &'a Expr) -> Option<Cow<'a, Expr>> {
        self.dynamic_filter.implied(&condition.args[0]).map(Cow::Owned)
    }
}
