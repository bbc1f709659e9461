//! The aggregates that read a few ranks of a group's sorted values: `min`, `max` and quantiles.

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::take;

use super::bag::Bags;
use super::tracker::{Rows, Tracker};
use super::widening::Widening;
use crate::data::Batch;
use crate::functions::aggregate::{Accumulator, Aggregation};
use crate::stream::operator::Tables;
use crate::{Error, Result};

pub(super) enum Pick {
    Least,
    Greatest,
    /// The accumulator knows which ranks, and holds no rows.
    Quantile(Box<dyn Accumulator>),
}

pub(super) struct Ranked {
    pick: Pick,
    /// NULLs are left out.
    values: Bags,
}

impl Ranked {
    pub fn new(call: &Aggregation, pick: Pick) -> Result<Self> {
        Ok(Self { pick, values: Bags::new(&call.signature.parameters[..1])? })
    }
}

impl Tracker for Ranked {
    fn grow(&mut self, groups: usize) {
        self.values.grow(groups);
    }

    fn apply(&mut self, added: &Rows, removed: &Rows) -> Result<()> {
        [(added, 1), (removed, -1)].into_iter().try_for_each(|(rows, weight)| {
            match rows.args[0].nulls() {
                Some(nulls) => self.values.add(&rows.filter(nulls.inner())?, weight),
                None => self.values.add(rows, weight),
            }
        })
    }

    fn results(&self, groups: &[u32]) -> Result<ArrayRef> {
        let bag = |place: usize| &self.values.bags[groups[place] as usize];
        // A rank that a group does not have is NULL.
        let pick = |asked: &[(usize, usize)]| {
            let found: Vec<_> = asked.iter().map(|&(place, rank)| bag(place).nth(rank)).collect();
            let values = self.values.codec.decode(found.iter().flatten().copied())?;
            let mut rows = 0..;
            let rows: UInt32Array = found.iter().map(|row| row.and_then(|_| rows.next())).collect();
            Ok(take(&values.columns[0], &rows, None)?)
        };
        let sizes = Vec::from_iter((0..groups.len()).map(|place| bag(place).size));
        let at = |rank: fn(usize) -> usize| {
            pick(&Vec::from_iter(sizes.iter().copied().map(rank).enumerate()))
        };
        match &self.pick {
            Pick::Least => at(|_| 0),
            Pick::Greatest => at(|size| size.saturating_sub(1)),
            Pick::Quantile(quantile) => quantile
                .of_ranks(&sizes, &pick)
                .unwrap_or_else(|| Err(Error::internal("it is no quantile"))),
        }
    }

    fn save(&self, groups: &[u32], tables: &mut Vec<Batch>) -> Result<()> {
        self.values.save(groups, tables)
    }

    fn load(
        &mut self,
        groups: &[u32],
        tables: &mut Tables,
        widening: Option<&Widening>,
    ) -> Result<()> {
        self.values.load(groups, tables, widening)
    }

    fn bytes(&self) -> usize {
        self.values.bytes()
    }
}
