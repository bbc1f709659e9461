//! Answers the binder's questions from the session, and notes what the statement rests on.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use arrow::array::AsArray;
use datafusion_common::TableReference;

use super::Value;
use super::context::Context;
use super::extend::FallbackTable;
use super::files::FileCall;
use super::pipes::PipeMentions;
use super::policy::{Closed, Policy};
use super::query_plan::PlannedTable;
use super::views::{Purpose, Standing};
use crate::catalog::{Entry, Snapshot, Table};
use crate::data::{Batch, Field, Type, same_name};
use crate::error::Replan;
use crate::exec::Profile;
use crate::functions::aggregate::CustomAggregate;
use crate::functions::scalar::CustomScalar;
use crate::io::follow::{ConsumedFile, consumed_files};
use crate::io::{
    FileSource, JsonScalars, MANY_KEYS, Needed, OpenFiles, Reader, Tracker, Typing, registry,
};
use crate::pipeline::Iter;
use crate::plan::{Column, Expr, Plan, Setting, SettingValue, TableFunction, TableSource};
use crate::sql::objects::{
    FullName, Named, Namespace, Object, SchemaName, Stored, TableDefinition,
};
use crate::sql::{
    Authority, BindContext, Files, Names, Relation, Runner, SecretSummary, SeededRandom, TableFile,
    TableRules,
};
use crate::storage::{Storage, existing_files};
use crate::stream::Shelf;
use crate::views::Heartbeat;
use crate::{Error, ErrorKind, Result};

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

    /// A table that has rules is known by its rows alone. Its definition would name the hidden
    /// columns, and its size would count the hidden rows.
    fn as_seen(&self, found: Named) -> Named {
        let has_rules = |policy: &Policy| policy.rules_of(&found.name).is_some();
        let is_ruled = found.object.namespace() == Namespace::Relation
            && self.context.ruling_policy().is_some_and(has_rules);
        if is_ruled { Named { object: Object::Source, ..found } } else { found }
    }

    /// The tables as a plan saw them. A stranger may have made it, so rules see their own types.
    fn planned_tables(&self) -> &[PlannedTable] {
        let is_the_rules_own =
            self.authority.get() != Authority::Statement && self.context.is_ruled();
        if is_the_rules_own { &[] } else { &self.context.overrides.planned_tables }
    }

    fn open_files(
        &self,
        storage: &Storage,
        paths: &[String],
        reader: Option<Reader>,
        options: &[Setting],
    ) -> Result<Arc<dyn FileSource>> {
        if storage.is_restricted() {
            paths.iter().for_each(|path| self.context.discretion.borrow_mut().hide_anchor_of(path));
        }
        if let Some(closed) = self.closed()? {
            closed.check_paths(storage, paths, self.context)?;
        }
        let tracker = self.trackers.borrow().last().cloned();
        let call = FileCall { paths, reader, options, tracker: tracker.as_ref() };
        let source = self.context.open_files(storage, call)?;
        // A pipe that is followed is read once for all its mentions.
        if !storage.is_restricted() && source.growing().is_none() {
            let pipes = paths.iter().filter(|path| self.context.state.is_pipe(path));
            pipes.for_each(|path| self.mentions.borrow_mut().pipes.add(path));
        }
        Ok(source)
    }

    fn view(&self, name: &FullName, view: Stored) -> Relation {
        // What it keeps for a rule is whole, and the statement would be given the same.
        let may_keep_rows = view.is_materialized && self.authority.get() != Authority::Rule;
        match may_keep_rows.then(|| self.context.standing_of(name, &view)) {
            None | Some(Standing::Query) => Relation::View(view),
            Some(Standing::Rows(rows)) => Relation::Table(rows),
            Some(Standing::Stale(tracker)) => {
                self.trackers.borrow_mut().push(tracker);
                Relation::Materialized(view)
            }
        }
    }

    fn mention(&self, name: &str, source: &Arc<dyn TableSource>) {
        self.mentions.borrow_mut().tables.push((name.to_owned(), source.clone()));
    }

    /// Runs `plan` while the statement is being bound, once the types that it reads are sure.
    fn run_now(&self, plan: Plan, columns: &[Column]) -> Result<Iter<Batch>> {
        let stale_views = self.mentions.borrow().stale_views.clone();
        stop_for(
            self.context.refresh_each(&stale_views, Purpose::Read { may_change_types: true })?,
        )?;
        // The statement itself will read the same pipes again.
        stop_for(self.mentions.borrow().pipes.to_copy(2))?;
        let plan = self.context.runnable(plan, columns)?;
        let pipeline = self.context.compile(&plan, columns, Profile::default(), false)?;
        self.mentions.borrow_mut().plans.push(plan);
        stop_for(self.context.settle(Needed::Scanned)?)?;
        Ok(pipeline.into_iter_in(&self.context.run))
    }

    /// The program chose the path, so no policy applies. Text is read as a plan's types, if it has
    /// others than were guessed.
    fn table_in_file(
        &self,
        path: String,
        planned: Option<&PlannedTable>,
    ) -> Result<Arc<dyn TableSource>> {
        let storage = &self.context.program_storage;
        let paths = [storage.path_of(&path)];
        if let Some(table) = self.context.state.dry_run_file(&paths[0]) {
            return Ok(table);
        }
        let source = self.open_files(storage, &paths, None, &[])?;
        let planned = planned.filter(|_| takes_types(&*source));
        match planned.and_then(|planned| planned.with_planned_types(&[], &*source, true)) {
            Some(options) => Ok(self.open_files(storage, &paths, None, &options)?),
            None => Ok(source),
        }
    }

    /// The statement chose the paths. A plan has the types of their first mention.
    fn table_at_paths(
        &self,
        paths: &[String],
        reader: Option<Reader>,
        options: &[Setting],
    ) -> Result<Arc<dyn TableSource>> {
        let source = self.open_files(&self.context.storage, paths, reader, options)?;
        let is_for_paths = |table: &&PlannedTable| paths.iter().any(|path| path == table.name());
        let is_first_mention = || {
            let files = self.context.files.list();
            let first = files.iter().find(|files| files.paths == paths);
            first.is_some_and(|first| Arc::ptr_eq(&first.source, &source))
        };
        let planned = self.planned_tables().iter().find(is_for_paths);
        let planned = planned.filter(|_| takes_types(&*source) && is_first_mention());
        match planned.and_then(|planned| planned.with_planned_types(options, &*source, false)) {
            Some(options) => Ok(self.open_files(&self.context.storage, paths, reader, &options)?),
            None => Ok(source),
        }
    }
}

