//! The ways in which a whole column can be read, and the options that rule some out.

use super::spelling::{
    DateOrder, DecimalMark, grouped_double, grouped_integer, spelled_date, spelled_timestamp,
};
use crate::Result;
use crate::data::Type;
use crate::functions::calendar::{Format, date_of, shifted};
use crate::io::field::{self, Parse};
use crate::plan::Setting;

const FIRST_DAY_OF_1000: i64 = -354_285;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reading {
    /// By `dateformat` and by `timestampformat`.
    FormattedDate,
    FormattedTimestamp,
    Boolean,
    Integer,
    Double,
    GroupedInteger(DecimalMark),
    GroupedDouble(DecimalMark),
    Date,
    Time,
    Timestamp,
    Instant,
    SpelledDate(DateOrder),
    SpelledTimestamp(DateOrder),
    Text,
}

/// The options that say how values are spelled.
#[derive(Clone, Debug, Default)]
pub(super) struct Spellings {
    pub decimal_mark: Option<DecimalMark>,
    pub grouper: Option<char>,
    pub date_format: Option<Format>,
    pub timestamp_format: Option<Format>,
    /// How those two order day and month, where they have both as numbers before the year.
    date_order: Option<DateOrder>,
    timestamp_order: Option<DateOrder>,
}

fn order_in(format: &str) -> Option<DateOrder> {
    let format = format.replace("%-", "%");
    let (day, month) = (format.find("%d")?, format.find("%m")?);
    let year = format.to_ascii_lowercase().find("%y").unwrap_or(format.len());
    (year > day).then_some(if day < month { DateOrder::DayFirst } else { DateOrder::MonthFirst })
}

/// What `format` reads in `text`, unless its `%Y` has taken `24` for a year of antiquity.
fn formatted(format: &Option<Format>, text: &str) -> Option<(i64, Option<i32>)> {
    let has_four_digits = || text.split(|c: char| !c.is_ascii_digit()).any(|run| run.len() >= 4);
    let read = format.as_ref()?.read(text);
    read.filter(|(time, _)| date_of(*time) >= FIRST_DAY_OF_1000 || has_four_digits())
}

impl Spellings {
    /// Takes `option` if it is one of these.
    pub fn take(&mut self, option: &Setting) -> Result<bool> {
        let format = || Format::new(option.text()?).map_err(|error| error.at(option.span));
        match option.name.as_str() {
            "decimal_separator" => {
                self.decimal_mark = Some(match option.text()? {
                    "." => DecimalMark::Point,
                    "," => DecimalMark::Comma,
                    _ => return Err(option.must_be("'.' or ','")),
                });
            }
            "thousands" => {
                let grouper = option
                    .text()?
                    .parse::<char>()
                    .ok()
                    .filter(|c| !c.is_alphanumeric() && *c != '-');
                self.grouper =
                    Some(grouper.ok_or_else(|| option.must_be("one character, such as ','"))?);
            }
            "dateformat" | "date_format" => {
                (self.date_format, self.date_order) = (Some(format()?), order_in(option.text()?));
            }
            "timestampformat" | "timestamp_format" => {
                self.timestamp_format = Some(format()?);
                self.timestamp_order = order_in(option.text()?);
            }
            _ => return Ok(false),
        }
        match (self.decimal_mark, self.grouper) {
            (Some(DecimalMark::Point), Some('.')) | (Some(DecimalMark::Comma), Some(',')) => {
                Err(option.must_be("unlike the other of decimal_separator and thousands"))
            }
            _ => Ok(true),
        }
    }

    /// Whether `reading` has day and month the other way round than a format that was given.
    pub fn contradicts(&self, reading: Reading) -> bool {
        let (own, given) = match reading {
            Reading::SpelledDate(own) => (own, self.date_order.or(self.timestamp_order)),
            Reading::SpelledTimestamp(own) => (own, self.timestamp_order.or(self.date_order)),
            _ => return false,
        };
        own != DateOrder::Either && given.is_some_and(|given| given != own)
    }

    /// The decimal mark, if an option gives or implies it.
    pub fn mark(&self) -> Option<DecimalMark> {
        self.decimal_mark.or(self
            .grouper
            .map(|grouper| if grouper == '.' { DecimalMark::Comma } else { DecimalMark::Point }))
    }
}

