//! Copies the tree of a plan into the classes of `sipql.tree`.
//!
//! Nothing here recurses, so a plan of any depth fits the caller's stack.

use std::collections::HashMap;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use sipql::tree::{Column, Comparison, Computed, Expr, ExprKind, Node, NodeKind, SortKey};

use crate::error::{Failure, Result};
use crate::rows::object_of;

type Object<'py> = Bound<'py, PyAny>;
type Tuple<'py> = Bound<'py, PyTuple>;

pub fn tree_of<'py>(py: Python<'py>, root: Node<'_>) -> Result<Object<'py>> {
    let mut builder = Builder { py, module: py.import("sipql.tree")?, ids: HashMap::new() };
    bottom_up(py, root, Node::inputs, |node, inputs| builder.node(node, inputs))
}

/// Makes the object of each part of a tree from those of its children.
fn bottom_up<'py, T: Copy>(
    py: Python<'py>,
    root: T,
    children_of: fn(T) -> Vec<T>,
    mut make: impl FnMut(T, Tuple<'py>) -> Result<Object<'py>>,
) -> Result<Object<'py>> {
    let mut unvisited = vec![root];
    let mut visited = Vec::new();
    while let Some(part) = unvisited.pop() {
        let children = children_of(part);
        visited.push((part, children.len()));
        unvisited.extend(children);
    }
    // Backwards, each part comes just after its children, and those from the first to the last.
    let mut made = Vec::new();
    for (part, child_count) in visited.into_iter().rev() {
        let children = PyTuple::new(py, made.split_off(made.len() - child_count))?;
        made.push(make(part, children)?);
    }
    Ok(made.swap_remove(0))
}

struct Builder<'py> {
    py: Python<'py>,
    module: Bound<'py, PyModule>,
    /// A number for each column, since several may have one name.
    ids: HashMap<Column, usize>,
}

