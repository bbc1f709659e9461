//! UNION, INTERSECT and EXCEPT, in terms of the union, aggregate and join nodes.

use std::ops::ControlFlow;

use sqlparser::ast::{self, SelectItem, SetExpr, SetOperator, SetQuantifier};

use super::lift::lift_unnests;
use super::select_list::call_of;
use crate::data::{Comparison, Type, same_name, unique_names};
use crate::functions::coercion::common_type_or;
use crate::plan::{Column, Expr, JoinKind, Plan};
use crate::sql::binder::expr::unnest::unnest;
use crate::sql::binder::{Binder, BoundQuery, place};
use crate::{Error, Result};

/// An operator in a chain of set operations, and the query to its right.
struct Link<'a> {
    op: SetOperator,
    quantifier: SetQuantifier,
    right: &'a SetExpr,
}

/// The inputs of a set operation, each with columns of the same order and types.
struct Aligned {
    /// Each plan with its columns, as [`Plan::Union`] takes them.
    inputs: Vec<(Plan, Vec<Column>)>,
    /// New columns for the result.
    columns: Vec<Column>,
}

/// Where no implicit cast joins two types, text can hold both.
fn as_text(a: &Type, b: &Type) -> Option<Type> {
    (*a == Type::Varchar || *b == Type::Varchar).then_some(Type::Varchar)
}

/// `order_by`, with a position for each key that is written as an item of one of the SELECTs in
/// `body`, and is not the name of one of its `columns`.
pub(in crate::sql::binder) fn with_positions(
    order_by: &ast::OrderBy,
    body: &SetExpr,
    columns: &[Column],
) -> ast::OrderBy {
    let mut order_by = order_by.clone();
    let ast::OrderByKind::Expressions(keys) = &mut order_by.kind else { return order_by };
    for ast::OrderByExpr { expr: key, .. } in keys {
        let is_settled = match &*key {
            ast::Expr::Identifier(name) => {
                columns.iter().any(|column| same_name(&column.name, &name.value))
            }
            other => matches!(other, ast::Expr::Value(_)),
        };
        if !is_settled && let Some(position) = position_in(body, key) {
            *key = ast::Expr::value(ast::Value::Number((position + 1).to_string(), false));
        }
    }
    order_by
}

fn position_in(body: &SetExpr, key: &ast::Expr) -> Option<usize> {
    use SetQuantifier::{All, Distinct};
    let is_key = |item: &SelectItem| match (item, key) {
        (SelectItem::ExprWithAlias { alias, .. }, ast::Expr::Identifier(name))
            if same_name(&alias.value, &name.value) =>
        {
            true
        }
        (SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }, _) => expr == key,
        _ => false,
    };
    match body {
        SetExpr::Select(select) => {
            select.projection.iter().take_while(|item| is_one_column(item)).position(is_key)
        }
        SetExpr::Query(query) => position_in(&query.body, key),
        SetExpr::SetOperation {
            left,
            right,
            set_quantifier: All | Distinct | SetQuantifier::None,
            ..
        } => position_in(left, key).or_else(|| position_in(right, key)),
        _ => None,
    }
}

/// Whether `item` surely gives one column, so that the positions of the items after it are known.
fn is_one_column(item: &SelectItem) -> bool {
    let (SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) = item else {
        return false;
    };
    let expands = |part: &ast::Expr| match call_of(part, "columns").or(call_of(part, "unnest")) {
        Some(_) => ControlFlow::Break(()),
        None => ControlFlow::Continue(()),
    };
    ast::visit_expressions(expr, expands).is_continue()
}

