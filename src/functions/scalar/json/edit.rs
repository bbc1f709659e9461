//! Setting and removing the value at a path.

use arrow::array::ArrayRef;

use super::build::object;
use crate::data::Type::{Json, Varchar};
use crate::data::room::Made;
use crate::functions::Call;
use crate::functions::json::{self, Kind, MAX_DEPTH, Node, Path, Step};
use crate::functions::scalar::Scalars;
use crate::{Error, Result};

/// Gives the new JSON at a path, from the old value there. `None` stands for no value, both ways.
type Change<'a> = &'a dyn Fn(Option<Node>) -> Option<String>;

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add(
            "json_set",
            "The document with the JSON at the path, added or in place of what is there.",
        )
        .form([Varchar, Varchar, Varchar], Json, |call| put(call, |_| true));
    functions
        .add("json_insert", "The document with the JSON at the path, if nothing is there.")
        .form([Varchar, Varchar, Varchar], Json, |call| put(call, |is_taken| !is_taken));
    functions
        .add("json_replace", "The document with the JSON at the path, if something is there.")
        .form([Varchar, Varchar, Varchar], Json, |call| put(call, |is_taken| is_taken));
    functions.add("json_remove", "The document without the value at the path.").form(
        [Varchar, Varchar],
        Json,
        |call| {
            let mut made = Made::default();
            call.map2(|document, path| edit(document, path, &|_| None, &mut made))
        },
    );
}

/// `applies` is told whether the document has a value at the path.
fn put(call: &Call, applies: fn(bool) -> bool) -> Result<ArrayRef> {
    let mut made = Made::default();
    call.map3(|document, path, value| -> Result<Option<String>> {
        let new = Node::parse(value)?;
        let change: Change = &|old| {
            if applies(old.is_some()) { Some(new.compact()) } else { old.map(Node::compact) }
        };
        edit(document, path, change, &mut made)
    })
}

fn edit(document: &str, path: &str, change: Change, made: &mut Made) -> Result<Option<String>> {
    let path = Path::parse(path)?;
    if path.has_wildcard() {
        return Err(Error::value("a JSON path that changes a document cannot have a wildcard"));
    }
    if path.steps().len() > MAX_DEPTH {
        return Err(Error::limit("a JSON path that changes a document can have at most 256 steps"));
    }
    let root = Node::parse(document)?;
    root.check_room(size_of::<(Node, String)>())?;
    let edited = edited(Some(root), path.steps(), change);
    let Some(edited) = edited else { return Ok(None) };
    // The new value may lie too deep.
    json::check(&edited)?;
    made.text(edited).map(Some)
}

/// Objects and arrays that are missing on the way are made, if something is put into them.
fn edited(node: Option<Node>, steps: &[Step], change: Change) -> Option<String> {
    let [step, rest @ ..] = steps else { return change(node) };
    let children: Vec<Node> = node.into_iter().flat_map(Node::children).collect();
    let mut keys: Vec<_> = node.into_iter().flat_map(Node::members).map(|(key, _)| key).collect();
    // The child that the step leads to. One past the last stands for a new child.
    let place = match (step, node.map(Node::kind)) {
        (Step::Key(key) | Step::KeyOrIndex(key), None | Some(Kind::Object)) => {
            keys.push(key.as_str().into());
            keys.iter().position(|known| known == key.as_str())
        }
        (Step::KeyOrIndex(index), Some(Kind::Array)) => index.parse().ok(),
        (Step::Index(index), None | Some(Kind::Array)) => {
            let from_start = if *index < 0 { index + children.len() as i64 } else { *index };
            usize::try_from(from_start).ok()
        }
        (Step::End, None | Some(Kind::Array)) => Some(children.len()),
        _ => None,
    };
    let Some(place) = place.filter(|&place| place <= children.len()) else {
        return node.map(Node::compact);
    };
    let mut values: Vec<_> =
        children.iter().map(|child| Some(child.compact())).chain([None]).collect();
    values[place] = edited(children.get(place).copied(), rest, change);
    if node.is_none() && values[place].is_none() {
        return None;
    }
    let is_array = keys.is_empty();
    Some(if is_array {
        format!("[{}]", values.into_iter().flatten().collect::<Vec<_>>().join(","))
    } else {
        object(keys.into_iter().zip(values).filter_map(|(key, value)| Some((key, value?))))
    })
}
