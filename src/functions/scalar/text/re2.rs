//! Regular expressions in the syntax of RE2, which DuckDB uses, compiled by the `regex` crate.
//!
//! The two differ little. In RE2, `\d`, `\s`, `\w` and `\b` know only ASCII, classes do not nest,
//! `\Q…\E` quotes, and a brace that starts no repetition is literal.

use std::cell::RefCell;
use std::rc::Rc;

use regex::RegexBuilder;
use regex_automata::util::syntax;

use super::searcher::Searcher;
use crate::error::quoted;
use crate::pipeline::cancel;
use crate::{Error, Result};

/// How many compiled expressions a thread keeps.
const CACHE_SIZE: usize = 16;

/// Compiling cannot be stopped, and these keep it short and small. A wide class, such as `\pL` or
/// `[^\W]`, has many characters, and to ignore case each of them is looked up.
const LONGEST_PATTERN: usize = 256 << 10;
const MOST_WIDE_CLASSES: usize = 64;

/// The letters that may follow a pattern as another argument.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Options {
    ignores_case: bool,
    is_literal: bool,
    dot_matches_newline: bool,
    /// The match must span the whole text.
    pub is_anchored: bool,
    /// Every match is replaced.
    pub is_global: bool,
    /// A text without a match is extracted whole.
    pub keeps_unmatched: bool,
}

impl Options {
    /// `extra` holds the letters that this function takes besides the common ones.
    pub fn parse(letters: &str, extra: &str) -> Result<Self> {
        let mut options = Self::default();
        for letter in letters.chars() {
            match letter {
                'c' | 'i' => options.ignores_case = letter == 'i',
                'l' => options.is_literal = true,
                'm' | 'n' | 'p' | 's' => options.dot_matches_newline = letter == 's',
                'g' if extra.contains('g') => options.is_global = true,
                'k' if extra.contains('k') => options.keeps_unmatched = true,
                ' ' | '\t' | '\n' => {}
                _ => {
                    return Err(Error::value(format!(
                        "'{letter}' is not an option of this function"
                    ))
                    .with_hint(format!("its options are the letters of 'cilmnps{extra}'")));
                }
            }
        }
        Ok(options)
    }
}

struct Compiled {
    pattern: String,
    options: Options,
    regex: Rc<Searcher>,
}

