//! CREATE INDEX, and finding an index by its name. It is kept in the definition of its table.

use sqlparser::ast;

use super::alter::{Revisit, as_target};
use crate::data::same_name;
use crate::sql::binder::names::{already_named, reference_of};
use crate::sql::binder::statement::command::Command;
use crate::sql::binder::statement::modify::{Target, new_row};
use crate::sql::binder::{Binder, parts, place, place_of};
use crate::sql::objects::{Key, KeyKind, KeyPart, Named, Object, SchemaName};
use crate::sql::parser::definition::{CreateIndex, Kind};
use crate::{Error, Result};

/// An index: its table, and its position among the keys of that.
pub(super) struct Index {
    pub table: Target,
    pub position: usize,
}

impl Binder<'_> {
    pub(super) fn create_index(&mut self, create: &CreateIndex) -> Result<Command> {
        let found = self.required(Kind::Table, &create.table)?;
        let mut target = as_target(found).map_err(|error| error.at(place(&create.table)))?;
        let name = &create.name.value;
        let is_in_schema = self.index_in(&SchemaName::around(&target.name), name).is_some();
        if is_in_schema && create.if_not_exists {
            return Ok(Command::Define(Vec::new()));
        }
        if is_in_schema || target.definition.has_rule_named(name) {
            return Err(already_named(Kind::Index, name).at(place_of(&create.name)));
        }
        let row = new_row(&target.definition);
        let part = |written: &ast::Expr| {
            let kept = self.keep_stable(&target, written, &row, "an index")?;
            let position = row.iter().position(|column| Some(column) == kept.value.as_column());
            Ok::<_, Error>(match position {
                Some(position) => KeyPart::Column(target.definition.columns[position].id),
                None => KeyPart::Expression(kept.sql),
            })
        };
        let parts = create.parts.iter().map(part).collect::<Result<_>>()?;
        let (kind, revisit) = match create.is_unique {
            true => (KeyKind::UniqueIndex, Revisit::Check),
            false => (KeyKind::Index, Revisit::Nothing),
        };
        target.table_mut().keys.push(Key { name: name.clone(), kind, parts, comment: None });
        let old = self.old_rows(&target)?;
        self.redefined(target, old, revisit)
    }

    pub(super) fn find_index(&self, written: &ast::ObjectName) -> Result<Option<Index>> {
        let Some(reference) = reference_of(&parts(written)?) else { return Ok(None) };
        let schemas = self.context.names.search_path(&reference);
        Ok(schemas.iter().find_map(|schema| self.index_in(schema, reference.table())))
    }

    fn index_in(&self, schema: &SchemaName, name: &str) -> Option<Index> {
        let is_it = |key: &Key| key.is_index() && same_name(&key.name, name);
        let of_table = |Named { name: table, object }| {
            let Object::Table(definition) = object else { return None };
            let position = definition.keys.iter().position(is_it).filter(|_| schema.has(&table))?;
            Some(Index { table: Target::new(table, definition), position })
        };
        self.context.names.objects().into_iter().find_map(of_table)
    }
}
