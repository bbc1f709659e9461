//! ALTER TABLE. To add, drop or rename a column changes only the definition. A column with new
//! values, or a new rule, makes it an UPDATE of every row under the new definition.

use sqlparser::ast;

use super::columns::named_twice;
use super::constraints::Constraint;
use crate::data::same_name;
use crate::functions::cast::OnFailure;
use crate::plan::{ColumnSet, Expr};
use crate::sql::binder::expr::collation::collated_type;
use crate::sql::binder::expr::typing::{cast, condition};
use crate::sql::binder::names::{already_named, expect_kind};
use crate::sql::binder::select::lift::forbid;
use crate::sql::binder::statement::command::{Command, Edit};
use crate::sql::binder::statement::modify::{
    Action, Changes, Checking, Clause, OldRows, Target, new_row,
};
use crate::sql::binder::{Binder, place, place_of};
use crate::sql::objects::{Named, Namespace, Object, SchemaName};
use crate::sql::parser::definition::{Alter, Alteration};
use crate::{Error, Result};

/// What an alteration asks of the rows that are there.
pub(super) enum Revisit {
    Nothing,
    /// That they meet the rules.
    Check,
    /// That the column at this position gets this value, and they meet the rules.
    Fill(usize, Expr),
}

/// The table that `found` is, to be altered.
pub(super) fn as_target(found: Named) -> Result<Target> {
    let what = match found.object {
        Object::Table(definition) => return Ok(Target::new(found.name, definition)),
        Object::View(_) => "a view".to_owned(),
        Object::File(path) => format!("the file {path}"),
        _ => "computed by the program".to_owned(),
    };
    let name = &found.name.table;
    let hint = format!("make a table of it first: CREATE TABLE copy AS FROM {name}");
    Err(Error::types(format!("`{name}` is {what}, and no table")).with_hint(hint))
}

