//! The items of a select list, and the forms that stand for several: `*`, `COLUMNS(…)` and the
//! UNNEST of a struct.

use regex::Regex;
use sqlparser::ast::{
    self, ExcludeSelectItem, FunctionArg, FunctionArgExpr, FunctionArguments, RenameSelectItem,
    SelectItem, SelectItemQualifiedWildcardKind, WildcardAdditionalOptions,
};

use super::call::unnest;
use super::literal::{integer, text};
use super::naming::column_name;
use super::scope::{Entry, NameIndex, Scope};
use super::select::Item;
use super::{Binder, parts, place, place_of, refuse, refuse_syntax};
use crate::data::{MAX_COLUMNS, Type, same_name};
use crate::plan::{Expr, SettingValue};
use crate::sql::parser::{QUALIFIER_MARK, is_mark};
use crate::{Error, Result};

/// An expression with `COLUMNS(…)` in it is bound once for each column that matches.
#[derive(Default)]
pub(super) struct Expansion {
    /// Known once the first binding has met the call.
    matches: Option<Vec<Match>>,
    current: usize,
    /// The argument of that call, which any other in the expression must repeat.
    written: String,
}

struct Match {
    item: Item,
    /// What `\0`, `\1` and so on stand for in an alias.
    groups: Vec<String>,
}

/// The arguments, if `expr` is a plain call of `name`.
pub(super) fn call_of<'a>(expr: &'a ast::Expr, name: &str) -> Option<&'a [FunctionArg]> {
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
    (is_plain && matches!(parts(called).ok()?[..], [only] if same_name(&only.value, name)))
        .then_some(&list.args)
}

