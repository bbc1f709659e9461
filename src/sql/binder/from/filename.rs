//! The column `filename`, which a query can ask of any file without the reader's option.

use crate::data::same_name;
use crate::io::{Reader, follow};
use crate::plan::{Column, Plan, Setting, SettingValue};
use crate::sql::binder::{Binder, BoundQuery};
use crate::{Error, ErrorKind, Result};

pub(in crate::sql::binder) const FILENAME: &str = "filename";

pub(in crate::sql::binder) fn misses_filename(error: &Error) -> bool {
    error.kind() == ErrorKind::Name && same_name(error.message(), "no column named `filename`")
}

/// The column that the scan of a file has beyond those that it shows.
pub(super) fn hidden_column(table: &BoundQuery) -> Option<Column> {
    let Plan::Scan(scan) = &table.plan else { return None };
    let mut all = scan.columns.iter().map(|(column, _)| column);
    all.find(|column| &*column.name == FILENAME && !table.columns.contains(column)).cloned()
}

impl Binder<'_> {
    /// The files at `paths`, which EXPLAIN calls `name`.
    pub(super) fn file_scan(
        &self,
        name: &str,
        paths: &[String],
        reader: Option<Reader>,
        options: &[Setting],
    ) -> Result<BoundQuery> {
        let source = self.context.files.open(paths, reader, options)?;
        let has_its_own = || {
            source.fields().iter().any(|field| same_name(&field.name, FILENAME))
                || options.iter().any(|option| option.name == FILENAME)
        };
        let is_of_rows_in_files = reader.is_none_or(|format| format.is_read_by_file());
        if !self.offers_filename
            || has_its_own()
            || !is_of_rows_in_files
            || follow::is_asked_for(options)?.0
        {
            return Ok(self.scan(name, source));
        }
        let asked =
            Setting { name: FILENAME.to_owned(), value: SettingValue::Boolean(true), span: None };
        let source = self.context.files.open(paths, reader, &[options, &[asked]].concat())?;
        let mut table = self.scan(name, source);
        table.columns.retain(|column| &*column.name != FILENAME);
        Ok(table)
    }
}
