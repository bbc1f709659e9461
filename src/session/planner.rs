//! Plans one statement, and plans it again when a file's types turn out not to be as guessed.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::catalog::{Entry, State};
use super::continuous::Resumption;
use super::settings::Settings;
use crate::data::{Batch, Field, Type};
use crate::exec::{Profile, compile};
use crate::functions::Environment;
use crate::functions::aggregate::CustomAggregate;
use crate::io::copy::Export;
use crate::io::follow::Following;
use crate::io::{self, FileSource, ReadContext};
use crate::pipeline::{CancelHandle, Pipeline, Run, with_deep_stack};
use crate::plan::{
    Catalog, Column, Expr, Plan, Reader, Relation, Setting, Stored, TableSource, decorrelate,
    optimize, optimize_continuous,
};
use crate::sql::{Command, bind};
use crate::{Error, ErrorKind, Result, Statement};

/// A file as one statement reads it. Every mention with the same options shares it.
struct OpenFile {
    paths: Vec<String>,
    reader: Option<Reader>,
    options: Vec<Setting>,
    source: Arc<dyn FileSource>,
}

pub(super) struct Planner {
    pub state: Arc<State>,
    pub statement: Statement,
    pub settings: Settings,
    pub environment: Environment,
    pub run: Run,
    pub resumption: Resumption,
    files: RefCell<Vec<OpenFile>>,
    /// The paths of the pipes that the latest plan reads, once for each mention.
    pipes: RefCell<Vec<String>>,
    is_outdated: Cell<bool>,
}

/// A planned statement. It may be too deep to drop on an ordinary stack.
pub(super) struct Planned {
    command: Option<Command>,
    pub is_continuous: bool,
    retracts: bool,
}

impl Planned {
    pub fn command(&self) -> &Command {
        self.command.as_ref().unwrap_or_else(|| unreachable!("it is taken only to be dropped"))
    }

    /// The columns of its query, after that of the weights if it can take rows back.
    pub fn fields(&self) -> Vec<Field> {
        let weights = self.retracts.then(|| Field::new("_diff", Type::BigInt));
        weights
            .into_iter()
            .chain(self.command().query().into_iter().flat_map(|query| query.fields()))
            .collect()
    }
}

impl Drop for Planned {
    fn drop(&mut self) {
        with_deep_stack(|| self.command = None);
    }
}

impl Planner {
    pub fn new(state: Arc<State>, statement: Statement, cancel: &CancelHandle) -> Self {
        let settings = state.settings.lock().clone();
        let (mut environment, mut run) = (
            Environment::starting_now(settings.time_zone),
            settings.new_run(state.table_memory.used()),
        );
        let resumption = Resumption::new(&statement, &settings);
        environment.now = resumption.now().unwrap_or(environment.now);
        environment.memory_limit = settings.memory_limit;
        run.cancel = cancel.child();
        Self {
            state,
            statement,
            settings,
            environment,
            run,
            resumption,
            files: RefCell::default(),
            pipes: RefCell::default(),
            is_outdated: Cell::new(false),
        }
    }

    pub fn plan(&self) -> Result<Planned> {
        let planned = loop {
            match self.plan_as_guessed() {
                Err(_) if self.is_outdated.take() => {}
                // The types that it complains of may not be the true ones.
                Err(error)
                    if matches!(error.kind(), ErrorKind::Type | ErrorKind::Value)
                        && self.settle(true)? => {}
                // The name that it lacks may be that of a key further down.
                Err(error)
                    if error.kind() == ErrorKind::Name
                        && self.sources().iter().any(|source| source.guesses_names())
                        && self.settle(true)? => {}
                planned => break planned,
            }
        };
        planned.map_err(|error| self.statement.annotate(error))
    }

    fn runnable(&self, plan: Plan, output: &[Column]) -> Result<Plan> {
        let plan = decorrelate(plan)?;
        let Settings { optimizes, memory_limit, .. } = self.settings;
        Ok(match optimizes {
            _ if plan.is_continuous() => optimize_continuous(plan, output, &self.environment),
            true => optimize(plan, output, &self.environment, memory_limit),
            false => plan,
        })
    }

    pub fn compile(
        &self,
        plan: &Plan,
        output: &[Column],
        profile: Profile,
    ) -> Result<Pipeline<Batch>> {
        let progress = self.run.progress.clone();
        progress.start_over(!self.pipes.borrow().is_empty());
        compile(plan, output, self.environment, self.settings.batch_rows, profile, progress)
    }

