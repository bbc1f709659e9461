//! How a column is to be read: in the narrowest way that fits every value seen, unchanged. If two
//! ways fit and would give different values, or a few values fit none, the column is unsettled.

use super::doubt::Doubt;
use super::evidence::{Evidence, Extent, Fact};
use super::moment::DateOrder;
use super::number::{DecimalMark, Unit};
use super::reading::{Reading, Spellings};
use crate::io::csv::dialect::Separator;

/// The words that stand for what is missing may be this many times as frequent as the figures.
const PLACEHOLDERS_PER_FIGURE: u64 = 4;

pub(super) type Verdict = Result<Reading, Doubt>;

/// What the rest of a file says about the spelling of a column's numbers.
#[derive(Clone, Copy, Default)]
pub(super) struct Conventions {
    pub is_comma_separated: bool,
    /// The delimiter of the countries that write `1.250` for a whole number.
    pub is_semicolon_separated: bool,
    /// Whether some column can only have this decimal mark.
    pub shows_point: bool,
    pub shows_comma: bool,
}

impl Conventions {
    pub fn of(separator: &Separator) -> Self {
        Self {
            is_comma_separated: *separator == Separator::Byte(b','),
            is_semicolon_separated: *separator == Separator::Byte(b';'),
            ..Self::default()
        }
    }

    pub fn learn_from(&mut self, column: &Evidence) {
        if column.numbers.count <= column.others {
            return;
        }
        let fits_point = column.fits(DecimalMark::Point);
        let fits_comma = column.fits(DecimalMark::Comma);
        let may_be_pairs = self.is_comma_separated && !column.shows(Fact::NoPair);
        self.shows_point |= fits_point && !fits_comma;
        self.shows_comma |= fits_comma && !fits_point && !may_be_pairs;
    }
}

impl Evidence {
    pub(super) fn verdict(&self, spellings: &Spellings, conventions: Conventions) -> Verdict {
        use Fact::*;
        let kinds = [&self.numbers, &self.moments, &self.clocks];
        let figures = kinds.map(|kind| kind.count).into_iter().max().unwrap_or(0);
        let strays = self.others + self.figures() - figures;
        let are_placeholders =
            self.has_only_placeholders() && strays <= figures * PLACEHOLDERS_PER_FIGURE;
        match () {
            () if self.is_empty() => Ok(Reading::Text),
            () if !self.shows(NotFormattedDate) => Ok(Reading::FormattedDate),
            () if !self.shows(NotFormattedTimestamp) => Ok(Reading::FormattedTimestamp),
            () if self.shows_only_booleans() => Ok(self.boolean_reading()),
            () if self.has_uneven_long_numbers() => Err(Doubt::LongNumbers),
            // Beside `007`, `123` is a code too.
            () if self.shows(Code) && figures == self.numbers.count => Ok(Reading::Text),
            () if figures <= strays && self.has_durations() => Err(Doubt::Durations),
            () if figures <= strays && !are_placeholders || figures == 0 => Ok(Reading::Text),
            () if strays > 0 => Err(Doubt::Strays),
            () if figures == self.numbers.count => self.number_verdict(spellings, conventions),
            () if self.shows(NotFinite) => Err(Doubt::Strays),
            () if figures == self.moments.count => self.moment_verdict(spellings),
            () if self.shows(Nanoseconds) => Ok(Reading::NanoTime),
            () if !self.shows(NotTime) => Ok(Reading::Time),
            () if self.shows(NoRatio) => Ok(Reading::SpelledTime),
            () => Err(Doubt::Ratios),
        }
    }

    /// Whether more values could change the column to another type without being a misfit of the
    /// reading that it has now.
    pub(super) fn has_no_guess_worth_trying(&self, verdict: Verdict) -> bool {
        match verdict {
            Ok(Reading::Text) => !self.shows(Fact::Word),
            Err(doubt) => !matches!(doubt, Doubt::Strays | Doubt::LongNumbers | Doubt::Durations),
            Ok(Reading::GroupedInteger(_) | Reading::GroupedDouble(_) | Reading::Amount(..)) => {
                self.fits(DecimalMark::Point) && self.fits(DecimalMark::Comma)
            }
            Ok(_) => false,
        }
    }

