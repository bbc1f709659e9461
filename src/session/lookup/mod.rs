//! Answers the binder's questions from the session, and notes what the statement rests on.
//!
//! The binder asks about `names`, opens `files`, and has a `runner` compute what shapes a plan.

mod files;
mod names;
mod runner;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use crate::Result;
use crate::catalog::{Snapshot, Table};
use crate::error::Replan;
use crate::io::Tracker;
use crate::plan::{Expr, Plan, TableSource};
use crate::session::context::Context;
use crate::session::pipes::PipeMentions;
use crate::session::policy::Closed;
use crate::session::query_plan::PlannedTable;
use crate::sql::objects::{FullName, Stored};
use crate::sql::{Authority, BindContext};

pub(super) type StoredTable = (FullName, Arc<Table>);

/// What a binding of a statement asked for, beyond what its plan shows.
#[derive(Default)]
pub(super) struct Mentions {
    pub tables: Vec<(String, Arc<dyn TableSource>)>,
    /// Every table and view that was read by its name.
    pub relations: Vec<FullName>,
    /// The version of each table of a database.
    pub stored_tables: Vec<StoredTable>,
    /// The materialised views whose queries it has in the place of their rows, the innermost first.
    pub stale_views: Vec<FullName>,
    pub views: Vec<(String, Stored)>,
    pub macros: Vec<(String, Stored)>,
    /// The plans that had to be run for it.
    pub plans: Vec<Plan>,
    /// Expressions with a parameter that has no value.
    pub open: Vec<Expr>,
    pub pipes: PipeMentions,
}

/// Serves one binding of a statement.
pub(super) struct Lookup<'a> {
    context: &'a Context,
    catalog: Arc<Snapshot>,
    mentions: RefCell<Mentions>,
    /// Those of the materialised views that are being bound, the innermost last.
    trackers: RefCell<Vec<Arc<Tracker>>>,
    authority: Cell<Authority>,
}

/// Stops the binder, if there is a `reason` to plan again.
fn stop_for(reason: Option<Replan>) -> Result<()> {
    reason.map_or(Ok(()), |reason| Err(reason.into()))
}

impl<'a> Lookup<'a> {
    pub fn new(context: &'a Context) -> Self {
        let catalog = context.catalog.clone();
        Self {
            context,
            catalog,
            mentions: RefCell::default(),
            trackers: RefCell::default(),
            authority: Cell::new(Authority::Statement),
        }
    }

    /// For the query of the materialised view that has this `tracker`. The statement has
    /// already been allowed to read it.
    pub fn within_view(context: &'a Context, tracker: Arc<Tracker>) -> Self {
        let authority = Cell::new(Authority::RuledTable);
        Self { trackers: vec![tracker].into(), authority, ..Self::new(context) }
    }

    pub fn as_context(&self) -> BindContext<'_> {
        BindContext { names: self, files: self, runner: self }
    }

    pub fn into_mentions(self) -> Mentions {
        self.mentions.into_inner()
    }

    /// What the SQL that is being bound may not read.
    fn closed(&self) -> Result<Option<&Closed>> {
        match self.authority.get() {
            Authority::Statement => self.context.closed(),
            Authority::RuledTable | Authority::Rule => Ok(None),
        }
    }

    /// The tables as a plan saw them. A stranger may have made it, so rules see their own types.
    fn planned_tables(&self) -> &[PlannedTable] {
        let is_the_rules_own =
            self.authority.get() != Authority::Statement && self.context.is_ruled();
        if is_the_rules_own { &[] } else { &self.context.overrides.planned_tables }
    }

    fn mention(&self, name: &str, source: &Arc<dyn TableSource>) {
        self.mentions.borrow_mut().tables.push((name.to_owned(), source.clone()));
    }
}
