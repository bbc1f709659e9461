//! The definitions of columns: their types, defaults and generating expressions.

use std::sync::Arc;

use sqlparser::ast::{self, ColumnOption, GeneratedAs};

use super::constraints::Constraint;
use crate::data::{Field, MAX_COLUMNS, Type, same_name};
use crate::functions::cast::OnFailure;
use crate::sql::binder::expr::collation::collated_type;
use crate::sql::binder::expr::typing::cast;
use crate::sql::binder::scope::Scope;
use crate::sql::binder::statement::modify::{Target, new_row};
use crate::sql::binder::{Binder, place, place_of};
use crate::sql::objects::{KeyKind, TableDefinition};
use crate::sql::parser::{ANY_TYPE_MARK, is_marked};
use crate::{Error, Result};

impl TableDefinition {
    pub(in crate::sql::binder) fn column_named(&self, name: &ast::Ident) -> Result<usize> {
        let names = || self.columns.iter().map(|column| &*column.name);
        let position = names().position(|own| same_name(own, &name.value));
        position.ok_or_else(|| Scope::unknown_column(name, names()))
    }
}

impl Target {
    pub(super) fn table_mut(&mut self) -> &mut TableDefinition {
        Arc::make_mut(&mut self.definition)
    }
}

/// A generated column whose expression is not yet bound.
struct Generated<'a> {
    position: usize,
    expr: &'a ast::Expr,
    has_type: bool,
}

pub(super) fn named_twice(name: &ast::Ident) -> Error {
    Error::name(format!("two columns are named `{}`", name.value)).at(place_of(name))
}

impl Binder<'_> {
    fn declared_type(&self, column: &ast::ColumnDef) -> Result<Option<Type>> {
        match &column.data_type {
            ast::DataType::Custom(name, _) if is_marked(name, ANY_TYPE_MARK) => Ok(None),
            written => {
                self.bind_type(written).map(Some).map_err(|it| it.at(place_of(&column.name)))
            }
        }
    }

    /// Adds `columns` to the definition of `target`, with their constraints.
    pub(super) fn add_columns(
        &self,
        target: &mut Target,
        columns: &[ast::ColumnDef],
    ) -> Result<()> {
        if !(1..=MAX_COLUMNS).contains(&(target.definition.columns.len() + columns.len())) {
            return Err(Error::limit("a table must have from 1 to 50,000 columns"));
        }
        let known = target.definition.columns.iter();
        let mut names = foldhash::HashSet::from_iter(known.map(|it| it.name.to_ascii_lowercase()));
        let mut generated = Vec::new();
        let mut constraints = Vec::new();
        for column in columns {
            let name = &column.name;
            if !names.insert(name.value.to_ascii_lowercase()) {
                return Err(named_twice(name));
            }
            let ty = self.declared_type(column)?;
            let has_type = ty.is_some();
            let position = target.definition.columns.len();
            target.table_mut().add_column(Field::new(&name.value, ty.unwrap_or(Type::Null)));
            let mut has_a_source = false;
            for ast::ColumnOptionDef { name: label, option } in &column.options {
                let label = label.as_ref();
                let key = |kind| Constraint::Key { label, kind, columns: vec![name] };
                match option {
                    ColumnOption::Null => {}
                    ColumnOption::Collation(collation) if has_type => {
                        let ty = &mut target.table_mut().columns[position].ty;
                        *ty = collated_type(ty, collation).map_err(|it| it.at(place_of(name)))?;
                    }
                    ColumnOption::NotNull => {
                        target.table_mut().columns[position].is_required = true
                    }
                    ColumnOption::PrimaryKey(_) if option.to_string() == "PRIMARY KEY" => {
                        constraints.push(key(KeyKind::Primary));
                    }
                    ColumnOption::Unique(_) if option.to_string() == "UNIQUE" => {
                        constraints.push(key(KeyKind::Unique));
                    }
                    ColumnOption::Check(check) => {
                        constraints.push(Constraint::check(label, check)?)
                    }
                    ColumnOption::Default(value) if !has_a_source => {
                        has_a_source = true;
                        self.set_default(target, position, value)?;
                    }
                    ColumnOption::Generated {
                        generated_as: GeneratedAs::Always | GeneratedAs::ExpStored,
                        generation_expr: Some(expr),
                        ..
                    } if !has_a_source => {
                        has_a_source = true;
                        generated.push(Generated { position, expr, has_type });
                    }
                    other => {
                        return Err(Error::unsupported(format!("`{other}`")).at(place_of(name)));
                    }
                }
            }
        }
        self.add_generated(target, generated)?;
        constraints.into_iter().try_for_each(|constraint| self.add_constraint(target, constraint))
    }

    pub(super) fn set_default(
        &self,
        target: &mut Target,
        position: usize,
        written: &ast::Expr,
    ) -> Result<()> {
        let kept = self.keep(target, written, &[], "DEFAULT")?;
        let column = &mut target.table_mut().columns[position];
        cast(kept.value, &column.ty, OnFailure::Error, place(written))?;
        column.default = Some(kept.sql);
        Ok(())
    }

    /// One may read another that comes later, so each is bound once those that it reads are.
    fn add_generated(&self, target: &mut Target, mut waiting: Vec<Generated>) -> Result<()> {
        while let Some(first) = waiting.first() {
            let mut known = new_row(&target.definition);
            waiting.iter().rev().for_each(|unbound| drop(known.remove(unbound.position)));
            let bind = |column: &Generated| {
                self.keep_stable(target, column.expr, &known, "a generated column")
            };
            let mut tries = waiting.iter().enumerate();
            let Some((at, kept)) = tries.find_map(|(at, it)| Some((at, bind(it).ok()?))) else {
                let all = new_row(&target.definition);
                self.keep_stable(target, first.expr, &all, "a generated column")?;
                let name = &all[first.position].name;
                let message = format!("the generated column `{name}` depends on itself");
                return Err(Error::name(message).at(place(first.expr)));
            };
            let Generated { position, expr, has_type } = waiting.remove(at);
            let column = &mut target.table_mut().columns[position];
            if !has_type {
                column.ty = kept.value.ty.clone();
            }
            cast(kept.value, &column.ty, OnFailure::Error, place(expr))?;
            column.generated = Some(kept.sql);
        }
        if target.writable().is_empty() {
            return Err(Error::syntax("a table needs a column that is not generated"));
        }
        Ok(())
    }
}
