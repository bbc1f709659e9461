//! Plans as plain data: what the binder builds, the optimiser rewrites and `exec` runs.

mod catalog;
mod decorrelate;
mod evaluate;
mod explain;
mod expr;
mod expr_set;
mod feed;
mod file_format;
mod layout;
mod node;
mod optimizer;
mod scan_request;
mod series;
mod setting;
mod sieve;
mod time_window;
mod window;
mod wire;

pub(crate) use catalog::*;
pub(crate) use decorrelate::decorrelate;
pub(crate) use evaluate::{Evaluator, needs_a_value};
pub(crate) use explain::joined;
pub(crate) use expr::*;
pub(crate) use expr_set::ExprSet;
pub(crate) use feed::*;
pub(crate) use file_format::{FileFormat, STDOUT};
pub(crate) use layout::Layout;
pub(crate) use node::*;
pub(crate) use optimizer::{Estimator, optimize, optimize_continuous};
pub(crate) use scan_request::*;
pub(crate) use series::Series;
pub(crate) use setting::*;
pub(crate) use sieve::{Mesh, Sieve, SieveName, SieveUse, Sifting};
pub(crate) use time_window::*;
pub(crate) use window::*;
