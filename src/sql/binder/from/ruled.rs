//! A table as a policy lets it be seen.
//!
//! ```text
//! barrier
//!   map id, '***' AS phone          a mask takes its column's place, and a hidden one is left out
//!     filter tenant = 7
//!       scan customers
//! ```
//!
//! Every way to a table's name comes through here, so a view or a macro gets the same rows.

use crate::data::{Type, same_name};
use crate::plan::{Column, Expr, Plan};
use crate::sql::binder::names::Home;
use crate::sql::binder::scope::Scope;
use crate::sql::binder::select::Item;
use crate::sql::binder::select::lift::{filtered, forbid, lift_subqueries};
use crate::sql::binder::{Authority, Binder, BoundQuery, TableRules};
use crate::sql::objects::FullName;
use crate::sql::parser::parse_expr;
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn ruled_relation(
        &mut self,
        name: &FullName,
        shown: &str,
        rules: &TableRules,
    ) -> Result<BoundQuery> {
        let names = self.context.names;
        let outer = names.act_for(Authority::RuledTable);
        let seen = self.whole_relation(name, shown).and_then(|whole| {
            names.act_for(Authority::Rule);
            let seen = self.at_home(Home::of_table(name)).apply_rules(name, whole, rules);
            seen.map_err(|error| error.within(format_args!("the policy for `{}`", name.table)))
        });
        names.act_for(outer);
        // Here, since the error is yet to be given the place of the table's name.
        seen.map_err(Error::without_data)
    }

    fn apply_rules(
        &mut self,
        name: &FullName,
        BoundQuery { mut plan, columns }: BoundQuery,
        rules: &TableRules,
    ) -> Result<BoundQuery> {
        // A misspelt name would leave its column in view.
        let masked = rules.masks.iter().map(|mask| &mask.column);
        let is_missing = |ruled: &&String| !columns.iter().any(|it| same_name(&it.name, ruled));
        if let Some(missing) = rules.hidden_columns.iter().chain(masked).find(is_missing) {
            return Err(Error::name(format!("no column named `{missing}`")));
        }
        self.unsettled.follow(&plan);
        let scope = Scope::of_table(Some(&name.table), columns.clone());
        let ((conditions, mut items), _) = self.within(scope, |binder| {
            let conditions = rules.filters.iter().map(|sql| binder.filter_rule(sql));
            let conditions = conditions.collect::<Result<Vec<_>>>()?;
            Ok((conditions, binder.visible_items(&columns, rules)?))
        })?;
        if items.is_empty() {
            return Err(Error::name("it hides every column"));
        }
        plan = filtered(plan, Expr::all(conditions));
        plan = lift_subqueries(plan, items.iter_mut().map(|item| &mut item.expr));
        let BoundQuery { plan, columns } = BoundQuery::of(plan, items);
        Ok(BoundQuery { plan: Plan::Barrier { input: Box::new(plan) }, columns })
    }

    fn visible_items(&mut self, columns: &[Column], rules: &TableRules) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for column in columns {
            if rules.hidden_columns.iter().any(|hidden| same_name(hidden, &column.name)) {
                continue;
            }
            let mask = rules.masks.iter().rfind(|mask| same_name(&mask.column, &column.name));
            let expr = match mask.map(|mask| self.rule(&mask.replacement)).transpose()? {
                None => column.expr(),
                Some(null) if null.ty == Type::Null => null.cast(&column.ty),
                Some(replacement) => replacement,
            };
            items.push(Item { name: column.name.to_string(), expr });
        }
        Ok(items)
    }

    fn filter_rule(&mut self, sql: &str) -> Result<Expr> {
        let condition = self.rule(sql)?;
        match &condition.ty {
            Type::Boolean | Type::Null => Ok(condition.cast(&Type::Boolean)),
            other => Err(Error::types(format!("a filter must be BOOLEAN, not {other}"))),
        }
    }

    fn rule(&mut self, sql: &str) -> Result<Expr> {
        let expr = self.expr(&parse_expr(sql)?)?;
        forbid(&expr, "a rule")?;
        Ok(expr)
    }
}
