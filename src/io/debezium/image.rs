//! Reads a row image, which is the `before` or `after` of an event, as a key and a row to keep.
//!
//! On the way it learns of the columns: their types where a schema describes them, and their kinds
//! of value where none does.

use std::borrow::Cow;
use std::sync::Arc;

use super::columns::Described;
use super::decimal::Digits;
use super::event::{Gaps, Row};
use super::key::{Key, push_part};
use super::logical::Logical;
use super::options::Options;
use super::placeholder::GAP;
use super::record::is_metadata;
use super::schema::Schema;
use crate::data::{Field, Type, same_name};
use crate::error::quoted;
use crate::functions::json::Node;
use crate::io::field::Integer;
use crate::io::json::embedded::{Kind, RowShape, Value};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct Image<'a> {
    /// An object.
    pub value: Value<'a>,
    pub form: Form<'a>,
    /// The record that it is in, for the number of its line.
    pub record: Value<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Form<'a> {
    /// All its members are columns.
    Enveloped(Option<&'a Arc<Schema>>),
    /// Some are metadata.
    Unwrapped(Option<&'a Arc<Schema>>),
    /// It is MongoDB's, so its values are not encoded.
    Document,
}

impl<'a> Image<'a> {
    #[inline(always)]
    fn schema(self) -> Option<&'a Arc<Schema>> {
        match self.form {
            Form::Enveloped(schema) => schema.filter(|schema| schema.is_envelope),
            Form::Unwrapped(schema) => schema.filter(|schema| !schema.is_envelope),
            Form::Document => None,
        }
    }

    /// The key and the value of the `column` that the user has named.
    #[inline(always)]
    fn member(self, column: &str) -> Option<(Value<'a>, Value<'a>)> {
        self.value.members().find(|(key, _)| match key.kind() {
            Kind::PlainString => key.bytes().eq_ignore_ascii_case(column.as_bytes()),
            _ => same_name(&key.text(), column),
        })
    }

    /// What its schema says of the member with this `key`.
    #[inline(always)]
    fn logical_type(self, key: Value) -> Option<&'a Logical> {
        let schema = self.schema()?;
        Some(&schema.columns[schema.place_of(&key.text(), 0)?].logical)
    }

    #[inline(always)]
    fn columns(self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> {
        let is_unwrapped = matches!(self.form, Form::Unwrapped(_));
        self.value.members().filter(move |(key, _)| !is_unwrapped || !is_metadata(key.bytes()))
    }
}

/// What the values of a piece have needed, for the columns of one schema.
struct SchemaUse {
    schema: Arc<Schema>,
    needs: Vec<Need>,
}

#[derive(Clone, Copy)]
struct Need {
    digits: Digits,
    /// The first that needed them all.
    line: usize,
}

/// What the values of a row with no schema are like.
#[derive(Clone, Copy, Default)]
struct Seen {
    has_gaps: bool,
    /// Whether one of those is not written as [`GAP`] is.
    has_other_gaps: bool,
    /// Only an object or an array can show a logical type.
    has_nested: bool,
}

/// Reads the images of one piece.
pub(super) struct Images<'a> {
    options: &'a Options,
    /// The types that some columns are known to have.
    known_types: &'a [Field],
    pub shape: RowShape,
    uses: Vec<SchemaUse>,
    /// The columns whose values have shown their type with no schema.
    implied: Vec<Described>,
    /// Those of the last row that had any.
    last_gaps: Gaps,
    /// Room to build a key or a row in.
    text: String,
}

impl<'a> Images<'a> {
    pub fn new(options: &'a Options, known_types: &'a [Field]) -> Self {
        Self {
            options,
            known_types,
            shape: RowShape::default(),
            uses: Vec::new(),
            implied: Vec::new(),
            last_gaps: Gaps::default(),
            text: String::new(),
        }
    }