fn takes_types(source: &dyn FileSource) -> bool {
    let is_text = |(name, value): &(&str, String)| {
        *name == "format" && registry::named(value).is_some_and(|it| it.typing != Typing::Stated)
    };
    source.decisions().iter().any(is_text)
}

impl Names for Lookup<'_> {
    fn find(
        &self,
        namespace: Namespace,
        name: &TableReference,
        home: Option<&FullName>,
    ) -> Option<Named> {
        self.catalog.find(namespace, name, home).map(|found| self.as_seen(found))
    }

    fn search_path(&self, name: &TableReference) -> Vec<SchemaName> {
        self.catalog.search_path(name, None)
    }

    fn place(&self, name: &TableReference, is_temporary: bool) -> Result<FullName> {
        self.catalog.place(name, is_temporary)
    }

    fn relation(&self, full_name: &FullName) -> Result<Relation> {
        let is_in_reach = self.catalog.is_in_reach(Namespace::Relation, full_name);
        let name = if is_in_reach { full_name.table.to_string() } else { full_name.to_string() };
        self.closed()?.map_or(Ok(()), |closed| closed.check_relation(full_name))?;
        self.mentions.borrow_mut().relations.push(full_name.clone());
        let planned = self.planned_tables().iter().find(|table| same_name(table.name(), &name));
        let source: Arc<dyn TableSource> = match self.catalog.relation(full_name)?.clone() {
            Entry::Table(table) => {
                self.mentions.borrow_mut().stored_tables.push((full_name.clone(), table.clone()));
                Arc::new(self.catalog.scan_of(&full_name.catalog, table)?)
            }
            Entry::Source(source) => source,
            Entry::File(path) => {
                self.context
                    .resumption
                    .rests_on(format_args!("table {} is {path}", name.to_ascii_lowercase()));
                self.table_in_file(path, planned)?
            }
            Entry::View(view) => {
                self.context.resumption.rests_on_stored(&view);
                if is_in_reach && view.anchor.is_none() {
                    self.mentions.borrow_mut().views.push((name, view.clone()));
                }
                return Ok(self.view(full_name, view));
            }
            Entry::Macro(_) | Entry::Sequence(_) | Entry::Type(_) => {
                return Err(Error::internal("it has no rows"));
            }
        };
        self.mention(&name, &source);
        match planned {
            Some(planned) => planned.relation(source),
            None => Ok(Relation::Table(source)),
        }
    }

    fn fallback_relation(&self, name: &str) -> Result<Option<Relation>> {
        let overrides = &self.context.overrides;
        // A materialised view would keep the rows after the table is gone.
        let is_allowed = overrides.policy.is_none() && self.trackers.borrow().is_empty();
        let Some(find) = overrides.find_table.as_ref().filter(|_| is_allowed) else {
            return Ok(None);
        };
        let Some(FallbackTable(source)) = find(name)? else { return Ok(None) };
        self.mention(name, &source);
        match self.planned_tables().iter().find(|table| same_name(table.name(), name)) {
            Some(planned) => planned.relation(source).map(Some),
            None => Ok(Some(Relation::Table(source))),
        }
    }

    fn rules(&self, name: &FullName) -> Option<TableRules> {
        let policy =
            self.context.ruling_policy().filter(|_| self.authority.get() != Authority::Rule);
        let rules = policy?.rules_of(name)?;
        self.context.discretion.borrow_mut().is_ruled = true;
        // The materialised views around it keep the rows of the whole table.
        self.trackers.borrow().iter().for_each(|tracker| self.context.views.keep_nothing(tracker));
        Some(rules)
    }

    fn act_for(&self, authority: Authority) -> Authority {
        self.authority.replace(authority)
    }

    fn new_view(&self, name: &FullName, view: Stored) -> Relation {
        self.view(name, view)
    }

    fn leave_view(&self, name: &FullName) {
        self.trackers.borrow_mut().pop();
        self.mentions.borrow_mut().stale_views.push(name.clone());
    }

    fn heartbeat(&self, view: &FullName, fields: Vec<Field>) -> Arc<dyn TableSource> {
        let once = self.context.settings.pace.once;
        Arc::new(Heartbeat { view: view.table.to_ascii_lowercase(), fields, once })
    }

    fn numbered_table(
        &self,
        name: &FullName,
    ) -> Result<(Arc<TableDefinition>, Arc<dyn TableSource>)> {
        let table = self.catalog.table(name)?;
        let scan = self.catalog.scan_of(&name.catalog, table.clone())?;
        Ok((table.definition.clone(), Arc::new(scan.numbered())))
    }

    fn table_files(&self, name: &FullName) -> Result<Vec<TableFile>> {
        if self.is_read_only() {
            return Err(Error::new(
                ErrorKind::Denied,
                "the files of a table cannot be listed here",
            ));
        }
        Ok(self.catalog.table(name)?.files())
    }

    fn relation_names(&self) -> Vec<String> {
        let is_listed = |found: &Named| {
            let namespace = found.object.namespace();
            namespace == Namespace::Relation && self.catalog.is_in_reach(namespace, &found.name)
        };
        let listed = self.catalog.objects().filter(is_listed);
        let mut names = Vec::from_iter(listed.map(|found| found.name.table.to_string()));
        names.sort_by_cached_key(|name| name.to_ascii_lowercase());
        names
    }

    fn objects(&self) -> Vec<Named> {
        self.catalog.objects().map(|found| self.as_seen(found)).collect()
    }

    fn schemas(&self) -> Vec<SchemaName> {
        self.catalog.schemas().collect()
    }

    fn current_schema(&self) -> SchemaName {
        self.catalog.current.clone()
    }

    fn is_on_disk(&self, database: &str) -> bool {
        self.catalog.is_on_disk(database)
    }

    fn is_read_only(&self) -> bool {
        self.context.overrides.policy.is_some()
    }

    fn will_expand(&self, name: &FullName, definition: &Stored) {
        self.context.resumption.rests_on_stored(definition);
        if definition.anchor.is_none() && self.catalog.is_in_reach(Namespace::Macro, name) {
            let name = name.table.to_ascii_lowercase();
            self.mentions.borrow_mut().macros.push((name, definition.clone()));
        }
    }

    fn aggregate_named(&self, name: &str) -> Option<CustomAggregate> {
        self.catalog.aggregates.get(&name.to_ascii_lowercase()).cloned()
    }

    fn scalar_named(&self, name: &str) -> Option<CustomScalar> {
        self.catalog.scalars.get(&name.to_ascii_lowercase()).cloned()
    }

    fn table_function_named(&self, name: &str) -> Option<TableFunction> {
        self.catalog.table_functions.get(&name.to_ascii_lowercase()).cloned()
    }

    fn variable(&self, name: &str) -> Option<Expr> {
        let name = name.to_ascii_lowercase();
        let value = self.catalog.variables.get(&name).cloned();
        value.inspect(|value| {
            self.context.resumption.rests_on(format_args!("variable {name} is {value}"))
        })
    }

    fn variables(&self) -> Vec<(String, Expr)> {
        let mut variables = Vec::from_iter(self.catalog.variables.clone());
        variables.sort_by(|(a, _), (b, _)| a.cmp(b));
        variables
    }

    fn settings(&self) -> Vec<(&'static str, SettingValue)> {
        let mut settings = self.context.settings.values();
        // It would tell a client of the machine's folders.
        settings.retain(|(name, _)| *name != "temp_directory" || !self.is_read_only());
        settings
    }

    fn secrets(&self) -> Vec<SecretSummary> {
        // They would tell a client of the buckets that the server can reach.
        if self.is_read_only() { Vec::new() } else { self.context.settings.secrets() }
    }

    fn prepared(&self, name: &str) -> Option<Arc<str>> {
        let sql = self.catalog.prepared.get(&name.to_ascii_lowercase())?;
        self.context.resumption.rests_on_stored(&Stored::new(sql));
        Some(sql.clone())
    }

    fn seeded_random(&self) -> SeededRandom {
        self.context.state.seeded_random.clone()
    }

    fn parameter(&self, name: &str) -> Option<Expr> {
        let name = name.to_ascii_lowercase();
        if self.authority.get() == Authority::Rule {
            return Some(self.context.ruling_policy()?.parameters.get(&name)?.0.clone());
        }
        let value = Value(self.context.overrides.parameters.get(&name)?.clone());
        match value.as_str() {
            Some(text) => self.context.resumption.rests_on(format_args!("${name} is {text}")),
            None => self.context.resumption.rests_on(format_args!("${name} is {value}")),
        }
        Some(value.0)
    }

    fn leave_open(&self, expr: Expr) {
        self.mentions.borrow_mut().open.push(expr);
    }
}

