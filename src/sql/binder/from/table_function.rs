//! Functions in FROM: the file readers, UNNEST, and the series.

use std::sync::Arc;

use sqlparser::ast::{self, BinaryOperator, FunctionArg, FunctionArgExpr};

use super::describe::{functions, text_table};
use super::stem;
use crate::data::{Type, same_name};
use crate::io::{Reader, registry};
use crate::plan::{Column, Expr, FlatMap, Plan, STDIN, Series, Setting, SettingValue};
use crate::sql::binder::expr::unnest::unnest;
use crate::sql::binder::select::lift::{forbid, lift_subqueries};
use crate::sql::binder::statement::copy::named;
use crate::sql::binder::statement::macros::Expanded;
use crate::sql::binder::{
    Binder, BoundQuery, dialect_hints, parts, place, place_of, refuse_syntax, simple_name,
};
use crate::sql::listing;
use crate::sql::parser::{
    ALL_TABLES_MARK, COPY_MARK, DATABASES_MARK, DESCRIBE_MARK, READ_FILE, SUMMARIZE_MARK,
    TABLES_MARK, is_mark,
};
use crate::storage::anchored::as_written;
use crate::{Error, Result};

/// The functions of time windows, each with what follows its table and its time.
const TIME_WINDOWS: &[(&str, &[&str])] = &[
    ("tumble", &["size"]),
    ("hop", &["slide", "size"]),
    ("session", &["gap"]),
    ("watermark", &[]),
];

pub(in crate::sql::binder) const EXPANDERS: &[&str] = &["unnest", "range", "generate_series"];

/// What the name of a reader says, before its arguments.
#[derive(Default)]
pub(in crate::sql::binder) struct Reading {
    reader: Option<Reader>,
    implied: Option<Setting>,
    unnamed_option: Option<&'static str>,
}

impl Reading {
    fn of_function(name: &str) -> Option<Self> {
        let setting = |name: &str, value| Setting { name: name.to_owned(), value, span: None };
        match name {
            READ_FILE => Some(Self::default()),
            "follow" => Some(Self {
                implied: Some(setting(name, SettingValue::Boolean(true))),
                ..Self::default()
            }),
            _ => {
                let (function, format) = registry::function_named(name)?;
                let text =
                    |(name, value): (_, &str)| setting(name, SettingValue::Text(value.into()));
                Some(Self {
                    reader: Some(format),
                    implied: function.implied.map(text),
                    unnamed_option: function.unnamed_option(),
                })
            }
        }
    }
}

/// The name, if there is one, and the value of an argument.
pub(in crate::sql::binder) fn split(
    arg: &FunctionArg,
) -> Result<(Option<&ast::Ident>, &ast::Expr)> {
    match arg {
        FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
            Ok((Some(name), value))
        }
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Ok(match value {
            ast::Expr::BinaryOp { left, op: BinaryOperator::Eq, right }
                if let ast::Expr::Identifier(name) = &**left =>
            {
                (Some(name), right)
            }
            _ => (None, value),
        }),
        other => Err(refuse_syntax(other)),
    }
}

