//! Tells the forms of expression apart, and binds casts, CASE, literals of lists and structs, and
//! the calls that are written with words.
//!
//! A column's parts are reached by `access`, and a value is written as a `literal` or an
//! `interval`. An `operator`, a `predicate` or a `call` with its `arguments` picks its overload and
//! casts through `typing`, and `types` knows the names of types. `aggregate`, `window`, `lambda`,
//! `subquery` and `unnest` bind the calls that are more than a function, and `window_forms` and
//! `session_calls` a few odd ones. `collation` sees to text under COLLATE, `many_keys` types the
//! members of wide JSON objects, and `naming` names a result.

pub(super) mod access;
pub(super) mod aggregate;
pub(super) mod arguments;
pub(super) mod call;
pub(super) mod collation;
pub(super) mod interval;
pub(super) mod lambda;
pub(crate) mod literal;
pub(super) mod many_keys;
pub(super) mod naming;
pub(super) mod operator;
pub(super) mod predicate;
mod session_calls;
pub(super) mod subquery;
pub(super) mod types;
pub(super) mod typing;
pub(super) mod unnest;
pub(super) mod window;
mod window_forms;

use sqlparser::ast::{self, CastKind, TrimWhereField};

use self::arguments::Argument;
use self::collation::{collated_type, keeping_collation};
use self::literal::{integer, text};
use self::operator::negated_if;
use self::typing::{CaseArm, cast, condition, sharing};
use super::{Binder, place, place_of, refuse_syntax};
use crate::data::{Comparison, Type};
use crate::functions::cast::OnFailure;
use crate::plan::{Expr, ExprKind, SubqueryKind};
use crate::{Error, Result};

pub(super) fn trim_function(side: Option<TrimWhereField>) -> &'static str {
    match side {
        Some(TrimWhereField::Leading) => "ltrim",
        Some(TrimWhereField::Trailing) => "rtrim",
        Some(TrimWhereField::Both) | None => "trim",
    }
}

