//! The names of types, as CAST and CREATE TABLE write them.

use std::sync::Arc;

use sqlparser::ast::{
    ArrayElemTypeDef, DataType, EnumMember, ExactNumberInfo, ObjectName, TimezoneInfo,
};

use super::collation::collated_type;
use super::typing::cast;
use crate::data::{Field, Foreign, MAX_PRECISION, Type, same_name};
use crate::error::{closest, quoted};
use crate::functions::cast::OnFailure;
use crate::functions::json::{Kind, Node};
use crate::plan::Expr;
use crate::sql::binder::names::reference_of;
use crate::sql::binder::{Binder, parts};
use crate::sql::objects::{Namespace, Object};
use crate::sql::parser::{parse_name, parse_type};
use crate::{Error, Result};

/// The first name of each type is the one that is suggested.
const NAMES: &[(&[&str], Type)] = &[
    (&["BOOLEAN", "BOOL", "LOGICAL"], Type::Boolean),
    (&["TINYINT", "INT1"], Type::TinyInt),
    (&["SMALLINT", "INT2", "INT16", "SHORT"], Type::SmallInt),
    (&["INTEGER", "INT", "INT4", "INT32", "SIGNED", "INTEGRAL"], Type::Integer),
    (&["BIGINT", "INT8", "INT64", "LONG", "OID"], Type::BigInt),
    (&["HUGEINT", "INT128"], Type::HugeInt),
    (&["UTINYINT", "UINT8"], Type::UTinyInt),
    (&["USMALLINT", "UINT16"], Type::USmallInt),
    (&["UINTEGER", "UINT32"], Type::UInteger),
    (&["UBIGINT", "UINT64"], Type::UBigInt),
    (&["FLOAT", "FLOAT4", "REAL"], Type::Float),
    (&["DOUBLE", "FLOAT8", "DOUBLE PRECISION"], Type::Double),
    (
        &[
            "VARCHAR",
            "TEXT",
            "STRING",
            "CHAR",
            "CHARACTER",
            "CHARACTER VARYING",
            "CHAR VARYING",
            "NVARCHAR",
            "BPCHAR",
        ],
        Type::Varchar,
    ),
    (&["JSON"], Type::Json),
    (&["BLOB", "BYTEA", "BINARY", "VARBINARY"], Type::Blob),
    (&["DATE"], Type::Date),
    (&["TIME"], Type::Time),
    (&["TIMESTAMP", "DATETIME", "TIMESTAMP_US"], Type::Timestamp),
    (&["TIMESTAMPTZ"], Type::TimestampTz),
    (&["INTERVAL"], Type::Interval),
    (&["TIMESTAMP_NS"], Type::Foreign(Foreign::TimestampNs)),
    (&["TIMESTAMPTZ_NS"], Type::Foreign(Foreign::TimestampTzNs)),
    (&["TIME_NS"], Type::Foreign(Foreign::TimeNs)),
    (&["INTERVAL_NS"], Type::Foreign(Foreign::IntervalNs)),
    (&["CALENDAR_INTERVAL_NS"], Type::Foreign(Foreign::CalendarIntervalNs)),
    (&["TIMESTAMP_S"], Type::Foreign(Foreign::TimestampS)),
    (&["TIMESTAMP_MS"], Type::Foreign(Foreign::TimestampMs)),
    (&["UUID", "GUID"], Type::Foreign(Foreign::Uuid)),
    (&["DECIMAL"], Type::Decimal { precision: 18, scale: 3 }),
];

const MOST_ARRAY_ELEMENTS: u64 = 100_000;

/// Arrow numbers them with a signed byte.
const MOST_UNION_MEMBERS: usize = 128;

/// Finds a type that CREATE TYPE has named.
type UserTypes<'a> = &'a dyn Fn(&ObjectName) -> Option<Type>;

/// A built-in type.
pub(crate) fn type_named(name: &str) -> Result<Type> {
    type_in(name, &|_| None)
}

