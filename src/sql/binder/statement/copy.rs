//! COPY: rows on their way to a file, or from a file into a table.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgOperator, FunctionArguments};

use crate::data::{Type, same_name, sql_string};
use crate::io::Typing;
use crate::io::registry::{self, NamedLayout};
use crate::plan::{Column, Setting, SettingValue};
use crate::sql::binder::scope::Scope;
use crate::sql::binder::select::Item;
use crate::sql::binder::{Binder, BoundQuery, Command, place, place_of, refuse_syntax};
use crate::sql::parser::parse_expr;
use crate::{Error, Result};

/// The arguments in which the parser carries the statement.
struct Carried<'a> {
    rows: BoundQuery,
    path: String,
    options: Vec<(Setting, &'a FunctionArg)>,
}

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
        let Carried { rows, path, options } = self.carried(&list.args, true)?;
        let options = options.into_iter().map(|(option, _)| option).collect();
        Ok(Command::Copy { rows: unrefined(rows), path, options })
    }

    /// The rows that `COPY … FROM` inserts. The carried query has the columns that they fill.
    pub(in crate::sql::binder) fn copy_from(&mut self, args: &[FunctionArg]) -> Result<BoundQuery> {
        let Carried { rows: table, path, options } = self.carried(args, false)?;
        let mut format = NamedLayout::of_path(&path);
        let mut reader_args = vec![args[1].clone()];
        for (option, written) in options {
            match (option.name.as_str(), written) {
                ("format", _) => format = Some(NamedLayout::of_setting(&option)?),
                ("null", FunctionArg::Named { arg, .. }) => {
                    reader_args.push(named("nullstr", arg.clone()))
                }
                _ => reader_args.push(written.clone()),
            }
        }
        let format = format.map_or(registry::DEFAULT, |layout| layout.format);
        if format.typing == Typing::GuessedInOrder {
            // Through a guessed type, `1.50` would reach a VARCHAR column as `1.5`.
            reader_args.push(named("types", FunctionArgExpr::Expr(type_names(&table.columns)?)));
        }
        let unions = Vec::from_iter(table.columns.iter().filter(|it| holds_a_union(&it.ty)));
        if format.typing == Typing::GuessedByName && !unions.is_empty() {
            // Their objects would be guessed to be structs, which no cast makes unions of.
            reader_args.push(named("types", FunctionArgExpr::Expr(types_by_name(&unions)?)));
        }
        let reader = ast::Ident::new(format.functions[0].name());
        let (mut file, _) = self.table_function(&reader, &reader_args, false)?;
        if format.typing == Typing::GuessedByName {
            let find = |wanted: &Column| column_named(&file.columns, &wanted.name);
            file.columns = table.columns.iter().map(find).collect::<Result<_>>()?;
        }
        Ok(file)
    }

    fn carried<'a>(&mut self, args: &'a [FunctionArg], is_written: bool) -> Result<Carried<'a>> {
        use FunctionArgExpr::Expr;
        let [
            FunctionArg::Unnamed(Expr(ast::Expr::Subquery(query))),
            FunctionArg::Unnamed(Expr(path)),
            written @ ..,
        ] = args
        else {
            return Err(Error::syntax("COPY takes a table, or a query in parentheses"));
        };
        let SettingValue::Text(text) = self.option_value(path)? else {
            return Err(Error::types("the path of COPY must be text").at(place(path)));
        };
        let path = self.full_path(&text);
        if is_written {
            self.context.files.will_write(&path);
        }
        let rows = self.query(query)?;
        let mut options: Vec<(Setting, _)> = Vec::new();
        for arg in written {
            let FunctionArg::Named { name, arg: Expr(value), .. } = arg else {
                return Err(refuse_syntax(arg));
            };
            let option = self.setting(name, value)?;
            if options.iter().any(|(earlier, _)| earlier.name == option.name) {
                let message = format!("the option `{}` is given twice", option.name);
                return Err(Error::name(message).at(place_of(name)));
            }
            options.push((option, arg));
        }
        Ok(Carried { rows, path, options })
    }
}

pub(in crate::sql::binder) fn named(name: &str, arg: FunctionArgExpr) -> FunctionArg {
    FunctionArg::Named { name: name.into(), arg, operator: FunctionArgOperator::RightArrow }
}

/// `['INTEGER', 'DATE']`
fn type_names(columns: &[Column]) -> Result<ast::Expr> {
    let name = |column: &Column| sql_string(&column.ty.to_string());
    parse_expr(&format!("[{}]", columns.iter().map(name).collect::<Vec<_>>().join(", ")))
}

/// `{'id': 'INTEGER', 'day': 'DATE'}`
fn types_by_name(columns: &[&Column]) -> Result<ast::Expr> {
    let entry = |column: &&Column| {
        format!("{}: {}", sql_string(&column.name), sql_string(&column.ty.to_string()))
    };
    parse_expr(&format!("{{{}}}", Vec::from_iter(columns.iter().map(entry)).join(", ")))
}

fn holds_a_union(ty: &Type) -> bool {
    match ty.nearest() {
        _ if ty.union_members().is_some() => true,
        Type::List(inner) | Type::Map(_, inner) => holds_a_union(&inner),
        Type::Struct(fields) => fields.iter().any(|field| holds_a_union(&field.ty)),
        _ => false,
    }
}

fn column_named(columns: &[Column], name: &str) -> Result<Column> {
    let unknown =
        || Scope::unknown_column(&name.into(), columns.iter().map(|column| &*column.name));
    columns.iter().find(|column| same_name(&column.name, name)).cloned().ok_or_else(unknown)
}
