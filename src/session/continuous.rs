//! Checks, starts and drives a statement that follows a table.
//!
//! It is planned again whenever a column drifts or one of its other tables changes, and each plan
//! takes over the state of the last.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::context::Context;
use super::planned::Planned;
use super::replan::Outcome;
use super::state::RejectsOwner;
use super::views::Purpose;
use crate::catalog::Entry;
use crate::functions::Environment;
use crate::io::Needed;
use crate::pipeline::{guarded, with_deep_stack};
use crate::plan::Plan;
use crate::sql::{Command, Edit};
use crate::storage::Watch;
use crate::storage::version::checksum;
use crate::stream::{
    Blueprint, Delivery, Follower, Identity, Job, Presentation, Pulled, Setup, build,
};
use crate::{Error, Query, Result};

/// How soon a materialised view is read again if it depends on the time, or if a change to its
/// files might not show.
const DOUBTFUL_VIEW_PAUSE: Duration = Duration::from_secs(1);

fn blueprint(context: &Context, command: &Command) -> Result<Blueprint> {
    let query = command.query().ok_or_else(|| Error::internal("there is no query to follow"))?;
    let format_1_now = context.resumption.format_1_now();
    let now = format_1_now.unwrap_or(Environment::starting_now(context.environment.time_zone).now);
    let setup = Setup {
        environment: Environment { now, ..context.environment },
        batch_rows: context.settings.batch_rows,
        default_lateness: format_1_now.map(|_| 0),
        run: &context.run,
    };
    build(&query.plan, &query.columns, setup)
}

/// Refuses what a continuous `command` cannot do.
pub(super) fn vet(context: &Context, command: &Command) -> Result<Blueprint> {
    let what = match command {
        Command::Query(_) | Command::Explain(_) | Command::Copy { .. } => {
            let blueprint = blueprint(context, command)?;
            return refuse_loops(context, command, &blueprint).map(|()| blueprint);
        }
        Command::Analyze(_) => "EXPLAIN ANALYZE",
        Command::SetVariable(_) => "SET VARIABLE",
        _ if command.edits().iter().any(|edit| matches!(edit, Edit::Create(_))) => "CREATE TABLE",
        Command::Modify(modification) if modification.row_number.is_none() => "INSERT",
        _ => "a change to a table by the rows",
    };
    let hint = "a view may follow a table, and COPY writes its changes to a file".to_owned();
    Err(Error::unsupported(format!("{what} of a continuous query")).with_hint(hint))
}

/// A query that read what it writes would never end.
fn refuse_loops(context: &Context, command: &Command, blueprint: &Blueprint) -> Result<()> {
    if let Some(place) = context.resumption.place()?
        && context.files.include(&place.to_string_lossy())
    {
        let folder = place.parent().unwrap_or(place).to_string_lossy();
        return Err(Error::file(
            &folder,
            "a checkpoint cannot be among the files that the query reads",
        ));
    }
    let target = if let Command::Copy { path, .. } = command { Some(path.as_str()) } else { None };
    let rejects = blueprint.rejects.iter().map(|rejects| &*rejects.path);
    match target.into_iter().chain(rejects).find(|path| context.files.include(path)) {
        Some(path) => {
            Err(Error::file(path, "a continuous query cannot write a file that it reads"))
        }
        None => Ok(()),
    }
}

/// A continuous query cannot start over, so the types of its other tables are made sure of first,
/// and a pipe among those is copied.
fn prepare(
    context: &Context,
    planned: &Planned,
    may_change_types: bool,
) -> Result<Outcome<(Job, Identity)>> {
    let Context { files, environment, resumption, state, run, .. } = context;
    if let Some(reason) = planned.mentions.pipes.to_copy(2) {
        return Ok(Outcome::Replan(reason));
    }
    if let Some(reason) = context.refresh_views(planned, Purpose::Read { may_change_types })? {
        return Ok(Outcome::Replan(reason));
    }
    let list = files.list().clone();
    let tables = list.into_iter().filter(|table| {
        table.source.growing().is_none() && !table.paths.iter().any(|path| state.was_a_pipe(path))
    });
    let tables = tables.map(|table| (table.storage.clone(), table.watched_paths()));
    let tables = Watch::new(tables.collect(), run)?;
    let tables = tables.with_probe(probe(context, planned)?);
    if let Some(query) = planned.command().query() {
        files.add_scans_of(&query.plan, *environment)?;
    }
    if may_change_types && let Some(reason) = context.settle(Needed::Scanned)? {
        return Ok(Outcome::Replan(reason));
    }
    let blueprint = blueprint(context, planned.command())?;
    let identity = resumption.identity(meaning_of(planned, &blueprint), environment.time_zone);
    let job =
        Job { blueprint, export: planned.export(context)?, tables, shared_rejects: Vec::new() };
    Ok(Outcome::Done((job, identity)))
}

