//! Why a column is unsettled, and the option that settles it.

use super::evidence::{Evidence, Fact, MOST_STRAYS};
use super::moment::{DateOrder, format_like, is_duration};
use super::reading::{Reading, Spellings};
use crate::data::{sql_identifier, sql_string};
use crate::error::quoted;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Doubt {
    /// Numbers or dates, and a few values that are not.
    Strays,
    /// Numbers of more digits than a BIGINT or a DOUBLE holds.
    LongNumbers,
    /// `2,750`.
    DecimalMark,
    /// `"3,5"` between commas.
    Pairs,
    /// `101,102`.
    Lists,
    /// `$5` beside `€4` or `7`, and `12 kg`.
    Units,
    /// No one decimal mark fits, or no one type holds them.
    UnevenNumbers,
    /// The day may be first, or they may have this order.
    DateOrder(DateOrder),
    Century(DateOrder),
    UnevenDates,
    /// Nanoseconds, and a year that no count of them reaches.
    FarNanoseconds,
    Months,
    Zones,
    /// `1:50`.
    Ratios,
    /// `37:30:00`.
    Durations,
    /// It has this reading, in a file whose writer said that it is text.
    Verbatim(Reading),
    /// `1.10` or `1E5` in a workbook's cell of text, which may be a version or a code.
    CodesInText,
}

pub(super) struct Explanation {
    /// What the column has, with a value.
    pub cause: String,
    pub remedy: String,
}

impl Doubt {
    /// Whether files that each have a reading of their own would show this together.
    pub fn is_a_clash_of_spellings(self) -> bool {
        matches!(self, Self::UnevenNumbers | Self::UnevenDates | Self::Zones)
    }

