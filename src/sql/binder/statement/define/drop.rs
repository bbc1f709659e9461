//! DROP, of all that it names or of nothing.

use std::sync::Arc;

use sqlparser::ast;

use crate::sql::binder::names::expect_kind;
use crate::sql::binder::statement::command::Edit;
use crate::sql::binder::{Binder, place};
use crate::sql::objects::{FullName, Named, Object};
use crate::sql::parser::definition::{Drop, Kind};
use crate::sql::parser::macros::Body;
use crate::sql::parser::parse_macro;
use crate::{Error, Result};

fn is_table_macro(found: &Named) -> bool {
    let Object::Macro(stored) = &found.object else { return false };
    parse_macro(&stored.sql).is_ok_and(|create| matches!(create.forms[0].body, Body::Table(_)))
}

impl Binder<'_> {
    pub(super) fn drop(&self, drop: &Drop) -> Result<Vec<Edit>> {
        // Each would give the table a definition that still has what the others remove.
        let redefines = drop.kind == Kind::Index || drop.kind == Kind::Sequence && drop.cascades;
        if redefines && drop.names.len() > 1 {
            return Err(Error::unsupported(format!("a DROP of more than one {}", drop.kind)));
        }
        let each = drop.names.iter().map(|written| match drop.kind {
            Kind::Column => {
                Err(Error::syntax("a column is dropped with ALTER TABLE … DROP COLUMN"))
            }
            Kind::Schema => self.drop_schema(written, drop),
            Kind::Index => self.drop_index(written, drop.if_exists),
            _ => self.drop_object(written, drop),
        });
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }

    fn drop_index(&self, written: &ast::ObjectName, if_exists: bool) -> Result<Vec<Edit>> {
        let Some(mut index) = self.find_index(written)? else {
            return if if_exists {
                Ok(Vec::new())
            } else {
                Err(self.unknown(Kind::Index, written))
            };
        };
        index.table.table_mut().keys.remove(index.position);
        Ok(vec![Edit::Redefine(index.table.name, index.table.definition)])
    }

    fn drop_object(&self, written: &ast::ObjectName, drop: &Drop) -> Result<Vec<Edit>> {
        let found = self.existing(drop.kind, written, true)?;
        let found = found.filter(|found| drop.kind != Kind::TableMacro || is_table_macro(found));
        let Some(found) = found else {
            return if drop.if_exists {
                Ok(Vec::new())
            } else {
                Err(self.unknown(drop.kind, written))
            };
        };
        expect_kind(&found, drop.kind)?;
        let mut edits = match drop.kind {
            Kind::Sequence => self.drop_defaults_from(&found.name, drop.cascades),
            _ => Ok(Vec::new()),
        }
        .map_err(|error| error.at(place(written)))?;
        edits.push(Edit::Drop(drop.kind.namespace(), found.name));
        Ok(edits)
    }

    /// Removes the defaults that take their values from `sequence`, which fails unless it
    /// `cascades`.
    fn drop_defaults_from(&self, sequence: &FullName, cascades: bool) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for Named { name, object } in self.context.names.objects() {
            let Object::Table(mut definition) = object else { continue };
            let advances_it = |sql: &String| {
                _ = self.stored_expr(&name, sql, &[]);
                self.sequences.take().contains(sequence)
            };
            for position in 0..definition.columns.len() {
                let column = &definition.columns[position];
                if !column.default.as_ref().is_some_and(advances_it) {
                    continue;
                }
                if !cascades {
                    let user = format!("the default of `{}.{}`", name.table, column.name);
                    return Err(Error::types(format!("{user} takes its values from the sequence"))
                        .with_hint("add CASCADE to drop that default too".to_owned()));
                }
                Arc::make_mut(&mut definition).columns[position].default = None;
                edits.push(Edit::Redefine(name.clone(), definition.clone()));
            }
        }
        Ok(edits)
    }
}
