//! Materialised views: what has changed, and what must be computed again.
//!
//! A view is bound anew at each read, as any view is. Its plan is then cut into `stages`, and a
//! `refresh` runs them from the bottom up. A stage keeps what it gives for each piece of its input,
//! such as a file, under a fingerprint of the stage's `meaning` and of that piece:
//!
//! ```text
//! SELECT day, sum(total) FROM 'landing/*.csv' GROUP BY day
//!
//! stage 1   monday.csv ──► its sums by day     kept
//!           tuesday.csv ─► its sums by day     kept
//!           today.csv ───► its sums by day     no such fingerprint is known: read the file
//! stage 2   all those sums, combined           one of its inputs is new: compute it
//! ```
//!
//! So nothing is ever invalidated, and nothing can be stale. Whatever has changed has a new
//! fingerprint, and what was kept under the old one is never asked for again.
//!
//! `by_piece` computes the missing pieces, most often together, as `tagged` rows. The `store` keeps
//! the results, and a later stage or the view's reader scans those `kept_rows`. `report` is for
//! EXPLAIN, and a `heartbeat` lets a continuous query follow a view.

mod by_piece;
mod heartbeat;
mod kept_rows;
mod meaning;
mod refresh;
mod report;
mod stages;
mod store;
mod tagged;

pub(crate) use self::heartbeat::Heartbeat;
pub(crate) use self::kept_rows::KeptRows;
pub(crate) use self::refresh::{Inputs, Refreshed, refresh};
pub(crate) use self::report::report;
pub(crate) use self::stages::{Stage, stages_of};
pub(crate) use self::store::{Contents, Home, Store};