/// The collation that a type is printed with is no part of the grammar of types.
fn type_in(text: &str, user_types: UserTypes) -> Result<Type> {
    match text.strip_prefix("VARCHAR COLLATE ") {
        Some(collation) => collated_type(&Type::Varchar, &parse_name(collation)?),
        None => bind(&parse_type(text)?, user_types),
    }
}

pub(in crate::sql::binder) fn is_built_in(name: &str) -> bool {
    named(name).is_ok()
}

impl Binder<'_> {
    pub(in crate::sql::binder) fn bind_type(&self, written: &DataType) -> Result<Type> {
        bind(written, &|name| self.user_type(name))
    }

    pub(in crate::sql::binder) fn type_named(&self, text: &str) -> Result<Type> {
        type_in(text, &|name| self.user_type(name))
    }

    fn user_type(&self, name: &ObjectName) -> Option<Type> {
        match self.find(Namespace::Type, &reference_of(&parts(name).ok()?)?)?.object {
            Object::Type(ty) => Some(ty),
            _ => None,
        }
    }
}

pub(in crate::sql::binder) fn enum_of(labels: Vec<String>) -> Result<Type> {
    let mut seen = foldhash::HashSet::default();
    match labels.iter().find(|label| !seen.insert(*label)) {
        Some(twice) => Err(Error::value(format!("the enum has the label {} twice", quoted(twice)))),
        None => Ok(Type::Foreign(Foreign::Enum(labels.as_slice().into()))),
    }
}

fn fields_of<'a>(
    members: impl Iterator<Item = (&'a str, &'a DataType)>,
    user_types: UserTypes,
) -> Result<Arc<[Field]>> {
    let mut fields: Vec<Field> = Vec::new();
    for (name, ty) in members {
        if fields.iter().any(|field| same_name(&field.name, name)) {
            return Err(Error::name(format!("the struct has two fields named `{name}`")));
        }
        fields.push(Field::new(name, bind(ty, user_types)?));
    }
    Ok(fields.into())
}

fn bind(written: &DataType, user_types: UserTypes) -> Result<Type> {
    let bind_type = |inner| bind(inner, user_types);
    use TimezoneInfo::{Tz, WithTimeZone, WithoutTimeZone};
    Ok(match written {
        DataType::Decimal(size) | DataType::Numeric(size) | DataType::Dec(size) => match *size {
            ExactNumberInfo::None => named("DECIMAL")?,
            ExactNumberInfo::Precision(precision) => decimal(precision, 0)?,
            ExactNumberInfo::PrecisionAndScale(precision, scale) => decimal(precision, scale)?,
        },
        DataType::Float(ExactNumberInfo::Precision(..=24)) => Type::Float,
        DataType::Float(ExactNumberInfo::Precision(_)) => Type::Double,
        DataType::Time(None | Some(6), TimezoneInfo::None | WithoutTimeZone) => Type::Time,
        DataType::Timestamp(digits @ (None | Some(..=9)), TimezoneInfo::None | WithoutTimeZone) => {
            match digits {
                Some(0) => Type::Foreign(Foreign::TimestampS),
                Some(1..=3) => Type::Foreign(Foreign::TimestampMs),
                Some(7..) => Type::Foreign(Foreign::TimestampNs),
                _ => Type::Timestamp,
            }
        }
        DataType::Timestamp(None | Some(6), WithTimeZone | Tz) => Type::TimestampTz,
        DataType::Array(
            ArrayElemTypeDef::SquareBracket(element, length)
            | ArrayElemTypeDef::Qualified(element, length),
        ) => match *length {
            None => Type::list(bind_type(element)?),
            Some(length @ 1..=MOST_ARRAY_ELEMENTS) => {
                Type::array(bind_type(element)?, length as u32)
            }
            Some(_) => return Err(Error::limit("an array has from 1 to 100,000 elements")),
        },
        DataType::Map(key, value, ..) => Type::map(bind_type(key)?, bind_type(value)?),
        DataType::Struct(members, _) if !members.is_empty() => {
            let members = members.iter().map(|member| {
                (member.field_name.as_ref().map_or("", |name| &name.value), &member.field_type)
            });
            Type::Struct(fields_of(members, user_types)?)
        }
        DataType::Union(members) if members.len() > MOST_UNION_MEMBERS => {
            return Err(Error::limit("a union can have at most 128 members"));
        }
        DataType::Union(members) => {
            let members = members.iter().map(|it| (&*it.field_name.value, &it.field_type));
            Type::Foreign(Foreign::Union(fields_of(members, user_types)?))
        }
        DataType::Enum(members, None) => {
            let label = |member: &EnumMember| match member {
                EnumMember::Name(label) => Ok(label.clone()),
                EnumMember::NamedValue(..) => Err(Error::unsupported("a number for a label")),
            };
            enum_of(members.iter().map(label).collect::<Result<_>>()?)?
        }
        DataType::Custom(name, sizes)
            if sizes.is_empty()
                && let Some(ty) = user_types(name) =>
        {
            ty
        }
        other => {
            let name = other.to_string();
            // As in DuckDB, the length in VARCHAR(10) is no limit.
            let before_length = name.strip_suffix(')').and_then(|name| name.split_once('('));
            match before_length.map(|(name, _)| named(name)) {
                Some(Ok(Type::Varchar)) => Type::Varchar,
                _ => named(&name)?,
            }
        }
    })
}

