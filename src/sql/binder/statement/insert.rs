//! INSERT: rows matched to a table's columns, cast to their types and filled up with defaults.
//!
//! A column that CREATE TABLE AS made of NULLs alone takes its type from the first INSERT that has
//! one for it.

use sqlparser::ast::{self, SetExpr, TableObject};

use super::command::Command;
use crate::data::{Field, same_name};
use crate::functions::cast::OnFailure;
use crate::functions::coercion::with_nulls_typed;
use crate::plan::{Column, Expr, Plan};
use crate::sql::Relation;
use crate::sql::binder::expr::typing::cast;
use crate::sql::binder::scope::{NameIndex, Scope};
use crate::sql::binder::select::query::refuse_query_extras;
use crate::sql::binder::{
    Binder, BoundQuery, counted, place_of, refuse, refuse_syntax, simple_name, table_reference,
};
use crate::sql::parser::parse_expr;
use crate::{Error, Result};

/// Finds the position of a name among `fields`.
pub(in crate::sql::binder) fn finder(fields: &[Field]) -> impl Fn(&ast::Ident) -> Result<usize> {
    let names = NameIndex::of(fields.iter().map(|field| &*field.name));
    move |name| {
        let unknown = || Scope::unknown_column(name, fields.iter().map(|field| &*field.name));
        names.positions(&name.value).first().copied().ok_or_else(unknown)
    }
}

/// `values`, computed over `input` and cast to the types of `fields`.
pub(in crate::sql::binder) fn conformed(
    input: Plan,
    values: Vec<Expr>,
    fields: &[Field],
) -> Result<BoundQuery> {
    let columns: Vec<Column> =
        fields.iter().map(|field| Column::new(field.name.as_str(), field.ty.clone())).collect();
    let conform = |(column, value): (&Column, Expr)| {
        Ok((column.clone(), cast(value, &column.ty, OnFailure::Error, None)?))
    };
    Ok(BoundQuery {
        plan: input.map(columns.iter().zip(values).map(conform).collect::<Result<_>>()?),
        columns,
    })
}

fn is_default(cell: &ast::Expr) -> bool {
    let ast::Expr::Identifier(word) = cell else { return false };
    word.quote_style.is_none() && same_name(&word.value, "default")
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn insert(&mut self, insert: &ast::Insert) -> Result<Command> {
        let TableObject::TableName(written) = &insert.table else {
            return Err(refuse_syntax(&insert.table));
        };
        let has_conflict_clause =
            insert.or.is_some() || insert.ignore || insert.on.is_some() || insert.replace_into;
        let has_other_clause = insert.overwrite
            || !insert.assignments.is_empty()
            || insert.partitioned.is_some()
            || insert.overriding.is_some()
            || insert.priority.is_some()
            || insert.insert_alias.is_some()
            || insert.settings.is_some()
            || insert.format_clause.is_some()
            || insert.multi_table_insert_type.is_some()
            || !insert.after_columns.is_empty();
        let extras = [
            (has_conflict_clause, "a conflict clause in INSERT"),
            (insert.returning.is_some() || insert.output.is_some(), "RETURNING"),
            (has_other_clause, "this form of INSERT"),
        ];
        refuse(&extras, written)?;
        let has_values =
            insert.source.as_ref().is_some_and(|query| matches!(*query.body, SetExpr::Values(_)));
        let is_by_position = has_values || !insert.columns.is_empty();
        refuse(
            &[(insert.by_name && is_by_position, "BY NAME with VALUES or a list of columns")],
            written,
        )?;
        insert.source.as_deref().map_or(Ok(()), refuse_query_extras)?;
        let name = simple_name(written)?;
        let reference = table_reference(written)?;
        let table = match self.context.names.relation(&reference)? {
            Some(Relation::Table(table)) => table,
            Some(Relation::View(_) | Relation::Recast(..)) => {
                return Err(Error::types(format!("`{}` is a view, and takes no rows", name.value))
                    .at(place_of(name)));
            }
            None => return Err(self.unknown_relation(&name.value).at(place_of(name))),
        };
        let fields = table.fields();
        let position = finder(fields);
        let default = |binder: &mut Self, target: usize| match table.rules(target).default_sql {
            Some(sql) => binder.expr(&parse_expr(&sql)?),
            None => Ok(Expr::null(fields[target].ty.clone())),
        };
        let mut targets = insert
            .columns
            .iter()
            .map(|column| position(simple_name(column)?))
            .collect::<Result<Vec<_>>>()?;
        if targets.is_empty() && insert.source.is_some() {
            targets.extend(0..fields.len());
        }
        let source = match insert.source.as_deref() {
            None => BoundQuery { plan: Plan::unit(), columns: Vec::new() },
            // Each cell is cast to its column, so the rows need no type in common.
            Some(ast::Query {
                with: None,
                body,
                order_by: None,
                limit_clause: None,
                fetch: None,
                ..
            }) if let SetExpr::Values(values) = &**body => {
                let rows = self.rows(values, |binder, column, cell| {
                    let Some(&target) = targets.get(column) else { return binder.expr(cell) };
                    let value = if is_default(cell) {
                        default(binder, target)?
                    } else {
                        binder.expr(cell)?
                    };
                    let span = value.span;
                    let ty = with_nulls_typed(&fields[target].ty, &value.ty);
                    cast(value, &ty, OnFailure::Error, span)
                })?;
                self.values(rows)?
            }
            Some(query) => self.query(query)?,
        };
        if insert.by_name {
            targets = source
                .columns
                .iter()
                .map(|column| position(&ast::Ident::new(&*column.name)))
                .collect::<Result<_>>()?;
        }
        if source.columns.len() != targets.len() {
            let wanted = counted(targets.len(), "value");
            let given = source.columns.len();
            return Err(Error::types(format!(
                "`{}` takes {wanted} for each row here, not {given}",
                name.value
            ))
            .at(place_of(name)));
        }
        let mut values: Vec<Option<Expr>> = vec![None; fields.len()];
        for (&target, column) in targets.iter().zip(&source.columns) {
            if values[target].replace(column.expr()).is_some() {
                return Err(Error::name(format!(
                    "the column `{}` is given twice",
                    fields[target].name
                ))
                .at(place_of(name)));
            }
        }
        let values = values
            .into_iter()
            .enumerate()
            .map(|(target, value)| value.map_or_else(|| default(self, target), Ok));
        let values = values.collect::<Result<Vec<_>>>()?;
        let typed = |(field, value): (&Field, &Expr)| {
            Field::new(&field.name, with_nulls_typed(&field.ty, &value.ty))
        };
        let fields: Vec<Field> = fields.iter().zip(&values).map(typed).collect();
        let rows = conformed(source.plan, values, &fields)?;
        Ok(Command::Insert { table: reference, rows })
    }
}
