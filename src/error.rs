//! The one error type: a kind, a message in the user's words, a place and a next step.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use arrow::error::ArrowError;
use serde::{Deserialize, Serialize};
use unicode_width::UnicodeWidthStr;

use crate::redaction::redacted;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not SQL, or a clause stands where it cannot.
    Syntax,
    /// A table, column, function, option or parameter is unknown or ambiguous.
    Name,
    /// An operation does not apply to the types it was given.
    Type,
    /// Valid SQL that sipql does not implement.
    Unsupported,
    /// A value is out of range, or cannot be converted.
    Value,
    /// A file cannot be read or written, or its content is broken.
    File,
    /// A statement, a record or a value is past one of the fixed limits.
    Limit,
    /// A statement needs more memory than it may use.
    Memory,
    /// The work was cancelled.
    Cancelled,
    /// The statement ran past its [timeout](crate::Session::with_timeout).
    Timeout,
    /// The session's [`Policy`](crate::Policy) forbids the statement, or a file that it names.
    Denied,
    /// Another writer is in the way, or the statement does not fit the state of the transaction.
    Transaction,
    /// A closure, an operator or a table provider returned an error, which is the `source` of this one.
    Closure,
    /// A panic or a broken invariant: a bug in sipql or in a closure given to it.
    Internal,
}

impl ErrorKind {
    /// Its name in lower case, such as `syntax`, for programs in other languages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Syntax => "syntax",
            Self::Name => "name",
            Self::Type => "type",
            Self::Unsupported => "unsupported",
            Self::Value => "value",
            Self::File => "file",
            Self::Limit => "limit",
            Self::Memory => "memory",
            Self::Cancelled => "cancelled",
            Self::Timeout => "timeout",
            Self::Denied => "denied",
            Self::Transaction => "transaction",
            Self::Closure => "closure",
            Self::Internal => "internal",
        }
    }
}

/// A place in SQL text. Lines and columns count characters from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Span {
    /// The line where the offending text starts.
    pub line: usize,
    /// The column where it starts.
    pub column: usize,
    /// How many characters of that line it covers.
    pub length: usize,
}

/// A failure. `Display` gives the message, then the SQL line with a caret, then the hint.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    span: Option<Span>,
    hint: Option<String>,
    sql_line: Option<String>,
    /// The file that it is about.
    path: Option<String>,
    notes: Vec<String>,
    replan: Option<Replan>,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// Why a statement must be planned again. It is no failure, and no user sees it.
#[derive(Clone, Debug)]
pub(crate) enum Replan {
    /// A file was read to its end, and its columns are not as they were guessed.
    TypesChanged,
    /// The statement reads these pipes more than once, so they must be copied to files.
    PipesReadTwice(Vec<String>),
    /// Its materialised views are now up to date, and it can read the rows that they keep.
    ViewsRefreshed,
}

/// The binder has only errors to stop with, so one carries the request out of it.
impl From<Replan> for Error {
    fn from(reason: Replan) -> Self {
        let mut error = Self::internal("the statement was not planned again");
        error.0.replan = Some(reason);
        error
    }
}

/// How many characters of a long SQL line are shown on each side of the caret.
const EXCERPT_REACH: usize = 60;

/// How many characters of a user's value a message repeats.
const QUOTED_LENGTH: usize = 80;

const WITHHELD: &str = "the query failed on a table's data, and the policy withholds the cause";

