//! Aggregate functions. Each keeps a vector of states, indexed by the group numbers that a
//! [`GroupTable`](crate::data::GroupTable) hands out.
//!
//! An `aggregation` describes one call, whose `operands` have been checked, and creates its
//! [`Accumulator`]. There are five main kinds of state:
//!
//! - A few numbers, driven by the loops in `fold`: `sums`, `means`, `statistics`, `reductions` and
//!   most `extremes`.
//! - The first rows by some `sort_key`, which `gather` keeps as `rows`: the `ordered` aggregates.
//! - Every value: `quantiles`.
//! - A count for each value, or for each range of values: `frequencies` and `bins`.
//! - A sketch: `cardinality`.
//!
//! `custom` runs an aggregate that is written in Rust by the embedding program. `distinct` adds
//! DISTINCT to any aggregate, and `frames` computes any of them over the frames of a window.

mod aggregation;
mod bins;
mod cardinality;
mod custom;
mod distinct;
mod extremes;
mod fold;
mod frames;
mod frequencies;
mod gather;
mod means;
mod operands;
mod ordered;
mod quantiles;
mod reductions;
mod rows;
mod sort_key;
mod statistics;
mod sums;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

pub(crate) use aggregation::{Aggregation, CustomAggregate};
use arrow::array::ArrayRef;
pub(crate) use bins::other_bin;
use frames::Block;
pub(crate) use frames::Frames;
pub(crate) use rows::saved_rows;

use super::Registry;
use crate::{Error, Result};

/// Makes the accumulator for one call, with no groups yet.
pub(crate) type Factory = fn(&Aggregation) -> Box<dyn Accumulator>;

pub(crate) type Aggregates = Registry<Factory>;

pub(crate) static AGGREGATES: LazyLock<Aggregates> = LazyLock::new(|| {
    Registry::of(&[
        sums::register,
        means::register,
        extremes::register,
        reductions::register,
        statistics::register,
        ordered::register,
        quantiles::register,
        frequencies::register,
        bins::register,
        cardinality::register,
    ])
});

/// Fetches values for [`Accumulator::of_ranks`], each named by its set and its rank in that set.
pub(crate) type PickByRank<'a> = dyn Fn(&[(usize, usize)]) -> Result<ArrayRef> + 'a;

/// The states of one aggregate call, one for each group. `groups` gives the group of each row.
pub(crate) trait Accumulator: Send {
    /// Adds empty states until there are `groups`.
    fn create(&mut self, groups: usize);

    /// Adds each row of `args` to its group.
    fn accumulate(&mut self, groups: &[u32], args: &[ArrayRef]) -> Result<()>;

    /// Adds each row of `states`, which another accumulator saved, to its group.
    fn combine(&mut self, groups: &[u32], states: &[ArrayRef]) -> Result<()>;

    /// Undoes a `combine` of the same states.
    fn deduct(&mut self, _groups: &[u32], _states: &[ArrayRef]) -> Result<()> {
        Err(cannot_deduct())
    }

    /// The states as arrays with a row for each group: the form in which they leave a worker.
    fn save(&self) -> Result<Vec<ArrayRef>>;

    /// The result of each group so far.
    fn export(&self) -> Result<ArrayRef>;

    /// The results of these groups alone, if that costs nothing for each of the others.
    fn export_some(&self, _groups: &[u32]) -> Option<Result<ArrayRef>> {
        None
    }

    /// Fills an accumulator that has no groups yet with exactly the saved `states` of `groups`
    /// groups.
    fn restore(&mut self, groups: usize, states: &[ArrayRef]) -> Result<()> {
        self.create(groups);
        self.combine(&Vec::from_iter(0..groups as u32), states)
    }

    /// The results for sets of values with these `sizes`, if they follow from the values at a few
    /// ranks, as a median does. `pick` is asked for those, each by its set and its rank.
    fn of_ranks(&self, _sizes: &[usize], _pick: &PickByRank) -> Option<Result<ArrayRef>> {
        None
    }

    /// The final result of each group.
    fn finish(self: Box<Self>) -> Result<ArrayRef> {
        self.export()
    }

    /// The memory that the states hold.
    fn bytes(&self) -> usize;

    /// Whether the order of the rows matters: see [`Aggregation::reads_order`].
    fn reads_order(&self) -> bool {
        false
    }

    /// Whether the state of a group may be as large as its rows.
    fn grows_with_input(&self) -> bool {
        false
    }

    /// Whether the state always holds every row, so that accumulating early saves nothing.
    fn keeps_every_row(&self) -> bool {
        false
    }

    /// The result for each frame of `block`, if this kind of state has a way to share the work
    /// among them. The accumulator's own groups are not used. The call may have DISTINCT.
    fn slide(&self, _block: &Block) -> Result<Option<ArrayRef>> {
        Ok(None)
    }
}

fn cannot_deduct() -> Error {
    Error::unsupported("taking rows back from this aggregate")
}
