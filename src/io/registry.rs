//! Every file format. Reading, writing, following, the list of functions and completion all go by
//! this list.

use std::path::Path;

use super::copy::inner_extension;
use super::format::{FileFormat, ReadFunction, Reader};
use super::{arrow, csv, debezium, json, lines, markdown, parquet, whole_files};
use crate::Result;
use crate::plan::Setting;
use crate::storage::{Storage, without_query};

pub(crate) static FORMATS: &[&FileFormat] = &[
    &csv::FORMAT,
    &csv::description::SNIFF_FORMAT,
    &json::FORMAT,
    &arrow::FORMAT,
    &parquet::FORMAT,
    #[cfg(feature = "workbooks")]
    &super::workbook::FORMAT,
    #[cfg(feature = "sqlite")]
    &super::sqlite::FORMAT,
    #[cfg(feature = "delta")]
    &super::delta::FORMAT,
    &parquet::inspect::FORMAT,
    &lines::FORMAT,
    &whole_files::FORMAT,
    &debezium::FORMAT,
];

/// A file with such an extension is read as any other text is.
static ONLY_WRITTEN: &[&FileFormat] = &[&markdown::FORMAT];

/// The format of a file that nothing shows to be in another.
pub(crate) static DEFAULT: Reader = &csv::FORMAT;

/// One of a format's ways to lay out a file, such as `jsonl`.
#[derive(Clone, Copy)]
pub(crate) struct NamedLayout {
    pub format: Reader,
    pub name: &'static str,
}

pub(crate) fn all() -> impl Iterator<Item = Reader> + Clone {
    FORMATS.iter().copied()
}

pub(crate) fn named(name: &str) -> Option<Reader> {
    all().find(|format| format.name == name)
}

/// The format of the one table that `paths` are, if that is a folder with a log. `reader` is the
/// format that the call names.
#[cfg_attr(not(feature = "delta"), allow(unused_variables))]
pub(crate) fn of_folder(
    storage: &Storage,
    paths: &[String],
    reader: Option<Reader>,
) -> Option<Reader> {
    #[cfg(feature = "delta")]
    if super::delta::is_meant_by(storage, paths, reader) {
        return Some(&super::delta::FORMAT);
    }
    None
}

/// The files that tell whether the table at `paths` has changed.
#[cfg_attr(not(feature = "delta"), allow(unused_variables))]
pub(super) fn paths_to_watch(
    storage: &Storage,
    paths: &[String],
    reader: Option<Reader>,
) -> Vec<String> {
    #[cfg(feature = "delta")]
    if super::delta::is_meant_by(storage, paths, reader) {
        return paths.iter().map(|table| super::delta::commits_of(table)).collect();
    }
    paths.to_vec()
}

/// The table function called `name`, in lower case, and the format that it reads.
pub(crate) fn function_named(name: &str) -> Option<(&'static ReadFunction, Reader)> {
    let is_it =
        |function: &&ReadFunction| function.name() == name || function.aliases.contains(&name);
    all().find_map(|format| Some((format.functions.iter().find(is_it)?, format)))
}

/// Each extension, with the layout that it stands for.
fn layouts() -> impl Iterator<Item = (&'static str, NamedLayout)> {
    layouts_of(all())
}

pub(super) fn written_layouts() -> impl Iterator<Item = (&'static str, NamedLayout)> {
    layouts_of(all().chain(ONLY_WRITTEN.iter().copied()).filter(|format| format.write.is_some()))
}

fn layouts_of(
    formats: impl Iterator<Item = Reader>,
) -> impl Iterator<Item = (&'static str, NamedLayout)> {
    formats.flat_map(|format| {
        format.extensions.iter().flat_map(move |group| {
            group.iter().map(move |extension| (*extension, NamedLayout { format, name: group[0] }))
        })
    })
}

impl NamedLayout {
    /// The layout that is written unless a name says otherwise.
    pub fn usual_of(format: Reader) -> Self {
        Self { format, name: format.extensions.first().map_or(format.name, |group| group[0]) }
    }

    pub fn of_extension(extension: &str) -> Option<Self> {
        layouts().find(|(own, _)| own.eq_ignore_ascii_case(extension)).map(|(_, layout)| layout)
    }

    /// The one that COPY writes under the name `path`, such as `a.csv` or `a.csv.gz`.
    pub(super) fn written_as(path: &str) -> Option<Self> {
        let extension = inner_extension(path);
        written_layouts().find(|(own, _)| *own == extension).map(|(_, layout)| layout)
    }

    /// By the option FORMAT of `COPY … FROM`.
    pub fn of_setting(option: &Setting) -> Result<Self> {
        option.choice(&Vec::from_iter(layouts()))
    }

    /// By the last extension, or by the one before it, as in `.csv.gz`. A `.tar` does not count.
    pub fn of_path(path: &str) -> Option<Self> {
        let (_, extensions) =
            Path::new(without_query(path)).file_name()?.to_str()?.split_once('.')?;
        let extensions = extensions.rsplit('.').filter(|part| !part.eq_ignore_ascii_case("tar"));
        extensions.take(2).find_map(Self::of_extension)
    }
}
