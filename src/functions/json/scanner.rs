//! The JSON tokenizer: the one place that knows where a string, a number or a word ends.
//!
//! [`Scanner::value`] checks a value against the grammar of RFC 8259, and reports each key and
//! value to a [`Sink`]. [`tokens`] splits text that has been checked already, and [`marks`] finds
//! the brackets and commas of text that may be broken or cut short.
//!
//! The file reader spends most of its time here, which is why the small steps are always inlined.

/// The most arrays and objects that can be open at once.
pub(crate) const MAX_DEPTH: usize = 256;

const EXPECTED_LESS_DEPTH: &str = "at most 256 levels of nesting";

/// A one in each byte.
const ONES: u64 = u64::MAX / 0xff;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    Boolean,
    Integer,
    /// A number with a point or an exponent.
    Fraction,
    /// `NaN`, `Infinity` or `-Infinity`.
    NotFinite,
    /// A string with no escape, whose content is as written.
    PlainString,
    EscapedString,
    Array,
    Object,
}

/// Where the text stops being JSON, and what should have stood there.
pub(crate) struct Fault {
    pub offset: usize,
    pub expected: &'static str,
}

impl Fault {
    pub fn is_too_deep(&self) -> bool {
        self.expected == EXPECTED_LESS_DEPTH
    }
}

/// Receives the keys and values of a text in order. Offsets take in any quotes and brackets.
pub(crate) trait Sink {
    /// Whether `NaN`, `Infinity` and `-Infinity` are values. Python writes them, though JSON has
    /// no such words.
    const ALLOWS_NOT_FINITE: bool;

    /// A key, or a value that is not an array or an object.
    fn scalar(&mut self, kind: Kind, start: usize, end: usize);

    /// An array or an object starts. The result is passed to `close` when it ends.
    fn open(&mut self, kind: Kind, start: usize) -> usize;

    fn close(&mut self, opened: usize, end: usize);
}

/// A position in JSON text. It is kept apart from the [`Sink`] so that it can stay in registers.
pub(crate) struct Scanner<'a> {
    text: &'a [u8],
    pub at: usize,
}

impl<'a> Scanner<'a> {
    #[inline(always)]
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    #[inline(always)]
    pub fn fault(&self, expected: &'static str) -> Fault {
        Fault { offset: self.at, expected }
    }

    /// The next byte, even if it is white space.
    #[inline(always)]
    pub fn byte(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    /// Passes over white space, and gives the byte after it.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.byte()? {
                byte @ 0x21.. => return Some(byte),
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                control => return Some(control),
            }
        }
    }

    /// Passes over white space, and over `mark` if that is next.
    #[inline(always)]
    pub fn accept(&mut self, mark: u8) -> bool {
        let is_next = self.byte() == Some(mark) || self.peek() == Some(mark);
        self.at += usize::from(is_next);
        is_next
    }

    /// Reads one whole value, which is inside `depth` arrays and objects.
    #[inline(always)]
    pub fn value<S: Sink>(&mut self, sink: &mut S, depth: usize) -> Result<(), Fault> {
        let first = self.peek();
        let start = self.at;
        let kind = match first {
            Some(b'"') => self.string()?,
            Some(b'0'..=b'9' | b'-') => self.number(S::ALLOWS_NOT_FINITE)?,
            Some(b'{' | b'[') => {
                self.at = container(self.text, start, sink, depth)?;
                return Ok(());
            }
            _ => self.word(first, S::ALLOWS_NOT_FINITE)?,
        };
        sink.scalar(kind, start, self.at);
        Ok(())
    }

    /// Reads a key and the colon after it.
    #[inline(always)]
    fn key(&mut self, sink: &mut impl Sink) -> Result<(), Fault> {
        if self.peek() != Some(b'"') {
            return Err(self.fault("a key in double quotes"));
        }
        let start = self.at;
        let kind = self.string()?;
        sink.scalar(kind, start, self.at);
        if self.accept(b':') { Ok(()) } else { Err(self.fault("`:`")) }
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Kind, Fault> {
        let mut kind = Kind::PlainString;
        self.at += 1;
        loop {
            self.at += plain_run(&self.text[self.at..]);
            if self.byte() == Some(b'"') {
                self.at += 1;
                return Ok(kind);
            }
            self.at += escape_length(self.text, self.at)?;
            kind = Kind::EscapedString;
        }
    }

    /// Passes over a string whose opening quote has been read, and checks nothing. A string that
    /// lacks its closing quote ends with its line, so that it does not spoil the lines after.
    /// `None` if the text ends first.
    #[inline(always)]
    fn skip_rest_of_string(&mut self) -> Option<()> {
        loop {
            self.at += plain_run(self.text.get(self.at..)?);
            match self.byte()? {
                b'"' | b'\n' => {
                    self.at += 1;
                    return Some(());
                }
                b'\\' => self.at += 2,
                _ => self.at += 1,
            }
        }
    }

    /// Reads the word, such as `true`, that starts with the byte `first`.
    #[inline(always)]
    fn word(&mut self, first: Option<u8>, allows_not_finite: bool) -> Result<Kind, Fault> {
        match first {
            Some(b't') => self.exactly(b"true", Kind::Boolean),
            Some(b'f') => self.exactly(b"false", Kind::Boolean),
            Some(b'N') if allows_not_finite => self.exactly(b"NaN", Kind::NotFinite),
            Some(b'I') if allows_not_finite => self.exactly(b"Infinity", Kind::NotFinite),
            _ => self.exactly(b"null", Kind::Null),
        }
    }

    #[inline(always)]
    fn exactly(&mut self, word: &[u8], kind: Kind) -> Result<Kind, Fault> {
        if !self.text[self.at..].starts_with(word) {
            return Err(self.fault("a value"));
        }
        self.at += word.len();
        Ok(kind)
    }

    #[inline(always)]
    fn number(&mut self, allows_not_finite: bool) -> Result<Kind, Fault> {
        self.at += usize::from(self.byte() == Some(b'-'));
        match self.byte() {
            Some(b'0') => self.at += 1,
            Some(b'I') if allows_not_finite => return self.exactly(b"Infinity", Kind::NotFinite),
            _ => self.digits()?,
        }
        let whole_end = self.at;
        if self.byte() == Some(b'.') {
            self.at += 1;
            self.digits()?;
        }
        if matches!(self.byte(), Some(b'e' | b'E')) {
            self.at += 1;
            self.at += usize::from(matches!(self.byte(), Some(b'+' | b'-')));
            self.digits()?;
        }
        Ok(if self.at == whole_end { Kind::Integer } else { Kind::Fraction })
    }

    #[inline(always)]
    fn digits(&mut self) -> Result<(), Fault> {
        let count = digit_run(&self.text[self.at..]);
        self.at += count;
        if count > 0 { Ok(()) } else { Err(self.fault("a digit")) }
    }
}

