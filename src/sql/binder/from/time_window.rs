//! `tumble`, `hop`, `session` and `watermark` in FROM.

use sqlparser::ast::{self, FunctionArg};

use super::table_function::{Reading, split};
use crate::data::{Interval, Type, same_name};
use crate::functions::calendar::hopping::{Hopping, span};
use crate::functions::cast::OnFailure;
use crate::plan::{Column, Expr, Plan, TimeWindow, WindowShape};
use crate::sql::binder::expr::typing::cast;
use crate::sql::binder::scope::Scope;
use crate::sql::binder::select::lift::{forbid, has_subquery};
use crate::sql::binder::select::select_list::call_of;
use crate::sql::binder::{Binder, BoundQuery, place, place_of, refuse_syntax, simple_name};
use crate::{Error, Result};

const EDGES: [&str; 2] = ["window_start", "window_end"];

/// A minute, in microseconds.
const IDLE_TIMEOUT: i64 = 60_000_000;

impl Binder<'_> {
    /// The table, and the name that qualifies its columns.
    pub(in crate::sql::binder) fn time_window(
        &mut self,
        name: &str,
        spans: &[&str],
        args: &[FunctionArg],
    ) -> Result<(BoundQuery, String)> {
        let mut unnamed = Vec::new();
        let mut lateness = None;
        let mut idle_timeout = IDLE_TIMEOUT;
        let mut keys = &[][..];
        for arg in args {
            match split(arg)? {
                (None, value) => unnamed.push(value),
                (Some(option), value) if same_name(&option.value, "lateness") => {
                    let micros = span(self.constant_interval(value)?, 0, "the lateness");
                    lateness = Some(micros.map_err(|error| error.at(place(value)))?);
                }
                (Some(option), value) if same_name(&option.value, "idle_timeout") => {
                    let micros = span(self.constant_interval(value)?, 1, "the idle timeout");
                    idle_timeout = micros.map_err(|error| error.at(place(value)))?;
                }
                (Some(option), value)
                    if name == "session" && same_name(&option.value, "partition_by") =>
                {
                    keys = match value {
                        ast::Expr::Array(list) => &list.elem,
                        only => std::slice::from_ref(only),
                    }
                }
                (Some(option), _) => {
                    let error = Error::name(format!("{name} has no option `{option}`"));
                    return Err(error
                        .at(place_of(option))
                        .suggesting(&option.value, ["lateness", "idle_timeout", "partition_by"]));
                }
            }
        }
        let Some((&[table, time], given)) =
            unnamed.split_first_chunk().filter(|(_, rest)| rest.len() == spans.len())
        else {
            let parameters = [&["table", "time"], spans].concat().join(", ");
            return Err(Error::types(format!("`{name}` takes ({parameters})")));
        };
        let given =
            given.iter().map(|each| self.constant_interval(each)).collect::<Result<Vec<_>>>()?;
        let shape = match (name, &given[..]) {
            ("session", &[gap]) => WindowShape::Session { gap: span(gap, 1, "the gap")? },
            (_, &[size]) => WindowShape::Hopping(Hopping::new(size, size)?),
            (_, &[slide, size]) => WindowShape::Hopping(Hopping::new(slide, size)?),
            _ => WindowShape::Unwindowed,
        };

        let (BoundQuery { plan, mut columns }, own_name) =
            self.nested(|binder| binder.table_argument(table))?;
        self.scopes.push(Scope::of_table(Some(&own_name), columns.clone()));
        let exprs: Result<Vec<Expr>> =
            keys.iter().chain([time]).map(|each| self.of_each_row(each)).collect();
        self.scopes.pop();
        let mut partition_by = exprs?;
        let time = as_a_time(partition_by.remove(keys.len()))?;
        let edges = EDGES.map(|edge| Column::new(edge, time.ty.clone()));
        let mut shared = self.ctes.iter().filter_map(|cte| cte.plan.as_ref());
        let may_be_continuous = plan.is_continuous() || shared.any(|plan| plan.is_continuous());
        let input = Box::new(plan);
        let node = TimeWindow { input, time, shape, partition_by, lateness, idle_timeout, edges };

        // The edges of an earlier window give way to those of this one.
        let added = node.added_columns();
        columns.retain(|column| !added.iter().any(|edge| same_name(&edge.name, &column.name)));
        columns.extend_from_slice(added);
        let plan = if may_be_continuous { Plan::TimeWindow(node) } else { node.expanded()? };
        Ok((BoundQuery { plan, columns }, own_name))
    }

    /// A table, a path, a table function or a subquery, written where an expression stands.
    pub(super) fn table_argument(&mut self, written: &ast::Expr) -> Result<(BoundQuery, String)> {
        let table = match written {
            ast::Expr::Subquery(query) => self.query(query).map(|table| (table, String::new())),
            ast::Expr::Nested(inner) => self.nested(|binder| binder.table_argument(inner)),
            ast::Expr::Identifier(name) => self.named_table(&name.clone().into()),
            ast::Expr::Function(call) => {
                let name = simple_name(&call.name)?;
                let args = call_of(written, &name.value).ok_or_else(|| refuse_syntax(written))?;
                self.table_function(name, args, false)
            }
            path => self.read(
                Reading::default(),
                &[FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(path.clone()))],
            ),
        };
        table.map_err(|error| error.at(place(written)))
    }

    /// An expression of the table's columns. A string is the name of one.
    fn of_each_row(&mut self, written: &ast::Expr) -> Result<Expr> {
        let expr = match written {
            ast::Expr::Value(ast::ValueWithSpan {
                value: ast::Value::SingleQuotedString(name),
                span,
            }) => self.expr(&ast::Expr::Identifier(ast::Ident::with_span(*span, name)))?,
            other => self.expr(other)?,
        };
        forbid(&expr, "a time window")?;
        if has_subquery(&expr) || expr.is_volatile() {
            return Err(Error::unsupported("a subquery or a volatile function in a time window")
                .at(place(written)));
        }
        Ok(expr)
    }

    fn constant_interval(&mut self, written: &ast::Expr) -> Result<Interval> {
        let interval =
            cast(self.expr(written)?, &Type::Interval, OnFailure::Error, place(written))?;
        let value = self.constant(&interval, "a time window")?.get(0);
        value.ok_or_else(|| {
            Error::value("the intervals of a time window cannot be NULL").at(place(written))
        })
    }
}

fn as_a_time(time: Expr) -> Result<Expr> {
    let span = time.span;
    match &time.ty {
        Type::Timestamp | Type::TimestampTz => Ok(time),
        Type::Date | Type::Foreign(_) | Type::Null => {
            cast(time, &Type::Timestamp, OnFailure::Error, span)
        }
        other => {
            Err(Error::types(format!("the time of a window must be a TIMESTAMP, not {other}"))
                .at(span)
                .with_hint("make one with a cast, strptime or epoch_ms".to_owned()))
        }
    }
}
