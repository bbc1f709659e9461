//! Several files as one table: a glob, a list or a folder.
//!
//! Columns are matched by name, a column that a file lacks is NULL there, and types are widened to
//! hold every file's values. `key=value` folders become columns too.

mod listing;
mod pattern;
mod scan;
mod split;

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use self::listing::partition_values;
pub(crate) use self::listing::{is_several, would_read};
pub(super) use self::listing::{list, list_now};
pub(super) use self::scan::rounded_integer;
pub(crate) use self::split::{Asked, OpenFiles, Split};
use super::csv::type_of_texts;
use super::json::share_columns;
use super::{FileSource, Input, ReadContext, read, read_unless_empty};
use crate::data::{Field, MAX_COLUMNS, Type};
use crate::functions::Environment;
use crate::functions::coercion::{common_type_or, without_rounding};
use crate::pipeline::Run;
use crate::plan::{Reader, Setting};
use crate::{Error, Result};

/// How many notes are shown before the rest are only counted.
const MOST_NOTES: usize = 8;

/// The options that any reader takes.
#[derive(Clone, Default)]
struct Options {
    /// The name of a column for the path of each row's file.
    filename: Option<String>,
    needs_same_columns: bool,
    hive_partitioning: Option<bool>,
}

impl Options {
    /// These options, and the rest, which are the format's.
    fn split(given: &[Setting]) -> Result<(Self, Vec<Setting>)> {
        let (mut own, mut rest) = (Self::default(), Vec::new());
        for option in given {
            match option.name.as_str() {
                "filename" => match option.boolean() {
                    Ok(is_wanted) => own.filename = is_wanted.then(|| "filename".to_owned()),
                    Err(_) => own.filename = Some(option.text()?.to_owned()),
                },
                "union_by_name" => own.needs_same_columns = !option.boolean()?,
                "hive_partitioning" => own.hive_partitioning = Some(option.boolean()?),
                _ => rest.push(option.clone()),
            }
        }
        Ok((own, rest))
    }
}

/// For a followed set: the name of the column for each row's path, and the format's options.
pub(super) fn filename_option(given: &[Setting]) -> Result<(Option<String>, Vec<Setting>)> {
    let (own, rest) = Options::split(given)?;
    if own.hive_partitioning == Some(true) || own.needs_same_columns {
        return Err(Error::unsupported(
            "following with `hive_partitioning`, or without `union_by_name`,",
        ));
    }
    Ok((own.filename, rest))
}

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

/// The type that holds the values of both. Text holds any, and a boolean is no number.
fn widened(a: &Type, b: &Type) -> Type {
    // A FLOAT would round a wide integer.
    if a != b && a.is_numeric() && b.is_numeric() && (a.is_float() || b.is_float()) {
        return Type::Double;
    }
    let is_mixed = a != b && [a, b].contains(&&Type::Boolean) && ![a, b].contains(&&Type::Null);
    let common = common_type_or(a, b, &|_, _| Some(Type::Varchar)).filter(|_| !is_mixed);
    [a, b].into_iter().fold(common.unwrap_or(Type::Varchar), without_rounding)
}

/// The columns of a set as they are gathered, by name.
#[derive(Default)]
struct Columns {
    fields: Vec<Field>,
    positions: HashMap<String, usize>,
}

impl Columns {
    fn position(&mut self, name: &str) -> usize {
        *self.positions.entry(name.to_ascii_lowercase()).or_insert_with(|| {
            self.fields.push(Field::new(name, Type::Null));
            self.fields.len() - 1
        })
    }
}

fn supply(member: &mut Member, position: usize, supply: Supply) {
    member.supplies.resize(member.supplies.len().max(position + 1), Supply::Constant(None));
    member.supplies[position] = supply;
}

impl FileSet {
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