impl Binder<'_> {
    /// The table of a macro or a function, and the name that qualifies its columns.
    pub(super) fn called_table(
        &mut self,
        written: &ast::ObjectName,
        args: &[FunctionArg],
        with_ordinality: bool,
    ) -> Result<(BoundQuery, String)> {
        let path = parts(written)?;
        let name = path[path.len() - 1];
        let is_a_mark = name.quote_style == Some('`');
        let Some(found) = self.macro_named(&path).filter(|_| !is_a_mark) else {
            return self.table_function(simple_name(written)?, args, with_ordinality);
        };
        let refusal = match self.expand(name, found, None, args)? {
            Expanded::Table(table) if !with_ordinality => {
                return Ok((table, name.value.to_ascii_lowercase()));
            }
            Expanded::Table(_) => Error::unsupported("WITH ORDINALITY after a macro"),
            Expanded::Value(_) => {
                Error::types(format!("the macro `{written}` gives a value, not a table"))
            }
        };
        Err(refusal.at(place_of(name)))
    }

    /// As [`called_table`](Self::called_table), for what is no macro.
    pub(in crate::sql::binder) fn table_function(
        &mut self,
        written: &ast::Ident,
        args: &[FunctionArg],
        with_ordinality: bool,
    ) -> Result<(BoundQuery, String)> {
        let name = written.value.to_ascii_lowercase();
        let span = place_of(written);
        if with_ordinality
            && matches!(name.as_str(), "sniff" | "glob" | "functions" | "checkpoint_files")
        {
            return Err(Error::unsupported(format!("WITH ORDINALITY after `{name}`")).at(span));
        }
        if let Some(table) = self.about_tables(written, args)? {
            return Ok((table, name));
        }
        if name == "table_files" && !with_ordinality {
            return Ok((self.table_files(args).map_err(|error| error.at(span))?, name));
        }
        if args.is_empty()
            && !with_ordinality
            && let Some(table) = self.duckdb_catalog(&name)?
        {
            return Ok((table, name));
        }
        if matches!(name.as_str(), "histogram" | "histogram_values") && !with_ordinality {
            let table = self.histogram(args, name == "histogram");
            return Ok((table.map_err(|error| error.at(span))?, name));
        }
        if name == "query" && !with_ordinality {
            return Ok((self.query_of_text(args).map_err(|error| error.at(span))?, name));
        }
        if name == "query_table" && !with_ordinality {
            return self.query_table(args).map_err(|error| error.at(span));
        }
        if let Some((name, spans)) =
            TIME_WINDOWS.iter().find(|(known, _)| *known == name && !with_ordinality)
        {
            return self.time_window(name, spans, args).map_err(|error| error.at(span));
        }
        if name == "glob" {
            return Ok((self.glob(args).map_err(|error| error.at(span))?, name));
        }
        if name == "checkpoint_files" {
            return Ok((self.checkpoint_files(args).map_err(|error| error.at(span))?, name));
        }
        if name == "sniff" {
            let decisions = self
                .paths_and_options(args)
                .and_then(|(paths, options)| self.context.files.sniff(&paths, &options));
            return Ok((
                text_table(
                    ["decision", "value"],
                    decisions.map_err(|error| error.at(span))?.into_iter().map(|row| row.map(Some)),
                ),
                name,
            ));
        }
        if name == "follow"
            && !with_ordinality
            && let Some(followed) = self.followed_relation(args).map_err(|error| error.at(span))?
        {
            return Ok(followed);
        }
        if let Some(reading) = Reading::of_function(&name) {
            if with_ordinality {
                return Err(Error::unsupported("WITH ORDINALITY after a reader").at(span));
            }
            return self.read(reading, args).map_err(|error| error.at(span));
        }
        if let Some(function) = self.context.names.table_function_named(&name) {
            if with_ordinality {
                return Err(Error::unsupported(format!("WITH ORDINALITY after `{name}`")).at(span));
            }
            let table =
                self.custom_table(&name, &function, args).map_err(|error| error.at(span))?;
            return Ok((table, name));
        }
        if !EXPANDERS.contains(&name.as_str()) {
            return Err(Error::name(format!("no table function named `{}`", written.value))
                .at(span)
                .suggesting(&name, listing::names(true))
                .with_hint(dialect_hints::for_function(&name)));
        }
        let mut values = Vec::new();
        for arg in args {
            let FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) = arg else {
                return Err(refuse_syntax(arg));
            };
            forbid(values.push_mut(self.expr(value)?), "FROM")?;
        }
        let mut lists =
            if name == "unnest" { values } else { vec![self.call(&name, values, span)?] };
        if name != "unnest"
            && !with_ordinality
            && lists[0].is_constant()
            && lists[0].ty == Type::list(Type::BigInt)
        {
            let bounds = lists[0]
                .args
                .iter()
                .map(|bound| Ok(bound.evaluate(self.environment)?.get(0)))
                .collect::<Result<Vec<_>>>()?;
            let series = Series::new(name.as_str(), &bounds, name == "generate_series")
                .map_err(|error| error.at(span))?;
            return Ok((self.scan(&name, Arc::new(series)), name));
        }
        if lists.is_empty() {
            return Err(Error::types("UNNEST needs a list").at(span));
        }
        let input = Box::new(lift_subqueries(Plan::unit(), &mut lists));
        let elements = |list: Expr| {
            unnest(list)
                .map(|mut each| (Column::new(name.as_str(), each.ty.clone()), each.args[0].take()))
        };
        let lists: Vec<_> = lists
            .into_iter()
            .map(elements)
            .collect::<Result<_>>()
            .map_err(|error| error.at(span))?;
        let ordinality = with_ordinality.then(|| Column::new("ordinality", Type::BigInt));
        let columns =
            lists.iter().map(|(column, _)| column.clone()).chain(ordinality.clone()).collect();
        Ok((
            BoundQuery {
                plan: Plan::FlatMap(FlatMap { input, lists, ordinality, outer: None }),
                columns,
            },
            name,
        ))
    }

    /// The calls in which the parser carries COPY FROM, SHOW, DESCRIBE and SUMMARIZE, and
    /// `functions()`.
    fn about_tables(
        &mut self,
        name: &ast::Ident,
        args: &[FunctionArg],
    ) -> Result<Option<BoundQuery>> {
        let query = match args {
            [] if name.value.eq_ignore_ascii_case("functions") => return Ok(Some(functions())),
            _ if is_mark(name, COPY_MARK) => return self.copy_from(args).map(Some),
            [] if is_mark(name, TABLES_MARK) => return Ok(Some(self.tables())),
            [] if is_mark(name, ALL_TABLES_MARK) => return self.all_tables().map(Some),
            [] if is_mark(name, DATABASES_MARK) => return self.databases().map(Some),
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Subquery(query)))]
                if is_mark(name, DESCRIBE_MARK) || is_mark(name, SUMMARIZE_MARK) =>
            {
                self.query(query)?
            }
            _ => return Ok(None),
        };
        if is_mark(name, DESCRIBE_MARK) { self.describe(&query) } else { self.summarize(query) }
            .map(Some)
    }

    fn glob(&mut self, args: &[FunctionArg]) -> Result<BoundQuery> {
        let (patterns, options) = self.paths_and_options(args)?;
        if let Some(option) = options.first() {
            return Err(option.unknown("glob", &[]));
        }
        let files = self.context.files.list(&patterns)?;
        Ok(text_table(["file"], files.iter().map(|path| [Some(as_written(path).to_owned())])))
    }

    fn checkpoint_files(&mut self, args: &[FunctionArg]) -> Result<BoundQuery> {
        let (folders, options) = self.paths_and_options(args)?;
        if let Some(option) = options.first() {
            return Err(option.unknown("checkpoint_files", &[]));
        }
        let texts = ["output", "file", "status"].map(|name| Column::new(name, Type::Varchar));
        let counts = ["rows", "lines", "bytes"].map(|name| Column::new(name, Type::BigInt));
        let text = |it: Option<&str>| {
            it.map_or(Expr::null(Type::Varchar), |it| Expr::literal(it, Type::Varchar))
        };
        let count = |it: Option<u64>| {
            it.map_or(Expr::null(Type::BigInt), |it| Expr::literal(it as i64, Type::BigInt))
        };
        let mut rows = Vec::new();
        for folder in &folders {
            for (output, file) in self.context.files.consumed_under(folder)? {
                let texts = [output.as_deref(), Some(&file.path), Some(file.status)].map(text);
                let counts = [file.rows, Some(file.lines), Some(file.bytes)].map(count);
                rows.push([texts, counts].concat());
            }
        }
        let columns = [texts, counts].concat();
        Ok(BoundQuery { plan: Plan::Values { columns: columns.clone(), rows }, columns })
    }

    pub(in crate::sql::binder) fn read(
        &mut self,
        Reading { reader, implied, unnamed_option }: Reading,
        args: &[FunctionArg],
    ) -> Result<(BoundQuery, String)> {
        let mut args = args.to_vec();
        if let (Some(name), Some(second)) = (unnamed_option, args.get_mut(1))
            && let (None, value) = split(second)?
        {
            *second = named(name, FunctionArgExpr::Expr(value.clone()));
        }
        let (paths, given) = self.paths_and_options(&args)?;
        let options = Vec::from_iter(implied.into_iter().chain(given));
        let first = as_written(&paths[0]);
        let name = if paths.len() > 1 { format!("{first}, …") } else { first.to_owned() };
        Ok((self.file_scan(&name, &paths, reader, &options)?, stem(&paths[0])))
    }

    /// There is at least one path.
    fn paths_and_options(&mut self, args: &[FunctionArg]) -> Result<(Vec<String>, Vec<Setting>)> {
        let mut paths = Vec::new();
        let mut options = Vec::<Setting>::new();
        for arg in args {
            match split(arg)? {
                (Some(name), _) if options.iter().any(|it| same_name(&it.name, &name.value)) => {
                    let message = format!("the option `{}` is given twice", name.value);
                    return Err(Error::name(message).at(place_of(name)));
                }
                (Some(name), written) => options.push(self.setting(name, written)?),
                (None, ast::Expr::Identifier(word))
                    if paths.is_empty()
                        && same_name(&word.value, "stdin")
                        && self.macro_parameter(word).is_none() =>
                {
                    paths.push(STDIN.to_owned())
                }
                (None, written) if paths.is_empty() => {
                    let given = self.setting(&ast::Ident::new("the path"), written)?.texts();
                    let given = given.map_err(|error| error.at(place(written)))?;
                    let resolve = if self.is_callers(written) {
                        Self::full_path
                    } else {
                        Self::anchored_path
                    };
                    paths = given.iter().map(|path| resolve(self, path)).collect();
                }
                (None, written) => return Err(Error::types(
                    "a reader takes a path or a list of paths, and then options as `name => value`",
                )
                .at(place(written))),
            }
        }
        if paths.is_empty() {
            Err(Error::types("a reader needs the path of a file"))
        } else {
            Ok((paths, options))
        }
    }
}
