//! COMMENT ON, whose text `information_schema` shows.

use sqlparser::ast;

use super::alter::as_target;
use crate::data::same_name;
use crate::sql::binder::names::expect_kind;
use crate::sql::binder::scope::Scope;
use crate::sql::binder::statement::command::Edit;
use crate::sql::binder::{Binder, parts, place};
use crate::sql::objects::{Named, Object};
use crate::sql::parser::definition::Kind;
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn comment(
        &mut self,
        kind: Kind,
        written: &ast::ObjectName,
        text: &Option<String>,
    ) -> Result<Edit> {
        let mut found = match kind {
            Kind::Schema => return Err(Error::unsupported("COMMENT ON SCHEMA")),
            Kind::Type => return Err(Error::unsupported("COMMENT ON TYPE")),
            Kind::Column => return self.column_comment(written, text),
            Kind::Index => {
                let index = self.find_index(written)?;
                let mut index = index.ok_or_else(|| self.unknown(kind, written))?;
                index.table.table_mut().keys[index.position].comment.clone_from(text);
                return Ok(Edit::Redefine(index.table.name, index.table.definition));
            }
            _ => self.required(kind, written)?,
        };
        expect_kind(&found, kind)?;
        match &mut found.object {
            Object::View(stored) | Object::Macro(stored) => stored.comment.clone_from(text),
            Object::Sequence(sequence) => sequence.definition.comment.clone_from(text),
            _ => {
                let mut target = as_target(found)?;
                target.table_mut().comment.clone_from(text);
                return Ok(Edit::Redefine(target.name, target.definition));
            }
        }
        Ok(Edit::Create(found))
    }

    fn column_comment(&mut self, written: &ast::ObjectName, text: &Option<String>) -> Result<Edit> {
        let [table @ .., name] = &parts(written)?[..] else {
            return Err(self.unknown(Kind::Column, written));
        };
        if table.is_empty() {
            return Err(Error::syntax("name it as `table.column`").at(place(written)));
        }
        let table = ast::ObjectName::from(Vec::from_iter(table.iter().copied().cloned()));
        let found = self.required(Kind::Table, &table)?;
        let Object::View(mut view) = found.object else {
            let mut target = as_target(found)?;
            let position = target.definition.column_named(name)?;
            target.table_mut().columns[position].comment.clone_from(text);
            return Ok(Edit::Redefine(target.name, target.definition));
        };
        let columns = self.view(&found.name, &view)?.columns;
        let names = || columns.iter().map(|column| &*column.name);
        if !names().any(|own| same_name(own, &name.value)) {
            return Err(Scope::unknown_column(name, names()));
        }
        let key = name.value.to_ascii_lowercase();
        view.column_comments.remove(&key);
        view.column_comments.extend(text.clone().map(|text| (key, text)));
        Ok(Edit::Create(Named { name: found.name, object: Object::View(view) }))
    }
}
