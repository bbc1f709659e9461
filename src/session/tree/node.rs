//! The nodes of a tree.

use std::fmt;

use super::{Column, Expr, Tree, address};
use crate::pipeline::with_deep_stack;
use crate::plan::{self, Plan, UNKNOWN_ROWS};

/// One step of a plan, which gives rows. `Display` has it as EXPLAIN does.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub(super) tree: &'a Tree,
    pub(super) plan: &'a Plan,
}

/// What a [`Node`] does. The five after `Scan` carry most SQL.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum NodeKind<'a> {
    /// Reads a table or a file.
    #[non_exhaustive]
    Scan {
        /// Its name or its path.
        table: &'a str,
        /// What a row must meet to be given.
        conditions: Vec<Expr<'a>>,
    },
    /// SELECT: computes a row from each row.
    #[non_exhaustive]
    Map {
        /// All that it gives.
        columns: Vec<Computed<'a>>,
    },
    /// WHERE: keeps the rows that meet every condition.
    #[non_exhaustive]
    Filter {
        /// Each sees only the rows that passed those before it.
        conditions: Vec<Expr<'a>>,
    },
    /// UNNEST: repeats each row for every element of its longest list.
    #[non_exhaustive]
    FlatMap {
        /// Each list, with the column for its elements.
        lists: Vec<Computed<'a>>,
        /// Whether a row with no elements is kept.
        is_outer: bool,
    },
    /// GROUP BY and DISTINCT: each worker accumulates, and the states are then combined.
    #[non_exhaustive]
    Aggregate {
        /// With none, it gives one row.
        keys: Vec<Computed<'a>>,
        /// What it computes for each group.
        aggregates: Vec<Computed<'a>>,
    },
    /// Pairs the rows of its two inputs. A subquery is a join too.
    #[non_exhaustive]
    Join {
        /// Which rows it gives.
        kind: JoinKind,
        /// What a pair must meet.
        conditions: Vec<Expr<'a>>,
    },
    /// Gives rows that are written in the query.
    #[non_exhaustive]
    Values {
        /// Each has an expression for every column.
        rows: Vec<Vec<Expr<'a>>>,
    },
    /// Gives every row, with a column for each window function.
    #[non_exhaustive]
    Window {
        /// The columns that it adds.
        functions: Vec<Computed<'a>>,
        /// The keys of PARTITION BY.
        partition_by: Vec<Expr<'a>>,
        /// The keys of ORDER BY.
        order_by: Vec<SortKey<'a>>,
    },
    /// Puts the rows of a continuous query into windows of time.
    #[non_exhaustive]
    TimeWindow {
        /// That of a row.
        time: Expr<'a>,
    },
    /// ORDER BY.
    #[non_exhaustive]
    Sort {
        /// The first decides first.
        keys: Vec<SortKey<'a>>,
        /// Set if only so many of the first rows are kept.
        limit: Option<usize>,
    },
    /// LIMIT and OFFSET. Either is `None` if it is a parameter.
    #[non_exhaustive]
    Limit {
        /// How many rows it skips.
        offset: Option<usize>,
        /// How many it then gives, if not all.
        count: Option<usize>,
    },
    /// UNION ALL of its inputs.
    Union,
    /// WITH RECURSIVE: gives the rows of its first input, and then of each round of its second.
    #[non_exhaustive]
    Recursive {
        /// A `Cached` of this name reads the round before.
        name: &'a str,
    },
    /// Gives the rows of its second input, and computes its first just once for that.
    #[non_exhaustive]
    Cache {
        /// A `Cached` of this name reads the first input.
        name: &'a str,
    },
    /// Reads what a `Cache` or a `Recursive` above it holds.
    #[non_exhaustive]
    Cached {
        /// That of the node above.
        name: &'a str,
    },
}

/// Which rows a join gives. A RIGHT join is a `Left` one with its inputs swapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JoinKind {
    /// The pairs.
    Inner,
    /// The pairs, and the rows of the first input that are in none.
    Left,
    /// The pairs, and the rows of either input that are in none.
    Full,
    /// The rows of the first input that have a match.
    Semi,
    /// The rows of the first input that have none.
    Anti,
    /// Every row of the first input, with a column that says whether it has a match.
    Mark,
    /// As `Left`, where a second match is an error.
    Single,
}

/// A column, and what computes it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Computed<'a> {
    /// As the nodes above read it.
    pub column: Column,
    /// Over the columns of the node's input.
    pub expr: Expr<'a>,
}

/// A key of an ORDER BY.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SortKey<'a> {
    /// What is compared.
    pub expr: Expr<'a>,
    /// Whether the greatest comes first.
    pub is_descending: bool,
    /// Whether NULL comes before all values.
    pub has_nulls_first: bool,
}

