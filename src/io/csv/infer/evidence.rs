//! What the values of a column have shown. Their order does not matter, so the evidence of chunks
//! and of files can be gathered in parallel, and a value on the last row counts as one on the first.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::cell::Cell;
use super::moment::{DateOrder, Moment, Zone, is_duration};
use super::number::{DecimalMark, Figure, Sign, Unit};
use super::reading::{Reading, Spellings};
use crate::data::NANOS_PER_MICRO;
use crate::io::csv::rows::is_placeholder;
use crate::io::csv::scan::{Chunk, parse_quickly};
use crate::io::field::{self, Parse, is_exact_as_double};

/// So many different stray values are kept, for the `nullstr` of a hint.
pub(super) const MOST_STRAYS: usize = 20;

/// A longer value is kept only in part.
const LONGEST_KEPT: usize = 200;

/// Something that at least one value of a column has shown.
#[derive(Clone, Copy)]
pub(super) enum Fact {
    Boolean,
    LetterT,
    LetterF,
    NotFinite,
    Code,
    /// Any other that is no figure.
    Word,
    /// One of those that is not a number with too many digits.
    NotOversized,
    /// These say that a reading does not fit.
    NotInteger,
    NotDouble,
    NotPointInteger,
    NotPointDouble,
    NotCommaInteger,
    NotCommaDouble,
    NotDate,
    NotTime,
    NotTimestamp,
    NotInstant,
    NotFormattedDate,
    NotFormattedTimestamp,
    NotEitherOrder,
    NotDayFirst,
    NotMonthFirst,
    NotYearFirst,
    /// `1.250` and `2,750`, which each decimal mark reads in its own way.
    AmbiguousPoint,
    AmbiguousComma,
    /// A whole number with no mark in it.
    Ungrouped,
    /// A number that is not three digits at a time, as a list of ids might be.
    NoList,
    /// A comma that cannot be that of a list.
    NoPair,
    /// A number that is no label such as `(2)` or `2-`.
    NoLabel,
    NoUnit,
    MixedUnits,
    Quantity,
    Clock,
    Nanoseconds,
    OutsideNanosecondRange,
    Offset,
    NoOffset,
    UnknownZone,
    Month,
    /// The year, where it is last and where it is first, may be of either century.
    LastOfEitherCentury,
    FirstOfEitherCentury,
    /// Something that `12.10.11`, which may be a version, is not.
    NoVersion,
    /// Something that `1:50`, which may be a scale or a score, is not.
    NoRatio,
    /// `1.10` in a workbook's cell of text.
    CodeInText,
}

/// The least and greatest of some numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Extent {
    pub least: u32,
    pub most: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(in crate::io::csv) struct Evidence {
    facts: u64,
    pub(super) numbers: Values,
    pub(super) moments: Values,
    pub(super) clocks: Values,
    /// All others: words, codes and booleans.
    pub(super) others: u64,
    /// The least of those in the order of text, with one too many if there are more.
    pub(super) strays: Vec<String>,
    pub(super) unit: Option<Unit>,
    /// The first and the last numbers of dates such as `24/01/15`.
    pub(super) possible_years: Option<[Extent; 2]>,
}

/// The values of one kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Values {
    pub count: u64,
    /// One of them, and one that is not spelled as a program would if there is any.
    pub example: String,
    is_example_unusual: bool,
}

impl Values {
    fn add(&mut self, text: &str, is_unusual: bool) {
        if self.count == 0 || is_unusual && !self.is_example_unusual {
            self.example = kept(text);
            self.is_example_unusual = is_unusual;
        }
        self.count += 1;
    }

    fn merge(&mut self, other: &Self) {
        if self.count == 0 || other.is_example_unusual && !self.is_example_unusual {
            self.example.clone_from(&other.example);
            self.is_example_unusual = other.is_example_unusual;
        }
        self.count += other.count;
    }
}

fn kept(text: &str) -> String {
    text[..text.floor_char_boundary(LONGEST_KEPT)].to_owned()
}

impl Evidence {
    pub(super) fn shows(&self, fact: Fact) -> bool {
        self.facts >> fact as u8 & 1 == 1
    }

