//! Casts from JSON. Each level is cut into its items, which are cast from JSON in their turn.

use arrow::array::{Array, ArrayRef, AsArray};

use super::nested_text::{offsets_of, split_rows};
use super::{Cast, OnFailure, map, union};
use crate::Result;
use crate::data::{Field, Type, array_of, list_array, struct_array};
use crate::functions::coercion::is_unnamed;
use crate::functions::json::{Kind, Node};

pub(super) fn convert(cast: Cast) -> Result<ArrayRef> {
    let nodes = cast.array.as_string_view().iter().map(|json| json.map(Node::parse).transpose());
    values(cast, &nodes.collect::<Result<Vec<_>>>()?, cast.to)
}

/// Casts `nodes` to `to`. JSON's `null` becomes NULL.
fn values(cast: Cast, nodes: &[Option<Node>], to: &Type) -> Result<ArrayRef> {
    if to.is_a_refinement() {
        let nearest = to.nearest();
        return cast.inner(&values(cast, nodes, &nearest)?, &nearest, to);
    }
    let present = nodes.iter().map(|node| node.filter(|node| node.kind() != Kind::Null));
    if let Some(members) = to.union_members() {
        let array = array_of(present.map(|node| node.map(Node::compact)));
        return unions(Cast { array: &array, to, ..cast }, members);
    }
    if !to.is_nested() && *to != Type::Json {
        let texts = array_of(present.map(|node| scalar(node?, to)));
        return cast.inner(&texts, &Type::Varchar, to);
    }
    let array = array_of(present.map(|node| node.map(Node::compact)));
    let cast = Cast { array: &array, to, ..cast };
    let of_kind = |json, kind| Node::parse(json).ok().filter(|node| node.kind() == kind);
    match to {
        Type::List(element) => {
            let (rows, nulls) = split_rows(cast, |json| {
                Some(of_kind(json, Kind::Array)?.elements().map(Some).collect())
            })?;
            Ok(list_array(offsets_of(&rows)?, values(cast, &rows.concat(), element)?, nulls))
        }
        Type::Map(key, value) => {
            let (rows, nulls) =
                split_rows(cast, |json| Some(of_kind(json, Kind::Object)?.members().collect()))?;
            let (keys, members): (Vec<_>, Vec<_>) =
                rows.iter().flatten().map(|(key, member)| (Some(&**key), Some(*member))).unzip();
            let entries = struct_array(vec![array_of(keys), values(cast, &members, value)?], None);
            let maps = list_array(offsets_of(&rows)?, entries, nulls);
            let text_keyed = Type::map(Type::Varchar, Type::clone(value));
            map::convert(Cast { array: &maps, from: &text_keyed, ..cast }, key, value)
        }
        Type::Struct(fields) => {
            let (rows, nulls) = split_rows(cast, |json| {
                field_nodes(Node::parse(json).ok()?, fields, cast.on_failure)
            })?;
            let member = |(index, field): (usize, &Field)| {
                let nodes: Vec<_> = rows.iter().map(|row| *row.get(index)?).collect();
                values(cast, &nodes, &field.ty)
            };
            Ok(struct_array(fields.iter().enumerate().map(member).collect::<Result<_>>()?, nulls))
        }
        _ => Ok(array.clone()),
    }
}

/// A union is an object whose one key names the member, as in `{"n": 1}`.
fn unions(cast: Cast, members: &[Field]) -> Result<ArrayRef> {
    let (rows, _) = split_rows(cast, |json| {
        let object = Node::parse(json).ok().filter(|node| node.kind() == Kind::Object)?;
        let [(key, value)] = <[_; 1]>::try_from(Vec::from_iter(object.members())).ok()?;
        let place = members.iter().position(|member| member.name == *key)?;
        Some(vec![(place, value)])
    })?;
    let mut arrays = Vec::new();
    for (place, member) in members.iter().enumerate() {
        let own = rows.iter().map(|row| row.first().filter(|(own, _)| *own == place));
        let nodes = Vec::from_iter(own.map(|entry| entry.map(|(_, value)| *value)));
        arrays.push(values(cast, &nodes, &member.ty)?);
    }
    let tag = |row: usize| {
        let &(place, _) = rows[row].first()?;
        arrays[place].is_valid(row).then_some(place as i64)
    };
    let tags = array_of((0..rows.len()).map(tag));
    Ok(union::tagged(tags, arrays))
}

/// The text from which `node` is cast to the flat type `to`.
fn scalar<'a>(node: Node<'a>, to: &Type) -> Option<std::borrow::Cow<'a, str>> {
    let text = node.text()?;
    let as_digit = |truth: bool| if truth { "1" } else { "0" }.into();
    Some(match node.kind() {
        Kind::Boolean if to.is_numeric() => as_digit(text == "true"),
        Kind::Number if *to == Type::Boolean => as_digit(text.parse() != Ok(0.0)),
        _ => text,
    })
}

/// What `node` holds for each field. CAST wants exactly those keys, and TRY_CAST takes what is
/// there.
fn field_nodes<'a>(
    node: Node<'a>,
    fields: &[Field],
    on_failure: OnFailure,
) -> Option<Vec<Option<Node<'a>>>> {
    let nodes: Vec<_> = if is_unnamed(fields) {
        (0..fields.len()).map(|index| node.elements().nth(index)).collect()
    } else {
        fields.iter().map(|field| node.member(&field.name)).collect()
    };
    let is_exact = || nodes.iter().all(Option::is_some) && node.children().count() == fields.len();
    (on_failure == OnFailure::Null || is_exact()).then_some(nodes)
}