thread_local! {
    /// The most recently used comes last.
    static CACHE: RefCell<Vec<Compiled>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn compile(pattern: &str, options: Options) -> Result<Rc<Searcher>> {
    CACHE.with_borrow_mut(|cache| {
        let is_match = |entry: &Compiled| entry.pattern == pattern && entry.options == options;
        let entry = match cache.iter().position(is_match) {
            Some(index) => cache.remove(index),
            None => {
                let regex = Rc::new(build(pattern, options)?);
                Compiled { pattern: pattern.to_owned(), options, regex }
            }
        };
        if cache.len() == CACHE_SIZE {
            cache.remove(0);
        }
        Ok(cache.push_mut(entry).regex.clone())
    })
}

fn build(pattern: &str, options: Options) -> Result<Searcher> {
    if pattern.len() > LONGEST_PATTERN {
        return Err(Error::limit("a regular expression can have at most 256 KiB"));
    }
    let mut source = if options.is_literal { regex::escape(pattern) } else { translate(pattern)? };
    if options.is_anchored {
        // The group that is put around the pattern would make the broken `a)|(b` valid, so the
        // pattern is first compiled alone.
        if source.contains(')') {
            build(pattern, Options { is_anchored: false, ..options })?;
        }
        source = format!(r"\A(?:{source})\z");
    }
    cancel::poll();
    let syntax = syntax::Config::new()
        .case_insensitive(options.ignores_case)
        .dot_matches_new_line(options.dot_matches_newline)
        .octal(true);
    RegexBuilder::new(&source)
        .case_insensitive(options.ignores_case)
        .dot_matches_new_line(options.dot_matches_newline)
        .octal(true)
        .build()
        .map(|regex| Searcher::new(regex, syntax))
        .map_err(|error| {
            // The lines before the last show the translated pattern, which the user never wrote.
            let report = error.to_string();
            let cause = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Error::value(format!("invalid regular expression {}: {cause}", quoted(pattern)))
        })
}

fn translate(pattern: &str) -> Result<String> {
    let mut translator = Translator { rest: pattern, out: String::new(), wide_classes: 0 };
    while let Some(c) = translator.next() {
        match c {
            '\\' => _ = translator.escape(),
            '[' => translator.class(),
            '{' if !starts_repetition(translator.rest) => translator.literal(c),
            _ => translator.out.push(c),
        }
    }
    if translator.wide_classes > MOST_WIDE_CLASSES {
        return Err(Error::limit(format!(
            "a regular expression can have at most {MOST_WIDE_CLASSES} classes of characters \
             beyond ASCII"
        )));
    }
    Ok(translator.out)
}

/// Whether the text after a `{` goes on as `2}`, `2,}` or `2,5}`.
fn starts_repetition(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let rest = text.trim_start_matches(is_digit);
    let after_bounds =
        rest.strip_prefix(',').map_or(rest, |rest| rest.trim_start_matches(is_digit));
    rest.len() < text.len() && after_bounds.starts_with('}')
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    wide_classes: usize,
}

impl Translator<'_> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    /// Copies the next `bytes` of the pattern as they are.
    fn copy(&mut self, bytes: usize) {
        let (copied, rest) = self.rest.split_at(bytes);
        self.out.push_str(copied);
        self.rest = rest;
    }

    fn literal(&mut self, c: char) {
        self.out.push_str(&regex::escape(c.encode_utf8(&mut [0; 4])));
    }

    /// Translates what follows a backslash, and says whether it stands for a single character.
    fn escape(&mut self) -> bool {
        let letter = self.next();
        self.wide_classes += usize::from(matches!(letter, Some('p' | 'P')));
        match letter {
            None => self.out.push('\\'),
            Some('d') => self.out.push_str("[0-9]"),
            Some('D') => self.out.push_str("[^0-9]"),
            Some('s') => self.out.push_str(r"[\t\n\f\r ]"),
            Some('S') => self.out.push_str(r"[^\t\n\f\r ]"),
            Some('w') => self.out.push_str("[0-9A-Za-z_]"),
            Some('W') => self.out.push_str("[^0-9A-Za-z_]"),
            Some('b') => self.out.push_str(r"(?-u:\b)"),
            Some('B') => self.out.push_str(r"(?-u:\B)"),
            Some('Q') => {
                let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                self.out.push_str(&regex::escape(quoted));
                self.rest = rest;
            }
            // A lone digit would be a backreference. `\8` makes the crate refuse it as one.
            Some('1'..='9') if !self.rest.starts_with(|c: char| c.is_digit(8)) => {
                self.out.push_str(r"\8");
            }
            Some(c) if c.is_ascii() && !c.is_ascii_alphanumeric() => self.literal(c),
            Some(c) => {
                self.out.extend(['\\', c]);
                if matches!(c, 'p' | 'P' | 'x') && self.rest.starts_with('{') {
                    self.copy(self.rest.find('}').map_or(self.rest.len(), |end| end + 1));
                }
            }
        }
        !letter.is_some_and(|letter| "dDsSwWpP".contains(letter))
    }

    /// Translates what follows a `[`. A `-` makes a range only between two single characters.
    fn class(&mut self) {
        self.out.push('[');
        self.copy(usize::from(self.rest.starts_with('^')));
        let mut is_first = true;
        while let Some(c) = self.next() {
            if c == ']' && !is_first {
                return self.out.push(c);
            }
            is_first = false;
            let is_single = self.class_item(c);
            let starts_range = self.rest.starts_with('-') && !self.rest.starts_with("-]");
            if is_single && starts_range {
                self.copy(1);
                if let Some(end) = self.next() {
                    let is_far = end > '\u{7ff}' || end == '\\' && self.rest.starts_with("x{");
                    self.wide_classes += usize::from(is_far);
                    self.class_item(end);
                }
            }
        }
    }

    /// Translates the item that starts with `c`, and says whether it is a single character.
    fn class_item(&mut self, c: char) -> bool {
        // The length of the `:alpha:]` in a named class, `[:alpha:]`.
        let name_end = |rest: &str| {
            let after =
                rest.strip_prefix(':')?.trim_start_matches(|c: char| c == '^' || c.is_alphabetic());
            after.starts_with(":]").then(|| rest.len() - after.len() + 2)
        };
        let is_negated_class = match c {
            '\\' => self.rest.starts_with(['D', 'S', 'W']),
            _ => c == '[' && self.rest.starts_with(":^"),
        };
        self.wide_classes += usize::from(is_negated_class);
        match (c, name_end(self.rest)) {
            ('\\', _) => return self.escape(),
            ('[', Some(end)) => {
                self.out.push('[');
                self.copy(end);
                return false;
            }
            _ => self.literal(c),
        }
        true
    }
}