/// A value that is not text, as its array holds it. A boolean is 0 or 1.
#[derive(Clone, Copy)]
pub(super) enum Value {
    Whole(i64),
    Real(f64),
}

impl Value {
    pub fn whole(self) -> Option<i64> {
        if let Self::Whole(value) = self { Some(value) } else { None }
    }

    pub fn real(self) -> Option<f64> {
        if let Self::Real(value) = self { Some(value) } else { None }
    }
}

impl Reading {
    /// All but text, narrowest first. What the user asked for comes before all.
    pub const ALL: [Self; 19] = {
        use DateOrder::*;
        use DecimalMark::*;
        use Reading::*;
        [
            FormattedDate,
            FormattedTimestamp,
            Boolean,
            Integer,
            Double,
            GroupedInteger(Point),
            GroupedDouble(Point),
            GroupedInteger(Comma),
            GroupedDouble(Comma),
            Date,
            Time,
            Timestamp,
            Instant,
            SpelledDate(Either),
            SpelledDate(DayFirst),
            SpelledDate(MonthFirst),
            SpelledTimestamp(Either),
            SpelledTimestamp(DayFirst),
            SpelledTimestamp(MonthFirst),
        ]
    };

    /// What it assumes that another file might have the other way.
    pub fn convention(self) -> Option<&'static str> {
        use DateOrder::{DayFirst, MonthFirst};
        use DecimalMark::{Comma, Point};
        Some(match self {
            Self::SpelledDate(DayFirst) | Self::SpelledTimestamp(DayFirst) => "the day first",
            Self::SpelledDate(MonthFirst) | Self::SpelledTimestamp(MonthFirst) => "the month first",
            Self::Double | Self::GroupedInteger(Point) | Self::GroupedDouble(Point) => {
                "numbers as in 1,234.5"
            }
            Self::GroupedInteger(Comma) | Self::GroupedDouble(Comma) => "numbers as in 1.234,5",
            _ => return None,
        })
    }

    pub fn ty(self, spellings: &Spellings) -> Type {
        match self {
            Self::Boolean => Type::Boolean,
            Self::Integer | Self::GroupedInteger(_) => Type::BigInt,
            Self::Double | Self::GroupedDouble(_) => Type::Double,
            Self::Date | Self::FormattedDate | Self::SpelledDate(_) => Type::Date,
            Self::Time => Type::Time,
            Self::FormattedTimestamp
                if spellings.timestamp_format.as_ref().is_some_and(Format::has_zone) =>
            {
                Type::TimestampTz
            }
            Self::Timestamp | Self::FormattedTimestamp | Self::SpelledTimestamp(_) => {
                Type::Timestamp
            }
            Self::Instant => Type::TimestampTz,
            Self::Text => Type::Varchar,
        }
    }

    /// The value of `text`, which has no space around it, if it fits this reading and the options.
    pub fn value(self, text: &str, spellings: &Spellings) -> Option<Value> {
        let is_marked_by = |mark| spellings.mark().is_none_or(|given| given == mark);
        let whole = match self {
            Self::Boolean => field::Boolean::fully(text).map(i64::from),
            Self::Double if is_marked_by(DecimalMark::Point) => {
                return field::Double::fully(text).map(Value::Real);
            }
            Self::GroupedDouble(mark) if is_marked_by(mark) => {
                return grouped_double(text, mark, spellings.grouper).map(Value::Real);
            }
            Self::GroupedInteger(mark) if is_marked_by(mark) => {
                grouped_integer(text, mark, spellings.grouper)
            }
            Self::Integer => field::Integer::fully(text),
            Self::Date => field::Date::fully(text),
            Self::Time => field::Time::fully(text),
            Self::Timestamp => field::Timestamp::fully(text),
            Self::Instant => field::Instant::fully(text),
            Self::FormattedDate => Some(date_of(formatted(&spellings.date_format, text)?.0)),
            Self::FormattedTimestamp => formatted(&spellings.timestamp_format, text)
                .and_then(|(reading, offset)| shifted(reading, -offset.unwrap_or(0))),
            Self::SpelledDate(order) => spelled_date(text, order),
            Self::SpelledTimestamp(order) => spelled_timestamp(text, order),
            _ => None,
        };
        whole.map(Value::Whole)
    }
}
