//! Formats such as `%d/%m/%Y`, which `strftime` writes and `strptime` reads.
//!
//! A format is parsed here into pieces, which `write` and `read` then follow for each value.

mod read;
mod write;

use crate::error::quoted;
use crate::{Error, Result};

/// A format that has been checked, ready for any number of values.
#[derive(Clone, Debug)]
pub(crate) struct Format {
    pieces: Vec<Piece>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Piece {
    Literal(char),
    /// Written with zeros in front if `is_padded`. Read with or without them.
    Number {
        field: Field,
        is_padded: bool,
    },
    /// The fraction of a second.
    Fraction {
        digits: usize,
    },
    MonthName {
        is_short: bool,
    },
    WeekdayName {
        is_short: bool,
    },
    AmPm,
    UtcOffset,
    ZoneName,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Field {
    Year,
    YearOfCentury,
    IsoYear,
    Month,
    Day,
    DayOfYear,
    IsoWeek,
    /// Week 1 starts on the year's first Sunday.
    SundayWeek,
    /// Week 1 starts on the year's first Monday.
    MondayWeek,
    /// Sunday is 0.
    Weekday,
    /// Sunday is 7.
    IsoWeekday,
    Hour,
    Hour12,
    Minute,
    Second,
}

impl Field {
    fn of(letter: char) -> Option<Self> {
        Some(match letter {
            'Y' => Self::Year,
            'y' => Self::YearOfCentury,
            'G' => Self::IsoYear,
            'm' => Self::Month,
            'd' => Self::Day,
            'j' => Self::DayOfYear,
            'V' => Self::IsoWeek,
            'U' => Self::SundayWeek,
            'W' => Self::MondayWeek,
            'w' => Self::Weekday,
            'u' => Self::IsoWeekday,
            'H' => Self::Hour,
            'I' => Self::Hour12,
            'M' => Self::Minute,
            'S' => Self::Second,
            _ => return None,
        })
    }

    fn width(self) -> usize {
        match self {
            Self::Year | Self::IsoYear => 4,
            Self::DayOfYear => 3,
            Self::Weekday | Self::IsoWeekday => 1,
            _ => 2,
        }
    }
}

impl Format {
    pub fn new(text: &str) -> Result<Self> {
        let mut format = Self { pieces: Vec::new() };
        let hint = "`%Y-%m-%d %H:%M:%S` has the usual ones, and `%%` is a percent sign";
        format.append(text).map_err(|specifier| {
            let message = format!("unknown specifier `{specifier}` in the format {}", quoted(text));
            Error::value(message).with_hint(hint.to_owned())
        })?;
        if format.pieces.is_empty() {
            return Err(Error::value("a date or time format cannot be empty"));
        }
        Ok(format)
    }

    /// Whether the text names an instant, by a UTC offset or a zone.
    pub fn has_zone(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::UtcOffset | Piece::ZoneName))
    }

    /// The error is the specifier that is not known.
    fn append(&mut self, text: &str) -> Result<(), String> {
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            if c != '%' {
                self.pieces.push(Piece::Literal(c));
                continue;
            }
            let piece = match chars.next().ok_or("%")? {
                letter @ ('c' | 'x' | 'X' | 'T') => {
                    self.append(match letter {
                        'c' => "%Y-%m-%d %H:%M:%S",
                        'x' => "%Y-%m-%d",
                        _ => "%H:%M:%S",
                    })?;
                    continue;
                }
                '%' => Piece::Literal('%'),
                'a' => Piece::WeekdayName { is_short: true },
                'A' => Piece::WeekdayName { is_short: false },
                'b' | 'h' => Piece::MonthName { is_short: true },
                'B' => Piece::MonthName { is_short: false },
                'g' => Piece::Fraction { digits: 3 },
                'f' => Piece::Fraction { digits: 6 },
                'n' => Piece::Fraction { digits: 9 },
                'p' => Piece::AmPm,
                'z' => Piece::UtcOffset,
                'Z' => Piece::ZoneName,
                '-' => {
                    let letter = chars.next().ok_or("%-")?;
                    let field = Field::of(letter).ok_or_else(|| format!("%-{letter}"))?;
                    Piece::Number { field, is_padded: false }
                }
                letter => {
                    let field = Field::of(letter).ok_or_else(|| format!("%{letter}"))?;
                    Piece::Number { field, is_padded: true }
                }
            };
            self.pieces.push(piece);
        }
        Ok(())
    }
}

/// The name of a month or weekday, or its first three letters.
fn shortened(name: &str, is_short: bool) -> &str {
    if is_short { &name[..3] } else { name }
}
