//! Dates and times as people, mail, web servers and JavaScript write them.

use std::ops::RangeInclusive;

use crate::functions::calendar::days_from_civil;

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const NANOS_PER_DAY: i64 = 86_400 * NANOS_PER_SECOND;

const MONTHS: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

/// The zones that RFC 5322 names, with their hours east of UTC. Outside mail, several zones go by
/// each of these names.
const MAIL_ZONES: [(&str, i32); 8] = [
    ("EST", -5),
    ("EDT", -4),
    ("CST", -6),
    ("CDT", -5),
    ("MST", -7),
    ("MDT", -6),
    ("PST", -8),
    ("PDT", -7),
];

/// Two-digit years that may as well be a birth in the last century as a deadline in this one.
/// Those below are in the 2000s and those above in the 1900s, as for `strptime`.
const YEARS_OF_EITHER_CENTURY: RangeInclusive<u32> = 40..=68;

/// How to read a date of three numbers that does not start with a year of four digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::io::csv) enum DateOrder {
    /// Only if it makes no difference.
    Either,
    DayFirst,
    MonthFirst,
    YearFirst,
}

impl DateOrder {
    pub const ALL: [Self; 4] = [Self::Either, Self::DayFirst, Self::MonthFirst, Self::YearFirst];
}

#[derive(Clone, Copy)]
enum Year {
    Full(u32),
    TwoDigits(u32),
}

#[derive(Clone, Copy)]
enum WrittenDate {
    /// The name of its month, or a year in front, tells the order.
    Ordered {
        year: Year,
        month: u32,
        day: u32,
    },
    Numbers {
        first: u32,
        second: u32,
        last: Year,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::io::csv) enum Zone {
    None,
    /// Seconds east of UTC.
    Offset(i32),
    /// A name such as `IST`, which does not tell the offset.
    Unknown,
}

/// A date, with or without a time of day, taken apart before the order of its numbers is known.
#[derive(Clone, Copy)]
pub(in crate::io::csv) struct Moment {
    date: WrittenDate,
    /// Nanoseconds since midnight.
    pub clock: Option<i64>,
    pub zone: Zone,
}

/// Whether `text` is surely a date, and one that does not sort as text does.
pub(in crate::io) fn is_date_out_of_order(text: &str) -> bool {
    let is_year = |digits: &str| digits.len() == 4;
    let mut numbers = text.split(|c: char| !c.is_ascii_digit());
    let is_a_day = |moment: Moment| DateOrder::ALL.iter().any(|order| moment.day(*order).is_some());
    !numbers.next().is_some_and(is_year)
        && numbers.any(is_year)
        && Moment::parse(text).is_some_and(is_a_day)
}

impl Moment {
    pub fn parse(text: &str) -> Option<Self> {
        if let Some(usual) = respelled(text) {
            return Self::parse(&usual);
        }
        let Some((date, time)) = split_at_clock(text) else {
            return Some(Self { date: written_date(text)?, clock: None, zone: Zone::None });
        };
        let (clock, rest) = leading_clock(time)?;
        // JavaScript, Java and mail may end with the zone's name in brackets.
        let named = rest.split_once(['(', '[']).filter(|_| rest.ends_with([')', ']']));
        let rest = named.map_or(rest, |(offset, _)| offset);
        // C and Twitter put the year last.
        let (zone, date) = match rest.trim_end().rsplit_once(' ') {
            Some((zone, year)) if number(year, 4..=4).is_some() => {
                (zone, written_date(&format!("{date} {year}"))?)
            }
            _ => (rest, written_date(date)?),
        };
        let is_mail = past_weekday(text) != text;
        Some(Self { date, clock: Some(clock), zone: zone_of(zone.trim(), is_mail)? })
    }

    /// Its day since 1970, if its numbers are a date in this order.
    pub fn day(self, order: DateOrder) -> Option<i64> {
        let (year, month, day) = self.parts(order)?;
        let year = match year {
            Year::Full(year) => year,
            Year::TwoDigits(year) if year > *YEARS_OF_EITHER_CENTURY.end() => 1900 + year,
            Year::TwoDigits(year) => 2000 + year,
        };
        days_from_civil(year.into(), month, day)
    }

