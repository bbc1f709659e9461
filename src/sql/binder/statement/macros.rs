//! CREATE MACRO. A call binds its arguments where it stands, then binds the macro's body with each
//! parameter standing for its argument.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use super::command::{Command, Edit};
use crate::data::{Type, same_name};
use crate::functions::cast::OnFailure;
use crate::plan::Expr;
use crate::sql::Statement;
use crate::sql::binder::expr::collation::keeping_collation;
use crate::sql::binder::expr::lambda::moved_inside;
use crate::sql::binder::expr::typing::cast;
use crate::sql::binder::names::{Home, reference_of};
use crate::sql::binder::scope::NameIndex;
use crate::sql::binder::{Binder, BoundQuery, place_of, refuse_syntax};
use crate::sql::built_in_macros::BUILT_IN_MACROS;
use crate::sql::objects::{Named, Namespace, Object, Stored};
use crate::sql::parser::definition::Kind;
use crate::sql::parser::macros::{Body, CreateMacro, Form, Parameter};
use crate::sql::parser::parse_macro;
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

/// An argument of a call, with the name of its parameter if it gives that.
type Given<'a> = (Option<&'a ast::Ident>, Expr);

/// What an argument costs a parameter with no type. Any implicit cast is cheaper.
const UNTYPED_COST: u32 = 1_000;

