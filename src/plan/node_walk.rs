//! Walks over a plan: the inputs, expressions and columns of a node, and of the whole tree.
//!
//! Every rule of the planner goes through these, so they are where it can be cancelled.

use super::{
    CacheName, Column, ColumnSet, Computed, Expr, FlatMap, Join, JoinKind, Plan, Scan, SortKey,
    Substitution, TimeWindow, Window,
};
use crate::pipeline::cancel;

/// About what it costs a rule to visit a node.
const NODE_STEPS: usize = 64;

/// One body serves `&Plan` and `&mut Plan`.
macro_rules! inputs {
    ($plan:expr, $iter:ident $(, $mutable:tt)?) => {
        match $plan {
            Plan::Scan(_) | Plan::Values { .. } | Plan::Cached { .. } | Plan::Received(_) => {
                Vec::new()
            }
            Plan::Map { input, .. }
            | Plan::Filter { input, .. }
            | Plan::FlatMap(FlatMap { input, .. })
            | Plan::Window(Window { input, .. })
            | Plan::TimeWindow(TimeWindow { input, .. })
            | Plan::Aggregate { input, .. }
            | Plan::Sort { input, .. }
            | Plan::Barrier { input }
            | Plan::Limit { input, .. } => vec![input],
            Plan::Join(Join { left, right, .. }) => vec![left, right],
            Plan::Cache { shared, body, .. } => vec![shared, body],
            Plan::Recursive(node) => vec![&$($mutable)? node.seed.0, &$($mutable)? node.step.0],
            Plan::Union { inputs, .. } => inputs.$iter().map(|(input, _)| input).collect(),
        }
    };
}

macro_rules! exprs {
    ($plan:expr, $iter:ident) => {
        match $plan {
            Plan::Scan(Scan { conditions, .. }) | Plan::Filter { conditions, .. } => {
                conditions.$iter().collect()
            }
            Plan::Values { rows, .. } => rows.$iter().flatten().collect(),
            Plan::Map { columns, .. } => columns.$iter().map(|(_, expr)| expr).collect(),
            Plan::FlatMap(FlatMap { lists, outer, .. }) => {
                lists.$iter().map(|(_, expr)| expr).chain(outer.$iter().flatten()).collect()
            }
            Plan::Aggregate { keys, aggregates, .. } => {
                keys.$iter().chain(aggregates).map(|(_, expr)| expr).collect()
            }
            Plan::Join(Join { conditions, kind: JoinKind::Mark { test, .. }, .. }) => {
                conditions.$iter().chain(test).collect()
            }
            Plan::Join(Join { conditions, .. }) => conditions.$iter().collect(),
            Plan::Sort { keys, .. } => keys.$iter().map(|SortKey { expr, .. }| expr).collect(),
            Plan::Window(Window { partition_by, order_by, functions, .. }) => {
                let keys =
                    partition_by.$iter().chain(order_by.$iter().map(|SortKey { expr, .. }| expr));
                keys.chain(functions.$iter().map(|(_, expr)| expr)).collect()
            }
            Plan::TimeWindow(TimeWindow { time, partition_by, .. }) => {
                partition_by.$iter().chain([time]).collect()
            }
            Plan::Recursive(_) | Plan::Received(_) | Plan::Barrier { .. } => Vec::new(),
            Plan::Limit { .. } | Plan::Union { .. } | Plan::Cache { .. } | Plan::Cached { .. } => {
                Vec::new()
            }
        }
    };
}

impl Plan {
    pub fn inputs(&self) -> Vec<&Plan> {
        cancel::spend(NODE_STEPS);
        inputs!(self, iter)
    }

    pub fn inputs_mut(&mut self) -> Vec<&mut Plan> {
        cancel::spend(NODE_STEPS);
        inputs!(self, iter_mut, mut)
    }

    /// The node with each input replaced by `rewrite` of it.
    pub fn map_inputs(mut self, mut rewrite: impl FnMut(Plan) -> Plan) -> Self {
        self.inputs_mut().into_iter().for_each(|input| *input = rewrite(input.take()));
        self
    }

