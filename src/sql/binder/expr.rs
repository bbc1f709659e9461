//! Expressions: operators, tests, literals of lists and structs, and subqueries.

use sqlparser::ast::{
    self, AccessExpr, BinaryOperator as Op, CastKind, InTarget, Subscript, TrimWhereField,
    UnaryOperator,
};

use super::literal::{integer, text};
use super::types::bind_type;
use super::typing::{cast, condition, first_place, sharing};
use super::{Binder, MAX_LIST, place, place_of, refuse_syntax};
use crate::data::{Comparison, Type};
use crate::functions::cast::OnFailure;
use crate::plan::{Column, Expr, ExprKind, Subquery, SubqueryKind};
use crate::sql::parser::is_nothing;
use crate::{Error, Result, Span};

pub(super) fn comparison(op: &Op) -> Option<Comparison> {
    Some(match op {
        Op::Eq => Comparison::Eq,
        Op::NotEq => Comparison::NotEq,
        Op::Lt => Comparison::Lt,
        Op::LtEq => Comparison::LtEq,
        Op::Gt => Comparison::Gt,
        Op::GtEq => Comparison::GtEq,
        _ => return None,
    })
}

/// The options that `~` and its like give to `regexp_matches`, and whether they negate it.
pub(super) fn regex_operator(op: &Op) -> Option<(Option<&'static str>, bool)> {
    Some(match op {
        Op::PGRegexMatch => (None, false),
        Op::PGRegexNotMatch => (None, true),
        Op::PGRegexIMatch => (Some("i"), false),
        Op::PGRegexNotIMatch => (Some("i"), true),
        _ => return None,
    })
}

fn negated_if(is_negated: bool, expr: Expr) -> Expr {
    if is_negated { expr.negated() } else { expr }
}