    fn parts(self, order: DateOrder) -> Option<(Year, u32, u32)> {
        let (first, second, last) = match self.date {
            WrittenDate::Ordered { year, month, day } => return Some((year, month, day)),
            WrittenDate::Numbers { first, second, last } => (first, second, last),
        };
        match (order, last) {
            (DateOrder::DayFirst, _) => Some((last, second, first)),
            (DateOrder::MonthFirst, _) => Some((last, first, second)),
            (DateOrder::Either, Year::Full(_)) if first == second => Some((last, first, second)),
            (DateOrder::YearFirst, Year::TwoDigits(day)) => {
                Some((Year::TwoDigits(first), second, day))
            }
            _ => None,
        }
    }

    /// Nanoseconds since 1970: in UTC if it has an offset, and else on its own clock.
    pub fn nanos(self, order: DateOrder) -> Option<i128> {
        let offset = if let Zone::Offset(seconds) = self.zone { seconds } else { 0 };
        let clock = self.clock.unwrap_or(0) - i64::from(offset) * NANOS_PER_SECOND;
        Some(i128::from(self.day(order)?) * i128::from(NANOS_PER_DAY) + i128::from(clock))
    }

    pub fn is_of_either_century(self, order: DateOrder) -> bool {
        matches!(self.parts(order), Some((Year::TwoDigits(year), ..))
            if YEARS_OF_EITHER_CENTURY.contains(&year))
    }

    /// The first and last of three short numbers, either of which may be the year.
    pub fn possible_years(self) -> Option<[u32; 2]> {
        match self.date {
            WrittenDate::Numbers { first, last: Year::TwoDigits(last), .. } => Some([first, last]),
            _ => None,
        }
    }
}

/// The usual spelling of `31JAN2024:10:00:00` from SAS, of `31-JAN-24 09.05.00.000000 AM` from
/// Oracle, and of `2024年1月31日`.
fn respelled(text: &str) -> Option<String> {
    let is_a_month =
        |at: usize| text.get(at..at + 3).is_some_and(|name| place_among(name, MONTHS).is_some());
    match text.as_bytes() {
        [b'0'..=b'3', b'0'..=b'9', _, _, _, b'0'..=b'9', ..] if is_a_month(2) => {
            Some(format!("{} {} {}", &text[..2], &text[2..5], text[5..].replacen(':', " ", 1)))
                .filter(|_| !text.contains(' '))
        }
        [_, _, b'-', _, _, _, b'-', ..] if is_a_month(3) && !text.contains(':') => {
            (text.matches('.').count() > 1).then(|| text.replacen('.', ":", 2))
        }
        _ => text.contains('年').then(|| text.replace(['年', '月'], "/").replace('日', "")),
    }
}

fn number(text: &str, lengths: RangeInclusive<usize>) -> Option<u32> {
    let is_digits = lengths.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    is_digits.then(|| text.parse().ok())?
}

/// The place in `names` of the one that `word` spells, in full or by its first letters.
fn place_among(word: &str, names: &str) -> Option<u32> {
    let is_it = |name: &str| {
        ([3, name.len()].contains(&word.len()) || word.eq_ignore_ascii_case("sept"))
            && name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    names.split(' ').zip(1..).find(|(name, _)| is_it(name)).map(|(_, place)| place)
}

fn past_weekday(text: &str) -> &str {
    match text.split_once([',', ' ']) {
        Some((word, rest)) if place_among(word, WEEKDAYS).is_some() => rest.trim_start(),
        _ => text,
    }
}

/// The text of the date, and that from the hour on.
fn split_at_clock(text: &str) -> Option<(&str, &str)> {
    let colon = text.find(':')?;
    let before_hour = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    // A web server joins them with a colon too: `12/Mar/2024:10:00:00`.
    if colon - before_hour.len() == 4 {
        return Some((&text[..colon], &text[colon + 1..]));
    }
    let date = before_hour.strip_suffix([' ', 'T'])?.trim_end_matches([' ', ',']);
    Some((date.strip_suffix(" at").unwrap_or(date), &text[before_hour.len()..]))
}

/// The nanoseconds since midnight of a leading `21:05:30.5` or `9:05 PM`, and the text after it.
fn leading_clock(text: &str) -> Option<(i64, &str)> {
    let end = text.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c)).unwrap_or(text.len());
    let (digits, rest) = text.split_at(end);
    let (digits, fraction) = digits.split_once(['.', ',']).unwrap_or((digits, "0"));
    let (hour, minute, second) = match digits.split(':').collect::<Vec<_>>()[..] {
        [hour, minute, second] => (hour, minute, second),
        [hour, minute] if end == digits.len() => (hour, minute, "00"),
        _ => return None,
    };
    let hour = number(hour, 1..=2)?;
    let minute = number(minute, 2..=2).filter(|minute| *minute < 60)?;
    let second = number(second, 2..=2).filter(|second| *second < 60)?;
    let nanos = number(fraction, 1..=9)? * 10_u32.pow(9 - fraction.len() as u32);
    let (hour, rest) = match leading_half_of_day(rest.trim_start()) {
        Some((first_hour, rest)) if (1..=12).contains(&hour) => (hour % 12 + first_hour, rest),
        None if hour < 24 || (hour, minute, second, nanos) == (24, 0, 0, 0) => (hour, rest),
        _ => return None,
    };
    let seconds = i64::from((hour * 60 + minute) * 60 + second);
    Some((seconds * NANOS_PER_SECOND + i64::from(nanos), rest))
}