    pub(super) fn note(&mut self, fact: Fact, is_shown: bool) {
        self.facts |= u64::from(is_shown) << fact as u8;
    }

    /// Whether no value has been seen, apart from marks for a missing one.
    pub fn is_empty(&self) -> bool {
        self.figures() + self.others == 0 && self.facts == 0
    }

    pub fn has_strays(&self) -> bool {
        self.others > 0
    }

    /// Whether all that is no figure stands in the place of one, as `tbd` and `?` do.
    pub(super) fn has_only_placeholders(&self) -> bool {
        let is_one = |stray: &String| is_placeholder(stray.as_bytes()) || stray == "?";
        self.strays.len() == 1 || self.strays.len() <= MOST_STRAYS && self.strays.iter().all(is_one)
    }

    /// Whether it has numbers with too many digits and no words. Ids of one length are in order.
    pub(super) fn has_uneven_long_numbers(&self) -> bool {
        let lengths = self.strays.iter().map(String::len);
        let is_uneven = self.numbers.count > 0 || lengths.clone().min() != lengths.max();
        self.others > 0 && !self.shows(Fact::NotOversized) && is_uneven
    }

    /// Whether most of what is no figure has too many hours for a time of day.
    pub(super) fn has_durations(&self) -> bool {
        self.strays.iter().filter(|stray| is_duration(stray)).count() * 2 > self.strays.len()
    }

    pub(super) fn figures(&self) -> u64 {
        self.numbers.count + self.moments.count + self.clocks.count
    }

    /// Whether `other` has shown nothing that this has not.
    pub(super) fn includes(&self, other: &Self) -> bool {
        other.facts & !self.facts == 0
            && other.others <= self.others
            && (other.unit.is_none() || other.unit == self.unit)
    }

    /// Whether it has dates that SQL would spell otherwise.
    pub(super) fn has_respelled_dates(&self) -> bool {
        self.moments.is_example_unusual && self.moments.count >= self.numbers.count
    }

    pub fn merge(&mut self, other: &Self) {
        self.facts |= other.facts;
        self.numbers.merge(&other.numbers);
        self.moments.merge(&other.moments);
        self.clocks.merge(&other.clocks);
        self.others += other.others;
        other.strays.iter().for_each(|stray| self.keep_stray(stray));
        other.unit.into_iter().for_each(|unit| self.add_unit(unit));
        if let Some([first, last]) = other.possible_years {
            self.add_possible_years([first.least, last.least]);
            self.add_possible_years([first.most, last.most]);
        }
    }

    pub fn of_column(chunk: &Chunk, column: usize, spellings: &Spellings) -> Self {
        let cells = chunk.column(column);
        let dialect = &chunk.shape.dialect;
        let mut evidence = Self::default();
        for row in 0..chunk.rows() {
            let (content, _) = cells.unquoted(row);
            let bytes = cells.data[content.clone()].trim_ascii();
            if dialect.is_null_text(bytes) || evidence.count_if_familiar(cells.data, content) {
                continue;
            }
            evidence.add(&String::from_utf8_lossy(bytes), spellings);
            let is_wordy = evidence.others > evidence.figures() * 4 + MOST_STRAYS as u64;
            if is_wordy && !evidence.shows_only_booleans() {
                // The rest are taken for words, or the numbers in other chunks would count for too
                // much.
                evidence.others += (chunk.rows() - row - 1) as u64;
                break;
            }
        }
        evidence
    }

    /// Whether its values are `true`, `false`, `t` and `f`.
    pub(super) fn shows_only_booleans(&self) -> bool {
        !self.shows(Fact::Word) && !self.shows(Fact::NotFinite) && self.figures() == 0
    }

