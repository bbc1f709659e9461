//! The statements that change rows. Each becomes one query: see [`Modification`].
//!
//! MERGE is the general form: a join of the `target` with other rows, and clauses that say what
//! becomes of each row of it. `update` and DELETE have one clause and may have no join. `insert`
//! has no join at all, unless it is an `upsert`. `merge` binds the statement of that name.
//! `outcome` turns the clauses into the new rows, and `rules` says what those must meet.
//! `file_hint` is for one who tries to change a file.
//!
//! [`Modification`]: super::command::Modification

mod file_hint;
mod insert;
mod merge;
mod outcome;
mod rules;
mod target;
mod update;
mod upsert;

pub(super) use self::outcome::{Action, Changes, Clause};
pub(super) use self::rules::Checking;
pub(super) use self::target::{OldRows, Target, new_row};
use super::command::{Command, Edit};
use crate::Result;
use crate::sql::binder::Binder;
use crate::sql::objects::{Named, Object};
use crate::sql::parser::change::{Change, ChangeKind, Choice};

impl Binder<'_> {
    pub(super) fn change(&mut self, change: &Change) -> Result<Command> {
        let target = self.target(change)?;
        if let ChangeKind::Delete(Choice { others, condition: None }) = &change.kind
            && others.is_empty()
            && change.with.is_none()
            && change.returning.is_empty()
        {
            let table = target.name.clone();
            let empty = Named { name: target.name, object: Object::Table(target.definition) };
            return Ok(Command::Truncate { table, edits: vec![Edit::Create(empty)] });
        }
        let bind = |binder: &mut Self| {
            let changes = match &change.kind {
                ChangeKind::Insert(insert) => binder.insert(target, insert)?,
                ChangeKind::Update(assignments, choice) => {
                    binder.update(target, assignments, choice)?
                }
                ChangeKind::Delete(choice) => binder.delete(target, choice)?,
                ChangeKind::Merge(merge) => binder.merge(target, merge)?,
            };
            binder.modification(changes, &change.returning)
        };
        let modification = self.with_around(change.with.as_ref(), bind, |it| &mut it.rows)?;
        Ok(Command::Modify(modification.into()))
    }
}
