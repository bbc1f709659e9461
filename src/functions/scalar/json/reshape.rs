//! Functions that go through every object of a document: to tidy it, or to compare it with another.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::build::object;
use crate::Result;
use crate::data::Type::{Json, Varchar};
use crate::functions::build_rows;
use crate::functions::json::{Kind, Node};
use crate::functions::scalar::Scalars;

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("json_strip_nulls", "The document without the members whose value is `null`.")
        .form([Varchar], Json, |call| call.map1(|text| Ok(without_nulls(parsed(text)?))));
    functions.add("json_normalize", "The document with no spaces, and its keys in order.").form(
        [Varchar],
        Varchar,
        |call| call.map1(|text| Ok(normalized(parsed(text)?))),
    );
    functions
        .add("json_merge_patch_diff", "The patch with which `json_merge_patch` makes the second.")
        .form([Varchar, Varchar], Json, |call| {
            build_rows(call.rows, None, |row| {
                let Some(new) = call.args[1].get(row) else { return Ok(None) };
                let old = parsed(call.args[0].get(row).unwrap_or("null"))?;
                Ok(Some(patch(old, parsed(new)?)))
            })
        });
}

fn parsed(text: &str) -> Result<Node<'_>> {
    let root = Node::parse(text)?;
    root.check_room(size_of::<(Node, String)>())?;
    Ok(root)
}

/// `node`, which is no object, with `reshape` applied to any elements that it has.
fn with_elements(node: Node, reshape: fn(Node) -> String) -> String {
    match node.kind() {
        Kind::Array => format!("[{}]", Vec::from_iter(node.elements().map(reshape)).join(",")),
        _ => node.compact(),
    }
}

fn without_nulls(node: Node) -> String {
    if node.kind() != Kind::Object {
        return with_elements(node, without_nulls);
    }
    let kept = node.members().filter(|(_, value)| value.kind() != Kind::Null);
    object(kept.map(|(key, value)| (key, without_nulls(value))))
}

fn normalized(node: Node) -> String {
    if node.kind() != Kind::Object {
        return with_elements(node, normalized);
    }
    let mut members = Vec::from_iter(node.members().map(|(key, value)| (key, normalized(value))));
    members.sort_by(|(a, _), (b, _)| a.cmp(b));
    object(members)
}

/// The keys that are gone come first, each with `null`.
fn patch(old: Node, new: Node) -> String {
    if old.kind() != Kind::Object || new.kind() != Kind::Object {
        return new.compact();
    }
    let old_members = BTreeMap::<Cow<str>, Node>::from_iter(old.members());
    let new_members = BTreeMap::<Cow<str>, Node>::from_iter(new.members());
    let gone = old.members().filter(|(key, _)| !new_members.contains_key(key));
    let changed = new.members().filter_map(|(key, value)| {
        let change = match old_members.get(&key) {
            None => Some(value.compact()),
            Some(old) if old.kind() == Kind::Object && value.kind() == Kind::Object => {
                Some(patch(*old, value)).filter(|patch| patch != "{}")
            }
            Some(old) => (normalized(*old) != normalized(value)).then(|| value.compact()),
        };
        Some((key, change?))
    });
    object(gone.map(|(key, _)| (key, "null".to_owned())).chain(changed))
}
