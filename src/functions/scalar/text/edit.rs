//! Making new text from old: case, accents, order, repetition and padding.

use arrow::array::ArrayRef;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

use super::build::{check_size, rewrite};
use super::prepared::Prepared;
use super::slice::{Chars, Unit};
use crate::data::Type::{BigInt, Blob, Varchar};
use crate::error::quoted;
use crate::functions::Call;
use crate::functions::scalar::Scalars;
use crate::{Error, Result};

pub(super) fn register(functions: &mut Scalars) {
    functions.add("upper", "The text in upper case.").aliases(&["ucase"]).form(
        [Varchar],
        Varchar,
        |call| edit(call, push_upper),
    );
    functions.add("lower", "The text in lower case.").aliases(&["lcase"]).form(
        [Varchar],
        Varchar,
        |call| edit(call, push_lower),
    );
    functions.add("reverse", "The grapheme clusters of the text in reverse order.").form(
        [Varchar],
        Varchar,
        |call| {
            edit(call, |text, out| {
                if text.is_ascii() {
                    out.extend(text.chars().rev());
                } else {
                    out.extend(text.graphemes(true).rev());
                }
            })
        },
    );
    functions.add("strip_accents", "The text without accents and other combining marks.").form(
        [Varchar],
        Varchar,
        |call| {
            edit(call, |text, out| {
                if text.is_ascii() {
                    out.push_str(text);
                } else {
                    out.extend(text.nfd().filter(|&c| !is_combining_mark(c)).nfc());
                }
            })
        },
    );
    functions.add("nfc_normalize", "The text in Unicode's composed normal form.").form(
        [Varchar],
        Varchar,
        |call| {
            edit(call, |text, out| {
                if text.is_ascii() {
                    out.push_str(text);
                } else {
                    out.extend(text.nfc());
                }
            })
        },
    );
    functions
        .add("translate", "Swaps each character of the second text for its match in the third.")
        .form([Varchar, Varchar, Varchar], Varchar, translate);
    functions
        .add("repeat", "The text, blob or list, a number of times over.")
        .form([Varchar, BigInt], Varchar, repeat)
        .form([Blob, BigInt], Blob, repeat_blob);
    functions.add("lpad", "The text cut to a length, or filled up to it on the left.").form(
        [Varchar, BigInt, Varchar],
        Varchar,
        pad::<true>,
    );
    functions.add("rpad", "The text cut to a length, or filled up to it on the right.").form(
        [Varchar, BigInt, Varchar],
        Varchar,
        pad::<false>,
    );
    functions
        .add(
            "overlay",
            "Puts the second text over the first at a position, or over a length of it.",
        )
        .form([Varchar, Varchar, BigInt], Varchar, overlay)
        .form([Varchar, Varchar, BigInt, BigInt], Varchar, overlay);
}

fn edit(call: &Call, write: impl Fn(&str, &mut String)) -> Result<ArrayRef> {
    rewrite(call, |_, text, out| {
        write(text, out);
        Ok(())
    })
}

/// Case is changed one character for one, whatever stands beside it, so lengths are kept.
pub(super) fn push_lower(text: &str, out: &mut String) {
    if text.is_ascii() {
        let start = out.len();
        out.push_str(text);
        out[start..].make_ascii_lowercase();
    } else {
        out.extend(text.chars().map(lower));
    }
}

pub(super) fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn push_upper(text: &str, out: &mut String) {
    if text.is_ascii() {
        let start = out.len();
        out.push_str(text);
        out[start..].make_ascii_uppercase();
    } else {
        out.extend(text.chars().map(upper));
    }
}

fn upper(c: char) -> char {
    let shifted = |by| char::from_u32(u32::from(c) + by);
    let capital = match c {
        'ß' => Some('ẞ'),
        // Greek letters with an iota below have a one-letter capital beside the two-letter one.
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => shifted(8),
        'ᾳ' | 'ῃ' | 'ῳ' => shifted(9),
        _ => {
            let mut letters = c.to_uppercase();
            letters.next().filter(|_| letters.len() == 0)
        }
    };
    capital.unwrap_or(c)
}

/// A character that has no match is dropped.
fn translate(call: &Call) -> Result<ArrayRef> {
    let mut swaps = Prepared::new(call, [1, 2], |[from, to]| {
        let mut swaps = foldhash::HashMap::default();
        let mut to = to.chars();
        for c in from.chars() {
            swaps.entry(c).or_insert(to.next());
        }
        Ok(swaps)
    });
    rewrite(call, |row, text, out| {
        let swaps = swaps.at(row)?;
        out.extend(text.chars().filter_map(|c| swaps.get(&c).copied().unwrap_or(Some(c))));
        Ok(())
    })
}

/// How many copies to make of a value of this many `bytes`. Fails if the result would be too large.
fn copies(bytes: usize, times: i64) -> Result<usize> {
    let times = if bytes == 0 { 0 } else { times.max(0) as usize };
    check_size(bytes.saturating_mul(times)).map(|()| times)
}

fn repeat(call: &Call) -> Result<ArrayRef> {
    let times = call.reader(1);
    rewrite(call, |row, text, out| {
        *out = text.repeat(copies(text.len(), times(row))?);
        Ok(())
    })
}

fn repeat_blob(call: &Call) -> Result<ArrayRef> {
    let mut total = 0;
    call.map2(|bytes: &[u8], times| {
        let repeated = bytes.repeat(copies(bytes.len(), times)?);
        total += repeated.len();
        check_size(total).map(|()| repeated)
    })
}

fn pad<const LEFT: bool>(call: &Call) -> Result<ArrayRef> {
    let length = call.reader::<i64>(1);
    let filler = call.reader::<&str>(2);
    rewrite(call, |row, text, out| {
        let length = length(row).max(0) as usize;
        let filler = filler(row);
        check_size(length)?;
        let text = Chars::cut(text, 0..length);
        let missing = length - Chars::count(text);
        if missing > 0 && filler.is_empty() {
            let text = quoted(text);
            return Err(Error::value(format!("cannot pad {text} to {length} characters with ''")));
        }
        let (before, after) = if LEFT { ("", text) } else { (text, "") };
        out.push_str(before);
        out.extend(filler.chars().cycle().take(missing));
        out.push_str(after);
        Ok(())
    })
}

fn overlay(call: &Call) -> Result<ArrayRef> {
    let patch = call.reader::<&str>(1);
    let position = call.reader::<i64>(2);
    rewrite(call, |row, text, out| {
        let patch = patch(row);
        let start = position(row).saturating_sub(1);
        let length = call.args.get(3).and_then(|length| length.get::<i64>(row));
        let length = length.filter(|&length| length >= 0).unwrap_or(Chars::count(patch) as i64);
        let offset = |index: i64| Chars::offset(text, index.max(0) as usize);
        out.extend([&text[..offset(start)], patch, &text[offset(start.saturating_add(length))..]]);
        Ok(())
    })
}
