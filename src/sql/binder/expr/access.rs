//! The parts of a value: dotted names, fields, subscripts and slices.

use sqlparser::ast::{self, AccessExpr, Subscript};

use super::arguments::Argument;
use super::literal::{integer, text};
use super::typing::sharing;
use crate::data::{Type, same_name};
use crate::plan::Expr;
use crate::sql::binder::scope::Resolved;
use crate::sql::binder::{Binder, place_of, refuse_syntax};
use crate::sql::parser::is_nothing;
use crate::{Error, Result, Span};

impl Binder<'_> {
    pub(in crate::sql::binder) fn path(&mut self, path: &[&ast::Ident]) -> Result<Expr> {
        let root = match self.lambda_parameter(path[0]) {
            Some(parameter) => Resolved::by_first_part(parameter),
            None => self.resolve(path).or_else(|error| {
                // `current_date` is a call only if no column has that name.
                let call = self.bare_call(path).ok_or(error)?;
                call.map(Resolved::by_first_part)
            })?,
        };
        path[root.parts_used..].iter().try_fold(root.value, |value, name| self.field(value, name))
    }

    fn field(&mut self, value: Expr, name: &ast::Ident) -> Result<Expr> {
        let function = match value.ty {
            Type::Map(..) | Type::Json => "array_extract",
            _ if value.ty.union_members().is_some() => "union_extract",
            _ => "struct_extract",
        };
        let part = self.call(function, vec![value, text(&name.value)], place_of(name))?;
        self.typed_part(part)
    }

    /// Packs the fields of the first argument again, with those that the others name replaced or
    /// added.
    pub(in crate::sql::binder) fn struct_update(
        &self,
        args: Vec<Argument>,
        span: Option<Span>,
    ) -> Result<Expr> {
        let mut given = args.into_iter();
        let old = given.next().map_or(Expr::null(Type::Null), |first| first.value);
        let Type::Struct(fields) = old.ty.clone() else {
            return Err(Error::types("`struct_update` needs a struct first").at(span));
        };
        let mut given: Vec<_> = given.collect();
        // A large struct is computed once, so nested updates do not multiply.
        sharing(old, |old| {
            let mut packed = Vec::new();
            for field in fields.iter() {
                if let Some(at) = given.iter().position(|new| same_name(&new.name, &field.name)) {
                    packed.push(given.remove(at));
                } else {
                    let value =
                        self.call("struct_extract", vec![old.clone(), text(&field.name)], span)?;
                    packed.push(Argument { name: field.name.clone(), value });
                }
            }
            packed.append(&mut given);
            self.call_with_names("struct_pack", packed, span)
        })
    }

    /// `a.b[1].c`, and `x.upper()`.
    pub(in crate::sql::binder) fn accesses(
        &mut self,
        root: &ast::Expr,
        chain: &[AccessExpr],
    ) -> Result<Expr> {
        // The names at the start are resolved together, since the first may be that of a table.
        let mut path = Vec::new();
        if let ast::Expr::Identifier(first) = root {
            let names = chain.iter().map_while(|access| match access {
                AccessExpr::Dot(ast::Expr::Identifier(name)) => Some(name),
                _ => None,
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
                    let part = self.call("array_extract", vec![value, index], None)?;
                    self.typed_part(part)?
                }
                AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, stride }) => {
                    self.slice(value, lower_bound.as_ref(), upper_bound.as_ref(), stride.as_ref())?
                }
            };
        }
        Ok(value)
    }

    /// `value[start:end:step]`. A missing bound is the first or the last element, by the direction.
    fn slice(
        &mut self,
        value: Expr,
        start: Option<&ast::Expr>,
        end: Option<&ast::Expr>,
        step: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let step = self.exprs(step)?.pop();
        let is_backward = step.as_ref().is_some_and(is_negative_integer);
        let mut bound = |written: Option<&ast::Expr>, default: i64| match written {
            Some(bound) if !is_nothing(bound) => self.expr(bound),
            _ => Ok(integer(if is_backward { -default } else { default })),
        };
        let args = [value, bound(start, 1)?, bound(end, -1)?];
        self.call("array_slice", args.into_iter().chain(step).collect(), None)
    }
}

fn is_negative_integer(expr: &Expr) -> bool {
    let literal = expr.as_literal().filter(|_| expr.ty == Type::Integer);
    literal.and_then(|value| value.get(0)).is_some_and(i64::is_negative)
}