    /// Whether some file with this `delimiter` would show its values otherwise than they are written.
    pub fn may_be_respelled(&self, delimiter: u8) -> bool {
        let alone = Conventions::of(&Separator::Byte(delimiter));
        let files = [alone, Conventions { shows_point: true, ..alone }];
        let verdicts = files.map(|file| self.verdict(&Spellings::default(), file));
        verdicts.into_iter().any(|verdict| verdict.is_ok_and(Reading::respells))
    }

    /// The reading of numbers that might have been lists.
    pub(super) fn as_numbers(&self) -> Reading {
        let mark =
            if self.fits(DecimalMark::Point) { DecimalMark::Point } else { DecimalMark::Comma };
        if self.are_integers(mark) {
            Reading::GroupedInteger(mark)
        } else {
            Reading::GroupedDouble(mark)
        }
    }

    /// A grade may be `f` throughout, so it takes both letters.
    fn boolean_reading(&self) -> Reading {
        match [Fact::Boolean, Fact::LetterT, Fact::LetterF].map(|fact| self.shows(fact)) {
            [true, false, false] => Reading::Boolean,
            [false, true, true] => Reading::BooleanLetter,
            _ => Reading::Text,
        }
    }

    fn are_integers(&self, mark: DecimalMark) -> bool {
        !self.shows(match mark {
            DecimalMark::Point => Fact::NotPointInteger,
            DecimalMark::Comma => Fact::NotCommaInteger,
        })
    }

    fn fits(&self, mark: DecimalMark) -> bool {
        let are_doubles = match mark {
            DecimalMark::Point => !self.shows(Fact::NotPointDouble) || !self.shows(Fact::NotDouble),
            DecimalMark::Comma => !self.shows(Fact::NotCommaDouble),
        };
        are_doubles || self.are_integers(mark)
    }

    fn number_verdict(&self, spellings: &Spellings, conventions: Conventions) -> Verdict {
        use Fact::*;
        if self.shows(Quantity)
            || self.shows(MixedUnits)
            || self.unit.is_some() && self.shows(NoUnit)
        {
            return Err(Doubt::Units);
        } else if !self.shows(NotInteger) {
            return Ok(Reading::Integer);
        } else if !self.shows(NoLabel) {
            return Ok(Reading::Text);
        }
        let mark = match spellings.mark() {
            Some(given) if self.fits(given) => given,
            Some(_) => return Err(Doubt::UnevenNumbers),
            None => self.decimal_mark(conventions)?,
        };
        Ok(match self.unit {
            Some(unit) => Reading::Amount(mark, unit),
            None if self.are_integers(mark) => Reading::GroupedInteger(mark),
            None if mark == DecimalMark::Point && !self.shows(NotDouble) => Reading::Double,
            None => Reading::GroupedDouble(mark),
        })
    }

    fn decimal_mark(&self, file: Conventions) -> Result<DecimalMark, Doubt> {
        use DecimalMark::{Comma, Point};
        use Fact::*;
        let is_money = self.unit.is_some_and(|unit| unit != Unit::PERCENT);
        match [Point, Comma].map(|mark| self.fits(mark)) {
            [false, false] => Err(Doubt::UnevenNumbers),
            _ if !self.shows(NoList) && self.shows(NotDouble) => Err(Doubt::Lists),
            [true, false] => Ok(Point),
            // Between commas, `"3,5"` may as well be a list.
            [false, true]
                if file.is_comma_separated && !file.shows_comma && !self.shows(NoPair) =>
            {
                Err(Doubt::Pairs)
            }
            [false, true] => Ok(Comma),
            _ if !self.shows(AmbiguousPoint) && !self.shows(AmbiguousComma) => Ok(Point),
            _ if self.unit.is_some_and(Unit::implies_a_decimal_point) && !file.shows_comma => {
                Ok(Point)
            }
            // `1.250`, as any program writes a fraction.
            _ if self.shows(AmbiguousPoint) => {
                let is_plain = file.shows_point || !file.is_semicolon_separated && !is_money;
                (is_plain && !file.shows_comma).then_some(Point).ok_or(Doubt::DecimalMark)
            }
            // `"3,505"` beside `725`.
            _ if file.is_comma_separated && !file.shows_comma => {
                let is_whole = self.shows(Ungrouped) || file.shows_point;
                is_whole.then_some(Point).ok_or(Doubt::DecimalMark)
            }
            // `2,750` beside a column with `3,5`.
            _ if file.is_semicolon_separated && file.shows_comma && !file.shows_point => Ok(Comma),
            _ => Err(Doubt::DecimalMark),
        }
    }

