//! The values of options, as readers, COPY and SET take them.

use std::sync::Arc;

use arrow::array::{Array, AsArray};
use sqlparser::ast;

use crate::data::{Element, Field, Physical, Type};
use crate::plan::{Expr, Setting, SettingValue};
use crate::sql::binder::{Binder, place, place_of};
use crate::{Error, Result};

/// The options whose values are the names of types.
const TYPE_OPTIONS: &[&str] =
    &["auto_type_candidates", "column_types", "columns", "dtypes", "hive_types", "types"];

/// The one option whose value may be a fraction. It is passed on as text.
const FRACTION_OPTION: &str = "field_appearance_threshold";

impl Binder<'_> {
    pub(in crate::sql::binder) fn setting(
        &mut self,
        name: &ast::Ident,
        written: &ast::Expr,
    ) -> Result<Setting> {
        let span = place_of(name);
        let name = name.value.to_ascii_lowercase();
        let value = if name == FRACTION_OPTION {
            let number = self.expr(written)?;
            self.setting_of(&number.cast(&Type::Varchar)).map_err(|error| error.at(span))?
        } else {
            self.option_value(written)?
        };
        let value = if TYPE_OPTIONS.contains(&name.as_str()) {
            as_types(value, |text| self.type_named(text)).map_err(|error| error.at(span))?
        } else {
            value
        };
        Ok(Setting { name, value, span })
    }

    pub(in crate::sql::binder) fn option_value(
        &mut self,
        written: &ast::Expr,
    ) -> Result<SettingValue> {
        match written {
            ast::Expr::Identifier(word) if self.macro_parameter(word).is_none() => {
                Ok(SettingValue::Text(word.value.clone()))
            }
            other => self
                .expr(other)
                .and_then(|expr| self.setting_of(&expr))
                .map_err(|error| error.at(place(other))),
        }
    }

    pub(in crate::sql::binder) fn setting_of(&self, expr: &Expr) -> Result<SettingValue> {
        let value = self.constant(expr, "an option")?;
        option_value(&value.array, &expr.ty, 0)
            .ok_or_else(|| Error::types(format!("`{expr}` cannot be the value of an option")))
    }
}

fn option_value(array: &dyn Array, ty: &Type, row: usize) -> Option<SettingValue> {
    match ty {
        _ if array.is_null(row) => None,
        Type::Boolean => bool::at(array, row).map(SettingValue::Boolean),
        Type::Varchar => <&str>::at(array, row).map(|text| SettingValue::Text(text.to_owned())),
        Type::List(element) => {
            let items = array.as_list::<i32>().value(row);
            (0..items.len())
                .map(|item| option_value(&items, element, item))
                .collect::<Option<_>>()
                .map(SettingValue::List)
        }
        Type::Map(key, value) if **key == Type::Varchar => {
            let entries = array.as_list::<i32>().value(row);
            let [keys, values] = entries.as_struct().columns() else { return None };
            let entry =
                |at| Some((<&str>::at(keys, at)?.to_owned(), option_value(values, value, at)?));
            (0..entries.len()).map(entry).collect::<Option<_>>().map(SettingValue::Struct)
        }
        Type::Struct(fields) => {
            let member = |(field, values): (&Field, &Arc<dyn Array>)| {
                Some((field.name.clone(), option_value(values, &field.ty, row)?))
            };
            fields
                .iter()
                .zip(array.as_struct().columns())
                .map(member)
                .collect::<Option<_>>()
                .map(SettingValue::Struct)
        }
        _ if ty.is_integer() && ty.physical() == Physical::I64 => {
            i64::at(array, row).map(SettingValue::Integer)
        }
        _ => None,
    }
}

/// Reads the names of types in `{'zip': 'VARCHAR'}` or `['VARCHAR', 'DATE']`.
fn as_types(
    value: SettingValue,
    type_named: impl Fn(&str) -> Result<Type>,
) -> Result<SettingValue> {
    let malformed = || Error::types("types are given as {'name': 'TYPE', …} or ['TYPE', …]");
    let entries = match value {
        SettingValue::Struct(entries) => entries,
        SettingValue::List(items) => items.into_iter().map(|item| (String::new(), item)).collect(),
        _ => return Err(malformed()),
    };
    let field = |(name, value)| match value {
        SettingValue::Text(text) => Ok(Field::new(name, type_named(&text)?)),
        _ => Err(malformed()),
    };
    entries.into_iter().map(field).collect::<Result<_>>().map(SettingValue::Types)
}
