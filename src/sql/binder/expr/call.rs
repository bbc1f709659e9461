//! Calls by name: scalar functions, and the few that are forms of their own.

use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArguments,
};

use super::naming::column_name;
use super::types::from_json;
use super::typing::{cast, sharing};
use super::unnest::unnest;
use crate::data::{Comparison, Type, same_name};
use crate::functions::cast::OnFailure;
use crate::functions::scalar::SCALARS;
use crate::functions::window::WINDOWS;
use crate::plan::{Expr, ExprKind};
use crate::sql::binder::statement::macros::Expanded;
use crate::sql::binder::{
    Binder, counted, dialect_hints, parts, place, place_of, refuse, refuse_syntax,
};
use crate::sql::listing;
use crate::sql::parser::lambda_kind;
use crate::{Error, Result, Span};

/// They decide which of their arguments to compute, or how many rows there are, so they have no
/// kernel.
const SPECIAL_FORMS: &[&str] = &[
    "coalesce",
    "ifnull",
    "nullif",
    "if",
    "try",
    "unnest",
    "grouping",
    "grouping_id",
    "getvariable",
    "from_json",
    "json_transform",
    "struct_update",
    "alias",
    "date",
];

/// They may be written with no brackets.
const BARE_FUNCTIONS: &[&str] =
    &["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"];

