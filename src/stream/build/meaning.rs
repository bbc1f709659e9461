//! Sums up what a plan computes, in a way that edits which change nothing do not touch: the names
//! of its columns and tables, the options of its readers, its order, its lateness, or a wider type.

use foldhash::HashMap;

use crate::data::Type;
use crate::functions::cast::widens;
use crate::plan::{Column, ColumnId, Computed, Expr, ExprKind, JoinKind, Plan};
use crate::storage::version::checksum;

/// The results of these depend on the types of their arguments: `concat(1)` is not `concat(1.0)`.
const TYPE_SENSITIVE: &[&str] =
    &["//", "||", "concat", "concat_ws", "format", "hash", "printf", "to_json", "typeof"];

pub(super) fn of(plan: &Plan, output: &[Column]) -> u32 {
    let mut summary = Summary::default();
    let rows = summary.rows(plan);
    let columns = Vec::from_iter(output.iter().map(|column| summary.column(column.id)));
    digest(format!("{rows} {columns:?}"))
}

/// Each such call in `plan`, with the types of its arguments.
pub(super) fn type_sensitive_calls(plan: &Plan) -> Vec<String> {
    let describe = |expr: &Expr| {
        let name = match &expr.kind {
            ExprKind::Cast(_) if matches!(expr.ty, Type::Varchar | Type::Json) => "a cast to text",
            ExprKind::Call(call) if TYPE_SENSITIVE.contains(&call.function.name) => {
                call.function.name
            }
            // Two dates are a number of days apart, and two timestamps an interval.
            ExprKind::Call(call) if call.function.name == "-" && are_times(&expr.args) => "-",
            _ => return None,
        };
        let types = Vec::from_iter(expr.args.iter().map(|arg| arg.ty.to_string()));
        Some(format!("{name} of {}", types.join(" and ")))
    };
    let followed = plan.nodes().filter(|node| node.is_continuous());
    followed.flat_map(Plan::exprs).flat_map(Expr::nodes).filter_map(describe).collect()
}

fn are_times(args: &[Expr]) -> bool {
    args.iter().all(|arg| matches!(arg.ty.nearest(), Type::Date | Type::Timestamp))
}

fn digest(text: String) -> u32 {
    checksum(text.as_bytes())
}

/// A digest of each column and each cache that has been met.
#[derive(Default)]
struct Summary {
    digests: HashMap<ColumnId, u32>,
    scans: usize,
}

impl Summary {
    fn column(&self, id: ColumnId) -> u32 {
        self.digests.get(&id).copied().unwrap_or_default()
    }

    fn expr(&self, expr: &Expr) -> u32 {
        let kind = match &expr.kind {
            ExprKind::Column(column) => return self.column(column.id),
            ExprKind::Cast(_) if widens(&expr.args[0].ty, &expr.ty) => {
                return self.expr(&expr.args[0]);
            }
            ExprKind::Cast(failure) => format!("{failure:?} {}", expr.ty),
            ExprKind::Literal(_) => {
                let text = expr.to_string();
                text.parse::<f64>()
                    .ok()
                    .filter(|it| it.abs() < 1e15)
                    .map_or(text, |it| it.to_string())
            }
            ExprKind::Call(call) => call.function.name.to_owned(),
            ExprKind::CustomCall(custom) => custom.function.name.to_owned(),
            ExprKind::Aggregate(call) => {
                let name = call.function.function.name;
                format!("{name} {} {:?} {}", call.is_distinct, call.order, call.has_filter)
            }
            // Its text has the function and the frame, and with its columns unnamed nothing else.
            ExprKind::Window(_) => {
                let mut unnamed = expr.clone();
                unnamed.replace(&mut |part| part.as_column().map(|_| Expr::null(Type::Null)));
                unnamed.to_string()
            }
            other => format!("{other:?}"),
        };
        let args = Vec::from_iter(expr.args.iter().map(|arg| self.expr(arg)));
        digest(format!("{kind}{args:?}"))
    }

    fn define(&mut self, columns: &[Computed]) {
        for (column, expr) in columns {
            self.digests.insert(column.id, self.expr(expr));
        }
    }

    /// Gives each of `columns` that has none yet a digest by its place among them.
    fn number(&mut self, columns: Vec<Column>, rows: u32) {
        let new = columns.iter().filter(|column| !self.digests.contains_key(&column.id));
        for (number, id) in Vec::from_iter(new.map(|column| column.id)).into_iter().enumerate() {
            self.digests.insert(id, digest(format!("{rows} {number}")));
        }
    }

    /// The digest of the rows of `plan`, whose columns have theirs from then on.
    fn rows(&mut self, plan: &Plan) -> u32 {
        if let Plan::Cache { name, shared, body } = plan {
            let rows = self.rows(shared);
            self.digests.insert(name.id, rows);
            return self.rows(body);
        }
        let inputs = Vec::from_iter(plan.inputs().into_iter().map(|input| self.rows(input)));
        let node = match plan {
            Plan::Map { columns, .. } => {
                self.define(columns);
                return inputs[0];
            }
            Plan::Sort { limit: None, .. } => return inputs[0],
            Plan::Scan(scan) => {
                self.scans += 1;
                for (column, position) in &scan.columns {
                    let name = scan.source.fields()[*position].name.to_lowercase();
                    self.digests.insert(column.id, digest(format!("{} {name}", self.scans)));
                }
                // A checkpoint knows the paths that it follows, and a view may give them any name.
                if scan.source.growing().is_some() {
                    "followed".to_owned()
                } else {
                    scan.name.clone()
                }
            }
            Plan::Cached { name, columns } => {
                self.scans += 1;
                for (column, shown) in columns {
                    self.digests.insert(
                        column.id,
                        digest(format!("{} {}", self.scans, self.column(*shown))),
                    );
                }
                self.column(name.id).to_string()
            }
            Plan::Union { inputs, .. } => {
                let columns = inputs.iter().flat_map(|(_, columns)| columns);
                format!("union {:?}", Vec::from_iter(columns.map(|column| self.column(column.id))))
            }
            Plan::Join(join) if matches!(join.kind, JoinKind::Mark { .. }) => "mark".to_owned(),
            Plan::Join(join) => format!("{:?}", join.kind),
            Plan::Sort { keys, limit: Some(top), .. } => {
                format!("top {} {:?}", top.count, Vec::from_iter(keys.iter().map(|key| key.order)))
            }
            Plan::Limit { offset, count, .. } => format!("limit {offset} {count:?}"),
            Plan::Window(window) => {
                let orders = Vec::from_iter(window.order_by.iter().map(|key| key.order));
                format!("window {} {orders:?} {:?}", window.partition_by.len(), window.last_rank)
            }
            Plan::TimeWindow(window) => format!("{:?} {}", window.shape, window.lateness.is_some()),
            Plan::Aggregate { keys, .. } => format!("aggregate {}", keys.len()),
            Plan::FlatMap(flat_map) => format!("flat map {}", flat_map.outer.is_some()),
            Plan::Filter { .. } => "filter".to_owned(),
            Plan::Values { columns, .. } => format!("values {}", columns.len()),
            Plan::Recursive(_) | Plan::Received(_) | Plan::Cache { .. } | Plan::Barrier { .. } => {
                "other".to_owned()
            }
        };
        let exprs = Vec::from_iter(plan.exprs().into_iter().map(|expr| self.expr(expr)));
        let rows = digest(format!("{node} {inputs:?} {exprs:?}"));
        self.number(plan.columns(), rows);
        rows
    }
}
