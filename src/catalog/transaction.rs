//! BEGIN, COMMIT and ROLLBACK.
//!
//! A transaction reads one snapshot, and its statements change only the session's own copy of it.
//! It is the one writer of a database from its first change to its end. So transactions are
//! serialisable: one whose snapshot is out of date by that first change fails.

use std::sync::Arc;

use super::snapshot::Snapshot;
use super::writer::{Claim, Writer, refusal};
use super::{Catalog, State};
use crate::Result;
use crate::sql::TransactionMode;

pub(super) struct Transaction {
    pub mode: TransactionMode,
    /// What ROLLBACK goes back to.
    pub before: Arc<Snapshot>,
    /// Until it has read or written, it still sees the commits of others.
    pub has_its_snapshot: bool,
    pub lock: Option<Claim>,
    has_failed: bool,
}

impl State {
    /// Whether there was a transaction.
    pub(super) fn roll_back(&mut self) -> bool {
        let Some(open) = self.transaction.take() else { return false };
        let databases = open.before.databases.clone();
        self.set_latest(Snapshot { databases, ..Snapshot::clone(&self.latest) });
        true
    }

    pub(super) fn refuse_in_transaction(&self, statement: &str) -> Result<()> {
        match self.transaction {
            Some(_) => Err(refusal(format!("{statement} cannot be used within a transaction"))),
            None => Ok(()),
        }
    }
}

impl Catalog {
    pub fn is_in_transaction(&self) -> bool {
        self.state.lock().transaction.is_some()
    }

    /// Notes that a change has failed. The rest of its transaction must not be committed without
    /// it.
    pub fn abort(&self) {
        self.state.lock().transaction.iter_mut().for_each(|open| open.has_failed = true);
    }

    pub fn refuse_if_aborted(&self) -> Result<()> {
        match &self.state.lock().transaction {
            Some(open) if open.has_failed => {
                let error =
                    refusal("the transaction is aborted, since a statement in it has failed");
                Err(error.with_hint("end it with ROLLBACK".to_owned()))
            }
            _ => Ok(()),
        }
    }

    /// Has the rest of any transaction see what a statement is about to read.
    pub fn keep_snapshot(&self) {
        self.state.lock().transaction.iter_mut().for_each(|open| open.has_its_snapshot = true);
    }
}

impl Writer<'_> {
    pub fn begin(mut self, mode: TransactionMode) -> Result<()> {
        let mut state = self.catalog.state.lock();
        state.refuse_in_transaction("BEGIN")?;
        let before = state.latest.clone();
        let database = before.current.database.clone();
        state.transaction = Some(Transaction {
            mode,
            before,
            has_its_snapshot: false,
            lock: None,
            has_failed: false,
        });
        drop(state);
        if mode != TransactionMode::Immediate {
            return Ok(());
        }
        self.claim(&database).inspect_err(|_| _ = self.catalog.state.lock().roll_back())
    }

    /// If it fails, the transaction is rolled back.
    pub fn commit_transaction(self) -> Result<()> {
        let mut state = self.catalog.state.lock();
        let open = state.transaction.as_mut().ok_or_else(|| refusal("no transaction is open"))?;
        let claim = open.lock.take();
        let outcome = match open.has_failed {
            true => {
                Err(refusal("the transaction was rolled back, since a statement in it had failed"))
            }
            false => {
                let next = Snapshot::clone(&state.latest);
                state.publish(next, claim)
            }
        };
        if outcome.is_err() {
            state.roll_back();
            return outcome;
        }
        state.transaction = None;
        let committed = Snapshot::clone(&state.latest);
        state.set_latest(committed);
        Ok(())
    }

    pub fn roll_back(self) -> Result<()> {
        let was_open = self.catalog.state.lock().roll_back();
        if was_open { Ok(()) } else { Err(refusal("no transaction is open")) }
    }
}
