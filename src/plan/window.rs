//! Window functions in a plan.

use serde::{Deserialize, Serialize};

use super::{AggregateCall, Column, Computed, Expr, ExprKind, FunctionRef, Plan, SortKey};
use crate::data::{Comparison, SortOrder, Type};
use crate::functions::window::{WINDOWS, WindowKernel};
use crate::{Error, Result};

/// Gives every input row, with a column for each of `functions`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Window {
    pub input: Box<Plan>,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortKey>,
    /// Each is an [`ExprKind::Window`] whose keys have moved to this node.
    pub functions: Vec<Computed>,
    /// If set, every function is a ranking, and rows whose `dense_rank` or else `rank` is past this
    /// may be left out.
    pub last_rank: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum WindowFunction {
    Builtin(FunctionRef<WindowKernel>),
    Aggregate(AggregateCall),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum FrameUnit {
    Rows,
    Range,
    Groups,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum FrameBound {
    /// The start of the partition for a start, and its end for an end.
    Unbounded,
    Preceding,
    CurrentRow,
    Following,
}

/// What EXCLUDE takes out of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Exclusion {
    CurrentRow,
    /// The row and those that tie with it.
    Group,
    Ties,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub unit: FrameUnit,
    pub start: FrameBound,
    pub end: FrameBound,
    pub exclusion: Option<Exclusion>,
}

impl Frame {
    pub const DEFAULT: Self = Self {
        unit: FrameUnit::Range,
        start: FrameBound::Unbounded,
        end: FrameBound::CurrentRow,
        exclusion: None,
    };

    /// How many ranges of rows a frame is. With an exclusion they are the rows before the gap, the
    /// row itself if it stays, and the rows after the gap.
    pub fn parts(self) -> usize {
        if self.exclusion.is_some() { 3 } else { 1 }
    }

    /// How many expressions a bound has. In ROWS and GROUPS an offset is one. In RANGE it is three:
    /// whether the offset is negative, the key moved by it, and the key itself in that same type.
    pub fn operands(self, bound: FrameBound) -> usize {
        match (bound, self.unit) {
            (FrameBound::Unbounded | FrameBound::CurrentRow, _) => 0,
            (_, FrameUnit::Range) => 3,
            _ => 1,
        }
    }
}

/// Its expression's arguments are those of the function, then the operands of the frame's start
/// and of its end, and while it is being bound, the partition keys and the order keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WindowCall {
    pub function: WindowFunction,
    pub argument_count: usize,
    pub ignores_nulls: bool,
    pub frame: Frame,
    pub order: Vec<SortOrder>,
}

impl WindowCall {
    /// The function's arguments, the operands of the start, those of the end, and the keys.
    pub fn split<'a>(&self, args: &'a [Expr]) -> [&'a [Expr]; 4] {
        let (own, rest) = args.split_at(self.argument_count);
        let (start, rest) = rest.split_at(self.frame.operands(self.frame.start));
        let (end, keys) = rest.split_at(self.frame.operands(self.frame.end));
        [own, start, end, keys]
    }
}

impl Window {
    /// The names of the functions, with `None` for an aggregate.
    pub fn function_names(&self) -> impl Iterator<Item = Option<&'static str>> {
        self.functions.iter().map(|(_, call)| match &call.kind {
            ExprKind::Window(call) if let WindowFunction::Builtin(builtin) = &call.function => {
                Some(builtin.function.name)
            }
            _ => None,
        })
    }
}

impl Plan {
    /// Adds `row_number()`, and gives its column.
    pub fn numbered(
        self,
        partition_by: Vec<Expr>,
        order_by: Vec<SortKey>,
    ) -> Result<(Self, Column)> {
        self.ranked("row_number", partition_by, order_by)
    }

    /// Adds the ranking function with this `name`, and gives its column.
    pub fn ranked(
        self,
        name: &str,
        partition_by: Vec<Expr>,
        order_by: Vec<SortKey>,
    ) -> Result<(Self, Column)> {
        let function = WINDOWS.find(name).ok_or_else(|| Error::internal(format!("no `{name}`")))?;
        let function = WindowFunction::Builtin(FunctionRef { function, overload: 0 });
        let call = WindowCall {
            function,
            argument_count: 0,
            ignores_nulls: false,
            frame: Frame::DEFAULT,
            order: Vec::new(),
        };
        let number = Column::new(format!("{name}()"), Type::BigInt);
        let functions = vec![(
            number.clone(),
            Expr::new(ExprKind::Window(Box::new(call)), Vec::new(), Type::BigInt),
        )];
        Ok((
            Self::Window(Window {
                input: Box::new(self),
                partition_by,
                order_by,
                functions,
                last_rank: None,
            }),
            number,
        ))
    }

    /// ORDER BY, OFFSET and LIMIT within each partition.
    pub fn limit_each(
        self,
        partition_by: Vec<Expr>,
        order_by: Vec<SortKey>,
        offset: usize,
        count: Option<usize>,
    ) -> Result<Self> {
        let (numbered, number) = self.numbered(partition_by, order_by)?;
        let bound = |op, rows: usize| {
            number
                .expr()
                .compare(op, Expr::literal(i64::try_from(rows).unwrap_or(i64::MAX), Type::BigInt))
        };
        let first = (offset > 0).then(|| bound(Comparison::Gt, offset));
        let last = count.map(|n| bound(Comparison::LtEq, offset.saturating_add(n)));
        Ok(numbered.filter(first.into_iter().chain(last).collect()))
    }
}
