//! The plan: a tree of nodes, each of which gives rows of some columns.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::wire::no_source;
use super::{Column, ColumnId, DynamicFilterName, Expr, TableSource, TimeWindow, Window};
use crate::data::SortOrder;

/// Stands for a LIMIT or an OFFSET that is a parameter with no value yet. No written count is as
/// large.
pub(crate) const UNKNOWN_ROWS: usize = usize::MAX;

/// A column and what computes it. A column that is only passed on keeps its id.
pub(crate) type Computed = (Column, Expr);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SortKey {
    pub expr: Expr,
    pub order: SortOrder,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Plan {
    Scan(Scan),
    Values {
        columns: Vec<Column>,
        rows: Vec<Vec<Expr>>,
    },
    /// SELECT. Gives these columns and no others.
    Map {
        input: Box<Plan>,
        columns: Vec<Computed>,
    },
    /// WHERE. Each condition sees only the rows that passed those before it.
    Filter {
        input: Box<Plan>,
        conditions: Vec<Expr>,
    },
    FlatMap(FlatMap),
    /// GROUP BY and DISTINCT. With no keys, it gives one row even for no input.
    Aggregate {
        input: Box<Plan>,
        keys: Vec<Computed>,
        aggregates: Vec<Computed>,
    },
    Join(Join),
    Window(Window),
    TimeWindow(TimeWindow),
    Recursive(Box<Recursive>),
    /// With a limit, a top-k.
    Sort {
        input: Box<Plan>,
        keys: Vec<SortKey>,
        limit: Option<Top>,
    },
    Limit {
        input: Box<Plan>,
        offset: usize,
        count: Option<usize>,
    },
    /// UNION ALL. Each input comes with those of its columns that become `columns`.
    Union {
        inputs: Vec<(Plan, Vec<Column>)>,
        columns: Vec<Column>,
    },
    /// Gives the rows of `body`, in which each `Cached` of this `name` reads one run of `shared`.
    Cache {
        name: CacheName,
        shared: Box<Plan>,
        body: Box<Plan>,
    },
    /// Each column comes with the column of the shared plan that it shows.
    Cached {
        name: CacheName,
        columns: Vec<(Column, ColumnId)>,
    },
    /// Gives the rows of `input`, which a policy has filtered and masked. Nothing that can fail
    /// moves below it, since the error could tell of a hidden row. The optimiser removes it.
    Barrier {
        input: Box<Plan>,
    },
    /// Only in a stage of a materialised view, or of a plan that runs on a cluster.
    Received(Received),
}

/// What an earlier stage has sent to this task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Received {
    pub stage: usize,
    /// Each with its position in what was sent.
    pub columns: Vec<(Column, usize)>,
    /// Whether it is no rows, but the keys and saved states of the aggregate above it.
    pub holds_states: bool,
    /// Whether its rows are in the order of an ORDER BY.
    pub is_sorted: bool,
}

/// The first rows of a sort.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Top {
    pub count: usize,
    /// Is told the first key that a row must now beat.
    pub dynamic_filter: Option<DynamicFilterName>,
}

impl Top {
    pub fn new(count: usize) -> Self {
        Self { count, dynamic_filter: None }
    }
}

/// A column stands in for the name, since it is unique and can be printed.
pub(crate) type CacheName = Column;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Scan {
    pub name: String,
    #[serde(skip, default = "no_source")]
    pub source: Arc<dyn TableSource>,
    /// Each with its position among the source's fields.
    pub columns: Vec<(Column, usize)>,
    pub conditions: Vec<Expr>,
    /// How many of its rows the node above will take, at most.
    pub limit: Option<usize>,
}

/// UNNEST: repeats each input row for every element of its longest list.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FlatMap {
    pub input: Box<Plan>,
    /// Each list, with the column for its elements. A shorter list is padded with NULL.
    pub lists: Vec<Computed>,
    /// Counts the elements of each row from 1.
    pub ordinality: Option<Column>,
    /// For LEFT JOIN UNNEST, its ON conditions: a row with no element that meets them is kept once.
    pub outer: Option<Vec<Expr>>,
}

/// WITH RECURSIVE. Gives the rows of `seed`, then those of each run of `step`, in which a `Cached`
/// of this `name` reads the rows of the round before.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recursive {
    pub name: CacheName,
    pub columns: Vec<Column>,
    /// Each with those of its columns that become `columns`.
    pub seed: (Plan, Vec<Column>),
    pub step: (Plan, Vec<Column>),
    /// Whether a row that an earlier round gave is dropped.
    pub is_distinct: bool,
    pub keyed: Option<Keyed>,
}

