//! Rust values from arrays. A value is read as the type that is asked for only if nothing is lost,
//! but for the rounding of a number that is read as a float.

use arrow::array::{Array, ArrayRef, AsArray};
use serde::de::value::{Error as Misfit, SeqDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Error as _, Visitor};
use serde::forward_to_deserialize_any;

use crate::data::{Batch, Element, Field, Physical, Type, same_name};
use crate::functions::Environment;
use crate::functions::cast::format;
use crate::{Error, Result};

/// Each row of `batch`, whose columns are `fields`.
pub(crate) fn read_rows<T: DeserializeOwned>(
    batch: &Batch,
    fields: &[Field],
    environment: &Environment,
) -> impl Iterator<Item = Result<T>> {
    (0..batch.rows).map(move |row| {
        let row = Row { columns: &batch.columns, fields, row, environment };
        T::deserialize(row).map_err(|misfit| Error::types(misfit.to_string()))
    })
}

/// A row, or a value of a struct.
#[derive(Clone, Copy)]
struct Row<'a> {
    columns: &'a [ArrayRef],
    fields: &'a [Field],
    row: usize,
    environment: &'a Environment,
}

/// One value of a column.
#[derive(Clone, Copy)]
struct Cell<'a> {
    array: &'a dyn Array,
    ty: &'a Type,
    row: usize,
    environment: &'a Environment,
}

impl<'a> Row<'a> {
    fn cell(self, column: usize) -> Cell<'a> {
        let Self { columns, fields, row, environment } = self;
        Cell { array: &*columns[column], ty: &fields[column].ty, row, environment }
    }

    fn only_cell(self) -> Result<Cell<'a>, Misfit> {
        self.expect_width(1).map(|()| self.cell(0))
    }

    fn expect_width(self, wanted: usize) -> Result<(), Misfit> {
        match self.fields.len() {
            width if width == wanted => Ok(()),
            width => Err(Misfit::custom(format!(
                "there are {width} columns, but the type takes {wanted}"
            ))),
        }
    }

    fn members(self, names: &'static [&'static str]) -> Members<'a> {
        Members { row: self, next: 0, names }
    }
}

/// Defines methods of a row that pass the request on to its only column.
macro_rules! of_the_only_cell {
    ($($request:ident)*) => {$(
        fn $request<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
            self.only_cell()?.$request(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Row<'_> {
    type Error = Misfit;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_map(self.members(&[]))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        visitor.visit_map(self.members(names))
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        width: usize,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        self.expect_width(width)?;
        visitor.visit_seq(self.members(&[]))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        width: usize,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        self.deserialize_tuple(width, visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        self.only_cell()?.deserialize_enum(name, variants, visitor)
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_unit()
    }

    of_the_only_cell! {
        deserialize_bool deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
        deserialize_i128 deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
        deserialize_u128 deserialize_f32 deserialize_f64 deserialize_char deserialize_str
        deserialize_string deserialize_bytes deserialize_byte_buf deserialize_option deserialize_seq
    }

    forward_to_deserialize_any! { unit_struct map identifier ignored_any }
}

/// The columns of a row in turn.
struct Members<'a> {
    row: Row<'a>,
    next: usize,
    /// The field names of the Rust struct. As in SQL, a column matches one in any case.
    names: &'static [&'static str],
}

impl<'de> de::MapAccess<'de> for Members<'_> {
    type Error = Misfit;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Misfit> {
        let Some(Field { name, .. }) = self.row.fields.get(self.next) else { return Ok(None) };
        let is_exact = self.names.contains(&name.as_str());
        let alike = self.names.iter().find(|own| !is_exact && same_name(own, name));
        seed.deserialize(StrDeserializer::new(alike.map_or(name, |own| own))).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Misfit> {
        let Field { name, ty } = &self.row.fields[self.next];
        let cell = self.row.cell(self.next);
        self.next += 1;
        seed.deserialize(cell)
            .map_err(|misfit| Misfit::custom(format!("`{name}` ({ty}): {misfit}")))
    }
}

impl<'de> de::SeqAccess<'de> for Members<'_> {
    type Error = Misfit;

    fn next_element_seed<V: DeserializeSeed<'de>>(
        &mut self,
        seed: V,
    ) -> Result<Option<V::Value>, Misfit> {
        let is_left = self.next < self.row.fields.len();
        is_left.then(|| de::MapAccess::next_value_seed(self, seed)).transpose()
    }
}

