//! GROUP BY: builds the aggregate node, and rewrites what stands above it to read its output.
//!
//! With several grouping sets, each row is repeated once for every set, with the keys outside that
//! set made NULL, so that one aggregate node computes them all in one pass.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, GroupByExpr};

use super::lift::{extract, forbid_where, lift_subqueries, lift_unnests, reads};
use super::select_list::call_of;
use super::{Item, by_position};
use crate::data::{Comparison, Type};
use crate::plan::{Column, ColumnSet, Computed, Expr, ExprKind, ExprSet, JoinKind, Plan};
use crate::sql::binder::expr::window::is_window;
use crate::sql::binder::{Binder, place, refuse_syntax};
use crate::{Error, Result};

/// As many as a CUBE of twelve keys has.
const MAX_SETS: usize = 4096;

/// Positions among the keys.
type Set = Vec<usize>;

pub(in crate::sql::binder) struct GroupBy {
    /// No two are equal.
    pub keys: Vec<Expr>,
    sets: Vec<Set>,
}

impl GroupBy {
    pub fn of(keys: impl IntoIterator<Item = Expr>) -> Self {
        let mut distinct = ExprSet::default();
        let set = keys.into_iter().map(|key| distinct.place(&key)).collect();
        Self { keys: distinct.into_vec(), sets: vec![set] }
    }
}

/// Whether a node of this kind is computed for each group.
pub(in crate::sql::binder) fn is_of_groups(kind: &ExprKind) -> bool {
    matches!(kind, ExprKind::Aggregate(_) | ExprKind::Grouping)
}

pub(in crate::sql::binder) fn has_aggregate(expr: &Expr) -> bool {
    expr.find(is_of_groups).is_some()
}

fn number(value: usize) -> Expr {
    Expr::literal(value as i64, Type::BigInt)
}

fn too_many_sets() -> Error {
    Error::limit("GROUP BY can have at most 4,096 grouping sets")
}

fn ids<'a>(computed: impl IntoIterator<Item = &'a Computed>) -> ColumnSet {
    computed.into_iter().map(|(column, _)| column.id).collect()
}

/// A member of GROUPING SETS as an entry of GROUP BY. sqlparser reads ROLLUP or CUBE there as a
/// call.
fn as_entry(member: &[ast::Expr]) -> Result<ast::Expr> {
    let keys = |arg: &FunctionArg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Tuple(keys))) => Ok(keys.clone()),
        FunctionArg::Unnamed(FunctionArgExpr::Expr(key)) => Ok(vec![key.clone()]),
        other => Err(refuse_syntax(other)),
    };
    let lists = |args: &[FunctionArg]| args.iter().map(keys).collect::<Result<_>>();
    Ok(match member {
        [only] if let Some(args) = call_of(only, "rollup") => ast::Expr::Rollup(lists(args)?),
        [only] if let Some(args) = call_of(only, "cube") => ast::Expr::Cube(lists(args)?),
        keys => ast::Expr::Tuple(keys.to_vec()),
    })
}

/// ROLLUP: each prefix of `lists`, the longest first.
fn rollup(lists: &[Set]) -> Result<Vec<Set>> {
    if lists.len() >= MAX_SETS {
        return Err(too_many_sets());
    }
    Ok((0..=lists.len()).rev().map(|count| lists[..count].concat()).collect())
}

/// CUBE: each subset of `lists`, the whole first.
fn cube(lists: &[Set]) -> Result<Vec<Set>> {
    if lists.len() > MAX_SETS.ilog2() as usize {
        return Err(too_many_sets());
    }
    let subset = |mask: usize| {
        let chosen = (0..lists.len()).filter(|bit| mask >> bit & 1 == 1);
        chosen.flat_map(|bit| lists[bit].clone()).collect()
    };
    Ok((0..1 << lists.len()).rev().map(subset).collect())
}

