//! Makes one plan of a statement: binds it, optimises it, and checks that it can be run.
//!
//! The planner has what stays the same however often the statement is [planned
//! again](super::replan).

use std::sync::Arc;

use super::files::{FileCall, StatementFiles};
use super::lookup::Lookup;
use super::overrides::Overrides;
use super::planned::Planned;
use super::resumption::Resumption;
use super::settings::Settings;
use super::state::State;
use super::{Session, hints};
use crate::data::Batch;
use crate::exec::{Profile, compile};
use crate::functions::Environment;
use crate::io::copy::Export;
use crate::io::follow::Following;
use crate::io::{FileSource, ReadContext};
use crate::optimizer::{decorrelate, optimize, optimize_continuous};
use crate::pipeline::{Pipeline, Run, guarded};
use crate::plan::{Column, Plan};
use crate::sql::{BoundStatement, Command, bind};
use crate::stages::{self, Driver, Setup, Sizes};
use crate::storage::Storage;
use crate::{Error, Result, Statement};

pub(super) struct Planner {
    pub state: Arc<State>,
    pub overrides: Overrides,
    pub statement: Statement,
    pub settings: Settings,
    pub environment: Environment,
    pub run: Run,
    pub files: StatementFiles,
    pub resumption: Resumption,
    /// Set if a cluster does the work.
    pub driver: Option<Driver>,
}

impl Planner {
    pub fn new(session: &Session, statement: Statement) -> Self {
        let Session { state, overrides } = session.clone();
        let mut settings = state.settings.lock().clone();
        settings.memory_limit = overrides.memory_limit.unwrap_or(settings.memory_limit);
        settings.checkpoint.take_if(|_| overrides.policy.is_some());
        let resumption = Resumption::new(&statement, &settings);

        let mut environment = Environment::starting_now(settings.time_zone);
        environment.now = resumption.now().unwrap_or(environment.now);
        environment.memory_limit = settings.memory_limit;
        let mut run = settings.new_run(state.table_memory.used());
        run.cancel = overrides.cancel.child_within(overrides.timeout);

        let driver = overrides.cluster.clone().map(|cluster| {
            let sizes = Sizes {
                parallelism: cluster.parallelism().max(1),
                split_bytes: settings.split_bytes as u64,
                broadcast_bytes: settings.broadcast_bytes,
            };
            let setup = Setup::new(&environment, settings.spill_threshold, settings.batch_rows);
            Driver::new(cluster, sizes, setup)
        });
        let files = StatementFiles::default();
        Self { state, overrides, statement, settings, environment, run, files, resumption, driver }
    }

    /// The plan for the types that the files seem to have now.
    pub fn plan_as_guessed(&self) -> Result<Planned> {
        guarded(|| {
            self.run.reserve("the statement's text").grow(self.statement.planning_bytes())?;
            let lookup = Lookup::new(self);
            let BoundStatement { mut command, unsettled } =
                bind(&self.statement, lookup.as_context(), &self.environment)?;
            if let Some(query) = command.query_mut() {
                query.plan = self.runnable(query.plan.take(), &query.columns)?;
            }
            let mut planned = Planned::new(command, &unsettled, lookup.into_mentions());
            planned.stages = self.stages(planned.command())?;
            if planned.is_continuous {
                planned.retracts = self.vet_continuous(planned.command())?;
            }
            match self.export(&planned)? {
                Some(export) if planned.is_continuous => drop(export.appended(None)?),
                Some(export) if self.driver.is_some() => export.check_for_parts()?,
                _ => {}
            }
            Ok(planned)
        })
    }

    pub fn runnable(&self, plan: Plan, output: &[Column]) -> Result<Plan> {
        let plan = decorrelate(plan)?;
        let Settings { optimizes, memory_limit, .. } = self.settings;
        Ok(match optimizes {
            _ if plan.is_continuous() => optimize_continuous(plan, output, &self.environment),
            true => optimize(plan, output, &self.environment, memory_limit),
            false => plan,
        })
    }

    /// On a cluster, the stages of `command` as text. It fails for what a cluster cannot do.
    fn stages(&self, command: &Command) -> Result<Option<Vec<String>>> {
        let Some((driver, query)) = self.driver.as_ref().zip(command.query()) else {
            return Ok(None);
        };
        match command {
            Command::Analyze(_) => Err(Error::unsupported("EXPLAIN ANALYZE on a cluster")),
            _ => driver.explain(&query.plan, &query.columns, &self.files.list()).map(Some),
        }
    }

    /// What the statement writes, if it is a COPY to a file.
    pub fn export(&self, planned: &Planned) -> Result<Option<Export>> {
        let Command::Copy { path, options, .. } = planned.command() else { return Ok(None) };
        let export = Export::new(path, options, planned.fields(), self.environment)?;
        Ok(Some(export.marking(planned.unsettled.clone())))
    }

    pub fn compile(
        &self,
        plan: &Plan,
        output: &[Column],
        profile: Profile,
        reads_a_pipe: bool,
    ) -> Result<Pipeline<Batch>> {
        if let Some(driver) = &self.driver {
            return driver.rows(plan, output, &self.files.list());
        }
        let progress = self.run.progress.clone();
        progress.start_over(reads_a_pipe);
        compile(plan, output, self.environment, self.settings.batch_rows, profile, progress)
    }

    /// Where the paths in the statement lead.
    pub fn storage(&self) -> &Storage {
        self.overrides.policy.as_ref().map_or(Storage::unrestricted(), |policy| &policy.storage)
    }

    pub fn open_files(&self, storage: &Storage, call: FileCall) -> Result<Arc<dyn FileSource>> {
        if self.driver.is_some() {
            stages::check_reader(storage, call.reader, call.options)?;
        }
        let context = ReadContext {
            environment: self.environment,
            storage,
            temp_dir: &self.settings.temp_dir,
            run: &self.run,
            encoding: self.settings.encoding,
        };
        let following = Following {
            once: self.settings.pace.once,
            is_checkpointed: self.settings.checkpoint.is_some(),
            number: 0,
            saved: self.resumption.feeds(),
        };
        self.files.open(call, context, following, &self.state)
    }

    /// `error` as the user sees it. A cancel or a timeout comes first, whatever error it caused on
    /// its way up.
    pub fn explained(&self, error: Error) -> Error {
        let error = self.run.check().err().unwrap_or(error);
        self.statement.annotate(hints::explained(error, &self.files.list()))
    }
}