/// The first hour of a leading `AM` or `PM`, and the text after it.
fn leading_half_of_day(text: &str) -> Option<(u32, &str)> {
    [("am", 0), ("pm", 12), ("a.m.", 0), ("p.m.", 12)].into_iter().find_map(|(name, first_hour)| {
        let (start, rest) = text.split_at_checked(name.len())?;
        let ends_the_word = !rest.starts_with(char::is_alphabetic);
        (start.eq_ignore_ascii_case(name) && ends_the_word).then_some((first_hour, rest))
    })
}

/// A time of day with no date, in nanoseconds since midnight.
pub(in crate::io::csv) fn time_of_day(text: &str) -> Option<i64> {
    leading_clock(text).filter(|(_, rest)| rest.is_empty()).map(|(clock, _)| clock)
}

/// `37:30`, `125:00:00` or `-1:15:00`.
pub(super) fn is_duration(text: &str) -> bool {
    let Some((hours, rest)) = text.split_once(':') else { return false };
    let has_hours = number(hours.strip_prefix('-').unwrap_or(hours), 1..=6).is_some();
    has_hours && time_of_day(&format!("0:{rest}")).is_some()
}

/// `Z`, `UTC`, `+0200`, `-06:00`, `GMT+2` and the like.
fn zone_of(text: &str, is_mail: bool) -> Option<Zone> {
    if text.is_empty() {
        return Some(Zone::None);
    }
    if let Some((_, hours)) = MAIL_ZONES.iter().find(|(name, _)| is_mail && *name == text) {
        return Some(Zone::Offset(hours * 3600));
    }
    let offset = ["UTC", "UT", "GMT", "Z"].iter().find_map(|name| text.strip_prefix(name));
    let offset = offset.unwrap_or(text).trim_start();
    if offset.is_empty() {
        return Some(Zone::Offset(0));
    }
    let Some(digits) = offset.strip_prefix(['+', '-']) else {
        let is_name = text.bytes().all(|byte| byte.is_ascii_alphabetic() || b"/_".contains(&byte));
        return (is_name && text.starts_with(char::is_uppercase)).then_some(Zone::Unknown);
    };
    // Go adds the name of the zone.
    let is_a_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase());
    let named = digits.split_once(' ').filter(|(_, name)| is_a_name(name));
    let digits = named.map_or(digits, |(digits, _)| digits);
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() == 4 => digits.split_at_checked(2)?,
        None => (digits, "00"),
    };
    let hours = number(hours, 1..=2).filter(|hours| *hours < 24)?;
    let minutes = number(minutes, 2..=2).filter(|minutes| *minutes < 60)?;
    let seconds = (hours * 3600 + minutes * 60).cast_signed();
    Some(Zone::Offset(if offset.starts_with('-') { -seconds } else { seconds }))
}

