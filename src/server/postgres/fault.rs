//! An error as PostgreSQL's clients take it: with an SQLSTATE, by which they tell its kind.

use pgwire::messages::PgWireBackendMessage as Backend;
use pgwire::messages::response::{ErrorResponse, NoticeResponse};

use crate::server::problem::Problem;

/// The kind of a problem, some words of its message, and its SQLSTATE. The first that fits counts.
const SQLSTATES: &[(&str, &str, &str)] = &[
    ("syntax", "GROUP BY or inside", "42803"), // grouping_error
    ("syntax", "an aggregate cannot", "42803"), // grouping_error
    ("syntax", "", "42601"),                   // syntax_error
    ("name", "no table named", "42P01"),       // undefined_table
    ("name", "no column named", "42703"),      // undefined_column
    ("name", "function named", "42883"),       // undefined_function
    ("name", "is ambiguous", "42702"),         // ambiguous_column
    ("name", "the parameter", "42P02"),        // undefined_parameter
    ("name", "GROUP BY or inside", "42803"),   // grouping_error
    ("name", "", "42704"),                     // undefined_object
    ("type", "cannot take", "42883"),          // undefined_function
    ("type", "", "42804"),                     // datatype_mismatch
    ("value", "division by zero", "22012"),    // division_by_zero
    ("value", "overflow:", "22003"),           // numeric_value_out_of_range
    ("value", "is out of range", "22003"),     // numeric_value_out_of_range
    ("value", "' to DATE", "22007"),           // invalid_datetime_format
    ("value", "' to TIME", "22007"),           // invalid_datetime_format
    ("value", "cannot convert", "22P02"),      // invalid_text_representation
    ("value", "more than one row", "21000"),   // cardinality_violation
    ("value", "", "22000"),                    // data_exception
    ("file", "no such file", "58P01"),         // undefined_file
    ("file", "no file matches", "58P01"),      // undefined_file
    ("file", "", "22P04"),                     // bad_copy_file_format
    ("unsupported", "", NOT_SUPPORTED),
    ("limit", "", LIMIT_EXCEEDED),
    ("memory", "", "53200"),             // out_of_memory
    ("busy", "", "53000"),               // insufficient_resources
    ("cancelled", "", "57014"),          // query_canceled
    ("timeout", "", "57014"),            // query_canceled
    ("stopping", "", "57P01"),           // admin_shutdown
    ("denied", "only a query", "25006"), // read_only_sql_transaction
    ("denied", "", "42501"),             // insufficient_privilege
    ("transaction", "", "25000"),        // invalid_transaction_state
    ("request", "", PROTOCOL_VIOLATION),
];

pub const SUCCESS: &str = "00000";
pub const PROTOCOL_VIOLATION: &str = "08P01";
pub const NOT_SUPPORTED: &str = "0A000";
pub const INVALID_PARAMETER_VALUE: &str = "22023";
pub const NO_ACTIVE_TRANSACTION: &str = "25P01";
pub const IN_FAILED_TRANSACTION: &str = "25P02";
pub const NO_SUCH_STATEMENT: &str = "26000";
pub const INVALID_AUTHORIZATION: &str = "28000";
pub const INVALID_PASSWORD: &str = "28P01";
pub const NO_SUCH_CURSOR: &str = "34000";
pub const NO_SUCH_SAVEPOINT: &str = "3B001";
pub const SYNTAX_ERROR: &str = "42601";
pub const UNDEFINED_OBJECT: &str = "42704";
pub const DUPLICATE_CURSOR: &str = "42P03";
pub const DUPLICATE_STATEMENT: &str = "42P05";
pub const LIMIT_EXCEEDED: &str = "54000";
const INTERNAL_ERROR: &str = "XX000";

const STALE_TYPES: &str = "cached plan must not change result type";

#[derive(Debug)]
pub struct Fault {
    pub code: &'static str,
    /// As an HTTP client is told it.
    pub kind: &'static str,
    message: String,
    hint: Option<String>,
    /// In the client's text, in characters from 1.
    position: Option<usize>,
    /// Whether the connection ends with it.
    pub is_fatal: bool,
}

impl Fault {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { code, kind: "request", message, hint: None, position: None, is_fatal: false }
    }

    pub fn unsupported(what: impl std::fmt::Display) -> Self {
        Self { kind: "unsupported", ..Self::new(NOT_SUPPORTED, format!("{what} is not supported")) }
    }

    pub fn cancelled() -> Self {
        Self { kind: "cancelled", ..Self::new("57014", "canceling statement due to user request") }
    }

    /// Nobody is left to be told of it.
    pub fn disconnected() -> Self {
        Self { kind: "abandoned", ..Self::new("08006", "the connection is lost").fatal() }
    }

    /// In PostgreSQL's own words, on which drivers prepare the statement again.
    pub fn stale_types() -> Self {
        Self { kind: "type", ..Self::new(NOT_SUPPORTED, STALE_TYPES) }
            .with_hint("a file's columns have changed since the statement was prepared")
    }

    /// For a `problem` of `sql`, which follows so many characters of the client's text.
    pub fn in_sql(problem: Problem, sql: &str, characters_before: usize) -> Self {
        let position = problem.line.zip(problem.column).map(|(line, column)| {
            let lines_before = sql.split_inclusive('\n').take(line.saturating_sub(1));
            characters_before
                + lines_before.map(|line| line.chars().count()).sum::<usize>()
                + column
        });
        Self { position, ..problem.into() }
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn with_code(self, code: &'static str) -> Self {
        Self { code, ..self }
    }

    pub fn fatal(self) -> Self {
        Self { is_fatal: true, ..self }
    }

    pub fn to_message(&self) -> Backend {
        let severity = if self.is_fatal { "FATAL" } else { "ERROR" };
        let mut fields = fields(severity, self.code, &self.message);
        fields.extend(self.hint.as_deref().map(|hint| (b'H', terminated(hint))));
        fields.extend(self.position.map(|position| (b'P', position.to_string())));
        if self.message == STALE_TYPES {
            fields.push((b'R', "RevalidateCachedQuery".to_owned()));
        }
        Backend::ErrorResponse(ErrorResponse::new(fields))
    }
}

impl From<Problem> for Fault {
    fn from(Problem { kind, message, hint, .. }: Problem) -> Self {
        let fits = |(own, words, _): &&(&str, &str, &str)| *own == kind && message.contains(words);
        let code = SQLSTATES.iter().find(fits).map_or(INTERNAL_ERROR, |(_, _, code)| code);
        Self { code, kind, message, hint, position: None, is_fatal: false }
    }
}

impl From<sipql::Error> for Fault {
    fn from(error: sipql::Error) -> Self {
        Problem::from(error).into()
    }
}

pub fn notice(text: &str) -> Backend {
    Backend::NoticeResponse(NoticeResponse::new(fields("NOTICE", SUCCESS, text)))
}

fn fields(severity: &str, code: &str, message: &str) -> Vec<(u8, String)> {
    let fields = [(b'S', severity), (b'V', severity), (b'C', code), (b'M', message)];
    fields.into_iter().map(|(tag, text)| (tag, terminated(text))).collect()
}

/// For a string of the protocol, which a zero byte would end, and which a client may print as it is.
pub fn terminated(text: &str) -> String {
    Vec::from_iter(text.lines().map(sipql::text::printable)).join("\n")
}