    /// `null_texts` are those that the user has given.
    pub fn explain(self, name: &str, seen: &Evidence, null_texts: &[String]) -> Explanation {
        let kinds =
            [(&seen.clocks, "TIME"), (&seen.moments, "TIMESTAMP"), (&seen.numbers, "DOUBLE")];
        let (figures, ty) =
            kinds.into_iter().max_by_key(|(kind, _)| kind.count).unwrap_or(kinds[2]);
        let example = figures.example.as_str();
        let value = quoted(example);
        let column = sql_identifier(name);
        let read = |option: &str| format!("read_csv(…, {option})");
        let typed = |ty: &str| read(&format!("types => {{{}: '{ty}'}}", sql_string(name)));
        let formatted = |order: DateOrder| {
            let option = if example.contains(':') { "timestampformat" } else { "dateformat" };
            read(&format!("{option} => {}", sql_string(&format_like(example, order))))
        };
        let mark = example.chars().find(|c| !c.is_ascii_digit() && ".,' ".contains(*c));
        let mark = sql_string(&mark.unwrap_or(',').to_string());
        let thousands = read(&format!("thousands => {mark}"));
        let decimal = read(&format!("decimal_separator => {mark}"));
        let (cause, remedy) = match self {
            Self::Strays => {
                let others = kinds.into_iter().filter(|(_, other)| *other != ty);
                let others =
                    Vec::from_iter(others.map(|(kind, _)| kind).filter(|kind| kind.count > 0));
                let mut strays = seen.strays.clone();
                strays.extend(others.iter().map(|kind| kind.example.clone()));
                if strays.is_empty() && seen.shows(Fact::NotFinite) {
                    strays.push("NaN".to_owned());
                }
                let are_all_known =
                    strays.len() <= MOST_STRAYS && others.iter().all(|kind| kind.count == 1);
                let listed = null_texts.iter().chain(&strays).map(|text| sql_string(text));
                let listed = listed.collect::<Vec<_>>().join(", ");
                let is_a_number = |stray: &String| stray.parse::<f64>().is_ok_and(f64::is_finite);
                let has_digits = |stray: &String| stray.contains(|c: char| c.is_ascii_digit());
                let remedy = if ty == "DOUBLE" && strays.iter().all(is_a_number) {
                    format!("{} reads numbers", typed(ty))
                } else if ty == "TIME" && strays.iter().all(has_digits) {
                    format!("{} reads durations, with the hours first", typed("INTERVAL"))
                } else if are_all_known {
                    format!("{} makes those NULL", read(&format!("nullstr => [{listed}]")))
                } else {
                    let types = format!("types => {{{}: '{ty}'}}", sql_string(name));
                    let skipping = read(&format!("{types}, ignore_errors => true"));
                    format!(
                        "there are too many to list in nullstr, but {skipping} skips their rows"
                    )
                };
                (format!("it has {} among values like {value}", quoted(&strays[0])), remedy)
            }
            Self::LongNumbers => {
                let are_whole = seen.strays.iter().all(|long| long.parse::<i128>().is_ok());
                let exact = are_whole && !seen.shows(Fact::NotInteger);
                (
                    format!("{} has too many digits for BIGINT or DOUBLE", quoted(&seen.strays[0])),
                    format!("{} reads numbers", typed(if exact { "HUGEINT" } else { "DOUBLE" })),
                )
            }
            Self::FarNanoseconds => (
                format!("no type holds both the years and the nanoseconds of times like {value}"),
                format!(
                    "{} drops the nanoseconds",
                    typed(if seen.shows(Fact::Offset) { "TIMESTAMPTZ" } else { "TIMESTAMP" })
                ),
            ),
            Self::DecimalMark => (
                format!("the mark in {value} may be for thousands or for decimals"),
                format!("say which with {thousands} or {decimal}"),
            ),
            Self::Pairs => {
                (format!("{value} may be a number or a list"), format!("{decimal} reads numbers"))
            }
            Self::Lists => {
                (format!("{value} may be a number or a list"), format!("{thousands} reads numbers"))
            }
            Self::Units => {
                let has_comma =
                    example.rfind(',') > example.rfind('.') && !example.starts_with('$');
                let point = if has_comma { ',' } else { '.' };
                let bare = format!(
                    "regexp_replace(replace({column}, '(', '-'), '[^-0-9{point}]', '', 'g')"
                );
                let bare = if has_comma { format!("replace({bare}, ',', '.')") } else { bare };
                (
                    format!(
                        "it has units, as in {value}, and they are not one currency or percent sign throughout"
                    ),
                    format!("{bare}::DOUBLE takes them off, with '{point}' as the decimal mark"),
                )
            }
            Self::UnevenNumbers if !seen.shows(Fact::NotPointDouble) || !example.contains(',') => (
                format!("no one type holds all its numbers exactly, such as {value}"),
                format!("{} takes the nearest", typed("DOUBLE")),
            ),
            Self::UnevenNumbers => (
                format!("no one decimal_separator fits all its numbers, such as {value}"),
                format!(
                    "regexp_replace(regexp_replace({column}, '[.,](\\d{{3}})\\b', '\\1', 'g'), ',', '.')::DOUBLE \
                     takes a mark before three digits for thousands, and any other for decimals"
                ),
            ),
            Self::DateOrder(other) => (
                format!("the day in {value} may or may not come first"),
                format!(
                    "say which with {} or {}",
                    formatted(DateOrder::DayFirst),
                    formatted(other)
                ),
            ),
            Self::Century(order) => (
                format!(
                    "years of two digits from 40 to 68 may be of either century, as in dates like {value}"
                ),
                format!("{} reads them as 2040 to 2068", formatted(order)),
            ),
            Self::UnevenDates => {
                let formats = [DateOrder::DayFirst, DateOrder::MonthFirst]
                    .map(|order| sql_string(&format_like(example, order)));
                (
                    format!(
                        "no one dateformat or timestampformat fits all its dates, such as {value}"
                    ),
                    format!("try_strptime({column}, [{}]) tries several", formats.join(", ")),
                )
            }
            Self::Months => (
                format!("{value} is a month with no day"),
                format!("{} reads its first day", formatted(DateOrder::Either)),
            ),
            Self::Zones if seen.shows(Fact::UnknownZone) => (
                format!("the name of the zone in {value} does not tell its offset"),
                format!("{} reads the clock alone", formatted(DateOrder::MonthFirst)),
            ),
            Self::Zones => (
                format!("some of its times, such as {value}, have an offset and some have none"),
                format!("{} puts those in the session's zone", typed("TIMESTAMPTZ")),
            ),
            Self::Ratios => (
                format!("{value} may or may not be a time of day"),
                format!("{} reads times", typed("TIME")),
            ),
            Self::Durations => {
                let duration = seen.strays.iter().find(|stray| is_duration(stray));
                (
                    format!("{} may be a duration", quoted(duration.map_or("", String::as_str))),
                    format!("{} reads durations, with the hours first", typed("INTERVAL")),
                )
            }
            Self::CodesInText => (
                format!(
                    "among values like {value} it has cells of text that a number would spell otherwise"
                ),
                format!("{} reads numbers", typed("DOUBLE")),
            ),
            Self::Verbatim(reading) => (
                format!("{value} was text to the COPY that wrote it"),
                format!("{} reads values", typed(&reading.ty(&Spellings::default()).to_string())),
            ),
        };
        Explanation { cause, remedy: format!("{remedy}; if it is text, use {}", typed("VARCHAR")) }
    }
}
