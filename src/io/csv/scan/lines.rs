//! The fields of a line in the layouts that have no delimiter: fixed widths, bars, and web logs.

use std::ops::Range;

use unicode_width::UnicodeWidthChar;

use super::field::RawField;
use super::text::Fault;
use crate::data::Type;
use crate::io::csv::dialect::Separator;

pub(in crate::io::csv) const BARS: [char; 5] = ['|', '│', '║', '┃', '┆'];

pub(in crate::io::csv) const WEB_LOG_COLUMNS: [(&str, Type); 11] = [
    ("host", Type::Varchar),
    ("ident", Type::Varchar),
    ("user", Type::Varchar),
    ("time", Type::TimestampTz),
    ("method", Type::Varchar),
    ("path", Type::Varchar),
    ("protocol", Type::Varchar),
    ("status", Type::BigInt),
    ("bytes", Type::BigInt),
    ("referrer", Type::Varchar),
    ("user_agent", Type::Varchar),
];

// Indices into `WEB_LOG_COLUMNS`.
const STATUS_COLUMN: usize = 7;
const REFERRER_COLUMN: usize = 9;

/// Puts the fields of `bytes[line]` in `fields`. A blank line is one blank field.
pub(super) fn split(
    bytes: &[u8],
    line: Range<usize>,
    separator: &Separator,
    fields: &mut Vec<RawField>,
) -> Result<(), Fault> {
    let start = line.start;
    let text = str::from_utf8(&bytes[line.clone()]).map_err(|_| Fault::not_utf8(start))?;
    let ranges = match separator {
        _ if text.trim().is_empty() => vec![0..0; 1],
        Separator::Widths { widths, has_gaps } => {
            by_widths(text, widths, *has_gaps).ok_or_else(|| {
                Fault::new(start, "a value runs past the width of its column").with_hint(&format!(
                    "read_csv(…, ignore_errors => true) skips such rows; `widths` takes other \
                         widths than {widths:?}, and layout => 'spaces' splits at every space"
                ))
            })?
        }
        Separator::Bars => between_bars(text),
        _ => {
            return web_log(text, start, fields).ok_or_else(|| {
                Fault::new(start, "the line is not in the common or the combined format of logs")
                    .with_hint("read_csv(…, ignore_errors => true) skips such lines")
            });
        }
    };
    fields.extend(ranges.into_iter().map(|range| {
        let field = &text[range.clone()];
        let first = start + range.start + field.len() - field.trim_start().len();
        RawField::bare(first..first + field.trim().len())
    }));
    Ok(())
}

/// `None` if a cut would be inside a value, in a table that `has_gaps` between its columns.
fn by_widths(text: &str, widths: &[usize], has_gaps: bool) -> Option<Vec<Range<usize>>> {
    let mut characters = text.char_indices().peekable();
    let mut ranges = Vec::with_capacity(widths.len());
    let mut screen_column = 0;
    let mut end_column = 0;
    let mut start = 0;
    for width in widths.iter().take(widths.len().saturating_sub(1)) {
        end_column += width;
        while let Some((_, character)) = characters.next_if(|_| screen_column < end_column) {
            screen_column += character.width().unwrap_or(1);
        }
        let end = characters.peek().map_or(text.len(), |(at, _)| *at);
        let cuts_a_value =
            || end < text.len() && !text[..end].ends_with(' ') && !text[end..].starts_with(' ');
        if has_gaps && cuts_a_value() {
            return None;
        }
        ranges.push(start..end);
        start = end;
    }
    ranges.push(start..text.len());
    Some(ranges)
}

/// `+---+---+`, `|:-|-:|` or `├───┼───┤`, but not `| - | - |`, which has values.
fn is_border(text: &str) -> bool {
    let is_stroke = |c: char| "-=".contains(c) || ('─'..='╿').contains(&c) && !BARS.contains(&c);
    let is_drawing = text.chars().all(|c| is_stroke(c) || BARS.contains(&c) || "+: ".contains(c));
    let is_joined = |(a, b)| is_stroke(a) && (is_stroke(b) || b == ':' || BARS.contains(&b));
    is_drawing && text.chars().zip(text.chars().skip(1)).any(is_joined)
}

/// A border has no fields, and a line with no bar at its start is a single field.
fn between_bars(text: &str) -> Vec<Range<usize>> {
    if is_border(text) {
        return Vec::new();
    } else if !text.trim_start().starts_with(BARS) {
        return vec![0..text.len(); 1];
    }
    let bars = text.match_indices(BARS).filter(|(at, _)| !text[..*at].ends_with('\\'));
    let bars: Vec<Range<usize>> = bars.map(|(at, bar)| at..at + bar.len()).collect();
    let mut ranges: Vec<_> = bars.windows(2).map(|pair| pair[0].end..pair[1].start).collect();
    // Markdown does not need the last bar.
    let rest = bars.last().map_or(0, |bar| bar.end)..text.len();
    if ranges.is_empty() || !text[rest.clone()].trim().is_empty() {
        ranges.push(rest);
    }
    ranges
}

/// `host ident user [time] "request" status bytes`, and any fields after those. A dash is NULL.
fn web_log(text: &str, start: usize, fields: &mut Vec<RawField>) -> Option<()> {
    let mut push = |part: &str, is_quoted: bool| {
        let first = start + (part.as_ptr().addr() - text.as_ptr().addr());
        fields.push(match part {
            "" | "-" => RawField::bare(first..first),
            _ => RawField { range: first..first + part.len(), is_quoted, follows_a_space: false },
        });
    };
    let (who, rest) = text.split_once(" [")?;
    let (host, who) = who.split_once(' ')?;
    let (ident, user) = who.split_once(' ')?;
    let (time, rest) = rest.split_once("] ")?;
    let (request, mut rest) = leading_quoted(rest)?;
    [host, ident, user, time].into_iter().for_each(|part| push(part, false));
    // What a client sent in the place of a request is kept whole, as its path.
    let nothing = &request[..0];
    let is_method =
        |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_uppercase());
    let (method, target) = match request.split_once(' ') {
        Some((method, target)) if is_method(method) => (method, target),
        _ => (nothing, request),
    };
    let (path, protocol) = match target.rsplit_once(' ') {
        Some((path, protocol)) if protocol.starts_with("HTTP/") => (path, protocol),
        _ => (target, nothing),
    };
    [method, path, protocol].into_iter().for_each(|part| push(part, true));
    let mut column = STATUS_COLUMN;
    while let Some(next) = rest.strip_prefix(' ').filter(|next| !next.trim().is_empty()) {
        let (part, after) = match next.starts_with('"') {
            true => leading_quoted(next)?,
            false => next.split_at(next.find(' ').unwrap_or(next.len())),
        };
        let is_figure = part == "-" || part.bytes().all(|byte| byte.is_ascii_digit());
        if column < REFERRER_COLUMN && !is_figure {
            return None;
        }
        push(part, next.starts_with('"'));
        rest = after;
        column += 1;
    }
    // The common format has no referrer and no user agent.
    (column..WEB_LOG_COLUMNS.len()).for_each(|_| push(nothing, false));
    (column >= REFERRER_COLUMN).then_some(())
}

/// The inside of the quotes that `text` starts with, and what follows them.
fn leading_quoted(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix('"')?;
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', inside.as_bytes().get(at..)?)?;
        if inside.as_bytes()[at] == b'"' {
            return Some((&inside[..at], &inside[at + 1..]));
        }
        at += 2;
    }
}