impl Binder<'_> {
    /// `None` if the query has no GROUP BY.
    pub(in crate::sql::binder) fn group_by(
        &mut self,
        written: &GroupByExpr,
        items: &[Item],
    ) -> Result<Option<GroupBy>> {
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) = written;
        if let Some(modifier) = modifiers.first() {
            return Err(Error::unsupported(format!("`{modifier}`")).at(place(written)));
        }
        let entries = match written {
            GroupByExpr::Expressions(entries, _) if entries.is_empty() => return Ok(None),
            GroupByExpr::Expressions(entries, _) => entries,
            GroupByExpr::All(_) => {
                let read_by_subqueries = ids(self.scope().for_subqueries.iter().flatten());
                let is_key = |expr: &&Expr| {
                    !has_aggregate(expr)
                        && !reads(expr, &read_by_subqueries)
                        && !expr.is_constant()
                        && expr.find(is_window).is_none()
                };
                let all = GroupBy::of(items.iter().map(|item| &item.expr).filter(is_key).cloned());
                return Ok((!all.keys.is_empty()).then_some(all));
            }
        };
        let mut keys = ExprSet::default();
        let mut sets = vec![Set::new()];
        // The sets are the cross product of those of the entries.
        for entry in entries {
            let alternatives =
                self.sets(entry, items, &mut keys).map_err(|error| error.at(place(entry)))?;
            if let [more] = &alternatives[..] {
                sets.iter_mut().for_each(|set| set.extend(more));
                continue;
            }
            if sets.len() * alternatives.len() > MAX_SETS {
                return Err(too_many_sets().at(place(entry)));
            }
            let pairs =
                sets.iter().flat_map(|set| alternatives.iter().map(move |more| (set, more)));
            sets = pairs.map(|(set, more)| [&set[..], more].concat()).collect();
        }
        Ok(Some(GroupBy { keys: keys.into_vec(), sets }))
    }

    /// The sets that one entry of GROUP BY stands for.
    fn sets(&mut self, entry: &ast::Expr, items: &[Item], known: &mut ExprSet) -> Result<Vec<Set>> {
        let lists = match entry {
            ast::Expr::GroupingSets(members) => {
                let mut sets = Vec::new();
                for member in members {
                    sets.extend(self.sets(&as_entry(member)?, items, known)?);
                    if sets.len() > MAX_SETS {
                        return Err(too_many_sets());
                    }
                }
                return Ok(sets);
            }
            ast::Expr::Rollup(lists) | ast::Expr::Cube(lists) => lists.clone(),
            ast::Expr::Tuple(keys) => vec![keys.clone()],
            key => vec![vec![key.clone()]],
        };
        let mut bind = |written: &ast::Expr| {
            let key = match by_position(written, items.len(), "GROUP BY")? {
                Some(position) => items[position].expr.clone(),
                None => self.expr(written)?,
            };
            forbid_where(&key, "GROUP BY", |kind| is_of_groups(kind) || is_window(kind))?;
            Ok(known.place(&key))
        };
        let lists: Vec<Set> =
            lists.iter().map(|keys| keys.iter().map(&mut bind).collect()).collect::<Result<_>>()?;
        match entry {
            ast::Expr::Rollup(_) => rollup(&lists),
            ast::Expr::Cube(_) => cube(&lists),
            _ => Ok(lists),
        }
    }

    /// As [`aggregated`](Self::aggregated), with a column for each aggregate that a subquery reads.
    pub(in crate::sql::binder) fn aggregated_for<'a>(
        &self,
        mut for_subqueries: Vec<Computed>,
        input: Plan,
        group_by: GroupBy,
        above: impl Iterator<Item = &'a mut Expr>,
    ) -> Result<Plan> {
        let results = ids(&for_subqueries);
        let span = for_subqueries.first().and_then(|(_, call)| call.span);
        let mut above: Vec<&mut Expr> = above.map(|expr| &mut *expr).collect();
        above.extend(for_subqueries.iter_mut().map(|(_, call)| call));
        let plan = self.aggregated(input, group_by, &mut above)?;
        if !results.is_empty() && plan.reads_any(&results) {
            let message =
                "an aggregate of a query's columns cannot be used before its rows are grouped";
            return Err(Error::syntax(message)
                .at(span)
                .with_hint("filter groups with HAVING".to_owned()));
        }
        Ok(plan.extend(for_subqueries))
    }

    /// Groups `input` and computes every aggregate in the expressions `above`, which are rewritten
    /// to read the result.
    pub(in crate::sql::binder) fn aggregated(
        &self,
        input: Plan,
        GroupBy { mut keys, sets }: GroupBy,
        above: &mut [&mut Expr],
    ) -> Result<Plan> {
        let mut ungrouped = input.column_ids();
        // The column of a FULL join's USING is expanded, so that it matches the two that it merges.
        for expr in keys.iter_mut().chain(above.iter_mut().map(|expr| &mut **expr)) {
            replace_throughout(expr, &|node| {
                let column = node.as_column().filter(|column| ungrouped.contains(&column.id))?;
                self.merged.get(&column.id).cloned()
            });
        }
        let mut aggregates = extract(above, |node| matches!(node.kind, ExprKind::Aggregate(_)));
        let groupings = extract(above, |node| node.kind == ExprKind::Grouping);
        let set = Column::new("grouping set", Type::BigInt);
        let grouping =
            |(column, call): Computed| Ok((column, self.grouping(&call, &keys, &sets, &set)?));
        let groupings: Vec<Computed> =
            groupings.into_iter().map(grouping).collect::<Result<_>>()?;

        // A column that is a key in the only set keeps its id.
        let mut output = |key: &Expr| match key.as_column() {
            Some(column) if sets.len() == 1 && ungrouped.remove(&column.id) => column.clone(),
            _ => Column::describing(key),
        };
        let known: ExprSet = keys.iter().cloned().collect();
        let mut grouped: Vec<Computed> = keys.into_iter().map(|key| (output(&key), key)).collect();
        let output_for = |node: &Expr| {
            let (column, key) = &grouped[known.position(node)?];
            (key.as_column() != Some(column)).then(|| column.expr())
        };
        for expr in above {
            // A constant is a key only as a whole item: under `ROLLUP (1)`, `count(*) + 1` is not
            // NULL.
            if let Some(output) = output_for(expr) {
                **expr = output;
            }
            replace_throughout(expr, &|node| output_for(node).filter(|_| !node.is_constant()));
            check_grouped(expr, &ungrouped)?;
        }
        let mut inputs: Vec<&mut Expr> =
            grouped.iter_mut().chain(&mut aggregates).map(|(_, expr)| expr).collect();
        let input = lift_subqueries(lift_unnests(input, &mut inputs), inputs);
        let plan = if sets.len() == 1 {
            input.aggregate(grouped, aggregates)
        } else {
            self.by_sets(input, grouped, aggregates, &sets, set)?
        };
        Ok(plan.extend(groupings))
    }

    /// A bit for each argument of `grouping(…)`, set if the row's set leaves that key out.
    fn grouping(&self, call: &Expr, keys: &[Expr], sets: &[Set], set: &Column) -> Result<Expr> {
        let not_a_key = |arg: &Expr| {
            Error::name(format!("`{arg}` is given to `grouping`, but is not in GROUP BY"))
                .at(arg.span.or(call.span))
        };
        let positions = call
            .args
            .iter()
            .map(|arg| keys.iter().position(|key| key == arg).ok_or_else(|| not_a_key(arg)))
            .collect::<Result<Vec<_>>>()?;
        let bits = |members: &Set| {
            let is_left_out = positions.iter().map(|key| !members.contains(key));
            number(is_left_out.fold(0, |bits, bit| bits << 1 | usize::from(bit)))
        };
        if let [only] = sets {
            return Ok(bits(only));
        }
        let by_set = self.call("list_value", sets.iter().map(bits).collect(), None)?;
        self.call("array_extract", vec![by_set, set.expr()], None)
    }

    /// Groups by several `sets` at once. The column `set` gets the number of each row's, from 1.
    fn by_sets(
        &self,
        input: Plan,
        mut keys: Vec<Computed>,
        aggregates: Vec<Computed>,
        sets: &[Set],
        set: Column,
    ) -> Result<Plan> {
        let numbers_where = |is_wanted: &dyn Fn(&Set) -> bool| {
            (1..)
                .zip(sets)
                .filter(|(_, members)| is_wanted(members))
                .map(|(n, _)| number(n))
                .collect::<Vec<_>>()
        };
        let of_row = set.twin();
        let of_total = set.twin();
        for (position, (_, key)) in keys.iter_mut().enumerate() {
            let members = numbers_where(&|members| members.contains(&position));
            let is_member =
                Expr::new(ExprKind::InList, [vec![of_row.expr()], members].concat(), Type::Boolean);
            *key = key.clone().when(is_member, Expr::null(key.ty.clone()));
        }
        let mut output: Vec<Computed> = keys.iter().map(|(column, _)| column.passed()).collect();
        let mut of_groups = Vec::new();
        for (column, call) in aggregates {
            let (of_group, call) = &*of_groups.push_mut((column.twin(), call));
            output.push((column, of_group.expr().or_aggregate_of_nothing(call)?));
        }
        keys.push(of_row.passed());
        let all_numbers = self.call("list_value", numbers_where(&|_| true), None)?;
        let repeated = input.flat_map(vec![(of_row.clone(), all_numbers)]);
        // An empty set has its row even if no row comes.
        let totals = Plan::Values {
            columns: vec![of_total.clone()],
            rows: numbers_where(&Set::is_empty).into_iter().map(|n| vec![n]).collect(),
        };
        let is_same_set = of_row.expr().compare(Comparison::Eq, of_total.expr());
        let joined =
            repeated.aggregate(keys, of_groups).join(JoinKind::Full, totals, vec![is_same_set]);
        output.push((set, self.coalesce(vec![of_row.expr(), of_total.expr()])?));
        Ok(joined.map(output))
    }
}

