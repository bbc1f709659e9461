//! `.help`: the commands, or one function.

use std::io::{self, Write};

use console::style;

use super::{COMMANDS, Command, Done, unquoted};
use crate::cli::failure::Failure;
use crate::cli::runner::Runner;

const GUIDE: &str = "\
A statement ends with `;` and may span lines. A file name in quotes is a table,
and `_` is the previous result:

  SELECT city, count(*) FROM 'trips.csv' GROUP BY city;
  FROM _ ORDER BY 2 DESC LIMIT 5;

Tab completes names, paths and the columns of the files in the statement.
Up and Ctrl-R bring back earlier entries. Ctrl-C cancels a query or an entry.
";

const FUNCTIONS: &str =
    "SELECT name, kind, aliases, description, string_agg(form, chr(10)) FROM functions()
     GROUP BY ALL ORDER BY ALL";

pub(super) fn help(runner: &mut Runner, topic: &str) -> Done {
    let topic = unquoted(topic).trim_end_matches(['(', ')']).to_lowercase();
    let is_asked_for = |command: &&Command| {
        topic.is_empty() || command.name[1..] == *topic.trim_start_matches('.')
    };
    let out = &mut io::stdout().lock();
    if topic.is_empty() {
        writeln!(out, "{GUIDE}")?;
    }
    for Command { name, operand, summary, .. } in COMMANDS.iter().filter(is_asked_for) {
        writeln!(out, "  {:11}{operand:18}{summary}", style(name).bold())?;
    }
    let has_a_command = COMMANDS.iter().any(|command| is_asked_for(&command));
    match describe_function(runner, &topic, out) {
        Err(Failure::Command { .. }) if has_a_command => Ok(()),
        outcome => outcome,
    }
}

fn describe_function(runner: &Runner, wanted: &str, out: &mut dyn Write) -> Done {
    let mut known = Vec::new();
    let mut is_found = false;
    for row in runner.ask(FUNCTIONS)? {
        let [name, kind, aliases, description, forms] =
            std::array::from_fn(|column| row[column].clone().unwrap_or_default());
        let names: Vec<String> =
            aliases.split_terminator(", ").chain([&*name]).map(str::to_owned).collect();
        if names.iter().any(|name| name == wanted) {
            writeln!(out, "{} ({kind}): {description}", style(&name).bold())?;
            forms.lines().try_for_each(|form| writeln!(out, "  {form}"))?;
            if !aliases.is_empty() {
                writeln!(out, "  also called {aliases}")?;
            }
            is_found = true;
        }
        known.extend(names);
    }
    let known = known.iter().map(String::as_str);
    let hint = "FROM functions(); lists them all";
    if is_found { Ok(()) } else { Err(Failure::unknown("function", wanted, known, hint)) }
}
