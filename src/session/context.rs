//! What stays the same for one statement, however often it is [planned again](super::replan).

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use super::backend::Backend;
use super::discretion::Discretion;
use super::files::{FileCall, StatementFiles};
use super::overrides::Overrides;
use super::policy::{Closed, Policy};
use super::resumption::Resumption;
use super::settings::Settings;
use super::state::State;
use super::views::StatementViews;
use super::{Session, hints};
use crate::catalog::Snapshot;
use crate::data::Batch;
use crate::error::Replan;
use crate::exec::{Observers, Profile};
use crate::functions::Environment;
use crate::io::follow::{self, Following};
use crate::io::{CacheUse, FileSource, Needed, ReadContext};
use crate::optimizer::{lower, optimize, optimize_continuous, without_barriers};
use crate::pipeline::{Pipeline, Run};
use crate::plan::{Column, Plan};
use crate::storage::{Reach, Storage, Terms};
use crate::{Error, Result, Statement, cluster};

pub(super) struct Context {
    pub state: Arc<State>,
    /// The names as they were when the statement came, which a continuous query keeps but for its
    /// tables. For one that writes, as they were when its turn came.
    pub catalog: Arc<Snapshot>,
    pub overrides: Overrides,
    pub statement: Statement,
    pub settings: Settings,
    pub environment: Environment,
    pub run: Run,
    /// Where the paths in the statement lead.
    pub storage: Storage,
    /// And those that the program has chosen, to which no policy applies.
    pub program_storage: Storage,
    pub files: StatementFiles,
    pub views: StatementViews,
    pub cache: Arc<CacheUse>,
    pub resumption: Resumption,
    pub backend: Backend,
    pub discretion: RefCell<Discretion>,
    closed: OnceCell<Closed>,
    /// Whether its plans are to have their [lineage](super::Lineage).
    pub traces_lineage: bool,
}

impl Context {
    pub fn new(session: &Session, statement: Statement) -> Result<Self> {
        let Session { state, overrides } = session.clone();
        let mut settings = state.settings.lock().clone();
        let catalog = state.catalog.snapshot()?;
        let table_bytes = state.table_memory.used() + catalog.variable_bytes();
        let beside_tables = settings.memory_limit.saturating_sub(table_bytes);
        state.column_cache.set_limits(settings.column_cache_bytes(), beside_tables);
        let cache = CacheUse::new(&state.column_cache, overrides.has_followers);
        settings.memory_limit = overrides.memory_limit.unwrap_or(settings.memory_limit);
        settings.time_zone = overrides.time_zone.unwrap_or(settings.time_zone);
        settings.checkpoint.take_if(|_| overrides.policy.is_some());
        let resumption = Resumption::new(&statement, &settings);

        let mut environment = Environment::starting_now(settings.time_zone);
        environment.memory_limit = settings.memory_limit;
        let mut run = settings.new_run(table_bytes, &state.column_cache);
        run.cancel = overrides.cancel.child_within(overrides.timeout);

        let backend = Backend::new(overrides.cluster.clone(), &settings, environment);
        let terms = Terms {
            temp_dir: settings.temp_dir.clone(),
            cancel: run.cancel.clone(),
            memory_limit: settings.memory_limit,
            #[cfg(feature = "urls")]
            network: settings.network.clone(),
        };
        let program_storage = Storage::new(Reach::everywhere(), terms.clone());
        let storage = match &overrides.policy {
            Some(policy) => Storage::new(policy.reach.clone(), terms),
            None => program_storage.clone(),
        };
        let files = StatementFiles::default();
        Ok(Self {
            state,
            catalog,
            overrides,
            statement,
            settings,
            environment,
            run,
            storage,
            program_storage,
            files,
            views: StatementViews::default(),
            cache,
            resumption,
            backend,
            discretion: RefCell::default(),
            closed: OnceCell::new(),
            traces_lineage: false,
        })
    }

    /// The policy, if it has rules for any table.
    pub fn ruling_policy(&self) -> Option<&Policy> {
        self.overrides.policy.as_ref().filter(|policy| policy.has_rules())
    }

