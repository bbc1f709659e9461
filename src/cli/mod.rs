//! From the command line to an exit status.
//!
//! `arguments` says what to do. SQL comes from `source`s or from the `repl`, and either way the
//! `runner` takes it through a session and prints the results, as a `table` or in a library format.
//! Results go to standard output, and all else to standard error.

mod arguments;
mod interrupt;
mod repl;
mod runner;
mod source;
mod table;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use sipql::{Format, Session};

use self::arguments::{Arguments, Output};
use self::interrupt::Interrupt;
use self::runner::Runner;
use self::source::Source;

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

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

pub fn main() -> Status {
    run(&Arguments::from_command_line()).unwrap_or_else(|mistake| {
        report(mistake);
        Status::Usage
    })
}

/// Fails with a message for a mistake that is found before any statement runs.
fn run(arguments: &Arguments) -> Result<Status, String> {
    let is_interactive = arguments.scripts.is_empty() && io::stdin().is_terminal();
    if is_interactive && arguments.check {
        return Err("--check needs a script: give one with -f or -c".to_owned());
    }
    let interrupt = if is_interactive { Interrupt::cancels_query() } else { Interrupt::exits() };
    let output = choose_output(arguments.format)?;
    // Never freed: the system takes back the memory of its tables at once, and faster.
    let session = Box::leak(Box::new(open_session(arguments)?));
    let mut runner = Runner::new(session, output, interrupt);
    if is_interactive {
        return Ok(repl::run(runner));
    }
    (runner.keep_going, runner.check_only) = (arguments.keep_going, arguments.check);
    let sources = match arguments.scripts.as_slice() {
        [] => vec![Source::standard_input()?],
        scripts => scripts.iter().map(Source::load).collect::<Result<_, _>>()?,
    };
    _ = sources.iter().try_for_each(|source| runner.run(source));
    Ok(if runner.has_failed() { Status::Failure } else { Status::Success })
}

fn choose_output(asked_for: Option<Output>) -> Result<Output, String> {
    match (asked_for, io::stdout().is_terminal()) {
        (Some(Output::Data(Format::Arrow)), true) => {
            Err("the arrow format is binary: send it to a file or a pipe".to_owned())
        }
        (Some(output), _) => Ok(output),
        (None, true) => Ok(Output::Table),
        (None, false) => Ok(Output::Data(Format::Csv)),
    }
}

fn open_session(arguments: &Arguments) -> Result<Session, String> {
    let mut builder = Session::builder();
    if let Some(threads) = arguments.threads {
        builder = builder.threads(threads.get());
    }
    if let Some(bytes) = arguments.memory_limit {
        builder = builder.memory_limit(bytes);
    }
    if let Some(directory) = &arguments.temp_dir {
        builder = builder.temp_dir(directory);
    }
    let session = builder.build();
    for (name, path) in arguments.tables()? {
        session.register_file(&name, path).map_err(|error| error.to_string())?;
    }
    for (name, value) in &arguments.parameters {
        session.set_parameter(name, value);
    }
    Ok(session)
}

/// Writes a line to standard error. If that is closed there is nobody left to tell.
fn tell(line: impl Display) {
    _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

fn report(error: impl Display) {
    tell(format_args!("error: {error}"));
}
