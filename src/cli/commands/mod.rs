//! The commands: lines that start with a dot, and are not SQL.
//!
//! `help` has `.help`, and `schema` has `.tables` and `.schema`. Others set the `look` of results,
//! `load` data, or turn to the `system`. The rest are here.

mod help;
mod load;
mod look;
mod schema;
mod system;

use std::io::{self, IsTerminal};
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{Path, PathBuf};

use sipql::Format;
use sipql::text::{expand_home, printable};

use super::arguments::ScriptArgument;
use super::failure::Failure;
use super::output::{Mode, OutputFile, page};
use super::plot;
use super::runner::{Runner, Stop};
use super::source::Source;
use super::terminal::{counted, note};
use crate::lexer::{Kind, tokens};
use crate::process::{assignment, tell};

type Done = Result<(), Failure>;

pub struct Command {
    pub name: &'static str,
    /// What may follow the name, for the help.
    operand: &'static str,
    summary: &'static str,
    action: Action,
}

/// What a command does. Its function is given the rest of the line.
enum Action {
    /// Shows or writes something. `--check` passes over it.
    Plain(fn(&mut Runner, &str) -> Done),
    /// Sets how results are shown, which does no harm under `--check`.
    Setting(fn(&mut Runner, &str) -> Done),
    /// Decides what runs next.
    Steering(fn(&mut Runner, &str) -> Result<ControlFlow<Stop>, Failure>),
}

pub const COMMANDS: &[Command] = &[
    plain(".help", "[FUNCTION]", "show this help, or a function's", help::help),
    plain(".tables", "", "list the tables and views", schema::tables),
    plain(".schema", "[TABLE|FILE]", "show columns and their types", schema::schema),
    setting(".mode", "[MODE]", "table, record, csv, json, markdown, …", mode),
    plain(".last", "", "open the previous result in the pager", last),
    plain(".plot", "[KIND] [COLUMN…]", "draw it as bars, a line or a histogram", plot::plot),
    setting(".timer", "[on|off]", "show how long each statement takes", timer),
    plain(".output", "[FILE]", "send results to a file, or back here", output),
    steering(".read", "FILE", "run a script", read),
    steering(".quit", "", "leave; Ctrl-D does too", quit),
    plain(".once", "FILE", "send the next result to a file", once),
    setting(".maxrows", "[COUNT]", "how many rows a screen shows; -1 is all", look::maxrows),
    setting(".maxwidth", "[COUNT]", "how wide a table may be", look::maxwidth),
    setting(".nullvalue", "[TEXT]", "what stands for NULL", look::nullvalue),
    setting(".headers", "on|off", "show the names of the columns", look::headers),
    steering(".open", "DATABASE", "attach a database and use it", load::open),
    steering(".import", "FILE TABLE", "add a file's rows to a table, or create it", load::import),
    setting(".default", "NAME=VALUE", "give $NAME a value, unless -p does", default),
    steering(".edit", "", "edit the last statement, and run it", system::edit),
    plain(".shell", "COMMAND", "run a command of the system", system::shell),
    setting(".cd", "[FOLDER]", "change the working folder", system::cd),
];

const fn plain(
    name: &'static str,
    operand: &'static str,
    summary: &'static str,
    action: fn(&mut Runner, &str) -> Done,
) -> Command {
    Command { name, operand, summary, action: Action::Plain(action) }
}

const fn setting(
    name: &'static str,
    operand: &'static str,
    summary: &'static str,
    action: fn(&mut Runner, &str) -> Done,
) -> Command {
    Command { name, operand, summary, action: Action::Setting(action) }
}

const fn steering(
    name: &'static str,
    operand: &'static str,
    summary: &'static str,
    action: fn(&mut Runner, &str) -> Result<ControlFlow<Stop>, Failure>,
) -> Command {
    Command { name, operand, summary, action: Action::Steering(action) }
}

/// The command that `entry` means, if it is one of another shell, such as `exit` or `\dt`.
pub fn meant_by(entry: &str) -> Option<String> {
    let entry = entry.trim().trim_end_matches(';');
    let command = match entry.to_ascii_lowercase().as_str() {
        "help" | "?" | "\\?" => ".help",
        "quit" | "exit" | "\\q" => ".quit",
        "\\d" | "\\dt" => ".tables",
        _ => return entry.strip_prefix("\\d ").map(|table| format!(".schema {table}")),
    };
    Some(command.to_owned())
}

pub fn shows_a_previous_result(line: &str) -> bool {
    parse(line).is_ok_and(|parsed| matches!(parsed.command.name, ".last" | ".plot"))
}

struct CommandLine<'a> {
    command: &'static Command,
    operand: &'a str,
}

fn parse(line: &str) -> Result<CommandLine<'_>, Failure> {
    let line = line.trim().trim_end_matches(';');
    let (typed, operand) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let name = typed.to_ascii_lowercase().replace(".exit", ".quit").replace(".system", ".shell");
    // The start of a name stands for the first command that has it.
    let is_meant = |command: &&Command| name.len() > 1 && command.name.starts_with(&name);
    let Some(command) = COMMANDS.iter().find(is_meant) else {
        let known = COMMANDS.iter().map(|command| command.name);
        return Err(Failure::unknown("command", typed, known, ".help lists them"));
    };
    if command.operand.is_empty() && !operand.is_empty() {
        return Err(Failure::new(format!("{} takes nothing after it", command.name)));
    }
    Ok(CommandLine { command, operand: operand.trim() })
}

/// The script that `line` would read, if it is a file that is there now.
pub fn script_read_by(line: &str) -> Option<Source> {
    let CommandLine { command, operand } = parse(line).ok()?;
    let path = PathBuf::from(path_in(operand));
    if command.name != ".read" || !path.is_file() {
        return None;
    }
    Source::load(&ScriptArgument::File(path)).ok()
}

