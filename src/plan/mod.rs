//! Plans as plain data: what the binder builds, the optimiser rewrites and `exec` runs.
//!
//! A plan is a tree of `node`s, which hold `expr`s over `column`s; `node_walk` and `expr_walk` go
//! over them, `explain` prints them, and `wire` sends them to another process. `aggregate`,
//! `window`, `time_window` and `dynamic_filter` are the parts of some nodes. A scan reads a table
//! of the `catalog`, or a `feed` of one that grows, and hands it a `scan_request`. A
//! materialised view reads a table by the `piece`. A `layout` gives columns their positions, and
//! `calls` builds the calls that no user wrote.

mod aggregate;
mod calls;
mod catalog;
mod column;
mod dynamic_filter;
mod explain;
mod expr;
mod expr_set;
mod expr_walk;
mod feed;
mod function_ref;
mod layout;
mod node;
mod node_walk;
mod piece;
mod scan_request;
mod series;
mod setting;
mod time_window;
mod unsettled;
mod window;
mod wire;

pub(crate) use aggregate::AggregateCall;
pub(crate) use catalog::*;
pub(crate) use column::{Column, ColumnId, ColumnSet, Substitution};
pub(crate) use dynamic_filter::{DynamicFilterName, DynamicFilterUse};
pub(crate) use explain::joined;
pub(crate) use expr::*;
pub(crate) use expr_set::ExprSet;
pub(crate) use feed::*;
pub(crate) use function_ref::FunctionRef;
pub(crate) use layout::Layout;
pub(crate) use node::*;
pub(crate) use piece::TablePiece;
pub(crate) use scan_request::*;
pub(crate) use series::Series;
pub(crate) use setting::*;
pub(crate) use time_window::*;
pub(crate) use unsettled::{UNSETTLED_KEY, Unsettled, UnsettledList, UnsettledNames};
pub(crate) use window::*;
pub(crate) use wire::no_source;
