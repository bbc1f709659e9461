//! Cuts text into statements, with the tokenizer, so that a `;` in a string or comment is safe.

use std::ops::Range;
use std::sync::Arc;

use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::parser::{span_of, tokenize};
use crate::{Error, Result, Span};

const MAX_STATEMENT_BYTES: usize = 16 << 20;

/// The statements of a text, in order.
///
/// Splitting never fails. A statement with bad syntax fails when it is planned, so a caller can
/// report it and go on to the next.
///
/// ```
/// let script = sipql::Script::new("SELECT ';'; -- two\nSELECT 2");
/// let texts: Vec<String> = script.map(|statement| statement.text().to_owned()).collect();
/// assert_eq!(texts, ["SELECT ';'", "SELECT 2"]);
/// ```
#[derive(Clone, Debug)]
pub struct Script {
    text: Arc<str>,
    /// Where the next statement starts.
    cursor: Cursor,
}

/// One statement of a [`Script`]. Its errors count lines from the start of the script.
#[derive(Clone, Debug)]
pub struct Statement {
    script: Arc<str>,
    range: Range<usize>,
    span: Span,
    /// Without white space and comments.
    tokens: Result<Vec<TokenWithSpan>>,
}

/// A place in a text, both in bytes and as the tokenizer counts.
#[derive(Clone, Copy, Debug)]
struct Cursor {
    offset: usize,
    location: Location,
}

impl Cursor {
    /// Moves on through `text` until `has_arrived`, or to its end.
    fn advance(mut self, text: &str, has_arrived: impl Fn(&Self) -> bool) -> Self {
        for c in text[self.offset..].chars() {
            if has_arrived(&self) {
                break;
            }
            let Location { line, column } = self.location;
            self.location = if c == '\n' {
                Location::new(line + 1, 1)
            } else {
                Location::new(line, column + 1)
            };
            self.offset += c.len_utf8();
        }
        self
    }
}

impl Script {
    /// The statements of `text`, which are separated by `;`.
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), cursor: Cursor { offset: 0, location: Location::new(1, 1) } }
    }

    /// Whether `text` ends in a `;` outside any string or comment: whether a prompt that has been
    /// given this much should run it.
    pub fn is_complete(text: &str) -> bool {
        let (tokens, outcome) = tokenize(text, Location::new(1, 1));
        outcome.is_ok() && tokens.last().is_some_and(|last| last.token == Token::SemiColon)
    }

    /// The tokens up to the next `;`, and the place after it. Only as much is tokenised as it takes
    /// to find one, so a long script costs no more memory than its longest statement.
    fn next_tokens(&self) -> (Vec<TokenWithSpan>, Result<()>, Cursor) {
        let (start, rest) = (self.cursor, &self.text[self.cursor.offset..]);
        let mut least = 0;
        loop {
            let end = memchr::memchr(b';', &rest.as_bytes()[least..])
                .map_or(rest.len(), |at| least + at + 1);
            let readable = rest.floor_char_boundary(end.min(MAX_STATEMENT_BYTES + 1));
            let (mut tokens, outcome) = tokenize(&rest[..readable], start.location);
            if let Some(at) = tokens.iter().position(|token| token.token == Token::SemiColon) {
                let after = tokens[at].span.end;
                tokens.truncate(at);
                return (
                    tokens,
                    Ok(()),
                    start.advance(&self.text, |cursor| cursor.location >= after),
                );
            }
            let is_too_long = end > MAX_STATEMENT_BYTES;
            if is_too_long || end == rest.len() {
                let too_long = || Error::limit("a statement can be at most 16 MB long");
                // Where an overlong statement ends is unknown, so nothing after it is run.
                return (
                    tokens,
                    if is_too_long { Err(too_long()) } else { outcome },
                    start.advance(&self.text, |_| false),
                );
            }
            least = (2 * end).min(rest.len());
        }
    }
}

impl Iterator for Script {
    type Item = Statement;

    fn next(&mut self) -> Option<Statement> {
        while self.cursor.offset < self.text.len() {
            let (tokens, outcome, after) = self.next_tokens();
            let start = std::mem::replace(&mut self.cursor, after);
            if tokens.is_empty() && outcome.is_ok() {
                continue;
            }
            let first =
                tokens.first().map_or(start.location.span_to(start.location), |token| token.span);
            let from = start.advance(&self.text, |cursor| cursor.location >= first.start);
            let last = tokens
                .last()
                .filter(|_| outcome.is_ok())
                .map_or(after.location, |token| token.span.end);
            let range =
                from.offset..from.advance(&self.text, |cursor| cursor.location >= last).offset;
            let span = span_of(first).unwrap_or(Span { line: 1, column: 1, length: 0 });
            return Some(Statement {
                script: self.text.clone(),
                range,
                span,
                tokens: outcome.map(|()| tokens),
            });
        }
        None
    }
}

impl Statement {
    /// The only statement of `sql`.
    pub(crate) fn only(sql: &str) -> Result<Self> {
        let mut script = Script::new(sql);
        let first = script.next().ok_or_else(|| Error::syntax("there is no statement"))?;
        match script.next() {
            None => Ok(first),
            Some(second) => Err(second.annotate(
                Error::syntax("there is more than one statement")
                    .at(second.span)
                    .with_hint("split them with `Script`".to_owned()),
            )),
        }
    }

    /// Its text, without the `;`.
    pub fn text(&self) -> &str {
        &self.script[self.range.clone()]
    }

    /// Where its first word is in the script.
    pub fn span(&self) -> Span {
        self.span
    }

    pub(super) fn tokens(&self) -> Result<Vec<TokenWithSpan>> {
        self.tokens.clone()
    }

    /// Gives an error that has a place the line to show for it.
    pub(crate) fn annotate(&self, error: Error) -> Error {
        error.in_sql(&self.script)
    }
}
