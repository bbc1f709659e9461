//! A piece of the input, split into well-formed records, and the values inside them.

use std::borrow::Cow;
use std::ops::Range;

use super::layout::{Layout, outer_marks, past_remarks};
use super::tape::{Kind, Parser, Token};
use crate::error::quoted;
use crate::functions::json::Node;
use crate::functions::json::scanner::Fault;
use crate::io::cutter::{Piece, Place, Rule};
use crate::io::field::Parse;
use crate::storage::decoding::{NOT_UTF8, encoding_hint};
use crate::{Error, Result};

/// Takes the place of each byte that is not UTF-8. JSON allows it nowhere, so its record is broken.
const SUBSTITUTE: char = '\x1a';

/// How much of the text at a fault a message shows.
const SHOWN_CHARACTERS: usize = 30;

/// What it takes to split the pieces of one input.
pub(super) struct Splitter {
    pub path: String,
    pub layout: Layout,
    pub rule: Rule,
    pub ignores_errors: bool,
}

pub(in crate::io) struct Chunk {
    text: String,
    tokens: Vec<Token>,
    /// The first token of each record.
    records: Vec<u32>,
    pub place: Place,
    /// How many broken records were left out.
    pub skipped: usize,
}

fn as_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| {
        let mut text = String::with_capacity(error.as_bytes().len());
        for run in error.as_bytes().utf8_chunks() {
            text.push_str(run.valid());
            text.extend(run.invalid().iter().map(|_| SUBSTITUTE));
        }
        text
    })
}

impl Splitter {
    pub fn split(&self, Piece { bytes, place }: Piece) -> Result<Chunk> {
        let text = as_text(bytes);
        let parser = Parser::new(text.as_bytes());
        let mut split =
            Split { splitter: self, text: &text, place, parser, records: Vec::new(), skipped: 0 };
        match self.layout {
            Layout::Series => split.series()?,
            Layout::Array => split.array()?,
        }
        let Split { parser: Parser { tokens, .. }, records, skipped, .. } = split;
        Ok(Chunk { text, tokens, records, place, skipped })
    }
}

/// The splitting of one piece, while it is under way.
struct Split<'a> {
    splitter: &'a Splitter,
    text: &'a str,
    place: Place,
    parser: Parser<'a>,
    records: Vec<u32>,
    skipped: usize,
}

impl<'a> Split<'a> {
    fn series(&mut self) -> Result<()> {
        while self.peek_past_remarks().is_some() {
            self.record(Parser::record, |text, start| Some(next_record_line(text, start)))?;
        }
        Ok(())
    }

    #[inline]
    fn peek_past_remarks(&mut self) -> Option<u8> {
        if matches!(self.parser.scanner.peek(), Some(b'/' | b'`')) {
            let rest = past_remarks(&self.text.as_bytes()[self.parser.scanner.at..]);
            self.parser.scanner.at = self.text.len() - rest.len();
        }
        self.parser.scanner.peek()
    }

    /// Every piece but the last ends after a comma.
    fn array(&mut self) -> Result<()> {
        let element = |parser: &mut Parser| {
            parser.value()?;
            match parser.scanner.peek() {
                Some(b',' | b']') => Ok(()),
                _ => Err(parser.scanner.fault("`,` or `]`")),
            }
        };
        let element_end = |text: &str, start: usize| {
            let end = outer_marks(&text.as_bytes()[start..]).next()?;
            (end.byte != b'}').then_some(start + end.offset)
        };
        let is_first = self.place.number == 0;
        if is_first && self.peek_past_remarks().is_some() && !self.parser.scanner.accept(b'[') {
            return Err(self.misplaced("`[`"));
        }
        let is_empty =
            is_first && (self.text.trim_ascii().is_empty() || self.parser.scanner.accept(b']'));
        if !is_empty {
            loop {
                if self.parser.scanner.peek().is_none() && !self.place.is_last {
                    return Ok(());
                }
                self.record(element, element_end)?;
                if self.parser.scanner.accept(b']') {
                    break;
                }
                self.parser.scanner.accept(b',');
            }
        }
        match self.peek_past_remarks() {
            None => Ok(()),
            Some(_) => Err(self.misplaced("nothing after the array")),
        }
    }