impl<'a> Cell<'a> {
    fn is_null(self) -> bool {
        self.array.is_null(self.row)
    }

    fn get<T: Element<'a>>(self) -> T {
        T::read(T::reader(self.array), self.row)
    }

    fn holds(self, ty: &Type) -> bool {
        self.ty == ty && !self.is_null()
    }

    /// Whether the value is a decimal or a 128-bit integer. Such a number is read as a float by way
    /// of its text, which rounds only once.
    fn is_wide_number(self) -> bool {
        self.ty.is_numeric() && self.ty.physical() == Physical::I128 && !self.is_null()
    }

    /// The value as CAST writes it, except that timestamps follow RFC 3339.
    fn text(self) -> String {
        let mut text = String::new();
        format(self.array, self.ty, self.row, self.environment, &mut text);
        if matches!(self.ty, Type::Timestamp | Type::TimestampTz) {
            text = text.replacen(' ', "T", 1);
        }
        // RFC 3339 wants `+02:00` where CAST writes `+02`.
        let has_whole_hours = text.bytes().nth_back(2).is_some_and(|sign| b"+-".contains(&sign));
        if *self.ty == Type::TimestampTz && has_whole_hours { text + ":00" } else { text }
    }

    fn as_row(self) -> Option<Row<'a>> {
        let Type::Struct(fields) = self.ty else { return None };
        if self.is_null() {
            return None;
        }
        let Self { row, environment, .. } = self;
        Some(Row { columns: self.array.as_struct().columns(), fields, row, environment })
    }

    /// The elements of a list or, for a `half` of 0 or 1, the keys or the values of a map.
    fn elements(self, ty: &'a Type, half: Option<usize>) -> impl Iterator<Item = Self> {
        let lists = self.array.as_list::<i32>();
        let array = half.map_or(lists.values(), |half| lists.values().as_struct().column(half));
        let rows = lists.offsets()[self.row] as usize..lists.offsets()[self.row + 1] as usize;
        rows.map(move |row| Self { array: &**array, ty, row, ..self })
    }
}

impl<'de> de::IntoDeserializer<'de> for Cell<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = Misfit;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.is_null() {
            let refuse = |_| Misfit::custom("the value is NULL, which takes an Option");
            return visitor.visit_unit::<Misfit>().map_err(refuse);
        }
        if let Some(row) = self.as_row() {
            return row.deserialize_any(visitor);
        }
        match self.ty {
            Type::Boolean => visitor.visit_bool(self.get()),
            Type::Float | Type::Double => visitor.visit_f64(self.get()),
            Type::Varchar | Type::Json => visitor.visit_str(self.get()),
            Type::Blob => visitor.visit_bytes(self.get()),
            Type::List(element) => {
                SeqDeserializer::new(self.elements(element, None)).deserialize_any(visitor)
            }
            Type::Map(key, value) => {
                let entries = self.elements(key, Some(0)).zip(self.elements(value, Some(1)));
                de::value::MapDeserializer::new(entries).deserialize_any(visitor)
            }
            whole if whole.is_integer() && whole.physical() == Physical::I64 => {
                visitor.visit_i64(self.get())
            }
            whole if whole.is_integer() => match self.get::<i128>() {
                value if let Ok(narrow) = value.try_into() => visitor.visit_i64(narrow),
                value if let Ok(narrow) = value.try_into() => visitor.visit_u64(narrow),
                value => visitor.visit_i128(value),
            },
            _ => visitor.visit_string(self.text()),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.is_wide_number() {
            visitor.visit_f64(self.text().parse().map_err(Misfit::custom)?)
        } else {
            self.deserialize_any(visitor)
        }
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.is_wide_number() {
            visitor.visit_f32(self.text().parse().map_err(Misfit::custom)?)
        } else {
            self.deserialize_any(visitor)
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        if self.holds(&Type::Blob) {
            SeqDeserializer::new(self.get::<&[u8]>().iter().copied()).deserialize_any(visitor)
        } else {
            self.deserialize_any(visitor)
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        match self.as_row() {
            Some(row) => row.deserialize_struct(name, names, visitor),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        width: usize,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        match self.as_row() {
            Some(row) => row.deserialize_tuple(width, visitor),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        width: usize,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        self.deserialize_tuple(width, visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Misfit> {
        if self.holds(&Type::Varchar) {
            visitor.visit_enum(StrDeserializer::new(self.get()))
        } else {
            self.deserialize_any(visitor)
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 char str string bytes byte_buf unit unit_struct
        map identifier
    }
}
