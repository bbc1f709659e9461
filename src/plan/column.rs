//! Columns, which are told apart by ids and never by names or positions.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

use super::explain::operand;
use super::{Expr, ExprKind};
use crate::data::{Field, Type};

/// Names a column wherever it flows, so a rule can move a node without renumbering anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "SerializedId", into = "SerializedId")]
pub(crate) struct ColumnId(u64);

/// Its field has a name by which it can be found anywhere in a serialised plan.
#[derive(Serialize, Deserialize)]
struct SerializedId {
    column_id: u64,
}

static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// An id that comes from another process is never given to a new column of this one.
impl From<SerializedId> for ColumnId {
    fn from(SerializedId { column_id }: SerializedId) -> Self {
        NEXT_ID.fetch_max(column_id.saturating_add(1), Ordering::Relaxed);
        Self(column_id)
    }
}

impl From<ColumnId> for SerializedId {
    fn from(ColumnId(column_id): ColumnId) -> Self {
        Self { column_id }
    }
}

pub(crate) type ColumnSet = foldhash::HashSet<ColumnId>;

/// What to put in the place of some columns.
pub(crate) type Substitution = foldhash::HashMap<ColumnId, Expr>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Column {
    pub id: ColumnId,
    /// For people only.
    pub name: Arc<str>,
    pub ty: Type,
}

impl Column {
    /// A column unlike any other.
    pub fn new(name: impl Into<Arc<str>>, ty: Type) -> Self {
        Self { id: ColumnId(NEXT_ID.fetch_add(1, Ordering::Relaxed)), name: name.into(), ty }
    }

    /// A new column for the value of `expr`, named for EXPLAIN.
    pub fn describing(expr: &Expr) -> Self {
        Self::called(expr.to_string(), &expr.ty)
    }

    /// As [`describing`](Self::describing), for a value that other expressions will read.
    pub fn for_operand(expr: &Expr) -> Self {
        Self::called(operand(expr).to_string(), &expr.ty)
    }

    fn called(text: String, ty: &Type) -> Self {
        const LONGEST_NAME: usize = 60;
        let cut = text.floor_char_boundary(LONGEST_NAME);
        Self::new(if cut < text.len() { format!("{}…", &text[..cut]) } else { text }, ty.clone())
    }

    /// A new column with the same name and type.
    pub fn twin(&self) -> Self {
        Self::new(self.name.clone(), self.ty.clone())
    }

    pub fn field(&self) -> Field {
        Field::new(&*self.name, self.ty.clone())
    }

    pub fn expr(&self) -> Expr {
        Expr::new(ExprKind::Column(self.clone()), Vec::new(), self.ty.clone())
    }

    /// The entry of a map or an aggregate that passes this column on unchanged.
    pub fn passed(&self) -> (Column, Expr) {
        (self.clone(), self.expr())
    }
}

impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}
