//! The columns of a JSON table, made from the shape of its records and the user's options, and the
//! form in which the values at each place are read.

use serde::{Deserialize, Serialize};

use super::inference::Inference;
use super::keys::Keys;
use super::options::{Options, WHOLE_RECORD};
use super::shape::{MapThreshold, Outline, Shape};
use crate::data::{Field, Type, same_name, unique_names};
use crate::error::quoted;
use crate::functions::coercion::is_unnamed;
use crate::{Error, Result};

/// How many notes on renamed keys are shown.
const MOST_RENAMES: usize = 5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Form {
    /// Only `null` has been seen, so any other value is news. Like a bare NULL, it passes as any
    /// type.
    Nothing,
    /// A flat type that was inferred: it takes the values that it holds unchanged.
    Inferred(Type),
    /// A type that the user gave: it takes whatever CAST does.
    Declared(Type),
    List(Box<Form>),
    Object(Object),
    /// Objects whose keys are data, and the form of all their values.
    Map(Box<Form>),
    /// Objects with too many keys between them for a struct, which are read as JSON.
    ManyKeys,
}

/// With no keys it is read as JSON, since a struct needs a field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Object {
    pub keys: Keys,
    /// For each slot of `keys`.
    pub forms: Vec<Form>,
    /// Whether other keys are passed over, as they are where the user listed the wanted ones.
    pub ignores_others: bool,
}

impl Object {
    fn new<'a>(members: impl IntoIterator<Item = (&'a str, Form)>, ignores_others: bool) -> Self {
        let (keys, forms): (Vec<_>, _) = members.into_iter().unzip();
        Self { keys: keys.into_iter().collect(), forms, ignores_others }
    }

    /// Its keys, and then those of each object further in.
    pub fn all_keys(&self) -> Vec<String> {
        let inner = self.forms.iter().filter_map(Form::object).flat_map(Self::all_keys);
        self.keys.iter().map(str::to_owned).chain(inner).collect()
    }

    /// Takes the keys that [`all_keys`](Self::all_keys) gave, as far as they go. The name of a
    /// field is not its key if that is empty or repeats another.
    fn restore_keys(&mut self, keys: &mut std::slice::Iter<'_, String>) {
        let restored: Keys =
            self.keys.iter().map(|name| keys.next().map_or(name, String::as_str)).collect();
        self.keys = restored;
        for inner in self.forms.iter_mut().filter_map(Form::object_mut) {
            inner.restore_keys(keys);
        }
    }

    pub fn shape(&self) -> Shape {
        Shape::of_objects(self.keys.iter().zip(self.forms.iter().map(Form::shape)))
    }

    pub fn names(&self) -> Vec<String> {
        let name = |(slot, key): (usize, &str)| match key {
            "" => format!("column{slot}"),
            key => key.to_owned(),
        };
        unique_names(self.keys.iter().enumerate().map(name))
    }

    fn fields(&self) -> Vec<Field> {
        let named = self.names().into_iter().zip(&self.forms);
        named.map(|(name, form)| Field::new(name, form.ty())).collect()
    }

    /// The dotted names of the places, here or further in, whose form is [`Form::ManyKeys`].
    pub fn places_with_many_keys(&self) -> Vec<String> {
        let mut places = Vec::new();
        for (name, form) in self.names().into_iter().zip(&self.forms) {
            match form.innermost() {
                Form::ManyKeys => places.push(name),
                Form::Object(object) => {
                    let inner = object.places_with_many_keys();
                    places.extend(inner.iter().map(|place| format!("{name}.{place}")));
                }
                _ => {}
            }
        }
        places
    }

    /// Adds a note for each key, here or further in, whose name is not the key itself.
    fn note_renames(&self, prefix: &str, notes: &mut Vec<String>) {
        for ((key, name), form) in self.keys.iter().zip(self.names()).zip(&self.forms) {
            if key != name {
                let why = if key.is_empty() { "is empty" } else { "repeats an earlier name" };
                notes.push(format!("the key {} {why}, so it is `{prefix}{name}`", quoted(key)));
            }
            if let Some(inner) = form.object() {
                inner.note_renames(&format!("{prefix}{name}."), notes);
            }
        }
    }
}

impl Form {
    fn of(shape: &Shape, depth: usize, inference: &Inference) -> Self {
        if depth >= inference.maximum_depth {
            return Self::Declared(Type::Json);
        }
        let of = |inner: &Shape| Self::of(inner, depth + 1, inference);
        if let Some(values) = map_values(shape, inference) {
            return Self::Map(of(&values).into());
        }
        match shape.outline() {
            Outline::Nothing => Self::Nothing,
            Outline::Flat(ty) => Self::Inferred(ty),
            Outline::Array(element) => Self::List(element.map_or(Self::Nothing, of).into()),
            Outline::Object(members) if members.len() <= inference.most_struct_fields() => {
                let members = members.into_iter().map(|(key, shape)| (key, of(shape)));
                Self::Object(Object::new(members, false))
            }
            Outline::Object(_) | Outline::TooManyKeys => Self::ManyKeys,
        }
    }

