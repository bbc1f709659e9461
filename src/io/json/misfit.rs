//! A value that the schema has no room for, and what to say of it where the scan cannot start over.

use super::chunk::{Chunk, Value};
use super::keys::Matcher;
use super::options::Options;
use super::schema::Schema;
use super::shape::Shape;
use crate::Error;
use crate::data::{Field, Type, same_name, sql_string};
use crate::error::quoted;

pub(super) struct Misfit {
    pub token: u32,
    pub cause: Cause,
}

pub(super) enum Cause {
    /// It is not of this type.
    NotA(Type),
    NotAnObject,
    NotNull,
    NewKey,
    RepeatedKey,
    /// It is the first of very many objects, which lack most of their keys.
    TooSparse,
}

impl Cause {
    /// What is wrong with the value that is `shown`.
    pub fn complaint(&self, shown: &str) -> String {
        match self {
            Cause::NotA(ty) => format!("{shown} is not {ty}"),
            Cause::NotAnObject => format!("{shown} is not an object"),
            Cause::NotNull => format!("{shown} is its first value, too late to give it a type"),
            Cause::NewKey => format!("the first records lack it, so {shown} has no place"),
            Cause::RepeatedKey => format!("it is repeated, so {shown} has no place"),
            Cause::TooSparse => "too many objects here lack too many keys to be structs".to_owned(),
        }
    }
}

impl Misfit {
    pub fn new(value: Value, cause: Cause) -> Self {
        Self { token: value.index, cause }
    }

    /// `shape` and `options` are what the schema was made from.
    pub fn error(self, path: &str, chunk: &Chunk, shape: &Shape, options: &Options) -> Error {
        let value = chunk.value(self.token);
        let record = chunk.record_around(value);
        let shown = quoted(&value.json());
        let keys = record.path_to(value);
        let subject =
            if keys.is_empty() { "the record".to_owned() } else { format!("key `{keys}`") };
        let complaint = self.cause.complaint(&shown);
        let hint = remedy(record, value, shape, options);
        Error::file(path, format!("line {}: {subject}: {complaint}", value.line())).with_hint(hint)
    }
}

/// The option that makes room for `value` of `record`. It has the types that are given already, so
/// it can take the place of the option that gave them.
fn remedy(record: Value, value: Value, shape: &Shape, options: &Options) -> String {
    let Some(changed) = types_for(record, value, shape, options) else {
        return format!(
            "records => false, types => {{'json': 'JSON'}}{} reads each record whole",
            options.in_place_of_types()
        );
    };
    let mut types = options.types.clone();
    for field in changed {
        match types.iter_mut().find(|given| same_name(&given.name, &field.name)) {
            Some(given) => given.ty = field.ty,
            None => types.push(field),
        }
    }
    let format = |Field { name, ty }: &Field| {
        format!("{}: {}", sql_string(name), sql_string(&ty.to_string()))
    };
    let entries: Vec<String> = types.iter().map(format).collect();
    let option = options.types_option();
    format!("give the type in `{option}`: read_json(…, {option} => {{{}}})", entries.join(", "))
}

/// The columns that need other types for `value` to fit, if any types would do.
fn types_for(record: Value, value: Value, shape: &Shape, options: &Options) -> Option<Vec<Field>> {
    let mut with_record = shape.clone();
    with_record.observe_record(record, &options.inference);
    let narrow = Schema::new(shape, options).ok()?;
    let wide = Schema::new(&with_record, options).ok()?;
    if wide.has_records != narrow.has_records {
        return None;
    }
    let mut types = Vec::new();
    for (column, field) in wide.fields.iter().enumerate() {
        if narrow.fields.contains(field) {
            continue;
        }
        // A column that is renamed cannot be asked for before its key is seen.
        let is_renamed = field.name != wide.columns.keys.name(column);
        if is_renamed && !narrow.fields.iter().any(|known| known.name == field.name) {
            return None;
        }
        types.push(Field::new(&field.name, wide.columns.forms[column].declarable_type()));
    }
    // Where inference has nothing wider to offer, as for a type that was given, JSON takes all.
    let holder = column_holding(record, value, &wide)?;
    if !types.iter().any(|field| field.name == holder.name) {
        types.push(Field::new(&holder.name, Type::Json));
    }
    Some(types)
}

/// The column whose value in `record` is `value`, or has it inside.
fn column_holding<'a>(record: Value, value: Value, schema: &'a Schema) -> Option<&'a Field> {
    if !schema.has_records {
        return schema.fields.first();
    }
    let mut matcher = Matcher::default();
    matcher.start_object();
    let mut column = None;
    for (key, _) in record.members().take_while(|(key, _)| key.index < value.index) {
        column = matcher.find(&schema.columns.keys, &key.text());
    }
    schema.fields.get(column?)
}