    /// Whether it has read a table that has rules.
    pub fn is_ruled(&self) -> bool {
        self.discretion.borrow().is_ruled
    }

    /// What the statement may not read but through the tables that have rules.
    pub fn closed(&self) -> Result<Option<&Closed>> {
        let Some(policy) = self.ruling_policy() else { return Ok(None) };
        if self.closed.get().is_none() {
            _ = self.closed.set(Closed::under(policy, self)?);
        }
        Ok(self.closed.get())
    }

    /// A bound `plan`, after the optimiser.
    pub fn runnable(&self, plan: Plan, output: &[Column]) -> Result<Plan> {
        let plan = lower(plan)?;
        let Settings { optimizes, memory_limit, .. } = self.settings;
        let plan = match optimizes {
            _ if plan.is_continuous() => {
                let pinned = self.resumption.format_1_now();
                let now = pinned.unwrap_or(self.environment.now);
                let environment = Environment { now, ..self.environment };
                optimize_continuous(plan, output, &environment, pinned.is_none())
            }
            true => optimize(plan, output, &self.environment, memory_limit),
            false => without_barriers(plan),
        };
        self.list_partitions(Some(&plan))?.map_or(Ok(plan), |reason| Err(reason.into()))
    }

    pub fn compile(
        &self,
        plan: &Plan,
        output: &[Column],
        profile: Profile,
        reads_a_pipe: bool,
    ) -> Result<Pipeline<Batch>> {
        let progress = self.run.progress.clone();
        progress.start_over(reads_a_pipe);
        let scans = self.files.add_scans_of(plan, self.environment)?;
        self.backend.rows(plan, output, &self.files.list(), Observers { profile, progress, scans })
    }

    /// Reads the files through for the true types of the `needed` columns. A plan that was made
    /// before may not hold.
    pub fn settle(&self, needed: Needed) -> Result<Option<Replan>> {
        if needed == Needed::All
            && let Some(reason) = self.list_partitions(None)?
        {
            return Ok(Some(reason));
        }
        let settle = |files: &mut _| self.backend.settle(files, needed, &self.run);
        Ok(self.files.settle_each(settle)?.then_some(Replan::TypesChanged))
    }

    pub fn read_context<'a>(&'a self, storage: &'a Storage) -> ReadContext<'a> {
        ReadContext {
            environment: self.environment,
            storage,
            temp_dir: &self.settings.temp_dir,
            run: &self.run,
            encoding: self.settings.encoding,
            cache: (!self.backend.is_cluster()).then_some(&self.cache),
            tracking: None,
        }
    }

    /// Lists the partitions of remote folders that `plan` needs, or with no plan all of them.
    fn list_partitions(&self, plan: Option<&Plan>) -> Result<Option<Replan>> {
        let has_grown = self.files.list_partitions(plan, self.read_context(&self.storage))?;
        Ok(has_grown.then_some(Replan::TypesChanged))
    }

    pub fn open_files(&self, storage: &Storage, call: FileCall) -> Result<Arc<dyn FileSource>> {
        if self.backend.is_cluster() {
            cluster::check_reader(storage, call.paths, call.reader, call.options)?;
        }
        let (is_followed, _) = follow::is_asked_for(call.options)?;
        let mut context = self.read_context(storage);
        context.cache.take_if(|_| is_followed);
        let saved = if is_followed { self.resumption.feeds()? } else { Vec::new() };
        let following = Following {
            once: self.settings.pace.once,
            is_checkpointed: self.settings.checkpoint.is_some(),
            number: 0,
            saved: &saved,
        };
        self.files.open(call, context, following, &self.state)
    }

    /// For an `error` that is of the statement as a whole.
    pub fn at_statement(&self, error: Error) -> Error {
        self.statement.annotate(error.at(self.statement.span()))
    }

    /// `error` as the user sees it. A cancel or a timeout comes first, whatever error it caused on
    /// its way up.
    pub fn explained(&self, error: Error) -> Error {
        let error = self.run.check().err().unwrap_or(error);
        let error = hints::explained(error, &self.files.list());
        self.statement.annotate(self.discretion.borrow().error(error))
    }
}
