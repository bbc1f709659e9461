//! The commands that reach outside sipql: to the shell, the editor and the working folder.

use std::ops::ControlFlow::{self, Continue};
use std::process::Command;
use std::time::UNIX_EPOCH;
use std::{env, fs};

use super::{Done, path_in};
use crate::cli::failure::Failure;
use crate::cli::runner::{Runner, Stop};
use crate::cli::source::Source;
use crate::cli::terminal::note;
use crate::process::tell;

const USUAL_EDITOR: &str = if cfg!(windows) { "notepad" } else { "vi" };

fn shell_command(line: &str) -> Command {
    let [shell, flag] = if cfg!(windows) { ["cmd", "/C"] } else { ["sh", "-c"] };
    let mut command = Command::new(shell);
    command.args([flag, line]);
    command
}

fn run_to_success(command: &mut Command, what: &str) -> Done {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Failure::new(format!("{what} failed, with {status}"))),
        Err(cause) => Err(Failure::new(format!("{what} did not start: {cause}"))),
    }
}

pub(super) fn shell(_: &mut Runner, line: &str) -> Done {
    if line.is_empty() {
        return Err(Failure::new(".shell takes a command"));
    }
    run_to_success(&mut shell_command(line), "the command")
}

pub(super) fn cd(runner: &mut Runner, operand: &str) -> Done {
    if runner.has_relative_paths || runner.background.is_some() && runner.has_followed {
        let hint = "give absolute paths on the command line, and put .cd before any `follow`";
        return Err(Failure::with_hint(
            "relative paths that are in use would lead elsewhere",
            hint,
        ));
    }
    let folder = path_in(if operand.is_empty() { "~/" } else { operand });
    env::set_current_dir(&folder).map_err(|cause| Failure::new(format!("{folder}: {cause}")))
}

pub(super) fn edit(runner: &mut Runner, _: &str) -> Result<ControlFlow<Stop>, Failure> {
    if runner.check_only {
        return Ok(Continue(()));
    }
    let draft = tempfile::Builder::new().suffix(".sql").tempfile()?.into_temp_path();
    let last = &runner.last_statement;
    fs::write(&draft, if last.is_empty() { String::new() } else { format!("{last};\n") })?;
    // Dated back, so that any save shows, however soon it comes.
    fs::File::options().write(true).open(&draft)?.set_modified(UNIX_EPOCH)?;
    let unsaved = fs::metadata(&draft)?.modified()?;
    let chosen = ["VISUAL", "EDITOR"]
        .iter()
        .find_map(|name| env::var(name).ok().filter(|it| !it.is_empty()));
    // The editor is a command for the shell, as it is for other programs. The path is only data.
    let path = if cfg!(windows) { "\"%SIPQL_DRAFT%\"" } else { "\"$SIPQL_DRAFT\"" };
    let mut editor =
        shell_command(&format!("{} {path}", chosen.as_deref().unwrap_or(USUAL_EDITOR)));
    run_to_success(editor.env("SIPQL_DRAFT", &draft), "the editor")?;
    if fs::metadata(&draft)?.modified()? == unsaved {
        // To leave the editor must not run a DELETE again.
        note("nothing was saved, so nothing is run");
        return Ok(Continue(()));
    }
    let sql = fs::read_to_string(&draft)?;
    sql.lines().for_each(|line| tell(sipql::text::printable(line)));
    runner.include(Source::typed(sql))
}
