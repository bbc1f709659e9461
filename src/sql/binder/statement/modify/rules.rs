//! What a table's definition adds to a change: generated columns, NOT NULL, CHECK and keys.
//!
//! A rule is left out if the statement changes nothing that it reads.

use super::outcome::{Changes, NewRows, Outputs};
use super::target::Target;
use crate::functions::cast::OnFailure;
use crate::plan::{Column, ColumnSet, Expr};
use crate::sql::binder::Binder;
use crate::sql::binder::expr::typing::{cast, condition};
use crate::sql::binder::names::Home;
use crate::sql::binder::scope::Scope;
use crate::sql::binder::statement::command::KeyCheck;
use crate::sql::objects::{FullName, Key, KeyPart};
use crate::sql::parser::parse_expr;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub(in crate::sql::binder) enum Checking {
    /// The rules that read what the statement changes.
    Changed,
    /// Every rule, since one is new.
    All,
}

impl NewRows {
    fn updated_columns(&self) -> ColumnSet {
        let columns = self.row.iter().zip(&self.is_updated);
        columns.filter(|(_, is_updated)| **is_updated).map(|(column, _)| column.id).collect()
    }
}

impl Changes {
    /// Whether a rule that reads these `exprs` might not hold afterwards.
    fn may_break(&self, exprs: &[Expr], updated: &ColumnSet) -> bool {
        self.checking == Checking::All
            || self.inserts()
            || exprs.iter().any(|expr| expr.reads_any(updated))
    }
}

impl Binder<'_> {
    /// An expression in the definition of `table`, which may read the columns of a `row`.
    pub(in crate::sql::binder) fn stored_expr(
        &self,
        table: &FullName,
        sql: &str,
        row: &[Column],
    ) -> Result<Expr> {
        let syntax = parse_expr(sql)?;
        let mut binder = self.at_home(Home::of_table(table));
        let (bound, _) =
            binder.within(Scope::of_table(None, row.to_vec()), |binder| binder.expr(&syntax))?;
        Ok(bound)
    }

    pub(in crate::sql::binder) fn key_parts(
        &self,
        target: &Target,
        key: &Key,
        row: &[Column],
    ) -> Result<Vec<Expr>> {
        let part = |part: &KeyPart| match part {
            KeyPart::Expression(sql) => self.stored_expr(&target.name, sql, row),
            KeyPart::Column(id) => {
                let position = target.definition.position_of(*id);
                let position =
                    position.ok_or_else(|| Error::internal("a key has lost a column"))?;
                Ok(row[position].expr())
            }
        };
        key.parts.iter().map(part).collect()
    }

    /// Computes each generated column once all that it reads is there.
    pub(super) fn generate(&self, changes: &mut Changes, new: &mut NewRows) -> Result<()> {
        let mut waiting = Vec::new();
        for (position, column) in changes.target.definition.columns.iter().enumerate() {
            if let Some(sql) = &column.generated {
                let value = self.stored_expr(&changes.target.name, sql, &new.row)?;
                waiting.push((position, cast(value, &column.ty, OnFailure::Error, None)?));
            }
        }
        while !waiting.is_empty() {
            let missing = ColumnSet::from_iter(waiting.iter().map(|(at, _)| new.row[*at].id));
            let ready = Vec::from_iter(waiting.extract_if(.., |(_, it)| !it.reads_any(&missing)));
            if ready.is_empty() {
                return Err(Error::internal("generated columns read each other"));
            }
            let updated = new.updated_columns();
            let mut old = changes.old_values();
            let mut columns = Vec::new();
            for (position, value) in ready {
                let is_new = changes.old.is_some() && old[position].as_literal().is_some();
                new.is_updated[position] = is_new || value.reads_any(&updated);
                let is_kept = !new.is_updated[position] && !changes.inserts();
                let value = if is_kept { old[position].take() } else { value };
                columns.push((new.row[position].clone(), value));
            }
            changes.compute(columns);
        }
        Ok(())
    }

    pub(super) fn violations(
        &self,
        changes: &Changes,
        new: &NewRows,
        outputs: &mut Outputs,
    ) -> Result<Vec<(usize, String)>> {
        let Target { name, definition, .. } = &changes.target;
        let table = &name.table;
        let mut all = Vec::new();
        for (column, value) in definition.columns.iter().zip(&new.row) {
            if column.is_required {
                let message = format!("the column `{}` of `{table}` cannot be NULL", column.name);
                all.push((value.expr().null_test(), message));
            }
        }
        for check in &definition.checks {
            let holds = condition(self.stored_expr(name, &check.condition, &new.row)?)?;
            let message = format!("a row of `{table}` would break CHECK ({})", check.condition);
            all.push((holds.negated(), message));
        }
        let updated = new.updated_columns();
        all.retain(|(is_broken, _)| changes.may_break(std::slice::from_ref(is_broken), &updated));
        let output = |(is_broken, message)| (outputs.add("is broken", is_broken), message);
        Ok(all.into_iter().map(output).collect())
    }

    pub(super) fn key_checks(
        &self,
        changes: &Changes,
        new: &NewRows,
        outputs: &mut Outputs,
    ) -> Result<Vec<KeyCheck>> {
        let definition = &changes.target.definition;
        let updated = new.updated_columns();
        let mut checks = Vec::new();
        for key in definition.keys.iter().filter(|key| key.is_unique()) {
            let parts = self.key_parts(&changes.target, key, &new.row)?;
            if changes.may_break(&parts, &updated) {
                checks.push(KeyCheck {
                    names: definition.part_names(key).into_iter().map(str::to_owned).collect(),
                    positions: parts.iter().map(|part| outputs.add("key", part.clone())).collect(),
                    parts,
                    columns: new.row.clone(),
                });
            }
        }
        Ok(checks)
    }
}
