//! Calls by name: scalar functions, and the few that are forms of their own.

use sqlparser::ast::{
    self, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArguments,
};

use super::arguments::WrittenCall;
use super::naming::column_name;
use super::types::from_json;
use super::typing::{CaseArm, cast, sharing};
use super::unnest::{Unnested, unnest};
use crate::data::{Comparison, Type, same_name};
use crate::functions::cast::OnFailure;
use crate::functions::coercion::converts;
use crate::functions::scalar::SCALARS;
use crate::functions::window::WINDOWS;
use crate::plan::{Expr, ExprKind};
use crate::sql::binder::statement::macros::{Expanded, Macro};
use crate::sql::binder::{Binder, counted, dialect_hints, parts, place_of, refuse, refuse_syntax};
use crate::sql::listing;
use crate::sql::parser::lambda_kind;
use crate::{Error, Result, Span};

/// The functions that have no kernel, and are bound as other expressions. Most decide which of
/// their arguments to compute, or how many rows there are.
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
    "nextval",
    "currval",
    "setval",
    "current_setting",
    "setseed",
    "cast_to_type",
    "can_cast_implicitly",
    "from_json_strict",
    "json_transform_strict",
];

/// The functions that may be written with no brackets.
const BARE_FUNCTIONS: &[&str] =
    &["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"];

