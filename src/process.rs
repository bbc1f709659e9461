//! What the command and the server share as a process: flags in, messages and a status out.

use std::fmt::Display;
use std::io::{self, Write};

use sipql::Session;

/// With this much, the library need not map a deep stack for each statement. It is address space.
pub const STACK_BYTES: usize = 256 << 20;

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    /// A statement failed.
    Failure = 1,
    /// The command line is wrong, and nothing was run.
    Usage = 2,
    Interrupted = 130,
}

/// Writes a line to standard error. If that is closed there is nobody left to tell.
pub fn tell(line: impl Display) {
    _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err("expected a name, then `=`, then a value"),
    }
}

pub fn byte_count(text: &str) -> Result<usize, &'static str> {
    sipql::text::byte_count(text).ok_or("expected a size above zero, such as 512MB or 2GiB")
}

/// Carries out `--encoding`.
pub fn set_encoding(session: &Session, name: Option<&str>) -> Result<(), String> {
    let Some(name) = name else { return Ok(()) };
    let outcome = session.with_parameter("name", name).execute("SET encoding = $name");
    outcome.map(drop).map_err(|error| format!("--encoding: {}", error.message()))
}
