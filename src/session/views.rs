//! The materialised views that one statement reads.
//!
//! Such a view is first bound as any view is, which gives its columns and does no work. When the
//! statement is to run, each is brought up to date, and the statement is planned again over the
//! rows that it has kept. Wherever that is not done or fails, the statement has the view's own
//! query, and so gives just the rows or the error that the query does.

use std::cell::{Ref, RefCell};
use std::sync::Arc;

use super::context::Context;
use super::lookup::{Lookup, StoredTable};
use super::planned::Planned;
use super::replan::Outcome;
use crate::error::Replan;
use crate::exec::Compiler;
use crate::io::{Certainty, Needed, OpenFiles, Tracker};
use crate::optimizer::{lower, optimize_for_keeping};
use crate::pipeline::guarded;
use crate::plan::{Plan, Scan, TablePiece};
use crate::sql::objects::{FullName, Stored};
use crate::sql::{BoundQuery, Command, bind_view};
use crate::views::{Home, Inputs, KeptRows, Refreshed, Stage, Store, refresh, report, stages_of};
use crate::{Error, ErrorKind, Result};

#[derive(Default)]
pub(super) struct StatementViews(RefCell<Vec<View>>);

struct View {
    name: FullName,
    definition: Stored,
    tracker: Arc<Tracker>,
    /// `None` once the statement has no more to do to it.
    store: Option<Store>,
    /// Set if it is up to date.
    rows: Option<Arc<KeptRows>>,
    stored_tables: Vec<StoredTable>,
    /// For EXPLAIN.
    report: Vec<String>,
}

/// What stands for a view in a plan.
pub(super) enum Standing {
    Rows(Arc<KeptRows>),
    /// Its query, which is yet to be run, and whose files are tracked so.
    Stale(Arc<Tracker>),
    /// Its query, for good.
    Query,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// With `may_change_types` false, the columns must stay as they were first bound.
    Read { may_change_types: bool },
    /// The statement is about the view itself, and fails if that cannot be kept.
    Refresh,
    /// Nothing is computed.
    Explain,
}

impl StatementViews {
    fn with<T>(&self, name: &FullName, use_it: impl FnOnce(&mut View) -> T) -> Option<T> {
        self.0.borrow_mut().iter_mut().find(|view| view.name == *name).map(use_it)
    }

    /// Has the next plan see each view as it is by now.
    pub fn forget(&self) {
        self.0.borrow_mut().clear();
    }

    /// Has the statement read the view that has this `tracker` by its query alone.
    pub fn keep_nothing(&self, tracker: &Arc<Tracker>) {
        let mut views = self.0.borrow_mut();
        let own = views.iter_mut().filter(|view| Arc::ptr_eq(&view.tracker, tracker));
        own.for_each(|view| view.store = None);
    }

    pub fn report(&self) -> Vec<String> {
        self.0.borrow().iter().rev().flat_map(|view| view.report.clone()).collect()
    }

    /// The name of each, and the statement that created it.
    pub fn definitions(&self) -> Vec<(FullName, Arc<str>)> {
        self.0
            .borrow()
            .iter()
            .map(|view| (view.name.clone(), view.definition.sql.clone()))
            .collect()
    }

    pub fn stored_tables(&self) -> Vec<StoredTable> {
        self.0.borrow().iter().flat_map(|view| view.stored_tables.clone()).collect()
    }

    /// Whether some view may change while its tables stay as they are.
    pub fn has_unsteady(&self) -> bool {
        self.0.borrow().iter().flat_map(|view| &view.rows).any(|rows| !rows.is_steady())
    }
}

impl Context {
    pub fn standing_of(&self, name: &FullName, definition: &Stored) -> Standing {
        if self.backend.is_cluster() {
            return Standing::Query;
        }
        let known = self.views.with(name, |view| match (&view.rows, &view.store) {
            (Some(rows), _) => Standing::Rows(rows.clone()),
            (None, Some(_)) => Standing::Stale(view.tracker.clone()),
            (None, None) => Standing::Query,
        });
        known.unwrap_or_else(|| {
            let home = self.catalog.view_folder(name);
            let home = home.map(|(folder, is_writable)| Home { folder, is_writable });
            let (store, ledger) = Store::open(home, self.state.kept_views.get(name));
            let tracker = Arc::new(Tracker::new(ledger));
            self.views.0.borrow_mut().push(View {
                name: name.clone(),
                definition: definition.clone(),
                tracker: tracker.clone(),
                store: Some(store),
                rows: None,
                stored_tables: Vec::new(),
                report: Vec::new(),
            });
            Standing::Stale(tracker)
        })
    }

