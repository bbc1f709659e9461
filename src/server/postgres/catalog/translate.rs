//! Puts a query of the catalog from PostgreSQL's dialect into ours.
//!
//! ```text
//! c.relname OPERATOR(pg_catalog.~) '^t' COLLATE pg_catalog.default    regexp_matches(c.relname, '^t')
//! 'orders'::regclass                                                  to_regclass('orders')
//! current_setting('TimeZone')                                         'Europe/Oslo'
//! ```

use std::collections::HashSet;
use std::ops::ControlFlow::{self, Break, Continue};

use sqlparser::ast::{
    BinaryOperator, CastKind, DataType, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArguments, Ident, ObjectName, Query, Select, SelectItem, SetExpr, Statement,
    TableAlias, TableAliasColumnDef, TableFactor, TableFunctionArgs, Value, VisitMut, VisitorMut,
};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::parser::Parser;

use crate::lexer::as_text;
use crate::server::postgres::settings::{SERVER_VERSION, Settings, changes_no_result};

/// Catalog queries are far shorter. The tree of a longer one could be too deep to walk.
const LONGEST_QUERY_BYTES: usize = 32 << 10;

/// Those that we have by the same names, and that a catalog query may have in FROM.
const SERIES: [&str; 2] = ["generate_series", "unnest"];

/// The columns that hold a function. Each has a name here, and is `-` where PostgreSQL's is 0.
const FUNCTION_COLUMNS: [&str; 4] = ["typinput", "typoutput", "typreceive", "typsend"];

struct Translator<'a> {
    /// The catalog's own.
    relations: &'a HashSet<String>,
    with_queries: Vec<String>,
    settings: &'a Settings,
    default_schema: &'a str,
    /// Whether it has found anything that only the catalog has.
    is_of_catalog: bool,
}

/// The query names a table that is not the catalog's.
struct ReadsOtherTables;

/// `None` if `sql` is no query of the catalog alone.
pub fn translate(
    sql: &str,
    relations: &HashSet<String>,
    settings: &Settings,
    default_schema: &str,
) -> Option<String> {
    let parsed =
        (sql.len() <= LONGEST_QUERY_BYTES).then(|| Parser::parse_sql(&PostgreSqlDialect {}, sql));
    let Statement::Query(mut query) = parsed?.ok()?.pop()? else { return None };
    let mut translator = Translator {
        relations,
        with_queries: Vec::new(),
        settings,
        default_schema,
        is_of_catalog: false,
    };
    let reads_no_others = query.visit(&mut translator).is_continue();
    spell_vectors(&mut query);
    (reads_no_others && translator.is_of_catalog).then(|| query.to_string())
}

/// These columns are lists here. A client takes each as numbers with spaces between them.
fn spell_vectors(query: &mut Query) {
    const VECTORS: [&str; 4] = ["indclass", "indcollation", "indkey", "indoption"];
    let SetExpr::Select(select) = &mut *query.body else { return };
    for item in &mut select.projection {
        if let SelectItem::ExprWithAlias { expr, .. } = item
            && column_name(expr).is_some_and(|name| VECTORS.contains(&&*name.value))
        {
            *expr = verbatim(format!("array_to_string({expr}, ' ')"));
        }
    }
}

/// SQL that is printed as it is.
fn verbatim(sql: String) -> Expr {
    Expr::value(Value::Placeholder(sql))
}

/// The parts of `name`, in lower case.
fn parts_of(name: &ObjectName) -> Vec<String> {
    name.0.iter().filter_map(|part| Some(part.as_ident()?.value.to_ascii_lowercase())).collect()
}

fn last_part(name: &ObjectName) -> String {
    parts_of(name).pop().unwrap_or_default()
}

fn text_of(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Value(literal) if let Value::SingleQuotedString(text) = &literal.value => Some(text),
        Expr::Cast { expr, .. } | Expr::Nested(expr) => text_of(expr),
        _ => None,
    }
}

fn arguments_of(call: &Function) -> Vec<&Expr> {
    let FunctionArguments::List(list) = &call.args else { return Vec::new() };
    let plain = list.args.iter().filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    plain.collect()
}

/// What PostgreSQL calls the column of `expr`.
fn column_name(expr: &Expr) -> Option<Ident> {
    let quoted = |name: String| Ident::with_quote('"', name);
    match expr {
        Expr::Function(call) => Some(quoted(last_part(&call.name))),
        Expr::Identifier(name) => Some(name.clone()),
        Expr::CompoundIdentifier(parts) => parts.last().cloned(),
        Expr::Cast { expr, .. } => column_name(expr),
        _ => None,
    }
}

