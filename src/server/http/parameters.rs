//! JSON values as the values of parameters. A number keeps its digits, and a struct its order.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use sipql::{Error, ErrorKind, Result, Session, Value};

use crate::server::problem::Problem;

const MOST_PARAMETERS: usize = 1000;
const MOST_LEVELS: usize = 32;
/// The limit for all lists and structs of a request together. A value takes far more memory than
/// its text.
const MOST_MEMBERS: usize = 100_000;

/// The entries of a JSON object as they were written, with their values still text.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

/// `session`, with a parameter for each entry of the JSON object `params`.
pub fn bind(mut session: Session, params: &RawValue) -> Result<Session, Problem> {
    let Entries(entries) = parse(params)?;
    if entries.len() > MOST_PARAMETERS {
        return Err(over_limit(format_args!("{MOST_PARAMETERS} parameters")).into());
    }
    let mut names = HashSet::new();
    let mut members = 0;
    for (name, json) in entries {
        if !names.insert(name.to_ascii_lowercase()) {
            return Err(Problem::bad_request(format!("the parameter `${name}` is given twice")));
        }
        let value = value(json, 0, &mut members).map_err(|error| {
            Error::new(error.kind(), format!("the parameter `${name}`: {}", error.message()))
        })?;
        session = session.with_parameter(&name, value);
    }
    Ok(session)
}

/// `members` counts the members of all lists and structs in the request so far.
fn value(json: &RawValue, level: usize, members: &mut usize) -> Result<Value> {
    let mut member = |json| {
        *members += 1;
        if *members > MOST_MEMBERS {
            return Err(over_limit(format_args!("{MOST_MEMBERS} values in its lists and structs")));
        }
        value(json, level + 1, members)
    };
    match json.get().bytes().next() {
        Some(b'[' | b'{') if level == MOST_LEVELS => {
            Err(over_limit(format_args!("{MOST_LEVELS} levels of nesting")))
        }
        Some(b'[') => {
            let items = parse::<Vec<&RawValue>>(json)?.into_iter().map(member);
            Value::list(items.collect::<Result<Vec<_>>>()?)
        }
        Some(b'{') => {
            let Entries(entries) = parse(json)?;
            let fields = entries.into_iter().map(|(name, json)| Ok((name, member(json)?)));
            Value::record(fields.collect::<Result<Vec<_>>>()?)
        }
        Some(b'"') => parse::<String>(json).map(Value::from),
        Some(b't' | b'f') => parse::<bool>(json).map(Value::from),
        Some(b'n') => Ok(Value::null()),
        _ => Value::number(json.get()),
    }
}

/// Text that has passed as JSON can still fail here, as half a surrogate pair does.
fn parse<'a, T: Deserialize<'a>>(json: &'a RawValue) -> Result<T> {
    serde_json::from_str(json.get())
        .map_err(|cause| Error::new(ErrorKind::Value, cause.to_string()))
}

fn over_limit(limit: fmt::Arguments) -> Error {
    Error::new(ErrorKind::Limit, format!("a request may have at most {limit}"))
}
