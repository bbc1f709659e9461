//! PRIMARY KEY, UNIQUE and CHECK, as written on a column or on the table.

use sqlparser::ast::{self, TableConstraint};

use crate::plan::ColumnSet;
use crate::sql::binder::expr::typing::condition;
use crate::sql::binder::names::already_named;
use crate::sql::binder::statement::modify::{Target, new_row};
use crate::sql::binder::{Binder, place, place_of, refuse_syntax};
use crate::sql::objects::{Check, Key, KeyKind, KeyPart};
use crate::{Error, Result};

/// The `label` is the name after CONSTRAINT.
pub(super) enum Constraint<'a> {
    Key { label: Option<&'a ast::Ident>, kind: KeyKind, columns: Vec<&'a ast::Ident> },
    Check { label: Option<&'a ast::Ident>, condition: &'a ast::Expr },
}

impl<'a> Constraint<'a> {
    pub fn check(label: Option<&'a ast::Ident>, check: &'a ast::CheckConstraint) -> Result<Self> {
        if check.no_inherit || check.enforced == Some(false) {
            return Err(Error::unsupported(format!("`{check}`")).at(place(&*check.expr)));
        }
        Ok(Self::Check { label: label.or(check.name.as_ref()), condition: &check.expr })
    }

    pub fn of_table(written: &'a TableConstraint) -> Result<Self> {
        let (kind, label, members, word) = match written {
            TableConstraint::PrimaryKey(key) => (KeyKind::Primary, &key.name, &key.columns, "KEY"),
            TableConstraint::Unique(key) => (KeyKind::Unique, &key.name, &key.columns, "UNIQUE"),
            TableConstraint::Check(check) => return Self::check(None, check),
            other => return Err(refuse_syntax(other)),
        };
        let names = Vec::from_iter(members.iter().map(|member| member.column.expr.to_string()));
        let has_no_option =
            written.to_string().ends_with(&format!("{word} ({})", names.join(", ")));
        let column = |member: &'a ast::IndexColumn| match &member.column.expr {
            ast::Expr::Identifier(name) if has_no_option => Ok(name),
            _ => Err(refuse_syntax(written)),
        };
        let columns = members.iter().map(column).collect::<Result<_>>()?;
        Ok(Self::Key { label: label.as_ref(), kind, columns })
    }
}

/// The name that was given, or else one such as `orders_id_pkey`.
fn name_for(
    target: &Target,
    label: Option<&ast::Ident>,
    positions: &[usize],
    suffix: &str,
) -> Result<String> {
    let table = &target.definition;
    if let Some(label) = label {
        return match table.has_rule_named(&label.value) {
            true => Err(already_named("constraint", &label.value).at(place_of(label))),
            false => Ok(label.value.clone()),
        };
    }
    let mut words = vec![&*target.name.table];
    words.extend(positions.iter().map(|&position| &*table.columns[position].name));
    words.push(suffix);
    let plain = words.join("_");
    let mut name = plain.clone();
    let mut tries = 1;
    while table.has_rule_named(&name) {
        tries += 1;
        name = format!("{plain}_{tries}");
    }
    Ok(name)
}

impl Binder<'_> {
    pub(super) fn add_constraint(&self, target: &mut Target, constraint: Constraint) -> Result<()> {
        match constraint {
            Constraint::Key { label, kind, columns } => add_key(target, label, kind, &columns),
            Constraint::Check { label, condition: written } => {
                let row = new_row(&target.definition);
                let kept = self.keep(target, written, &row, "CHECK")?;
                let read = ColumnSet::from_iter(condition(kept.value)?.column_ids());
                let read = Vec::from_iter((0..row.len()).filter(|&at| read.contains(&row[at].id)));
                let name = name_for(target, label, &read, "check")?;
                target.table_mut().checks.push(Check { name, condition: kept.sql });
                Ok(())
            }
        }
    }
}

fn add_key(
    target: &mut Target,
    label: Option<&ast::Ident>,
    kind: KeyKind,
    columns: &[&ast::Ident],
) -> Result<()> {
    let is_primary = kind == KeyKind::Primary;
    let mut positions = Vec::new();
    for name in columns {
        let position = target.definition.column_named(name)?;
        if is_primary && target.definition.primary_key().is_some() {
            return Err(Error::syntax("a table can have only one PRIMARY KEY").at(place_of(name)));
        }
        if positions.contains(&position) {
            let own = &target.definition.columns[position].name;
            let message = format!("the key has the column `{own}` twice");
            return Err(Error::syntax(message).at(place_of(name)));
        }
        positions.push(position);
    }
    let name = name_for(target, label, &positions, if is_primary { "pkey" } else { "key" })?;
    let table = target.table_mut();
    positions.iter().for_each(|&position| table.columns[position].is_required |= is_primary);
    let parts = positions.iter().map(|&at| KeyPart::Column(table.columns[at].id)).collect();
    table.keys.push(Key { name, kind, parts, comment: None });
    Ok(())
}
