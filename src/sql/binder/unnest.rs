//! UNNEST and its options. A list becomes a marker for `lift`, and a struct an item for each field.

use sqlparser::ast::{FunctionArg, FunctionArgExpr};

use super::Binder;
use super::literal::{integer, text};
use super::select::Item;
use crate::data::Type;
use crate::plan::{Expr, ExprKind};
use crate::{Error, Result};

/// The marker for the elements of `list`.
pub(super) fn unnest(list: Expr) -> Result<Expr> {
    let list = if list.ty == Type::Null { list.cast(&Type::list(Type::Null)) } else { list };
    let Some(element) = list.ty.element().cloned() else {
        let hint = (list.ty == Type::Varchar)
            .then(|| "to make a list of text, use string_split(text, ',')".to_owned());
        return Err(Error::types(format!("UNNEST needs a list, but this is {}", list.ty))
            .at(list.span)
            .with_hint(hint));
    };
    Ok(Expr::new(ExprKind::Unnest, vec![list], element))
}

impl Binder<'_> {
    /// `unnest(value, recursive := …, max_depth := …)` with its lists expanded, and how many levels
    /// of structs are still to be.
    pub(super) fn unnested(&mut self, args: &[FunctionArg]) -> Result<(Expr, usize)> {
        let [FunctionArg::Unnamed(FunctionArgExpr::Expr(value)), options @ ..] = args else {
            return Err(Error::types("UNNEST takes one list or struct"));
        };
        let (mut value, mut depth) = (self.expr(value)?, 1);
        for option in options {
            let FunctionArg::Named { name, arg: FunctionArgExpr::Expr(given), .. } = option else {
                return Err(Error::types("UNNEST takes one list or struct"));
            };
            let setting = self.setting(name, given)?;
            depth = match setting.name.as_str() {
                "recursive" if setting.boolean()? && depth == 1 => usize::MAX,
                "recursive" => depth,
                "max_depth" => setting.count(1..=usize::MAX)?,
                _ => return Err(setting.unknown("UNNEST", &["max_depth", "recursive"])),
            };
        }
        let mut is_first = !matches!(value.ty, Type::Struct(_));
        while depth > 0 && (std::mem::take(&mut is_first) || value.ty.element().is_some()) {
            (value, depth) = (unnest(value)?, depth - 1);
        }
        Ok((value, depth))
    }

    /// An item for each field of a struct, and for the structs in it down to `depth`.
    pub(super) fn fields(&self, value: &Expr, depth: usize) -> Result<Vec<Item>> {
        let Type::Struct(fields) = &value.ty else { return Ok(Vec::new()) };
        let mut items = Vec::new();
        for (position, field) in (1..).zip(fields.iter()) {
            let (key, name) = if field.name.is_empty() {
                (integer(position), format!("element{position}"))
            } else {
                (text(&field.name), field.name.clone())
            };
            let expr = self.call("struct_extract", vec![value.clone(), key], value.span)?;
            match field.ty {
                Type::Struct(_) if depth > 1 => items.extend(self.fields(&expr, depth - 1)?),
                _ => items.push(Item { name, expr }),
            }
        }
        Ok(items)
    }
}
