//! CREATE SCHEMA and DROP SCHEMA.

use sqlparser::ast;

use crate::data::same_name;
use crate::sql::binder::names::already_named;
use crate::sql::binder::statement::command::Edit;
use crate::sql::binder::{Binder, place};
use crate::sql::objects::{INFORMATION_SCHEMA, MAIN_SCHEMA};
use crate::sql::parser::definition::{Creation, Drop, Kind};
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn create_schema(&self, creation: &Creation) -> Result<Vec<Edit>> {
        creation.check()?;
        if creation.is_temporary {
            return Err(Error::unsupported("a TEMP schema"));
        }
        let name = self.schema_name(&creation.name)?;
        let is_built_in = same_name(&name.schema, INFORMATION_SCHEMA);
        match self.existing_schema(&name) {
            None if !is_built_in => Ok(vec![Edit::CreateSchema(name)]),
            _ if creation.if_not_exists => Ok(Vec::new()),
            Some(_) if creation.or_replace => {
                let drop = Drop {
                    kind: Kind::Schema,
                    names: Vec::new(),
                    if_exists: false,
                    cascades: false,
                };
                let dropped = self.drop_schema(&creation.name, &drop)?;
                Ok(dropped.into_iter().chain([Edit::CreateSchema(name)]).collect())
            }
            _ => Err(already_named(Kind::Schema, &name.schema).at(place(&creation.name))),
        }
    }

    pub(super) fn drop_schema(&self, written: &ast::ObjectName, drop: &Drop) -> Result<Vec<Edit>> {
        let Some(schema) = self.existing_schema(&self.schema_name(written)?) else {
            return if drop.if_exists {
                Ok(Vec::new())
            } else {
                Err(self.unknown(Kind::Schema, written))
            };
        };
        if &*schema.schema == MAIN_SCHEMA {
            return Err(Error::types("the schema `main` cannot be dropped").at(place(written)));
        }
        let objects = self.context.names.objects();
        if let Some(member) = objects.iter().find(|object| schema.has(&object.name))
            && !drop.cascades
        {
            let message = format!("the schema `{written}` still has `{}`", member.name.table);
            let hint = format!("DROP SCHEMA {written} CASCADE drops all that is in it");
            return Err(Error::types(message).at(place(written)).with_hint(hint));
        }
        Ok(vec![Edit::DropSchema(schema)])
    }
}