    /// The expressions of this node alone.
    pub fn exprs(&self) -> Vec<&Expr> {
        exprs!(self, iter)
    }

    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        exprs!(self, iter_mut)
    }

    /// This node and all below it, parents first.
    pub fn nodes(&self) -> impl Iterator<Item = &Plan> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || {
            let node = waiting.pop()?;
            waiting.extend(node.inputs().into_iter().rev());
            Some(node)
        })
    }

    /// The columns that the node gives.
    pub fn columns(&self) -> Vec<Column> {
        fn firsts<T>(pairs: &[(Column, T)]) -> impl Iterator<Item = Column> {
            pairs.iter().map(|(column, _)| column.clone())
        }
        let after = |input: &Plan, added: Vec<Column>| {
            let mut columns = input.columns();
            columns.extend(added);
            columns
        };
        let columns: Vec<Column> = match self {
            Self::Scan(scan) => firsts(&scan.columns).collect(),
            Self::Values { columns, .. } | Self::Union { columns, .. } => columns.clone(),
            Self::Map { columns, .. } => firsts(columns).collect(),
            Self::Cached { columns, .. } => firsts(columns).collect(),
            Self::Received(node) => firsts(&node.columns).collect(),
            Self::Filter { input, .. } | Self::Sort { input, .. } | Self::Limit { input, .. } => {
                input.columns()
            }
            Self::Barrier { input } => input.columns(),
            Self::Cache { body, .. } => body.columns(),
            Self::Recursive(node) => node.columns.clone(),
            Self::Window(node) => after(&node.input, firsts(&node.functions).collect()),
            Self::TimeWindow(node) => after(&node.input, node.added_columns().to_vec()),
            Self::FlatMap(node) => {
                after(&node.input, firsts(&node.lists).chain(node.ordinality.clone()).collect())
            }
            Self::Aggregate { keys, aggregates, .. } => {
                firsts(keys).chain(firsts(aggregates)).collect()
            }
            Self::Join(join) => match &join.kind {
                JoinKind::Semi | JoinKind::Anti => join.left.columns(),
                JoinKind::Mark { column, .. } => after(&join.left, vec![column.clone()]),
                _ => after(&join.left, join.right.columns()),
            },
        };
        cancel::spend(columns.len());
        columns
    }

    pub fn column_ids(&self) -> ColumnSet {
        self.columns().iter().map(|column| column.id).collect()
    }

    /// The columns of the cache called `name` that the whole plan reads.
    pub fn read_from_cache(&self, name: &CacheName) -> ColumnSet {
        let readers = self.nodes().filter_map(|node| match node {
            Self::Cached { name: of, columns } if of == name => Some(columns),
            _ => None,
        });
        readers.flatten().map(|(_, shown)| *shown).collect()
    }

    /// The scan that it is, or is maps of, and what the columns of those stand for in the scan's.
    /// All maps but one only rename, and none is volatile.
    pub fn as_mapped_scan(&self) -> Option<(&Plan, &Scan, Substitution)> {
        match self {
            Self::Scan(scan) => Some((self, scan, Substitution::default())),
            Self::Map { input, columns } => {
                let (node, scan, below) = input.as_mapped_scan()?;
                let only_renames = below.values().all(|expr| expr.args.is_empty())
                    || columns.iter().all(|(_, expr)| expr.args.is_empty());
                let definition = |(column, expr): &Computed| {
                    let mut expr =
                        Some(expr).filter(|it| only_renames && !it.is_volatile())?.clone();
                    expr.substitute(&below);
                    Some((column.id, expr))
                };
                Some((node, scan, columns.iter().map(definition).collect::<Option<_>>()?))
            }
            _ => None,
        }
    }

    /// Whether it follows some table, and so goes on for as long as that does.
    pub fn is_continuous(&self) -> bool {
        self.nodes().any(|node| matches!(node, Self::Scan(scan) if scan.source.growing().is_some()))
    }

    /// Whether any expression in the whole plan reads one of `columns`.
    pub fn reads_any(&self, columns: &ColumnSet) -> bool {
        self.nodes().flat_map(Self::exprs).any(|expr| expr.reads_any(columns))
    }

    /// Applies `substitution` to every expression in the whole plan.
    pub fn substitute(&mut self, substitution: &Substitution) {
        self.exprs_mut().into_iter().for_each(|expr| expr.substitute(substitution));
        self.inputs_mut().into_iter().for_each(|input| input.substitute(substitution));
    }
}