    /// Brings the views of `planned` up to date. If there are any, it must be planned again.
    pub fn refresh_views(&self, planned: &Planned, purpose: Purpose) -> Result<Option<Replan>> {
        let is_a_scan = |node: &Plan| matches!(node, Plan::Scan(_) | Plan::Recursive(_));
        // DESCRIBE, for one, needs only the columns.
        let reads_rows = planned.command().query().is_some_and(|it| it.plan.nodes().any(is_a_scan));
        let stale = if reads_rows { &planned.mentions.stale_views[..] } else { &[] };
        self.refresh_each(stale, purpose)
    }

    /// For CREATE MATERIALIZED VIEW and REFRESH.
    pub fn refresh_named(&self, name: &FullName, definition: &Stored) -> Result<()> {
        self.standing_of(name, definition);
        self.refresh_view(name, Purpose::Refresh)
    }

    pub fn refresh_each(&self, stale: &[FullName], purpose: Purpose) -> Result<Option<Replan>> {
        stale.iter().try_for_each(|name| self.refresh_view(name, purpose))?;
        Ok((!stale.is_empty()).then_some(Replan::ViewsRefreshed))
    }

    fn refresh_view(&self, name: &FullName, purpose: Purpose) -> Result<()> {
        let take = |view: &mut View| {
            Some((view.store.take()?, view.definition.clone(), view.tracker.clone()))
        };
        let Some((store, definition, tracker)) = self.views.with(name, take).flatten() else {
            return Ok(());
        };
        let refresh = Refresh { context: self, name, definition, store, tracker, purpose };
        let outcome = self.run.cancel.watching(|| refresh.until_done());
        self.files.forget_scans();
        match outcome {
            Ok(true) => return Ok(()),
            Err(error) if purpose == Purpose::Refresh => return Err(error),
            Err(error) if error.kind() == ErrorKind::Internal => return Err(error),
            _ => self.run.check()?,
        }
        // The query starts from its own guesses, as it would in any other statement.
        self.files.close_those_of(&refresh.tracker);
        Ok(())
    }
}

/// The work on one view.
struct Refresh<'a> {
    context: &'a Context,
    name: &'a FullName,
    definition: Stored,
    store: Store,
    tracker: Arc<Tracker>,
    purpose: Purpose,
}

