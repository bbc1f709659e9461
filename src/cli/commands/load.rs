//! `.open` and `.import`, which stand for statements.

use std::ops::ControlFlow;
use std::path::Path;

use super::schema::table_names;
use super::{path_in, unquoted};
use crate::cli::failure::Failure;
use crate::cli::runner::{Runner, Stop};
use crate::cli::source::Source;
use crate::lexer::{as_name, as_text};

pub(super) fn open(runner: &mut Runner, operand: &str) -> Result<ControlFlow<Stop>, Failure> {
    let read_only = operand.strip_prefix("--readonly").map(str::trim_start);
    let path = path_in(read_only.unwrap_or(operand));
    let Some(name) = Path::new(&path).file_stem() else {
        return Err(Failure::new(".open takes the path of a database"));
    };
    let name = as_name(&name.to_string_lossy());
    let access = if read_only.is_some() { "READ_ONLY" } else { "READ_WRITE" };
    runner.include(Source::typed(format!(
        "ATTACH {} AS {name} ({access}); USE {name}",
        as_text(&path)
    )))
}

pub(super) fn import(runner: &mut Runner, operand: &str) -> Result<ControlFlow<Stop>, Failure> {
    // The file itself tells its format.
    let flagless =
        ["--csv ", "--json ", "--parquet "].iter().find_map(|it| operand.strip_prefix(it));
    let Some((file, table)) = flagless.unwrap_or(operand).rsplit_once(char::is_whitespace) else {
        return Err(Failure::new(".import takes a file and the name of a table"));
    };
    let table = unquoted(table);
    let exists = table_names(runner)?.iter().any(|known| known.eq_ignore_ascii_case(&table));
    let file = as_text(&path_in(file.trim()));
    let table = as_name(&table);
    runner.include(Source::typed(match exists {
        true => format!("COPY {table} FROM {file}"),
        false => format!("CREATE TABLE {table} AS FROM {file}"),
    }))
}
