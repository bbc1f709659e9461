//! Types and columns: the vocabulary that functions, plans, readers and operators share.
//!
//! - Values: a `batch` is columns of the `types`, a `vector` is one column or a constant, and a
//!   `change` is the rows that a micro-batch adds and removes. `element` reads and builds arrays
//!   a value at a time. A column may be `coded` by a dictionary.
//! - Algorithms: `hash` has the hash tables, `sort` the order of rows, `rows_by_group` a counting
//!   sort, and `ranked_bits` rank and select over a bitmap.
//! - Conversions: `interchange` is to and from other programs' Arrow, `stored_batch` to Arrow IPC
//!   within the limit of `ipc_depth`, and `wire` to bytes for another process.
//! - Memory: `row_sizes` and `room` bound the output of a node and of a function.
//! - Unsafe code for speed: `cpu` and `unchecked`.

mod batch;
mod change;
mod coded;
mod cpu;
mod element;
mod fingerprint;
mod hash;
pub(crate) mod interchange;
mod ipc_depth;
mod ranked_bits;
pub(crate) mod room;
mod row_sizes;
mod rows_by_group;
mod sort;
mod stored_batch;
mod types;
mod unchecked;
mod vector;
mod wavelet;
pub(crate) mod wire;

pub(crate) use batch::*;
pub(crate) use change::Change;
pub(crate) use coded::{Coded, as_coded, coded};
pub(crate) use cpu::{prefetch, vectorised};
pub(crate) use element::*;
pub(crate) use fingerprint::Fingerprint;
pub(crate) use hash::*;
pub(crate) use ipc_depth::{check_ipc_depth, too_deep_for_ipc};
pub(crate) use ranked_bits::RankedBits;
pub(crate) use row_sizes::{REPEATED_BYTES, RowSizes, bytes_in, rows_that_fit};
pub(crate) use rows_by_group::*;
pub(crate) use sort::*;
pub(crate) use stored_batch::{decode_batch, encode_batch};
pub(crate) use types::*;
pub(crate) use unchecked::view_array;
pub(crate) use vector::*;
pub(crate) use wavelet::WaveletMatrix;
