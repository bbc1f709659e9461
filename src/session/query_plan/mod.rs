//! A query as data: what it gives, takes and reads, with nothing of the session that planned it.
//!
//! What it saves is no internals, only SQL, schemas and settings. To run it is to plan that SQL
//! again, with the parameters and tables held to the types that it has.

mod describe;
mod print;
mod saved;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion_common::TableReference;

pub use self::table::PlannedTable;
use super::tree::{Node, Tree};
use super::{Lineage, Policy, Query, Session, Value};
use crate::catalog::Entry;
use crate::data::Field;
use crate::data::interchange::import_fields;
use crate::functions::calendar::Tz;
use crate::sql::objects::{Namespace, Stored};
use crate::{Error, Result};

/// A checked query, from [`Session::plan`]. It can be read, printed and saved, and run any number of
/// times, in any session that has its tables.
///
/// ```
/// use std::sync::Arc;
/// use sipql::arrow::datatypes::{DataType, Field, Schema};
/// use sipql::{QueryPlan, Session};
///
/// let planner = Session::new();
/// let columns = [("id", DataType::Int32), ("total", DataType::Float64)];
/// let fields = columns.map(|(name, ty)| Field::new(name, ty, true));
/// planner.declare_table("orders", Arc::new(Schema::new(fields.to_vec())))?;
/// let plan = planner.plan("SELECT id FROM orders WHERE total > $least")?;
/// assert_eq!(plan.parameters().field(0).data_type(), &DataType::Float64);
/// assert_eq!(plan.tables()[0].columns(), ["id", "total"]);
/// let saved = plan.save();
///
/// let engine = Session::new();
/// engine.register_file("orders", "examples/data/orders.csv")?;
/// let query = QueryPlan::load(&saved)?.query(&engine.with_parameter("least", 200))?;
/// assert_eq!(query.run().next().expect("one order is as large")?.num_rows(), 1);
/// # Ok::<(), sipql::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct QueryPlan {
    sql: String,
    time_zone: Tz,
    /// The statements that created those that it uses, by name.
    views: BTreeMap<String, String>,
    macros: BTreeMap<String, String>,
    schema: SchemaRef,
    parameters: SchemaRef,
    tables: Vec<PlannedTable>,
    is_continuous: bool,
    /// Those of EXPLAIN. They are only ever shown.
    lines: Vec<String>,
    /// `None` in one that was loaded, since its form would then have to stay as it is for good.
    structure: Option<Arc<Structure>>,
}

#[derive(Debug)]
struct Structure {
    tree: Tree,
    lineage: Vec<Lineage>,
}

impl QueryPlan {
    /// The text that it was made from.
    pub fn sql(&self) -> &str {
        &self.sql
    }

    /// The columns that every run of it gives.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// A field for each `$name`, in lower case and in the order of first use.
    ///
    /// A parameter has the type that its place asks for, or that a cast gives it. Failing that it has
    /// the type of its value when the plan was made, and failing that it is VARCHAR.
    pub fn parameters(&self) -> SchemaRef {
        self.parameters.clone()
    }

    /// The tables and files that it names, also through views, in the order of first use.
    pub fn tables(&self) -> &[PlannedTable] {
        &self.tables
    }

    /// The node that gives the result, with all the others [below it](crate::tree). It fails for a
    /// plan that was [loaded](Self::load).
    pub fn root(&self) -> Result<Node<'_>> {
        Ok(self.structure()?.tree.root())
    }

    /// For each column of the query, the tables' columns that it comes from, through any views,
    /// WITH queries, joins and UNNEST. It fails for a plan that was [loaded](Self::load).
    ///
    /// ```
    /// let session = sipql::Session::new();
    /// session.execute("CREATE TABLE t (a INT, b INT); CREATE VIEW v AS SELECT a + 1 AS c FROM t")?;
    /// let plan = session.plan("SELECT sum(c) AS total FROM v")?;
    /// let source = &plan.lineage()?[0].sources[0];
    /// assert_eq!((&*source.table, &*source.column), ("t", "a"));
    /// # Ok::<(), sipql::Error>(())
    /// ```
    pub fn lineage(&self) -> Result<&[Lineage]> {
        Ok(&self.structure()?.lineage)
    }

    fn structure(&self) -> Result<&Structure> {
        self.structure.as_deref().ok_or_else(|| {
            Error::unsupported("the tree or the lineage of a loaded plan")
                .with_hint("plan its SQL again, in a session that has its tables".to_owned())
        })
    }

    /// Whether it follows a table: see [`Query::is_continuous`].
    pub fn is_continuous(&self) -> bool {
        self.is_continuous
    }

    /// The query that runs this plan on the tables, parameters, variables and functions of `session`.
    /// The time zone is the plan's own, and so are the views and macros that were in memory and
    /// needed no schema before their names, unless the session's policy has rules.
    ///
    /// It fails if a value does not fit its parameter, or if a table lacks a column that is read or
    /// has it with a type that does not convert. A CSV or JSON table is read as the plan's types.
    pub fn query(&self, session: &Session) -> Result<Query> {
        let state = session.state.snapshot()?;
        let mut overrides = session.overrides.clone();
        overrides.time_zone = Some(self.time_zone);
        // A stranger's plan could otherwise change what the names in a policy's rules mean.
        if !overrides.policy.as_ref().is_some_and(Policy::has_rules) {
            for (name, sql) in &self.views {
                state.catalog.register(name, Entry::View(Stored::new(sql)));
            }
            for (name, sql) in &self.macros {
                state.catalog.register(name, Entry::Macro(Stored::new(sql)));
            }
        }
        for Field { name, ty } in import_fields(&self.parameters)? {
            if let Some(value) = overrides.parameters.get_mut(&name) {
                let fitted = Value(value.take()).fitted(&ty, self.time_zone);
                let hint =
                    format!("the plan has it as {ty}; a cast in the SQL gives it another type");
                *value =
                    fitted.map_err(|error| error.within(format!("`${name}`")).with_hint(hint))?.0;
            }
        }
        overrides.planned_tables = self.tables.clone();
        let query = Session { state: Arc::new(state), overrides }.sql(&self.sql)?;
        // A file that is named by its path has the types that its reader finds.
        for now in describe::tables_read(&query.planned.mentions, None) {
            let name = TableReference::bare(&*now.name);
            let is_a_table = query.context.catalog.find(Namespace::Relation, &name, None).is_some();
            let is_it = |own: &&PlannedTable| own.name == now.name && !is_a_table;
            self.tables.iter().find(is_it).map_or(Ok(()), |planned| planned.check_against(&now))?;
        }
        match query.schema() {
            schema if schema.fields() == self.schema.fields() && query.has_result() => Ok(query),
            schema => Err(Error::types(format!(
                "the plan gives ({}), but its query now gives ({})",
                print::columns(&self.schema),
                print::columns(&schema)
            ))
            .with_hint("plan it again".to_owned())),
        }
    }
}
