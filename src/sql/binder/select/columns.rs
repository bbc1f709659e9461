//! `COLUMNS(…)`: the columns that it matches, and the expression around it once for each.

use regex::Regex;
use sqlparser::ast::{
    self, FunctionArg, FunctionArgExpr, FunctionArguments, WildcardAdditionalOptions,
};

use super::Item;
use super::select_list::call_of;
use crate::plan::{Expr, SettingValue};
use crate::sql::binder::Binder;
use crate::sql::binder::expr::literal::text;
use crate::sql::binder::scope::{NameIndex, Scope};
use crate::{Error, Result};

/// An expression with `COLUMNS(…)` in it is bound once for each column that matches.
#[derive(Default)]
pub(in crate::sql::binder) struct Expansion {
    /// Known once the first binding has met the call.
    matches: Option<Vec<Match>>,
    current: usize,
    /// The argument of that call, which any other in the expression must repeat.
    written: String,
}

pub(in crate::sql::binder) struct Match {
    item: Item,
    /// What `\0`, `\1` and so on stand for in an alias.
    groups: Vec<String>,
}

/// An expression, bound once or once for each match.
pub(in crate::sql::binder) struct Bindings {
    pub exprs: Vec<Expr>,
    /// `None` if the expression has no `COLUMNS(…)`.
    pub matches: Option<Vec<Match>>,
}

impl Match {
    /// A match of the whole name, with no groups of a pattern.
    fn whole(item: Item) -> Self {
        Self { groups: vec![item.name.clone()], item }
    }

    /// The name of the item that is bound for this column.
    pub fn name(&self, alias: Option<&str>) -> String {
        let Some(alias) = alias else { return self.item.name.clone() };
        let groups = self.groups.iter().enumerate();
        groups.fold(alias.to_owned(), |name, (n, group)| name.replace(&format!("\\{n}"), group))
    }
}

fn matching_pattern(all: Vec<Item>, pattern: &str) -> Result<Vec<Match>> {
    let pattern = Regex::new(pattern)
        .map_err(|error| Error::value(format!("the pattern of COLUMNS is wrong: {error}")))?;
    let matched = |item: Item| {
        let captures = pattern.captures(&item.name)?;
        let groups = captures.iter().map(|it| it.map_or("", |it| it.as_str()).to_owned()).collect();
        Some(Match { item, groups })
    };
    Ok(all.into_iter().filter_map(matched).collect())
}

/// The items that have one of `names`, in the order of `all`.
fn matching_names(all: Vec<Item>, names: Vec<SettingValue>) -> Result<Vec<Match>> {
    let known = || all.iter().map(|item| &*item.name);
    let index = NameIndex::of(known());
    let mut is_chosen = vec![false; all.len()];
    for name in names {
        let SettingValue::Text(name) = name else {
            return Err(Error::types("the names in COLUMNS must be text"));
        };
        match index.positions(&name) {
            [] => return Err(Scope::unknown_column(&ast::Ident::new(name), known())),
            found => found.iter().for_each(|&at| is_chosen[at] = true),
        }
    }
    let chosen = all.into_iter().zip(is_chosen).filter(|(_, is_chosen)| *is_chosen);
    Ok(chosen.map(|(item, _)| Match::whole(item)).collect())
}

