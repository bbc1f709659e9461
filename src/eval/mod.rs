//! Computes the expressions of a plan over batches.
//!
//! The `evaluator` is an expression with its columns resolved to positions. Each part of it sees
//! only the `rows` that reach it, a `patchwork` puts the branches of a CASE together again, and
//! `lambda` runs a body over the elements of lists. Its `pace` keeps each call short, and its
//! `memo` has it run once for each entry of a dictionary. A `dynamic_filter` is a condition that a
//! join or a top-k sets while the query runs. `prune` tries a scan's filters on statistics in place
//! of rows.

mod dynamic_filter;
mod evaluator;
mod lambda;
mod memo;
mod pace;
mod patchwork;
pub(crate) mod prune;
mod rows;

pub(crate) use dynamic_filter::{AdaptiveFilter, DynamicFilter, FilterState};
pub(crate) use evaluator::{Evaluator, needs_a_value};
