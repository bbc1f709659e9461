//! INSERT: rows matched to a table's columns, and cast to their types.

use sqlparser::ast::{self, SetExpr};

use super::outcome::{Action, Changes, Clause};
use super::target::Target;
use crate::plan::Plan;
use crate::sql::binder::select::query::refuse_query_extras;
use crate::sql::binder::{Binder, BoundQuery};
use crate::sql::parser::change::Insert;
use crate::{Error, Result};

/// The rows of `query`, if it is nothing but VALUES.
fn plain_values(query: &ast::Query) -> Option<&ast::Values> {
    match query {
        ast::Query {
            with: None, body, order_by: None, limit_clause: None, fetch: None, ..
        } if let SetExpr::Values(values) = &**body => Some(values),
        _ => None,
    }
}

impl Binder<'_> {
    pub(super) fn insert(&mut self, mut target: Target, insert: &Insert) -> Result<Changes> {
        let values = insert.source.as_deref().and_then(plain_values);
        if insert.is_by_name && (values.is_some() || !insert.columns.is_empty()) {
            return Err(Error::unsupported("BY NAME with VALUES or a list of columns"));
        }
        insert.source.as_deref().map_or(Ok(()), refuse_query_extras)?;
        let mut positions = target.positions(&insert.columns)?;
        if positions.is_empty() && insert.source.is_some() {
            positions = target.writable();
        }
        let fields = target.definition.fields();
        self.inserted = positions.iter().map(|&position| fields[position].clone()).collect();
        let source = match (&insert.source, values) {
            (None, _) => BoundQuery { plan: Plan::unit(), columns: Vec::new() },
            (Some(query), None) => self.query(query)?,
            // Each cell is cast to its column, so the rows need no type in common.
            (_, Some(values)) => {
                let rows =
                    self.rows(values, |binder, column, cell| match positions.get(column) {
                        Some(&position) => Ok(binder.assigned(&mut target, position, cell)?.value),
                        None => binder.expr(cell),
                    })?;
                self.values(rows)?
            }
        };
        if insert.is_by_name {
            positions = target.positions_for(&source.columns, true)?;
        }
        let given = target.assign_columns(&positions, &source.columns)?;
        let clause = Clause::always(Action::Insert(given));
        let plain = Changes::new(target, source.plan, None, vec![clause]);
        match &insert.on_conflict {
            Some(on_conflict) => self.upsert(plain, &positions, on_conflict),
            None => Ok(plain),
        }
    }
}
