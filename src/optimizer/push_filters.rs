//! Moves each condition as far down as it can go: into a scan, or into the join that first has its
//! columns, which is how a comma join becomes a hash join.
//!
//! A condition stays above a limit or a top-k, since filtering first would let other rows in, and
//! above the side of an outer join that is padded with NULLs. One that can fail stays above a
//! barrier, and a volatile one never moves.

use super::Context;
use crate::data::Comparison;
use crate::plan::{
    Column, ColumnSet, Computed, Expr, ExprKind, FlatMap, Join, JoinKind, Plan, Substitution,
};

/// A computed column larger than this is not copied into a condition, or a stack of maps that each
/// use a column twice would double its size at every step.
const LARGEST_INLINED: usize = 32;

pub(super) fn push_filters(plan: Plan, _: &Context) -> Plan {
    push(plan, Vec::new())
}

/// `plan`, filtered by `conditions`.
fn push(plan: Plan, mut conditions: Vec<Expr>) -> Plan {
    let pushed = match plan {
        Plan::Filter { input, conditions: own } if own.iter().any(Expr::is_volatile) => {
            let (above, below) = own.into_iter().partition(Expr::is_volatile);
            push(*input, below).filter(above)
        }
        Plan::Filter { input, conditions: mut own } => {
            own.append(&mut conditions);
            push(*input, own)
        }
        Plan::Scan(mut scan) => {
            scan.conditions.append(&mut conditions);
            // Stable, so a condition that can fail still follows those that guard it.
            scan.conditions.sort_by_cached_key(Expr::can_fail);
            Plan::Scan(scan)
        }
        Plan::Map { input, columns } => {
            let below = rewritten_through(&mut conditions, columns.iter());
            push(*input, below).map(columns)
        }
        Plan::Aggregate { input, keys, aggregates } if !keys.is_empty() => {
            // A condition could tell apart keys that group together, such as 0.0 and −0.0.
            let exact_keys = keys.iter().filter(|(key, _)| key.ty.has_one_spelling());
            let below = rewritten_through(&mut conditions, exact_keys);
            push(*input, below).aggregate(keys, aggregates)
        }
        Plan::FlatMap(mut node) => {
            let below = extract_reading_only(&mut conditions, &node.input.column_ids());
            if !conditions.is_empty() && sink_into_product(&mut node) {
                return push(*node.input, [below, conditions].concat());
            }
            *node.input = push(*node.input, below);
            Plan::FlatMap(node)
        }
        Plan::Window(mut window) => {
            // A condition on the partition keys keeps or drops whole partitions.
            let keys = window
                .partition_by
                .iter()
                .filter_map(Expr::as_column)
                .filter(|key| key.ty.has_one_spelling());
            let below = extract_reading_only(&mut conditions, &keys.map(|key| key.id).collect());
            *window.input = push(*window.input, below);
            Plan::Window(window)
        }
        Plan::Sort { input, keys, limit: None } => {
            let input = push(*input, std::mem::take(&mut conditions));
            Plan::Sort { input: Box::new(input), keys, limit: None }
        }
        Plan::Cache { name, shared, body } => {
            let shared = push(*shared, Vec::new());
            let body = push(*body, std::mem::take(&mut conditions));
            Plan::Cache { name, shared: Box::new(shared), body: Box::new(body) }
        }
        Plan::Union { inputs, columns } => {
            let conditions = std::mem::take(&mut conditions);
            let push_into = |(input, own): (Plan, Vec<Column>)| {
                let renaming =
                    columns.iter().zip(&own).map(|(column, own)| (column.id, own.expr())).collect();
                (push(input, substituted(conditions.clone(), &renaming)), own)
            };
            Plan::Union { inputs: inputs.into_iter().map(push_into).collect(), columns }
        }
        Plan::Barrier { input } => {
            let mut below = extract(&mut conditions, |condition| !condition.can_fail());
            // A mask may be put into one, and its error would then pass for the statement's own.
            below.iter_mut().for_each(Expr::unplace);
            Plan::Barrier { input: Box::new(push(*input, below)) }
        }
        Plan::Join(join) => push_into_join(join, &mut conditions),
        other => other.map_inputs(|input| push(input, Vec::new())),
    };
    pushed.filter(conditions)
}