    /// Takes the values that would have been inferred as `ty`.
    fn inferred_as(ty: &Type, ignores_others: bool) -> Self {
        match ty {
            Type::List(element) => Self::List(Self::inferred_as(element, ignores_others).into()),
            Type::Map(_, value) => Self::Map(Self::inferred_as(value, ignores_others).into()),
            Type::Struct(fields) => {
                let members = fields
                    .iter()
                    .map(|field| (&*field.name, Self::inferred_as(&field.ty, ignores_others)));
                Self::Object(Object::new(members, ignores_others))
            }
            Type::Null => Self::Nothing,
            flat => Self::Inferred(flat.clone()),
        }
    }

    fn declared(ty: &Type) -> Self {
        match ty {
            Type::List(element) => Self::List(Self::declared(element).into()),
            Type::Struct(fields) if !is_unnamed(fields) => Self::Object(Object::new(
                fields.iter().map(|field| (field.name.as_str(), Self::declared(&field.ty))),
                true,
            )),
            Type::Null => Self::Nothing,
            other => Self::Declared(other.clone()),
        }
    }

    /// The shape of values that would be given this form.
    pub fn shape(&self) -> Shape {
        match self {
            Self::Nothing => Shape::default(),
            Self::Inferred(ty) | Self::Declared(ty) => Shape::of_flat(ty),
            Self::List(element) => Shape::of_arrays(element.shape()),
            Self::Object(object) => object.shape(),
            Self::Map(value) => Shape::of_many_keys(Some(value.shape())),
            Self::ManyKeys => Shape::of_many_keys(None),
        }
    }

    /// Itself, or what it is a list or a map of at any depth.
    fn innermost(&self) -> &Self {
        match self {
            Self::List(inner) | Self::Map(inner) => inner.innermost(),
            other => other,
        }
    }

    pub fn object(&self) -> Option<&Object> {
        if let Self::Object(object) = self.innermost() { Some(object) } else { None }
    }

    fn object_mut(&mut self) -> Option<&mut Object> {
        match self {
            Self::List(inner) | Self::Map(inner) => inner.object_mut(),
            Self::Object(object) => Some(object),
            _ => None,
        }
    }

    pub fn ty(&self) -> Type {
        match self {
            Self::Inferred(ty) | Self::Declared(ty) => ty.clone(),
            Self::List(element) => Type::list(element.ty()),
            Self::Object(object) if !object.forms.is_empty() => {
                Type::Struct(object.fields().into())
            }
            Self::Map(value) => Type::map(Type::Varchar, value.ty()),
            Self::Object(_) | Self::ManyKeys => Type::Json,
            Self::Nothing => Type::Null,
        }
    }

    /// A type that reads the same values if the user gives it. That of NULL has no name, and a given
    /// struct has its keys for names, so JSON stands in for those.
    pub fn declarable_type(&self) -> Type {
        let mut renames = Vec::new();
        if let Some(object) = self.object() {
            object.note_renames("", &mut renames);
        }
        if renames.is_empty() { self.ty().null_as(&Type::Json) } else { Type::Json }
    }

    /// How many arrays a column of this form has.
    pub fn width(&self) -> usize {
        match self {
            Self::List(element) => 1 + element.width(),
            Self::Map(value) => 2 + value.width(),
            Self::Object(object) => 1 + object.forms.iter().map(Self::width).sum::<usize>(),
            _ => 1,
        }
    }
}

