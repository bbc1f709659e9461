//! The table of `xlsx_sheets`.

use std::sync::Arc;

use datafusion_common::stats::Precision;

use super::book::Sheet;
use crate::data::{Batch, Field, Type, array_of};
use crate::io::FileSource;
use crate::pipeline::Pipeline;
use crate::plan::{ScanRequest, TableSource};

pub(super) struct SheetList {
    fields: [Field; 2],
    rows: Batch,
}

impl SheetList {
    pub fn new(sheets: &[Sheet]) -> Self {
        let names = array_of(sheets.iter().map(|sheet| Some(sheet.name.as_str())));
        let are_visible = array_of(sheets.iter().map(|sheet| Some(sheet.is_visible)));
        Self {
            fields: [Field::new("name", Type::Varchar), Field::new("is_visible", Type::Boolean)],
            rows: Batch::new(vec![names, are_visible], sheets.len()),
        }
    }
}

impl FileSource for SheetList {}

impl TableSource for SheetList {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Exact(self.rows.rows)
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        Pipeline::from_vec(vec![self.rows.clone()]).step(move |rows: Batch| {
            request.assemble_whole(rows.rows, |column| Ok(rows.columns[column].clone()))
        })
    }
}
