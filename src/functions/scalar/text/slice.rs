//! Measuring text and cutting it by position. The results share the buffers of the input.

use std::ops::Range;

use arrow::array::ArrayRef;
use unicode_segmentation::UnicodeSegmentation;

use super::build::map_part;
use super::prepared::Prepared;
use crate::Result;
use crate::data::Type::{BigInt, Blob, Varchar};
use crate::functions::Call;
use crate::functions::scalar::Scalars;
use crate::functions::scalar::position::{index_at, slice_range};

pub(super) fn register(functions: &mut Scalars) {
    register_lengths(functions);
    functions
        .add("substring", "The characters from a position, to the end or for a length.")
        .aliases(&["substr"])
        .form([Varchar, BigInt], Varchar, substring::<Chars>)
        .form([Varchar, BigInt, BigInt], Varchar, substring::<Chars>);
    functions
        .add("substring_grapheme", "As `substring`, but counts grapheme clusters.")
        .form([Varchar, BigInt], Varchar, substring::<Graphemes>)
        .form([Varchar, BigInt, BigInt], Varchar, substring::<Graphemes>);
    functions.add("left", "The first characters, or with a negative count all but the last.").form(
        [Varchar, BigInt],
        Varchar,
        left::<Chars>,
    );
    functions.add("left_grapheme", "As `left`, but counts grapheme clusters.").form(
        [Varchar, BigInt],
        Varchar,
        left::<Graphemes>,
    );
    functions
        .add("right", "The last characters, or with a negative count all but the first.")
        .form([Varchar, BigInt], Varchar, right::<Chars>);
    functions.add("right_grapheme", "As `right`, but counts grapheme clusters.").form(
        [Varchar, BigInt],
        Varchar,
        right::<Graphemes>,
    );
    functions
        .add("array_extract", "The element or character at a position, as `x[i]` gives.")
        .aliases(&["list_extract", "list_element"])
        .form([Varchar, BigInt], Varchar, character_at);
    functions
        .add("array_slice", "The part from one position through another, as `x[a:b]` gives.")
        .aliases(&["list_slice"])
        .form([Varchar, BigInt, BigInt], Varchar, slice)
        .form([Blob, BigInt, BigInt], Blob, |call| {
            call.map3(|bytes: &[u8], first, last| &bytes[slice_range(first, last, bytes.len())])
        });
    functions
        .add("trim", "The text without spaces, or the given characters, at either end.")
        .form([Varchar], Varchar, trim::<true, true>)
        .form([Varchar, Varchar], Varchar, trim::<true, true>);
    functions
        .add("ltrim", "The text without spaces, or the given characters, at its start.")
        .form([Varchar], Varchar, trim::<true, false>)
        .form([Varchar, Varchar], Varchar, trim::<true, false>);
    functions
        .add("rtrim", "The text without spaces, or the given characters, at its end.")
        .form([Varchar], Varchar, trim::<false, true>)
        .form([Varchar, Varchar], Varchar, trim::<false, true>);
}

fn register_lengths(functions: &mut Scalars) {
    functions
        .add("length", "How many characters the text has, or how many elements the list.")
        .aliases(&["len", "char_length", "character_length"])
        .form([Varchar], BigInt, length::<Chars>);
    functions.add("length_grapheme", "How many grapheme clusters the text has.").form(
        [Varchar],
        BigInt,
        length::<Graphemes>,
    );
    functions.add("strlen", "How many bytes the text takes in UTF-8.").form(
        [Varchar],
        BigInt,
        byte_length,
    );
    functions
        .add("octet_length", "How many bytes the blob has, or the text takes in UTF-8.")
        .form([Varchar], BigInt, byte_length)
        .form([Blob], BigInt, |call| call.map1(|bytes: &[u8]| bytes.len() as i64));
    functions.add("bit_length", "How many bits the text takes in UTF-8.").form(
        [Varchar],
        BigInt,
        |call| call.map1(|text: &str| 8 * text.len() as i64),
    );
}

/// What positions in text count.
pub(super) trait Unit {
    fn count(text: &str) -> usize;

    /// Where the unit after the first `units` starts, or the end of the text.
    fn offset(text: &str, units: usize) -> usize;

    fn cut(text: &str, units: Range<usize>) -> &str {
        let rest = &text[Self::offset(text, units.start)..];
        &rest[..Self::offset(rest, units.len())]
    }
}

pub(super) struct Chars;