/// `json` as the type that `structure` describes.
pub(in crate::sql::binder) fn from_json(
    json: Expr,
    structure: &Expr,
    on_failure: OnFailure,
) -> Result<Expr> {
    let constant = structure.as_literal().filter(|_| structure.ty == Type::Varchar);
    let Some(text) = constant.and_then(|value| value.get(0)) else {
        return Err(Error::types("the structure of JSON must be constant text").at(structure.span));
    };
    let ty =
        Node::parse(text).and_then(described_type).map_err(|error| error.at(structure.span))?;
    let span = json.span;
    cast(cast(json, &Type::Json, OnFailure::Error, span)?, &ty, on_failure, span)
}

/// `{"a": ["INTEGER"]}` is `STRUCT(a INTEGER[])`.
fn described_type(structure: Node) -> Result<Type> {
    let children: Vec<Node> = structure.children().collect();
    match (structure.kind(), &children[..]) {
        (Kind::String, _) => type_named(&structure.text().unwrap_or_default()),
        (Kind::Array, [element]) => described_type(*element).map(Type::list),
        (Kind::Object, [_, ..]) => {
            let fields = structure
                .members()
                .map(|(name, member)| Ok(Field::new(name, described_type(member)?)));
            Ok(Type::Struct(fields.collect::<Result<_>>()?))
        }
        _ => Err(Error::types(format!("{} describes no type", structure.compact())).with_hint(
            r#"a structure looks like '{"id": "INTEGER", "tags": ["VARCHAR"]}'"#.to_owned(),
        )),
    }
}

fn named(name: &str) -> Result<Type> {
    if let Some((_, ty)) =
        NAMES.iter().find(|(names, _)| names.iter().any(|known| same_name(known, name)))
    {
        return Ok(ty.clone());
    }
    let near = closest(name, NAMES.iter().map(|(names, _)| names[0]));
    // A name with a size or of several words is more likely a type that we lack than a typo.
    let is_one_word = name.chars().all(char::is_alphabetic);
    match near {
        Some(near) if is_one_word => Err(Error::name(format!("no type named `{name}`"))
            .with_hint(format!("did you mean `{near}`?"))),
        _ => Err(Error::unsupported(format!("the type `{name}`"))),
    }
}

fn decimal(precision: u64, scale: i64) -> Result<Type> {
    match (u8::try_from(precision), u8::try_from(scale)) {
        (Ok(precision @ 1..=MAX_PRECISION), Ok(scale)) if scale <= precision => {
            Ok(Type::decimal(precision, scale))
        }
        _ => Err(Error::types(format!("DECIMAL({precision},{scale}) is not a type")).with_hint(
            "the precision is from 1 to 38, and the scale from 0 to the precision".to_owned(),
        )),
    }
}
