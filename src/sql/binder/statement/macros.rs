//! CREATE MACRO. A call binds its arguments where it stands, then binds the macro's body with each
//! parameter standing for its argument.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, MacroDefinition};

use super::command::{Command, Edit};
use crate::data::{Type, same_name};
use crate::plan::Expr;
use crate::sql::Statement;
use crate::sql::binder::expr::lambda::moved_inside;
use crate::sql::binder::names::{Home, reference_of};
use crate::sql::binder::scope::NameIndex;
use crate::sql::binder::{Binder, BoundQuery, place_of, refuse_syntax};
use crate::sql::objects::{Named, Namespace, Object, Stored};
use crate::sql::parser::definition::{Creation, Kind};
use crate::sql::parser::{IF_NEW_MARK, is_marked, parse_stored};
use crate::{Error, ErrorKind, Result};

/// A macro that calls itself never ends, and each call can double the work.
pub(in crate::sql::binder) const MAX_EXPANSIONS: usize = 10_000;
const MAX_MACRO_DEPTH: usize = 64;

/// The parameters of the macros being expanded, innermost last.
pub(in crate::sql::binder) type Parameters = Vec<Vec<(String, Expr)>>;

pub(in crate::sql::binder) struct Macro {
    stored: Stored,
    /// A built-in one has none.
    home: Option<Home>,
}

pub(in crate::sql::binder) enum Expanded {
    Value(Expr),
    Table(BoundQuery),
}

/// The functions that are macros: each one's name, and the rest of its definition.
const BUILT_IN: &[(&str, &str)] = &[
    (
        "generate_subscripts",
        "(list, dimension) AS unnest(generate_series(1, array_length(list, dimension)))",
    ),
    ("regexp_split_to_table", "(text, pattern) AS unnest(string_split_regex(text, pattern))"),
    ("json_group_array", "(element) AS to_json(list(element))"),
    (
        "json_group_object",
        "(k, v) AS ('{' || string_agg((json_object(k::VARCHAR, v)::VARCHAR)[2:-2], ',') \
         || '}')::JSON",
    ),
    (
        "json_each",
        "(document, path := '$') AS TABLE \
         SELECT unnest(json_children(document, path), max_depth := 2)",
    ),
    (
        "json_tree",
        "(document, path := '$') AS TABLE \
         SELECT unnest(json_descendants(document, path), max_depth := 2)",
    ),
];

pub(super) fn creation(
    mut name: ast::ObjectName,
    or_replace: bool,
    is_temporary: bool,
) -> Creation {
    let if_not_exists = is_marked(&name, IF_NEW_MARK);
    if if_not_exists {
        name.0.remove(0);
    }
    Creation { name, or_replace, if_not_exists, is_temporary }
}

