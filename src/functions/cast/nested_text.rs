//! Casts from text to lists, structs and maps.
//!
//! The text is cut into items one level deep, and the items are cast from text in their turn.

use arrow::array::{ArrayRef, AsArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::error::ArrowError;

use super::{Cast, map};
use crate::Result;
use crate::data::room;
use crate::data::{Field, Type, array_of, list_array, struct_array};

/// The text of an element or a member, or `None` for NULL.
type Item = Option<String>;

pub(super) fn to_lists(cast: Cast, element: &Type) -> Result<ArrayRef> {
    let (rows, nulls) = split_rows(cast, |text| items(enclosed(text, '[', ']')?))?;
    let offsets = offsets_of(&rows)?;
    let elements = array_of(rows.into_iter().flatten());
    Ok(list_array(offsets, cast.inner(&elements, &Type::Varchar, element)?, nulls))
}

pub(super) fn to_maps(cast: Cast, key: &Type, value: &Type) -> Result<ArrayRef> {
    let (rows, nulls) = split_rows(cast, |text| pairs(enclosed(text, '{', '}')?, '='))?;
    let keys = array_of(rows.iter().flatten().map(|(key, _)| Some(key.as_str())));
    let values = array_of(rows.iter().flatten().map(|(_, value)| value.as_deref()));
    let maps = list_array(offsets_of(&rows)?, struct_array(vec![keys, values], None), nulls);
    let of_texts = Type::map(Type::Varchar, Type::Varchar);
    map::convert(Cast { array: &maps, from: &of_texts, ..cast }, key, value)
}

/// The offsets of lists with the items of `rows`.
pub(super) fn offsets_of<T>(rows: &[Vec<T>]) -> Result<OffsetBuffer<i32>> {
    let count: usize = rows.iter().map(Vec::len).sum();
    i32::try_from(count).map_err(|_| ArrowError::OffsetOverflowError(count))?;
    Ok(OffsetBuffer::from_lengths(rows.iter().map(Vec::len)))
}

pub(super) fn to_structs(cast: Cast, fields: &[Field]) -> Result<ArrayRef> {
    let (rows, nulls) = split_rows(cast, |text| match enclosed(text, '(', ')') {
        Some(row) => {
            items(row.strip_suffix(',').unwrap_or(row)).filter(|items| items.len() <= fields.len())
        }
        None => named_items(enclosed(text, '{', '}')?, fields),
    })?;
    let member = |(index, field): (usize, &Field)| {
        let texts = array_of(rows.iter().map(|items| items.get(index)?.as_deref()));
        cast.inner(&texts, &Type::Varchar, &field.ty)
    };
    Ok(struct_array(fields.iter().enumerate().map(member).collect::<Result<_>>()?, nulls))
}

/// The items of each row, and which rows are NULL. A NULL row has no items. `split` gives `None`
/// for text that fails the cast.
pub(super) fn split_rows<'a, T>(
    cast: Cast<'a>,
    split: impl Fn(&'a str) -> Option<Vec<T>>,
) -> Result<(Vec<Vec<T>>, Option<NullBuffer>)> {
    let mut rows = Vec::new();
    let mut valid = Vec::new();
    let mut count = 0;
    for (row, text) in cast.array.as_string_view().iter().enumerate() {
        // There are no more items than commas and one.
        let commas = text.map_or(0, |text| memchr::memchr_iter(b',', text.as_bytes()).count());
        room::check((count + commas) * size_of::<T>())?;
        let items = text.and_then(&split);
        count += items.as_ref().map_or(0, Vec::len);
        if text.is_some() && items.is_none() {
            cast.fail(row)?;
        }
        valid.push(items.is_some());
        rows.push(items.unwrap_or_default());
    }
    Ok((rows, valid.contains(&false).then(|| valid.into())))
}

/// What stands between `open` and `close`, without white space around it.
fn enclosed(text: &str, open: char, close: char) -> Option<&str> {
    Some(text.trim_ascii().strip_prefix(open)?.strip_suffix(close)?.trim_ascii())
}

/// The items of `a, b, c`.
fn items(text: &str) -> Option<Vec<Item>> {
    let mut items = Vec::new();
    let mut rest = Some(text).filter(|text| !text.is_empty());
    while let Some(text) = rest {
        let (item, after) = next_item(text, ',')?;
        items.push(item);
        rest = after;
    }
    Some(items)
}

/// The names and items of `name: a, other: b`, where the `separator` is a colon.
fn pairs(text: &str, separator: char) -> Option<Vec<(String, Item)>> {
    let mut pairs = Vec::new();
    let mut rest = Some(text).filter(|text| !text.is_empty());
    while let Some(text) = rest {
        let (Some(name), Some(text)) = next_item(text, separator)? else { return None };
        let (item, after) = next_item(text, ',')?;
        pairs.push((name, item));
        rest = after;
    }
    Some(pairs)
}

/// The items of `name: a, other: b`, in the order of `fields`.
fn named_items(text: &str, fields: &[Field]) -> Option<Vec<Item>> {
    let mut items = vec![None; fields.len()];
    for (name, item) in pairs(text, ':')? {
        let index = fields.iter().position(|field| field.name == name)?;
        if items[index].replace(item).is_some() {
            return None;
        }
    }
    Some(items.into_iter().map(Option::flatten).collect())
}

/// The item up to the first `separator` outside quotes and brackets, and the text after that
/// separator. Quotes and escapes are undone, except inside brackets, which are for the next level.
fn next_item(text: &str, separator: char) -> Option<(Item, Option<&str>)> {
    let mut item = String::new();
    let mut closers = Vec::new();
    // Where the last quoted part ends: white space before that belongs to the item.
    let mut quoted_end = None;
    let mut chars = text.trim_ascii_start().chars();
    let rest = loop {
        match chars.next() {
            None if closers.is_empty() => break None,
            Some(c) if c == separator && closers.is_empty() => break Some(chars.as_str()),
            Some(quote @ ('\'' | '"')) => {
                let after_quote = chars.as_str();
                let content = unquote(&mut chars, quote)?;
                if closers.is_empty() {
                    item.push_str(&content);
                } else {
                    item.push(quote);
                    item.push_str(&after_quote[..after_quote.len() - chars.as_str().len()]);
                }
                quoted_end = Some(item.len());
            }
            Some(c) => {
                match c {
                    '[' => closers.push(']'),
                    '{' => closers.push('}'),
                    '(' => closers.push(')'),
                    _ => _ = closers.pop_if(|closer| *closer == c),
                }
                item.push(c);
            }
            None => return None,
        }
    };
    item.truncate(item.trim_ascii_end().len().max(quoted_end.unwrap_or(0)));
    let is_null = quoted_end.is_none() && item.eq_ignore_ascii_case("null");
    Some(((!is_null).then_some(item), rest))
}

/// Reads up to and past the closing `quote`.
fn unquote(chars: &mut std::str::Chars, quote: char) -> Option<String> {
    let mut content = String::new();
    loop {
        match chars.next()? {
            '\\' => content.push(chars.next()?),
            c if c == quote => return Some(content),
            c => content.push(c),
        }
    }
}