    /// Counts a value in the usual spelling, if it can show nothing that those before it have not.
    #[inline]
    fn count_if_familiar(&mut self, data: &[u8], field: Range<usize>) -> bool {
        use Fact::*;
        if !self.shows(NotFormattedDate) || !self.shows(NotFormattedTimestamp) {
            return false;
        }
        let is_familiar_number = self.shows(NoList)
            && self.shows(NoUnit)
            && self.shows(NoLabel)
            && if self.shows(NotCommaDouble) && self.shows(NotPointInteger) {
                parse_quickly::<field::Double>(data, field.clone()).is_some()
            } else {
                self.shows(Ungrouped)
                    && parse_quickly::<field::Integer>(data, field.clone())
                        .is_some_and(is_exact_as_double)
            };
        if is_familiar_number {
            self.numbers.count += 1;
            return true;
        }
        let is_familiar_moment = self.shows(NoOffset)
            && self.shows(NoVersion)
            && (parse_quickly::<field::Date>(data, field.clone()).is_some()
                || self.shows(Clock) && parse_quickly::<field::Timestamp>(data, field).is_some());
        self.moments.count += u64::from(is_familiar_moment);
        is_familiar_moment
    }

    /// `text` has no space around it.
    pub(super) fn add(&mut self, text: &str, spellings: &Spellings) {
        let fits = |reading: Reading| reading.value(text, spellings).is_some();
        let is_given_number = || {
            let figure = Figure::parse(text).filter(|_| spellings.grouper.is_some())?;
            let plain = figure.plain(spellings.mark()?, spellings.grouper)?;
            field::Double::fully(&plain).map(|_| figure)
        };
        let cell = match Cell::of(text) {
            Cell::Missing => return,
            _ if let Some(figure) = is_given_number() => Cell::Number(figure),
            cell => cell,
        };
        let is_formatted_date = fits(Reading::FormattedDate);
        let is_formatted_timestamp = fits(Reading::FormattedTimestamp);
        self.note(Fact::NotFormattedDate, !is_formatted_date);
        self.note(Fact::NotFormattedTimestamp, !is_formatted_timestamp);
        // Years before 1000 and `24:00` have only the spelling of ISO.
        let is_iso_moment = || fits(Reading::Timestamp) || fits(Reading::Instant);
        match cell {
            Cell::Missing => {}
            Cell::Number(figure) => self.add_number(text, &figure, spellings),
            Cell::NotFinite => {
                self.note(Fact::NotFinite, true);
                for integer in [Fact::NotInteger, Fact::NotPointInteger, Fact::NotCommaInteger] {
                    self.note(integer, true);
                }
            }
            Cell::Quantity => {
                self.note(Fact::Quantity, true);
                self.numbers.add(text, true);
            }
            Cell::Moment(moment) => self.add_moment(text, Some(moment), spellings),
            Cell::Month => {
                self.note(Fact::Month, true);
                self.add_moment(text, None, spellings);
            }
            Cell::Clock(nanos) => self.add_clock(text, nanos, spellings),
            _ if is_formatted_date || is_formatted_timestamp || is_iso_moment() => {
                self.add_moment(text, None, spellings)
            }
            _ if fits(Reading::Time) => self.add_clock(text, 0, spellings),
            other => {
                self.note(Fact::Boolean, matches!(other, Cell::Boolean));
                self.note(Fact::LetterT, text == "t");
                self.note(Fact::LetterF, text == "f");
                // `09.50` beside `100.00` is more likely an amount than a code.
                self.note(Fact::Code, matches!(other, Cell::Code) && !text.contains('.'));
                self.note(Fact::NotOversized, !matches!(other, Cell::Oversized));
                self.note(Fact::Word, !matches!(other, Cell::Boolean | Cell::Letter));
                self.others += 1;
                self.keep_stray(text);
            }
        }
    }

    fn keep_stray(&mut self, text: &str) {
        let place = self.strays.binary_search_by(|stray| stray.as_str().cmp(text));
        if let Err(place @ ..=MOST_STRAYS) = place {
            self.strays.insert(place, kept(text));
            self.strays.truncate(MOST_STRAYS + 1);
        }
    }

