//! The REPL: reads an entry, runs it, and asks again, whatever became of it.

mod commands;
mod editor;

use rustyline::error::ReadlineError;

use self::editor::Editor;
use super::runner::Runner;
use super::source::Source;
use super::{Status, report, tell};

pub fn run(mut runner: Runner<'_>) -> Status {
    match converse(&mut runner) {
        Ok(()) => Status::Success,
        Err(cause) => {
            report(format_args!("cannot read from the terminal: {cause}"));
            Status::Failure
        }
    }
}

fn converse(runner: &mut Runner<'_>) -> rustyline::Result<()> {
    let mut editor = Editor::open()?;
    let version = env!("CARGO_PKG_VERSION");
    tell(format_args!("sipql {version}. End a statement with `;`. Enter .help for more."));
    loop {
        match editor.read_entry() {
            Ok(entry) if commands::is_command(&entry) => {
                if commands::run(&entry).is_break() {
                    return Ok(());
                }
            }
            Ok(entry) => _ = runner.run(&Source::typed(entry)),
            Err(ReadlineError::Interrupted | ReadlineError::Signal(_)) => {}
            Err(ReadlineError::Eof) => return Ok(()),
            Err(other) => return Err(other),
        }
    }
}
