//! INSERT with ON CONFLICT, OR REPLACE or OR IGNORE: the rows that it proposes are joined with the
//! table on a key.
//!
//! Of the proposed rows that share a key, the first counts, as in DuckDB.

use super::outcome::{Action, Changes, Clause};
use super::target::{Assigned, OldRow, OldRows, Target};
use crate::data::{Comparison, SortOrder, Type};
use crate::plan::{Column, Expr, JoinKind, Plan, SortKey};
use crate::sql::binder::Binder;
use crate::sql::binder::scope::{Entry, Scope};
use crate::sql::binder::select::lift::forbid;
use crate::sql::objects::{Key, KeyPart};
use crate::sql::parser::change::{OnConflict, Resolution};
use crate::{Error, Result};

/// The name by which DO UPDATE reads the proposed row.
const EXCLUDED: &str = "excluded";

/// The whole rows that the INSERT would add.
struct Proposed {
    plan: Plan,
    row: Vec<Column>,
    /// Their order, which the joins do not keep.
    ordinal: Column,
}

/// The keys on which rows conflict.
fn conflicting_keys(target: &Target, on_conflict: &OnConflict) -> Result<Vec<Key>> {
    let table = &target.name.table;
    let definition = &target.definition;
    let mut keys = Vec::from_iter(definition.keys.iter().filter(|key| key.is_unique()).cloned());
    if !on_conflict.key.is_empty() {
        let columns = on_conflict.key.iter().map(|name| definition.column_named(name));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let named =
            Vec::from_iter(columns.iter().map(|&at| KeyPart::Column(definition.columns[at].id)));
        let has_all = |a: &[KeyPart], b: &[KeyPart]| b.iter().all(|part| a.contains(part));
        keys.retain(|key| has_all(&key.parts, &named) && has_all(&named, &key.parts));
        keys.truncate(1);
    }
    let updates = !matches!(on_conflict.resolution, Resolution::Ignore);
    match keys.len() {
        0 => {
            let which = if on_conflict.key.is_empty() { "" } else { " on these columns" };
            let message = format!("`{table}` has no PRIMARY KEY or UNIQUE constraint{which}");
            Err(Error::name(message).with_hint("CREATE UNIQUE INDEX adds one".to_owned()))
        }
        2.. if updates => Err(Error::name(format!("`{table}` has several keys"))
            .with_hint("name one, as in ON CONFLICT (id) DO UPDATE SET …".to_owned())),
        _ => Ok(keys),
    }
}

impl Binder<'_> {
    /// `plain` is the INSERT without its `on_conflict`, and has the columns that are `given`.
    pub(super) fn upsert(
        &mut self,
        mut plain: Changes,
        given: &[usize],
        on_conflict: &OnConflict,
    ) -> Result<Changes> {
        let keys = conflicting_keys(&plain.target, on_conflict)?;
        let row = self.new_rows(&mut plain)?.row;
        let Changes { mut target, plan, .. } = plain;
        let (plan, ordinal) = plan.numbered(Vec::new(), Vec::new())?;
        let mut proposed = Proposed { plan, row, ordinal };
        let ignores = matches!(on_conflict.resolution, Resolution::Ignore);
        for key in keys.iter().filter(|_| ignores) {
            let old = self.old_rows(&target)?;
            let conditions = self.same_key(&target, key, &proposed.row, &old.row)?;
            proposed.plan = proposed.plan.join(JoinKind::Anti, old.plan, conditions);
        }
        for key in &keys {
            let parts = self.key_parts(&target, key, &proposed.row)?;
            proposed.plan = firsts_of_each_key(proposed.plan, parts, &proposed.ordinal)?;
        }

        let Proposed { mut plan, row, ordinal } = proposed;
        let as_proposed = |&position: &usize| Assigned { position, value: row[position].expr() };
        let insert = Action::Insert(target.writable().iter().map(as_proposed).collect());
        if ignores {
            let changes = Changes::new(target, plan, None, vec![Clause::always(insert)]);
            return Ok(Changes { order: Some(ordinal), ..changes });
        }

        let OldRows { plan: old_plan, mut scope, row: old } = self.old_rows(&target)?;
        plan = plan.join(JoinKind::Left, old_plan, self.same_key(&target, &keys[0], &row, &old)?);
        let excluded = Scope::of_table(Some(EXCLUDED), row.clone()).into_entries();
        scope.extend(excluded.into_iter().map(|entry| Entry { is_merged: true, ..entry }));
        let bind_update = |binder: &mut Self| {
            let values = match &on_conflict.resolution {
                Resolution::Update(written) => binder.assignments(&mut target, written)?,
                _ => {
                    let is_in_key = |&&at: &&usize| keys[0].has(&target.definition.columns[at]);
                    given.iter().filter(|at| !is_in_key(at)).map(as_proposed).collect()
                }
            };
            let condition = on_conflict.condition.as_ref().map(|it| binder.condition(it));
            let condition = condition.transpose()?;
            condition.iter().try_for_each(|condition| forbid(condition, "WHERE"))?;
            Ok(Clause { condition, action: Action::Update(values) })
        };
        let (update, _) = self.within(scope, bind_update)?;
        let insert = Clause { condition: Some(old.number.expr().null_test()), action: insert };
        let changes = Changes::new(target, plan, Some(old), vec![insert, update]);
        Ok(Changes { order: Some(ordinal), ..changes })
    }

    fn same_key(
        &mut self,
        target: &Target,
        key: &Key,
        proposed: &[Column],
        old: &OldRow,
    ) -> Result<Vec<Expr>> {
        let old = Vec::from_iter(old.columns.iter().map(|(_, column)| column.clone()));
        let pairs = self.key_parts(target, key, proposed)?.into_iter();
        let pairs = pairs.zip(self.key_parts(target, key, &old)?);
        pairs.map(|(new, old)| self.compare(Comparison::Eq, new, old)).collect()
    }
}

/// A key with a NULL in it equals no other.
fn firsts_of_each_key(plan: Plan, parts: Vec<Expr>, ordinal: &Column) -> Result<Plan> {
    let mut keeps = Vec::from_iter(parts.iter().map(|part| part.clone().null_test()));
    let order = SortKey { expr: ordinal.expr(), order: SortOrder::default() };
    let (numbered, number) = plan.numbered(parts, vec![order])?;
    keeps.push(number.expr().compare(Comparison::Eq, Expr::literal(1_i64, Type::BigInt)));
    Ok(numbered.filter(vec![Expr::any(keeps)]))
}
