//! Which of its columns a node may give [coded](crate::data::Coded): those that the nodes above it
//! read only through an evaluator, or as the keys of groups.
//!
//! A scan gives text as the codes of a file's dictionary, and an UNNEST gives a long value that it
//! repeats as a dictionary of one entry.

use foldhash::HashMap;

use crate::data::Physical;
use crate::plan::{ColumnId, ColumnSet, Computed, Expr, ExprKind};

/// From the most demanding to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    /// It must come as plain values.
    Plain,
    /// A copy of it may be made for each row.
    Copied,
    /// Only small results are made of it, as by `len(x)` or `x[i]`.
    Inspected,
}

/// The default allows no column.
#[derive(Clone, Default)]
pub(super) struct Coding(HashMap<ColumnId, Use>);

fn is_small(expr: &Expr) -> bool {
    use Physical::{Bool, F64, I64, I128, Interval};
    matches!(expr.ty.physical(), Bool | I64 | I128 | F64 | Interval)
        || expr.is_call_of("array_extract")
}

impl Coding {
    /// For the input of a node that only evaluates `exprs`.
    pub fn for_exprs<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Self {
        let mut coding = Self::default();
        exprs.into_iter().for_each(|expr| coding.note(expr, Use::Copied));
        coding
    }

    /// For the input of a map, where this is for its output.
    pub fn below_map<'a>(&self, columns: impl IntoIterator<Item = &'a Computed>) -> Self {
        let mut coding = Self::default();
        for (column, expr) in columns {
            coding.note(expr, self.use_of(column.id).max(Use::Copied));
        }
        coding
    }

    /// For the columns of a filter or a scan, which gives those that are `wanted`.
    pub fn below_filter(&self, conditions: &[Expr], wanted: &ColumnSet) -> Self {
        let mut coding = Self(wanted.iter().map(|&id| (id, self.use_of(id))).collect());
        conditions.iter().for_each(|condition| coding.note(condition, Use::Inspected));
        coding
    }

    /// If `expr` is a bare column, it has this use.
    fn note(&mut self, expr: &Expr, as_a_whole: Use) {
        let of_arguments = match &expr.kind {
            ExprKind::Column(column) => {
                let known = self.0.entry(column.id).or_insert(as_a_whole);
                *known = as_a_whole.min(*known);
                return;
            }
            ExprKind::DynamicFilter(_) => Use::Plain,
            ExprKind::Call(_) | ExprKind::IsNull if is_small(expr) => Use::Inspected,
            _ => Use::Copied,
        };
        expr.args.iter().for_each(|arg| self.note(arg, of_arguments));
    }

    fn use_of(&self, column: ColumnId) -> Use {
        self.0.get(&column).copied().unwrap_or(Use::Plain)
    }

    pub fn allows(&self, column: ColumnId) -> bool {
        self.use_of(column) != Use::Plain
    }

    /// Whether a whole batch may have one long value of `column`.
    pub fn allows_long(&self, column: ColumnId) -> bool {
        self.use_of(column) == Use::Inspected
    }
}
