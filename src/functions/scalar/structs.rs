//! Making structs and reading their fields. Names live in the types, so no kernel copies a value.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::compute::nullif;

use super::lists::Offsets;
use super::operands::own_types;
use super::{Scalars, is_valid};
use crate::data::{
    Comparison, Field, Type, Vector, array_of, compare, same_name, struct_array, true_rows,
};
use crate::functions::coercion::{Operand, common_type, converts, is_unnamed};
use crate::functions::{Call, Signature, build_rows};
use crate::{Error, Result};

const CONTAINS: &str = "(STRUCT, T) -> BOOLEAN";

/// A saved plan names a form by its position, so this one is added after that of maps.
pub(super) fn extend_contains(functions: &mut Scalars) {
    functions.extend("contains").generic(CONTAINS, contains_signature, contains);
}

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("struct_pack", "A struct of the named values, as `{name: value}` makes.")
        .named_arguments()
        .generic(
            "(name := any, ...) -> STRUCT",
            |operands| Ok(struct_signature(operands, with_named(Vec::new(), operands)?)),
            pack,
        );
    functions.add("row", "A struct whose fields have no names, as `(a, b)` makes.").generic(
        "(any, ...) -> STRUCT",
        |operands| {
            let fields = own_types(operands).into_iter().map(|ty| Field::new("", ty));
            Ok(struct_signature(operands, fields.collect()))
        },
        pack,
    );
    functions
        .add("struct_insert", "The struct with more fields at its end.")
        .named_arguments()
        .generic("(STRUCT, name := any, ...) -> STRUCT", insert_signature, insert);
    functions.add("struct_concat", "A struct with the fields of all the structs.").generic(
        "(STRUCT, ...) -> STRUCT",
        concat_signature,
        |call| {
            let each = call.args.iter().flat_map(|arg| members(arg, call.rows));
            Ok(struct_array(each.collect::<Result<_>>()?, None))
        },
    );
    functions
        .add(
            "struct_extract",
            "A field of a struct by its name, or of a row value by its position.",
        )
        .generic(EXTRACT, extract_signature, extract);
    functions.add("struct_keys", "The names of the struct's fields.").generic(
        "(STRUCT) -> VARCHAR[]",
        |operands| {
            let named = only_struct(operands).filter(|fields| !is_unnamed(fields));
            Ok(named.map(|_| Signature::new(own_types(operands), Type::list(Type::Varchar))))
        },
        keys,
    );
    functions.add("struct_values", "The struct as a row value, without its names.").generic(
        "(STRUCT) -> STRUCT",
        |operands| {
            let fields = only_struct(operands).unwrap_or_default();
            let unnamed = fields.iter().map(|field| Field::new("", field.ty.clone()));
            Ok(struct_signature(operands, unnamed.collect()))
        },
        |call| call.args[0].expand(call.rows),
    );
    functions.add("struct_extract_at", "A field of a struct by its position, from 1.").generic(
        "(STRUCT, position) -> any",
        |operands| {
            let [Operand { ty: Type::Struct(fields), .. }, position] = operands else {
                return Ok(None);
            };
            let unnamed = fields.iter().map(|field| Field::new("", field.ty.clone()));
            extract_signature(&[
                Operand::of_type(Type::Struct(unnamed.collect())),
                position.clone(),
            ])
        },
        extract,
    );
    functions
        .add("struct_contains", "Whether a field of the row value equals the value.")
        .aliases(&["struct_has"])
        .generic(CONTAINS, contains_signature, contains);
    functions
        .add("struct_position", "The position of the first field that equals the value, or NULL.")
        .aliases(&["struct_indexof"])
        .generic(
            "(STRUCT, T) -> INTEGER",
            |operands| search_signature(operands, Type::Integer),
            |call| {
                let positions = search(call)?;
                build_rows(call.rows, call.args[0].nulls(call.rows).as_ref(), |row| positions[row])
            },
        );
    functions.extend("array_extract").generic(EXTRACT, extract_signature, extract);
}

const EXTRACT: &str = "(STRUCT, name or position) -> any";

