//! The table that a statement changes: its rows as they were, and the values given to its columns.

use std::sync::Arc;

use foldhash::HashMap;
use sqlparser::ast::{self, AssignmentTarget};

use super::file_hint::refusal_of_file;
use crate::data::{Type, same_name};
use crate::functions::cast::OnFailure;
use crate::functions::coercion::{common_type, with_nulls_typed};
use crate::plan::{Column, Expr, Plan};
use crate::sql::binder::expr::typing::cast;
use crate::sql::binder::scope::{NameIndex, Scope};
use crate::sql::binder::select::lift::forbid;
use crate::sql::binder::statement::command::Edit;
use crate::sql::binder::{Binder, BoundQuery, counted, parts, place, place_of};
use crate::sql::objects::{FullName, Named, Object, TableDefinition};
use crate::sql::parser::change::{Change, ChangeKind};
use crate::sql::parser::definition::Kind;
use crate::{Error, Result, Span};

pub(in crate::sql::binder) struct Target {
    pub name: FullName,
    pub alias: Option<String>,
    /// As it will be after the statement.
    pub definition: Arc<TableDefinition>,
    /// What makes it so.
    pub edits: Vec<Edit>,
    /// Where its name was written.
    span: Option<Span>,
    /// By position, the types that some columns had before the statement gave them one.
    untyped: HashMap<usize, Type>,
}

/// A scan of the target as it is before the statement.
pub(in crate::sql::binder) struct OldRows {
    pub plan: Plan,
    pub scope: Scope,
    pub row: OldRow,
}

pub(in crate::sql::binder) struct OldRow {
    pub number: Column,
    /// Each with its id in the table.
    pub columns: Vec<(u32, Column)>,
}

/// A value for the column at `position`.
pub(in crate::sql::binder) struct Assigned {
    pub position: usize,
    pub value: Expr,
}

/// New columns, which stand for those of a row of `table`.
pub(in crate::sql::binder) fn new_row(table: &TableDefinition) -> Vec<Column> {
    table.columns.iter().map(|column| Column::new(&*column.name, column.ty.clone())).collect()
}

fn is_default(value: &ast::Expr) -> bool {
    let ast::Expr::Identifier(word) = value else { return false };
    word.quote_style.is_none() && same_name(&word.value, "default")
}

/// The columns and the values of `a = 1` or `(a, b) = (1, 2)`.
pub(super) fn sides(assignment: &ast::Assignment) -> (&[ast::ObjectName], &[ast::Expr]) {
    use std::slice::from_ref;
    match (&assignment.target, &assignment.value) {
        (AssignmentTarget::ColumnName(name), value) => (from_ref(name), from_ref(value)),
        (AssignmentTarget::Tuple(names), ast::Expr::Tuple(values)) => (names, values),
        (AssignmentTarget::Tuple(names), value) => (names, from_ref(value)),
    }
}

impl Target {
    pub fn new(name: FullName, definition: Arc<TableDefinition>) -> Self {
        Self {
            name,
            alias: None,
            definition,
            edits: Vec::new(),
            span: None,
            untyped: HashMap::default(),
        }
    }

    /// The names of a `row` of the table.
    pub fn scope(&self, row: Vec<Column>) -> Scope {
        match &self.alias {
            Some(alias) => Scope::of_table(Some(alias), row),
            None => Scope::of_table(Some(&self.name.table), row).within_schema_of(&self.name),
        }
    }

    /// The positions of the columns that take values, which the generated ones do not.
    pub fn writable(&self) -> Vec<usize> {
        let columns = &self.definition.columns;
        Vec::from_iter((0..columns.len()).filter(|&at| columns[at].generated.is_none()))
    }