impl Files for Lookup<'_> {
    fn open(
        &self,
        paths: &[String],
        reader: Option<Reader>,
        options: &[Setting],
    ) -> Result<Arc<dyn TableSource>> {
        let source: Arc<dyn TableSource> = match paths {
            [path] if let Some(table) = self.context.state.dry_run_file(path) => table,
            _ => self.table_at_paths(paths, reader, options)?,
        };
        paths.iter().for_each(|path| self.mention(path, &source));
        Ok(source)
    }

    fn sniff(&self, paths: &[String], options: &[Setting]) -> Result<Vec<[String; 2]>> {
        let source = self.open_files(&self.context.storage, paths, None, options)?;
        self.settle_types()?;
        paths.iter().for_each(|path| self.mention(path, &(source.clone() as _)));
        let files = self.context.files.list();
        let opened = files.iter().find(|files| Arc::ptr_eq(&files.source, &source));
        let notes = opened.map(OpenFiles::notes).unwrap_or_default();
        let layout = source.decisions().into_iter().map(|(name, value)| [name.to_owned(), value]);
        let columns = source
            .fields()
            .iter()
            .map(|field| [format!("column {}", field.name), field.ty.to_string()]);
        Ok(layout
            .chain(columns)
            .chain(notes.into_iter().map(|note| ["note".to_owned(), note]))
            .collect())
    }

    fn list(&self, patterns: &[String]) -> Result<Vec<String>> {
        existing_files(&self.context.storage, patterns, &self.context.run)
    }

    fn path_of(&self, written: &str) -> String {
        self.context.storage.path_of(written)
    }

    fn will_write(&self, path: &str) {
        self.context.resumption.aim_at(path);
    }

    fn consumed_under(&self, folder: &str) -> Result<Vec<(Option<String>, ConsumedFile)>> {
        if self.context.storage.is_restricted() {
            return Err(Error::new(ErrorKind::Denied, "checkpoints cannot be read here"));
        }
        let checkpoints = Shelf(folder.into()).all()?;
        if checkpoints.is_empty() {
            return Err(Error::file(folder, "it holds no checkpoint"));
        }
        let mut all = Vec::new();
        for checkpoint in &checkpoints {
            for feed in &checkpoint.feeds {
                let target = || checkpoint.target().map(str::to_owned);
                all.extend(consumed_files(feed)?.into_iter().map(|file| (target(), file)));
            }
        }
        Ok(all)
    }

    fn settle_types(&self) -> Result<()> {
        stop_for(self.context.settle(Needed::All)?)
    }

    fn places_with_many_keys(&self, source: &Arc<dyn TableSource>) -> Vec<String> {
        let files = self.context.files.list();
        let opened = files.iter().find(|files| files.is_source_of(source));
        let decisions = opened.into_iter().flat_map(|files| files.source.decisions());
        decisions.filter(|(name, _)| *name == MANY_KEYS).map(|(_, place)| place).collect()
    }
}

impl Runner for Lookup<'_> {
    fn keeps_order(&self) -> bool {
        !self.context.backend.is_cluster()
    }

    fn rows(&self, plan: Plan, columns: &[Column]) -> Result<Batch> {
        let batches = self.run_now(plan, columns)?.collect::<Result<Vec<_>>>()?;
        let types: Vec<_> = columns.iter().map(|column| column.ty.clone()).collect();
        Batch::concat(&batches, &types)
    }

    fn type_of_values(&self, plan: Plan, column: Column) -> Result<Type> {
        let mut values = JsonScalars::default();
        for batch in self.run_now(plan, &[column])? {
            values.observe(batch?.columns[0].as_string_view())?;
            if values.ty() == Type::Json {
                break;
            }
        }
        Ok(values.ty())
    }
}