    /// Ends the binding, to be started over, if what it has seen of the files `has_changed`.
    fn start_over_if(&self, has_changed: bool) -> Result<()> {
        self.is_outdated.set(has_changed);
        if has_changed { Err(Error::internal("the files changed during planning")) } else { Ok(()) }
    }

    fn plan_as_guessed(&self) -> Result<Planned> {
        self.pipes.borrow_mut().clear();
        guarded(|| {
            let mut command = bind(&self.statement, self, &self.environment)?;
            if let Some(query) = command.query_mut() {
                query.plan = self.runnable(query.plan.take(), &query.columns)?;
            }
            let continuous = command.query().filter(|query| query.plan.is_continuous());
            let retracts =
                continuous.map_or(Ok(false), |query| self.vet_continuous(&command, query))?;
            let planned =
                Planned { is_continuous: continuous.is_some(), retracts, command: Some(command) };
            if let Some(export) = self.export(&planned)?.filter(|_| planned.is_continuous) {
                export.appended(None)?;
            }
            Ok(planned)
        })
    }

    fn open_files(
        &self,
        paths: &[String],
        reader: Option<Reader>,
        options: &[Setting],
    ) -> Result<Arc<dyn FileSource>> {
        let mut files = self.files.borrow_mut();
        let file = match files.iter().position(|file| {
            (&*file.paths, file.reader, &*file.options) == (paths, reader, options)
        }) {
            Some(known) => &files[known],
            None => {
                let context = ReadContext {
                    environment: self.environment,
                    temp_dir: &self.settings.temp_dir,
                    run: &self.run,
                };
                let input = |path: &str| self.state.input(path);
                let source = match io::follow::is_asked_for(options)? {
                    (true, options) => {
                        let following = Following {
                            once: self.settings.pace.once,
                            is_checkpointed: self.settings.checkpoint.is_some(),
                            number: files
                                .iter()
                                .filter(|file| file.source.growing().is_some())
                                .count(),
                            saved: self.resumption.feeds(),
                        };
                        io::follow::open(paths, reader, &options, context, following, input)?
                    }
                    (false, options) if reader == Some(Reader::Debezium) => {
                        io::debezium::open(paths, &options, context, input)?
                    }
                    (false, options) => io::open(paths, reader, &options, context, input)?,
                };
                files.push_mut(OpenFile {
                    paths: paths.to_vec(),
                    reader,
                    options: options.to_vec(),
                    source,
                })
            }
        };
        // A pipe that is followed is read once for all its mentions.
        let is_scanned_pipe =
            |path: &&String| file.source.growing().is_none() && self.state.is_pipe(path);
        self.pipes.borrow_mut().extend(paths.iter().filter(is_scanned_pipe).cloned());
        Ok(file.source.clone())
    }

    /// Those of each table that is read from files.
    pub fn paths(&self) -> Vec<Vec<String>> {
        self.files.borrow().iter().map(|file| file.paths.clone()).collect()
    }

    pub fn sources(&self) -> Vec<Arc<dyn FileSource>> {
        self.files.borrow().iter().map(|file| file.source.clone()).collect()
    }

    /// What the statement writes, if it is a COPY to a file.
    pub fn export(&self, planned: &Planned) -> Result<Option<Export>> {
        let Command::Copy { path, options, .. } = planned.command() else { return Ok(None) };
        Export::new(path, options, planned.fields(), self.environment).map(Some)
    }

    /// Learns the true types of the guessed columns, the used ones or `all`, by reading their files
    /// through. Returns whether any changed, in which case the statement must be planned again.
    pub fn settle(&self, all: bool) -> Result<bool> {
        let mut has_changed = false;
        for file in self.files.borrow_mut().iter_mut() {
            if let Some(settled) = file.source.settle(all, &self.run)? {
                (file.source, has_changed) = (settled, true);
            }
        }
        Ok(has_changed)
    }

    /// Whether the types must be settled before the run: it could not be started again, because it
    /// reads a pipe, or a column that it uses has no guess worth trying.
    pub fn must_settle_first(&self) -> bool {
        let is_doubtful = |file: &OpenFile| file.source.uses_a_doubtful_column();
        !self.pipes.borrow().is_empty() || self.files.borrow().iter().any(is_doubtful)
    }

    /// Whether a column that the plan uses might still change its type.
    pub fn has_guesses(&self) -> bool {
        self.files.borrow().iter().any(|file| file.source.uses_a_guess())
    }

