//! The parts of a plan that follow nothing.

use super::Builder;
use super::wire::{Mutability, Wire};
use crate::Result;
use crate::optimizer::optimize;
use crate::plan::{Column, ColumnSet, Expr, Plan};
use crate::stream::table::{OnlyAdding, Snapshot, TableChanges};

/// The name of the state of [`TableChanges`].
pub(super) const CHANGES: &str = "table";

impl Builder<'_> {
    pub(super) fn snapshot(&mut self, mut plan: Plan, wanted: &ColumnSet) -> Result<Wire> {
        for (name, shared) in self.static_caches.iter().rev() {
            let reads_it =
                |node: &Plan| matches!(node, Plan::Cached { name: read, .. } if read == name);
            if plan.nodes().any(reads_it) {
                let shared = Box::new(shared.clone());
                plan = Plan::Cache { name: name.clone(), shared, body: Box::new(plan) };
            }
        }
        let exprs = || plan.nodes().flat_map(Plan::exprs);
        let mutability = if exprs().any(Expr::is_volatile) {
            Mutability::Fixed
        } else if exprs().any(Expr::reads_clock) {
            Mutability::Time
        } else if plan.nodes().any(|node| matches!(node, Plan::Scan(_))) {
            Mutability::Edits
        } else {
            Mutability::Fixed
        };
        self.has_timed_tables |= mutability == Mutability::Time;
        let columns =
            Vec::from_iter(plan.columns().into_iter().filter(|column| wanted.contains(&column.id)));
        let plan = optimize(plan, &columns, &self.environment, 0)
            .map(columns.iter().map(Column::passed).collect());
        let (layout, rows) = self.compiled(&plan, wanted)?;
        let node = self.add(None, Snapshot { rows: Some(rows), types: layout.types() }, &[]);
        let wire = Wire::new(node, layout, false);
        Ok(Wire { is_static: true, snapshot: Some(mutability), is_in_order: true, ..wire })
    }

    /// If `wire` is a snapshot, the changes from one to the next. Edits are rare, so the wire does
    /// not count as retracting for them: the node above must be [`guarded`](Self::guarded).
    pub(super) fn table_changes(&mut self, wire: Wire) -> Result<Wire> {
        let Some(mutability) = wire.snapshot else { return Ok(wire) };
        let changes = TableChanges::new(&wire.layout.types(), mutability != Mutability::Fixed)?;
        let node = self.add(Some(CHANGES), changes, &[&wire]);
        Ok(Wire { node, snapshot: None, retracts: mutability == Mutability::Time, ..wire })
    }

    /// If `wire` is a snapshot, the rows of the first.
    pub(super) fn for_good(&mut self, wire: Wire) -> Result<Wire> {
        self.table_changes(Wire { snapshot: wire.snapshot.map(|_| Mutability::Fixed), ..wire })
    }

    /// `wire`, which fails if one of its `inputs` is a table that makes it take rows back after
    /// all.
    pub(super) fn guarded(&mut self, wire: Wire, inputs: &[&Wire]) -> Wire {
        if wire.retracts || !inputs.iter().any(|input| input.is_static) {
            return wire;
        }
        Wire { node: self.add(None, OnlyAdding, &[&wire]), ..wire }
    }
}