/// The parts of a call, whatever is called.
pub(in crate::sql::binder) struct Written<'a> {
    pub name: &'a ast::Ident,
    /// The `x` of `x.f(y)`.
    pub receiver: Option<Expr>,
    pub args: &'a [FunctionArg],
    pub is_distinct: bool,
    pub order_by: &'a [ast::OrderByExpr],
    pub filter: Option<&'a ast::Expr>,
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn bare_call(&self, path: &[&ast::Ident]) -> Option<Result<Expr>> {
        let [name] = path else { return None };
        BARE_FUNCTIONS
            .iter()
            .find(|bare| same_name(bare, &name.value))
            .map(|bare| self.call(bare, Vec::new(), place_of(name)))
    }

    pub(in crate::sql::binder) fn function(
        &mut self,
        call: &ast::Function,
        receiver: Option<Expr>,
    ) -> Result<Expr> {
        let ast::Function {
            name,
            uses_odbc_syntax,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over,
        } = call;
        refuse(
            &[
                (*uses_odbc_syntax, "ODBC call syntax"),
                (*parameters != FunctionArguments::None, "a second argument list"),
            ],
            name,
        )?;
        let mut path = parts(name)?;
        let name = path.pop().ok_or_else(|| refuse_syntax(name))?;
        let receiver = match path[..] {
            [] => receiver,
            [schema] if same_name(&schema.value, "main") => receiver,
            _ => Some(self.path(&path)?),
        };
        let mut written = Written {
            name,
            receiver,
            args: &[],
            is_distinct: false,
            order_by: within_group,
            filter: filter.as_deref(),
        };
        let mut null_treatment = *null_treatment;
        match args {
            FunctionArguments::None => {}
            FunctionArguments::Subquery(_) => return Err(refuse_syntax(call)),
            FunctionArguments::List(list) => {
                written.args = &list.args;
                written.is_distinct =
                    list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
                for clause in &list.clauses {
                    match clause {
                        FunctionArgumentClause::OrderBy(keys) if within_group.is_empty() => {
                            written.order_by = keys
                        }
                        FunctionArgumentClause::IgnoreOrRespectNulls(given) => {
                            null_treatment = Some(*given)
                        }
                        other => {
                            return Err(Error::unsupported(format!("`{other}` in a call"))
                                .at(place_of(name)));
                        }
                    }
                }
            }
        }
        let ignores_nulls = null_treatment == Some(ast::NullTreatment::IgnoreNulls);
        if let Some(over) = over {
            return self.window_call(written, over, ignores_nulls);
        }
        if ignores_nulls || WINDOWS.find(&name.value).is_some() {
            return Err(
                Error::syntax(format!("`{}` needs OVER (…) here", name.value)).at(place_of(name))
            );
        }
        if let Some(expr) = self.expanding_call(call, &mut written)? {
            return Ok(expr);
        }
        match self.aggregate_named(&name.value) {
            Some(function) => self.group_aggregate(function, written),
            None => self.scalar(written),
        }
    }

    /// The calls that stand for something else, and so do not simply bind their arguments.
    fn expanding_call(
        &mut self,
        call: &ast::Function,
        written: &mut Written,
    ) -> Result<Option<Expr>> {
        let name = written.name;
        let args = written.args;
        if written.is_distinct || !written.order_by.is_empty() || written.filter.is_some() {
            return Ok(None);
        }
        if let Some(stored) = self.macro_named(&name.value) {
            return match self.expand(name, &stored, written.receiver.take(), args)? {
                Expanded::Value(value) => Ok(Some(value)),
                Expanded::Table(_) => Err(Error::types(format!(
                    "the macro `{name}` gives a table, so it goes in FROM"
                ))
                .at(place_of(name))),
            };
        }
        match name.value.to_ascii_lowercase().as_str() {
            "columns" if written.receiver.is_none() => self.current_column(call, args).map(Some),
            "alias"
                if written.receiver.is_none()
                    && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(value))] = args =>
            {
                let bound = self.expr(value)?;
                let own = bound.as_column().map(|column| column.name.to_string());
                let name = own.unwrap_or_else(|| column_name(value, &bound, &[]));
                Ok(Some(Expr::literal(name.as_str(), Type::Varchar)))
            }
            "unnest" if written.receiver.is_none() => match self.unnested(args)? {
                (value, flattening)
                    if flattening.depth > 0 && matches!(value.ty, Type::Struct(_)) =>
                {
                    Err(Error::syntax(
                        "the UNNEST of a struct must be a whole item of the select list",
                    ))
                }
                (value, _) => Ok(Some(value.at(place_of(name)))),
            },
            _ => Ok(None),
        }
    }

    /// The arguments, each with its name or an empty one.
    pub(in crate::sql::binder) fn arguments(
        &mut self,
        written: &mut Written,
        takes_names: bool,
    ) -> Result<Vec<(String, Expr)>> {
        let mut bound: Vec<_> =
            written.receiver.take().map(|receiver| (String::new(), receiver)).into_iter().collect();
        for arg in written.args {
            if let FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) = arg
                && let Some(columns) = self.unpacked(value)?
            {
                bound.extend(columns.into_iter().map(|column| (String::new(), column)));
                continue;
            }
            bound.push(match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => {
                    (String::new(), self.expr(value)?)
                }
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. }
                    if takes_names =>
                {
                    (name.value.clone(), self.expr(value)?)
                }
                other => {
                    let message =
                        format!("`{}` does not take the argument `{other}`", written.name.value);
                    return Err(Error::syntax(message).at(place(other).or(place_of(written.name))));
                }
            });
        }
        Ok(bound)
    }

    fn scalar(&mut self, mut written: Written) -> Result<Expr> {
        let name = written.name.value.to_ascii_lowercase();
        let span = place_of(written.name);
        let lambda = lambda_kind(&name);
        let function = SCALARS.find(&name);
        let custom = self.context.names.scalar_named(&name);
        let is_form =
            || SPECIAL_FORMS.contains(&name.as_str()) || self.macro_named(&name).is_some();
        if function.is_none() && custom.is_none() && lambda.is_none() && !is_form() {
            return Err(Error::name(format!("no function named `{}`", written.name.value))
                .at(span)
                .suggesting(&name, listing::names(false))
                .with_hint(dialect_hints::for_function(&name)));
        }
        if written.is_distinct || !written.order_by.is_empty() || written.filter.is_some() {
            return Err(Error::syntax(format!(
                "`{name}` is not an aggregate, so it takes no DISTINCT, ORDER BY or FILTER"
            ))
            .at(span));
        }
        if let Some(kind) = lambda {
            return self.lambda_call(kind, written.name, written.receiver, written.args);
        }
        let args = self.arguments(
            &mut written,
            function.map_or(name == "struct_update", |function| function.takes_names),
        )?;
        match function {
            Some(_) => self.call_with_names(&name, args, span),
            None if let Some(custom) = custom => self.custom_call(custom, args, span),
            None if name == "struct_update" => self.struct_update(args, span),
            None => Ok(self
                .special_form(&name, args.into_iter().map(|(_, arg)| arg).collect(), span)?
                .at(span)),
        }
    }

    fn special_form(
        &mut self,
        name: &str,
        mut args: Vec<Expr>,
        span: Option<Span>,
    ) -> Result<Expr> {
        match (name, args.as_mut_slice()) {
            ("coalesce", [_, ..]) | ("ifnull", [_, _]) => self.coalesce(args),
            ("if", [test, then, otherwise]) => {
                self.case(vec![(test.take(), then.take())], otherwise.take())
            }
            ("nullif", [value, unwanted]) => sharing(value.take(), |value| {
                let is_unwanted = self.compare(Comparison::Eq, value.clone(), unwanted.take())?;
                Ok(Expr::null(value.ty.clone()).when(is_unwanted, value))
            }),
            ("try", [value]) => {
                let ty = value.ty.clone();
                Ok(Expr::new(ExprKind::Try, args, ty))
            }
            ("grouping" | "grouping_id", keys @ [_, ..]) if keys.len() < 64 => {
                self.of_its_own_query(Expr::new(ExprKind::Grouping, args, Type::BigInt).at(span))
            }
            ("getvariable", [name]) if name.ty == Type::Varchar => {
                let name = self.constant(name, "getvariable")?;
                Ok(name
                    .get(0)
                    .and_then(|name| self.context.names.variable(name))
                    .unwrap_or_else(|| Expr::null(Type::Null)))
            }
            ("from_json" | "json_transform", [json, structure]) => {
                from_json(json.take(), structure)
            }
            ("date", [value]) => cast(value.take(), &Type::Date, OnFailure::Error, span),
            ("unnest", [list]) => unnest(list.take()),
            _ => Err(Error::types(format!(
                "`{name}` cannot take {}",
                counted(args.len(), "argument")
            ))
            .at(span)),
        }
    }
}
