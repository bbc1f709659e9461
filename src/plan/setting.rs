//! Named settings, as a reader or SET takes them.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::data::{Field, sql_string};
use crate::error::quoted;
use crate::{Error, Result, Span};

/// `name => value` in the call of a reader, or in SET.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Setting {
    /// In lower case.
    pub name: String,
    pub value: SettingValue,
    pub span: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum SettingValue {
    Boolean(bool),
    Integer(i64),
    Text(String),
    List(Vec<SettingValue>),
    Struct(Vec<(String, SettingValue)>),
    /// For the options that name types: `{'zip': 'VARCHAR'}`, or a list of them with no names.
    Types(Vec<Field>),
}

impl SettingValue {
    /// As it is written in a call.
    pub fn as_sql(&self) -> String {
        let list = |items: Vec<String>| format!("[{}]", items.join(", "));
        let structure = |members: Vec<String>| format!("{{{}}}", members.join(", "));
        let type_name = |field: &Field| sql_string(&field.ty.to_string());
        match self {
            Self::Boolean(value) => value.to_string(),
            Self::Integer(value) => value.to_string(),
            Self::Text(text) => sql_string(text),
            Self::List(items) => list(items.iter().map(Self::as_sql).collect()),
            Self::Struct(members) => {
                let member = |(name, value): &(String, Self)| {
                    format!("{}: {}", sql_string(name), value.as_sql())
                };
                structure(members.iter().map(member).collect())
            }
            Self::Types(fields) if fields.iter().all(|field| field.name.is_empty()) => {
                list(fields.iter().map(type_name).collect())
            }
            Self::Types(fields) => {
                let member =
                    |field: &Field| format!("{}: {}", sql_string(&field.name), type_name(field));
                structure(fields.iter().map(member).collect())
            }
        }
    }
}

impl PartialEq for Setting {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.value) == (&other.name, &other.value)
    }
}

/// The options of readers that each settle the same thing.
const RIVALS: &[&[&str]] = &[
    &["delim", "delimiter", "layout", "sep", "separator", "widths"],
    &["column_names", "names"],
    &["date_format", "dateformat"],
    &["timestamp_format", "timestampformat"],
];

impl Setting {
    /// Whether the options with these names settle the same thing, so that only one may be given.
    pub fn are_rivals(a: &str, b: &str) -> bool {
        a == b || RIVALS.iter().any(|names| names.contains(&a) && names.contains(&b))
    }

    pub fn refuse_rivals(given: &[Self]) -> Result<()> {
        for (place, option) in given.iter().enumerate() {
            let is_a_rival = |earlier: &&Self| {
                earlier.name != option.name && Self::are_rivals(&earlier.name, &option.name)
            };
            if let Some(earlier) = given[..place].iter().find(is_a_rival) {
                let message = format!("give `{}` or `{}`, not both", earlier.name, option.name);
                return Err(Error::name(message).at(option.span));
            }
        }
        Ok(())
    }

    pub fn must_be(&self, wanted: &str) -> Error {
        Error::value(format!("`{}` must be {wanted}", self.name)).at(self.span)
    }

    /// The error for an option that is none of those `known` to `owner`.
    pub fn unknown(&self, owner: &str, known: &[&str]) -> Error {
        let listing = (!known.is_empty()).then(|| format!("its options are {}", known.join(", ")));
        let error = Error::name(format!("{owner} has no option `{}`", self.name)).at(self.span);
        error.with_hint(listing).suggesting(&self.name, known.iter().copied())
    }

    pub fn boolean(&self) -> Result<bool> {
        match &self.value {
            SettingValue::Boolean(value) => Ok(*value),
            SettingValue::Integer(value @ 0..=1) => Ok(*value == 1),
            SettingValue::Text(text) => {
                text.to_ascii_lowercase().parse().map_err(|_| self.must_be("true or false"))
            }
            _ => Err(self.must_be("true or false")),
        }
    }

    pub fn count(&self, allowed: RangeInclusive<usize>) -> Result<usize> {
        let count = match &self.value {
            SettingValue::Integer(value) => usize::try_from(*value).ok(),
            SettingValue::Text(text) => text.parse().ok(),
            _ => None,
        };
        let most = if *allowed.end() == usize::MAX {
            "up".to_owned()
        } else {
            format!("to {}", allowed.end())
        };
        count
            .filter(|count| allowed.contains(count))
            .ok_or_else(|| self.must_be(&format!("a whole number from {} {most}", allowed.start())))
    }

    pub fn text(&self) -> Result<&str> {
        if let SettingValue::Text(text) = &self.value {
            Ok(text)
        } else {
            Err(self.must_be("text"))
        }
    }

    /// The one of `choices` that the text names, in any case.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        let names = || choices.iter().map(|(name, _)| *name);
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        chosen.map(|(_, value)| *value).ok_or_else(|| {
            let listing = names().collect::<Vec<_>>().join(", ");
            self.must_be(&format!("one of {listing}, not {}", quoted(text)))
                .suggesting(text, names())
        })
    }

    /// One text, or a list of them.
    pub fn texts(&self) -> Result<Vec<String>> {
        let items = if let SettingValue::List(items) = &self.value {
            items.as_slice()
        } else {
            std::slice::from_ref(&self.value)
        };
        let text = |item: &SettingValue| {
            if let SettingValue::Text(text) = item {
                Ok(text.clone())
            } else {
                Err(self.must_be("text, or a list of texts"))
            }
        };
        items.iter().map(text).collect()
    }
}
