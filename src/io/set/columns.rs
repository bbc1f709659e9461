//! The columns of a set, and where each file gets its values for them.
//!
//! Columns are matched by name, a column that a file lacks is NULL there, and types are widened to
//! hold every file's values. `key=value` folders become columns too.

use std::sync::Arc;

use foldhash::HashMap;

use super::listing::partition_values;
use super::options::Options;
use super::{FileSet, Member, Supply};
use crate::data::{Field, MAX_COLUMNS, Type};
use crate::functions::Environment;
use crate::functions::coercion::{common_type_or, without_rounding};
use crate::io::FileSource;
use crate::io::csv::type_of_texts;
use crate::io::json::share_columns;
use crate::{Error, Result};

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
    pub(super) fn new(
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
