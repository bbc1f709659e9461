//! What names stand for: tables, views, macros, sequences, variables and the embedder's functions.
//!
//! A statement is bound against one `snapshot`, which never changes. That has each `database`, in
//! memory or on `disk`, and those have each `table`. To change anything is to commit the next
//! snapshot, as the one `writer`, alone or as a part of a `transaction`. `attach` adds a database,
//! and takes it away.

mod attach;
mod database;
mod disk;
mod snapshot;
mod table;
mod transaction;
mod writer;

use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use self::attach::Attachment;
pub(crate) use self::database::Entry;
pub(crate) use self::snapshot::{Access, Snapshot};
pub(crate) use self::table::{Effort, RowEdits, Segment, SegmentWriter, Table, TableScan};
use self::transaction::Transaction;
pub(crate) use self::writer::Writer;
use crate::Result;

#[derive(Default)]
pub(crate) struct Catalog {
    state: Mutex<State>,
    /// A statement that changes anything holds it from before it reads until it has committed.
    turn: Mutex<()>,
}

#[derive(Default)]
struct State {
    /// With the changes of any transaction. What it has of a database on disk may be out of date.
    latest: Arc<Snapshot>,
    transaction: Option<Transaction>,
    /// It is only read, and never sees a later commit.
    is_a_fork: bool,
}

impl State {
    fn snapshot(&mut self) -> Result<Arc<Snapshot>> {
        let is_settled = self.transaction.as_ref().is_some_and(|open| open.has_its_snapshot);
        let has_disks = self.latest.databases.values().any(|attached| attached.disk.is_some());
        if self.is_a_fork || is_settled || !has_disks {
            return Ok(self.latest.clone());
        }
        let mut fresh = Snapshot::clone(&self.latest);
        for attached in fresh.databases.values_mut() {
            if let Some(disk) = &attached.disk {
                let (contents, pin) = disk.read()?;
                attached.contents = contents;
                attached.pin = Some(pin.into());
            }
        }
        let fresh = Arc::new(fresh);
        if self.transaction.is_some() {
            self.latest = fresh.clone();
        }
        Ok(fresh)
    }

    /// Between transactions a session keeps no files from being removed.
    fn set_latest(&mut self, mut next: Snapshot) {
        let on_disk = next.databases.values_mut().filter(|attached| attached.disk.is_some());
        on_disk.filter(|_| self.transaction.is_none()).for_each(|attached| attached.pin = None);
        self.latest = next.into();
    }
}

impl Catalog {
    /// It has the last commit of each database on disk, unless a transaction has an earlier one.
    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        self.state.lock().snapshot()
    }

    /// Changes what belongs to the session and to no database, such as a variable. No ROLLBACK
    /// undoes it.
    pub fn configure<T>(&self, change: impl FnOnce(&mut Snapshot) -> T) -> T {
        change(Arc::make_mut(&mut self.state.lock().latest))
    }

    /// Gives a name to something of the program's. No ROLLBACK undoes it.
    pub fn register(&self, name: &str, entry: Entry) {
        let State { latest, transaction, .. } = &mut *self.state.lock();
        if let Some(open) = transaction {
            Arc::make_mut(&mut open.before).register(name, entry.clone());
        }
        Arc::make_mut(latest).register(name, entry);
    }

    /// A catalog with the same names, which later changes to either do not reach.
    pub fn fork(&self) -> Result<Self> {
        let state = State { latest: self.snapshot()?, transaction: None, is_a_fork: true };
        Ok(Self { state: state.into(), turn: Mutex::default() })
    }
}

impl Drop for Catalog {
    fn drop(&mut self) {
        if !self.state.get_mut().is_a_fork {
            self.close();
        }
    }
}
