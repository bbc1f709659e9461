//! MERGE INTO: a join of a source with the table, and a clause for each kind of row in it.

use sqlparser::ast;

use super::outcome::{Action, Changes, Clause};
use super::target::{OldRows, Target};
use crate::data::{Comparison, Type};
use crate::plan::{Column, Expr};
use crate::sql::binder::Binder;
use crate::sql::binder::expr::literal::text;
use crate::sql::binder::from::join_plan::{SqlJoin, joined};
use crate::sql::binder::scope::{Entry, Scope};
use crate::sql::binder::select::lift::forbid;
use crate::sql::parser::change::{Matching, Merge, MergeAction, MergeCase, MergeClause};
use crate::{Error, Result};

/// The names that each kind of clause can see.
struct Scopes {
    target: Scope,
    source: Scope,
    both: Scope,
}

fn words_for(case: MergeCase) -> &'static str {
    match case {
        MergeCase::Matched => "WHEN MATCHED",
        MergeCase::OnlyInSource => "WHEN NOT MATCHED",
        MergeCase::OnlyInTarget => "WHEN NOT MATCHED BY SOURCE",
    }
}

fn refuse_unreachable(clauses: &[MergeClause]) -> Result<()> {
    let mut covered = Vec::new();
    for MergeClause { case, condition, .. } in clauses {
        if covered.contains(case) {
            let words = words_for(*case);
            let message = format!("a {words} comes after one with no condition, and gets no row");
            return Err(Error::syntax(message));
        }
        covered.extend(condition.is_none().then_some(*case));
    }
    Ok(())
}

/// The join keeps only the unmatched rows that some clause is for.
fn join_for(clauses: &[MergeClause]) -> SqlJoin {
    let has = |case| clauses.iter().any(|clause| clause.case == case);
    match (has(MergeCase::OnlyInSource), has(MergeCase::OnlyInTarget)) {
        (false, false) => SqlJoin::Inner,
        (true, false) => SqlJoin::Left,
        (false, true) => SqlJoin::Right,
        (true, true) => SqlJoin::Full,
    }
}

impl Binder<'_> {
    pub(super) fn merge(&mut self, mut target: Target, merge: &Merge) -> Result<Changes> {
        refuse_unreachable(&merge.clauses)?;
        let OldRows { plan: old_plan, scope: target_scope, row: old } = self.old_rows(&target)?;
        let (source, source_scope) = self.joined_tables(&merge.source)?;
        // It is NULL where the join has padded the source.
        let presence = Column::new("in source", Type::Boolean);
        let source = source.extend(vec![(presence.clone(), Expr::boolean(true))]);
        let mut both = target_scope.clone();
        both.extend(source_scope.entries().iter().cloned());
        let scopes = Scopes { target: target_scope, source: source_scope, both };
        let condition = self.match_condition(&merge.matching, &scopes)?;
        let plan = joined(source, join_for(&merge.clauses), old_plan, condition)?;

        let named =
            |entry: &Entry| Column { name: entry.name.as_str().into(), ..entry.column.clone() };
        let source_row = Vec::from_iter(scopes.source.visible().map(named));
        let lacks_source = presence.expr().null_test();
        let lacks_target = old.number.expr().null_test();
        let has_both = Expr::any(vec![lacks_source.clone(), lacks_target.clone()]).negated();
        let mut clauses = Vec::new();
        for written in &merge.clauses {
            let (is_the_case, scope) = match written.case {
                MergeCase::Matched => (&has_both, &scopes.both),
                MergeCase::OnlyInSource => (&lacks_target, &scopes.source),
                MergeCase::OnlyInTarget => (&lacks_source, &scopes.target),
            };
            let bind = |binder: &mut Self| {
                let own = written.condition.as_ref().map(|it| binder.condition(it)).transpose()?;
                let condition = Expr::all([is_the_case.clone()].into_iter().chain(own).collect());
                forbid(&condition, "a clause of MERGE")?;
                let action = binder.merge_action(&mut target, written, &source_row)?;
                Ok(Clause { condition: Some(condition), action })
            };
            clauses.push(self.within(scope.clone(), bind)?.0);
        }
        Ok(Changes { is_merge: true, ..Changes::new(target, plan, Some(old), clauses) })
    }

    fn match_condition(&mut self, matching: &Matching, scopes: &Scopes) -> Result<Expr> {
        let names = match matching {
            Matching::Using(names) => names,
            Matching::On(written) => {
                let bind = |binder: &mut Self| binder.condition(written);
                let (condition, _) = self.within(scopes.both.clone(), bind)?;
                return forbid(&condition, "a join condition").map(|()| condition);
            }
        };
        let column_in = |scope: &Scope, name: &ast::Ident| {
            let unknown = || Scope::unknown_column(name, scope.visible().map(|it| &*it.name));
            let position = scope.find(None, name)?.ok_or_else(unknown)?;
            Ok::<_, Error>(scope.entries()[position].column.expr())
        };
        let equality = |name| {
            let of_source = column_in(&scopes.source, name)?;
            self.compare(Comparison::Eq, of_source, column_in(&scopes.target, name)?)
        };
        Ok(Expr::all(names.iter().map(equality).collect::<Result<_>>()?))
    }

    fn merge_action(
        &mut self,
        target: &mut Target,
        clause: &MergeClause,
        source_row: &[Column],
    ) -> Result<Action> {
        let from_source = |target: &mut Target, is_by_name| {
            if clause.case == MergeCase::OnlyInTarget {
                return Err(Error::syntax("a row that the source lacks needs UPDATE SET …"));
            }
            target.assign_columns(&target.positions_for(source_row, is_by_name)?, source_row)
        };
        Ok(match &clause.action {
            MergeAction::Update(written) => Action::Update(self.assignments(target, written)?),
            MergeAction::UpdateAll { is_by_name } => {
                Action::Update(from_source(target, *is_by_name)?)
            }
            MergeAction::InsertAll { is_by_name } => {
                Action::Insert(from_source(target, *is_by_name)?)
            }
            MergeAction::Insert { columns, values } => {
                let is_for_all = columns.is_empty() && !values.is_empty();
                let positions =
                    if is_for_all { target.writable() } else { target.positions(columns)? };
                target.check_width(positions.len(), values.len())?;
                let pairs = positions.into_iter().zip(values);
                let given = pairs.map(|(position, value)| self.assigned(target, position, value));
                Action::Insert(given.collect::<Result<_>>()?)
            }
            MergeAction::Delete => Action::Delete,
            MergeAction::Nothing => Action::Nothing,
            MergeAction::Fail(written) => {
                let cause = format!("a row has reached the ERROR of {}", words_for(clause.case));
                let mut pieces = vec![text(": "), text(&cause)];
                if let Some(written) = written {
                    let detail = self.expr(written)?;
                    forbid(&detail, "a clause of MERGE")?;
                    pieces.push(detail);
                }
                Action::Fail(self.call("concat_ws", pieces, None)?)
            }
        })
    }
}
