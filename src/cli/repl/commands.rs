//! The commands of the REPL: the entries that start with a dot, and are not SQL.

use std::ops::ControlFlow;

use sipql::text::printable;

use crate::cli::{report, tell};

struct Command {
    /// Its name, then other names for it. A name with no dot is there for those who do not know.
    names: &'static [&'static str],
    summary: &'static str,
    /// Breaks to leave the REPL.
    run: fn() -> ControlFlow<()>,
}

const COMMANDS: &[Command] = &[
    Command { names: &[".help", "help"], summary: "show this help", run: help },
    Command {
        names: &[".quit", ".exit", "quit", "exit"],
        summary: "leave; Ctrl-D does too",
        run: || ControlFlow::Break(()),
    },
];

const GUIDE: &str = "\
A statement ends with `;` and may span lines. A file name in quotes is a table:

  SELECT city, count(*) FROM 'trips.csv' GROUP BY city;

Ctrl-C cancels a query or clears the entry. Up and Ctrl-R bring back earlier entries.
";

fn find(entry: &str) -> Option<&'static Command> {
    let typed = entry.trim().trim_end_matches(';');
    COMMANDS
        .iter()
        .find(|command| command.names.iter().any(|name| name.eq_ignore_ascii_case(typed)))
}

pub fn is_command(entry: &str) -> bool {
    entry.trim_start().starts_with('.') || find(entry).is_some()
}

pub fn run(entry: &str) -> ControlFlow<()> {
    let Some(command) = find(entry) else {
        report(format_args!("no command `{}`\nhint: .help lists them", printable(entry.trim())));
        return ControlFlow::Continue(());
    };
    (command.run)()
}

fn help() -> ControlFlow<()> {
    tell(GUIDE);
    for Command { names, summary, .. } in COMMANDS {
        tell(format_args!("  {:8}{summary}", names[0]));
    }
    ControlFlow::Continue(())
}