/// Moves an UNNEST of one side of a cross join into that side, so that a condition on its elements
/// can become the join's. On success the node's input is the whole result.
fn sink_into_product(node: &mut FlatMap) -> bool {
    let Plan::Join(Join { left, right, kind: JoinKind::Inner, conditions, .. }) = &mut *node.input
    else {
        return false;
    };
    if !conditions.is_empty() {
        return false;
    }
    let exprs = || node.lists.iter().map(|(_, list)| list).chain(node.outer.iter().flatten());
    let is_unread = |side: &Plan| {
        let columns = side.column_ids();
        !exprs().any(|expr| expr.reads_any(&columns) || expr.is_volatile())
    };
    let side = if is_unread(right) {
        left
    } else if is_unread(left) {
        right
    } else {
        return false;
    };
    let lists = std::mem::take(&mut node.lists);
    let ordinality = node.ordinality.take();
    let outer = node.outer.take();
    **side = Plan::FlatMap(FlatMap { input: Box::new(side.take()), lists, ordinality, outer });
    true
}

fn substituted(mut conditions: Vec<Expr>, substitution: &Substitution) -> Vec<Expr> {
    conditions.iter_mut().for_each(|condition| condition.substitute(substitution));
    conditions
}

/// Removes the conditions that are `movable`. One that can fail does not overtake one that stays,
/// which may be its guard.
fn extract(conditions: &mut Vec<Expr>, movable: impl Fn(&Expr) -> bool) -> Vec<Expr> {
    let mut one_stays = false;
    let moves = |condition: &mut Expr| {
        let may_lose_its_guard = one_stays && condition.can_fail();
        let moves = !may_lose_its_guard && movable(condition);
        one_stays |= !moves;
        moves
    };
    conditions.extract_if(.., moves).collect()
}

fn extract_reading_only(conditions: &mut Vec<Expr>, available: &ColumnSet) -> Vec<Expr> {
    extract(conditions, |condition| condition.reads_only(available))
}

fn is_larger_than(expr: &Expr, nodes: usize) -> bool {
    expr.nodes().nth(nodes).is_some()
}

/// Removes the conditions that read only `computed`, and gives them in terms of the input.
fn rewritten_through<'a>(
    conditions: &mut Vec<Expr>,
    computed: impl Iterator<Item = &'a Computed>,
) -> Vec<Expr> {
    let read: ColumnSet = conditions.iter().flat_map(Expr::column_ids).collect();
    let is_inlined = |(column, expr): &&Computed| {
        read.contains(&column.id) && !is_larger_than(expr, LARGEST_INLINED) && !expr.is_volatile()
    };
    let definitions: Substitution =
        computed.filter(is_inlined).map(|(c, expr)| (c.id, expr.clone())).collect();
    let grows_too_large = |condition: &Expr| {
        let grows = || condition.column_ids().any(|id| !definitions[&id].args.is_empty());
        is_larger_than(condition, LARGEST_INLINED * LARGEST_INLINED) && grows()
    };
    let movable = |condition: &Expr| {
        condition.column_ids().all(|id| definitions.contains_key(&id))
            && !grows_too_large(condition)
    };
    substituted(extract(conditions, movable), &definitions)
}

/// Whether `condition` is never TRUE when all of `columns` are NULL.
fn rejects_nulls(condition: &Expr, columns: &ColumnSet) -> bool {
    match (&condition.kind, condition.args.as_slice()) {
        (ExprKind::And, args) => args.iter().any(|arg| rejects_nulls(arg, columns)),
        (ExprKind::Or, args) => args.iter().all(|arg| rejects_nulls(arg, columns)),
        (ExprKind::Not, [Expr { kind: ExprKind::IsNull, args, .. }]) => {
            args[0].is_null_without(columns)
        }
        _ => condition.is_null_without(columns),
    }
}