/// As [`Expr::replace`], but inside subqueries too.
fn replace_throughout(expr: &mut Expr, replacement: &impl Fn(&Expr) -> Option<Expr>) {
    fn in_plan(plan: &mut Plan, replacement: &impl Fn(&Expr) -> Option<Expr>) {
        plan.exprs_mut().into_iter().for_each(|expr| replace_throughout(expr, replacement));
        plan.inputs_mut().into_iter().for_each(|input| in_plan(input, replacement));
    }
    if let Some(new) = replacement(expr) {
        *expr = new;
        return;
    }
    if let ExprKind::Subquery(subquery) = &mut expr.kind {
        in_plan(&mut subquery.plan, replacement);
    }
    expr.args.iter_mut().for_each(|arg| replace_throughout(arg, replacement));
}

fn check_grouped(expr: &Expr, ungrouped: &ColumnSet) -> Result<()> {
    for node in expr.nodes() {
        match &node.kind {
            ExprKind::Column(column) if ungrouped.contains(&column.id) => {
                let name = &column.name;
                return Err(Error::name(format!(
                    "`{name}` must be in GROUP BY or inside an aggregate"
                ))
                .at(node.span)
                .with_hint(format!("add it to GROUP BY, write GROUP BY ALL, or use min({name})")));
            }
            ExprKind::Subquery(subquery) => {
                for inner in subquery.plan.nodes().flat_map(Plan::exprs) {
                    check_grouped(inner, ungrouped)?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}
