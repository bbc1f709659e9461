//! Line editing: an entry runs on until its statement is complete, and is kept in the history.

use std::env;
use std::fs::DirBuilder;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use rustyline::completion::Completer;
use rustyline::config::{Behavior, Config};
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Helper, Result};
use sipql::Script;

use super::commands::is_command;
use crate::cli::tell;

const PROMPT: &str = "sipql> ";

const HISTORY_ENTRIES: usize = 10_000;

type Lines = rustyline::Editor<SqlHelper, FileHistory>;

pub struct Editor {
    lines: Lines,
    /// `None` if the history cannot be kept.
    history_file: Option<PathBuf>,
}

impl Editor {
    pub fn open() -> Result<Self> {
        // The prompt stays out of results that are redirected.
        let behavior =
            if io::stdout().is_terminal() { Behavior::Stdio } else { Behavior::PreferTerm };
        let config = Config::builder().max_history_size(HISTORY_ENTRIES)?.behavior(behavior);
        let mut editor =
            Self { lines: Lines::with_config(config.build())?, history_file: history_file() };
        editor.lines.set_helper(Some(SqlHelper));
        editor.with_history_file(|lines, path| {
            if path.exists() { lines.load_history(path) } else { Ok(create_private_parent(path)?) }
        });
        Ok(editor)
    }

    /// Reads an entry, and saves it before it runs, so that it outlives a query that is killed.
    pub fn read_entry(&mut self) -> Result<String> {
        let entry = self.lines.readline(PROMPT)?;
        if self.lines.add_history_entry(entry.trim())? {
            self.with_history_file(|lines, path| lines.append_history(path));
        }
        Ok(entry)
    }

    /// A history file that fails is given up, with one warning.
    fn with_history_file(&mut self, action: impl FnOnce(&mut Lines, &Path) -> Result<()>) {
        let Some(path) = &self.history_file else { return };
        if let Err(cause) = action(&mut self.lines, path) {
            tell(format_args!("warning: history is not kept: {}: {cause}", path.display()));
            self.history_file = None;
        }
    }
}

fn history_file() -> Option<PathBuf> {
    let variable = if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_STATE_HOME" };
    let chosen = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let state = chosen.or_else(|| Some(env::home_dir()?.join(".local").join("state")))?;
    Some(state.join("sipql").join("history"))
}

/// Queries can hold secrets. The file itself is made private by rustyline.
fn create_private_parent(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    path.parent().map_or(Ok(()), |parent| builder.recursive(true).create(parent))
}

/// What the line editor knows of SQL.
struct SqlHelper;

impl Validator for SqlHelper {
    fn validate(&self, context: &mut ValidationContext<'_>) -> Result<ValidationResult> {
        let entry = context.input();
        let is_blank = || Script::new(entry).next().is_none();
        let is_ready = is_command(entry) || Script::is_complete(entry) || is_blank();
        Ok(if is_ready { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Completer for SqlHelper {
    type Candidate = String;
}

impl Hinter for SqlHelper {
    type Hint = String;
}

impl Highlighter for SqlHelper {}

impl Helper for SqlHelper {}
