//! Puts the rows that `read_csv(…, store_rejects => true)` skips into its temporary tables.
//!
//! They are written by statements of their own, so they follow the rules of any INSERT: they count
//! towards the memory limit, and a ROLLBACK takes them back.

use std::sync::atomic::Ordering;

use arrow::array::Array;
use arrow::buffer::OffsetBuffer;

use super::Session;
use super::context::Context;
use super::overrides::Overrides;
use crate::data::{Field, Type, Vector, list_array, sql_identifier};
use crate::io::{ListedRows, OpenFiles, RejectTables, Rejects};
use crate::pipeline::Reservation;
use crate::plan::Expr;
use crate::{Error, Result};

/// The rejects of one call, which are yet to be stored.
pub(super) struct Found {
    tables: RejectTables,
    rejects: Rejects,
    _memory: Reservation,
}

/// The tables of a call that stores rejects. The reader has refused any options that are wrong.
fn tables_of(files: &OpenFiles) -> Option<RejectTables> {
    RejectTables::of(&files.options).ok().flatten()
}

impl Context {
    pub fn stores_rejects(&self) -> bool {
        self.files.list().iter().any(|files| tables_of(files).is_some())
    }

    /// Makes the tables, and tries them. So they cannot fail a statement that has been committed.
    pub fn prepare_reject_tables(&self) -> Result<()> {
        for tables in self.files.list().iter().filter_map(tables_of) {
            if self.overrides.policy.is_some() {
                // The tables would show one caller's rows to all who share the session.
                return Err(Error::unsupported("`store_rejects` under a policy"));
            }
            self.append_rejects(&tables, &Rejects::default(), 0)?;
        }
        Ok(())
    }

    pub fn find_rejects(&self) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for files in self.files.list().iter() {
            let Some(tables) = tables_of(files) else { continue };
            let mut memory = self.run.reserve("rejected rows");
            let rejects = tables.find(files, &self.run, &mut memory)?;
            found.push(Found { tables, rejects, _memory: memory });
        }
        Ok(found)
    }

    pub fn store_rejects(&self, found: Vec<Found>) -> Result<()> {
        found.iter().try_for_each(|call| {
            let scan_id = self.state.scans_with_rejects.fetch_add(1, Ordering::Relaxed);
            self.append_rejects(&call.tables, &call.rejects, scan_id)
        })
    }

    fn append_rejects(&self, tables: &RejectTables, rejects: &Rejects, scan_id: u64) -> Result<()> {
        self.append(&tables.errors, rejects.error_rows(scan_id))?;
        self.append(&tables.scans, rejects.scan_rows(scan_id))
    }

    /// Adds the `listed` rows to the temporary table `name`, which is made if it is not there.
    fn append(&self, name: &str, listed: ListedRows) -> Result<()> {
        let mut overrides = Overrides { cancel: self.run.cancel.clone(), ..Overrides::default() };
        let mut definitions = Vec::new();
        let mut values = Vec::new();
        for (Field { name, ty }, column) in listed.fields.into_iter().zip(listed.rows.columns) {
            definitions.push(format!("{} {ty}", sql_identifier(&name)));
            values.push(format!("unnest(${name}) AS {}", sql_identifier(&name)));
            let list = list_array(OffsetBuffer::from_lengths([column.len()]), column, None);
            overrides
                .parameters
                .insert(name, Expr::constant(Vector::constant(list), Type::list(ty)));
        }
        let table = sql_identifier(name);
        let create =
            format!("CREATE TEMP TABLE IF NOT EXISTS {table} ({})", definitions.join(", "));
        let insert = format!("INSERT INTO temp.{table} BY NAME SELECT {}", values.join(", "));
        let script = format!("{create}; {insert}");
        let session = Session { state: self.state.clone(), overrides };
        // The place of an error is in a script that the user has never seen.
        session.execute(&script).map(drop).map_err(|error| {
            let message = format!("`{name}` cannot take the rejects: {}", error.message());
            Error::new(error.kind(), message)
        })
    }
}
