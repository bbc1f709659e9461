//! PostgreSQL's types, and which of them carries each of ours.

use pgwire::messages::data::FieldDescription;
use sipql::arrow::datatypes::Field;
use sipql::text::type_name;

/// How the values of a type are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Boolean,
    Bytes,
    Integer,
    Float,
    Numeric,
    Text,
    /// As text, after a byte for its version.
    Jsonb,
    Date,
    Time,
    Timestamp,
    Interval,
    Uuid,
}

#[derive(PartialEq)]
pub struct Scalar {
    pub oid: u32,
    pub array_oid: u32,
    /// In `pg_type`.
    pub name: &'static str,
    /// As `format_type` has it.
    pub sql_name: &'static str,
    /// Ours for a parameter of this type.
    pub own_name: &'static str,
    /// In bytes, or −1 if that varies.
    pub size: i16,
    pub form: Form,
}

const fn scalar(
    [oid, array_oid]: [u32; 2],
    [name, sql_name, own_name]: [&'static str; 3],
    size: i16,
    form: Form,
) -> Scalar {
    Scalar { oid, array_oid, name, sql_name, own_name, size, form }
}

#[rustfmt::skip]
pub const SCALARS: &[Scalar] = &[
    scalar([16, 1000], ["bool", "boolean", "BOOLEAN"], 1, Form::Boolean),
    scalar([17, 1001], ["bytea", "bytea", "BLOB"], -1, Form::Bytes),
    scalar([18, 1002], ["char", "\"char\"", "VARCHAR"], 1, Form::Text),
    scalar([19, 1003], ["name", "name", "VARCHAR"], 64, Form::Text),
    scalar([20, 1016], ["int8", "bigint", "BIGINT"], 8, Form::Integer),
    scalar([21, 1005], ["int2", "smallint", "SMALLINT"], 2, Form::Integer),
    scalar([23, 1007], ["int4", "integer", "INTEGER"], 4, Form::Integer),
    scalar([25, 1009], ["text", "text", "VARCHAR"], -1, Form::Text),
    scalar([26, 1028], ["oid", "oid", "UINTEGER"], 4, Form::Integer),
    scalar([114, 199], ["json", "json", "JSON"], -1, Form::Text),
    scalar([700, 1021], ["float4", "real", "FLOAT"], 4, Form::Float),
    scalar([701, 1022], ["float8", "double precision", "DOUBLE"], 8, Form::Float),
    scalar([1042, 1014], ["bpchar", "character", "VARCHAR"], -1, Form::Text),
    scalar([1043, 1015], ["varchar", "character varying", "VARCHAR"], -1, Form::Text),
    scalar([1082, 1182], ["date", "date", "DATE"], 4, Form::Date),
    scalar([1083, 1183], ["time", "time without time zone", "TIME"], 8, Form::Time),
    scalar([1114, 1115], ["timestamp", "timestamp without time zone", "TIMESTAMP"], 8, Form::Timestamp),
    scalar([1184, 1185], ["timestamptz", "timestamp with time zone", "TIMESTAMPTZ"], 8, Form::Timestamp),
    scalar([1186, 1187], ["interval", "interval", "INTERVAL"], 16, Form::Interval),
    scalar([1700, 1231], ["numeric", "numeric", "DECIMAL"], -1, Form::Numeric),
    scalar([2950, 2951], ["uuid", "uuid", "UUID"], 16, Form::Uuid),
    scalar([3802, 3807], ["jsonb", "jsonb", "JSON"], -1, Form::Jsonb),
];

/// From 1970, where Arrow counts from, to 2000, where PostgreSQL does.
pub const EPOCH_DAYS: i32 = 10_957;
pub const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;

/// A modifier has the length of a value's header added to it.
const MODIFIER_BASE: i32 = 4;
pub const NO_MODIFIER: i32 = -1;

#[derive(Clone, Copy, PartialEq)]
pub struct PgType {
    pub scalar: &'static Scalar,
    pub is_array: bool,
    /// The precision and the scale of a numeric.
    pub modifier: i32,
}

/// The name in `pg_type` of what carries the flat type `own`.
fn carrier_of(own: &str) -> Option<&'static str> {
    let family = own.split('(').next().unwrap_or(own);
    Some(match family {
        "BOOLEAN" => "bool",
        "TINYINT" | "UTINYINT" | "SMALLINT" => "int2",
        "USMALLINT" | "INTEGER" => "int4",
        "UINTEGER" | "BIGINT" => "int8",
        "UBIGINT" | "HUGEINT" | "DECIMAL" => "numeric",
        "FLOAT" => "float4",
        "DOUBLE" => "float8",
        "BLOB" => "bytea",
        "DATE" => "date",
        "TIME" | "TIME_NS" => "time",
        "INTERVAL" => "interval",
        "UUID" => "uuid",
        "JSON" => "json",
        "STRUCT" | "MAP" | "UNION" | "TUPLE" => return None,
        _ if own.ends_with(']') => return None,
        _ if family.starts_with("TIMESTAMP") => {
            if family.contains("ZONE") || family.contains("TZ") {
                "timestamptz"
            } else {
                "timestamp"
            }
        }
        _ => "text",
    })
}

