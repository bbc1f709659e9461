//! The options that say what type the values of JSON get, and how their strings are read.

use super::shape::MapThreshold;
use crate::data::{MICROS_PER_DAY, Type};
use crate::functions::calendar::{Format, date_of, shifted};
use crate::io::csv::formatted;
use crate::io::field::{self, Parse};

#[derive(Clone)]
pub(super) struct Inference {
    pub map_threshold: MapThreshold,
    /// Objects are maps if their average key is in a smaller share of them than this.
    pub least_appearance: Option<f64>,
    /// Values at this depth are JSON. A record is at depth 0.
    pub maximum_depth: usize,
    /// Each of these two takes the place of ISO 8601.
    pub date_format: Option<Format>,
    pub timestamp_format: Option<Format>,
    /// Whether `"42"` is an integer.
    pub converts_strings_to_integers: bool,
    /// Whether `id` and `ID` are one key.
    pub ignores_case_of_keys: bool,
}

/// What holds where no option is given.
pub(super) static USUAL_INFERENCE: Inference = Inference {
    map_threshold: MapThreshold::Unset,
    least_appearance: None,
    maximum_depth: usize::MAX,
    date_format: None,
    timestamp_format: None,
    converts_strings_to_integers: false,
    ignores_case_of_keys: false,
};

impl Inference {
    pub fn most_struct_fields(&self) -> usize {
        self.map_threshold.most_struct_fields()
    }

    pub fn allows_maps(&self) -> bool {
        match self.map_threshold {
            MapThreshold::Unset => self.least_appearance.is_some(),
            MapThreshold::Never => false,
            MapThreshold::Keys(_) => true,
        }
    }

    pub fn has_formats(&self) -> bool {
        self.date_format.is_some() || self.timestamp_format.is_some()
    }

    /// The integer that a string has, if strings are converted. `007` is a code, and no integer.
    pub fn integer_in(&self, text: &str) -> Option<i64> {
        let integer = self.converts_strings_to_integers.then(|| text.parse::<i64>().ok())??;
        (itoa::Buffer::new().format(integer) == text).then_some(integer)
    }

    /// The day that `dateformat` reads.
    pub fn formatted_date(&self, text: &str) -> Option<i64> {
        formatted(&self.date_format, text).map(|(micros, _)| date_of(micros))
    }

    /// The microseconds that `timestampformat` reads, which are in UTC if it has a zone.
    pub fn formatted_timestamp(&self, text: &str) -> Option<i64> {
        let (micros, offset) = formatted(&self.timestamp_format, text)?;
        shifted(micros, -offset.unwrap_or(0))
    }

    /// The type of what `timestampformat` reads.
    pub fn formatted_timestamp_type(&self) -> Option<Type> {
        let has_zone = self.timestamp_format.as_ref()?.has_zone();
        Some(if has_zone { Type::TimestampTz } else { Type::Timestamp })
    }

    /// A value of a column that was inferred as TIMESTAMP, which may have dates too.
    pub fn timestamp_or_date(&self, text: &str) -> Option<i64> {
        let timestamp = match self.formatted_timestamp_type() {
            Some(Type::Timestamp) => self.formatted_timestamp(text),
            Some(_) => None,
            None => field::Timestamp::fully(text),
        };
        let day = || match self.date_format {
            Some(_) => self.formatted_date(text),
            None => field::Date::fully(text),
        };
        timestamp.or_else(|| day()?.checked_mul(MICROS_PER_DAY))
    }
}
