//! ASOF JOIN: each left row with the nearest right row at or before it (or after), among those that
//! meet the other conditions.
//!
//! Both sides go into one stream, sorted by key and time, where a window carries the latest right
//! row forward. That is one sort, however many rows share a key. A condition on both sides that is
//! no equality cannot be met that way: then all pairs are joined, and the nearest of them is kept.

use super::join_plan::{SqlJoin, joined};
use crate::data::{Comparison, SortOrder, Type};
use crate::functions::window::WINDOWS;
use crate::plan::{
    Column, ColumnSet, Computed, Expr, ExprKind, Frame, FrameUnit, Plan, SortKey, Window,
    WindowCall, WindowFunction,
};
use crate::sql::binder::Binder;
use crate::sql::binder::expr::arguments::Argument;
use crate::sql::binder::expr::literal::integer;
use crate::sql::binder::expr::typing::TypedCall;
use crate::sql::binder::select::lift::forbid_where;
use crate::{Error, Result};

/// A comparison, with its operand of the left side first.
struct Link {
    op: Comparison,
    left: Expr,
    right: Expr,
}

impl Link {
    fn of(condition: &Expr, left: &ColumnSet, right: &ColumnSet) -> Option<Self> {
        let (&ExprKind::Compare(op), [a, b]) = (&condition.kind, &condition.args[..]) else {
            return None;
        };
        let are_in_order = |a: &Expr, b: &Expr| !a.reads_any(right) && !b.reads_any(left);
        if are_in_order(a, b) {
            Some(Self { op, left: a.clone(), right: b.clone() })
        } else if are_in_order(b, a) {
            Some(Self { op: op.mirrored(), left: b.clone(), right: a.clone() })
        } else {
            None
        }
    }

    /// Whether the nearest right row is a later one.
    fn looks_ahead(&self) -> bool {
        matches!(self.op, Comparison::Lt | Comparison::LtEq)
    }
}

/// The parts of the condition, by what they read.
struct Conditions {
    /// The one inequality.
    time: Link,
    keys: Vec<Link>,
    of_left: Vec<Expr>,
    of_right: Vec<Expr>,
    /// Whether any part is none of those.
    has_others: bool,
}

impl Conditions {
    fn of(condition: Expr, left: &Plan, right: &Plan) -> Result<Self> {
        use Comparison::*;
        let left = left.column_ids();
        let right = right.column_ids();
        let mut times = Vec::new();
        let mut keys = Vec::new();
        let mut has_others = false;
        let mut of_left = Vec::new();
        let mut of_right = Vec::new();
        for part in condition.conjuncts() {
            match Link::of(&part, &left, &right) {
                _ if part.as_boolean() == Some(true) => {}
                _ if !part.reads_any(&left) => of_right.push(part),
                _ if !part.reads_any(&right) => of_left.push(part),
                Some(link @ Link { op: Eq | NotDistinct, .. }) => keys.push(link),
                Some(link @ Link { op: Lt | LtEq | Gt | GtEq, .. }) => times.push(link),
                _ => has_others = true,
            }
        }
        let Ok([time]) = <[Link; 1]>::try_from(times) else {
            return Err(Error::syntax(
                "an ASOF join needs one comparison with <, <=, > or >= between its sides, \
                 and no second",
            ));
        };
        Ok(Self { time, keys, of_left, of_right, has_others })
    }
}

/// Joins all pairs that meet `condition`, and keeps the nearest for each left row.
fn by_pairs(left: Plan, kind: SqlJoin, right: Plan, condition: Expr, time: Link) -> Result<Plan> {
    match kind {
        SqlJoin::Semi | SqlJoin::Anti => joined(left, kind, right, condition),
        SqlJoin::Inner | SqlJoin::Left => {
            let (left, number) = left.numbered(Vec::new(), Vec::new())?;
            let order = SortOrder { descending: !time.looks_ahead(), nulls_first: false };
            let nearest_first = vec![SortKey { expr: time.right, order }];
            let pairs = joined(left, kind, right, condition)?;
            pairs.limit_each(vec![number.expr()], nearest_first, 0, Some(1))
        }
        SqlJoin::Right | SqlJoin::Full => Err(Error::unsupported(
            "a RIGHT or FULL ASOF join that is lateral, or has another condition on both sides,",
        )),
    }
}

