//! Making, merging and testing whole documents.

use arrow::array::ArrayRef;

use crate::data::Type::{self, Boolean, Json, Varchar};
use crate::data::room::Made;
use crate::functions::cast::{json_formatter, value_or_null};
use crate::functions::coercion::Operand;
use crate::functions::json::{self, Kind, Node};
use crate::functions::scalar::Scalars;
use crate::functions::scalar::operands::{all_become, own_types};
use crate::functions::{Call, Signature, build_rows};
use crate::{Error, Result};

const MERGE: &str = "(JSON, JSON, ...) -> JSON";

pub(super) fn register(functions: &mut Scalars) {
    functions.add("json", "The text as JSON, without its white space.").form(
        [Varchar],
        Json,
        |call| call.map1(|text| Node::parse(text).map(Node::compact)),
    );
    functions
        .add("json_valid", "Whether the text is JSON.")
        .form([Varchar], Boolean, |call| call.map1(|text| json::check(text).is_ok()));
    functions.add("json_pretty", "The document, indented over several lines.").form(
        [Varchar],
        Varchar,
        |call| {
            let mut made = Made::default();
            call.map1(|text: &str| -> Result<String> {
                json::check(text)?;
                made.text(json::pretty(text)?)
            })
        },
    );
    functions
        .add("to_json", "The value as JSON.")
        .aliases(&["json_quote", "row_to_json", "array_to_json"])
        .generic(
            "(any) -> JSON",
            |operands| Ok(any_values(operands).filter(|_| operands.len() == 1)),
            to_json,
        );
    functions.add("json_array", "An array of the values.").generic(
        "(any, ...) -> JSON",
        |operands| Ok(any_values(operands)),
        |call| enclose(call, ['[', ']'], [',', ',']),
    );
    functions.add("json_object", "An object of the keys and values, which alternate.").generic(
        "(VARCHAR, any, ...) -> JSON",
        |operands| {
            let is_pair = |pair: &[Operand]| matches!(pair, [Operand { ty: Varchar, .. }, _]);
            Ok(any_values(operands).filter(|_| operands.chunks(2).all(is_pair)))
        },
        json_object,
    );
    functions.add("json_contains", "Whether the second document is found within the first.").form(
        [Varchar, Varchar],
        Boolean,
        |call| {
            call.map2(|document, part| -> Result<bool> {
                let part = Node::parse(part)?;
                let mut places = Vec::new();
                Node::parse(document)?.descend(&mut places);
                Ok(places.into_iter().any(|place| covers(place, part)))
            })
        },
    );
    functions
        .add("json_merge_patch", "The first document with the others applied, by RFC 7396.")
        .generic(MERGE, merge_signature, |call| {
            merge_all(call, |target, patch| merge(Some(target), patch))
        });
    functions
        .add("json_deep_merge", "As `json_merge_patch`, but a null leaves a value as it is.")
        .generic(MERGE, merge_signature, |call| merge_all(call, deep_merge));
}

fn merge_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let fits = operands.len() > 1 && all_become(operands, &Varchar);
    Ok(fits.then(|| Signature::new(vec![Varchar; operands.len()], Json)))
}

fn any_values(operands: &[Operand]) -> Option<Signature> {
    Some(Signature::new(own_types(operands), Type::Json))
}

fn to_json(call: &Call) -> Result<ArrayRef> {
    let format = json_formatter(&call.args[0].array, &call.types[0], call.environment);
    call.map_rows(|row| {
        let mut json = String::new();
        format(call.args[0].index(row), &mut json);
        json
    })
}

fn json_object(call: &Call) -> Result<ArrayRef> {
    let mut keys = call.args.iter().step_by(2);
    if keys.any(|key| key.nulls(call.rows).is_some()) {
        return Err(Error::value("the key of a JSON object cannot be NULL"));
    }
    enclose(call, ['{', '}'], [',', ':'])
}

