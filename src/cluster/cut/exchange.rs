//! Closes a fragment as a stage, and starts the one that receives its rows.

use super::fragment::Fragment;
use super::{CutStage, Cutter, TOLERATED_ERROR};
use crate::cluster::program::{Gives, Route, Work};
use crate::exec::wanting;
use crate::optimizer::Estimator;
use crate::plan::{Column, ColumnId, ColumnSet, Expr, ExprKind, Plan, Received, SortKey, Top};

fn sent_columns(fragment: &Fragment, wanted: &ColumnSet) -> Vec<Column> {
    let mut unsent = wanted.clone();
    fragment.plan.columns().into_iter().filter(|column| unsent.remove(&column.id)).collect()
}

impl Cutter<'_> {
    pub(super) fn is_small(&self, fragment: &Fragment, wanted: &ColumnSet) -> bool {
        let bytes = fragment.rows * Estimator::row_bytes(&sent_columns(fragment, wanted));
        bytes <= self.query.sizes.broadcast_bytes as f64
    }

    pub(super) fn to_driver(&self, fragment: &Fragment) -> Route {
        Route::ToDriver(
            self.query.sizes.broadcast_bytes.saturating_mul(TOLERATED_ERROR) / fragment.tasks.len(),
        )
    }

    /// Gives the number of the stage.
    pub(super) fn close(
        &mut self,
        Fragment { mut plan, tasks, .. }: Fragment,
        gives: Gives,
        route: Route,
    ) -> usize {
        let set: ColumnSet = plan.nodes().flat_map(dynamic_filters_set_by).collect();
        let asked: ColumnSet =
            plan.nodes().flat_map(Plan::exprs).filter_map(dynamic_filter_asked_by).collect();
        keep_dynamic_filters(&mut plan, &(&set & &asked));
        self.stages.push(CutStage { work: Work { plan, gives, route }, tasks, join: None });
        self.stages.len() - 1
    }

    /// The `wanted` columns, as so many `tasks` receive them by `route`.
    pub(super) fn sent(
        &mut self,
        fragment: Fragment,
        route: Route,
        tasks: usize,
        wanted: &ColumnSet,
    ) -> Fragment {
        let columns = sent_columns(&fragment, wanted);
        let rows = fragment.rows;
        let is_sorted = fragment.is_sorted && !matches!(route, Route::ByKey { .. });
        let stage = self.close(fragment, Gives::Rows(columns.clone()), route);
        let columns = columns.into_iter().zip(0..).collect();
        Fragment::receiving(
            Received { stage, columns, holds_states: false, is_sorted },
            tasks,
            rows,
        )
    }

    pub(super) fn gathered(&mut self, fragment: Fragment, wanted: &ColumnSet) -> Fragment {
        if fragment.is_single() { fragment } else { self.sent(fragment, Route::ToOne, 1, wanted) }
    }

    /// The same rows in the same tasks, computed once however many stages read them.
    pub(super) fn kept(&mut self, fragment: Fragment, wanted: &ColumnSet) -> Fragment {
        let tasks = fragment.tasks.len();
        self.sent(fragment, Route::Onward(0), tasks, wanted)
    }

    pub(super) fn hashed_by(
        &mut self,
        fragment: Fragment,
        keys: Vec<Expr>,
        wanted: &ColumnSet,
    ) -> Fragment {
        if fragment.keys.contains(&keys) {
            return fragment;
        }
        let route = Route::ByKey { keys: keys.clone(), tasks: self.shuffle_tasks };
        let tasks = self.shuffle_tasks;
        Fragment { keys: vec![keys], ..self.sent(fragment, route, tasks, wanted) }
    }

    /// With the rows that are equal in `keys` in one task.
    pub(super) fn grouped_by(
        &mut self,
        fragment: Fragment,
        keys: &[Expr],
        wanted: &ColumnSet,
    ) -> Fragment {
        match fragment.keys.iter().any(|own| own.iter().all(|own| keys.contains(own))) {
            true => fragment,
            false => self.hashed_by(fragment, keys.to_vec(), wanted),
        }
    }

    /// With each task's keys before those of the next. The rows are read twice, first for a sample,
    /// so a volatile key becomes a column: the keys to sort by are given too.
    pub(super) fn in_ranges(
        &mut self,
        fragment: Fragment,
        mut keys: Vec<SortKey>,
        wanted: &ColumnSet,
    ) -> (Fragment, Vec<SortKey>) {
        let as_column = |key: &mut SortKey| {
            let column = Column::describing(&key.expr);
            (column.clone(), std::mem::replace(&mut key.expr, column.expr()))
        };
        let drawn = keys.iter_mut().filter(|key| key.expr.is_volatile()).map(as_column).collect();
        let wanted = wanting(wanted, keys.iter().map(|key| &key.expr));
        let kept = self.kept(Fragment { plan: fragment.plan.extend(drawn), ..fragment }, &wanted);
        let sample =
            self.close(kept.clone(), Gives::Sample(keys.clone()), Route::ToDriver(usize::MAX));
        let tasks = self.shuffle_tasks;
        (
            self.sent(kept, Route::ByRange { keys: keys.clone(), sample, tasks }, tasks, &wanted),
            keys,
        )
    }
}

fn dynamic_filters_set_by(node: &Plan) -> Vec<ColumnId> {
    match node {
        Plan::Join(join) => join.dynamic_filters.iter().map(|(name, _)| name.id).collect(),
        Plan::Sort { limit: Some(Top { dynamic_filter: Some(name), .. }), .. } => vec![name.id],
        _ => Vec::new(),
    }
}

fn dynamic_filter_asked_by(condition: &Expr) -> Option<ColumnId> {
    if let ExprKind::DynamicFilter(dynamic_filter) = &condition.kind {
        Some(dynamic_filter.name.id)
    } else {
        None
    }
}

/// A dynamic filter does not reach from one stage to another.
fn keep_dynamic_filters(plan: &mut Plan, whole: &ColumnSet) {
    let is_kept = |condition: &Expr| {
        dynamic_filter_asked_by(condition).is_none_or(|name| whole.contains(&name))
    };
    plan.inputs_mut().into_iter().for_each(|input| keep_dynamic_filters(input, whole));
    match plan {
        Plan::Join(join) => join.dynamic_filters.retain(|(name, _)| whole.contains(&name.id)),
        Plan::Scan(scan) => scan.conditions.retain(is_kept),
        Plan::Filter { input, conditions } => {
            *plan = input.take().filter(conditions.drain(..).filter(is_kept).collect());
        }
        _ => {}
    }
}
