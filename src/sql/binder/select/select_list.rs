//! The items of a select list and their names. One as written may stand for several.

use sqlparser::ast::{
    self, FunctionArg, FunctionArguments, SelectItem, SelectItemQualifiedWildcardKind,
};

use super::Item;
use crate::data::{MAX_COLUMNS, Type, same_name};
use crate::plan::Expr;
use crate::sql::binder::expr::naming::column_name;
use crate::sql::binder::expr::unnest::Flattening;
use crate::sql::binder::{Binder, parts, place, refuse_syntax};
use crate::{Error, Result};

/// The arguments, if `expr` is a plain call of `name`.
pub(in crate::sql::binder) fn call_of<'a>(
    expr: &'a ast::Expr,
    name: &str,
) -> Option<&'a [FunctionArg]> {
    let ast::Expr::Function(ast::Function {
        name: called,
        args: FunctionArguments::List(list),
        parameters: FunctionArguments::None,
        uses_odbc_syntax: false,
        filter: None,
        over: None,
        null_treatment: None,
        within_group,
    }) = expr
    else {
        return None;
    };
    let is_plain =
        list.duplicate_treatment.is_none() && within_group.is_empty() && list.clauses.is_empty();
    let has_the_name = matches!(parts(called).ok()?[..], [only] if same_name(&only.value, name));
    (is_plain && has_the_name).then_some(&list.args)
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn items(&mut self, list: &[SelectItem]) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for written in list {
            items.extend(match written {
                SelectItem::UnnamedExpr(expr) => self.item(expr, None)?,
                SelectItem::ExprWithAlias { expr, alias } => self.item(expr, Some(&alias.value))?,
                SelectItem::Wildcard(options) => self.star(None, options)?,
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(table),
                    options,
                ) => self.star(Some(table), options)?,
                other => return Err(refuse_syntax(other)),
            });
            if items.len() > MAX_COLUMNS {
                return Err(
                    Error::limit("a query can have at most 50,000 columns").at(place(written))
                );
            }
        }
        if items.is_empty() {
            return Err(Error::syntax("no column is left in the select list")
                .at(list.first().and_then(place)));
        }
        Ok(items)
    }

    /// The columns that one expression of a select list stands for.
    pub(in crate::sql::binder) fn item(
        &mut self,
        written: &ast::Expr,
        alias: Option<&str>,
    ) -> Result<Vec<Item>> {
        let mut flattening = Flattening::default();
        let bindings = self.expanded(|binder| match call_of(written, "unnest") {
            Some(args) => {
                let unnested = binder.unnested(args).map_err(|error| error.at(place(written)))?;
                flattening = unnested.flattening;
                Ok(unnested.value)
            }
            None => binder.expr(written),
        })?;
        let mut exprs = bindings.exprs;
        if flattening.depth > 0 && exprs.iter().all(|expr| matches!(expr.ty, Type::Struct(_))) {
            let fields = exprs.iter().map(|expr| self.fields(expr, flattening));
            return Ok(fields.collect::<Result<Vec<_>>>()?.concat());
        }
        let Some(matches) = bindings.matches else {
            return Ok(vec![self.named(written, alias, exprs.remove(0))]);
        };
        Ok(exprs
            .into_iter()
            .zip(&matches)
            .map(|(expr, found)| Item { name: found.name(alias), expr })
            .collect())
    }

    fn named(&mut self, written: &ast::Expr, alias: Option<&str>, expr: Expr) -> Item {
        let name = match alias {
            Some(alias) => {
                self.scope().add_alias(alias, &expr);
                alias.to_owned()
            }
            None => column_name(written, &expr, &self.scope().windows),
        };
        Item { name, expr }
    }
}
