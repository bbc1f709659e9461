//! What `delta_kernel` needs to read a log: bytes from our storage, and Arrow's parsers.
//!
//! So a log is under the same policy, credentials and retries as any other file. The kernel knows
//! the table by a URL of our own making, since a path here may be relative or inside an archive.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use delta_kernel::engine::arrow_conversion::TryFromArrow;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::engine::arrow_expression::ArrowEvaluationHandler;
use delta_kernel::engine::{arrow_utils, reader_options};
use delta_kernel::engine_data::FilteredEngineData;
use delta_kernel::schema::{SchemaRef, StructType};
use delta_kernel::{
    Engine, EngineData, EvaluationHandler, FileDataReadResultIterator as Batches, FileMeta,
    FileSlice, JsonHandler, KernelError, KernelResult, KernelResultIterator,
    KernelResultIteratorStatic, ParquetFooter, ParquetHandler, PredicateRef, StorageHandler,
};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::pipeline::Run;
use crate::storage::{FileKind, Storage, is_url, within};
use crate::{Error, Result};

pub(super) const ROOT: &str = "delta://table/";

/// So many commits of a remote log are fetched at once.
const COMMITS_AT_ONCE: usize = 64;

#[derive(Clone)]
pub(super) struct LogReader {
    /// The path of the table.
    pub table: String,
    pub storage: Storage,
    pub run: Run,
}

/// Carries one of our errors through the kernel.
fn carried(error: Error) -> KernelError {
    KernelError::GenericError { source: Box::new(error) }
}

fn read_only<T>() -> KernelResult<T> {
    Err(KernelError::unsupported("writing to a Delta table"))
}

impl LogReader {
    /// What the kernel's `error` means to a user.
    pub fn explain(&self, error: KernelError) -> Error {
        match error {
            KernelError::Backtraced { source, .. } => self.explain(*source),
            KernelError::GenericError { source } => match source.downcast::<Error>() {
                Ok(own) => *own,
                Err(other) => Error::file(&self.table, other),
            },
            KernelError::Unsupported(feature) => {
                let message = format!("it needs a feature of Delta that sipql lacks: {feature}");
                Error::new(crate::ErrorKind::Unsupported, message).within(&self.table)
            }
            other => {
                let cause = other.to_string().replace(ROOT, "");
                Error::file(&self.table, format_args!("its Delta log cannot be read: {cause}"))
            }
        }
    }

    /// The path of a file that the log names by `url`.
    pub fn path_of(&self, url: &Url) -> Result<String> {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let local = || url.to_file_path().ok()?.into_os_string().into_string().ok();
        match url.as_str().strip_prefix(ROOT) {
            Some(relative) => Ok(within(&self.table, &decoded(relative))),
            None if url.scheme() != "file" => Ok(decoded(url.as_str())),
            // Whoever wrote a remote log has no say in which of this machine's files are read.
            None => local().filter(|_| !is_url(&self.table)).ok_or_else(|| {
                Error::file(&self.table, format_args!("its log names the local file {url}"))
            }),
        }
    }

    fn unreadable(&self, path: &str, cause: io::Error) -> KernelError {
        match cause.kind() {
            io::ErrorKind::NotFound => KernelError::file_not_found(path),
            _ => carried(self.storage.unreadable(path, &cause)),
        }
    }

    fn bytes_of(&self, url: &Url, range: Option<Range<u64>>) -> KernelResult<Bytes> {
        self.run.check().map_err(carried)?;
        let path = self.path_of(url).map_err(carried)?;
        let read = || {
            let file = self.storage.store_of(&path).object(&path)?;
            let length = file.version()?.length;
            let Range { start, end } = range.unwrap_or(0..length);
            file.read_range(start, end.min(length).saturating_sub(start) as usize)
        };
        read().map(Bytes::from).map_err(|cause| self.unreadable(&path, cause))
    }

    /// What `parse` makes of each of `files`, in order. So many are fetched `at_once`.
    fn parse_each(
        &self,
        files: &[FileMeta],
        at_once: usize,
        parse: impl Fn(Bytes, &Url) -> KernelResult<Batches> + Send + 'static,
    ) -> Batches {
        let reader = self.clone();
        let run = if is_url(&self.table) { self.run.for_waiting() } else { self.run.sized_for(0) };
        let waves = Vec::from_iter(files.chunks(at_once).map(<[_]>::to_vec));
        let fetched = waves.into_iter().flat_map(move |wave| {
            let fetch = |file: FileMeta| {
                Ok(reader.bytes_of(&file.location, None).map(|bytes| (bytes, file.location)))
            };
            run.map_in_parallel(wave, fetch).unwrap_or_else(|error| vec![Err(carried(error))])
        });
        Box::new(fetched.flat_map(move |fetched| {
            let batches = fetched.and_then(|(bytes, url)| parse(bytes, &url));
            batches.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        }))
    }
}

fn boxed(batch: KernelResult<ArrowEngineData>) -> KernelResult<Box<dyn EngineData>> {
    Ok(Box::new(batch?))
}

