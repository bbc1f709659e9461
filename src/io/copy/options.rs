//! Makes an export of the options of `COPY … TO`, which have DuckDB's names. They are checked
//! before anything runs.

use super::export::Export;
use super::given::{Given, Layout, inner_extension, positions};
use super::partitions::Partitioning;
use crate::data::{Field, unique_names};
use crate::functions::Environment;
use crate::io::registry::{self, NamedLayout};
use crate::plan::{Setting, UnsettledNames};
use crate::storage::Storage;
use crate::storage::disk::staged_folder::Existing;
use crate::{Error, Result};

/// The options that are no one format's own, each by its usual name and then its others.
const SHARED_OPTIONS: &[&[&str]] = &[
    &["compression", "codec"],
    &["dateformat", "date_format"],
    &["format"],
    &["overwrite"],
    &["overwrite_or_ignore"],
    &["partition_by"],
    &["timestampformat", "timestamp_format"],
    &["write_partition_columns"],
];

/// A file with one of these extensions is CSV. Under any other that would mislead.
const PLAIN_TEXT: &[&str] = &["", "dat", "log", "out", "text", "txt"];

/// Other programs would try to unpack a file with one of these extensions, whatever its format.
const UNWRITTEN_COMPRESSIONS: &[&str] = &["7z", "br", "bz2", "lz4", "tar", "tgz", "xz", "zip"];

impl Export {
    /// For a query with the columns `fields`. It touches no file.
    pub fn new(
        path: &str,
        options: &[Setting],
        mut fields: Vec<Field>,
        environment: Environment,
    ) -> Result<Self> {
        if path.is_empty() {
            return Err(Error::value("the path of COPY is empty"));
        }
        let names = unique_names(fields.iter().map(|field| field.name.clone()));
        fields.iter_mut().zip(names).for_each(|(field, name)| field.name = name);
        let mut given = Given::new(options, &known_options())?;
        let partitioning = given.partitioning(&fields, environment)?;
        let existing = given.existing(partitioning.is_some())?;
        if let Some(partitioning) = &partitioning {
            fields =
                partitioning.written.iter().map(|&position| fields[position].clone()).collect();
        }
        let NamedLayout { format, name } = given.layout(path, partitioning.is_some())?;
        let unwritable = || Error::unsupported(format!("writing {}", format.title));
        let exporter = format.write.as_ref().ok_or_else(unwritable)?.exporter;
        let exporter = exporter(Layout { name, path, fields: &fields }, &mut given)?;
        if let Some(option) = given.unused() {
            let message = format!("`{}` does not apply to {name} files", option.name);
            return Err(Error::name(message).at(option.span));
        }
        let suffix = exporter.as_text().and_then(|text| text.compression_suffix());
        Ok(Self {
            path: path.to_owned(),
            storage: Storage::unrestricted(),
            fields,
            unsettled: UnsettledNames::default(),
            environment,
            extension: suffix.map_or(name.to_owned(), |suffix| format!("{name}.{suffix}")),
            exporter: exporter.into(),
            partitioning,
            existing,
        })
    }
}

fn known_options() -> Vec<&'static [&'static str]> {
    let writers = registry::all().filter_map(|format| format.write.as_ref());
    let mut known =
        Vec::from_iter(writers.flat_map(|it| it.options).chain(SHARED_OPTIONS).copied());
    known.sort_unstable();
    known
}

impl Given<'_> {
    /// The name of a folder may have any extension.
    fn layout(&mut self, path: &str, is_a_folder: bool) -> Result<NamedLayout> {
        let by_path = NamedLayout::written_as(path);
        let extension = inner_extension(path);
        let choices = Vec::from_iter(registry::written_layouts());
        if !is_a_folder && UNWRITTEN_COMPRESSIONS.contains(&&*extension) {
            return Err(Error::unsupported(format!("writing a .{extension} file"))
                .with_hint("text can be .gz or .zst".to_owned()));
        }
        match self.read("format", |option| option.choice(&choices))? {
            // Under `FORMAT json`, the path may still say that `jsonl` is meant.
            Some(given) if given.name == NamedLayout::usual_of(given.format).name => {
                Ok(by_path.filter(|layout| layout.format == given.format).unwrap_or(given))
            }
            Some(given) => Ok(given),
            None if let Some(layout) = by_path => Ok(layout),
            None if is_a_folder || PLAIN_TEXT.contains(&&*extension) => {
                Ok(NamedLayout::usual_of(registry::DEFAULT))
            }
            None => {
                let usual = choices.iter().filter(|(name, layout)| *name == layout.name);
                let names = Vec::from_iter(usual.map(|(name, _)| *name)).join(", ");
                Err(Error::unsupported(format!("writing a .{extension} file")).with_hint(format!(
                    "the formats are {names}; text can be .gz or .zst; to keep this name, say what \
                     it holds, as in (FORMAT csv)"
                )))
            }
        }
    }

    /// A single file is always replaced, so it is a mistake to ask that it should not be.
    fn existing(&mut self, is_a_folder: bool) -> Result<Existing> {
        let overwrites = self.read("overwrite", Setting::boolean)?;
        if overwrites == Some(false) && !is_a_folder {
            return Err(Error::unsupported("`overwrite false` for a single file")
                .with_hint("COPY always replaces a file: choose a new name".to_owned()));
        }
        match (overwrites.unwrap_or(false), self.flag("overwrite_or_ignore", false)?) {
            (true, true) => {
                Err(Error::value("give `overwrite` or `overwrite_or_ignore`, not both"))
            }
            (true, false) => Ok(Existing::Replace),
            (false, true) => Ok(Existing::Merge),
            (false, false) => Ok(Existing::Refuse),
        }
    }

    fn partitioning(
        &mut self,
        fields: &[Field],
        environment: Environment,
    ) -> Result<Option<Partitioning>> {
        let keeps_keys = self.flag("write_partition_columns", false)?;
        let partitioning = self.read("partition_by", |option| {
            let keys = positions(option, fields)?;
            let written: Vec<_> = (0..fields.len())
                .filter(|position| keeps_keys || !keys.contains(position))
                .collect();
            if written.is_empty() {
                return Err(Error::value("`partition_by` leaves no column for the files")
                    .with_hint("`WRITE_PARTITION_COLUMNS` keeps its columns in them".to_owned()));
            }
            Ok(Partitioning { fields: fields.to_vec(), keys, written, environment })
        })?;
        if keeps_keys && partitioning.is_none() {
            return Err(Error::name("`write_partition_columns` needs `partition_by`"));
        }
        Ok(partitioning)
    }
}