impl Error {
    /// An error with no place or hint.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = without_secrets(message.into());
        Self(Box::new(Details {
            kind,
            message,
            span: None,
            hint: None,
            sql_line: None,
            path: None,
            notes: Vec::new(),
            replan: None,
            cause: None,
        }))
    }

    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What went wrong, without the place or the hint.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where in the SQL text it went wrong, if that is known.
    pub fn span(&self) -> Option<Span> {
        self.0.span
    }

    /// What to try next, if there is a suggestion.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// What the readers had done by then that one may not expect, as in
    /// [`Batches::notes`](crate::Batches::notes). It often explains the failure.
    pub fn notes(&self) -> &[String] {
        &self.0.notes
    }

    /// The error with those of `notes` that do not repeat it.
    pub(crate) fn with_notes(mut self, mut notes: Vec<String>) -> Self {
        notes.retain(|note| !note.starts_with(self.message()));
        self.0.notes = notes;
        self
    }

    pub(crate) fn path(&self) -> Option<&str> {
        self.0.path.as_deref()
    }

    pub(crate) fn replan(&self) -> Option<&Replan> {
        self.0.replan.as_ref()
    }

    pub(crate) fn about_file(mut self, path: &str) -> Self {
        self.0.path = Some(path.to_owned());
        self
    }

    pub(crate) fn syntax(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Syntax, message)
    }

    pub(crate) fn name(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Name, message)
    }

    pub(crate) fn types(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Type, message)
    }

    /// Refuses `feature` by name.
    pub(crate) fn unsupported(feature: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, format!("{feature} is not supported"))
    }

    pub(crate) fn value(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Value, message)
    }

    pub(crate) fn file(path: &str, cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::File, format!("{path}: {cause}")).about_file(path)
    }

    pub(crate) fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    pub(crate) fn out_of_memory(what: &str, limit: usize) -> Self {
        let limit = match limit {
            0..1_000_000 => format!("{limit} bytes"),
            _ => format!("{} MB", limit / 1_000_000),
        };
        Self::new(
            ErrorKind::Memory,
            format!("`{what}` needs more than the memory limit of {limit}"),
        )
        .with_hint("raise it, as with SET memory_limit = '8GB'".to_owned())
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "cancelled")
    }

    pub(crate) fn internal(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, format!("internal error: {message}"))
    }

    /// The error for a failure of the program's own code, which has `cause` as its `source`.
    pub fn caused_by(cause: Box<dyn std::error::Error + Send + Sync>) -> Self {
        let mut error = Self::new(ErrorKind::Closure, cause.to_string());
        error.0.cause = Some(cause.into());
        error
    }

    /// Places the error, unless something closer to the cause already has.
    pub(crate) fn at(mut self, span: impl Into<Option<Span>>) -> Self {
        self.0.span = self.0.span.or(span.into());
        self
    }

    /// The error with this next step, if there is one, in the place of any that it had.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<Option<String>>) -> Self {
        self.0.hint = hint.into().map(without_secrets).or(self.0.hint);
        self
    }

    /// Hints at the one of `known` that `typed` is most likely a slip for, if any is close.
    pub(crate) fn suggesting<'a>(
        self,
        typed: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        self.with_hint(closest(typed, known).map(|near| format!("did you mean `{near}`?")))
    }

    /// Says which file, node or function the error is about.
    pub(crate) fn within(mut self, place: impl fmt::Display) -> Self {
        self.0.message = without_secrets(format!("{place}: {}", self.0.message));
        self
    }

    /// Keeps the line of `sql` that the span points into, for display. `sql` starts with the line
    /// that has the number `first_line`.
    pub(crate) fn in_sql(mut self, sql: &str, first_line: usize) -> Self {
        if let (Some(span), None) = (self.0.span, &self.0.sql_line) {
            let line = span.line.checked_sub(first_line).and_then(|skip| sql.lines().nth(skip));
            self.0.sql_line = line.map(str::to_owned);
        }
        self
    }

    /// The error as a user under a policy may see it. One that does not point at the user's own
    /// SQL may quote a hidden value, so it gives way to one that has it only as its `source`.
    pub(crate) fn without_data(mut self) -> Self {
        let may_quote_data = match self.kind() {
            _ if self.replan().is_some() => false,
            _ if self.path().is_some() => true,
            ErrorKind::File => true,
            ErrorKind::Value | ErrorKind::Closure | ErrorKind::Internal => self.span().is_none(),
            _ => false,
        };
        if !may_quote_data || self.message() == WITHHELD {
            self.0.notes.clear();
            return self;
        }
        let mut withheld = Self::new(self.kind(), WITHHELD).at(self.span());
        withheld.0.cause = Some(Arc::new(self));
        withheld
    }

    /// The error with its message, its hint and its notes changed so.
    pub(crate) fn map_text(mut self, change: impl Fn(String) -> String) -> Self {
        self.0.message = change(self.0.message);
        self.0.hint = self.0.hint.map(&change);
        self.0.notes = self.0.notes.into_iter().map(change).collect();
        self
    }

    /// Forgets a place that belongs to other text than the statement being run.
    pub(crate) fn unplaced(mut self) -> Self {
        self.0.span = None;
        self.0.sql_line = None;
        self
    }
}

