//! Several files as one table: a glob, a list or a folder.
//!
//! The files' `columns` are matched by name, with those of their `folders`, and refused if they
//! look `renamed`; the `options` say how. `scan` reads the files in turn, and `split` cuts them up
//! for a cluster. A statement has them `opened`, with what it has learnt of their types. Those of
//! a materialised view are `tracked` in a `ledger`, which tells what has changed in them and has
//! `summaries` of the others. The listing of a remote folder is `partial`, where filters allow.

mod columns;
mod folders;
mod ledger;
mod opened;
mod options;
mod partial;
mod renamed;
mod scan;
mod split;
mod summaries;
mod tracked;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(super) use self::columns::widened;
#[cfg(feature = "delta")]
pub(super) use self::folders::has_delta_log;
pub(super) use self::folders::partitions_of;
use self::folders::refuse_table_formats;
pub(crate) use self::ledger::Ledger;
pub(crate) use self::opened::{Needed, OpenFiles};
pub(super) use self::options::Options;
pub(super) use self::renamed::{Spelling, only_in, renamed};
pub(crate) use self::scan::scans_in_turn;
#[cfg(feature = "delta")]
pub(super) use self::scan::{failing, scan_as_part_of, scans_opened_ahead};
pub(crate) use self::split::Split;
use self::summaries::Opening;
pub(crate) use self::tracked::{Tracker, Tracking};
use super::absent::{paths_with_files, table_of_no_files};
use super::format::Open;
use super::{FileSource, ReadContext, UsedColumns, read, read_unless_empty, registry};
use crate::data::{Field, same_name};
use crate::functions::Environment;
use crate::io::Reader;
use crate::pipeline::Run;
use crate::plan::{Setting, SettingValue, UnsettledList};
use crate::storage::{Input, Storage, is_several, is_url, list};
use crate::{Error, Result};

/// How many notes are shown before the rest are only counted.
const MOST_NOTES: usize = 8;

/// Where a member's values for a column of the set come from.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Supply {
    Column(usize),
    /// The same text, or NULL, for all its rows.
    Constant(Option<String>),
    /// The file has no such column.
    Missing,
}

#[derive(Clone)]
pub(super) struct Member {
    pub path: String,
    pub source: Arc<dyn FileSource>,
    /// For each column of the set.
    pub supplies: Vec<Supply>,
}

#[derive(Clone)]
pub(crate) struct FileSet {
    fields: Vec<Field>,
    /// How many of the first fields come from the files, and not from their paths.
    own_columns: usize,
    /// For each field.
    unsettled: UnsettledList,
    members: Vec<Member>,
    options: Options,
    environment: Environment,
    /// Whether it is a view's. That opens only the files that have changed, and its plan must not
    /// depend on which those are.
    is_tracked: bool,
}

/// Opens what `paths` stand for. `input` opens the one path that is a single file or pipe.
pub(crate) fn open(
    paths: &[String],
    reader: Option<Reader>,
    options: &[Setting],
    context: ReadContext,
    input: impl Fn(&str) -> Result<Input>,
) -> Result<Arc<dyn FileSource>> {
    let reader = registry::of_folder(context.storage, paths, reader).or(reader);
    if let Some(Open::AllFiles(open)) = reader.map(|format| &format.open) {
        return open(paths, options, context, &input);
    }
    let (own, rest) = Options::split(options)?;
    let present;
    let paths = if own.allows_empty {
        present = paths_with_files(paths, context)?;
        &present
    } else {
        paths
    };
    if own.allows_empty && paths.is_empty() {
        return Ok(table_of_no_files());
    }
    let members = match paths {
        [path] if !is_several(context.storage, path) => {
            let source = read(input(path)?, reader, &rest, context)?;
            if own.filename.is_none()
                && (own.hive_partitioning == Some(false) || partitions_of(path).is_empty())
            {
                return Ok(source);
            }
            vec![(path.clone(), source)]
        }
        _ if let Some(set) = partial::open(paths, reader, &own, &rest, context)? => {
            return Ok(Arc::new(set));
        }
        _ => {
            let files = list(context.storage, paths, context.run)?;
            check_listed(context.storage, paths, &files, context.run)?;
            let opening = Opening { reader, options: &rest, count: files.len(), context };
            open_some(&files, opening)?
        }
    };
    let set = FileSet::new(members, own, context.environment, context.tracking.is_some())?;
    check_declared(&rest, &set.fields)?;
    Ok(Arc::new(set))
}