    /// Reads a record with `parse`. Past a broken one, reading may go on where `resume` says.
    #[inline]
    fn record(
        &mut self,
        parse: impl Fn(&mut Parser<'a>) -> Result<(), Fault>,
        resume: impl Fn(&str, usize) -> Option<usize>,
    ) -> Result<()> {
        let start = self.parser.scanner.at;
        let first_token = self.parser.tokens.len();
        let Splitter { path, rule, ignores_errors, .. } = self.splitter;
        if let Err(fault) = parse(&mut self.parser) {
            self.parser.scanner.at = match resume(self.text, start) {
                Some(next) if *ignores_errors => next,
                next => {
                    let hint = next.map(|_| "ignore_errors => true skips such records".to_owned());
                    let error = self.broken(start, &fault);
                    return Err(if error.hint().is_some() { error } else { error.with_hint(hint) });
                }
            };
            self.parser.tokens.truncate(first_token);
            self.skipped += 1;
        } else if self.parser.tokens[first_token].end as usize - start > rule.longest_record {
            return Err(rule.too_long(path, self.line(start)));
        } else {
            self.records.push(first_token as u32);
        }
        Ok(())
    }

    fn line(&self, offset: usize) -> usize {
        self.place.line_after(&self.text.as_bytes()[..offset])
    }

    fn misplaced(&self, expected: &'static str) -> Error {
        let hint = "to read a series of values, use format => 'newline_delimited'";
        let start = self.parser.scanner.at;
        let rest = &self.text.as_bytes()[start..];
        // A value may run on into the next piece.
        let is_value =
            Parser::new(rest).record().err().is_none_or(|fault| fault.offset == rest.len());
        self.broken(start, &self.parser.scanner.fault(expected))
            .with_hint(is_value.then(|| hint.to_owned()))
    }

    /// The error for a fault in the record at `start`.
    fn broken(&self, start: usize, &Fault { offset, expected }: &Fault) -> Error {
        let line = self.line(start);
        let rest = &self.text[offset..];
        if rest.starts_with(SUBSTITUTE) {
            let cause = format!("line {}: {NOT_UTF8}", self.line(offset));
            return Error::file(&self.splitter.path, cause).with_hint(encoding_hint("read_json"));
        }
        let found = match rest.chars().next() {
            None if self.place.is_last => "the end of the input".to_owned(),
            None => "the next record".to_owned(),
            Some('\n' | '\r') => "the end of the line".to_owned(),
            Some(_) => {
                let shown = rest.chars().take_while(|c| !matches!(c, '\n' | '\r'));
                quoted(&shown.take(SHOWN_CHARACTERS).collect::<String>())
            }
        };
        let later = Some(self.line(offset)).filter(|later| *later > line && !rest.is_empty());
        let later = later.map(|later| format!(" on line {later}")).unwrap_or_default();
        let cause = format!("line {line}: broken JSON: expected {expected}, found {found}{later}");
        Error::file(&self.splitter.path, cause)
    }
}

/// The first line after the record at `start` that is not, to judge by its indent, a part of it.
fn next_record_line(text: &str, start: usize) -> usize {
    let indent = |line: &[u8]| line.iter().take_while(|byte| b" \t".contains(byte)).count();
    let bytes = text.as_bytes();
    let own = indent(&bytes[memchr::memrchr(b'\n', &bytes[..start]).map_or(0, |at| at + 1)..]);
    let starts_a_record = |&at: &usize| {
        let indent = indent(&bytes[at..]);
        indent <= own && bytes.get(at + indent).is_some_and(|first| !b"]}\r\n".contains(first))
    };
    let mut lines = memchr::memchr_iter(b'\n', &bytes[start..]).map(|at| start + at + 1);
    lines.find(starts_a_record).unwrap_or(bytes.len())
}

impl Chunk {
    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    pub fn rows(&self) -> usize {
        self.records.len()
    }

    pub fn record(&self, row: usize) -> Value<'_> {
        self.value(self.records[row])
    }

    #[inline(always)]
    pub fn value(&self, index: u32) -> Value<'_> {
        Value { chunk: self, index }
    }

    /// Leaves out the records in `rows`, which are in order, and counts them as skipped.
    pub fn skip(&mut self, rows: &[usize]) {
        let mut numbers = 0..;
        self.records.retain(|_| numbers.next().is_none_or(|row| rows.binary_search(&row).is_err()));
        self.skipped += rows.len();
    }

    /// The record that holds `value`.
    pub fn record_around(&self, value: Value) -> Value<'_> {
        self.record(self.records.partition_point(|first| *first <= value.index) - 1)
    }
}

/// A value or a key in a chunk.
#[derive(Clone, Copy)]
pub(in crate::io) struct Value<'a> {
    chunk: &'a Chunk,
    /// The index of its token.
    pub index: u32,
}

impl<'a> Value<'a> {
    #[inline(always)]
    fn token(self) -> Token {
        self.chunk.tokens[self.index as usize]
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        self.token().kind
    }

    /// Orders the values of a whole input.
    pub fn position(self) -> (usize, u32) {
        (self.chunk.place.number, self.index)
    }

    pub fn line(self) -> usize {
        self.chunk.place.line_after(&self.chunk.text.as_bytes()[..self.token().start as usize])
    }

