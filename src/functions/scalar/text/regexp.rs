//! Matching, replacing, extracting and splitting by regular expression.

use std::rc::Rc;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;

use super::build::{Parts, check_size, map_part, map_parts, rewrite};
use super::prepared::Prepared;
use super::re2::{Options, compile};
use super::searcher::{Groups, Searcher};
use crate::data::Type::{self, BigInt, Boolean, Varchar};
use crate::data::{Element, Field, struct_array};
use crate::error::quoted;
use crate::functions::coercion::Operand;
use crate::functions::scalar::lists::{Lists, Offsets};
use crate::functions::scalar::operands::all_become;
use crate::functions::scalar::structs::check_names;
use crate::functions::scalar::{Scalars, is_valid};
use crate::functions::{Call, Signature};
use crate::{Error, Result};

pub(super) fn register(functions: &mut Scalars) {
    let texts = || Type::list(Varchar);
    functions
        .add("regexp_matches", "Whether the regular expression matches any part of the text.")
        .form([Varchar, Varchar], Boolean, matches::<false>)
        .form([Varchar, Varchar, Varchar], Boolean, matches::<false>);
    functions
        .add("regexp_full_match", "Whether the regular expression matches the whole text.")
        .form([Varchar, Varchar], Boolean, matches::<true>)
        .form([Varchar, Varchar, Varchar], Boolean, matches::<true>);
    functions
        .add(
            "regexp_replace",
            r"Replaces the first match, or all with option 'g'; `\1` is a group.",
        )
        .form([Varchar, Varchar, Varchar], Varchar, replace)
        .form([Varchar, Varchar, Varchar, Varchar], Varchar, replace);
    functions
        .add("regexp_extract", "The first match, one of its groups, or a struct of named groups.")
        .form([Varchar, Varchar], Varchar, extract)
        .form([Varchar, Varchar, Varchar], Varchar, extract)
        .form([Varchar, Varchar, BigInt], Varchar, extract)
        .form([Varchar, Varchar, BigInt, Varchar], Varchar, extract)
        .generic(
            "(VARCHAR, VARCHAR, VARCHAR[][, VARCHAR]) -> STRUCT",
            named_signature,
            extract_named,
        );
    functions
        .add("regexp_extract_all", "Every match, one group of each, or a struct of its groups.")
        .form([Varchar, Varchar], texts(), extract_all)
        .form([Varchar, Varchar, BigInt], texts(), extract_all)
        .form([Varchar, Varchar, BigInt, Varchar], texts(), extract_all)
        .generic(
            "(VARCHAR, VARCHAR, VARCHAR[][, VARCHAR]) -> STRUCT[]",
            |operands| {
                let of_one = named_signature(operands)?;
                Ok(of_one.map(|it| Signature::new(it.parameters, Type::list(it.returns))))
            },
            extract_all_named,
        );
    functions
        .add("string_split_regex", "The parts of the text between matches.")
        .aliases(&["str_split_regex", "regexp_split_to_array"])
        .form([Varchar, Varchar], texts(), split)
        .form([Varchar, Varchar, Varchar], texts(), split);
    functions.add("regexp_escape", "A regular expression that matches just this text.").form(
        [Varchar],
        Varchar,
        escape,
    );
}

/// Where a match is in its text, in bytes.
#[derive(Clone, Copy)]
struct Match {
    start: usize,
    end: usize,
}

/// A regular expression, and room for the groups of one match.
struct Matcher {
    regex: Rc<Searcher>,
    groups: Groups,
    options: Options,
}

impl Matcher {
    fn new(pattern: &str, options: Options) -> Result<Self> {
        let regex = compile(pattern, options)?;
        Ok(Self { groups: regex.room_for_groups(), regex, options })
    }

    /// The first match at or after `from`.
    fn find(&mut self, text: &str, from: usize, needs_groups: bool) -> Option<Match> {
        let found = self.regex.find(text, from, needs_groups.then_some(&mut self.groups))?;
        Some(Match { start: found.start, end: found.end })
    }

    /// Group `number` of the match just `found`, if it took part.
    fn group<'a>(&self, text: &'a str, found: Match, number: usize) -> Option<&'a str> {
        if number == 0 {
            return Some(&text[found.start..found.end]);
        }
        Some(&text[self.groups.get(number)?])
    }

    fn check_group(&self, number: usize) -> Result<()> {
        let count = self.regex.group_count();
        if number > count {
            let message = format!("there is no group {number}: the regular expression has {count}");
            return Err(Error::value(message));
        }
        Ok(())
    }
}

/// The offset of the character after the one at `offset`, if `offset` is not the end.
fn next_char_offset(text: &str, offset: usize) -> Option<usize> {
    text[offset..].chars().next().map(|c| offset + c.len_utf8())
}

fn matcher([pattern, options]: [&str; 2]) -> Result<Matcher> {
    Matcher::new(pattern, Options::parse(options, "")?)
}