impl Unit for Chars {
    fn count(text: &str) -> usize {
        if text.is_ascii() { text.len() } else { text.chars().count() }
    }

    fn offset(text: &str, units: usize) -> usize {
        if units >= text.len() || text.as_bytes()[..units].is_ascii() {
            return units.min(text.len());
        }
        text.char_indices().nth(units).map_or(text.len(), |(offset, _)| offset)
    }
}

struct Graphemes;

impl Unit for Graphemes {
    fn count(text: &str) -> usize {
        if text.is_ascii() { text.len() } else { text.graphemes(true).count() }
    }

    fn offset(text: &str, units: usize) -> usize {
        if text.is_ascii() {
            return units.min(text.len());
        }
        text.grapheme_indices(true).nth(units).map_or(text.len(), |(offset, _)| offset)
    }
}

fn length<U: Unit>(call: &Call) -> Result<ArrayRef> {
    call.map1(|text: &str| U::count(text) as i64)
}

fn byte_length(call: &Call) -> Result<ArrayRef> {
    call.map1(|text: &str| text.len() as i64)
}

/// A negative length takes the units before the position.
fn substring<U: Unit>(call: &Call) -> Result<ArrayRef> {
    let position = call.reader::<i64>(1);
    let length = (call.args.len() > 2).then(|| call.reader::<i64>(2));
    map_part(call, |row, text| {
        let from = match position(row) {
            position @ 0.. => position - 1,
            position => U::count(text) as i64 + position,
        };
        let to = length.as_ref().map_or(i64::MAX, |length| from.saturating_add(length(row)));
        let start = from.min(to).max(0) as usize;
        let end = from.max(to).max(0) as usize;
        Ok(U::cut(text, start..end))
    })
}

fn left<U: Unit>(call: &Call) -> Result<ArrayRef> {
    let count = call.reader::<i64>(1);
    map_part(call, |row, text| Ok(&text[..boundary::<U>(text, count(row), count(row) < 0)]))
}

fn right<U: Unit>(call: &Call) -> Result<ArrayRef> {
    let count = call.reader::<i64>(1);
    map_part(call, |row, text| Ok(&text[boundary::<U>(text, count(row), count(row) >= 0)..]))
}

/// The offset that is `units`, whatever their sign, from one end of the text.
fn boundary<U: Unit>(text: &str, units: i64, from_end: bool) -> usize {
    let units = units.unsigned_abs() as usize;
    U::offset(text, if from_end { U::count(text).saturating_sub(units) } else { units })
}

fn character_at(call: &Call) -> Result<ArrayRef> {
    let position = call.reader(1);
    map_part(call, |row, text| {
        let index = index_at(position(row), Chars::count(text));
        Ok(index.map_or("", |index| Chars::cut(text, index..index + 1)))
    })
}

fn slice(call: &Call) -> Result<ArrayRef> {
    let first = call.reader(1);
    let last = call.reader(2);
    map_part(call, |row, text| {
        Ok(Chars::cut(text, slice_range(first(row), last(row), Chars::count(text))))
    })
}

fn trim<const START: bool, const END: bool>(call: &Call) -> Result<ArrayRef> {
    let mut unwanted = Prepared::new(call, [1], |[text]| Ok(CharSet::new(text)));
    let trims_spaces = call.args.len() == 1;
    map_part(call, |row, text| {
        let unwanted = unwanted.at(row)?;
        let is_trimmed = |c| if trims_spaces { is_space(c) } else { unwanted.contains(c) };
        let text = if START { text.trim_start_matches(is_trimmed) } else { text };
        Ok(if END { text.trim_end_matches(is_trimmed) } else { text })
    })
}

enum CharSet<'a> {
    Few(&'a str),
    Many(foldhash::HashSet<char>),
}

impl<'a> CharSet<'a> {
    fn new(text: &'a str) -> Self {
        const FEW_BYTES: usize = 64;
        if text.len() <= FEW_BYTES { Self::Few(text) } else { Self::Many(text.chars().collect()) }
    }

    fn contains(&self, c: char) -> bool {
        match self {
            Self::Few(text) => text.contains(c),
            Self::Many(set) => set.contains(&c),
        }
    }
}

/// Unicode's space separators: not tabs, and nothing that ends a line.
fn is_space(c: char) -> bool {
    c.is_whitespace() && !c.is_control() && !matches!(c, '\u{2028}' | '\u{2029}')
}