    fn add_number(&mut self, text: &str, figure: &Figure, spellings: &Spellings) {
        use Fact::*;
        let is_integer = field::Integer::fully(text).is_some();
        let is_double = field::Double::fully(text).is_some();
        self.note(NotInteger, !is_integer);
        self.note(NotDouble, !is_double);
        let mut read = |mark: DecimalMark, not_integer: Fact, not_double: Fact| {
            let plain = figure.plain(mark, spellings.grouper);
            let double = plain.as_deref().and_then(field::Double::fully);
            self.note(not_integer, plain.as_deref().and_then(field::Integer::fully).is_none());
            self.note(not_double, double.is_none());
            double
        };
        let by_point = read(DecimalMark::Point, NotPointInteger, NotPointDouble);
        let by_comma = read(DecimalMark::Comma, NotCommaInteger, NotCommaDouble);
        let is_ambiguous = by_point.zip(by_comma).is_some_and(|(a, b)| a != b);
        self.note(AmbiguousPoint, is_ambiguous && figure.digits.contains('.'));
        self.note(AmbiguousComma, is_ambiguous && figure.digits.contains(','));
        self.note(Ungrouped, figure.digits.bytes().all(|byte| byte.is_ascii_digit()));
        self.note(NoList, !figure.may_be_a_list());
        self.note(NoPair, figure.is_no_pair());
        let is_label = (figure.sign == Some(Sign::Brackets) || text.ends_with('-'))
            && figure.unit.is_none()
            && !figure.digits.contains(['.', ',']);
        self.note(NoLabel, !is_label);
        match figure.unit {
            Some(unit) => self.add_unit(unit),
            None => self.note(NoUnit, text != "0"),
        }
        self.numbers.add(text, is_ambiguous || !is_integer && !is_double);
    }

    fn add_unit(&mut self, unit: Unit) {
        let first = *self.unit.get_or_insert(unit);
        self.note(Fact::MixedUnits, first != unit);
    }

    /// With no `moment`, only a format or the parsers of ISO can read it.
    fn add_moment(&mut self, text: &str, moment: Option<Moment>, spellings: &Spellings) {
        use DateOrder::*;
        use Fact::*;
        let fits = |reading: Reading| reading.value(text, spellings).is_some();
        let is_timestamp = fits(Reading::Timestamp);
        let is_instant = fits(Reading::Instant);
        self.note(NotDate, !fits(Reading::Date));
        self.note(NotTimestamp, !is_timestamp);
        self.note(NotInstant, !is_instant);
        self.moments.add(text, !is_timestamp && !is_instant);
        let ruled_out = [NotEitherOrder, NotDayFirst, NotMonthFirst, NotYearFirst];
        for (order, fact) in DateOrder::ALL.into_iter().zip(ruled_out) {
            self.note(fact, moment.and_then(|moment| moment.day(order)).is_none());
        }
        let Some(moment) = moment else { return self.note(NoVersion, true) };
        let nanos = DateOrder::ALL.into_iter().find_map(|order| moment.nanos(order)).unwrap_or(0);
        self.note(Clock, moment.clock.is_some());
        self.note(Nanoseconds, nanos % i128::from(NANOS_PER_MICRO) != 0);
        self.note(OutsideNanosecondRange, i64::try_from(nanos).is_err());
        self.note(Offset, matches!(moment.zone, Zone::Offset(_)));
        self.note(NoOffset, moment.zone == Zone::None);
        self.note(UnknownZone, moment.zone == Zone::Unknown);
        self.note(LastOfEitherCentury, moment.is_of_either_century(DayFirst));
        self.note(FirstOfEitherCentury, moment.is_of_either_century(YearFirst));
        let may_be_a_version = moment.possible_years().is_some()
            && moment.clock.is_none()
            && !text.contains('/')
            && !text.split(['.', '-']).take(2).any(|part| part.starts_with('0'));
        self.note(NoVersion, !may_be_a_version);
        moment.possible_years().into_iter().for_each(|years| self.add_possible_years(years));
    }

    fn add_possible_years(&mut self, years: [u32; 2]) {
        let alone = years.map(|year| Extent { least: year, most: year });
        for (extent, year) in self.possible_years.get_or_insert(alone).iter_mut().zip(years) {
            extent.least = extent.least.min(year);
            extent.most = extent.most.max(year);
        }
    }

    fn add_clock(&mut self, text: &str, nanos: i64, spellings: &Spellings) {
        let is_iso = Reading::Time.value(text, spellings).is_some();
        self.note(Fact::NotTime, !is_iso);
        self.note(Fact::Nanoseconds, nanos % NANOS_PER_MICRO != 0);
        self.note(Fact::NoRatio, text.len() > "1:50".len());
        self.clocks.add(text, !is_iso);
    }
}
