//! JSON as characters: whether it is well formed, its white space, and its escapes.

use std::fmt::Write;

use super::scanner::{Fault, Kind, Scanner, Sink, plain_run, tokens};
use crate::data::room;
use crate::error::quoted;
use crate::{Error, Result};

/// The length of an escape such as `\u00e9`.
const UNICODE_ESCAPE_BYTES: usize = 6;

/// Refuses text that is not one value of strict JSON, or that nests too deeply.
pub(crate) fn check(text: &str) -> Result<()> {
    let mut scanner = Scanner::new(text.as_bytes());
    scanner.value(&mut StrictCheck, 0).map_err(|fault| not_json(text, &fault))?;
    match scanner.peek() {
        None => Ok(()),
        Some(_) => Err(not_json(text, &scanner.fault("the end of the text"))),
    }
}

/// A sink that keeps nothing.
struct StrictCheck;

impl Sink for StrictCheck {
    const ALLOWS_NOT_FINITE: bool = false;

    fn scalar(&mut self, _kind: Kind, _start: usize, _end: usize) {}

    fn open(&mut self, _kind: Kind, _start: usize) -> usize {
        0
    }

    fn close(&mut self, _opened: usize, _end: usize) {}
}

#[cold]
fn not_json(text: &str, fault: &Fault) -> Error {
    if fault.is_too_deep() {
        return Error::limit("JSON can be nested at most 256 levels deep");
    }
    let before = &text[..fault.offset];
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
    Error::value(format!(
        "{} is not JSON: expected {} at line {line} column {column}",
        quoted(text),
        fault.expected
    ))
}

/// Appends `json` with no white space between its parts.
pub(crate) fn write_compact(json: &str, out: &mut String) {
    out.extend(tokens(json));
}

/// `json` with a line for each element and member.
pub(crate) fn pretty(json: &str) -> Result<String> {
    let mut out = String::new();
    let mut depth = 0_usize;
    let mut previous = "";
    for token in tokens(json) {
        let follows_open = matches!(previous, "[" | "{");
        let is_close = matches!(token, "]" | "}");
        depth = (depth + usize::from(follows_open)).saturating_sub(is_close.into());
        // Where both hold, the array or object is empty, and stays on one line.
        if follows_open != is_close || previous == "," {
            room::check(out.len())?;
            out.push('\n');
            out.extend(std::iter::repeat_n("    ", depth));
        }
        out.push_str(if token == ":" { ": " } else { token });
        previous = token;
    }
    Ok(out)
}

/// Escapes the end of `out`, from `start` on, as the content of a string.
pub(crate) fn escape(out: &mut String, start: usize) {
    // Never stopping early lets the loop use vector instructions.
    let is_special = |byte: u8| (byte < b' ') | (byte == b'"') | (byte == b'\\');
    if !out[start..].bytes().fold(false, |found, byte| found | is_special(byte)) {
        return;
    }
    for c in out.split_off(start).chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => out.extend(c.escape_default()),
            ..' ' => _ = write!(out, "\\u{:04x}", u32::from(c)),
            _ => out.push(c),
        }
    }
}

/// The content of a well-formed `string`, which has its quotes. Half a surrogate pair is no
/// character, and becomes U+FFFD.
pub(super) fn unescape(string: &str) -> String {
    let mut rest = &string[1..string.len() - 1];
    let mut content = String::with_capacity(rest.len());
    loop {
        let (plain, escaped) = rest.split_at(plain_run(rest.as_bytes()));
        content.push_str(plain);
        let Some((c, length)) = first_escape(escaped.as_bytes()) else { return content };
        content.push(c);
        rest = &escaped[length..];
    }
}

/// The character that is escaped at the start of `text`, and how many bytes stand for it.
fn first_escape(text: &[u8]) -> Option<(char, usize)> {
    let c = match text.strip_prefix(b"\\")?.first()? {
        b'b' => '\x08',
        b'f' => '\x0c',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        &itself @ (b'"' | b'\\' | b'/') => char::from(itself),
        _ => {
            // A surrogate pair is two escapes in a row.
            let units = text.chunks_exact(UNICODE_ESCAPE_BYTES).map_while(code_unit);
            let c = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((c, c.len_utf16() * UNICODE_ESCAPE_BYTES));
        }
    };
    Some((c, 2))
}

/// The UTF-16 code unit of an escape such as `\u00e9`.
fn code_unit(escape: &[u8]) -> Option<u16> {
    let digits = escape.strip_prefix(b"\\u")?;
    digits
        .iter()
        .try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

#[cfg(test)]
mod tests {
    use serde::de::IgnoredAny;

    use super::*;

    fn random_text(rng: &mut fastrand::Rng, parts: &[&str]) -> String {
        (0..rng.usize(..8)).map(|_| *rng.choice(parts).unwrap()).collect()
    }

    #[test]
    fn check_accepts_what_serde_json_accepts() {
        let parts =
            r#"[ ] [ ] { } {"a": , : " "é" \ \u00e9 0 1 12345678 - + . e true null NaN Infinity"#;
        let parts: Vec<&str> = parts.split(' ').chain([" ", "\n", "\x0c"]).collect();
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let text = random_text(&mut rng, &parts);
            let is_json = serde_json::from_str::<IgnoredAny>(&text).is_ok();
            assert_eq!(check(&text).is_ok(), is_json, "{text:?}");
        }
    }

    #[test]
    fn check_says_where_the_text_breaks() {
        let error = check("[1,\n \"é\", NaN]").unwrap_err();
        assert!(error.message().ends_with("is not JSON: expected a value at line 2 column 7"));
    }

    #[test]
    fn unescape_agrees_with_serde_json() {
        let parts = r#"a é u \" \\ \/ \b \f \n \r \t \u0000 \u00E9 \ud83d\ude00"#;
        let parts: Vec<&str> = parts.split(' ').collect();
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let string = format!("\"{}\"", random_text(&mut rng, &parts));
            assert_eq!(unescape(&string), serde_json::from_str::<String>(&string).unwrap());
        }
    }

    #[test]
    fn half_a_surrogate_pair_is_replaced() {
        assert_eq!(
            unescape(r#""\ud83d\ud83d\ude00\ude00\ud83d\u0041""#),
            "\u{fffd}😀\u{fffd}\u{fffd}A"
        );
    }
}