/// `31/01/2024`, `1-31-24`, `2024.01.31.`, `28-FEB-24`, `Wed, 31st Jan 2024` and the like.
fn written_date(text: &str) -> Option<WrittenDate> {
    let text = past_weekday(text);
    let text = text.strip_suffix('.').unwrap_or(text);
    let mut parts = text.split(['/', '-', '.', ' ', ',']).filter(|part| !part.is_empty());
    let [first, second, last] = [parts.next()?, parts.next()?, parts.next()?];
    if parts.next().is_some() || !text.starts_with(first) || !text.ends_with(last) {
        return None;
    }
    let full_year = |part: &str| number(part, 4..=4).filter(|year| *year >= 1000).map(Year::Full);
    let year = |part: &str| full_year(part).or(number(part, 2..=2).map(Year::TwoDigits));
    let small = |part: &str| number(part, 1..=2);
    let ordered = |year: Option<Year>, month: u32, day: &str| {
        let cardinal = ["st", "nd", "rd", "th"].iter().find_map(|end| day.strip_suffix(end));
        Some(WrittenDate::Ordered { year: year?, month, day: small(cardinal.unwrap_or(day))? })
    };
    if let Some(month) = place_among(first, MONTHS) {
        return ordered(year(last), month, second);
    }
    if let Some(month) = place_among(second, MONTHS) {
        return ordered(year(last), month, first).or(ordered(full_year(first), month, last));
    }
    // Numbers alone are joined by the same sign twice.
    let joint = text[first.len()..text.len() - last.len()].split_once(second);
    let (joint, _) = joint.filter(|(before, after)| before == after)?;
    let is_padded = second.len() == 2 && first.len().min(last.len()) == 2;
    // The versions `2024.1.5` and `10.4.12` are no dates, and nor is the code `1-2-24`.
    let may_be_a_code =
        !is_padded && (joint == "." && last.len() < 4 || joint == "-" && text.len() < 8);
    if !matches!(joint, "/" | "-" | "." | ". ") || may_be_a_code {
        return None;
    }
    match first.len() {
        4 => ordered(full_year(first), small(second)?, last),
        _ => Some(WrittenDate::Numbers {
            first: small(first)?,
            second: small(second)?,
            last: year(last)?,
        }),
    }
}

/// Whether `text` is a month with no day, as `Jan-24` and `03/2024` are.
pub(in crate::io::csv) fn is_month(text: &str) -> bool {
    let Some((month, year)) = text.split_once(['-', '/', ' ']) else { return false };
    let is_numbered = number(month, 1..=2).is_some_and(|month| (1..=12).contains(&month));
    let is_year = number(year, 4..=4).is_some_and(|year| (1900..2100).contains(&year));
    place_among(month, MONTHS).is_some() && (is_year || number(year, 2..=2).is_some())
        || is_numbered && is_year && text.contains('/')
}

/// A `strptime` format that reads `date`, with the day first if that can be.
pub(in crate::io) fn format_of(date: &str) -> String {
    let may_be_day_first =
        Moment::parse(date).and_then(|moment| moment.day(DateOrder::DayFirst)).is_some();
    format_like(date, if may_be_day_first { DateOrder::DayFirst } else { DateOrder::MonthFirst })
}

/// The `strptime` format of `example`, whose short numbers are in this `order`.
pub(in crate::io::csv) fn format_like(example: &str, order: DateOrder) -> String {
    let (date, time) = split_at_clock(example).unwrap_or((example, ""));
    let has_month_name = pieces(date).any(|piece| place_among(piece, MONTHS).is_some());
    let mut numbers = match order {
        _ if has_month_name && is_month(date) => vec!["%y"],
        _ if has_month_name => vec!["%d", "%y"],
        _ if is_month(date) || pieces(date).next().is_some_and(|first| first.len() == 4) => {
            vec!["%m", "%d"]
        }
        DateOrder::MonthFirst => vec!["%m", "%d", "%y"],
        DateOrder::YearFirst => vec!["%y", "%m", "%d"],
        DateOrder::DayFirst | DateOrder::Either => vec!["%d", "%m", "%y"],
    };
    let has_half = pieces(time).any(|piece| leading_half_of_day(piece).is_some());
    let mut clock = vec![if has_half { "%I" } else { "%H" }, "%M", "%S", "%f"];
    let specifier = |piece, queue: &mut Vec<&'static str>| match piece {
        _ if number(piece, 4..=4).is_some() && !queue.contains(&"%f") => "%Y",
        _ if number(piece, 1..=9).is_some() && !queue.is_empty() => queue.remove(0),
        _ if place_among(piece, MONTHS).is_some() => ["%b", "%B"][usize::from(piece.len() > 3)],
        _ if place_among(piece, WEEKDAYS).is_some() => ["%a", "%A"][usize::from(piece.len() > 3)],
        _ if leading_half_of_day(piece).is_some() => "%p",
        literal => literal,
    };
    let (time, offset) = time.split_once(['+', '-']).map_or((time, ""), |(time, _)| (time, "%z"));
    let joint = example[date.len()..].split(|c: char| c.is_ascii_digit()).next();
    let mut format: String = pieces(date).map(|piece| specifier(piece, &mut numbers)).collect();
    format.extend(joint);
    format.extend(pieces(time).map(|piece| specifier(piece, &mut clock)));
    format + offset
}

/// The runs of digits, the runs of letters and what is between them.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic());
    let runs = text.as_bytes().chunk_by(move |a, b| class(a) == class(b));
    runs.filter_map(|run| str::from_utf8(run).ok())
}
