//! Types and columns: the vocabulary that functions, plans, readers and operators share.

mod batch;
mod change;
mod compare;
mod cpu;
mod element;
mod foreign;
mod group_table;
pub(crate) mod interchange;
mod interval;
mod key_filter;
mod key_index;
mod keys;
mod row_codec;
mod rows_by_group;
mod sorter;
mod types;
mod unchecked;
mod vector;

pub(crate) use batch::*;
pub(crate) use change::Change;
pub(crate) use compare::*;
pub(crate) use cpu::vectorised;
pub(crate) use element::*;
pub(crate) use foreign::*;
pub(crate) use group_table::*;
pub(crate) use interval::*;
pub(crate) use key_filter::KeyFilter;
pub(crate) use key_index::KeyIndex;
pub(crate) use keys::hash_rows;
pub(crate) use row_codec::{Encoded, KeyCodec, RowCodec};
pub(crate) use rows_by_group::*;
pub(crate) use sorter::*;
pub(crate) use types::*;
pub(crate) use unchecked::view_array;
pub(crate) use vector::*;
