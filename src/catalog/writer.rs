//! The right to change a session's databases, and the commit of one statement.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;

use super::database::Entry;
use super::disk::WriteLock;
use super::snapshot::{Access, Snapshot};
use super::table::Table;
use super::{Catalog, State};
use crate::pipeline::Run;
use crate::sql::objects::FullName;
use crate::sql::{Edit, TransactionMode};
use crate::{Error, ErrorKind, Result};

/// How often a statement that waits for its turn looks whether it has been cancelled.
const POLL: Duration = Duration::from_millis(20);

/// While it lives, nothing else changes what it has claimed. To drop it changes nothing.
pub(crate) struct Writer<'a> {
    pub(super) catalog: &'a Catalog,
    /// Of a database on disk. In a transaction, that has it instead.
    pub(super) lock: Option<Claim>,
    pub(super) run: Run,
    /// How long it waits for a writer of another session.
    patience: Duration,
    _turn: MutexGuard<'a, ()>,
}

pub(super) struct Claim {
    pub database: Arc<str>,
    pub lock: WriteLock,
}

pub(super) fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Transaction, message)
}

impl Catalog {
    /// Waits for the session's other statements that write.
    pub fn writer(&self, run: &Run, patience: Duration) -> Result<Writer<'_>> {
        if self.state.lock().is_a_fork {
            let error = Error::unsupported("a change from within a pipeline or a saved plan");
            return Err(error.with_hint("run it with Session::sql or Session::execute".to_owned()));
        }
        loop {
            run.check()?;
            if let Some(turn) = self.turn.try_lock_for(POLL) {
                return Ok(Writer {
                    catalog: self,
                    lock: None,
                    run: run.clone(),
                    patience,
                    _turn: turn,
                });
            }
        }
    }

    /// Makes the `edits` of a statement that is only checked. No disk gets them.
    pub fn dry_run(&self, edits: &[Edit]) -> Result<()> {
        let mut state = self.state.lock();
        let mut next = Arc::unwrap_or_clone(state.snapshot()?);
        for edit in edits {
            let attached = next.attached_mut(edit.database())?;
            if attached.access == Access::ReadOnly {
                return Err(read_only(&attached.name));
            }
            if attached.disk.take().is_some() {
                attached.access = Access::DryRun;
            }
        }
        next.apply(edits)?;
        state.set_latest(next);
        Ok(())
    }
}

fn read_only(database: &str) -> Error {
    Error::new(ErrorKind::Denied, format!("the database `{database}` is open only for reading"))
}

impl Writer<'_> {
    /// Makes it the one writer of `database`, among all processes.
    pub fn claim(&mut self, database: &str) -> Result<()> {
        let state = self.catalog.state.lock();
        let attached = state.latest.attached(database)?.clone();
        let transaction = state.transaction.as_ref();
        if transaction.is_some_and(|open| open.mode == TransactionMode::ReadOnly) {
            return Err(refusal("this transaction is READ ONLY"));
        }
        match attached.access {
            Access::ReadWrite => {}
            Access::ReadOnly => return Err(read_only(&attached.name)),
            Access::DryRun => {
                let cause = "has statements that were only checked, so it takes none that is run";
                return Err(refusal(format!("the database `{}` {cause}", attached.name)));
            }
        }
        let Some(disk) = attached.disk else { return Ok(()) };
        match transaction.map_or(self.lock.as_ref(), |open| open.lock.as_ref()) {
            Some(held) if held.database == attached.name => return Ok(()),
            Some(held) => {
                let both = format!("`{}` and `{}`", held.database, attached.name);
                return Err(refusal(format!("one commit cannot change two databases: {both}")));
            }
            None => drop(state),
        }

        let claim = Claim { lock: disk.lock(&self.run, self.patience)?, database: attached.name };
        let mut state = self.catalog.state.lock();
        let seen = state.snapshot()?;
        let Some(open) = &mut state.transaction else {
            self.lock = Some(claim);
            return Ok(());
        };
        let (contents, _pin) = disk.read()?;
        if !Arc::ptr_eq(&contents, &seen.attached(database)?.contents) {
            let message =
                format!("another writer has changed `{database}` since this transaction read it");
            let hint =
                "ROLLBACK and run it again; BEGIN IMMEDIATE keeps other writers out from the start";
            return Err(refusal(message).with_hint(hint.to_owned()));
        }
        open.lock = Some(claim);
        open.has_its_snapshot = true;
        Ok(())
    }

    /// Makes `edits`, and then gives a table its new rows. If it fails, nothing has changed.
    pub fn commit(self, edits: &[Edit], rows: Option<(&FullName, Table)>) -> Result<()> {
        self.commit_by(|next| {
            next.apply(edits)?;
            rows.map_or(Ok(()), |(name, table)| next.put(name, Entry::Table(table.into())))
        })
    }

    pub(super) fn commit_by(self, change: impl FnOnce(&mut Snapshot) -> Result<()>) -> Result<()> {
        let mut state = self.catalog.state.lock();
        let mut next = Arc::unwrap_or_clone(state.snapshot()?);
        change(&mut next)?;
        self.run.check()?;
        state.publish(next, self.lock)
    }
}

impl State {
    /// Makes `next` the latest snapshot, once the database that is claimed has it on its disk.
    pub(super) fn publish(&mut self, next: Snapshot, claim: Option<Claim>) -> Result<()> {
        if let Some(Claim { database, lock }) = claim {
            lock.commit(next.attached(&database)?.contents.clone())?;
        }
        self.set_latest(next);
        Ok(())
    }
}
