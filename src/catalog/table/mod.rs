//! A table, in memory or on disk. It is never changed: a statement makes the next one, which shares
//! all that it has not touched.
//!
//! Its rows are in a list of `segment`s. Each has one `piece` of rows, and small ones for what was
//! deleted and updated since, which a `scan` lays over them as an `overlay`. The `writer` makes new
//! segments, and `compaction` merges those that are small.

mod compaction;
mod overlay;
mod piece;
mod scan;
mod segment;
mod writer;

use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::Schema;

pub(crate) use self::compaction::Effort;
pub(super) use self::piece::{Content, Piece, StoredColumn};
pub(crate) use self::scan::TableScan;
pub(crate) use self::segment::{RowEdits, Segment};
pub(crate) use self::writer::SegmentWriter;
use crate::data::Batch;
use crate::data::interchange::{import_array, import_fields};
use crate::plan::UnsettledNames;
use crate::sql::TableFile;
use crate::sql::objects::TableDefinition;
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Table {
    pub definition: Arc<TableDefinition>,
    pub segments: Vec<Arc<Segment>>,
}

impl Table {
    pub fn new(definition: Arc<TableDefinition>) -> Self {
        Self { definition, segments: Vec::new() }
    }

    /// The program keeps `batches` too, so their memory is not counted.
    pub fn import(schema: &Schema, batches: impl IntoIterator<Item = RecordBatch>) -> Result<Self> {
        let fields = import_fields(schema)?;
        let unsettled = UnsettledNames::read_schema(schema, "the batches", &fields);
        let mut table = Self::new(TableDefinition::of(fields.clone(), unsettled).into());
        let columns = StoredColumn::all_of(&table.definition);
        for (number, batch) in (1..).zip(batches) {
            let types = batch.columns().iter().map(Array::data_type);
            if !types.eq(schema.fields().iter().map(|field| field.data_type())) {
                let message = format!("the columns of batch {number} are not those of the schema");
                return Err(Error::types(message));
            }
            let arrays = batch.columns().iter().zip(&fields);
            let arrays = arrays.map(|(array, field)| import_array(array, &field.ty));
            let batch = Batch::new(arrays.collect::<Result<_>>()?, batch.num_rows());
            for rows in batch.split(writer::ROWS_IN_MEMORY) {
                table.segments.push(Segment::new(Piece::inline(columns.clone(), rows)).into());
            }
        }
        Ok(table)
    }

    /// The same rows under another `definition`. In memory, those of a dropped column are freed.
    pub fn redefined(&self, definition: Arc<TableDefinition>) -> Self {
        let segments = self.segments.iter().map(|segment| segment.within(&definition)).collect();
        Self { definition, segments }
    }

    pub fn rows(&self) -> usize {
        self.segments.iter().map(|segment| segment.live_rows()).sum()
    }

    pub fn files(&self) -> Vec<TableFile> {
        let columns = StoredColumn::all_of(&self.definition);
        let file_of = |segment: &Arc<Segment>| {
            let Content::File(stored) = &segment.base.content else { return None };
            Some(TableFile {
                path: stored.file.path.to_string_lossy().into_owned(),
                rows: segment.base.rows,
                bytes: stored.file.length,
                is_current: segment.is_current(&columns),
            })
        };
        self.segments.iter().filter_map(file_of).collect()
    }
}