/// The name and the value that `line` gives a parameter, if it is a `.default`.
pub fn default_given_by(line: &str) -> Option<(String, String)> {
    let parsed = parse(line).ok().filter(|parsed| parsed.command.name == ".default")?;
    let (name, value) = assignment(parsed.operand).ok()?;
    Some((name.trim().trim_start_matches('$').to_owned(), unquoted(value.trim())))
}

pub fn run(runner: &mut Runner, line: &str) -> Result<ControlFlow<Stop>, Failure> {
    let CommandLine { command, operand } = parse(line)?;
    match command.action {
        Action::Plain(_) if runner.check_only => Ok(Continue(())),
        Action::Plain(action) | Action::Setting(action) => action(runner, operand).map(Continue),
        Action::Steering(action) => action(runner, operand),
    }
}

/// A name or a path may be written with either kind of quotes, or with none.
fn unquoted(operand: &str) -> String {
    let is_quoted = |kind| matches!(kind, Kind::Text | Kind::QuotedName);
    match tokens(operand).next().filter(|only| is_quoted(only.kind) && only.text == operand) {
        Some(only) => only.unquoted(),
        None => operand.to_owned(),
    }
}

fn path_in(operand: &str) -> String {
    expand_home(&unquoted(operand))
}

/// Says what a command did, if it was typed.
fn confirm(message: std::fmt::Arguments) {
    if io::stdin().is_terminal() && io::stderr().is_terminal() {
        tell(message);
    }
}

fn mode(runner: &mut Runner, name: &str) -> Done {
    let names = || Mode::all().map(Mode::name);
    let choices = format!("the modes are {}", Vec::from_iter(names()).join(", "));
    match Mode::named(name) {
        Some(mode) => runner.printer.chosen = Some(mode),
        None if name.is_empty() => {
            tell(format_args!("{}; {choices}", runner.printer.mode().name()))
        }
        None => return Err(Failure::unknown("mode", name, names(), choices)),
    }
    Ok(())
}

fn last(runner: &mut Runner, _: &str) -> Done {
    let kept = runner.previous.get()?;
    let mode = match runner.printer.chosen {
        None | Some(Mode::Data(Format::Arrow)) => Mode::Table,
        Some(mode) => mode,
    };
    let mut batches = kept.batches()?.take_while(|_| !runner.interrupt.was_pressed());
    page(mode, kept.schema.clone(), &mut batches, &runner.printer.look)?;
    if let Some(cause) = &kept.shortfall {
        note(format_args!("only its first {} were kept: {cause}", counted(kept.rows, "row")));
    }
    Ok(())
}

fn timer(runner: &mut Runner, setting: &str) -> Done {
    runner.shows_time = match setting.to_ascii_lowercase().as_str() {
        "on" => true,
        "off" => false,
        "" => !runner.shows_time,
        _ => return Err(Failure::new(".timer takes `on` or `off`")),
    };
    confirm(format_args!("the timer is {}", if runner.shows_time { "on" } else { "off" }));
    Ok(())
}

/// The extensions under which `.output` writes in whatever mode is set.
const PLAIN_TEXT: &[&str] = &["", "dat", "log", "out", "text", "txt"];

/// The runner has taken its value before the script began.
fn default(_: &mut Runner, operand: &str) -> Done {
    assignment(operand).map(drop).map_err(|_| Failure::new(".default takes NAME=VALUE"))
}

fn output(runner: &mut Runner, operand: &str) -> Done {
    send_results(runner, operand, false)
}

fn once(runner: &mut Runner, operand: &str) -> Done {
    send_results(runner, operand, true)
}

fn send_results(runner: &mut Runner, operand: &str, is_for_one: bool) -> Done {
    if ["", "stdout"].contains(&operand) {
        runner.printer.file = None;
        return Ok(());
    }
    let path = path_in(operand);
    let extension = Path::new(&path).extension().unwrap_or_default().to_ascii_lowercase();
    let is_named_as_text = |name: &str| PLAIN_TEXT.contains(&name) || Mode::named(name).is_some();
    if !extension.to_str().is_some_and(is_named_as_text) {
        let message = format!(".output cannot write a .{} file", extension.display());
        return Err(Failure::with_hint(
            message,
            "COPY (…) TO 'file' writes Parquet, gzip and zstd; for text, name it .txt or .csv",
        ));
    }
    let file = OutputFile::new(Path::new(&path))
        .map_err(|cause| Failure::new(format!("{path}: cannot be written: {cause}")))?;
    runner.printer.file = Some(file);
    let path = printable(&path);
    let mode = runner.printer.mode().name();
    runner.printer.is_file_for_one = is_for_one;
    match is_for_one {
        true => confirm(format_args!("the next result goes to {path} as {mode}")),
        false => confirm(format_args!("results go to {path} as {mode}, until .output alone")),
    }
    Ok(())
}

fn read(runner: &mut Runner, operand: &str) -> Result<ControlFlow<Stop>, Failure> {
    if operand.is_empty() {
        return Err(Failure::new(".read takes the path of a script"));
    }
    let script = Source::load(&ScriptArgument::File(path_in(operand).into()));
    let script = script.map_err(|message| match message.split_once("\nhint: ") {
        Some((message, hint)) => Failure::with_hint(message, hint),
        None => Failure::new(message),
    })?;
    runner.include(script)
}

fn quit(_: &mut Runner, _: &str) -> Result<ControlFlow<Stop>, Failure> {
    Ok(Break(Stop::Quit))
}
