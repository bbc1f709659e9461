//! An Arrow file or pipe as a table. Each record batch is a partition.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, UInt32Array, new_empty_array};
use arrow::compute::take;
use arrow::datatypes::Schema;
use datafusion_common::stats::Precision;
use foldhash::HashMap;

use super::{IpcBatch, IpcFile, IpcStream};
use crate::data::interchange::{import_array, import_fields};
use crate::data::room;
use crate::data::{Batch, Field, concat_arrays};
use crate::io::{FileSource, Part, Splittable};
use crate::pipeline::{Pipeline, source_of};
use crate::plan::{ScanRequest, TableSource, Unsettled, UnsettledList, UnsettledNames};
use crate::storage::{Input, Pipe, StoredFile};
use crate::{Error, ErrorKind, Result};

/// The sample is the first rows of a few batches.
const SAMPLED_BATCHES: usize = 3;
const SAMPLED_ROWS: usize = 1024;

/// Below this share of the rows, it is quicker to copy the selected ones than to convert all.
const SPARSE_SELECTION: usize = 6;

/// A batch with more values is converted in parts: runs, NULLs and dictionaries can stand for
/// billions in a few bytes.
const PART_VALUES: usize = 1 << 20;
const LEAST_PART_ROWS: usize = 1 << 13;

/// The memory limit for a part that can be made shorter.
const PART_LIMIT: usize = 64 << 20;

/// The batches that `assemble` makes of each part of so many `rows`. A part whose values take too
/// much room is tried again with fewer rows.
fn in_parts<F: FnMut(&ScanRequest, Range<usize>) -> Result<Option<Batch>>>(
    request: Arc<ScanRequest>,
    rows: usize,
    memory_limit: usize,
    mut assemble: F,
) -> impl Iterator<Item = Result<Batch>> {
    let mut part_rows = (PART_VALUES / request.columns.len().max(1)).max(LEAST_PART_ROWS);
    let mut start = 0;
    let parts = std::iter::from_fn(move || {
        while start < rows {
            let part = start..rows.min(start + part_rows);
            let can_shrink = part.len() > 1;
            let limit = if can_shrink { PART_LIMIT } else { memory_limit };
            let (assembled, error) =
                match room::calling("read_arrow", limit, || assemble(&request, part.clone())) {
                    Err(error) if error.kind() == ErrorKind::Memory && can_shrink => {
                        part_rows = part.len().div_ceil(4);
                        continue;
                    }
                    Err(error) => (None, Some(error)),
                    Ok(assembled) => (assembled, None),
                };
            start = part.end;
            return Some(request.in_batches(assembled).chain(error.map(Err)));
        }
        None
    });
    parts.flatten()
}

fn fields_of(schema: &Schema, path: &str) -> Result<Vec<Field>> {
    import_fields(schema).map_err(|error| error.within(path))
}

fn import(array: &ArrayRef, field: &Field, path: &str) -> Result<ArrayRef> {
    import_array(array, &field.ty).map_err(|error| match error.kind() {
        ErrorKind::Memory => error,
        _ => Error::file(path, format!("column `{}`: {}", field.name, error.message())),
    })
}

#[derive(Clone)]
pub(in crate::io) struct ArrowFileSource {
    file: Arc<IpcFile>,
    path: String,
    fields: Vec<Field>,
    unsettled: UnsettledList,
    sampled: Arc<OnceLock<Option<Vec<IpcBatch>>>>,
    part: Option<Part>,
}

impl ArrowFileSource {
    pub fn open(file: Arc<StoredFile>, path: &str) -> Result<Self> {
        let file = Arc::new(IpcFile::open(file, path)?);
        let fields = fields_of(file.schema(), path)?;
        Ok(Self {
            unsettled: UnsettledNames::read_schema(file.schema(), path, &fields),
            fields,
            file,
            path: path.to_owned(),
            sampled: Arc::default(),
            part: None,
        })
    }

    /// The `rows` of some `values` of a column, or all of them.
    fn read(
        &self,
        values: &ArrayRef,
        column: usize,
        rows: Option<&UInt32Array>,
    ) -> Result<ArrayRef> {
        let field = &self.fields[column];
        let import = |values: &ArrayRef| import(values, field, &self.path);
        match rows {
            None => import(values),
            Some(rows) if rows.len() < values.len() / SPARSE_SELECTION && !field.ty.is_nested() => {
                import(&take(values, rows, None)?)
            }
            Some(rows) => Ok(take(&import(values)?, rows, None)?),
        }
    }
}

