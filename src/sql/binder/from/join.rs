//! Joins, written with JOIN or with commas: their names and conditions. Each table can see those to
//! its left. `join_plan` makes the nodes.

use sqlparser::ast::{self, JoinConstraint, JoinOperator};

use super::join_plan::{SqlJoin, joined};
use super::positional::positional;
use crate::data::Comparison;
use crate::plan::{Column, Computed, Expr, Plan};
use crate::sql::binder::scope::{Entry, NameIndex, Scope};
use crate::sql::binder::select::lift::forbid;
use crate::sql::binder::{Binder, MAX_TABLES, place, place_of, refuse_syntax, simple_name};
use crate::sql::parser::{ASOF_MARK, POSITIONAL_MARK, SAMPLE_MARK, is_mark, is_marked};
use crate::{Error, Result};

/// What ON, USING or NATURAL makes of two tables.
struct Constraint {
    condition: Expr,
    /// The columns of both tables.
    scope: Scope,
    /// For a FULL join with USING, the columns that take a value from either side.
    merged: Vec<Computed>,
}

/// Where a name in USING is in the two scopes. Pairs are ordered by their left position.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pair {
    left: usize,
    right: usize,
}

fn written_kind(join: &ast::Join) -> Result<(SqlJoin, &JoinConstraint)> {
    use JoinOperator::*;
    let (kind, constraint) = match &join.join_operator {
        _ if join.global => return Err(Error::unsupported("GLOBAL JOIN").at(place(&join.relation))),
        CrossJoin(constraint) => return Ok((SqlJoin::Inner, constraint)),
        Join(constraint) | Inner(constraint) => (SqlJoin::Inner, constraint),
        Left(constraint) | LeftOuter(constraint) => (SqlJoin::Left, constraint),
        Right(constraint) | RightOuter(constraint) => (SqlJoin::Right, constraint),
        FullOuter(constraint) => (SqlJoin::Full, constraint),
        Semi(constraint) | LeftSemi(constraint) => (SqlJoin::Semi, constraint),
        Anti(constraint) | LeftAnti(constraint) => (SqlJoin::Anti, constraint),
        _ => return Err(refuse_syntax(join)),
    };
    if *constraint == JoinConstraint::None {
        let hint = "for every pair of rows, write CROSS JOIN".to_owned();
        return Err(Error::syntax("this join needs ON or USING")
            .at(place(&join.relation))
            .with_hint(hint));
    }
    Ok((kind, constraint))
}

fn is_asof(constraint: &JoinConstraint) -> bool {
    match constraint {
        JoinConstraint::Using(names) => {
            names.first().is_some_and(|first| is_marked(first, ASOF_MARK))
        }
        JoinConstraint::On(condition) => {
            let leftmost = std::iter::successors(Some(condition), |expr| {
                if let ast::Expr::BinaryOp { left, .. } = expr { Some(&**left) } else { None }
            });
            matches!(leftmost.last(), Some(ast::Expr::Identifier(name)) if is_mark(name, ASOF_MARK))
        }
        _ => false,
    }
}

fn is_positional(condition: &ast::Expr) -> bool {
    matches!(condition, ast::Expr::Identifier(name) if is_mark(name, POSITIONAL_MARK))
}

