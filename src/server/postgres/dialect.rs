//! Mends what PostgreSQL's clients write that would fail here, or would quietly mean something else.
//!
//! ```text
//! public.orders                        main.orders
//! '\x4142'::bytea                      unhex('4142')
//! CAST(n AS float)                     CAST(n AS DOUBLE)
//! TO_DATE('2024-03-01', 'YYYY-MM-DD')  strptime('2024-03-01', '%Y-%m-%d')::DATE
//! ```
//!
//! It works on tokens, since the rest of the query is in our dialect and not in PostgreSQL's.

use std::ops::Range;

use super::settings::Settings;
use crate::lexer::{Kind, Token, as_text, tokens};

/// A numeric with no precision has any number of digits there, and would have three decimals here.
const WIDE_NUMERIC: &str = "DECIMAL(38, 10)";

/// PostgreSQL's patterns for the parts of a time, with those of `strftime`. A longer one comes first.
const PATTERNS: [(&str, &str); 14] = [
    ("YYYY", "%Y"),
    ("HH24", "%H"),
    ("HH12", "%I"),
    ("Mon", "%b"),
    ("YY", "%y"),
    ("MM", "%m"),
    ("DD", "%d"),
    ("Dy", "%a"),
    ("HH", "%I"),
    ("MI", "%M"),
    ("SS", "%S"),
    ("US", "%f"),
    ("MS", "%g"),
    ("AM", "%p"),
];

pub struct Adapted {
    pub sql: String,
    /// Whether every other character is where it was, so that the place of an error holds.
    pub keeps_places: bool,
}

struct Edit {
    /// Among the bytes of the text.
    range: Range<usize>,
    replacement: String,
}

struct Tokens<'a>(Vec<Token<'a>>);

struct Adapter<'a> {
    tokens: Tokens<'a>,
    settings: &'a Settings,
    /// Whether `public` before a dot means the schema `main`.
    has_public: bool,
    edits: Vec<Edit>,
}

pub fn adapt(sql: &str, settings: &Settings, default_schema: &str) -> Adapted {
    // The lexer does not know where `$$…$$` and `E'\''` end, so it cannot tell what follows.
    let is_understood = |token: &Token| {
        let has_escapes = token.kind == Kind::Text && sql[..token.start].ends_with(['e', 'E']);
        token.text != "$" && !(has_escapes && token.text.contains("\\'"))
    };
    let tokens = tokens(sql).take_while(is_understood).filter(|token| token.kind != Kind::Comment);
    let tokens = Tokens(tokens.collect());
    let places = 0..tokens.0.len();
    let is_an_alias = |place| tokens.is_named(place, "public") && !tokens.has(place + 1, &["."]);
    let has_public = default_schema == "public" && !places.clone().any(is_an_alias);
    let mut adapter = Adapter { tokens, settings, has_public, edits: Vec::new() };
    places.for_each(|place| adapter.look_at(place));

    let mut adapted = Adapted { sql: String::new(), keeps_places: true };
    let mut done = 0;
    adapter.edits.sort_by_key(|edit| edit.range.start);
    for Edit { range, replacement } in adapter.edits {
        let Some(unchanged) = sql.get(done..range.start) else { continue };
        let width = sql[range.clone()].chars().count();
        adapted.keeps_places &= replacement.chars().count() <= width;
        adapted.sql += &format!("{unchanged}{replacement:>width$}");
        done = range.end;
    }
    adapted.sql += &sql[done..];
    adapted
}

/// `None` if it has a letter that is no known pattern.
fn strftime_format(mut template: &str) -> Option<String> {
    let mut format = String::new();
    while let Some(next) = template.chars().next() {
        let (theirs, ours) = match PATTERNS.iter().find(|(theirs, _)| template.starts_with(theirs))
        {
            Some(&pattern) => pattern,
            None if next.is_alphanumeric() || "%\"".contains(next) => return None,
            None => (&template[..next.len_utf8()], &template[..next.len_utf8()]),
        };
        format += ours;
        template = &template[theirs.len()..];
    }
    Some(format)
}

impl Tokens<'_> {
    /// Whether the tokens from `place` on are these, each with its alternatives between spaces.
    fn has(&self, place: usize, pattern: &[&str]) -> bool {
        (place..)
            .zip(pattern)
            .all(|(at, any_of)| self.0.get(at).is_some_and(|token| token.is(any_of)))
    }

    fn follows(&self, place: usize, pattern: &[&str]) -> bool {
        place.checked_sub(pattern.len()).is_some_and(|start| self.has(start, pattern))
    }

    fn is_named(&self, place: usize, name: &str) -> bool {
        self.0.get(place).and_then(Token::name).is_some_and(|own| own.eq_ignore_ascii_case(name))
    }

    /// Whether it is the type of a cast. `(SELECT 1 AS float)` passes for one, and so gets another name.
    fn is_a_type(&self, place: usize) -> bool {
        self.follows(place, &[":", ":"])
            || self.follows(place, &["AS"]) && self.has(place + 1, &[")"])
    }
}

