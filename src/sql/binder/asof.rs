//! ASOF JOIN: each left row with the nearest right row at or before it (or after), among those with
//! the same keys.
//!
//! Both sides go into one stream, sorted by key and time, where a window carries the latest right
//! row forward. That is one sort, however many rows share a key.

use super::Binder;
use crate::data::{Comparison, SortOrder, Type};
use crate::functions::window::WINDOWS;
use crate::plan::{
    Column, Computed, Expr, ExprKind, Frame, FrameUnit, Plan, SortKey, Window, WindowCall,
    WindowFunction,
};
use crate::{Error, Result};

/// A comparison, with its operand of the left side first.
struct Link {
    op: Comparison,
    left: Expr,
    right: Expr,
}

/// The equalities, and then the one inequality.
fn links(left: &Plan, right: &Plan, condition: Expr) -> Result<Vec<Link>> {
    let (left, right) = (left.column_ids(), right.column_ids());
    let wrong = || {
        Error::syntax(
            "an ASOF join needs one comparison with <, <=, > or >= between its sides, and any number of equalities",
        )
    };
    let link = |Expr { kind, mut args, .. }: Expr| match (kind, args.pop(), args.pop()) {
        (ExprKind::Compare(op), Some(b), Some(a))
            if a.reads_only(&left) && b.reads_only(&right) =>
        {
            Ok(Link { op, left: a, right: b })
        }
        (ExprKind::Compare(op), Some(b), Some(a))
            if b.reads_only(&left) && a.reads_only(&right) =>
        {
            Ok(Link { op: op.mirrored(), left: b, right: a })
        }
        _ => Err(wrong()),
    };
    let links = condition.conjuncts().into_iter().map(link).collect::<Result<Vec<_>>>()?;
    let (mut keys, others): (Vec<Link>, Vec<Link>) = links
        .into_iter()
        .partition(|link| matches!(link.op, Comparison::Eq | Comparison::NotDistinct));
    match <[Link; 1]>::try_from(others) {
        Ok([time]) if !matches!(time.op, Comparison::NotEq | Comparison::Distinct) => {
            keys.push(time)
        }
        _ => return Err(wrong()),
    }
    Ok(keys)
}

impl Binder<'_> {
    pub(super) fn asof(
        &self,
        left: Plan,
        right: Plan,
        condition: Expr,
        keeps_unmatched: bool,
    ) -> Result<Plan> {
        super::lift::forbid_where(&condition, "an ASOF join", ExprKind::needs_a_node)?;
        let links = links(&left, &right, condition)?;
        let (of_left, of_right, op) = (left.columns(), right.columns(), links[links.len() - 1].op);

        // Each right value is wrapped in a row, so that IGNORE NULLS can tell it from no row at all.
        let wrap = |value: Expr| self.call("row", vec![value], None);
        let wrapped = of_right
            .iter()
            .map(Column::expr)
            .chain([Expr::boolean(true)])
            .map(wrap)
            .collect::<Result<Vec<_>>>()?;
        let keys: Vec<Column> = links.iter().map(|link| Column::describing(&link.left)).collect();
        let (is_left, carried) = (
            Column::new("is_left", Type::Boolean),
            wrapped.iter().map(Column::describing).collect::<Vec<_>>(),
        );
        let columns = [&keys[..], std::slice::from_ref(&is_left), &of_left, &carried].concat();
        let nulls = |columns: &[Column]| {
            columns.iter().map(|column| Expr::null(column.ty.clone())).collect::<Vec<_>>()
        };
        let side = |plan: Plan, values: Vec<Expr>| {
            let own: Vec<Column> = columns.iter().map(Column::twin).collect();
            (plan.map(own.iter().cloned().zip(values).collect()), own)
        };
        let strict = || links.iter().filter(|link| link.op != Comparison::NotDistinct);
        let right =
            right.filter(strict().map(|link| link.right.clone().null_test().negated()).collect());
        let (left_keys, right_keys): (Vec<Expr>, Vec<Expr>) =
            links.into_iter().map(|link| (link.left, link.right)).unzip();
        let left = side(
            left,
            [
                left_keys,
                vec![Expr::boolean(true)],
                of_left.iter().map(Column::expr).collect(),
                nulls(&carried),
            ]
            .concat(),
        );
        let right = side(
            right,
            [right_keys, vec![Expr::boolean(false)], nulls(&of_left), wrapped].concat(),
        );

        // A left row with no time comes before every right row, and so finds none.
        let (time, keys) = (&keys[keys.len() - 1], &keys[..keys.len() - 1]);
        let by_time = SortOrder {
            descending: matches!(op, Comparison::Lt | Comparison::LtEq),
            nulls_first: true,
        };
        let on_a_tie = SortOrder {
            descending: matches!(op, Comparison::Lt | Comparison::Gt),
            nulls_first: false,
        };
        let order_by = vec![
            SortKey { expr: time.expr(), order: by_time },
            SortKey { expr: is_left.expr(), order: on_a_tie },
        ];
        let functions = carried
            .iter()
            .map(|column| Ok((column.twin(), self.latest(column)?)))
            .collect::<Result<Vec<Computed>>>()?;
        let unwrap = |(latest, _): &Computed| {
            self.call("struct_extract", vec![latest.expr(), super::literal::integer(1)], None)
        };
        let mut values = functions.iter().map(unwrap).collect::<Result<Vec<_>>>()?;
        let is_matched = values.pop().filter(|_| !keeps_unmatched);

        let input = Box::new(Plan::Union { inputs: vec![left, right], columns });
        let window = Plan::Window(Window {
            input,
            partition_by: keys.iter().map(Column::expr).collect(),
            order_by,
            functions,
        });
        let rows = window.filter([is_left.expr()].into_iter().chain(is_matched).collect());
        Ok(rows.map(
            of_left.iter().map(Column::passed).chain(of_right.into_iter().zip(values)).collect(),
        ))
    }

    /// `last_value(column IGNORE NULLS)` over the rows so far.
    fn latest(&self, column: &Column) -> Result<Expr> {
        let function =
            WINDOWS.find("last_value").ok_or_else(|| Error::internal("last_value is missing"))?;
        let (function, args, ty) =
            self.choose(function, vec![(String::new(), column.expr())], None)?;
        let frame = Frame { unit: FrameUnit::Rows, ..Frame::DEFAULT };
        let call = WindowCall {
            function: WindowFunction::Builtin(function),
            argument_count: 1,
            ignores_nulls: true,
            frame,
            order: Vec::new(),
        };
        Ok(Expr::new(ExprKind::Window(Box::new(call)), args, ty))
    }
}
