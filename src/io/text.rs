//! Results and names as text, for front ends that draw their own tables and messages.
//!
//! ```
//! use sipql::arrow::array::{Array, ArrayRef, Date32Array};
//! use sipql::arrow::datatypes::{DataType, Field};
//! use std::sync::Arc;
//!
//! let field = Field::new("day", DataType::Date32, true);
//! let days: ArrayRef = Arc::new(Date32Array::from(vec![Some(1), None]));
//! assert_eq!(sipql::text::type_name(&field)?, "DATE");
//! let spelled = sipql::text::spell_column(&field, &days)?;
//! assert_eq!(Vec::from_iter(&spelled), [Some("1970-01-02"), None]);
//! # Ok::<(), sipql::Error>(())
//! ```

use arrow::array::{ArrayRef, AsArray, StringViewArray};
use arrow::datatypes::{self, DataType};
use bytesize::ByteSize;

use super::arrow::children;
use crate::data::interchange::{import_array, import_type};
use crate::data::{Field, Type};
pub use crate::error::{closest, printable};
use crate::functions::Environment;
use crate::functions::calendar::Tz;
use crate::functions::cast::{OnFailure, cast};
pub use crate::redaction::holds_secret;
pub use crate::storage::terminal::Escaping;
use crate::{Error, Result};

/// The name of the SQL type of `field`, such as `DECIMAL(9,2)` or `VARCHAR[]`.
pub fn type_name(field: &datatypes::Field) -> Result<String> {
    Ok(import_type(field)?.to_string())
}

/// The values of `array`, a column of `field`, as a cast to VARCHAR spells them. NULLs stay NULL.
pub fn spell_column(field: &datatypes::Field, array: &ArrayRef) -> Result<StringViewArray> {
    let column = OutputColumn::of(field)?;
    let values = column.import(array)?;
    let text = cast(&values, &column.ty, &Type::Varchar, OnFailure::Error, &column.environment)?;
    Ok(text.as_string_view().clone())
}

/// `path` with the home folder in the place of the `~` of a leading `~/`, as SQL reads it.
pub fn expand_home(path: &str) -> String {
    let expanded = |rest| Some(format!("{}/{rest}", std::env::home_dir()?.to_str()?));
    path.strip_prefix("~/").and_then(expanded).unwrap_or_else(|| path.to_owned())
}

/// What it takes to spell the values of an Arrow field.
pub(super) struct OutputColumn {
    pub name: String,
    pub ty: Type,
    /// Has the time zone of the Arrow type.
    pub environment: Environment,
    data_type: DataType,
}

impl OutputColumn {
    pub fn of(field: &datatypes::Field) -> Result<Self> {
        let name = field.name().clone();
        let data_type = field.data_type().clone();
        let zone = zone_name(&data_type).and_then(parse_zone).unwrap_or(Tz::UTC);
        Ok(Self {
            name,
            ty: import_type(field)?,
            environment: Environment::starting_now(zone),
            data_type,
        })
    }

    /// For arrays that are already the engine's own.
    pub fn stored(field: &Field, environment: Environment) -> Self {
        let Field { name, ty } = field.clone();
        Self { name, data_type: ty.storage(), ty, environment }
    }

    pub fn import(&self, array: &ArrayRef) -> Result<ArrayRef> {
        let Self { name, ty, data_type, .. } = self;
        if !array.data_type().equals_datatype(data_type) {
            let found = array.data_type();
            return Err(Error::types(format!(
                "column `{name}` should be {data_type}, not {found}"
            )));
        }
        import_array(array, ty)
    }
}

/// The first time zone in a type.
fn zone_name(data_type: &DataType) -> Option<&str> {
    match data_type {
        DataType::Timestamp(_, zone) => zone.as_deref().filter(|name| !name.is_empty()),
        DataType::Dictionary(_, values) => zone_name(values),
        nested => children(nested).into_iter().find_map(|c| zone_name(c.data_type())),
    }
}

/// A zone by its name, or by an offset of whole hours such as `+02:00`.
fn parse_zone(name: &str) -> Option<Tz> {
    Tz::named(name).or_else(|| Tz::hours_east(name.strip_suffix(":00")?.parse().ok()?))
}

/// The bytes in a size above zero, such as `512MB` or `1.5GiB`.
/// KB is 1,000 bytes, and KiB is 1,024.
pub fn byte_count(text: &str) -> Option<usize> {
    let size: ByteSize = text.parse().ok()?;
    Some(usize::try_from(size.as_u64()).unwrap_or(usize::MAX)).filter(|bytes| *bytes > 0)
}