impl Binder<'_> {
    pub(super) fn expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let bind = |binder: &mut Self| binder.nested(|binder| binder.any_expr(expr));
        self.once_if_grouped_by(expr, bind).map_err(|error| match error.span() {
            Some(_) => error,
            // Finding the place walks the whole expression, so only the innermost level does.
            None => error.at(place(expr)),
        })
    }

    pub(super) fn exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn condition(&mut self, expr: &ast::Expr) -> Result<Expr> {
        condition(self.expr(expr)?)
    }

    fn any_expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        use ast::Expr as E;
        match expr {
            E::Identifier(name) => self.path(&[name]),
            E::CompoundIdentifier(path) => self.path(&path.iter().collect::<Vec<_>>()),
            E::CompoundFieldAccess { root, access_chain } => self.accesses(root, access_chain),
            E::Value(value) => self.value(value, false),
            E::Nested(inner) => self.expr(inner),
            E::BinaryOp { .. } => self.chain(expr),
            E::UnaryOp { op, expr: operand } => self.unary(*op, operand),
            E::Function(call) => self.function(call, None),
            E::Cast { kind, expr: operand, data_type, format: None } => {
                self.written_cast(kind, operand, data_type).map(keeping_collation)
            }
            E::TypedString(typed) => {
                let value = self.value(&typed.value, false)?;
                cast(
                    value,
                    &self.bind_type(&typed.data_type)?,
                    OnFailure::Error,
                    place(&typed.value),
                )
            }
            E::Interval(interval) => self.interval(interval),
            E::Case { operand, conditions, else_result, .. } => {
                self.case_syntax(operand.as_deref(), conditions, else_result.as_deref())
            }
            E::Array(list) => {
                let mut elements = Vec::new();
                for written in &list.elem {
                    match self.unpacked(written)? {
                        Some(columns) => elements.extend(columns),
                        None => elements.push(self.expr(written)?),
                    }
                }
                self.call("list_value", elements, None)
            }
            E::Tuple(items) => self.call_on("row", items),
            E::Lambda(_) => Err(Error::syntax(
                "only `list_transform`, `list_filter` and `list_reduce` take a lambda",
            )),
            E::Map(map) => {
                let keys = self.call_on("list_value", map.entries.iter().map(|e| &*e.key))?;
                let values = self.call_on("list_value", map.entries.iter().map(|e| &*e.value))?;
                self.call("map", vec![keys, values], None)
            }
            E::Dictionary(fields) => {
                let bind = |field: &ast::DictionaryField| {
                    Ok(Argument { name: field.key.value.clone(), value: self.expr(&field.value)? })
                };
                let named = fields.iter().map(bind).collect::<Result<_>>()?;
                let span = fields.first().and_then(|field| place_of(&field.key));
                self.call_with_names("struct_pack", named, span)
            }
            E::Subquery(query) => {
                self.subquery(query, SubqueryKind::Scalar, |_, mut columns| match columns.len() {
                    1 => Ok(columns.pop()),
                    count => Err(Error::types(format!(
                        "a subquery used as a value must give one column, not {count}"
                    ))),
                })
            }
            E::Exists { subquery, negated } => {
                let exists = self.subquery(subquery, SubqueryKind::Exists, |_, _| Ok(None))?;
                Ok(negated_if(*negated, exists))
            }
            _ => self.predicate(expr),
        }
    }

    fn written_cast(
        &mut self,
        kind: &CastKind,
        operand: &ast::Expr,
        data_type: &ast::DataType,
    ) -> Result<Expr> {
        let on_failure = match kind {
            CastKind::TryCast | CastKind::SafeCast => OnFailure::Null,
            _ => OnFailure::Error,
        };
        let operand = self.expr(operand)?;
        let span = operand.span;
        let ty = self.bind_type(data_type)?;
        // On a column whose type is in doubt, a cast that changes no value is kept: it says that
        // the text is meant as text.
        if operand.ty == ty && self.unsettled.of(&operand).is_some() {
            return Ok(Expr::new(ExprKind::Cast(OnFailure::Null), vec![operand], ty).at(span));
        }
        cast(operand, &ty, on_failure, span)
    }

    /// The functions whose arguments are separated by words, as in `EXTRACT(year FROM d)`.
    pub(super) fn worded_call(&mut self, expr: &ast::Expr) -> Result<Expr> {
        use ast::CeilFloorKind::DateTimeField as To;
        use ast::DateTimeField::{Custom, NoDateTime};
        use ast::Expr as E;
        match expr {
            E::Extract { field, expr: value, .. } => {
                let part =
                    if let Custom(name) = field { name.value.clone() } else { field.to_string() };
                let value = self.expr(value)?;
                self.call("date_part", vec![text(&part), value], None)
            }
            E::AtTimeZone { timestamp, time_zone } => {
                self.call_on("timezone", [&**time_zone, timestamp])
            }
            E::Ceil { expr: value, field: To(NoDateTime) } => self.call_on("ceil", [&**value]),
            E::Floor { expr: value, field: To(NoDateTime) } => self.call_on("floor", [&**value]),
            E::Position { expr: needle, r#in: haystack } => {
                self.call_on("strpos", [&**haystack, needle])
            }
            E::Substring { expr: value, substring_from, substring_for, .. } => {
                let start =
                    substring_from.as_deref().map_or(Ok(integer(1)), |start| self.expr(start))?;
                let mut args =
                    self.exprs([&**value].into_iter().chain(substring_for.as_deref()))?;
                args.insert(1, start);
                self.call("substring", args, None)
            }
            E::Trim { trim_where, trim_what, expr: value, trim_characters } => {
                let characters =
                    trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                self.call_on(trim_function(*trim_where), [&**value].into_iter().chain(characters))
            }
            E::Overlay { expr: value, overlay_what, overlay_from, overlay_for } => {
                let args = [&**value, overlay_what, overlay_from];
                self.call_on("overlay", args.into_iter().chain(overlay_for.as_deref()))
            }
            E::Collate { expr: value, collation } => {
                let value = self.expr(value)?;
                let ty = collated_type(&value.ty, collation)?;
                Ok(value.cast(&ty))
            }
            other => Err(refuse_syntax(other)),
        }
    }

    /// Binds `args`, and calls the scalar function `name` on them.
    pub(super) fn call_on<'e>(
        &mut self,
        name: &str,
        args: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Result<Expr> {
        let args = self.exprs(args)?;
        self.call(name, args, None)
    }

    fn case_syntax(
        &mut self,
        operand: Option<&ast::Expr>,
        arms: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let operand = self.exprs(operand)?.pop();
        let bind = |arm: &ast::CaseWhen| {
            Ok(CaseArm { when: self.expr(&arm.condition)?, then: self.expr(&arm.result)? })
        };
        let arms: Vec<CaseArm> = arms.iter().map(bind).collect::<Result<_>>()?;
        let otherwise = self.exprs(otherwise)?.pop().unwrap_or_else(|| Expr::null(Type::Null));
        let Some(operand) = operand else { return self.case(arms, otherwise) };
        sharing(operand, |operand| {
            let compared = |CaseArm { when, then }| {
                Ok(CaseArm { when: self.compare(Comparison::Eq, operand.clone(), when)?, then })
            };
            self.case(arms.into_iter().map(compared).collect::<Result<_>>()?, otherwise)
        })
    }
}
