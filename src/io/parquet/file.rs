//! An open Parquet file: its footer, and its columns. Whatever goes wrong in decoding
//! comes out as an error that names the file.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{ConvertedType, Type as PhysicalType};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{
    ColumnChunkMask, PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader,
};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::{ColumnDescriptor, SchemaDescPtr};

use super::footer::Footer;
use super::guard::guarded;
use super::int96;
use super::leaves::{Leaf, as_text, leaf_types, map_types, map_values};
use super::options::Options;
use super::rebase::SparkCalendar;
use super::stored::{MAGIC, Stored};
use crate::data::interchange::{import_array, import_fields};
use crate::data::{Field, Type};
use crate::functions::Environment;
use crate::functions::calendar::Tz;
use crate::functions::cast::{OnFailure, cast};
use crate::storage::StoredFile;
use crate::{Error, Result};

const ENCRYPTED_MAGIC: &[u8] = b"PARE";

/// Whether a file that starts with `head` is Parquet. Text may start with the magic word too, but
/// does not go on with the control character that opens a page header or a footer.
pub(in crate::io) fn is_parquet(head: &[u8]) -> bool {
    matches!(head.strip_prefix(MAGIC), Some([0x15, ..]))
}

#[derive(Clone)]
pub(super) struct ParquetFile {
    pub path: String,
    pub stored: Stored,
    pub footer: ArrowReaderMetadata,
    /// The schema as the file has it.
    pub declared: SchemaDescPtr,
    pub fields: Arc<[Field]>,
    /// For each field, the chunks of a row group that hold it: one, unless it is nested.
    pub leaves: Arc<[Range<usize>]>,
    /// What each leaf needs beyond decoding.
    pub leaf_kinds: Arc<[Leaf]>,
    /// The number of the first row of each row group, and then that of all rows.
    first_rows: Arc<[usize]>,
    calendar: SparkCalendar,
    /// The columns whose INT96 values are read as text.
    pub spelled: Vec<usize>,
}

impl ParquetFile {
    pub fn open(file: Arc<StoredFile>, path: &str, options: &Options) -> Result<Self> {
        let stored = Stored::new(file);
        check_magic(&stored).map_err(|cause| Error::file(path, cause))?;
        let Footer { metadata: footer, declared, leaf_ranges } =
            guarded(path, "the footer", || Footer::read(&stored))?;
        let mut fields = import_fields(footer.schema()).map_err(|error| error.within(path))?;
        if fields.is_empty() {
            return Err(Error::file(path, "the file has no columns"));
        }
        let calendar = SparkCalendar::of(
            footer.metadata().file_metadata(),
            options.spark_time_zone.as_deref(),
        );
        let decoded_types = fields.iter().flat_map(|field| leaf_types(&field.ty));
        let leaf_kinds: Arc<[Leaf]> = (declared.columns().iter())
            .zip(footer.parquet_schema().columns())
            .zip(decoded_types)
            .map(|((declared, decoded), ty)| Leaf {
                // No other leaf changes its physical type.
                is_int96: declared.physical_type() != decoded.physical_type(),
                is_bare_text: options.binary_as_string
                    && is_bare_bytes(declared)
                    && *ty == Type::Blob,
                is_hybrid: calendar.is_hybrid(declared),
            })
            .collect();
        let first_type = |leaf: Leaf, ty: &Type| match leaf {
            Leaf { is_int96: true, .. } => Type::Timestamp,
            Leaf { is_bare_text: true, .. } => Type::Varchar,
            _ => ty.clone(),
        };
        for (field, leaves) in fields.iter_mut().zip(&leaf_ranges) {
            field.ty = map_types(&field.ty, &mut leaf_kinds[leaves.clone()].iter(), &first_type);
        }
        let ends = footer.metadata().row_groups().iter().scan(0_usize, |end, group| {
            *end = end.saturating_add(group.num_rows() as usize);
            Some(*end)
        });
        Ok(Self {
            first_rows: std::iter::once(0).chain(ends).collect(),
            path: path.to_owned(),
            stored,
            footer,
            declared,
            fields: fields.into(),
            leaves: leaf_ranges.into(),
            leaf_kinds,
            calendar,
            spelled: Vec::new(),
        })
    }

    /// The same file, with its bytes read from `stored`.
    pub fn through(&self, stored: Stored) -> Self {
        Self { stored, ..self.clone() }
    }

    /// The columns that have an INT96 at any depth.
    pub fn int96_columns(&self) -> impl Iterator<Item = usize> {
        let has_one = |&column: &usize| self.kinds_in(column).iter().any(|leaf| leaf.is_int96);
        (0..self.fields.len()).filter(has_one)
    }

    /// The same file, with the INT96 values of some columns read as the types beside them.
    pub fn with_int96_as(&self, choices: impl Iterator<Item = (usize, Type)>) -> Self {
        let mut fields = self.fields.to_vec();
        let mut spelled = self.spelled.clone();
        for (column, leaf) in choices {
            fields[column].ty = self.type_with_int96_as(column, &leaf);
            spelled.extend((leaf == Type::Varchar).then_some(column));
        }
        Self { fields: fields.into(), spelled, ..self.clone() }
    }

    fn type_with_int96_as(&self, column: usize, leaf: &Type) -> Type {
        let change = |own: Leaf, ty: &Type| if own.is_int96 { leaf } else { ty }.clone();
        map_types(&self.fields[column].ty, &mut self.kinds_in(column).iter(), &change)
    }

