//! The types in a document, in the form that `from_json` takes: `{"a": ["VARCHAR"]}`.

use std::borrow::Cow;

use foldhash::HashMap;

use super::build::object;
use super::query::type_name;
use crate::data::Type::{Json, Varchar};
use crate::functions::json::{Kind, Node};
use crate::functions::scalar::Scalars;

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("json_structure", "The types in the document, in the form that `from_json` takes.")
        .form([Varchar], Json, |call| {
            call.map1(|text| {
                let root = Node::parse(text)?;
                root.check_room(size_of::<Node>()).map(|()| structure(vec![root]))
            })
        });
}

/// The structure that fits all of `values`.
fn structure(mut values: Vec<Node>) -> String {
    values.retain(|value| value.kind() != Kind::Null);
    let has = |name| values.iter().any(|value| type_name(*value) == name);
    let name = match values.first().map(|first| first.kind()) {
        None => "NULL",
        Some(kind) if values.iter().any(|value| value.kind() != kind) => "JSON",
        Some(Kind::Array) => {
            let elements = values.into_iter().flat_map(Node::elements).collect();
            return format!("[{}]", structure(elements));
        }
        Some(Kind::Object) => match by_key(&values) {
            members if members.is_empty() => "JSON",
            members => return object(members.into_iter().map(|(key, all)| (key, structure(all)))),
        },
        Some(_) if has("DOUBLE") => "DOUBLE",
        Some(_) if has("BIGINT") && has("UBIGINT") => "HUGEINT",
        Some(_) => type_name(values[0]),
    };
    format!("\"{name}\"")
}

/// The values of each key in `objects`, in the order that the keys first appear.
fn by_key<'a>(objects: &[Node<'a>]) -> Vec<(Cow<'a, str>, Vec<Node<'a>>)> {
    let mut members: Vec<(_, Vec<Node>)> = Vec::new();
    let mut places = HashMap::default();
    for (key, value) in objects.iter().copied().flat_map(Node::members) {
        let place = *places.entry(key.clone()).or_insert(members.len());
        if place == members.len() {
            members.push((key, Vec::new()));
        }
        let (_, values) = &mut members[place];
        values.push(value);
    }
    members
}
