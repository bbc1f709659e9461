//! Tells the kinds of statement apart, and binds the short ones: EXPLAIN, SET, DROP, and the
//! CREATE of a view or a macro.
//!
//! Each becomes a `command`. `create_table`, `insert`, `copy` and `macros` bind the longer ones,
//! and `setting` the values of their options.

pub(super) mod command;
pub(super) mod copy;
pub(super) mod create_table;
pub(super) mod insert;
pub(super) mod macros;
pub(super) mod setting;

use datafusion_common::TableReference;
use sqlparser::ast::{self, DescribeAlias, ObjectType};

use self::command::{Command, Creation};
use super::select::Item;
use super::select::lift::{forbid, lift_subqueries};
use super::{
    Binder, BoundQuery, counted, dialect_hints, parts, place_of, refuse, simple_name,
    table_reference,
};
use crate::data::same_name;
use crate::plan::{Plan, Stored};
use crate::sql::Statement;
use crate::sql::parser::{
    COPY_MARK, IF_NEW_MARK, TABLE_MACRO_MARK, VARIABLE_MARK, is_mark, is_marked, parse_stored,
};
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn statement(
        &mut self,
        syntax: ast::Statement,
        written: &Statement,
    ) -> Result<Command> {
        use ast::Statement as S;
        let command = match syntax {
            S::Query(query) => self.query(&query).map(Command::Query),
            S::Explain {
                describe_alias: DescribeAlias::Explain,
                analyze,
                verbose,
                query_plan,
                estimate,
                statement,
                format,
                options,
            } => match *statement {
                _ if verbose || query_plan || estimate || format.is_some() || options.is_some() => {
                    Err(Error::unsupported("an option of EXPLAIN"))
                }
                statement => match self.statement(statement, written)? {
                    Command::Query(query) if analyze => Ok(Command::Analyze(query)),
                    _ if analyze => {
                        Err(Error::unsupported("EXPLAIN ANALYZE of what is not a query"))
                    }
                    Command::Query(query)
                    | Command::Copy { rows: query, .. }
                    | Command::Insert { rows: query, .. }
                    | Command::CreateTable { rows: Some(query), .. } => Ok(Command::Explain(query)),
                    _ => Err(Error::unsupported("EXPLAIN of a statement that reads no rows")),
                },
            },
            S::CreateTable(create) => self.create_table(create),
            S::CreateView(create) => self.create_view(&create, written),
            S::Call(call) if is_marked(&call.name, COPY_MARK) => self.copy_to(&call),
            S::Insert(insert) => self.insert(&insert),
            S::Drop {
                object_type: kind @ (ObjectType::Table | ObjectType::View),
                if_exists,
                names,
                purge: false,
                table: None,
                ..
            } => {
                let name = |written: &ast::ObjectName| {
                    let name = simple_name(written)?;
                    let exists = self
                        .context
                        .names
                        .relation_names()
                        .iter()
                        .any(|known| same_name(known, &name.value));
                    if exists || if_exists {
                        table_reference(written)
                    } else {
                        Err(self.unknown_relation(&name.value).at(place_of(name)))
                    }
                };
                Ok(Command::Drop {
                    names: names.iter().map(name).collect::<Result<_>>()?,
                    is_view: kind == ObjectType::View,
                })
            }
            S::Set(ast::Set::SingleAssignment { hivevar: false, variable, values, scope })
                if values.len() == 1 && scope != Some(ast::ContextModifier::Local) =>
            {
                match parts(&variable)?[..] {
                    [mark, name] if is_mark(mark, VARIABLE_MARK) => {
                        self.set_variable(name, &values[0])
                    }
                    _ => self.setting(simple_name(&variable)?, &values[0]).map(Command::Set),
                }
            }
            S::Set(ast::Set::SetTimeZone { value, local: false }) => {
                self.setting(&ast::Ident::new("timezone"), &value).map(Command::Set)
            }
            S::CreateMacro { or_replace, temporary: _, name, args, definition } => {
                self.check_macro(&args.unwrap_or_default(), &definition)?;
                let (name, if_not_exists) = match parts(&name)?[..] {
                    [mark, name] if is_mark(mark, IF_NEW_MARK) => (name, true),
                    _ => (simple_name(&name)?, false),
                };
                let name = TableReference::bare(&*name.value);
                let creation = Creation { name, or_replace, if_not_exists };
                Ok(Command::CreateMacro {
                    creation,
                    definition: Stored { sql: written.text().into() },
                })
            }
            S::DropFunction(ast::DropFunction { if_exists, func_desc, .. })
                if func_desc.len() == 1 =>
            {
                self.drop_macro(&func_desc[0], if_exists)
            }
            _ => {
                let words: Vec<&str> = written.text().split_whitespace().take(2).collect();
                let is_two_words = matches!(
                    words[0].to_ascii_uppercase().as_str(),
                    "CREATE" | "DROP" | "ALTER" | "SHOW" | "SET"
                );
                Err(Error::unsupported(
                    words[..if is_two_words { words.len() } else { 1 }].join(" ").to_uppercase(),
                )
                .with_hint(dialect_hints::for_statement(words[0])))
            }
        };
        command.and_then(refuse_contradiction).map_err(|error| error.at(written.span()))
    }

    fn drop_macro(&self, written: &ast::FunctionDesc, if_exists: bool) -> Result<Command> {
        refuse(&[(written.args.is_some(), "a signature in DROP")], &written.name)?;
        let wants_table = is_marked(&written.name, TABLE_MACRO_MARK);
        let path = ast::ObjectName(written.name.0[usize::from(wants_table)..].to_vec());
        let name = simple_name(&path)?;
        let exists = match self.context.names.macro_named(&name.value) {
            Some(stored) if wants_table => matches!(
                parse_stored(&stored.sql)?,
                ast::Statement::CreateMacro { definition: ast::MacroDefinition::Table(_), .. }
            ),
            found => found.is_some(),
        };
        if exists {
            Ok(Command::DropMacro(name.value.clone()))
        } else if if_exists {
            // A scalar macro of that name stays.
            Ok(Command::Drop { names: Vec::new(), is_view: false })
        } else {
            let kind = if wants_table { "table macro" } else { "macro" };
            Err(Error::name(format!("no {kind} named `{}`", name.value)).at(place_of(name)))
        }
    }

    fn set_variable(&mut self, name: &ast::Ident, written: &ast::Expr) -> Result<Command> {
        let mut item = Item { name: name.value.clone(), expr: self.expr(written)? };
        forbid(&item.expr, "SET VARIABLE")?;
        Ok(Command::SetVariable(BoundQuery::of(
            lift_subqueries(Plan::unit(), [&mut item.expr]),
            vec![item],
        )))
    }

    fn create_view(&mut self, create: &ast::CreateView, written: &Statement) -> Result<Command> {
        let ast::CreateView {
            or_alter,
            or_replace,
            materialized,
            secure,
            name,
            name_before_not_exists: _,
            columns,
            query,
            options,
            cluster_by,
            comment,
            with_no_schema_binding,
            if_not_exists,
            temporary: _,
            copy_grants,
            to,
            params,
        } = create;
        let has_options = *options != ast::CreateTableOptions::None
            || !cluster_by.is_empty()
            || comment.is_some()
            || to.is_some()
            || params.is_some();
        let has_flags = *or_alter || *secure || *with_no_schema_binding || *copy_grants;
        refuse(
            &[
                (*materialized, "CREATE MATERIALIZED VIEW"),
                (has_options || has_flags, "an option of CREATE VIEW"),
            ],
            name,
        )?;
        let name = table_reference(name)?;
        self.views.push(name.table().to_owned());
        let available = self.query(query)?.columns.len();
        if let Some(extra) = columns.get(available) {
            return Err(Error::name(format!(
                "the view has {}, but {} names",
                counted(available, "column"),
                columns.len()
            ))
            .at(place_of(&extra.name)));
        }
        let creation = Creation { name, or_replace: *or_replace, if_not_exists: *if_not_exists };
        Ok(Command::CreateView { creation, view: Stored { sql: written.text().into() } })
    }
}

fn refuse_contradiction(command: Command) -> Result<Command> {
    match &command {
        Command::CreateTable { creation, .. }
        | Command::CreateView { creation, .. }
        | Command::CreateMacro { creation, .. }
            if creation.or_replace && creation.if_not_exists =>
        {
            Err(Error::syntax("give OR REPLACE or IF NOT EXISTS, not both"))
        }
        _ => Ok(command),
    }
}
