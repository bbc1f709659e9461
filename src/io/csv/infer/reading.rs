//! The ways in which a whole column can be read, and the options that say how values are spelled.

use super::moment::{DateOrder, Moment, Zone, time_of_day};
use super::number::{DecimalMark, Figure, Unit};
use crate::Result;
use crate::data::{Foreign, NANOS_PER_MICRO, Type};
use crate::functions::calendar::{Format, date_of, shifted};
use crate::io::field::{self, Parse};
use crate::plan::Setting;

const FIRST_DAY_OF_1000: i64 = -354_285;

/// A checkpoint keeps the `Debug` form of each, so none may be renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::io::csv) enum Reading {
    Text,
    /// These have the spelling that programs write, and a fast parser.
    Boolean,
    Integer,
    Double,
    Date,
    Time,
    Timestamp,
    Instant,
    /// By `dateformat` and by `timestampformat`.
    FormattedDate,
    FormattedTimestamp,
    /// `t` and `f`.
    BooleanLetter,
    GroupedInteger(DecimalMark),
    GroupedDouble(DecimalMark),
    Amount(DecimalMark, Unit),
    SpelledTime,
    NanoTime,
    SpelledDate(DateOrder),
    SpelledTimestamp(DateOrder),
    SpelledInstant(DateOrder),
    NanoTimestamp(DateOrder),
    NanoInstant(DateOrder),
}

/// The options that say how values are spelled.
#[derive(Clone, Debug, Default)]
pub(in crate::io::csv) struct Spellings {
    pub decimal_mark: Option<DecimalMark>,
    pub grouper: Option<char>,
    pub date_format: Option<Format>,
    pub timestamp_format: Option<Format>,
    /// How those two order day and month, where they have both as numbers.
    date_order: Option<DateOrder>,
    timestamp_order: Option<DateOrder>,
    /// Whether either has `%y`, which says how to read a year of two digits.
    pub gives_the_century: bool,
}

fn order_in(format: &str) -> Option<DateOrder> {
    let format = format.replace("%-", "%");
    let day = format.find("%d")?;
    let month = format.find("%m")?;
    let precedes_day = |year: &str| format.find(year).is_some_and(|year| year < day);
    match () {
        () if precedes_day("%Y") => None,
        () if precedes_day("%y") => Some(DateOrder::YearFirst),
        () if day < month => Some(DateOrder::DayFirst),
        () => Some(DateOrder::MonthFirst),
    }
}

/// What `format` reads in `text`, unless its `%Y` has taken `24` for a year of antiquity.
pub(in crate::io) fn formatted(format: &Option<Format>, text: &str) -> Option<(i64, Option<i32>)> {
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
                let grouper = option.text()?.parse::<char>().ok();
                let grouper = grouper.filter(|c| !c.is_alphanumeric() && *c != '-');
                self.grouper =
                    Some(grouper.ok_or_else(|| option.must_be("one character, such as ','"))?);
            }
            "dateformat" | "date_format" => {
                self.date_format = Some(format()?);
                self.date_order = order_in(option.text()?);
                self.gives_the_century |= option.text()?.contains("%y");
            }
            "timestampformat" | "timestamp_format" => {
                self.timestamp_format = Some(format()?);
                self.timestamp_order = order_in(option.text()?);
                self.gives_the_century |= option.text()?.contains("%y");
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

    /// These options, with the decimal mark and the order of `reading` where they give none.
    pub fn settled_by(&self, reading: Reading) -> Self {
        Self {
            decimal_mark: self.mark().or(reading.mark()),
            date_order: self.order(false).or(reading.order()),
            timestamp_order: self.order(true).or(reading.order()),
            ..self.clone()
        }
    }

    pub fn are_given(&self) -> bool {
        self.mark().is_some() || self.date_format.is_some() || self.timestamp_format.is_some()
    }

    /// The order of day and month, if a format gives it. Each format speaks for the other's columns
    /// too, since a file does not mix orders.
    pub fn order(&self, has_clock: bool) -> Option<DateOrder> {
        match has_clock {
            true => self.timestamp_order.or(self.date_order),
            false => self.date_order.or(self.timestamp_order),
        }
    }

    /// The decimal mark, if an option gives or implies it.
    pub fn mark(&self) -> Option<DecimalMark> {
        let implied =
            |grouper| if grouper == '.' { DecimalMark::Comma } else { DecimalMark::Point };
        self.decimal_mark.or(self.grouper.map(implied))
    }
}

