//! LIKE, ILIKE and GLOB: the syntax of their patterns.

use std::mem;
use std::str::Chars;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};

use super::edit::{lower, push_lower};
use super::haystack::{only_varying_text, rows_containing};
use super::prepared::Prepared;
use super::wildcard::{Atom, Pattern};
use crate::data::Type::{Boolean, Varchar};
use crate::data::room;
use crate::error::quoted;
use crate::functions::scalar::Scalars;
use crate::functions::{Call, Kernel};
use crate::{Error, Result};

pub(super) fn register(functions: &mut Scalars) {
    let mut add = |name, count, kernel: Kernel, doc| {
        functions.add(name, doc).form(vec![Varchar; count], Boolean, kernel);
    };
    add("~~", 2, like::<true>, "LIKE: `%` matches any text, and `_` any one character.");
    add("~~*", 2, ilike::<true>, "ILIKE: as LIKE, but ignores case.");
    add("~~~", 2, glob, "GLOB: `*` matches any text, `?` any character, and `[a-z]` one of a set.");
    add("like_escape", 3, like::<true>, "LIKE, with a character that makes the next one literal.");
    add("ilike_escape", 3, ilike::<true>, "As `like_escape`, but ignores case.");
    add("not_like_escape", 3, like::<false>, "The opposite of `like_escape`.");
    add("not_ilike_escape", 3, ilike::<false>, "The opposite of `ilike_escape`.");
}

/// LIKE or, if `WANTED` is false, NOT LIKE.
fn like<const WANTED: bool>(call: &Call) -> Result<ArrayRef> {
    let text = call.reader(0);
    let mut pattern =
        Prepared::new(call, [1, 2], |[pattern, escape]| parse_like(pattern, escape, |c| c));
    if let Some(texts) = only_varying_text(call) {
        let pattern = &*pattern.at(0)?;
        if let Some(needle) = pattern.needle() {
            let matches = rows_containing(texts, needle, |text| pattern.matches(text));
            let answers = if WANTED { matches } else { !&matches };
            return Ok(Arc::new(BooleanArray::new(answers, call.nulls())));
        }
    }
    call.map_rows(|row| Ok(pattern.at(row)?.matches(text(row)) == WANTED))
}

fn ilike<const WANTED: bool>(call: &Call) -> Result<ArrayRef> {
    let text = call.reader(0);
    let mut lowered = String::new();
    let mut pattern =
        Prepared::new(call, [1, 2], |[pattern, escape]| parse_like(pattern, escape, lower));
    call.map_rows(|row| {
        lowered.clear();
        push_lower(text(row), &mut lowered);
        Ok(pattern.at(row)?.matches(&lowered) == WANTED)
    })
}

fn glob(call: &Call) -> Result<ArrayRef> {
    let text = call.reader(0);
    let mut pattern = Prepared::new(call, [1], |[pattern]| {
        room::check(Pattern::most_bytes(pattern, '*')).map(|()| parse_glob(pattern))
    });
    call.map_rows(|row| Ok(pattern.at(row)?.as_ref().is_some_and(|glob| glob.matches(text(row)))))
}

/// `fold` is applied to each character of the pattern and of the escape.
fn parse_like(pattern: &str, escape: &str, fold: fn(char) -> char) -> Result<Pattern> {
    if escape.chars().nth(1).is_some() {
        let escape = quoted(escape);
        return Err(Error::value(format!("the escape {escape} is more than one character")));
    }
    room::check(Pattern::most_bytes(pattern, '%'))?;
    let escape = escape.chars().next().map(fold);
    let mut chars = pattern.chars().map(fold);
    let mut segments = Vec::new();
    let mut atoms = Vec::new();
    while let Some(c) = chars.next() {
        match c {
            _ if Some(c) == escape => {
                let escaped = chars.next().ok_or_else(|| {
                    Error::value(format!("the pattern {} ends with its escape", quoted(pattern)))
                })?;
                atoms.push(Atom::Char(escaped));
            }
            '%' => segments.push(mem::take(&mut atoms)),
            '_' => atoms.push(Atom::Any),
            _ => atoms.push(Atom::Char(c)),
        }
    }
    segments.push(atoms);
    Ok(Pattern::new(segments))
}

/// `None` for a pattern that breaks off, and so matches nothing.
fn parse_glob(pattern: &str) -> Option<Pattern> {
    let mut segments = Vec::new();
    let mut atoms = Vec::new();
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        match c {
            '*' => segments.push(mem::take(&mut atoms)),
            '?' => atoms.push(Atom::Any),
            '[' => atoms.push(parse_class(&mut chars)?),
            '\\' => atoms.push(Atom::Char(chars.next()?)),
            _ => atoms.push(Atom::Char(c)),
        }
    }
    segments.push(atoms);
    Some(Pattern::new(segments))
}

/// Reads what follows a `[`. A `]` that comes first and a `-` that comes last are literal.
fn parse_class(chars: &mut Chars) -> Option<Atom> {
    let is_negated = chars.as_str().starts_with('!');
    if is_negated {
        chars.next();
    }
    let mut ranges = Vec::new();
    loop {
        let first = chars.next()?;
        if first == ']' && !ranges.is_empty() {
            return Some(Atom::Class { ranges, is_negated });
        }
        let is_range = chars.as_str().starts_with('-') && !chars.as_str().starts_with("-]");
        let last = if is_range { chars.nth(1)? } else { first };
        ranges.push(first..=last);
    }
}