impl Binder<'_> {
    pub(super) fn create_macro(
        &mut self,
        create: &CreateMacro,
        written: &Statement,
    ) -> Result<Command> {
        let Some(name) = self.new_name(Kind::Macro, &create.creation)? else {
            return Ok(Command::Define(Vec::new()));
        };
        let stored = self.stored(&name, written)?;
        self.home = Some(Home { name: name.clone(), anchor: stored.anchor.clone() });
        let mut signatures = foldhash::HashSet::default();
        for form in &create.forms {
            if !signatures.insert(self.parameter_types(form)?) {
                return Err(Error::name(
                    "two forms of the macro have the same types of parameters",
                ));
            }
            self.check_macro(form)?;
        }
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
        let found = BUILT_IN_MACROS.iter().find(|known| same_name(known.name(), &wanted.value))?;
        let stored = Stored::new(&format!("CREATE MACRO {} AS {}", found.form, found.body));
        Some(Macro { stored, home: None })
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
        let CreateMacro { forms, .. } = parse_macro(&stored.sql)?;
        self.expansions += 1;
        if self.expansions > MAX_EXPANSIONS || self.macros.len() == MAX_MACRO_DEPTH {
            return Err(Error::limit(format!(
                "the macro `{name}` is expanded too often: at most 10,000 times, and 64 deep"
            ))
            .at(place_of(name)));
        }
        let given =
            self.macro_arguments(receiver, args).map_err(|error| error.at(place_of(name)))?;
        let callers_home = std::mem::replace(&mut self.home, home);
        let body = self.best_form(name, &forms, &given).and_then(|(form, places)| {
            let values = self.parameter_values(form, given, &places)?;
            self.macro_body(values, &form.body)
        });
        self.home = callers_home;
        body.map_err(|error| error.at(place_of(name)))
    }

    fn macro_arguments<'a>(
        &mut self,
        receiver: Option<Expr>,
        args: &'a [FunctionArg],
    ) -> Result<Vec<Given<'a>>> {
        let mut given = Vec::from_iter(receiver.map(|receiver| (None, receiver)));
        for arg in args {
            given.push(match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => (None, self.expr(value)?),
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
                    (Some(name), self.expr(value)?)
                }
                other => return Err(refuse_syntax(other)),
            });
        }
        Ok(given)
    }

    fn parameter_types(&self, form: &Form) -> Result<Vec<Option<Type>>> {
        let declared = |it: &Parameter| it.ty.as_ref().map(|ty| self.bind_type(ty)).transpose();
        form.parameters.iter().map(declared).collect()
    }

    /// The form whose casts cost least, and the position there of each argument's parameter.
    fn best_form<'a>(
        &self,
        name: &ast::Ident,
        forms: &'a [Form],
        given: &[Given],
    ) -> Result<(&'a Form, Vec<usize>)> {
        let mut fitting = Vec::new();
        for form in forms {
            let Some(places) = places_of(given, &form.parameters) else { continue };
            let types = self.parameter_types(form)?;
            let cost = |((_, value), place): (&Given, &usize)| match &types[*place] {
                Some(ty) => self.operand(&mut value.clone(), String::new()).cost_as(ty),
                None => Some(UNTYPED_COST),
            };
            let total: Option<u32> = given.iter().zip(&places).map(cost).sum();
            fitting.extend(total.map(|total| (total, form, places)));
        }
        let best = fitting.into_iter().min_by_key(|(total, ..)| *total);
        best.map(|(_, form, places)| (form, places)).ok_or_else(|| {
            let shown = |form: &Form| {
                let parameters = Vec::from_iter(form.parameters.iter().map(Parameter::to_string));
                format!("`{name}({})`", parameters.join(", "))
            };
            let forms = Vec::from_iter(forms.iter().map(shown)).join(" or ");
            Error::types(format!("the arguments do not fit the macro {forms}"))
        })
    }

    fn parameter_values(
        &mut self,
        form: &Form,
        given: Vec<Given>,
        places: &[usize],
    ) -> Result<Vec<(String, Expr)>> {
        let mut values = vec![None; form.parameters.len()];
        for ((_, value), &place) in given.into_iter().zip(places) {
            values[place] = Some(self.copies.admit(value, "an argument of a macro")?);
        }
        let types = self.parameter_types(form)?;
        let mut named = Vec::new();
        for ((parameter, value), ty) in form.parameters.iter().zip(values).zip(types) {
            let default = parameter.default.as_ref().filter(|_| value.is_none());
            let value = value.or(self.exprs(default)?.pop());
            let value = value.ok_or_else(|| Error::internal("a parameter has no value"))?;
            let value = match ty {
                Some(ty) => keeping_collation(cast(value, &ty, OnFailure::Error, None)?),
                None => value,
            };
            named.push((parameter.name.value.clone(), value));
        }
        Ok(named)
    }

    fn macro_body(&mut self, values: Vec<(String, Expr)>, body: &Body) -> Result<Expanded> {
        self.macros.push(values);
        let callers_lambdas = std::mem::take(&mut self.lambdas);
        let body = match body {
            Body::Value(body) => self.expr(body).map(Expanded::Value),
            Body::Table(query) => self.query(query).map(Expanded::Table),
        };
        self.lambdas = callers_lambdas;
        self.macros.pop();
        body
    }

    /// Finds what is wrong with a new macro whatever its arguments will be.
    fn check_macro(&mut self, Form { parameters, body }: &Form) -> Result<()> {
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
        match self.macro_body(unknown, body) {
            Err(error) if matches!(error.kind(), ErrorKind::Name | ErrorKind::Syntax) => Err(error),
            _ => Ok(()),
        }
    }
}

/// The position of each argument's parameter, if every parameter gets one value or has a default.
fn places_of(given: &[Given], parameters: &[Parameter]) -> Option<Vec<usize>> {
    let mut is_given = vec![false; parameters.len()];
    let mut places = Vec::new();
    for (index, (name, _)) in given.iter().enumerate() {
        let place = name.map_or(Some(index), |name| {
            parameters.iter().position(|parameter| same_name(&parameter.name.value, &name.value))
        })?;
        *is_given.get_mut(place).filter(|is_given| !**is_given)? = true;
        places.push(place);
    }
    let has_a_value = |(it, is_given): (&Parameter, bool)| is_given || it.default.is_some();
    parameters.iter().zip(is_given).all(has_a_value).then_some(places)
}
