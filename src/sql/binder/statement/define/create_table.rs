//! CREATE TABLE, from a query or from columns and constraints.

use sqlparser::ast;
use sqlparser::ast::helpers::stmt_create_table::CreateTableBuilder;

use super::constraints::Constraint;
use crate::data::{Field, unique_names};
use crate::sql::binder::statement::command::Command;
use crate::sql::binder::statement::modify::{Action, Changes, Clause, Target};
use crate::sql::binder::{Binder, BoundQuery, refuse};
use crate::sql::objects::{FullName, Object, TableDefinition};
use crate::sql::parser::definition::{Creation, Kind};
use crate::{Error, Result};

impl Binder<'_> {
    pub(in crate::sql::binder) fn create_table(
        &mut self,
        mut create: ast::CreateTable,
    ) -> Result<Command> {
        let columns = std::mem::take(&mut create.columns);
        let constraints = std::mem::take(&mut create.constraints);
        let query = create.query.take();
        let understood = CreateTableBuilder::new(create.name.clone())
            .or_replace(create.or_replace)
            .temporary(create.temporary)
            .if_not_exists(create.if_not_exists);
        if understood.build().to_string() != create.to_string() {
            return Err(Error::unsupported(format!("`{}`", create.to_string().replace(" ()", ""))));
        }
        let has_both = query.is_some() && !(columns.is_empty() && constraints.is_empty());
        let both = "CREATE TABLE with both column definitions and a query";
        refuse(&[(has_both, both)], &create.name)?;
        let creation = Creation {
            name: create.name,
            or_replace: create.or_replace,
            if_not_exists: create.if_not_exists,
            is_temporary: create.temporary,
        };
        let Some(name) = self.new_name(Kind::Table, &creation)? else {
            return Ok(Command::Define(Vec::new()));
        };
        if let Some(query) = query {
            return self.create_table_as(name, &query);
        }
        let mut target = Target::new(name, Default::default());
        self.add_columns(&mut target, &columns)?;
        for written in &constraints {
            self.add_constraint(&mut target, Constraint::of_table(written)?)?;
        }
        Ok(Command::Define(self.creating(target.name, Object::Table(target.definition))))
    }

    fn create_table_as(&mut self, name: FullName, query: &ast::Query) -> Result<Command> {
        let BoundQuery { plan, columns } = self.query(query)?;
        let names = unique_names(columns.iter().map(|column| column.name.to_string()));
        let fields = names.into_iter().zip(&columns);
        let fields = fields.map(|(name, column)| Field::new(name, column.ty.clone())).collect();
        let unsettled = columns.iter().map(|column| self.unsettled.of(&column.expr())).collect();
        let mut target = Target::new(name, TableDefinition::of(fields, unsettled).into());
        target.edits = self.creating(target.name.clone(), Object::Table(target.definition.clone()));
        let values = target.assign_columns(&target.writable(), &columns)?;
        let changes =
            Changes::new(target, plan, None, vec![Clause::always(Action::Insert(values))]);
        Ok(Command::Modify(self.modification(changes, &[])?.into()))
    }
}