fn exprs(all: &[plan::Expr]) -> Vec<Expr<'_>> {
    all.iter().map(Expr).collect()
}

fn computed(all: &[plan::Computed]) -> Vec<Computed<'_>> {
    let entries = all.iter();
    entries
        .map(|(column, expr)| Computed { column: Column(column.clone()), expr: Expr(expr) })
        .collect()
}

fn sort_keys(all: &[plan::SortKey]) -> Vec<SortKey<'_>> {
    let keys = all.iter().map(|plan::SortKey { expr, order }| SortKey {
        expr: Expr(expr),
        is_descending: order.descending,
        has_nulls_first: order.nulls_first,
    });
    keys.collect()
}

fn known(rows: usize) -> Option<usize> {
    (rows != UNKNOWN_ROWS).then_some(rows)
}

fn join_kind(kind: &plan::JoinKind) -> JoinKind {
    match kind {
        plan::JoinKind::Inner => JoinKind::Inner,
        plan::JoinKind::Left => JoinKind::Left,
        plan::JoinKind::Full => JoinKind::Full,
        plan::JoinKind::Semi => JoinKind::Semi,
        plan::JoinKind::Anti => JoinKind::Anti,
        plan::JoinKind::Mark { .. } => JoinKind::Mark,
        plan::JoinKind::Single => JoinKind::Single,
    }
}

impl<'a> Node<'a> {
    /// What it does, with its expressions.
    pub fn kind(self) -> NodeKind<'a> {
        match self.plan {
            Plan::Scan(scan) => {
                NodeKind::Scan { table: &scan.name, conditions: exprs(&scan.conditions) }
            }
            Plan::Map { columns, .. } => NodeKind::Map { columns: computed(columns) },
            Plan::Filter { conditions, .. } => NodeKind::Filter { conditions: exprs(conditions) },
            Plan::FlatMap(node) => {
                NodeKind::FlatMap { lists: computed(&node.lists), is_outer: node.outer.is_some() }
            }
            Plan::Aggregate { keys, aggregates, .. } => {
                NodeKind::Aggregate { keys: computed(keys), aggregates: computed(aggregates) }
            }
            Plan::Join(join) => {
                NodeKind::Join { kind: join_kind(&join.kind), conditions: exprs(&join.conditions) }
            }
            Plan::Values { rows, .. } => {
                NodeKind::Values { rows: rows.iter().map(|row| exprs(row)).collect() }
            }
            Plan::Window(window) => NodeKind::Window {
                functions: computed(&window.functions),
                partition_by: exprs(&window.partition_by),
                order_by: sort_keys(&window.order_by),
            },
            Plan::TimeWindow(window) => NodeKind::TimeWindow { time: Expr(&window.time) },
            Plan::Sort { keys, limit, .. } => NodeKind::Sort {
                keys: sort_keys(keys),
                limit: limit.as_ref().and_then(|top| known(top.count)),
            },
            Plan::Limit { offset, count, .. } => {
                NodeKind::Limit { offset: known(*offset), count: count.and_then(known) }
            }
            Plan::Union { .. } => NodeKind::Union,
            Plan::Recursive(node) => NodeKind::Recursive { name: &node.name.name },
            Plan::Cache { name, .. } => NodeKind::Cache { name: &name.name },
            Plan::Cached { name, .. } => NodeKind::Cached { name: &name.name },
            Plan::Barrier { .. } | Plan::Received(_) => unreachable!("no finished plan has these"),
        }
    }

    /// The nodes whose rows it reads.
    pub fn inputs(self) -> Vec<Self> {
        self.plan.inputs().into_iter().map(|plan| Self { plan, ..self }).collect()
    }

    /// This node and all below it, each before its inputs.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        self.plan.nodes().map(move |plan| Self { plan, ..self })
    }

    /// The columns that it can give. Those of the result are [`QueryPlan::schema`](crate::QueryPlan::schema).
    pub fn columns(self) -> Vec<Column> {
        with_deep_stack(|| self.plan.columns()).into_iter().map(Column).collect()
    }

    /// All the expressions of this node alone.
    pub fn exprs(self) -> Vec<Expr<'a>> {
        self.plan.exprs().into_iter().map(Expr).collect()
    }

    /// The optimiser's guess at how many rows it gives, from the sizes and samples of the tables.
    /// It is at least 1.
    pub fn estimated_rows(self) -> f64 {
        self.tree.facts[&address(self.plan)].estimated_rows
    }
}

impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.tree.facts[&address(self.plan)].description.trim_end())
    }
}

impl fmt::Debug for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Node({self})")
    }
}
