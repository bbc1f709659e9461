//! COPY: rows on their way to a file, or from a file into a table.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgOperator, FunctionArguments};

use crate::data::{Field, same_name, sql_string};
use crate::io::Typing;
use crate::io::registry::{self, NamedLayout};
use crate::plan::{Column, Setting, SettingValue};
use crate::sql::binder::scope::Scope;
use crate::sql::binder::select::Item;
use crate::sql::binder::{Binder, BoundQuery, Command, place, place_of, refuse_syntax};
use crate::sql::parser::parse_expr;
use crate::{Error, Result};

/// No format has an enum, an array or a collation of ours, so each is written as its nearest type.
fn unrefined(rows: BoundQuery) -> BoundQuery {
    if rows.columns.iter().all(|column| column.ty.unrefined() == column.ty) {
        return rows;
    }
    let item = |column: &Column| Item {
        name: column.name.to_string(),
        expr: column.expr().cast(&column.ty.unrefined()),
    };
    BoundQuery::of(rows.plan, rows.columns.iter().map(item).collect())
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn copy_to(&mut self, call: &ast::Function) -> Result<Command> {
        let FunctionArguments::List(list) = &call.args else { return Err(refuse_syntax(call)) };
        let [FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Subquery(query))), rest @ ..] =
            list.args.as_slice()
        else {
            return Err(Error::syntax("COPY takes a table, or a query in parentheses"));
        };
        let path = self.copy_path(rest)?;
        self.context.files.will_write(&path);
        let rows = self.query(query)?;
        Ok(Command::Copy { rows: unrefined(rows), path, options: self.copy_options(&rest[1..])? })
    }

    /// The rows that `COPY … FROM` inserts.
    pub(in crate::sql::binder) fn copy_from(&mut self, args: &[FunctionArg]) -> Result<BoundQuery> {
        let path = self.copy_path(args)?;
        let mut format = NamedLayout::of_path(&path);
        let mut reader_args = vec![args[0].clone()];
        for (option, written) in self.copy_options(&args[1..])?.into_iter().zip(&args[1..]) {
            match (option.name.as_str(), written) {
                ("format", _) => format = Some(NamedLayout::of_setting(&option)?),
                ("null", FunctionArg::Named { arg, .. }) => {
                    reader_args.push(named("nullstr", arg.clone()))
                }
                _ => reader_args.push(written.clone()),
            }
        }
        let format = format.map_or(registry::DEFAULT, |layout| layout.format);
        // Through a guessed type, `1.50` would reach a VARCHAR column as `1.5`.
        let types = match format.typing {
            Typing::Stated => None,
            Typing::GuessedInOrder => Some(type_names(&self.inserted)?),
            Typing::GuessedByName => Some(types_by_name(&self.inserted)?),
        };
        reader_args.extend(types.map(|types| named("types", FunctionArgExpr::Expr(types))));
        let reader = ast::Ident::new(format.functions[0].name());
        let (mut file, _) = self.table_function(&reader, &reader_args, false)?;
        if format.typing == Typing::GuessedByName {
            let find = |wanted: &Field| column_named(&file.columns, &wanted.name);
            file.columns = self.inserted.iter().map(find).collect::<Result<_>>()?;
        }
        Ok(file)
    }

    /// The path that is the first of `args`.
    fn copy_path(&mut self, args: &[FunctionArg]) -> Result<String> {
        let Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(path))) = args.first() else {
            return Err(Error::syntax("COPY needs a path"));
        };
        match self.option_value(path)? {
            SettingValue::Text(text) => Ok(self.full_path(&text)),
            _ => Err(Error::types("the path of COPY must be text").at(place(path))),
        }
    }

    fn copy_options(&mut self, args: &[FunctionArg]) -> Result<Vec<Setting>> {
        let mut options: Vec<Setting> = Vec::new();
        for arg in args {
            let FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } = arg else {
                return Err(refuse_syntax(arg));
            };
            let option = self.setting(name, value)?;
            if options.iter().any(|earlier| earlier.name == option.name) {
                let message = format!("the option `{}` is given twice", option.name);
                return Err(Error::name(message).at(place_of(name)));
            }
            options.push(option);
        }
        Ok(options)
    }
}

pub(in crate::sql::binder) fn named(name: &str, arg: FunctionArgExpr) -> FunctionArg {
    FunctionArg::Named { name: name.into(), arg, operator: FunctionArgOperator::RightArrow }
}

/// `['INTEGER', 'DATE']`
fn type_names(columns: &[Field]) -> Result<ast::Expr> {
    let name = |column: &Field| sql_string(&column.ty.to_string());
    parse_expr(&format!("[{}]", columns.iter().map(name).collect::<Vec<_>>().join(", ")))
}

/// `{'id': 'INTEGER', 'day': 'DATE'}`
fn types_by_name(columns: &[Field]) -> Result<ast::Expr> {
    let entry = |column: &Field| {
        format!("{}: {}", sql_string(&column.name), sql_string(&column.ty.to_string()))
    };
    parse_expr(&format!("{{{}}}", Vec::from_iter(columns.iter().map(entry)).join(", ")))
}

fn column_named(columns: &[Column], name: &str) -> Result<Column> {
    let unknown =
        || Scope::unknown_column(&name.into(), columns.iter().map(|column| &*column.name));
    columns.iter().find(|column| same_name(&column.name, name)).cloned().ok_or_else(unknown)
}