/// What tells of the changes that watching the files from now on would not show.
fn probe(context: &Context, planned: &Planned) -> Result<impl Fn() -> Result<bool> + use<>> {
    let Context { state, views, files, run, .. } = context;
    let mut is_in_doubt = views.has_unsteady();
    for files in files.list().iter() {
        is_in_doubt |= files.may_be_outdated(run)?;
    }
    let second_look = is_in_doubt.then(|| Instant::now() + DOUBTFUL_VIEW_PAUSE);
    let state = state.clone();
    let read = [planned.mentions.stored_tables.clone(), views.stored_tables()].concat();
    let definitions = views.definitions();
    Ok(move || {
        let is_due = second_look.is_some_and(|time| time < Instant::now());
        if is_due || read.is_empty() && definitions.is_empty() {
            return Ok(is_due);
        }
        let latest = state.catalog.snapshot()?;
        let is_same = |(name, table): &_| latest.table(name).is_ok_and(|it| Arc::ptr_eq(it, table));
        let is_defined_so = |(name, sql): &(_, Arc<str>)| matches!(latest.relation(name), Ok(Entry::View(view)) if view.sql == *sql);
        Ok(!read.iter().all(is_same) || !definitions.iter().all(is_defined_so))
    })
}

/// The options of a COPY count too, since rows with others would not suit its file.
fn meaning_of(planned: &Planned, blueprint: &Blueprint) -> u32 {
    let Command::Copy { options, .. } = planned.command() else { return blueprint.meaning };
    let options = options.iter().filter(|option| !option.name.starts_with("overwrite"));
    let mut options = Vec::from_iter(options.map(|it| format!("{} {:?}", it.name, it.value)));
    options.sort();
    checksum(format!("{} {options:?}", blueprint.meaning).as_bytes())
}

pub(super) fn start(
    context: &Context,
    planned: &Planned,
    presentation: Presentation,
    may_change_types: bool,
) -> Result<Outcome<Follower>> {
    let (mut job, identity) = match prepare(context, planned, may_change_types)? {
        Outcome::Done(prepared) => prepared,
        Outcome::Replan(reason) => return Ok(Outcome::Replan(reason)),
    };
    if context.settings.checkpoint.is_some() && matches!(presentation, Presentation::Table { .. }) {
        return Err(Error::unsupported("watching a query that has a checkpoint"));
    }
    job.shared_rejects = shared_rejects(context, planned)?;
    let keeper = context.resumption.claim(identity, &context.state)?;
    Follower::new(job, presentation, keeper, context.settings.pace, &context.run).map(Outcome::Done)
}

/// The rejects files that an earlier COPY of the session writes for this query too, as when both
/// read one view. A reader skips the same records whichever columns are used.
fn shared_rejects(context: &Context, planned: &Planned) -> Result<Vec<String>> {
    let command = planned.command();
    let target = if let Command::Copy { path, .. } = command { Some(path.clone()) } else { None };
    let drops_late_rows =
        |node: &Plan| matches!(node, Plan::TimeWindow(it) if it.lateness.is_some());
    let has_late_rows =
        command.query().is_some_and(|query| query.plan.nodes().any(drops_late_rows));
    let mut shared = Vec::new();
    if context.settings.checkpoint.is_none() && (target.is_none() || !planned.is_endless) {
        return Ok(shared);
    }
    for table in context.files.list().iter() {
        let Some(rejects) = table.source.growing().and_then(|it| it.rejects()) else { continue };
        let own = RejectsOwner { target: target.clone(), paths: table.paths.clone() };
        let mut owners = context.state.claimed_rejects.lock();
        let owner = owners.entry(rejects.path.to_string()).or_insert(own);
        if owner.target == target {
            continue;
        }
        if has_late_rows || owner.paths != table.paths {
            let cause = "another query writes its rejects there, and this one has others";
            let hint = "have this query follow its files with a rejects file of its own";
            return Err(Error::file(&rejects.path, cause).with_hint(hint.to_owned()));
        }
        shared.push(rejects.path.to_string());
    }
    Ok(shared)
}

/// A continuous query that has started.
pub(super) struct Running {
    /// With its latest plan.
    pub query: Query,
    /// `None` only while it is dropped.
    follower: Option<Follower>,
}

impl Running {
    pub fn new(query: Query, follower: Follower) -> Self {
        Self { query, follower: Some(follower) }
    }

    /// Waits for the next micro-batch. `None` at the end.
    pub fn pull(&mut self) -> Result<Option<Delivery>> {
        let Self { query, follower: Some(follower) } = self else { return Ok(None) };
        let cancel = query.context.run.cancel.clone();
        let pull = || {
            loop {
                match follower.pull()? {
                    Pulled::Rows(delivery) => return Ok(Some(delivery)),
                    Pulled::End => return Ok(None),
                    Pulled::Stale => replan(query, follower)?,
                }
            }
        };
        let pulled = with_deep_stack(|| cancel.watching(pull));
        // If this fails too, the next run finds what was left, and drops it.
        pulled.inspect_err(|_| _ = follower.roll_back())
    }

    pub fn checkpoint(&mut self) -> Result<()> {
        self.follower.iter_mut().try_for_each(|follower| guarded(|| follower.checkpoint()))
    }

    pub fn notes(&self) -> Vec<String> {
        self.follower.iter().flat_map(Follower::notes).collect()
    }
}

fn replan(query: &mut Query, follower: &mut Follower) -> Result<()> {
    let context = &mut query.context;
    context.files.refresh();
    context.views.forget();
    let latest = context.state.catalog.snapshot()?;
    context.catalog = context.catalog.with_tables_of(&latest).into();
    let context = &*context;
    let (planned, (job, identity)) =
        context.drive(None, |planned| prepare(context, planned, true))?;
    query.planned = planned;
    follower.replan(job, identity)
}

impl Drop for Running {
    fn drop(&mut self) {
        let deep = self.follower.take();
        with_deep_stack(|| drop(deep));
    }
}
