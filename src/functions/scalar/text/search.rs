//! Finding one text in another, and replacing or splitting at what is found.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use memchr::memmem::Finder;

use super::build::{check_size, map_part, map_parts, rewrite};
use super::haystack::{only_varying_text, rows_containing};
use super::prepared::Prepared;
use super::slice::{Chars, Unit};
use crate::Result;
use crate::data::Type::{self, BigInt, Boolean, Varchar};
use crate::data::{room, vectorised};
use crate::functions::Call;
use crate::functions::scalar::position::index_at;
use crate::functions::scalar::{Scalars, is_valid};

pub(super) fn register(functions: &mut Scalars) {
    functions
        .add("starts_with", "Whether the text begins with the prefix.")
        .aliases(&["prefix", "^@"])
        .form([Varchar, Varchar], Boolean, |call| {
            call.map2(|text: &str, prefix: &str| text.starts_with(prefix))
        });
    functions.add("ends_with", "Whether the text ends with the suffix.").aliases(&["suffix"]).form(
        [Varchar, Varchar],
        Boolean,
        |call| call.map2(|text: &str, suffix: &str| text.ends_with(suffix)),
    );
    functions
        .add("contains", "Whether the second text is in the first, or the value in the list.")
        .form([Varchar, Varchar], Boolean, contains);
    functions
        .add("strpos", "The position of the second text in the first, or 0 if it is not there.")
        .aliases(&["instr", "position"])
        .form([Varchar, Varchar], BigInt, position);
    functions
        .add("replace", "The text with each occurrence of the second replaced by the third.")
        .form([Varchar, Varchar, Varchar], Varchar, replace);
    functions
        .add("string_split", "The parts between separators; an empty separator gives characters.")
        .aliases(&["string_to_array", "str_split", "split"])
        .form([Varchar, Varchar], Type::list(Varchar), split);
    functions
        .add("split_part", "The part between separators at a position, or '' if there is none.")
        .form([Varchar, Varchar, BigInt], Varchar, split_part);
}

fn finder([needle]: [&str; 1]) -> Result<Finder<'_>> {
    Ok(Finder::new(needle))
}

fn contains(call: &Call) -> Result<ArrayRef> {
    let text = call.reader::<&str>(0);
    let mut needle = Prepared::new(call, [1], finder);
    if let Some(texts) = only_varying_text(call) {
        let answers = rows_containing(texts, needle.at(0)?, |_| true);
        return Ok(Arc::new(BooleanArray::new(answers, call.nulls())));
    }
    call.map_rows(|row| Ok(needle.at(row)?.find(text(row).as_bytes()).is_some()))
}

fn position(call: &Call) -> Result<ArrayRef> {
    let text = call.reader::<&str>(0);
    let mut needle = Prepared::new(call, [1], finder);
    call.map_rows(|row| {
        let text = text(row);
        let found = needle.at(row)?.find(text.as_bytes());
        Ok(found.map_or(0, |offset| Chars::count(&text[..offset]) as i64 + 1))
    })
}

fn replace(call: &Call) -> Result<ArrayRef> {
    let mut needle = Prepared::new(call, [1], finder);
    let replacement = call.reader::<&str>(2);
    rewrite(call, |row, mut text, out| {
        let needle = needle.at(row)?;
        let replacement = replacement(row);
        let length = needle.needle().len();
        while let Some(offset) = needle.find(text.as_bytes()).filter(|_| length > 0) {
            out.extend([&text[..offset], replacement]);
            check_size(out.len())?;
            text = &text[offset + length..];
        }
        out.push_str(text);
        Ok(())
    })
}

const BLOCK: usize = u64::BITS as usize;

/// A bit for each place where `block` has the `wanted` byte.
#[inline(always)]
fn places_of(wanted: u8, block: &[u8]) -> u64 {
    let mut padded = [!wanted; BLOCK];
    padded[..block.len()].copy_from_slice(block);
    vectorised(
        #[inline(always)]
        || (0..BLOCK).fold(0, |bits, place| bits | u64::from(padded[place] == wanted) << place),
    )
}

/// Gives `visit` each part of `text` between separators.
#[inline(always)]
fn each_part<'a>(
    text: &'a str,
    separator: &Finder,
    mut visit: impl FnMut(&'a str) -> Result<()>,
) -> Result<()> {
    let mut start = 0;
    let mut cut = |offset: usize| {
        let part = &text[start..offset];
        start = offset + separator.needle().len();
        visit(part)
    };
    match separator.needle() {
        [] => text.char_indices().try_for_each(|(offset, c)| cut(offset + c.len_utf8())),
        // Parts are mostly short, so all the separators of a block are found at once.
        &[separator] => {
            for (number, block) in text.as_bytes().chunks(BLOCK).enumerate() {
                let mut places = places_of(separator, block);
                while places != 0 {
                    cut(number * BLOCK + places.trailing_zeros() as usize)?;
                    places &= places - 1;
                }
            }
            cut(text.len())
        }
        _ => separator.find_iter(text.as_bytes()).chain([text.len()]).try_for_each(cut),
    }
}

/// A NULL separator leaves the text whole.
fn split(call: &Call) -> Result<ArrayRef> {
    let mut separator = Prepared::new(call, [1], finder);
    let null_separators = call.args[1].nulls(call.rows);
    map_parts(call, call.args[0].nulls(call.rows), |row, text, parts| {
        if is_valid(&null_separators, row) {
            each_part(text, separator.at(row)?, |part| parts.push_element(Some(part)))?;
        } else {
            parts.push(text);
        }
        Ok(())
    })
}

fn split_part(call: &Call) -> Result<ArrayRef> {
    let mut separator = Prepared::new(call, [1], finder);
    let position = call.reader(2);
    let mut parts = Vec::new();
    map_part(call, |row, text| {
        parts.clear();
        each_part(text, separator.at(row)?, |part| {
            parts.push(part);
            room::check(size_of_val(parts.as_slice()))
        })?;
        Ok(index_at(position(row), parts.len()).map_or("", |index| parts[index]))
    })
}
