//! Types and columns: the vocabulary that functions, plans, readers and operators share.
//!
//! A `batch` is columns of the `types`, and a `vector` one column or constant; `element` reads and
//! builds them a value at a time. `hash` and `sort` have the tables and the orders that operators
//! need, with `rows_by_group` and `ranked_bits` beside them. `interchange` converts to and from
//! other programs' Arrow, `stored_batch` and `wire` to bytes. `bulk` and `room` keep results within
//! memory, and a `change` is a micro-batch's rows.

mod batch;
mod bulk;
mod change;
mod cpu;
mod element;
mod hash;
pub(crate) mod interchange;
mod ipc_depth;
mod ranked_bits;
pub(crate) mod room;
mod rows_by_group;
mod sort;
mod stored_batch;
mod types;
mod unchecked;
mod vector;
pub(crate) mod wire;

pub(crate) use batch::*;
pub(crate) use bulk::{Bulk, REPEATED_BYTES, rows_that_fit};
pub(crate) use change::Change;
pub(crate) use cpu::vectorised;
pub(crate) use element::*;
pub(crate) use hash::*;
pub(crate) use ipc_depth::{check_ipc_depth, too_deep_for_ipc};
pub(crate) use ranked_bits::RankedBits;
pub(crate) use rows_by_group::*;
pub(crate) use sort::*;
pub(crate) use stored_batch::{decode_batch, encode_batch};
pub(crate) use types::*;
pub(crate) use unchecked::view_array;
pub(crate) use vector::*;
