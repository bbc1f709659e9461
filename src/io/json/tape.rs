//! Checks JSON text and indexes it in one pass. The index is a tape: a token for each key and each
//! value, in the order of the text, where a container knows the token that follows its content.
//!
//! The grammar is RFC 8259's, with `NaN`, `Infinity` and `-Infinity`, which Python writes.

pub(super) use crate::functions::json::scanner::Kind;
use crate::functions::json::scanner::{Fault, Scanner, Sink};

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub kind: Kind,
    /// The offsets of its text, with any quotes or brackets.
    pub start: u32,
    pub end: u32,
    /// The first token that is not inside this one. 0 for an array or object that is still open.
    pub next: u32,
}

impl Sink for Vec<Token> {
    const ALLOWS_NOT_FINITE: bool = true;

    #[inline(always)]
    fn scalar(&mut self, kind: Kind, start: usize, end: usize) {
        let next = self.len() as u32 + 1;
        self.push(Token { kind, start: start as u32, end: end as u32, next });
    }

    #[inline(always)]
    fn open(&mut self, kind: Kind, start: usize) -> usize {
        let index = self.len();
        self.push(Token { kind, start: start as u32, end: start as u32, next: 0 });
        index
    }

    #[inline(always)]
    fn close(&mut self, index: usize, end: usize) {
        let next = self.len() as u32;
        let token = &mut self[index];
        token.end = end as u32;
        token.next = next;
    }
}

pub(super) struct Parser<'a> {
    pub scanner: Scanner<'a>,
    pub tokens: Vec<Token>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        let tokens = Vec::with_capacity((text.len() / 8).min(1 << 16));
        Self { scanner: Scanner::new(text), tokens }
    }

    /// Whether the first value has been read to its end.
    pub fn has_whole_value(&self) -> bool {
        self.tokens.first().is_some_and(|token| token.next > 0)
    }

    /// Reads one of a series of values. Only arrays and objects may share a line, so that
    /// `12 apples` is broken as a whole.
    pub fn record(&mut self) -> Result<(), Fault> {
        let is_container = matches!(self.scanner.peek(), Some(b'[' | b'{'));
        self.value()?;
        while matches!(self.scanner.byte(), Some(b' ' | b'\t')) {
            self.scanner.at += 1;
        }
        match self.scanner.byte() {
            None | Some(b'\n' | b'\r') => Ok(()),
            Some(b'[' | b'{') if is_container => Ok(()),
            Some(_) => Err(self.scanner.fault("the end of the line")),
        }
    }

    pub fn value(&mut self) -> Result<(), Fault> {
        self.scanner.value(&mut self.tokens, 0)
    }
}
