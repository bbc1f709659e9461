//! The columns of a set, and where each file gets its values for them.
//!
//! Columns are matched by name, a column that a file lacks is NULL there, and types are widened to
//! hold every file's values. `key=value` folders become columns too.

use std::sync::Arc;

use foldhash::HashMap;

use super::folders::{Partition, partitions_of};
use super::options::Options;
use super::{FileSet, Member, Supply};
use crate::data::{Field, MAX_COLUMNS, Type, same_name, sql_identifier};
use crate::error::quoted;
use crate::functions::Environment;
use crate::functions::coercion::{common_type_or, without_rounding};
use crate::io::csv::type_of_texts;
use crate::io::{FileSource, registry};
use crate::plan::Unsettled;
use crate::storage::anchored::as_written;
use crate::{Error, Result};

/// The type that holds the values of both. Text holds any, and a boolean is no number.
pub(in crate::io) fn widened(a: &Type, b: &Type) -> Type {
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
    member.supplies.resize(member.supplies.len().max(position + 1), Supply::Missing);
    member.supplies[position] = supply;
}

impl FileSet {
    /// For `members` whose supplies are known already.
    pub(super) fn stated(
        fields: Vec<Field>,
        members: Vec<Member>,
        environment: Environment,
    ) -> Self {
        Self {
            own_columns: fields.len(),
            unsettled: vec![None; fields.len()],
            fields,
            members,
            options: Options::default(),
            environment,
            is_tracked: false,
        }
    }

    pub(super) fn new(
        files: Vec<(String, Arc<dyn FileSource>)>,
        options: Options,
        environment: Environment,
        is_tracked: bool,
    ) -> Result<Self> {
        let mut members: Vec<Member> = files
            .into_iter()
            .map(|(path, source)| Member { path, source, supplies: Vec::new() })
            .collect();
        for reconcile in registry::all().filter_map(|format| format.reconcile) {
            reconcile(&mut members.iter_mut().map(|member| &mut member.source))?;
        }
        let mut columns = Columns::default();
        let mut first_width = None;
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
            if options.union_by_name == Some(false)
                && (columns.fields.len() != width || source.fields().len() != width)
            {
                return Err(Error::file(
                    &member.path,
                    "its columns are not those of the first file",
                )
                .with_hint("match them with union_by_name => true".to_owned()));
            }
        }
        // A column without values is text, unless its files let it pass as any type.
        for (position, field) in columns.fields.iter_mut().enumerate() {
            let is_text_in = |member: &Member| match member.supplies.get(position) {
                Some(Supply::Column(own)) => member.source.fields()[*own].ty != Type::Null,
                _ => false,
            };
            if field.ty == Type::Null && members.iter().any(is_text_in) {
                field.ty = Type::Varchar;
            }
        }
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
                supply(
                    member,
                    position,
                    Supply::Constant(Some(as_written(&member.path).to_owned())),
                )
            });
        }
        let fields = columns.fields;
        if fields.len() > MAX_COLUMNS {
            return Err(Error::limit("a table can have at most 50,000 columns"));
        }
        members.iter_mut().for_each(|member| member.supplies.resize(fields.len(), Supply::Missing));
        let unsettled =
            (0..fields.len()).map(|column| unsettled(&fields[column], column, &members)).collect();
        for member in &mut members {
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
            if let Some(inferred) = member.source.as_inferred().filter(|_| !texts.is_empty()) {
                member.source = inferred.with_text(&texts);
            }
        }
        Ok(Self { fields, own_columns, unsettled, members, options, environment, is_tracked })
    }
}

/// A column of text is unsettled if it is so in some file, or if another file has it typed.
fn unsettled(field: &Field, column: usize, members: &[Member]) -> Option<Arc<Unsettled>> {
    let may_hold_text = matches!(field.ty, Type::Varchar | Type::Json) || field.ty.is_nested();
    let supplied = members.iter().filter(|_| may_hold_text).filter_map(|member| {
        let Supply::Column(own) = member.supplies[column] else { return None };
        (!member.source.is_untyped(own)).then_some((member, own))
    });
    let type_in = |(member, own): &(&Member, usize)| member.source.fields()[*own].ty.clone();
    // The file with the stray value is the one to name.
    let known = supplied.clone().filter_map(|(member, own)| {
        let has_strays = member.source.as_inferred().is_some_and(|it| it.has_strays(own));
        Some((has_strays, member.source.unsettled(own)?))
    });
    let known = known.min_by_key(|(has_strays, _)| !has_strays).map(|(_, unsettled)| unsettled);
    known.or_else(|| stray_folder(field, column, members)).or_else(|| {
        let typed =
            supplied.clone().find(|own| type_in(own) != field.ty && !type_in(own).is_nested())?;
        let ty = type_in(&typed);
        let other = supplied.clone().find(|own| widened(&type_in(own), &ty) == Type::Varchar)?;
        let name = sql_identifier(&field.name);
        Some(Arc::new(Unsettled {
            path: other.0.path.clone(),
            column: field.name.clone(),
            cause: format!("it is {} here, but {ty} in {}", type_in(&other), typed.0.path),
            remedy: format!(
                "TRY_CAST({name} AS {ty}) takes the values that fit, and {name}::VARCHAR means text"
            ),
            ..Unsettled::default()
        }))
    })
}

