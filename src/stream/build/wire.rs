//! What is known, before any row is read, of the changes that a node gives.

use crate::plan::{Column, ColumnId, Computed, Expr, Layout};
use crate::stream::time::{Frontier, Shifted};

#[derive(Clone)]
pub(super) struct Wire {
    pub node: usize,
    pub layout: Layout,
    /// Whether it can take rows back.
    pub retracts: bool,
    /// Whether no change both adds and removes the same row.
    pub is_consolidated: bool,
    /// Whether its rows come in the order of the batch query, wherever the micro-batches are cut.
    pub is_in_order: bool,
    /// Whether that holds within each time window, if not across them.
    pub has_windows_in_order: bool,
    /// Whether it follows nothing, and so gives rows only in the first micro-batch of each plan.
    pub is_static: bool,
    /// Set if those are all its rows, and not what has changed since the plan before.
    pub snapshot: Option<Mutability>,
    /// Whether it has a row for each group or top row, and not for each row of the input.
    pub is_summary: bool,
    /// Sets of columns such that all rows that agree on one come in the same micro-batch.
    pub sealed: Vec<Vec<ColumnId>>,
    /// The edges of time windows that are never over.
    pub open_edges: Vec<ColumnId>,
    pub frontiers: Vec<(ColumnId, Frontier)>,
}

/// What may make one snapshot of a table differ from the last.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mutability {
    /// Nothing does that counts: it is written in the query, or is random.
    Fixed,
    Edits,
    /// The passing of time too.
    Time,
}

impl Wire {
    /// A wire of which nothing else is known.
    pub fn new(node: usize, layout: Layout, retracts: bool) -> Self {
        Self {
            node,
            layout,
            retracts,
            is_consolidated: false,
            is_in_order: false,
            has_windows_in_order: false,
            is_static: false,
            snapshot: None,
            is_summary: false,
            sealed: Vec::new(),
            open_edges: Vec::new(),
            frontiers: Vec::new(),
        }
    }

    /// The wire of a node that gives rows of this one at once, with their columns as they are.
    pub fn passing(&self, node: usize, layout: Layout) -> Self {
        let is_consolidated =
            self.is_consolidated && self.layout.columns.iter().all(|column| layout.has(column.id));
        Self { node, layout, is_consolidated, ..self.clone() }
    }

    /// As [`passing`](Self::passing), for a node that gives these `columns` instead.
    pub fn computing(&self, columns: &[Computed], node: usize, layout: Layout) -> Self {
        let given = || columns.iter().filter(|(column, _)| layout.has(column.id));
        let renamed: foldhash::HashMap<ColumnId, ColumnId> =
            given().filter_map(|(column, expr)| Some((expr.as_column()?.id, column.id))).collect();
        let frontier = |(column, expr): &Computed| {
            let shifted = Shifted::of(expr)?;
            Some((column.id, self.frontier(shifted.column)?.moved(shifted.least)))
        };
        Self {
            node,
            is_consolidated: self.is_consolidated
                && self.layout.columns.iter().all(|column| renamed.contains_key(&column.id)),
            sealed: self
                .sealed
                .iter()
                .filter_map(|set| set.iter().map(|id| renamed.get(id).copied()).collect())
                .collect(),
            open_edges: self.open_edges.iter().filter_map(|id| renamed.get(id).copied()).collect(),
            frontiers: given().filter_map(frontier).collect(),
            layout,
            ..self.clone()
        }
    }

    pub fn frontier(&self, column: &Column) -> Option<Frontier> {
        self.frontiers.iter().find(|(id, _)| *id == column.id).map(|(_, frontier)| frontier.clone())
    }

    /// A sealed set that is among `keys`. If there is one, each group is whole in its micro-batch.
    pub fn sealed_by<'a>(
        &self,
        keys: impl Iterator<Item = &'a Expr> + Clone,
    ) -> Option<&[ColumnId]> {
        let is_key = |id: &ColumnId| {
            keys.clone().any(|key| key.as_column().is_some_and(|column| column.id == *id))
        };
        self.sealed.iter().find(|set| set.iter().all(is_key)).map(Vec::as_slice)
    }
}