/// The names of the columns that USING or NATURAL equates.
fn shared_names(
    constraint: &JoinConstraint,
    left: &Scope,
    right: &Scope,
) -> Result<Vec<ast::Ident>> {
    match constraint {
        JoinConstraint::Using(names) => {
            names.iter().map(|name| simple_name(name).cloned()).collect()
        }
        JoinConstraint::Natural => {
            let right_names = NameIndex::of(right.visible().map(|entry| &*entry.name));
            let shared = left.visible().filter(|it| !right_names.positions(&it.name).is_empty());
            let names: Vec<_> = shared.map(|entry| ast::Ident::new(&entry.name)).collect();
            if names.is_empty() {
                let message = "the tables of this NATURAL JOIN have no column name in common";
                return Err(Error::name(message));
            }
            Ok(names)
        }
        JoinConstraint::UsingAlias(_, alias) => {
            Err(Error::unsupported("an alias after USING").at(place_of(alias)))
        }
        JoinConstraint::On(_) | JoinConstraint::None => Ok(Vec::new()),
    }
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn from(
        &mut self,
        items: &[ast::TableWithJoins],
    ) -> Result<(Plan, Scope)> {
        // The parser puts a USING SAMPLE on an extra first table.
        if let [
            ast::TableWithJoins { relation: ast::TableFactor::Table { name, sample, .. }, .. },
            tables @ ..,
        ] = items
            && is_marked(name, SAMPLE_MARK)
        {
            let (plan, scope) = self.from(tables)?;
            return Ok((self.sampled(plan, sample.as_ref())?, scope));
        }
        if items.len() > MAX_TABLES {
            return Err(Error::limit("a FROM can list at most 10,000 tables"));
        }
        let Some((first, rest)) = items.split_first() else {
            return Ok((Plan::unit(), Scope::default()));
        };
        let (mut plan, mut scope) = self.joined_tables(first)?;
        for item in rest {
            let ((right, right_scope), left_scope) =
                self.within(scope, |binder| binder.joined_tables(item))?;
            scope = left_scope;
            plan = joined(plan, SqlJoin::Inner, right, Expr::boolean(true))?;
            scope.extend(right_scope.into_entries());
        }
        Ok((plan, scope))
    }

    pub(in crate::sql::binder) fn joined_tables(
        &mut self,
        tables: &ast::TableWithJoins,
    ) -> Result<(Plan, Scope)> {
        let first = self.table(&tables.relation)?;
        tables.joins.iter().try_fold(first, |left, join| {
            self.join(left, join).map_err(|error| {
                if error.span().is_some() { error } else { error.at(place(&join.relation)) }
            })
        })
    }

    fn join(
        &mut self,
        (left, left_scope): (Plan, Scope),
        join: &ast::Join,
    ) -> Result<(Plan, Scope)> {
        let (kind, constraint) = written_kind(join)?;
        let ((right, mut right_scope), mut scope) =
            self.within(left_scope, |binder| binder.table(&join.relation))?;
        if kind.keeps_unmatched_left() {
            right_scope.mark_as_padded();
        }
        if kind.keeps_unmatched_right() {
            scope.mark_as_padded();
        }
        let left_width = scope.entries().len();
        let Constraint { condition, mut scope, merged } = match constraint {
            JoinConstraint::On(written) => {
                scope.extend(right_scope.into_entries());
                if is_positional(written) {
                    return Ok((positional(left, right)?, scope));
                }
                let (condition, scope) = self.within(scope, |binder| binder.condition(written))?;
                forbid(&condition, "a join condition")?;
                Constraint { condition, scope, merged: Vec::new() }
            }
            _ => {
                let names = shared_names(constraint, &scope, &right_scope)?;
                self.using(&names, kind, scope, right_scope)?
            }
        };
        let plan = if is_asof(constraint) {
            self.asof(left, kind, right, condition)?
        } else {
            joined(left, kind, right, condition)?
        };
        if kind.has_only_left_columns() {
            scope = scope.into_entries().into_iter().take(left_width).collect();
        }
        for (column, mut either) in merged.clone() {
            either.substitute(&self.merged);
            self.merged.insert(column.id, either);
        }
        Ok((plan.extend(merged), scope))
    }

    /// Equates the columns called `names`, and shows each pair as one. In an ASOF join, the last
    /// pair is the time, and is compared with `>=`.
    fn using(
        &self,
        names: &[ast::Ident],
        kind: SqlJoin,
        left: Scope,
        right: Scope,
    ) -> Result<Constraint> {
        let is_asof = names.first().is_some_and(|first| is_mark(first, ASOF_MARK));
        let names = &names[usize::from(is_asof)..];
        let position = |scope: &Scope, name: &ast::Ident| {
            scope.find(None, name)?.ok_or_else(|| {
                Scope::unknown_column(name, scope.visible().map(|entry| &*entry.name))
            })
        };
        let pair = |name| Ok(Pair { left: position(&left, name)?, right: position(&right, name)? });
        let mut pairs = names.iter().map(pair).collect::<Result<Vec<_>>>()?;
        let time = pairs.last().copied().filter(|_| is_asof);
        // From the back, so that inserting a column moves none that is still to come.
        pairs.sort_unstable_by(|a, b| b.cmp(a));
        pairs.dedup();
        let mut left = left.into_entries();
        let mut right = right.into_entries();
        let mut conditions = Vec::new();
        let mut merged = Vec::new();
        for pair in pairs {
            let left_entry = &mut left[pair.left];
            let right_entry = &mut right[pair.right];
            let of_left = left_entry.column.expr();
            let of_right = right_entry.column.expr();
            let op = if time == Some(pair) { Comparison::GtEq } else { Comparison::Eq };
            conditions.push(self.compare(op, of_left.clone(), of_right.clone())?);
            right_entry.is_merged = true;
            let column = match kind {
                SqlJoin::Right => right_entry.column.clone(),
                SqlJoin::Full => {
                    let either =
                        self.coalesce(self.comparable(Comparison::Eq, vec![of_left, of_right])?)?;
                    let column = Column::new(left_entry.name.as_str(), either.ty.clone());
                    merged.push((column.clone(), either));
                    column
                }
                // The left column stands for the pair.
                _ => continue,
            };
            left_entry.is_merged = true;
            let shown = Entry {
                table: None,
                schema: None,
                name: left_entry.name.clone(),
                synonym: None,
                column,
                is_merged: false,
                is_hidden: false,
                is_padded: false,
                shown_for: left_entry.table.clone().or_else(|| left_entry.shown_for.clone()),
            };
            left.insert(pair.left, shown);
        }
        conditions.reverse();
        let scope = left.into_iter().chain(right).collect();
        Ok(Constraint { condition: Expr::all(conditions), scope, merged })
    }
}
