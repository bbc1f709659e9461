//! What names mean: the catalog as a policy lets it be seen, and the values of a handle.

use std::sync::Arc;

use datafusion_common::TableReference;

use super::Lookup;
use crate::catalog::Entry;
use crate::data::{Field, same_name};
use crate::functions::aggregate::CustomAggregate;
use crate::functions::scalar::CustomScalar;
use crate::plan::{Expr, SettingValue, TableFunction, TableSource};
use crate::session::Value;
use crate::session::extend::FallbackTable;
use crate::session::policy::Policy;
use crate::session::views::Standing;
use crate::sql::objects::{
    FullName, Named, Namespace, Object, SchemaName, Stored, TableDefinition,
};
use crate::sql::{Authority, Names, Relation, SecretSummary, SeededRandom, TableFile, TableRules};
use crate::views::Heartbeat;
use crate::{Error, ErrorKind, Result};

impl Lookup<'_> {
    /// A table that has rules is known by its rows alone. Its definition would name the hidden
    /// columns, and its size would count the hidden rows.
    fn as_seen(&self, found: Named) -> Named {
        let has_rules = |policy: &Policy| policy.rules_of(&found.name).is_some();
        let is_ruled = found.object.namespace() == Namespace::Relation
            && self.context.ruling_policy().is_some_and(has_rules);
        if is_ruled { Named { object: Object::Source, ..found } } else { found }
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