impl Binder<'_> {
    /// The call that `path` stands for, if it is in [`BARE_FUNCTIONS`] or a name of the session.
    pub(in crate::sql::binder) fn bare_call(&self, path: &[&ast::Ident]) -> Option<Result<Expr>> {
        let [name] = path else { return None };
        if let Some(value) = self.session_name(&name.value.to_ascii_lowercase()) {
            return Some(Ok(value));
        }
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
        let found = self.macro_named(&path);
        let name = path.pop().ok_or_else(|| refuse_syntax(name))?;
        let receiver = match path[..] {
            [] => receiver,
            // They are the schema of a macro.
            _ if found.is_some() => receiver,
            [schema] if same_name(&schema.value, "main") => receiver,
            _ => Some(self.path(&path)?),
        };
        let mut written = WrittenCall {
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
        if null_treatment.is_some() && !ignores_nulls {
            return Err(
                Error::syntax("RESPECT NULLS is only for window functions").at(place_of(name))
            );
        }
        if ignores_nulls || WINDOWS.find(&name.value).is_some() {
            return Err(
                Error::syntax(format!("`{}` needs OVER (…) here", name.value)).at(place_of(name))
            );
        }
        let found =
            if path.is_empty() { found } else { found.or_else(|| self.macro_named(&[name])) };
        if let Some(expr) = self.expanding_call(call, found, &mut written)? {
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
        found: Option<Macro>,
        written: &mut WrittenCall,
    ) -> Result<Option<Expr>> {
        let name = written.name;
        let args = written.args;
        if written.has_modifiers() {
            return Ok(None);
        }
        if let Some(found) = found {
            return match self.expand(name, found, written.receiver.take(), args)? {
                Expanded::Value(value) => Ok(Some(value)),
                Expanded::Table(_) => Err(Error::types(format!(
                    "the macro `{name}` gives a table, so it goes in FROM"
                ))
                .at(place_of(name))),
            };
        }
        if written.receiver.is_some() {
            return Ok(None);
        }
        match name.value.to_ascii_lowercase().as_str() {
            "columns" => self.current_column(call, args).map(Some),
            "alias" if let [FunctionArg::Unnamed(FunctionArgExpr::Expr(value))] = args => {
                let bound = self.expr(value)?;
                let own = bound.as_column().map(|column| column.name.to_string());
                let name = own.unwrap_or_else(|| column_name(value, &bound, &[]));
                Ok(Some(Expr::literal(name.as_str(), Type::Varchar)))
            }
            "unnest" => {
                let Unnested { value, flattening } = self.unnested(args)?;
                if flattening.depth > 0 && matches!(value.ty, Type::Struct(_)) {
                    let message = "the UNNEST of a struct must be a whole item of the select list";
                    return Err(Error::syntax(message));
                }
                Ok(Some(value.at(place_of(name))))
            }
            _ => Ok(None),
        }
    }

    fn scalar(&mut self, mut written: WrittenCall) -> Result<Expr> {
        let name = written.name.value.to_ascii_lowercase();
        let span = place_of(written.name);
        let lambda = lambda_kind(&name);
        let function = SCALARS.find(&name);
        let custom = self.context.names.scalar_named(&name);
        let is_known = function.is_some()
            || custom.is_some()
            || lambda.is_some()
            || SPECIAL_FORMS.contains(&name.as_str())
            || self.session_name(&name).is_some()
            || self.macro_named(&[written.name]).is_some();
        if !is_known {
            return Err(Error::name(format!("no function named `{}`", written.name.value))
                .at(span)
                .suggesting(&name, listing::names(false))
                .with_hint(dialect_hints::for_function(&name)));
        }
        if written.has_modifiers() {
            return Err(Error::syntax(format!(
                "`{name}` is not an aggregate, so it takes no DISTINCT, ORDER BY or FILTER"
            ))
            .at(span));
        }
        if let Some(kind) = lambda {
            return self.lambda_call(kind, written.name, written.receiver, written.args);
        }
        let takes_names = function.map_or(name == "struct_update", |function| function.takes_names);
        let args = self.arguments(&mut written, takes_names)?;
        match function {
            _ if name == "random"
                && args.is_empty()
                && let Some(seeded) = self.seeded_random() =>
            {
                Ok(seeded)
            }
            Some(_) => self.call_with_names(&name, args, span),
            None if let Some(custom) = custom => self.custom_call(custom, args, span),
            None if name == "struct_update" => self.struct_update(args, span),
            None => {
                let values = args.into_iter().map(|arg| arg.value).collect();
                Ok(self.special_form(&name, values, span)?.at(span))
            }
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
                self.case(vec![CaseArm { when: test.take(), then: then.take() }], otherwise.take())
            }
            ("nullif", [value, unwanted]) => sharing(value.take(), |value| {
                let is_unwanted = self.compare(Comparison::Eq, value.clone(), unwanted.take())?;
                Ok(Expr::null(value.ty.clone()).when(is_unwanted, value))
            }),
            ("try", [value]) => {
                let ty = value.ty.clone();
                Ok(Expr::new(ExprKind::Try, args, ty))
            }
            // The result has a bit for each key.
            ("grouping" | "grouping_id", keys @ [_, ..]) if keys.len() < 64 => {
                self.of_its_own_query(Expr::new(ExprKind::Grouping, args, Type::BigInt).at(span))
            }
            ("getvariable", [name]) if name.ty == Type::Varchar => {
                let name = self.constant(name, "getvariable")?;
                let value = name.get(0).and_then(|name| self.context.names.variable(name));
                Ok(value.unwrap_or_else(|| Expr::null(Type::Null)))
            }
            ("nextval" | "currval", [sequence]) | ("setval", [sequence, _] | [sequence, _, _])
                if matches!(sequence.ty, Type::Varchar | Type::Null) =>
            {
                self.sequence_call(name, args).map_err(|error| error.at(span))
            }
            (_, []) if let Some(value) = self.session_name(name) => Ok(value),
            ("from_json" | "json_transform", [json, structure]) => {
                from_json(json.take(), structure, OnFailure::Null)
            }
            ("from_json_strict" | "json_transform_strict", [json, structure]) => {
                from_json(json.take(), structure, OnFailure::Error)
            }
            ("current_setting", [name]) if name.ty == Type::Varchar => self.current_setting(name),
            ("setseed", [seed]) if converts(&seed.ty, &Type::Double) => self.setseed(seed.take()),
            ("cast_to_type", [value, like]) => cast(value.take(), &like.ty, OnFailure::Error, span),
            ("can_cast_implicitly", [value, like]) => {
                Ok(Expr::boolean(converts(&value.ty, &like.ty)))
            }
            ("date", [value]) => cast(value.take(), &Type::Date, OnFailure::Error, span),
            ("unnest", [list]) => unnest(list.take()),
            _ => {
                let given = counted(args.len(), "argument");
                Err(Error::types(format!("`{name}` cannot take {given}")).at(span))
            }
        }
    }
}