/// A value that is not text, as its array holds it.
#[derive(Clone, Copy)]
pub(in crate::io::csv) enum Value {
    Boolean(bool),
    Whole(i64),
    Real(f64),
    Nanos(i128),
}

impl Reading {
    /// The one whose `Debug` form is `name`.
    pub fn named(name: &str) -> Option<Self> {
        use Reading::*;
        let plain = [Text, Boolean, Integer, Double, Date, Time, Timestamp, Instant];
        let others = [FormattedDate, FormattedTimestamp, BooleanLetter, SpelledTime, NanoTime];
        let numbers = [DecimalMark::Point, DecimalMark::Comma].into_iter().flat_map(|mark| {
            let amounts = Unit::all().map(move |unit| Amount(mark, unit));
            amounts.chain([GroupedInteger(mark), GroupedDouble(mark)])
        });
        let moments = [SpelledDate, SpelledTimestamp, SpelledInstant, NanoTimestamp, NanoInstant];
        let moments = moments.into_iter().flat_map(|reading| DateOrder::ALL.map(reading));
        let mut all = plain.into_iter().chain(others).chain(numbers).chain(moments);
        all.find(|reading| format!("{reading:?}") == name)
    }

    fn mark(self) -> Option<DecimalMark> {
        match self {
            Self::Double => Some(DecimalMark::Point),
            Self::GroupedInteger(mark) | Self::GroupedDouble(mark) | Self::Amount(mark, _) => {
                Some(mark)
            }
            _ => None,
        }
    }

    fn order(self) -> Option<DateOrder> {
        use Reading::*;
        match self {
            SpelledDate(order)
            | SpelledTimestamp(order)
            | SpelledInstant(order)
            | NanoTimestamp(order)
            | NanoInstant(order) => Some(order).filter(|order| *order != DateOrder::Either),
            _ => None,
        }
    }

    pub fn unit(self) -> Option<Unit> {
        if let Self::Amount(_, unit) = self { Some(unit) } else { None }
    }

    /// Whether it takes a side on what `1.250` or `03/04/2024` means.
    pub fn has_a_convention(self) -> bool {
        self.mark().is_some() || self.order().is_some()
    }

    pub fn contradicts(self, other: Self) -> bool {
        self.mark().zip(other.mark()).is_some_and(|(own, other)| own != other)
            || self.order().zip(other.order()).is_some_and(|(own, other)| own != other)
    }

    /// Whether its values are shown otherwise than they were written.
    pub fn respells(self) -> bool {
        use Reading::*;
        !matches!(self, Text | Boolean | Integer | Double | Date | Time | Timestamp | Instant)
            && !matches!(self, NanoTime | NanoTimestamp(_) | NanoInstant(_))
    }

    pub fn ty(self, spellings: &Spellings) -> Type {
        let format_has_zone = || spellings.timestamp_format.as_ref().is_some_and(Format::has_zone);
        match self {
            Self::Text => Type::Varchar,
            Self::Boolean | Self::BooleanLetter => Type::Boolean,
            Self::Integer | Self::GroupedInteger(_) => Type::BigInt,
            Self::Double | Self::GroupedDouble(_) | Self::Amount(..) => Type::Double,
            Self::Date | Self::FormattedDate | Self::SpelledDate(_) => Type::Date,
            Self::Time | Self::SpelledTime => Type::Time,
            Self::FormattedTimestamp if format_has_zone() => Type::TimestampTz,
            Self::Timestamp | Self::FormattedTimestamp | Self::SpelledTimestamp(_) => {
                Type::Timestamp
            }
            Self::Instant | Self::SpelledInstant(_) => Type::TimestampTz,
            Self::NanoTime => Type::Foreign(Foreign::TimeNs),
            Self::NanoTimestamp(_) => Type::Foreign(Foreign::TimestampNs),
            Self::NanoInstant(_) => Type::Foreign(Foreign::TimestampTzNs),
        }
    }