    fn known_type(&self, column: &str) -> Option<&'a Type> {
        self.known_types.iter().find(|field| same_name(&field.name, column)).map(|field| &field.ty)
    }

    /// The logical type that a `value` with no schema shows, unless its column is to keep structs.
    #[inline(always)]
    fn implied_type(&self, image: Image, key: Value, value: Value) -> Option<Logical> {
        if !matches!(value.kind(), Kind::Object | Kind::Array) {
            return None;
        }
        let logical = Logical::implied_by(value)?;
        let known = self.known_type(&key.text());
        let element = known.map(|ty| ty.element().unwrap_or(ty));
        let is_left_alone =
            matches!(image.form, Form::Document) || matches!(element, Some(Type::Struct(_)));
        (!is_left_alone).then_some(logical)
    }

    /// The key of `image`. The error is the name of a key column that it has no value for.
    #[inline(always)]
    pub fn key(&mut self, image: Image) -> Result<Key, &'a str> {
        if let [column] = self.options.key.as_slice()
            && let Some((key, value)) = image.member(column)
            && value.kind() == Kind::Integer
            && matches!(image.logical_type(key), None | Some(Logical::Plain(_)))
            && let Some(integer) = value.parsed::<Integer>()
        {
            return Ok(Key::Integer(integer));
        }
        self.spelled_key(image)
    }

    fn spelled_key(&mut self, image: Image) -> Result<Key, &'a str> {
        let options = self.options;
        self.text.clear();
        for column in &options.key {
            let has_a_value = |(_, value): &(Value, Value)| {
                value.kind() != Kind::Null && !options.placeholder.is(*value)
            };
            let (key, value) = image.member(column).filter(has_a_value).ok_or(column.as_str())?;
            let implied = self.implied_type(image, key, value);
            let ty = self.known_type(column);
            match image.logical_type(key).or(implied.as_ref()) {
                None | Some(Logical::Plain(_)) => {
                    push_part(Node::well_formed(value.written()), ty, &mut self.text)
                }
                Some(logical) => {
                    let mut decoded = String::new();
                    logical.decode(value, &mut decoded).ok_or(column.as_str())?;
                    let described = logical.ty(Digits::default());
                    push_part(Node::well_formed(&decoded), ty.or(Some(&described)), &mut self.text);
                }
            }
        }
        Ok(Key::new(&self.text))
    }

    /// The row of `image`. `before` is the row that an update has replaced.
    #[inline(always)]
    pub fn row(&mut self, image: Image, before: Option<Value>) -> Result<Row> {
        if image.schema().is_some() {
            return self.decoded_row(image, before);
        }
        if matches!(image.form, Form::Unwrapped(_)) {
            return self.unwrapped_row(image);
        }
        let seen = self.observe(image.value.members());
        let can_be_kept = match seen {
            Seen { has_gaps: false, has_nested: false, .. } => true,
            Seen { has_gaps: true, has_nested: false, has_other_gaps: false } => before.is_none(),
            _ => !self.has_encoded_values(image),
        };
        if !can_be_kept {
            return self.decoded_row(image, before);
        }
        let gaps = seen.has_gaps.then(|| self.gaps_of(image));
        Ok(Row { json: image.value.written().into(), gaps })
    }

    /// The transform puts its metadata after the columns, where it can be cut off.
    #[inline(always)]
    fn unwrapped_row(&mut self, image: Image) -> Result<Row> {
        let mut members = image.value.members();
        let mut last = None;
        let columns = members.by_ref().take_while(|(key, _)| !is_metadata(key.bytes()));
        let seen = self.observe(columns.inspect(|(_, value)| last = Some(*value)));
        let is_metadata_last = members.all(|(key, _)| is_metadata(key.bytes()));
        let is_encoded = seen.has_other_gaps || seen.has_nested && self.has_encoded_values(image);
        let Some(last) = last.filter(|_| is_metadata_last && !is_encoded) else {
            return self.decoded_row(image, None);
        };
        let columns = image.value.written_through(last);
        let mut json = String::with_capacity(columns.len() + 1);
        json.push_str(columns);
        json.push('}');
        Ok(Row { json: json.into(), gaps: seen.has_gaps.then(|| self.gaps_of(image)) })
    }

    /// Shows `columns` to the shape, and tells in the same pass what kinds of value they have.
    #[inline(always)]
    fn observe<'v>(&mut self, columns: impl Iterator<Item = (Value<'v>, Value<'v>)>) -> Seen {
        let placeholder = &self.options.placeholder;
        let mut seen = Seen::default();
        self.shape.observe(columns.map(|(key, value)| {
            let is_a_gap = placeholder.is(value);
            seen.has_gaps |= is_a_gap;
            seen.has_other_gaps |= is_a_gap && value.written() != GAP;
            seen.has_nested |= matches!(value.kind(), Kind::Object | Kind::Array);
            (key, (!is_a_gap).then_some(value))
        }));
        seen
    }

    /// The columns of `image` that have a [`GAP`], of which there are some.
    fn gaps_of(&mut self, image: Image) -> Gaps {
        let is_a_gap = |value: Value| value.length() == GAP.len() && value.written() == GAP;
        let names =
            || image.columns().filter(|(_, value)| is_a_gap(*value)).map(|(key, _)| key.text());
        if !names().eq(self.last_gaps.iter().map(String::as_str)) {
            self.last_gaps = Arc::new(names().map(Cow::into_owned).collect());
        }
        self.last_gaps.clone()
    }

    /// Whether an image with no schema has the placeholder, or a value that shows its logical type.
    fn has_encoded_values(&self, image: Image) -> bool {
        image.columns().any(|(key, value)| {
            self.options.placeholder.is(value) || self.implied_type(image, key, value).is_some()
        })
    }

    fn decoded_row(&mut self, image: Image, before: Option<Value>) -> Result<Row> {
        let known_uses = self.uses.len();
        let schema_use = image.schema().map(|schema| self.use_of(schema, image.record));
        // Rows that a schema describes in full teach nothing but the order of the columns.
        let mut is_instructive = self.uses.len() > known_uses;
        let mut gaps = Vec::new();
        self.text.clear();
        self.text.push('{');
        for (index, (key, value)) in image.columns().enumerate() {
            push_key(key, index, &mut self.text);
            let place = image.schema().and_then(|schema| schema.place_of(&key.text(), index));
            is_instructive |= place.is_none();
            match (self.available(key, value, before), schema_use.zip(place)) {
                (None, _) => {
                    gaps.push(key.text());
                    self.text.push_str(GAP);
                }
                (Some(value), Some((schema_use, place))) => {
                    self.write_described(value, schema_use, place)?
                }
                (Some(value), None) => self.write_undescribed(image, key, value)?,
            }
        }
        self.text.push('}');
        if is_instructive {
            let available = |(key, value)| (key, self.available(key, value, before));
            let members = Vec::from_iter(image.columns().map(available));
            self.shape.observe(members.into_iter());
        }
        Ok(Row { json: self.text.as_str().into(), gaps: self.shared(&gaps) })
    }

    fn shared(&mut self, gaps: &[Cow<str>]) -> Option<Gaps> {
        if gaps.is_empty() {
            return None;
        }
        if *gaps != **self.last_gaps {
            self.last_gaps = Arc::new(gaps.iter().map(Cow::to_string).collect());
        }
        Some(self.last_gaps.clone())
    }

    /// `value`, unless it is the placeholder. Then `before` may have it. Where that has only the
    /// key, the other columns are `null` or empty, which no value that is left out can be.
    #[inline]
    fn available<'v>(
        &self,
        key: Value,
        value: Value<'v>,
        before: Option<Value<'v>>,
    ) -> Option<Value<'v>> {
        let placeholder = &self.options.placeholder;
        if !placeholder.is(value) {
            return Some(value);
        }
        let (_, old) = before?.members().find(|(own, _)| own.text() == key.text())?;
        let is_a_filler = matches!(&*old.text(), "null" | "" | "[]" | "{}");
        (!is_a_filler && !placeholder.is(old)).then_some(old)
    }

    /// The place of `schema` in `uses`.
    fn use_of(&mut self, schema: &Arc<Schema>, record: Value) -> usize {
        let known = self.uses.iter().rposition(|known| Arc::ptr_eq(&known.schema, schema));
        known.unwrap_or_else(|| {
            let need = Need { digits: Digits::default(), line: record.line() };
            let needs = vec![need; schema.columns.len()];
            self.uses.push(SchemaUse { schema: schema.clone(), needs });
            self.uses.len() - 1
        })
    }

    fn write_described(&mut self, value: Value, schema_use: usize, place: usize) -> Result<()> {
        let SchemaUse { schema, needs } = &mut self.uses[schema_use];
        let column = &schema.columns[place];
        let digits = decode(&column.logical, &column.name, value, &mut self.text)?;
        let digits = digits.max(needs[place].digits);
        if digits != needs[place].digits {
            needs[place] = Need { digits, line: value.line() };
        }
        Ok(())
    }

    fn write_undescribed(&mut self, image: Image, key: Value, value: Value) -> Result<()> {
        let Some(logical) = self.implied_type(image, key, value) else {
            self.text.push_str(value.written());
            return Ok(());
        };
        let name = key.text();
        let ty = logical.ty(decode(&logical, &name, value, &mut self.text)?);
        if !self.implied.iter().any(|known| known.name == name && known.ty == ty) {
            let unstated = logical.unstated();
            self.implied.push(Described { name: name.into(), ty, unstated, line: value.line() });
        }
        Ok(())
    }

    /// The types that the schemas and the encoded values of the piece call for.
    pub fn take_described(&mut self) -> Vec<Described> {
        let mut described = Vec::new();
        for SchemaUse { schema, needs } in &self.uses {
            described.extend(schema.columns.iter().zip(needs).map(|(column, need)| Described {
                name: column.name.clone(),
                ty: column.logical.ty(need.digits),
                unstated: column.logical.unstated(),
                line: need.line,
            }));
        }
        described.append(&mut self.implied);
        described
    }
}

/// Starts the member of an object that has `index` others before it.
#[inline(always)]
fn push_key(key: Value, index: usize, object: &mut String) {
    if index > 0 {
        object.push(',');
    }
    object.push_str(key.written());
    object.push(':');
}

#[inline]
fn decode(logical: &Logical, column: &str, value: Value, out: &mut String) -> Result<Digits> {
    logical.decode(value, out).ok_or_else(|| {
        let shown = quoted(&value.json());
        let ty = logical.ty(Digits::default());
        let ty = if Digits::of(&ty).is_some() { "DECIMAL".to_owned() } else { ty.to_string() };
        Error::value(format!("column `{column}`: {shown} is no encoded {ty}"))
    })
}
