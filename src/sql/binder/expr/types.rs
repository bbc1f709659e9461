//! The names of types, as CAST and CREATE TABLE write them.

use sqlparser::ast::{ArrayElemTypeDef, DataType, ExactNumberInfo, TimezoneInfo};

use super::typing::cast;
use crate::data::{Field, Foreign, MAX_PRECISION, Type, same_name};
use crate::error::closest;
use crate::functions::cast::OnFailure;
use crate::functions::json::{Kind, Node};
use crate::plan::Expr;
use crate::sql::parser::parse_type;
use crate::{Error, Result};

/// The first name of each type is the one that is suggested.
const NAMES: &[(&[&str], Type)] = &[
    (&["BOOLEAN", "BOOL", "LOGICAL"], Type::Boolean),
    (&["TINYINT", "INT1"], Type::TinyInt),
    (&["SMALLINT", "INT2", "INT16", "SHORT"], Type::SmallInt),
    (&["INTEGER", "INT", "INT4", "INT32", "SIGNED"], Type::Integer),
    (&["BIGINT", "INT8", "INT64", "LONG"], Type::BigInt),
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
    (&["UUID"], Type::Foreign(Foreign::Uuid)),
    (&["DECIMAL"], Type::Decimal { precision: 18, scale: 3 }),
];

pub(crate) fn type_named(name: &str) -> Result<Type> {
    bind_type(&parse_type(name)?)
}

pub(in crate::sql::binder) fn bind_type(written: &DataType) -> Result<Type> {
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
        DataType::Timestamp(None | Some(6), TimezoneInfo::None | WithoutTimeZone) => {
            Type::Timestamp
        }
        DataType::Timestamp(None | Some(6), WithTimeZone | Tz) => Type::TimestampTz,
        DataType::Array(
            ArrayElemTypeDef::SquareBracket(element, None)
            | ArrayElemTypeDef::Qualified(element, None),
        ) => Type::list(bind_type(element)?),
        DataType::Map(key, value, ..) => Type::map(bind_type(key)?, bind_type(value)?),
        DataType::Struct(members, _) if !members.is_empty() => {
            let mut fields: Vec<Field> = Vec::new();
            for member in members {
                let name = member.field_name.as_ref().map_or("", |name| &name.value);
                if fields.iter().any(|field| same_name(&field.name, name)) {
                    return Err(Error::name(format!("the struct has two fields named `{name}`")));
                }
                fields.push(Field::new(name, bind_type(&member.field_type)?));
            }
            Type::Struct(fields.into())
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

/// `json` as the type that `structure` describes, with NULL for each part that does not fit.
pub(in crate::sql::binder) fn from_json(json: Expr, structure: &Expr) -> Result<Expr> {
    let constant = structure.as_literal().filter(|_| structure.ty == Type::Varchar);
    let Some(text) = constant.and_then(|value| value.get(0)) else {
        return Err(Error::types("the structure of JSON must be constant text").at(structure.span));
    };
    let ty =
        Node::parse(text).and_then(described_type).map_err(|error| error.at(structure.span))?;
    let span = json.span;
    cast(cast(json, &Type::Json, OnFailure::Error, span)?, &ty, OnFailure::Null, span)
}

/// `{"a": ["INTEGER"]}` is `STRUCT(a INTEGER[])`.
fn described_type(structure: Node) -> Result<Type> {
    let children: Vec<Node> = structure.children().collect();
    match (structure.kind(), &children[..]) {
        (Kind::String, _) => bind_type(&parse_type(&structure.text().unwrap_or_default())?),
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
