//! Aggregate operations: ways to reduce many elements to one result.
//!
//! An [`Operation`] is built once and runs anywhere: over a whole pipeline
//! ([`aggregate`](super::Pipeline::aggregate)), for each key
//! ([`aggregate_by_key`](super::Pipeline::aggregate_by_key)), over several pipelines at once
//! ([`co_aggregate`](super::Pipeline::co_aggregate)), in the windows of a
//! [`stream`](super::stream), or in [SQL](crate::Session::register_aggregate).
//!
//! ```
//! use sipql::pipeline::Pipeline;
//! use sipql::pipeline::aggregate::{count, max, mean};
//!
//! let fares = Pipeline::from_vec(vec![("Oslo", 12), ("Lima", 7), ("Oslo", 20)]);
//! let summary = count().and(mean(|fare: &i32| *fare)).and(max(|fare| *fare));
//! let mut cities = fares.aggregate_by_key(summary).collect()?;
//! cities.sort_by_key(|(city, _)| *city);
//! assert_eq!(cities[1], ("Oslo", ((2, Some(16.0)), Some(20))));
//! # Ok::<(), sipql::Error>(())
//! ```

// `operation` defines an operation, and `stock` has the common ones. `global` runs one over a whole
// pipeline, `keyed` for each key, and `several` over two or three pipelines.

mod global;
mod keyed;
mod operation;
mod several;
mod stock;

pub use operation::{Builder, OneOf2, OneOf3, Operation, Start};
pub use stock::{Number, count, max, mean, min, sum, to_vec, top_n};

/// How many elements are accumulated in one tight loop. They stay in the first-level cache.
const GROUP: usize = 256;

/// The kind of a node as `explain` shows it, with its number of phases.
fn phases(kind: &str, has_two: bool) -> String {
    format!("{kind}: {}", if has_two { "two phases" } else { "one phase" })
}