impl Binder<'_> {
    /// Walks down the left side of a chain in a loop, and makes one node of a run of unions.
    pub(in crate::sql::binder) fn set_operation(
        &mut self,
        mut first: &SetExpr,
    ) -> Result<BoundQuery> {
        let mut links = Vec::new();
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = first {
            links.push(Link { op: *op, quantifier: *set_quantifier, right });
            first = left;
        }
        links.reverse();
        let mut result = self.body(first)?;
        let is_same_union = |a: &Link, b: &Link| {
            a.op == SetOperator::Union && a.op == b.op && a.quantifier == b.quantifier
        };
        for run in links.chunk_by(is_same_union) {
            let Link { op, quantifier, right: second } = run[0];
            let keeps_duplicates =
                matches!(quantifier, SetQuantifier::All | SetQuantifier::AllByName);
            let is_by_name = matches!(
                quantifier,
                SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName
            );
            let mut inputs = vec![result];
            for link in run {
                let bound = self.nested(|binder| binder.body(link.right))?;
                let wanted = inputs[0].columns.len();
                let given = bound.columns.len();
                if !is_by_name && given != wanted {
                    return Err(Error::types(format!(
                        "the sides of {op} have {wanted} and {given} columns"
                    ))
                    .at(place(link.right)));
                }
                inputs.push(bound);
            }
            let Aligned { inputs, columns } =
                aligned(inputs, is_by_name).map_err(|error| error.at(place(second)))?;
            let plan = match (op, keeps_duplicates) {
                (SetOperator::Union, true) => Plan::Union { inputs, columns: columns.clone() },
                (SetOperator::Union, false) => {
                    Plan::Union { inputs, columns: columns.clone() }.distinct(&columns)
                }
                (_, true) => self.by_counting(op == SetOperator::Intersect, inputs, &columns)?,
                (_, false) => by_joining(op == SetOperator::Intersect, inputs, &columns),
            };
            result = BoundQuery { plan, columns };
        }
        Ok(result)
    }

    /// INTERSECT ALL or EXCEPT ALL. A row that is `m` times in the first input and `n` times in the
    /// second is given `min(m, n)` or `m - n` times.
    fn by_counting(
        &self,
        is_intersection: bool,
        inputs: Vec<(Plan, Vec<Column>)>,
        columns: &[Column],
    ) -> Result<Plan> {
        let is_first = Column::new("is_first", Type::Boolean);
        let tagged = |(index, (plan, mut own)): (usize, (Plan, Vec<Column>))| {
            let tag = own.push_mut(is_first.twin()).clone();
            (plan.extend(vec![(tag, Expr::boolean(index == 0))]), own)
        };
        let inputs = inputs.into_iter().enumerate().map(tagged).collect();
        let both =
            Plan::Union { inputs, columns: columns.iter().chain([&is_first]).cloned().collect() };
        let count = |name: &str, side: Expr| -> Result<_> {
            let present = Expr::boolean(true).when(side, Expr::null(Type::Boolean));
            Ok((Column::new(name, Type::BigInt), self.plain_aggregate("count", vec![present])?))
        };
        let counts = vec![
            count("in_first", is_first.expr())?,
            count("in_second", is_first.expr().negated())?,
        ];
        let function = if is_intersection { "least" } else { "-" };
        let times =
            self.call(function, counts.iter().map(|(count, _)| count.expr()).collect(), None)?;
        let counted = both.aggregate(columns.iter().map(Column::passed).collect(), counts);
        let mut repeats = unnest(self.call("range", vec![times], None)?)?;
        Ok(lift_unnests(counted, &mut [&mut repeats]))
    }
}

/// The distinct rows of the first input that the second has, or has not.
fn by_joining(is_intersection: bool, inputs: Vec<(Plan, Vec<Column>)>, columns: &[Column]) -> Plan {
    let kind = if is_intersection { JoinKind::Semi } else { JoinKind::Anti };
    let same = |(a, b): (&Column, &Column)| a.expr().compare(Comparison::NotDistinct, b.expr());
    let joined = inputs.into_iter().reduce(|(first, own), (second, other)| {
        (first.join(kind.clone(), second, own.iter().zip(&other).map(same).collect()), own)
    });
    let (plan, own) = joined.unwrap_or((Plan::unit(), Vec::new()));
    plan.aggregate(columns.iter().cloned().zip(own.iter().map(Column::expr)).collect(), Vec::new())
}

fn aligned(inputs: Vec<BoundQuery>, is_by_name: bool) -> Result<Aligned> {
    let mut columns: Vec<Column> = Vec::new();
    let mut by_name = foldhash::HashMap::default();
    // For each input, where each of its columns goes in the result.
    let mut places: Vec<Vec<usize>> = Vec::new();
    for input in &inputs {
        let own_places = places.push_mut(Vec::new());
        let names = unique_names(input.columns.iter().map(|column| column.name.to_string()));
        for (position, (own, name)) in input.columns.iter().zip(names).enumerate() {
            let at = if is_by_name {
                *by_name.entry(name.to_ascii_lowercase()).or_insert(columns.len())
            } else {
                position
            };
            match columns.get_mut(at) {
                None if is_by_name => columns.push(Column::new(name, own.ty.clone())),
                None => columns.push(own.twin()),
                Some(column) => {
                    let clash = || {
                        Error::types(format!(
                            "the column `{}` is {} on one side and {} on the other",
                            column.name, column.ty, own.ty
                        ))
                    };
                    column.ty = common_type_or(&column.ty, &own.ty, &as_text).ok_or_else(clash)?;
                }
            }
            own_places.push(at);
        }
    }
    if is_by_name && inputs.len() * columns.len() > 2_000_000 {
        return Err(Error::limit(
            "in a UNION BY NAME, the queries times the columns can be at most 2,000,000",
        ));
    }
    let align = |(input, places): (BoundQuery, Vec<usize>)| {
        let mut values: Vec<Option<&Column>> = vec![None; columns.len()];
        places.into_iter().zip(&input.columns).for_each(|(at, own)| values[at] = Some(own));
        let computed: Vec<_> = columns
            .iter()
            .zip(values)
            .map(|(column, own)| match own {
                Some(own) if own.ty == column.ty => own.passed(),
                Some(own) => (column.twin(), own.expr().cast(&column.ty)),
                None => (column.twin(), Expr::null(column.ty.clone())),
            })
            .collect();
        let own = computed.iter().map(|(column, _)| column.clone()).collect();
        (input.plan.map(computed), own)
    };
    Ok(Aligned { inputs: inputs.into_iter().zip(places).map(align).collect(), columns })
}