    /// Where it is in the text of its chunk.
    pub fn span(self) -> Range<usize> {
        let Token { start, end, .. } = self.token();
        start as usize..end as usize
    }

    #[inline(always)]
    pub fn written(self) -> &'a str {
        let Token { start, end, .. } = self.token();
        &self.chunk.text[start as usize..end as usize]
    }

    /// What is written from its start to the end of `inner`, which is inside it.
    pub fn written_through(self, inner: Self) -> &'a str {
        &self.chunk.text[self.token().start as usize..inner.token().end as usize]
    }

    /// The length of what is written, with any quotes.
    #[inline(always)]
    pub fn length(self) -> usize {
        let Token { start, end, .. } = self.token();
        (end - start) as usize
    }

    /// What stands between the quotes of a string, escapes and all, and the whole of anything else.
    /// It is the quickest way to tell a word that is known.
    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        let Token { kind, start, end, .. } = self.token();
        let quote = usize::from(matches!(kind, Kind::PlainString | Kind::EscapedString));
        &self.chunk.text.as_bytes()[start as usize + quote..end as usize - quote]
    }

    /// The content of a string, and the JSON of anything else.
    #[inline(always)]
    pub fn text(self) -> Cow<'a, str> {
        let written = self.written();
        match self.kind() {
            Kind::PlainString => written[1..written.len() - 1].into(),
            Kind::EscapedString => Node::well_formed(written).text().unwrap_or_default(),
            Kind::Array | Kind::Object => self.json(),
            _ => written.into(),
        }
    }

    /// Strict JSON with no white space: `NaN` and the infinities become strings.
    pub fn json(self) -> Cow<'a, str> {
        let Token { kind, start, end, next } = self.token();
        let text = &self.chunk.text;
        if !matches!(kind, Kind::Array | Kind::Object | Kind::NotFinite) {
            return self.written().into();
        }
        let inside = &self.chunk.tokens[self.index as usize..next as usize];
        let mut strict = String::new();
        let mut copied = start as usize;
        for token in inside.iter().filter(|token| token.kind == Kind::NotFinite) {
            let from = token.start as usize;
            let to = token.end as usize;
            strict.extend([&text[copied..from], "\"", &text[from..to], "\""]);
            copied = to;
        }
        strict.push_str(&text[copied..end as usize]);
        Node::well_formed(&strict).compact().into()
    }

    /// A number, or the content of a string, as `P` reads it.
    #[inline(always)]
    pub fn parsed<P: Parse>(self) -> Option<P::Value> {
        let Token { kind, start, end, .. } = self.token();
        let quote = usize::from(kind == Kind::PlainString);
        let start = start as usize + quote;
        let end = end as usize - quote;
        let window = self.chunk.text.as_bytes()[start..].first_chunk();
        let quick = window.and_then(|window| P::quickly(window, end - start));
        quick.or_else(|| P::fully(&self.text()))
    }

    /// The elements of an array, or the keys and values of an object by turns.
    #[inline(always)]
    pub fn children(self) -> impl Iterator<Item = Self> {
        let mut index = self.index + 1;
        let end = self.token().next;
        std::iter::from_fn(move || {
            let child = (index < end).then(|| self.chunk.value(index))?;
            index = child.token().next;
            Some(child)
        })
    }

    /// The keys and values of an object.
    #[inline(always)]
    pub fn members(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.children();
        std::iter::from_fn(move || Some((children.next()?, children.next()?)))
    }

    /// The key of the last member of an object, if that can be told without a walk through the
    /// others: its value is a scalar, and stands right before the closing brace.
    #[inline(always)]
    pub fn last_key(self) -> Option<Self> {
        let Token { kind, end, next, .. } = self.token();
        let last = self.chunk.value(next - 1).token();
        let is_scalar = !matches!(last.kind, Kind::Array | Kind::Object);
        (kind == Kind::Object && is_scalar && last.end + 1 == end)
            .then(|| self.chunk.value(next - 2))
    }

    /// The keys that lead from this value down to `inner`, as in `user.tags[2]`.
    pub fn path_to(self, inner: Self) -> String {
        let mut outer = self;
        let mut path = String::new();
        let holds = |child: Self| inner.index < child.token().next;
        while outer.index < inner.index {
            let step = match outer.kind() {
                Kind::Object => outer
                    .members()
                    .find(|(_, value)| holds(*value))
                    .map(|(key, value)| (format!(".{}", key.text()), value)),
                _ => outer
                    .children()
                    .enumerate()
                    .find(|(_, element)| holds(*element))
                    .map(|(index, element)| (format!("[{}]", index + 1), element)),
            };
            let Some((step, child)) = step else { break };
            path.push_str(&step);
            outer = child;
        }
        path.strip_prefix('.').unwrap_or(&path).to_owned()
    }
}
