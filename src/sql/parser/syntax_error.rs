//! Turns the parser's complaint into an error with a place and, for a mistyped keyword, a hint.

use sqlparser::keywords::Keyword;
use sqlparser::parser::ParserError;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::{span_of, too_deep};
use crate::Error;
use crate::error::closest;

/// The keywords whose misspelling derails a statement.
const KEYWORDS: &[&str] = &[
    "SELECT",
    "FROM",
    "WHERE",
    "GROUP",
    "ORDER",
    "HAVING",
    "LIMIT",
    "OFFSET",
    "JOIN",
    "INNER",
    "LEFT",
    "RIGHT",
    "OUTER",
    "CROSS",
    "USING",
    "UNION",
    "EXCEPT",
    "INTERSECT",
    "DISTINCT",
    "BETWEEN",
    "LIKE",
    "ILIKE",
    "CASE",
    "WHEN",
    "THEN",
    "ELSE",
    "END",
    "AND",
    "WITH",
    "VALUES",
    "CREATE",
    "TABLE",
    "VIEW",
    "INSERT",
    "INTO",
    "UPDATE",
    "DELETE",
    "ALTER",
    "COMMIT",
    "DROP",
    "EXPLAIN",
    "DESC",
    "NULLS",
    "NULL",
    "QUALIFY",
    "OVER",
    "PARTITION",
    "DESCRIBE",
    "SUMMARIZE",
    "INTERVAL",
    "BY",
];

/// Statements of DuckDB's that sqlparser reads in part or not at all, by their first words.
const UNPARSED_STATEMENTS: &[&str] =
    &["ALTER DATABASE", "ALTER SEQUENCE", "EXPORT DATABASE", "IMPORT DATABASE"];

/// The parts of a statement that are not parsed: the tokens that each starts with, and its name.
const UNPARSED_FORMS: &[(&str, &str)] = &[
    ("AT ( TIMESTAMP", "reading an earlier version of a table"),
    ("AT ( VERSION", "reading an earlier version of a table"),
    ("EXPORT_STATE", "EXPORT_STATE"),
    ("OPERATOR (", "OPERATOR(…)"),
];

/// A mistyped keyword is often taken for an alias, so the parser stops only a little after it.
const LOOK_BACK: usize = 3;

/// The longest piece of the statement that a message repeats.
const SHOWN_LENGTH: usize = 200;

/// A message of sqlparser's in the style of ours.
pub(super) fn plain(message: &str) -> String {
    let message = message.replacen("Expected: ", "expected ", 1);
    let message = message.replacen(", found: EOF", ", but the statement ends", 1);
    let mut message: String = message.chars().take(SHOWN_LENGTH).collect();
    if let Some(first) = message.get_mut(..1) {
        first.make_ascii_lowercase();
    }
    match message.split_once(", found: ") {
        Some((expected, found)) => format!("syntax error: {expected}, but found `{found}`"),
        None => format!("syntax error: {message}"),
    }
}

/// sqlparser gives the place only as the end of its message.
fn split_location(message: &str) -> Option<(&str, Location)> {
    let (message, place) = message.rsplit_once(" at Line: ")?;
    let (line, column) = place.split_once(", Column: ")?;
    Some((message, Location::new(line.parse().ok()?, column.parse().ok()?)))
}

pub(super) fn explain(error: ParserError, tokens: &[TokenWithSpan]) -> Error {
    let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else {
        return too_deep().at(tokens.first().and_then(|token| span_of(token.span)));
    };
    let located = split_location(&message);
    let message = located.map_or(message.as_str(), |(text, _)| text);
    let index = located.and_then(|(_, at)| tokens.iter().rposition(|token| token.span.start == at));
    // With no token to point at, the statement has ended too soon.
    let span = match index {
        Some(index) => Some(tokens[index].span),
        None => tokens.iter().map(|token| token.span.end).max().map(|end| end.span_to(end)),
    };
    let last = index.or(tokens.len().checked_sub(1));
    if let Some(refusal) = last.and_then(|last| unparsed_feature(tokens, last)) {
        return refusal;
    }
    let read = &tokens[..last.map_or(0, |last| last + 1)];
    let hint = read.iter().rev().take(LOOK_BACK).find_map(|token| mistyped_keyword(&token.token));
    Error::syntax(plain(message)).at(span.and_then(span_of)).with_hint(hint)
}

/// The error for a form that is not parsed, if one is why the parser stopped at `index`.
fn unparsed_feature(tokens: &[TokenWithSpan], index: usize) -> Option<Error> {
    let stands_at = |start: usize, words: &str| {
        let mut written = tokens[start..].iter().map(|token| token.token.to_string());
        words
            .split(' ')
            .all(|word| written.next().is_some_and(|own| own.eq_ignore_ascii_case(word)))
    };
    let refusal =
        |name: &str, start: usize| Error::unsupported(name).at(span_of(tokens[start].span));
    if let Some(statement) = UNPARSED_STATEMENTS.iter().find(|words| stands_at(0, words)) {
        return Some(refusal(statement, 0));
    }
    (index.saturating_sub(LOOK_BACK)..=index).find_map(|start| {
        let (_, name) = UNPARSED_FORMS.iter().find(|(words, _)| stands_at(start, words))?;
        Some(refusal(name, start))
    })
}

fn mistyped_keyword(token: &Token) -> Option<String> {
    let Token::Word(word) = token else { return None };
    let may_be_mistyped =
        word.keyword == Keyword::NoKeyword && word.quote_style.is_none() && word.value.len() > 1;
    if !may_be_mistyped {
        return None;
    }
    let about_as_long =
        KEYWORDS.iter().copied().filter(|keyword| keyword.len().abs_diff(word.value.len()) <= 1);
    let written = word.value.to_ascii_uppercase();
    let completed = about_as_long.clone().find(|keyword| keyword.starts_with(&written));
    let keyword = completed.or_else(|| closest(&word.value, about_as_long))?;
    (keyword != written).then(|| format!("did you mean `{keyword}` for `{}`?", word.value))
}