impl Engine for LogReader {
    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        Arc::new(ArrowEvaluationHandler)
    }

    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        Arc::new(self.clone())
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        Arc::new(self.clone())
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        Arc::new(self.clone())
    }
}

impl StorageHandler for LogReader {
    /// The files in the folder of `start` whose names come after its own.
    fn list_from(&self, start: &Url) -> KernelResult<KernelResultIteratorStatic<FileMeta>> {
        let folder_url = start.join(".")?;
        let folder = self.path_of(&folder_url).map_err(carried)?;
        let names = self.storage.store_of(&folder).names_in(&folder);
        let mut names = names.map_err(|cause| self.unreadable(&folder, cause))?;
        let first_name = start.path().rsplit('/').next().unwrap_or_default();
        let is_plain =
            |name: &str| name.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it));
        names.retain(|name| name.as_str() > first_name && is_plain(name));
        names.sort();
        let mut files = Vec::new();
        for name in names {
            // A writer's draft may be gone by now.
            match self.head(&folder_url.join(&name)?) {
                Err(KernelError::FileNotFound(_)) => {}
                found => files.push(found),
            }
        }
        Ok(Box::new(files.into_iter()))
    }

    fn read_files(&self, files: Vec<FileSlice>) -> KernelResult<KernelResultIteratorStatic<Bytes>> {
        let reader = self.clone();
        Ok(Box::new(files.into_iter().map(move |(url, range)| reader.bytes_of(&url, range))))
    }

    fn head(&self, url: &Url) -> KernelResult<FileMeta> {
        let path = self.path_of(url).map_err(carried)?;
        let found = self.storage.stat(&path).map_err(|cause| self.unreadable(&path, cause))?;
        if found.kind != FileKind::File {
            return Err(KernelError::file_not_found(path));
        }
        let age =
            found.version.modified.and_then(|it| it.duration_since(std::time::UNIX_EPOCH).ok());
        let last_modified = age.unwrap_or_default().as_millis() as i64;
        Ok(FileMeta { location: url.clone(), last_modified, size: found.version.length })
    }

    fn copy_atomic(&self, _: &Url, _: &Url) -> KernelResult<()> {
        read_only()
    }

    fn put(&self, _: &Url, _: Bytes, _: bool) -> KernelResult<()> {
        read_only()
    }

    fn delete(&self, _: &Url) -> KernelResult<()> {
        read_only()
    }
}

impl JsonHandler for LogReader {
    fn parse_json(
        &self,
        texts: Box<dyn EngineData>,
        schema: SchemaRef,
    ) -> KernelResult<Box<dyn EngineData>> {
        arrow_utils::parse_json(texts, schema)
    }

    fn read_json_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<Batches> {
        let stored_schema = Arc::new(arrow_utils::json_arrow_schema(&schema)?);
        Ok(self.parse_each(files, COMMITS_AT_ONCE, move |bytes, url| {
            let order = arrow_utils::build_json_reorder_indices(&schema)?;
            let url = url.to_string();
            let parser = arrow::json::ReaderBuilder::new(stored_schema.clone());
            let batches = parser.with_coerce_primitive(true).build(io::Cursor::new(bytes))?;
            Ok(Box::new(
                batches.map(move |it| boxed(arrow_utils::fixup_json_read(it?, &order, &url))),
            ))
        }))
    }

    fn write_json_file(
        &self,
        _: &Url,
        _: KernelResultIterator<'_, FilteredEngineData>,
        _: bool,
    ) -> KernelResult<u64> {
        read_only()
    }
}

/// Only checkpoints are read here.
impl ParquetHandler for LogReader {
    fn read_parquet_files(
        &self,
        files: &[FileMeta],
        schema: SchemaRef,
        _: Option<PredicateRef>,
    ) -> KernelResult<Batches> {
        Ok(self.parse_each(files, 1, move |bytes, url| {
            let footer = ArrowReaderMetadata::load(&bytes, reader_options())?;
            let (order, columns) = arrow_utils::parquet_read_plan(&schema, &footer)?;
            let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, footer);
            if let Some(columns) = columns {
                builder = builder.with_projection(columns);
            }
            let schema = schema.clone();
            let url = url.to_string();
            Ok(Box::new(builder.build()?.map(move |batch| {
                boxed(arrow_utils::fixup_parquet_read(
                    batch?,
                    &order,
                    None,
                    Some(&url),
                    Some(&schema),
                ))
            })))
        }))
    }

    fn read_parquet_footer(&self, file: &FileMeta) -> KernelResult<ParquetFooter> {
        let bytes = self.bytes_of(&file.location, None)?;
        let footer = ArrowReaderMetadata::load(&bytes, reader_options())?;
        Ok(ParquetFooter { schema: StructType::try_from_arrow(footer.schema().as_ref())?.into() })
    }

    fn write_parquet_file(&self, _: Url, _: Batches) -> KernelResult<u64> {
        read_only()
    }
}
