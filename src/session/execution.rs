//! One try at running a plan, as far as the first rows whose types are sure.
//!
//! No row may leave while its types could still change. So output is held back until the query
//! ends or has filled a small budget; in the second case the files are first checked to their ends.

use std::time::Instant;

use arrow::array::Array;

use super::context::Context;
use super::continuous;
use super::planned::Planned;
use super::replan::Outcome;
use super::views::Purpose;
use crate::catalog::Table;
use crate::data::{Batch, array_of};
use crate::dml::{self, Modified};
use crate::error::Replan;
use crate::exec::Profile;
use crate::io::copy::Export;
use crate::io::{Certainty, Needed};
use crate::pipeline::{Iter, Pipeline};
use crate::plan::Plan;
use crate::sql::{BoundQuery, Command, Modification};
use crate::stream::{Follower, Presentation};
use crate::{Error, ErrorKind, Result};

/// The most output that waits for its types to be sure.
const HELD_BACK_BYTES: usize = 2 << 20;

/// The rows that a statement has given so far, and what gives the others.
#[derive(Default)]
pub(super) struct Rows {
    pub held: Vec<Batch>,
    pub rest: Option<Iter<Batch>>,
    pub follower: Option<Follower>,
    /// The next version of the table that it changes.
    pub table: Option<Table>,
    pub changed_rows: Option<usize>,
}

impl Rows {
    /// A name in a plan may have line ends in it.
    fn of_lines(lines: Vec<String>) -> Self {
        let column = array_of(lines.iter().flat_map(|line| line.split('\n')).map(Some));
        Self { held: vec![Batch::new(vec![column.clone()], column.len())], ..Self::default() }
    }
}

pub(super) struct Execution<'a> {
    pub context: &'a Context,
    pub planned: &'a Planned,
    pub presentation: Presentation,
    /// It is false once the caller has been told the schema.
    pub may_change_types: bool,
}