fn struct_signature(operands: &[Operand], fields: Vec<Field>) -> Option<Signature> {
    (!fields.is_empty()).then(|| Signature::new(own_types(operands), Type::Struct(fields.into())))
}

fn only_struct(operands: &[Operand]) -> Option<&[Field]> {
    if let [Operand { ty: Type::Struct(fields), .. }] = operands { Some(fields) } else { None }
}

/// `fields`, and then one for each of `operands`.
fn with_named(mut fields: Vec<Field>, operands: &[Operand]) -> Result<Vec<Field>> {
    fields.extend(operands.iter().map(|operand| Field::new(&operand.name, operand.ty.clone())));
    check_names(&fields)?;
    Ok(fields)
}

/// Refuses a field without a name, and a name that is used twice.
pub(super) fn check_names(fields: &[Field]) -> Result<()> {
    let mut seen = foldhash::HashSet::default();
    for Field { name, .. } in fields {
        if name.is_empty() {
            return Err(Error::name("each field of a struct needs a name")
                .with_hint("write `name := value`".to_owned()));
        }
        if !seen.insert(name.to_ascii_lowercase()) {
            return Err(Error::name(format!("the struct has two fields named `{name}`")));
        }
    }
    Ok(())
}

fn insert_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let [Operand { ty: Type::Struct(fields), .. }, added @ ..] = operands else { return Ok(None) };
    Ok(struct_signature(operands, with_named(fields.to_vec(), added)?))
}

fn concat_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let mut all = Vec::new();
    for operand in operands {
        let Type::Struct(fields) = &operand.ty else { return Ok(None) };
        all.extend_from_slice(fields);
    }
    if !is_unnamed(&all) {
        check_names(&all)?;
    }
    Ok(struct_signature(operands, all))
}

fn extract_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let [subject, key] = operands else { return Ok(None) };
    let returns = match &subject.ty {
        Type::Struct(fields) => fields[field_index(fields, key)?].ty.clone(),
        Type::Null if key.ty == Type::Varchar => Type::Null,
        _ => return Ok(None),
    };
    Ok(Some(Signature::new(own_types(operands), returns)))
}

pub(super) fn field_index(fields: &[Field], key: &Operand) -> Result<usize> {
    let count = fields.len();
    if is_unnamed(fields) {
        let position = key.constant_integer().filter(|at| (1..=count as i64).contains(at));
        return position.map(|position| position as usize - 1).ok_or_else(|| {
            Error::name(format!("the fields of this row value are numbered from 1 to {count}"))
        });
    }
    let Some(name) = key.constant_text() else {
        return Err(Error::types("a field of a struct is chosen by a constant name"));
    };
    fields.iter().position(|field| same_name(&field.name, name)).ok_or_else(|| {
        let names: Vec<&str> = fields.iter().map(|field| field.name.as_str()).collect();
        Error::name(format!("the struct has no field named `{name}`"))
            .with_hint(format!("its fields are {}", names.join(", ")))
            .suggesting(name, names)
    })
}

/// A field whose type does not meet that of the value stays as it is, and never matches.
fn contains_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    search_signature(operands, Type::Boolean)
}

fn contains(call: &Call) -> Result<ArrayRef> {
    let positions = search(call)?;
    call.map_rows(|row| positions[row].is_some())
}

fn search_signature(operands: &[Operand], returns: Type) -> Result<Option<Signature>> {
    let [Operand { ty: Type::Struct(fields), .. }, value] = operands else { return Ok(None) };
    let widen = |ty: Type, field: &Field| common_type(&ty, &field.ty).unwrap_or(ty);
    let common = fields.iter().fold(value.ty.clone(), widen);
    let compared = |field: &Field| match converts(&field.ty, &common) {
        true => Field::new("", common.clone()),
        false => Field::new("", field.ty.clone()),
    };
    let row = Type::Struct(fields.iter().map(compared).collect());
    Ok(Some(Signature::new([row, common], returns)))
}