/// USING KEY: a row takes the place of any earlier one with its key, and the recursion gives those
/// that are left at its end. Numbers are positions among its columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Keyed {
    pub keys: Vec<usize>,
    /// It is true in the rows of the last round.
    pub is_new: usize,
    /// Whether the step reads the latest row of every key too, with `is_new` false.
    pub reads_all: bool,
}

/// A RIGHT join is a LEFT one with its inputs swapped.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum JoinKind {
    Inner,
    Left,
    Full,
    /// The left rows that have a match.
    Semi,
    /// The left rows that have none.
    Anti,
    /// Every left row, with a column that says whether it has a match. With a `test`, the column is
    /// the three-valued OR of that test over the row's matches.
    Mark {
        column: Column,
        test: Option<Expr>,
    },
    /// A LEFT join for which a second match is an error.
    Single,
}

impl JoinKind {
    /// Whether it gives the columns of both sides.
    pub fn gives_pairs(&self) -> bool {
        matches!(self, Self::Inner | Self::Left | Self::Full | Self::Single)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Side {
    Left,
    Right,
}

/// Until the plan is decorrelated, `right` may read the columns of `left`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Join {
    pub left: Box<Plan>,
    pub right: Box<Plan>,
    pub kind: JoinKind,
    pub conditions: Vec<Expr>,
    /// The input that is held in memory. Always the right for a mark or single join.
    pub build: Side,
    /// Each is told the build side's values in the equality at that place among `conditions`.
    pub dynamic_filters: Vec<(DynamicFilterName, usize)>,
}

impl Join {
    /// The input that is held in memory.
    pub fn build_input(&self) -> &Plan {
        if self.build == Side::Left { &self.left } else { &self.right }
    }
}

impl Plan {
    /// One row with no columns.
    pub fn unit() -> Self {
        Self::Values { columns: Vec::new(), rows: vec![Vec::new()] }
    }

    pub fn empty(columns: Vec<Column>) -> Self {
        Self::Values { columns, rows: Vec::new() }
    }

    /// A reader of the cache called `name`, with a new column for each of `shown`.
    pub fn cached(name: &CacheName, shown: &[Column]) -> Self {
        Self::Cached {
            name: name.clone(),
            columns: shown.iter().map(|column| (column.twin(), column.id)).collect(),
        }
    }

    /// A reader of the cache called `name` that can take the place of the shared plan itself.
    pub fn cached_as_is(name: &CacheName, shown: Vec<Column>) -> Self {
        Self::Cached {
            name: name.clone(),
            columns: shown.into_iter().map(|column| (column.clone(), column.id)).collect(),
        }
    }

    /// This shared plan in the place of a reader that has these `columns`.
    pub fn shown_as(self, columns: Vec<(Column, ColumnId)>) -> Self {
        self.map(
            columns
                .into_iter()
                .map(|(column, id)| (column.clone(), Column { id, ..column }.expr()))
                .collect(),
        )
    }

    /// Whether it gives the states of an aggregate that another stage has accumulated.
    pub fn holds_states(&self) -> bool {
        matches!(self, Self::Received(Received { holds_states: true, .. }))
    }

    pub fn is_unit(&self) -> bool {
        matches!(self, Self::Values { columns, rows } if columns.is_empty() && rows.len() == 1)
    }

    pub fn map(self, columns: Vec<Computed>) -> Self {
        Self::Map { input: Box::new(self), columns }
    }

    /// A map that keeps every column and adds these.
    pub fn extend(self, added: Vec<Computed>) -> Self {
        if added.is_empty() {
            return self;
        }
        let columns = self.columns().iter().map(Column::passed).chain(added).collect();
        self.map(columns)
    }

    pub fn filter(self, conditions: Vec<Expr>) -> Self {
        if conditions.is_empty() {
            self
        } else {
            Self::Filter { input: Box::new(self), conditions }
        }
    }

    pub fn flat_map(self, lists: Vec<Computed>) -> Self {
        Self::FlatMap(FlatMap { input: Box::new(self), lists, ordinality: None, outer: None })
    }

    pub fn aggregate(self, keys: Vec<Computed>, aggregates: Vec<Computed>) -> Self {
        Self::Aggregate { input: Box::new(self), keys, aggregates }
    }

    pub fn distinct(self, columns: &[Column]) -> Self {
        self.aggregate(columns.iter().map(Column::passed).collect(), Vec::new())
    }

    pub fn join(self, kind: JoinKind, right: Plan, conditions: Vec<Expr>) -> Self {
        Self::Join(Join {
            left: Box::new(self),
            right: Box::new(right),
            kind,
            conditions,
            build: Side::Right,
            dynamic_filters: Vec::new(),
        })
    }

    /// Moves the plan out, and leaves a husk that must be overwritten.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::empty(Vec::new()))
    }
}
