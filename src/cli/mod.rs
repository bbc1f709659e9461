//! From the command line to an exit status.
//!
//! The `arguments`, which may be `duckdb_flags`, give `parameters` and name each `source` of a
//! script, or start the `repl`. The `runner` takes each
//! statement to `execution` and each dot line to `commands`. Rows go to `output` or `plot` and are
//! kept as `previous`; `notes`, `progress` and any `failure` go to the `terminal`. `interrupt`
//! handles Ctrl-C, and the `lexer` cuts unfinished SQL for the REPL. A script's COPY that never
//! ends goes to the `background`.
//!
//! Results go to standard output, and all else to standard error.

mod arguments;
mod background;
mod commands;
mod duckdb_flags;
mod execution;
mod failure;
mod interrupt;
mod notes;
mod output;
mod parameters;
mod plot;
mod previous;
mod progress;
mod repl;
mod runner;
mod source;
mod terminal;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::Path;

use sipql::Session;
use sipql::text::printable;

use self::arguments::{Arguments, ScriptArgument};
use self::background::Background;
use self::interrupt::Interrupt;
use self::output::Printer;
use self::previous::Previous;
use self::runner::Runner;
use self::source::Source;
use self::terminal::{note, report};
use crate::process::{STACK_BYTES, Status, set_encoding};

/// Runs the `sipql` command with these `arguments`, of which the first is its own name, and gives
/// its exit code. It takes over the process: its signals, its panic hook and its standard streams.
pub fn run_command(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !sipql::is_panic_handled() {
            report_panic(panic);
        }
    }));
    let status = stacker::grow(STACK_BYTES, || {
        terminal::choose_colours();
        run(&Arguments::from_command_line(arguments)).unwrap_or_else(|mistake| {
            report(mistake);
            Status::Usage
        })
    });
    // Only a Rust program's own end would do this.
    _ = io::Write::flush(&mut io::stdout());
    status as u8
}

/// Fails with a message for a mistake that is found before any statement runs.
fn run(arguments: &Arguments) -> Result<Status, String> {
    #[cfg(feature = "server")]
    if let Some(arguments::Subcommand::Serve(options)) = &arguments.subcommand {
        return crate::server::run(options);
    }
    if let Some(shell) = arguments.completions {
        return Ok(arguments::print_completions(shell));
    }
    let is_interactive = arguments.scripts.is_empty() && io::stdin().is_terminal();
    if is_interactive && arguments.check {
        return Err("--check needs a script: give one with -f or -c".to_owned());
    }
    let interrupt = if is_interactive { Interrupt::cancels_query() } else { Interrupt::exits() };
    let printer = Printer::new(arguments.format)?;
    // They are read first, so that a mistake in naming one leaves no new database.
    let sources = match arguments.scripts.as_slice() {
        _ if is_interactive => None,
        [] => Some(vec![Source::standard_input()?]),
        scripts => Some(scripts.iter().map(Source::load).collect::<Result<_, _>>()?),
    };
    let start_up = start_up_scripts(arguments, is_interactive)?;
    let parameters = parameters::values_of(&arguments.parameters)?;
    // Never freed: the system takes back the memory of its tables at once, and faster.
    let session = Box::leak(Box::new(open_session(arguments)?));
    let handle = parameters
        .iter()
        .fold(session.clone(), |handle, (name, value)| handle.with_parameter(name, value.clone()));
    let previous = Previous::new(arguments.temp_dir.clone().unwrap_or_else(std::env::temp_dir));
    let mut runner = Runner::new(handle, printer, previous, interrupt);
    runner.has_checkpoint = arguments.checkpoint.is_some();
    runner.given_parameters = parameters.into_keys().collect();
    runner.has_relative_paths = arguments.has_relative_paths()?;
    let status = match sources {
        Some(sources) => {
            run_scripts(runner, &Vec::from_iter(start_up.into_iter().chain(sources)), arguments)
        }
        None => {
            _ = runner.run(&start_up);
            repl::run(runner, arguments.database()?, &arguments.tables()?)
        }
    };
    if session.is_in_transaction() {
        note("the transaction was rolled back, since it had no COMMIT");
    }
    session.close();
    Ok(status)
}

/// Only the REPL reads the file in the home folder, so that a script does the same for everyone.
fn start_up_scripts(arguments: &Arguments, is_interactive: bool) -> Result<Vec<Source>, String> {
    let usual = std::env::home_dir().map(|home| home.join(".sipqlrc"));
    let usual = usual.filter(|path| is_interactive && !arguments.no_init && path.exists());
    let file = arguments.init.clone().or(usual).map(ScriptArgument::File);
    let typed = arguments.first_commands.iter().cloned().map(ScriptArgument::Sql);
    file.into_iter().chain(typed).map(|script| Source::load(&script)).collect()
}

fn run_scripts(mut runner: Runner, sources: &[Source], arguments: &Arguments) -> Status {
    runner.is_last_run = true;
    runner.keep_going = arguments.keep_going;
    runner.check_only = arguments.check;
    runner.background = Some(Background::default());
    runner.previous.is_wanted = sources.iter().any(Source::may_use_a_previous_result);
    let has_run_to_the_end = runner.run(sources).is_continue();
    let is_checkpoint_unused = runner.has_checkpoint && !runner.has_followed && !arguments.check;
    if has_run_to_the_end && is_checkpoint_unused {
        note("no checkpoint was kept, since no query follows a table: use follow('file')");
    }
    let background = runner.background.take().filter(|_| has_run_to_the_end);
    let has_failed = background.is_some_and(Background::wait) || runner.has_failed();
    if has_failed { Status::Failure } else { Status::Success }
}

fn open_session(arguments: &Arguments) -> Result<Session, String> {
    let mut builder = Session::builder().once(arguments.once);
    if let Some(rows) = arguments.batch_rows {
        builder = builder.micro_batch_rows(rows.get());
    }
    if let Some(folder) = &arguments.checkpoint {
        builder = builder.checkpoint(folder);
    }
    if let Some(threads) = arguments.threads {
        builder = builder.threads(threads.get());
    }
    if let Some(bytes) = arguments.memory_limit {
        builder = builder.memory_limit(bytes);
    }
    if let Some(directory) = &arguments.temp_dir {
        builder = builder.temp_dir(directory);
    }
    let session = match arguments.database()? {
        None => Ok(builder.build()),
        Some(path) if arguments.read_only => builder.open_read_only(path),
        Some(path) if arguments.check => builder.open_for_checks(path),
        Some(path) => builder.open(path),
    };
    let session = session.map_err(|error| error.to_string())?;
    set_encoding(&session, arguments.encoding.as_deref())?;
    for (name, path) in arguments.tables()? {
        register(&session, &name, path)?;
    }
    Ok(session)
}

/// A pattern that matches nothing would be an error only if its table were used.
fn register(session: &Session, name: &str, path: &Path) -> Result<(), String> {
    let text = path.to_string_lossy();
    let has_files = || {
        let files = session.with_parameter("path", &*text).execute("FROM glob($path) LIMIT 1");
        files.map(|files| !files.is_empty()).map_err(|error| error.message().to_owned())
    };
    let registered = match session.register_file(name, path) {
        Err(error) => Err(error.to_string()),
        Ok(()) if path.exists() || text == "-" || text.contains("://") || has_files()? => Ok(()),
        Ok(()) => Err(printable(&format!("{text}: no file matches"))),
    };
    registered.map_err(|mistake| match arguments::looks_like_sql(&text) {
        true => format!("{mistake}\nhint: to run it as SQL, put -c before it"),
        false => mistake,
    })
}
