//! From the clauses of a statement to the query of its [`Modification`].
//!
//! ```text
//! sort      by row number
//! map       RETURNING, the row number, the new values, broken rules, keys
//! map       generated columns
//! map       each new value: CASE clause WHEN 0 THEN … ELSE the old one END
//! filter    clause IS NOT NULL
//! map       clause: the number of the first whose condition holds
//! ```

use sqlparser::ast;

use super::rules::Checking;
use super::target::{Assigned, OldRow, Target, new_row};
use crate::Result;
use crate::data::{Comparison, SortOrder, Type};
use crate::plan::{Column, Computed, Expr, ExprKind, Plan, SortKey};
use crate::sql::binder::expr::literal::text;
use crate::sql::binder::select::Item;
use crate::sql::binder::select::lift::{forbid, lift_subqueries};
use crate::sql::binder::statement::command::Modification;
use crate::sql::binder::{Binder, BoundQuery};
use crate::sql::objects::ColumnDefinition;

/// Some rows, and what is to become of each.
pub(in crate::sql::binder) struct Changes {
    pub target: Target,
    pub plan: Plan,
    /// The row of the table in each row of the plan, if it reads the table.
    pub old: Option<OldRow>,
    /// The first whose condition holds applies.
    pub clauses: Vec<Clause>,
    /// Of the rows that are added, if the plan's own is not it.
    pub order: Option<Column>,
    pub checking: Checking,
    pub is_merge: bool,
}

pub(in crate::sql::binder) struct Clause {
    pub condition: Option<Expr>,
    pub action: Action,
}

pub(in crate::sql::binder) enum Action {
    /// The other columns get their defaults.
    Insert(Vec<Assigned>),
    Update(Vec<Assigned>),
    Delete,
    Nothing,
    /// With this message.
    Fail(Expr),
}

/// The rows as the statement leaves them. One that it deletes is as it was.
pub(super) struct NewRows {
    pub row: Vec<Column>,
    /// For each column, whether it may differ in a row that was there before.
    pub is_updated: Vec<bool>,
    /// The number of the clause that applies, unless there is no choice.
    clause: Option<Column>,
}

impl Clause {
    pub fn always(action: Action) -> Self {
        Self { condition: None, action }
    }
}

impl Changes {
    pub fn new(target: Target, plan: Plan, old: Option<OldRow>, clauses: Vec<Clause>) -> Self {
        Self {
            target,
            plan,
            old,
            clauses,
            order: None,
            checking: Checking::Changed,
            is_merge: false,
        }
    }

    pub(super) fn inserts(&self) -> bool {
        self.clauses.iter().any(|clause| matches!(clause.action, Action::Insert(_)))
    }

    /// Adds columns to the plan.
    pub(super) fn compute(&mut self, mut columns: Vec<Computed>) {
        let plan = lift_subqueries(self.plan.take(), columns.iter_mut().map(|(_, expr)| expr));
        self.plan = plan.extend(columns);
    }

    /// NULL in a row that is new, and in a column that is.
    pub(super) fn old_values(&self) -> Vec<Expr> {
        let old = self.old.iter().flat_map(|old| &old.columns);
        let old: foldhash::HashMap<u32, &Column> = old.map(|(id, column)| (*id, column)).collect();
        let columns = self.target.definition.columns.iter();
        let value = |column: &ColumnDefinition| match old.get(&column.id) {
            Some(old) => old.expr().cast(&column.ty),
            None => Expr::null(column.ty.clone()),
        };
        columns.map(value).collect()
    }
}

fn number(clause: usize) -> Expr {
    Expr::literal(clause as i64, Type::BigInt)
}

impl NewRows {
    /// In the rows of each clause the value that it has among `values`, and else `otherwise`.
    fn by_clause(&self, values: Vec<(usize, Expr)>, otherwise: Expr) -> Expr {
        let Some(chosen) = self.clause.as_ref().filter(|_| !values.is_empty()) else {
            return values.into_iter().next().map_or(otherwise, |(_, value)| value);
        };
        let ty = otherwise.ty.clone();
        let arm = |(clause, value)| [chosen.expr().compare(Comparison::Eq, number(clause)), value];
        let args = values.into_iter().flat_map(arm).chain([otherwise]).collect();
        Expr::new(ExprKind::Case, args, ty)
    }

    /// As [`by_clause`](Self::by_clause), for a value that depends on the action alone.
    fn by_action(
        &self,
        clauses: &[Clause],
        value: impl Fn(&Action) -> Option<Expr>,
        otherwise: Expr,
    ) -> Option<Expr> {
        let numbered = clauses.iter().enumerate();
        let values = numbered.filter_map(|(number, clause)| Some((number, value(&clause.action)?)));
        let values = Vec::from_iter(values);
        (!values.is_empty()).then(|| self.by_clause(values, otherwise))
    }
}

/// The columns of the query, as they are gathered.
#[derive(Default)]
pub(super) struct Outputs(Vec<Item>);