impl Binder<'_> {
    pub(super) fn expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        self.once_if_grouped_by(expr, |binder| binder.nested(|binder| binder.any_expr(expr)))
            .map_err(|error| match error.span() {
                Some(_) => error,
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
                let on_failure = if matches!(kind, CastKind::TryCast | CastKind::SafeCast) {
                    OnFailure::Null
                } else {
                    OnFailure::Error
                };
                let operand = self.expr(operand)?;
                let span = operand.span;
                cast(operand, &bind_type(data_type)?, on_failure, span)
            }
            E::TypedString(typed) => cast(
                self.value(&typed.value, false)?,
                &bind_type(&typed.data_type)?,
                OnFailure::Error,
                place(&typed.value),
            ),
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
                let named = fields
                    .iter()
                    .map(|field| Ok((field.key.value.clone(), self.expr(&field.value)?)))
                    .collect::<Result<_>>()?;
                self.call_with_names(
                    "struct_pack",
                    named,
                    fields.first().and_then(|field| place_of(&field.key)),
                )
            }
            E::Subquery(query) => {
                self.subquery(query, SubqueryKind::Scalar, |_, mut columns| match columns.len() {
                    1 => Ok(columns.pop()),
                    count => Err(Error::types(format!(
                        "a subquery used as a value must give one column, not {count}"
                    ))),
                })
            }
            E::Exists { subquery, negated } => Ok(negated_if(
                *negated,
                self.subquery(subquery, SubqueryKind::Exists, |_, _| Ok(None))?,
            )),
            _ => self.test(expr),
        }
    }

    /// The forms that ask a question of a value.
    fn test(&mut self, expr: &ast::Expr) -> Result<Expr> {
        use ast::Expr as E;
        let mut is =
            |operand, op, truth| Ok(self.condition(operand)?.compare(op, Expr::boolean(truth)));
        match expr {
            E::IsTrue(operand) => is(operand, Comparison::NotDistinct, true),
            E::IsNotTrue(operand) => is(operand, Comparison::Distinct, true),
            E::IsFalse(operand) => is(operand, Comparison::NotDistinct, false),
            E::IsNotFalse(operand) => is(operand, Comparison::Distinct, false),
            E::IsNull(operand) | E::IsUnknown(operand) => Ok(self.expr(operand)?.null_test()),
            E::IsNotNull(operand) | E::IsNotUnknown(operand) => {
                Ok(self.expr(operand)?.null_test().negated())
            }
            E::IsDistinctFrom(left, right) | E::IsNotDistinctFrom(left, right) => {
                let op = if matches!(expr, E::IsDistinctFrom(..)) {
                    Comparison::Distinct
                } else {
                    Comparison::NotDistinct
                };
                let (left, right) = (self.expr(left)?, self.expr(right)?);
                self.compare(op, left, right)
            }
            E::Between { expr: value, negated, low, high } => {
                let operands = self.exprs([&**value, low, high])?;
                let mut operands = self.comparable(Comparison::LtEq, operands)?;
                let between = sharing(operands[0].take(), |value| {
                    let (low, high) = (operands[1].take(), operands[2].take());
                    Ok(Expr::all(vec![
                        value.clone().compare(Comparison::GtEq, low),
                        value.compare(Comparison::LtEq, high),
                    ]))
                });
                Ok(negated_if(*negated, between?))
            }
            E::In { expr: value, target: InTarget::List(items), negated, global: false } => {
                if items.len() > MAX_LIST {
                    return Err(Error::limit("an IN list can have at most 100,000 items")
                        .at(place(&**value)));
                }
                if items.is_empty() {
                    let unknown = self.expr(value)?.null_test();
                    return Ok(Expr::null(Type::Boolean).when(unknown, Expr::boolean(*negated)));
                }
                let operands = self.exprs([&**value].into_iter().chain(items))?;
                Ok(negated_if(
                    *negated,
                    Expr::new(
                        ExprKind::InList,
                        self.comparable(Comparison::Eq, operands)?,
                        Type::Boolean,
                    ),
                ))
            }
            E::In { expr: value, target: InTarget::Subquery(query), negated, global: false } => {
                Ok(negated_if(*negated, self.any_row(value, Comparison::Eq, query)?))
            }
            E::AnyOp { left, compare_op, right, .. } | E::AllOp { left, compare_op, right } => {
                let (op, is_all) = (
                    comparison(compare_op).ok_or_else(|| refuse_syntax(expr))?,
                    matches!(expr, E::AllOp { .. }),
                );
                // All rows pass if none fails.
                let op = if is_all { op.negated() } else { op };
                let any = match &**right {
                    E::Subquery(query) => self.any_row(left, op, query)?,
                    list => self.any_element(left, op, list)?,
                };
                Ok(negated_if(is_all, any))
            }
            E::Like { negated, any: false, expr: value, pattern, escape_char }
            | E::ILike { negated, any: false, expr: value, pattern, escape_char } => {
                let names = if matches!(expr, E::Like { .. }) {
                    ["~~", "like_escape"]
                } else {
                    ["~~*", "ilike_escape"]
                };
                let operands = [&**value, pattern].into_iter().chain(escape_char.as_deref());
                Ok(negated_if(
                    *negated,
                    self.call_on(names[usize::from(escape_char.is_some())], operands)?,
                ))
            }
            E::SimilarTo { negated, expr: value, pattern, escape_char: None } => {
                Ok(negated_if(*negated, self.call_on("regexp_full_match", [&**value, pattern])?))
            }
            _ => self.worded_call(expr),
        }
    }

    /// The functions whose arguments are separated by words.
    fn worded_call(&mut self, expr: &ast::Expr) -> Result<Expr> {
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
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    Some(TrimWhereField::Both) | None => "trim",
                };
                self.call_on(
                    name,
                    [&**value]
                        .into_iter()
                        .chain(trim_what.as_deref())
                        .chain(trim_characters.iter().flatten()),
                )
            }
            E::Overlay { expr: value, overlay_what, overlay_from, overlay_for } => self.call_on(
                "overlay",
                [&**value, overlay_what, overlay_from].into_iter().chain(overlay_for.as_deref()),
            ),
            E::Collate { .. } => Err(Error::unsupported("COLLATE")),
            other => Err(refuse_syntax(other)),
        }
    }

    fn call_on<'e>(
        &mut self,
        name: &str,
        args: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Result<Expr> {
        let args = self.exprs(args)?;
        self.call(name, args, None)
    }

    pub(super) fn path(&mut self, path: &[&ast::Ident]) -> Result<Expr> {
        let (root, used) = self
            .lambda_parameter(path[0])
            .map_or_else(|| self.resolve(path), |parameter| Ok((parameter, 1)))
            .or_else(|error| self.bare_call(path).ok_or(error)?.map(|call| (call, 1)))?;
        path[used..].iter().try_fold(root, |value, name| self.field(value, name))
    }

    fn field(&self, value: Expr, name: &ast::Ident) -> Result<Expr> {
        let function = if matches!(value.ty, Type::Map(..) | Type::Json) {
            "array_extract"
        } else {
            "struct_extract"
        };
        self.call(function, vec![value, text(&name.value)], place_of(name))
    }

    /// Packs the fields of the first argument again, with those that the others name replaced or added.
    pub(super) fn struct_update(
        &self,
        args: Vec<(String, Expr)>,
        span: Option<Span>,
    ) -> Result<Expr> {
        let mut given = args.into_iter();
        let old = given.next().map_or(Expr::null(Type::Null), |(_, old)| old);
        let Type::Struct(fields) = old.ty.clone() else {
            return Err(Error::types("`struct_update` needs a struct first").at(span));
        };
        let mut given: Vec<_> = given.collect();
        // A large struct is computed once, so nested updates do not multiply.
        sharing(old, |old| {
            let mut packed = Vec::new();
            for field in fields.iter() {
                packed.push(
                    match given
                        .iter()
                        .position(|(name, _)| crate::data::same_name(name, &field.name))
                    {
                        Some(at) => given.remove(at),
                        None => (
                            field.name.clone(),
                            self.call(
                                "struct_extract",
                                vec![old.clone(), text(&field.name)],
                                span,
                            )?,
                        ),
                    },
                );
            }
            packed.append(&mut given);
            self.call_with_names("struct_pack", packed, span)
        })
    }

    /// `a.b[1].c`, and `x.upper()`.
    fn accesses(&mut self, root: &ast::Expr, chain: &[AccessExpr]) -> Result<Expr> {
        let mut path = Vec::new();
        if let ast::Expr::Identifier(first) = root {
            let names = chain.iter().map_while(|access| {
                if let AccessExpr::Dot(ast::Expr::Identifier(name)) = access {
                    Some(name)
                } else {
                    None
                }
            });
            path.extend([first].into_iter().chain(names));
        }
        let mut value = if path.is_empty() { self.expr(root)? } else { self.path(&path)? };
        for access in &chain[path.len().saturating_sub(1)..] {
            value = match access {
                AccessExpr::Dot(ast::Expr::Identifier(name)) => self.field(value, name)?,
                AccessExpr::Dot(ast::Expr::Function(call)) => self.function(call, Some(value))?,
                AccessExpr::Dot(other) => return Err(refuse_syntax(other)),
                AccessExpr::Subscript(Subscript::Index { index }) => {
                    let index = self.expr(index)?;
                    self.call("array_extract", vec![value, index], None)?
                }
                AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, stride }) => {
                    let step = self.exprs(stride)?;
                    let is_negative = |step: &Expr| {
                        step.ty == Type::Integer
                            && step
                                .as_literal()
                                .and_then(|value| value.get(0))
                                .is_some_and(i64::is_negative)
                    };
                    let is_backward = step.iter().any(is_negative);
                    let mut bound =
                        |written: &Option<ast::Expr>, end: i64| {
                            written.as_ref().filter(|bound| !is_nothing(bound)).map_or(
                                Ok(integer(if is_backward { -end } else { end })),
                                |bound| self.expr(bound),
                            )
                        };
                    let args = [value, bound(lower_bound, 1)?, bound(upper_bound, -1)?];
                    self.call("array_slice", args.into_iter().chain(step).collect(), None)?
                }
            };
        }
        Ok(value)
    }

    fn unary(&mut self, op: UnaryOperator, operand: &ast::Expr) -> Result<Expr> {
        match (op, operand) {
            (UnaryOperator::Minus, ast::Expr::Value(value))
                if matches!(value.value, ast::Value::Number(..)) =>
            {
                self.value(value, true)
            }
            (UnaryOperator::Not, _) => Ok(self.condition(operand)?.negated()),
            (UnaryOperator::PGPostfixFactorial, _) => self.call_on("factorial", [operand]),
            _ => self.call_on(&op.to_string(), [operand]),
        }
    }

    /// Walks down the left side of `a + b + c …` in a loop, so its length is no nesting.
    fn chain(&mut self, mut first: &ast::Expr) -> Result<Expr> {
        let mut links = Vec::new();
        while let ast::Expr::BinaryOp { left, op, right } = first {
            links.push((op, right));
            first = left;
        }
        let mut value = self.expr(first)?;
        for (op, right) in links.into_iter().rev() {
            let right = self.expr(right)?;
            value = self.binary(op, value, right)?;
        }
        Ok(value)
    }

    fn binary(&self, op: &Op, left: Expr, right: Expr) -> Result<Expr> {
        if let Some(op) = comparison(op) {
            return self.compare(op, left, right);
        }
        let (name, is_negated) = match op {
            Op::And | Op::Or => {
                let kind = if *op == Op::And { ExprKind::And } else { ExprKind::Or };
                let (mut left, right) = (condition(left)?, condition(right)?);
                if left.kind != kind {
                    return Ok(Expr::new(kind, vec![left, right], Type::Boolean));
                }
                left.args.push(right);
                return Ok(left);
            }
            Op::Custom(words) if words.ends_with("IN") => {
                return Ok(negated_if(
                    words != "IN",
                    self.call("contains", vec![right, left], None)?,
                ));
            }
            Op::Custom(symbol) if symbol == "**" => ("^".to_owned(), false),
            _ if let Some((options, is_negated)) = regex_operator(op) => {
                let args = [left, right].into_iter().chain(options.map(text)).collect();
                return Ok(negated_if(is_negated, self.call("regexp_matches", args, None)?));
            }
            Op::PGNotLikeMatch => ("~~".to_owned(), true),
            Op::PGNotILikeMatch => ("~~*".to_owned(), true),
            other => (other.to_string(), false),
        };
        Ok(negated_if(is_negated, self.call(&name, vec![left, right], None)?))
    }

    fn case_syntax(
        &mut self,
        operand: Option<&ast::Expr>,
        arms: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let operand = self.exprs(operand)?.pop();
        let arms: Vec<(Expr, Expr)> = arms
            .iter()
            .map(|arm| Ok((self.expr(&arm.condition)?, self.expr(&arm.result)?)))
            .collect::<Result<_>>()?;
        let otherwise = self.exprs(otherwise)?.pop().unwrap_or_else(|| Expr::null(Type::Null));
        let Some(operand) = operand else { return self.case(arms, otherwise) };
        sharing(operand, |operand| {
            let compared = |(value, result)| {
                Ok((self.compare(Comparison::Eq, operand.clone(), value)?, result))
            };
            self.case(arms.into_iter().map(compared).collect::<Result<_>>()?, otherwise)
        })
    }

    /// `argument` makes the subquery's value or test from its columns.
    fn subquery(
        &mut self,
        query: &ast::Query,
        kind: SubqueryKind,
        argument: impl FnOnce(&mut Self, Vec<Expr>) -> Result<Option<Expr>>,
    ) -> Result<Expr> {
        let bound = self.query(query)?;
        let args: Vec<Expr> =
            argument(self, bound.columns.iter().map(Column::expr).collect())?.into_iter().collect();
        let ty = if kind == SubqueryKind::Scalar { args[0].ty.clone() } else { Type::Boolean };
        let span: Option<Span> = first_place(bound.plan.exprs());
        let subquery =
            Subquery { kind, plan: bound.plan, result: Column::new("subquery", ty.clone()) };
        Ok(Expr::new(ExprKind::Subquery(Box::new(subquery)), args, ty).at(span))
    }

    /// Whether `left op row` holds for any row of `query`.
    fn any_row(&mut self, left: &ast::Expr, op: Comparison, query: &ast::Query) -> Result<Expr> {
        let items = if let ast::Expr::Tuple(items) = left {
            self.exprs(items)?
        } else {
            vec![self.expr(left)?]
        };
        self.subquery(query, SubqueryKind::Any, |binder, mut columns| {
            let mut items = items;
            if columns.len() == 1 && items.len() > 1 {
                items = vec![binder.call("row", items, None)?];
            } else if columns.len() != items.len() {
                let (given, wanted) = (super::counted(columns.len(), "column"), items.len());
                return Err(Error::types(format!(
                    "the subquery gives {given}, but is compared with {wanted}"
                )));
            } else if items.len() > 1 && !matches!(op, Comparison::Eq | Comparison::NotEq) {
                (items, columns) = (
                    vec![binder.call("row", items, None)?],
                    vec![binder.call("row", columns, None)?],
                );
            }
            let tests = items
                .into_iter()
                .zip(columns)
                .map(|(item, column)| binder.compare(op, item, column))
                .collect::<Result<_>>()?;
            Ok(Some(if op == Comparison::NotEq { Expr::any(tests) } else { Expr::all(tests) }))
        })
    }
}
