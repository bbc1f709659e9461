//! Tells the kinds of statement apart, and binds the short ones: EXPLAIN, SET, ATTACH, USE, LOAD
//! and those of secrets.
//!
//! Each becomes a `command`. `define` binds those that create, alter and drop, and `modify` those
//! that change rows. `copy`, `macros` and `prepared` bind the others, and `setting` the values of
//! options.

pub(super) mod command;
pub(super) mod copy;
mod define;
pub(super) mod macros;
mod modify;
mod prepared;
pub(super) mod setting;

use sqlparser::ast::{self, DescribeAlias};

use self::command::Command;
use super::select::Item;
use super::select::lift::{forbid, lift_subqueries};
use super::{Binder, BoundQuery, dialect_hints, parts, place, place_of, simple_name};
use crate::data::same_name;
use crate::plan::{Plan, Setting, SettingValue};
use crate::sql::Statement;
use crate::sql::objects::SchemaName;
use crate::sql::parser::prepared::Prepared;
use crate::sql::parser::{
    Attach, COPY_MARK, SecretChange, SecretSyntax, Syntax, VARIABLE_MARK, is_mark, is_marked,
    parse_name,
};
use crate::{Error, ErrorKind, Result};

/// The path of a database that is in no folder.
const IN_MEMORY: &str = ":memory:";

/// DuckDB's extensions whose work is built in, each by its usual name and then its others.
pub(super) const EXTENSIONS: &[&[&str]] = &[
    &["autocomplete"],
    #[cfg(feature = "urls")]
    &["aws"],
    #[cfg(feature = "urls")]
    &["azure"],
    &["core_functions"],
    #[cfg(feature = "delta")]
    &["delta"],
    #[cfg(feature = "workbooks")]
    &["excel"],
    #[cfg(feature = "urls")]
    &["httpfs", "http", "https", "s3"],
    &["icu"],
    &["json"],
    &["parquet"],
    #[cfg(feature = "sqlite")]
    &["sqlite_scanner", "sqlite", "sqlite3"],
];