impl Binder<'_> {
    pub(super) fn items(&mut self, list: &[SelectItem]) -> Result<Vec<Item>> {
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
    pub(super) fn item(&mut self, written: &ast::Expr, alias: Option<&str>) -> Result<Vec<Item>> {
        let mut struct_depth = 0;
        let (mut exprs, matches) = self.expanded(|binder| match call_of(written, "unnest") {
            Some(args) => {
                let value;
                (value, struct_depth) =
                    binder.unnested(args).map_err(|error| error.at(place(written)))?;
                Ok(value)
            }
            None => binder.expr(written),
        })?;
        if struct_depth > 0 && exprs.iter().all(|expr| matches!(expr.ty, Type::Struct(_))) {
            let fields = exprs.iter().map(|expr| self.fields(expr, struct_depth));
            return Ok(fields.collect::<Result<Vec<_>>>()?.concat());
        }
        let Some(matches) = matches else {
            return Ok(vec![self.named(written, alias, exprs.remove(0))]);
        };
        let name = |found: &Match| match alias {
            Some(alias) => {
                found.groups.iter().enumerate().fold(alias.to_owned(), |name, (n, group)| {
                    name.replace(&format!("\\{n}"), group)
                })
            }
            None => found.item.name.clone(),
        };
        Ok(exprs
            .into_iter()
            .zip(&matches)
            .map(|(expr, found)| Item { name: name(found), expr })
            .collect())
    }

    fn named(&mut self, written: &ast::Expr, alias: Option<&str>, expr: Expr) -> Item {
        alias.inspect(|alias| self.scope().add_alias(alias, &expr));
        let windows = &self.scope().windows;
        Item {
            name: alias.map_or_else(|| column_name(written, &expr, windows), str::to_owned),
            expr,
        }
    }

    /// `written` once, or once for each column that a `COLUMNS(…)` in it matches.
    pub(super) fn each_column(&mut self, written: &ast::Expr) -> Result<Vec<Expr>> {
        Ok(self.expanded(|binder| binder.expr(written))?.0)
    }

    fn expanded(
        &mut self,
        mut bind: impl FnMut(&mut Self) -> Result<Expr>,
    ) -> Result<(Vec<Expr>, Option<Vec<Match>>)> {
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
        outcome.map(|()| (exprs, own.and_then(|own| own.matches)))
    }

    /// The column that `COLUMNS(…)` stands for in this binding of the expression around it.
    pub(super) fn current_column(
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

    /// At least one column.
    fn matching(&mut self, call: &ast::Function, args: &[FunctionArg]) -> Result<Vec<Match>> {
        use FunctionArgExpr::{QualifiedWildcard, Wildcard, WildcardWithOptions};
        let whole = |item: Item| Match { groups: vec![item.name.clone()], item };
        // The parser gives `t.* EXCLUDE (a) LIKE 'b%'` as three arguments.
        let (mut table, mut options, mut selector) = (None, None, None);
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
            None => all.into_iter().map(whole).collect(),
            Some(selector) => match self.selector_value(call, selector, &all)? {
                SettingValue::Text(pattern) => {
                    let pattern = Regex::new(&pattern).map_err(|error| {
                        Error::value(format!("the pattern of COLUMNS is wrong: {error}"))
                    })?;
                    let groups = |name: &str| {
                        Some(
                            pattern
                                .captures(name)?
                                .iter()
                                .map(|group| group.map_or("", |g| g.as_str()).to_owned())
                                .collect(),
                        )
                    };
                    all.into_iter()
                        .filter_map(|item| Some(Match { groups: groups(&item.name)?, item }))
                        .collect()
                }
                SettingValue::List(names) => {
                    let known = || all.iter().map(|item| &*item.name);
                    let (index, mut is_chosen) = (NameIndex::of(known()), vec![false; all.len()]);
                    for name in names {
                        let SettingValue::Text(name) = name else {
                            return Err(Error::types("the names in COLUMNS must be text"));
                        };
                        match index.positions(&name) {
                            [] => {
                                return Err(Scope::unknown_column(&ast::Ident::new(name), known()));
                            }
                            found => found.iter().for_each(|&at| is_chosen[at] = true),
                        }
                    }
                    all.into_iter()
                        .zip(is_chosen)
                        .filter(|(_, is_chosen)| *is_chosen)
                        .map(|(item, _)| whole(item))
                        .collect()
                }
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
        if !matches!(
            selector,
            ast::Expr::Lambda(_) | ast::Expr::BinaryOp { op: ast::BinaryOperator::Arrow, .. }
        ) {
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
    pub(super) fn unpacked(&mut self, written: &ast::Expr) -> Result<Option<Vec<Expr>>> {
        match call_of(written, "unpack") {
            Some([FunctionArg::Unnamed(FunctionArgExpr::Expr(columns))]) => {
                self.each_column(columns).map(Some)
            }
            _ => Ok(None),
        }
    }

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
    fn fields(&self, value: &Expr, depth: usize) -> Result<Vec<Item>> {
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

    /// What `*`, `table.*` or `struct.*` stands for, each with its table. A bare `*` leaves out the
    /// `excluded` pairs of a table and a name.
    fn starred(
        &mut self,
        qualifier: Option<&ast::ObjectName>,
        excluded: &[[&ast::Ident; 2]],
    ) -> Result<Vec<(Option<String>, Item)>> {
        let item = |entry: &Entry| {
            (entry.table.clone(), Item { name: entry.name.clone(), expr: entry.column.expr() })
        };
        let no_from = || Error::syntax("`*` needs a FROM clause");
        // `*COLUMNS(…)` can stand outside any SELECT, as in LIMIT.
        let scope = self.scopes.last().ok_or_else(no_from)?;
        let Some(qualifier) = qualifier else {
            if scope.entries().is_empty() {
                return Err(no_from());
            }
            for [table, name] in excluded {
                let names = || scope.of(&table.value).map(|entry| &*entry.name);
                scope
                    .find(Some(&table.value), name)?
                    .ok_or_else(|| Scope::unknown_column(name, names()))?;
            }
            return Ok(scope.visible_without(excluded).iter().map(item).collect());
        };
        let path = parts(qualifier)?;
        let of_table: Vec<_> = scope.of(&path[0].value).map(item).collect();
        if path.len() == 1 && !of_table.is_empty() {
            return Ok(of_table);
        }
        let value = self.path(&path).map_err(|error| {
            if path.len() == 1 { self.unknown_table_alias(path[0]) } else { error }
        })?;
        match self.fields(&value, 1)? {
            fields if fields.is_empty() => {
                Err(Error::types(format!("`{qualifier}` is {}, which has no fields", value.ty)))
            }
            fields => Ok(fields.into_iter().map(|field| (None, field)).collect()),
        }
    }

    fn star(
        &mut self,
        qualifier: Option<&ast::ObjectName>,
        options: &WildcardAdditionalOptions,
    ) -> Result<Vec<Item>> {
        let WildcardAdditionalOptions {
            wildcard_token,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        refuse(
            &[(
                opt_ilike.is_some() || opt_except.is_some() || opt_alias.is_some(),
                "this option of `*`",
            )],
            &wildcard_token.0,
        )?;
        let span = place(&wildcard_token.0);
        let excluded = match opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ExcludeSelectItem::Multiple(names)) => names,
            None => &[],
        };
        let mut excluded = excluded.iter().map(parts).collect::<Result<Vec<_>>>()?;
        let of_tables: Vec<_> = excluded
            .extract_if(.., |path| qualifier.is_none() && path.len() > 1)
            .filter_map(|path| path.last_chunk().copied())
            .collect();
        let all = self.starred(qualifier, &of_tables).map_err(|error| error.at(span))?;
        let names = NameIndex::of(all.iter().map(|(_, item)| &*item.name));
        // One option at most may touch a column.
        let mut is_touched = vec![false; all.len()];
        let mut claim = |table: Option<&ast::Ident>, name: &ast::Ident| {
            let is_of_table = |at: &usize| {
                table.is_none_or(|table| {
                    all[*at].0.as_deref().is_some_and(|own| same_name(own, &table.value))
                })
            };
            let found: Vec<usize> =
                names.positions(&name.value).iter().copied().filter(is_of_table).collect();
            if found.is_empty() {
                return Err(Scope::unknown_column(name, all.iter().map(|(_, item)| &*item.name)));
            }
            if found.iter().any(|&at| std::mem::replace(&mut is_touched[at], true)) {
                return Err(Error::name(format!("`{}` is named twice after `*`", name.value))
                    .at(place_of(name)));
            }
            Ok(found)
        };
        let mut items: Vec<Option<Item>> = all.iter().map(|(_, item)| Some(item.clone())).collect();
        for path in excluded {
            for at in claim(path.len().checked_sub(2).map(|at| path[at]), path[path.len() - 1])? {
                items[at] = None;
            }
        }
        for replacement in opt_replace.iter().flat_map(|replace| &replace.items) {
            let expr = self.expr(&replacement.expr)?;
            for at in claim(None, &replacement.column_name)? {
                items[at] =
                    Some(Item { name: replacement.column_name.value.clone(), expr: expr.clone() });
            }
        }
        let renamed = match opt_rename {
            Some(RenameSelectItem::Single(pair)) => std::slice::from_ref(pair),
            Some(RenameSelectItem::Multiple(pairs)) => pairs,
            None => &[],
        };
        let mut table = None;
        for pair in renamed {
            if is_mark(&pair.ident, QUALIFIER_MARK) {
                table = Some(&pair.alias);
                continue;
            }
            for at in claim(table.take(), &pair.ident)? {
                items[at] = Some(Item { name: pair.alias.value.clone(), ..all[at].1.clone() });
            }
        }
        Ok(items
            .into_iter()
            .flatten()
            .map(|Item { name, expr }| Item {
                name,
                expr: Expr { span: expr.span.or(span), ..expr },
            })
            .collect())
    }
}
