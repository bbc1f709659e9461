//! Numbers and dates as people and spreadsheets write them, where that is not as programs do.

use crate::data::{MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::functions::calendar::days_from_civil;
use crate::io::field::{Double, Integer, Parse, Time};

/// Words for a missing value. They are NULL among numbers or dates, and text among text.
const MISSING_MARKS: [&str; 15] = [
    "NA", "N/A", "#N/A", "N.A.", "#NA", "<NA>", "NULL", "(NULL)", "None", "NaT", "\\N", "-", ".",
    "..", ":",
];

/// What may stand between thousands besides the point or comma that is not the decimal mark.
const OTHER_GROUPERS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

pub(super) fn is_missing_mark(cell: &[u8]) -> bool {
    MISSING_MARKS.iter().any(|mark| mark.as_bytes().eq_ignore_ascii_case(cell))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DecimalMark {
    Point,
    Comma,
}

/// `12,400.50` or `12.400,50` as `12400.50`. Groups must be of three digits, or of two before the
/// last as in India, and of one `grouper` if that is given.
pub(super) fn plain_number(text: &str, mark: DecimalMark, grouper: Option<char>) -> Option<String> {
    let (decimal, usual) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (sign, unsigned) = text.strip_prefix(['-', '−']).map_or(("", text), |rest| ("-", rest));
    let (whole, fraction) = unsigned
        .split_once(decimal)
        .map_or((unsigned, None), |(whole, fraction)| (whole, Some(fraction)));
    let mut plain = sign.to_owned();
    match whole
        .chars()
        .find(|c| grouper.map_or(*c == usual || OTHER_GROUPERS.contains(c), |given| *c == given))
    {
        None => plain += whole,
        Some(found) => {
            let groups: Vec<&str> = whole.split(found).collect();
            let [first, middle @ .., last] = groups.as_slice() else { return None };
            let is_indian =
                found == ',' && first.len() <= 2 && middle.iter().all(|group| group.len() == 2);
            let is_grouped = (1..=3).contains(&first.len())
                && last.len() == 3
                && (is_indian || middle.iter().all(|group| group.len() == 3));
            // Whole numbers with spaces in them are more often telephone numbers or codes, and
            // those with three points are addresses.
            let is_code = fraction.is_none()
                && grouper.is_none()
                && (found == ' ' && !middle.is_empty() || found == '.' && middle.len() == 2);
            if !is_grouped
                || is_code
                || first.starts_with('0')
                || !groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()))
            {
                return None;
            }
            plain.extend(groups);
        }
    }
    if plain.contains(['.', ','])
        || fraction.is_some_and(|digits| !digits.starts_with(|c: char| c.is_ascii_digit()))
    {
        return None;
    }
    plain.extend(fraction.into_iter().flat_map(|digits| [".", digits]));
    Some(plain)
}

pub(super) fn grouped_integer(text: &str, mark: DecimalMark, grouper: Option<char>) -> Option<i64> {
    Integer::fully(&plain_number(text, mark, grouper)?)
}

pub(super) fn grouped_double(text: &str, mark: DecimalMark, grouper: Option<char>) -> Option<f64> {
    Double::fully(&plain_number(text, mark, grouper)?)
}

/// Whether `text` is a number with a currency or a percent sign, such as `($1,200.00)` or `3,5 %`.
pub(super) fn is_amount(text: &str) -> bool {
    const SIGNS: [char; 6] = ['$', '€', '£', '¥', '₹', '%'];
    let number =
        text.trim_matches(|c: char| SIGNS.contains(&c) || c.is_whitespace() || "()+-".contains(c));
    let is_number = |mark| grouped_double(number, mark, None).is_some();
    text.contains(SIGNS) && [DecimalMark::Point, DecimalMark::Comma].into_iter().any(is_number)
}

/// How to read a date whose day and month are both numbers before the year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DateOrder {
    /// Only if it makes no difference.
    Either,
    DayFirst,
    MonthFirst,
}

/// Whether `word` is `name` or its first three letters.
fn is_short_for(word: &str, name: &str) -> bool {
    [3, name.len()].contains(&word.len()) && name[..word.len()].eq_ignore_ascii_case(word)
}

fn month_named(word: &str) -> Option<u32> {
    MONTHS
        .iter()
        .position(|name| is_short_for(word, name))
        .or(word.eq_ignore_ascii_case("sept").then_some(8))
        .map(|index| index as u32 + 1)
}

/// `21st` as `21`.
fn cardinal(day: &str) -> &str {
    ["st", "nd", "rd", "th"].iter().find_map(|ending| day.strip_suffix(ending)).unwrap_or(day)
}