impl Binder<'_> {
    pub(super) fn alter(&mut self, alter: &Alter) -> Result<Command> {
        let Some(found) = self.existing(alter.kind, &alter.name, alter.if_exists)? else {
            return Ok(Command::Define(Vec::new()));
        };
        if let Alteration::Rename(new) = &alter.alteration {
            expect_kind(&found, alter.kind)?;
            let renamed = SchemaName::around(&found.name).member(&new.value);
            let is_taken = self.find(Namespace::Relation, &renamed.into()).is_some();
            if is_taken && !same_name(&found.name.table, &new.value) {
                return Err(already_named(Namespace::Relation, &new.value).at(place_of(new)));
            }
            return Ok(Command::Define(vec![Edit::Rename(found.name, new.value.clone())]));
        }
        let mut target = as_target(found).map_err(|error| error.at(place(&alter.name)))?;
        let old = self.old_rows(&target)?;
        let revisit = self.alteration(&mut target, &alter.alteration, &old)?;
        self.redefined(target, old, revisit)
    }

    /// Gives the table the definition that `target` now has.
    pub(super) fn redefined(
        &mut self,
        mut target: Target,
        old: OldRows,
        revisit: Revisit,
    ) -> Result<Command> {
        target.edits.push(Edit::Redefine(target.name.clone(), target.definition.clone()));
        let values = match revisit {
            Revisit::Nothing => return Ok(Command::Define(target.edits)),
            Revisit::Check => Vec::new(),
            Revisit::Fill(position, value) => vec![target.assign(position, value)?],
        };
        let clauses = vec![Clause::always(Action::Update(values))];
        let changes = Changes::new(target, old.plan, Some(old.row), clauses);
        let mut modification =
            self.modification(Changes { checking: Checking::All, ..changes }, &[])?;
        modification.is_alteration = true;
        Ok(Command::Modify(modification.into()))
    }

    fn alteration(
        &mut self,
        target: &mut Target,
        alteration: &Alteration,
        old: &OldRows,
    ) -> Result<Revisit> {
        let table = target.definition.clone();
        match alteration {
            Alteration::AddColumn { column, if_not_exists } => {
                if !(*if_not_exists && table.column_named(&column.name).is_ok()) {
                    return self.add_column(target, column);
                }
            }
            Alteration::DropColumn { name, if_exists } => match table.column_named(name) {
                Err(_) if *if_exists => {}
                position => {
                    self.drop_column(target, position?).map_err(|it| it.at(place_of(name)))?
                }
            },
            Alteration::RenameColumn { name, to } => {
                let position = table.column_named(name)?;
                if table.column_named(to).is_ok_and(|other| other != position) {
                    return Err(named_twice(to));
                }
                let mut renamed = (*table).clone();
                self.rename_column(target, &mut renamed, position, &to.value)?;
                target.definition = renamed.into();
            }
            Alteration::Retype { name, ty, collation, using } => {
                return self.retype(
                    target,
                    name,
                    ty.as_ref(),
                    collation.as_ref(),
                    using.as_ref(),
                    old,
                );
            }
            Alteration::SetDefault { name, value: Some(value) } => {
                let position = target.positions([name])?[0];
                self.set_default(target, position, value)?;
            }
            Alteration::SetDefault { name, value: None } => {
                target.table_mut().columns[table.column_named(name)?].default = None;
            }
            Alteration::SetRequired { name, is_required } => {
                let column = &mut target.table_mut().columns[table.column_named(name)?];
                column.is_required = *is_required;
                if *is_required {
                    return Ok(Revisit::Check);
                }
                if table.primary_key().is_some_and(|key| key.has(column)) {
                    let message =
                        format!("`{}` is in the PRIMARY KEY, which takes no NULL", column.name);
                    return Err(Error::types(message).at(place_of(name)));
                }
            }
            Alteration::AddConstraint(written) => {
                self.add_constraint(target, Constraint::of_table(written)?)?;
                return Ok(Revisit::Check);
            }
            Alteration::DropConstraint { name, if_exists } => {
                if !table.has_rule_named(&name.value) && !if_exists {
                    let hint = "information_schema.table_constraints has their names".to_owned();
                    let error = Error::name(format!("no constraint named `{}`", name.value));
                    return Err(error.at(place_of(name)).with_hint(hint));
                }
                target.table_mut().keys.retain(|key| !same_name(&key.name, &name.value));
                target.table_mut().checks.retain(|check| !same_name(&check.name, &name.value));
            }
            Alteration::Rename(_) => return Err(Error::internal("a table's name is no column")),
        }
        Ok(Revisit::Nothing)
    }

    fn add_column(&mut self, target: &mut Target, column: &ast::ColumnDef) -> Result<Revisit> {
        let position = target.definition.columns.len();
        self.add_columns(target, std::slice::from_ref(column))?;
        Ok(match target.definition.columns[position].default {
            Some(_) => Revisit::Fill(position, self.default_of(target, position)?),
            None if column.options.is_empty() => Revisit::Nothing,
            None => Revisit::Check,
        })
    }

    /// A CHECK that reads this column alone goes with it.
    fn drop_column(&self, target: &mut Target, position: usize) -> Result<()> {
        if target.writable() == [position] {
            return Err(Error::types("a table cannot lose its last column"));
        }
        self.refuse_if_depended_on(target, position, "dropped")?;
        let row = new_row(&target.definition);
        let dropped = ColumnSet::from_iter([row[position].id]);
        let mut kept = Vec::new();
        for check in &target.definition.checks {
            let holds = self.stored_expr(&target.name, &check.condition, &row)?;
            if !holds.reads_any(&dropped) {
                kept.push(check.clone());
            } else if !holds.reads_only(&dropped) {
                let user = format!("CHECK ({})", check.condition);
                let step = format!("ALTER TABLE … DROP CONSTRAINT {} removes it", check.name);
                return Err(depended_on(&row[position].name, "dropped", &user, step));
            }
        }
        target.table_mut().checks = kept;
        target.table_mut().columns.remove(position);
        Ok(())
    }

    fn retype(
        &mut self,
        target: &mut Target,
        name: &ast::Ident,
        ty: Option<&ast::DataType>,
        collation: Option<&ast::ObjectName>,
        using: Option<&ast::Expr>,
        old: &OldRows,
    ) -> Result<Revisit> {
        let position = target.positions([name])?[0];
        let checked = self.refuse_if_depended_on(target, position, "given another type");
        checked.map_err(|error| error.at(place_of(name)))?;
        let itself = ast::Expr::Identifier(name.clone());
        let written = using.unwrap_or(&itself);
        let (value, _) = self.within(old.scope.clone(), |binder| binder.expr(written))?;
        forbid(&value, "USING")?;
        let ty = ty.map_or_else(|| Ok(value.ty.clone()), |ty| self.bind_type(ty))?;
        let ty = match collation {
            Some(collation) => collated_type(&ty, collation).map_err(|it| it.at(place_of(name)))?,
            None => ty,
        };
        let value = cast(value, &ty, OnFailure::Error, place(written))?;

        // Under a new id, the old values are left behind as those of a dropped column are.
        let id = target.table_mut().new_column_id();
        let column = &mut target.table_mut().columns[position];
        column.id = id;
        column.ty = ty;
        column.unsettled = None;
        self.default_of(target, position)?;
        let row = new_row(&target.definition);
        for check in &target.definition.checks {
            let holds = self.stored_expr(&target.name, &check.condition, &row).and_then(condition);
            holds.map_err(|error| error.within(format_args!("CHECK ({})", check.condition)))?;
        }
        Ok(Revisit::Fill(position, value))
    }

    /// Fails if a key or a generated column reads the column at `position`.
    fn refuse_if_depended_on(&self, target: &Target, position: usize, fate: &str) -> Result<()> {
        let row = new_row(&target.definition);
        let name = &row[position].name;
        let wanted = ColumnSet::from_iter([row[position].id]);
        for key in &target.definition.keys {
            if self.key_parts(target, key, &row)?.iter().any(|part| part.reads_any(&wanted)) {
                let (kind, statement) = match key.is_index() {
                    true => ("index", "DROP INDEX"),
                    false => ("key", "ALTER TABLE … DROP CONSTRAINT"),
                };
                let step = format!("{statement} {} removes it", key.name);
                return Err(depended_on(name, fate, &format!("the {kind} `{}`", key.name), step));
            }
        }
        for other in &target.definition.columns {
            let Some(sql) = &other.generated else { continue };
            if self.stored_expr(&target.name, sql, &row)?.reads_any(&wanted) {
                let user = format!("the generated column `{}`", other.name);
                return Err(depended_on(name, fate, &user, "drop that column first".to_owned()));
            }
        }
        Ok(())
    }
}

fn depended_on(column: &str, fate: &str, user: &str, step: String) -> Error {
    Error::types(format!("the column `{column}` cannot be {fate}, since {user} reads it"))
        .with_hint(step)
}
