//! Parquet.
//!
//! A file is a row of row groups and then a footer. A row group holds a chunk of each column, and a
//! chunk is a row of compressed pages. The footer has the schema and the bounds of each chunk's
//! values; an optional page index has those of each page. The `parquet` crate decodes pages, and
//! the code here decides which of them a query needs.
//!
//! A `file` is opened by the `footer` of its `stored` bytes, whose `nesting` is checked and whose
//! `leaves` get a `schema`. The `source` chooses rows by the `zones` of statistics, and reads each
//! `row_group` with `flat` or `column_groups`, under a `guard`. `int96` and `rebase` are for
//! Spark's timestamps, and `float_order` for the `writer`. `format` is the entry in the registry,
//! and `options` are those of the reader. A `table_file` has rows of a database. The chunks of
//! a remote file are fetched `ahead`, and Delta may know columns by their `field_ids`.

mod ahead;
mod column_groups;
#[cfg(feature = "delta")]
mod field_ids;
mod file;
mod flat;
mod float_order;
mod footer;
mod format;
mod guard;
pub(super) mod inspect;
mod int96;
mod leaves;
mod nesting;
mod options;
mod rebase;
mod row_group;
mod schema;
mod source;
mod stored;
mod table_file;
mod writer;
mod zones;

pub(super) use format::FORMAT;
pub(crate) use table_file::ParquetRows;
#[cfg(feature = "delta")]
pub(super) use {field_ids::FieldId, source::ParquetSource};
