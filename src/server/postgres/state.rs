//! The settings of a connection, and its transaction. Nothing is written here, so all that a
//! transaction can undo is a SET.

use pgwire::messages::response::TransactionStatus;

use super::catalog::Catalog;
use super::command::{Command, Control};
use super::fault::{
    Fault, IN_FAILED_TRANSACTION, LIMIT_EXCEEDED, NO_ACTIVE_TRANSACTION, NO_SUCH_SAVEPOINT,
};
use super::settings::Settings;

const MOST_SAVEPOINTS: usize = 1000;

pub struct State {
    pub settings: Settings,
    at_login: Settings,
    transaction: Option<Transaction>,
}

struct Transaction {
    at_begin: Settings,
    /// Without those of SET LOCAL.
    at_commit: Settings,
    savepoints: Vec<Savepoint>,
    has_failed: bool,
}

struct Savepoint {
    name: String,
    settings: Settings,
    at_commit: Settings,
}

impl Transaction {
    fn place_of(&self, savepoint: &str) -> Result<usize, Fault> {
        let place = self.savepoints.iter().rposition(|own| own.name == savepoint);
        place.ok_or_else(|| {
            Fault::new(NO_SUCH_SAVEPOINT, format!("no savepoint named `{savepoint}`"))
        })
    }
}

impl State {
    pub fn new(settings: Settings) -> Self {
        Self { at_login: settings.clone(), settings, transaction: None }
    }

    pub fn status(&self) -> TransactionStatus {
        match &self.transaction {
            None => TransactionStatus::Idle,
            Some(transaction) if transaction.has_failed => TransactionStatus::Error,
            Some(_) => TransactionStatus::Transaction,
        }
    }

    pub fn note_failure(&mut self) {
        self.transaction.iter_mut().for_each(|transaction| transaction.has_failed = true);
    }

    /// Whether a cursor of this transaction may yet be read.
    pub fn can_go_on(&self) -> bool {
        self.transaction.as_ref().is_some_and(|it| !it.has_failed || !it.savepoints.is_empty())
    }

    /// After a failure, a transaction takes only what ends it.
    pub fn admit(&self, command: &Command) -> Result<(), Fault> {
        use Control::{Commit, Rollback, RollbackTo};
        let ends_it =
            matches!(command, Command::Control(Commit | Rollback | RollbackTo(_)) | Command::Empty);
        if ends_it || self.status() != TransactionStatus::Error {
            return Ok(());
        }
        let message =
            "current transaction is aborted, commands ignored until end of transaction block";
        Err(Fault::new(IN_FAILED_TRANSACTION, message))
    }

    /// Gives the tag that tells the client what was done.
    pub fn apply(&mut self, control: &Control, catalog: &Catalog) -> Result<&'static str, Fault> {
        Ok(match control {
            Control::Set { name, value, is_local } => {
                self.change(*is_local, |settings, at_login| match value {
                    Some(value) => settings.set(name, value, catalog),
                    None => settings.reset(name, at_login),
                })?;
                "SET"
            }
            Control::Reset(name) => {
                self.change(false, |settings, at_login| match name {
                    Some(name) => settings.reset(name, at_login),
                    None => {
                        settings.clone_from(at_login);
                        Ok(())
                    }
                })?;
                "RESET"
            }
            Control::SetModes => "SET",
            Control::Unlisten => "UNLISTEN",
            Control::Begin => {
                self.transaction.get_or_insert_with(|| Transaction {
                    at_begin: self.settings.clone(),
                    at_commit: self.settings.clone(),
                    savepoints: Vec::new(),
                    has_failed: false,
                });
                "BEGIN"
            }
            Control::Commit if self.status() != TransactionStatus::Error => {
                self.transaction
                    .take()
                    .into_iter()
                    .for_each(|ended| self.settings = ended.at_commit);
                "COMMIT"
            }
            Control::Commit | Control::Rollback => {
                self.transaction
                    .take()
                    .into_iter()
                    .for_each(|ended| self.settings = ended.at_begin);
                "ROLLBACK"
            }
            Control::Savepoint(name) => self.add_savepoint(name).map(|()| "SAVEPOINT")?,
            Control::Release(name) => {
                let transaction = self.open_transaction()?;
                transaction.savepoints.truncate(transaction.place_of(name)?);
                "RELEASE"
            }
            Control::RollbackTo(name) => self.roll_back_to(name).map(|()| "ROLLBACK")?,
        })
    }

    /// `edit` is given the settings to change, and those of the login.
    fn change(
        &mut self,
        is_local: bool,
        edit: impl Fn(&mut Settings, &Settings) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        match &mut self.transaction {
            // It would last until the end of this very statement.
            None if is_local => return edit(&mut self.settings.clone(), &self.at_login),
            Some(transaction) if !is_local => edit(&mut transaction.at_commit, &self.at_login)?,
            _ => {}
        }
        edit(&mut self.settings, &self.at_login)
    }

    fn open_transaction(&mut self) -> Result<&mut Transaction, Fault> {
        let none = || Fault::new(NO_ACTIVE_TRANSACTION, "a savepoint needs a transaction");
        self.transaction.as_mut().ok_or_else(none)
    }

    fn add_savepoint(&mut self, name: &str) -> Result<(), Fault> {
        let settings = self.settings.clone();
        let Transaction { savepoints, at_commit, .. } = self.open_transaction()?;
        if savepoints.len() >= MOST_SAVEPOINTS || name.len() > 256 {
            return Err(Fault::new(
                LIMIT_EXCEEDED,
                "there are too many savepoints, or the name is too long",
            ));
        }
        savepoints.push(Savepoint {
            name: name.to_owned(),
            settings,
            at_commit: at_commit.clone(),
        });
        Ok(())
    }

    fn roll_back_to(&mut self, name: &str) -> Result<(), Fault> {
        let transaction = self.open_transaction()?;
        let place = transaction.place_of(name)?;
        transaction.savepoints.truncate(place + 1);
        transaction.has_failed = false;
        transaction.at_commit = transaction.savepoints[place].at_commit.clone();
        self.settings = transaction.savepoints[place].settings.clone();
        Ok(())
    }
}
