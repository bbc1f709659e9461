//! CREATE TABLE, from a query or from columns with their defaults and keys.

use sqlparser::ast::helpers::stmt_create_table::CreateTableBuilder;
use sqlparser::ast::{self, ColumnOption, TableConstraint};

use super::command::{Command, Creation, TableDefinition};
use super::insert::{conformed, finder};
use crate::data::{Field, MAX_COLUMNS, sql_string, unique_names};
use crate::functions::cast::OnFailure;
use crate::plan::Column;
use crate::sql::binder::expr::types::bind_type;
use crate::sql::binder::expr::typing::cast;
use crate::sql::binder::select::lift::forbid_where;
use crate::sql::binder::{
    Binder, BoundQuery, place, place_of, refuse, refuse_syntax, table_reference,
};
use crate::sql::parser::is_nothing;
use crate::{Error, Result};

impl Binder<'_> {
    pub(in crate::sql::binder) fn create_table(
        &mut self,
        mut create: ast::CreateTable,
    ) -> Result<Command> {
        let columns = std::mem::take(&mut create.columns);
        let constraints = std::mem::take(&mut create.constraints);
        let query = create.query.take();
        // Every table lasts as long as the session, so TEMPORARY changes nothing.
        let understood = CreateTableBuilder::new(create.name.clone())
            .or_replace(create.or_replace)
            .temporary(create.temporary)
            .if_not_exists(create.if_not_exists);
        if understood.build().to_string() != create.to_string() {
            return Err(Error::unsupported(format!("`{}`", create.to_string().replace(" ()", ""))));
        }
        let creation = Creation {
            name: table_reference(&create.name)?,
            or_replace: create.or_replace,
            if_not_exists: create.if_not_exists,
        };
        let Some(query) = query else {
            return Ok(Command::CreateTable {
                creation,
                definition: self.definition(&columns, &constraints)?,
                rows: None,
            });
        };
        refuse(
            &[(
                !columns.is_empty() || !constraints.is_empty(),
                "CREATE TABLE with both column definitions and a query",
            )],
            &create.name,
        )?;
        let BoundQuery { plan, columns } = self.query(&query)?;
        let names = unique_names(columns.iter().map(|column| column.name.to_string()));
        let fields: Vec<Field> = names
            .into_iter()
            .zip(&columns)
            .map(|(name, column)| Field::new(name, column.ty.clone()))
            .collect();
        let unsettled = columns.iter().map(|column| self.unsettled.of(&column.expr())).collect();
        let rows = conformed(plan, columns.iter().map(Column::expr).collect(), &fields)?;
        Ok(Command::CreateTable {
            creation,
            definition: TableDefinition { fields, unsettled, ..Default::default() },
            rows: Some(rows),
        })
    }

    fn definition(
        &mut self,
        columns: &[ast::ColumnDef],
        constraints: &[TableConstraint],
    ) -> Result<TableDefinition> {
        let mut table = TableDefinition::default();
        let mut names = foldhash::HashSet::default();
        if !(1..=MAX_COLUMNS).contains(&columns.len()) {
            return Err(Error::limit("a table must have from 1 to 50,000 columns"));
        }
        for (index, ast::ColumnDef { name, data_type, options }) in columns.iter().enumerate() {
            if !names.insert(name.value.to_ascii_lowercase()) {
                return Err(Error::name(format!("two columns are named `{}`", name.value))
                    .at(place_of(name)));
            }
            let ty = bind_type(data_type).map_err(|error| error.at(place_of(name)))?;
            for option in options {
                match &option.option {
                    ColumnOption::Null => {}
                    ColumnOption::NotNull => table.not_null.push(index),
                    ColumnOption::PrimaryKey(_) if option.option.to_string() == "PRIMARY KEY" => {
                        table
                            .add_key(vec![index], true)
                            .map_err(|error| error.at(place_of(name)))?
                    }
                    ColumnOption::Unique(_) if option.option.to_string() == "UNIQUE" => {
                        table.add_key(vec![index], false)?
                    }
                    ColumnOption::Default(value)
                        if table.defaults.last().is_none_or(|(of, _)| *of != index) =>
                    {
                        let bound = cast(self.expr(value)?, &ty, OnFailure::Error, place(value))?;
                        forbid_where(&bound, "DEFAULT", |kind| kind.needs_a_node())?;
                        table.defaults.push((index, as_sql(value)));
                    }
                    other => {
                        return Err(Error::unsupported(format!("`{other}`")).at(place_of(name)));
                    }
                }
            }
            table.fields.push(Field::new(name.value.as_str(), ty));
        }
        for constraint in constraints {
            let (key, is_primary) = match constraint {
                TableConstraint::PrimaryKey(key) => (&key.columns, true),
                TableConstraint::Unique(key) => (&key.columns, false),
                other => return Err(refuse_syntax(other)),
            };
            let names =
                Vec::from_iter(key.iter().map(|member| member.column.expr.to_string())).join(", ");
            if !constraint
                .to_string()
                .ends_with(&format!("{} ({names})", if is_primary { "KEY" } else { "UNIQUE" }))
            {
                return Err(refuse_syntax(constraint));
            }
            let member = |member: &ast::IndexColumn| match &member.column.expr {
                ast::Expr::Identifier(name) => finder(&table.fields)(name),
                other => Err(refuse_syntax(other)),
            };
            let key = key.iter().map(member).collect::<Result<_>>()?;
            table.add_key(key, is_primary).map_err(|error| error.at(place(constraint)))?;
        }
        Ok(table)
    }
}

/// sqlparser prints a quote in a string as it is if it follows a backslash or another quote.
fn as_sql(expr: &ast::Expr) -> String {
    let mut expr = expr.clone();
    _ = ast::visit_expressions_mut(&mut expr, |node| {
        if let ast::Expr::Value(literal) = node
            && let ast::Value::SingleQuotedString(text) = &literal.value
        {
            literal.value = ast::Value::Placeholder(sql_string(text));
        }
        // No one can write the mark, but `a[1:-:2]` is a slice with no end too.
        if is_nothing(node) {
            *node = ast::Expr::Identifier(ast::Ident::new("-"));
        }
        std::ops::ControlFlow::<()>::Continue(())
    });
    expr.to_string()
}