/// For each row, the position of the first field that is not distinct from the value.
fn search(call: &Call) -> Result<Vec<Option<i64>>> {
    let Type::Struct(fields) = &call.types[0] else { return Err(Error::internal("no struct")) };
    let mut positions = vec![None; call.rows];
    for (index, field) in fields.iter().enumerate().rev() {
        if field.ty != call.types[1] {
            continue;
        }
        let values = Vector::varying(member(&call.args[0], index, call.rows)?);
        let matches = compare(Comparison::NotDistinct, &values, &call.args[1], call.rows)?;
        true_rows(&matches).set_indices().for_each(|row| positions[row] = Some(index as i64 + 1));
    }
    Ok(positions)
}

fn pack(call: &Call) -> Result<ArrayRef> {
    let members = call.args.iter().map(|arg| arg.expand(call.rows));
    Ok(struct_array(members.collect::<Result<_>>()?, None))
}

fn keys(call: &Call) -> Result<ArrayRef> {
    let Type::Struct(fields) = &call.types[0] else {
        return Err(Error::internal("keys of no struct"));
    };
    let nulls = call.nulls();
    let mut names = Vec::new();
    let mut offsets = Offsets::new(call.rows);
    for row in 0..call.rows {
        if is_valid(&nulls, row) {
            names.extend(fields.iter().map(|field| Some(field.name.as_str())));
        }
        offsets.end_list(names.len())?;
    }
    Ok(offsets.finish(array_of(names), nulls))
}

fn insert(call: &Call) -> Result<ArrayRef> {
    let added = call.args[1..].iter().map(|arg| arg.expand(call.rows));
    let members = members(&call.args[0], call.rows).chain(added);
    Ok(struct_array(members.collect::<Result<_>>()?, None))
}

fn extract(call: &Call) -> Result<ArrayRef> {
    let Type::Struct(fields) = &call.types[0] else { return call.args[0].expand(call.rows) };
    let key =
        Operand { constant: Some(call.args[1].clone()), ..Operand::of_type(call.types[1].clone()) };
    member(&call.args[0], field_index(fields, &key)?, call.rows)
}

fn members(arg: &Vector, rows: usize) -> impl Iterator<Item = Result<ArrayRef>> {
    (0..arg.array.as_struct().num_columns()).map(move |index| member(arg, index, rows))
}

/// A field of `arg`, which is NULL wherever the struct is.
fn member(arg: &Vector, index: usize, rows: usize) -> Result<ArrayRef> {
    let structs = arg.array.as_struct();
    let array = match structs.nulls() {
        Some(nulls) => nullif(structs.column(index), &BooleanArray::new(!nulls.inner(), None))?,
        None => structs.column(index).clone(),
    };
    Vector { array, is_constant: arg.is_constant }.expand(rows)
}

#[cfg(test)]
mod tests {
    use crate::functions::scalar::testing::check;

    #[test]
    fn structs() {
        check(
            r#"
            struct_pack(a := 1, b := 'x') => STRUCT(a INTEGER, b VARCHAR) {'a': 1, 'b': x}
            struct_pack(a := 1, A := 2) => error: the struct has two fields named `A`
            struct_pack(1) => error: each field of a struct needs a name
            struct_extract(struct_pack(a := 1, b := [2]), 'B') => INTEGER[] [2]
            struct_extract(struct_pack(name := 1), 'nme') => error: no field named `nme`
            struct_extract(NULL, 'a') => "NULL" NULL
            array_extract(struct_pack(a := 1), 'a') => INTEGER 1
            array_extract(row(1, 'a'), 2) => VARCHAR 'a'
            array_extract(row(1, 'a'), 3) => error: the fields of this row value are numbered from 1 to
            struct_insert(struct_pack(a := 1), b := 2) => STRUCT(a INTEGER, b INTEGER) {'a': 1, 'b': 2}
            struct_insert(struct_pack(a := 1), A := 2) => error: the struct has two fields named `A`
            struct_extract(list_extract([struct_pack(a := 1)], 2), 'a') => INTEGER NULL
            "#,
        );
    }
}
