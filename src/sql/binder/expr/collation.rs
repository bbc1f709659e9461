//! COLLATE, and the calls of functions on text that has a collation. Comparing, ordering and
//! grouping such text is left to `optimizer::collate`.

use sqlparser::ast;

use super::arguments::Argument;
use crate::data::{Collation, Foreign, Type};
use crate::functions::Function;
use crate::functions::aggregate::{AGGREGATES, Factory};
use crate::plan::{Expr, ExprKind};
use crate::sql::binder::{Binder, parts, place_of};
use crate::{Error, Result, Span};

/// The functions that look for one text in another, and give no part of either.
const SEARCHES: &[&str] = &[
    "contains",
    "ends_with",
    "ilike_escape",
    "like_escape",
    "starts_with",
    "strpos",
    "~~",
    "~~*",
    "~~~",
];

/// Those that would compare the text as it is held, and so are refused.
const COMPARISONS: &[&str] = &[
    "list_contains",
    "list_distinct",
    "list_grade_up",
    "list_has_all",
    "list_has_any",
    "list_intersect",
    "list_position",
    "list_reverse_sort",
    "list_sort",
    "list_unique",
    "struct_contains",
    "struct_position",
];

/// Those that put values together, each with its type as it is.
const CONSTRUCTORS: &[&str] = &["list_value", "row", "struct_pack"];

/// The collation under which the scalar function `name` takes its `args`, as a type.
pub(super) fn collation_of_call(name: &str, args: &[Argument]) -> Result<Option<Type>> {
    let types = || args.iter().map(|arg| &arg.value.ty);
    if !types().any(Type::holds_a_collation) || CONSTRUCTORS.contains(&name) {
        return Ok(None);
    }
    if COMPARISONS.contains(&name) || SEARCHES.contains(&name) && types().any(Type::is_nested) {
        return Err(Error::unsupported(format!("`{name}` of text with a collation")));
    }
    Ok(types().find(|ty| ty.collation().is_some()).cloned())
}

/// Text that is `cast` to VARCHAR is that already, and keeps its collation.
pub(in crate::sql::binder) fn keeping_collation(mut cast: Expr) -> Expr {
    let is_to_text = matches!(cast.kind, ExprKind::Cast(_)) && cast.ty == Type::Varchar;
    if is_to_text && cast.args[0].ty.collation().is_some() { cast.args.remove(0) } else { cast }
}

/// The type that a value of type `ty` has under the collation with this `name`.
pub(in crate::sql::binder) fn collated_type(ty: &Type, name: &ast::ObjectName) -> Result<Type> {
    if !matches!(ty.nearest(), Type::Varchar | Type::Null) {
        return Err(Error::types(format!("COLLATE is for text, and this is {ty}")));
    }
    let mut collation = Collation::default();
    for part in parts(name)? {
        match part.value.to_ascii_lowercase().as_str() {
            "nocase" => collation.ignores_case = true,
            "noaccent" => collation.ignores_accents = true,
            "binary" | "c" | "posix" => {}
            other => {
                let hint = "there are NOCASE, NOACCENT, NOCASE.NOACCENT and BINARY".to_owned();
                let refusal = Error::unsupported(format!("the collation `{other}`"));
                return Err(refusal.at(place_of(part)).with_hint(hint));
            }
        }
    }
    let is_plain = collation == Collation::default();
    Ok(if is_plain { Type::Varchar } else { Type::Foreign(Foreign::Collated(collation)) })
}

/// The aggregate to call in the place of `function`, with its `args` changed to suit.
pub(super) fn collated_aggregate(
    function: &'static Function<Factory>,
    args: &mut Vec<Argument>,
    is_distinct: bool,
) -> Result<&'static Function<Factory>> {
    if !args.iter().any(|arg| arg.value.ty.holds_a_collation()) {
        return Ok(function);
    }
    match (function.name, args.as_mut_slice()) {
        ("count" | "approx_count_distinct", [only]) => only.value.collate()?,
        (name @ ("min" | "max"), [value, ..]) => {
            let mut key = value.value.clone();
            key.collate()?;
            args.insert(1, Argument::positional(key));
            return Ok(AGGREGATES.find(&format!("arg_{name}")).unwrap_or(function));
        }
        (name, [_, key, ..]) if name.starts_with("arg_") => key.value.collate()?,
        (name, _) if is_distinct => {
            return Err(Error::unsupported(format!(
                "DISTINCT in `{name}` of text with a collation"
            )));
        }
        _ => {}
    }
    Ok(function)
}

impl Binder<'_> {
    /// A call of the scalar function `name`, of whose `args` some have the type `collated`. Text
    /// that it gives has that type too.
    pub(super) fn collated_call(
        &self,
        name: &str,
        mut args: Vec<Argument>,
        collated: Type,
        span: Option<Span>,
    ) -> Result<Expr> {
        let is_a_search = SEARCHES.contains(&name);
        // The third argument of a search is its escape character.
        for (place, Argument { value, .. }) in args.iter_mut().enumerate() {
            if is_a_search && place < 2 && value.ty.nearest() == Type::Varchar {
                *value = value.take().cast(&collated);
                value.collate()?;
            } else if value.ty.collation().is_some() {
                *value = value.take().cast(&Type::Varchar);
            }
        }
        let result = self.call_with_names(name, args, span)?;
        Ok(if result.ty == Type::Varchar { result.cast(&collated) } else { result })
    }
}
