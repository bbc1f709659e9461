//! A Parquet file of a database: one row group, whose types the catalog knows.
//!
//! Every value comes back exactly. A type that Parquet lacks, or has only in part, is stored as the
//! type that holds it, and an INTERVAL as a struct of its months, days and microseconds.

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use datafusion_common::ColumnStatistics;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::file::ParquetFile;
use super::options::Options;
use super::row_group::assemble_row_group;
use super::source::ParquetSource;
use super::writer::ParquetEncoding;
use crate::data::interchange::{export_batch, export_schema};
use crate::data::{
    Batch, Element, Field, Foreign, Interval, Type, array_of, list_array, list_parts, struct_array,
};
use crate::io::encoding::Encoding;
use crate::plan::{ScanFilter, ScanRequest, ScannedRows, TableSource, UnsettledNames};
use crate::storage::StoredFile;
use crate::storage::disk::database_folder::DatabaseFolder;
use crate::storage::disk::immutable::ImmutableFile;
use crate::{Error, Result};

/// To read any row is to unpack the whole dictionary, so a column of keys soon does without one.
const DICTIONARY_BYTES: usize = 1 << 17;

pub(crate) struct ParquetRows {
    pub file: Arc<ImmutableFile>,
    types: Arc<[Type]>,
    /// The footer is read at the first use.
    source: OnceLock<ParquetSource>,
}

impl ParquetRows {
    pub fn new(file: ImmutableFile, types: Arc<[Type]>) -> Self {
        Self { file: file.into(), types, source: OnceLock::new() }
    }

    /// Fails if `batch` has a value that [`write`](Self::write) would fail on.
    pub fn check(fields: &[Field], batch: &Batch) -> Result<()> {
        let stored = stored_fields(fields);
        export_batch(&stored_batch(batch, fields), &stored, &export_schema(&stored, "UTC"))
            .map(drop)
    }

    pub fn write(folder: &DatabaseFolder, fields: &[Field], batches: &[Batch]) -> Result<Self> {
        let unmarked = UnsettledNames::default();
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES);
        let encoding = ParquetEncoding::new(&stored_fields(fields), &unmarked, properties)?;
        let batches = Vec::from_iter(batches.iter().map(|batch| stored_batch(batch, fields)));
        let group = encoding.encode(&batches)?;
        let write = || {
            let mut bytes = Vec::new();
            let mut file = encoding.begin(&mut bytes)?;
            encoding.append(&mut file, group, &mut bytes)?;
            encoding.end(file, &mut bytes)?;
            folder.write(&bytes)
        };
        let unwritten =
            |cause| Error::file(&folder.path, format_args!("cannot be written: {cause}"));
        let types = fields.iter().map(|field| field.ty.clone()).collect();
        let rows = Self::new(write().map_err(unwritten)?, types);
        // What could not be read back is never committed.
        rows.source()?;
        Ok(rows)
    }

    fn source(&self) -> Result<&ParquetSource> {
        if let Some(source) = self.source.get() {
            return Ok(source);
        }
        let path = self.file.path.to_string_lossy();
        let unreadable = |cause| Error::file(&path, cause);
        let stored = Arc::new(self.file.reader().and_then(StoredFile::new).map_err(unreadable)?);
        // A first block that fails its checksum would pass for that of another format.
        let explained = |error| stored.read_vec_at(1, 0).err().map_or(error, unreadable);
        let file =
            ParquetFile::open(stored.clone(), &path, &Options::default()).map_err(explained)?;
        let expected = self.types.iter().map(|ty| stored_type(ty).storage());
        let has_the_columns = file.fields.iter().map(|field| field.ty.storage()).eq(expected);
        if !has_the_columns || file.metadata().num_row_groups() != 1 {
            return Err(Error::file(&path, "it has not the columns of its table"));
        }
        Ok(self.source.get_or_init(|| ParquetSource::of_plain(file)))
    }

    pub fn statistics(&self, column: usize) -> Result<ColumnStatistics> {
        Ok(self.source()?.column_statistics(column))
    }

    /// What `assemble` makes of each batch of the rows that `request` may want. Its filters only
    /// rule rows out by their statistics.
    pub fn read<F: FnMut(usize, &mut dyn ScannedRows) -> Result<Option<Batch>>>(
        &self,
        request: ScanRequest,
        mut assemble: F,
    ) -> Result<impl Iterator<Item = Result<Batch>> + use<F>> {
        let source = self.source()?;
        let (groups, file) = source.row_groups_for(&request)?;
        let types = self.types.clone();
        let restoring = move |rows, stored: &mut dyn ScannedRows| {
            assemble(rows, &mut Restored { stored, types: &types })
        };
        let batches = groups.first().map(|&group| {
            let rows = source.rows_for(&request, &file, group);
            assemble_row_group(file, group, rows, request.into(), restoring)
        });
        Ok(batches.into_iter().flatten())
    }
}