/// The arguments between brackets. The `separators` go before those at even and at odd places.
fn enclose(call: &Call, [open, close]: [char; 2], separators: [char; 2]) -> Result<ArrayRef> {
    let typed = call.args.iter().zip(call.types);
    let formatters: Vec<_> =
        typed.map(|(arg, ty)| value_or_null(&arg.array, ty, call.environment)).collect();
    let mut made = Made::default();
    build_rows(call.rows, None, |row| {
        let mut json = String::from(open);
        for (index, (arg, format)) in call.args.iter().zip(&formatters).enumerate() {
            json.extend((index > 0).then_some(separators[index % 2]));
            format(arg.index(row), &mut json);
        }
        json.push(close);
        made.text(json)
    })
}

/// Whether `whole` has all that `part` has, in any order.
fn covers(whole: Node, part: Node) -> bool {
    if whole.kind() != part.kind() {
        return false;
    }
    match part.kind() {
        Kind::Array => {
            part.elements().all(|wanted| whole.elements().any(|held| covers(held, wanted)))
        }
        Kind::Object => part
            .members()
            .all(|(key, wanted)| whole.member(&key).is_some_and(|held| covers(held, wanted))),
        _ => whole.text() == part.text(),
    }
}

/// A NULL argument discards what came before it, and the next document starts afresh.
fn merge_all(call: &Call, merge: fn(Node, Node) -> String) -> Result<ArrayRef> {
    let mut made = Made::default();
    build_rows(call.rows, None, |row| -> Result<Option<String>> {
        let mut merged: Option<String> = None;
        for arg in call.args {
            let patch = arg.get(row).map(Node::parse).transpose()?;
            merged = match (&merged, patch) {
                (_, None) => None,
                (None, Some(patch)) => Some(patch.compact()),
                (Some(target), Some(patch)) => Some(merge(Node::parse(target)?, patch)),
            };
        }
        merged.map(|json| made.text(json)).transpose()
    })
}

/// The keys that the patch leaves alone come first, as in DuckDB.
fn merge(target: Option<Node>, patch: Node) -> String {
    if patch.kind() != Kind::Object {
        return patch.compact();
    }
    let held: foldhash::HashMap<_, _> = target.into_iter().flat_map(Node::members).collect();
    let patched: foldhash::HashSet<_> = patch.members().map(|(key, _)| key).collect();
    let kept = target.into_iter().flat_map(Node::members).filter(|(key, _)| !patched.contains(key));
    let changed = patch.members().filter(|(_, value)| value.kind() != Kind::Null);
    let changed = changed.map(|(key, value)| {
        let merged = merge(held.get(&key).copied(), value);
        (key, merged)
    });
    object(kept.map(|(key, value)| (key, value.compact())).chain(changed))
}

/// Objects are merged key by key, in the order of [`merge`]. Any other patch is taken whole.
fn deep_merge(target: Node, patch: Node) -> String {
    match (target.kind(), patch.kind()) {
        (Kind::Object, Kind::Object) => {}
        (_, Kind::Null) => return target.compact(),
        _ => return patch.compact(),
    }
    let held: foldhash::HashMap<_, _> = target.members().collect();
    let changes = || patch.members().filter(|(_, value)| value.kind() != Kind::Null);
    let patched: foldhash::HashSet<_> = changes().map(|(key, _)| key).collect();
    let kept = target.members().filter(|(key, _)| !patched.contains(key));
    let changed = changes().map(|(key, value)| {
        let merged = held.get(&key).map_or_else(|| value.compact(), |&old| deep_merge(old, value));
        (key, merged)
    });
    object(kept.map(|(key, value)| (key, value.compact())).chain(changed))
}

/// The object of these keys, each with its value as JSON.
pub(super) fn object(members: impl IntoIterator<Item = (impl Into<String>, String)>) -> String {
    let member = |(key, value): (_, String)| {
        let mut key: String = Into::into(key);
        json::escape(&mut key, 0);
        format!("\"{key}\":{value}")
    };
    format!("{{{}}}", members.into_iter().map(member).collect::<Vec<_>>().join(","))
}