    fn moment_verdict(&self, spellings: &Spellings) -> Verdict {
        use Fact::*;
        let iso = [
            (NotDate, Reading::Date),
            (NotTimestamp, Reading::Timestamp),
            (NotInstant, Reading::Instant),
        ];
        if let Some((_, reading)) = iso.into_iter().find(|(misfit, _)| !self.shows(*misfit)) {
            return Ok(reading);
        } else if !self.shows(NoVersion) {
            return Ok(Reading::Text);
        } else if self.shows(Month) {
            return Err(Doubt::Months);
        } else if self.shows(UnknownZone) || self.shows(Offset) && self.shows(NoOffset) {
            return Err(Doubt::Zones);
        } else if self.shows(Nanoseconds) && self.shows(OutsideNanosecondRange) {
            return Err(Doubt::FarNanoseconds);
        }
        let order = self.date_order(spellings.order(self.shows(Clock)))?;
        let century = match order {
            DateOrder::YearFirst => FirstOfEitherCentury,
            _ => LastOfEitherCentury,
        };
        if self.shows(century) && !spellings.gives_the_century {
            return Err(Doubt::Century(order));
        }
        Ok(match [Nanoseconds, Offset, Clock].map(|fact| self.shows(fact)) {
            [true, true, _] => Reading::NanoInstant(order),
            [true, false, _] => Reading::NanoTimestamp(order),
            [false, true, _] => Reading::SpelledInstant(order),
            [false, false, true] => Reading::SpelledTimestamp(order),
            [false, false, false] => Reading::SpelledDate(order),
        })
    }

    fn date_order(&self, given: Option<DateOrder>) -> Result<DateOrder, Doubt> {
        use DateOrder::*;
        let fits = |order: DateOrder| {
            !self.shows(match order {
                Either => Fact::NotEitherOrder,
                DayFirst => Fact::NotDayFirst,
                MonthFirst => Fact::NotMonthFirst,
                YearFirst => Fact::NotYearFirst,
            })
        };
        if let Some(given) = given.filter(|given| fits(*given)) {
            return Ok(given);
        }
        match DateOrder::ALL.map(fits) {
            [true, ..] => Ok(Either),
            [_, false, false, false] => Err(Doubt::UnevenDates),
            _ if given.is_some() => Err(Doubt::UnevenDates),
            [_, true, false, false] => Ok(DayFirst),
            [_, false, true, false] => Ok(MonthFirst),
            [_, false, false, true] => Ok(YearFirst),
            [_, true, false, true] if self.possible_years.is_some_and(have_the_year_last) => {
                Ok(DayFirst)
            }
            [_, _, month_first, _] => {
                Err(Doubt::DateOrder(if month_first { MonthFirst } else { YearFirst }))
            }
        }
    }
}

/// Whether dates such as `28/12/23` and `02/01/24` plainly have their day first: it is the number
/// that changes most. A series of the same day each year would too, but is then at a month's edge.
fn have_the_year_last([first, last]: [Extent; 2]) -> bool {
    let spread = |extent: Extent| extent.most - extent.least;
    let is_always_an_edge = spread(last) == 0 && matches!(last.least, 1 | 30 | 31);
    spread(first) >= spread(last) + 2 && !is_always_an_edge
}