impl Adapter<'_> {
    fn replace(&mut self, first: usize, count: usize, replacement: impl Into<String>) {
        let range = self.tokens.0[first].start..self.tokens.0[first + count - 1].end();
        self.edits.push(Edit { range, replacement: replacement.into() });
    }

    fn look_at(&mut self, place: usize) {
        let token = self.tokens.0[place];
        let is_qualifier = self.tokens.has(place + 1, &["."]);
        match token.kind {
            Kind::Text => self.look_at_literal(place),
            _ if is_qualifier && self.tokens.is_named(place, "pg_catalog") => {
                self.replace(place, 2, "")
            }
            _ if is_qualifier && self.has_public && self.tokens.is_named(place, "public") => {
                self.replace(place, 1, "main")
            }
            _ if is_qualifier
                && self.tokens.is_named(place, &self.settings.database)
                && self.tokens.is_named(place + 2, "public")
                && self.tokens.has(place + 3, &["."]) =>
            {
                self.replace(place, 2, "")
            }
            _ if self.tokens.is_a_type(place) && !self.tokens.has(place + 1, &["("]) => {
                match token.text.to_ascii_lowercase().as_str() {
                    "float" => self.replace(place, 1, "DOUBLE"),
                    "numeric" => self.replace(place, 1, WIDE_NUMERIC),
                    "jsonb" => self.replace(place, 1, "JSON"),
                    _ => {}
                }
            }
            _ if self.tokens.follows(place, &["AS ."]) => {}
            _ if token.is("current_user session_user") && !self.tokens.has(place + 1, &["("]) => {
                self.replace(place, 1, as_text(self.settings.user()))
            }
            _ if token.is("to_timestamp to_date to_char") && self.tokens.has(place + 1, &["("]) => {
                _ = self.look_at_template_call(place)
            }
            _ => {}
        }
    }

    fn look_at_literal(&mut self, place: usize) {
        let text = self.tokens.0[place].unquoted();
        let items = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        if let Some(hex) =
            text.strip_prefix("\\x").filter(|_| self.tokens.has(place + 1, &[":", ":", "bytea"]))
        {
            self.replace(place, 4, format!("unhex({})", as_text(hex)));
        } else if let Some(items) = items.filter(|_| {
            self.tokens.has(place + 1, &[":", ":"]) && self.tokens.has(place + 4, &["[", "]"])
        }) {
            self.replace(place, 1, as_text(&format!("[{items}]")));
        }
    }

    /// A call whose last argument is a template such as `'YYYY-MM-DD'`.
    fn look_at_template_call(&mut self, place: usize) -> Option<()> {
        /// So that nested calls cost no more than linear time.
        const MOST_TOKENS: usize = 256;
        let mut depth = 0;
        let closes = |token: &Token| {
            depth += i32::from(token.is("(")) - i32::from(token.is(")"));
            depth == 0
        };
        let end =
            place + 1 + self.tokens.0[place + 1..].iter().take(MOST_TOKENS).position(closes)?;
        let template = Some(self.tokens.0[end - 1])
            .filter(|it| it.kind == Kind::Text && self.tokens.follows(end - 1, &[","]))?;
        let format = strftime_format(&template.unquoted())?;
        let (function, cast) = match self.tokens.0[place].text.to_ascii_lowercase().as_str() {
            "to_char" => ("strftime", ""),
            "to_date" => ("strptime", "::DATE"),
            _ => ("strptime", "::TIMESTAMPTZ"),
        };
        self.replace(place, 1, function);
        self.replace(end - 1, 2, format!("{}){cast}", as_text(&format)));
        Some(())
    }
}

/// The parameters in `ANY($1)`, `unnest($1)` and `$1::INT[]`. Drivers give such arrays no type.
pub struct ArrayParameters<'a> {
    sql: &'a str,
    numbers: Vec<&'a str>,
    /// The ANY or ALL before each that has one.
    quantifiers: Vec<Token<'a>>,
}

impl<'a> ArrayParameters<'a> {
    pub fn of(sql: &'a str) -> Self {
        let all = Tokens(if sql.contains('$') { tokens(sql).collect() } else { Vec::new() });
        let mut found = Self { sql, numbers: Vec::new(), quantifiers: Vec::new() };
        for (place, token) in all.0.iter().enumerate().filter(|(_, it)| it.kind == Kind::Parameter)
        {
            let is_all_of = |words| all.follows(place, &[words, "("]) && all.has(place + 1, &[")"]);
            let has_a_cast = all.has(place + 1, &[":", ":"]) && all.has(place + 4, &["["]);
            if is_all_of("ANY ALL SOME") {
                found.quantifiers.push(all.0[place - 2]);
            }
            if has_a_cast || is_all_of("ANY ALL SOME UNNEST") {
                found.numbers.push(&token.text[1..]);
            }
        }
        found
    }

    pub fn contains(&self, number: &str) -> bool {
        self.numbers.contains(&number)
    }

    /// The SQL with `= ($1)` for each `= ANY($1)`, where the place tells the type of an element.
    pub fn as_elements(&self) -> String {
        let mut sql = self.sql.to_owned();
        for word in &self.quantifiers {
            sql.replace_range(word.start..word.end(), &" ".repeat(word.text.len()));
        }
        sql
    }
}
