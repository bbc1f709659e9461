//! Cuts text into statements, with the tokenizer, so that a `;` in a string or comment is safe.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use sqlparser::tokenizer::{Location, Token, TokenWithSpan};

use super::parser::{is_query, prepared, span_of, tokenize};
use crate::redaction::{masked, redacted};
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
    masked_text: MaskedScript,
    /// Where the next statement starts.
    cursor: Cursor,
}

/// One statement of a [`Script`]. Its errors count lines from the start of the script.
#[derive(Clone, Debug)]
pub struct Statement {
    script: Arc<str>,
    masked_script: MaskedScript,
    range: Range<usize>,
    /// The number of the line on which the statement starts.
    first_line: usize,
    /// The offset of that line in `script`.
    first_line_start: usize,
    span: Span,
    is_ended: bool,
    /// Without white space and comments.
    tokens: Result<Arc<Vec<TokenWithSpan>>>,
}

/// The text as errors show it, if it has secrets. The first error finds out.
type MaskedScript = Arc<OnceLock<Option<String>>>;

/// A place in a text, both in bytes and as the tokenizer counts.
#[derive(Clone, Copy, Debug)]
struct Cursor {
    offset: usize,
    line_start: usize,
    location: Location,
}

/// The tokens of one statement, with any `;`.
struct Tokenized {
    tokens: Vec<TokenWithSpan>,
    /// An error if the text after `tokens` is malformed, or the statement is too long.
    outcome: Result<()>,
    end: Cursor,
}

impl Cursor {
    /// Moves on through `text` until `has_arrived`, or to its end.
    fn advance(mut self, text: &str, has_arrived: impl Fn(&Self) -> bool) -> Self {
        for c in text[self.offset..].chars() {
            if has_arrived(&self) {
                break;
            }
            let Location { line, column } = self.location;
            self.offset += c.len_utf8();
            if c == '\n' {
                self.location = Location::new(line + 1, 1);
                self.line_start = self.offset;
            } else {
                self.location = Location::new(line, column + 1);
            }
        }
        self
    }
}

impl Script {
    /// The statements of `text`, which are separated by `;`.
    pub fn new(text: &str) -> Self {
        Self {
            text: text.into(),
            masked_text: MaskedScript::default(),
            cursor: Cursor { offset: 0, line_start: 0, location: Location::new(1, 1) },
        }
    }

    /// Takes the next line if it starts with `mark` where a statement could start, and gives it
    /// with its place. A front end can so have commands of its own, such as `.mode csv`.
    pub fn next_command(&mut self, mark: char) -> Option<(String, Span)> {
        let start = self.cursor.offset + blank_length(&self.text[self.cursor.offset..]);
        let line = self.text[start..].strip_prefix(mark).and(self.text[start..].lines().next())?;
        let from = self.cursor.advance(&self.text, |cursor| cursor.offset >= start);
        self.cursor = from.advance(&self.text, |cursor| cursor.offset >= start + line.len());
        Some((line.to_owned(), span_of(from.location.span_to(self.cursor.location))?))
    }

    /// Tokenises only as much as it takes to find the next `;`, so a long script costs no more
    /// memory than its longest statement.
    fn next_tokens(&self) -> Tokenized {
        let start = self.cursor;
        let rest = &self.text[self.cursor.offset..];
        let mut search_from = 0;
        loop {
            let end = memchr::memchr(b';', &rest.as_bytes()[search_from..])
                .map_or(rest.len(), |at| search_from + at + 1);
            let readable = rest.floor_char_boundary(end.min(MAX_STATEMENT_BYTES + 1));
            let (mut tokens, outcome) = tokenize(&rest[..readable], start.location);
            if let Some(at) = tokens.iter().position(|token| token.token == Token::SemiColon) {
                let after = tokens[at].span.end;
                tokens.truncate(at + 1);
                let end = start.advance(&self.text, |cursor| cursor.location >= after);
                return Tokenized { tokens, outcome: Ok(()), end };
            }
            let end_of_text = || start.advance(&self.text, |_| false);
            if end > MAX_STATEMENT_BYTES {
                // Where an overlong statement ends is unknown, so nothing after it is run.
                let outcome = Err(Error::limit("a statement can be at most 16 MB long"));
                return Tokenized { tokens, outcome, end: end_of_text() };
            }
            if end == rest.len() {
                return Tokenized { tokens, outcome, end: end_of_text() };
            }
            // That `;` was in a string or a comment. Doubling keeps many of those linear.
            search_from = (2 * end).min(rest.len());
        }
    }
}

/// How many bytes of white space, comments and empty statements `text` starts with.
fn blank_length(text: &str) -> usize {
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == ';');
        let comment = rest.strip_prefix("/*").and_then(|after| after.split_once("*/"));
        rest = match comment.filter(|(inside, _)| !inside.contains("/*")) {
            Some((_, after)) => after,
            None if rest.starts_with("--") => rest.trim_start_matches(|c| c != '\n'),
            None => return text.len() - rest.len(),
        };
    }
}

impl Iterator for Script {
    type Item = Statement;

