//! Writing a timestamp in a format.

use super::{Field, Format, Piece, shortened};
use crate::data::MICROS_PER_SECOND;
use crate::functions::calendar::display::write_offset;
use crate::functions::calendar::{
    Civil, MICROS_PER_HOUR, MICROS_PER_MINUTE, MONTH_NAMES, Tz, WEEKDAY_NAMES, is_finite_timestamp,
    iso_week, iso_weekday, local_date_and_time, write_padded, write_timestamp,
};

impl Format {
    /// Appends a TIMESTAMP, or with a `zone` a TIMESTAMPTZ.
    pub fn write(&self, timestamp: i64, zone: Option<Tz>, out: &mut String) {
        if !is_finite_timestamp(timestamp) {
            return write_timestamp(timestamp, out);
        }
        let offset = zone.map_or(0, |zone| zone.utc_offset(timestamp));
        let (date, time) = local_date_and_time(timestamp, offset);
        let civil = Civil::of(date);
        for piece in &self.pieces {
            match *piece {
                Piece::Literal(c) => out.push(c),
                Piece::Number { field, is_padded } => {
                    let value = field.value(date, civil, time);
                    let width = if is_padded && value >= 0 { field.width() } else { 0 };
                    write_padded(value, width, out);
                }
                Piece::Fraction { digits } => {
                    let nanos = time % MICROS_PER_SECOND * 1_000;
                    write_padded(nanos, 9, out);
                    out.truncate(out.len() - (9 - digits));
                }
                Piece::MonthName { is_short } => {
                    out.push_str(shortened(MONTH_NAMES[civil.month as usize - 1], is_short));
                }
                Piece::WeekdayName { is_short } => {
                    let name = WEEKDAY_NAMES[iso_weekday(date) as usize - 1];
                    out.push_str(shortened(name, is_short));
                }
                Piece::AmPm => out.push_str(if time < 12 * MICROS_PER_HOUR { "AM" } else { "PM" }),
                Piece::UtcOffset => write_offset(offset, out),
                Piece::ZoneName => out.push_str(zone.map_or("", Tz::name)),
            }
        }
    }
}

impl Field {
    fn value(self, date: i64, civil: Civil, time: i64) -> i64 {
        match self {
            Self::Year => civil.year,
            Self::YearOfCentury => civil.year.abs() % 100,
            Self::IsoYear => iso_week(date).year,
            Self::Month => civil.month.into(),
            Self::Day => civil.day.into(),
            Self::DayOfYear => civil.ordinal(),
            Self::IsoWeek => iso_week(date).week,
            Self::SundayWeek => (civil.ordinal() + 6 - iso_weekday(date) % 7) / 7,
            Self::MondayWeek => (civil.ordinal() + 7 - iso_weekday(date)) / 7,
            Self::Weekday => iso_weekday(date) % 7,
            Self::IsoWeekday => iso_weekday(date),
            Self::Hour => time / MICROS_PER_HOUR,
            Self::Hour12 => (time / MICROS_PER_HOUR + 11) % 12 + 1,
            Self::Minute => time / MICROS_PER_MINUTE % 60,
            Self::Second => time / MICROS_PER_SECOND % 60,
        }
    }
}
