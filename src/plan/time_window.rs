//! `tumble`, `hop`, `session` and `watermark`.
//!
//! They are a node of their own only in a continuous query, where they also decide which rows are
//! late and when a window is over. Elsewhere they are written out as ordinary nodes.

use serde::{Deserialize, Serialize};

use super::calls::{aggregate, operands_of, overload};
use super::{
    Column, Expr, ExprKind, Frame, FrameBound, Plan, SortKey, Window, WindowCall, WindowFunction,
};
use crate::Result;
use crate::data::{Comparison, Interval, SortOrder, Type};
use crate::functions::calendar::hopping::Hopping;
use crate::functions::window::WINDOWS;

/// Gives the rows that have a time, each with the start and the end of a window that it is in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TimeWindow {
    pub input: Box<Plan>,
    pub time: Expr,
    pub shape: WindowShape,
    /// For sessions.
    pub partition_by: Vec<Expr>,
    /// How many microseconds the watermark is behind the greatest time so far. With none there is
    /// no watermark, and a window is never over.
    pub lateness: Option<i64>,
    /// After how many microseconds with no rows a file stops holding the watermark back.
    pub idle_timeout: i64,
    /// `window_start` and `window_end`.
    pub edges: [Column; 2],
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum WindowShape {
    Hopping(Hopping),
    Session {
        gap: i64,
    },
    /// There is only a watermark, and no column is added.
    Unwindowed,
}

/// In microseconds alone, so that it is as long in any time zone.
fn interval(micros: i64) -> Expr {
    Expr::literal(Interval { micros, ..Interval::default() }, Type::Interval)
}

/// A call of the window function or aggregate `name` with one argument.
fn over(name: &str, argument: Expr, frame: Frame) -> Result<Expr> {
    let args = vec![argument];
    let (function, ty) = match WINDOWS.find(name) {
        Some(_) => {
            let (own, ty) = overload(&WINDOWS, name, &operands_of(&args))?;
            (WindowFunction::Builtin(own), ty)
        }
        None => aggregate(name, &args).map(|(call, ty)| (WindowFunction::Aggregate(call), ty))?,
    };
    let call =
        WindowCall { function, argument_count: 1, ignores_nulls: false, frame, order: Vec::new() };
    Ok(Expr::new(ExprKind::Window(Box::new(call)), args, ty))
}

impl TimeWindow {
    pub fn added_columns(&self) -> &[Column] {
        if matches!(self.shape, WindowShape::Unwindowed) { &[] } else { &self.edges }
    }

    /// The same rows from ordinary nodes, for an input that is all there.
    pub fn expanded(self) -> Result<Plan> {
        let Self { input, time, shape, partition_by, .. } = self.clone();
        let [start, end] = self.edges;
        let timed = |input: Plan| {
            Expr::call("isfinite", vec![time.clone()]).map(|has| input.filter(vec![has]))
        };
        let gap = match shape {
            WindowShape::Unwindowed => return timed(*input),
            WindowShape::Hopping(Hopping { slide, size }) => {
                let starts =
                    Expr::call("window_starts", vec![time, interval(slide), interval(size)])?;
                let ends = Expr::call("+", vec![start.expr(), interval(size)])?;
                return Ok(input.flat_map(vec![(start, starts)]).extend(vec![(end, ends)]));
            }
            WindowShape::Session { gap } => interval(gap),
        };
        let window = |input, partition_by, is_ordered: bool, functions| {
            let order_by = Vec::from_iter(
                is_ordered.then(|| SortKey { expr: time.clone(), order: SortOrder::default() }),
            );
            Plan::Window(Window {
                input: Box::new(input),
                partition_by,
                order_by,
                functions,
                last_rank: None,
            })
        };
        let named = |name: &str, expr: Expr| (Column::new(name, expr.ty.clone()), expr);

        // A session's number is how many rows up to here came more than a gap after the one before.
        let previous = named("previous", over("lag", time.clone(), Frame::DEFAULT)?);
        let is_apart = Expr::call("+", vec![previous.0.expr(), gap.clone()])?
            .compare(Comparison::Lt, time.clone());
        let if_apart = Expr::boolean(true).when(is_apart, Expr::null(Type::Boolean));
        let number = named("session", over("count", if_apart, Frame::DEFAULT)?);
        let session = partition_by.iter().cloned().chain([number.0.expr()]).collect();
        let lagged = window(timed(*input)?, partition_by.clone(), true, vec![previous]);
        let numbered = window(lagged, partition_by, true, vec![number]);

        let whole = Frame { end: FrameBound::Unbounded, ..Frame::DEFAULT };
        let last = named("last", over("max", time.clone(), whole)?);
        let ends = Expr::call("+", vec![last.0.expr(), gap])?;
        let edges = vec![(start, over("min", time.clone(), whole)?), last];
        Ok(window(numbered, session, false, edges).extend(vec![(end, ends)]))
    }
}