/// Stops an outer join from padding a side, if a condition `above` would drop the padded rows. So
/// `a LEFT JOIN b ON … WHERE b.x > 0` becomes an inner join.
fn simplify_outer_join(join: &mut Join, above: &[Expr]) {
    let is_rejected = |side: &Plan| {
        let columns = side.column_ids();
        above.iter().any(|condition| rejects_nulls(condition, &columns))
    };
    if matches!(join.kind, JoinKind::Full) {
        if is_rejected(&join.left) {
            join.kind = JoinKind::Left;
        } else if is_rejected(&join.right) {
            std::mem::swap(&mut join.left, &mut join.right);
            join.kind = JoinKind::Left;
        }
    }
    if matches!(join.kind, JoinKind::Left) && is_rejected(&join.right) {
        join.kind = JoinKind::Inner;
    }
}

/// Leaves in `above` the conditions that must stay there.
fn push_into_join(mut join: Join, above: &mut Vec<Expr>) -> Plan {
    simplify_outer_join(&mut join, above);
    let left = join.left.column_ids();
    let right = join.right.column_ids();
    let only = |conditions: &mut Vec<Expr>, side: &ColumnSet| -> Vec<Expr> {
        conditions
            .extract_if(.., |condition| condition.reads_only(side) && !condition.is_volatile())
            .collect()
    };
    let mut to_left = Vec::new();
    let mut to_right = Vec::new();
    match join.kind {
        JoinKind::Inner | JoinKind::Semi => {
            join.conditions.append(above);
            to_left = only(&mut join.conditions, &left);
            to_right = only(&mut join.conditions, &right);
            to_left.extend(implied_by_or(&join.conditions, &left));
            to_right.extend(implied_by_or(&join.conditions, &right));
        }
        JoinKind::Full => {}
        // These joins give unmatched left rows, so their own conditions must not filter the left.
        _ => {
            to_left = only(above, &left);
            to_right = only(&mut join.conditions, &right);
        }
    }
    let carried_right = carried_across(&to_left, &join.conditions, &right);
    if matches!(join.kind, JoinKind::Inner | JoinKind::Semi) {
        to_left.extend(carried_across(&to_right, &join.conditions, &left));
    }
    to_right.extend(carried_right);
    *join.left = push(*join.left, to_left);
    *join.right = push(*join.right, to_right);
    Plan::Join(join)
}

/// From `(a AND x) OR (b AND y)`, the weaker `a OR b` that one `side` can check alone.
fn implied_by_or(conditions: &[Expr], side: &ColumnSet) -> Vec<Expr> {
    let part_of = |branch: &Expr| {
        let mut parts = branch.clone().conjuncts();
        parts.retain(|part| part.reads_only(side) && !part.can_fail());
        (!parts.is_empty()).then(|| Expr::all(parts))
    };
    let alternatives = conditions.iter().filter(|condition| condition.kind == ExprKind::Or);
    alternatives
        .filter_map(|or| or.args.iter().map(part_of).collect::<Option<_>>().map(Expr::any))
        .collect()
}

/// From `a = b` among `equalities` and `a < 5` among `conditions`, `b < 5` for the `other` side.
fn carried_across(conditions: &[Expr], equalities: &[Expr], other: &ColumnSet) -> Vec<Expr> {
    let mut counterparts = Substitution::default();
    for equality in equalities.iter().filter(|e| e.kind == ExprKind::Compare(Comparison::Eq)) {
        if let (Some(a), Some(b)) = (equality.args[0].as_column(), equality.args[1].as_column()) {
            let (from, to) = if other.contains(&a.id) { (b, a) } else { (a, b) };
            if other.contains(&to.id) {
                counterparts.insert(from.id, to.expr());
            }
        }
    }
    let is_carried = |condition: &&Expr| {
        if !matches!(condition.kind, ExprKind::Compare(_) | ExprKind::InList) {
            return false;
        }
        let column = condition.args[0].as_column();
        let has_counterpart = column.is_some_and(|column| counterparts.contains_key(&column.id));
        has_counterpart && condition.args[1..].iter().all(|arg| arg.as_literal().is_some())
    };
    substituted(conditions.iter().filter(is_carried).cloned().collect(), &counterparts)
}
