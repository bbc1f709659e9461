//! Which way an expression moves for one row, as time passes.

use crate::data::{Comparison, Interval, Type};
use crate::plan::{Expr, ExprKind};

/// A condition that is falling can only turn false, and one that is rising only true.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::stream) enum Trend {
    Flat,
    Rising,
    Falling,
}

impl Trend {
    /// `None` if it may move either way, or is not understood.
    pub fn of(expr: &Expr) -> Option<Self> {
        if !expr.reads_clock() {
            return Some(Self::Flat);
        }
        let name = if let ExprKind::Call(call) = &expr.kind { call.function.name } else { "" };
        // The time of day starts again each night, and a month back from the 31st is before a month
        // back from the evening of the 30th.
        if expr.ty == Type::Time || expr.args.iter().any(may_have_months) {
            return None;
        }
        match (&expr.kind, name, &expr.args[..]) {
            (_, "age", _) => None,
            (_, _, args) if expr.is_a_clock() => {
                (!args.iter().any(Expr::reads_clock)).then_some(Self::Rising)
            }
            (ExprKind::Cast(_), _, [time]) if is_a_time(&expr.ty) && is_a_time(&time.ty) => {
                Self::of(time)
            }
            (_, "epoch" | "epoch_ms" | "epoch_us", [time]) => Self::of(time),
            (_, "date_trunc", [unit, time]) if !unit.reads_clock() => Self::of(time),
            (_, "+", [a, b]) => Self::of(a)?.plus(Self::of(b)?),
            (_, "-", [a, b]) => Self::of(a)?.plus(Self::of(b)?.reversed()),
            (ExprKind::Compare(Comparison::Gt | Comparison::GtEq), _, [a, b])
            | (ExprKind::Compare(Comparison::Lt | Comparison::LtEq), _, [b, a]) => {
                Self::of(a)?.plus(Self::of(b)?.reversed())
            }
            (ExprKind::And | ExprKind::Or, _, conditions) => {
                conditions.iter().try_fold(Self::Flat, |all, one| all.plus(Self::of(one)?))
            }
            _ => None,
        }
    }

    fn plus(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Flat, only) | (only, Self::Flat) => Some(only),
            _ => (self == other).then_some(self),
        }
    }

    fn reversed(self) -> Self {
        match self {
            Self::Flat => Self::Flat,
            Self::Rising => Self::Falling,
            Self::Falling => Self::Rising,
        }
    }
}

fn is_a_time(ty: &Type) -> bool {
    matches!(ty, Type::Date | Type::Timestamp | Type::TimestampTz)
}

/// For a span that does not itself depend on the time.
fn may_have_months(span: &Expr) -> bool {
    let value = || span.as_literal()?.get::<Interval>(0);
    span.ty == Type::Interval && !span.reads_clock() && value().is_none_or(|it| it.months != 0)
}