/// A column of `key=value` folders is unsettled if most of their values are numbers, but not all.
fn stray_folder(field: &Field, column: usize, members: &[Member]) -> Option<Arc<Unsettled>> {
    let values = members.iter().filter_map(|member| match &member.supplies[column] {
        Supply::Constant(Some(value)) if field.ty == Type::Varchar => Some((value, &member.path)),
        _ => None,
    });
    let is_numeral = |value: &str| value.bytes().all(|byte| byte.is_ascii_digit());
    let (numerals, strays): (Vec<_>, Vec<_>) = values.partition(|(value, _)| is_numeral(value));
    let (stray, path) = strays.first().filter(|_| numerals.len() > strays.len())?;
    let name = sql_identifier(&field.name);
    Some(Arc::new(Unsettled {
        path: (*path).clone(),
        column: field.name.clone(),
        cause: format!("its folders have {} among numbers", quoted(stray)),
        remedy: format!(
            "TRY_CAST({name} AS BIGINT) makes that NULL, and {name}::VARCHAR means text"
        ),
        ..Unsettled::default()
    }))
}

/// The value of a `key=value` folder holds for the files in it. Its key is a column if every file
/// is in such a folder, or if some file has a column of that name.
fn add_partition_columns(
    columns: &mut Columns,
    members: &mut [Member],
    options: &Options,
) -> Result<()> {
    if options.hive_partitioning == Some(false) {
        return Ok(());
    }
    let by_member: Vec<_> = members.iter().map(|member| partitions_of(&member.path)).collect();
    let mut keys: Vec<&str> = Vec::new();
    for Partition { key, .. } in by_member.iter().flatten() {
        if !keys.iter().any(|known| same_name(known, key)) {
            keys.push(key);
        }
    }
    let is_a_key = |name: &str| keys.iter().any(|key| same_name(key, name));
    if let Some(odd) = options.hive_types.iter().find(|field| !is_a_key(&field.name)) {
        return Err(Error::name(format!("`hive_types` names `{}`, as no folder does", odd.name)));
    }
    for key in keys {
        let folder_of =
            |member: usize| by_member[member].iter().rfind(|folder| same_name(&folder.key, key));
        let outside = (0..members.len()).find(|&member| folder_of(member).is_none());
        if let Some(odd) = outside.filter(|_| options.hive_partitioning == Some(true)) {
            let hint = "to read the files without those columns, use hive_partitioning => false";
            return Err(Error::file(
                &members[odd].path,
                format!("it is in no `{key}=` folder, as other files are"),
            )
            .with_hint(hint.to_owned()));
        }
        let is_in_the_files = columns.positions.contains_key(&key.to_ascii_lowercase());
        if outside.is_some() && !is_in_the_files {
            continue;
        }
        let values = (0..members.len()).filter_map(|member| folder_of(member)?.value.as_deref());
        let seen = options.seen_folders.iter().flat_map(|folders| folders.iter());
        let seen = seen.filter(|folder| same_name(&folder.key, key));
        let values = values.chain(seen.filter_map(|folder| folder.value.as_deref()));
        let position = columns.position(key);
        let ty = &mut columns.fields[position].ty;
        if *ty == Type::Null
            && let Some(given) = options.hive_types.iter().find(|it| same_name(&it.name, key))
        {
            *ty = given.ty.clone();
        } else if *ty == Type::Null && options.keeps_folders_as_text {
            *ty = Type::Varchar;
        } else if *ty == Type::Null {
            *ty = type_of_texts(values.filter(|value| *value != "NULL"));
        }
        for (number, member) in members.iter_mut().enumerate() {
            if let Some(folder) = folder_of(number) {
                let value = folder.value_as(ty).map(str::to_owned);
                supply(member, position, Supply::Constant(value));
            }
        }
    }
    Ok(())
}
