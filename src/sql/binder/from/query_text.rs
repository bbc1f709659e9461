//! `query` and `query_table`: tables that a constant text stands for.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use super::table_function::split;
use crate::data::sql_string;
use crate::plan::SettingValue;
use crate::sql::binder::statement::macros::MAX_EXPANSIONS;
use crate::sql::binder::{Binder, BoundQuery};
use crate::sql::parser::{parse_name, parse_query};
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn query_of_text(&mut self, args: &[FunctionArg]) -> Result<BoundQuery> {
        let misuse = || Error::types("`query` takes the text of one query");
        let [FunctionArg::Unnamed(FunctionArgExpr::Expr(sql))] = args else { return Err(misuse()) };
        let SettingValue::Text(sql) = self.option_value(sql)? else { return Err(misuse()) };
        // The text may come from a variable, and call for itself.
        self.expansions += 1;
        if self.expansions > MAX_EXPANSIONS {
            return Err(Error::limit("a statement can use views and macros at most 10,000 times"));
        }
        self.query(&*parse_query(sql.trim_end().trim_end_matches(';'))?)
    }

    /// `None` unless the first of `args` is a list of names. A second says whether the columns
    /// meet by name.
    fn union_of_tables(&mut self, args: &[FunctionArg]) -> Result<Option<BoundQuery>> {
        let ([names] | [names, _]) = args else { return Ok(None) };
        let names = self.setting(&ast::Ident::new("names"), split(names)?.1)?;
        if !matches!(&names.value, SettingValue::List(names) if !names.is_empty()) {
            return Ok(None);
        }
        let by_name = match args.get(1) {
            Some(flag) => self.setting(&ast::Ident::new("by_name"), split(flag)?.1)?.boolean()?,
            None => false,
        };
        let each = |name: &String| format!("FROM query_table({})", sql_string(name));
        let union = if by_name { " UNION ALL BY NAME " } else { " UNION ALL " };
        let sql = Vec::from_iter(names.texts()?.iter().map(each)).join(union);
        self.query(&*parse_query(&sql)?).map(Some)
    }

    /// The table whose name is a constant, such as the argument of a macro. That is the caller's
    /// name, and not one of the macro's own schema.
    pub(super) fn query_table(&mut self, args: &[FunctionArg]) -> Result<(BoundQuery, String)> {
        if let Some(table) = self.union_of_tables(args)? {
            return Ok((table, "query_table".to_owned()));
        }
        let name = self.table_name_in("query_table", args)?;
        let is_callers = matches!(args, [arg] if self.is_callers(split(arg)?.1));
        let home = self.home.clone();
        self.home.take_if(|_| is_callers);
        let table = self.named_table(&name);
        self.home = home;
        table
    }

    /// The one argument of `function`. Text that is no dotted name of a table is taken whole.
    pub(super) fn table_name_in(
        &mut self,
        function: &str,
        args: &[FunctionArg],
    ) -> Result<ast::ObjectName> {
        let [FunctionArg::Unnamed(FunctionArgExpr::Expr(name))] = args else {
            return Err(Error::types(format!("`{function}` takes the name of a table")));
        };
        let SettingValue::Text(text) = self.option_value(name)? else {
            return Err(Error::unsupported(format!("`{function}` of anything but one name")));
        };
        let is_known = |name: &ast::ObjectName| matches!(self.stored_relation(name), Ok(Some(_)));
        Ok(parse_name(&text).ok().filter(is_known).unwrap_or_else(|| ast::Ident::new(text).into()))
    }
}