    /// Copies each pipe that the plan reads twice to a temporary file. Returns whether there was
    /// any, in which case the statement must be planned again.
    pub fn spool_repeated_pipes(&self) -> Result<bool> {
        let mut paths = self.pipes.borrow().clone();
        paths.sort_unstable();
        let repeated: Vec<&String> =
            paths.chunk_by(|a, b| a == b).filter_map(|mentions| mentions.get(1)).collect();
        for &path in &repeated {
            self.state.keep_input(
                path,
                self.state.input(path)?.spooled(&self.settings.temp_dir, &self.run)?,
            );
            self.files.borrow_mut().retain(|file| !file.paths.contains(path));
        }
        Ok(!repeated.is_empty())
    }
}

/// Calls `f` with the stack that deep statements need, and turns a panic into an error.
pub(super) fn guarded<R>(f: impl FnOnce() -> Result<R>) -> Result<R> {
    with_deep_stack(|| crate::pipeline::catching_panics(f))
}

impl Catalog for Planner {
    fn relation(&self, name: &str) -> Result<Option<Relation>> {
        let relation = |entry| match entry {
            Entry::Table(table) => Ok::<_, Error>(Relation::Table(table)),
            Entry::Source(source) => Ok(Relation::Table(source)),
            Entry::File(path) => {
                self.resumption
                    .rests_on(format_args!("table {} is {path}", name.to_ascii_lowercase()));
                Ok(Relation::Table(self.open(&[path], None, &[])?))
            }
            Entry::View(view) => {
                self.resumption.rests_on_stored(&view);
                Ok(Relation::View(view))
            }
        };
        self.state.get(name).map(relation).transpose()
    }

    fn relation_names(&self) -> Vec<String> {
        self.state.names()
    }

    fn open(
        &self,
        paths: &[String],
        reader: Option<Reader>,
        options: &[Setting],
    ) -> Result<Arc<dyn TableSource>> {
        match paths {
            [path] if let Some(table) = self.state.rehearsed_file(path) => Ok(table),
            _ => Ok(self.open_files(paths, reader, options)?),
        }
    }

    fn sniff(&self, paths: &[String], options: &[Setting]) -> Result<Vec<[String; 2]>> {
        let source = self.open_files(paths, None, options)?;
        self.settle_types()?;
        let layout = source.decisions().into_iter().map(|(name, value)| [name.to_owned(), value]);
        let columns = source
            .fields()
            .iter()
            .map(|field| [format!("column {}", field.name), field.ty.to_string()]);
        Ok(layout
            .chain(columns)
            .chain(source.notes().into_iter().map(|note| ["note".to_owned(), note]))
            .collect())
    }

    fn macro_named(&self, name: &str) -> Option<Stored> {
        let definition = self.state.macros.lock().get(&name.to_ascii_lowercase()).cloned();
        definition.inspect(|definition| self.resumption.rests_on_stored(definition))
    }

    fn aggregate_named(&self, name: &str) -> Option<CustomAggregate> {
        self.state.aggregates.lock().get(&name.to_ascii_lowercase()).cloned()
    }

    fn variable(&self, name: &str) -> Option<Expr> {
        let name = name.to_ascii_lowercase();
        let value = self.state.variables.lock().get(&name).cloned();
        value.inspect(|value| self.resumption.rests_on(format_args!("variable {name} is {value}")))
    }

    fn settle_types(&self) -> Result<()> {
        self.start_over_if(self.settle(true)?)
    }

    fn rows(&self, plan: Plan, columns: &[Column]) -> Result<Batch> {
        // Whatever is read now will be read again by the statement itself.
        self.pipes.borrow_mut().extend_from_within(..);
        self.start_over_if(self.spool_repeated_pipes()?)?;
        let pipeline = self.compile(&self.runnable(plan, columns)?, columns, Profile::default())?;
        self.start_over_if(self.settle(false)?)?;
        let types: Vec<_> = columns.iter().map(|column| column.ty.clone()).collect();
        Batch::concat(&pipeline.into_iter_in(&self.run).collect::<Result<Vec<_>>>()?, &types)
    }

    fn parameter(&self, name: &str) -> Option<String> {
        let name = name.to_ascii_lowercase();
        self.state
            .parameter(&name)
            .inspect(|value| self.resumption.rests_on(format_args!("${name} is {value}")))
    }
}