/// Reads the array or object at `start`, which is inside `depth` others, and gives its end.
fn container(
    text: &[u8],
    start: usize,
    sink: &mut impl Sink,
    depth: usize,
) -> Result<usize, Fault> {
    if depth == MAX_DEPTH {
        return Err(Fault { offset: start, expected: EXPECTED_LESS_DEPTH });
    }
    let (kind, close, expected) = match text[start] {
        b'{' => (Kind::Object, b'}', "`,` or `}`"),
        _ => (Kind::Array, b']', "`,` or `]`"),
    };
    let mut scanner = Scanner { text, at: start + 1 };
    let opened = sink.open(kind, start);
    if !scanner.accept(close) {
        loop {
            if kind == Kind::Object {
                scanner.key(sink)?;
            }
            scanner.value(sink, depth + 1)?;
            if !scanner.accept(b',') {
                break;
            }
        }
        if !scanner.accept(close) {
            return Err(scanner.fault(expected));
        }
    }
    sink.close(opened, scanner.at);
    Ok(scanner.at)
}

/// The strings, numbers, words and punctuation marks of well-formed `text`, without the white
/// space. Should the text be broken after all, whatever is left of it is the last token.
#[inline]
pub(super) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut scanner = Scanner::new(text.as_bytes());
    std::iter::from_fn(move || {
        let first = scanner.peek()?;
        let start = scanner.at;
        if matches!(first, b'[' | b']' | b'{' | b'}' | b',' | b':') {
            scanner.at += 1;
            return Some(&text[start..scanner.at]);
        }
        let scalar = match first {
            b'"' => scanner.string(),
            b'0'..=b'9' | b'-' => scanner.number(true),
            _ => scanner.word(Some(first), true),
        };
        if scalar.is_err() {
            scanner.at = text.len();
        }
        Some(&text[start..scanner.at])
    })
}

/// A comma or a bracket outside any string.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub byte: u8,
    pub offset: usize,
    /// How many brackets are open after it. Negative once more have closed than opened.
    pub depth: isize,
}

/// The marks of `text`, which may be broken or cut short, but does not start inside a string.
#[inline]
pub(crate) fn marks(text: &[u8]) -> impl Iterator<Item = Mark> {
    let mut scanner = Scanner::new(text);
    let mut depth = 0;
    std::iter::from_fn(move || {
        loop {
            let byte = scanner.byte()?;
            let offset = scanner.at;
            scanner.at += 1;
            match byte {
                b'"' => {
                    scanner.skip_rest_of_string()?;
                    continue;
                }
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                b',' => {}
                _ => continue,
            }
            return Some(Mark { byte, offset, depth });
        }
    })
}

/// How many bytes come before the first quote, backslash or control character.
#[inline]
pub(super) fn plain_run(text: &[u8]) -> usize {
    // Sets the top bit of the first byte that is less than `limit`, and perhaps of later bytes.
    let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit) & !word & (ONES << 7);
    let (words, rest) = text.as_chunks::<8>();
    for (index, word) in words.iter().map(|word| u64::from_le_bytes(*word)).enumerate() {
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let found = below(word, 0x20) | equal(b'"') | equal(b'\\');
        if found != 0 {
            return index * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    let is_plain = |byte: &&u8| !matches!(**byte, ..0x20 | b'"' | b'\\');
    words.len() * 8 + rest.iter().take_while(is_plain).count()
}

/// How many digits come first. Eight bytes are tested at once, as a branch on each would often be
/// mispredicted.
#[inline(always)]
fn digit_run(text: &[u8]) -> usize {
    let non_digits = text.first_chunk().map_or(0, |word| {
        let values = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'0'));
        (values | values.wrapping_add(ONES * 6)) & (ONES * 0xf0)
    });
    match non_digits {
        0 => text.iter().take_while(|byte| byte.is_ascii_digit()).count(),
        _ => non_digits.trailing_zeros() as usize / 8,
    }
}

/// The length of the escape at `offset`, which is in a string.
#[inline]
fn escape_length(text: &[u8], offset: usize) -> Result<usize, Fault> {
    let expected = match &text[offset..] {
        [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => return Ok(2),
        [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(|x| x.is_ascii_hexdigit()) => {
            return Ok(6);
        }
        [b'\\', ..] => "an escape such as \\n, \\\\ or \\u00e9",
        _ => "more of the string, or its closing quote",
    };
    Err(Fault { offset, expected })
}
