//! `store_rejects`: the rows that `read_csv` skips, as two tables with DuckDB's columns.
//!
//! A scan keeps no trace of what it skips, and may stop early. So the rejects are found by a pass
//! of their own (`find`), and are the same whatever the query. `rows` lays them out.

mod find;
mod rows;

use std::any::Any;

use self::find::{Reject, find_rejects};
use self::rows::{error_rows, scan_rows};
use super::description::Description;
use super::source::CsvSource;
use crate::data::same_name;
use crate::io::{ListedRows, OpenFiles};
use crate::pipeline::{Reservation, Run};
use crate::plan::Setting;
use crate::{Error, Result};

/// Where the rejects of one call go, and how much of them.
pub(crate) struct RejectTables {
    pub errors: String,
    pub scans: String,
    most_rows: usize,
    most_line_bytes: usize,
}

/// The rejects of one call.
#[derive(Default)]
pub(crate) struct Rejects {
    files: Vec<Description>,
    rejects: Vec<Reject>,
}

impl RejectTables {
    pub(super) const OPTIONS: &[&str] = &[
        "rejects_limit",
        "rejects_line_size_limit",
        "rejects_scan",
        "rejects_table",
        "store_rejects",
    ];

    /// `None` if the `given` options of `read_csv` store no rejects.
    pub fn of(given: &[Setting]) -> Result<Option<Self>> {
        let named = |name: &str| given.iter().rfind(|option| option.name == name);
        let errors = named("rejects_table");
        let scans = named("rejects_scan");
        let most_rows = named("rejects_limit");
        let most_line_bytes = named("rejects_line_size_limit");
        let is_asked_for = named("store_rejects").map(Setting::boolean).transpose()?;
        if !is_asked_for.unwrap_or(errors.or(scans).is_some()) {
            let Some(idle) = errors.or(scans).or(most_rows).or(most_line_bytes) else {
                return Ok(None);
            };
            let message = format!("`{}` needs `store_rejects => true`", idle.name);
            return Err(Error::value(message).at(idle.span));
        }
        if let Some(option) = named("ignore_errors")
            && !option.boolean()?
        {
            return Err(option.must_be("true where rejects are stored"));
        }
        let tables = Self {
            errors: table_name(errors, "reject_errors")?,
            scans: table_name(scans, "reject_scans")?,
            most_rows: limit(most_rows)?,
            most_line_bytes: limit(most_line_bytes)?,
        };
        if same_name(&tables.errors, &tables.scans) {
            return Err(Error::value("`rejects_table` and `rejects_scan` must differ"));
        }
        Ok(Some(tables))
    }

    /// Reads the files that the statement scans through again. `memory` holds what is found.
    pub fn find(&self, files: &OpenFiles, run: &Run, memory: &mut Reservation) -> Result<Rejects> {
        let mut found = Rejects::default();
        for file in files.scanned_files() {
            let Some(csv) = (&*file as &dyn Any).downcast_ref::<CsvSource>() else { continue };
            let number = found.files.len();
            found.files.push(Description::of(csv, &files.options));
            find_rejects(csv, number, self.most_line_bytes, run, |reject| {
                if found.rejects.len() < self.most_rows {
                    memory.grow(reject.bytes())?;
                    found.rejects.push(reject);
                }
                Ok(())
            })?;
        }
        Ok(found)
    }
}

impl Rejects {
    pub fn error_rows(&self, scan_id: u64) -> ListedRows {
        error_rows(&self.rejects, scan_id)
    }

    pub fn scan_rows(&self, scan_id: u64) -> ListedRows {
        scan_rows(&self.files, scan_id)
    }
}

fn table_name(option: Option<&Setting>, usual: &str) -> Result<String> {
    let Some(option) = option else { return Ok(usual.to_owned()) };
    match option.text()? {
        "" => Err(option.must_be("the name of a table")),
        name => Ok(name.to_owned()),
    }
}

/// 0 means no limit.
fn limit(option: Option<&Setting>) -> Result<usize> {
    let given = option.map(|option| option.count(0..=usize::MAX)).transpose()?;
    Ok(given.filter(|count| *count > 0).unwrap_or(usize::MAX))
}
