//! Making unions, and reading the member that is in use.

use arrow::array::{ArrayRef, AsArray};

use super::Scalars;
use super::operands::own_types;
use super::structs::field_index;
use crate::data::{Element, Field, Foreign, Type};
use crate::functions::cast::{member_values, union_of};
use crate::functions::coercion::Operand;
use crate::functions::{Call, Signature};
use crate::{Error, Result};

pub(super) fn register(functions: &mut Scalars) {
    functions.add("union_value", "A union of this one member.").named_arguments().generic(
        "(name := any) -> UNION",
        value_signature,
        |call| Ok(union_of(call.args[0].expand(call.rows)?, 0, members(call.returns))),
    );
    functions.add("union_tag", "The name of the member that is in use.").generic(
        "(UNION) -> ENUM",
        tag_signature,
        |call| {
            let unions = &call.args[0];
            let tags = unions.array.as_struct().column(0);
            call.map_rows(|row| i64::at(tags, unions.index(row)))
        },
    );
    functions.add("union_extract", "A member of the union, or NULL if another is in use.").generic(
        "(UNION, name) -> any",
        extract_signature,
        extract,
    );
}

fn members(ty: &Type) -> &[Field] {
    ty.union_members().unwrap_or_default()
}

fn value_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let [Operand { name, ty, .. }] = operands else { return Ok(None) };
    if name.is_empty() {
        return Err(Error::name("the member of a union needs a name")
            .with_hint("write `name := value`".to_owned()));
    }
    let returns = Type::Foreign(Foreign::Union([Field::new(name, ty.clone())].into()));
    Ok(Some(Signature::new(own_types(operands), returns)))
}

fn tag_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let [Operand { ty: Type::Foreign(Foreign::Union(members)), .. }] = operands else {
        return Ok(None);
    };
    let names = members.iter().map(|member| member.name.clone());
    Ok(Some(Signature::new(own_types(operands), Type::Foreign(Foreign::Enum(names.collect())))))
}

fn extract_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let [Operand { ty: Type::Foreign(Foreign::Union(members)), .. }, name] = operands else {
        return Ok(None);
    };
    let member = &members[field_index(members, name)?];
    Ok(Some(Signature::new(own_types(operands), member.ty.clone())))
}

fn extract(call: &Call) -> Result<ArrayRef> {
    let constant = Some(call.args[1].clone());
    let name = Operand { constant, ..Operand::of_type(call.types[1].clone()) };
    member_values(&call.args[0].expand(call.rows)?, field_index(members(&call.types[0]), &name)?)
}
