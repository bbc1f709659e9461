//! Line editing: an entry runs on until its statement is complete, and is kept in the history.

use std::borrow::Cow;
use std::env;
use std::fs::DirBuilder;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use console::style;
use rustyline::completion::{Completer, Pair};
use rustyline::config::{Behavior, BellStyle, CompletionType, Config};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper, Result};
use sipql::Session;
use sipql::text::holds_secret;

use super::complete::complete;
use super::highlight::highlighted;
use super::names::Names;
use crate::cli::commands::meant_by;
use crate::cli::source::{Item, items};
use crate::process::tell;

const PROMPT: &str = "sipql> ";

const HISTORY_ENTRIES: usize = 10_000;

type Lines = rustyline::Editor<SqlHelper, FileHistory>;

pub struct Editor {
    lines: Lines,
    /// `None` if the history cannot be kept.
    history_file: Option<PathBuf>,
}

impl Editor {
    pub fn open(session: &Session) -> Result<Self> {
        // The prompt stays out of results that are redirected.
        let behavior =
            if io::stdout().is_terminal() { Behavior::Stdio } else { Behavior::PreferTerm };
        let config = Config::builder()
            .max_history_size(HISTORY_ENTRIES)?
            .behavior(behavior)
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true)
            .bell_style(BellStyle::None);
        let mut editor =
            Self { lines: Lines::with_config(config.build())?, history_file: history_file() };
        editor.lines.set_helper(Some(SqlHelper { names: Names::new(session.clone()) }));
        editor.with_history_file(|lines, path| {
            if path.exists() { lines.load_history(path) } else { Ok(create_private_parent(path)?) }
        });
        Ok(editor)
    }

    /// Reads an entry, and saves it before it runs, so that it outlives a query that is killed.
    /// One that has a secret is not saved.
    pub fn read_entry(&mut self) -> Result<String> {
        let entry = self.lines.readline(&(PROMPT, style(PROMPT).bold().to_string()))?;
        if !holds_secret(&entry) && self.lines.add_history_entry(entry.trim())? {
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
struct SqlHelper {
    names: Names,
}

impl Validator for SqlHelper {
    fn validate(&self, context: &mut ValidationContext<'_>) -> Result<ValidationResult> {
        let entry = context.input();
        Ok(match items(entry).last() {
            Some(Item::Statement(last)) if !last.is_ended() && meant_by(entry).is_none() => {
                ValidationResult::Incomplete
            }
            _ => ValidationResult::Valid(None),
        })
    }
}

impl Completer for SqlHelper {
    type Candidate = Pair;

    fn complete(&self, entry: &str, cursor: usize, _: &Context<'_>) -> Result<(usize, Vec<Pair>)> {
        Ok(complete(entry, cursor, &self.names))
    }
}

impl Hinter for SqlHelper {
    type Hint = Continuation;

    fn hint(&self, entry: &str, cursor: usize, _: &Context<'_>) -> Option<Continuation> {
        (entry.ends_with('\n') && cursor == entry.len()).then_some(Continuation)
    }
}

/// Stands on a new line of an entry until something is typed there. rustyline has no prompt for
/// such a line, and reading each line by itself would make the earlier ones impossible to edit.
struct Continuation;

impl Hint for Continuation {
    fn display(&self) -> &str {
        "   ...> end with ;"
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Highlighter for SqlHelper {
    fn highlight<'l>(&self, entry: &'l str, _: usize) -> Cow<'l, str> {
        highlighted(entry).into()
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        style(hint).dim().to_string().into()
    }

    /// Each key redraws the whole entry, which would make a long paste crawl.
    fn highlight_char(&self, entry: &str, _: usize, kind: CmdKind) -> bool {
        const LONGEST_REDRAWN: usize = 2000;
        match kind {
            CmdKind::MoveCursor => false,
            CmdKind::Other => entry.len() <= LONGEST_REDRAWN,
            CmdKind::ForcedRefresh => true,
        }
    }
}

impl Helper for SqlHelper {}