fn matches<const WHOLE: bool>(call: &Call) -> Result<ArrayRef> {
    let text = call.reader(0);
    let mut regex = Prepared::new(call, [1, 2], |[pattern, letters]| {
        let mut options = Options::parse(letters, "")?;
        options.is_anchored = WHOLE;
        compile(pattern, options)
    });
    call.map_rows(|row| Ok(regex.at(row)?.is_match(text(row))))
}

/// A piece of a replacement.
enum Piece<'a> {
    Text(&'a str),
    Group(usize),
}

fn parse_replacement<'a>(replacement: &'a str, matcher: &Matcher) -> Result<Vec<Piece<'a>>> {
    let mut pieces = Vec::new();
    let mut rest = replacement;
    while let Some((text, escaped)) = rest.split_once('\\') {
        pieces.push(Piece::Text(text));
        pieces.push(match escaped.bytes().next() {
            Some(b'\\') => Piece::Text("\\"),
            Some(digit @ b'0'..=b'9') => {
                let number = usize::from(digit - b'0');
                matcher.check_group(number)?;
                Piece::Group(number)
            }
            _ => {
                return Err(Error::value(format!(
                    "in the replacement {}, a backslash must come before a digit or a backslash",
                    quoted(replacement)
                )));
            }
        });
        rest = &escaped[1..];
    }
    pieces.push(Piece::Text(rest));
    Ok(pieces)
}

fn replace(call: &Call) -> Result<ArrayRef> {
    let mut replacer = Prepared::new(call, [1, 2, 3], |[pattern, replacement, options]| {
        let matcher = Matcher::new(pattern, Options::parse(options, "g")?)?;
        Ok((parse_replacement(replacement, &matcher)?, matcher))
    });
    rewrite(call, |row, text, out| {
        let (pieces, matcher) = replacer.at(row)?;
        let needs_groups = pieces.iter().any(|piece| matches!(piece, Piece::Group(1..)));
        let mut from = Some(0);
        let mut last_end = None;
        while let Some(found) = from.and_then(|at| matcher.find(text, at, needs_groups)) {
            // An empty match straight after another match does not count.
            if last_end != Some(found.end) {
                out.push_str(&text[last_end.unwrap_or(0)..found.start]);
                for piece in pieces.iter() {
                    out.push_str(match piece {
                        Piece::Text(text) => text,
                        Piece::Group(number) => matcher.group(text, found, *number).unwrap_or(""),
                    });
                    check_size(out.len())?;
                }
                last_end = Some(found.end);
            }
            from = resume_after(text, found).filter(|_| matcher.options.is_global);
        }
        out.push_str(&text[last_end.unwrap_or(0)..]);
        Ok(())
    })
}

/// Where to look for the match after this one.
fn resume_after(text: &str, Match { start, end }: Match) -> Option<usize> {
    if start == end { next_char_offset(text, end) } else { Some(end) }
}

/// Reads the group number, which is the third argument if that is a number.
fn group_reader<'a>(call: &Call<'a>) -> impl Fn(usize) -> i64 + use<'a> {
    let group = (call.types.get(2) == Some(&BigInt)).then(|| call.reader::<i64>(2));
    move |row| group.as_ref().map_or(0, |group| group(row))
}

fn extract(call: &Call) -> Result<ArrayRef> {
    let options_index = if call.types.get(2) == Some(&Varchar) { 2 } else { 3 };
    let mut matcher = Prepared::new(call, [1, options_index], |[pattern, options]| {
        Matcher::new(pattern, Options::parse(options, "k")?)
    });
    let group = group_reader(call);
    map_part(call, |row, text| {
        let matcher = matcher.at(row)?;
        let number = usize::try_from(group(row))
            .map_err(|_| Error::value(format!("the group {} is negative", group(row))))?;
        Ok(match matcher.find(text, 0, number > 0) {
            Some(found) => matcher.group(text, found, number).unwrap_or(""),
            None if matcher.options.keeps_unmatched => text,
            None => "",
        })
    })
}

fn named_signature(operands: &[Operand]) -> Result<Option<Signature>> {
    let parameters = [Varchar, Varchar, Type::list(Varchar), Varchar];
    let ([_, _, names] | [_, _, names, _]) = operands else { return Ok(None) };
    let others_fit = all_become(&operands[..2], &Varchar) && all_become(&operands[3..], &Varchar);
    if names.ty != parameters[2] || !others_fit {
        return Ok(None);
    }
    let names = names.constant.as_ref().map(Lists::of).filter(|names| !names.span(0).is_empty());
    let names = names.ok_or_else(|| Error::types("the groups need a constant list of names"))?;
    let field = |at| Field::new(<&str>::at(&names.elements, at).unwrap_or(""), Varchar);
    let fields: Vec<Field> = names.span(0).map(field).collect();
    check_names(&fields)?;
    Ok(Some(Signature::new(&parameters[..operands.len()], Type::Struct(fields.into()))))
}

