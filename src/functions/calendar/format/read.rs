//! Reading a timestamp in a format. Fields that the format leaves out are those of 1900-01-01.

use super::{Field, Format, Piece, shortened};
use crate::data::MICROS_PER_SECOND;
use crate::functions::calendar::parse::named_date;
use crate::functions::calendar::scanner::Scanner;
use crate::functions::calendar::{
    MONTH_NAMES, Tz, WEEKDAY_NAMES, days_from_civil, iso_weekday, iso_year_start, local_offset,
    time_from_clock, timestamp_at, zone_named,
};

const DEFAULT_YEAR: i64 = 1900;

/// A two-digit year is the one from here on that ends in those digits.
const FIRST_SHORT_YEAR: i64 = 1969;

/// What the text has said so far.
#[derive(Default)]
struct Found {
    year: Option<i64>,
    iso_year: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    day_of_year: Option<i64>,
    iso_week: Option<i64>,
    week: Option<Week>,
    iso_weekday: Option<i64>,
    hour: i64,
    is_pm: Option<bool>,
    minute: i64,
    micros: i64,
    nanos: i64,
    offset: Option<i32>,
    zone: Option<Tz>,
}

/// A week by `%U` or `%W`. Week 1 starts on the year's first `first_weekday`.
#[derive(Clone, Copy)]
struct Week {
    number: i64,
    /// Monday is 1 and Sunday is 7.
    first_weekday: i64,
}

impl Format {
    /// The clock reading as it is written, and its seconds east of UTC if the format has a zone.
    pub fn read(&self, text: &str) -> Option<(i64, Option<i32>)> {
        self.read_finely(text).map(|(reading, _)| reading)
    }

    pub fn has_nanos(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Fraction { digits: 7.. }))
    }

    /// As [`read`](Self::read), with the nanoseconds beyond the whole microseconds.
    pub fn read_finely(&self, text: &str) -> Option<((i64, Option<i32>), i64)> {
        let mut found = Found::default();
        let fits = Scanner::whole(text, |scanner| found.read_all(&self.pieces, scanner)).is_some();
        if !fits {
            // A word such as `infinity` is read in any format.
            let date = named_date(text.trim_ascii())?;
            return Some(((timestamp_at(date, 0)?, None), 0));
        }
        let local = timestamp_at(found.date()?, found.time()?)?;
        let offset = found.offset.or_else(|| found.zone.map(|zone| local_offset(local, zone)));
        Some(((local, offset), found.nanos))
    }
}

impl Found {
    fn read_all(&mut self, pieces: &[Piece], scanner: &mut Scanner) -> Option<()> {
        // A space in the format stands for any run of white space, and the text has been trimmed.
        let mut after_space = true;
        for &piece in pieces {
            let is_space = matches!(piece, Piece::Literal(c) if c.is_ascii_whitespace());
            if is_space {
                let spaces = scanner.take(usize::MAX, u8::is_ascii_whitespace);
                let may_be_missing = after_space || scanner.is_done();
                if spaces.is_empty() && !may_be_missing {
                    return None;
                }
            } else {
                self.read(piece, scanner)?;
            }
            after_space = is_space;
        }
        Some(())
    }

