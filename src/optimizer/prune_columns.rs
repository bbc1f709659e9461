//! Drops every column that nothing reads, so a scan converts only those that the query uses.

use super::Context;
use crate::plan::{ColumnSet, Expr, JoinKind, Plan};

pub(super) fn prune_columns(mut plan: Plan, context: &Context) -> Plan {
    prune(&mut plan, &mut context.output.iter().map(|column| column.id).collect());
    plan
}

/// `read` is the columns that the nodes so far read. Ids are unique, and a node is visited before
/// its inputs, so one growing set serves the whole plan.
fn prune(plan: &mut Plan, read: &mut ColumnSet) {
    match plan {
        Plan::Map { columns, .. } => columns.retain(|(column, _)| read.contains(&column.id)),
        Plan::Aggregate { aggregates, .. } => {
            aggregates.retain(|(column, _)| read.contains(&column.id))
        }
        Plan::Window(window) => {
            window.functions.retain(|(column, _)| read.contains(&column.id));
            if window.functions.is_empty() {
                *plan = window.input.take();
                return prune(plan, read);
            }
        }
        Plan::Recursive(node) => {
            let (_, seed_columns) = &node.seed;
            let (_, step_columns) = &node.step;
            read.extend(seed_columns.iter().chain(step_columns).map(|column| column.id));
        }
        Plan::FlatMap(node) => {
            read.extend(node.outer.iter().flatten().flat_map(Expr::column_ids));
            node.ordinality.take_if(|column| !read.contains(&column.id));
        }
        Plan::Scan(scan) => {
            read.extend(scan.conditions.iter().flat_map(Expr::column_ids));
            scan.columns.retain(|(column, _)| read.contains(&column.id));
        }
        Plan::Cached { columns, .. } => {
            columns.retain(|(column, _)| read.contains(&column.id));
            read.extend(columns.iter().map(|(_, shown)| *shown));
        }
        Plan::Union { inputs, columns } => {
            let kept: Vec<usize> =
                (0..columns.len()).filter(|&i| read.contains(&columns[i].id)).collect();
            *columns = kept.iter().map(|&i| columns[i].clone()).collect();
            for (_, own) in inputs {
                *own = kept.iter().map(|&i| own[i].clone()).collect();
                read.extend(own.iter().map(|column| column.id));
            }
        }
        Plan::Join(join)
            if let JoinKind::Mark { column, .. } = &join.kind
                && !read.contains(&column.id) =>
        {
            *plan = join.left.take();
            return prune(plan, read);
        }
        _ => {}
    }
    read.extend(plan.exprs().into_iter().flat_map(Expr::column_ids));
    // In reverse, so the body of a cache comes before the plan that it shares.
    plan.inputs_mut().into_iter().rev().for_each(|input| prune(input, read));

    // A map that only passes columns on does nothing.
    if let Plan::Map { input, columns } = plan
        && columns.iter().all(|(column, expr)| expr.as_column() == Some(column))
    {
        *plan = input.take();
    }
}
