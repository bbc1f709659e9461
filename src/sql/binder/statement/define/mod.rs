//! The statements that create, alter and drop. Most become a list of [`Edit`]s. One that must
//! compute or check rows, such as CREATE TABLE AS or ADD PRIMARY KEY, becomes a modification.
//!
//! `create_table` and `alter` build a definition with `columns` and `constraints`, whose
//! expressions are kept as `stored_sql`. `view`, `schema`, `sequence`, `user_type` and `index`
//! create the other objects, `comment` describes one, and `drop` removes it.

mod alter;
mod columns;
mod comment;
mod constraints;
mod create_table;
mod drop;
mod index;
mod schema;
mod sequence;
mod stored_sql;
mod user_type;
mod view;

use datafusion_common::TableReference;

pub(super) use self::stored_sql::as_sql;
use super::command::{Command, Edit};
use crate::Result;
use crate::sql::binder::Binder;
use crate::sql::objects::{FullName, Named, Namespace, Object, TEMP_DATABASE};
use crate::sql::parser::definition::Definition;

impl Binder<'_> {
    pub(super) fn definition(&mut self, definition: &Definition) -> Result<Command> {
        let edits = match definition {
            Definition::CreateIndex(create) => return self.create_index(create),
            Definition::Alter(alter) => return self.alter(alter),
            Definition::Refresh(name) => return self.refresh(name),
            Definition::CreateSchema(creation) => self.create_schema(creation)?,
            Definition::CreateSequence(creation, options) => {
                self.create_sequence(creation, options)?
            }
            Definition::CreateType(creation, new) => self.create_type(creation, new)?,
            Definition::Drop(drop) => self.drop(drop)?,
            Definition::Comment { kind, name, text } => vec![self.comment(*kind, name, text)?],
        };
        Ok(Command::Define(edits))
    }

    /// Creates a table or a view. A file that the program gave this name would hide it, so that
    /// gives way: after `CREATE TABLE trips AS FROM trips`, the name means the table.
    fn creating(&self, name: FullName, object: Object) -> Vec<Edit> {
        let names = self.context.names;
        let is_in_use = names.current_schema().has(&name);
        let hiding = names.find(Namespace::Relation, &TableReference::bare(&*name.table), None);
        let hiding = hiding.filter(|found| {
            let is_a_file = matches!(found.object, Object::File(_));
            is_in_use && is_a_file && &*found.name.catalog == TEMP_DATABASE
        });
        let gives_way = hiding.map(|file| Edit::Drop(Namespace::Relation, file.name));
        gives_way.into_iter().chain([Edit::Create(Named { name, object })]).collect()
    }
}