impl Refresh<'_> {
    /// Tells whether the view now has its rows.
    fn until_done(&self) -> Result<bool> {
        let plan = || guarded(|| self.plan());
        let step = |planned: &Planned| guarded(|| self.attempt(planned));
        let (_, has_rows) = self.context.until_done(None, plan, step)?;
        Ok(has_rows)
    }

    fn plan(&self) -> Result<Planned> {
        let Context { files, environment, settings, .. } = self.context;
        files.forget_scans();
        let lookup = Lookup::within_view(self.context, self.tracker.clone());
        let mut bound = bind_view(self.name, &self.definition, lookup.as_context(), environment)?;
        if let Some(BoundQuery { plan, columns }) = bound.command.query_mut() {
            let whole = lower(plan.take())?;
            *plan = optimize_for_keeping(whole, columns, environment, settings.memory_limit);
        }
        Ok(Planned::new(bound, lookup.into_mentions()))
    }

    fn attempt(&self, planned: &Planned) -> Result<Outcome<bool>> {
        let context = self.context;
        let Command::Query(query) = planned.command() else {
            return Err(Error::internal("a view is no query"));
        };
        if let Some(reason) = why_not_kept(planned) {
            self.set_report(vec![format!(
                "materialised view {} keeps nothing: {reason}",
                self.name.table
            )]);
            return Ok(Outcome::Done(false));
        }
        if let Some(reason) = context.refresh_views(planned, self.purpose)? {
            return Ok(Outcome::Replan(reason));
        }
        let has_pieces = |scan: &Scan| match self.files_of(scan) {
            Some(files) => files.tracking.as_ref().is_some_and(|it| !it.listing.is_empty()),
            None => scan.source.clone().into_pieces(&[]).is_some(),
        };
        let stages = stages_of(query.plan.clone(), &query.columns, &has_pieces)?;
        if self.purpose == Purpose::Explain {
            self.set_report(report(&self.name.table, &stages, None));
            return Ok(Outcome::Done(self.set_rows(planned, KeptRows::unread(&stages))));
        }
        context.files.add_scans_of(&query.plan, context.environment)?;
        if context.files.certainty() == Certainty::Doubtful
            && let Some(reason) = self.settle()?
        {
            return Ok(Outcome::Replan(reason));
        }
        let refreshed = match self.run(&stages)? {
            Outcome::Done(refreshed) => refreshed,
            Outcome::Replan(reason) => return Ok(Outcome::Replan(reason)),
        };
        self.commit()?;
        self.set_report(report(&self.name.table, &stages, Some(&refreshed)));
        Ok(Outcome::Done(self.set_rows(planned, refreshed.rows)))
    }

    fn settle(&self) -> Result<Option<Replan>> {
        match self.purpose {
            Purpose::Read { may_change_types: false } => Ok(None),
            _ => self.context.settle(Needed::Scanned),
        }
    }

    /// Runs `stages`, and again after each failure that may not be the query's own.
    fn run(&self, stages: &[Stage]) -> Result<Outcome<Refreshed>> {
        let Context { environment, settings, run, .. } = self.context;
        let inputs = Inputs {
            pieces_of: &|scan| self.pieces_of(scan),
            environment: *environment,
            batch_rows: settings.batch_rows,
            run,
        };
        loop {
            run.progress.start_over(false);
            match refresh(stages, &self.store, &inputs) {
                Ok(_) if self.has_remarks_on_a_part()? && self.tracker.stop_cutting() => {}
                Ok(refreshed) => return Ok(Outcome::Done(refreshed)),
                Err(_) if self.store.forget_damage() => {}
                Err(error) if matches!(error.kind(), ErrorKind::File | ErrorKind::Value) => {
                    let uncut_files = self.tracker.uncut_files();
                    if let Some(reason) = self.settle()? {
                        return Ok(Outcome::Replan(reason));
                    }
                    self.tracker.stop_cutting();
                    if self.tracker.uncut_files() == uncut_files {
                        return Err(error);
                    }
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn has_remarks_on_a_part(&self) -> Result<bool> {
        let Context { files, run, .. } = self.context;
        let has_any = |files: &mut OpenFiles| {
            Ok(files.tracked(run).is_some_and(|tracked| tracked.has_remarks_on_a_part()))
        };
        Ok(files.each_of(&self.tracker, has_any)?.contains(&true))
    }

    fn files_of(&self, scan: &Scan) -> Option<Ref<'_, OpenFiles>> {
        let list = self.context.files.list();
        Ref::filter_map(list, |all| all.iter().find(|it| it.is_source_of(&scan.source))).ok()
    }

    fn pieces_of(&self, scan: &Scan) -> Result<Vec<TablePiece>> {
        let Context { environment, run, .. } = self.context;
        let (request, _) =
            Compiler::new(*environment, 1).scan_request(scan, &Default::default())?;
        match self.files_of(scan) {
            Some(files) => files.tracked(run).map_or(Ok(Vec::new()), |it| it.pieces(&request)),
            None => Ok(scan.source.clone().into_pieces(&request.columns).unwrap_or_default()),
        }
    }

    fn commit(&self) -> Result<()> {
        let Context { files, state, run, .. } = self.context;
        files.each_of(&self.tracker, |files| files.retire(run))?;
        let (ledger, is_news) = self.tracker.take_ledger();
        match self.store.commit(ledger, is_news, run) {
            Ok(for_the_session) => state.kept_views.set(self.name, for_the_session),
            // The rows are right all the same.
            Err(_) if self.purpose != Purpose::Refresh => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn set_report(&self, lines: Vec<String>) {
        self.context.views.with(self.name, |view| view.report = lines);
    }

    fn set_rows(&self, planned: &Planned, rows: KeptRows) -> bool {
        let set = |view: &mut View| {
            view.rows = Some(rows.with_unsettled(planned.unsettled_columns.clone()).into());
            view.stored_tables.clone_from(&planned.mentions.stored_tables);
        };
        self.context.views.with(self.name, set).is_some()
    }
}

fn why_not_kept(planned: &Planned) -> Option<&'static str> {
    match planned {
        _ if planned.is_continuous => Some("it follows a table"),
        _ if planned.advances_a_sequence => Some("it advances a sequence"),
        _ if !planned.mentions.pipes.is_empty() => Some("it reads a pipe"),
        _ => None,
    }
}
