//! UNNEST and its options. A list becomes a marker for `lift`, and a struct an item for each field.

use sqlparser::ast::{FunctionArg, FunctionArgExpr};

use super::literal::{integer, text};
use crate::data::Type;
use crate::plan::{Expr, ExprKind};
use crate::sql::binder::Binder;
use crate::sql::binder::select::Item;
use crate::{Error, Result};

const OPTIONS: &[&str] = &["keep_parent_names", "max_depth", "recursive"];

/// An array or a bare NULL as a list, and any other value as it is.
pub(super) fn listed(value: Expr) -> Expr {
    match value.ty.nearest() {
        Type::Null => value.cast(&Type::list(Type::Null)),
        list @ Type::List(_) => value.cast(&list),
        _ => value,
    }
}

/// The marker for the elements of `list`.
pub(in crate::sql::binder) fn unnest(list: Expr) -> Result<Expr> {
    let list = listed(list);
    let Some(element) = list.ty.element().cloned() else {
        let hint = (list.ty == Type::Varchar)
            .then(|| "to make a list of text, use string_split(text, ',')".to_owned());
        return Err(Error::types(format!("UNNEST needs a list, but this is {}", list.ty))
            .at(list.span)
            .with_hint(hint));
    };
    Ok(Expr::new(ExprKind::Unnest, vec![list], element))
}

/// How a struct is taken apart into items.
#[derive(Clone, Copy, Default)]
pub(in crate::sql::binder) struct Flattening {
    /// How many levels of structs.
    pub depth: usize,
    /// Whether an item is named by its path, as in `origin.town`.
    pub keeps_parent_names: bool,
}

impl Flattening {
    pub const ONE_LEVEL: Self = Self { depth: 1, keeps_parent_names: false };
}

pub(in crate::sql::binder) struct Unnested {
    /// The argument of UNNEST, with its lists expanded.
    pub value: Expr,
    /// What is still to be done to its structs.
    pub flattening: Flattening,
}

impl Binder<'_> {
    /// Binds `unnest(value, recursive := …, …)`.
    pub(in crate::sql::binder) fn unnested(&mut self, args: &[FunctionArg]) -> Result<Unnested> {
        let [FunctionArg::Unnamed(FunctionArgExpr::Expr(value)), options @ ..] = args else {
            return Err(Error::types("UNNEST takes one list or struct"));
        };
        let mut value = self.expr(value)?;
        let mut depth = 1;
        let mut keeps_parent_names = false;
        for option in options {
            let FunctionArg::Named { name, arg: FunctionArgExpr::Expr(given), .. } = option else {
                return Err(Error::types("UNNEST takes one list or struct"));
            };
            let setting = self.setting(name, given)?;
            match setting.name.as_str() {
                "recursive" if setting.boolean()? && depth == 1 => depth = usize::MAX,
                "recursive" => {}
                "max_depth" => depth = setting.count(1..=usize::MAX)?,
                "keep_parent_names" => keeps_parent_names = setting.boolean()?,
                _ => return Err(setting.unknown("UNNEST", OPTIONS)),
            }
        }
        // Whatever is no struct must be a list, and `unnest` says so if it is not.
        let mut is_list = !matches!(value.ty, Type::Struct(_));
        while is_list && depth > 0 {
            value = unnest(value)?;
            depth -= 1;
            is_list = value.ty.nearest().element().is_some();
        }
        Ok(Unnested { value, flattening: Flattening { depth, keeps_parent_names } })
    }

    /// An item for each field of a struct, and for the structs in it that `flattening` reaches.
    pub(in crate::sql::binder) fn fields(
        &self,
        value: &Expr,
        flattening: Flattening,
    ) -> Result<Vec<Item>> {
        let Type::Struct(fields) = &value.ty else { return Ok(Vec::new()) };
        let mut items = Vec::new();
        for (position, field) in (1..).zip(fields.iter()) {
            let is_named = !field.name.is_empty();
            let key = if is_named { text(&field.name) } else { integer(position) };
            let name = if is_named { field.name.clone() } else { format!("element{position}") };
            let expr = self.call("struct_extract", vec![value.clone(), key], value.span)?;
            if flattening.depth == 1 || !matches!(field.ty, Type::Struct(_)) {
                items.push(Item { name, expr });
                continue;
            }
            let further_in = Flattening { depth: flattening.depth - 1, ..flattening };
            for mut item in self.fields(&expr, further_in)? {
                if flattening.keeps_parent_names {
                    item.name = format!("{name}.{}", item.name);
                }
                items.push(item);
            }
        }
        Ok(items)
    }
}