fn is_a_function_column(expr: &Expr) -> bool {
    column_name(expr).is_some_and(|name| FUNCTION_COLUMNS.contains(&&*name.value))
}

impl Translator<'_> {
    /// What a function of the connection gives, such as `current_user`.
    fn fact(&self, name: &str, argument: Option<&Expr>) -> Option<String> {
        let schema = self.default_schema;
        Some(match name {
            "version" => as_text(&format!("PostgreSQL {SERVER_VERSION}")),
            "current_database" | "current_catalog" => as_text(&self.settings.database),
            "current_user" | "current_role" | "session_user" | "user" => {
                as_text(self.settings.user())
            }
            "current_schema" => as_text(schema),
            "current_schemas" if argument?.to_string().eq_ignore_ascii_case("false") => {
                format!("['{schema}']")
            }
            "current_schemas" => format!("['pg_catalog', '{schema}']"),
            "current_setting" => self.setting(argument?)?,
            "pg_backend_pid" => self.settings.process_id.to_string(),
            _ => return None,
        })
    }

    /// `None` for one that is not PostgreSQL's, since the engine may have it.
    fn setting(&self, name: &Expr) -> Option<String> {
        if let Some(name) = text_of(name) {
            return Some(as_text(self.settings.get(name).ok()?.1));
        }
        let entry =
            |(name, value): (&str, &str)| format!("'{}': {}", name.to_lowercase(), as_text(value));
        let entries = Vec::from_iter(self.settings.all().map(entry)).join(", ");
        Some(format!("map_extract_value(MAP {{{entries}}}, lower({name}))"))
    }

    /// Renames it, or gives what is to take its place.
    fn call(&mut self, call: &mut Function) -> Option<String> {
        let name = last_part(&call.name);
        let is_postgres_own =
            name.trim_start_matches('_').starts_with("pg_") || name.starts_with("to_reg");
        self.is_of_catalog |= is_postgres_own || call.name.0.len() > 1;
        let own_name = if name.ends_with("build_object") { "json_object" } else { &name };
        call.name = Ident::new(own_name).into();
        match (name.as_str(), &arguments_of(call)[..]) {
            ("format", [template, values @ ..]) => {
                let values =
                    Vec::from_iter(values.iter().map(|value| format!("({value})::VARCHAR")));
                Some(format!("format_values({template}, [{}]::VARCHAR[])", values.join(", ")))
            }
            ("set_config", [setting, value, _])
                if changes_no_result(setting.to_string().trim_matches('\'')) =>
            {
                self.is_of_catalog = true;
                Some(format!("({value})::VARCHAR"))
            }
            _ => None,
        }
    }

    /// A cast to one of the types that name an object by its number, or that we have by other names.
    fn cast(&mut self, value: &Expr, data_type: &DataType) -> Option<String> {
        let written = data_type.to_string().to_ascii_lowercase();
        let name = written.strip_prefix("pg_catalog.").unwrap_or(&written);
        let (element, brackets) = name.split_at(name.find('[').unwrap_or(name.len()));
        let array_literal = value.to_string();
        let items = array_literal.strip_prefix("'{").and_then(|rest| rest.strip_suffix("}'"));
        if let Some(items) = items.filter(|_| !brackets.is_empty()) {
            let list = verbatim(format!("'[{items}]'"));
            return self.cast(&list, data_type).or_else(|| Some(format!("{list}::{data_type}")));
        }
        let own = match element {
            // A plain cast, so that a parameter takes its type from it.
            "oid" if !brackets.is_empty() => return Some(format!("CAST({value} AS UINTEGER[])")),
            "regclass" | "regtype" | "regnamespace" if brackets.is_empty() => {
                self.is_of_catalog = true;
                let is_a_name =
                    matches!(value, Expr::Value(_) | Expr::Cast { .. } | Expr::Function(_))
                        && !value.to_string().starts_with(char::is_numeric);
                return Some(format!(
                    "{}{element}({value})",
                    if is_a_name { "to_" } else { "name_of_" }
                ));
            }
            "regproc" => return Some(format!("replace({value}::VARCHAR, 'pg_catalog.', '')")),
            "oid" | "regclass" | "regtype" | "xid" => "BIGINT",
            "name" | "\"char\"" | "information_schema.sql_identifier" => "VARCHAR",
            "int2vector" => "SMALLINT[]",
            "jsonb" => "JSON",
            _ if name == written => return None,
            _ => element,
        };
        Some(format!("TRY_CAST({value} AS {own}{brackets})"))
    }

    fn operation(&self, left: &Expr, operator: &BinaryOperator, right: &Expr) -> Option<String> {
        let symbol = match operator {
            BinaryOperator::PGCustomBinaryOperator(parts) => parts.last()?.clone(),
            other => other.to_string(),
        };
        let not = if symbol.starts_with('!') { "NOT " } else { "" };
        Some(match symbol.as_str() {
            "~" | "!~" => format!("({not}regexp_matches({left}, {right}))"),
            "~*" | "!~*" => format!("({not}regexp_matches({left}, {right}, 'i'))"),
            // Ours would give a fraction of two integers.
            "/" => format!("{left} // {right}"),
            _ if is_a_function_column(left) && right.to_string() == "0" => {
                format!("{left} {symbol} '-'")
            }
            _ if matches!(operator, BinaryOperator::PGCustomBinaryOperator(_)) => {
                format!("({left} {symbol} {right})")
            }
            _ => return None,
        })
    }
}