/// Whoever names each of the `files` has chosen them, but a folder or a pattern takes all there are.
pub(super) fn check_listed(
    storage: &Storage,
    paths: &[String],
    files: &[String],
    run: &Run,
) -> Result<()> {
    let is_chosen = paths.iter().all(|path| !is_several(storage, path));
    if is_chosen { Ok(()) } else { refuse_table_formats(storage, files, run) }
}

/// Each file passes over a type that is given for a column of the others.
pub(super) fn check_declared(options: &[Setting], fields: &[Field]) -> Result<()> {
    let declared = options.iter().filter(|option| option.name == "types").flat_map(|option| {
        match &option.value {
            SettingValue::Types(declared) => declared.as_slice(),
            _ => &[],
        }
    });
    let is_known =
        |name: &str| name.is_empty() || fields.iter().any(|field| same_name(&field.name, name));
    match declared.map(|field| &field.name).find(|name| !is_known(name)) {
        Some(name) => {
            Err(Error::name(format!("a type is given for `{name}`, but no file has such a column"))
                .suggesting(name, fields.iter().map(|field| field.name.as_str())))
        }
        None => Ok(()),
    }
}

/// Opens `files` on all cores. One that is empty has no rows, and nothing to say about the columns.
fn open_each(files: &[String], opening: Opening) -> Result<Vec<(String, Arc<dyn FileSource>)>> {
    let Opening { reader, options, count, context } = opening;
    let is_remote = files.iter().any(|path| is_url(path));
    let run = if is_remote { context.run.for_waiting() } else { context.run.clone() };
    let opened = run.map_in_parallel(files, |path| {
        let recalled = context.tracking.map(|tracking| tracking.recall(path, opening));
        if let Some(source) = recalled.transpose()?.flatten() {
            return Ok(Some((path.clone(), source)));
        }
        let input = Input::open_among(context.storage, path, count)?;
        let version = input.version();
        let source = read_unless_empty(input, reader, options, context)?;
        if let Some((tracking, source)) = context.tracking.zip(source.as_deref()) {
            tracking.remember(path, version, source);
        }
        Ok(source.map(|source| (path.clone(), source)))
    })?;
    Ok(Vec::from_iter(opened.into_iter().flatten()))
}

/// As [`open_each`], but if all are empty the first of them stands for the set.
fn open_some(files: &[String], opening: Opening) -> Result<Vec<(String, Arc<dyn FileSource>)>> {
    let Opening { reader, options, context, .. } = opening;
    let mut members = open_each(files, opening)?;
    if let (true, Some(path)) = (members.is_empty(), files.first()) {
        members.push((
            path.clone(),
            read(Input::open(context.storage, path)?, reader, options, context)?,
        ));
    }
    Ok(members)
}

impl Member {
    /// Its own columns that supply these of the set.
    fn own_columns(&self, of_set: &UsedColumns) -> UsedColumns {
        let UsedColumns::Only(columns) = of_set else { return UsedColumns::All };
        UsedColumns::of(columns.iter().filter_map(|&column| match self.supplies[column] {
            Supply::Column(own) => Some(own),
            Supply::Constant(_) | Supply::Missing => None,
        }))
    }
}

/// The first few of the `notes` on a set.
fn few_of(mut notes: Vec<String>) -> Vec<String> {
    if notes.len() > MOST_NOTES + 1 {
        let more = notes.drain(MOST_NOTES..).count();
        notes.push(format!(
            "and {more} more notes on these files; sniff('file') shows those of one"
        ));
    }
    notes
}

impl FileSource for FileSet {
    fn notes(&self, used: &UsedColumns) -> Vec<String> {
        let of_member = |member: &Member| member.source.notes(&member.own_columns(used));
        few_of(self.members.iter().flat_map(of_member).collect())
    }

    fn decisions(&self) -> Vec<(&'static str, String)> {
        let of_first = self.members.iter().take(1).flat_map(|first| {
            [("first file", first.path.clone())].into_iter().chain(first.source.decisions())
        });
        [("files", self.members.len().to_string())].into_iter().chain(of_first).collect()
    }
}