/// Rows of the file, in the types of its table.
struct Restored<'a> {
    stored: &'a mut dyn ScannedRows,
    types: &'a [Type],
}

impl ScannedRows for Restored<'_> {
    fn load(&mut self, column: usize, selection: Option<&UInt32Array>) -> Result<ArrayRef> {
        Ok(with_intervals(&self.stored.load(column, selection)?, &self.types[column], from_parts))
    }

    /// An interval is stored as a struct, which no filter is tried on.
    fn test(
        &mut self,
        column: usize,
        filter: (usize, &ScanFilter),
        selection: Option<&UInt32Array>,
    ) -> Result<Option<BooleanBuffer>> {
        self.stored.test(column, filter, selection)
    }

    fn numbers(&self, selection: Option<&UInt32Array>) -> Result<ArrayRef> {
        self.stored.numbers(selection)
    }
}

fn stored_fields(fields: &[Field]) -> Vec<Field> {
    fields.iter().map(|field| Field::new(&field.name, stored_type(&field.ty))).collect()
}

/// Its arrays are laid out as those of `ty` are, but for intervals.
fn stored_type(ty: &Type) -> Type {
    use Foreign::{CalendarIntervalNs, EmptyStruct, IntervalNs, Union};
    match ty {
        Type::Null => Type::Integer,
        // It was checked as it came, and need not be at each scan.
        Type::Json => Type::Varchar,
        Type::Interval => Type::Struct(Arc::new([
            Field::new("months", Type::Integer),
            Field::new("days", Type::Integer),
            Field::new("microseconds", Type::BigInt),
        ])),
        Type::List(element) => Type::list(stored_type(element)),
        Type::Map(key, value) => Type::map(stored_type(key), stored_type(value)),
        Type::Struct(fields) => Type::Struct(stored_fields(fields).into()),
        Type::Foreign(own @ (IntervalNs | CalendarIntervalNs | Union(_) | EmptyStruct)) => {
            stored_type(&own.held_as())
        }
        Type::Foreign(own) if own.is_a_refinement() => stored_type(&own.held_as()),
        Type::Foreign(own @ Foreign::WideDecimal { scale: ..0, .. }) => own.held_as(),
        other => other.clone(),
    }
}

fn stored_batch(batch: &Batch, fields: &[Field]) -> Batch {
    let columns = batch.columns.iter().zip(fields);
    let columns = columns.map(|(values, field)| with_intervals(values, &field.ty, to_parts));
    Batch::new(columns.collect(), batch.rows)
}

/// `values` of type `ty`, with what `convert` gives in the place of its intervals at any depth.
fn with_intervals(values: &ArrayRef, ty: &Type, convert: fn(&ArrayRef) -> ArrayRef) -> ArrayRef {
    let nulls = values.nulls().cloned();
    match ty {
        Type::Interval => convert(values),
        Type::List(element) => {
            let (offsets, elements) = list_parts(values.as_list());
            list_array(offsets, with_intervals(&elements, element, convert), nulls)
        }
        Type::Map(key, value) => {
            with_intervals(values, &Type::list(Type::entry(key, value)), convert)
        }
        Type::Struct(fields) => {
            let members = values.as_struct().columns().iter().zip(fields.iter());
            let members = members.map(|(member, field)| with_intervals(member, &field.ty, convert));
            struct_array(members.collect(), nulls)
        }
        Type::Foreign(own) => with_intervals(values, &own.held_as(), convert),
        _ => values.clone(),
    }
}

fn to_parts(intervals: &ArrayRef) -> ArrayRef {
    let part = |of: fn(Interval) -> i64| {
        array_of((0..intervals.len()).map(|row| Interval::at(intervals, row).map(of)))
    };
    let parts = vec![part(|it| it.months.into()), part(|it| it.days.into()), part(|it| it.micros)];
    struct_array(parts, intervals.nulls().cloned())
}

fn from_parts(parts: &ArrayRef) -> ArrayRef {
    let members = parts.as_struct().columns();
    let interval = |row| {
        let months = i64::at(&members[0], row)? as i32;
        let days = i64::at(&members[1], row)? as i32;
        Some(Interval { months, days, micros: i64::at(&members[2], row)? })
    };
    array_of((0..parts.len()).map(|row| interval(row).filter(|_| parts.is_valid(row))))
}
