//! Hash tables over key columns.
//!
//! `keys` hashes and compares them. The `group_table` numbers the groups of an aggregate, the
//! `key_index` finds the rows of a join, and a `key_filter` tests a scan against a join's keys.

mod group_table;
mod key_filter;
mod key_index;
mod keys;

pub(crate) use group_table::*;
pub(crate) use key_filter::KeyFilter;
pub(crate) use key_index::KeyIndex;
pub(crate) use keys::{NO_GROUP, hash_rows, integer_range};