impl Binder<'_> {
    pub(super) fn create_macro(
        &mut self,
        creation: &Creation,
        parameters: &[ast::MacroArg],
        definition: &MacroDefinition,
        written: &Statement,
    ) -> Result<Command> {
        let Some(name) = self.new_name(Kind::Macro, creation)? else {
            return Ok(Command::Define(Vec::new()));
        };
        let stored = self.stored(&name, written)?;
        self.home = Some(Home { name: name.clone(), anchor: stored.anchor.clone() });
        self.check_macro(parameters, definition)?;
        Ok(Command::Define(vec![Edit::Create(Named { name, object: Object::Macro(stored) })]))
    }

    /// A user's macro comes before a built-in one.
    pub(in crate::sql::binder) fn macro_named(&self, path: &[&ast::Ident]) -> Option<Macro> {
        if let Some(Named { name, object: Object::Macro(stored) }) =
            self.find(Namespace::Macro, &reference_of(path)?)
        {
            self.context.names.will_expand(&name, &stored);
            return Some(Macro {
                home: Some(Home { name, anchor: stored.anchor.clone() }),
                stored,
            });
        }
        let [wanted] = path else { return None };
        let (name, rest) = BUILT_IN.iter().find(|(known, _)| same_name(known, &wanted.value))?;
        Some(Macro { stored: Stored::new(&format!("CREATE MACRO {name}{rest}")), home: None })
    }

    pub(in crate::sql::binder) fn macro_parameter(&self, name: &ast::Ident) -> Option<Expr> {
        self.macros
            .last()?
            .iter()
            .find(|(parameter, _)| same_name(parameter, &name.value))
            .map(|(_, value)| moved_inside(value.clone(), self.lambdas.len()))
    }

    pub(in crate::sql::binder) fn expand(
        &mut self,
        name: &ast::Ident,
        Macro { stored, home }: Macro,
        receiver: Option<Expr>,
        args: &[FunctionArg],
    ) -> Result<Expanded> {
        let ast::Statement::CreateMacro { args: parameters, definition, .. } =
            parse_stored(&stored.sql)?
        else {
            return Err(Error::internal("a macro is not defined by CREATE MACRO"));
        };
        self.expansions += 1;
        if self.expansions > MAX_EXPANSIONS || self.macros.len() == MAX_MACRO_DEPTH {
            return Err(Error::limit(format!(
                "the macro `{name}` is expanded too often: at most 10,000 times, and 64 deep"
            ))
            .at(place_of(name)));
        }
        let values = self
            .macro_arguments(name, &parameters.unwrap_or_default(), receiver, args)
            .map_err(|error| error.at(place_of(name)))?;
        let callers_home = std::mem::replace(&mut self.home, home);
        let body = self.macro_body(values, &definition);
        self.home = callers_home;
        body.map_err(|error| error.at(place_of(name)))
    }

    fn macro_arguments(
        &mut self,
        name: &ast::Ident,
        parameters: &[ast::MacroArg],
        receiver: Option<Expr>,
        args: &[FunctionArg],
    ) -> Result<Vec<(String, Expr)>> {
        let mismatch = || {
            let names: Vec<String> = parameters.iter().map(ToString::to_string).collect();
            Error::types(format!(
                "the arguments do not fit the macro `{name}({})`",
                names.join(", ")
            ))
        };
        let mut values: Vec<Option<Expr>> = vec![None; parameters.len()];
        let mut given: Vec<(Option<&ast::Ident>, Expr)> =
            receiver.map(|receiver| (None, receiver)).into_iter().collect();
        for arg in args {
            given.push(match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => (None, self.expr(value)?),
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
                    (Some(name), self.expr(value)?)
                }
                other => return Err(refuse_syntax(other)),
            });
        }
        for (index, (name, value)) in given.into_iter().enumerate() {
            let at = name.map_or(Some(index), |name| {
                parameters
                    .iter()
                    .position(|parameter| same_name(&parameter.name.value, &name.value))
            });
            *at.and_then(|at| values.get_mut(at))
                .filter(|slot| slot.is_none())
                .ok_or_else(mismatch)? = Some(self.copies.admit(value, "an argument of a macro")?);
        }
        let complete = |(parameter, value): (&ast::MacroArg, Option<Expr>)| match (
            value,
            &parameter.default_expr,
        ) {
            (Some(value), _) => Ok((parameter.name.value.clone(), value)),
            (None, Some(default)) => Ok((parameter.name.value.clone(), self.expr(default)?)),
            (None, None) => Err(mismatch()),
        };
        parameters.iter().zip(values).map(complete).collect()
    }

    fn macro_body(
        &mut self,
        values: Vec<(String, Expr)>,
        definition: &MacroDefinition,
    ) -> Result<Expanded> {
        self.macros.push(values);
        let callers_lambdas = std::mem::take(&mut self.lambdas);
        let body = match definition {
            MacroDefinition::Expr(body) => self.expr(body).map(Expanded::Value),
            MacroDefinition::Table(query) => self.query(query).map(Expanded::Table),
        };
        self.lambdas = callers_lambdas;
        self.macros.pop();
        body
    }

    /// Finds what is wrong with a new macro whatever its arguments will be.
    fn check_macro(
        &mut self,
        parameters: &[ast::MacroArg],
        definition: &MacroDefinition,
    ) -> Result<()> {
        let names = NameIndex::of(parameters.iter().map(|parameter| &*parameter.name.value));
        if let Some(twice) =
            parameters.iter().rfind(|parameter| names.positions(&parameter.name.value).len() > 1)
        {
            return Err(Error::name(format!("two parameters are named `{}`", twice.name.value))
                .at(place_of(&twice.name)));
        }
        let unknown = parameters
            .iter()
            .map(|parameter| (parameter.name.value.clone(), Expr::null(Type::Null)))
            .collect();
        match self.macro_body(unknown, definition) {
            Err(error) if matches!(error.kind(), ErrorKind::Name | ErrorKind::Syntax) => Err(error),
            _ => Ok(()),
        }
    }
}