impl Outputs {
    /// Gives its position.
    pub fn add(&mut self, name: &str, expr: Expr) -> usize {
        self.0.push(Item { name: name.to_owned(), expr });
        self.0.len() - 1
    }
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn modification(
        &mut self,
        mut changes: Changes,
        returning: &[ast::SelectItem],
    ) -> Result<Modification> {
        let new = self.new_rows(&mut changes)?;
        let mut outputs = Outputs(self.returned(&mut changes, &new, returning)?);
        let returned = outputs.0.len();

        let row_number = changes.old.as_ref().map(|old| outputs.add("row", old.number.expr()));
        let deletes =
            |action: &Action| matches!(action, Action::Delete).then(|| Expr::boolean(true));
        let is_deleted = new.by_action(&changes.clauses, deletes, Expr::boolean(false));
        let is_deleted = is_deleted.map(|is_deleted| outputs.add("is deleted", is_deleted));
        let inserts = changes.inserts();
        let value = |(column, &is_updated): (&Column, &bool)| {
            (inserts || is_updated).then(|| outputs.add(&column.name, column.expr()))
        };
        let values = new.row.iter().zip(&new.is_updated).map(value).collect();
        let violations = self.violations(&changes, &new, &mut outputs)?;
        let keys = self.key_checks(&changes, &new, &mut outputs)?;
        let order = changes.order.as_ref().map(|order| outputs.add("order", order.expr()));

        let Changes { target, plan, .. } = changes;
        let is_streamed =
            |node: &Plan| matches!(node, Plan::Scan(_) | Plan::Map { .. } | Plan::Filter { .. });
        let is_in_order = self.context.runner.keeps_order() && plan.nodes().all(is_streamed);
        let mut rows = BoundQuery::of(plan, outputs.0);
        let sort_key = |position: usize| SortKey {
            expr: rows.columns[position].expr(),
            order: SortOrder::default(),
        };
        let sort_keys = Vec::from_iter(row_number.into_iter().chain(order).map(sort_key));
        if !is_in_order && !sort_keys.is_empty() {
            rows.plan = Plan::Sort { input: Box::new(rows.plan), keys: sort_keys, limit: None };
        }
        Ok(Modification {
            edits: target.edits,
            table: target.name,
            rows,
            returned,
            row_number,
            is_deleted,
            values,
            updated: (0..new.row.len()).filter(|&column| new.is_updated[column]).collect(),
            violations,
            keys,
            is_alteration: false,
        })
    }

    /// Adds them to the plan of `changes`.
    pub(super) fn new_rows(&mut self, changes: &mut Changes) -> Result<NewRows> {
        let row = new_row(&changes.target.definition);
        let clause = self.choose_clause(changes)?;
        let mut new = NewRows { is_updated: vec![false; row.len()], row, clause };
        let writable = changes.target.writable();
        let mut arms: Vec<Vec<(usize, Expr)>> = vec![Vec::new(); new.row.len()];
        for (number, clause) in changes.clauses.iter().enumerate() {
            let (Action::Insert(given) | Action::Update(given)) = &clause.action else { continue };
            let is_insert = matches!(clause.action, Action::Insert(_));
            for Assigned { position, value } in given {
                arms[*position].push((number, value.clone().cast(&new.row[*position].ty)));
                new.is_updated[*position] |= !is_insert;
            }
            for &position in writable.iter().filter(|_| is_insert) {
                if arms[position].last().is_none_or(|(of, _)| *of != number) {
                    arms[position].push((number, self.default_of(&changes.target, position)?));
                }
            }
        }
        let mut old = changes.old_values();
        let value = |position: usize| {
            let value = new.by_clause(std::mem::take(&mut arms[position]), old[position].take());
            (new.row[position].clone(), value)
        };
        changes.compute(writable.into_iter().map(value).collect());
        self.generate(changes, &mut new)?;
        Ok(new)
    }

    /// Drops the rows that no clause changes.
    fn choose_clause(&self, changes: &mut Changes) -> Result<Option<Column>> {
        if let [Clause { condition: None, .. }] = changes.clauses[..] {
            return Ok(None);
        }
        let mut args = Vec::new();
        for (position, Clause { condition, action }) in changes.clauses.iter().enumerate() {
            args.push(condition.clone().unwrap_or_else(|| Expr::boolean(true)));
            args.push(match action {
                Action::Nothing => Expr::null(Type::BigInt),
                Action::Fail(message) => {
                    self.call("error", vec![message.clone()], None)?.cast(&Type::BigInt)
                }
                _ => number(position),
            });
        }
        args.push(Expr::null(Type::BigInt));
        let clause = Column::new("clause", Type::BigInt);
        changes.compute(vec![(clause.clone(), Expr::new(ExprKind::Case, args, Type::BigInt))]);
        changes.plan = changes.plan.take().filter(vec![clause.expr().null_test().negated()]);
        Ok(Some(clause))
    }

    fn returned(
        &mut self,
        changes: &mut Changes,
        new: &NewRows,
        written: &[ast::SelectItem],
    ) -> Result<Vec<Item>> {
        if written.is_empty() {
            return Ok(Vec::new());
        }
        let mut scope = changes.target.scope(new.row.clone());
        let word = |action: &Action| match action {
            Action::Insert(_) => Some(text("INSERT")),
            Action::Update(_) => Some(text("UPDATE")),
            Action::Delete => Some(text("DELETE")),
            Action::Nothing | Action::Fail(_) => None,
        };
        if changes.is_merge
            && let Some(word) = new.by_action(&changes.clauses, word, Expr::null(Type::Varchar))
        {
            scope.add_alias("merge_action", &word);
        }
        let (mut items, _) = self.within(scope, |binder| binder.items(written))?;
        items.iter().try_for_each(|item| forbid(&item.expr, "RETURNING"))?;
        let exprs = items.iter_mut().map(|item| &mut item.expr);
        changes.plan = lift_subqueries(changes.plan.take(), exprs);
        Ok(items)
    }
}
