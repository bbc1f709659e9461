//! Several files as one table: a glob, a list or a folder.

mod columns;
mod listing;
mod options;
mod pattern;
mod scan;
mod split;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::listing::partition_values;
pub(crate) use self::listing::{existing_files, is_several, would_read};
pub(super) use self::listing::{list, list_now};
use self::options::Options;
pub(super) use self::options::filename_option;
pub(super) use self::scan::rounded_integer;
pub(crate) use self::split::{Asked, OpenFiles, Split};
use super::{FileSource, Input, ReadContext, read, read_unless_empty};
use crate::Result;
use crate::data::Field;
use crate::functions::Environment;
use crate::pipeline::Run;
use crate::plan::{Reader, Setting};

/// How many notes are shown before the rest are only counted.
const MOST_NOTES: usize = 8;

/// Where a member's values for a column of the set come from.
#[derive(Clone, Serialize, Deserialize)]
enum Supply {
    Column(usize),
    /// The same text, or NULL, for all its rows.
    Constant(Option<String>),
}

#[derive(Clone)]
struct Member {
    path: String,
    source: Arc<dyn FileSource>,
    /// For each column of the set.
    supplies: Vec<Supply>,
}

pub(crate) struct FileSet {
    fields: Vec<Field>,
    /// How many of the first fields come from the files, and not from their paths.
    own_columns: usize,
    members: Vec<Member>,
    options: Options,
    environment: Environment,
}

/// Opens what `paths` stand for. `input` opens the one path that is a single file or pipe.
pub(crate) fn open(
    paths: &[String],
    reader: Option<Reader>,
    options: &[Setting],
    context: ReadContext,
    input: impl FnOnce(&str) -> Result<Input>,
) -> Result<Arc<dyn FileSource>> {
    let (own, rest) = Options::split(options)?;
    let members = match paths {
        [path] if !is_several(context.disk, path) => {
            let source = read(input(path)?, reader, &rest, context)?;
            if own.filename.is_none()
                && (own.hive_partitioning == Some(false) || partition_values(path).is_empty())
            {
                return Ok(source);
            }
            vec![(path.clone(), source)]
        }
        _ => open_each(&list(context.disk, paths, context.run)?, reader, &rest, context)?,
    };
    Ok(Arc::new(FileSet::new(members, own, context.environment)?))
}

/// Opens `files` on all cores. One that is empty has no rows, and nothing to say about the columns.
fn open_each(
    files: &[String],
    reader: Option<Reader>,
    options: &[Setting],
    context: ReadContext,
) -> Result<Vec<(String, Arc<dyn FileSource>)>> {
    let opened = context.run.map_in_parallel(files, |path| {
        let input = Input::open_among(context.disk, path, files.len())?;
        Ok(read_unless_empty(input, reader, options, context)?.map(|source| (path.clone(), source)))
    })?;
    let mut members = Vec::from_iter(opened.into_iter().flatten());
    if let (true, Some(path)) = (members.is_empty(), files.first()) {
        members.push((
            path.clone(),
            read(Input::open(context.disk, path)?, reader, options, context)?,
        ));
    }
    Ok(members)
}

impl FileSet {
    /// A note, if two files spell the values of `column` in opposite ways.
    fn disagreement(&self, column: usize) -> Option<String> {
        let mut conventions =
            self.members.iter().filter_map(|member| match member.supplies[column] {
                Supply::Column(own) => Some((member.source.convention(own)?, &member.path)),
                Supply::Constant(_) => None,
            });
        let (first, first_path) = conventions.next()?;
        let (other, other_path) = conventions.find(|(other, _)| *other != first)?;
        Some(format!(
            "column `{}` is read with {first} in {first_path}, and with {other} in {other_path}; \
             dateformat or decimal_separator holds all files to one way",
            self.fields[column].name
        ))
    }

    /// The set in which some members have new sources, if any has.
    fn with_members(
        &self,
        settled: Vec<Option<Arc<dyn FileSource>>>,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        if settled.iter().all(Option::is_none) {
            return Ok(None);
        }
        let files = self.members.iter().zip(settled).map(|(member, new)| {
            (member.path.clone(), new.unwrap_or_else(|| member.source.clone()))
        });
        Ok(Some(Arc::new(Self::new(files.collect(), self.options.clone(), self.environment)?)))
    }
}

impl FileSource for FileSet {
    fn guesses_names(&self) -> bool {
        self.members.iter().any(|member| member.source.guesses_names())
    }

    fn uses_a_guess(&self) -> bool {
        self.members.iter().any(|member| member.source.uses_a_guess())
    }

    fn uses_a_doubtful_column(&self) -> bool {
        self.members.iter().any(|member| member.source.uses_a_doubtful_column())
    }

    fn settle(&self, all: bool, run: &Run) -> Result<Option<Arc<dyn FileSource>>> {
        let settled = self
            .members
            .iter()
            .map(|member| member.source.settle(all, run))
            .collect::<Result<Vec<_>>>()?;
        self.with_members(settled)
    }

    fn notes(&self) -> Vec<String> {
        let of_members = self.members.iter().flat_map(|member| member.source.notes());
        let of_columns = (0..self.own_columns).filter_map(|column| self.disagreement(column));
        let mut notes: Vec<String> = of_columns.chain(of_members).collect();
        if notes.len() > MOST_NOTES + 1 {
            let more = notes.drain(MOST_NOTES..).count();
            notes.push(format!(
                "and {more} more notes on these files; sniff('file') shows those of one"
            ));
        }
        notes
    }

    fn decisions(&self) -> Vec<(&'static str, String)> {
        let of_first = self.members.iter().take(1).flat_map(|first| {
            [("first file", first.path.clone())].into_iter().chain(first.source.decisions())
        });
        [("files", self.members.len().to_string())].into_iter().chain(of_first).collect()
    }
}
