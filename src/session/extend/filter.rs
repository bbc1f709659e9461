//! The conditions of a scan, in the few forms that another system is likely to know.

use crate::data;
use crate::plan::{ColumnId, Expr, ExprKind};
use crate::session::Value;

/// A condition on the rows of a table, with SQL's rules: a comparison with NULL does not hold, NaN
/// equals NaN and is above every number, and text is ordered by its bytes. Each value has the type
/// of its column.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Filter {
    /// The column, compared with the value.
    Compare(String, Comparison, Value),
    /// The column equals one of the values.
    In(String, Vec<Value>),
    /// The column is NULL.
    IsNull(String),
    /// The column is not NULL.
    IsNotNull(String),
    /// All of these hold.
    And(Vec<Filter>),
    /// One of these holds.
    Or(Vec<Filter>),
}

/// How a [`Filter`] compares its column with its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// `=`
    Eq,
    /// `<>`
    NotEq,
    /// `<`
    Lt,
    /// `<=`
    LtEq,
    /// `>`
    Gt,
    /// `>=`
    GtEq,
}

impl Filter {
    /// `None` if `condition` has none of the forms.
    pub(super) fn of(
        condition: &Expr,
        name_of: &dyn Fn(ColumnId) -> Option<String>,
    ) -> Option<Self> {
        let column = |expr: &Expr| name_of(expr.as_column()?.id);
        let value =
            |expr: &Expr| Some(Value(Expr::constant(expr.as_literal()?.clone(), expr.ty.clone())));
        let each =
            || condition.args.iter().map(|arg| Self::of(arg, name_of)).collect::<Option<_>>();
        Some(match (&condition.kind, &condition.args[..]) {
            (ExprKind::Column(_), _) => {
                Self::Compare(column(condition)?, Comparison::Eq, true.into())
            }
            (ExprKind::Compare(op), [left, right]) => {
                Self::Compare(column(left)?, Comparison::of(*op)?, value(right)?)
            }
            (ExprKind::InList, [tested, items @ ..]) => {
                Self::In(column(tested)?, items.iter().map(value).collect::<Option<_>>()?)
            }
            (ExprKind::IsNull, [tested]) => Self::IsNull(column(tested)?),
            (ExprKind::Not, [Expr { kind: ExprKind::IsNull, args, .. }]) => {
                Self::IsNotNull(column(&args[0])?)
            }
            (ExprKind::Not, [tested]) => {
                Self::Compare(column(tested)?, Comparison::Eq, false.into())
            }
            (ExprKind::And, _) => Self::And(each()?),
            (ExprKind::Or, _) => Self::Or(each()?),
            _ => return None,
        })
    }
}

impl Comparison {
    fn of(op: data::Comparison) -> Option<Self> {
        Some(match op {
            data::Comparison::Eq => Self::Eq,
            data::Comparison::NotEq => Self::NotEq,
            data::Comparison::Lt => Self::Lt,
            data::Comparison::LtEq => Self::LtEq,
            data::Comparison::Gt => Self::Gt,
            data::Comparison::GtEq => Self::GtEq,
            data::Comparison::Distinct | data::Comparison::NotDistinct => return None,
        })
    }
}