/// `text` without a leading `Mon,` or `Monday`.
fn past_weekday(text: &str) -> &str {
    let is_weekday = |word: &str| WEEKDAYS.iter().any(|name| is_short_for(word, name));
    match text.split_once([',', ' ']) {
        Some((word, rest)) if is_weekday(word) => rest.trim_start(),
        _ => text,
    }
}

/// Whether `text` starts as `1/15/24` or `15-Jan-24` do, whose century and order only the user
/// knows.
pub(super) fn has_a_short_year(text: &str) -> bool {
    let date = text.split(' ').next().unwrap_or(text);
    let Some((start, year)) = date.split_at_checked(date.len().saturating_sub(2)) else {
        return false;
    };
    // With points or dashes between numbers, it is as likely a version or a code.
    let is_dated = start.ends_with('/') || start.bytes().any(|byte| byte.is_ascii_alphabetic());
    let fits = |order| spelled_date(&format!("{start}20{year}"), order).is_some();
    is_dated && [DateOrder::DayFirst, DateOrder::MonthFirst].into_iter().any(fits)
}

/// `31/01/2024`, `1-31-2024`, `31.01.2024`, `2024/1/31`, `31 Jan 2024`, `January 31, 2024` and the
/// like. The year has four digits, or `10.4.12` would be a date.
pub(super) fn spelled_date(text: &str, order: DateOrder) -> Option<i64> {
    let text = past_weekday(text);
    let mut parts = text.split(['/', '-', '.', ' ', ',']).filter(|part| !part.is_empty());
    let ([a, b, c], None) = ([parts.next()?, parts.next()?, parts.next()?], parts.next()) else {
        return None;
    };
    let digits = |part: &str, lengths: std::ops::RangeInclusive<usize>| {
        (lengths.contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit()))
            .then(|| part.parse::<u32>().ok())
            .flatten()
    };
    let small = |part: &str| digits(part, 1..=2);
    let date = |year: &str, month: u32, day: &str| {
        days_from_civil(
            digits(year, 4..=4).filter(|year| *year >= 1000)?.into(),
            month,
            small(day)?,
        )
    };
    if !text.starts_with(a) || !text.ends_with(c) {
        return None;
    }
    match (month_named(a), month_named(b)) {
        (Some(month), _) => return date(c, month, cardinal(b)),
        (_, Some(month)) => return date(c, month, cardinal(a)).or_else(|| date(a, month, c)),
        (None, None) => {}
    }
    // Numbers alone are joined by the same sign twice. A release such as `2024.1.5` is no date.
    let (first, second) =
        (*text.as_bytes().get(a.len())?, text.as_bytes()[text.len() - c.len() - 1]);
    let is_release = first == b'.' && a.len() == 4 && b.len() + c.len() < 4;
    if text.len() != a.len() + b.len() + c.len() + 2
        || first != second
        || matches!(first, b' ' | b',')
        || is_release
    {
        return None;
    }
    if a.len() == 4 {
        return date(a, small(b)?, c);
    }
    match order {
        DateOrder::DayFirst => date(c, small(b)?, a),
        DateOrder::MonthFirst => date(c, small(a)?, b),
        DateOrder::Either => date(c, small(a).filter(|month| Some(*month) == small(b))?, b),
    }
}

/// Such a date, perhaps followed by a time such as `9:05`, `21:05:30.5` or `9:05 PM`.
pub(super) fn spelled_timestamp(text: &str, order: DateOrder) -> Option<i64> {
    let Some(colon) = text.find(':') else {
        return Some(spelled_date(text, order)? * MICROS_PER_DAY);
    };
    let (date, hour) = text[..colon].rsplit_once([' ', 'T'])?;
    let rest = text[colon..].to_ascii_uppercase();
    let half = rest
        .strip_suffix("AM")
        .map(|rest| (rest, 0))
        .or_else(|| rest.strip_suffix("PM").map(|rest| (rest, 12)));
    let within_the_hour =
        Time::fully(&format!("00{}", half.map_or(rest.as_str(), |(rest, _)| rest.trim_end())))?;
    let hour: i64 = hour.parse::<u8>().ok().filter(|_| hour.len() <= 2)?.into();
    let hour = match half {
        Some((_, from)) if (1..=12).contains(&hour) => hour % 12 + from,
        None if hour < 24 => hour,
        _ => return None,
    };
    Some(
        spelled_date(date.trim_end_matches([' ', ',']), order)? * MICROS_PER_DAY
            + hour * 3600 * MICROS_PER_SECOND
            + within_the_hour,
    )
}