impl Binder<'_> {
    pub(super) fn statement(&mut self, syntax: Syntax, written: &Statement) -> Result<Command> {
        self.command(syntax, written).map_err(|error| error.at(written.span()))
    }

    fn command(&mut self, syntax: Syntax, written: &Statement) -> Result<Command> {
        if !may_be_a_query(&syntax) && self.context.names.is_read_only() {
            return Err(Error::new(ErrorKind::Denied, "only a query may be run here"));
        }
        match syntax {
            Syntax::Standard(statement) => self.standard(*statement, written),
            Syntax::Change(change) => self.change(&change),
            Syntax::ExplainChange { change, analyzes } => {
                self.change(&change).and_then(|command| explained(command, analyzes))
            }
            Syntax::Definition(definition) => self.definition(&definition),
            Syntax::Control(control) => Ok(Command::Control(control)),
            Syntax::Attach(attach) => self.attach(&attach),
            Syntax::Secret(change) => self.secret(change),
            Syntax::Use(name) => self.used_schema(&name).map(Command::Use),
            Syntax::Macro(create) => self.create_macro(&create, written),
            Syntax::Prepared(prepared) => self.prepared(prepared, written),
            Syntax::Load(extension) => load(&extension),
            Syntax::Reset(name) => {
                let value = SettingValue::Boolean(true);
                let span = place_of(&name);
                Ok(Command::Reset(Setting { name: name.value.to_ascii_lowercase(), value, span }))
            }
        }
    }

    fn standard(&mut self, syntax: ast::Statement, written: &Statement) -> Result<Command> {
        use ast::Statement as S;
        match syntax {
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
            } => {
                if verbose || query_plan || estimate || format.is_some() || options.is_some() {
                    return Err(Error::unsupported("an option of EXPLAIN"));
                }
                explained(self.standard(*statement, written)?, analyze)
            }
            S::CreateTable(create) => self.create_table(create),
            S::CreateView(create) => self.create_view(&create, written),
            S::Call(call) if is_marked(&call.name, COPY_MARK) => self.copy_to(&call),
            S::Set(ast::Set::SingleAssignment { hivevar: false, variable, values, scope })
                if values.len() == 1 && scope != Some(ast::ContextModifier::Local) =>
            {
                match parts(&variable)?[..] {
                    [mark, name] if is_mark(mark, VARIABLE_MARK) => {
                        self.set_variable(name, &values[0])
                    }
                    _ => self.set(simple_name(&variable)?, &values[0]),
                }
            }
            S::Set(ast::Set::SetTimeZone { value, local: false }) => {
                self.setting(&ast::Ident::new("timezone"), &value).map(Command::Set)
            }
            _ => Err(unsupported(written)),
        }
    }

    fn set(&mut self, name: &ast::Ident, value: &ast::Expr) -> Result<Command> {
        let setting = self.setting(name, value)?;
        match setting.name.as_str() {
            "schema" | "search_path" => {
                self.used_schema(&parse_name(setting.text()?)?).map(Command::Use)
            }
            _ => Ok(Command::Set(setting)),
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

    fn attach(&mut self, attach: &Attach) -> Result<Command> {
        let SettingValue::Text(path) = self.option_value(&attach.path)? else {
            return Err(Error::types("the path of ATTACH must be text").at(place(&attach.path)));
        };
        let after_prefix = path.strip_prefix("sqlite:");
        let path = after_prefix.unwrap_or(&path);
        Ok(Command::Attach {
            path: (path != IN_MEMORY).then(|| self.full_path(path)),
            is_sqlite: attach.is_sqlite || after_prefix.is_some(),
            name: attach.alias.as_ref().map(|alias| alias.value.clone()),
            if_not_exists: attach.if_not_exists,
            is_read_only: attach.is_read_only,
        })
    }

    fn secret(&mut self, change: SecretSyntax) -> Result<Command> {
        Ok(Command::Secret(match change {
            SecretChange::Drop { name, if_exists } => SecretChange::Drop { name, if_exists },
            SecretChange::Create { name, options, or_replace, if_not_exists } => {
                // The error of an expression may quote it.
                let setting = |(name, value): &(ast::Ident, ast::Expr)| {
                    let refused = Error::value("an option of the secret has no constant value");
                    self.setting(name, value).map_err(|_| refused.at(place_of(name)))
                };
                let options = options.iter().map(setting).collect::<Result<_>>()?;
                SecretChange::Create { name, options, or_replace, if_not_exists }
            }
        }))
    }

    /// One word is a schema of the database in use, or else a database.
    fn used_schema(&self, written: &ast::ObjectName) -> Result<SchemaName> {
        let as_database = match parts(written)?[..] {
            [database] => self.existing_schema(&SchemaName::main_of(&database.value)),
            _ => None,
        };
        let unknown = || Error::name(format!("no database or schema named `{written}`"));
        let as_schema = self.existing_schema(&self.schema_name(written)?);
        as_schema.or(as_database).ok_or_else(|| unknown().at(place(written)))
    }
}

/// An EXECUTE is judged by the statement that it stands for.
fn may_be_a_query(syntax: &Syntax) -> bool {
    match syntax {
        Syntax::Standard(standard) => {
            matches!(**standard, ast::Statement::Query(_) | ast::Statement::Explain { .. })
        }
        Syntax::ExplainChange { .. } | Syntax::Prepared(Prepared::Execute { .. }) => true,
        _ => false,
    }
}

/// There is nothing to install or to load, so it only tells what is built in.
fn load(extension: &ast::Ident) -> Result<Command> {
    let names = || EXTENSIONS.iter().copied().flatten().copied();
    if names().any(|name| same_name(name, &extension.value)) {
        return Ok(Command::Define(Vec::new()));
    }
    let built_in = Vec::from_iter(EXTENSIONS.iter().map(|names| names[0])).join(", ");
    Err(Error::unsupported(format!("the extension `{}`", extension.value))
        .at(place_of(extension))
        .with_hint(format!(
            "sipql loads none, and has what it needs of these built in: {built_in}"
        )))
}

fn explained(command: Command, analyzes: bool) -> Result<Command> {
    match command {
        Command::Query(query) if analyzes => Ok(Command::Analyze(query)),
        _ if analyzes => Err(Error::unsupported("EXPLAIN ANALYZE of what is not a query")),
        Command::Query(query) | Command::Copy { rows: query, .. } => Ok(Command::Explain(query)),
        Command::Modify(modification) => Ok(Command::Explain(modification.rows)),
        _ => Err(Error::unsupported("EXPLAIN of a statement that reads no rows")),
    }
}

/// Calls a statement by its first word or two.
fn unsupported(written: &Statement) -> Error {
    let words: Vec<&str> = written.text().split_whitespace().take(2).collect();
    let is_two_words = matches!(
        words[0].to_ascii_uppercase().as_str(),
        "CREATE" | "DROP" | "ALTER" | "SHOW" | "SET"
    );
    let name = words[..if is_two_words { words.len() } else { 1 }].join(" ").to_uppercase();
    Error::unsupported(name).with_hint(dialect_hints::for_statement(words[0]))
}
