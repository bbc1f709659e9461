//! What a statement needs besides, if it follows a table.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Arguments;
use std::path::PathBuf;

use super::Query;
use super::planner::{Planned, Planner};
use super::settings::Settings;
use crate::plan::{SavedFeed, Stored};
use crate::sql::{BoundQuery, Command};
use crate::stream::{
    Blueprint, CURRENT, Checkpoint, Follower, Identity, Keeper, Presentation, build,
};
use crate::{Error, Result, Statement};

/// The checkpoint that a statement would go on from, and what it must have in common with it.
pub(super) struct Resumption {
    /// A fault counts only if the statement turns out to be continuous.
    saved: Result<Option<Checkpoint>>,
    /// The folder, if its checkpoint was left unread as that of another statement.
    unread: Option<PathBuf>,
    /// Both are left empty if no checkpoint is kept.
    statement: String,
    context: RefCell<BTreeSet<String>>,
}

impl Resumption {
    pub fn new(statement: &Statement, settings: &Settings) -> Self {
        let folder = settings.checkpoint.as_deref();
        let statement = folder.map(|_| statement.normalised()).unwrap_or_default();
        let (saved, unread) = match folder {
            Some(folder) if Checkpoint::is_of_another(folder, &statement) => {
                (Ok(None), Some(folder.to_owned()))
            }
            Some(folder) => (Checkpoint::read(folder), None),
            None => (Ok(None), None),
        };
        Self { saved, unread, statement, context: RefCell::default() }
    }

    /// What the folder holds, now that the statement is known to be continuous.
    fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        let Some(folder) = &self.unread else { return self.saved.clone() };
        // The plan does not rest on one that was saved since, so `Keeper::claim` must refuse that.
        Ok(Checkpoint::read(folder)?.filter(|saved| !saved.is_of(&self.statement)))
    }

    fn own(&self) -> Option<&Checkpoint> {
        self.saved.as_ref().ok()?.as_ref().filter(|saved| saved.is_of(&self.statement))
    }

    /// It stays as it was, since a row that is taken back must give what it gave.
    pub fn now(&self) -> Option<i64> {
        self.own()?.now()
    }

    pub fn feeds(&self) -> &[SavedFeed] {
        self.own().map_or(&[], |saved| &saved.feeds)
    }

    /// Notes what a name in the statement stands for.
    pub fn rests_on(&self, fact: Arguments) {
        if !self.statement.is_empty() {
            self.context.borrow_mut().insert(fact.to_string());
        }
    }

    pub fn rests_on_stored(&self, stored: &Stored) {
        if !self.statement.is_empty()
            && let Ok(definition) = Statement::only(&stored.sql)
        {
            self.rests_on(format_args!("{}", definition.normalised()));
        }
    }
}

impl Planner {
    fn blueprint(&self, query: &BoundQuery) -> Result<Blueprint> {
        build(&query.plan, &query.columns, self.environment, self.settings.batch_rows, &self.run)
    }

    /// Refuses what a continuous `command` cannot do, and tells whether its result takes rows back.
    pub(super) fn vet_continuous(&self, command: &Command, query: &BoundQuery) -> Result<bool> {
        if let Some(folder) = &self.settings.checkpoint
            && self.reads_file(&folder.join(CURRENT).to_string_lossy())
        {
            return Err(Error::file(
                &folder.to_string_lossy(),
                "a checkpoint cannot be among the files that the query reads",
            ));
        }
        let what = match command {
            Command::Copy { path, .. } if self.reads_file(path) => {
                return Err(Error::file(
                    path,
                    "a continuous COPY cannot write a file that it reads",
                ));
            }
            Command::Query(_) | Command::Explain(_) | Command::Copy { .. } => {
                return Ok(self.blueprint(query)?.retracts());
            }
            Command::Analyze(_) => "EXPLAIN ANALYZE",
            Command::Insert { .. } => "INSERT",
            Command::SetVariable(_) => "SET VARIABLE",
            _ => "CREATE TABLE",
        };
        let hint = "a view may follow a table, and COPY writes its changes to a file".to_owned();
        Err(Error::unsupported(format!("{what} of a continuous query")).with_hint(hint))
    }

    fn follower(
        &self,
        planned: &Planned,
        blueprint: Blueprint,
        presentation: Presentation,
    ) -> Result<Follower> {
        let Resumption { statement, context, .. } = &self.resumption;
        let mut context = Vec::from_iter(context.borrow().iter().cloned());
        context.push(format!("time zone {}", self.environment.time_zone));
        let saved = self.resumption.checkpoint()?;
        let identity = Identity { statement: statement.clone(), context };
        let kept = saved.as_ref().and_then(Checkpoint::output);
        let file = self.export(planned)?.map(|export| export.appended(kept)).transpose()?;
        let keeper = match (&self.settings.checkpoint, presentation) {
            (None, _) => None,
            (Some(folder), Presentation::Changes) => {
                Some(Keeper::claim(folder, saved, identity, self.environment.now, &blueprint)?)
            }
            (Some(_), Presentation::Table { .. }) => {
                return Err(Error::unsupported("watching a query that has a checkpoint"));
            }
        };
        Follower::new(blueprint, presentation, file, keeper, self.settings.pace, &self.run)
    }
}

/// Makes sure of the types of the static files, which may take a new plan, and starts the query.
pub(super) fn follow(query: &mut Query, presentation: Presentation) -> Result<Follower> {
    if query.planner.spool_repeated_pipes()? {
        query.planned = query.planner.plan()?;
    }
    loop {
        let Query { planner, planned, .. } = &*query;
        let bound = planned
            .command()
            .query()
            .ok_or_else(|| Error::internal("there is no query to follow"))?;
        let blueprint = planner.blueprint(bound)?;
        if !(query.may_change_types() && planner.settle(false)?) {
            return planner.follower(planned, blueprint, presentation);
        }
        query.planned = planner.plan()?;
    }
}