fn nulls(columns: &[Column]) -> Vec<Expr> {
    columns.iter().map(|column| Expr::null(column.ty.clone())).collect()
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn asof(
        &self,
        left: Plan,
        kind: SqlJoin,
        right: Plan,
        condition: Expr,
    ) -> Result<Plan> {
        forbid_where(&condition, "an ASOF join", ExprKind::needs_a_node)?;
        let Conditions { time, mut keys, of_left, mut of_right, has_others } =
            Conditions::of(condition.clone(), &left, &right)?;
        if has_others || right.reads_any(&left.column_ids()) {
            return by_pairs(left, kind, right, condition, time);
        }
        // A NULL matches nothing, so a right row that has one is no candidate.
        let strict = keys.iter().chain([&time]).filter(|link| link.op != Comparison::NotDistinct);
        of_right.extend(strict.map(|link| link.right.clone().null_test().negated()));
        let keeps_right = kind.keeps_unmatched_right();
        let right = if keeps_right { right } else { right.filter(std::mem::take(&mut of_right)) };
        // The rows that can match nothing get a key that no row of the other side has.
        if keeps_right || !of_left.is_empty() {
            let key = |conditions, apart| integer(0).when(Expr::all(conditions), integer(apart));
            keys.push(Link { op: Comparison::Eq, left: key(of_left, 1), right: key(of_right, 2) });
        }
        self.by_sorting(left, kind, right, keys, time)
    }

    /// Sorts the union of both sides, whose columns are the keys, the time, `is_left`, the left
    /// side's columns and the right side's. Each side has NULLs for the columns of the other.
    fn by_sorting(
        &self,
        left: Plan,
        kind: SqlJoin,
        right: Plan,
        mut links: Vec<Link>,
        time: Link,
    ) -> Result<Plan> {
        let of_left = left.columns();
        let of_right = right.columns();
        // A left row with no time comes before every right row, and so finds none.
        let by_time = SortOrder { descending: time.looks_ahead(), nulls_first: true };
        // At equal times the right row comes first, and so matches, except with `<` or `>`.
        let on_a_tie = SortOrder {
            descending: matches!(time.op, Comparison::Lt | Comparison::Gt),
            nulls_first: false,
        };
        links.push(time);

        // Each right value is wrapped in a row, so that IGNORE NULLS can tell a NULL value from a
        // left row. An extra TRUE at the end shows whether a left row has a match.
        let wrap = |value: Expr| self.call("row", vec![value], None);
        let wrapped = of_right
            .iter()
            .map(Column::expr)
            .chain([Expr::boolean(true)])
            .map(wrap)
            .collect::<Result<Vec<_>>>()?;
        let keys: Vec<Column> = links.iter().map(|link| Column::describing(&link.left)).collect();
        let is_left = Column::new("is_left", Type::Boolean);
        let carried = wrapped.iter().map(Column::describing).collect::<Vec<_>>();
        let columns = [&keys[..], std::slice::from_ref(&is_left), &of_left, &carried].concat();
        let side = |plan: Plan, values: [Vec<Expr>; 4]| {
            let own: Vec<Column> = columns.iter().map(Column::twin).collect();
            (plan.map(own.iter().cloned().zip(values.concat()).collect()), own)
        };
        let (left_keys, right_keys) = links.into_iter().map(|link| (link.left, link.right)).unzip();
        let left_values = of_left.iter().map(Column::expr).collect();
        let left = side(left, [left_keys, vec![Expr::boolean(true)], left_values, nulls(&carried)]);
        let right = side(right, [right_keys, vec![Expr::boolean(false)], nulls(&of_left), wrapped]);

        let mut functions = carried
            .iter()
            .map(|column| Ok((column.twin(), self.skipping_nulls("last_value", column)?)))
            .collect::<Result<Vec<Computed>>>()?;
        let unwrap = |(latest, _): &Computed| {
            self.call("struct_extract", vec![latest.expr(), integer(1)], None)
        };
        let mut values = functions.iter().map(unwrap).collect::<Result<Vec<_>>>()?;
        let is_matched = values.pop().ok_or_else(|| Error::internal("ASOF lost its flag"))?;
        let mut is_kept = Expr::all(match kind {
            SqlJoin::Left | SqlJoin::Full => vec![is_left.expr()],
            SqlJoin::Inner | SqlJoin::Right | SqlJoin::Semi => vec![is_left.expr(), is_matched],
            SqlJoin::Anti => vec![is_left.expr(), is_matched.null_test()],
        });
        if kind.keeps_unmatched_right() {
            // A right row is matched exactly if a left row comes next.
            let (next, _) =
                functions.push_mut((is_left.twin(), self.skipping_nulls("lead", &is_left)?));
            let is_passed_over = next.expr().compare(Comparison::Distinct, Expr::boolean(true));
            let is_unmatched_right = Expr::all(vec![is_left.expr().negated(), is_passed_over]);
            is_kept = Expr::any(vec![is_kept, is_unmatched_right]);
        }
        if kind.has_only_left_columns() {
            values.clear();
        }

        let time = &keys[keys.len() - 1];
        let keys = &keys[..keys.len() - 1];
        let window = Plan::Window(Window {
            input: Box::new(Plan::Union { inputs: vec![left, right], columns }),
            last_rank: None,
            partition_by: keys.iter().map(Column::expr).collect(),
            order_by: vec![
                SortKey { expr: time.expr(), order: by_time },
                SortKey { expr: is_left.expr(), order: on_a_tie },
            ],
            functions,
        });
        let output = of_left.iter().map(Column::passed).chain(of_right.into_iter().zip(values));
        Ok(window.filter(is_kept.conjuncts()).map(output.collect()))
    }

    /// `name(column IGNORE NULLS)` over the rows so far.
    fn skipping_nulls(&self, name: &str, column: &Column) -> Result<Expr> {
        let function =
            WINDOWS.find(name).ok_or_else(|| Error::internal(format!("{name} is missing")))?;
        let TypedCall { function, args, returns } =
            self.choose(function, vec![Argument::positional(column.expr())], None)?;
        let frame = Frame { unit: FrameUnit::Rows, ..Frame::DEFAULT };
        let call = WindowCall {
            function: WindowFunction::Builtin(function),
            argument_count: 1,
            ignores_nulls: true,
            frame,
            order: Vec::new(),
        };
        Ok(Expr::new(ExprKind::Window(Box::new(call)), args, returns))
    }
}
