//! Where the values of each column of a result come from.
//!
//! Every column of a plan has an id of its own, and one node that defines it from other columns or
//! from a table. The lineage of a column is the tables' columns that these definitions lead to.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::lookup::Mentions;
use crate::pipeline::cancel;
use crate::plan::{Column, ColumnId, ColumnSet, Computed, Expr, JoinKind, Plan, Scan};
use crate::sql::BoundQuery;

/// The columns of tables from which one column of a result is computed, from
/// [`QueryPlan::lineage`](crate::QueryPlan::lineage).
///
/// A column that only decides which rows there are, in a WHERE, an ON or a GROUP BY, is not among
/// them: [`PlannedTable::columns`](crate::PlannedTable::columns) has all that are read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lineage {
    /// Its name in the result.
    pub column: String,
    /// In the order of their names. A constant or a `count(*)` has none.
    pub sources: Vec<SourceColumn>,
}

/// A column of a table or a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct SourceColumn {
    /// As [`PlannedTable::name`](crate::PlannedTable::name) has it.
    pub table: String,
    /// Its name in that table.
    pub column: String,
}

#[derive(Default)]
struct Definitions {
    operands: HashMap<ColumnId, Vec<ColumnId>>,
    sources: HashMap<ColumnId, Vec<SourceColumn>>,
}

/// That of each column of a `query` that has just been bound.
pub(super) fn trace(query: &BoundQuery, mentions: &Mentions) -> Vec<Lineage> {
    let mut definitions = Definitions::default();
    query.plan.nodes().for_each(|node| definitions.add_node(node, mentions));
    let of_column = |column: &Column| Lineage {
        column: column.name.to_string(),
        sources: definitions.sources_of(column),
    };
    query.columns.iter().map(of_column).collect()
}

/// The names of the tables or files that `scan` reads.
fn tables_of<'a>(scan: &'a Scan, mentions: &'a Mentions) -> Vec<&'a str> {
    let own = mentions.tables.iter().filter(|(_, source)| Arc::ptr_eq(source, &scan.source));
    let names = Vec::from_iter(own.map(|(name, _)| name.as_str()));
    // The table of a function such as `range` is not mentioned.
    if names.is_empty() { vec![&scan.name] } else { names }
}

impl Definitions {
    fn add(&mut self, column: &Column, operands: impl IntoIterator<Item = ColumnId>) {
        self.operands.entry(column.id).or_default().extend(operands);
    }

    fn add_computed<'a>(&mut self, computed: impl IntoIterator<Item = &'a Computed>) {
        computed.into_iter().for_each(|(column, expr)| self.add(column, expr.column_ids()));
    }

    fn add_renamed(&mut self, columns: &[Column], originals: &[Column]) {
        columns
            .iter()
            .zip(originals)
            .for_each(|(column, original)| self.add(column, [original.id]));
    }

    fn add_node(&mut self, node: &Plan, mentions: &Mentions) {
        match node {
            Plan::Scan(scan) => self.add_scan(scan, mentions),
            Plan::Values { columns, rows } => {
                let cells = rows.iter().flat_map(|row| columns.iter().zip(row));
                cells.for_each(|(column, cell)| self.add(column, cell.column_ids()));
            }
            Plan::Map { columns, .. } => self.add_computed(columns),
            Plan::Aggregate { keys, aggregates, .. } => {
                self.add_computed(keys.iter().chain(aggregates))
            }
            Plan::FlatMap(node) => {
                self.add_computed(&node.lists);
                let lists = || node.lists.iter().flat_map(|(_, list)| list.column_ids());
                node.ordinality.iter().for_each(|position| self.add(position, lists()));
            }
            Plan::Window(window) => {
                self.add_computed(&window.functions);
                let order = || window.order_by.iter().map(|key| &key.expr);
                let keys = || window.partition_by.iter().chain(order()).flat_map(Expr::column_ids);
                window.functions.iter().for_each(|(column, _)| self.add(column, keys()));
            }
            Plan::TimeWindow(window) => {
                window.edges.iter().for_each(|edge| self.add(edge, window.time.column_ids()))
            }
            Plan::Join(join) => {
                if let JoinKind::Mark { column, .. } = &join.kind {
                    self.add(column, node.exprs().into_iter().flat_map(Expr::column_ids));
                }
            }
            Plan::Union { inputs, columns } => {
                inputs.iter().for_each(|(_, own)| self.add_renamed(columns, own))
            }
            Plan::Recursive(node) => [&node.seed, &node.step]
                .iter()
                .for_each(|(_, own)| self.add_renamed(&node.columns, own)),
            Plan::Cached { columns, .. } => {
                columns.iter().for_each(|(column, shown)| self.add(column, [*shown]))
            }
            Plan::Filter { .. }
            | Plan::Sort { .. }
            | Plan::Limit { .. }
            | Plan::Cache { .. }
            | Plan::Barrier { .. }
            | Plan::Received(_) => {}
        }
    }

    fn add_scan(&mut self, scan: &Scan, mentions: &Mentions) {
        let tables = tables_of(scan, mentions);
        for (column, position) in &scan.columns {
            let name = &scan.source.fields()[*position].name;
            let source =
                |table: &&str| SourceColumn { table: table.to_string(), column: name.clone() };
            self.sources.insert(column.id, tables.iter().map(source).collect());
        }
    }

    fn sources_of(&self, column: &Column) -> Vec<SourceColumn> {
        let mut sources = BTreeSet::new();
        // The columns of a recursion are defined by themselves.
        let mut seen = ColumnSet::default();
        let mut waiting = vec![column.id];
        while let Some(id) = waiting.pop() {
            cancel::spend(1);
            if seen.insert(id) {
                sources.extend(self.sources.get(&id).into_iter().flatten());
                waiting.extend(self.operands.get(&id).into_iter().flatten());
            }
        }
        sources.into_iter().cloned().collect()
    }
}
