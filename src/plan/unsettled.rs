//! A column of a file that is read as text, though it is most likely not meant as text.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::data::{Field, Type, same_name, sql_identifier};

/// The key under which an Arrow schema or a Parquet footer lists its unsettled columns.
pub(crate) const UNSETTLED_KEY: &str = "sipql:unsettled";

/// It has ambiguous dates or numbers, or a few stray words among them. It can be shown, copied and
/// cast, but its order as text would be a wrong answer.
///
/// A checkpoint keeps it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unsettled {
    pub path: String,
    pub column: String,
    /// What it has, with a value, and the option that settles it.
    pub cause: String,
    pub remedy: String,
    /// Whether it has dates that no literal in SQL's spelling would equal.
    pub is_of_respelled_dates: bool,
    /// Whether it has objects with too many keys for a struct, whose members are typed by name.
    #[serde(default)]
    pub has_many_keys: bool,
    /// For a struct, or a list or a map of structs: the fields that are unsettled, by name.
    #[serde(default)]
    pub members: Vec<(String, Arc<Unsettled>)>,
}

/// For each column of a table, why it is unsettled, if it is.
pub(crate) type UnsettledList = Vec<Option<Arc<Unsettled>>>;

impl Unsettled {
    /// That of a struct with these unsettled `members`, if it has any. The first speaks for it.
    pub fn of_struct(members: Vec<(String, Arc<Self>)>) -> Option<Arc<Self>> {
        let first = Self::clone(&members.first()?.1);
        let has_many_keys = members.iter().any(|(_, member)| member.has_many_keys);
        Some(Arc::new(Self { members, has_many_keys, ..first }))
    }

    /// That of the field `name`, where this is that of a struct with `fields`.
    pub fn of_member(self: Arc<Self>, name: &str, fields: &[Field]) -> Option<Arc<Self>> {
        let is_a_field = |name: &str| fields.iter().any(|field| same_name(&field.name, name));
        // A function may have put the value into a struct of its own, at a place unknown here.
        if self.members.is_empty() || !self.members.iter().all(|(own, _)| is_a_field(own)) {
            return Some(self);
        }
        self.members.iter().find(|(own, _)| same_name(own, name)).map(|(_, member)| member.clone())
    }

    fn summary(&self) -> String {
        format!("column `{}` is unsettled: {}", self.column, self.cause)
    }

    /// What a note says of it, after the path.
    pub fn advice(&self) -> String {
        format!("{}; {}", self.summary(), self.remedy)
    }

    /// The error for a use that needs its true type.
    pub fn refusal(&self) -> Error {
        let hint = format!(
            "it cannot be ordered or computed with until its type is known: {}",
            self.remedy
        );
        Error::types(self.summary()).within(&self.path).about_file(&self.path).with_hint(hint)
    }
}

/// Which columns of a copy were unsettled where they came from, as in `{"price":{},"s":{"d":{}}}`.
/// It names no file and no value, which the reader of the copy may have no right to see.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct UnsettledNames(BTreeMap<String, UnsettledNames>);

impl UnsettledNames {
    pub fn new(fields: &[Field], unsettled: &[Option<Arc<Unsettled>>]) -> Self {
        let named = |(field, unsettled): (&Field, &Option<Arc<Unsettled>>)| {
            Some((field.name.clone(), Self::within(unsettled.as_ref()?)))
        };
        Self(fields.iter().zip(unsettled).filter_map(named).collect())
    }

    fn within(unsettled: &Unsettled) -> Self {
        let members = unsettled.members.iter();
        Self(members.map(|(name, member)| (name.clone(), Self::within(member))).collect())
    }

    /// The value for [`UNSETTLED_KEY`], unless all columns are settled.
    pub fn to_json(&self) -> Option<String> {
        serde_json::to_string(self).ok().filter(|_| !self.0.is_empty())
    }

    /// `schema`, with these names in its metadata.
    pub fn mark(&self, schema: SchemaRef) -> SchemaRef {
        let Some(json) = self.to_json() else { return schema };
        Arc::new(Arc::unwrap_or_clone(schema).with_metadata([(UNSETTLED_KEY, json)]))
    }

    /// For the `fields` of the copy at `path`, whose metadata has this `json`. A column that
    /// another program has since given a type is settled.
    pub fn read(json: Option<&str>, path: &str, fields: &[Field]) -> UnsettledList {
        let names: Self = json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let of_column = |field: &Field| {
            names.0.get(&field.name)?.at(path, &sql_identifier(&field.name), &field.ty)
        };
        fields.iter().map(of_column).collect()
    }

    /// As [`read`](Self::read), for a copy that has this Arrow `schema`.
    pub fn read_schema(schema: &Schema, path: &str, fields: &[Field]) -> UnsettledList {
        Self::read(schema.metadata().get(UNSETTLED_KEY).map(String::as_str), path, fields)
    }

    /// For the value that the SQL `value` gives.
    fn at(&self, path: &str, value: &str, ty: &Type) -> Option<Arc<Unsettled>> {
        match ty {
            Type::List(element) => self.at(path, &format!("{value}[1]"), element),
            Type::Map(_, inner) => self.at(path, &format!("map_values({value})[1]"), inner),
            Type::Struct(fields) => {
                let member = |Field { name, ty }: &Field| {
                    let own = self.0.get(name).or(self.0.is_empty().then_some(self))?;
                    let value = format!("{value}.{}", sql_identifier(name));
                    Some((name.clone(), own.at(path, &value, ty)?))
                };
                Unsettled::of_struct(fields.iter().filter_map(member).collect())
            }
            Type::Varchar | Type::Json => Some(Arc::new(Unsettled {
                path: path.to_owned(),
                column: value.to_owned(),
                cause: "it was so in the table that it was copied from".to_owned(),
                remedy: format!(
                    "TRY_CAST({value} AS DOUBLE) takes its numbers, and {value}::VARCHAR means text"
                ),
                ..Unsettled::default()
            })),
            _ => None,
        }
    }
}
