//! The command line: its flags, their help, and the parsing of their values.

use std::collections::HashMap;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, ValueHint};
use clap_complete::Shell;
use sipql::text::printable;

use super::duckdb_flags;
use super::output::Mode;
use crate::process::{Status, assignment, byte_count};

const AFTER_HELP: &str = "\
With no -c, -f or .sql file, sipql opens a REPL, or runs standard input if that is not a terminal.

Examples:
  sipql -c \"SELECT city, count(*) FROM 'trips.csv' GROUP BY city\"
  sipql trips.csv zones.arrow                  a REPL with the tables trips and zones
  sipql work.sipql                             a REPL whose tables are there next time
  sipql -t trips=2024.csv -p city=Oslo report.sql --format json
  cat trips.csv | sipql -c 'FROM stdin LIMIT 3'
  sipql -c \"SELECT status, count(*) FROM follow('access.csv') GROUP BY ALL\"
  sipql --check -p day=2024-01-31 nightly.sql  find its mistakes, and run nothing
  source <(sipql --completions bash)

Exit status: 0 on success, 1 if a statement failed, 2 for bad usage, 130 after Ctrl-C.";

/// Runs SQL over CSV, JSON, Parquet, Arrow, workbooks, SQLite and Delta tables.
#[derive(Debug, Parser)]
#[command(name = "sipql", version, after_help = AFTER_HELP)]
// So that a file named `help`, or one named `serve` that is not the first argument, is a file.
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct Arguments {
    #[cfg(feature = "server")]
    #[command(subcommand)]
    pub subcommand: Option<Subcommand>,

    /// Data files, which become tables named by their stems; a .sql file is a script, and
    /// NAME.sipql a database
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Run this SQL; -c and -f can be repeated, and run in the order given
    #[arg(short, long = "command", value_name = "SQL", allow_hyphen_values = true)]
    commands: Vec<String>,

    /// Run this script; - is standard input
    #[arg(short = 'f', long = "file", value_name = "SCRIPT")]
    script_files: Vec<PathBuf>,

    /// Run this script first [default for the REPL: ~/.sipqlrc]
    #[arg(long, value_name = "SCRIPT")]
    pub init: Option<PathBuf>,

    /// Do not run ~/.sipqlrc
    #[arg(long)]
    pub no_init: bool,

    /// Run this SQL or command before the scripts or the REPL
    #[arg(long = "cmd", value_name = "SQL", allow_hyphen_values = true)]
    pub first_commands: Vec<String>,

    /// Open the database in this folder, or create it
    #[arg(long, value_name = "PATH", value_hint = ValueHint::DirPath)]
    database: Option<PathBuf>,

    /// Refuse every change to the database, which must exist
    #[arg(long)]
    pub read_only: bool,

    /// Make a file a table with this name
    #[arg(short = 't', long = "table", value_name = "NAME=PATH", value_parser = assignment)]
    named_tables: Vec<(String, String)>,

    /// Give $NAME this value, which is never read as SQL; NAME[]=1,2 gives it a list
    #[arg(short, long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    pub parameters: Vec<(String, String)>,

    /// The encoding of text files that have no byte order mark, such as windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,

    /// How to print results [default: table on a terminal, else csv]
    #[arg(long, value_parser = mode(), ignore_case = true)]
    pub format: Option<Mode>,

    /// Carry on after a failed statement, and still exit with 1
    #[arg(long)]
    pub keep_going: bool,

    /// Check the statements against the schemas of their files, and run nothing
    #[arg(long)]
    pub check: bool,

    /// How many threads a query uses [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,

    /// The most memory that a query may hold, such as 512MB or 2GiB [default: 80% of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = byte_count)]
    pub memory_limit: Option<usize>,

    /// Where temporary files go
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub temp_dir: Option<PathBuf>,

    /// Have a continuous query stop at the end of what is there now
    #[arg(long)]
    pub once: bool,

    /// The most records in a micro-batch of a continuous query
    #[arg(long, value_name = "N")]
    pub batch_rows: Option<NonZeroUsize>,

    /// Save a continuous query's progress in this folder, and go on from there
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub checkpoint: Option<PathBuf>,

    /// Print the script that completes these options in a shell
    #[arg(long, value_name = "SHELL", exclusive = true)]
    pub completions: Option<Shell>,

    /// Every -c, -f and .sql file, in the order given.
    #[arg(skip)]
    pub scripts: Vec<ScriptArgument>,
}

#[cfg(feature = "server")]
#[derive(Debug, clap::Subcommand)]
pub enum Subcommand {
    /// Answer queries over HTTP, on the files under a folder
    Serve(crate::server::Options),
}

#[derive(Debug, PartialEq)]
pub enum ScriptArgument {
    Sql(String),
    File(PathBuf),
}

impl Arguments {
    /// Exits the process after `--help`, `--version` or a mistake.
    pub fn from_command_line(arguments: impl IntoIterator<Item = std::ffi::OsString>) -> Self {
        Self::from_matches(
            &Self::command().get_matches_from(duckdb_flags::translated(arguments.into_iter())),
        )
    }

