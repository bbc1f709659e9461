//! Scans one Parquet file of a table: under the table's columns, and without its deleted rows.

use std::any::Any;
use std::borrow::Cow;
use std::ops::Range;

use url::Url;

use super::engine::{LogReader, ROOT};
use super::log::LoggedFile;
use super::table::DeltaTable;
use crate::data::{Batch, Field, Type, same_name};
use crate::io::parquet::{self, FieldId, ParquetSource};
use crate::io::set::{Member, Supply, scan_as_part_of};
use crate::io::{FileSource, ReadContext, read};
use crate::pipeline::{Pipeline, Run};
use crate::plan::{RowChoice, ScanRequest, TableSource};
use crate::storage::Input;
use crate::{Error, Result};

impl DeltaTable {
    /// Opens the file, and gives its count of rows too.
    pub(super) fn scan_file(
        &self,
        file: &LoggedFile,
        request: &ScanRequest,
        run: &Run,
    ) -> Result<(f64, Pipeline<Batch>)> {
        let reader = LogReader { run: run.clone(), ..self.reader.clone() };
        let root = Url::parse(ROOT).map_err(Error::internal)?;
        let url = root.join(&file.url).map_err(|cause| Error::file(&reader.table, cause))?;
        let path = reader.path_of(&url)?;
        let input = Input::open_among(&reader.storage, &path, self.version.files.len());
        let input = input.map_err(|error| {
            let hint = "the log names it; VACUUM removes the files of old versions".to_owned();
            if error.message().ends_with("no such file") { error.with_hint(hint) } else { error }
        })?;
        if input.version().is_none_or(|version| version.length != file.bytes) {
            return Err(Error::file(&path, "it is not as long as the table's log says"));
        }
        let context = ReadContext {
            environment: self.utc,
            storage: &reader.storage,
            temp_dir: &self.temp_dir,
            run,
            encoding: None,
            cache: None,
            tracking: None,
        };
        let source = read(input, Some(&parquet::FORMAT), &[], context)?;
        let count = (&*source as &dyn TableSource).estimated_rows();
        let deleted = file.deletions.get_row_indexes(&reader, &root);
        let rows = match deleted.map_err(|error| reader.explain(error))? {
            Some(deleted) if deleted.last().is_some_and(|last| *last as f64 >= count) => {
                return Err(Error::file(&path, "its deletion vector has rows that it lacks"));
            }
            Some(deleted) => RowChoice::Only(runs_between(&deleted, count as usize)),
            None => RowChoice::All,
        };
        let supplies = self.supplies(file, &*source).map_err(|error| error.within(&path))?;
        let member = Member { path, source, supplies };
        // The values of a struct have no names, so those of the physical type are the logical ones.
        Ok((count, scan_as_part_of(self.physical_fields.clone(), member, request, rows, self.utc)))
    }

    fn supplies(&self, file: &LoggedFile, source: &dyn FileSource) -> Result<Vec<Supply>> {
        let mut names = Vec::from_iter(source.fields().iter().map(|field| Some(&field.name)));
        if let Some(source) = (source as &dyn Any).downcast_ref::<ParquetSource>()
            && self.version.maps_by_id
        {
            names = self.physical_names(&source.field_ids(), names.len())?;
        }
        let supply = |(column, field): (usize, &Field)| {
            let is_it = |name: &Option<&String>| name.is_some_and(|it| same_name(it, &field.name));
            match names.iter().position(is_it) {
                _ if self.partition_values[column].is_some() => {
                    Supply::Constant(file.partition_value(field).map(Cow::into_owned))
                }
                Some(own) if field.ty != Type::Null => Supply::Column(own),
                _ => Supply::Missing,
            }
        };
        Ok(self.physical_fields.iter().enumerate().map(supply).collect())
    }

    /// For each of so many `columns` of a file, the table's name for its number.
    fn physical_names(&self, ids: &[FieldId], columns: usize) -> Result<Vec<Option<&String>>> {
        if ids.is_empty() {
            return Err(Error::value("the table maps its columns by id, and the file has no ids"));
        }
        let mut names = vec![None; columns];
        for FieldId { id, name, column } in ids {
            let Some(own) = self.numbered_fields.iter().find(|own| own.id == *id) else { continue };
            match column {
                Some(column) => names[*column] = Some(&own.physical_name),
                None if same_name(name, &own.physical_name) => {}
                None => {
                    return Err(Error::unsupported(
                        "a field of a struct that is mapped by id alone",
                    ));
                }
            }
        }
        Ok(names)
    }
}

impl LoggedFile {
    /// As text that casts to the field's type. The protocol has the empty text stand for NULL.
    pub fn partition_value(&self, field: &Field) -> Option<Cow<'_, str>> {
        let (_, value) =
            self.partition_values.iter().find(|(name, _)| same_name(name, &field.name))?;
        match field.ty {
            _ if value.is_empty() => None,
            Type::Blob => Some(blob_literal(value).into()),
            _ => Some(value.into()),
        }
    }
}

/// delta-rs spells every byte of a binary partition as `\u00FF`, and Spark writes the bytes as text.
fn blob_literal(value: &str) -> String {
    let escaped_byte = |escape: &[u8]| {
        let digits = escape.strip_prefix(b"\\u00").filter(|digits| digits.len() == 2)?;
        u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let unescaped: Option<Vec<u8>> = value.as_bytes().chunks(6).map(escaped_byte).collect();
    let bytes = unescaped.as_deref().unwrap_or(value.as_bytes());
    bytes.iter().map(|byte| format!("\\x{byte:02X}")).collect()
}

/// The rows among `count` that are not `deleted`, which are in order.
fn runs_between(deleted: &[u64], count: usize) -> Vec<Range<usize>> {
    let ends = deleted.iter().map(|&row| row as usize).chain([count]);
    let starts = [0].into_iter().chain(deleted.iter().map(|&row| row as usize + 1));
    starts.zip(ends).map(|(start, end)| start..end).filter(|run| !run.is_empty()).collect()
}
