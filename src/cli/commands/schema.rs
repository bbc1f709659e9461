//! `.tables` and `.schema`.

use std::io::{self, Write};
use std::path::Path;

use console::{Alignment, pad_str, style};
use sipql::text::printable;
use unicode_width::UnicodeWidthStr;

use super::{Done, unquoted};
use crate::cli::failure::Failure;
use crate::cli::previous;
use crate::cli::runner::Runner;
use crate::lexer::{as_name, as_text};
use crate::process::tell;

pub(super) fn table_names(runner: &Runner) -> Result<Vec<String>, Failure> {
    Ok(runner.ask("SHOW TABLES")?.into_iter().flatten().flatten().collect())
}

/// The tables that the user made. If there are none, it says so.
fn own_tables(runner: &Runner) -> Result<Vec<String>, Failure> {
    let mut names = table_names(runner)?;
    names.retain(|name| name != previous::TABLE);
    if names.is_empty() {
        tell("There are no tables, but a file in quotes is one: FROM 'trips.csv';");
    }
    Ok(names)
}

pub(super) fn tables(runner: &mut Runner, _: &str) -> Done {
    let print = |name: &String| writeln!(io::stdout(), "{}", printable(&as_name(name)));
    Ok(own_tables(runner)?.iter().try_for_each(print)?)
}

pub(super) fn schema(runner: &mut Runner, operand: &str) -> Done {
    if operand.is_empty() {
        return own_tables(runner)?.iter().try_for_each(|name| describe(runner, &as_name(name)));
    }
    let name = unquoted(operand);
    let is_a_table = table_names(runner)?.iter().any(|table| table.eq_ignore_ascii_case(&name));
    let is_a_path = !is_a_table && (name.contains(['.', '/', '*']) || Path::new(&name).exists());
    describe(runner, &if is_a_path { as_text(&name) } else { as_name(&name) })
}

fn describe(runner: &Runner, table: &str) -> Done {
    let text = |cell: &Option<String>| cell.clone().unwrap_or_default();
    let rows = runner.ask(&format!("DESCRIBE FROM {table}"))?;
    let names = Vec::from_iter(rows.iter().map(|row| printable(&as_name(&text(&row[0])))));
    let types = rows.iter().map(|row| printable(&text(&row[1])));
    let width = names.iter().map(|name| name.width()).max().unwrap_or(0);
    let out = &mut io::stdout().lock();
    writeln!(out, "{}", style(printable(table)).bold())?;
    for (name, ty) in names.iter().zip(types) {
        writeln!(out, "  {}  {ty}", pad_str(name, width, Alignment::Left, None))?;
    }
    Ok(())
}