    fn new(
        files: Vec<(String, Arc<dyn FileSource>)>,
        options: Options,
        environment: Environment,
    ) -> Result<Self> {
        let mut members: Vec<Member> = files
            .into_iter()
            .map(|(path, source)| Member { path, source, supplies: Vec::new() })
            .collect();
        share_columns(members.iter_mut().map(|member| &mut member.source))?;
        let (mut columns, mut first_width) = (Columns::default(), None);
        for member in &mut members {
            let source = member.source.clone();
            for (own, field) in source.fields().iter().enumerate() {
                let position = columns.position(&field.name);
                if matches!(member.supplies.get(position), Some(Supply::Column(_))) {
                    return Err(Error::file(
                        &member.path,
                        format!(
                            "two columns are named `{}`, so files cannot be matched by name",
                            field.name
                        ),
                    ));
                }
                supply(member, position, Supply::Column(own));
                if !source.is_untyped(own) {
                    columns.fields[position].ty = widened(&columns.fields[position].ty, &field.ty);
                }
            }
            let width = *first_width.get_or_insert(columns.fields.len());
            if options.needs_same_columns
                && (columns.fields.len() != width || source.fields().len() != width)
            {
                return Err(Error::file(
                    &member.path,
                    "its columns are not those of the first file",
                )
                .with_hint("match them with union_by_name => true".to_owned()));
            }
        }
        columns
            .fields
            .iter_mut()
            .filter(|field| field.ty == Type::Null)
            .for_each(|field| field.ty = Type::Varchar);
        let own_columns = columns.fields.len();
        add_partition_columns(&mut columns, &mut members, &options)?;
        if let Some(name) = &options.filename {
            if columns.positions.contains_key(&name.to_ascii_lowercase()) {
                return Err(Error::name(format!("the files have a column named `{name}` already"))
                    .with_hint("choose another, as in filename => 'path'".to_owned()));
            }
            let position = columns.position(name);
            columns.fields[position].ty = Type::Varchar;
            members.iter_mut().for_each(|member| {
                supply(member, position, Supply::Constant(Some(member.path.clone())))
            });
        }
        let fields = columns.fields;
        if fields.len() > MAX_COLUMNS {
            return Err(Error::limit("a table can have at most 50,000 columns"));
        }
        for member in &mut members {
            member.supplies.resize(fields.len(), Supply::Constant(None));
            let own_fields = member.source.fields();
            let became_text = |(field, supply): (&Field, &Supply)| match supply {
                Supply::Column(own)
                    if field.ty == Type::Varchar && own_fields[*own].ty != Type::Varchar =>
                {
                    Some(*own)
                }
                _ => None,
            };
            let texts: Vec<usize> =
                fields.iter().zip(&member.supplies).filter_map(became_text).collect();
            if let Some(respelled) =
                (!texts.is_empty()).then(|| member.source.with_text(&texts)).flatten()
            {
                member.source = respelled;
            }
        }
        Ok(Self { fields, own_columns, members, options, environment })
    }
}

/// A column for each `key=value` folder that every file is in, unless the files have that column.
fn add_partition_columns(
    columns: &mut Columns,
    members: &mut [Member],
    options: &Options,
) -> Result<()> {
    let by_member: Vec<_> = members.iter().map(|member| partition_values(&member.path)).collect();
    let keys = |values: &[(String, Option<String>)]| {
        values.iter().map(|(key, _)| key.clone()).collect::<Vec<_>>()
    };
    let Some(first) = by_member.first().filter(|_| options.hive_partitioning != Some(false)) else {
        return Ok(());
    };
    if let Some(odd) = by_member.iter().position(|values| keys(values) != keys(first)) {
        if options.hive_partitioning.is_none() {
            return Ok(());
        }
        let error = Error::file(
            &members[odd].path,
            "its key=value folders are not those of the first file",
        );
        return Err(error.with_hint(
            "to read the files without those columns, use hive_partitioning => false".to_owned(),
        ));
    }
    for (level, key) in keys(first).iter().enumerate() {
        if columns.positions.contains_key(&key.to_ascii_lowercase()) {
            continue;
        }
        let position = columns.position(key);
        columns.fields[position].ty =
            type_of_texts(by_member.iter().filter_map(|values| values[level].1.as_deref()));
        members.iter_mut().zip(&by_member).for_each(|(member, values)| {
            supply(member, position, Supply::Constant(values[level].1.clone()))
        });
    }
    Ok(())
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
        let mut notes: Vec<String> =
            self.members.iter().flat_map(|member| member.source.notes()).collect();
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