    /// The positions of the columns that a statement lists, to give them values.
    pub fn positions<'a>(
        &self,
        names: impl IntoIterator<Item = &'a ast::Ident>,
    ) -> Result<Vec<usize>> {
        let columns = &self.definition.columns;
        let known = || columns.iter().map(|column| &*column.name);
        let index = NameIndex::of(known());
        let mut is_given = vec![false; columns.len()];
        let position = |name: &ast::Ident| {
            let found = index.positions(&name.value).first();
            let &position = found.ok_or_else(|| Scope::unknown_column(name, known()))?;
            let column = &columns[position];
            let fault = match std::mem::replace(&mut is_given[position], true) {
                true => "is given twice",
                false if column.generated.is_some() => "is generated, and takes no value",
                false => return Ok(position),
            };
            Err(Error::name(format!("the column `{}` {fault}", column.name)).at(place_of(name)))
        };
        names.into_iter().map(position).collect()
    }

    /// The positions that `columns` of another table go to.
    pub fn positions_for(&self, columns: &[Column], is_by_name: bool) -> Result<Vec<usize>> {
        if !is_by_name {
            return Ok(self.writable());
        }
        self.positions(&Vec::from_iter(columns.iter().map(|column| ast::Ident::new(&*column.name))))
    }

    /// `value` as the type of the column at `position`. A column that CREATE TABLE AS made of NULLs
    /// alone takes a type that holds all the values of the first statement that has any.
    pub fn assign(&mut self, position: usize, value: Expr) -> Result<Assigned> {
        let current = &self.definition.columns[position].ty;
        let wanted = with_nulls_typed(self.untyped.get(&position).unwrap_or(current), &value.ty);
        let ty = common_type(current, &wanted).unwrap_or_else(|| current.clone());
        if ty != *current {
            self.untyped.entry(position).or_insert_with(|| current.clone());
            Arc::make_mut(&mut self.definition).columns[position].ty = ty.clone();
            self.edits.push(Edit::Redefine(self.name.clone(), self.definition.clone()));
        }
        let span = value.span;
        Ok(Assigned { position, value: cast(value, &ty, OnFailure::Error, span)? })
    }

    pub fn assign_columns(
        &mut self,
        positions: &[usize],
        columns: &[Column],
    ) -> Result<Vec<Assigned>> {
        self.check_width(positions.len(), columns.len())?;
        let pairs = positions.iter().zip(columns);
        pairs.map(|(&position, column)| self.assign(position, column.expr())).collect()
    }

    pub fn check_width(&self, wanted: usize, given: usize) -> Result<()> {
        if wanted == given {
            return Ok(());
        }
        let table = &self.name.table;
        let wanted = counted(wanted, "value");
        let message = format!("`{table}` takes {wanted} for each row here, not {given}");
        Err(Error::types(message).at(self.span))
    }
}

impl Binder<'_> {
    pub(super) fn target(&self, change: &Change) -> Result<Target> {
        let written = &change.table;
        let is_insert = matches!(change.kind, ChangeKind::Insert(_));
        let refusal = match self.existing(Kind::Table, written, true)? {
            Some(Named { name, object: Object::Table(definition) }) => {
                let alias = change.alias.as_ref().map(|alias| alias.value.clone());
                return Ok(Target { alias, span: place(written), ..Target::new(name, definition) });
            }
            Some(Named { object: Object::File(path), .. }) => refusal_of_file(&path, change),
            Some(Named { name, object }) => {
                let is_view = matches!(object, Object::View(_));
                let what = if is_view { "a view" } else { "computed by the program" };
                let cannot = if is_insert { "takes no rows" } else { "cannot be changed" };
                let hint = format!("make a table of it first: CREATE TABLE copy AS FROM {written}");
                Error::types(format!("`{}` is {what}, and {cannot}", name.table)).with_hint(hint)
            }
            None if self.names_a_file(written)? => {
                let path = Vec::from_iter(parts(written)?.iter().map(|part| &*part.value));
                refusal_of_file(&path.join("."), change)
            }
            None => self.unknown(Kind::Table, written),
        };
        Err(refusal.at(place(written)))
    }

    pub(in crate::sql::binder) fn old_rows(&self, target: &Target) -> Result<OldRows> {
        let (definition, source) = self.context.names.numbered_table(&target.name)?;
        let BoundQuery { plan, mut columns } = self.scan(&target.name.table, source);
        let number = columns.remove(definition.columns.len());
        let scope = target.scope(columns.clone());
        let ids = definition.columns.iter().map(|column| column.id);
        Ok(OldRows { plan, scope, row: OldRow { number, columns: ids.zip(columns).collect() } })
    }

    /// A `written` value for the column at `position`, which may be the word DEFAULT.
    pub(super) fn assigned(
        &mut self,
        target: &mut Target,
        position: usize,
        written: &ast::Expr,
    ) -> Result<Assigned> {
        let value = match is_default(written) {
            true => self.default_of(target, position)?,
            false => self.expr(written)?,
        };
        forbid(&value, "a value for a column")?;
        target.assign(position, value)
    }

    pub(in crate::sql::binder) fn default_of(
        &mut self,
        target: &Target,
        position: usize,
    ) -> Result<Expr> {
        let column = &target.definition.columns[position];
        let Some(sql) = &column.default else { return Ok(Expr::null(column.ty.clone())) };
        cast(self.stored_expr(&target.name, sql, &[])?, &column.ty, OnFailure::Error, None)
    }

    /// The list after SET.
    pub(super) fn assignments(
        &mut self,
        target: &mut Target,
        written: &[ast::Assignment],
    ) -> Result<Vec<Assigned>> {
        let mut names = Vec::new();
        let mut values = Vec::new();
        for assignment in written {
            let (own_names, own_values) = sides(assignment);
            if own_names.len() != own_values.len() {
                let wanted = counted(own_names.len(), "value");
                let message = format!("`{}` needs {wanted} in brackets", assignment.target);
                return Err(Error::syntax(message).at(place(&assignment.value)));
            }
            for name in own_names {
                let [only] = parts(name)?[..] else {
                    let message = "a column after SET is named without its table";
                    return Err(Error::syntax(message).at(place(name)));
                };
                names.push(only);
            }
            values.extend(own_values);
        }
        let pairs = target.positions(names)?.into_iter().zip(values);
        pairs.map(|(position, value)| self.assigned(target, position, value)).collect()
    }
}