/// The fields of the struct that a list of names asks for: one for each of the first groups.
struct GroupFields<'a> {
    fields: Vec<Parts<'a>>,
}

impl<'a> GroupFields<'a> {
    fn of(call: &Call<'a>) -> Self {
        let names = Lists::of(&call.args[2]).span(0);
        Self { fields: names.map(|_| Parts::of(&call.args[0], call.rows)).collect() }
    }

    /// The first match at or after `from`, with its groups.
    fn find(&self, matcher: &mut Matcher, text: &str, from: usize) -> Result<Option<Match>> {
        matcher.check_group(self.fields.len())?;
        Ok(matcher.find(text, from, true))
    }

    /// Adds a struct. `group` is given the text at `row` and the number of a group.
    fn push(
        &mut self,
        row: usize,
        group: impl Fn(&'a str, usize) -> Option<&'a str>,
    ) -> Result<()> {
        for (number, field) in (1..).zip(&mut self.fields) {
            let text = field.start(row);
            field.push_element(group(text, number))?;
        }
        Ok(())
    }

    fn finish(self, nulls: Option<NullBuffer>) -> ArrayRef {
        struct_array(self.fields.into_iter().map(Parts::finish).collect(), nulls)
    }
}

fn extract_named(call: &Call) -> Result<ArrayRef> {
    let mut groups = GroupFields::of(call);
    let mut matcher = Prepared::new(call, [1, 3], matcher);
    let nulls = call.nulls();
    let text = call.reader(0);
    for row in 0..call.rows {
        if !is_valid(&nulls, row) {
            groups.push(row, |_, _| None)?;
            continue;
        }
        let matcher = matcher.at(row)?;
        let found = groups.find(matcher, text(row), 0)?;
        groups.push(row, |text, number| {
            found.and_then(|found| matcher.group(text, found, number)).or(Some(""))
        })?;
    }
    Ok(groups.finish(nulls))
}

fn extract_all(call: &Call) -> Result<ArrayRef> {
    let mut matcher = Prepared::new(call, [1, 3], matcher);
    let group = group_reader(call);
    map_parts(call, call.nulls(), |row, text, parts| {
        let matcher = matcher.at(row)?;
        // As in DuckDB, a negative group gives an empty list.
        let Ok(number) = usize::try_from(group(row)) else { return Ok(()) };
        let mut from = Some(0);
        while let Some(found) = from.and_then(|at| matcher.find(text, at, number > 0)) {
            matcher.check_group(number)?;
            parts.push_element(matcher.group(text, found, number))?;
            from = resume_after(text, found);
        }
        Ok(())
    })
}

fn extract_all_named(call: &Call) -> Result<ArrayRef> {
    let mut groups = GroupFields::of(call);
    let mut matcher = Prepared::new(call, [1, 3], matcher);
    let nulls = call.nulls();
    let text = call.reader(0);
    let mut offsets = Offsets::new(call.rows);
    let mut matches = 0;
    for row in 0..call.rows {
        let mut from = is_valid(&nulls, row).then_some(0);
        while let Some(at) = from {
            let matcher = matcher.at(row)?;
            let Some(found) = groups.find(matcher, text(row), at)? else { break };
            groups.push(row, |text, number| matcher.group(text, found, number))?;
            matches += 1;
            Offsets::check(matches * groups.fields.len())?;
            from = resume_after(text(row), found);
        }
        offsets.end_list(matches)?;
    }
    Ok(offsets.finish(groups.finish(None), nulls))
}

/// A NULL pattern leaves the text whole. An empty match at a part's start cuts one character.
fn split(call: &Call) -> Result<ArrayRef> {
    let mut matcher = Prepared::new(call, [1, 2], matcher);
    let null_patterns = call.args[1].nulls(call.rows);
    map_parts(call, call.args[0].nulls(call.rows), |row, text, parts| {
        let mut from = 0;
        if is_valid(&null_patterns, row) {
            let matcher = matcher.at(row)?;
            if text.is_empty() && matcher.regex.is_match(text) {
                return Ok(());
            }
            while let Some(Match { mut start, mut end }) = matcher.find(text, from, false) {
                if end == from {
                    let Some(next) = next_char_offset(text, from).filter(|&next| next < text.len())
                    else {
                        break;
                    };
                    start = next;
                    end = next;
                }
                parts.push_element(Some(&text[from..start]))?;
                from = end;
            }
        }
        parts.push(&text[from..]);
        Ok(())
    })
}

fn escape(call: &Call) -> Result<ArrayRef> {
    rewrite(call, |_, text, out| {
        for c in text.chars() {
            match c {
                '\0' => out.push_str(r"\x00"),
                _ if c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_' => {
                    out.extend(['\\', c])
                }
                _ => out.push(c),
            }
        }
        Ok(())
    })
}