    fn kinds_in(&self, column: usize) -> &[Leaf] {
        &self.leaf_kinds[self.leaves[column].clone()]
    }

    pub fn is_by_fastparquet(&self) -> bool {
        let writer = self.metadata().file_metadata().created_by();
        writer.is_some_and(|writer| writer.starts_with("fastparquet"))
    }

    pub fn metadata(&self) -> &ParquetMetaData {
        self.footer.metadata()
    }

    pub fn rows_in(&self, group: usize) -> usize {
        self.metadata().row_group(group).num_rows() as usize
    }

    /// The numbers in the file of the rows of a row group.
    pub fn numbers_in(&self, group: usize) -> Range<usize> {
        self.first_rows[group]..self.first_rows[group + 1]
    }

    pub fn leaves_of(&self, columns: &[usize]) -> impl Iterator<Item = usize> {
        columns.iter().flat_map(|&column| self.leaves[column].clone())
    }

    /// About how many rows of these `columns` take so many `bytes`, and never just a few.
    pub fn rows_within(&self, bytes: usize, group: usize, columns: &[usize]) -> usize {
        const FEWEST: usize = 64;
        let chunks = self.metadata().row_group(group).columns();
        let all: f64 =
            self.leaves_of(columns).map(|leaf| chunks[leaf].uncompressed_size() as f64).sum();
        ((self.rows_in(group) as f64 * bytes as f64 / all.max(1.0)) as usize).max(FEWEST)
    }

    /// The same file, with whatever page index it has for these row groups and columns.
    pub fn with_page_index(&self, groups: &[usize], columns: &[usize]) -> Result<Self> {
        let wanted = ColumnChunkMask::row_groups_and_columns(
            groups.iter().copied(),
            self.leaves_of(columns),
        );
        let footer = self.decode("the page index", || {
            let mut reader = ParquetMetaDataReader::new_with_metadata(self.metadata().clone())
                .with_page_index_policy(PageIndexPolicy::Optional)
                .with_page_index_mask(wanted);
            reader.read_page_indexes(&self.stored)?;
            let options = ArrowReaderOptions::new().with_schema(self.footer.schema().clone());
            ArrowReaderMetadata::try_new(reader.finish()?.into(), options)
        })?;
        Ok(Self { footer, ..self.clone() })
    }

    /// Calls the decoder on a `part` of the file.
    pub fn decode<T>(&self, part: &str, work: impl FnOnce() -> ParquetResult<T>) -> Result<T> {
        guarded(&self.path, part, work)
    }

    /// Decoded values of a column, as the engine holds them.
    pub fn import(&self, values: &ArrayRef, column: usize) -> Result<ArrayRef> {
        let Field { name, ty } = &self.fields[column];
        let imported = if self.spelled.contains(&column) {
            let exact = self.type_with_int96_as(column, &int96::EXACT);
            let environment = Environment::starting_now(Tz::UTC);
            self.import_as(values, column, &exact)
                .and_then(|values| cast(&values, &exact, ty, OnFailure::Error, &environment))
        } else {
            self.import_as(values, column, ty)
        };
        imported.map_err(|error| {
            Error::file(&self.path, format!("column `{name}`: {}", error.message()))
                .with_hint(error.hint().map(str::to_owned))
        })
    }

    fn import_as(&self, values: &ArrayRef, column: usize, ty: &Type) -> Result<ArrayRef> {
        let leaves = self.kinds_in(column);
        if !leaves.iter().any(|leaf| leaf.is_bare_text || leaf.is_hybrid) {
            return import_array(values, ty);
        }
        let as_decoded =
            |leaf: Leaf, ty: &Type| if leaf.is_bare_text { Type::Blob } else { ty.clone() };
        let decoded = map_types(ty, &mut leaves.iter(), &as_decoded);
        let finish = |leaf: Leaf, values: &ArrayRef, ty: &Type| match leaf {
            Leaf { is_bare_text: true, .. } => as_text(values),
            Leaf { is_hybrid: true, .. } => self.calendar.rebase(values, ty),
            _ => Ok(values.clone()),
        };
        map_values(&import_array(values, &decoded)?, &decoded, &mut leaves.iter(), &finish)
    }
}

/// Whether `leaf` has bytes, and nothing says what they mean.
fn is_bare_bytes(leaf: &ColumnDescriptor) -> bool {
    matches!(leaf.physical_type(), PhysicalType::BYTE_ARRAY | PhysicalType::FIXED_LEN_BYTE_ARRAY)
        && leaf.logical_type_ref().is_none()
        && leaf.converted_type() == ConvertedType::NONE
}

fn check_magic(stored: &Stored) -> Result<(), &'static str> {
    let word_at = |start| stored.get_bytes(start, MAGIC.len()).unwrap_or_default();
    let last = word_at(stored.len().saturating_sub(MAGIC.len() as u64));
    match (&*word_at(0), &*last) {
        (MAGIC, MAGIC) => Ok(()),
        (_, ENCRYPTED_MAGIC) => Err("encrypted Parquet is not supported"),
        (MAGIC, _) => Err("the Parquet footer is missing: the file is truncated or unfinished"),
        _ => Err("this is not a Parquet file"),
    }
}
