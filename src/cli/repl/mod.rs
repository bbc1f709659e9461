//! The REPL: reads an entry, runs it, and asks again, whatever became of it.
//!
//! The `editor` reads an entry, with `highlight` for its colours, and `complete` offers the
//! `names`.

mod complete;
mod editor;
mod highlight;
mod names;

use std::ops::ControlFlow::Break;
use std::path::Path;

use rustyline::error::ReadlineError;
use sipql::text::printable;

use self::editor::Editor;
use super::commands;
use super::runner::{Runner, Stop};
use super::source::Source;
use super::terminal::report;
use crate::lexer::as_name;
use crate::process::{Status, tell};

/// `tables` are those of the command line, with their files.
pub fn run(mut runner: Runner, database: Option<&Path>, tables: &[(String, &Path)]) -> Status {
    let version = env!("CARGO_PKG_VERSION");
    tell(format_args!("sipql {version}. End a statement with `;`. Enter .help for more."));
    if let Some(path) = database {
        tell(printable(&format!("Tables, views and macros are kept in {}", path.display())));
    }
    for (name, path) in tables {
        tell(printable(&format!("The table {} is {}", as_name(name), path.display())));
    }
    runner.previous.is_wanted = true;
    match converse(&mut runner) {
        Ok(()) => Status::Success,
        Err(cause) => {
            report(format_args!("cannot read from the terminal: {cause}"));
            Status::Failure
        }
    }
}

fn converse(runner: &mut Runner) -> rustyline::Result<()> {
    let mut editor = Editor::open(&runner.session)?;
    loop {
        let entry = match editor.read_entry() {
            Ok(entry) => commands::meant_by(&entry).unwrap_or(entry),
            Err(ReadlineError::Interrupted | ReadlineError::Signal(_)) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(other) => return Err(other),
        };
        runner.interrupt.reset();
        if runner.run(&[Source::typed(entry)]) == Break(Stop::Quit) {
            return Ok(());
        }
    }
}
