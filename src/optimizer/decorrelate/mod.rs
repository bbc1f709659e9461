//! Rewrites each join whose right side reads its left into one where it does not, so that no
//! subquery ever runs row by row.
//!
//! The outermost such join goes first, and the cheapest way that applies is taken: lift the right
//! side's top node over the join; `hoist` the conditions that read the left into the join; or, what
//! always works, compute the right side once for all distinct values that it reads (`domain`).

mod domain;
mod hoist;

use self::domain::{Domain, Grouped, Pushed};
use crate::Result;
use crate::plan::{Column, ColumnSet, Expr, Join, JoinKind, Plan};

pub(crate) fn decorrelate(mut plan: Plan) -> Result<Plan> {
    while let Plan::Join(join) = &plan
        && let outer = outer_columns(join)
        && !outer.is_empty()
    {
        let Plan::Join(join) = plan else { break };
        plan = unnest(join, outer)?;
    }
    for input in plan.inputs_mut() {
        *input = decorrelate(input.take())?;
    }
    Ok(plan)
}

/// The columns of the left side that the right side reads.
fn outer_columns(join: &Join) -> Vec<Column> {
    let read: ColumnSet =
        join.right.nodes().flat_map(Plan::exprs).flat_map(Expr::column_ids).collect();
    let mut columns = if read.is_empty() { Vec::new() } else { join.left.columns() };
    columns.retain(|column| read.contains(&column.id));
    columns
}

fn gives_one_row(plan: &Plan) -> bool {
    match plan {
        Plan::Map { input, .. } => gives_one_row(input),
        Plan::Aggregate { keys, .. } => keys.is_empty(),
        Plan::Join(Join { left, kind: JoinKind::Single | JoinKind::Mark { .. }, .. }) => {
            gives_one_row(left)
        }
        other => other.is_unit(),
    }
}

/// Takes one step, after which the plan may still have correlated joins.
fn unnest(
    Join { left, right, mut kind, mut conditions, .. }: Join,
    outer: Vec<Column>,
) -> Result<Plan> {
    let left = *left;
    let mut right = *right;
    let outer_ids: ColumnSet = outer.iter().map(|column| column.id).collect();
    let pads_unmatched = matches!(kind, JoinKind::Single | JoinKind::Left);
    // If every row has exactly one match, none is padded.
    if pads_unmatched && conditions.is_empty() && gives_one_row(&right) {
        kind = JoinKind::Inner;
    }
    let cross = |left: Plan, right: Plan| {
        if right.is_unit() { left } else { left.join(JoinKind::Inner, right, Vec::new()) }
    };
    if matches!(kind, JoinKind::Inner) {
        right = match right {
            Plan::Map { input, columns } => {
                let columns = left.columns().iter().map(Column::passed).chain(columns).collect();
                return Ok(cross(left, *input).map(columns).filter(conditions));
            }
            Plan::FlatMap(mut node) => {
                *node.input = cross(left, *node.input);
                return Ok(Plan::FlatMap(node).filter(conditions));
            }
            Plan::Join(mut inner) if !matches!(inner.kind, JoinKind::Full) => {
                *inner.left = cross(left, *inner.left);
                return Ok(Plan::Join(inner).filter(conditions));
            }
            Plan::Aggregate { input, keys, aggregates } if keys.is_empty() => {
                let mut domain = Domain::new(outer);
                let Grouped { plan: grouped, stand_ins, totals } =
                    domain.grouped(*input, aggregates)?;
                let on = domain.same_as_outer(&stand_ins);
                let columns = left.columns().iter().map(Column::passed).chain(totals).collect();
                return Ok(domain.around(left, |left| {
                    left.join(JoinKind::Left, grouped, on).map(columns).filter(conditions)
                }));
            }
            other => other,
        };
    }
    if hoist::is_possible(&right, &outer_ids) {
        conditions.splice(0..0, hoist::hoist(&mut right, &outer_ids));
        return Ok(left.join(kind, right, conditions));
    }
    let mut domain = Domain::new(outer);
    let Pushed { plan: right, stand_ins } = domain.push(right)?;
    conditions.splice(0..0, domain.same_as_outer(&stand_ins));
    Ok(domain.around(left, |left| left.join(kind, right, conditions)))
}
