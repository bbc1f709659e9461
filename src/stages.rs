//! Runs a query on many machines, by way of a scheduler that already exists.
//!
//! [`Session::on_cluster`](crate::Session::on_cluster) has each plan cut into [`Stage`]s at the
//! places where rows must change machines. A [`Cluster`] runs their [`Task`]s anywhere, and moves
//! blocks of bytes between them. It may deliver blocks in any order and run a task again: a block says
//! where it came from, and a task gives the same blocks each time.
//!
//! ```text
//! SELECT city, avg(fare) FROM 'trips/*.csv' GROUP BY city
//!
//! stage 2: 8 tasks, to the driver          combines the states of its share of the cities
//!   stage 1: 40 tasks, by city to 8        scans some splits, and accumulates
//! ```

pub use crate::cluster::{Cluster, Stage, Task, TaskError};
