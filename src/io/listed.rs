//! A small table about files, such as the sheets of a workbook, whose rows are all known at once.

use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion_common::stats::Precision;

use crate::data::{Batch, Field, Storable, Type, array_of};
use crate::io::FileSource;
use crate::pipeline::Pipeline;
use crate::plan::{ScanRequest, TableSource};

pub(crate) struct ListedRows {
    pub fields: Vec<Field>,
    pub rows: Batch,
}

/// Makes such a table a column at a time, with a row for each of some items.
pub(super) struct Listing<'a, T> {
    items: &'a [T],
    table: ListedRows,
}

impl<'a, T> Listing<'a, T> {
    pub fn of(items: &'a [T]) -> Self {
        let rows = Batch::new(Vec::new(), items.len());
        Self { items, table: ListedRows { fields: Vec::new(), rows } }
    }

    pub fn column<V: Storable>(
        self,
        name: &str,
        ty: Type,
        value: impl Fn(&'a T) -> Option<V>,
    ) -> Self {
        let values = array_of(self.items.iter().map(value));
        self.array(name, ty, values)
    }

    /// `values` has one for each item.
    pub fn array(mut self, name: &str, ty: Type, values: ArrayRef) -> Self {
        self.table.fields.push(Field::new(name, ty));
        self.table.rows.columns.push(values);
        self
    }

    pub fn text(self, name: &str, value: impl Fn(&'a T) -> Option<String>) -> Self {
        self.column(name, Type::Varchar, value)
    }

    pub fn number(self, name: &str, value: impl Fn(&'a T) -> Option<i64>) -> Self {
        self.column(name, Type::BigInt, value)
    }

    pub fn unsigned(self, name: &str, value: impl Fn(&'a T) -> Option<u64>) -> Self {
        self.column(name, Type::UBigInt, |item| value(item).map(i128::from))
    }

    pub fn into_rows(self) -> ListedRows {
        self.table
    }

    pub fn finish(self) -> Arc<dyn FileSource> {
        Arc::new(self.table)
    }
}

impl FileSource for ListedRows {}

impl TableSource for ListedRows {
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
