//! UPDATE and DELETE: one action on the rows that a condition picks.

use sqlparser::ast;

use super::outcome::{Action, Changes, Clause};
use super::target::{OldRows, Target};
use crate::Result;
use crate::plan::Expr;
use crate::sql::binder::Binder;
use crate::sql::binder::from::join_plan::{SqlJoin, joined};
use crate::sql::binder::select::lift::{filtered, forbid};
use crate::sql::parser::change::Choice;

impl Binder<'_> {
    pub(super) fn update(
        &mut self,
        mut target: Target,
        assignments: &[ast::Assignment],
        choice: &Choice,
    ) -> Result<Changes> {
        let OldRows { plan, scope, row } = self.chosen_rows(&target, choice)?;
        let (values, _) =
            self.within(scope, |binder| binder.assignments(&mut target, assignments))?;
        Ok(Changes::new(target, plan, Some(row), vec![Clause::always(Action::Update(values))]))
    }

    pub(super) fn delete(&mut self, target: Target, choice: &Choice) -> Result<Changes> {
        let OldRows { plan, row, .. } = self.chosen_rows(&target, choice)?;
        Ok(Changes::new(target, plan, Some(row), vec![Clause::always(Action::Delete)]))
    }

    /// A row comes once for each of its matches in the other tables.
    fn chosen_rows(&mut self, target: &Target, choice: &Choice) -> Result<OldRows> {
        let OldRows { mut plan, mut scope, row } = self.old_rows(target)?;
        if !choice.others.is_empty() {
            let ((others, their_scope), own) =
                self.within(scope, |binder| binder.from(&choice.others))?;
            plan = joined(plan, SqlJoin::Inner, others, Expr::boolean(true))?;
            scope = own;
            scope.extend(their_scope.into_entries());
        }
        let Some(written) = &choice.condition else { return Ok(OldRows { plan, scope, row }) };
        let (condition, scope) = self.within(scope, |binder| binder.condition(written))?;
        forbid(&condition, "WHERE")?;
        Ok(OldRows { plan: filtered(plan, condition), scope, row })
    }
}