impl VisitorMut for Translator<'_> {
    type Break = ReadsOtherTables;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Self::Break> {
        let with_queries = query.with.iter().flat_map(|with| &with.cte_tables);
        self.with_queries.extend(with_queries.map(|it| it.alias.name.value.to_ascii_lowercase()));
        Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Self::Break> {
        for item in &mut select.projection {
            if let SelectItem::UnnamedExpr(expr) = item
                && let Some(alias) = column_name(expr)
            {
                *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
            }
        }
        Continue(())
    }

    fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Self::Break> {
        let TableFactor::Table { name, args, alias, .. } = factor else { return Continue(()) };
        let parts = parts_of(name);
        let own = last_part(name);
        let schema = parts.iter().nth_back(1).map(String::as_str);
        let is_a_function = args.is_some() && own.trim_start_matches('_').starts_with("pg_");
        match schema {
            None if self.with_queries.contains(&own) => return Continue(()),
            _ if args.is_some() && SERIES.contains(&&*own) => *name = Ident::new(own).into(),
            // Its one row has one column, which has the name of its alias.
            _ if own == "string_to_array"
                && let Some(alias) = alias =>
            {
                *name = Ident::with_quote('"', "row of string_to_array").into();
                alias.columns = vec![TableAliasColumnDef::from_name(&alias.name.value)];
            }
            // These have the connection's name for the database, so they are macros.
            _ if schema == Some("information_schema") && args.is_none() || own == "pg_database" => {
                let database =
                    FunctionArg::Unnamed(verbatim(as_text(&self.settings.database)).into());
                *args = Some(TableFunctionArgs { args: vec![database], settings: None });
                *name = Ident::with_quote('"', format!("rows of {}", own.replace('"', ""))).into();
                let own_name = TableAlias {
                    explicit: true,
                    name: Ident::with_quote('"', own),
                    columns: Vec::new(),
                    at: None,
                };
                alias.get_or_insert(own_name);
                self.is_of_catalog = true;
            }
            Some("pg_catalog" | "information_schema") => {
                name.0.drain(..parts.len() - 1);
                self.is_of_catalog = true;
            }
            None if is_a_function || own.starts_with("pg_") && self.relations.contains(&own) => {
                self.is_of_catalog = true
            }
            _ => return Break(ReadsOtherTables),
        }
        Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        let fact = match expr {
            Expr::Function(call) => {
                self.fact(&last_part(&call.name), arguments_of(call).first().copied())
            }
            Expr::Identifier(name)
                if name.quote_style.is_none()
                    && name.value.to_ascii_lowercase().starts_with("current_") =>
            {
                self.fact(&name.value.to_ascii_lowercase(), None)
            }
            _ => None,
        };
        if let Some(fact) = fact {
            *expr = verbatim(fact);
            self.is_of_catalog = true;
        }
        Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Self::Break> {
        let replacement = match expr {
            Expr::Function(call) => self.call(call),
            Expr::Cast {
                kind: CastKind::Cast | CastKind::DoubleColon, expr, data_type, ..
            } => self.cast(expr, data_type),
            Expr::BinaryOp { left, op, right } => self.operation(left, op, right),
            Expr::Collate { expr, .. } => Some(expr.to_string()),
            Expr::Like { escape_char, .. } | Expr::ILike { escape_char, .. } => {
                escape_char.get_or_insert_with(|| Box::new(verbatim(as_text("\\"))));
                None
            }
            // As in `pg_catalog.pg_class.relname`.
            Expr::CompoundIdentifier(parts) if parts.len() > 2 => {
                parts.drain(..parts.len() - 2);
                None
            }
            // The library would print some quotes in them wrongly.
            Expr::Value(literal) => match &literal.value {
                Value::SingleQuotedString(text) | Value::EscapedStringLiteral(text) => {
                    Some(as_text(text))
                }
                _ => None,
            },
            _ => None,
        };
        replacement.into_iter().for_each(|sql| *expr = verbatim(sql));
        Continue(())
    }
}
