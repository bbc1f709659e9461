//! WITH RECURSIVE, with any USING KEY.

use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};

use super::cte::Cte;
use super::query::{column_aliases, refuse_query_extras, renamed};
use crate::data::{Type, same_name};
use crate::functions::cast::OnFailure;
use crate::plan::{Column, Expr, Keyed, Plan, Recursive};
use crate::sql::binder::expr::typing::cast;
use crate::sql::binder::scope::Scope;
use crate::sql::binder::{Binder, BoundQuery, place, place_of};
use crate::sql::parser::{KEY_MARK, is_mark};
use crate::{Error, Result};

/// Before the name of a recursion with USING KEY, it stands for the latest row of every key.
pub(in crate::sql::binder) const RECURRING: &str = "recurring.";

/// The name and the column names of a WITH query, and those in its USING KEY.
pub(super) fn split_keys(written: &ast::TableAlias) -> (ast::TableAlias, Vec<ast::Ident>) {
    let mut alias = written.clone();
    let mark = alias.columns.iter().position(|column| is_mark(&column.name, KEY_MARK));
    let keys = mark.map(|at| alias.columns.split_off(at)).unwrap_or_default();
    (alias, keys.into_iter().skip(1).map(|key| key.name).collect())
}

fn keyed_by(keys: &[ast::Ident], columns: &[Column]) -> Result<Option<Keyed>> {
    let names = || columns.iter().map(|column| &*column.name);
    let position = |key: &ast::Ident| {
        let found = names().position(|name| same_name(name, &key.value));
        found.ok_or_else(|| Scope::unknown_column(key, names()))
    };
    let keys = keys.iter().map(position).collect::<Result<Vec<_>>>()?;
    Ok((!keys.is_empty()).then_some(Keyed { keys, is_new: columns.len(), reads_all: false }))
}

impl Binder<'_> {
    pub(super) fn recursion(
        &mut self,
        alias: &ast::TableAlias,
        keys: &[ast::Ident],
        query: &ast::Query,
    ) -> Result<BoundQuery> {
        use SetQuantifier::{All, Distinct};
        refuse_query_extras(query)?;
        let SetExpr::SetOperation {
            left,
            op: SetOperator::Union,
            set_quantifier: quantifier @ (All | Distinct | SetQuantifier::None),
            right,
        } = &*query.body
        else {
            return Err(Error::syntax("a recursive query must be `seed UNION [ALL] step`"));
        };
        if query.order_by.is_some() || query.limit_clause.is_some() || query.fetch.is_some() {
            return Err(Error::unsupported("ORDER BY or LIMIT directly in a recursive query"));
        }
        let mut seed = self.nested(|binder| binder.body(left))?;
        let columns = seed.columns.iter().map(Column::twin).collect();
        let columns = renamed(columns, column_aliases(alias, seed.columns.len())?);
        let keyed = keyed_by(keys, &columns)?;
        let is_compared = |place: usize| match &keyed {
            Some(keyed) => keyed.keys.contains(&place),
            None => *quantifier != All,
        };
        if (0..columns.len()).any(|at| is_compared(at) && columns[at].ty.holds_a_collation()) {
            let refusal = Error::unsupported("a recursion that compares text with a collation");
            return Err(refusal.at(place_of(&alias.name)));
        }
        let is_new = keyed.as_ref().map(|_| Column::new("is_new", Type::Boolean));
        let all_columns = Vec::from_iter(columns.iter().chain(&is_new).cloned());
        let name = Column::new(alias.name.value.as_str(), Type::Null);
        self.ctes.push(Cte { name: name.clone(), columns: all_columns.clone(), plan: None, keyed });
        let step = self.nested(|binder| binder.body(right));
        let keyed = self.ctes.pop().and_then(|cte| cte.keyed);
        let step = step?;
        if step.columns.len() != columns.len() {
            return Err(Error::types(format!(
                "the sides of UNION have {} and {} columns",
                columns.len(),
                step.columns.len()
            ))
            .at(place(&**right)));
        }
        // The seed alone decides the types.
        let conform = |(column, own): (&Column, &Column)| {
            let value = cast(own.expr(), &column.ty, OnFailure::Error, place_of(&alias.name))?;
            Ok((column.twin(), value))
        };
        let conformed = columns.iter().zip(&step.columns).map(conform);
        let mut step = step.plan.map(conformed.collect::<Result<_>>()?);
        if let Some(is_new) = is_new {
            step = step.extend(vec![(is_new.twin(), Expr::boolean(true))]);
            let of_seed = seed.columns.push_mut(is_new.twin()).clone();
            seed.plan = seed.plan.extend(vec![(of_seed, Expr::boolean(true))]);
        }
        let step_columns = step.columns();
        let recursive = Recursive {
            name,
            columns: all_columns,
            seed: (seed.plan, seed.columns),
            step: (step, step_columns),
            is_distinct: *quantifier != All,
            keyed,
        };
        Ok(BoundQuery { plan: Plan::Recursive(Box::new(recursive)), columns })
    }
}