/// The shape of the values, if the objects of `shape` are to be read as maps.
fn map_values(shape: &Shape, inference: &Inference) -> Option<Shape> {
    if !inference.allows_maps() {
        return None;
    }
    let keys = match shape.outline() {
        Outline::Object(members) => members.len(),
        Outline::TooManyKeys => usize::MAX,
        _ => return None,
    };
    // Keys that were too many to count are taken to be rare.
    let appearance = if keys == usize::MAX { Some(0.0) } else { shape.average_appearance() };
    let has_rare_keys =
        appearance.zip(inference.least_appearance).is_some_and(|(own, least)| own < least);
    if has_rare_keys {
        return Some(shape.all_values(inference));
    }
    let MapThreshold::Keys(least_keys) = inference.map_threshold else { return None };
    let values = (keys >= least_keys.max(1)).then(|| shape.all_values(inference))?;
    let is_mixed = matches!(values.outline(), Outline::Flat(Type::Json));
    (!is_mixed).then_some(values)
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Schema {
    pub fields: Vec<Field>,
    /// A slot for each field.
    pub columns: Object,
    /// Whether the columns are the keys of the records. If not, the one column is the record.
    pub has_records: bool,
    /// The columns that were given a type.
    pub declared: Vec<usize>,
    /// The keys that were given a type, but have not been seen.
    pub unseen: Vec<String>,
}

impl Schema {
    pub fn new(shape: &Shape, options: &Options) -> Result<Self> {
        let outline = shape.outline();
        let declares_keys = options.declares_keys();
        let inference = &options.inference;
        let has_records = options.has_records.unwrap_or(match &outline {
            _ if inference.maximum_depth == 0 => declares_keys,
            _ if map_values(shape, inference).is_some() => declares_keys,
            Outline::Object(members) => !members.is_empty() || declares_keys,
            Outline::TooManyKeys => true,
            _ => declares_keys,
        });
        let seen = match outline {
            _ if !has_records => vec![(WHOLE_RECORD, shape)],
            Outline::Object(members) => members,
            _ if options.names_all => Vec::new(),
            Outline::Nothing if declares_keys => Vec::new(),
            Outline::TooManyKeys => {
                let hint = format!(
                    "choose some with `columns`, or keep each record whole with records => false{}",
                    options.in_place_of_types()
                );
                return Err(Error::limit("a table can have at most 50,000 columns").with_hint(hint));
            }
            _ => return Err(no_keys(options)),
        };
        let depth = usize::from(has_records);
        let mut members: Vec<_> =
            seen.iter().map(|(key, shape)| (*key, Form::of(shape, depth, inference))).collect();
        let names =
            Object::new(members.iter().map(|(key, _)| (*key, Form::Nothing)), false).names();
        let mut declared = Vec::new();
        let mut unseen = Vec::new();
        for Field { name, ty } in &options.types {
            let slot = seen.iter().position(|(key, _)| key == name);
            let slot = slot.or_else(|| names.iter().position(|known| same_name(known, name)));
            let slot = match slot {
                Some(slot) => slot,
                None if has_records => {
                    unseen.push(name.clone());
                    members.push((name, Form::Nothing));
                    members.len() - 1
                }
                None => {
                    return Err(Error::name(format!(
                        "a type is given for `{name}`, but the one column is `{WHOLE_RECORD}`"
                    )));
                }
            };
            members[slot].1 = Form::declared(ty);
            declared.push(slot);
        }
        if members.is_empty() {
            return Err(no_keys(options));
        }
        if options.names_all {
            members = declared.iter().map(|&slot| members[slot].clone()).collect();
            declared = (0..members.len()).collect();
        }
        let columns = Object::new(members, options.names_all);
        let fields = if options.names_all { options.types.clone() } else { columns.fields() };
        Ok(Self { fields, columns, has_records, declared, unseen })
    }

    /// Columns of known types. `keys` are as [`Object::all_keys`] gives them.
    pub fn fixed(
        fields: &[Field],
        keys: &[String],
        has_records: bool,
        options: &Options,
        ignores_others: bool,
    ) -> Self {
        let form = |Field { name, ty }: &Field| match options
            .types
            .iter()
            .any(|given| same_name(&given.name, name))
        {
            true => Form::declared(ty),
            false => Form::inferred_as(ty, ignores_others),
        };
        let members = fields.iter().map(|field| (field.name.as_str(), form(field)));
        let mut columns = Object::new(members, ignores_others);
        columns.restore_keys(&mut keys.iter());
        Self {
            fields: fields.to_vec(),
            columns,
            has_records,
            declared: (0..fields.len()).collect(),
            unseen: Vec::new(),
        }
    }

    /// Text that differs wherever the records may be read otherwise.
    pub fn way_of_reading(&self) -> String {
        format!("{:?} {}", self.columns, self.has_records)
    }

    pub fn is_untyped(&self, column: usize) -> bool {
        self.columns.forms[column] == Form::Nothing
    }

    /// A column that has shown no value is left alone: it has nothing to spell.
    pub fn with_text(mut self, columns: &[usize]) -> Self {
        for &column in columns {
            if !self.is_untyped(column) {
                self.columns.forms[column] = Form::Declared(Type::Varchar);
                self.fields[column].ty = Type::Varchar;
            }
        }
        self
    }

    /// With `is_complete`, every record has been seen.
    pub fn notes(&self, is_complete: bool) -> Vec<String> {
        let mut notes = Vec::new();
        self.columns.note_renames("", &mut notes);
        if notes.len() > MOST_RENAMES + 1 {
            let more = notes.drain(MOST_RENAMES..).count();
            notes.push(format!("and {more} more keys are renamed; DESCRIBE shows them"));
        }
        let unseen = self.unseen.iter().filter(|_| is_complete);
        notes.extend(unseen.map(|key| format!("no record has the key `{key}`, so it is NULL")));
        notes
    }
}

fn no_keys(options: &Options) -> Error {
    let hint = format!(
        "records => false{} reads each whole, as the column `{WHOLE_RECORD}`",
        options.in_place_of_types()
    );
    Error::value("the records are not all objects, or have no keys").with_hint(hint)
}