impl Binder<'_> {
    /// `written` once, or once for each column that a `COLUMNS(…)` in it matches.
    pub(in crate::sql::binder) fn each_column(&mut self, written: &ast::Expr) -> Result<Vec<Expr>> {
        Ok(self.expanded(|binder| binder.expr(written))?.exprs)
    }

    /// Calls `bind` once, and again for each further column if it meets a `COLUMNS(…)`.
    pub(in crate::sql::binder) fn expanded(
        &mut self,
        mut bind: impl FnMut(&mut Self) -> Result<Expr>,
    ) -> Result<Bindings> {
        let enclosing = self.expansion.replace(Expansion::default());
        let mut exprs = Vec::new();
        let outcome = loop {
            match bind(self) {
                Ok(expr) => exprs.push(expr),
                Err(error) => break Err(error),
            }
            match &mut self.expansion {
                Some(Expansion { matches: Some(matches), current, .. })
                    if exprs.len() < matches.len() =>
                {
                    *current = exprs.len()
                }
                _ => break Ok(()),
            }
        };
        let own = std::mem::replace(&mut self.expansion, enclosing);
        outcome.map(|()| Bindings { exprs, matches: own.and_then(|own| own.matches) })
    }

    /// The column that `COLUMNS(…)` stands for in this binding of the expression around it.
    pub(in crate::sql::binder) fn current_column(
        &mut self,
        call: &ast::Function,
        args: &[FunctionArg],
    ) -> Result<Expr> {
        let mut expansion =
            self.expansion.take().ok_or_else(|| Error::syntax("COLUMNS cannot be used here"))?;
        let written = call.args.to_string();
        let matches = match expansion.matches.take() {
            Some(matches) if expansion.written == written => matches,
            Some(_) => return Err(Error::unsupported("two different COLUMNS in one expression")),
            None => self.matching(call, args)?,
        };
        let column = matches[expansion.current].item.expr.clone();
        self.expansion = Some(Expansion { matches: Some(matches), written, ..expansion });
        Ok(column)
    }

    /// The columns that a call of COLUMNS matches, of which there must be at least one.
    fn matching(&mut self, call: &ast::Function, args: &[FunctionArg]) -> Result<Vec<Match>> {
        use FunctionArgExpr::{QualifiedWildcard, Wildcard, WildcardWithOptions};
        // The parser gives `t.* EXCLUDE (a) LIKE 'b%'` as three arguments.
        let mut table = None;
        let mut options = None;
        let mut selector = None;
        let miscounted = || Error::types("COLUMNS takes one argument");
        for (position, arg) in args.iter().enumerate() {
            match arg {
                FunctionArg::Unnamed(Wildcard) if position == 0 => {}
                FunctionArg::Unnamed(QualifiedWildcard(name)) if position == 0 => {
                    table = Some(name)
                }
                FunctionArg::Unnamed(WildcardWithOptions(given)) if options.is_none() => {
                    options = Some(given)
                }
                FunctionArg::Unnamed(FunctionArgExpr::Expr(given))
                    if position + 1 == args.len() =>
                {
                    selector = Some(given)
                }
                _ => return Err(miscounted()),
            }
        }
        if args.is_empty() {
            return Err(miscounted());
        }
        let all = self.star(table, options.unwrap_or(&WildcardAdditionalOptions::default()))?;
        let matches: Vec<Match> = match selector {
            None => all.into_iter().map(Match::whole).collect(),
            Some(selector) => match self.selector_value(call, selector, &all)? {
                SettingValue::Text(pattern) => matching_pattern(all, &pattern)?,
                SettingValue::List(names) => matching_names(all, names)?,
                _ => {
                    return Err(Error::types(
                        "COLUMNS takes `*`, a pattern, a list of names or a lambda",
                    ));
                }
            },
        };
        if matches.is_empty() {
            Err(Error::name(format!("no column matches `{call}`")))
        } else {
            Ok(matches)
        }
    }

    /// A lambda is applied to the names, and so gives a list of them.
    fn selector_value(
        &mut self,
        call: &ast::Function,
        selector: &ast::Expr,
        all: &[Item],
    ) -> Result<SettingValue> {
        if !matches!(selector, ast::Expr::Lambda(_)) {
            return self.option_value(selector);
        }
        let names =
            self.call("list_value", all.iter().map(|item| text(&item.name)).collect(), None)?;
        let mut filter =
            ast::Function { name: ast::Ident::new("list_filter").into(), ..call.clone() };
        if let FunctionArguments::List(list) = &mut filter.args {
            list.args = vec![FunctionArg::Unnamed(FunctionArgExpr::Expr(selector.clone()))];
        }
        let chosen = self.function(&filter, Some(names))?;
        self.setting_of(&chosen)
    }

    /// The arguments that `*COLUMNS(…)` stands for, if that is what `written` is.
    pub(in crate::sql::binder) fn unpacked(
        &mut self,
        written: &ast::Expr,
    ) -> Result<Option<Vec<Expr>>> {
        match call_of(written, "unpack") {
            Some([FunctionArg::Unnamed(FunctionArgExpr::Expr(columns))]) => {
                self.each_column(columns).map(Some)
            }
            _ => Ok(None),
        }
    }
}
