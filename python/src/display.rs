//! The first rows of a result as printable text, which `sipql._display` lays out.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use pyo3::prelude::*;
use sipql::text::{printable, spell_column, type_name};

use crate::error::Result;
use crate::run::Run;

pub const SHOWN_ROWS: usize = 20;
/// A longer cell or name is cut.
const SHOWN_CHARACTERS: usize = 80;

#[derive(Default)]
pub struct Preview {
    /// The name and the type of each, and whether it holds numbers.
    columns: Vec<(String, String, bool)>,
    rows: Vec<Vec<Option<String>>>,
    footer: String,
}

impl Preview {
    pub fn nothing() -> Self {
        Self { footer: "no result".to_owned(), ..Self::default() }
    }

    pub fn unrun(schema: &Schema) -> Result<Self> {
        let footer = "a continuous query: iterate over it for its changes".to_owned();
        Ok(Self { footer, ..Self::headed(schema)? })
    }

    /// Pulls no more of `batches` than it takes to know whether there are more than `most_rows`.
    pub fn of_rows(
        schema: &Schema,
        batches: impl IntoIterator<Item = Result<RecordBatch>>,
        most_rows: usize,
    ) -> Result<Self> {
        Self::first(schema, batches, most_rows, SHOWN_CHARACTERS)
    }

    /// A plan is shown whole.
    pub fn of_plan(run: Run) -> Result<Self> {
        Self::first(&run.schema.clone(), run, usize::MAX, usize::MAX)
    }

    pub fn text(self, py: Python<'_>) -> Result<String> {
        self.laid_out(py, "as_text")
    }

    pub fn html(self, py: Python<'_>) -> Result<String> {
        self.laid_out(py, "as_html")
    }

    fn laid_out(self, py: Python<'_>, layout: &str) -> Result<String> {
        let parts = (self.columns, self.rows, self.footer);
        Ok(py.import("sipql._display")?.call_method1(layout, parts)?.extract()?)
    }

    fn headed(schema: &Schema) -> Result<Self> {
        let columns = schema.fields().iter().map(|field| {
            let cut = |text: &str| shown(text, SHOWN_CHARACTERS);
            Ok((cut(field.name()), cut(&type_name(field)?), field.data_type().is_numeric()))
        });
        Ok(Self { columns: columns.collect::<Result<_>>()?, ..Self::default() })
    }

    fn first(
        schema: &Schema,
        batches: impl IntoIterator<Item = Result<RecordBatch>>,
        most_rows: usize,
        most_characters: usize,
    ) -> Result<Self> {
        let mut preview = Self::headed(schema)?;
        for batch in batches {
            let batch = batch?;
            let taken = batch.num_rows().min(most_rows - preview.rows.len());
            let mut rows = vec![Vec::new(); taken];
            for (field, column) in schema.fields().iter().zip(batch.columns()) {
                let cells = spell_column(field, &column.slice(0, taken))?;
                for (row, cell) in rows.iter_mut().zip(&cells) {
                    row.push(cell.map(|text| shown(text, most_characters)));
                }
            }
            preview.rows.extend(rows);
            if taken < batch.num_rows() {
                return Ok(Self { footer: format!("the first {most_rows} rows"), ..preview });
            }
        }
        let count = preview.rows.len();
        Ok(Self { footer: format!("{count} row{}", if count == 1 { "" } else { "s" }), ..preview })
    }
}

fn shown(text: &str, most_characters: usize) -> String {
    match text.char_indices().nth(most_characters) {
        Some((cut, _)) => printable(&text[..cut]) + "…",
        None => printable(text),
    }
}