fn modifier_of(own: &str) -> Option<i32> {
    let (precision, scale) = own.strip_prefix("DECIMAL(")?.strip_suffix(')')?.split_once(',')?;
    Some((precision.parse::<i32>().ok()? << 16 | scale.trim().parse::<i32>().ok()?) + MODIFIER_BASE)
}

impl PgType {
    /// What carries our type of the name `own`. A list of flat values is an array, and whatever
    /// else is nested is JSON.
    pub fn carrying(own: &str) -> Self {
        let element = own.strip_suffix(']').and_then(|rest| Some(rest.rsplit_once('[')?.0));
        let flat = element.unwrap_or(own);
        let carrier = carrier_of(flat).filter(|_| !flat.ends_with(']'));
        // A driver can read the catalog's lists of types only as `oid[]`, which holds just these.
        let name = if own == "UINTEGER[]" { "oid" } else { carrier.unwrap_or("json") };
        let scalar = SCALARS.iter().find(|scalar| scalar.name == name);
        Self {
            scalar: scalar.unwrap_or_else(|| unreachable!("each carrier is listed")),
            is_array: carrier.is_some() && element.is_some(),
            modifier: modifier_of(flat).unwrap_or(NO_MODIFIER),
        }
    }

    pub fn of_field(field: &Field) -> Self {
        Self::carrying(&type_name(field).unwrap_or_default())
    }

    pub fn with_oid(oid: u32) -> Option<Self> {
        let scalar = SCALARS.iter().find(|scalar| oid == scalar.oid || oid == scalar.array_oid)?;
        Some(Self { scalar, is_array: oid == scalar.array_oid, modifier: NO_MODIFIER })
    }

    pub fn oid(self) -> u32 {
        if self.is_array { self.scalar.array_oid } else { self.scalar.oid }
    }

    pub fn element(self) -> Self {
        Self { is_array: false, ..self }
    }

    /// As in `numeric(9,2)[]`.
    pub fn sql_name(self) -> String {
        let mut name = self.scalar.sql_name.to_owned();
        if self.modifier >= MODIFIER_BASE {
            let digits = self.modifier - MODIFIER_BASE;
            name += &format!("({},{})", digits >> 16, digits & 0xffff);
        }
        name + if self.is_array { "[]" } else { "" }
    }

    pub fn describing(self, column: &str, is_binary: bool) -> FieldDescription {
        let size = if self.is_array { -1 } else { self.scalar.size };
        // A zero byte would end the name, and the message with it.
        let name = column.replace('\0', "\\0");
        FieldDescription::new(name, 0, 0, self.oid(), size, self.modifier, is_binary.into())
    }
}

/// Which values of a row or of a list of parameters are binary.
#[derive(Clone, Default)]
pub struct Formats(pub Vec<i16>);

impl Formats {
    pub fn is_binary(&self, place: usize) -> bool {
        match self.0[..] {
            [for_all] => for_all != 0,
            _ => self.0.get(place).is_some_and(|code| *code != 0),
        }
    }
}