    fn from_matches(matches: &ArgMatches) -> Self {
        let mut arguments = Self::from_arg_matches(matches).unwrap_or_else(|error| error.exit());
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let commands = places("commands").zip(&arguments.commands);
        let files = places("files").zip(&arguments.files).filter(|(_, path)| is_script(path));
        let files = files.chain(places("script_files").zip(&arguments.script_files));
        let mut scripts: Vec<_> = commands
            .map(|(place, sql)| (place, ScriptArgument::Sql(sql.clone())))
            .chain(files.map(|(place, path)| (place, ScriptArgument::File(path.clone()))))
            .collect();
        scripts.sort_by_key(|&(place, _)| place);
        arguments.scripts = scripts.into_iter().map(|(_, script)| script).collect();
        arguments
    }

    /// Fails if more than one is given.
    pub fn database(&self) -> Result<Option<&Path>, String> {
        let mut given = self.files.iter().filter(|path| is_database(path)).chain(&self.database);
        match (given.next(), given.next()) {
            (None, _) if self.read_only => Err("--read-only needs a database".to_owned()),
            (only, None) => Ok(only.map(PathBuf::as_path)),
            (_, Some(_)) => Err("give one database\nhint: ATTACH 'path' opens another".to_owned()),
        }
    }

    /// Whether one of the paths that are opened again and again depends on the working folder.
    pub fn has_relative_paths(&self) -> Result<bool, String> {
        let tables = self.tables()?.into_iter().map(|(_, path)| path);
        let mut paths = tables.chain(self.temp_dir.as_deref()).chain(self.checkpoint.as_deref());
        Ok(paths.any(|path| path.is_relative() && !path.to_string_lossy().contains("://")))
    }

    /// The name and file of each table. Fails if one would hide another.
    pub fn tables(&self) -> Result<Vec<(String, &Path)>, String> {
        let data_files = self.files.iter().filter(|path| !is_script(path) && !is_database(path));
        let tables: Vec<_> = data_files
            .map(|path| (stem(path), path.as_path()))
            .chain(self.named_tables.iter().map(|(name, path)| (name.clone(), Path::new(path))))
            .collect();
        let mut taken = HashMap::new();
        for (name, path) in &tables {
            if let Some(other) = taken.insert(name.to_ascii_lowercase(), path) {
                let other = other.display();
                let path = path.display();
                let clash =
                    printable(&format!("{other} and {path} would both be the table `{name}`"));
                return Err(format!("{clash}\nhint: name one of them with -t NAME=PATH"));
            }
        }
        Ok(tables)
    }
}

pub fn looks_like_sql(argument: &str) -> bool {
    const STARTS: &str = "alter copy create delete describe drop explain from insert merge pivot \
                          select set show summarize unpivot update values with";
    let first_word = argument.trim_start_matches(['(', ' ', '\n']).split_once([' ', '\n', '*']);
    first_word.is_some_and(|(word, _)| STARTS.split(' ').any(|it| it.eq_ignore_ascii_case(word)))
}

fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sql"))
}

fn is_database(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sipql"))
}

/// The name of a file without the extensions of its packing and its format: `a` for `a.csv.tar.gz`.
fn stem(path: &Path) -> String {
    const PACKINGS: &[&str] =
        &["gz", "zst", "bz2", "xz", "zip", "tar", "tgz", "tzst", "tbz", "tbz2", "txz"];
    let is_packing = |extension: &std::ffi::OsStr| {
        PACKINGS.iter().any(|packing| extension.eq_ignore_ascii_case(packing))
    };
    let stem = Path::new(path.file_stem().unwrap_or_default());
    if path.extension().is_some_and(is_packing) {
        return self::stem(stem);
    }
    stem.to_string_lossy().into_owned()
}

pub fn print_completions(shell: Shell) -> Status {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "sipql", &mut script);
    io::stdout().write_all(&script).map_or(Status::Failure, |()| Status::Success)
}

fn mode() -> impl TypedValueParser<Value = Mode> {
    PossibleValuesParser::new(Mode::all().map(Mode::name))
        .map(|name| Mode::named(&name).unwrap_or(Mode::Table))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_keep_the_order_in_which_they_were_given() {
        let line = ["sipql", "-f", "a", "-c", "-- b", "data.csv.gz", "c.SQL", "-cd"];
        let arguments = Arguments::from_matches(&Arguments::command().get_matches_from(line));
        let file = ScriptArgument::File;
        let sql = ScriptArgument::Sql;
        let expected =
            [file("a".into()), sql("-- b".into()), file("c.SQL".into()), sql("d".into())];
        assert_eq!(arguments.scripts, expected);
        assert_eq!(arguments.tables().unwrap(), [("data".to_owned(), Path::new("data.csv.gz"))]);
    }

    #[test]
    fn a_table_is_named_without_the_extensions_of_an_archive() {
        for name in ["in/a.csv", "a.tsv.bz2", "a.csv.XZ", "a.tgz", "a.tar", "a.json.tar.gz"] {
            assert_eq!(stem(Path::new(name)), "a");
        }
    }

    #[test]
    fn sizes_have_decimal_and_binary_units() {
        let sizes = [("512MB", 512_000_000), ("1.5 KiB", 1536), ("2g", 2_000_000_000), ("7", 7)];
        for (text, bytes) in sizes {
            assert_eq!(byte_count(text), Ok(bytes));
        }
        for text in ["", "MB", "0", "-1GB", "1XB", "1iB", "nan", "1é"] {
            assert!(byte_count(text).is_err(), "{text}");
        }
    }
}
