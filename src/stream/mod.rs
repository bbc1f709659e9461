//! Continuous queries: the same plan, kept up to date as its input grows.
//!
//! `build` turns a plan into a `dataflow`: a list of operators, each of which is given the
//! [`Change`](crate::data::Change) of its inputs in a micro-batch and gives its own. The law is
//! that the changes so far add up to what the batch query gives on the input so far.
//!
//! A node with no state runs as it does in a batch query (`kernel`). `aggregate`, `join` and
//! `top_k` keep what they need to take rows back, each row as an `entry` or among `kept_rows`.
//! `table` has the tables that are not followed, and `plain` the operators that only count. `time`
//! decides when a window is over, and `clock` moves `now()`. What each `operator` has `saved` is
//! loaded into the next plan, in wider types if need be.
//!
//! The `follower` drives the micro-batches. It has `output` make a `delivery` of the changes or of
//! a `view`, writes those to its `sinks`, and saves each `checkpoint`.

mod aggregate;
mod build;
mod checkpoint;
mod clock;
mod dataflow;
mod delivery;
mod entry;
mod follower;
mod join;
mod kept_rows;
mod kernel;
mod operator;
mod output;
mod plain;
mod saved;
mod sinks;
mod table;
mod time;
mod top_k;
mod view;

pub(crate) use build::{Blueprint, Setup, build};
pub(crate) use checkpoint::{Checkpoint, Identity, Keeper, Shelf};
pub(crate) use delivery::Delivery;
pub(crate) use follower::{Follower, Job, Pace, Pulled};
pub(crate) use output::Presentation;
