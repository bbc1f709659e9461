//! Shows a whole result in the user's pager.

use std::env;
use std::io::{self, IsTerminal};
use std::process::{Child, Command, Stdio};

use sipql::arrow::datatypes::SchemaRef;

use super::{Look, Mode, Rows};
use crate::cli::failure::Failure;

/// Long lines scroll sideways, where wrapping would break the table.
const USUAL_PAGER: &str = if cfg!(windows) { "more" } else { "less -S" };

/// With no pager to be had, the rows are printed.
pub fn page(mode: Mode, schema: SchemaRef, rows: Rows, look: &Look) -> Result<(), Failure> {
    let Some(mut pager) = start_pager() else {
        return mode.print(schema, rows, None, look, &mut io::stdout());
    };
    let printed =
        pager.stdin.take().map(|mut input| mode.print(schema, rows, None, look, &mut input));
    let status = pager.wait()?;
    // The shell's statuses for a command that cannot be run, or is not found.
    if matches!(status.code(), Some(126 | 127)) {
        let hint = "set PAGER to one that is installed";
        return Err(Failure::with_hint("the pager did not start", hint));
    }
    match printed {
        // The reader has left before the end.
        Some(Err(Failure::Output(cause))) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.unwrap_or(Ok(())),
    }
}

fn start_pager() -> Option<Child> {
    if !io::stdout().is_terminal() {
        return None;
    }
    pager_command().stdin(Stdio::piped()).spawn().ok()
}

/// `PAGER` is a command for the shell, as it is for other programs.
fn pager_command() -> Command {
    let chosen = env::var("PAGER").ok().filter(|line| !line.trim().is_empty());
    let words = match &chosen {
        Some(line) if cfg!(windows) => vec!["cmd", "/C", line],
        Some(line) => vec!["sh", "-c", line],
        None => USUAL_PAGER.split(' ').collect(),
    };
    let mut command = Command::new(words[0]);
    command.args(&words[1..]);
    if env::var_os("LESS").is_none() {
        command.env("LESS", "-S");
    }
    if env::var_os("LESSCHARSET").is_none() {
        command.env("LESSCHARSET", "utf-8");
    }
    command
}