    fn next(&mut self) -> Option<Statement> {
        while self.cursor.offset < self.text.len() {
            let Tokenized { mut tokens, outcome, end: after } = self.next_tokens();
            let is_ended = tokens.pop_if(|last| last.token == Token::SemiColon).is_some();
            let start = std::mem::replace(&mut self.cursor, after);
            if tokens.is_empty() && outcome.is_ok() {
                continue;
            }
            let first =
                tokens.first().map_or(start.location.span_to(start.location), |token| token.span);
            let from = start.advance(&self.text, |cursor| cursor.location >= first.start);
            let end = match tokens.last() {
                Some(last) if outcome.is_ok() => last.span.end,
                _ => after.location,
            };
            let to = from.advance(&self.text, |cursor| cursor.location >= end);
            let span = span_of(first).unwrap_or(Span { line: 1, column: 1, length: 0 });
            return Some(Statement {
                script: self.text.clone(),
                masked_script: self.masked_text.clone(),
                range: from.offset..to.offset,
                first_line: from.location.line as usize,
                first_line_start: from.line_start,
                span,
                is_ended,
                tokens: outcome.map(|()| tokens.into()),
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
                    .with_hint("give them one at a time".to_owned()),
            )),
        }
    }

    /// Its text, without the `;`.
    pub fn text(&self) -> &str {
        &self.script[self.range.clone()]
    }

    /// Whether a `;` ends it. A prompt that has been given only this much should otherwise wait for
    /// more.
    pub fn is_ended(&self) -> bool {
        self.is_ended
    }

    /// Where its first word is in the script.
    pub fn span(&self) -> Span {
        self.span
    }

    /// Whether it is meant as a query, even if it does not parse.
    pub(crate) fn is_query(&self) -> bool {
        self.tokens().is_ok_and(is_query)
    }

    /// Its words and symbols, whatever their case and the space and comments between them. It has
    /// no signature of a URL.
    pub(crate) fn normalised(&self) -> String {
        let normal = |token: &TokenWithSpan| match &token.token {
            Token::Word(word) if word.quote_style.is_none() => word.value.to_ascii_lowercase(),
            other => redacted(&other.to_string()).into_owned(),
        };
        Vec::from_iter(self.token_slice().iter().map(normal)).join(" ")
    }

    /// The name of each `$name` in it, without the `$`. The first `?` is `1`. Those of a PREPARE
    /// get their values from EXECUTE, and do not count.
    ///
    /// ```
    /// let statement = sipql::Script::new("SELECT $low, ?").next().unwrap();
    /// assert!(statement.parameter_names().eq(["low", "1"]));
    /// ```
    pub fn parameter_names(&self) -> impl Iterator<Item = &str> {
        self.parameters().map(|(name, _)| name)
    }

    /// Its text from `start` on.
    pub(super) fn text_from(&self, start: Location) -> &str {
        let offset = self.first_line_start;
        let location = Location::new(self.first_line as u64, 1);
        let line = Cursor { offset, line_start: offset, location };
        &self.script[line.advance(&self.script, |it| it.location >= start).offset..self.range.end]
    }

    /// Each of its [parameters](Self::parameter_names), and its place.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = (&str, Option<Span>)> {
        let tokens = Some(self.token_slice()).filter(|tokens| prepared::split(tokens).is_none());
        tokens.into_iter().flatten().filter_map(|token| match &token.token {
            Token::Placeholder(written) => Some((written.strip_prefix('$')?, span_of(token.span))),
            _ => None,
        })
    }

    /// Its names and keywords, without any quotes.
    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        self.token_slice().iter().filter_map(|token| match &token.token {
            Token::Word(word) => Some(&*word.value),
            _ => None,
        })
    }

    pub(super) fn tokens(&self) -> Result<Vec<TokenWithSpan>> {
        self.tokens.clone().map(Arc::unwrap_or_clone)
    }

    fn token_slice(&self) -> &[TokenWithSpan] {
        self.tokens.as_ref().map_or(&[], |tokens| tokens)
    }

    /// About how much memory it takes to parse and bind, if that is worth counting.
    pub(crate) fn planning_bytes(&self) -> usize {
        const BYTES_PER_TOKEN: usize = 600;
        const UNCOUNTED_TOKENS: usize = 10_000;
        self.token_slice().len().saturating_sub(UNCOUNTED_TOKENS) * BYTES_PER_TOKEN
    }

    /// Gives an error that has a place the line to show for it.
    pub(crate) fn annotate(&self, error: Error) -> Error {
        if error.span().is_none() {
            return error;
        }
        // The line may have the end of another statement, and that one a secret.
        match self.masked_script.get_or_init(|| masked_if_secret(&self.script)) {
            Some(masked) => error.in_sql(masked, 1),
            None => error.in_sql(&self.script[self.first_line_start..], self.first_line),
        }
    }
}

fn masked_if_secret(script: &str) -> Option<String> {
    match masked(script) {
        Cow::Owned(masked) => Some(masked),
        Cow::Borrowed(_) => None,
    }
}

pub(crate) fn missing_parameter(name: &str) -> Error {
    Error::name(format!("the parameter `${name}` has no value"))
}
