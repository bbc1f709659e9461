//! POSITIONAL JOIN: the n-th row of one side beside the n-th of the other, with NULLs after the
//! shorter side ends. It is a FULL join on the numbers of the rows.

use super::join_plan::{SqlJoin, joined};
use crate::Result;
use crate::data::{Comparison, SortOrder, Type};
use crate::plan::{Expr, ExprKind, Plan, SortKey};

pub(in crate::sql::binder) fn positional(left: Plan, right: Plan) -> Result<Plan> {
    let (left, of_left) = left.numbered(Vec::new(), Vec::new())?;
    let (right, of_right) = right.numbered(Vec::new(), Vec::new())?;
    let condition = of_left.expr().compare(Comparison::Eq, of_right.expr());
    let position =
        Expr::new(ExprKind::Coalesce, vec![of_left.expr(), of_right.expr()], Type::BigInt);
    Ok(Plan::Sort {
        input: Box::new(joined(left, SqlJoin::Full, right, condition)?),
        keys: vec![SortKey { expr: position, order: SortOrder::default() }],
        limit: None,
    })
}