    fn read(&mut self, piece: Piece, scanner: &mut Scanner) -> Option<()> {
        // Reads one of `names`, and gives its number from 1.
        let mut one_of = |names: &[&str], is_short| {
            (1..)
                .zip(names)
                .find_map(|(n, name)| scanner.eat(shortened(name, is_short)).then_some(n))
        };
        match piece {
            Piece::MonthName { is_short } => self.month = Some(one_of(&MONTH_NAMES, is_short)?),
            Piece::WeekdayName { is_short } => {
                self.iso_weekday = Some(one_of(&WEEKDAY_NAMES, is_short)?);
            }
            Piece::AmPm => self.is_pm = Some(one_of(&["AM", "PM"], false)? == 2),
            Piece::Literal(c) => scanner.rest = scanner.rest.strip_prefix(c)?,
            Piece::Number { field, .. } => self.set(field, scanner.number(1..=field.width())?)?,
            Piece::Fraction { digits } => {
                let written = scanner.take(digits, u8::is_ascii_digit);
                if written.is_empty() {
                    return None;
                }
                self.micros += Scanner { rest: written }.fraction();
                let finest = written.bytes().skip(6).chain([b'0'; 3]).take(3);
                self.nanos = finest.fold(0, |nanos, digit| nanos * 10 + i64::from(digit - b'0'));
            }
            Piece::UtcOffset => self.offset = Some(scanner.utc_offset()?),
            Piece::ZoneName => {
                let is_in_name = |c: &u8| c.is_ascii_alphanumeric() || b"/_+-".contains(c);
                self.zone = Some(zone_named(scanner.take(usize::MAX, is_in_name))?);
            }
        }
        Some(())
    }

    fn set(&mut self, field: Field, value: i64) -> Option<()> {
        let within = |least, most| (least..=most).contains(&value).then_some(value);
        match field {
            Field::Year => self.year = Some(value),
            Field::YearOfCentury => {
                self.year = Some(FIRST_SHORT_YEAR + (value - FIRST_SHORT_YEAR).rem_euclid(100));
            }
            Field::IsoYear => self.iso_year = Some(value),
            Field::Month => self.month = Some(value),
            Field::Day => self.day = Some(value),
            Field::DayOfYear => self.day_of_year = Some(within(1, 366)?),
            Field::IsoWeek => self.iso_week = Some(within(1, 53)?),
            Field::SundayWeek => {
                self.week = Some(Week { number: within(0, 53)?, first_weekday: 7 })
            }
            Field::MondayWeek => {
                self.week = Some(Week { number: within(0, 53)?, first_weekday: 1 })
            }
            Field::Weekday => self.iso_weekday = Some((within(0, 6)? + 6) % 7 + 1),
            Field::IsoWeekday => self.iso_weekday = Some(within(1, 7)?),
            Field::Hour => self.hour = within(0, 23)?,
            Field::Hour12 => self.hour = within(1, 12)?,
            Field::Minute => self.minute = value,
            Field::Second => {
                self.micros = self.micros % MICROS_PER_SECOND + value * MICROS_PER_SECOND
            }
        }
        Some(())
    }

    /// A month or a day of the month decides. Failing that, a day of the year or a week does.
    fn date(&self) -> Option<i64> {
        let year = self.year.or(self.iso_year).unwrap_or(DEFAULT_YEAR);
        if self.month.is_some() || self.day.is_some() {
            let month = self.month.unwrap_or(1);
            let day = self.day.unwrap_or(1);
            return days_from_civil(year, month as u32, day as u32);
        }
        let new_year = days_from_civil(year, 1, 1)?;
        // The date in `week`, where week 1 starts on the date `first_week`.
        let in_week = |first_week: i64, week: i64| {
            let weekday = self.iso_weekday.map_or(0, |day| day - iso_weekday(first_week));
            first_week + (week - 1) * 7 + weekday.rem_euclid(7)
        };
        if let Some(day) = self.day_of_year {
            let next_year = days_from_civil(year + 1, 1, 1)?;
            Some(new_year + day - 1).filter(|&date| date < next_year)
        } else if let Some(week) = self.week {
            let first_week = new_year + (week.first_weekday - iso_weekday(new_year)).rem_euclid(7);
            Some(in_week(first_week, week.number))
        } else if self.iso_year.is_some() || self.iso_week.is_some() {
            Some(in_week(iso_year_start(self.iso_year?)?, self.iso_week.unwrap_or(1)))
        } else {
            Some(new_year)
        }
    }

    fn time(&self) -> Option<i64> {
        let hour = match self.is_pm {
            Some(_) if self.hour > 12 => return None,
            Some(is_pm) => self.hour % 12 + 12 * i64::from(is_pm),
            None => self.hour,
        };
        time_from_clock(hour, self.minute, self.micros)
    }
}
