//! A filter that one node sets while the query runs, for a scan below it.
//!
//! Once a join has its build side, it knows which keys can match; once a top-k has k rows, it knows
//! what a row must beat. A sieve takes that to the scan, which then builds no other column of the
//! rows that would be dropped anyway. The node above still checks every row that it gets, so a
//! sieve may always let a row pass.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use super::{Column, Expr};
use crate::Result;
use crate::data::{Comparison, KeyFilter, SortOrder, Vector, compare, true_rows};

/// A sieve that passes less than this share of the rows, in percent, goes before other filters.
const KEEN_PERCENT: u32 = 20;

/// One that passes more than this costs more than it saves. It rests, but for one batch in so many.
const SLACK_PERCENT: u32 = 60;
const RETRY_BATCHES: usize = 32;

/// A column stands in for the name, since it is unique and can be printed.
pub(crate) type SieveName = Column;

/// The use of a sieve as a condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SieveUse {
    pub name: SieveName,
    /// Below an aggregate or a window, a sieve may not rest: what it left of a group would give a
    /// value that no whole group has, and an expression might fail on that.
    pub is_firm: bool,
}

/// What passes a sieve.
pub(crate) enum Mesh {
    Keys(KeyFilter),
    /// The values that sort no later than this one, which is not NULL.
    Bound(Vector, SortOrder),
}

#[derive(Default)]
pub(crate) struct Sieve {
    mesh: RwLock<Option<Mesh>>,
}

fn no_later(order: SortOrder) -> Comparison {
    if order.descending { Comparison::GtEq } else { Comparison::LtEq }
}

impl Mesh {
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
                let ends = [(Comparison::GtEq, least), (Comparison::LtEq, greatest)];
                (Expr::all(ends.map(|(op, end)| limit(op, Vector::of(end))).into()), *passes_nulls)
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

impl Sieve {
    pub fn set(&self, mesh: Mesh) {
        *self.mesh.write() = Some(mesh);
    }

    /// Sets a bound, unless the one that is there is as strict.
    pub fn tighten(&self, bound: Vector, order: SortOrder) -> Result<()> {
        let mut mesh = self.mesh.write();
        if mesh.as_ref().map_or(Ok(true), |mesh| mesh.test(&bound.array).map(|is| is.value(0)))? {
            *mesh = Some(Mesh::Bound(bound, order));
        }
        Ok(())
    }

    /// The values that pass, which are all until the sieve is set.
    pub fn test(&self, values: &ArrayRef) -> Result<BooleanBuffer> {
        let all = || Ok(BooleanBuffer::new_set(values.len()));
        self.mesh.read().as_ref().map_or_else(all, |mesh| mesh.test(values))
    }

    /// See [`Mesh::implied`].
    pub fn implied(&self, column: &Expr) -> Option<Expr> {
        self.mesh.read().as_ref()?.implied(column)
    }
}

/// When in the order of a scan's filters a sieve is worth its cost.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Turn {
    First,
    AsWritten,
}

/// A sieve in one scan, and how well it has done there lately.
pub(crate) struct Sifting {
    sieve: Arc<Sieve>,
    is_firm: bool,
    passing_percent: AtomicU32,
    batches: AtomicUsize,
}

impl Sifting {
    pub fn new(sieve: Arc<Sieve>, is_firm: bool) -> Self {
        Self { sieve, is_firm, passing_percent: 0.into(), batches: 0.into() }
    }

    /// Its turn in the next batch, if it has one.
    pub(super) fn turn(&self) -> Option<Turn> {
        self.sieve.mesh.read().as_ref()?;
        match self.passing_percent.load(Relaxed) {
            ..KEEN_PERCENT => Some(Turn::First),
            KEEN_PERCENT..=SLACK_PERCENT => Some(Turn::AsWritten),
            _ => (self.is_firm || self.batches.fetch_add(1, Relaxed).is_multiple_of(RETRY_BATCHES))
                .then_some(Turn::AsWritten),
        }
    }

    pub(super) fn test(&self, values: &ArrayRef) -> Result<BooleanBuffer> {
        let passes = self.sieve.test(values)?;
        if let Some(percent) = (100 * passes.count_set_bits()).checked_div(values.len()) {
            let lately = self.passing_percent.load(Relaxed).midpoint(percent as u32);
            self.passing_percent.store(lately, Relaxed);
        }
        Ok(passes)
    }

    pub(super) fn implied(&self, column: &Expr) -> Option<Expr> {
        self.sieve.implied(column)
    }
}