    /// A number of this reading as a program writes it. Other readings leave `text` as it is.
    pub fn plain_number(self, text: &str, spellings: &Spellings) -> Option<String> {
        let (mark, unit) = match self {
            Self::GroupedInteger(mark) | Self::GroupedDouble(mark) => (mark, None),
            Self::Amount(mark, unit) => (mark, Some(unit)),
            _ if let Some(mark) = spellings.mark() => (mark, None),
            _ => return Some(text.to_owned()),
        };
        if !text.contains(|c: char| c.is_ascii_digit()) && field::Double::fully(text).is_some() {
            return Some(text.to_owned());
        }
        let figure = Figure::parse(text).filter(|figure| figure.unit == unit || text == "0")?;
        figure.plain(mark, spellings.grouper)
    }

    /// The value of `text`, which has no space around it, if it fits this reading.
    pub fn value(self, text: &str, spellings: &Spellings) -> Option<Value> {
        let number = || self.plain_number(text, spellings);
        let moment = |order: DateOrder, has_offset: bool| {
            let moment = Moment::parse(text)?;
            let fits = moment.zone != Zone::Unknown
                && (moment.zone != Zone::None) == has_offset
                && (spellings.gives_the_century || !moment.is_of_either_century(order));
            fits.then_some(moment)
        };
        let nanos = |order: DateOrder, has_offset: bool| moment(order, has_offset)?.nanos(order);
        // Arrow has 64 bits for them.
        let stored = |nanos: i128| i64::try_from(nanos).ok().map(|_| Value::Nanos(nanos));
        let whole = match self {
            Self::Text => None,
            Self::Boolean => return field::Boolean::fully(text).map(Value::Boolean),
            Self::BooleanLetter => {
                return matches!(text, "t" | "f").then_some(Value::Boolean(text == "t"));
            }
            Self::Double => return field::Double::fully(text).map(Value::Real),
            Self::GroupedDouble(_) | Self::Amount(..) => {
                return field::Double::fully(&number()?).map(Value::Real);
            }
            Self::NanoTime => return stored(time_of_day(text)?.into()),
            Self::NanoTimestamp(order) => return stored(nanos(order, false)?),
            Self::NanoInstant(order) => return stored(nanos(order, true)?),
            Self::Integer => field::Integer::fully(text),
            Self::GroupedInteger(_) => field::Integer::fully(&number()?),
            Self::Date => field::Date::fully(text),
            Self::Time => field::Time::fully(text),
            Self::Timestamp => field::Timestamp::fully(text),
            Self::Instant => field::Instant::fully(text),
            Self::FormattedDate => Some(date_of(formatted(&spellings.date_format, text)?.0)),
            Self::FormattedTimestamp => {
                let (reading, offset) = formatted(&spellings.timestamp_format, text)?;
                shifted(reading, -offset.unwrap_or(0))
            }
            Self::SpelledTime => exact_micros(time_of_day(text)?.into()),
            Self::SpelledDate(order) => {
                moment(order, false).filter(|moment| moment.clock.is_none())?.day(order)
            }
            Self::SpelledTimestamp(order) => exact_micros(nanos(order, false)?),
            Self::SpelledInstant(order) => exact_micros(nanos(order, true)?),
        };
        whole.map(Value::Whole)
    }
}

fn exact_micros(nanos: i128) -> Option<i64> {
    let micro = i128::from(NANOS_PER_MICRO);
    (nanos % micro == 0).then(|| i64::try_from(nanos / micro).ok())?
}
