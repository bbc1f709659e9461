//! `read_text` and `read_blob`: a row for each file, with its bytes just as they are.

use std::io::Read;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use arrow::array::ArrayRef;
use datafusion_common::stats::Precision;

use super::format::{FileFormat, Open, ReadFunction};
use super::{FileSource, ReadContext};
use crate::data::{Batch, Field, Type, array_of};
use crate::pipeline::{Pipeline, Run, source_of};
use crate::plan::{ScanRequest, Setting, TableSource};
use crate::storage::anchored::as_written;
use crate::storage::{Input, Storage, list};
use crate::{Error, Result};

/// What `read_blob` is called with. No user can type it.
const CONTENT: &str = "\0content";

const MOST_BYTES: u64 = 1 << 30;

pub(super) static FORMAT: FileFormat = FileFormat {
    functions: &[
        ReadFunction {
            form: "read_text(path)",
            aliases: &[],
            doc: "A row for each file: its `filename`, `content`, `size` and `last_modified`.",
            implied: None,
        },
        ReadFunction {
            form: "read_blob(path)",
            aliases: &[],
            doc: "As `read_text`, with the content as a BLOB.",
            implied: Some((CONTENT, "blob")),
        },
    ],
    ..FileFormat::text("whole files", "whole files", Open::AllFiles(open))
};

struct WholeFiles {
    fields: [Field; 4],
    paths: Vec<String>,
    storage: Storage,
}

fn open(
    paths: &[String],
    options: &[Setting],
    context: ReadContext,
    _: &dyn Fn(&str) -> Result<Input>,
) -> Result<Arc<dyn FileSource>> {
    if let Some(option) = options.iter().find(|option| option.name != CONTENT) {
        return Err(option.unknown("read_text", &[]));
    }
    let fields = [
        Field::new("filename", Type::Varchar),
        Field::new("content", if options.is_empty() { Type::Varchar } else { Type::Blob }),
        Field::new("size", Type::BigInt),
        Field::new("last_modified", Type::TimestampTz),
    ];
    let paths = list(context.storage, paths, context.run)?;
    Ok(Arc::new(WholeFiles { fields, paths, storage: context.storage.clone() }))
}

impl WholeFiles {
    /// One of the columns, for the one row of the file at `path`.
    fn column(&self, column: usize, path: &str, run: &Run) -> Result<ArrayRef> {
        let stat =
            self.storage.stat(path).map_err(|cause| self.storage.unreadable(path, &cause))?;
        let since_1970 =
            stat.version.modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok(match self.fields[column].name.as_str() {
            "filename" => array_of([Some(as_written(path))]),
            "size" => array_of([Some(stat.version.length as i64)]),
            "last_modified" => array_of([since_1970.map(|time| time.as_micros() as i64)]),
            _ if stat.version.length > MOST_BYTES => return Err(too_large(path)),
            _ => self.content(path, stat.version.length, run)?,
        })
    }

    fn content(&self, path: &str, length: u64, run: &Run) -> Result<ArrayRef> {
        let mut memory = run.reserve("read_text");
        // It is copied into the array.
        memory.grow(2 * length as usize)?;
        let mut bytes = Vec::new();
        let reader = Input::open(&self.storage, path)?.reader(run)?;
        let read = reader.take(MOST_BYTES + 1).read_to_end(&mut bytes);
        if read.map_err(|cause| self.storage.unreadable(path, &cause))? as u64 > MOST_BYTES {
            return Err(too_large(path));
        }
        if self.fields[1].ty == Type::Blob {
            return Ok(array_of([Some(bytes)]));
        }
        let not_text =
            |_| Error::file(path, "it is not UTF-8").with_hint("use read_blob".to_owned());
        Ok(array_of([Some(String::from_utf8(bytes).map_err(not_text)?)]))
    }
}

fn too_large(path: &str) -> Error {
    Error::limit("a file that is read as one value can have at most 1 GiB").within(path)
}

impl FileSource for WholeFiles {}

impl TableSource for WholeFiles {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn row_count(&self) -> Precision<usize> {
        Precision::Inexact(self.paths.len())
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Pipeline<Batch> {
        let request = Arc::new(request);
        Pipeline::new(move |run| {
            let files = self.clone();
            let request = request.clone();
            let run = run.clone();
            Ok(source_of(self.paths.clone(), move |path| {
                // A file that a filter on its name or its size rules out is not read.
                let row = request.assemble(1, |column, selection| match selection {
                    Some(rows) if rows.is_empty() => {
                        Ok(arrow::array::new_empty_array(&files.fields[column].ty.storage()))
                    }
                    _ => files.column(column, &path, &run),
                })?;
                Ok(request.in_batches(row))
            }))
        })
    }
}