impl TableSource for ArrowFileSource {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn unsettled(&self, column: usize) -> Option<Arc<Unsettled>> {
        self.unsettled[column].clone()
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Inexact(self.file.estimated_rows())
    }

    fn sample(&self, column: usize) -> Option<ArrayRef> {
        let count = self.file.batch_count();
        let indices = (0..count).step_by(count.div_ceil(SAMPLED_BATCHES).max(1));
        let sampled = self
            .sampled
            .get_or_init(|| indices.map(|index| self.file.batch(index).ok()).collect())
            .as_ref()?;
        let field = &self.fields[column];
        let first_rows = |batch: &IpcBatch| {
            import(
                &batch.column(column).ok()?.slice(0, batch.rows().min(SAMPLED_ROWS)),
                field,
                &self.path,
            )
            .ok()
        };
        concat_arrays(&sampled.iter().map(first_rows).collect::<Option<Vec<_>>>()?, &field.ty).ok()
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let request = Arc::new(request);
        Pipeline::new(move |run| {
            let source = self.clone();
            let request = request.clone();
            let limit = run.memory_limit();
            Ok(source_of(Part::numbers(&self.part, self.file.batch_count()), move |index| {
                let batch = source.file.batch(index)?;
                let source = source.clone();
                // The columns that a later part will need again.
                let mut kept = HashMap::<usize, ArrayRef>::default();
                Ok(in_parts(request.clone(), batch.rows(), limit, move |request, part| {
                    request.assemble(part.len(), |column, selection| {
                        if selection.is_some_and(UInt32Array::is_empty) {
                            return Ok(new_empty_array(&source.fields[column].ty.storage()));
                        }
                        let all = kept.remove(&column).map_or_else(|| batch.column(column), Ok)?;
                        let values = all.slice(part.start, part.len());
                        kept.insert(column, all);
                        source.read(&values, column, selection)
                    })
                }))
            }))
        })
    }
}

impl Splittable for ArrowFileSource {
    fn parts(&self, count: u64) -> Result<Vec<Part>> {
        Ok(Part::evenly(0..self.file.batch_count() as u64, count))
    }

    fn confined(&self, _: &[u8], part: Option<Part>) -> Result<Arc<dyn FileSource>> {
        Ok(Arc::new(Self { part, ..self.clone() }))
    }
}

impl FileSource for ArrowFileSource {
    fn as_splittable(&self) -> Option<&dyn Splittable> {
        Some(self)
    }

    fn decisions(&self) -> Vec<(&'static str, String)> {
        vec![("format", "arrow".to_owned())]
    }
}

/// The stream form, from a pipe or an archive.
pub(in crate::io) struct ArrowStreamSource {
    input: Input,
    fields: Vec<Field>,
    unsettled: UnsettledList,
}

impl ArrowStreamSource {
    pub fn open(input: Input) -> Result<Self> {
        let stream = IpcStream::open(input.previewer()?, &input.path)?;
        let fields = fields_of(stream.schema(), &input.path)?;
        let unsettled = UnsettledNames::read_schema(stream.schema(), &input.path, &fields);
        Ok(Self { input, fields, unsettled })
    }
}

impl FileSource for ArrowStreamSource {
    fn decisions(&self) -> Vec<(&'static str, String)> {
        vec![("format", "arrow".to_owned())]
    }
}

impl TableSource for ArrowStreamSource {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn unsettled(&self, column: usize) -> Option<Arc<Unsettled>> {
        self.unsettled[column].clone()
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Inexact(Pipe::ESTIMATED_ROWS as usize)
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let request = Arc::new(request);
        Pipeline::new(move |run| {
            let source = self.clone();
            let request = request.clone();
            let limit = run.memory_limit();
            Ok(source_of(
                IpcStream::open(self.input.reader(run)?, &self.input.path)?,
                move |batch| {
                    let batch = batch?;
                    let source = source.clone();
                    Ok(in_parts(request.clone(), batch.num_rows(), limit, move |request, part| {
                        request.assemble_whole(part.len(), |i| {
                            let values = batch.column(i).slice(part.start, part.len());
                            import(&values, &source.fields[i], &source.input.path)
                        })
                    }))
                },
            ))
        })
    }
}