impl<'py> Builder<'py> {
    fn node(&mut self, node: Node<'_>, inputs: Tuple<'py>) -> Result<Object<'py>> {
        let fields = PyDict::new(self.py);
        fields.set_item("inputs", inputs)?;
        fields.set_item("columns", self.each(&node.columns(), Self::column)?)?;
        fields.set_item("exprs", self.exprs(&node.exprs())?)?;
        fields.set_item("estimated_rows", node.estimated_rows())?;
        fields.set_item("text", node.to_string())?;
        let class = self.add_details(node.kind(), &fields)?;
        Ok(self.module.call_method(class, (), Some(&fields))?)
    }

    /// Adds the `fields` that only this `kind` has, and gives the name of its class.
    fn add_details(
        &mut self,
        kind: NodeKind<'_>,
        fields: &Bound<'py, PyDict>,
    ) -> Result<&'static str> {
        Ok(match kind {
            NodeKind::Scan { table, conditions, .. } => {
                fields.set_item("table", table)?;
                fields.set_item("conditions", self.exprs(&conditions)?)?;
                "Scan"
            }
            NodeKind::Map { columns, .. } => {
                fields.set_item("computed", self.each(&columns, Self::computed)?)?;
                "Map"
            }
            NodeKind::Filter { conditions, .. } => {
                fields.set_item("conditions", self.exprs(&conditions)?)?;
                "Filter"
            }
            NodeKind::FlatMap { lists, is_outer, .. } => {
                fields.set_item("lists", self.each(&lists, Self::computed)?)?;
                fields.set_item("is_outer", is_outer)?;
                "FlatMap"
            }
            NodeKind::Aggregate { keys, aggregates, .. } => {
                fields.set_item("keys", self.each(&keys, Self::computed)?)?;
                fields.set_item("aggregates", self.each(&aggregates, Self::computed)?)?;
                "Aggregate"
            }
            NodeKind::Join { kind, conditions, .. } => {
                fields.set_item("join_kind", format!("{kind:?}").to_lowercase())?;
                fields.set_item("conditions", self.exprs(&conditions)?)?;
                "Join"
            }
            NodeKind::Values { rows, .. } => {
                let row_of = |this: &mut Self, row: &Vec<Expr>| Ok(this.exprs(row)?.into_any());
                fields.set_item("rows", self.each(&rows, row_of)?)?;
                "Values"
            }
            NodeKind::Window { functions, partition_by, order_by, .. } => {
                fields.set_item("functions", self.each(&functions, Self::computed)?)?;
                fields.set_item("partition_by", self.exprs(&partition_by)?)?;
                fields.set_item("order_by", self.each(&order_by, Self::sort_key)?)?;
                "Window"
            }
            NodeKind::TimeWindow { time, .. } => {
                fields.set_item("time", self.expr(time)?)?;
                "TimeWindow"
            }
            NodeKind::Sort { keys, limit, .. } => {
                fields.set_item("keys", self.each(&keys, Self::sort_key)?)?;
                fields.set_item("limit", limit)?;
                "Sort"
            }
            NodeKind::Limit { offset, count, .. } => {
                fields.set_item("offset", offset)?;
                fields.set_item("count", count)?;
                "Limit"
            }
            NodeKind::Union => "Union",
            NodeKind::Recursive { name, .. } => {
                fields.set_item("name", name)?;
                "Recursive"
            }
            NodeKind::Cache { name, .. } => {
                fields.set_item("name", name)?;
                "Cache"
            }
            NodeKind::Cached { name, .. } => {
                fields.set_item("name", name)?;
                "Cached"
            }
            _ => "Node",
        })
    }

    fn each<T>(
        &mut self,
        items: &[T],
        make: impl Fn(&mut Self, &T) -> Result<Object<'py>>,
    ) -> Result<Tuple<'py>> {
        let objects = items.iter().map(|item| make(self, item)).collect::<Result<Vec<_>>>()?;
        Ok(PyTuple::new(self.py, objects)?)
    }

    fn column(&mut self, column: &Column) -> Result<Object<'py>> {
        let unused = self.ids.len();
        let id = *self.ids.entry(column.clone()).or_insert(unused);
        Ok(self.module.call_method1("Column", (id, column.name(), column.type_name()))?)
    }

    fn computed(&mut self, computed: &Computed<'_>) -> Result<Object<'py>> {
        let column = self.column(&computed.column)?;
        let expr = self.expr(computed.expr)?;
        Ok(self.module.call_method1("Computed", (column, expr))?)
    }

    fn sort_key(&mut self, key: &SortKey<'_>) -> Result<Object<'py>> {
        let expr = self.expr(key.expr)?;
        Ok(self.module.call_method1("SortKey", (expr, key.is_descending, key.has_nulls_first))?)
    }

    fn exprs(&mut self, exprs: &[Expr<'_>]) -> Result<Tuple<'py>> {
        self.each(exprs, |this, expr| this.expr(*expr))
    }

    fn expr(&mut self, root: Expr<'_>) -> Result<Object<'py>> {
        bottom_up(self.py, root, Expr::operands, |expr, operands| {
            let fields = PyDict::new(self.py);
            let kind = expr.kind();
            fields.set_item("kind", kind_name(&kind))?;
            fields.set_item("name", name_in(&kind))?;
            fields.set_item("type", expr.type_name())?;
            fields.set_item("operands", operands)?;
            fields.set_item("text", expr.to_string())?;
            match kind {
                ExprKind::Column(column) => fields.set_item("column", self.column(&column)?)?,
                ExprKind::Aggregate { is_distinct, .. } => {
                    fields.set_item("is_distinct", is_distinct)?
                }
                ExprKind::Literal(value) => match object_of(self.py, &value) {
                    // Such as an interval of months, which Python cannot hold.
                    Err(Failure::Engine(_)) => fields.set_item("value", expr.to_string())?,
                    object => fields.set_item("value", object?)?,
                },
                _ => {}
            }
            Ok(self.module.call_method("Expr", (), Some(&fields))?)
        })
    }
}

fn kind_name(kind: &ExprKind<'_>) -> &'static str {
    match kind {
        ExprKind::Column(_) => "column",
        ExprKind::Literal(_) => "literal",
        ExprKind::Parameter(_) => "parameter",
        ExprKind::Call(_) => "call",
        ExprKind::Aggregate { .. } => "aggregate",
        ExprKind::Window(_) => "window",
        ExprKind::Compare(_) => "compare",
        ExprKind::Cast => "cast",
        ExprKind::TryCast => "try_cast",
        ExprKind::And => "and",
        ExprKind::Or => "or",
        ExprKind::Not => "not",
        ExprKind::IsNull => "is_null",
        ExprKind::Case => "case",
        ExprKind::Coalesce => "coalesce",
        ExprKind::InList => "in_list",
        ExprKind::Try => "try",
        ExprKind::Lambda(_) => "lambda",
        ExprKind::Let => "let",
        ExprKind::Variable => "variable",
        ExprKind::DynamicFilter => "dynamic_filter",
        _ => "other",
    }
}

/// That of its column, parameter, function or operator.
fn name_in<'a>(kind: &'a ExprKind<'_>) -> Option<&'a str> {
    Some(match kind {
        ExprKind::Column(column) => column.name(),
        ExprKind::Parameter(name)
        | ExprKind::Call(name)
        | ExprKind::Aggregate { name, .. }
        | ExprKind::Window(name)
        | ExprKind::Lambda(name) => name,
        ExprKind::Compare(Comparison::Eq) => "=",
        ExprKind::Compare(Comparison::NotEq) => "<>",
        ExprKind::Compare(Comparison::Lt) => "<",
        ExprKind::Compare(Comparison::LtEq) => "<=",
        ExprKind::Compare(Comparison::Gt) => ">",
        ExprKind::Compare(Comparison::GtEq) => ">=",
        ExprKind::Compare(Comparison::Distinct) => "IS DISTINCT FROM",
        ExprKind::Compare(Comparison::NotDistinct) => "IS NOT DISTINCT FROM",
        _ => return None,
    })
}
