//! A result as cells of text that are safe to show.

use sipql::arrow::array::RecordBatch;
use sipql::text::{printable, spell_column};

use super::Look;

/// Stands for what is left out: rows, columns, or the end of a cell.
pub const ELLIPSIS: &str = "…";

const NULL: &str = "NULL";

#[derive(Clone)]
pub enum Value {
    /// Free of control characters, and so on one line.
    Text(String),
    Null,
    Omitted,
}

pub type Row = Vec<Value>;

impl Value {
    fn of(text: Option<&str>) -> Self {
        match text {
            None => Self::Null,
            Some(NULL) => Self::Text(format!("'{NULL}'")),
            Some(text) => Self::Text(printable(text)),
        }
    }

    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Null => NULL,
            Self::Omitted => ELLIPSIS,
        }
    }
}

pub fn rows_of(batch: &RecordBatch, look: &Look) -> sipql::Result<Vec<Row>> {
    let mut rows = vec![Row::new(); batch.num_rows()];
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        for (row, text) in rows.iter_mut().zip(&spell_column(field, array)?) {
            row.push(match &look.null {
                Some(null) if text.is_none() => Value::Text(printable(null)),
                _ => Value::of(text),
            });
        }
    }
    Ok(rows)
}