impl Execution<'_> {
    pub fn start(&self) -> Result<Outcome<Rows>> {
        self.context.run.check()?;
        let command = self.planned.command();
        let purpose = match command {
            Command::Explain(_) => Purpose::Explain,
            _ => Purpose::Read { may_change_types: self.may_change_types },
        };
        if let Some(reason) = self.context.refresh_views(self.planned, purpose)? {
            return Ok(Outcome::Replan(reason));
        }
        if let Command::Explain(_) = command {
            let lines = [self.planned.explain(), self.context.views.report()].concat();
            return Ok(Outcome::Done(Rows::of_lines(lines)));
        }
        if let Command::Refresh { name, view, .. } = command {
            return self.context.refresh_named(name, view).map(|()| Outcome::Done(Rows::default()));
        }
        if let Command::Truncate { table, .. } = command {
            let changed_rows = Some(self.context.catalog.table(table)?.rows());
            return Ok(Outcome::Done(Rows { changed_rows, ..Rows::default() }));
        }
        // Rejects are found by a pass of their own.
        let passes = if self.context.stores_rejects() { 2 } else { 1 };
        if let Some(reason) = self.planned.mentions.pipes.to_copy(passes) {
            return Ok(Outcome::Replan(reason));
        }
        match command.query() {
            None => Ok(Outcome::Done(Rows::default())),
            Some(_) if self.planned.is_continuous => self.follow(),
            Some(query) => self.run(query),
        }
    }

    /// Reads the files through, if the types of the columns in use may still change.
    fn settle(&self) -> Result<Option<Replan>> {
        if self.may_change_types { self.context.settle(Needed::Scanned) } else { Ok(None) }
    }

    fn follow(&self) -> Result<Outcome<Rows>> {
        let Self { context, planned, presentation, may_change_types } = *self;
        Ok(match continuous::start(context, planned, presentation, may_change_types)? {
            Outcome::Done(follower) => {
                Outcome::Done(Rows { follower: Some(follower), ..Rows::default() })
            }
            Outcome::Replan(reason) => Outcome::Replan(reason),
        })
    }

    fn run(&self, query: &BoundQuery) -> Result<Outcome<Rows>> {
        let Self { context, planned, .. } = *self;
        if planned.has_result() {
            context.cache.mark_as_query();
        }
        let profile = planned.is_explain().then(|| Profile::of(&query.plan));
        let reads_a_pipe = !planned.mentions.pipes.is_empty();
        let measured = profile.clone().unwrap_or_default();
        let pipeline = context.compile(&query.plan, &query.columns, measured, reads_a_pipe)?;
        let export = planned.export(context)?;

        // A second try would leave a gap in a sequence.
        let is_only_try = reads_a_pipe
            || planned.advances_a_sequence
            || export.as_ref().is_some_and(|it| !it.can_start_over());
        let is_worth_trying = context.files.certainty() != Certainty::Doubtful;
        if (is_only_try || !is_worth_trying)
            && let Some(reason) = self.settle()?
        {
            return Ok(Outcome::Replan(reason));
        }

        let result = match (profile, export) {
            (Some(profile), _) => self.analyze(&query.plan, pipeline, &profile),
            (None, Some(export)) => self.write(pipeline, &export).map(|()| Rows::default()),
            _ if let Command::Modify(modification) = planned.command() => {
                self.modify(modification, pipeline)
            }
            (None, None) if planned.has_result() && !planned.advances_a_sequence => {
                self.hold_back(pipeline)
            }
            (None, None) => self.collect(pipeline),
        };
        let may_rest_on_a_guess = match &result {
            // A cluster has read all that it will before it gives a row.
            Ok(rows) => rows.rest.is_some() && !context.backend.is_cluster(),
            // A misfit, or an overflow or a failed cast that the true types might not cause.
            Err(error) => matches!(error.kind(), ErrorKind::File | ErrorKind::Value),
        };
        if may_rest_on_a_guess && let Some(reason) = self.settle()? {
            return Ok(Outcome::Replan(reason));
        }
        result.map(Outcome::Done)
    }

    /// Runs the plan to its end, for its measurements alone.
    fn analyze(&self, plan: &Plan, pipeline: Pipeline<Batch>, profile: &Profile) -> Result<Rows> {
        let start = Instant::now();
        let mut batches = pipeline.filter(|_| false).into_iter_in(&self.context.run);
        batches.try_for_each(|batch| batch.map(drop))?;
        Ok(Rows::of_lines(
            [profile.report(plan, start.elapsed()), self.context.views.report()].concat(),
        ))
    }

    fn write(&self, pipeline: Pipeline<Batch>, export: &Export) -> Result<()> {
        let Context { backend, files, run, .. } = self.context;
        backend.write(self.planned.command(), pipeline, export, &files.list(), run)
    }

    fn modify(&self, modification: &Modification, rows: Pipeline<Batch>) -> Result<Rows> {
        let context = self.context;
        let setting = dml::Setting {
            catalog: &context.catalog,
            table_memory: &context.state.table_memory,
            environment: context.environment,
            batch_rows: context.settings.batch_rows,
            run: &context.run,
        };
        let placed = |error: Error| match error.kind() {
            ErrorKind::Value if error.path().is_none() => error.at(context.statement.span()),
            _ => error,
        };
        let Modified { table, returned, changed_rows } =
            dml::modify(modification, rows, &setting).map_err(placed)?;
        let changed_rows = (!modification.is_alteration).then_some(changed_rows);
        Ok(Rows { held: returned, table: Some(table), changed_rows, ..Rows::default() })
    }

    /// Pulls all rows: for a variable, or before the sequence that they take from is committed.
    fn collect(&self, pipeline: Pipeline<Batch>) -> Result<Rows> {
        let run = &self.context.run;
        let mut memory = run.reserve("table");
        let mut held = Vec::new();
        for batch in pipeline.map(Batch::compact).into_iter_in(run) {
            memory.grow(held.push_mut(batch?).bytes())?;
        }
        Ok(Rows { held, ..Rows::default() })
    }

    /// Pulls rows while their types might change, up to the budget.
    fn hold_back(&self, pipeline: Pipeline<Batch>) -> Result<Rows> {
        let Context { files, run, settings, .. } = self.context;
        let budget = HELD_BACK_BYTES.min(settings.memory_limit / 8);
        let mut rest = pipeline.into_iter_in(run);
        let mut held = Vec::new();
        let mut bytes = 0;
        while bytes < budget && self.may_change_types && files.certainty() != Certainty::Sure {
            match rest.next().transpose()? {
                Some(batch) => bytes += held.push_mut(batch.compact()).bytes(),
                None => return Ok(Rows { held, ..Rows::default() }),
            }
        }
        Ok(Rows { held, rest: Some(rest), ..Rows::default() })
    }
}