fn without_secrets(text: String) -> String {
    match redacted(&text) {
        Cow::Owned(changed) => changed,
        Cow::Borrowed(_) => text,
    }
}

/// The one of `known` nearest to `typed`, ignoring case, if it is near enough to be what was meant.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = typed.to_lowercase().chars().take(QUOTED_LENGTH).collect();
    let allowed = (typed.chars().count() / 3).max(1);
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let edits = strsim::osa_distance(&typed, &candidate);
        // A part counts if it is a word of the name or half of it, so `age` is not `percentage`.
        let is_word = candidate.split(|c: char| !c.is_alphanumeric()).any(|word| word == typed);
        let is_half = candidate.contains(&typed) && typed.len() * 2 >= candidate.len();
        let is_part = typed.len() >= 3 && (is_word || is_half);
        (edits <= allowed && edits < typed.len() || is_part).then_some(edits)
    };
    known.into_iter().filter_map(|name| Some((distance(name)?, name))).min().map(|(_, name)| name)
}

/// A user's value as a message shows it: in quotes, and cut if it is long.
pub(crate) fn quoted(value: &str) -> String {
    match value.char_indices().nth(QUOTED_LENGTH) {
        Some((cut, _)) => format!("'{}…'", &value[..cut]),
        None => format!("'{value}'"),
    }
}

/// Spells out control characters, so that text from a file or a query cannot drive a terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_printable(c) {
            shown.push(c);
        } else {
            shown.extend(c.escape_default());
        }
    }
    shown
}

pub(crate) fn is_printable(c: char) -> bool {
    let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    !c.is_control() && !reorders_text
}

fn write_excerpt(f: &mut fmt::Formatter<'_>, line: &str, span: Span) -> fmt::Result {
    let chars: Vec<char> = line.chars().map(|c| if c == '\t' { ' ' } else { c }).collect();
    let start = span.column.saturating_sub(1).min(chars.len());
    let end = (start + span.length.min(EXCERPT_REACH)).min(chars.len());
    let from = start.saturating_sub(EXCERPT_REACH);
    let to = (end + EXCERPT_REACH).min(chars.len());
    let text = |from: usize, to: usize| printable(&String::from_iter(&chars[from..to]));
    let before = format!("{}{}", if from > 0 { "…" } else { "" }, text(from, start));
    let marked = text(start, end);
    let after = text(end, to);
    let more = if to < chars.len() { "…" } else { "" };
    let number = span.line.to_string();
    write!(f, "\n {number} | {before}{marked}{after}{more}")?;
    let gutter = " ".repeat(number.len());
    let indent = " ".repeat(before.width());
    write!(f, "\n {gutter} | {indent}{}", "^".repeat(marked.width().max(1)))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(self.message()))?;
        if let (Some(span), Some(line)) = (self.0.span, &self.0.sql_line) {
            write_excerpt(f, line, span)?;
        }
        for (index, line) in self.hint().into_iter().flat_map(str::lines).enumerate() {
            let label = if index == 0 { "hint:" } else { "     " };
            write!(f, "\n{label} {}", printable(line))?;
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.cause.as_deref()?)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::OffsetOverflowError(_) => {
                Self::limit("one batch cannot hold more than 2,147,483,647 list elements")
            }
            other => Self::internal(other),
        }
    }
}
